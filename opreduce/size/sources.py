"""What a checkout adds to bare symbols: the file that declares a name, and the kernel files that use a helper."""

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

KERNELS = "kernels"

_DECLARED = re.compile(
    r"\n(?:(?:template <[^\n]*> )?(?:class|struct) (?:\w+ )??(\w+)(?: final)?\s*[:{]"
    r"|(?:[A-Za-z][\w:<>,*& ]{0,200} [*&]*)?(\w+)(?:<[^\n(]{0,200}>)?(::~?\w+)?\()"
)
_INCLUDE = re.compile(r'\n#include "([^"\n]+)\.h"')
_FOLDER = re.compile(r"(?:^|/)(?:core/(\w+)|contrib_ops|training_ops)/")


class Unit(NamedTuple):
    """A source file with its header, or the object made from them."""

    component: str
    stem: str  # the file's name without folder and suffix; empty if unknown


class Sources:
    def __init__(self, files: Iterable[tuple[str, str]] = ()) -> None:
        """`files` are paths within the checkout, with their text."""
        self._declarers: dict[str, set[Unit]] = {}
        self._includers: dict[Unit, set[Unit]] = {}
        for path, text in files:
            unit = _unit_of(path)
            for class_name, function, method in _DECLARED.findall(text):
                for name in (class_name or function, class_name or function + method):
                    self._declarers.setdefault(name, set()).add(unit)
            for header in _INCLUDE.findall(text) if unit.component == KERNELS else ():
                included = _unit_of(header if "/" in header else f"{path.rpartition('/')[0]}/{header}")
                self._includers.setdefault(included, set()).add(unit)

    def declarer(self, scopes: Sequence[str]) -> Unit | None:
        """The file of the method, or else of the outermost name. Where several declare it, only what they agree on."""
        names = (*map("::".join, pairwise(scopes)), *scopes)
        units = next((self._declarers[name] for name in names if name in self._declarers), set())
        if len({unit.component for unit in units}) != 1:
            return None
        return min(units) if len(units) == 1 else Unit(min(units).component, "")

    def includers(self, unit: Unit) -> Iterable[Unit]:
        return self._includers.get(unit, ())


def component_named(name: str) -> str:
    """The runtime's folders and static libraries have the same names. `providers` holds the kernels."""
    return KERNELS + name.removeprefix("providers").replace("_", " ") if name.startswith("providers") else name


def _unit_of(path: str) -> Unit:
    folder = _FOLDER.search(path)
    component = component_named(folder[1] or "providers") if folder else ""
    return Unit("common" if component == "platform" else component, path.rpartition("/")[2].partition(".")[0])
