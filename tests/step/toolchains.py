"""CMake's options for the miniature runtime with other toolchains. Each skips the test if a tool is missing."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

HEADERS = ("cstdint", "cstdio", "cstdlib", "cstring", "memory", "stdexcept", "string", "type_traits", "vector")
C_NAMES = "abort atof fprintf memcpy memset printf puts sprintf strcmp strlen strstr"

# What the programs take from Apple's system libraries, as a stub that the linker reads in their place.
APPLE_NAMES = """
    _Unwind_Resume _ZSt9terminatev _ZdlPv _Znam _Znwm __cxa_allocate_exception __cxa_begin_catch __cxa_end_catch
    __cxa_free_exception __cxa_guard_abort __cxa_guard_acquire __cxa_guard_release __cxa_throw __gxx_personality_v0
    _ZTIPKc _ZTVN10__cxxabiv117__class_type_infoE _ZTVN10__cxxabiv120__si_class_type_infoE stderr snprintf
"""
APPLE_STUB = """--- !tapi-tbd
tbd-version: 4
targets: [arm64-macos, x86_64-macos]
install-name: /usr/lib/libSystem.B.dylib
exports:
  - targets: [arm64-macos, x86_64-macos]
    symbols: [dyld_stub_binder, {}]
...
"""

# The same for Windows: what msvcrt.dll exports, and what Microsoft's static libraries would add.
MSVCRT_NAMES = "_CxxThrowException __CxxFrameHandler3 __getmainargs exit ??2@YAPEAX_K@Z ??_U@YAPEAX_K@Z ??3@YAXPEAX@Z"
WINDOWS_START = """
extern "C" {
int _fltused;
void exit(int);
void __std_terminate() { exit(3); }
int __getmainargs(int*, char***, char***, int, int*);
}
void* type_info_table __asm__("??_7type_info@@6B@");
#ifdef PROGRAM
int main(int, char**);
extern "C" void mainCRTStartup() {
  int count, mode = 0;
  char **words, **environment;
  __getmainargs(&count, &words, &environment, 0, &mode);
  exit(main(count, words));
}
#endif
"""


def tool(name):
    return shutil.which(name) or pytest.skip(f"needs {name}")


def llvm(name):
    """Debian keeps LLVM's tools, under their plain names, beside the real clang."""
    beside = os.path.dirname(os.path.realpath(tool("clang")))
    return shutil.which(name, path=beside) or tool(name)


def small_library(folder):
    """A folder with the standard headers."""
    folder.mkdir()
    shutil.copy(Path(__file__).with_name("small_std.h"), folder)
    for name in HEADERS:
        (folder / name).write_text('#include "small_std.h"\n')
    return folder


def emscripten():
    root = subprocess.check_output([tool("em-config"), "EMSCRIPTEN_ROOT"], text=True).strip()
    # Old releases' loaders cannot fetch a separate .wasm file under a new node.
    return [
        f"CMAKE_TOOLCHAIN_FILE={root}/cmake/Modules/Platform/Emscripten.cmake",
        "CMAKE_EXE_LINKER_FLAGS=-sSINGLE_FILE",
    ]


def mingw():
    compiler = shutil.which("x86_64-w64-mingw32-g++-posix") or tool("x86_64-w64-mingw32-g++")
    static = (f"CMAKE_{kind}_LINKER_FLAGS=-static" for kind in ("EXE", "SHARED"))
    return ["CMAKE_SYSTEM_NAME=Windows", f"CMAKE_CXX_COMPILER={compiler}", *static]


def clang_cl(folder):
    sdk = small_library(folder / "sdk")
    (sdk / "clang-cl").symlink_to(llvm("clang"))
    (sdk / "start.cc").write_text(WINDOWS_START)
    (sdk / "msvcrt.def").write_text("\n".join(["LIBRARY msvcrt", "EXPORTS", *f"{C_NAMES} {MSVCRT_NAMES}".split()]))
    subprocess.check_call([llvm("lld-link"), "/def:msvcrt.def", "/machine:x64", "/out:msvcrt.lib"], cwd=sdk)
    compile_start = [llvm("clang"), "--target=x86_64-windows-msvc", "-c", "start.cc"]
    subprocess.check_call([*compile_start, "-o", "library.obj"], cwd=sdk)
    subprocess.check_call([*compile_start, "-DPROGRAM", "-o", "program.obj"], cwd=sdk)
    link = f"/nodefaultlib /manifest:no /libpath:{sdk} msvcrt.lib"
    return [
        "CMAKE_SYSTEM_NAME=Windows",
        "CMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
        f"CMAKE_CXX_COMPILER={sdk / 'clang-cl'}",
        "CMAKE_CXX_COMPILER_TARGET=x86_64-windows-msvc",
        f"CMAKE_CXX_FLAGS=/EHsc /GS- /Gs1000000 /Zc:threadSafeInit- /imsvc{sdk}",
        "CMAKE_CXX_STANDARD_LIBRARIES=",
        f"CMAKE_AR={llvm('llvm-lib')}",
        f"CMAKE_LINKER={llvm('lld-link')}",
        f"CMAKE_RC_COMPILER={llvm('llvm-rc')}",
        f"CMAKE_EXE_LINKER_FLAGS={link} program.obj",
        *(f"CMAKE_{kind}_LINKER_FLAGS={link} library.obj /noentry" for kind in ("SHARED", "MODULE")),
    ]


def apple(folder, architectures="arm64"):
    sdk = small_library(folder / "sdk")
    (sdk / "libSystem.tbd").write_text(
        APPLE_STUB.format(", ".join(f"_{one}" for one in (C_NAMES + APPLE_NAMES).split()))
    )
    (sdk / "lipo").symlink_to(llvm("llvm-lipo"))
    archive = f"{llvm('llvm-libtool-darwin')} -static -o <TARGET> <OBJECTS>"  # llvm-ar takes one architecture
    (sdk / "rules.cmake").write_text(f'set(CMAKE_CXX_CREATE_STATIC_LIBRARY "{archive}")')
    llvm("ld64.lld")
    link = f"-fuse-ld=lld -mlinker-version=600 -nostdlib -L{sdk} -lSystem"
    return [
        "CMAKE_SYSTEM_NAME=Darwin",
        "CMAKE_SYSTEM_VERSION=21",
        "CMAKE_TRY_COMPILE_TARGET_TYPE=STATIC_LIBRARY",
        f"CMAKE_USER_MAKE_RULES_OVERRIDE={sdk / 'rules.cmake'}",
        f"CMAKE_CXX_COMPILER={llvm('clang++')}",
        "CMAKE_CXX_COMPILER_TARGET=x86_64-apple-macos12",
        f"CMAKE_OSX_ARCHITECTURES={architectures}",
        f"CMAKE_OSX_SYSROOT={sdk}",
        f"CMAKE_CXX_FLAGS=-B{sdk} -nostdinc -nostdinc++ -fno-stack-protector -isystem {sdk}",
        *(f"CMAKE_{kind}_LINKER_FLAGS={link}" for kind in ("EXE", "SHARED", "MODULE")),
    ]
