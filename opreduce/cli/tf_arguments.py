"""The arguments that `tf select` and `tf check` share."""

import argparse
from typing import Any


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("graphs", nargs="+", metavar="MODEL", help="a .tflite, or a GraphDef or a SavedModel, binary or text")
    add("--tflite_root", metavar="DIR", help="take op names from this checkout of tflite-micro, LiteRT or TensorFlow")
    add("--python", metavar="EXE", help="ask this Python's TensorFlow which kernel classes the graphs need")
    add("--kernels", metavar="FILE", help='kernel classes that the graphs need, as JSON: [["Op", "KernelClass"], ...]')
    add("--no_grappler", action="store_true", help="leave out the ops that TensorFlow's graph optimizer can make")
    add("--no_lowering", action="store_true", help="leave out all ops that a TensorFlow session makes at run time")


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    return {
        "tflite_root": args.tflite_root,
        "python": args.python,
        "kernels": args.kernels,
        "lowering": not args.no_lowering,
        "grappler": not args.no_grappler,
    }
