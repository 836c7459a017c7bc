"""Gives each symbol a component and its ops, from its object file, its name and the library's registrations."""

import re
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from typing import NamedTuple

from opreduce.core.closure import closure
from opreduce.size.names import LinkedKernel, registration_in, scopes_of
from opreduce.size.sources import KERNELS, Sources, Unit, component_named

UNATTRIBUTED = "unattributed"

_RUNTIME = "onnxruntime"
_TOOLCHAIN = "C and C++ runtime"
_TOOLCHAIN_FILE = re.compile(r"(?i)(?:S?crt\w*|c|m|c_nonshared|gcc\w*|(?:std|sup)?c\+\+\w*|unwind|clang_rt.*|msvcrt)")
_NAMESPACES = {"std": _TOOLCHAIN, "__gnu_cxx": _TOOLCHAIN, "__cxxabiv1": _TOOLCHAIN, "google": "protobuf"}
_MEMBER = re.compile(r"(?:.*/)?([^/]*)\.(?:a|lib)(?:\[\w*\])?\(([^()]*)\)")
_CMAKE_TARGET = re.compile(r"(?:^|/)([^/]+)\.dir/")
_WHOLE_PROGRAM = re.compile(r"\.ltrans\d*\.|(?:^|[/.])lto\.(?:tmp|o)|/lto\.")
_SCHEMA = re.compile(r"GetOpSchema<(?:class )?(?:\w+::)*(\w+)_[A-Za-z]+_ver\d+>")
_RUNTIME_NAME = re.compile(rf"\b{_RUNTIME}::(?:[a-z_]+::|\(anonymous namespace\)::)*([A-Z]\w*)")
_HELPER_SUFFIX = re.compile(r"(?:impl|base|helper|shared|common|kernel|ops?|\d)+$")


class Owner(NamedTuple):
    component: str
    group: str  # its op, file or class
    ops: tuple[str, ...] = ()
    why: str = ""


class Owners:
    def __init__(self, symbols: Iterable[tuple[str, str]], kernels: Collection[LinkedKernel], sources: Sources) -> None:
        """`symbols` are every name with its object file; either may be empty."""
        self._sources = sources
        self._scopes = cache(scopes_of)
        self._unit_of_file = cache(_unit_of_file)
        self._ops_of_unit = cache(self._find_ops_of_unit)
        self._ops_like = cache(self._find_ops_like)
        self._registered: dict[Unit, set[str]] = {}
        self._kernels = kernels
        self._ops = {_folded(kernel.op): kernel.op for kernel in kernels}
        self._kernel_classes: set[str] = set()
        for name, file in symbols:
            if (registration := registration_in(name)) and registration in kernels:
                if unit := self._unit_of_file(file):
                    self._registered.setdefault(Unit(unit.component or KERNELS, unit.stem), set()).add(registration.op)
            elif "::Compute(" in name and "OpKernelContext" in name and self._scopes(name)[-1:] == ("Compute",):
                self._kernel_classes.update(self._scopes(name)[-2:-1])
        if not self._registered:  # no objects: an op is defined where its kernel's class is
            for name in self._kernel_classes:
                if (unit := sources.declarer([name, "Compute"])) and unit.stem and (ops := self._ops_like(name)):
                    self._registered.setdefault(unit, set()).update(ops)

    def of(self, name: str, file: str) -> Owner:
        scopes = self._scopes(name)
        unit = self._unit_of_file(file)
        if (registration := registration_in(name)) and registration in self._kernels:
            component = unit.component if unit and unit.component.startswith(KERNELS) else KERNELS
            return Owner(component, registration.op, (registration.op,), f"registers {registration}")
        if schema := "GetOpSchema<" in name and _SCHEMA.search(name):
            return Owner("op schemas", schema[1], why=f"defines the schema of {schema[1]}")
        mentioned = _RUNTIME_NAME.findall(name)
        if scopes[:1] == ("OrtApis",):
            return Owner("C API", scopes[-1], why="an entry of the OrtApi table, or its helper")
        if unit is None:
            unit = self._unit_of_name(scopes, mentioned)
        elif not unit.component:
            is_kernel = Unit(KERNELS, unit.stem) in self._registered
            unit = Unit(KERNELS if is_kernel else self._unit_of_name(scopes, mentioned).component, unit.stem)
        group = unit.stem or _outer_name([scope for scope in scopes if scope != unit.component] or scopes)
        if not unit.component.startswith(KERNELS):
            return Owner(unit.component, group)
        ops, why = self._ops_of_symbol(unit, mentioned)
        if len(ops) == 1:
            return Owner(unit.component, ops[0], ops, why)
        return Owner(unit.component, f"{group} (shared)" if ops else group, ops, why)

    def _ops_of_symbol(self, unit: Unit, mentioned: list[str]) -> tuple[tuple[str, ...], str]:
        """The ops that a class in its name is named after, or else those of its file; and why."""
        ops, why = self._ops_of_unit(unit)
        for word in mentioned:
            named = self._ops_like(word)
            # A mere prefix, as Tensor is of TensorScatter, needs more evidence.
            if _folded(word) not in self._ops and (ops or word not in self._kernel_classes):
                named = tuple(op for op in named if op in ops or _folded(op) == _stem(word))
            if named:
                return named, f"named after {_listed(named)}"
        return ops, why

    def _unit_of_name(self, scopes: tuple[str, ...], mentioned: list[str]) -> Unit:
        if not scopes:
            return Unit(UNATTRIBUTED, "")
        if any(scope.startswith(("Mlas", "MLAS_")) for scope in scopes):
            return Unit("mlas", "")
        # A container or a std::function of the runtime's own class counts with that class.
        own = scopes if len(scopes) == 1 else tuple(mentioned[:1])
        if scopes[0] == _RUNTIME:
            own = scopes[1:]
        if declarer := self._sources.declarer(own or (scopes if scopes[0].startswith("Ort") else ())):
            return declarer
        if any(scope in self._kernel_classes for scope in own):
            return Unit(KERNELS, "")
        if len(scopes) == 1 or (scopes[0][0].isupper() and len(scopes) == 2):
            return Unit(_TOOLCHAIN if scopes[0].startswith(("_", "emscripten_")) else "global names", "")
        return Unit(_RUNTIME if own else _NAMESPACES.get(scopes[0], scopes[0]), "")

    def _find_ops_of_unit(self, unit: Unit) -> tuple[tuple[str, ...], str]:
        if ops := tuple(sorted(self._registered.get(unit, ()))):
            return ops, f"in the file of {_listed(ops)}"
        if not unit.stem or "execution_provider" in unit.stem:
            return (), ""
        users = closure([unit], lambda one: () if one in self._registered else self._sources.includers(one))
        if ops := tuple(sorted({op for user in users for op in self._registered.get(user, ())})):
            return ops, f"its header is included by {_listed(ops)}"
        ops = self._ops_like(unit.stem)
        return ops, f"its file is named after {_listed(ops)}" if ops else ""

    def _find_ops_like(self, name: str) -> tuple[str, ...]:
        """The registered ops that a class or file is named after: LayerNormImpl gives LayerNormalization."""
        stem = _stem(name)
        if op := self._ops.get(_folded(name)) or self._ops.get(stem):
            return (op,)
        return tuple(sorted(op for key, op in self._ops.items() if key.startswith(stem))) if len(stem) > 5 else ()


def _unit_of_file(file: str) -> Unit | None:
    """From `libonnxruntime_mlas.a(sgemm.cpp.o)` or `CMakeFiles/target.dir/x.cc.o`. A bare `x.o` has no component."""
    path = file.replace("\\", "/")[-1000:]
    if not path or _WHOLE_PROGRAM.search(path):
        return None
    member, target = _MEMBER.fullmatch(path), _CMAKE_TARGET.search(path)
    stem = (member[2] if member else path).rpartition("/")[2].partition(".")[0]
    if member:
        name = member[1].removeprefix("lib")
    elif target:
        name = target[1]
    else:
        return Unit(_TOOLCHAIN if "crt" in stem and _TOOLCHAIN_FILE.fullmatch(stem) else "", stem)
    if _TOOLCHAIN_FILE.fullmatch(name):
        return Unit(_TOOLCHAIN, stem)
    if name.startswith(f"{_RUNTIME}_"):
        return Unit(component_named(name.removeprefix(f"{_RUNTIME}_")), stem)
    # A dependency is often many archives: absl_strings, absl_hash, protobuf-lite.
    return Unit(re.split(r"[_-]", name)[0] or name, stem)


def _outer_name(scopes: Sequence[str]) -> str:
    """The outermost class or function. Namespaces are in lower case."""
    inner = [scope for scope in scopes if scope not in _NAMESPACES] or ["no symbol"]
    return next((scope for scope in inner if not scope.islower()), inner[-2:][0])


def _folded(name: str) -> str:
    return name.lower().replace("_", "")


def _stem(name: str) -> str:
    return _HELPER_SUFFIX.sub("", _folded(name[:100]))


def _listed(ops: Iterable[str]) -> str:
    names = list(ops)
    return ", ".join(names) if len(names) < 6 else f"{', '.join(names[:4])} and {len(names) - 4} more"
