"""The 31 features and six maps of one recording."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from analysis.errors import InputError
from analysis.ultrasound.checks import (
    PLAUSIBLE_ATTENUATION,
    check_echoes,
    check_match,
    check_reference,
    first_sound_sample,
)
from analysis.ultrasound.fits import (
    NOISE_MARGIN_DB,
    Calibration,
    FrameFit,
    attenuation,
    calibrate,
    compensated_maps,
    fit_frame,
)
from analysis.ultrasound.frames import Frames, Reference
from analysis.ultrasound.maps import Maps
from analysis.ultrasound.parameters import FEATURES, MAPS, TEXTURES
from analysis.ultrasound.spacing import Spacing
from analysis.ultrasound.spectra import Array
from analysis.ultrasound.texture import pooled_textures
from analysis.ultrasound.windows import Windows

SHALLOWEST_MM = 10
REGULAR_PEAK = 0.4


@dataclass(frozen=True)
class Settings:
    """`overlying_attenuation` is that of the tissue above the region, in dB/cm/MHz."""

    overlying_attenuation: float = 1.0

    def __post_init__(self) -> None:
        low, high = PLAUSIBLE_ATTENUATION
        if not low <= self.overlying_attenuation <= high:
            raise InputError(f"The overlying attenuation must be from {low:g} to {high:g} dB/cm/MHz.")


DEFAULTS = Settings()


@dataclass(frozen=True, eq=False)
class Analysis:
    """`masked_share` of the blocks have no ASD or AAC. `spacing_peak` is the mean height of SAS's peak."""

    features: dict[str, float]
    notes: list[str]
    maps: Maps
    band_mhz: tuple[float, float]
    masked_share: float
    spacing_peak: float


def analyse(
    frames: Frames,
    reference: Reference,
    masks: Array | None = None,
    settings: Settings = DEFAULTS,
    progress: Callable[[float], object] | None = None,
) -> Analysis:
    """`masks` is (frame, line, sample), or None for whole frames. `progress` hears the share done."""
    shape = frames.samples.shape
    if masks is not None and masks.shape != shape:
        raise InputError(f"The mask has the shape {masks.shape}, and the frames {shape}.")
    masks = None if masks is None else masks.astype(bool, copy=False)
    notes = check_echoes(frames, masks)
    check_match(frames.acquisition, shape, reference.frames.acquisition, reference.frames.samples.shape)
    windows = check_reference(reference)
    first = first_sound_sample(frames, reference.frames)
    inside = find_blocks(shape, masks, windows, first)
    if first and (masks is None or masks[..., :first].any()):
        notes.append(
            f"The first {first * frames.acquisition.sample_spacing_mm:.1f} mm of the frames or of the "
            "phantom are clipped, so blocks there were left out."
        )
    calibration = calibrate(reference, windows, shape[2])
    fits = {index: fit_frame(frames.samples[index], blocks, calibration) for index, blocks in inside.items()}
    fits = {index: fit for index, fit in fits.items() if len(fit.rows)}
    if not any(deep_enough(fit.rows, windows) for fit in fits.values()):
        raise InputError(
            f"The echoes of the region or of the phantom are lost in noise at {band_text(windows)}: "
            f"attenuation needs {SHALLOWEST_MM} mm of depth that stands {NOISE_MARGIN_DB} dB above it."
        )
    ace = attenuation(list(fits.values()), calibration)
    maps = empty_maps(shape, windows)
    spacing = Spacing(calibration, np.unique(np.concatenate([fit.rows for fit in fits.values()])))
    peak_sum = 0.0
    for done, (index, fit) in enumerate(fits.items(), start=1):
        top_sample = 0 if masks is None else masks[index].any(axis=0).argmax()
        top_cm = top_sample * frames.acquisition.sample_spacing_mm / 10
        depth_cm = calibration.depth_cm[fit.rows]
        loss = settings.overlying_attenuation * top_cm + ace * (depth_cm - top_cm)
        found = compensated_maps(fit, 2 * (loss - reference.attenuation * depth_cm), calibration)
        found["SAS"], heights = spacing.measure(frames.samples[index], fit)
        peak_sum += float(np.nansum(heights, dtype=float))
        for name, values in found.items():
            maps.values[name][index][:, fit.rows] = values.T
        if progress:
            progress(done / len(fits))
    masked = 1 - float(np.isfinite(maps.values["ASD"]).sum() / np.isfinite(maps.values["MBF"]).sum())
    peak = peak_sum / max(1, int(np.isfinite(maps.values["SAS"]).sum()))
    notes += noise_notes(list(fits.values()), sum(blocks.sum() for blocks in inside.values()), calibration)
    notes += result_notes(ace, masked, peak, calibration)
    return Analysis(summarise(maps, ace), notes, maps, windows.band_mhz, masked, peak)


def deep_enough(rows: Array, windows: Windows) -> bool:
    """One step is allowed for where the blocks happen to fall."""
    samples = len(rows) * windows.sample_step + windows.samples
    return len(rows) > 1 and samples * windows.acquisition.sample_spacing_mm >= SHALLOWEST_MM


def find_blocks(
    shape: tuple[int, ...], masks: Array | None, windows: Windows, first: int = 0
) -> dict[int, Array]:
    """The (row, across) blocks inside the region from sample `first` down, for each frame that has any."""
    if masks is not None and not masks.any():
        raise InputError("The mask is empty: no frame has a region to measure.")
    if shape[1] < windows.lines:
        raise InputError(f"The frames are too narrow: a block needs {windows.lines} lines, not {shape[1]}.")
    if masks is None:
        inside = dict.fromkeys(range(shape[0]), windows.blocks_inside(np.ones(shape[1:], bool)))
    else:
        inside = {index: windows.blocks_inside(mask) for index, mask in enumerate(masks)}
    for blocks in inside.values():
        blocks[windows.starts(shape[2]) < first] = False
    if not any(deep_enough(np.flatnonzero(blocks.any(axis=1)), windows) for blocks in inside.values()):
        raise InputError(
            f"The region is too shallow to estimate attenuation: in at least one frame it must be "
            f"{SHALLOWEST_MM} mm deep where it is {windows.size_mm:.1f} mm wide or more."
        )
    return {index: blocks for index, blocks in inside.items() if blocks.any()}


def empty_maps(shape: tuple[int, ...], windows: Windows) -> Maps:
    across, depth = windows.across_mm(shape[1]), windows.depth_mm(shape[2])
    size = shape[0], len(across), len(depth)
    return Maps({name: np.full(size, np.nan, np.float32) for name in MAPS}, across, depth)


def finite_mean(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean(dtype=float)) if finite.size else np.nan


def summarise(maps: Maps, ace: float) -> dict[str, float]:
    found = {"ACE": ace}
    for name, values in maps.values.items():
        found[name] = finite_mean(values)
        for texture, value in zip(TEXTURES, pooled_textures(values), strict=True):
            found[f"{name}-{texture}"] = float(value)
    return {name: found[name] for name in FEATURES}


def band_text(windows: Windows) -> str:
    return "{:g}–{:g} MHz".format(*windows.band_mhz)


def noise_notes(fits: Sequence[FrameFit], outlined_blocks: int, calibration: Calibration) -> list[str]:
    notes = []
    clear = np.concatenate([fit.clear for fit in fits])
    blocks = np.concatenate([fit.valid.sum(axis=1) for fit in fits])
    if not clear.all():
        notes.append(
            f"Frequencies lost in noise were left out of the fits in "
            f"{blocks[~clear.all(axis=1)].sum() / blocks.sum():.1%} of the blocks: "
            f"{runs_text(calibration.mhz, ~clear.min(axis=0))} MHz."
        )
    if not clear.any(axis=0).all():
        notes.append(
            f"No block could use {runs_text(calibration.mhz, ~clear.max(axis=0))} MHz, so MBF, SS and SI "
            "describe a narrower band than at a visit with less noise."
        )
    if lost := outlined_blocks - blocks.sum():
        notes.append(f"{lost / outlined_blocks:.1%} of the blocks were lost in noise and left out.")
    return notes


def runs_text(mhz: Array, chosen: Array) -> str:
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).reshape(-1, 2)
    return ", ".join(
        f"{mhz[first]:.1f}" + (f"–{mhz[end - 1]:.1f}" if end - first > 1 else "") for first, end in edges
    )


def result_notes(ace: float, masked: float, peak: float, calibration: Calibration) -> list[str]:
    windows, (low, high) = calibration.windows, PLAUSIBLE_ATTENUATION
    notes = []
    if not low <= ace <= high:
        notes.append(
            f"ACE is {ace:.2f} dB/cm/MHz, outside the plausible {low:g}–{high:g}, so MBF, SS, ASD and AAC "
            "are in doubt too. Check the outline, and that the phantom had the same gain and focus."
        )
    if masked:
        notes.append(f"ASD and AAC are undefined in {masked:.1%} of the blocks, which were masked.")
    if peak < REGULAR_PEAK:
        notes.append(f"The scatterers show little regular spacing (peak {peak:.2f}), so SAS says little.")
    if not calibration.reference.backscatter:
        notes.append("AAC is relative to the phantom, which has no measured backscatter table.")
    return [*notes, f"The band is {band_text(windows)}, with MBF at {windows.mid_band_mhz:g} MHz."]
