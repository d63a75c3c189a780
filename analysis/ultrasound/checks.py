"""Refuse recordings and phantoms that would give wrong numbers."""

import math
from collections.abc import Sequence

import numpy as np

from analysis.errors import InputError
from analysis.ultrasound.frames import Acquisition, Frames, Reference
from analysis.ultrasound.scatterers import reference_backscatter_db
from analysis.ultrasound.spectra import Array, noise_floor
from analysis.ultrasound.windows import SURVEY_WINDOW, Windows, survey, windows_for

CLIPPED_SHARE = 0.001
# Whole numbers can tie for the extreme by chance, this many times.
CHANCE_TIES = 8
# The transmit pulse and the skin saturate many receivers this far down, at any useful gain.
FACE_MM = 2
ECHO_ABOVE_NOISE = 10**1.5
PLAUSIBLE_ATTENUATION = (0.0, 3.0)
# A field of the acquisition, its name, its unit, and the share by which it may differ.
MATCHED = (
    ("sampling_mhz", "sampling frequency", " MHz", 1e-3),
    ("probe", "probe", "", 0),
    ("transmit_mhz", "transmit frequency", " MHz", 1e-3),
    ("line_density", "line density", "", 0),
    ("line_spacing_mm", "line spacing", " mm", 1e-2),
)


def at_limits(frame: Array) -> Array:
    """Which samples sit at the frame's highest or lowest value."""
    low, high = frame.min(), frame.max()
    return ((frame == low) | (frame == high)) & (low < high)


def face_samples(acquisition: Acquisition) -> int:
    return round(FACE_MM / acquisition.sample_spacing_mm)


def first_sound_sample(*recordings: Frames) -> int:
    """The sample below any clipping at the probe's face, where blocks may start."""
    first = 0
    for frames in recordings:
        for frame in frames.samples:
            clipped = at_limits(frame)[:, : face_samples(frames.acquisition)]
            if np.count_nonzero(clipped) > CHANCE_TIES:
                first = max(first, int(np.flatnonzero(clipped.any(axis=0))[-1]) + 1)
    return first


def clipped_share(frame: Array, face: int, region: Array | None = None) -> float:
    """Of the samples below the first `face` of each line."""
    clipped = at_limits(frame)[:, face:]
    if region is not None:
        clipped = clipped[region[:, face:]]
    count = np.count_nonzero(clipped)
    return count / clipped.size if count > CHANCE_TIES else 0.0


def has_echoes(frame: Array) -> bool:
    """Echoes fade with depth, so a frame needs some in its upper half, or else half of its depth filled."""
    spectra = survey(frame[None])[1]
    # Rounding leaves a constant frame with a spectrum of its own, far below any echo.
    floor = np.maximum(noise_floor(spectra), 1e-12 * frame.mean(dtype=float) ** 2)
    echoes = spectra.max(axis=1) > ECHO_ABOVE_NOISE * floor
    return bool(echoes[: (len(echoes) + 1) // 2].mean() > 0.2 or echoes.mean() >= 0.5)


def check_frame(frame: Array, name: str, face: int, region: Array | None = None) -> bool:
    """Whether a few samples are clipped, too few to refuse the frame."""
    if frame.shape[1] < SURVEY_WINDOW:
        raise InputError(f"{name} is too shallow: its lines have only {frame.shape[1]} samples.")
    if not np.isfinite(frame).all():
        raise InputError(f"{name} holds samples that are not finite numbers.")
    clipped = clipped_share(frame, face, region)
    faults = []
    if clipped > CLIPPED_SHARE:
        faults.append(f"is clipped ({clipped:.1%} of its samples are at the limit: lower the gain)")
    if not has_echoes(frame):
        faults.append("has no echoes above the noise (check the probe's contact, and that this is raw RF)")
    if faults:
        raise InputError(f"{name} {' and '.join(faults)}.")
    return clipped > 0


def check_echoes(frames: Frames, masks: Array | None = None, *, name: str = "Frame") -> list[str]:
    """Notes on slight faults. With masks, only outlined frames count, and only clipping inside them."""
    clipped, face = 0, face_samples(frames.acquisition)
    for index, frame in enumerate(frames.samples):
        if masks is None or masks[index].any():
            region = None if masks is None else masks[index]
            clipped += check_frame(frame, f"{name} {index + 1}", face, region)
    if not clipped:
        return []
    return [f"A few samples, under {CLIPPED_SHARE:.1%}, are clipped in {clipped} of the frames."]


def check_reference(reference: Reference) -> Windows:
    """The band and blocks that a sound phantom gives."""
    low, high = PLAUSIBLE_ATTENUATION
    if not low <= reference.attenuation <= high:
        raise InputError(f"The phantom's attenuation must be from {low:g} to {high:g} dB/cm/MHz.")
    check_echoes(reference.frames, name="The phantom's frame")
    windows = windows_for(reference)
    reference_backscatter_db(reference.backscatter, windows.frequencies())
    return windows


def check_match(
    acquisition: Acquisition,
    shape: Sequence[int],
    reference_acquisition: Acquisition,
    reference_shape: Sequence[int],
) -> None:
    """Shapes end in the samples per line. A setting that either file lacks cannot be compared."""
    for field, name, unit, tolerance in MATCHED:
        ours, theirs = getattr(acquisition, field), getattr(reference_acquisition, field)
        if ours is not None and theirs is not None and not math.isclose(ours, theirs, rel_tol=tolerance):
            raise InputError(
                f"The phantom was recorded with other settings: its {name} is {theirs:g}{unit}, "
                f"and the recording's is {ours:g}{unit}."
            )
    if reference_shape[-1] < shape[-1]:
        spacing = acquisition.sample_spacing_mm
        raise InputError(
            f"The phantom is too shallow: its depth is {reference_shape[-1] * spacing:.1f} mm "
            f"({reference_shape[-1]} samples), and the recording's is {shape[-1] * spacing:.1f} mm "
            f"({shape[-1]} samples)."
        )
