import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pytest
from onnx import TensorProto, helper

from opreduce.api.verify import verify
from opreduce.ort.verify.arrays import to_array, to_tensor
from opreduce.ort.verify.compare import Tolerance, difference
from opreduce.ort.verify.entries import PLACES
from opreduce.ort.verify.made_up import GUESSES, InputMaker
from opreduce.ort.verify.signature import read_signature
from opreduce.ort.verify.values import Map

PACKAGE = Path(find_spec("onnxruntime").origin).parent
NEGATE = "g (float[2] x) => (float[2] y) { y = Neg(x) }"
DYNAMIC = "g (float[batch,n] x, int64[batch,n] ids) => (float[batch,n] y) { c = Cast<to=1>(ids) y = Add(x, c) }"
OTHER_VALUES = """g (string[n] s, float16[3] h, bool[5] b, seq(float[2]) q, map(int64,float) m, float[2,2] p,
    float[0] e) => (string[n] s2, float16[3] h2, bool[5] b2, seq(float[2]) q2, float[1,2] v,
    seq(map(string,float)) z, float[0] e2) {
    s2 = Identity(s) h2 = Identity(h) b2 = Not(b) q2 = SequenceErase(q) e2 = Identity(e)
    v = ai.onnx.ml.DictVectorizer<int64_vocabulary=[1,2]>(m)
    z = ai.onnx.ml.ZipMap<classlabels_strings=["b","a"]>(p) }"""

TENSORS = """g (string[n] s, float16[3] h, bool[5] b, float[0] e, int64 i, float[2,3] f)
    => (string[n] s2, float16[3] h2, bool[5] b2, float[0] e2, int64 i2, float[2,3] f2) {
    s2 = Identity(s) h2 = Identity(h) b2 = Identity(b) e2 = Identity(e) i2 = Identity(i) f2 = Identity(f) }"""
WEIGHTED = "g (float[2] x) => (float[2] y) { y = Add(x, w) }"
FAKE_LOADER = Path(__file__).with_name("fake_loader.js").read_text()


@pytest.fixture
def save(tmp_path):
    def saved(text, name="model.onnx", opset=21):
        model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}, "ai.onnx.ml": 2]> {text}')
        for value in [*model.graph.input, *model.graph.output]:
            for pairs in (value.type.map_type, value.type.sequence_type.elem_type.map_type):
                if pairs.key_type:
                    pairs.value_type.tensor_type.ClearField("shape")
        onnx.save(model, tmp_path / name)
        return tmp_path / name

    return saved


@pytest.fixture(scope="module")
def real():
    return next(PACKAGE.glob("capi/libonnxruntime.*"), None) or pytest.skip("the package has no shared library")


def compile_fake(folder, *flags):
    if sys.platform != "linux" or not shutil.which("cc"):
        pytest.skip("needs Linux and a C compiler")
    source = Path(__file__).with_name("fake_runtime.c")
    subprocess.run(["cc", "-shared", "-fPIC", *flags, source, "-o", folder / "fake.so"], check=True)
    return folder / "fake.so"


@pytest.fixture(scope="module")
def fake(tmp_path_factory):
    return compile_fake(tmp_path_factory.mktemp("fake"))


def as_ort(model):
    code = "import onnxruntime as o, sys; s = o.SessionOptions(); s.optimized_model_filepath = sys.argv[2]"
    command = [sys.executable, "-c", f"{code}; o.InferenceSession(sys.argv[1], s)", model, model.with_suffix(".ort")]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | {"ORT_DISABLE_TELEMETRY": "1"})
    return model.with_suffix(".ort")


def test_the_c_api_and_the_package_agree_on_every_kind_of_value(real, save):
    narrow = """g (bfloat16[3] a, float8e4m3fn[3] b, int4[3] c, float s = {1})
        => (bfloat16[3] x, float[3] y, float[3] z) {
        x = Identity(a) y = Cast<to=1>(b) z = DequantizeLinear(c, s) }"""
    optional = """g (optional(float[2]) o) => (optional(float[2]) some, optional(float[2]) none) {
        v = OptionalGetElement(o) some = Optional(v) none = Optional() }"""
    model = onnx.load(save(optional, "optional.onnx"))
    model.graph.node[2].attribute.append(
        helper.make_attribute("type", helper.make_tensor_type_proto(TensorProto.FLOAT, [2]))
    )
    models = [save(OTHER_VALUES), save(narrow, "narrow.onnx"), save(optional, "optional.onnx")]
    onnx.save(model, models[2])
    plan = verify(real, models)
    assert (plan.findings, plan.warnings) == ((), ())
    assert [record["compared"] for record in plan.facts["models"]] == [True] * 3


@pytest.mark.parametrize("type_", ["float8e8m0", "uint2", "int2"])
def test_types_that_the_c_api_numbers_in_its_own_way(real, save, type_):
    if not hasattr(TensorProto, type_.upper()):
        pytest.skip("the onnx package is too old")
    body = f"y = Cast<to=1>(x) z = Cast<to={getattr(TensorProto, type_.upper())}>(y)"
    plan = verify(real, save(f"g ({type_}[5] x) => (float[5] y, {type_}[5] z) {{ {body} }}", opset=25))
    assert (plan.findings, plan.warnings) == ((), ())


def test_both_formats_declare_the_same(save):
    model = save(OTHER_VALUES)
    assert read_signature(str(as_ort(model))).inputs == read_signature(str(model)).inputs


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("load", "does not load: no kernel for Relu."),
        ("abort", "the library crashes while it loads the model: SIGABRT, no kernel for Relu."),
        ("run", "does not run: type left out."),
        ("crash", "the library crashes while it runs the model: SIGSEGV."),
        ("exit", "the library crashes while it runs the model: exit status 0, noise on standard output."),
        ("release", "the library crashes while it releases the session: SIGSEGV."),
        ("shape", "output 'y' is wrong: it is float[1], and the reference's is float[2]. The library is 0.1, and"),
        ("", "output 'y' is wrong: 2 of 2 values differ by more than --atol 0.0001 and --rtol 0.001; at ["),
    ],
)
def test_each_fault_names_the_model_and_the_cause(cli, fake, real, save, monkeypatch, fault, said):
    monkeypatch.setenv("FAKE_FAULT", fault)
    monkeypatch.setenv("ORT_DISABLE_TELEMETRY", "0")  # the fake does not start unless verify overrides this
    model = save(NEGATE)
    status, out, err = cli("verify", fake, model, "--reference", real)
    assert (status, err) == (1, "")
    assert out.startswith(f"{model}: {said}")


def test_a_hang_is_ended(cli, fake, save, monkeypatch):
    monkeypatch.setenv("FAKE_FAULT", "hang")
    status, out, _ = cli("verify", fake, save(NEGATE), "--timeout", "1", "--format", "json")
    assert (status, json.loads(out)["findings"][0]["kind"]) == (1, "hang")


def test_a_library_that_does_not_start(cli, save, tmp_path):
    library = compile_fake(tmp_path, "-DUNDEFINED")
    status, out, _ = cli("verify", library, save(NEGATE))
    assert status == 1
    assert re.match(f"{library}: the library does not start.*missing_kernel", out)
    status, _, err = cli("verify", compile_fake(tmp_path, "-DOTHER_LIBRARY"), save(NEGATE))
    assert (status, "is not ONNX Runtime" in err) == (2, True)


def test_given_inputs_and_the_tolerance(cli, fake, real, save, tmp_path):
    np.savez(tmp_path / "in.npz", x=[0.01, 0.0])
    words = "verify", fake, save(NEGATE), "--reference", real, "--inputs", tmp_path / "in.npz"
    assert "1 of 2 values differ" in cli(*words).out
    assert cli(*words, "--atol", "0.02").status == 0
    assert cli(*words, "--rtol", "1").status == 0


def test_dimensions_come_from_flags_and_given_arrays(cli, real, save, tmp_path):
    def shapes(*flags):
        out = cli("verify", real, save(DYNAMIC), "--reference", real, "--format", "json", *flags).out
        return json.loads(out)["models"][0]["inputs"]

    np.savez(tmp_path / "in.npz", ids=np.ones((2, 3), np.int32))
    assert shapes() == {"x": [1, 16], "ids": [1, 16]}
    assert shapes("--dim", "n=5") == {"x": [1, 5], "ids": [1, 5]}
    assert shapes("--inputs", tmp_path / "in.npz") == {"x": [2, 3], "ids": [2, 3]}


def test_rejected_inputs_are_replaced(real, save):
    lookup = save("g (int64[8] i, float[1] table) => (float[8] y) { y = Gather(table, i) }")
    assert verify(real, lookup, reference=real).findings == ()
    odd = save("g (float[n] x) => (float[7,3] y) { s = Constant<value_ints=[7,3]>() y = Reshape(x, s) }")
    (finding,) = verify(real, odd, reference=real).findings
    assert "The reference fails too, so the inputs may not suit it (x[16]): see --dim" in finding.message


def test_only_a_random_output_is_excused(real, save):
    model = save("g (float[64] x) => (float[64] y, float[64] z) { y = RandomNormalLike(x) z = Neg(x) }")
    plan = verify(real, model, reference=real)
    (warning,) = plan.warnings
    assert warning.startswith(f"{model}: output 'y' is random")
    assert (plan.findings, plan.facts["models"][0]["compared"]) == ((), False)


def test_magnified_rounding_excuses_only_a_difference_of_its_own_size(fake, real, save):
    chaotic = """g (float[2] x, float k = {1e9}, float c = {%s}) => (float[2] y) {
        a = Mul(x, k) b = Sin(a) y = Add(b, c) }"""
    plan = verify(fake, save(chaotic % "0"), reference=real)
    assert (plan.findings, len(plan.warnings)) == ((), 1)
    assert verify(fake, save(chaotic % "1000"), reference=real).findings[0].facts["kind"] == "difference"


def test_a_named_reference_must_run_the_model(fake, real, save, monkeypatch):
    monkeypatch.setenv("FAKE_FAULT", "load")
    (finding,) = verify(real, save(NEGATE), reference=fake).findings
    assert finding.facts["kind"] == "reference"


def test_a_wheel_and_a_package_folder_run_their_own_code(cli, real, save, tmp_path):
    source = """__version__ = "0.2"
disable_telemetry_events = set_default_logger_severity = lambda *_: None
def InferenceSession(*_, **__): raise RuntimeError("lacks Neg")"""
    with zipfile.ZipFile(tmp_path / "reduced.whl", "w") as wheel:
        wheel.writestr("onnxruntime/__init__.py", source)
        wheel.writestr("onnxruntime/capi/__init__.py", "")
    shutil.unpack_archive(tmp_path / "reduced.whl", tmp_path / "site", "zip")
    for library in ("reduced.whl", "site", "site/onnxruntime"):
        assert "does not load: lacks Neg." in cli("verify", tmp_path / library, save(NEGATE)).out
    assert cli("verify", PACKAGE, save(NEGATE), "--reference", real)[::2] == (0, "")
    assert "compared with itself" in cli("verify", PACKAGE, save(NEGATE)).err


@pytest.mark.parametrize(
    ("arrays", "flags", "said"),
    [
        ({"x": np.array([{}], object)}, [], "is not an .npz file of plain arrays"),
        ({"idz": np.ones((1, 2))}, [], "'idz' is no input of these models. Did you mean 'ids'?"),
        ({"ids": np.full((1, 2), 0.5)}, [], "takes int64_t"),
        ({"x": np.ones(2)}, [], "takes [batch, n]"),
        ({}, ["--dim", "bach=2"], "Did you mean 'batch'?"),
        ({}, ["--dim", "n"], "is not NAME=SIZE"),
        ({}, ["--dim", "n=99999999999"], "more than the limit"),
        ({}, ["--atol", "nan"], "is not a number"),
        ({}, ["--reference", __file__], "is no library"),
        ({}, [__file__], "is no .onnx or .ort model"),
    ],
)
def test_bad_input(cli, real, save, tmp_path, arrays, flags, said):
    np.savez(tmp_path / "in.npz", **arrays)
    status, out, err = cli("verify", real, save(DYNAMIC), "--inputs", tmp_path / "in.npz", *flags)
    assert (status, out) == (2, "")
    assert said in err


def test_made_up_inputs_follow_the_seed_and_the_names(save):
    model = save("""g (int64[b,n] input_ids, int64[b,n] attention_mask, int64[b] input_lengths,
        bool[1] use_cache_branch, float[b,2,past_length,4] past,
        float[b,f,t] input_features) => (int64[b,n] y) { y = Identity(input_ids) }""")

    def made(seed):
        maker = InputMaker("", {}, GUESSES[0], seed)
        return {name: maker.make(name, type_) for name, type_ in read_signature(str(model)).inputs.items()}

    assert made(0) == made(0) != made(1)
    arrays = {name: to_array(value) for name, value in made(0).items()}
    assert arrays["attention_mask"].all()
    assert (arrays["input_lengths"].tolist(), arrays["use_cache_branch"].tolist()) == ([16], [False])
    assert (arrays["past"].shape, arrays["input_features"].shape) == ((1, 2, 0, 4), (1, 80, 3000))


@pytest.mark.parametrize(
    ("element", "got", "expected", "same"),
    [
        (TensorProto.FLOAT, [np.nan, np.inf, 1000.5], [np.nan, np.inf, 1000], True),
        (TensorProto.FLOAT, [np.nan], [1], False),
        (TensorProto.FLOAT, [1], [np.inf], False),
        (TensorProto.FLOAT, 1.005, 1, False),
        (TensorProto.FLOAT16, [1.005], [1], True),
        (TensorProto.BFLOAT16, [1.1], [1], False),
        (TensorProto.INT64, [2**60 + 1], [2**60], False),
        (TensorProto.INT4, [1, 2, 3], [1, 2, 4], False),
        (TensorProto.STRING, ["a", "b"], ["a", "c"], False),
    ],
)
def test_comparison(element, got, expected, same):
    ours, theirs = to_tensor(np.array(got), element), to_tensor(np.array(expected), element)
    for wrap in (lambda value: value, lambda value: [Map(theirs, value)]):
        assert (difference(wrap(ours), wrap(theirs), Tolerance(None, None)) == "") == same


@pytest.fixture
def fake_wasm(tmp_path):
    if not shutil.which("node"):
        pytest.skip("needs node")
    (tmp_path / "ort.jsep.wasm").write_bytes(b"\0asm\1\0\0\0")
    (tmp_path / "ort.jsep.mjs").write_text(FAKE_LOADER + "export default fakeRuntime;")
    return tmp_path / "ort.jsep.wasm"


def with_external_data(model):
    loaded = onnx.load(model)
    loaded.graph.initializer.append(onnx.numpy_helper.from_array(np.arange(2, dtype=np.float32), "w"))
    onnx.save(loaded, model, save_as_external_data=True, location="w.bin", size_threshold=0)
    return model


def test_wasm_passes_each_kind_of_tensor_as_library_and_as_reference(cli, fake_wasm, save):
    model = save(TENSORS)
    status, out, err = cli("verify", fake_wasm, model)
    assert (status, err) == (0, "")
    assert out.startswith(f"1 of 1 models pass on {fake_wasm} (WebAssembly)\n1 gave the same outputs")
    assert cli("verify", PACKAGE, model, "--reference", fake_wasm.with_suffix(".mjs"))[::2] == (0, "")


@pytest.mark.parametrize(
    ("project", "export"), [("module", "module.exports = fakeRuntime;"), ("commonjs", "export default fakeRuntime;")]
)
def test_a_js_loader_runs_in_a_project_of_the_other_kind(fake_wasm, save, tmp_path, project, export):
    fake_wasm.with_suffix(".mjs").unlink()
    fake_wasm.with_suffix(".js").write_text(FAKE_LOADER + export)
    (tmp_path / "package.json").write_text(json.dumps({"type": project}))
    assert verify(fake_wasm, save(TENSORS)).findings == ()


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("load", "does not load: no kernel for Relu."),
        ("abort", "the library crashes while it loads the model: abort, no kernel for Relu Aborted()."),
        ("throw", "the library crashes while it loads the model: a C++ exception that this build"),
        ("mounted", 'does not load: {"w.bin":8}.'),
        ("run", "does not run: type left out of y."),
        ("crash", "the library crashes while it runs the model: memory access out of bounds."),
        ("release", "the library crashes while it releases the session: unreachable."),
        ("", "output 'y' is wrong: 1 of 2 values differ"),
    ],
)
def test_each_fault_of_wasm_names_the_model_and_the_cause(cli, fake_wasm, save, monkeypatch, fault, said):
    monkeypatch.setenv("FAKE_FAULT", fault)
    model = with_external_data(save(WEIGHTED))
    status, out, err = cli("verify", fake_wasm, model)
    assert (status, err) == (1, "")
    assert out.startswith(f"{model}: {said}")
    assert "The library is" not in out


def test_wasm_that_hangs_or_does_not_start(cli, fake_wasm, save, monkeypatch):
    monkeypatch.setenv("FAKE_FAULT", "hang")
    status, out, _ = cli("verify", fake_wasm, save(NEGATE), "--timeout", "1", "--format", "json")
    assert (status, json.loads(out)["findings"][0]["kind"]) == (1, "hang")
    fake_wasm.write_bytes(b"\0asm\1\0\0\0cut off")
    status, out, _ = cli("verify", fake_wasm, save(NEGATE))
    assert status == 1
    assert out.startswith(f"{fake_wasm}: the library does not start on this machine: WebAssembly.compile()")


def test_bad_input_for_wasm(cli, fake_wasm, save, monkeypatch):
    def refusal(library, text=NEGATE):
        status, out, err = cli("verify", library, save(text))
        assert (status, out) == (2, "")
        return err

    loader = fake_wasm.with_suffix(".mjs")
    assert "'q' is no tensor" in refusal(fake_wasm, OTHER_VALUES)
    monkeypatch.setenv("PATH", "")
    assert "'node' is not on the PATH" in refusal(fake_wasm)
    loader.write_text("export default 1;")
    assert "is no loader of ONNX Runtime" in refusal(fake_wasm)
    assert "no other.wasm beside it" in refusal(loader.rename(loader.with_name("other.mjs")))
    assert "Put ort.jsep.mjs or ort.jsep.js, from the same build" in refusal(fake_wasm)


def test_a_real_wasm_build(path_from_env, save):
    library = path_from_env("OPREDUCE_WASM")
    plan = verify(
        library, [save(TENSORS), as_ort(save(DYNAMIC, "b.onnx")), with_external_data(save(WEIGHTED, "c.onnx"))]
    )
    assert (plan.findings, plan.warnings) == ((), ())
    assert [record["compared"] for record in plan.facts["models"]] == [True] * 3
    (finding,) = verify(library, save("g (double[2] x) => (double[2] y) { y = Atanh(x) }")).findings
    assert (finding.facts["stage"], "Atanh" in finding.message) == ("load", True)


def test_the_places_of_the_entries_are_a_real_checkouts(path_from_env):
    source = (path_from_env("OPREDUCE_ORT_ROOT") / "onnxruntime/core/session/onnxruntime_c_api.cc").read_text()
    table = re.findall(r"^\s*&OrtApis::(\w+)", source.partition("OrtApi ort_api_1_to_")[2], re.MULTILINE)
    assert {name: table.index(name) for name in PLACES} == PLACES
