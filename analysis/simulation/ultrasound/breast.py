"""A plane through a breast with a tumour: skin, fat, gland and muscle."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from analysis.simulation.ultrasound.echoes import Field, Scanner, Tissue, record, scatterers
from analysis.simulation.ultrasound.media import Medium
from analysis.ultrasound.frames import Frames

LINES, SAMPLES = 128, 1664
SKIN = Medium(diameter_um=70, concentration_db=-15, attenuation=1.6)
FAT = Medium(diameter_um=110, concentration_db=-35, attenuation=0.7)
GLAND = Medium(diameter_um=90, concentration_db=-19, attenuation=1.1)
MUSCLE = Medium(diameter_um=100, concentration_db=-31, attenuation=1.0)
SKIN_MM = 1.4
CORNERS = 48
LOBES = np.arange(2, 10)
# Tissue is drawn on a grid this fine, which is below the beam's width.
CELL_MM = 0.3


@dataclass(frozen=True)
class Tumour:
    """`anatomy` seeds its outline, its patches and the tissue around it, which are the same at each visit."""

    anatomy: int
    width_mm: float
    height_mm: float
    depth_mm: float
    medium: Medium
    # The standard deviation of concentration between its patches.
    patchiness_db: float


def scan_breast(
    tumour: Tumour, scanner: Scanner, *, frames: int = 1, seed: int = 0
) -> tuple[Frames, list[list[list[float]]]]:
    """Parallel planes, and the tumour's true outline on each as (across, depth) in mm."""
    random = np.random.default_rng(seed)
    recorded, outlines = [], []
    for plane in range(-(frames // 2), frames - frames // 2):
        anatomy = np.random.default_rng([tumour.anatomy, plane % frames])
        # The probe is never put back in quite the same place.
        centre = complex(LINES * scanner.line_spacing_mm / 2 + random.uniform(-1.5, 1.5), tumour.depth_mm)
        edge = _edge(tumour, anatomy) * (1 - 0.3 * abs(plane) / frames)
        recorded.append(record(_tissue(tumour, centre, edge, scanner, anatomy, random), scanner, random))
        outlines.append([[round(point.real, 2), round(point.imag, 2)] for point in (centre + edge).tolist()])
    return Frames(np.stack(recorded), scanner.acquisition), outlines


def _edge(tumour: Tumour, anatomy: np.random.Generator) -> np.ndarray:
    """Points around the centre as across + i depth, spanning the tumour's width and height."""
    angles = np.linspace(0, 2 * np.pi, CORNERS, endpoint=False)
    sizes, phases = anatomy.uniform(0.03, 0.16, len(LOBES)), anatomy.uniform(0, 2 * np.pi, len(LOBES))
    radius = 1 + np.cos(angles[:, None] * LOBES + phases) @ (sizes / np.sqrt(LOBES))
    across, down = radius * np.cos(angles), radius * np.sin(angles)
    return np.asarray(across / np.ptp(across) * tumour.width_mm + 1j * down / np.ptp(down) * tumour.height_mm)


def _tissue(
    tumour: Tumour,
    centre: complex,
    edge: np.ndarray,
    scanner: Scanner,
    anatomy: np.random.Generator,
    random: np.random.Generator,
) -> Tissue:
    step_mm = scanner.acquisition.sample_spacing_mm
    across = np.arange(LINES)[:, None] * scanner.line_spacing_mm - centre.real
    depth = np.arange(SAMPLES)[None] * step_mm

    def pattern(across_mm: float, depth_mm: float) -> Field:
        """Smooth noise of variance one, which moves with the tumour."""
        cells = ndimage.gaussian_filter(
            anatomy.standard_normal((160, 160)), np.array([across_mm, depth_mm]) / CELL_MM, mode="wrap"
        )
        columns = (cells / cells.std())[np.rint(across[:, 0] / CELL_MM).astype(int)]
        above, share = np.divmod(depth[0] / CELL_MM, 1)
        row = above.astype(int)
        return np.asarray(columns[:, row] * (1 - share) + columns[:, row + 1] * share, np.float32)

    offset = across + 1j * (depth - centre.imag)
    inside = np.abs(offset) < np.interp(np.angle(offset), np.angle(edge), np.abs(edge), period=2 * np.pi)
    wavy_depth = depth + 1.1 * pattern(3.5, 3)
    kinds = np.select([inside, depth < SKIN_MM, wavy_depth < 6.5, wavy_depth < 28.5], [0, 1, 2, 3], 4)
    media = (tumour.medium, SKIN, FAT, GLAND, MUSCLE)
    diameter, concentration, attenuation = (
        np.array([getattr(each, name) for each in media], np.float32)[kinds]
        for name in ("diameter_um", "concentration_db", "attenuation")
    )
    patches, strands = pattern(1.1, 0.9), pattern(1.6, 0.35)
    ligaments = 13 * np.exp(-((pattern(3.5, 1.2) / 0.16) ** 2))
    concentration += np.choose(
        kinds, [tumour.patchiness_db * patches, 0, ligaments, 3.5 * strands + 2 * patches, 5 * strands]
    )
    # Larger scatterers are rarer, so that a change of size alone leaves the brightness much as it is.
    swelling = np.where(inside, 1 + 0.06 * pattern(1.5, 1.5), 1)
    own, around = (scatterers(each, kinds.shape, step_mm, random) for each in (tumour.medium, GLAND))
    return Tissue(
        np.where(inside, own, around),
        diameter * swelling,
        concentration - 50 * np.log10(swelling),
        attenuation,
    )
