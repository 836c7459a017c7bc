"""How a model is optimized for a target as it is converted."""

from typing import NamedTuple

from opreduce.ort.checkout import CPU
from opreduce.ort.options import BuildKind, Options
from opreduce.ort.targets import target_named

FIXED, RUNTIME = STYLES = ("fixed", "runtime")


class Recipe(NamedTuple):
    style: str
    level: str
    keeps_int8: bool  # Arm has fast int8 kernels; elsewhere int8 turns into uint8
    has_arm_nhwc: bool


def recipe_for(options: Options, build_kind: BuildKind | None, style: str | None) -> Recipe:
    """Other providers take few fused nodes. The runtime style lets them choose first, which a basic build cannot."""
    has_other_providers = any(name.lower() != CPU for name in options.providers)
    suited = RUNTIME if has_other_providers and build_kind is not BuildKind.BASIC else FIXED
    is_arm = (options.target or "").endswith(("-arm32", "-arm64"))
    has_arm_nhwc = target_named(options.target).has_arm_nhwc and is_arm
    return Recipe(style or suited, options.optimization_level, is_arm, has_arm_nhwc)
