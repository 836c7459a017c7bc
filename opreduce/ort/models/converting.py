"""Converts one .onnx model to .ort. It runs in the worker's process, with the onnxruntime package."""

import platform

from opreduce.core.errors import InputError
from opreduce.formats.mapped import mapped_model
from opreduce.formats.protobuf import Message, WireError
from opreduce.ort.models.facts import Conversion
from opreduce.ort.models.onnx_rewrite import data_files
from opreduce.ort.models.package import DISABLE, INT8_ALLOWED, Package, Refusal
from opreduce.ort.models.recipe import RUNTIME, Recipe


def convert_model(package: Package, path: str, recipe: Recipe) -> Conversion:
    try:
        with mapped_model(path) as data:
            has_external_data = data.find(b"location") >= 0
            names = data_files(Message(data), path) if has_external_data else []
        return Conversion(package.converted(path, recipe.level, _settings(recipe)), names)
    except (Refusal, WireError) as error:
        fix = "Fix or export the model again, or leave it out."
        raise InputError(path, f"cannot be converted by onnxruntime {package.version}: {error}. {fix}") from None


def _settings(recipe: Recipe) -> dict[str, str]:
    # The NCHWc layout has this processor's vector width in it, and so fails on others, even of the same platform.
    disabled = ["NchwcTransformer"]
    if platform.machine().lower() in ("aarch64", "arm64") and not recipe.has_arm_nhwc:
        disabled.append("NhwcTransformer")  # here it would choose kernels that only 64-bit Arm has
    settings = {INT8_ALLOWED: "1" if recipe.keeps_int8 else "0", DISABLE: " ".join(disabled)}
    if recipe.style == RUNTIME:
        settings["optimization.minimal_build_optimizations"] = "save"
    return settings
