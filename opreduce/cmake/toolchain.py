"""What each family of compilers and linkers can do. The steps ask this, and never a platform's name."""

import re
from collections.abc import Mapping
from typing import NamedTuple


class Toolchain(NamedTuple):
    name: str
    # A link with these flags may leave a symbol undefined.
    lenient_flags: re.Pattern[str] = re.compile(r"(?!)")
    # These make the launcher's second link strict. Without any, nothing can check a lenient link.
    strict_flags: tuple[str, ...] = ()
    # The linker's option that drops unused code, and then accepts what only that code lacks.
    drop_unused: str = ""
    # The linker's option that takes every object of an archive. Set where a probe cannot ask for symbols by name.
    take_whole: str = ""
    joins_objects: bool = False  # with `-r`, as the repair of a merged source does
    is_gnu: bool = True  # the compiler takes GCC's attributes and options
    symbol_prefix: str = ""  # what the linker puts before a name of C
    # If not, the vendor's own linker may word a missing symbol in another way, so any failed link counts as one.
    knows_messages: bool = True


ELF = Toolchain(
    "ELF",
    strict_flags=("-Wl,--no-undefined", "-Wl,--unresolved-symbols=ignore-in-shared-libs"),
    drop_unused="--gc-sections",
    joins_objects=True,
)
WASM = ELF._replace(
    name="WebAssembly",
    lenient_flags=re.compile(
        r"ERROR_ON_UNDEFINED_SYMBOLS=0|(?:MAIN|SIDE)_MODULE|LINKABLE|RELOCATABLE"
        r"|--(?:allow|import)-undefined|--unresolved"
    ),
    strict_flags=(),
)
MACH_O = Toolchain(
    "Mach-O",
    lenient_flags=re.compile(r"dynamic_lookup|undefined\W+(?:Xlinker\W+)?(?:suppress|warning)|Python\d?::|pybind11::"),
    strict_flags=("-Wl,-undefined,error",),
    drop_unused="-dead_strip",
    take_whole="-force_load,{}",
    symbol_prefix="_",
    knows_messages=False,
)
MINGW = Toolchain(
    "mingw",
    lenient_flags=re.compile(r"--(?:warn-)?unresolved-symbols|--noinhibit-exec"),
    take_whole="--whole-archive,{},--no-whole-archive",
    joins_objects=True,
)
MSVC = Toolchain(
    "MSVC",
    lenient_flags=re.compile(r"(?<![\w/-])[/-]force(?::unresolved)?(?![\w:/])", re.IGNORECASE),
    take_whole="/WHOLEARCHIVE:{}",
    is_gnu=False,
    knows_messages=False,
)
UNKNOWN = Toolchain("unknown")

_OF_SYSTEM = {"Linux": ELF, "Android": ELF, "Emscripten": WASM, "Windows": MINGW}
_OF_SYSTEM |= dict.fromkeys(("Darwin", "iOS", "tvOS", "visionOS"), MACH_O)


def toolchain_of(variables: Mapping[str, str]) -> Toolchain:
    found = _OF_SYSTEM.get(variables["CMAKE_SYSTEM_NAME"], UNKNOWN)
    is_msvc = "MSVC" in (variables["CMAKE_CXX_COMPILER_ID"], variables["CMAKE_CXX_SIMULATE_ID"])
    return MSVC if found is MINGW and is_msvc else found


def why_no_launchers(variables: Mapping[str, str]) -> str:
    """Ends the sentence "a failed build cannot be repaired ...". Empty if the launchers can repair it."""
    generator = variables["CMAKE_GENERATOR"]
    if "Ninja" not in generator and "Makefiles" not in generator:
        return f"under {generator}"
    if variables["CMAKE_HOST_WIN32"]:
        # CMake could not rewrite the logs that the running Ninja holds open, and command lines are short there.
        return "from inside it on a Windows host"
    # A linker's launcher came with the first of these, and learns its configuration since the second.
    needed = (3, 27) if variables["CMAKE_CONFIGURATION_TYPES"] else (3, 21)
    version = tuple(map(int, variables["CMAKE_VERSION"].split(".")[:2]))
    return f"with a CMake before {needed[0]}.{needed[1]}" if version < needed else ""
