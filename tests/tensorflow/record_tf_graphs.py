"""Saves graphs in every form, and records what TensorFlow's own tool reads from them.

Run it with a Python that has tensorflow: `TF_ENABLE_ONEDNN_OPTS=0 python record_tf_graphs.py FOLDER [MODEL...]`.
The files in `data/` are its output with no further SavedModel.
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import numpy
import tensorflow as tf
from tensorflow.core.protobuf import saved_model_pb2
from tensorflow.python.tools import selective_registration_header_lib as tool

IMAGE = tf.TensorSpec([1, 4, 4, 1])
MATRIX = tf.TensorSpec([2, 2])


def conv(x):
    return tf.nn.max_pool2d(tf.nn.relu(tf.nn.conv2d(x, tf.ones([2, 2, 1, 1]), 1, "SAME")), 2, 2, "VALID")


def branch(x):
    return tf.cond(tf.reduce_sum(x) > 0, lambda: tf.sin(x), lambda: tf.cos(x))


def loop(x):
    return tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.tanh(y)), (0, x))[1]


def text(x):
    return tf.strings.join([tf.strings.as_string(tf.cast(x, tf.int32)), 'a "b" {\n'])


def choice(x):
    return tf.switch_case(tf.cast(x[0, 0], tf.int32), [lambda: x * x, lambda: -x, lambda: tf.exp(x)])


def call(x):
    return tf.function(choice, autograph=False)(x)


class Dense(tf.Module):
    def __init__(self):
        self.weights = tf.Variable(tf.ones([2, 2]))

    @tf.function(input_signature=[MATRIX])
    def __call__(self, x):
        return tf.nn.softmax(x @ self.weights)


def answer(graph):
    """The tool takes only a GraphDef file."""
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "graph.pb")
        path.write_bytes(graph.SerializeToString())
        return tool.get_ops_and_kernels("rawproto", [str(path)], "NoOp:NoOp,_Recv:RecvOp,_Send:SendOp")


def ran(graph, shape):
    """The ops and kernels of a session's run, once it has lowered the graph. Grappler is off, as on a phone."""
    config, record = tf.compat.v1.ConfigProto(), tf.compat.v1.RunMetadata()
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    options = tf.compat.v1.RunOptions(output_partition_graphs=True)
    outputs = ["Identity:0", *graph.node[-1].input[:1]]
    with tf.Graph().as_default():
        tf.import_graph_def(graph, name="")
        fetches = [name if ":" in name else f"{name}:0" for name in outputs]
        tf.compat.v1.Session(config=config).run(fetches, {"x:0": numpy.ones(shape)}, options, record)
    return sorted({tool.get_ops_from_nodedef(node) for part in record.partition_graphs for node in part.node})


def main(folder, saved_models):
    folder.mkdir(parents=True, exist_ok=True)
    answers = {}
    for function in (conv, branch, loop, text, choice, call):
        spec = IMAGE if function is conv else MATRIX
        graph = tf.function(function, autograph=False).get_concrete_function(spec).graph.as_graph_def()
        (folder / f"{function.__name__}.pb").write_bytes(graph.SerializeToString())
        (folder / f"{function.__name__}.pbtxt").write_text(str(graph))
        answers[f"{function.__name__}.pb"] = {"tool": answer(graph), "ran": ran(graph, spec.shape)}
        answers[f"{function.__name__}.pbtxt"] = {"tool": answer(graph)}
    with tempfile.TemporaryDirectory() as scratch:
        tf.saved_model.save(Dense(), f"{scratch}/dense")
        for source in (Path(scratch, "dense"), *saved_models):
            (folder / source.name).mkdir(exist_ok=True)
            path = shutil.copyfile(source / "saved_model.pb", folder / source.name / "saved_model.pb")
            meta_graph = saved_model_pb2.SavedModel.FromString(path.read_bytes()).meta_graphs[0]
            answers[source.name] = {"tool": answer(meta_graph.graph_def)}
    lines = (f"{json.dumps(name)}: {json.dumps(one)}" for name, one in answers.items())
    (folder / "answers.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(Path(sys.argv[1]), [Path(name) for name in sys.argv[2:]])
