"""Opt-in. Each difference from reduce_op_kernels.py must be of a kind that docs/upstream.md lists.

OPREDUCE_ORT_TREES is a folder of checkouts, and OPREDUCE_ORT_CONFIGS a folder of more configs. `-s` prints the counts.
"""

import json
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

from opreduce.core.files import read_source
from opreduce.cpp.tokens import Source
from opreduce.ort.checkout import Checkout
from opreduce.ort.options import Options
from opreduce.ort.selecting import select
from opreduce.ort.tables.registry import Registry
from opreduce.ort.tables.scanner import scan
from opreduce.ort.tables.type_control import overrides
from opreduce.ort.upstream import OVERRIDES

TYPES = ("float", "double", "int32_t", "int64_t", "uint8_t", "int8_t", "MLFloat16", "bool")
RUN = """
import inspect, json, sys
sys.path.insert(0, sys.argv[1])
from reduce_op_kernels import reduce_ops
known = inspect.signature(reduce_ops).parameters
reduce_ops(**{name: value for name, value in json.loads(sys.argv[2]).items() if name in known})
"""
OVERRIDE = re.compile(r"\nORT_SPECIFY_OP_KERNEL_(?:ARG_ALLOWED_TYPES\([\w:]+, (\w+, \w+, \d+),|GLOBAL\w+\()(.*)\);")
KEPT_BECAUSE = {
    "inserts copies": "Memcpy",
    "layout changes": "the extended list",
    "NHWC twin": "an NHWC twin",
    "may run as float": "float16 as float",
    "in the body of": "a function body",
    "a required type": "a required type",
}


class Upstream:
    def __init__(self, root, scratch):
        self.root, self.scratch, self.in_place = root, scratch, Checkout(root).reduces_in_place
        self.paths = [file.source.path for file in Registry(Checkout(root), ["cpu", "cuda"]).files]
        self.copy = Path(shutil.copytree(root, scratch / root.name)) if self.in_place else root

    def run(self, config, *, types, extended=False):
        """The kernels that it keeps, and its overrides; None if it fails."""
        call = {"config_path": str(config), "build_dir": str(self.scratch), "enable_type_reduction": types}
        call |= {"use_cuda": True, "is_extended_minimal_build_or_higher": extended}
        for path in (*self.paths, OVERRIDES) if self.in_place else ():
            shutil.copy(self.root / path, self.copy / path)
        command = [sys.executable, "-B", "-c", RUN, self.copy / "tools/ci_build", json.dumps(call)]
        if subprocess.run(command, capture_output=True).returncode:
            return None
        output = self.copy if self.in_place else self.scratch / "op_reduction.generated"
        texts = [read_source((output if (output / path).exists() else self.root) / path) for path in self.paths]
        kept = {entry.kernel for text in texts for table in scan(Source("", text)) for entry in table.entries}
        return kept, _overrides(read_source(output / OVERRIDES))


def _overrides(text):
    return {site: set(types.replace(",", " ").split()) for site, types in OVERRIDE.findall(text)}


def _random_configs(root, scratch):
    rng, by_op = random.Random(root.name), Registry(Checkout(root), ["cpu"]).by_op
    for number in range(4):
        lines = ["!globally_allowed_types;" + ",".join(rng.sample(TYPES, 3))] * (number == 3)
        for domain, op in rng.sample(sorted(by_op), 60):
            opset = rng.choice(by_op[domain, op]).kernel.first_opset + rng.choice((0, 0, 1))
            types = json.dumps({"inputs": {"0": rng.sample(TYPES, 2)}}) if number in (1, 2) and op != "OneHot" else ""
            lines.append(f"{domain};{opset};{op}{types}")
        (path := scratch / f"random{number}.config").write_text("\n".join(lines))
        yield path


def _kind_of_entry(kernel, verdict, unread, kept_without_types):
    if not verdict.kept:
        by_type = "the type is not wanted" if " takes " in verdict.reason else None
        return "dropped: upstream cannot read the entry" if kernel in unread else by_type and f"dropped: {by_type}"
    for words, kind in KEPT_BECAUSE.items():
        if words in verdict.reason:
            return f"kept: {kind}"
    if kernel in kept_without_types:
        return "kept: its types are not known" if verdict.unsure else "kept: its definition serves the type"
    return None


def _differences(upstream, config, unread, extended):
    theirs = upstream.run(config, types=True, extended=extended)
    if theirs is None:
        yield "upstream fails", config.name
        return
    options = Options(True, ("cuda",), extended, tables_only=True, allow_unknown_ops=True)
    selection = select([config], Checkout(upstream.root), options)
    kept_without_types, _ = upstream.run(config, types=False, extended=extended)
    tables = "".join(file.source.text for file in selection.registry.files)
    for entry, verdict in (pair for file in selection.registry.files for pair in selection.verdicts(file)):
        if verdict.kept != (entry.kernel in theirs[0]):
            kind = _kind_of_entry(entry.kernel, verdict, unread, kept_without_types)
            needs = selection.needs.of(selection.registry.checkout.domains[entry.kernel.domain], entry.kernel.op)
            if not kind and verdict.kept and not any(need.opset and entry.kernel.covers(need.opset) for need in needs):
                kind = "kept: it serves the op's since-version"
            if not kind and re.search(rf" {entry.kernel.op}\)>, *//", tables):
                kind = "either: upstream joins an entry that has a comment to the next one"
            yield kind, f"{config.name}: {entry.kernel}: {verdict.reason}"
    ours = _overrides("".join("\n" + override.code for override in overrides(selection)))
    for site in ours.keys() | theirs[1].keys():
        if ours.get(site) != theirs[1].get(site):
            yield (
                _kind_of_override(site, ours, theirs[1]),
                f"{config.name}: {site}: {ours.get(site)} {theirs[1].get(site)}",
            )


def _kind_of_override(site, ours, theirs):
    if site not in theirs:
        return "override: upstream has no rule for the site"
    if site not in ours:
        return "override: none, where there is no site or a user's types are open"
    return "override: more types" if ours[site] > theirs[site] else None


def test_every_difference_is_of_a_known_kind(path_from_env, tmp_path):
    (tmp_path / "empty.config").write_text("ai.onnx;1;Constant\n")
    counts, unexplained = Counter(), []
    for root in sorted(path_from_env("OPREDUCE_ORT_TREES").iterdir()):
        upstream = Upstream(root, tmp_path)
        unread, _ = upstream.run(tmp_path / "empty.config", types=False)
        own = [path for part in ("onnxruntime", "tools/ci_build") for path in (root / part).rglob("*.config")]
        configs = [*own, *path_from_env("OPREDUCE_ORT_CONFIGS").iterdir(), *_random_configs(root, tmp_path)]
        for number, config in enumerate(
            path for path in configs if path.is_file() and not re.match(rb"\W*[<{]", path.read_bytes())
        ):
            counts["runs"] += 1
            for kind, what in _differences(upstream, config, unread, extended=number % 3 == 0):
                counts[kind] += 1
                unexplained += [f"{root.name}: {what}"] * (kind is None)
    print(*counts.most_common(), sep="\n")
    assert not unexplained, "\n".join(unexplained)
