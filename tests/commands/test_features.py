import csv
import sys

import numpy as np
import pytest

from analysis.features import batch
from tests.analysis.features.lesions import noise, volume_of
from tests.analysis.imaging.itk_files import write_volume
from trialweb.cli import main

SPACING = (4.0, 1.0, 1.0)
SCAN = noise((6, 16, 20))
BOX = np.s_[1:4, 4:10, 6:14]
MASK = np.zeros(SCAN.shape, dtype=np.uint8)
MASK[BOX] = 1


@pytest.fixture
def save(tmp_path):
    def save(name, voxels, spacing=SPACING, **placement):
        write_volume(volume_of(np.ascontiguousarray(voxels), spacing, **placement), tmp_path / name)
        return tmp_path / name

    save("scan.nii.gz", SCAN)
    save("mask.nii.gz", MASK)
    return save


@pytest.fixture
def run(tmp_path, monkeypatch, save):
    """Run the command on these lines of cases; returns its rows and its exit message."""

    def run(*lines, feature_set="volume-density", out="out.csv", parameters=None, more=None):
        header = "id,image,mask,label" + (f",{more}" if more else "")
        (tmp_path / "cases.csv").write_text("\n".join([header, *lines]))
        arguments = [tmp_path / "cases.csv", "--set", feature_set, "--out", tmp_path / out]
        arguments += ["--parameters", tmp_path / parameters] if parameters else []
        monkeypatch.setattr(sys, "argv", ["trialweb", "features", *map(str, arguments)])
        message = None
        try:
            main()
        except SystemExit as stop:
            message = stop.code
        result = tmp_path / "out.csv"
        return list(csv.DictReader(result.read_text().splitlines())) if result.exists() else None, message

    return run


def assert_is_the_box(row):
    assert row["status"] == "ok"
    assert float(row["volume_mm3"]) == 3 * 6 * 8 * 4
    assert float(row["mean_hu"]) == pytest.approx(SCAN[BOX].mean())


def test_pyradiomics_row_has_its_107_features(run):
    (row,), message = run("007,scan.nii.gz,mask.nii.gz", feature_set="pyradiomics")
    assert (message, row["id"], row["status"], row["note"]) == (None, "007", "ok", "")
    assert len([float(value) for name, value in row.items() if name.startswith("original_")]) == 107
    assert float(row["original_firstorder_Maximum"]) == SCAN[BOX].max()


@pytest.mark.parametrize("value", [np.uint8(255), np.int16(-1), np.float32(3)])
def test_any_single_label_is_the_lesion(run, save, value):
    save("other.nrrd", MASK * value)
    assert_is_the_box(run("a,scan.nii.gz,other.nrrd")[0][0])


def test_several_labels_need_a_choice(run, save):
    save("two.nii", np.where(MASK, 2, 1).astype(np.uint8))
    rows, _ = run("a,scan.nii.gz,two.nii,2", "b,scan.nii.gz,two.nii,", "c,scan.nii.gz,two.nii,5")
    assert_is_the_box(rows[0])
    assert "2 labels (1, 2)" in rows[1]["status"]
    assert "no label 5" in rows[2]["status"]


OTHER_GRIDS = {
    "cropped": (MASK[BOX], {"origin": (6.0, 4.0, 4.0)}),
    "flipped": (MASK[::-1], {"origin": (0, 0, 20), "axes": ((0, 0, -1), (0, 1, 0), (1, 0, 0))}),
    "transposed": (MASK.swapaxes(1, 2), {"axes": ((0, 0, 1), (1, 0, 0), (0, 1, 0))}),
    "finer": (MASK.repeat(3, axis=0), {"spacing": (4 / 3, 1, 1), "origin": (0, 0, -4 / 3)}),
    "coarser": (MASK[:, ::2, ::2], {"spacing": (4, 2, 2), "origin": (0.5, 0.5, 0)}),
}


@pytest.mark.parametrize(("voxels", "placement"), OTHER_GRIDS.values(), ids=OTHER_GRIDS)
def test_mask_on_another_grid_is_placed_in_the_patient(run, save, voxels, placement):
    save("other.nii.gz", voxels, **placement)
    (row,), _ = run("a,scan.nii.gz,other.nii.gz")
    assert_is_the_box(row)
    assert "resampled" in row["note"]


def test_failed_cases_get_a_reason_and_the_batch_goes_on(run, save):
    save("empty.nii", MASK * 0)
    save("astray.nii", MASK, origin=(10.0, 0.0, 0.0))
    save("speck.nii", np.ones((1, 1, 1), np.uint8), (0.1, 0.1, 0.1), origin=(3.5, 3.5, 2.0))
    save("flat.nii", SCAN * 0)
    failures = {
        "scan.nii.gz,empty.nii": "empty",
        "absent.nii,mask.nii.gz": "no file absent.nii",
        "scan.nii.gz,astray.nii": "outside the image",
        "scan.nii.gz,speck.nii": "no voxel centre",
        "flat.nii,mask.nii.gz": "flat",
        "scan.nii.gz,cases.csv": "not a readable",
        ",mask.nii.gz": "blank",
        "scan.nii.gz,mask.nii.gz,liver": "not a number",
    }
    lines = [f"c{number},{files}" for number, files in enumerate(failures)]
    (*failed, last), message = run(*lines, "good,scan.nii.gz,mask.nii.gz", feature_set="pyradiomics")
    for row, reason in zip(failed, failures.values(), strict=True):
        assert reason in row["status"]
        assert {value for name, value in row.items() if name.startswith("original_")} == {""}
    assert (last["id"], last["status"]) == ("good", "ok")
    assert "8 of 9 cases failed" in message
    assert "c0: The mask is empty" in message


@pytest.mark.parametrize("name", ["bad.nii", "bad.nii.gz", "bad.nrrd"])
def test_scan_cut_short_is_not_read_as_water(run, save, name):
    path = save(name, SCAN)
    path.write_bytes(path.read_bytes()[:-1500])
    (row,), _ = run(f"a,{name},mask.nii.gz")
    assert name in row["status"]
    assert row["mean_hu"] == ""


def test_scan_with_a_wrong_checksum_is_refused(run, save):
    path = save("bad.nii.gz", SCAN)
    content = bytearray(path.read_bytes())
    content[-6] ^= 1
    path.write_bytes(content)
    assert "bad.nii.gz" in run("a,bad.nii.gz,mask.nii.gz")[0][0]["status"]


@pytest.mark.parametrize("name", ["nan.nii", "nan.nii.gz", "nan.nrrd"])
def test_nan_matters_only_inside_the_region(run, save, name):
    voxels = np.where(MASK, SCAN, np.nan).astype(np.float32)
    save(name, voxels)
    assert_is_the_box(run(f"a,{name},mask.nii.gz")[0][0])
    voxels[2, 5, 7] = np.nan
    save(name, voxels)
    assert "NaN or infinite in 1 of" in run(f"a,{name},mask.nii.gz")[0][0]["status"]


def test_undefined_feature_is_blank_and_noted(run, save):
    save("dot.nii", np.ones((1, 1, 1), np.uint8))
    (row,), message = run("a,scan.nii.gz,dot.nii")
    assert (message, row["sd_hu"], row["note"]) == (None, "", "Undefined for this region: sd_hu.")


def test_shared_image_is_read_once_and_rows_keep_their_order(run, save, monkeypatch):
    save("second.nii", SCAN)
    names, read = [], batch.read_volume
    monkeypatch.setattr(batch, "read_volume", lambda path: names.append(path.name) or read(path))
    rows, _ = run("c,scan.nii.gz,mask.nii.gz", "b,second.nii,mask.nii.gz", "a,./scan.nii.gz,mask.nii.gz")
    assert [row["id"] for row in rows] == ["c", "b", "a"]
    assert names.count("scan.nii.gz") == 1


@pytest.mark.parametrize(
    ("lines", "cause"),
    [([], "no cases"), ([",a,b"], "id is blank"), (["a,b,c", "a,d,e"], "also the id of row 2")],
)
def test_faulty_table_writes_nothing(run, lines, cause):
    rows, message = run(*lines)
    assert rows is None
    assert cause in message


@pytest.mark.parametrize(
    ("out", "cause"), [("cases.csv", "inputs"), ("mask.nii.gz", "inputs"), (".", "folder")]
)
def test_inputs_are_never_overwritten(run, tmp_path, out, cause):
    before = (tmp_path / "mask.nii.gz").read_bytes()
    assert cause in run("a,scan.nii.gz,mask.nii.gz", out=out)[1]
    assert (tmp_path / "mask.nii.gz").read_bytes() == before
    assert "scan.nii.gz" in (tmp_path / "cases.csv").read_text()


def organ(box=np.s_[:, 1:-1, 1:-1]):
    mask = np.zeros(SCAN.shape, dtype=np.uint8)
    mask[box] = 1
    return mask


def test_own_parameters_choose_the_columns_and_the_label(run, save, tmp_path):
    save("two.nii.gz", np.where(MASK, 2, organ()).astype(np.uint8))
    (tmp_path / "own.yaml").write_text("featureClass: {firstorder: [Mean]}\nsetting: {label: 2}")
    (row,), message = run("a,scan.nii.gz,two.nii.gz", feature_set="pyradiomics", parameters="own.yaml")
    assert (message, list(row)) == (None, ["id", "status", "note", "original_firstorder_Mean"])
    assert float(row["original_firstorder_Mean"]) == pytest.approx(SCAN[BOX].mean())


@pytest.mark.parametrize(
    ("feature_set", "file", "cause"),
    [
        ("pyradiomics", "own.yaml", "'binwidth'"),
        ("pyradiomics", "no.yaml", "no file"),
        ("liver", "own.yaml", "cannot go with"),
    ],
)
def test_bad_parameters_stop_the_command(run, tmp_path, feature_set, file, cause):
    (tmp_path / "own.yaml").write_text("setting: {binwidth: 2}")
    rows, message = run("a,scan.nii.gz,mask.nii.gz", feature_set=feature_set, parameters=file)
    assert rows is None
    assert cause in message


def test_the_liver_set_describes_the_tumour_and_the_liver_less_every_lesion(run, save):
    lesions = (MASK != 0).astype(np.uint8)
    lesions[0, 1:3, 1:3] = 2
    save("lesions.nii.gz", lesions), save("liver.nii.gz", organ())
    save("all.nii.gz", np.where(lesions, lesions, 7 * organ()))
    rows, _ = run(
        "a,scan.nii.gz,lesions.nii.gz,1,liver.nii.gz,",
        "b,scan.nii.gz,all.nii.gz,1,all.nii.gz,7",
        "c,scan.nii.gz,all.nii.gz,1,all.nii.gz,",
        feature_set="liver",
        more="liver,liver_label",
    )
    for row in rows[:2]:
        assert len(row) == 3 + 2 * (14 + 18 + 24 + 16 + 16)
        assert float(row["Mass_original_firstorder_Mean"]) == pytest.approx(SCAN[BOX].mean())
        assert float(row["Liver_original_firstorder_Mean"]) == pytest.approx(SCAN[organ() > lesions].mean())
    assert "For the liver: The mask has 3 labels" in rows[2]["status"]
    assert "liver_label" in rows[2]["status"]


def test_the_immunotherapy_set_takes_the_mean_of_the_aorta_column(run, save):
    aorta = organ(np.s_[0, :2, :2])
    save("scan.nii.gz", np.where(aorta, 160, SCAN).astype(np.int16)), save("aorta.nii.gz", aorta)
    assert "aorta" in run("a,scan.nii.gz,mask.nii.gz", feature_set="immunotherapy")[1]
    (row,), _ = run("a,scan.nii.gz,mask.nii.gz,,aorta.nii.gz", feature_set="immunotherapy", more="aorta")
    assert float(row["aorta_mean_hu"]) == 160
    assert float(row["firstorder_mean"]) == pytest.approx(SCAN[BOX].mean() / 160)
