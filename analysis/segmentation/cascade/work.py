"""How much arithmetic a network would do, counted from its graph.

A timer would not serve: ONNX Runtime stops only between operators, and not at all while it loads.
"""

import math
from collections.abc import Mapping

from onnx import NodeProto

Shapes = Mapping[str, tuple[int, ...]]

# Multiply-adds for one slice. A U-Net of 64 to 1,024 channels needs two fifths of it at 512 x 512.
MOST_WORK = 2**39
MOST_OPERATORS = 5000
# A step that is not part of a wide matrix product takes about as long as this many that are.
_UNSHARED = 32
_POOLS = {"AveragePool", "LpPool", "MaxPool"}
# Those whose time is in proportion to the values that they read and write.
_LINEAR = """
    Abs Add And ArgMax ArgMin BatchNormalization Cast CastLike Ceil Celu Clip Concat Constant ConstantOfShape
    Cos CumSum DepthToSpace DequantizeLinear Div Dropout DynamicQuantizeLinear Elu Equal Erf Exp Expand
    Flatten Floor Gather GatherElements GatherND Gelu GlobalAveragePool GlobalMaxPool Greater GreaterOrEqual
    GridSample GroupNormalization HardSigmoid HardSwish Identity InstanceNormalization IsInf IsNaN
    LayerNormalization LeakyRelu Less LessOrEqual Log LogSoftmax LpNormalization Max MaxUnpool Mean Min Mish
    Mod Mul Neg Not Or PRelu Pad Pow QuantizeLinear Range Reciprocal ReduceL1 ReduceL2 ReduceLogSumExp
    ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Resize Round
    ScatterElements ScatterND Selu Shape Sigmoid Sign Sin Size Slice Softmax Softplus Softsign SpaceToDepth
    Split Sqrt Squeeze Sub Sum Tanh Tile Transpose Trilu Unsqueeze Upsample Where Xor
    """.split()  # noqa: SIM905


def work_of(node: NodeProto, shapes: Shapes) -> int:
    """In multiply-adds. Raises ValueError for an operator whose time its shapes do not tell."""
    moved = sum(math.prod(shapes[name]) for name in (*node.input, *node.output) if name)
    return _UNSHARED * moved + (0 if node.op_type in _LINEAR else _products(node, shapes))


def _products(node: NodeProto, shapes: Shapes) -> int:
    given, made = shapes[node.input[0]], shapes[node.output[0]]
    settings = {each.name: each for each in node.attribute}
    if node.op_type in _POOLS:
        return _UNSHARED * math.prod(made) * math.prod(settings["kernel_shape"].ints)
    if node.op_type in ("MatMul", "MatMulInteger"):
        return math.prod(made) * given[-1]
    if node.op_type == "Gemm":
        return math.prod(given) * made[-1]
    if node.op_type in ("Conv", "ConvInteger", "QLinearConv", "ConvTranspose"):
        kernel = shapes[node.input[3 if node.op_type == "QLinearConv" else 1]]
        swept = given if node.op_type == "ConvTranspose" else made
        groups = settings["group"].i if "group" in settings else 1
        return swept[0] * math.prod(swept[2:]) * math.prod(kernel[1:]) * max(kernel[0], _UNSHARED * groups)
    raise ValueError(f"the time for its {node.op_type} cannot be bounded.")
