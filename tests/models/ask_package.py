"""What the onnxruntime package of this Python makes of models: `python ask_package.py ANSWERS.jsonl MODEL...`.

It uses nothing of opreduce. An answer holds the model, why it does not load, and the ops that run at each level.
"""

import json
import os
import sys
import tempfile

import onnx
import onnxruntime

LEVELS = ("ORT_DISABLE_ALL", "ORT_ENABLE_BASIC", "ORT_ENABLE_EXTENDED", "ORT_ENABLE_ALL")


def load(model, level, save_as=""):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = save_as
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"], enable_fallback=False)


def ops_in(graph):
    for node in graph.node:
        yield f"{node.domain or 'ai.onnx'}:{node.op_type}"
        for attribute in node.attribute:
            yield from ops_in(attribute.g)


def answer(model, scratch):
    try:
        load(model, LEVELS[-1])
    except Exception as error:  # the package's errors share no base class
        return {"model": model, "refusal": str(error)[-300:] or "no message", "ops": {}}
    ops, saved = {}, os.path.join(scratch, "optimized.onnx")
    for level in LEVELS:
        try:
            load(model, level, saved)
            ops[level] = sorted(set(ops_in(onnx.load(saved, load_external_data=False).graph)))
        except Exception:  # some models load at one level only, or cannot be saved
            continue
    return {"model": model, "refusal": None, "ops": ops}


if __name__ == "__main__":
    onnxruntime.set_default_logger_severity(4)
    with open(sys.argv[1], "a") as answers, tempfile.TemporaryDirectory() as folder:
        for path in sys.argv[2:]:
            # A later line replaces this one, unless the model ends the process.
            print(json.dumps({"model": path, "refusal": "it crashed", "ops": {}}), file=answers, flush=True)
            print(json.dumps(answer(path, folder)), file=answers, flush=True)
