"""Media of Gaussian scatterers, and what an exact measurement of them would give."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from analysis.ultrasound.frames import PHANTOM_ATTENUATION, SOUND_MM_PER_US


@dataclass(frozen=True)
class Medium:
    """`concentration_db` is re 1/cm³, and `attenuation` in dB/cm/MHz. The default is as bright as PHANTOM.

    With `spacing_mm`, the share `regularity` of the power is from scatterers that far apart in depth.
    """

    diameter_um: float = 100.0
    concentration_db: float = -35.0
    attenuation: float = 1.0
    spacing_mm: float | None = None
    regularity: float = 0.9


@dataclass(frozen=True)
class Layer:
    """What lies between the probe and the medium."""

    thickness_mm: float
    medium: Medium = Medium()


PHANTOM = Medium(diameter_um=22.0, concentration_db=0.0, attenuation=PHANTOM_ATTENUATION)


def backscatter(mhz: Any, diameter_um: Any, concentration_db: Any = 0.0) -> NDArray[np.floating[Any]]:
    """The backscatter coefficient in 1/(cm sr). The arguments broadcast."""
    wavenumber = mhz * (20 * np.pi / SOUND_MM_PER_US)
    radius_cm = diameter_um / 2e4
    ka_squared = (wavenumber * radius_cm) ** 2
    return np.asarray(
        ka_squared**2 * np.exp(-0.827 * ka_squared) * (radius_cm**2 / 9 * 10 ** (concentration_db / 10))
    )


def true_values(
    medium: Medium, band_mhz: tuple[float, float] = (3.0, 8.0), reference: Medium = PHANTOM
) -> dict[str, float]:
    """The seven parameters. MBF, SS and SI are against the reference, and SAS is NaN without a spacing."""
    mhz = np.linspace(*band_mhz, 201)
    own, other = (backscatter(mhz, each.diameter_um, each.concentration_db) for each in (medium, reference))
    slope, intercept = np.polyfit(mhz, 10 * np.log10(own / other), 1)
    return {
        "MBF": float(slope * mhz.mean() + intercept),
        "SS": float(slope),
        "SI": float(intercept),
        "ACE": medium.attenuation,
        "SAS": medium.spacing_mm or float("nan"),
        "ASD": medium.diameter_um,
        "AAC": medium.concentration_db,
    }
