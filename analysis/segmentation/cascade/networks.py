"""The two networks as ONNX, and the contract that anyone's own must meet."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.segmentation.cascade.inputs import SIDE_MULTIPLE

ROLES = ("liver", "tumour")
LARGEST_NETWORK_BYTES = 200 * 2**20
_CHANNELS = {"liver": (1,), "tumour": (2, 3)}
_ROUNDING = 1e-4
# These can run for ever, and no U-Net needs them.
_LOOPS = {"Loop", "Scan", "SequenceMap"}


@dataclass(frozen=True)
class Networks:
    liver: bytes = field(repr=False)
    tumour: bytes = field(repr=False)

    @classmethod
    def shipped(cls) -> Self:
        from analysis.segmentation.runtime import shipped_weights

        return cls(shipped_weights("liver"), shipped_weights("tumour"))


class Network:
    """One stage, ready to run."""

    def __init__(self, role: str, content: bytes) -> None:
        from analysis.segmentation.cascade.limits import LARGEST_SLICE, Limits
        from analysis.segmentation.runtime import open_network

        self._role = role
        try:
            # First, since the runtime works out constant tensors as it loads.
            self._limits = Limits(content)
            self._limits.check(*LARGEST_SLICE)
            self._session = open_network(content)
            inputs = [(each.name, each.shape) for each in self._session.get_inputs()]
        # ONNX Runtime's errors share no narrower base.
        except Exception as error:
            raise self._refusal(f"cannot be loaded: {error}") from error
        name, shape = inputs[0] if len(inputs) == 1 else ("", [])
        if len(shape) != 4 or shape[1] not in _CHANNELS[role]:
            channels = " or ".join(map(str, _CHANNELS[role]))
            raise self._refusal(f"must have one input, of shape (1, {channels}, rows, columns).")
        self._input, self._channels = name, shape[1]

    def __call__(self, planes: NDArray[Any]) -> NDArray[np.float32]:
        """The probabilities (rows, columns) for one slice's planes (channels, rows, columns)."""
        _, rows, columns = planes.shape
        padding = ((0, 0), (0, -rows % SIDE_MULTIPLE), (0, -columns % SIDE_MULTIPLE))
        given = np.pad(planes[: self._channels].astype(np.float32), padding, mode="edge")[None]
        try:
            self._limits.check(*given.shape[2:])
            found = np.asarray(self._session.run(None, {self._input: given})[0], np.float32)
        except Exception as error:
            raise self._refusal(f"failed on a float32 input of shape {given.shape}: {error}") from error
        expected = (1, 1, *given.shape[2:])
        if found.shape != expected:
            raise self._refusal(f"returned shape {found.shape} where {expected} is needed.")
        if not (np.abs(found - 0.5) <= 0.5 + _ROUNDING).all():
            raise self._refusal("must return probabilities from 0 to 1. End it with a sigmoid.")
        return found[0, 0, :rows, :columns]

    def _refusal(self, reason: str) -> InputError:
        return InputError(f"The {self._role} network {reason}")


def check_network(role: str, content: bytes) -> None:
    """Raise InputError unless `content` is an ONNX model that can take this role.

    A network sees one axial slice of 2 mm pixels, anterior up and the patient's right on the left, as float32
    (1, channels, rows, columns), where rows and columns are any multiples of 16. The liver network's one
    channel is HU. The tumour network's are HU, the liver mask (0 or 1) and, if it takes a third, the HU of
    the liver's parenchyma in every pixel. The first output is (1, 1, rows, columns) probabilities.
    """
    if role not in ROLES:
        raise InputError(f"A network's role is liver or tumour, not {role!r}.")
    if len(content) > LARGEST_NETWORK_BYTES:
        raise InputError(f"The {role} network is over the limit of {LARGEST_NETWORK_BYTES // 2**20} MiB.")
    _check_contents(role, content)
    network = Network(role, content)
    for size in ((96, 112), (208, 176)):
        hu = np.random.default_rng(0).normal(80, 100, size)
        network(np.stack([hu, hu > 50, np.full(size, 100)]))


def _check_contents(role: str, content: bytes) -> None:
    """Before the runtime sees it, since that would open any file that the model names."""
    import onnx

    try:
        model = onnx.load_from_string(content)
    # Protobuf's DecodeError, whose package is not ours to import.
    except Exception as error:
        raise InputError(f"The {role} network is not an ONNX file.") from error
    if not model.graph.node:
        raise InputError(f"The {role} network is not an ONNX file.")
    for part in _parts(model):
        if isinstance(part, onnx.TensorProto) and (part.data_location or part.external_data):
            raise InputError(f"The {role} network keeps weights in other files. Export it as a single file.")
        if isinstance(part, onnx.NodeProto) and part.op_type in _LOOPS:
            raise InputError(f"The {role} network contains a loop ({part.op_type}), which is not allowed.")
        if isinstance(part, onnx.NodeProto) and part.domain not in ("", "ai.onnx"):
            raise InputError(f"The {role} network uses {part.op_type}, which is no standard ONNX operator.")


def _parts(message: Any) -> Iterator[Any]:
    yield message
    for description, value in message.ListFields():
        if description.message_type:
            for child in [value] if hasattr(value, "ListFields") else value:
                yield from _parts(child)
