"""Runs the manual's commands, in a folder where `onnxruntime` is the miniature runtime."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from opreduce.ort.config.parser import parse_config

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(
        rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE
    )


@pytest.fixture
def run(tree, tmp_path):
    shutil.copy(tree / "required_ops.config", tmp_path)
    tree.rename(tmp_path / "onnxruntime")
    (tmp_path / "app").mkdir()
    (tmp_path / "app/main.cc").write_text("Ort::Session session;")
    return lambda *command: subprocess.check_output(command, cwd=tmp_path, text=True)


@pytest.mark.skipif(sys.platform != "linux", reason="needs bash and a compiler")
@pytest.mark.parametrize(
    ("page", "said"),
    [("upstream", "keep  cpu MatMul 13+ float"), ("build", "Linking CXX executable runner"), ("size", "cpu: kept")],
)
def test_commands(run, page, said):
    assert said in run("bash", "-ec", "".join(blocks(f"docs/{page}.md", "sh")))


@pytest.mark.skipif(os.name != "posix", reason="needs bash")
def test_the_readme(run, tmp_path):
    (tmp_path / "fixtures").symlink_to(ROOT / "fixtures")
    first, second, *_ = blocks("README.md", "sh")
    assert "cpu: kept 7 of" in run("bash", "-ec", first.partition("&& .venv/bin/pip install -q . && .venv/bin/")[2])
    assert second in (ROOT / ".ci/run").read_text()


def test_python(run):
    assert "cpu MatMul 13+ float needed by" in run(sys.executable, "-c", *blocks("docs/api.md", "python"))


def test_configs():
    assert [len(parse_config(text, with_types=True)) for text in blocks("docs/config.md", "config")] == [8, 1]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
