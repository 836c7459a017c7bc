"""The keys of a project file, and the value that each takes."""

import os
import re
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, NamedTuple

from opreduce.core.amounts import byte_count
from opreduce.core.errors import InputError, did_you_mean, excerpt
from opreduce.core.files import MIB, read_text
from opreduce.formats.yaml_tree import Fields, Items, Text, Tree, parse_yaml
from opreduce.ort.models.recipe import STYLES
from opreduce.ort.options import DEFAULTS, OPTIMIZATION_LEVELS, BuildKind
from opreduce.ort.targets import TARGETS

VERSION = 1
SIZE_LIMIT = 1 * MIB
TARGET_LIMIT = 100

PATH_LISTS = ("models", "configs", "api_used_by")
PATHS = ("ort_root", "cmake_build_dir", "converted", "library", "map")
BUDGETS = ("budget", "gzip_budget", "brotli_budget")

Settings = dict[str, Any]
_Reader = Callable[[Tree], object]

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}
_NO_VALUE = ("", "~", "null")
# Flags that the file spells in another way, and that are too unlike their keys for a guess.
_KEY_OF_FLAG = {
    "target": "platform",
    "use_cuda": "providers",
    "include_ops_by_config": "configs",
    "minimal_build": "build_kind",
    "checkout": "ort_root",
    "output_dir": "converted",
}


class ProjectFile(NamedTuple):
    shared: Settings
    targets: dict[str, Settings]
    places: dict[str, str]  # the file and line that names each path


def parse_project(path: str) -> ProjectFile:
    return _Parser(path).parse()


class _Parser:
    def __init__(self, file: str) -> None:
        self._file = file
        self._places: dict[str, str] = {}
        by_type: dict[type, _Reader] = {bool: self._switch, tuple: partial(self._list, self._text)}
        flags = {name: by_type.get(type(value), self._text) for name, value in DEFAULTS._asdict().items()}
        del flags["target"]
        self._readers: dict[str, _Reader] = {
            **flags,
            **dict.fromkeys(PATH_LISTS, partial(self._list, self._path)),
            **dict.fromkeys(PATHS, self._path),
            **dict.fromkeys(BUDGETS, self._size),
            "platform": partial(self._choice, TARGETS),
            "build_kind": partial(self._choice, [kind.value for kind in BuildKind]),
            "optimization_level": partial(self._choice, OPTIMIZATION_LEVELS),
            "optimization_style": partial(self._choice, STYLES),
        }

    def parse(self) -> ProjectFile:
        top = self._mapping(parse_yaml(read_text(self._file, SIZE_LIMIT), self._file))
        version, targets = top.pop(Text("version"), None), self._mapping(top.pop(Text("targets"), Fields()))
        if version is not None and self._text(version) not in (f"{VERSION}", f"{VERSION}.0"):
            cause = f"this opreduce reads version {VERSION} of the format, not {excerpt(version)}"
            raise self._error(version, f"{cause}. Upgrade opreduce, or correct the version.")
        shared = self._settings(top, more_keys=("version", "targets"))
        if version is None:
            raise self._error(top, f"has no version. Add the line 'version: {VERSION}'.")
        if len(targets) > TARGET_LIMIT:
            raise self._error(targets, f"has over {TARGET_LIMIT} targets. Split the file.")
        return ProjectFile(shared, {str(name): self._target(name, targets[name]) for name in targets}, self._places)

    def _target(self, name: Text, node: Tree) -> Settings:
        if name in self._readers:
            raise self._error(name, f"'{name}' is a setting, where a target's name belongs. Correct its indent.")
        if not re.fullmatch(r"\w[\w.+-]*", name):
            raise self._error(name, f"{excerpt(name)} is no name for a target. Use letters, digits, '-' and '_'.")
        implied = {"platform": str(name)} if name in TARGETS else {}
        return implied | self._settings(self._mapping(node))

    def _settings(self, fields: Fields, more_keys: tuple[str, ...] = ()) -> Settings:
        settings: Settings = {}
        for written, node in fields.items():
            key = written.lstrip("-").replace("-", "_")
            if key not in self._readers:
                known = [*self._readers, *more_keys]
                hint = did_you_mean(_KEY_OF_FLAG.get(key, key.lower()), known) or f" Use one of {', '.join(known)}."
                raise self._error(written, f"{excerpt(written)} is not a key here.{hint}")
            if key in settings:
                raise self._error(written, f"{excerpt(key)} is given twice. Merge the two.")
            settings[key] = self._readers[key](node)
        return settings

    def _mapping(self, node: Tree) -> Fields:
        if node in _NO_VALUE:
            return Fields()
        if not isinstance(node, Fields):
            raise self._error(node, "needs lines of 'key: value' here, with a space after each colon and no '-'.")
        return node

    def _list(self, read_item: Callable[[Tree], str], node: Tree) -> tuple[str, ...]:
        """One value stands for a list of one."""
        if node in _NO_VALUE:
            return ()
        return tuple(map(read_item, node if isinstance(node, Items) else [node]))

    def _text(self, node: Tree) -> str:
        if not isinstance(node, Text) or node in _NO_VALUE:
            raise self._error(node, "needs one value here. Write it after the colon, in quotes if it holds ': '.")
        if re.search(r"[\0-\x1f\ud800-\udfff]", node):
            raise self._error(node, f"{excerpt(node)} holds a control character. Write a '\\' in single quotes.")
        return node.strip()

    def _path(self, node: Tree) -> str:
        written = os.path.normpath(os.path.expanduser(self._text(node).replace("\\", "/")))
        path = os.path.join(os.path.dirname(self._file), written)
        self._places.setdefault(path, f"{self._file}:{node.line}")
        return path

    def _choice(self, choices: Collection[str], node: Tree) -> str:
        written = self._text(node)
        if written.lower() not in choices:
            raise self._error(node, f"{excerpt(written)} is not a value of this key. Use one of {', '.join(choices)}.")
        return written.lower()

    def _switch(self, node: Tree) -> bool:
        return _SWITCHES[self._choice(_SWITCHES, node)]

    def _size(self, node: Tree) -> int:
        try:
            return byte_count(self._text(node))
        except ValueError as error:
            raise self._error(node, f"{error}.") from None

    def _error(self, node: Tree, cause: str) -> InputError:
        return InputError(f"{self._file}:{node.line or 1}", cause)
