"""Limits on a network's memory and time, worked out from its graph without running it."""

import math

import onnx
from onnx import TensorProto, shape_inference

from analysis.segmentation.cascade.work import MOST_OPERATORS, MOST_WORK, Shapes, work_of

# The largest slice that a network is given: the widest scan allowed, in 2 mm pixels.
LARGEST_SLICE = (512, 512)
# Values in one tensor, which is 256 channels of that slice, and in all of them together.
MOST_IN_ONE, MOST_IN_ALL = 2**26, 2**30
# A larger constant holds weights, on whose values no shape depends.
_LARGEST_SETTING = 64


class Limits:
    def __init__(self, content: bytes) -> None:
        self._model, self._passed = onnx.load_from_string(content), set[tuple[int, int]]()
        graph = self._model.graph
        attributes = [each for node in graph.node for each in node.attribute]
        is_nested = self._model.functions or any(each.HasField("g") for each in attributes)
        if is_nested or graph.sparse_initializer:
            raise ValueError("branches, functions and sparse weights hide how much memory it needs.")
        if len(graph.node) > MOST_OPERATORS:
            raise ValueError(f"it has over {MOST_OPERATORS:,} operators, so it would take too long.")
        constants = {each.name for each in graph.initializer}
        inputs = [each for each in graph.input if each.name not in constants]
        # The shapes that the file claims for anything but its input are not to be trusted.
        for claims in (graph.value_info, graph.output, graph.input):
            del claims[:]
        graph.input.extend(inputs)
        for tensor in graph.initializer:
            if math.prod(tensor.dims) > _LARGEST_SETTING:
                tensor.ClearField("raw_data")

    def check(self, rows: int, columns: int) -> None:
        """Raise ValueError unless the network is known to be within the limits, for a slice of this size."""
        if (rows, columns) in self._passed:
            return
        shapes, nodes = self._shapes(rows, columns), self._model.graph.node
        sizes = [math.prod(shapes[name]) for node in nodes for name in node.output if name]
        if max(sizes, default=0) > MOST_IN_ONE or sum(sizes) > MOST_IN_ALL:
            raise ValueError(
                f"it needs too much memory. On a slice of {rows} x {columns}, the limits are "
                f"{MOST_IN_ONE:,} values in one tensor and {MOST_IN_ALL:,} in all."
            )
        if (work := sum(work_of(node, shapes) for node in nodes)) > MOST_WORK:
            raise ValueError(
                f"it would take too long. A slice of {rows} x {columns} needs about {work / 1e9:,.0f} "
                f"billion multiply-adds, and the limit is {MOST_WORK / 1e9:,.0f} billion."
            )
        self._passed.add((rows, columns))

    def _shapes(self, rows: int, columns: int) -> Shapes:
        model = onnx.ModelProto()
        model.CopyFrom(self._model)
        for given in model.graph.input:
            for side, size in zip(given.type.tensor_type.shape.dim, (1, 1, rows, columns), strict=False):
                if side.dim_value <= 0:
                    side.dim_value = size
        inferred = shape_inference.infer_shapes(model, data_prop=True).graph.value_info
        tensors = {each.name: each.type.tensor_type for each in (*model.graph.input, *inferred)}
        shapes = {name: shape for name, each in tensors.items() if (shape := _shape(each)) is not None}
        shapes |= {each.name: tuple(each.dims) for each in model.graph.initializer}
        for node in model.graph.node:
            if any(name and name not in shapes for name in (*node.input, *node.output)):
                raise ValueError(f"the memory for the result of its {node.op_type} cannot be bounded.")
        return shapes


def _shape(tensor: onnx.TypeProto.Tensor) -> tuple[int, ...] | None:
    is_fixed = all(side.HasField("dim_value") and side.dim_value >= 0 for side in tensor.shape.dim)
    if not (tensor.HasField("shape") and is_fixed) or tensor.elem_type == TensorProto.STRING:
        return None
    return tuple(side.dim_value for side in tensor.shape.dim)
