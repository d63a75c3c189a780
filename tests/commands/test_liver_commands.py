import json
import sys

import numpy as np
import pytest

from analysis.imaging.files import read_volume
from analysis.imaging.volume import Volume
from analysis.segmentation.cascade import Networks
from tests.analysis.imaging.itk_files import write_volume
from tests.analysis.segmentation.liver_phantoms import GRID, TUMOUR_CENTRE, body, dice, threshold_networks
from trialweb import cli
from trialweb.commands import train_network
from trialweb.commands.folders import read_networks


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    volume, labels = body()
    write_volume(volume, tmp_path / "scan.nii.gz")
    for role, content in vars(threshold_networks()).items():
        (tmp_path / f"{role}.onnx").write_bytes(content)
    image = volume.voxels[15:17].clip(0).astype(np.uint8)
    np.savez("slices.npz", image=image, label=labels[15:17], case=[1, 2], pixel_mm=[2.5, 2.5])

    def run(line):
        monkeypatch.setattr(sys, "argv", ["trialweb", *line.split()])
        cli.main()

    return run


def test_segment_liver_writes_masks_on_the_scans_grid(command, tmp_path):
    command("segment-liver scan.nii.gz --out masks --networks .")
    liver, tumours = (read_volume(tmp_path / "masks" / f"{name}.nii.gz") for name in ("liver", "tumours"))
    report = json.loads((tmp_path / "masks" / "report.json").read_text())
    assert liver.geometry == GRID
    assert dice(tumours.voxels == 1, body()[1] == 2) > 0.9
    assert report["liver"]["volume_ml"] == pytest.approx(4 / 3 * np.pi * 6.2 * 5.8 * 6.2, rel=0.03)
    assert report["tumours"][0]["centre_lps_mm"] == pytest.approx(TUMOUR_CENTRE, abs=1)


def test_an_unsuitable_scan_leaves_nothing_behind(command, tmp_path):
    write_volume(Volume(body()[0].voxels + 100, GRID), tmp_path / "scan.nii.gz")
    before = set(tmp_path.iterdir())
    with pytest.raises(SystemExit, match="Hounsfield"):
        command("segment-liver scan.nii.gz --out masks")
    assert set(tmp_path.iterdir()) == before


def test_train_network_writes_usable_networks(command, tmp_path):
    command("train-network liver . --out new --start shipped --only tumour --steps 1 --folds 0 --leave-out 2")
    assert read_networks(tmp_path / "new").tumour != Networks.shipped().tumour
    assert json.loads((tmp_path / "new" / "report.json").read_text())["patients"] == 1


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("segment-liver scan.nii.gz --out .", "not an empty folder"),
        ("train-network liver . --out .", "not an empty folder"),
        ("train-network liver nowhere --out new", "needs imagesTr and labelsTr"),
        ("train-network liver . --out new --leave-out 7", "not a training case"),
        ("train-network liver . --out new --shapes liver.onnx", "cannot be read"),
    ],
)
def test_bad_arguments_get_a_plain_message(command, line, message):
    with pytest.raises(SystemExit, match=message):
        command(line)


def test_training_without_pytorch_says_how_to_install_it(command, monkeypatch):
    monkeypatch.setattr(train_network, "find_spec", lambda name: None)
    with pytest.raises(SystemExit, match=r"trialweb\[train\]"):
        command("train-network liver . --out new")
