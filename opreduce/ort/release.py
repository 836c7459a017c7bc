"""Which release a checkout is."""

import os
import re

from opreduce.core.files import read_text
from opreduce.ort import upstream


def minor_release(version: str) -> str:
    """1.21 for 1.21.1. Patch releases have the same optimizers and kernels."""
    return ".".join(re.findall(r"\d+", version)[:2])


def release_of(ort_root: str) -> str | None:
    path = os.path.join(ort_root, upstream.VERSION_FILE)
    return (minor_release(read_text(path)) or None) if os.path.isfile(path) else None


def install_command(release: str) -> str:
    return f"pip install 'onnxruntime=={release}.*'"
