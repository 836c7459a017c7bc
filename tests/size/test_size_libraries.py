"""Real links of a miniature runtime, whose arrays have known sizes."""

import json
import random
import re
import shutil
import sys
import zipfile
from collections import Counter
from functools import partial

import pytest
from size_builds import SOURCE, TOOLCHAINS, build, run

from opreduce.api.size import measure_size
from opreduce.core.errors import InputError
from opreduce.size import names
from opreduce.size.owners import Owners
from opreduce.size.sources import Sources
from opreduce.size.spans import cut

pytest.importorskip("lief")

OPS = {"Add": 2, "Mul": 1, "LayerNormalization": 1}
WITH_ARCHIVES = ["gnu", "gold", "lld", "android", "thumb", "mingw", "msvc"]


@pytest.fixture
def link(tmp_path_factory):
    return partial(build, tmp_path_factory.getbasetemp())


def stripped(link, toolchain):
    if toolchain == "msvc":
        pytest.importorskip("pycxxfilt")
    return link(toolchain, link="" if toolchain == "msvc" else "-s")


def sizes(totals):
    return {one.name: one.size for one in totals}


def item(report, name):
    return next(one for one in report.items if name in one.name)


@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_every_view_adds_up_to_the_file(link, toolchain):
    library, link_map = link(toolchain)
    for given in (None,) if toolchain == "wasm" else (None, link_map):
        report = measure_size(library, link_map=given)
        for parts in (report.items, report.components, report.sections):
            assert sum(one.size for one in parts) == library.stat().st_size == report.size
        assert not any("zeroed" in one.name for one in report.items)


@pytest.mark.parametrize("toolchain", WITH_ARCHIVES)
def test_a_map_splits_a_stripped_library(link, toolchain):
    library, link_map = stripped(link, toolchain)
    report = measure_size(library, link_map=link_map)
    components, ops = sizes(report.components), {op.name: op for op in report.ops}
    assert (report.basis, report.warnings) == ("linker map", ())
    assert 5000 < components["mlas"] < 5200
    assert 3700 < components["kernels"] < 4400
    assert 0 < components["framework"] < 150
    assert {name: len(op.kernels) for name, op in ops.items()} == OPS
    assert ops["Add"].kernels == ("Cpu kOnnxDomain 7-12 float", "Cpu kOnnxDomain 13+ float")
    assert 3000 < ops["LayerNormalization"].size < 3300
    assert 700 < ops["Add"].shared == ops["Mul"].shared < 800
    assert item(report, "Mul<float>::Compute").ops == ("Mul",)
    assert item(report, "OrtApis::Find").component == "C API"


@pytest.mark.parametrize("toolchain", ["gnu", "android", "thumb", "ios", "mingw", "wasm"])
def test_symbols_alone_find_the_ops(link, toolchain):
    report = measure_size(link(toolchain).library)
    assert (report.basis, report.warnings) == ("symbols", ())
    assert {op.name: len(op.kernels) for op in report.ops} == OPS
    assert item(report, "LayerNorm::Compute").ops == ("LayerNormalization",)
    assert item(report, "MlasDot").component == "mlas"


@pytest.mark.parametrize("toolchain", ["gnu", "lld"])
def test_sizes_agree_with_binutils(link, toolchain):
    library = link(toolchain).library
    report = measure_size(library)
    listed = re.findall(r"^\w+ (\w+) [tTrRwWvVdD] (.*)", run("nm -SC", library), re.MULTILINE)
    ours = Counter()
    for one in report.items:
        ours[one.name] += one.size
    functions = {name: int(size, 16) for size, name in listed if not name.endswith("::kernel")}
    assert len(functions) > 12
    assert {name: ours[name] for name in functions} == functions
    for name, size in re.findall(r"^(\.(?:text|rodata|dynsym|eh_frame)) +(\d+)", run("size -A", library), re.MULTILINE):
        assert sizes(report.sections)[name] == int(size)


def test_a_stripped_library_says_what_to_do(link, cli):
    for toolchain, option, flag in (("gnu", "-s", "-Wl,-Map=FILE"), ("wasm", "-s", "--emit-symbol-map")):
        status, out, err = cli("size", link(toolchain, link=option).library)
        assert status == 0
        assert "is stripped" in err and flag in err
        assert "Section" in out and "unattributed" in out and "Add" not in out


def test_a_stripped_dylib_gives_its_export_no_more_than_its_function(link, tmp_path):
    library, link_map = link("ios")
    run("llvm-strip -x", library, "-o", tmp_path / "stripped")
    report = measure_size(tmp_path / "stripped")
    assert report.basis == "exported symbols"
    assert item(report, "OrtGetApiBase").size == item(measure_size(library), "OrtGetApiBase").size < 100
    assert measure_size(tmp_path / "stripped", link_map=link_map).ops[0].size > 3000


def test_apples_map_has_sizes_archives_and_dead_symbols(link, tmp_path):
    library, link_map = link("ios")
    text = link_map.read_text().replace("] dot.o", "] /My Build/libonnxruntime_mlas.a[arm64](dot.o)")
    text = re.sub(r"(?m)^(0x\w+)\t(?:0x\w+\t)?(\[.*\] _MlasTable)", r"\1\t0x00001000\t\2", text)
    (tmp_path / "map").write_text(text + "# Dead Stripped Symbols:\n0x00004000\t0x00000004\t[  1] _MlasDead\n")
    run("llvm-strip -x", library, "-o", tmp_path / "stripped")
    report = measure_size(tmp_path / "stripped", link_map=tmp_path / "map")
    assert item(report, "MlasTable")[:3] == (4096, "mlas", "dot")
    assert not any("MlasDead" in one.name for one in report.items)


def test_a_universal_binary_counts_each_slice(link, tmp_path):
    arm, intel, both = link("ios"), link("ios-intel"), tmp_path / "both"
    run("llvm-lipo -create", arm.library, intel.library, "-output", both)
    report = measure_size(both, link_map=arm.link_map)
    assert sum(one.size for one in report.items) == both.stat().st_size
    tables = {one.section: one.file for one in report.items if one.name == "MlasTable"}
    assert tables.keys() == {"arm64 __TEXT,__const", "x86_64 __TEXT,__const"}
    assert "dot.o" in tables["arm64 __TEXT,__const"] and not tables["x86_64 __TEXT,__const"]


def test_wasm_takes_a_symbol_map_and_counts_imports(tmp_path):
    objects = [tmp_path / "moments.o", tmp_path / "dot.o"]
    run("clang++ --target=wasm32 -c", SOURCE / "moments.cc", SOURCE / "dot.cc", cwd=tmp_path)
    flags = "--no-entry --allow-undefined --import-memory --import-table --max-memory=1048576 --export-all"
    run(f"wasm-ld {flags}", *objects, "-o", tmp_path / "named")
    run(f"wasm-ld {flags} -s", *objects, "-o", tmp_path / "bare")
    (tmp_path / "symbols").write_text("0:Reserve\n1:__wasm_call_ctors\n2:onnxruntime::Moments\\28int\\29\n3:MlasDot\n")
    named, bare = measure_size(tmp_path / "named"), measure_size(tmp_path / "bare", link_map=tmp_path / "symbols")
    assert item(bare, "Moments(int)").size == item(named, "Moments").size != item(named, "MlasDot").size
    (tmp_path / "symbols").write_text("0:one\n")
    with pytest.raises(InputError, match="1 functions, and the library 4"):
        measure_size(tmp_path / "bare", link_map=tmp_path / "symbols")


def test_assembly_without_sizes_and_pooled_strings(tmp_path):
    (tmp_path / "a.c").write_text(
        '__asm__(".text\\nMlasFirst: .space 300\\nMlasSecond: .space 500\\n");\n'
        f'const char* one(void) {{ return "{"x" * 400}"; }}'
    )
    (tmp_path / "b.c").write_text(f'const char* two(void) {{ return "{"x" * 400}"; }}\nconst char after[900] = {{1}};')
    run("gcc -O1 -fPIC -shared -nostdlib -fdata-sections a.c b.c -Wl,-Map=map -o lib", cwd=tmp_path)
    report = measure_size(tmp_path / "lib", link_map=tmp_path / "map")
    assert [item(report, name).size for name in ("MlasFirst", "MlasSecond", "after")] == [300, 500, 900]
    assert 400 < sizes(report.components)["pooled constants"] < 450


def test_thread_local_zeros_claim_no_bytes(tmp_path):
    (tmp_path / "a.c").write_text("__thread char zeros[900];")
    (tmp_path / "b.c").write_text("void one(void) {}\nvoid (*const table[50])(void) = {one};")
    run("gcc -fPIC -c -fdata-sections a.c b.c", cwd=tmp_path)
    run("ld.bfd -shared -s a.o b.o -Map map -o lib", cwd=tmp_path)
    report = measure_size(tmp_path / "lib", link_map=tmp_path / "map")
    assert {one.file for one in report.items} == {"", "b.o"}


def test_a_dropped_kernels_lambda_is_no_kernel(tmp_path):
    (tmp_path / "a.cc").write_text(
        "template <class> int BuildKernelCreateInfo();\n"
        + "".join(
            f"struct kCpuExecutionProvider_{op}_kOnnxDomain_ver1;\n"
            f"template <> int BuildKernelCreateInfo<kCpuExecutionProvider_{op}_kOnnxDomain_ver1>() "
            "{ return [] { return 1; }(); }\n"
            for op in ("Add", "AddV2")
        )
    )
    run("g++ -fPIC -shared a.cc -o lib", cwd=tmp_path)
    run("objcopy --wildcard -N _Z21*AddV2* lib", cwd=tmp_path)
    report = measure_size(tmp_path / "lib")
    assert item(report, "AddV2").ops == () and report.kernels.keys() == {"Add"}


def test_folded_kernels_are_all_listed(link):
    report = measure_size(link("lld", link="--icf=all").library)
    assert {op.name: len(op.kernels) for op in report.ops} == OPS


def test_a_library_without_section_headers(link, tmp_path):
    run("llvm-objcopy --strip-sections", link("gnu").library, tmp_path / "bare")
    report = measure_size(tmp_path / "bare")
    assert sum(one.size for one in report.items) == report.size
    assert sizes(report.components)["unattributed"] > 9000


def test_the_checkout_places_names_and_helpers(link, tmp_path):
    core = tmp_path / "onnxruntime" / "core"
    shutil.copytree(SOURCE, core / "providers" / "cpu", ignore=shutil.ignore_patterns("kernel.h", "a*.cc", "dot.cc"))
    (core / "providers" / "cpu" / "cpu_execution_provider.cc").touch()
    (core / "framework").mkdir()
    shutil.copy(SOURCE / "arena.cc", core / "framework")
    library, link_map = link("gnu")
    assert item(measure_size(library, link_map=link_map), "Moments").ops == ()
    for given in (None, link_map):
        report = measure_size(library, link_map=given, ort_root=tmp_path)
        assert item(report, "Moments").ops == ("LayerNormalization",)
        assert item(report, "Broadcast(").ops == ("Add", "Mul")
        assert item(report, "Arena::Reserve").component == "framework"


def test_components_of_bare_names():
    schema = "onnx::OpSchema onnx::GetOpSchema<onnx::Relu_Onnx_ver14>()"
    expected = {
        schema: ("op schemas", "Relu"),
        "std::__ndk1::vector<int>::clear()": ("C and C++ runtime", "vector"),
        "Eigen::internal::gebp<float>::run()": ("Eigen", "gebp"),
        "google::protobuf::Arena::Reset()": ("protobuf", "Arena"),
        "onnxruntime::Tensor::Size()": ("onnxruntime", "Tensor"),
    }
    owners = Owners([(name, "") for name in expected], (), Sources())
    assert {name: owners.of(name, "/tmp/cc1.ltrans0.ltrans.o")[:2] for name in expected} == expected


def test_a_gnu_map_says_why_an_object_was_linked(link):
    library, link_map = link("gnu")
    why = item(measure_size(library, link_map=link_map), "MlasDot").why
    assert why == "moments.o pulls in its object, for MlasDot"


def test_comparison_shows_what_went(link, cli):
    small, large = link("gnu", link="-s", reduced=True), link("gnu", link="-s")
    words = "size", small.library, "--map", small.link_map, "--against", large.library, "--against-map", large.link_map
    report = json.loads(cli(*words, "--format", "json").out)
    assert (
        sum(one["size"] - one["before"] for one in report["components"]) == report["size"] - report["against"]["size"]
    )
    gone = report["ops"][0]
    assert (gone["name"], gone["size"], gone["kernels"]) == ("LayerNormalization", 0, [])
    assert re.search(rf"LayerNormalization +0 +0.0% +{gone['before']:,} +-{gone['before']:,}", cli(*words).out)
    assert f"| LayerNormalization | 0 | 0.0% | {gone['before']:,} |" in cli(*words, "--format", "markdown").out


def test_a_comparison_uses_only_what_is_known_of_both(link):
    for (library, link_map), basis in ((link("gnu", link="-s"), "sections"), (link("gnu"), "symbols")):
        report = measure_size(library, link_map=link_map, against=library)
        assert all(one.size == one.before for one in report.components)
        assert report.basis == report.against.basis == basis
        assert f"both are compared by {basis}" in report.warnings[-1]


def test_budget(link, cli):
    library = link("gnu").library
    size = library.stat().st_size
    for enough in (size, f"{size:,}", f"{size / 1000}kB", "1 MiB", "0.1mb"):
        assert cli("size", library, "--budget", enough)[::2] == (0, "")
    status, out, err = cli("size", library, "--budget", size - 2, "--format", "json")
    assert (status, json.loads(out)["over_budget"]) == (1, True)
    assert "2 bytes over its budget" in err
    assert cli("size", library, "--budget", "0").status == 1
    for unclear in ("1.500", "1,5MB", "1,500MB", "2M", "-1", "", "1e6"):
        status, out, err = cli("size", library, f"--budget={unclear}")
        assert (status, out) == (2, "") and "is not a clear size" in err


def test_short_tables_still_add_up(link, cli):
    library = link("gnu").library
    table = cli("size", library, "--top", "2").out.split("\n\n")[1].splitlines()[2:]
    assert len(table) == 3 and " more " in table[2]
    assert sum(int(line.split()[-2].replace(",", "")) for line in table) == library.stat().st_size


def test_a_plan_gives_the_reasons(link, cli, tmp_path):
    from opreduce import reports
    from opreduce.core.plan import Decision, Plan

    kept = Decision("cpu Add 13+", True, "needed by app.config:3", facts={"kind": "entry", "op": "Add"})
    (tmp_path / "plan").write_bytes(reports.render(Plan(decisions=(kept,)), "json"))
    words = "size", link("gnu").library, "--plan", tmp_path / "plan", "--format"
    _, out, err = cli(*words, "json")
    assert {op["name"]: op["reasons"] for op in json.loads(out)["ops"]}["Add"] == ["needed by app.config:3"]
    assert "does not keep (LayerNormalization, Mul)" in err
    assert "named after Add; needed by app.config:3" in cli(*words, "html").out
    for wrong in ("ai.onnx;13;Add", "[]", '{"decisions": [1]}', "[" * 100_000):
        (tmp_path / "plan").write_text(wrong)
        status, _, err = cli(*words, "json")
        assert status == 2 and "Save one with" in err


def test_names_cannot_command_the_terminal(tmp_path, cli):
    (tmp_path / "a.c").write_text("const char table[5000] = {1};")
    run("gcc -c a.c", cwd=tmp_path)
    run("ar rcs", "lib[bold]\x1b[2J.a", "a.o", cwd=tmp_path)
    run("ld.bfd -shared -Map map -o", "[red]\x1b[2J", "--whole-archive", "lib[bold]\x1b[2J.a", cwd=tmp_path)
    out = cli("size", tmp_path / "[red]\x1b[2J", "--map", tmp_path / "map").out
    assert "\x1b" not in out and "[bold]\\x1b[2J" in out and out.startswith("[red]\\x1b[2J")


@pytest.mark.parametrize("toolchain", ["gnu", "lld", "ios", "msvc"])
def test_maps_as_people_save_them_and_wrong_ones(link, toolchain, tmp_path):
    library, link_map = link(toolchain)
    text, saved = link_map.read_text(), tmp_path / "map"
    saved.write_bytes(b"\xef\xbb\xbf" + text.replace("\n", " \r\n").encode())
    assert measure_size(library, link_map=saved).items == measure_size(library, link_map=link_map).items
    with pytest.raises(InputError, match="another link"):
        measure_size(library, link_map=link(toolchain, reduced=True).link_map)
    saved.write_text(text[: len(text) // 2].rstrip())
    with pytest.raises(InputError, match="cut short"):
        measure_size(library, link_map=saved)


def test_a_map_in_another_language(link, tmp_path):
    library, link_map = link("gnu")
    (tmp_path / "map").write_text(link_map.read_text().replace("Linker script and memory map", "Speicherabbild"))
    assert measure_size(library, link_map=tmp_path / "map") == measure_size(library, link_map=link_map)


def test_wrong_files_get_one_message(link, cli, tmp_path):
    library, link_map = link("gnu")
    (tmp_path / "app.aar").write_bytes(b"PK\3\4")
    (tmp_path / "empty").touch()
    cases = {
        "static library": [library.parent / "libonnxruntime_mlas.a"],
        "object file": [library.parent / "dot.o"],
        "a damaged one": [tmp_path / "app.aar"],
        "not an ELF, Mach-O, PE or WebAssembly": [tmp_path / "empty"],
        "cannot be read": [tmp_path],
        "is not a linker map": [library, "--map", SOURCE / "dot.cc"],
        "Name that one with --against": [library, "--against_map", link_map],
        "top of an ONNX Runtime checkout": [library, "--ort_root", tmp_path],
    }
    for message, words in cases.items():
        status, out, err = cli("size", *words)
        assert (status, out, err.count("\n")) == (2, "", 1) and message in err


@pytest.mark.parametrize("toolchain", ["gnu", "ios", "msvc", "wasm"])
def test_a_cut_library_is_refused(link, toolchain, tmp_path):
    content = link(toolchain).library.read_bytes()
    for kept in (5, 70, len(content) // 2, len(content) * 9 // 10):
        (tmp_path / "cut").write_bytes(content[:kept])
        with pytest.raises(InputError, match="cut short"):
            measure_size(tmp_path / "cut")


@pytest.mark.filterwarnings("error")
def test_what_lief_does_not_expect(link, tmp_path):
    content = link("gnu").library.read_bytes()
    (tmp_path / "odd").write_bytes(content[:18] + b"\xf0\x7f" + content[20:])
    assert measure_size(tmp_path / "odd").arch == "unknown"
    (tmp_path / "odd").write_bytes(link("ios").library.read_bytes().replace(b"__DATA_CONST", b"__DATA_C\xabNST"))
    with pytest.raises(InputError, match="damaged"):
        measure_size(tmp_path / "odd")


def test_without_lief_the_message_says_how_to_install(link, cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "lief", None)
    status, _, err = cli("size", link("gnu").library)
    assert status == 2 and "pip install" in err


def test_without_pycxxfilt_lief_demangles(link, monkeypatch):
    monkeypatch.setitem(sys.modules, "pycxxfilt", None)
    monkeypatch.setattr(names, "_module", names._module.__wrapped__)
    assert {op.name for op in measure_size(link("gnu").library).ops} == OPS.keys()
    library, link_map = link("msvc")
    assert "pip install pycxxfilt" in measure_size(library, link_map=link_map).warnings[0]


@pytest.mark.parametrize(
    ("name", "scopes"),
    [
        ("MlasGemm", "MlasGemm"),
        ("vtable for a::B<int, c::D>", "a B"),
        ("non-virtual thunk to a::B::~B()", "a B ~B"),
        ("std::vector<a::B> const& a::(anonymous namespace)::f<void (*)(int)>(int)::{lambda()#1}", "a f"),
        ("a::B::Name[abi:cxx11]() const", "a B Name"),
        ("bool a::operator< <int>(int)", "a"),
        ("public: virtual int __cdecl a::B<float>::Compute(struct a::C *) const", "a B Compute"),
        ("const a::B<float>::`vftable'", "a B"),
        ("int `int __cdecl a::f(void)'::`2'::local", "a f"),
        ("", ""),
    ],
)
def test_scopes(name, scopes):
    assert names.scopes_of(name) == tuple(scopes.split())


def test_names_that_a_demangler_refuses():
    gcc_only = "_ZSteqIcEN9__gnu_cxx11__enable_ifIXsrSt9__is_charIT_E7__valueEbE6__typeERKS3_"
    assert "std::operator==<char>" in names.demangle(gcc_only) or sys.platform != "linux"
    assert [names.demangle(name) for name in ("_Z", "_Z1fv.cold", "?", "_Z\0")] == ["_Z", "f()", "?", "_Z\0"]


def test_cutting_agrees_with_counting_byte_by_byte():
    generator = random.Random(5)
    for _ in range(200):
        layers = [[(generator.randrange(50), generator.randrange(20)) for _ in range(count)] for count in (0, 3, 9)]
        expected = [
            tuple(
                next((i for i, (start, size) in enumerate(one) if start <= at < start + size), None) for one in layers
            )
            for at in range(40)
        ]
        assert [winners for size, winners in cut(40, layers) for _ in range(size)] == expected


def test_a_real_library(path_from_env):
    library, link_map = path_from_env("OPREDUCE_SIZE_LIBRARY"), path_from_env("OPREDUCE_SIZE_MAP")
    report = measure_size(library, link_map=link_map)
    components = sizes(report.components)
    assert sum(components.values()) == library.stat().st_size
    assert components.keys() >= {"kernels", "framework", "mlas", "session", "C API"}
    assert components.get("unattributed", 0) < report.size / 100
    assert sum(one.size for one in report.items if one.ops) > components["kernels"] * 0.8


def test_the_manuals_examples_run(link, cli, tmp_path, monkeypatch, capfd):
    for name, built in (("libonnxruntime", link("gnu", link="-s", reduced=True)), ("before", link("gnu", link="-s"))):
        shutil.copy(built.library, tmp_path / f"{name}.so")
        shutil.copy(built.link_map, tmp_path / f"{name}.map")
    monkeypatch.chdir(tmp_path)
    manual = (SOURCE.parents[2] / "docs" / "size-report.md").read_text()
    commands = re.findall(r"^opreduce (size [^>\n]*)", manual, re.MULTILINE)
    with zipfile.ZipFile("onnxruntime.aar", "w") as archive:
        archive.write("libonnxruntime.so", "jni/x86_64/libonnxruntime.so")
    assert [cli(*command.split()).status for command in commands] == [0] * 5
    exec(re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1], {})
    assert capfd.readouterr().out.startswith("False [('Add', ")
