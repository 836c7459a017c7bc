"""Runs the commands of the pages on the project file, `convert` and `diff`. Nothing is compiled."""

import re
import shlex
from argparse import ArgumentParser
from pathlib import Path

import yaml

from opreduce.cli.build_py import reducer

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.DOTALL | re.MULTILINE)


def run(cli, text):
    """The output of the opreduce commands in a script."""
    results = [
        cli(*shlex.split(words)) for words in re.findall(r"(?:^|&& |\$\()opreduce ([^&>)\n]+)", text, re.MULTILINE)
    ]
    assert {result.status for result in results} == {0}, results
    return "".join(result.out for result in results)


def reduce_as_build_py(words):
    parser = ArgumentParser(allow_abbrev=False)
    for flag in ("--build_dir", "--config", "--include_ops_by_config", "--android_abi"):
        parser.add_argument(flag)
    for flag in ("--android", "--build_wasm", "--use_xnnpack"):
        parser.add_argument(flag, action="store_true")
    args, _ = parser.parse_known_args(words)
    reduce_ops = reducer("onnxruntime/tools/ci_build/build.py", args, [])
    return reduce_ops(args.include_ops_by_config, f"{args.build_dir}/{args.config}")


def test_from_init_to_the_gate(cli, here, save_model, kept_ops):
    init, convert, hook, builds, reduce, change = blocks("project.md", "sh")
    edited, workflow = blocks("project.md", "yaml")
    save_model("models/a.onnx", "Relu")
    run(cli, init)
    assert set(Path("opreduce.yaml").read_text().splitlines()[1:]) < set(edited.splitlines())
    Path("opreduce.yaml").write_text(edited)
    assert run(cli, convert + hook).count("nothing is lacking") == 3

    shared, *own = map(shlex.split, builds.splitlines())
    for words in own:
        reduce_as_build_py([*shared[0].split(), *words])
    for target in yaml.safe_load(edited)["targets"].values():
        assert kept_ops(target["cmake_build_dir"]) == {"Relu"}
        Path(target["library"]).write_bytes(b"\0asm\1\0\0\0")  # the smallest library that `size` reads
    assert "android-arm64: xnnpack: kept" in run(cli, reduce)

    first_key = cli("check", "--fingerprint")
    save_model("models/a.onnx", "Softmax")
    assert "a.ort: is out of date" in cli("reduce").err
    assert "+ op Softmax: converted/wasm/a.ort\n- op Relu" in run(cli, change)
    assert cli("check", "--fingerprint") != first_key
    exec(*blocks("project.md", "python"), {})
    assert kept_ops("build/wasm/MinSizeRel") == {"Softmax"}

    gate = "\n".join(step.get("run", "") for step in yaml.safe_load(workflow)["jobs"]["runtime"]["steps"])
    assert "::notice" in run(cli, gate)
    Path("opreduce.yaml").write_text(edited.replace("2MB", "4"))
    assert (cli("size").status, cli("size", "--budget", "1MB").status) == (1, 0)
    save_model("models/b.onnx", "Tanh")
    result = cli("convert", "--format", "github")
    assert (result.status, result.out.count("::error file=models/b.onnx")) == (1, 3)


def test_the_page_on_convert(cli, here, save_model):
    save_model("models/a.onnx", "Relu")
    assert "1 converted" in run(cli, *blocks("convert.md", "sh"))


def test_the_page_on_diff(cli, here):
    one, two = '{"inputs": {"0": ["float"]}}', '{"inputs": {"0": ["float", "double"]}}'
    Path("old.config").write_text(f"ai.onnx;14;Add{one},Relu{one}")
    Path("new.config").write_text(f"ai.onnx;14;Add{two},Softmax{one}")
    assert [run(cli, *blocks("diff.md", "sh"))] == blocks("diff.md", "text")
