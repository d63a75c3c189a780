"""Each parser, with sound files to damage. Most are written by the tests' own helpers."""

import gzip
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from pydicom import uid

from analysis.errors import InputError
from analysis.features.custom import CustomSet
from analysis.features.parameters import parameter_text
from analysis.imaging.runs import with_slices
from analysis.prediction import Model, train
from analysis.segmentation.cascade.networks import check_network
from analysis.tables.dates import DateColumn
from analysis.tables.numbers import parse_decimal
from analysis.tables.sheets import read_sheets
from analysis.ultrasound.backscatter_table import read_backscatter
from analysis.ultrasound.files import read_frames
from analysis.ultrasound.mask_files import read_masks
from benchmarks.inputs.mutations import zipped
from tests.analysis.cdisc import exported
from tests.analysis.imaging import dicom_studies as dicom
from tests.analysis.imaging import test_masks as masks
from tests.analysis.imaging import test_voxel_files as voxels
from tests.analysis.patients.records import measured
from tests.analysis.prediction import studies
from tests.analysis.segmentation.liver_phantoms import linear
from tests.analysis.tables import tables
from tests.analysis.tables.saved_workbooks import write_xlsx
from tests.analysis.tables.sdtm import test_sdtm as sdtm
from tests.analysis.ultrasound import test_files as rf

Files = dict[str, bytes]

LESIONS = """patient,visit,date,lesion,role,organ,size_mm,treatment start,death date,arm
007,Baseline,2024-01-02,T1,target,Liver,40,2024-01-05,2024-09-01,A
007,Week 8,2024-03-01,T1,target,Liver,26.5,2024-01-05,2024-09-01,A
008,Baseline,2024-01-13,T1,target,Lymph node,20,2024-01-15,,B
008,Week 8,2024-03-14,T1,target,Lymph node,TOO SMALL TO MEASURE,2024-01-15,,B
"""
SUMS = (
    "id;study day;sum of diameters (mm);response;pfs (days);pfs event\n1;-3;50,5;;120;1\n1;56;30;PR;120;1\n"
)
PARAMETERS = b"""imageType:
  Original: {}
  LoG: {sigma: [1.0, 3.0]}
  Wavelet: {level: 1, wavelet: coif1}
featureClass:
  firstorder: [Mean]
  glcm:
setting: {binWidth: 25, resampledPixelSpacing: [1, 1, 1], interpolator: sitkBSpline, label: 1}
"""


class Parser(NamedTuple):
    sound: Callable[[Path], Files]
    read: Callable[[Path], object]


def _written(folder: Path, writers: dict[str, Any], content: Any) -> Files:
    for name, write in writers.items():
        write(folder / name, content)
    return {name: (folder / name).read_bytes() for name in writers}


def _take_in(path: Path) -> None:
    json.dumps(dicom.read(path).report.to_dict(), allow_nan=False)


def _studies(folder: Path) -> Files:
    report = dicom.instance(
        uid.ComprehensiveSRStorage, 1, 91, ContentSequence=[dicom.item(TextValue="12 mm")]
    )
    kinds = {
        "explicit": [
            *dicom.ct_series(ReferencedImageSequence=[dicom.item(ReferencedSOPInstanceUID="1.2")]),
            report,
        ],
        "implicit": dicom.ct_series(syntax=uid.ImplicitVRLittleEndian, AcquisitionTime="101500.5"),
        "deflated": dicom.ct_series(syntax=uid.DeflatedExplicitVRLittleEndian),
        "rle": dicom.ct_series(),
    }
    for file in kinds["rle"]:
        file.compress(uid.RLELossless, generate_instance_uid=False)
    return {
        f"{kind}.zip": zipped({str(at): dicom.to_bytes(file) for at, file in enumerate(files)})
        for kind, files in kinds.items()
    }


def _structures(folder: Path) -> Files:
    frames = [(1, 0, masks.NOISE[0, 0]), (2, 2.5, masks.NOISE[1, 1])]
    files = {"seg": masks.seg(frames), "rtstruct": masks.rtstruct([masks.circle(4, corners=6)])}
    return {name: dicom.to_bytes(file) for name, file in files.items()}


_SCAN = [dicom.to_bytes(file) for file in dicom.ct_series(pixels=masks.BLANK)]


def _take_in_with_scan(path: Path) -> None:
    _take_in(dicom.write_zip(path.with_name("with scan.zip"), [path.read_bytes(), *_SCAN]))


def _voxel_files(folder: Path) -> Files:
    return {
        "a.nii": voxels.nifti(),
        "a.nii.gz": gzip.compress(voxels.nifti(), mtime=0),
        "a.nrrd": voxels.nrrd_bytes(),
        "raw.nrrd": voxels.nrrd_bytes(header=voxels.LPS | {"encoding": "raw"}),
        "mask.nii": voxels.nifti(voxels.lesion()),
    }


def _tables(folder: Path) -> Files:
    rows = [line.split(",") for line in LESIONS.splitlines()]
    workbook = _written(folder, {"a.xlsx": write_xlsx}, {"Lesions": rows})
    accented = LESIONS.replace("Liver", "Hígado")
    return workbook | {
        **{f"{encoding}.csv": accented.encode(encoding) for encoding in ("utf-8", "utf-16", "cp1252")},
        "sums.csv": SUMS.encode(),
        "a.gz": gzip.compress(SUMS.encode(), mtime=0),
    }


def _cdisc(folder: Path) -> Files:
    domains = {
        "TU": [sdtm.tu("T1")],
        "TR": [sdtm.size(1, "T1", 40), sdtm.size(2, "T1", 26)],
        "RS": [sdtm.rs(2, "PR")],
        "DM": [sdtm.dm()],
    }
    sheets = [sdtm.dataset(name, rows) for name, rows in domains.items()]
    texts = {
        f"{sheet.name}.csv": "\n".join(
            map(",".join, [sheet.header, *(row for _, row in sheet.rows)])
        ).encode()
        for sheet in sheets
    }
    found = {"sdtm.zip": zipped(texts)}
    for extension in ("xpt", "json"):
        (own := folder / extension).mkdir()
        exported.write([measured("day T1\n-3 40\n56 26")], own, extension)
        found[f"{extension}.zip"] = zipped({path.name: path.read_bytes() for path in sorted(own.iterdir())})
    return found


def _dates_and_sizes(path: Path) -> None:
    texts = path.read_text(errors="replace").split("|")
    column = DateColumn(texts, "dmy")
    for text in texts:
        parse_decimal(text)
        with suppress(InputError):
            column.parse(text)


def _frames(folder: Path) -> Files:
    return _written(folder, rf.WRITERS, rf.ECHOES) | {"a.rf": rf.ultrasonix()}


def _frame_masks(folder: Path) -> Files:
    picture = {"a.png": lambda path, mask: Image.fromarray(mask[0]).save(path)}
    return _written(folder, rf.MASK_WRITERS | picture, rf.MASK)


def _models(folder: Path) -> Files:
    rows, labels = studies.trial()
    trained = {name: train(studies.study(rows, labels, name)) for name in ("size-change", "forward-lda")}
    return {name: each.model.model_dump_json().encode() for name, each in trained.items()}


def _score(path: Path) -> None:
    try:
        stored = json.loads(path.read_bytes())
    except ValueError:
        return  # The database keeps only JSON.
    Model.from_stored(stored).predict({"new": studies.row(100.0, 5.0, 1.0)})


def _paint(path: Path) -> None:
    numbers = np.frombuffer(path.read_bytes().ljust(24, b"\0")[:24], np.int16).tolist()
    with_slices(None, {numbers[0]: numbers[1:7], numbers[7]: numbers[8:]}, (4, 8, 8))


PARSERS = {
    "dicom": Parser(_studies, _take_in),
    "structures": Parser(_structures, _take_in_with_scan),
    "voxels": Parser(_voxel_files, _take_in_with_scan),
    "tables": Parser(_tables, lambda path: tables.imported(*read_sheets(path))),
    "cdisc": Parser(_cdisc, lambda path: tables.imported(*read_sheets(path))),
    "dates": Parser(
        lambda _: {"a": b"13/01/2024|2024-02|3 Mar 24 10:15 pm|45321|20240229|UN-FEB-2024"}, _dates_and_sizes
    ),
    "rf": Parser(_frames, lambda path: read_frames(path, **rf.VALUES)),
    "rf-masks": Parser(_frame_masks, lambda path: read_masks(path, rf.SHAPE)),
    "backscatter": Parser(lambda _: {"a.csv": b"mhz,backscatter\n2,0.001\n9,0.02\n"}, read_backscatter),
    "onnx": Parser(lambda _: {"a": linear([1], -10)}, lambda path: check_network("liver", path.read_bytes())),
    "parameters": Parser(
        lambda _: {"a": PARAMETERS}, lambda path: CustomSet(parameter_text(path.read_bytes()))
    ),
    "models": Parser(_models, _score),
    "runs": Parser(lambda _: {"a": np.int16([1, 0, 3, 9, 2, 20, 5, 2, 8, 8, 60, 4]).tobytes()}, _paint),
}
