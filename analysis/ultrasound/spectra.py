"""Power spectra of windowed line segments, and the noise beneath them."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Array = NDArray[Any]
TINY = 1e-30
NOISE_PERCENTILE = 10
LINES_AT_ONCE = 512


def decibels(power: Array) -> Array:
    return 10 * np.log10(np.maximum(power, TINY))


def unit_scaled(lines: Array) -> tuple[NDArray[np.float32], float]:
    """The samples over their peak, and that peak, so that squares fit float32 in any unit."""
    peak = max(float(lines.max()), -float(lines.min())) or 1.0
    return (lines / peak).astype(np.float32), peak


def fourier_basis(length: int, cycles_per_sample: Array) -> Array:
    """Cosine columns, then sine columns. For a few frequencies, a product with these beats an FFT."""
    phase = 2 * np.pi * np.outer(np.arange(length), cycles_per_sample)
    return np.hstack([np.cos(phase), np.sin(phase)])


def periodogram_basis(window: int, cycles_per_sample: Array) -> NDArray[np.float32]:
    """Removes a segment's mean, tapers it and transforms it, in one product."""
    taper = np.hanning(window)
    basis = fourier_basis(window, cycles_per_sample) * (taper / np.linalg.norm(taper))[:, None]
    return (basis - basis.mean(axis=0)).astype(np.float32)


def power_of(segments: Array, basis: Array) -> Array:
    """(segment, frequency) from (segment, sample)."""
    parts = segments @ basis
    parts *= parts
    half = basis.shape[1] // 2
    return parts[:, :half] + parts[:, half:]


def mean_power(samples: Array, starts: Array, basis: Array) -> NDArray[np.float64]:
    """(start, frequency), averaged over every frame and line of `samples`."""
    total = np.zeros((len(starts), basis.shape[1] // 2))
    for frame in samples:
        for first in range(0, len(frame), LINES_AT_ONCE):
            lines, peak = unit_scaled(frame[first : first + LINES_AT_ONCE])
            segments = sliding_window_view(lines, len(basis), axis=1)
            for row, start in enumerate(starts):
                total[row] += power_of(segments[:, start], basis).sum(axis=0).astype(float) * peak**2
    return total / (samples.shape[0] * samples.shape[1])


def whole_spectrum(samples: Array, starts: Array, window: int) -> tuple[Array, Array]:
    """Cycles per sample up to the Nyquist limit, and `mean_power` at them."""
    cycles = np.arange(2, window // 2) / window
    return cycles, mean_power(samples, starts, periodogram_basis(window, cycles))


def noise_floor(spectra: Array) -> Array:
    """Noise is taken as white, so it shows wherever the probe is deaf."""
    return np.percentile(spectra, NOISE_PERCENTILE, axis=-1)


def thinned(starts: Array, every: int) -> Array:
    """A subset with both ends, for what changes slowly with depth."""
    return np.union1d(starts[::every], starts[-1:])


def noise_by_depth(samples: Array, starts: Array, window: int) -> Array:
    """Time-gain compensation amplifies noise too, so each depth has its own floor."""
    some = thinned(starts, 8)
    return np.interp(starts, some, noise_floor(whole_spectrum(samples, some, window)[1]))


def run_sums(values: Array, length: int) -> Array:
    """Sums of `length` neighbours along the first axis.

    Built by doubling, since differences of a cumulative sum lose a faint echo beside a bright one.
    """
    count = len(values) - length + 1
    total = np.zeros_like(values[:count])
    done = 0
    for bit in range(length.bit_length()):
        if bit:
            values = values[: -(1 << bit - 1)] + values[1 << bit - 1 :]
        if length >> bit & 1:
            total += values[done : done + count]
            done += 1 << bit
    return total
