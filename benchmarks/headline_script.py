"""The headline's work done by a script of existing tools, in an interpreter of its own.

Arguments: a JSON list of patients, the number of processes, and a folder for what it writes. It warms up on
the first patient, where it also finds the faster feature library, and prints its times for the rest as JSON.
"""

import json
import logging
import multiprocessing
import os
import sys
import tempfile
import time
import zipfile
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pydicom
import SimpleITK as sitk
from dicomanonymizer import anonymize_dataset
from pictologics import Image, RadiomicsPipeline
from radiomics.featureextractor import RadiomicsFeatureExtractor
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FAMILIES = ["morphology", "intensity", "histogram", "glcm", "glrlm", "glszm", "ngtdm", "ngldm"]
EXTRACTOR = RadiomicsFeatureExtractor()
MODEL = make_pipeline(StandardScaler(), LogisticRegression())

Extract = Callable[[sitk.Image, sitk.Image], list[float]]


def take_in(source: str, out: Path, every_volume: bool) -> sitk.Image:
    """De-identifies every file, straight from the ZIP, and loads the last acquisition of the last series."""
    out, stacks = Path(tempfile.mkdtemp(dir=out)), defaultdict(list)
    with zipfile.ZipFile(source) as archive:
        for number, name in enumerate(archive.namelist()):
            dataset, path = pydicom.dcmread(BytesIO(archive.read(name))), str(out / f"{number}.dcm")
            stack = stacks[dataset.SeriesNumber, dataset.AcquisitionNumber]
            stack.append((dataset.ImagePositionPatient[2], path))
            anonymize_dataset(dataset)
            dataset.save_as(path)
    for number, key in enumerate(sorted(stacks) if every_volume else [max(stacks)]):
        image = sitk.ReadImage([path for _, path in sorted(stacks[key])], imageIO="GDCMImageIO")
        if every_volume:
            sitk.WriteImage(image, out / f"{number}.nii")
    return image


def grow(image: sitk.Image, line: list[list[float]]) -> tuple[sitk.Image, sitk.Image]:
    """The lesion's box, and a mask of what joins the line, is as dense as it, and lies in its ball."""
    ends, spacing = np.array(line), np.array(image.GetSpacing())
    radius = np.linalg.norm(ends[1] - ends[0]) / 2
    centre = np.array(image.TransformPhysicalPointToContinuousIndex(ends.mean(0)))
    low = np.maximum(centre - radius / spacing - 1, 0).astype(int)
    high = np.minimum(centre + radius / spacing + 2, image.GetSize()).astype(int)
    box = sitk.RegionOfInterest(image, (high - low).tolist(), low.tolist())
    x, y, z = np.ix_(
        *((np.arange(low[axis], high[axis]) - centre[axis]) * spacing[axis] for axis in range(3))
    )
    smooth = sitk.GetArrayFromImage(sitk.SmoothingRecursiveGaussian(box, 1.0))
    seeds = [box.TransformPhysicalPointToIndex(point) for point in np.linspace(*ends, 22)[1:-1]]
    values = [float(smooth[seed[::-1]]) for seed in seeds]
    smooth[np.transpose(x**2 + y**2 + z**2 > radius**2)] = -10_000
    mean, margin = np.mean(values), 2.5 * np.std(values)
    mask = sitk.ConnectedThreshold(sitk.GetImageFromArray(smooth), seeds, mean - margin, mean + margin)
    mask.CopyInformation(box)
    return box, mask


def pyradiomics(box: sitk.Image, mask: sitk.Image) -> list[float]:
    values = EXTRACTOR.execute(box, mask)
    return [complex(value).real for name, value in values.items() if name.startswith("original")]


def pictologics(box: sitk.Image, mask: sitk.Image) -> list[float]:
    voxels, marked = sitk.GetArrayFromImage(box).T.astype(float), sitk.GetArrayFromImage(mask).T
    bins = {"method": "FBS", "bin_width": 25, "min_val": float(voxels[marked != 0].min() // 25 * 25)}
    steps = [
        {"step": "discretise", "params": bins},
        {"step": "extract_features", "params": {"families": FAMILIES}},
    ]
    images = (Image(array, box.GetSpacing(), (0.0, 0.0, 0.0)) for array in (voxels, marked))
    return RadiomicsPipeline().add_config("same", steps).run(*images, config_names=["same"])["same"].tolist()


def predict(patient: dict[str, Any], extract: Extract, out: Path, every_volume: bool) -> float:
    """Returns the CPU seconds taken."""
    started, means = time.process_time(), []
    for visit in patient["visits"]:
        image = take_in(visit["study"], out, every_volume)
        means.append(np.mean([extract(*grow(image, line)) for line in visit["lines"]], axis=0))
    MODEL.predict_proba(np.nan_to_num([[*means[0], *(means[1] - means[0])]]))
    return time.process_time() - started


def faster_library(visit: dict[str, Any], out: Path) -> tuple[Extract, int]:
    """With its number of features. Each runs twice, since pictologics compiles itself the first time."""
    image, seconds = take_in(visit["study"], out, False), {}
    lesions = [grow(image, line) for line in visit["lines"]]
    for extract in 2 * [pyradiomics, pictologics]:
        started = time.process_time()
        values = [extract(*lesion) for lesion in lesions]
        seconds[extract] = time.process_time() - started, len(values[0])
    faster = min(seconds, key=seconds.__getitem__)
    return faster, seconds[faster][1]


def main() -> None:
    (first, *patients), cores, out = json.loads(sys.argv[1]), int(sys.argv[2]), Path(sys.argv[3])
    logging.getLogger("radiomics").setLevel(logging.ERROR)
    extract, count = faster_library(first["visits"][0], out)
    # What a model has learnt makes no difference to the time that it takes.
    MODEL.fit(np.random.default_rng(0).normal(size=(24, 2 * count)), [0, 1] * 12)
    # Another lesion may need more of pictologics compiled, which must not be timed.
    predict(first, extract, out, every_volume=False)
    results = []
    with multiprocessing.get_context("fork").Pool(cores) as pool:
        for every_volume in (False, True):
            os.sync()
            started = time.perf_counter()
            work = partial(predict, extract=extract, out=out, every_volume=every_volume)
            cpu = sum(pool.map(work, patients, chunksize=1))
            results.append({"wall": time.perf_counter() - started, "cpu": cpu})
    print(json.dumps({"library": extract.__name__, "least": results[0], "every_volume": results[1]}))


if __name__ == "__main__":
    main()
