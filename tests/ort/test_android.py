"""What differs on Android: where errors go, and build.py as the packaging script runs it."""

import json
import shutil
import subprocess
from argparse import Namespace

import pytest

from opreduce.cli.build_py import reducer
from opreduce.ort.passes import stop

# It stands in for Bionic's syslog, and has the system's own declaration too.
PROGRAM = """
#include <syslog.h>
#include <cstdarg>
extern "C" void syslog(int priority, const char* format, ...) {
  va_list values;
  va_start(values, format);
  std::printf("error: %d, ", priority == LOG_ERR);
  std::vprintf(format, values);
  std::fflush(stdout);
  va_end(values);
}
"""


@pytest.mark.skipif(not shutil.which("c++"), reason="needs a compiler")
@pytest.mark.parametrize("is_android", [True, False])
def test_an_error_goes_to_the_log_on_android_only(tmp_path, is_android):
    (tmp_path / "stop.cc").write_text(f"{stop.PRELUDE}{PROGRAM}int main() {{ {stop.call('Relu')}; }}")
    flags = ["-Wall", "-Werror", "-fno-exceptions", "-U_FORTIFY_SOURCE", *["-D__ANDROID__"] * is_android]
    subprocess.run(["c++", *flags, "stop.cc", "-o", "stop"], cwd=tmp_path, check=True)
    result = subprocess.run([tmp_path / "stop"], cwd=tmp_path, capture_output=True, text=True)
    message = "opreduce left this out of the build: Relu\n"
    assert (result.stdout, result.stderr) == (f"error: 1, {message}" if is_android else "", message)
    assert result.returncode != 0


@pytest.fixture
def package(tree, tmp_path, monkeypatch):
    """Reduces as under build_aar_package.py: the shell is in `shell`, and build.py in the checkout."""
    (tmp_path / "shell").mkdir()
    monkeypatch.setenv("PWD", str(tmp_path / "shell"))
    monkeypatch.chdir(tree)

    def run(flags):
        monkeypatch.setenv("OPREDUCE_FLAGS", flags)
        (config := tmp_path / "ops.config").write_text("ai.onnx;14;Add")
        args = Namespace(include_ops_by_config=str(config), android=True, android_abi="arm64-v8a")
        plan = reducer(str(tree / "tools/ci_build/build.py"), args, [])(str(config), str(tmp_path / "out"))
        return {one.facts.get("op") for one in plan.decisions if one.kept}

    return run


@pytest.mark.parametrize("folder", ["shell", "runtime"])
def test_a_relative_path_is_found_and_named(package, tmp_path, capfd, folder):
    (more := tmp_path / folder / "more.config").write_text("ai.onnx;13;Softmax")
    (app := tmp_path / folder / "app.cc").write_text("Ort::Session session;")
    assert {"Add", "Softmax"} <= package("more.config --api_used_by app.cc")
    assert f"more.config is {more}" in capfd.readouterr().err
    (request,) = (tmp_path / "out").rglob("request.json")
    assert json.loads(request.read_text())["options"]["api_used_by"] == [str(app)]


@pytest.mark.parametrize(("folders", "cause"), [((), "is neither in"), (("shell", "runtime"), "could be")])
def test_a_relative_path_is_not_guessed(package, tmp_path, capfd, folders, cause):
    for folder in folders:
        (tmp_path / folder / "more.config").write_text("ai.onnx;13;Softmax")
    with pytest.raises(SystemExit) as exit:
        package("more.config")
    assert (exit.value.code, cause in capfd.readouterr().err, (tmp_path / "out").exists()) == (2, True, False)


def test_outside_the_checkout_the_shell_s_folder_has_no_part(package, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "more.config").write_text("ai.onnx;13;Softmax")
    (tmp_path / "shell/more.config").write_text("ai.onnx;13;MatMul")
    assert package("more.config") & {"Softmax", "MatMul"} == {"Softmax"}
