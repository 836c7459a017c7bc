"""A run that dies, or meets another, leaves the old output or the new one."""

import os
import select
import shutil
import signal
import subprocess
import sys

import pytest

from opreduce.api import write
from opreduce.api.ort import reduce, restore

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs fork, and an exchange of two folders")

OLD, NEW = "ai.onnx;14;Add", "ai.onnx;14;Relu\ncom.microsoft;1;Gelu"
KILLED = 9


@pytest.fixture
def plan_for(tree, tmp_path):
    def plan(text):
        (tmp_path / "ops.config").write_text(text)
        return reduce(tmp_path / "ops.config", tree, tmp_path / "build")

    return plan


def write_in_child(plan, prepare):
    """The exit status of a process that calls `prepare` and then writes the plan."""
    if not (child := os.fork()):
        status = 2
        try:
            prepare()
            write(plan)
            status = 0
        finally:
            os._exit(status)
    return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def die_at(step):
    """Ends the process, with no clean-up, before its nth call to the file system."""
    left = iter(range(step))

    def count(event, _):
        if event.startswith(("open", "os.", "ctypes.")) and next(left, None) is None:
            os._exit(KILLED)

    return lambda: sys.addaudithook(count)


def test_killed_at_each_step(plan_for, tmp_path, snapshot):
    old_plan, new_plan, build = plan_for(OLD), plan_for(NEW), tmp_path / "build"
    write(new_plan)
    new, clean = snapshot(build / "op_reduction.generated"), snapshot(build)
    outcomes = set()
    for step in range(1000):
        write(old_plan)
        old = snapshot(build / "op_reduction.generated")
        if write_in_child(new_plan, die_at(step)) != KILLED:
            break
        outcomes.add([old, new].index(snapshot(build / "op_reduction.generated")))
        write(new_plan)
        assert snapshot(build) == clean
    assert outcomes == {0, 1}


def test_killed_in_place_at_each_step(plan_for, tree, snapshot):
    (tree / "cmake/onnxruntime_providers.cmake").write_text("# compiles the checkout's own tables\n")
    pristine = snapshot(tree)
    for step in range(0, 1000, 2):
        write(plan_for(OLD))
        status = write_in_child(plan_for(NEW), die_at(step))
        write(restore(tree))
        assert {path: text for path, text in snapshot(tree).items() if path in pristine} == pristine
        if status != KILLED:
            break
    assert step > 10


def test_a_full_disk_changes_nothing(plan_for, tmp_path, snapshot):
    import resource

    write(plan_for(OLD))
    before = snapshot(tmp_path / "build")
    assert write_in_child(plan_for(NEW), lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))) == 2
    assert snapshot(tmp_path / "build") == before


def test_runs_at_once_leave_one_runs_output(tree, tmp_path, snapshot):
    build, outputs, commands = tmp_path / "build", [], []
    for number, text in enumerate((OLD, NEW)):
        (config := tmp_path / f"{number}.config").write_text(text)
        write(reduce(config, tree, build))
        outputs.append(snapshot(build))
        commands.append([sys.executable, "-m", "opreduce", "reduce", config, "--cmake_build_dir", build])
    shutil.rmtree(build)
    runs = [subprocess.Popen(command, cwd=tree, stdout=subprocess.DEVNULL) for command in commands * 3]
    assert [run.wait() for run in runs] == [0] * 6
    assert snapshot(build) in outputs


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGINT"])
def test_a_signal_leaves_no_temporary_files(tmp_path, name):
    # A stand-in for the onnxruntime package, which says when the model is being read and never ends.
    (tmp_path / "onnxruntime.py").write_text("open('started', 'w').close()\nimport time\ntime.sleep(60)\n")
    (tmp_path / "model.onnx").write_bytes(b"\x08\x08")
    (scratch := tmp_path / "scratch").mkdir()
    os.mkfifo(tmp_path / "started")
    number, command = signal.Signals[name], [sys.executable, "-m", "opreduce", "config", "model.onnx"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(
        command, cwd=tmp_path, env=environment, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL)
    ) as run:
        started = os.open(tmp_path / "started", os.O_RDONLY | os.O_NONBLOCK)
        assert select.select([started], [], [], 60)[0]
        os.close(started)
        assert list(scratch.iterdir())
        run.send_signal(number)
    assert (run.returncode, list(scratch.iterdir())) == (128 + number, [])


def test_the_checkout_is_only_read(plan_for, tree):
    def times():
        return {path: path.stat().st_mtime_ns for path in tree.rglob("*")}

    before = times()
    write(plan_for(NEW))
    assert times() == before


@pytest.mark.parametrize(
    "link",
    ["op_reduction.generated", "op_reduction.generated/onnxruntime", "op_reduction.generated.opreduce-new"],
)
def test_a_link_in_the_output_is_not_followed(plan_for, tmp_path, snapshot, link):
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "precious.txt").write_text("mine")
    (tmp_path / "build" / link).parent.mkdir(parents=True)
    (tmp_path / "build" / link).symlink_to(outside)
    write(plan_for(NEW))
    assert snapshot(outside) == {outside / "precious.txt": b"mine"}
    assert (tmp_path / "build/op_reduction.generated/opreduce.cmake").is_file()


def test_a_linked_local_folder_is_refused(cli, mini, tmp_path):
    (tmp_path / "op_reduction.local").symlink_to(mini)
    result = cli("reduce", mini / "required_ops.config", "--ort_root", mini, "--cmake_build_dir", tmp_path)
    assert (result.status, "Remove the link" in result.err) == (2, True)
