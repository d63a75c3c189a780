import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.helper import make_node

from analysis.errors import InputError
from analysis.segmentation.cascade import check_network
from analysis.segmentation.cascade.work import work_of
from tests.analysis.segmentation.liver_phantoms import model


def expanding(*before, **constants):
    """A network that meets the contract, and on the way makes a tensor of the shape `size`."""
    nodes = [
        make_node("ReduceMean", ["x"], ["mean"], keepdims=0),
        *before,
        make_node("Expand", ["mean", "size"], ["large"]),
        make_node("ReduceMax", ["large"], ["most"], keepdims=0),
        make_node("Add", ["x", "most"], ["sum"]),
        make_node("Sigmoid", ["sum"], ["y"]),
    ]
    return model(nodes, [numpy_helper.from_array(np.int64(value), name) for name, value in constants.items()])


def test_a_tensor_over_the_limit_is_refused_whatever_the_file_claims():
    check_network("liver", expanding(size=[1000]))
    large = onnx.load_from_string(expanding(size=[10**8]))
    large.graph.value_info.append(helper.make_tensor_value_info("large", TensorProto.FLOAT, [1]))
    with pytest.raises(InputError, match="too much memory"):
        check_network("liver", large.SerializeToString())


def test_many_tensors_count_together():
    copies = [make_node("Expand", ["mean", "size"], [f"copy{number}"]) for number in range(20)]
    with pytest.raises(InputError, match="too much memory"):
        check_network("liver", expanding(*copies, size=[6 * 10**7]))


def test_a_size_that_depends_on_the_pixels_is_refused():
    nodes = make_node("Cast", ["mean"], ["n"], to=TensorProto.INT64), make_node("Mul", ["n", "one"], ["size"])
    with pytest.raises(InputError, match="cannot be bounded"):
        check_network("liver", expanding(*nodes, one=[1]))


def test_each_size_of_slice_is_bounded_before_it_runs():
    nodes = [
        make_node("Shape", ["x"], ["columns"], start=3),
        make_node("Sub", ["widest", "columns"], ["spare"]),
        make_node("Mul", ["spare", "factor"], ["size"]),
    ]
    with pytest.raises(InputError, match="On a slice of 96 x 112"):
        check_network("liver", expanding(*nodes, widest=[513], factor=[200_000]))


def wide(operator, side):
    """One operator whose window is `side` pixels square, in a file of a few hundred bytes."""
    window = {"kernel_shape": [side, side], "pads": [side // 2] * 4}
    nodes = [
        make_node("ConstantOfShape", ["size"], ["w"]),
        make_node(operator, ["x", "w"] if "Conv" in operator else ["x"], ["z"], **window),
        make_node("Sigmoid", ["z"], ["y"]),
    ]
    return model(nodes, [numpy_helper.from_array(np.int64([1, 1, side, side]), "size")])


@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose", "MaxPool", "AveragePool"])
def test_one_slow_operator_is_refused_without_being_run(operator):
    check_network("liver", wide(operator, 3))
    with pytest.raises(InputError, match=r"liver network .* too long"):
        check_network("liver", wide(operator, 2001))


def test_slow_work_on_constants_is_refused_before_the_runtime_loads_it():
    square = make_node("ConstantOfShape", ["sides"], ["a"])
    products = [make_node("MatMul", ["a", "a"], [f"b{number}"]) for number in range(2)]
    # Twice 8,000 cubed, and a little for moving the values.
    with pytest.raises(InputError, match=r"about 1,0\d\d billion"):
        check_network("liver", expanding(square, *products, sides=[8000, 8000], size=[1]))


def test_an_operator_of_unknown_cost_and_a_host_of_small_ones_are_refused():
    with pytest.raises(InputError, match="time for its LRN"):
        check_network("liver", expanding(make_node("LRN", ["x"], ["n"], size=3), size=[1]))
    many = [make_node("Neg", ["mean"], [f"n{number}"]) for number in range(5001)]
    with pytest.raises(InputError, match="too long"):
        check_network("liver", expanding(*many, size=[1]))


def test_a_convolution_counts_its_multiply_adds():
    shapes = {"x": (1, 512, 64, 64), "w": (256, 512, 3, 3), "y": (1, 256, 64, 64)}
    by_hand = 64 * 64 * 256 * 512 * 9
    assert by_hand < work_of(make_node("Conv", ["x", "w"], ["y"]), shapes) < 1.05 * by_hand
