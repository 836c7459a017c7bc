"""What Emscripten writes, after link-time optimization and wasm-opt, as in the runtime's own builds."""

import pytest
from size_builds import run

from opreduce.api.size import measure_size

# The registration of Relu is called once, and so is inlined. That of Erf is in a table.
PROGRAM = """
void* operator new(unsigned long size) { return (void*)(size * 8); }
namespace std { inline namespace __2 { struct locale { static int name(int n) { return n * 5; } }; } }
namespace onnxruntime {
int Triple(int n) { return n * 3; }
template <typename T> void* BuildKernelCreateInfo();
class kCpuExecutionProvider_Relu_kOnnxDomain_ver14_float;
class kCpuExecutionProvider_Erf_kOnnxDomain_ver13_float;
template <> void* BuildKernelCreateInfo<kCpuExecutionProvider_Relu_kOnnxDomain_ver14_float>() {
  return (void*)+[](int n) { return n < 0 ? 0 : n; };
}
template <> void* BuildKernelCreateInfo<kCpuExecutionProvider_Erf_kOnnxDomain_ver13_float>() { return (void*)7; }
void* table[] = {(void*)Triple, (void*)std::locale::name, (void*)(void* (*)(unsigned long))operator new,
                 (void*)BuildKernelCreateInfo<kCpuExecutionProvider_Erf_kOnnxDomain_ver13_float>};
extern "C" void* Imported(void*);
extern "C" void* Find(int index) {
  if (index < 4) return Imported(table[index]);
  return BuildKernelCreateInfo<kCpuExecutionProvider_Relu_kOnnxDomain_ver14_float>();
}
}
"""
# Without system libraries, which Emscripten would first take minutes to build.
LINK = "em++ -Os -flto -nostdlib --no-entry -sEXPORTED_FUNCTIONS=_Find -sERROR_ON_UNDEFINED_SYMBOLS=0 a.cc"


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = tmp_path_factory.mktemp("emscripten")
    (folder / "a.cc").write_text(PROGRAM)
    (folder / "bare.map").write_text(run(f"{LINK} --emit-symbol-map -Wl,--print-map -o bare.mjs", cwd=folder))
    run(f"{LINK} --profiling-funcs -o named.mjs", cwd=folder)
    return folder


def code(report):
    return {one.name: one for one in report.items if one.section == "code"}


def test_the_symbol_map_and_the_name_section_agree(built):
    mapped = measure_size(built / "bare.wasm", link_map=built / "bare.mjs.symbols")
    items = code(mapped)
    assert items == code(measure_size(built / "named.wasm"))
    assert sum(one.size for one in mapped.items) == (built / "bare.wasm").stat().st_size
    assert mapped.kernels == {"Erf": ("Cpu kOnnxDomain 13+ float",), "Relu": ("Cpu kOnnxDomain 14+ float",)}
    assert items["onnxruntime::Triple(int)"].component == "onnxruntime"
    assert items["std::__2::locale::name(int)"][1:3] == ("C and C++ runtime", "locale")
    assert items["operator new(unsigned long)"][1:3] == ("C and C++ runtime", "operator new")


def test_without_names_the_way_to_them_is_told(cli, built):
    status, _, err = cli("size", built / "bare.wasm")
    assert (status, "--emit-symbol-map, and pass the .symbols file" in err) == (0, True)
    status, out, err = cli("size", built / "bare.wasm", "--map", built / "bare.map")
    assert (status, out) == (2, "")
    assert "is wasm-ld's map" in err and "pass the .symbols file" in err
