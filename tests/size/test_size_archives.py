"""Archives as Gradle, pip and Xcode lay them out, around real links of the miniature runtime."""

import gzip
import io
import json
import random
import zipfile
from functools import partial

import pytest
from size_builds import build

from opreduce.api.size import measure_size
from opreduce.core.errors import InputError
from opreduce.formats import archives
from opreduce.formats.archives import read_libraries

pytest.importorskip("lief")
brotli = pytest.importorskip("brotli")

ELF = b"\x7fELF"


@pytest.fixture
def link(tmp_path_factory):
    return partial(build, tmp_path_factory.getbasetemp())


def zipped(members, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(content := io.BytesIO(), "w", method) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return content.getvalue()


@pytest.fixture
def pack(tmp_path):
    def write(name, members):
        (tmp_path / name).write_bytes(zipped(members))
        return tmp_path / name

    return write


@pytest.fixture
def aar(link, pack):
    members = {"classes.jar": zipped({"A.class": b"\xca\xfe\xba\xbe"}), "jni/arm64-v8a/libother.so": ELF}
    members["jni/armeabi-v7a/libonnxruntime.so"] = link("thumb").library.read_bytes()
    members["jni/arm64-v8a/libonnxruntime.so"] = link("android").library.read_bytes()
    members["jni/arm64-v8a/libonnxruntime4j_jni.so"] = ELF + bytes(96)
    return pack("runtime.aar", members)


def test_each_abi_has_its_sizes(aar, link, cli):
    arm64, arm = link("android").library.read_bytes(), link("thumb").library.read_bytes()
    report = json.loads(cli("size", aar, "--format", "json").out)
    assert (report["member"], report["size"]) == ("jni/arm64-v8a/libonnxruntime.so", len(arm64))
    assert [(abi["name"], abi["size"]) for abi in report["abis"]] == [
        ("arm64-v8a", len(arm64) + 100),
        ("armeabi-v7a", len(arm)),
    ]
    sizes = len(gzip.compress(arm)), len(brotli.compress(arm))
    assert (report["abis"][1]["gzip"], report["abis"][1]["brotli"]) == sizes
    assert f"| armeabi-v7a | {len(arm):,} | {sizes[0]:,} | {sizes[1]:,} |" in cli("size", aar, "--format=markdown").out


@pytest.mark.parametrize(("flag", "field"), [("budget", "size"), ("gzip_budget", "gzip"), ("brotli_budget", "brotli")])
def test_a_budget_holds_for_each_abi(aar, link, cli, flag, field):
    largest = max(measure_size(aar).abis, key=lambda abi: getattr(abi, field))
    assert cli("size", aar, f"--{flag}", getattr(largest, field)).status == 0
    status, _, err = cli("size", aar, f"--{flag}", getattr(largest, field) - 1)
    assert (status, err) == (1, f"{aar}: '{largest.name}' is 1 bytes over its {flag.replace('_', ' ')}.\n")
    assert cli("size", link("gnu").library, f"--{flag}", "100").status == 1


@pytest.mark.parametrize("report_format", ["json", "markdown", "html"])
def test_a_report_has_no_absolute_path(aar, cli, monkeypatch, report_format):
    monkeypatch.chdir(aar.parent)
    report = cli("size", aar, "--against", aar, "--format", report_format).out
    assert (aar.name in report, str(aar.parent) in report) == (True, False)


def test_a_lone_library_is_compressed_on_request(link):
    assert measure_size(link("gnu").library).abis[0].gzip is None
    assert measure_size(link("gnu").library, compressed=True).abis[0].brotli
    assert measure_size(link("wasm").library).abis[0].brotli


def test_one_abi_with_its_map(aar, link, cli):
    library, link_map = link("thumb")
    report = measure_size(aar, abi="armeabi-v7a", link_map=link_map)
    assert report.items == measure_size(library, link_map=link_map).items
    assert "Give --abi the map's: arm64-v8a, armeabi-v7a." in cli("size", aar, "--map", link_map).err
    assert "Did you mean 'arm64-v8a'?" in cli("size", aar, "--abi", "arm64").err


def test_archives_are_compared_abi_by_abi(aar, link, pack, cli):
    smaller = link("thumb", reduced=True).library.read_bytes()
    apk = pack("app.apk", {"lib/armeabi-v7a/libonnxruntime.so": smaller})
    _, out, err = cli("size", apk, "--against", aar)
    assert f"{len(smaller):,} ({len(smaller) - link('thumb').library.stat().st_size:+,})" in out
    assert ("Removed ops: LayerNormalization" in out, err) == (True, "")


def test_an_xcframework_as_a_folder_and_zipped(link, pack, tmp_path):
    device, mac = link("ios").library.read_bytes(), link("ios-intel").library.read_bytes()
    members = {
        "Info.plist": b"",
        "ios-arm64/onnxruntime.framework/onnxruntime": device,
        "ios-arm64/onnxruntime.framework/Headers/onnxruntime_c_api.h": b"",
        "ios-arm64/dSYMs/onnxruntime.framework.dSYM/Contents/Resources/DWARF/onnxruntime": mac,
        "macos-x86_64/onnxruntime.framework/Versions/A/onnxruntime": mac,
        "macos-x86_64/onnxruntime.framework/onnxruntime": mac,
    }
    archive = pack("pod.zip", {f"onnxruntime.xcframework/{name}": content for name, content in members.items()})
    zipfile.ZipFile(archive).extractall(tmp_path)
    for path in (archive, f"{tmp_path}/onnxruntime.xcframework/"):
        sizes = [(abi.name, abi.size) for abi in measure_size(path).abis]
        assert sizes == [("ios-arm64", len(device)), ("macos-x86_64", len(mac))]


def test_a_static_framework_is_sized_with_a_warning(link, pack):
    static = (link("ios").library.parent / "libonnxruntime_providers.a").read_bytes()
    universal = b"\xca\xfe\xba\xbe" + bytes(12) + (20).to_bytes(4, "big") + static
    for content in (static, universal):
        report = measure_size(pack("a.zip", {"a.xcframework/ios-arm64/onnxruntime.framework/onnxruntime": content}))
        assert report.abis[0].size == sum(item.size for item in report.items) == len(content)
        assert "holds static libraries" in report.warnings[0]


def test_wheels_nested_archives_and_other_names(pack):
    def found(members):
        return [(library.abi, library.member) for library in read_libraries(pack("a.zip", members))]

    module = "onnxruntime/capi/onnxruntime_pybind11_state.cpython-311.so"
    wheel = {module: ELF, "onnxruntime-1.dist-info/WHEEL": "Tag: cp311-cp311-linux_x86_64\r\n"}
    assert found(wheel) == [("linux_x86_64", module)]
    assert found({"base.apk": zipped({"lib/x86/libapp.so": ELF})}) == [("x86", "base.apk/lib/x86/libapp.so")]
    assert found({"runtimes\\win-x64\\native\\onnxruntime.dll": b"MZ"})[0][0] == "win-x64"


def test_names_are_never_paths(link, pack, tmp_path, snapshot, monkeypatch):
    (tmp_path / "inner").mkdir()
    monkeypatch.chdir(tmp_path / "inner")
    content = link("gnu").library.read_bytes()
    archive = pack("a.aar", {"../libonnxruntime.so": content, f"{tmp_path}/x/libonnxruntime.so": content})
    before = snapshot(tmp_path)
    assert len(measure_size(archive).abis) == 2
    assert snapshot(tmp_path) == before


def test_limits(pack, tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "SIZE_LIMIT", 1000)
    monkeypatch.setattr(archives, "MEMBER_LIMIT", 5)
    cases = {
        "unpacks to more than": {"a/liba.so": ELF + bytes(600), "b/liba.so": ELF + bytes(600)},
        "5 members": dict.fromkeys("abcdef", b""),
        "deeper than the limit of 3": {"a.zip": zipped({"b.zip": zipped({"c.zip": zipped({"liba.so": ELF})})})},
        "another method than deflate": {"a.zip": zipped({"liba.so": ELF}, zipfile.ZIP_BZIP2)},
        "holds no native library": {"liba.so": b"text"},
    }
    for message, members in cases.items():
        with pytest.raises(InputError, match=message):
            read_libraries(pack("a.aar", members))


def test_damage_gives_a_message(tmp_path):
    content, dice = zipped({"a.apk": zipped({"lib/x86/liba.so": ELF * 50})}, zipfile.ZIP_STORED), random.Random(0)
    refused = 0
    for _ in range(400):
        damaged = bytearray(content)
        damaged[dice.randrange(4, len(content))] = dice.randrange(256)
        (tmp_path / "a.zip").write_bytes(damaged)
        try:
            assert read_libraries(tmp_path / "a.zip")[0].content == ELF * 50
        except InputError:
            refused += 1
    assert refused > 200
