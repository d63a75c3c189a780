"""From a frame's spectra over the phantom's to ACE, MBF, SS, SI, ASD and AAC.

Every fit is linear in the spectrum. So blocks are fitted before the attenuation is known and compensated
afterwards, and no frame's spectra need be kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.special import digamma

from analysis.ultrasound import spectra
from analysis.ultrasound.frames import Reference
from analysis.ultrasound.scatterers import reference_backscatter_db, size_and_concentration, wavenumber
from analysis.ultrasound.spectra import Array, decibels
from analysis.ultrasound.windows import Windows

NOISE_MARGIN_DB = 10
# A row needs this share of the band clear of noise, and a frequency this share of the rows.
CLEAR_BAND_SHARE = 1 / 3
CLEAR_ROW_SHARE = 1 / 4


@dataclass(frozen=True, eq=False)
class Calibration:
    """The phantom at each row of blocks. `level_db` and `clear` are (row, frequency)."""

    reference: Reference
    windows: Windows
    starts: Array
    depth_cm: Array
    mhz: Array
    basis: Array
    level_db: Array
    clear: Array


@dataclass(frozen=True, eq=False)
class FrameFit:
    """One frame before compensation, cut to the `rows` that hold blocks above the noise.

    `valid` is (row, across), and `coefficients` adds the four of `fit_weights`. `ratio_db`, the region's
    mean spectrum over the phantom's, and `clear` are (row, frequency).
    """

    rows: Array
    valid: Array
    coefficients: Array
    ratio_db: Array
    clear: Array


def above_noise(power: Array, noise: Array) -> Array:
    return decibels(power) > decibels(noise)[:, None] + NOISE_MARGIN_DB


def calibrate(reference: Reference, windows: Windows, samples: int) -> Calibration:
    phantom, starts, mhz = reference.frames.samples, windows.starts(samples), windows.frequencies()
    basis = spectra.periodogram_basis(windows.samples, mhz / windows.acquisition.sampling_mhz)
    power = spectra.mean_power(phantom, starts, basis)
    clear = above_noise(power, spectra.noise_by_depth(phantom, starts, windows.samples))
    depth_cm = windows.depth_mm(samples) / 10
    return Calibration(reference, windows, starts, depth_cm, mhz, basis, decibels(power), clear)


def line_weights(x: Array, used: Array) -> list[Array]:
    """What to multiply the values by for the least-squares slope and intercept over the used ones."""
    share = used / used.sum(axis=-1, keepdims=True)
    mean = (share * x).sum(axis=-1, keepdims=True)
    slope = share * (x - mean) / (share * (x - mean) ** 2).sum(axis=-1, keepdims=True)
    return [slope, share - mean * slope]


def fit_weights(mhz: Array, clear: Array) -> Array:
    """(row, frequency, 4): slope and intercept against frequency, then against k²."""
    return np.stack([*line_weights(mhz, clear), *line_weights(wavenumber(mhz) ** 2, clear)], axis=-1)


def usable(clear: Array) -> Array:
    """Leave out frequencies that are seldom clear, and rows with too few. One row holds all the rest."""
    fewest = max(3, CLEAR_BAND_SHARE * clear.shape[1])
    clear = clear & (clear.sum(axis=1, keepdims=True) >= fewest)
    clear &= clear.sum(axis=0) >= CLEAR_ROW_SHARE * clear.any(axis=1).sum()
    clear &= clear[clear.sum(axis=1).argmax()].copy()
    return clear & (clear.sum(axis=1, keepdims=True) >= fewest)


def leakage_db(level_db: Array, used: Array, calibration: Calibration) -> Array:
    """How far the taper's blur lifts a sloping (row, frequency) spectrum.

    A blur of variance v adds v/2·(L″ + L′²) to a log spectrum L, here a parabola through each row. Tissue
    slopes otherwise than the phantom, so the lift does not cancel, and would read as smaller scatterers.
    """
    windows = calibration.windows
    variance = (windows.acquisition.sampling_mhz / (windows.samples - 1)) ** 2 / 3
    mhz, nepers_per_db = calibration.mhz - windows.mid_band_mhz, np.log(10) / 10
    design = np.vander(mhz, 3)
    weighted = design.T * used[:, None]
    parabolas = np.linalg.solve(weighted @ design, weighted @ level_db[..., None]) * nepers_per_db
    curvature, slope = 2 * parabolas[:, 0], parabolas[:, 1]
    return variance / 2 * (curvature + (slope + curvature * mhz) ** 2) / nepers_per_db


def speckle_db(lines: int) -> float:
    """How far the logarithm of a mean over independent lines falls short, on average.

    Correlated lines fall further, so adding this never overshoots.
    """
    return float(10 * np.log10(np.e) * (np.log(lines) - digamma(lines)))


def fit_frame(frame: Array, inside: Array, calibration: Calibration) -> FrameFit:
    """`frame` is (line, sample), and `inside` (row, across) chooses at least one block."""
    windows, rows = calibration.windows, np.flatnonzero(inside.any(axis=1))
    starts, valid = calibration.starts[rows], inside[rows]
    lines, peak = spectra.unit_scaled(frame)
    segments = sliding_window_view(lines, windows.samples, axis=1)
    block_db = np.zeros((*valid.shape, len(calibration.mhz)), np.float32)
    power = np.zeros((len(rows), len(calibration.mhz)))
    for row, start in enumerate(starts):
        blocks, under = windows.lines_under(valid[row])
        sums = windows.block_sums(spectra.power_of(segments[under, start], calibration.basis))
        power[row] = valid[row, blocks].astype(np.float32) @ sums / valid[row].sum()
        valid[row, blocks] &= sums[:, 0] > 0  # dead lines and padding have no spectrum
        block_db[row, blocks] = decibels(sums)
    scale = peak**2 / windows.lines
    _, under = windows.lines_under(inside.max(axis=0))
    noise = spectra.noise_by_depth(frame[None, under], starts, windows.samples)
    clear = usable(above_noise(power * scale, noise) & calibration.clear[rows])
    kept = clear.max(axis=1)
    used = clear | ~kept[:, None]  # rows that are lost still need a fit that can be solved
    level_db, phantom_db = decibels(power), calibration.level_db[rows]
    lift_db = leakage_db(level_db, used, calibration) - leakage_db(phantom_db, used, calibration)
    offset_db = 10 * np.log10(scale) - phantom_db - lift_db
    block_db += (offset_db[:, None] + speckle_db(windows.lines)).astype(np.float32)
    weights = fit_weights(calibration.mhz, used).astype(np.float32)
    ratio_db = level_db + offset_db
    return FrameFit(rows[kept], valid[kept], (block_db @ weights)[kept], ratio_db[kept], clear[kept])


def attenuation(fits: Sequence[FrameFit], calibration: Calibration) -> float:
    """ACE, from the fall with depth at each frequency.

    Each frame has its own level, so a bright shallow slice beside a dark deep one is not read as loss.
    """
    fall = spread = 0.0
    for fit in fits:
        weight = fit.clear * fit.valid.sum(axis=1, keepdims=True)
        depth = calibration.depth_cm[fit.rows, None]
        centred = depth - (weight * depth).sum(axis=0) / np.maximum(weight.sum(axis=0), 1)
        fall += (weight * centred * fit.ratio_db).sum(axis=0) @ calibration.mhz
        spread += (weight * centred**2).sum(axis=0) @ calibration.mhz**2
    return float(calibration.reference.attenuation - fall / (2 * spread))


def compensated_maps(fit: FrameFit, loss_db_per_mhz: Array, calibration: Calibration) -> dict[str, Array]:
    """Five (row, across) maps, given each row's round-trip loss beyond the phantom's."""
    mhz = calibration.mhz
    weights = fit_weights(mhz, fit.clear)
    # What is added to the ratio before each of the four fits: (row, frequency, 4).
    beads_db = reference_backscatter_db(calibration.reference.backscatter, mhz)
    added = np.outer(loss_db_per_mhz, mhz)[..., None] + np.outer(beads_db, [0, 0, 1, 1])
    # A line through part of a curved spectrum differs from the line through all of it, which would pass
    # for a change with depth. The rows that hold every frequency show by how much.
    full = (fit.clear == fit.clear.any(axis=0)).all(axis=1)
    typical = (fit.ratio_db[..., None] + added)[full].mean(axis=0)
    shift = (weights * added + (weights[full.argmax()] - weights) * typical).sum(axis=1)
    fitted = np.where(fit.valid[..., None], fit.coefficients + shift[:, None], np.nan)
    slope, intercept, *against_k2 = np.moveaxis(fitted, -1, 0)
    size, concentration = size_and_concentration(*against_k2)
    mid_band = intercept + slope * calibration.windows.mid_band_mhz
    return {"MBF": mid_band, "SS": slope, "SI": intercept, "ASD": size, "AAC": concentration}
