"""Raw echoes from a linear array, and the phantom that they are compared with."""

from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

SOUND_MM_PER_US = 1.54
PHANTOM_ATTENUATION = 0.786


@dataclass(frozen=True)
class Acquisition:
    """`probe`, `transmit_mhz` and `line_density` are None where the file does not hold them."""

    sampling_mhz: float
    line_spacing_mm: float
    probe: int | None = None
    transmit_mhz: float | None = None
    line_density: int | None = None

    @property
    def sample_spacing_mm(self) -> float:
        return SOUND_MM_PER_US / (2 * self.sampling_mhz)


@dataclass(frozen=True, eq=False)
class Frames:
    """`samples` is (frame, line, sample), in the file's own type. Sample 0 of line 0 is at (0, 0) mm."""

    samples: NDArray[Any]
    acquisition: Acquisition

    @property
    def size_mm(self) -> tuple[float, float]:
        """Width and depth."""
        _, lines, samples = self.samples.shape
        return lines * self.acquisition.line_spacing_mm, samples * self.acquisition.sample_spacing_mm


@dataclass(frozen=True, eq=False)
class Reference:
    """A phantom's frames, with its attenuation in dB/cm/MHz.

    `backscatter` is rows of (MHz, 1/(cm sr)). `band_mhz` is the probe's usable band; without it, the band is
    found from the phantom's own echoes.
    """

    frames: Frames
    attenuation: float = PHANTOM_ATTENUATION
    backscatter: tuple[tuple[float, float], ...] = ()
    band_mhz: tuple[float, float] | None = None
