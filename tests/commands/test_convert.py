import json
from datetime import date

import numpy as np
import pydicom
import pytest

from analysis.errors import InputError
from analysis.imaging.files import read_volume
from analysis.imaging.volume import Geometry, Volume
from tests.analysis.imaging.dicom_studies import SPACE_UID, ct_series, instance, item, write_zip
from tests.analysis.imaging.itk_files import write_volume
from trialweb.cli import run_file_command


@pytest.fixture
def convert(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))

    def run(files, out="out", *options):
        source = write_zip(tmp_path / "upload.zip", files)
        run_file_command("convert", [str(source), "--out", str(tmp_path / out), *options])
        return tmp_path / out

    return run


def first_file(out):
    return pydicom.dcmread(out / "dicom" / "series-2_0001.dcm")


def test_convert_writes_images_masks_dicom_and_a_report(convert):
    square = [-9.6, -19.7, 5, -8, -19.7, 5, -8, -18.8, 5, -9.6, -18.8, 5]
    contour = item(ContourGeometricType="CLOSED_PLANAR", ContourData=square)
    contours = instance(
        pydicom.uid.RTStructureSetStorage,
        1,
        9,
        StructureSetROISequence=[item(ROINumber=1, ROIName="GTV-1", ReferencedFrameOfReferenceUID=SPACE_UID)],
        ROIContourSequence=[item(ReferencedROINumber=1, ContourSequence=[contour])],
    )
    out = convert([*ct_series(), contours, b"notes"], "new/out")
    image = read_volume(out / "images" / "series-2.nii.gz")
    mask = read_volume(out / "masks" / "rtstruct-1_1-gtv.nii.gz")
    assert image.voxels[:, 0, 0].tolist() == [0, 25, 50, 75]
    assert image.geometry.to_patient([3, 2, 1]) == pytest.approx([-9.2, -19, 7.5])
    assert mask.geometry == image.geometry and mask.voxels.sum() == mask.voxels[2, 1:3, 1:3].sum() == 4
    report = json.loads((out / "report.json").read_text())
    assert report["outcomes"] == {"used": 5, "set aside": 1}
    assert {file.get("stored_as") for file in report["files"][:5]} == {
        p.name for p in (out / "dicom").iterdir()
    }


def test_visits_converted_apart_keep_their_patient_and_interval(convert, tmp_path):
    before, after = (first_file(convert(ct_series(StudyDate=day), day)) for day in ("20240101", "20240318"))
    assert before.PatientID == after.PatientID and before.StudyDate != "20240101"
    assert (date.fromisoformat(after.StudyDate) - date.fromisoformat(before.StudyDate)).days == 77
    assert (tmp_path / "config/trialweb/convert.key").stat().st_mode & 0o077 == 0


def test_another_patient_or_key_gives_another_pseudonym(convert, tmp_path):
    runs = [
        convert(ct_series(), "a"),
        convert(ct_series(PatientID="OTHER"), "b"),
        convert(ct_series(), "c", "--key", str(tmp_path / "other.key")),
    ]
    assert len({first_file(out).PatientID for out in runs}) == 3


def test_an_empty_folder_is_filled_and_a_full_one_never_touched(convert, tmp_path):
    (tmp_path / "out").mkdir()
    report = (convert(ct_series()) / "report.json").read_text()
    with pytest.raises(InputError, match="not an empty folder"):
        convert(ct_series(series=3))
    assert (tmp_path / "out/report.json").read_text() == report


def test_a_failure_part_way_leaves_nothing(convert, tmp_path, monkeypatch):
    def full_disk(*arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr("trialweb.commands.convert.write_nifti", full_disk)
    with pytest.raises(InputError, match="No space"):
        convert(ct_series(), "new/out")
    assert {path.name for path in tmp_path.iterdir()} == {"config", "upload.zip"}


def test_convert_takes_nrrd_and_keeps_an_oblique_grid(convert, tmp_path):
    axes = ((0, 0.6, 0.8), (0, 0.8, -0.6), (1, 0, 0))
    geometry = Geometry((3, 4, 5), (2, 0.5, 0.75), (1, -2, 3), axes)
    voxels = np.arange(60, dtype=np.float32).reshape(3, 4, 5) - 7.5
    files = []
    for values in (voxels, (voxels > 30).astype(np.uint8)):
        write_volume(Volume(values, geometry), tmp_path / "file.nrrd")
        files.append((tmp_path / "file.nrrd").read_bytes())
    out = convert(files)
    image, mask = read_volume(out / "images/image-1.nii.gz"), read_volume(out / "masks/labels-1_1.nii.gz")
    assert np.array_equal(image.voxels, voxels) and np.array_equal(mask.voxels, voxels > 30)
    assert image.geometry.to_patient([2, 3, 4]) == pytest.approx([4, 1.6, 5.3], abs=1e-5)
