import sys

import numpy as np
import pytest
import SimpleITK as sitk

from analysis.imaging.files import read_volume
from tests.analysis.imaging.itk_files import write_volume
from tests.analysis.segmentation.phantoms import phantom
from trialweb import cli
from trialweb.commands import segment

HEADER = "id,image,x1,y1,z1,x2,y2,z2,x3,y3,z3,x4,y4,z4"
GOOD = "first,scan.nii.gz,-18,0,0,18,0,0"


@pytest.fixture
def lesion(tmp_path):
    lesion = phantom()
    write_volume(lesion.volume, tmp_path / "scan.nii.gz")
    return lesion


@pytest.fixture
def command(tmp_path, monkeypatch, lesion):
    def run(*rows, out="masks", options=()):
        table = tmp_path / "prompts.csv"
        table.write_text("\n".join([HEADER, *rows]), encoding="utf-8")
        monkeypatch.setattr(
            sys, "argv", ["trialweb", "segment", str(table), "--out", str(tmp_path / out), *options]
        )
        cli.main()
        return tmp_path / out

    return run


def test_each_row_gets_a_mask_on_its_images_grid(command, lesion, tmp_path):
    out = command(GOOD, f"007 é,{tmp_path / 'scan.nii.gz'},-18,0,0,18,0,0,0,-12,0,0,12,0")
    assert sorted(path.name for path in out.iterdir()) == ["007 é.nii.gz", "first.nii.gz"]
    for path in out.iterdir():
        mask = read_volume(path)
        assert mask.geometry == read_volume(tmp_path / "scan.nii.gz").geometry
        assert np.mean(mask.voxels[lesion.truth]) > 0.9
        assert np.mean(lesion.truth[mask.voxels == 1]) > 0.9


def test_a_file_stored_in_another_axis_order_gives_the_same_lesion(command, tmp_path):
    sitk.WriteImage(
        sitk.DICOMOrient(sitk.ReadImage(tmp_path / "scan.nii.gz"), "ASR"), tmp_path / "asr.nii.gz"
    )
    out = command(GOOD, "turned,asr.nii.gz,-18,0,0,18,0,0")
    turned_back = sitk.GetArrayFromImage(sitk.DICOMOrient(sitk.ReadImage(out / "turned.nii.gz"), "LPS"))
    first = read_volume(out / "first.nii.gz").voxels
    assert np.count_nonzero(turned_back != first) < 0.02 * first.sum()


def test_an_image_is_read_once(command, monkeypatch):
    reads = []
    monkeypatch.setattr(segment, "read_volume", lambda path: reads.append(path) or read_volume(path))
    command(GOOD, "second,./scan.nii.gz,-18,0,0,18,0,0", options=["--method", "ellipsoid"])
    assert len(reads) == 1


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("../up,scan.nii.gz,-18,0,0,18,0,0", "id: .* cannot be a file name"),
        ("NUL,scan.nii.gz,-18,0,0,18,0,0", "id: .* on Windows"),
        (",scan.nii.gz,-18,0,0,18,0,0", "id: The id is blank"),
        ("x" * 300 + ",scan.nii.gz,-18,0,0,18,0,0", "id: .* too long"),
        ("FIRST,scan.nii.gz,-18,0,0,18,0,0", "id: Row 2 has the same id"),
        ("b,absent.nii.gz,-18,0,0,18,0,0", "image: There is no file"),
        ("b,prompts.csv,-18,0,0,18,0,0", "image: .* not a readable"),
        ("b,scan.nii.gz,-18,,0,18,0,0", "y1: No value"),
        ("b,scan.nii.gz,-18,0,0,left,0,0", "x2: .* not a number"),
        ("b,scan.nii.gz,-18,0,0,18,0,0,0,-12,0", "x4: No value"),
        ("b,scan.nii.gz,-18,0,0,180,0,0", "x1 to z2: .* outside the scan"),
        ("b,scan.nii.gz,-18,0,0,18,0,0,0,-12,5,0,12,5", "x3 to z4: .* same slice"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_written(command, tmp_path, row, message):
    with pytest.raises(SystemExit, match=f"prompts.csv, row 3, column {message}"):
        command(GOOD, row)
    assert not (tmp_path / "masks").exists()


def test_a_table_without_rows_is_refused(command):
    with pytest.raises(SystemExit, match="no rows"):
        command()


def test_a_mask_never_replaces_an_image(command, tmp_path):
    before = (tmp_path / "scan.nii.gz").read_bytes()
    with pytest.raises(SystemExit, match="would replace"):
        command("scan,scan.nii.gz,-18,0,0,18,0,0", out=".")
    assert (tmp_path / "scan.nii.gz").read_bytes() == before


def test_a_failed_write_leaves_the_folder_as_it_was(command, monkeypatch):
    def fill_the_disk(volume, path):
        path.write_bytes(b"half")
        if path.name.startswith("second"):
            raise OSError

    out = command(GOOD)
    before = (out / "first.nii.gz").read_bytes()
    monkeypatch.setattr(segment, "write_nifti", fill_the_disk)
    with pytest.raises(SystemExit, match="cannot be written"):
        command(GOOD, "second,scan.nii.gz,-18,0,0,18,0,0")
    assert [path.read_bytes() for path in out.iterdir()] == [before]


def test_doubtful_masks_are_named_with_the_reason(command, tmp_path, capsys):
    write_volume(phantom(lesion=110).volume, tmp_path / "blank.nii.gz")
    command(GOOD, "unseen,blank.nii.gz,-18,0,0,18,0,0")
    [review] = capsys.readouterr().out.splitlines()[1:]
    assert review.startswith("Review unseen.nii.gz: The network is unsure")
