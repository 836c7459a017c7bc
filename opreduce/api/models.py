"""From models to a config. `opreduce.api.checks` checks one."""

import os
from collections.abc import Iterable

from opreduce.core.errors import InputError, counted, excerpt
from opreduce.core.files import StrPath
from opreduce.core.generated import generated_file
from opreduce.core.needs import EVERY_OP, Needs
from opreduce.core.plan import Plan
from opreduce.ort.checkout import Checkout
from opreduce.ort.config.parser import CONFIG
from opreduce.ort.config.text import config_text, is_writable, keeps_global_types
from opreduce.ort.models.inputs import Progress, input_files, kind_of, read_each, read_needs
from opreduce.ort.options import Options

__all__ = ["config", "read_needs"]


def config(
    inputs: Iterable[StrPath],
    output: StrPath | None = None,
    *,
    enable_type_reduction: bool = False,
    optimization_level: str = "all",
    ort_root: StrPath | None = None,
    target: str | None = None,
    progress: Progress | None = None,
) -> Plan:
    """Plan the config that models and other configs need together. Its text is `facts["config"]`."""
    path = None if output is None else os.fspath(output)
    if path is not None and (not path or kind_of(path) != "config"):
        raise InputError(path or "-o", "is no name for a config: a model may be lost. Name a .config file to write.")
    files = input_files(inputs)
    if empty := next((file for file in files if os.path.isfile(file) and not os.path.getsize(file)), None):
        raise InputError(empty, "is empty (0 bytes). Export or download it again.")
    if ort_root is not None:
        ort_root = Checkout(ort_root).root
    options = Options(enable_type_reduction, optimization_level=optimization_level, target=target)
    read = read_each(files, options, ort_root, progress).values()
    needs = Needs.union(one.needs for one in read)
    text = config_text(needs, {provenance for one in read for provenance in one.provenances})
    ops = {(need.domain, need.op) for need in needs}
    count = "every op" if (EVERY_OP, EVERY_OP) in ops else counted(len(ops), "op")
    return Plan(
        edits=() if path is None else (generated_file(path, text, CONFIG, files),),
        summary=(f"{path or 'config'}: {count}",),
        warnings=(*needs.warnings, *_lost_global_types(needs), *_unwritable(needs)),
        facts={"config": text},
    )


def _lost_global_types(needs: Needs) -> list[str]:
    limited = [] if keeps_global_types(list(needs)) else [need.origin.source for need in needs if need.allowed]
    why = "one file cannot limit only some ops by global types, so its ops keep every type"
    return [
        f"{source}: {why}. To keep the limit, give reduce the inputs unmerged." for source in dict.fromkeys(limited)
    ]


def _unwritable(needs: Needs) -> list[str]:
    why = "is left out: a config cannot hold its name, and the runtime's own build does not need it"
    names = {excerpt(f"{need.domain}:{need.op}"): need.origin for need in needs if not is_writable(need)}
    return [f"{origin}: the custom op {name} {why}." for name, origin in names.items()]
