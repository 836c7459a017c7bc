import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


class Project:
    """A copy of the miniature runtime, with a build folder. It compiles with -Wall -Wextra -Werror."""

    def __init__(self, cli, root, folder):
        self.cli, self.root, self.folder, self.config = cli, root, folder / "build", folder / "my ops; é.config"
        self.output = ""
        self.configuration = ""  # of a multi-configuration generator

    def path(self, name):
        (found,) = self.root.rglob(name)
        return found

    def write(self, relative, text):
        (self.root / relative).parent.mkdir(parents=True, exist_ok=True)
        (self.root / relative).write_text(text)

    def edit(self, name, old, new):
        text = self.path(name).read_text()
        assert old in text
        self.path(name).write_text(text.replace(old, new, 1))

    def append(self, name, text):
        self.path(name).write_text(self.path(name).read_text() + text + "\n")

    def append_to_cmake(self, text):
        with (self.root / "cmake/CMakeLists.txt").open("a") as lists:
            lists.write(text + "\n")

    def make_matmul(self, expression, before=""):
        """MatMul then gives this expression of `value`."""
        self.edit("matmul.cc", "namespace onnxruntime {", before + "\nnamespace onnxruntime {")
        self.edit("matmul.cc", "return MlasGemm(input.value);", f"double value = input.value; return {expression};")

    def reduce(self, source, *flags):
        """`source` is a config's text, or the path of any input."""
        if isinstance(source, str):
            self.config.write_text(source)
            source = self.config
        words = ("--ort_root", self.root, "--cmake_build_dir", self.folder, "--enable_type_reduction", *flags)
        result = self.cli("reduce", source, *words)
        assert result.status == 0, result.err

    def configure(self, *options, expect=0, generator="Ninja"):
        include = f"-DCMAKE_PROJECT_onnxruntime_INCLUDE={self.folder}/op_reduction.generated/opreduce.cmake"
        defines = [f"-D{option}" for option in ("CMAKE_BUILD_TYPE=MinSizeRel", *options)]
        command = ("cmake", "-S", self.root / "cmake", "-B", self.folder, "-G", generator, include, *defines)
        return " ".join(self.command(*command, expect=expect).split())

    def build(self, expect=0):
        """The names of the files that were compiled, also as part of a merged source."""
        chosen = ("--config", self.configuration) if self.configuration else ()
        lines = self.command("cmake", "--build", self.folder, *chosen, "--parallel", "2", expect=expect).splitlines()
        names = {Path(line.strip("'")).stem for line in lines if "Building CXX" in line}
        for source, members in self.manifest()["sources"].items():
            if os.path.basename(source) in names:
                names.update(os.path.basename(original) for _, original in members)
        return names

    def repairs(self):
        """The lines in which the last command said what it put back."""
        return [line for line in self.output.splitlines() if "opreduce: put back" in line]

    def run(self, *words, expect=0):
        return self.command(self.folder / self.configuration / "runner", *words, expect=expect).splitlines()

    def matmul(self, value=3):
        return float(*self.run("MatMul", "float", str(value)))

    def manifest(self):
        return json.loads((self.folder / "op_reduction.local/sources/compiled.json").read_text())

    def merged(self):
        units = ({os.path.basename(path) for _, path in members} for members in self.manifest()["sources"].values())
        return [unit for unit in units if len(unit) > 1]

    def copy_of(self, name):
        """The text that is compiled for a file."""
        copies = list((self.folder / "op_reduction.local/sources").rglob(name))
        return (copies[0] if copies else self.path(name)).read_text()

    def decisions(self, kind):
        return {os.path.basename(one["subject"]): one["decision"] for one in self._report() if one["kind"] == kind}

    def edits(self, name):
        return {one["subject"] for one in self._report() if one.get("pass") == name}

    def _report(self):
        return json.loads((self.folder / "op_reduction.local/sources/report.json").read_text())["decisions"]

    def command(self, *command, expect=0):
        """`expect=None` stands for any failure."""
        result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=600)
        assert result.returncode != 0 if expect is None else result.returncode == expect, result.stdout
        self.output = result.stdout
        return result.stdout


@pytest.fixture
def project(cli, tree, tmp_path):
    if sys.platform != "linux":
        pytest.skip("the sources are reduced for Linux")
    folder = tmp_path / "a földer"
    folder.mkdir()
    return Project(cli, tree.rename(folder / "run time"), folder)


@pytest.fixture
def in_configure_step(tmp_path, monkeypatch):
    """Runs Python code at the start of each configure step, to make it misjudge or to disturb it."""

    def install(code):
        (tmp_path / "site").mkdir()
        guarded = f"import sys\nif 'opreduce.cli.configure' in sys.orig_argv:\n    exec({code!r})\n"
        (tmp_path / "site/sitecustomize.py").write_text(guarded)
        monkeypatch.setenv("PYTHONPATH", str(tmp_path / "site"), prepend=os.pathsep)

    return install


@pytest.fixture
def overlook(in_configure_step):
    """Makes the analysis miss every use of some names."""

    def install(*names):
        in_configure_step(f"""
from opreduce.cpp.mentions import Mentions
seeing = Mentions.of
Mentions.of = lambda *arguments: {{word for word in seeing(*arguments) if word.lstrip(".->") not in {names!r}}}
""")

    return install


@pytest.fixture
def write_model():
    """Writes an .onnx model of one op on floats."""
    onnx = pytest.importorskip("onnx")

    def write(path, op, inputs=1):
        names = [f"x{number}" for number in range(inputs)]
        *given, result = (onnx.helper.make_tensor_value_info(name, 1, [2, 2]) for name in (*names, "y"))
        graph = onnx.helper.make_graph([onnx.helper.make_node(op, names, ["y"])], "graph", given, [result])
        onnx.save(onnx.helper.make_model(graph, opset_imports=[onnx.helper.make_opsetid("", 14)], ir_version=8), path)
        return path

    return write
