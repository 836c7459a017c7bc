import os
import re
import shlex
import subprocess
import sys

import pytest

from opreduce import __version__
from opreduce.cli import COMMANDS

OPREDUCE = [sys.executable, "-m", "opreduce"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs a terminal and pipes")


@pytest.fixture
def reduce_words(mini, tmp_path):
    return ["reduce", mini / "required_ops.config", "--ort_root", mini, "--cmake_build_dir", tmp_path / "build"]


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_an_example_of_its_own_flags(cli, capfd, name):
    with pytest.raises(SystemExit):
        cli(*name.split(), "--help")
    options, _, example = capfd.readouterr().out.partition("example:")
    assert f"opreduce {name}" in example
    flags = [word for word in shlex.split(example.replace("\\\n", "")) if word.startswith("-")]
    assert all(flag[2:].replace("-", "_") in options.replace("-", "_") for flag in flags)


def test_version_and_typos(cli):
    assert cli("--version") == (0, f"opreduce {__version__}\n", "")
    assert cli("redcue") == (
        2,
        "",
        "opreduce: there is no command 'redcue'. Did you mean 'reduce'? See 'opreduce --help'.\n",
    )
    assert cli().status == 2


def test_a_quiet_reduce_loads_nothing_slow(reduce_words):
    """Each of these would add at least 2% to its time. Any other command may use them."""
    code = "import sys; from opreduce.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    modules = set(subprocess.check_output([sys.executable, "-c", code, *reduce_words], text=True).split())
    assert "opreduce.ort.tables.reduce" in modules
    assert not modules & {"libcst", "rich", "yaml", "numpy", "subprocess", "opreduce.cpp.reach"}


@posix
def test_a_closed_pipe_is_silent(reduce_words):
    reading, writing = os.pipe()
    os.close(reading)
    result = subprocess.run([*OPREDUCE, *reduce_words, "--dry_run"], stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert (result.returncode, result.stderr) == (141, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs a full device")
def test_a_full_disk_gets_one_message(reduce_words):
    with open("/dev/full", "wb") as full:
        environment = os.environ | {"PYTHONUNBUFFERED": ""}
        result = subprocess.run([*OPREDUCE, *reduce_words], stdout=full, stderr=subprocess.PIPE, env=environment)
    assert (result.returncode, result.stderr.count(b"\n")) == (2, 1)


@posix
@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(reduce_words, no_color, coloured):
    ours, theirs = os.openpty()
    environment = os.environ | {"NO_COLOR": no_color, "TERM": "xterm"}
    with subprocess.Popen([*OPREDUCE, *reduce_words, "--dry_run"], stdout=theirs, env=environment) as run:
        shown = b""
        while b"[opreduce]" not in shown:
            shown += os.read(ours, 1 << 16)
        run.kill()
    os.close(ours)
    os.close(theirs)
    assert (b"\x1b[32m" in shown) == coloured


@posix
def test_a_terminal_gets_the_same_words_wrapped_and_coloured(cli, mini):
    words = ["explain", "MatMul", mini / "required_ops.config", "--ort_root", mini, "--enable_type_reduction"]
    ours, theirs = os.openpty()
    environment = os.environ | {"NO_COLOR": "", "TERM": "xterm", "COLUMNS": "40"}
    subprocess.run([*OPREDUCE, *words], stdout=theirs, env=environment, check=True)
    os.write(theirs, b"\0")
    shown = b""
    while not shown.endswith(b"\0"):
        shown += os.read(ours, 1 << 16)
    os.close(ours)
    os.close(theirs)
    plain = re.sub(r"\x1b\[[\d;]*m|\0", "", shown.decode())
    assert b"\x1b[32mkeep" in shown
    assert plain.split() == cli(*words).out.split()
    assert all(len(line) <= 40 or len(line.split()) == 1 for line in plain.splitlines())


@posix
def test_a_locale_that_is_not_utf_8(tree, tmp_path, snapshot):
    (config := tmp_path / "opérations.config").write_text("# café\nai.onnx;14;Add,Größe\n", encoding="utf-8")
    root, build = tree.rename(tmp_path / "dépôt"), tmp_path / "büild"
    command = [*OPREDUCE, "reduce", config, "--ort_root", root, "--cmake_build_dir", build]
    expected = subprocess.check_output(command), snapshot(build / "op_reduction.generated")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert (subprocess.check_output(command, env=ascii_only), snapshot(build / "op_reduction.generated")) == expected
