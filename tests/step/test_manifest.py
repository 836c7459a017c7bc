"""The manifest that the configure step puts in a library, and what `check --library` and `diff` make of it."""

import json
import re
import shutil
import struct
import zipfile
import zlib

import pytest

from opreduce.api import InputError
from opreduce.api.library import check_library

onnx = pytest.importorskip("onnx")
onnxruntime = pytest.importorskip("onnxruntime")

TABLE = "op_reduction.generated/onnxruntime/core/providers/cpu/cpu_execution_provider.cc"
ELF = b"\x7fELF\2\1\1\0"
FLOAT = '{"inputs": {"0": ["float"]}}'
CAST = 'Cast{"inputs": {"0": ["float"]}, "outputs": {"0": ["double"]}}'
CONFIG = f"ai.onnx;14;Add{FLOAT},Relu{FLOAT}\nai.onnx;13;Transpose{FLOAT},{CAST}\ncom.microsoft;1;Gelu\n"
KERNEL_DOCS = """## Operators implemented by CPUExecutionProvider
|**Operator Domain:** *ai.onnx*||||
|Cast|x|13+|**T1** = tensor(bool), tensor(double), tensor(float)<br/> **T2** = tensor(double), tensor(float)|
|Transpose|x|13+|**T** = tensor(double), tensor(float)|
"""


@pytest.fixture
def runtime(project):
    """With the files that tell a checkout's release, its .ort formats and its kernels' types."""
    project.write("VERSION_NUMBER", onnxruntime.__version__ + "\n")
    formats = "constexpr const int kOrtModelVersion = 6;\nint supported[] = {kOrtModelVersion - 1, kOrtModelVersion};\n"
    project.write("onnxruntime/core/flatbuffers/ort_format_version.h", formats)
    project.write("cmake/deps.txt", "onnx;archive/v1.17.0.zip;0\n")
    project.write("docs/OperatorKernels.md", KERNEL_DOCS)
    return project


@pytest.fixture
def model(tmp_path):
    """Writes a model of one node: as .ort, unless a suffix is given."""

    def write(node, given="float", made=None, opset=14, suffix=".ort"):
        imports = f'["": {opset}, "com.microsoft": 1]'
        graph = f"g ({given}[2,2] x) => ({made or given}[2,2] y) {{ y = {node} }}"
        content = onnx.parser.parse_model(f"<ir_version: 8, opset_import: {imports}> {graph}").SerializeToString()
        path = tmp_path / (re.sub(r"\W+", "_", f"{node} {given} {opset}") + suffix)
        if suffix == ".onnx":
            path.write_bytes(content)
            return path
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        options.optimized_model_filepath = str(path)
        onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
        return path

    return write


def configured(project, config=CONFIG, flags=(), options=(), name="lib.so"):
    """A stand-in for the library, which spares a build: the bytes that the configure step has put in the table."""
    project.reduce(config, *flags)
    project.configure(*options)
    numbers = re.search(r"opreduce_manifest\[\] = \{(.*?)\}", (project.folder / TABLE).read_text(), re.DOTALL)[1]
    path = project.folder.parent / name
    path.write_bytes(ELF + bytes(map(int, re.findall(r"\d+", numbers))) + bytes(8))
    return path


def runs(library, path, **flags):
    """None if that cannot be told."""
    try:
        return not check_library(path, library, **flags).findings
    except InputError as error:
        assert "cannot tell" in error.cause
        return None


def zipped(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return path


def holding(text):
    return ELF + b"opreduce-manifest:1:" + zlib.compress(text).replace(b"\1", b"\1\3").replace(b"\0", b"\1\2")


def with_fields(library, **changed):
    """A copy whose manifest says something else."""
    data = library.read_bytes().partition(b":1:")[2].replace(b"\1\2", b"\0").replace(b"\1\3", b"\1")
    fields = json.loads(zlib.decompress(data)) | changed
    copy = library.with_name("changed.so")
    copy.write_bytes(holding(json.dumps(fields).encode()))
    return copy


@pytest.mark.parametrize(
    "options",
    [(), ("CMAKE_INTERPROCEDURAL_OPTIMIZATION=ON",), ("CMAKE_CXX_COMPILER=clang++", "CMAKE_CXX_FLAGS=-flto")],
    ids=["plain", "lto", "clang-lto"],
)
def test_a_stripped_library_answers_as_it_runs(runtime, model, options):
    if "CMAKE_CXX_COMPILER=clang++" in options:
        if not (shutil.which("clang++") and shutil.which("ld.lld")):
            pytest.skip("needs clang++ and lld")
        options += ("CMAKE_EXE_LINKER_FLAGS=-fuse-ld=lld", "CMAKE_SHARED_LINKER_FLAGS=-fuse-ld=lld")
    runtime.reduce(CONFIG)
    runtime.configure(*options)
    runtime.build()
    assert runtime.repairs() == []
    library = runtime.folder / "libonnxruntime.so"
    runtime.command("strip", "--strip-all", library)
    for node, given, expected in [
        ("Relu(x)", "float", True),
        ("Relu(x)", "double", False),
        ("Add(x, x)", "int64", True),  # a required type
        ("Add(x, x)", "double", False),
        ("Sigmoid(x)", "float", False),
        ("Transpose(x)", "float", True),
        ("Transpose(x)", "double", False),  # an untyped kernel
    ]:
        runtime.run(node.partition("(")[0], given, "1", expect=0 if expected else 1)
        assert runs(library, model(node, given)) is expected, (node, given)


def test_what_is_lacking(runtime, model, cli):
    library = configured(runtime)
    fine = model("Relu(x)")
    lacking = [model("Sigmoid(x)"), model("Add(x, x)", opset=13), model("Relu(x)", "double")]
    result = cli("check", fine, *lacking, "--library", library)
    assert (result.status, result.err) == (1, "")
    assert [line.partition(": ")[2] for line in result.out.splitlines()] == [
        "the library lacks ai.onnx Sigmoid at opset 13: node 'y'",
        "the library lacks ai.onnx Add at opset 13: node 'y'",
        "the library lacks ai.onnx Relu at opset 14 with double: node 'y'",
        "3 lacking",
        f"a basic minimal build of {onnxruntime.__version__} with 7 kernels, narrowed by --enable_type_reduction",
    ]
    assert [one.facts["kind"] for one in check_library(lacking, library).findings] == ["op", "opset", "type"]
    assert cli("check", fine, "--library", library).status == 0

    assert runs(library, model("com.microsoft.Gelu(x)"))
    assert runs(library, model("Cast<to=11>(x)", "bool", "double"))  # the site requires bool
    assert runs(library, model("Cast<to=1>(x)", "double", "float")) is False
    assert runs(library, model("Transpose(x)", opset=21)) is False  # a later version than the open-ended kernel's
    assert "loads only .ort models" in cli("check", model("Relu(x)", suffix=".onnx"), "--library", library).out
    assert "format version is 6" in cli("check", fine, "--library", with_fields(library, formats=[4, 5])).out
    assert runs(with_fields(library, formats=[]), fine) is None
    refused = cli("check", fine, "--library", library, "--exact_types")
    assert refused.status == 2 and refused.err.startswith("--exact_types: does not go with --library")


def test_the_manifest_is_the_same_in_any_folder_and_no_part_of_a_dry_run(runtime, cli):
    first = configured(runtime).read_bytes()
    words = ("--ort_root", runtime.root, "--cmake_build_dir", runtime.folder, "--enable_type_reduction", "--dry_run")
    assert "@@" not in cli("reduce", runtime.config, *words).out
    runtime.root = runtime.root.rename(runtime.root.with_name("elsewhere"))
    runtime.folder = runtime.folder.with_name("other build")
    assert configured(runtime).read_bytes() == first


def test_what_the_build_leaves_out_of_the_tables(runtime, model):
    for condition, op in (("#ifdef USE_CUDA", "Softmax"), ("#if FROM_A_HEADER", "Sigmoid")):
        entry = f"BuildKernelCreateInfo<CPU_TYPED_OP(13, float, {op})>,"
        entry = "&" + entry if op == "Softmax" else entry
        runtime.edit("cpu_execution_provider.cc", entry, f"\n{condition}\n{entry}\n#endif\n")
    options = ("onnxruntime_DISABLE_CONTRIB_OPS=ON", "onnxruntime_DISABLE_FLOAT8_TYPES=ON")
    library = configured(runtime, "!no_ops_specified_means_all_ops_are_required\n", ["--tables_only"], options)
    assert runs(library, model("Relu(x)", "double"))
    assert runs(library, model("com.microsoft.Gelu(x)")) is False
    assert runs(library, model("Softmax(x)")) is False
    assert runs(library, model("Sigmoid(x)")) is None
    float8 = check_library(model("Cast<to=19>(x)", made="float8e5m2", opset=19), library)
    assert "--disable_types float8 took Float8E5M2" in float8.findings[0].message


def test_global_types_and_types_that_nothing_spells_out(runtime, model):
    config = "!globally_allowed_types;float\nai.onnx;13;Transpose\n"
    library = configured(runtime, config, ["--tables_only"])
    assert [runs(library, model("Transpose(x)", one)) for one in ("float", "double")] == [True, False]
    runtime.path("OperatorKernels.md").unlink()
    library = configured(runtime, config, ["--tables_only"])
    assert [runs(library, model("Transpose(x)", one)) for one in ("float", "double")] == [None, False]


def test_a_kernel_whose_switch_was_cut(runtime, model):
    kernel = """struct Wide : OpKernel {
  double Compute(const Tensor& given) const override {
    const OpKernelContext context{given};
    const Tensor* input = context.Input<Tensor>(0);
    return input->IsDataType<double>() ? 1 : 2;
  }
};
ONNX_CPU_OPERATOR_KERNEL(Transpose, 13, KernelDefBuilder().TypeConstraint("T", DataTypeImpl::AllTensorTypes()), Wide);
"""
    runtime.path("transpose.cc").write_text(f'#include "transpose.h"\nnamespace onnxruntime {{\n{kernel}}}\n')
    config, double = f"ai.onnx;13;Transpose{FLOAT}\n", model("Transpose(x)", "double")
    assert runs(configured(runtime, config), double) is None
    assert runs(configured(runtime, config, ["--skip", "type_switches"]), double)
    exact = check_library(double, configured(runtime, config, ["--exact_types"]))
    assert "--exact_types took double" in exact.findings[0].message


def test_a_full_build_and_onnx_models(runtime, model):
    relu = model("Relu(x)", suffix=".onnx")
    library = configured(runtime, relu, options=["onnxruntime_MINIMAL_BUILD=OFF"])
    assert runs(library, relu)
    assert (
        runs(library, model("Relu(x)", "double", suffix=".onnx"), optimization_level="disable") is None
    )  # a function op
    assert runs(library, model("Sigmoid(x)", suffix=".onnx")) is False
    assert "opset is 23" in check_library(model("Relu(x)", opset=23), library).findings[0].message
    assert runs(with_fields(library, release="1.16.0"), relu) is None
    assert runs(with_fields(library, schemas=["Add"]), relu) is False


def test_saved_optimizations_count_unless_the_build_is_basic(runtime, tmp_path):
    graph = "g (float[1,1,2,2] x) => (float[1,1,2,2] y) <float[1,1,1,1] w = {2}> { c = Conv(x, w) y = Relu(c) }"
    content = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 14]> {graph}').SerializeToString()
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path := tmp_path / "conv.ort")
    options.add_session_config_entry("optimization.minimal_build_optimizations", "save")
    onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    library = configured(runtime, "ai.onnx;14;Conv,Relu\n", ["--tables_only"])
    assert runs(library, path)
    assert [one.facts["op"] for one in check_library(path, with_fields(library, kind="extended")).findings] == [
        "FusedConv"
    ]


def test_a_projects_models_and_a_custom_op(runtime, model, cli, tmp_path, monkeypatch):
    library = configured(runtime, flags=["--tables_only"])
    (tmp_path / "own.ort").write_bytes(model("Relu(x)").read_bytes().replace(b"Relu", b"Mine"))
    (tmp_path / "opreduce.yaml").write_text("version: 1\nmodels: [own.ort]\n")
    monkeypatch.chdir(tmp_path)
    result = cli("check", "--library", library)
    assert result.status == 2 and "then pass --allow_unknown_ops" in result.err
    assert cli("check", "--library", library, "--allow_unknown_ops").status == 0


def test_each_abi_of_an_archive(runtime, model, cli, tmp_path):
    wide = configured(runtime, "ai.onnx;14;Relu\n", ["--tables_only"]).read_bytes()
    narrow = configured(runtime, f"ai.onnx;14;Relu{FLOAT}\n", ["--tables_only"]).read_bytes()
    members = {
        "jni/arm64-v8a/libonnxruntime.so": wide,
        "jni/arm64-v8a/libonnxruntime4j_jni.so": ELF,
        "jni/x86_64/libonnxruntime.so": narrow,
    }
    aar, single, double = zipped(tmp_path / "ort.aar", members), model("Relu(x)"), model("Relu(x)", "double")
    plan = check_library([single, double], aar)
    assert [(one["abi"], one["runs"]) for one in plan.facts["models"]] == [
        ("arm64-v8a", True),
        ("x86_64", True),
        ("arm64-v8a", True),
        ("x86_64", False),
    ]
    assert [one.message.partition(":")[0] for one in plan.findings] == ["x86_64"]
    assert runs(zipped(tmp_path / "app.apk", members | {"jni/x86/libonnxruntime.so": ELF}), single) is None
    other_runtime = {"jni/x86_64/libonnxruntime_full.so": ELF + b"session.load_model_format"}
    assert runs(zipped(tmp_path / "two.zip", members | other_runtime), single) is None

    assert "Give --abi one of 'arm64-v8a', 'x86_64'" in cli("diff", aar, aar).err
    assert cli("diff", aar, aar, "--abi", "x86_64").out == "no change\n"

    slices = struct.pack(">10I", 0x100000C, 0, 48, len(wide), 0, 0x1000007, 0, 48 + len(wide), len(narrow), 0)
    universal = b"\xca\xfe\xba\xbe\0\0\0\2" + slices + wide + narrow
    binary = tmp_path / "ort.xcframework/macos/onnxruntime.framework/onnxruntime"
    binary.parent.mkdir(parents=True)
    binary.write_bytes(universal)
    assert [one.facts["abi"] for one in check_library(double, tmp_path / "ort.xcframework").findings] == [
        "macos x86_64"
    ]
    binary.write_bytes(universal[:-1])
    assert "cut short" in cli("check", double, "--library", binary).err


def test_a_manifest_that_cannot_be_read(runtime, model, cli):
    library, relu = configured(runtime, flags=["--tables_only"]), model("Relu(x)")
    content = library.read_bytes()
    for changed, said in [
        (content[:60] + content[64:], "damaged manifest"),
        (content[:-40], "damaged manifest"),
        (holding(b" " * 20_000_000), "damaged manifest"),
        (with_fields(library, kernels=[[1, 2]]).read_bytes(), "damaged manifest"),
        (with_fields(library, opsets={"ai.onnx": "new"}).read_bytes(), "damaged manifest"),
        (content.replace(b"manifest:1:", b"manifest:2:"), "version 2, and this opreduce reads up to 1. Upgrade"),
        (ELF, "opreduce verify"),
        (b"some text", "is no built library"),
    ]:
        (path := library.with_name("bad.so")).write_bytes(changed)
        result = cli("check", relu, "--library", path)
        assert (result.status, result.out) == (2, "") and said in result.err
    assert runs(with_fields(library, a_later_key=1), relu)


def test_a_table_with_no_place_for_a_manifest(runtime):
    runtime.edit("cpu_execution_provider.cc", "void RegisterCpuKernels(", "void RegisterEverything(")
    runtime.reduce(CONFIG, "--tables_only")
    assert "the library gets no manifest" in runtime.configure()


def test_diff(runtime, cli, tmp_path):
    old = configured(runtime, name="old.so")
    config = runtime.config.rename(tmp_path / "old.config")
    assert cli("diff", old, config, "--ort_root", runtime.root).out == "no change\n"
    changed = CONFIG.replace(f"Relu{FLOAT}", "Sigmoid").replace("Transpose" + FLOAT, "Transpose")
    new = configured(runtime, changed, name="new.so")
    assert cli("diff", new, runtime.folder).out == "no change\n"
    assert [line.partition(":")[0] for line in cli("diff", old, new).out.splitlines()] == [
        "+ op Sigmoid",
        "- op Relu",
        "+ type Transpose every type (input 0)",
        "+ kernel Sigmoid cpu 13+ float",
        "- kernel Relu cpu 14+ float",
        "added 1 op, 1 type, 1 kernel; removed 1 op, 1 kernel",
    ]
    without_checkout = cli("diff", config, new).out.splitlines()
    assert without_checkout[-1] == "added 1 op; removed 1 op; give --ort_root to compare types and kernels too"
    new.write_bytes(ELF)
    assert "has no manifest" in cli("diff", old, new).err
