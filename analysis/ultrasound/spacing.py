"""Spacing among scatterers, from the ripple in autoregressive spectra."""

from functools import lru_cache

import numpy as np
from scipy.interpolate import make_interp_spline

from analysis.ultrasound.fits import Calibration, FrameFit
from analysis.ultrasound.frames import SOUND_MM_PER_US
from analysis.ultrasound.spectra import TINY, Array, fourier_basis, power_of, thinned, unit_scaled
from analysis.ultrasound.windows import STANDARD_CENTRE_MHZ

# At the standard centre frequency. The range scales with the wavelength, as the window does.
SPACINGS_MM = (0.3, 1.2)
FINER = 4
PHANTOM_LINES = 512
SEGMENTS_AT_ONCE = 512


def reflections(segments: Array, order: int) -> Array:
    """Burg's (stage, segment) reflection coefficients for (sample, segment) columns, in float32."""
    forward = segments - segments.mean(axis=0)
    forward /= np.maximum(np.abs(forward).max(axis=0), TINY)
    backward = forward.copy()
    scratch = np.empty((2, *forward.shape), np.float32)
    found = np.empty((order, forward.shape[1]), np.float32)
    energy, trusted = np.zeros_like(found[0]), np.ones_like(found[0])
    for kappa in found:
        forward, backward = forward[1:], backward[:-1]
        # The recursion for the energy cancels digits, so sum afresh once it has fallen a hundredfold.
        if (energy < trusted).any():
            energy = np.einsum("ij,ij->j", forward, forward) + np.einsum("ij,ij->j", backward, backward)
            trusted = energy / 100
        np.divide(-2 * np.einsum("ij,ij->j", forward, backward), energy + TINY, out=kappa)
        to_forward = np.multiply(backward, kappa, out=scratch[0, : len(forward)])
        backward += np.multiply(forward, kappa, out=scratch[1, : len(forward)])
        forward += to_forward
        energy = (1 - kappa * kappa) * energy - forward[0] ** 2 - backward[-1] ** 2
    return found


def burg(segments: Array, order: int) -> Array:
    """(order + 1, segment) prediction polynomials. Their terms nearly cancel in band, hence float64."""
    polynomial = np.zeros((order + 1, segments.shape[1]))
    polynomial[0] = 1
    for stage, kappa in enumerate(reflections(segments, order).astype(float), start=1):
        polynomial[1 : stage + 1] += kappa * polynomial[stage - 1 :: -1]
    return polynomial


@lru_cache(maxsize=16)
def correlation_bases(bins: int, last_lag: int) -> tuple[Array, Array]:
    """One product removes a straight line and transforms; the other turns that power into lags."""
    points = (bins + last_lag) | 1
    cycles = np.arange(1, points // 2 + 1) / points
    trend = np.linalg.qr(np.vander(np.arange(bins), 2))[0]
    forward = fourier_basis(bins, cycles)
    back = np.cos(2 * np.pi * np.outer(cycles, np.arange(last_lag + 1)))
    return (forward - trend @ (trend.T @ forward)).astype(np.float32), back.astype(np.float32)


def strongest_period(ripple: Array, shortest: float, longest: float) -> tuple[Array, Array]:
    """For each (block, bin) row, the lag and height of the autocorrelation's highest peak, or NaN."""
    first = int(np.ceil(shortest))
    last = max(first, int(longest))
    forward, back = correlation_bases(ripple.shape[1], last + 1)
    correlation = power_of(ripple, forward) @ back
    correlation /= correlation[:, :1] + TINY
    left, middle, right = (correlation[:, first + shift : last + 1 + shift] for shift in (-1, 0, 1))
    peaks = middle * ((middle > left) & (middle >= right))
    best = np.arange(len(peaks)), peaks.argmax(axis=1)
    # Lags past the band's width correlate by rounding alone.
    height = np.where(peaks[best] > 1e-4, peaks[best], np.nan)
    offset = (left[best] - right[best]) / (2 * (left[best] - 2 * height + right[best]))
    return first + best[1] + offset, height


class Spacing:
    """Measures SAS against one phantom."""

    def __init__(self, calibration: Calibration, rows: Array) -> None:
        """`rows` are all those that will be measured, in order."""
        self.calibration, self.windows = calibration, calibration.windows
        self.mhz = self.windows.frequencies(FINER)
        self.order = self.windows.samples // 2
        self.basis = fourier_basis(self.order + 1, self.mhz / self.windows.acquisition.sampling_mhz)
        # A phantom has no ripple of its own, so a sample of its lines and depths gives its mean.
        phantom = calibration.reference.frames.samples
        count = phantom.shape[0] * phantom.shape[1]
        chosen = np.linspace(0, count - 1, min(count, PHANTOM_LINES)).astype(int)
        columns = unit_scaled(phantom[np.divmod(chosen, phantom.shape[1])])[0].T.copy()
        some = thinned(rows, 4)
        levels = [self.log_spectra(self.segments(columns, row)).mean(axis=0) for row in some]
        self.phantom_level = make_interp_spline(some, levels, k=1)

    def segments(self, columns: Array, row: int) -> Array:
        start = self.calibration.starts[row]
        return columns[start : start + self.windows.samples]

    def log_spectra(self, segments: Array) -> Array:
        """(segment, bin). The model's gain and the logarithm's base drop out of the autocorrelation."""
        power = power_of(burg(segments, self.order).T, self.basis)
        return -np.log(power.astype(np.float32) + TINY)

    def measure(self, frame: Array, fit: FrameFit) -> tuple[Array, Array]:
        """SAS in mm and the height of its peak, each (row, across)."""
        columns = unit_scaled(frame)[0].T.copy()
        found = np.full((2, *fit.valid.shape), np.nan, np.float32)
        # Narrow regions go several rows at a time, or the loop over stages would cost more than its sums.
        together = max(1, SEGMENTS_AT_ONCE // (fit.valid.sum(axis=1).max() * self.windows.line_step + 1))
        for first in range(0, len(fit.rows), together):
            batch = range(first, min(first + together, len(fit.rows)))
            spans = [self.windows.lines_under(fit.valid[index]) for index in batch]
            parts = [
                self.segments(columns, fit.rows[index])[:, under]
                for index, (_, under) in zip(batch, spans, strict=True)
            ]
            ends = np.cumsum([part.shape[1] for part in parts])
            levels = np.split(self.log_spectra(np.hstack(parts)), ends[:-1])
            for index, (blocks, _), level in zip(batch, spans, levels, strict=True):
                found[:, index, blocks] = self.measure_row(level, fit.rows[index], fit.clear[index])
        found[:, ~fit.valid] = np.nan
        return found[0], found[1]

    def measure_row(self, levels: Array, row: int, clear: Array) -> tuple[Array, Array]:
        step = self.mhz[1] - self.mhz[0]
        low, high = self.calibration.mhz[clear][[0, -1]]
        bins = slice(*np.searchsorted(self.mhz, [low - (FINER - 0.5) * step, high + (FINER - 0.5) * step]))
        ripple = self.windows.block_sums(levels - self.phantom_level(row).astype(np.float32))
        mm_by_lag = SOUND_MM_PER_US / (2 * step)
        closest, widest = np.multiply(SPACINGS_MM, STANDARD_CENTRE_MHZ / self.windows.centre_mhz)
        lag, height = strongest_period(ripple[:, bins], mm_by_lag / widest, mm_by_lag / closest)
        return mm_by_lag / lag, height
