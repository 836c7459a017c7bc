"""Which macros a build is known to define, or to leave undefined."""

import glob
import os
import re
from collections.abc import Iterable

from opreduce.cmake.description import Build
from opreduce.cmake.toolchain import MSVC
from opreduce.core.files import read_source

# A macro's text; True if it is defined, False if it is not, None if that is not known.
Settings = dict[str, str | bool | None]

# These name a system, a compiler or a processor, so no flag of a single file changes them.
_PLATFORMS = """
    _WIN32 _WIN64 WIN32 _MSC_VER __MINGW32__ __APPLE__ __ANDROID__ __linux__ __FreeBSD__ __OpenBSD__ __NetBSD__ _AIX
    __EMSCRIPTEN__ __wasm__ __wasm_simd128__ __wasm_relaxed_simd__ __clang__ __GNUC__ __CUDACC__ __NVCC__ __HIPCC__
    __cplusplus __x86_64__ __i386__ __aarch64__ __arm__ __powerpc64__ __powerpc__ __PPC64__ __VSX__ __s390x__ __riscv
    __loongarch64 __loongarch__ _M_AMD64 _M_X64 _M_IX86 _M_ARM _M_ARM64 _M_ARM64EC _M_HYBRID_X86_ARM64
""".split()  # noqa: SIM905
# MSVC cannot be asked for its macros, so those of its processor stay unknown.
_OF_MSVC = {"_WIN32": True, "_MSC_VER": True, "__cplusplus": True}
_OF_MSVC |= dict.fromkeys(("__APPLE__", "__ANDROID__", "__linux__", "_AIX", "__EMSCRIPTEN__", "__wasm__"), False)
_DEFINING = re.compile(r"-D(\w+)|_definitions\s*\(([^()]*)\)", re.IGNORECASE)
_MACRO = re.compile(r"(?:-D|\b)([A-Z][A-Z0-9]*_[A-Z0-9_]+)\b")


def macro_settings(build: Build, switch: re.Pattern[str], never_defined: Iterable[str] = ()) -> Settings:
    """A macro that the project's CMake files can define, and that no flag mentions, is undefined.

    `switch` finds, in those files, the macros that are put together from lists.
    """
    folder = build.variables["CMAKE_CURRENT_SOURCE_DIR"]
    paths = sorted([*glob.glob(os.path.join(glob.escape(folder), "*.cmake")), os.path.join(folder, "CMakeLists.txt")])
    text = " ".join(map(read_source, paths))
    controlled = set(_MACRO.findall(" ".join(part for match in _DEFINING.findall(text) for part in match)))
    controlled.update(switch.findall(text), never_defined)
    settings: Settings = dict.fromkeys(controlled - build.words, False)
    if predefined := set(filter(None, build.variables["PREDEFINED"].split(";"))):
        unknown = build.words | (set(build.variables["PREDEFINED_FOR_SOME"].split(";")) - predefined)
        settings |= {name: name in predefined for name in _PLATFORMS if name not in unknown}
    elif build.toolchain is MSVC:
        settings |= _OF_MSVC
    return settings | build.definitions
