import json
from dataclasses import replace

import numpy as np
import pytest
import torch

from analysis.errors import InputError
from analysis.imaging.volume import Region, Volume
from analysis.segmentation.cascade import ROLES, Networks
from analysis.segmentation.cascade.networks import Network
from analysis.training.liver import Extras, LabelledScan, batches, read_decathlon, train_cascade, training
from analysis.training.liver.scans import Stack
from analysis.training.liver.scoring import Overlap, Score, summarise
from analysis.training.liver.sources import read_slices
from analysis.training.liver.synthetic import Painter, Section
from analysis.training.liver.unet import CHANNELS
from analysis.training.liver.weights import from_onnx, to_onnx
from tests.analysis.imaging.itk_files import write_volume
from tests.analysis.segmentation.liver_phantoms import GRID, body, dice, threshold_networks

THICK = replace(GRID, shape=(4, 60, 80), spacing=(20.0, 2.5, 2.5), origin=(-100.0, -75.0, -30.0))


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(batches, "BATCH", {"liver": 2, "tumour": 2})
    monkeypatch.setattr(batches, "CROP", {"liver": (64, 64), "tumour": (48, 48)})
    torch.set_num_threads(1)


def scan(patient="A", tumour_mm=16):
    volume, labels = body(THICK, tumour_mm)
    return LabelledScan(patient, volume, Region.from_mask(labels == 1), [Region.from_mask(labels == 2)])


@pytest.mark.parametrize("role", ROLES)
def test_onnx_and_pytorch_agree_and_weights_survive_the_round_trip(role):
    content = getattr(Networks.shipped(), role)
    network = from_onnx(role, content).eval()
    hu = body()[0].voxels[17, :48].astype(np.float32)
    planes = np.stack([hu, hu > 0, np.full_like(hu, 120)])[: CHANNELS[role]]
    expected = network(torch.from_numpy(planes)[None]).sigmoid()[0, 0].detach().numpy()
    assert Network(role, content)(planes) == pytest.approx(expected, abs=1e-4)
    assert to_onnx(network) == content


def test_a_network_learns_from_scratch():
    trained = train_cascade([scan()], start=None, steps=50, folds=0, learning_rate=0.02)
    volume, labels = body(replace(GRID, spacing=(5, 2, 2)))
    found = Network("liver", trained.networks.liver)(volume.voxels[15:16]) > 0.5
    assert dice(found, labels[15] > 0) > 0.8
    assert trained.report["cross_validated"] is None


def test_every_patient_is_scored_by_networks_that_never_saw_them(monkeypatch):
    events = []

    def note_batches(role, stacks, *others, **options):
        events.append({stack.patient for stack in stacks})
        return batches.Batches(role, stacks, *others, **options)

    def note_score(stack, cascade, score=training.score_stack):
        assert stack.patient not in events[-1]
        return score(stack, cascade)

    monkeypatch.setattr(training, "Batches", note_batches)
    monkeypatch.setattr(training, "score_stack", note_score)
    cases, seen = [scan("A", 8), scan("B", 16), scan("B", 30)], []
    trained = train_cascade(cases, start=Networks.shipped(), steps=1, progress=seen.append)
    report = json.loads(json.dumps(trained.report, allow_nan=False))
    assert (report["patients"], report["scans"], report["folds"]) == (2, 3, 2)
    for part in ("cross_validated", "starting"):
        assert [row["patients"] for row in report[part]["by_size"]] == [1, 0, 1, 0]
    assert events[-1] == {"A", "B"}
    assert seen == sorted(seen)


def test_fine_tuning_starts_from_the_given_weights_and_can_leave_one_network_alone():
    start = Networks.shipped()
    tuned = train_cascade([scan()], start=start, steps=2, folds=0, only="tumour").networks
    before, after = (from_onnx("tumour", each.tumour).head.weight for each in (start, tuned))
    assert 0 < (before - after).abs().max() < 0.01
    assert tuned.liver == start.liver


def test_progress_can_cancel():
    def cancel(done):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train_cascade([scan()], start=None, steps=10**9, folds=0, progress=cancel)


@pytest.mark.parametrize(
    ("cases", "options", "message"),
    [
        ([scan()], {"start": threshold_networks()}, "not trained by trialweb"),
        ([scan(), scan()], {}, "at least two patients"),
        ([], {}, "at least one scan"),
        ([replace(scan(), tumours=[])], {}, "outlined tumour"),
        ([replace(scan(), liver=None, tumours=[])], {}, "A has a scan with no liver"),
        ([replace(scan(), volume=Volume(np.ones(THICK.shape), THICK))], {}, "A: .* Hounsfield"),
        ([scan()], {"steps": 0}, "above 0"),
        ([scan()], {"folds": 1}, "2 or more folds"),
        ([scan()], {"only": "liver"}, "networks to start from"),
    ],
)
def test_training_that_cannot_work_is_refused(cases, options, message):
    with pytest.raises(InputError, match=message):
        train_cascade(cases, **{"start": None, "steps": 1} | options)


def test_dice_is_averaged_by_patient_and_pooled_by_voxel():
    liver = Overlap(9, 10, 10)
    summary = summarise(
        [
            Score("A", liver, Overlap(0, 5, 0), 10),
            Score("A", liver, Overlap(5, 5, 10), 19),
            Score("B", liver, Overlap(90, 100, 100), 100),
            Score("C", liver, Overlap(0, 0, 30), 0),
        ]
    )
    assert summary["tumour"]["mean"] == pytest.approx((0.5 + 0.9) / 2)
    assert summary["tumour"]["pooled"] == pytest.approx(190 / 250)
    assert [row["mean"] for row in summary["by_size"]] == [0.5, None, None, 0.9]
    assert summary["tumour_free"] == {"patients": 1, "with_false_tumour": 1}


def test_synthetic_tumours_are_labelled_where_they_are_painted_and_stay_in_the_liver():
    painter, liver = Painter([], np.random.default_rng(0)), body()[1][15] > 0
    for diameter in range(6, 40, 3):
        section = Section(liver * np.float32(120), liver.astype(np.float32), np.zeros(liver.shape, "f4"), 120)
        painter.add_tumour(section, diameter)
        assert not section.hu[~liver].any()
        assert not section.tumour[~liver].any()
        change = np.abs(section.hu - 120)
        assert change[section.tumour > 0].mean() > 5 * change[liver & (section.tumour == 0)].mean()


def test_augmentation_moves_labels_with_the_image():
    volume, labels = body(THICK)
    only_liver = replace(scan(), volume=Volume(np.where(labels, 120, -100), volume.geometry))
    source = batches.Batches("liver", [Stack.of(only_liver)], Extras(), seed=0)
    inputs, truth = (
        torch.cat(part).numpy() for part in zip(*(source.draw() for _ in range(10)), strict=True)
    )
    assert dice(inputs > 25, truth > 0.5) > 0.93


def test_test_cases_are_never_read_for_training(tmp_path):
    planes = np.ones((4, 8, 8), np.uint8)
    np.savez(tmp_path / "slices.npz", image=planes, label=planes, case=[4, 5, 10, 11], pixel_mm=np.ones(4))
    assert [each.patient for each in read_slices(tmp_path / "slices.npz")] == ["4", "11"]
    assert [each.patient for each in read_slices(tmp_path / "slices.npz", test=True)] == ["5", "10"]


@pytest.fixture
def decathlon(tmp_path):
    volume, labels = body(THICK)
    for folder, content in (("imagesTr", volume), ("labelsTr", Volume(labels, THICK))):
        (tmp_path / folder).mkdir()
        write_volume(content, tmp_path / folder / "liver_1.nii.gz")
    (tmp_path / "imagesTr" / "._liver_1.nii.gz").write_text("a hidden twin")
    return tmp_path


def test_too_many_scans_are_refused_before_any_is_read(tmp_path):
    (tmp_path / "imagesTr").mkdir()
    for number in range(1001):
        (tmp_path / "imagesTr" / f"{number}.nii").touch()
    with pytest.raises(InputError, match="at most 1,000 scans"):
        read_decathlon(tmp_path)


def test_a_decathlon_folder_is_read(decathlon):
    (case,) = read_decathlon(decathlon)
    assert case.patient == "liver_1"
    assert (case.labels() == body(THICK)[1]).all()


@pytest.mark.parametrize(
    ("name", "labels", "message"),
    [
        ("liver_2", Volume(body(THICK)[1], THICK), "liver_2 is in only one"),
        ("liver_1", Volume(body(THICK)[1] * 3, THICK), "must be 0, 1"),
        ("liver_1", Volume(body(THICK)[1], replace(THICK, origin=(0, 0, 0))), "not on the grid"),
    ],
)
def test_a_faulty_decathlon_folder_is_refused(decathlon, name, labels, message):
    write_volume(labels, decathlon / "labelsTr" / f"{name}.nii.gz")
    with pytest.raises(InputError, match=message):
        list(read_decathlon(decathlon))
