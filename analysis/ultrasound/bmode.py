"""The grey picture that a scanner would show for one RF frame."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from analysis.ultrasound.frames import Acquisition

DYNAMIC_RANGE_DB = 55
PIXEL_MM = 0.075
MAX_PIXELS_A_SIDE = 1024
# A few bright specks, or the transmit pulse, should not darken the whole picture.
_WHITE_PERCENTILE = 99.9


def bmode(frame: NDArray[Any], acquisition: Acquisition) -> NDArray[np.uint8]:
    """Grey levels (depth, across) for samples (line, sample), in square pixels that span `Frames.size_mm`."""
    lines, samples = frame.shape
    size_mm = np.array([lines * acquisition.line_spacing_mm, samples * acquisition.sample_spacing_mm])
    pixel_mm = max(min(PIXEL_MM, acquisition.line_spacing_mm), size_mm.max() / MAX_PIXELS_A_SIDE)
    across, down = np.rint(size_mm / pixel_mm).clip(1).astype(int).tolist()
    # The picture's corner is the first sample's centre, which padding puts at 2.5.
    padded = Image.fromarray(np.pad(envelope(frame).T, 2, mode="edge"))
    box = (2.5, 2.5, lines + 2.5, samples + 2.5)
    amplitude = np.asarray(padded.resize((across, down), Image.Resampling.BILINEAR, box))
    white = np.percentile(amplitude, _WHITE_PERCENTILE) or amplitude.max() or 1
    decibels = 20 * np.log10(np.clip(amplitude / white, 10 ** (-DYNAMIC_RANGE_DB / 20), 1))
    return np.rint(255 * (1 + decibels / DYNAMIC_RANGE_DB)).astype(np.uint8)


def envelope(frame: NDArray[Any]) -> NDArray[np.float32]:
    """The analytic signal's magnitude along the last axis. Padding keeps the two ends from mixing."""
    echoes = frame.astype(np.float32)
    echoes -= echoes.mean(axis=-1, keepdims=True)
    samples = echoes.shape[-1]
    padded = 256 * (samples // 256 + 2)
    quadrature = np.fft.irfft(-1j * np.fft.rfft(echoes, padded), padded)[..., :samples]
    return np.hypot(echoes, quadrature).astype(np.float32)
