import csv
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from analysis.errors import InputError
from analysis.simulation.ultrasound.echoes import Medium, simulate_frames
from analysis.ultrasound.formats.ultrasonix import rf_bytes
from analysis.ultrasound.frames import Frames
from trialweb.cli import run_file_command


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rf")
    tumour = simulate_frames(Medium(diameter_um=80, attenuation=0.7), shape=(1, 48, 1024), seed=1)
    (folder / "tumour.rf").write_bytes(rf_bytes(tumour, tagged=True))
    (folder / "half.rf").write_bytes(rf_bytes(Frames(tumour.samples / 2, tumour.acquisition)))
    (folder / "phantom.rf").write_bytes(rf_bytes(simulate_frames(shape=(4, 48, 1024), seed=2)))
    return folder


def arguments(files, out, *options, rf="tumour.rf"):
    return list(map(str, [files / rf, "--reference", files / "phantom.rf", "--out", out, *options]))


def only_row(path):
    (row,) = csv.DictReader(path.read_text().splitlines())
    return row


def test_the_whole_frame_is_measured_without_django(files, tmp_path):
    heavy = "{'django', 'SimpleITK', 'h5py', 'pandas'}"
    code = f"import sys; from trialweb.cli import main; main(); assert not {heavy} & set(sys.modules)"
    command = [sys.executable, "-c", code, "ultrasound", *arguments(files, tmp_path)]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    row = only_row(tmp_path / "features.csv")
    assert list(row)[:8] == ["MBF", "SS", "SI", "ACE", "SAS", "ASD", "AAC", "MBF-CON"]
    assert len(row) == 31
    assert float(row["ACE"]) == pytest.approx(0.7, abs=0.15)
    assert np.nanmean(np.load(tmp_path / "maps.npz")["SS"]) == pytest.approx(float(row["SS"]), abs=1e-3)
    assert len(list(tmp_path.glob("*-001.png"))) == 6
    assert (tmp_path / "notes.txt").read_text("utf-8").splitlines()[-1] in printed


def test_half_the_amplitude_is_a_change_of_6_db(files, tmp_path):
    run_file_command("ultrasound", arguments(files, tmp_path / "before"))
    later = ("--baseline", tmp_path / "before")
    run_file_command("ultrasound", arguments(files, tmp_path / "after", *later, rf="half.rf"))
    changes = only_row(tmp_path / "after/changes.csv")
    assert [float(changes[name]) for name in ("MBF", "SS", "ACE")] == pytest.approx([-6.02, 0, 0], abs=0.1)
    with pytest.raises(InputError, match="its band was"):
        run_file_command("ultrasound", arguments(files, tmp_path / "other", *later, "--band", 4, 7))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["after", "before"]


def test_only_the_masked_region_is_coloured(files, tmp_path):
    mask = np.zeros((1024, 48), np.uint8)
    mask[350:] = 255
    Image.fromarray(mask).save(tmp_path / "mask.png")
    run_file_command("ultrasound", arguments(files, tmp_path / "out", "--mask", tmp_path / "mask.png"))
    picture = np.asarray(Image.open(tmp_path / "out/MBF-001.png"))[:-64]
    coloured_rows = np.flatnonzero(np.ptp(picture, axis=2).any(axis=1))
    # The first block's centre lies about half a block, some 60 samples, below the mask's top.
    assert coloured_rows[0] / len(picture) * 1024 == pytest.approx(410, abs=25)


def test_a_bad_file_is_named_and_nothing_is_written(files, tmp_path):
    (files / "cut.rf").write_bytes((files / "tumour.rf").read_bytes()[:-100])
    with pytest.raises(InputError, match=r"cut\.rf: The file is cut short"):
        run_file_command("ultrasound", arguments(files, tmp_path / "out", rf="cut.rf"))
    assert not list(tmp_path.iterdir())
