"""`trialweb ultrasound`: parametric maps and features from one recording and its phantom."""

import math
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import msgspec

from analysis.errors import InputError
from analysis.tables.writing import write_csv
from analysis.ultrasound.analyse import DEFAULTS, Analysis, Settings, analyse
from analysis.ultrasound.backscatter_table import read_backscatter
from analysis.ultrasound.files import read_frames
from analysis.ultrasound.frames import PHANTOM_ATTENUATION, Frames, Reference
from analysis.ultrasound.mask_files import read_masks
from analysis.ultrasound.overlays import overlays
from analysis.ultrasound.parameters import FEATURES, MEANS, UNITS
from trialweb.commands.folders import drafts_for

RUN_FILE = "run.json"
MAX_RUN_BYTES = 2**16


class Run(msgspec.Struct):
    """What a later visit needs to tell a change in the tumour from a change of method."""

    band_mhz: tuple[float, float]
    sampling_mhz: float
    line_spacing_mm: float
    overlying_attenuation: float
    has_backscatter_table: bool
    has_mask: bool
    features: dict[str, float | None]
    format: Literal[1] = 1


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("rf", type=Path, metavar="RF", help="the frames: .rf, .mha, .mat, .npy or .npz")
    add("--reference", required=True, type=Path, metavar="RF", help="a phantom, at the same settings")
    add("--mask", type=Path, metavar="FILE", help="the tumour, on the RF grid (default: the whole frame)")
    add("--out", required=True, type=Path, metavar="DIR", help="a new or empty folder")
    add("--baseline", type=Path, metavar="DIR", help="an earlier run's folder, to write the changes from")
    add = parser.add_argument_group("what a file does not say").add_argument
    add("--sampling-mhz", type=float, metavar="MHZ", help="the sampling frequency")
    add("--width-mm", type=float, metavar="MM", help="the frame's width")
    add("--reference-width-mm", type=float, metavar="MM", help="the same for the phantom, if it differs")
    for prefix, whose in (("", "frames'"), ("reference-", "phantom's"), ("mask-", "mask's")):
        add(f"--{prefix}variable", metavar="NAME", help=f"the {whose} variable in a .mat or .npz file")
        add(f"--{prefix}axes", metavar="ORDER", help=f"the {whose} axis order, such as sample,line,frame")
    add = parser.add_argument_group("the method").add_argument
    for name, default, whose in (
        ("phantom", PHANTOM_ATTENUATION, "the phantom"),
        ("overlying", DEFAULTS.overlying_attenuation, "the tissue above the mask"),
    ):
        about = f"of {whose}, in dB/cm/MHz (default: %(default)s)"
        add(f"--{name}-attenuation", type=float, default=default, metavar="DB", help=about)
    add("--backscatter", type=Path, metavar="TABLE", help="the phantom's: frequency_mhz, backscatter")
    add("--band", type=float, nargs=2, metavar=("LOW", "HIGH"), help="in MHz (default: from the phantom)")


def run(options: Namespace) -> None:
    settings = Settings(overlying_attenuation=options.overlying_attenuation)
    baseline = _read_run(options.baseline) if options.baseline else None
    with drafts_for(options.out) as drafts:
        frames, reference, masks = _read_frames(options), _read_reference(options), None
        if options.mask:
            with _about(options.mask):
                shape = frames.samples.shape
                masks = read_masks(
                    options.mask, shape, variable=options.mask_variable, axes=options.mask_axes
                )
        result = analyse(frames, reference, masks, settings, _show_progress if sys.stderr.isatty() else None)
        this = _describe(options, frames, result)
        if baseline:
            write_csv(drafts / "changes.csv", FEATURES, [_changes(baseline, this)])
        (drafts / RUN_FILE).write_bytes(msgspec.json.format(msgspec.json.encode(this)))
        _write_results(drafts, frames, result)
    for name in MEANS:
        value = result.features[name]
        print(f"{name:<4}{'undefined':>9}" if math.isnan(value) else f"{name:<4}{value:9.3f} {UNITS[name]}")
    print(*(f"Note: {note}" for note in result.notes), sep="\n")
    print(f"Wrote the maps, the features{' and their changes' if baseline else ''} to {options.out}.")


@contextmanager
def _about(path: Path) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def _read_frames(options: Namespace) -> Frames:
    with _about(options.rf):
        return read_frames(
            options.rf,
            sampling_mhz=options.sampling_mhz,
            width_mm=options.width_mm,
            variable=options.variable,
            axes=options.axes,
        )


def _read_reference(options: Namespace) -> Reference:
    # A file of another format has an axis order of its own.
    is_alike = options.reference.suffix.lower() == options.rf.suffix.lower()
    with _about(options.reference):
        frames = read_frames(
            options.reference,
            sampling_mhz=options.sampling_mhz,
            width_mm=options.width_mm if options.reference_width_mm is None else options.reference_width_mm,
            variable=options.reference_variable or (options.variable if is_alike else None),
            axes=options.reference_axes or (options.axes if is_alike else None),
        )
    table = read_backscatter(options.backscatter) if options.backscatter else ()
    band = (options.band[0], options.band[1]) if options.band else None
    return Reference(frames, options.phantom_attenuation, table, band)


def _show_progress(share: float) -> None:
    print(f"{share:.0%}", end="\r", file=sys.stderr)


def _describe(options: Namespace, frames: Frames, result: Analysis) -> Run:
    return Run(
        band_mhz=(float(result.band_mhz[0]), float(result.band_mhz[1])),
        sampling_mhz=frames.acquisition.sampling_mhz,
        line_spacing_mm=frames.acquisition.line_spacing_mm,
        overlying_attenuation=options.overlying_attenuation,
        has_backscatter_table=bool(options.backscatter),
        has_mask=bool(options.mask),
        features={
            name: None if math.isnan(value) else float(value) for name, value in result.features.items()
        },
    )


def _read_run(folder: Path) -> Run:
    try:
        with (folder / RUN_FILE).open("rb") as file:
            return msgspec.json.decode(file.read(MAX_RUN_BYTES), type=Run)
    except (OSError, ValueError, RecursionError, msgspec.DecodeError):
        raise InputError(f"{folder} has no readable {RUN_FILE}. Give --baseline an earlier --out.") from None


def _changes(baseline: Run, this: Run) -> dict[str, float]:
    if difference := _difference(baseline, this):
        raise InputError(f"The baseline cannot be compared with this run: {difference}.")
    pairs = {name: (baseline.features.get(name), this.features[name]) for name in FEATURES}
    return {name: now - then for name, (then, now) in pairs.items() if then is not None and now is not None}


def _difference(baseline: Run, this: Run) -> str | None:
    if baseline.band_mhz != this.band_mhz:
        return "its band was {0:g}–{1:g} MHz. Give --band {0} {1}".format(*baseline.band_mhz)
    if baseline.overlying_attenuation != this.overlying_attenuation:
        return f"it had --overlying-attenuation {baseline.overlying_attenuation:g}"
    if baseline.has_backscatter_table != this.has_backscatter_table:
        return "only one of the two has a --backscatter table"
    if baseline.has_mask != this.has_mask:
        return "only one of the two has a --mask"
    if not math.isclose(baseline.sampling_mhz, this.sampling_mhz, rel_tol=1e-3):
        return f"it was sampled at {baseline.sampling_mhz:g} MHz, and textures depend on that"
    if not math.isclose(baseline.line_spacing_mm, this.line_spacing_mm, rel_tol=1e-2):
        return f"its lines were {baseline.line_spacing_mm:g} mm apart, and textures depend on that"
    return None


def _write_results(folder: Path, frames: Frames, result: Analysis) -> None:
    write_csv(folder / "features.csv", FEATURES, [result.features])
    (folder / "notes.txt").write_text("".join(f"{note}\n" for note in result.notes), encoding="utf-8")
    (folder / "maps.npz").write_bytes(result.maps.to_bytes())
    for name, index, picture in overlays(frames, result.maps):
        picture.save(folder / f"{name}-{index + 1:03}.png", compress_level=1)
