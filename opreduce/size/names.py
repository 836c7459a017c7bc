"""What a C++ symbol's name says: where it is declared, and which kernel it registers."""

import importlib
import re
from collections.abc import Iterable
from functools import cache
from types import ModuleType
from typing import NamedTuple

_REGISTRATION = re.compile(
    r"\bk(\w{1,40}?)ExecutionProvider_(\w{1,80}?)_(k[A-Za-z]{1,40}Domain[A-Za-z]*)"
    r"_ver(\d{1,9})(?:_(\d+))?(?:_(\w+))?"
)
_ROLE = re.compile(r"(?:[\w -]{1,40} (?:for|to) )+")  # "vtable for ", "non-virtual thunk to "
_UNSPOKEN = re.compile(r"\(anonymous namespace\)::|`anonymous namespace'::|\b__(?:[12]|ndk1|cxx11)::|\[abi:\w+\]")
_BRACKET = re.compile(r"\boperator\b|[<>(]")
_ALLOCATION = re.compile(r"operator (?:new|delete)")
_QUALIFIED = re.compile(r"[\w:~]+")


class LinkedKernel(NamedTuple):
    """A kernel that a built library registers, as the name of its symbol spells it."""

    provider: str
    op: str
    domain: str
    start: str
    end: str
    types: str

    def __str__(self) -> str:
        opset = f"{self.start}-{self.end}" if self.end else f"{self.start}+"
        return " ".join(filter(None, (self.provider, self.domain, opset, self.types)))


def registration_in(name: str) -> LinkedKernel | None:
    """The registration that the symbol is, or is a part of."""
    match = "ExecutionProvider_" in name and _REGISTRATION.search(name)
    return LinkedKernel(*match.groups("")) if match else None


def is_registration(name: str) -> bool:
    """Whether it is the registering function itself. GCC may keep a dropped kernel's lambda, for an identical one."""
    match = "ExecutionProvider_" in name and _REGISTRATION.search(name)
    return name[match.end() :] in (">()", ">(void)") if match else False


def plain_name(name: str) -> str:
    """A Mach-O symbol without the platform's underscore; empty for an assembler's temporary label."""
    return "" if name.startswith("ltmp") else name.removeprefix("_")


def demangle(name: str) -> str:
    if not (name.startswith(("_Z", "?")) and name.isascii() and name.isprintable()):
        return name
    # GCC's clones (.cold, .isra.0, .part.1) count with their function.
    whole = name.partition(".")[0] if name[0] == "_" else name
    return _with_llvm(whole) or _with_host(whole) or name


def can_demangle(names: Iterable[str]) -> bool:
    """False if there are mangled names, and none can be read."""
    mangled = [name for name in names if name.startswith(("_Z", "?"))]
    return not mangled or any(demangle(name) != name for name in mangled)


@cache
def _module(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


def _with_llvm(name: str) -> str | None:
    """Reads MSVC's names too, on any host."""
    try:
        return llvm.demangle(name) if (llvm := _module("pycxxfilt")) else None
    except ValueError:
        return None


def _with_host(name: str) -> str | None:
    """The host's C++ library, which also reads the few of GCC's names that LLVM refuses."""
    if not (lief := _module("lief")):
        return None
    symbol = lief.ELF.Symbol()
    symbol.name = name
    return str(symbol.demangled_name)


def scopes_of(name: str) -> tuple[str, ...]:
    """`void a::B<int>::f(int)::{lambda}` gives (a, B, f)."""
    if allocation := _ALLOCATION.match(name):  # global, but the standard library's
        return "std", allocation[0]
    name = _UNSPOKEN.sub("", name)
    role = _ROLE.match(name)
    done, depth, outside = role.end() if role else 0, 0, ""
    if "`" in name:  # MSVC quotes the function around a local, and names such as `vftable'
        quoted = name.index("`")
        if name[quoted - 1 : quoted] != ":":
            done = quoted + 1
        else:
            name = name[: quoted - 2]
    for match in _BRACKET.finditer(name, done):
        if not depth:
            outside += name[done : match.start()]
            if match[0] != "<":
                break
        depth += {"<": 1, ">": -1}.get(match[0], 0)
        done = match.end()
    else:
        outside += "" if depth else name[done:]
    words = _QUALIFIED.findall(outside)
    return tuple(filter(None, words[-1].split("::"))) if words else ()
