"""`trialweb segment`: one 3D mask for each line in a table."""

import argparse
import os
import re
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.imaging.files import read_volume
from analysis.imaging.nifti_writer import write_nifti
from analysis.imaging.volume import Geometry, Volume
from analysis.segmentation import DEFAULT_METHOD, METHODS, Outline, outline_lesion, place_marking
from analysis.tables.reading import Row, read_table

LONG_AXIS = ("x1", "y1", "z1", "x2", "y2", "z2")
SHORT_AXIS = ("x3", "y3", "z3", "x4", "y4", "z4")
LONGEST_ID_BYTES = 200
SAFE_ID = re.compile(r"\w[\w .+#()-]*")
WINDOWS_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d) *(\.|$)", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Prompt:
    row: Row
    file_name: str
    image: Path
    long_axis: NDArray[np.float64]
    short_axis: NDArray[np.float64] | None


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "prompts",
        type=Path,
        metavar="PROMPTS.csv",
        help="columns id, image, and the long axis's ends in LPS mm: x1, y1, z1, x2, y2, z2. "
        "x3 ... z4 may give the short axis",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder for <id>.nii.gz")
    parser.add_argument("--method", choices=METHODS, default=DEFAULT_METHOD, help="default: %(default)s")


def run(options: argparse.Namespace) -> None:
    prompts = _read_prompts(options.prompts)
    _check_destinations(prompts, options.out)
    by_image = defaultdict(list)
    for prompt in prompts:
        by_image[prompt.image].append(prompt)
    masks: dict[str, tuple[Outline, Geometry]] = {}
    for group in by_image.values():
        masks |= _segment_image(group, options.method)
    _write_all(masks, options.out)
    print(f"Wrote {len(masks)} {'mask' if len(masks) == 1 else 'masks'} to {options.out}")
    for prompt in prompts:
        if doubts := masks[prompt.file_name][0].doubts:
            print(f"Review {prompt.file_name}: {' '.join(doubts)}")


def _read_prompts(path: Path) -> list[Prompt]:
    table = read_table(path, required=["id", "image", *LONG_AXIS], optional=SHORT_AXIS)
    if not table.rows:
        raise InputError(f"{path.name} has no rows under its header.")
    return [_prompt(row) for row in table.rows]


def _prompt(row: Row) -> Prompt:
    file_name, image = _file_name(row), row.path("image")
    with _blaming(row, "image"):
        if not image.is_file():
            raise InputError(f"There is no file {image}.")
    has_short_axis = any(row.decimal(column) is not None for column in SHORT_AXIS)
    short_axis = _line(row, SHORT_AXIS) if has_short_axis else None
    return Prompt(row, file_name, image.resolve(), _line(row, LONG_AXIS), short_axis)


def _file_name(row: Row) -> str:
    name = unicodedata.normalize("NFC", row.text("id"))
    if not name:
        raise row.error("id", "The id is blank.")
    if len(name.encode()) > LONGEST_ID_BYTES:
        raise row.error("id", f"The id is too long for a file name: the limit is {LONGEST_ID_BYTES} bytes.")
    if WINDOWS_DEVICE.match(name):
        raise row.error("id", f"{name!r} cannot name a file on Windows.")
    if not SAFE_ID.fullmatch(name):
        advice = "Start with a letter or digit, then use letters, digits, spaces and . _ - + # ( )"
        raise row.error("id", f"{name!r} cannot be a file name. {advice}")
    try:
        os.fsencode(name)
    except UnicodeEncodeError as error:
        raise row.error("id", f"{name!r} cannot be a file name in this locale. Use a UTF-8 one.") from error
    return f"{name}.nii.gz"


def _line(row: Row, columns: tuple[str, ...]) -> NDArray[np.float64]:
    values = [row.decimal(column) for column in columns]
    if None in values:
        raise row.error(columns[values.index(None)], f"No value. A line needs all of {', '.join(columns)}.")
    return np.array(values, dtype=float).reshape(2, 3)


def _check_destinations(prompts: list[Prompt], folder: Path) -> None:
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. --out needs a folder.")
    images = {_identity(prompt.image) for prompt in prompts}
    first_rows: dict[str, int] = {}
    for prompt in prompts:
        # Windows and macOS take names that differ only in case for the same file.
        first = first_rows.setdefault(prompt.file_name.casefold(), prompt.row.number)
        if first != prompt.row.number:
            raise prompt.row.error("id", f"Row {first} has the same id. Each mask needs its own name.")
        target = folder / prompt.file_name
        if target.exists() and (target.is_dir() or _identity(target) in images):
            raise prompt.row.error("id", f"The mask would replace {target}. Choose another --out folder.")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def _segment_image(prompts: list[Prompt], method: str) -> dict[str, tuple[Outline, Geometry]]:
    with _blaming(prompts[0].row, "image"):
        volume = read_volume(prompts[0].image)
    for prompt in prompts:
        with _blaming(prompt.row, "x1 to z2"):
            place_marking(volume.geometry, prompt.long_axis)
        with _blaming(prompt.row, "x3 to z4"):
            place_marking(volume.geometry, prompt.long_axis, prompt.short_axis)
    masks = {}
    for prompt in prompts:
        with _blaming(prompt.row, "image"):
            outline = outline_lesion(volume, prompt.long_axis, prompt.short_axis, method=method)
        masks[prompt.file_name] = outline, volume.geometry
    return masks


@contextmanager
def _blaming(row: Row, column: str) -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        raise row.error(column, str(error)) from error


def _write_all(masks: dict[str, tuple[Outline, Geometry]], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder, prefix=".segment-") as drafts:
        for name, (outline, geometry) in masks.items():
            try:
                write_nifti(Volume(outline.region.to_mask(geometry.shape), geometry), Path(drafts, name))
            except OSError as error:
                raise InputError(f"{folder / name} cannot be written. Is the disk full?") from error
        for name in masks:
            Path(drafts, name).replace(folder / name)
