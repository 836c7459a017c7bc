import random
import struct

import numpy as np
import onnx
import pytest
from model_builders import (
    branching,
    conv,
    dense,
    model,
    ops_in,
    ops_of,
    optimized,
    quantized_conv,
    runtime_style,
    types_of,
)

from opreduce.core.errors import InputError
from opreduce.formats.flatbuffer import Flatbuffer
from opreduce.formats.protobuf import Message, WireError
from opreduce.ort.models.model_graph import link, needs_of
from opreduce.ort.models.onnx_format import parse_onnx
from opreduce.ort.models.ort_format import parse_ort
from opreduce.ort.models.ort_needs import read_ort


def read(path):
    return read_ort(str(path), with_types=True).needs


@pytest.mark.parametrize("build", [dense, conv, quantized_conv, branching])
def test_a_fixed_model_needs_exactly_its_nodes(tmp_path, build):
    needs = read(optimized(build(), tmp_path / "m.ort"))
    assert {(need.domain, need.op) for need in needs} == ops_in(optimized(build(), tmp_path / "m.onnx"))


def test_a_subgraph_reads_types_from_the_graph_around_it(tmp_path):
    needs = read(optimized(branching(), tmp_path / "m.ort"))
    assert types_of(needs, "Sqrt") == types_of(needs, "Sin") == {"double"}
    assert [str(arg) for arg, _ in needs.of("ai.onnx", "If")[0].types] == ["input 0", "output 0"]


@pytest.mark.parametrize(("name", "expected"), [("int4", "Int4x2"), ("float8e5m2", "Float8E5M2")])
def test_small_types(tmp_path, name, expected):
    made = model(f"g ({name}[4] x) => (float[4] y) {{ y = DequantizeLinear(x, s) }}", opset=21, s=np.float32(2))
    assert types_of(read(optimized(made, tmp_path / "m.ort")), "DequantizeLinear") == {expected}


def test_a_sequence_is_left_open(tmp_path):
    made = model("g (float[4] x, int64 i) => (float[?] y) { s = SplitToSequence(x) y = SequenceAt(s, i) }")
    needs = read(optimized(made, tmp_path / "m.ort"))
    assert types_of(needs, "SequenceAt") is None
    assert types_of(needs, "SequenceAt", "Input", 1) == {"int64_t"}


def test_saved_optimizations(tmp_path):
    assert "com.microsoft:FusedConv" in ops_of(read(runtime_style(conv(), tmp_path / "a.ort")))
    path = runtime_style(quantized_conv(np.uint8), tmp_path / "b.ort")
    needs = read(path)
    at_load = read(optimized(path, tmp_path / "loaded.ort"))
    assert ops_of(at_load) | {"QLinearConv", "com.microsoft:QLinearConv", "Transpose"} <= ops_of(needs)
    # The file has MaxPool on floats. It runs on uint8 once the quantizers around it are dropped.
    assert types_of(needs, "MaxPool") == {"float", "uint8_t"}


def test_a_fixed_model_s_quantized_convolution_changes_layout_at_load(tmp_path):
    path = optimized(quantized_conv(np.uint8), tmp_path / "a.ort", "extended")
    at_load = ops_of(read(optimized(path, tmp_path / "loaded.ort")))
    assert "com.microsoft:NhwcMaxPool" in at_load
    assert at_load <= ops_of(read(path))


def test_every_cut_is_refused(tmp_path):
    whole = optimized(dense(16), tmp_path / "m.ort").read_bytes()
    for length in range(len(whole) - 8):  # the last bytes may be padding
        with pytest.raises(InputError):
            parse_ort(whole[:length], "m")
    whole = dense(4).SerializeToString()
    for length in range(len(whole)):
        with pytest.raises(WireError):
            parse_onnx(Message(whole[:length]), "m", lambda domain, op, opset: 1)


@pytest.mark.parametrize("suffix", ["ort", "onnx"])
def test_damage_never_gives_a_traceback(tmp_path, suffix):
    whole = optimized(branching(), tmp_path / f"m.{suffix}", "disable").read_bytes()
    draw, refused = random.Random(1), 0
    for _ in range(1000):
        data = bytearray(whole)
        for _ in range(3):
            data[draw.randrange(len(data))] = draw.choice((0, 1, 127, 255, draw.randrange(256)))
        try:
            parsed = (
                parse_ort(bytes(data), "m")
                if suffix == "ort"
                else parse_onnx(Message(bytes(data)), "m", lambda domain, op, opset: 1)
            )
            needs_of(link(parsed.graph, "m"), "m")
        except (InputError, WireError):
            refused += 1
    assert 0 < refused < 1000


def test_an_opset_that_no_config_can_hold_is_refused(tmp_path):
    path = runtime_style(quantized_conv(np.uint8), tmp_path / "m.ort")
    path.write_bytes(path.read_bytes().replace(struct.pack("<q", 17), struct.pack("<q", 2**42)))
    with pytest.raises(InputError, match="it has opset 4398046511104"):
        read(path)


def test_aliased_tables_cannot_multiply_the_work():
    # Each table holds a vector that points twice at the next table: 2**60 paths in 1 kB.
    data = struct.pack("<I4sHHHxx", 16, b"TEST", 6, 8, 4)
    for _ in range(60):
        data += struct.pack("<iIIII", len(data) - 8, 4, 2, 8, 4)
    data += struct.pack("<iII", len(data) - 8, 4, 0)

    def count(table):
        return 1 + sum(map(count, table.tables(0)))

    with pytest.raises(InputError, match="its parts overlap"):
        count(Flatbuffer(data, "m").root())


def linked(made):
    return link(parse_onnx(Message(made.SerializeToString()), "m", lambda domain, op, opset: 1).graph, "m")


def test_the_graph_puts_operands_first_and_hashes_without_names():
    made = dense()
    hashes = linked(made).graph.structural_hashes()
    made.graph.node.reverse()
    graph = linked(made).graph
    assert all(operand.node < at for at, node in enumerate(graph.nodes) for operand in node.operands)
    assert graph.structural_hashes() == hashes
    assert linked(onnx.compose.add_prefix(dense(), "other_")).graph.structural_hashes() == hashes


def test_a_cycle_is_refused():
    with pytest.raises(InputError, match="depends on itself"):
        linked(model("g (float x) => (float y) { y = Add(x, a) a = Relu(y) }"))
