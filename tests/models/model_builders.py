"""Small models for the tests, and the package as an oracle for what runs."""

import numpy as np
import onnx
import onnx.parser
import onnxruntime

from opreduce.ort.config.parser import parse_config

LEVELS = {
    "disable": onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL,
}


def model(text, opset=17, imports="", **weights):
    """`text` is ONNX's text format. A weight is an array, or the shape of a float one."""
    made = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}{imports}]> {text}')
    random = np.random.default_rng(0)
    for name, value in weights.items():
        array = random.standard_normal(value).astype(np.float32) if isinstance(value, tuple) else np.asarray(value)
        made.graph.initializer.append(onnx.numpy_helper.from_array(array, name))
    return made


def dense(width=64):
    text = f"g (float[2,{width}] x) => (float[2,{width}] y) {{ a = MatMul(x, w) c = Add(a, b) y = Relu(c) }}"
    return model(text, w=(width, width), b=(width,))


def conv(dtype="float"):
    text = f"""g ({dtype}[1,3,8,8] x) => ({dtype}[1,5,3,3] y) {{
        a = Conv(x, w) b = Relu(a) y = MaxPool<kernel_shape=[2,2], strides=[2,2]>(b) }}"""
    return model(text, w=np.ones((5, 3, 3, 3), np.dtype({"float": "float32"}.get(dtype, dtype))))


def quantized_conv(dtype=np.int8):
    text = """g (float[1,3,8,8] x) => (float[1,4,3,3] y) {
        q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) v = DequantizeLinear(w, s, z) c = Conv(d, v)
        q2 = QuantizeLinear(c, s, z) d2 = DequantizeLinear(q2, s, z) p = MaxPool<kernel_shape=[2,2], strides=[2,2]>(d2)
        q3 = QuantizeLinear(p, s, z) y = DequantizeLinear(q3, s, z) }"""
    return model(text, s=np.float32(0.5), z=dtype(0), w=np.ones((4, 3, 3, 3), dtype))


def branching():
    return model("""g (bool c, double[2] x, int64 n) => (double[2] y) {
        y = If(c) <
            then_branch = t () => (double[2] a) {
                a = Loop(n, c, x) <body = b (int64 i, bool k, double[2] v) => (bool k2, double[2] v2) {
                    k2 = Identity(k) v2 = Sin(v) }> },
            else_branch = e () => (double[2] a) { a = Sqrt(x) }> }""")


def with_functions():
    text = """g (float[4] x) => (float[4] y) { a = local.Outer(x) y = Mish(a) }
        <domain: "local", opset_import: ["": 18, "local": 1]> Outer (x) => (y) { a = local.Inner(x) y = HardSwish(a) }
        <domain: "local", opset_import: ["": 18]> Inner (x) => (y) { y = Cos(x) }
        <domain: "local", opset_import: ["": 18]> Unused (x) => (y) { y = Tan(x) }"""
    return model(text, opset=18, imports=', "local": 1')


def unary(op, dtype="float", opset=17):
    return model(f"g ({dtype}[4] x) => ({dtype}[4] y) {{ [only] y = {op}(x) }}", opset)


def saved(made, path):
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(made, path)
    return path


def optimized(source, target, level="all", **settings):
    """What the package would run for a model or a file, saved as .onnx or .ort."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = LEVELS[level]
    options.optimized_model_filepath = str(target)
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    for key, value in settings.items():
        options.add_session_config_entry(key, value)
    source = source.SerializeToString() if isinstance(source, onnx.ModelProto) else str(source)
    onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"], enable_fallback=False)
    return target


def runtime_style(made, target):
    settings = {"optimization.minimal_build_optimizations": "save", "session.qdqisint8allowed": "1"}
    return optimized(made, target, "extended", **settings)


def ops_in(path):
    def walk(graph):
        for node in graph.node:
            yield node.domain or "ai.onnx", node.op_type
            for attribute in node.attribute:
                yield from walk(attribute.g)

    return set(walk(onnx.load(path, load_external_data=False).graph)) - {("ai.onnx", "Constant")}


def ops_of(needs):
    """The ops of needs or of a config's text: ONNX's by name, others as `domain:op`."""
    needs = parse_config(needs) if isinstance(needs, str) else needs
    return {need.op if need.domain == "ai.onnx" else f"{need.domain}:{need.op}" for need in needs}


def types_of(needs, op, direction="Input", position=0):
    found = [need.types_of((direction, position)) for need in needs if need.op == op]
    assert found, f"{op} is not needed"
    return None if None in found else set().union(*found)
