"""The platforms that a build can be for, and what the runtime does on only some of them."""

from typing import NamedTuple

from opreduce.core.errors import InputError, did_you_mean, excerpt


class Target(NamedTuple):
    has_nchwc: bool = False  # the blocked layout of 64-bit x86
    has_arm_nhwc: bool = False  # the channels-last kernels of 64-bit Arm
    has_cuda: bool = False


ANY_TARGET = Target(has_nchwc=True, has_arm_nhwc=True, has_cuda=True)

TARGETS = {
    "android-arm32": Target(),
    "android-arm64": Target(has_arm_nhwc=True),
    "android-x64": Target(has_nchwc=True),
    "android-x86": Target(),
    "ios-arm64": Target(has_arm_nhwc=True),
    "ios-x64": Target(has_nchwc=True),
    "linux-arm32": Target(),
    "linux-arm64": Target(has_arm_nhwc=True, has_cuda=True),
    "linux-x64": Target(has_nchwc=True, has_cuda=True),
    "linux-x86": Target(),
    "macos-arm64": Target(has_arm_nhwc=True),
    "macos-x64": Target(has_nchwc=True),
    "wasm": Target(),
    "windows-arm64": Target(has_arm_nhwc=True, has_cuda=True),
    "windows-x64": Target(has_nchwc=True, has_cuda=True),
    "windows-x86": Target(),
}

_SYSTEMS = {"darwin": "macos"}
_PROCESSORS = {
    "arm32": ("arm", "armv7", "armv7-a", "armv7l", "armeabi-v7a"),
    "arm64": ("aarch64", "arm64", "arm64-v8a"),
    "x64": ("amd64", "x64", "x86_64"),
    "x86": ("i386", "i686", "x86"),
}


def target_named(name: str | None) -> Target:
    """Without a name, every target stays covered."""
    if name is not None and name not in TARGETS:
        hint = did_you_mean(name, TARGETS) or f" Use one of {', '.join(TARGETS)}."
        raise InputError("--target", f"{excerpt(name)} is not a target.{hint}")
    return ANY_TARGET if name is None else TARGETS[name]


def target_of(system_name: str, processor: str) -> str | None:
    """The target for CMAKE_SYSTEM_NAME and the processor that is compiled for. None for any other, or for several."""
    system = system_name.lower()
    if system == "emscripten":
        return "wasm"
    for short, spellings in _PROCESSORS.items():
        name = f"{_SYSTEMS.get(system, system)}-{short}"
        if processor.lower() in spellings and name in TARGETS:
            return name
    return None
