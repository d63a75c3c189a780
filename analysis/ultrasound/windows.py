"""The band and the blocks. Both follow from the phantom alone, so that visits can be compared."""

from dataclasses import dataclass

import numpy as np

from analysis.errors import InputError
from analysis.ultrasound.frames import SOUND_MM_PER_US, Acquisition, Frames, Reference
from analysis.ultrasound.spectra import Array, decibels, run_sums, whole_spectrum

STANDARD_BAND_MHZ = (3.0, 8.0)
STANDARD_CENTRE_MHZ = 6.5
BAND_EDGE_DB = 6
WAVELENGTHS = 10
OVERLAP = 0.94
INSIDE_SHARE = 0.95
FEWEST_FREQUENCIES = 6
LONGEST_WINDOW = 1024
SURVEY_WINDOW = 128


@dataclass(frozen=True)
class Windows:
    """A block is `samples` deep and `lines` wide. A row is all the blocks at one depth."""

    acquisition: Acquisition
    band_mhz: tuple[float, float]

    @property
    def mid_band_mhz(self) -> float:
        return sum(self.band_mhz) / 2

    @property
    def centre_mhz(self) -> float:
        return STANDARD_CENTRE_MHZ if self.band_mhz == STANDARD_BAND_MHZ else self.mid_band_mhz

    @property
    def size_mm(self) -> float:
        return WAVELENGTHS * SOUND_MM_PER_US / self.centre_mhz

    @property
    def samples(self) -> int:
        return round(self.size_mm / self.acquisition.sample_spacing_mm)

    @property
    def lines(self) -> int:
        return max(1, round(self.size_mm / self.acquisition.line_spacing_mm))

    @property
    def sample_step(self) -> int:
        return max(1, round(self.samples * (1 - OVERLAP)))

    @property
    def line_step(self) -> int:
        return max(1, round(self.lines * (1 - OVERLAP)))

    def frequencies(self, finer: int = 1) -> Array:
        """The band's bins in MHz, for a segment padded to a power of two at least twice its length."""
        points = finer << (2 * self.samples - 1).bit_length()
        mhz = np.fft.rfftfreq(points, 1 / self.acquisition.sampling_mhz)
        return mhz[(mhz >= self.band_mhz[0]) & (mhz <= self.band_mhz[1])]

    def starts(self, samples: int) -> Array:
        return np.arange(0, samples - self.samples + 1, self.sample_step)

    def depth_mm(self, samples: int) -> Array:
        return (self.starts(samples) + (self.samples - 1) / 2) * self.acquisition.sample_spacing_mm

    def across_mm(self, lines: int) -> Array:
        firsts = np.arange(0, lines - self.lines + 1, self.line_step)
        return (firsts + (self.lines - 1) / 2) * self.acquisition.line_spacing_mm

    def block_sums(self, by_line: Array) -> Array:
        return run_sums(by_line, self.lines)[:: self.line_step]

    def blocks_inside(self, mask: Array) -> Array:
        """(row, across) from a (line, sample) mask."""
        above = np.pad(mask, ((0, 0), (1, 0))).cumsum(axis=1, dtype=np.int32)
        starts = self.starts(mask.shape[1])
        inside = self.block_sums(above[:, starts + self.samples] - above[:, starts])
        return (inside >= INSIDE_SHARE * self.samples * self.lines).T

    def lines_under(self, blocks: Array) -> tuple[slice, slice]:
        """From the first to the last chosen block of a row: those blocks, and their lines."""
        first, last = np.flatnonzero(blocks)[[0, -1]]
        return slice(first, last + 1), slice(first * self.line_step, last * self.line_step + self.lines)


def survey(samples: Array) -> tuple[Array, Array]:
    """Cycles per sample, and the mean spectrum of each of a run of windows from top to bottom."""
    starts = np.arange(0, samples.shape[2] - SURVEY_WINDOW + 1, SURVEY_WINDOW)
    return whole_spectrum(samples, starts, SURVEY_WINDOW)


def find_band(phantom: Frames) -> tuple[float, float]:
    """The −6 dB band of the phantom's upper half, or the standard band if that holds its centre."""
    cycles, spectra = survey(phantom.samples[:1])
    mhz = cycles * phantom.acquisition.sampling_mhz
    level = decibels(spectra[: (len(spectra) + 1) // 2]).mean(axis=0)
    peak = level.argmax()
    edge = level[peak] - BAND_EDGE_DB
    if np.interp(STANDARD_CENTRE_MHZ, mhz, level) >= edge and mhz[-1] > STANDARD_BAND_MHZ[1]:
        return STANDARD_BAND_MHZ
    weak = np.flatnonzero(level < edge)
    low, high = weak[weak < peak].max(initial=-1) + 1, weak[weak > peak].min(initial=len(mhz)) - 1
    return round(float(mhz[low]), 1), round(float(mhz[high]), 1)


def windows_for(reference: Reference) -> Windows:
    acquisition = reference.frames.acquisition
    low, high = reference.band_mhz or find_band(reference.frames)
    band = f"The band {low:g}–{high:g} MHz"
    if not 0 < low < high < acquisition.sampling_mhz / 2:
        raise InputError(
            f"{band} must rise from above 0 to below half the sampling frequency, "
            f"{acquisition.sampling_mhz / 2:g} MHz."
        )
    windows = Windows(acquisition, (low, high))
    if windows.samples > LONGEST_WINDOW:
        raise InputError(
            f"{band} needs windows of {windows.samples} samples, and the limit is {LONGEST_WINDOW}. "
            "Check the sampling frequency."
        )
    if len(windows.frequencies()) < FEWEST_FREQUENCIES:
        raise InputError(f"{band} is too narrow to fit a spectrum to.")
    return windows
