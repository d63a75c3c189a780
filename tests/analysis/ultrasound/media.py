"""Media of known properties, made without any of the code under test.

Each scatterer is a Gaussian blob. Its echo is the second derivative of its own profile, transformed
numerically, so the form factor is not taken from the estimator's formula.
"""

from functools import lru_cache

import numpy as np

from analysis.ultrasound.frames import Acquisition, Frames, Reference

PAPER = Acquisition(40.0, 60 / 512)
MM_PER_SAMPLE = 1.54 / 80


def echo_amplitude(mhz, diameter_um, concentration_db=0.0):
    radius = diameter_um / 2e4
    # The blob's autocorrelation, of variance 2·width², has the volume of a sphere of that radius.
    width = (4 / 3 * np.pi * radius**3) ** (1 / 3) / np.sqrt(4 * np.pi)
    x = np.linspace(-8, 8, 201) * width
    profile = np.exp(-(x**2) / (2 * width**2))
    k = 2 * np.pi * mhz / 0.154
    shape = np.cos(2 * np.outer(k, x)) @ profile / profile.sum()
    return k**2 * radius**3 / 3 * shape * 10 ** (concentration_db / 20)


def medium(
    diameter_um=100, attenuation=1.0, concentration_db=0.0, *, spacing_mm=None, shape=(1, 128, 1040), seed=0
):
    random = np.random.default_rng(seed)
    samples = shape[2]
    strengths = random.standard_normal(shape)
    if spacing_mm:
        period = spacing_mm / MM_PER_SAMPLE
        phase = np.arange(samples) + random.uniform(0, period, (*shape[:2], 1))
        strengths = 0.05 * strengths + (phase % period < 1)
    return Frames(strengths @ _response(diameter_um, attenuation, concentration_db, samples), PAPER)


@lru_cache(maxsize=4)
def _response(diameter_um, attenuation, concentration_db, samples):
    """Row i is the echo of sample i, centred on it and cut off before it wraps round."""
    mhz = np.fft.rfftfreq(samples, 1 / 40)
    depth_cm = np.arange(samples) * MM_PER_SAMPLE / 10
    pulse = np.exp(-((mhz - 6.5) ** 2) / (2 * 2.0**2)) * echo_amplitude(mhz, diameter_um, concentration_db)
    response = np.empty((samples, samples))
    for row, depth in enumerate(depth_cm):
        echo = np.fft.irfft(pulse * 10 ** (-2 * attenuation * depth * mhz / 20), samples)
        response[row] = np.roll(echo, row) * (np.abs(np.arange(samples) - row) < samples // 2)
    return response


def phantom(shape=(2, 128, 1040), **options):
    return Reference(medium(22, 0.786, shape=shape, seed=99), **options)


def true_line(diameter_um, concentration_db=0.0):
    """MBF, SS and SI over 3–8 MHz."""
    mhz = np.linspace(3, 8, 101)
    ratio = echo_amplitude(mhz, diameter_um, concentration_db) / echo_amplitude(mhz, 22)
    slope, intercept = np.polyfit(mhz, 20 * np.log10(ratio), 1)
    return {"MBF": slope * 5.5 + intercept, "SS": slope, "SI": intercept}
