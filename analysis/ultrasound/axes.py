"""Which axis of an array runs over frames, lines and samples."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.ultrasound.formats.stored import shape_text

AXES = ("frame", "line", "sample")
# An axis this short cannot be a frame's lines.
_FEW_FRAMES = 15
_LINES_LOOKED_AT = 256


def parse_axes(axes: str | Sequence[str]) -> tuple[str, ...]:
    words = re.findall(r"[a-wyz]+", (axes if isinstance(axes, str) else " ".join(axes)).lower())
    names = tuple(word.removesuffix("s") for word in words)
    if sorted(names) not in (["frame", "line", "sample"], ["line", "sample"]):
        raise InputError(
            'Write the axis order with the words frame, line and sample, such as "sample,line,frame" '
            'or "line,sample".'
        )
    return names


def arranged(array: NDArray[Any], axes: Sequence[str]) -> NDArray[Any]:
    """As (frame, line, sample). Axes of length one need not be named."""
    if array.ndim != len(axes):
        array = array.squeeze()
    if array.ndim == 2:
        array, axes = array[np.newaxis], ["frame", *(name for name in axes if name != "frame")]
    if array.ndim != len(axes):
        raise InputError(
            f"The array is {shape_text(array.shape)}, but the axis order names {len(axes)} axes."
        )
    return array.transpose([list(axes).index(name) for name in AXES])


def evident_axes(array: NDArray[Any]) -> tuple[str, ...]:
    """Samples run along the longest axis only if the echoes swing along it, and along no other as long."""
    array = array.squeeze()
    *others, longest = np.argsort(array.shape, kind="stable").tolist()
    lines = others[-1]
    frames_are_evident = array.ndim == 2 or array.shape[others[0]] <= _FEW_FRAMES < array.shape[lines] / 2
    if not (frames_are_evident and _ripples(array, longest) and not swings(array, lines)):
        raise InputError(
            f"The array is {shape_text(array.shape)}, and which axis is which is not evident. "
            'Give the axis order, such as "sample,line,frame" or "frame,line,sample".'
        )
    return tuple({longest: "sample", lines: "line"}.get(axis, "frame") for axis in range(array.ndim))


def swings(array: NDArray[Any], axis: int) -> bool:
    """RF is anticorrelated with itself half a period on. Envelopes and IQ data are not."""
    return bool((_correlations(_rows(array, axis)) < -0.25).any())


def _ripples(array: NDArray[Any], axis: int) -> bool:
    """Whether it swings, even on top of something slower."""
    rows = _rows(array, axis)
    # By their signs, faint echoes count as much as a loud transient at the probe's face.
    signs = np.sign(rows - np.median(rows, axis=1, keepdims=True))
    # A drift lifts the correlation at every lag, but it still rebounds after half a period.
    correlations = _correlations(rows)
    rebound = correlations - np.minimum.accumulate(correlations)
    return swings(rows, 1) or swings(signs, 1) or bool((rebound > 0.5).any())


def _rows(array: NDArray[Any], axis: int) -> NDArray[Any]:
    moved = np.moveaxis(array, axis, -1)
    count = moved.size // moved.shape[-1]
    picks = np.linspace(0, count - 1, min(count, _LINES_LOOKED_AT)).astype(int)
    rows = moved[np.unravel_index(picks, moved.shape[:-1])].astype(float)
    return rows - rows.mean(axis=1, keepdims=True)


def _correlations(rows: NDArray[Any]) -> NDArray[Any]:
    lags = range(1, min(33, rows.shape[1] // 4))
    return np.array([np.sum(rows[:, lag:] * rows[:, :-lag]) for lag in lags]) / (np.sum(rows**2) or 1)
