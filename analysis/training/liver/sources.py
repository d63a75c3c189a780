"""Labelled scans from files and from the simulator."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from analysis.errors import InputError
from analysis.imaging.files import read_volume
from analysis.imaging.volume import Geometry, Region, Volume
from analysis.simulation import organ_regions, render_visit, simulate_patient, true_mask
from analysis.simulation.placement import LIVER
from analysis.training.counting import check_scan_count
from analysis.training.held_out import is_test_case
from analysis.training.liver.scans import TUMOUR, LabelledScan
from analysis.training.liver.synthetic import Plane, tumour_shapes

# Past any patient of the demo.
FIRST_SIMULATED = 1001
_NOMINAL_SLICE_MM = 5.0


def read_slices(path: Path, *, test: bool = False) -> Iterator[LabelledScan]:
    with _arrays(path) as stored:
        image, label, cases, pixel_mm = (stored[name] for name in ("image", "label", "case", "pixel_mm"))
    if image.ndim != 3 or image.shape != label.shape or not cases.shape == pixel_mm.shape == image.shape[:1]:
        raise InputError(f"{path.name} needs an image, a label, a case and a pixel_mm for each slice.")
    for case in np.unique(cases):
        if is_test_case(case) == test:
            own = cases == case
            pixel = float(pixel_mm[own][0])
            if not (pixel > 0 and np.allclose(pixel_mm[own], pixel)):
                raise InputError(f"Case {case} needs one pixel_mm above 0 for all its slices.")
            volume = Volume(image[own], Geometry(image[own].shape, (_NOMINAL_SLICE_MM, pixel, pixel)))
            yield _labelled(str(case), volume, label[own], whole=False)


def read_shapes(path: Path) -> list[Plane]:
    with _arrays(path) as stored:
        names = [name for name in stored.files if not is_test_case(int(name.rpartition("_")[2]))]
        return list(tumour_shapes(stored[name] == TUMOUR for name in names))


@contextmanager
def _arrays(path: Path) -> Iterator[Any]:
    try:
        with np.load(path) as stored:
            yield stored
    except (BadZipFile, EOFError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"{path.name} cannot be read as the arrays that docs/reference/commands.md lists."
        ) from error


def simulated_scans(count: int, first: int = FIRST_SIMULATED) -> Iterator[LabelledScan]:
    for index in range(first, first + count):
        patient = simulate_patient(index)
        visit = patient.visits[0]
        names = [lesion.name for lesion in patient.lesions if lesion.organ == LIVER]
        tumours = [true_mask(patient, visit, name) for name in names if name in visit.scene.masses]
        volume = render_visit(patient, visit)
        core = organ_regions(patient)[0]["liver"].to_mask(volume.geometry.shape)
        # The simulated reader keeps a pixel or so inside the edge.
        liver = Region.from_mask(ndimage.maximum_filter(core, (1, 3, 3)))
        yield LabelledScan(patient.code, volume, liver, tumours)


def _labelled(patient: str, volume: Volume, labels: NDArray[Any], *, whole: bool = True) -> LabelledScan:
    liver, tumour = labels > 0, labels == TUMOUR
    tumours = [Region.from_mask(tumour)] if tumour.any() else []
    return LabelledScan(patient, volume, Region.from_mask(liver) if liver.any() else None, tumours, whole)


def read_decathlon(folder: Path) -> Iterator[LabelledScan]:
    """The pairs in `imagesTr` and `labelsTr` (1 liver, 2 tumour), read one at a time. Each is one patient."""
    images, labels = (_nifti_files(folder / name) for name in ("imagesTr", "labelsTr"))
    if not images:
        raise InputError(f"{folder.name} has no NIfTI files in imagesTr. It needs imagesTr and labelsTr.")
    check_scan_count(len(images))
    if unpaired := sorted(images.keys() ^ labels.keys()):
        raise InputError(f"{unpaired[0]} is in only one of imagesTr and labelsTr.")
    return (_read_pair(name, images[name], labels[name]) for name in sorted(images))


def _nifti_files(folder: Path) -> dict[str, Path]:
    # The Decathlon's own archives hold a hidden "._" twin of many files.
    paths = [path for pattern in ("[!.]*.nii", "[!.]*.nii.gz") for path in folder.glob(pattern)]
    named = {path.name.removesuffix(".gz").removesuffix(".nii"): path for path in paths}
    if len(named) < len(paths):
        raise InputError(f"{folder.name} holds a case twice, as .nii and as .nii.gz.")
    return named


def _read_pair(name: str, image_path: Path, label_path: Path) -> LabelledScan:
    volume, labels = read_volume(image_path), read_volume(label_path)
    grid = volume.geometry
    offset = np.abs(grid.corners() - labels.geometry.corners()).max()
    if grid.shape != labels.geometry.shape or offset > min(grid.spacing) / 2:
        raise InputError(f"The labels of {name} are not on the grid of its image.")
    if not np.isin(labels.voxels, (0, 1, TUMOUR)).all():
        raise InputError(f"The labels of {name} must be 0, 1 (liver) or 2 (tumour).")
    return _labelled(name, volume, labels.voxels)
