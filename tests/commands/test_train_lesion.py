import sys

import numpy as np
import pytest

from analysis.imaging.volume import Volume
from analysis.segmentation import frame
from analysis.segmentation.runtime import open_network
from analysis.training.lesion.examples import Examples
from analysis.training.lesion.sources import continued, read_sources
from tests.analysis.imaging.itk_files import write_volume
from tests.analysis.segmentation.phantoms import LUNG, phantom
from trialweb import cli


def add_nodule(data, patient, diameter):
    lesion = phantom((diameter, 0.8 * diameter, diameter), **LUNG)
    stem = data / "lung-nodules" / f"P{patient}"
    stem.parent.mkdir(parents=True, exist_ok=True)
    write_volume(lesion.volume, stem.with_name(f"{stem.name}_image.nii.gz"))
    mask = Volume(lesion.truth.astype(np.uint8), lesion.volume.geometry)
    write_volume(mask, stem.with_name(f"{stem.name}_mask.nii.gz"))


@pytest.fixture
def data(tmp_path):
    """One training patient with a 20 mm nodule, and a test and a validation patient with 12 mm ones."""
    for patient, diameter in [(2, 20), (1, 12), (3, 12)]:
        add_nodule(tmp_path / "data", patient, diameter)
    return tmp_path / "data"


@pytest.fixture
def train(monkeypatch, tmp_path):
    def run(data, *options):
        arguments = ["train-network", "lesion", str(data), "--out", str(tmp_path / "new.onnx"), *options]
        monkeypatch.setattr(sys, "argv", ["trialweb", *arguments])
        cli.main()
        return tmp_path / "new.onnx"

    return run


def test_the_trained_file_runs_on_the_frame(train, data):
    network = open_network(train(data, "--minutes", "0.002").read_bytes())
    [logits] = network.run(None, {"inputs": np.zeros((1, frame.CHANNELS, *frame.SHAPE), np.float32)})
    assert logits.shape == (1, *frame.SHAPE)
    assert np.isfinite(logits).all()


def test_held_out_patients_are_not_read(data):
    assert {round(lesion.length_mm, -1) for lesion in read_sources(data).nodules} == {20}


def test_examples_lie_on_the_line_and_agree_with_their_images(data):
    sources = read_sources(data)
    sources.shapes.clear()
    examples = Examples(sources, seed=0)
    for example in (examples.draw() for _ in range(10)):
        truth, bright = example.truth[frame.MARKED] > 0.5, example.image[frame.MARKED] > -400
        assert (truth & bright).sum() > 0.8 * (truth | bright).sum()
        assert np.ptp(frame.OFFSETS[truth.any(axis=(0, 1))]) == pytest.approx(2, abs=0.45)


def test_a_tight_crop_is_continued_with_background_and_not_lesion():
    mask = np.pad(np.ones((3, 6, 6), bool), [(0, 0), (5, 5), (5, 5)])
    wide = continued(np.where(mask, 30, -800).astype(np.float32), mask, np.array([4, 9, 9]))
    assert np.array_equal(wide > -500, np.pad(mask, [(4, 4), (9, 9), (9, 9)]))


def test_bad_requests_are_refused_and_nothing_is_replaced(train, data, tmp_path):
    with pytest.raises(SystemExit, match="holds no lesions"):
        train(tmp_path / "nowhere")
    with pytest.raises(SystemExit, match="positive number"):
        train(data, "--minutes", "0")
    (tmp_path / "new.onnx").write_text("earlier")
    with pytest.raises(SystemExit, match="exists"):
        train(data)
    assert (tmp_path / "new.onnx").read_text() == "earlier"
