"""RF lines: random scatterers, filtered by their size, the tissue above them and the scanner."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from analysis.simulation.ultrasound.media import PHANTOM, Layer, Medium, backscatter
from analysis.ultrasound.frames import Acquisition, Frames, Reference

Field = NDArray[np.floating[Any]]

# A line is filtered in half-overlapping pieces of two hops, each padded to leave room for the pulse.
HOP = 16
HOPS_PER_TRANSFORM = 8
# The phantom's echoes at the surface have about this root mean square, at a gain of 0 dB.
SURFACE_COUNTS = 500.0
FWHM_PER_SIGMA = 2.355
SPACING_JITTER = 0.01


@dataclass(frozen=True)
class Scanner:
    """By default it is ideal: independent lines of float32, without noise. A .rf file needs `digitised`.

    The default geometry is what the header of an Ultrasonix L14-5/38 implies at a line density of 256.
    """

    sampling_mhz: float = 40.0
    centre_mhz: float = 6.5
    # Between the frequencies where the pulse is 6 dB down.
    bandwidth_mhz: float = 5.0
    gain_db: float = 0.0
    time_gain_db_per_cm: float = 0.0
    focus_mm: float = 20.0
    # Gain at the focus, whose zone narrows as the frequency rises.
    focus_db: float = 4.0
    # The beam's width at half amplitude.
    beam_mm: float = 0.0
    # Root mean square of white noise, in counts, beside SURFACE_COUNTS.
    noise: float = 0.0
    # Rounded and clipped to int16.
    digitised: bool = False
    line_spacing_mm: float = 0.15
    probe: int | None = 2
    transmit_mhz: float | None = 10.0
    line_density: int | None = 256

    @property
    def acquisition(self) -> Acquisition:
        return Acquisition(
            self.sampling_mhz, self.line_spacing_mm, self.probe, self.transmit_mhz, self.line_density
        )

    def response(self, mhz: Field, depth_mm: Field) -> Field:
        """Amplitude gain at a frequency and depth."""
        pulse_db = -6 * (2 * (mhz - self.centre_mhz) / self.bandwidth_mhz) ** 2
        focus_db = self.focus_db / (1 + ((depth_mm - self.focus_mm) * mhz / 80) ** 2)
        return 10 ** ((self.gain_db + pulse_db + focus_db + self.time_gain_db_per_cm * depth_mm / 10) / 20)


@dataclass(frozen=True, eq=False)
class Tissue:
    """A Medium's properties at each (line, sample). `scatterers` has a variance of one."""

    scatterers: Field
    diameter_um: Field
    concentration_db: Field
    attenuation: Field


def simulate_frames(
    medium: Medium = PHANTOM,
    *,
    shape: tuple[int, int, int] = (1, 64, 1024),
    scanner: Scanner | None = None,
    layer: Layer | None = None,
    seed: int = 0,
) -> Frames:
    """Frames of a uniform medium, under `layer` if given. `shape` is (frames, lines, samples).

    For example `simulate_frames(Medium(diameter_um=80, attenuation=0.7), shape=(1, 64, 1024), seed=1)`, to be
    compared with `simulate_reference(shape=(4, 64, 1024))` and checked against `true_values(medium)`.
    """
    scanner, random = scanner or Scanner(), np.random.default_rng(seed)
    frames, lines, samples = shape
    step_mm = scanner.acquisition.sample_spacing_mm
    above = layer or Layer(0.0)
    is_above = np.arange(samples)[None] * step_mm < above.thickness_mm
    properties = [
        np.where(is_above, getattr(above.medium, name), getattr(medium, name))
        for name in ("diameter_um", "concentration_db", "attenuation")
    ]
    recorded = []
    for _ in range(frames):
        upper, lower = (
            scatterers(each, (lines, samples), step_mm, random) for each in (above.medium, medium)
        )
        recorded.append(record(Tissue(np.where(is_above, upper, lower), *properties), scanner, random))
    return Frames(np.stack(recorded), scanner.acquisition)


def simulate_reference(
    *, shape: tuple[int, int, int] = (4, 64, 1024), scanner: Scanner | None = None, seed: int = 1000
) -> Reference:
    """The phantom's frames, with no backscatter table or band."""
    return Reference(simulate_frames(PHANTOM, shape=shape, scanner=scanner, seed=seed), PHANTOM.attenuation)


def scatterers(medium: Medium, shape: tuple[int, int], step_mm: float, random: np.random.Generator) -> Field:
    """Strengths at each (line, sample), with a variance of one."""
    diffuse = random.standard_normal(shape, dtype=np.float32)
    if medium.spacing_mm is None:
        return diffuse
    lines, samples = shape
    period = medium.spacing_mm / step_mm
    count = int(samples / period) + 1
    places = np.arange(count) + random.random((lines, 1)) + random.normal(0, SPACING_JITTER, (lines, count))
    nearest = np.rint(places * period).astype(int)
    line, order = np.nonzero((nearest >= 0) & (nearest < samples))
    diffuse *= np.sqrt(1 - medium.regularity)
    diffuse[line, nearest[line, order]] += np.sqrt(medium.regularity * period)
    return diffuse


def record(tissue: Tissue, scanner: Scanner, random: np.random.Generator) -> NDArray[Any]:
    """One frame, (line, sample)."""
    strength = (tissue.scatterers * 10 ** (tissue.concentration_db / 20)).astype(np.float32)
    echoes = _through_beam(_filtered(strength, _transfer(tissue, scanner)), scanner)
    if scanner.noise:
        echoes += scanner.noise * random.standard_normal(echoes.shape, dtype=np.float32)
    if not scanner.digitised:
        return echoes
    limits = np.iinfo(np.int16)
    return np.rint(echoes).clip(limits.min, limits.max).astype(np.int16)


def _transfer(tissue: Tissue, scanner: Scanner) -> Field:
    """Amplitude gain from scatterer to sample, as (line, hop, frequency)."""
    samples, step_mm = tissue.scatterers.shape[1], scanner.acquisition.sample_spacing_mm
    centres = np.minimum(np.arange(0, samples + HOP, HOP), samples - 1)
    mhz = fft.rfftfreq(HOP * HOPS_PER_TRANSFORM, 1 / scanner.sampling_mhz).astype(np.float32)
    round_trip_db_per_mhz = 2 * np.cumsum(tissue.attenuation, axis=1)[:, centres, None] * step_mm / 10
    loss = np.exp((round_trip_db_per_mhz * -np.log(10) / 20).astype(np.float32) * mhz)
    scattering = np.sqrt(backscatter(mhz, tissue.diameter_um[:, centres, None].astype(np.float32)))
    surface = np.mean(backscatter(mhz, PHANTOM.diameter_um) * Scanner().response(mhz, np.zeros(1)) ** 2)
    gain = scanner.response(mhz, centres[:, None] * step_mm) * SURFACE_COUNTS / np.sqrt(surface)
    return np.asarray(loss * scattering * gain.astype(np.float32))


def _filtered(strength: Field, transfer: Field) -> Field:
    """Overlap and add, with each piece's own filter."""
    (lines, samples), hops, size = strength.shape, transfer.shape[1], HOP * HOPS_PER_TRANSFORM
    padded = np.pad(strength, ((0, 0), (HOP, hops * HOP - samples)))
    taper = np.hanning(2 * HOP + 1)[:-1].astype(np.float32)
    pieces = np.lib.stride_tricks.sliding_window_view(padded, 2 * HOP, axis=1)[:, ::HOP] * taper
    filtered = np.roll(fft.irfft(fft.rfft(pieces, size) * transfer), size // 2 - HOP, axis=-1)
    total = np.zeros((lines, hops + HOPS_PER_TRANSFORM, HOP), np.float32)
    for shift, part in enumerate(np.split(filtered, HOPS_PER_TRANSFORM, axis=-1)):
        total[:, shift : shift + hops] += part
    return total.reshape(lines, -1)[:, size // 2 : size // 2 + samples]


def _through_beam(echoes: Field, scanner: Scanner) -> Field:
    """Neighbouring lines share scatterers. Power is kept."""
    if not scanner.beam_mm:
        return echoes
    sigma = scanner.beam_mm / FWHM_PER_SIGMA / scanner.line_spacing_mm
    reach = int(np.ceil(3 * sigma))
    beam = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.asarray(ndimage.convolve1d(echoes, beam / np.linalg.norm(beam), axis=0, mode="mirror"))
