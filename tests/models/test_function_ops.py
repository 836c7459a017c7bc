import onnx
import pytest
from model_builders import ops_of, types_of

from opreduce.core.needs import Needs
from opreduce.ort.config.parser import parse_config
from opreduce.ort.models import function_ops
from opreduce.ort.models.function_ops import function_bodies
from tools import make_data


def expanded(text, *lacking):
    needs = parse_config(text, with_types=True)
    return needs | Needs(function_bodies(needs, lambda domain, op, opset: op not in lacking))


def test_only_an_op_without_a_kernel_is_expanded():
    assert ops_of(expanded("ai.onnx;14;HardSwish,Relu", "HardSwish")) == {"HardSwish", "Relu", "HardSigmoid", "Mul"}
    assert ops_of(expanded("com.example;14;HardSwish", "HardSwish")) == {"com.example:HardSwish"}


def test_a_body_is_expanded_in_turn_and_names_its_cause():
    needs = expanded("\nai.onnx;18;Mish", "Mish", "Softplus")
    assert {"Tanh", "Exp", "Log"} <= ops_of(needs)
    assert "Softplus" not in ops_of(needs)
    assert str(needs.of("ai.onnx", "Exp")[0].origin) == "config:2 (in the body of Softplus, which has no kernel)"


def test_a_since_version_stands_for_later_opsets_too():
    # CastLike of 15 lasts to 18, and of 19 to 20.
    assert {need.opset for need in expanded("ai.onnx;15;CastLike", "CastLike").of("ai.onnx", "Cast")} == {15}
    assert {19, 21} <= {
        need.opset for need in expanded("ai.onnx;18;CenterCropPad", "CenterCropPad").of("ai.onnx", "Pad")
    }


def test_a_listed_op_meets_other_types_in_a_body():
    assert types_of(expanded('ai.onnx;14;HardSwish,Mul{"inputs": {"0": ["int64_t"]}}', "HardSwish"), "Mul") is None


def test_a_body_that_depends_on_the_node_takes_the_union():
    needs = expanded("ai.onnx;13;NegativeLogLikelihoodLoss", "NegativeLogLikelihoodLoss")
    assert {"ReduceMean", "ReduceSum", "Where", "Gather"} <= ops_of(needs)


def test_nothing_is_added_to_nothing():
    assert not function_bodies([], lambda domain, op, opset: False)


def test_the_shipped_table_is_what_the_package_gives():
    with open(function_ops.DATA) as file:
        shipped = file.read()
    if not shipped.startswith(f"# From onnx {onnx.__version__}."):
        pytest.skip("the table is from another release of onnx")
    assert make_data.function_table() == shipped
