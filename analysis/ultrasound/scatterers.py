"""The Gaussian form factor, σ = k⁴a⁶/9 · nγ² · exp(−0.827 k²a²), with lengths in cm."""

import numpy as np

from analysis.errors import InputError
from analysis.ultrasound.frames import SOUND_MM_PER_US
from analysis.ultrasound.spectra import Array

FORM_FACTOR_DB = 0.827 * 10 / np.log(10)
BEAD_RADIUS_CM = 11e-4


def wavenumber(mhz: Array) -> Array:
    return 2 * np.pi * mhz / (SOUND_MM_PER_US / 10)


def reference_backscatter_db(table: tuple[tuple[float, float], ...], mhz: Array) -> Array:
    """The phantom's 10·log10(9σ/k⁴): from its measured table, or else for 22 µm beads with nγ² = 1."""
    k = wavenumber(mhz)
    if not table:
        return 60 * np.log10(BEAD_RADIUS_CM) - FORM_FACTOR_DB * (k * BEAD_RADIUS_CM) ** 2
    rows = np.array(sorted(table), dtype=float)
    if not (np.isfinite(rows).all() and (rows > 0).all()):
        raise InputError("The backscatter table must hold positive numbers only.")
    if rows[0, 0] > mhz[0] or rows[-1, 0] < mhz[-1]:
        raise InputError(
            f"The backscatter table covers {rows[0, 0]:g}–{rows[-1, 0]:g} MHz, "
            f"and must cover the band, {mhz[0]:.2f}–{mhz[-1]:.2f} MHz."
        )
    # Backscatter is close to a power law, which is straight between logarithms.
    return 10 * np.interp(np.log10(mhz), *np.log10(rows).T) + 10 * np.log10(9 / k**4)


def size_and_concentration(slope: Array, intercept: Array) -> tuple[Array, Array]:
    """ASD in µm and AAC in dB from the line against k². Both are NaN where it does not fall."""
    radius = np.sqrt(np.where(slope < 0, -slope, np.nan) / FORM_FACTOR_DB)
    return 2e4 * radius, intercept - 60 * np.log10(radius)
