"""Links the miniature runtime in source/ for each platform. A test whose tools are missing is skipped."""

import shutil
import subprocess
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import pytest

SOURCE = Path(__file__).parent / "source"
ARCHIVES = {
    "libonnxruntime_providers.a": ("element_wise.o", "layer_norm.o", "moments.o"),
    "libonnxruntime_mlas.a": ("dot.o",),
    "libonnxruntime_framework.a": ("arena.o",),
}
_FLAGS = "-c -fno-rtti -fno-exceptions -fno-threadsafe-statics -ffunction-sections -fdata-sections"
_ELF = "g++ -fPIC -fvisibility=hidden"
_SHARED = "-shared --gc-sections -o {out} -Map {map}"
_DYLIB = "-dylib -platform_version ios 14 14 -o {out} -map {map}"
TOOLCHAINS = {
    "gnu": (_ELF, f"ld.bfd {_SHARED}"),
    "gold": (_ELF, f"ld.gold {_SHARED}"),
    "lld": (_ELF, f"ld.lld {_SHARED}"),
    "android": ("clang++ --target=aarch64-linux-android24 -fPIC -fvisibility=hidden", f"ld.lld {_SHARED}"),
    "thumb": ("clang++ --target=thumbv7a-linux-androideabi24 -fPIC -fvisibility=hidden", f"ld.lld {_SHARED}"),
    "ios": ("clang++ --target=arm64-apple-ios14 -fvisibility=hidden", f"ld64.lld -arch arm64 {_DYLIB}"),
    "ios-intel": ("clang++ --target=x86_64-apple-ios14 -fvisibility=hidden", f"ld64.lld -arch x86_64 {_DYLIB}"),
    "msvc": (
        "clang++ --target=x86_64-pc-windows-msvc",
        "lld-link /dll /noentry /nodefaultlib /export:OrtGetApiBase /out:{out} /map:{map}",
    ),
    "mingw": ("clang++ --target=x86_64-w64-mingw32", "ld.bfd -m i386pep -shared -e 0 -o {out} -Map {map}"),
    "wasm": ("clang++ --target=wasm32", "wasm-ld --no-entry --export=OrtGetApiBase -o {out} -Map {map}"),
}


class Built(NamedTuple):
    library: Path
    link_map: Path


def tool(name):
    """Debian adds a version to some of LLVM's programs."""
    names = [name, *(f"{name}-{version}" for version in range(30, 12, -1))]
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"{name} is not installed")


def run(command, *words, cwd=None):
    program, *flags = command.split()
    done = subprocess.run([tool(program), *flags, *map(str, words)], cwd=cwd, capture_output=True, text=True)
    if "unrecognised emulation" in done.stderr:
        pytest.skip(f"{program} cannot link for this platform")
    assert done.returncode == 0, done.stderr
    return done.stdout


@cache
def _objects(scratch, compiler):
    folder = Path(tempfile.mkdtemp(dir=scratch))
    run(f"{compiler} {_FLAGS}", *sorted(SOURCE.glob("*.cc")), cwd=folder)
    for archive, members in ARCHIVES.items():
        run("ar rcs" if compiler.startswith("g++") else "llvm-ar rcs", archive, *members, cwd=folder)
    return folder


@cache
def build(scratch, toolchain, *, link="", reduced=False):
    compiler, linker = TOOLCHAINS[toolchain]
    tool(linker.split()[0])
    folder = _objects(scratch, compiler + " -DREDUCED" * reduced)
    name = f"{toolchain}{''.join(filter(str.isalpha, link))}"
    built = Built(folder / f"{name}.lib.bin", folder / f"{name}.map")
    command = linker.format(out=built.library.name, map=built.link_map.name)
    run(f"{command} {link}", "api.o", *ARCHIVES, cwd=folder)
    return built
