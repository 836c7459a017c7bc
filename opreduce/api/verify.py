"""Whether a built library runs its models, and gives the right answers."""

import importlib.util
import os

from opreduce.api.paths import Paths, listed
from opreduce.core.errors import InputError
from opreduce.core.file_kinds import Reader, refuse_foreign
from opreduce.core.files import StrPath
from opreduce.core.plan import Plan
from opreduce.ort.models.inputs import Progress, input_files
from opreduce.ort.verify.options import DEFAULTS, VerifyOptions

__all__ = ["VerifyOptions", "verify"]


def verify(
    library: StrPath,
    models: Paths,
    options: VerifyOptions = DEFAULTS,
    *,
    reference: StrPath | None = None,
    inputs: StrPath | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Run each model in the library, in a child process. A failure or a wrong output is a finding."""
    for path in filter(None, (library, reference)):
        refuse_foreign(path, Reader.SIZE)
    if importlib.util.find_spec("numpy") is None:
        raise InputError("opreduce verify", "needs numpy. Run: pip install numpy")
    from opreduce.ort.verify.run_all import verify_models  # it loads numpy

    return verify_models(
        os.fspath(library),
        input_files(listed(models)),
        None if reference is None else os.fspath(reference),
        None if inputs is None else os.fspath(inputs),
        options,
        progress,
    )
