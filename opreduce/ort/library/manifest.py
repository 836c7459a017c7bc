"""The manifest that a reduced library carries, and its bytes: a mark, a version, and zlib-packed JSON.

Zero bytes are escaped, since wasm-opt splits data at runs of them. One ends the manifest.
"""

import json
import re
import zlib
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar

from opreduce.core.errors import InputError
from opreduce.core.files import MIB
from opreduce.core.needs import Arg
from opreduce.ort.options import BuildKind
from opreduce.ort.tables.kernel import Kernel

# A reader passes over keys that it does not know. Raise this when it would then answer wrongly.
VERSION = 1
MARK = b"opreduce-manifest:"
SIZE_LIMIT = 16 * MIB  # unpacked
PROCESSOR = "the processor"  # a kernel's condition

_PACKED = re.compile(re.escape(MARK) + rb"(\d{1,9}):([^\0]*)")
_T = TypeVar("_T")

Types = frozenset[str]


class Limit(NamedTuple):
    """The types of one argument that a kernel has code for, where the reduction took others away."""

    arg: Arg
    types: Types
    is_sure: bool  # False: another type may still work


class BuiltKernel(NamedTuple):
    kernel: Kernel
    # The types of each constraint: a tensor's under its C++ name, others as ONNX writes them. None: not known.
    takes: dict[str, Types | None] | None = None
    limits: tuple[Limit, ...] = ()
    condition: str = ""  # what its being registered depends on, if the configure step could not decide that


class Narrowing(NamedTuple):
    """One type override."""

    domain: str
    op: str
    arg: Arg
    types: Types


class Manifest(NamedTuple):
    release: str  # empty: not known
    kind: BuildKind
    target: str  # empty: not known
    formats: tuple[int, ...]  # the versions of the .ort format that it loads; empty: not known
    ir_version: int  # the newest that it loads; 0: not known
    opsets: dict[str, int]  # the newest of each domain, as far as known
    domains: dict[str, str]  # the name of each constant that a kernel has
    kernels: tuple[BuiltKernel, ...]
    overrides: tuple[Narrowing, ...] = ()
    global_types: Types | None = None  # the override of every untyped kernel
    exact_types: Types | None = None  # the only element types that it knows; None: all
    absent_containers: Types = frozenset()  # those that --exact_types took out
    refuses_other_types: bool = False  # False: one of its rewrites did not run, so those may still work
    schemas: Types | None = None  # the ops whose schemas a full build has kept; None: all
    switches: Types = frozenset()  # the DISABLE_ macros
    requests: Types = frozenset()  # the flags that narrowed it


def packed(manifest: Manifest) -> bytes:
    # A list for each field of the kernels packs a fifth smaller than a list for each kernel.
    columns = list(zip(*((*one.kernel, *one[1:]) for one in manifest.kernels), strict=True))
    fields = manifest._asdict() | {"kind": manifest.kind.value, "kernels": columns}
    text = json.dumps(fields, default=sorted, sort_keys=True, separators=(",", ":"))
    data = zlib.compress(text.encode(), 9).replace(b"\1", b"\1\3").replace(b"\0", b"\1\2")
    return b"%b%d:%b\0" % (MARK, VERSION, data)


def manifests_in(content: bytes, where: str) -> list[Manifest]:
    """The manifests among a file's bytes. An application may link several runtimes."""
    found, at = [], 0
    while (at := content.find(MARK, at)) >= 0:  # several times faster than the pattern's own search
        match = _PACKED.match(content, at)
        found += [_unpacked(int(match[1]), match[2], where)] if match else []
        at = match.end() if match else at + 1
    return found


def _unpacked(version: int, data: bytes, where: str) -> Manifest:
    if version > VERSION:
        cause = f"has a manifest of version {version}, and this opreduce reads up to {VERSION}. Upgrade opreduce."
        raise InputError(where, cause)
    try:
        stream = zlib.decompressobj()
        text = stream.decompress(data.replace(b"\1\2", b"\0").replace(b"\1\3", b"\1"), SIZE_LIMIT)
        if stream.eof:
            return _manifest(json.loads(text))
    except (zlib.error, ValueError, TypeError, KeyError, RecursionError):
        pass
    raise InputError(where, "has a damaged manifest. Build or copy it again.")


def _manifest(fields: Any) -> Manifest:
    domains = {name: _typed(str, value) for name, value in _typed(dict, fields["domains"]).items()}
    kernels = tuple(map(_kernel, zip(*fields["kernels"], strict=True)))
    if any(one.kernel.domain not in domains for one in kernels):
        raise ValueError
    return Manifest(
        _typed(str, fields["release"]),
        BuildKind(fields["kind"]),
        _typed(str, fields["target"]),
        tuple(_typed(int, one) for one in fields["formats"]),
        _typed(int, fields["ir_version"]),
        {domain: _typed(int, at) for domain, at in _typed(dict, fields["opsets"]).items()},
        domains,
        kernels,
        tuple(_narrowing(*one) for one in fields["overrides"]),
        _set_or_none(fields["global_types"]),
        _set_or_none(fields["exact_types"]),
        _set(fields["absent_containers"]),
        _typed(bool, fields["refuses_other_types"]),
        _set_or_none(fields["schemas"]),
        _set(fields["switches"]),
        _set(fields["requests"]),
    )


def _kernel(row: tuple[Any, ...]) -> BuiltKernel:
    provider, domain, op, first, last, tokens, takes, limits, condition = row
    last = None if last is None else _typed(int, last)
    return BuiltKernel(
        Kernel(_typed(str, provider), _typed(str, domain), _typed(str, op), _typed(int, first), last, _texts(tokens)),
        None if takes is None else {name: _set_or_none(types) for name, types in _typed(dict, takes).items()},
        tuple(Limit(_arg(*arg), _set(types), _typed(bool, is_sure)) for arg, types, is_sure in limits),
        _typed(str, condition),
    )


def _narrowing(domain: Any, op: Any, arg: Any, types: Any) -> Narrowing:
    return Narrowing(_typed(str, domain), _typed(str, op), _arg(*arg), _set(types))


def _arg(direction: Any, position: Any) -> Arg:
    if direction not in ("Input", "Output"):
        raise ValueError
    return Arg(direction, _typed(int, position))


def _typed(kind: type[_T], value: object) -> _T:
    if not isinstance(value, kind):
        raise TypeError
    return value


def _texts(values: Iterable[object]) -> tuple[str, ...]:
    return tuple(_typed(str, value) for value in values)


def _set(values: Any) -> Types:
    return frozenset(_texts(values))


def _set_or_none(values: Any) -> Types | None:
    return None if values is None else _set(values)
