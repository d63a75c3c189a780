"""A trial's own liver networks: what they may learn from, their training, and their use."""

import hashlib
import sys
from decimal import Decimal
from io import BytesIO, StringIO
from zipfile import ZipFile

import nibabel
import numpy as np
import pytest
from django.core.exceptions import PermissionDenied
from django.core.files.storage import default_storage
from django.core.management import call_command
from django.urls import reverse

from analysis.errors import InputError
from analysis.response import Role, Status
from analysis.segmentation.cascade import Networks
from analysis.training import liver as training
from tests.web import boxes as made
from tests.web.boxes import LIVER, box, fully_outlined, outlined, paint_liver, scanned
from tests.web.networks import ready_networks
from tests.web.rest.world import token_of
from trialweb.audit.models import AuditEntry
from trialweb.jobs.models import Job
from trialweb.networks import services
from trialweb.networks.candidates import candidates_of
from trialweb.reads.digests import Live
from trialweb.reads.mask_editing import accept_mask
from trialweb.reads.proposals import dismiss_proposal
from trialweb.reads.services import Observation, add_lesion
from trialweb.scans.uploads import discard_finished_uploads
from workers.runner import run_job

WHY = {"reason": "Better Dice"}


def lacks(cast):
    return [each.lack for each in candidates_of(Live(cast.trial, cast.trial.patients.all()))]


def finished(cascade):
    run_job(cascade.job_id)
    cascade.refresh_from_db()
    return cascade


def decathlon(seeds=(0, 1)):
    """By name, the files of a folder."""
    labels = LIVER.to_mask(made.GRID.shape)
    labels[box(12).box] = 2
    affine = np.diag([*made.GRID.spacing[::-1], 1])
    return {
        f"{folder}/case{number}.nii": nibabel.Nifti1Image(voxels.T, affine).to_bytes()
        for number, seed in enumerate(seeds)
        for folder, voxels in (("imagesTr", made.abdomen(seed).voxels), ("labelsTr", labels))
    }


def zipped(files, top="Task03/"):
    file = BytesIO()
    with ZipFile(file, "w") as archive:
        for name, content in files.items():
            archive.writestr(top + name, content)
    return file


def on_folder(cast, files, title="Outside", **options):
    return services.request_training(cast.manager, cast.trial, title=title, folder=zipped(files), **options)


@pytest.fixture
def given(monkeypatch):
    """What each training was given, with the slow part left out."""
    calls = []

    def train(cases, *, start, **options):
        calls.append((list(cases), start))
        return training.TrainedCascade(Networks(b"liver %d" % len(calls), b"tumour"), {})

    monkeypatch.setattr(training, "train_cascade", train)
    return calls


@pytest.fixture
def five(cast):
    return [fully_outlined(cast, f"P{number}") for number in range(5)]


def test_a_scan_qualifies_once_a_reader_has_vouched_for_everything_on_it(cast):
    scan = scanned(cast)
    mask = made.segmented(cast.reader, scan, box(12))
    assert lacks(cast) == ["It has no liver region."]
    read = mask.measurement.lesion.read
    made.cascade_gave(scan, [box(26)], read)
    assert lacks(cast) == ["Its liver region is the cascade's, and no reader has worked on it."]
    paint_liver(cast.reader, scan, box(10))
    assert lacks(cast) == ["Its liver region is under 500 mL, so it is not the whole liver."]
    paint_liver(cast.reader, scan)
    assert lacks(cast) == ["No reader has accepted or corrected the mask of a liver lesion."]
    accept_mask(cast.reader, mask)
    assert lacks(cast) == ["A tumour that the cascade proposed has been neither accepted nor dismissed."]
    dismiss_proposal(cast.reader, read.proposals.get())
    assert lacks(cast) == [""]


def test_tumours_beyond_the_proposed_ones_need_an_answer_or_a_mask(cast):
    scan = fully_outlined(cast)
    read = scan.study.timepoint.patient.reads.get()
    # The last lies in the reader's mask.
    tumours = [*(box(10 + 2 * number, 1, row=36) for number in range(13)), box(13, 2)]

    def dismiss(count):
        made.cascade_gave(scan, tumours, read)
        for proposal in read.proposals.filter(outcome="")[:count]:
            dismiss_proposal(cast.reader, proposal)

    dismiss(12)
    assert "no mask and no answer" in lacks(cast)[0]
    outlined(cast.reader, scan, box(33, 3, row=36))
    assert lacks(cast) == [""]
    dismiss(0)
    assert read.proposals.filter(outcome="").count() == 2


@pytest.mark.parametrize("seen", [Observation(status=Status.PRESENT), Observation(size_mm=Decimal(9))])
def test_a_liver_lesion_without_a_mask_rules_its_scan_out(cast, seen):
    timepoint = fully_outlined(cast).study.timepoint
    values = {"role": Role.NON_TARGET, "nodal": False, "observation": seen}
    add_lesion(cast.reader, timepoint, organ="Lung", **values)
    assert lacks(cast) == [""]
    add_lesion(cast.reader, timepoint, organ="Liver", **values)
    assert lacks(cast) == ["A liver lesion has no mask on it."]


def test_only_ct_and_only_the_accepted_read_count(cast):
    fully_outlined(cast, "P1", modality="MR")
    scan = scanned(cast, "P2")
    outlined(cast.manager, scan, box(12))
    outlined(cast.reader, scan, box(12))
    paint_liver(cast.reader, scan)
    assert lacks(cast) == ["It is not a CT scan.", "It has no liver region."]


def test_training_needs_a_patient_for_each_fold(cast):
    fully_outlined(cast)
    with pytest.raises(InputError, match="at least 5 patients"):
        services.request_training(cast.manager, cast.trial, title="Own")
    assert not cast.trial.cascades.exists()


def test_too_many_scans_are_refused_before_a_worker_is_asked(cast, monkeypatch):
    monkeypatch.setattr("analysis.training.counting.MOST_SCANS", 0)
    fully_outlined(cast)
    with pytest.raises(InputError, match="at most 0 scans"):
        services.request_training(cast.manager, cast.trial, title="Own")


def test_a_real_training_is_cross_validated_and_used_only_once_chosen(client, cast, five):
    client.force_login(cast.statistician)
    form = {"title": "Own", "steps": 1, "fine_tune": "yes"}
    address = client.post(reverse("train-networks", args=[cast.trial.pk]), form).url
    cascade = finished(cast.trial.cascades.get())
    assert (cascade.state, cascade.report["folds"], cascade.report["patients"]) == ("ready", 5, 5)
    assert "Starting networks" in client.get(address).text
    assert services.networks_in_use(cast.trial)[0] == Networks.shipped()
    services.choose_networks(cast.statistician, cascade, **WHY)
    networks, label = services.networks_in_use(cast.trial)
    assert networks != Networks.shipped()
    assert label.startswith(f"Own (liver {hashlib.sha256(networks.liver).hexdigest()[:12]}, ")
    assert AuditEntry.objects.get(action="networks trained").after["liver_file"] == cascade.liver_file


def test_training_gets_the_scans_that_qualify_and_records_them(cast, five, given):
    made.segmented(cast.reader, scanned(cast, "Unreviewed"), box(12))
    outlined(cast.reader, five[0], box(50), organ="Spleen")
    cascade = finished(services.request_training(cast.manager, cast.trial, title="Own", fine_tune=False))
    ((cases, start),) = given
    assert start is None and len({each.patient for each in cases}) == 5
    assert {(each.liver.offset, *(one.offset for one in each.tumours)) for each in cases} == {
        (LIVER.offset, box(12).offset)
    }
    assert [
        files[0] in scan.volume_file for files, scan in zip(cascade.inputs["files"], five, strict=True)
    ] == [True] * 5


def test_networks_are_not_fine_tuned_on_what_they_have_learnt(cast, five, given):
    own = finished(services.request_training(cast.manager, cast.trial, title="Own"))
    services.choose_networks(cast.manager, own, **WHY)
    outside = finished(on_folder(cast, decathlon((100, 101))))
    assert given[1][1].liver == b"liver 1"
    services.choose_networks(cast.manager, outside, **WHY)
    with pytest.raises(InputError, match="has learnt from this trial's masks"):
        services.request_training(cast.manager, cast.trial, title="Again")
    assert (
        "has learnt from some of these"
        in finished(on_folder(cast, decathlon((101, 102)), "Again")).job.message
    )


def test_a_zip_gives_only_its_cases_and_is_then_deleted(cast, given, settings):
    cascade = finished(on_folder(cast, decathlon() | {"imagesTr/._case0.nii": b"", "dataset.json": b"{}"}))
    assert (cascade.state, [each.patient for each in given[0][0]]) == ("ready", ["case0", "case1"])
    discard_finished_uploads()
    assert default_storage.listdir("incoming")[1] == []
    assert list(settings.FILE_UPLOAD_TEMP_DIR.glob("training-*")) == []


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": b"x"}, "needs NIfTI files in two folders"),
        (decathlon() | {"imagesTr/extra.nii": b"x"}, "extra is in only one of"),
        (decathlon() | {"copy/imagesTr/case0.nii": b"x"}, "holds imagesTr/case0.nii twice"),
        (decathlon() | {f"imagesTr/{'long' * 80}.nii": b"x"}, "a short name"),
        (decathlon((0, 0)), "case1 is the same scan as case0"),
    ],
)
def test_a_bad_folder_is_refused_in_plain_words(cast, given, files, message):
    cascade = finished(on_folder(cast, files))
    assert (cascade.state, cascade.files) == ("failed", {})
    assert message in cascade.job.message


def test_what_is_no_zip_is_refused_at_once(cast):
    with pytest.raises(InputError, match="not a ZIP"):
        services.request_training(cast.manager, cast.trial, title="Own", folder=BytesIO(b"words"))


def test_the_command_trains_on_a_folder_of_the_server(cast, given, tmp_path, monkeypatch):
    ZipFile(zipped(decathlon())).extractall(tmp_path)
    monkeypatch.setattr("trialweb.jobs.commands.subprocess.run", lambda words, check: run_job(int(words[-1])))
    options = {"trial": "Trial one", "name": "Outside", "folder": tmp_path / "Task03", "stdout": StringIO()}
    with pytest.raises(InputError, match="may not train"):
        call_command("retrain", user="reader", **options)
    call_command("retrain", user="statistician", **options)
    assert (cast.trial.cascades.get().state, len(given[0][0])) == ("ready", 2)


def test_a_cancelled_training_stores_nothing_and_makes_way_for_another(cast, monkeypatch):
    cascade = on_folder(cast, decathlon())
    with pytest.raises(InputError, match="already being trained"):
        on_folder(cast, decathlon(), "Second")

    def cancelled_meanwhile(cases, **options):
        services.cancel_networks(cast.manager, cascade)
        return training.TrainedCascade(Networks(b"liver", b"tumour"), {})

    monkeypatch.setattr(training, "train_cascade", cancelled_meanwhile)
    assert (finished(cascade).state, cascade.files) == ("cancelled", {})
    discard_finished_uploads()
    assert default_storage.listdir("incoming")[1] == []
    assert on_folder(cast, decathlon(), "Second").state == "queued"


def test_a_worker_without_the_train_extra_says_so(cast, monkeypatch):
    for name in [name for name in sys.modules if name.startswith("analysis.training.liver")]:
        monkeypatch.delitem(sys.modules, name)
    monkeypatch.setitem(sys.modules, "torch", None)
    assert 'pip install "trialweb[train]"' in finished(on_folder(cast, decathlon())).job.message


def test_networks_from_simulated_masks_say_so_and_stay_in_their_trial(client, cast, five, given):
    type(cast.trial).objects.update(simulated=True)
    cast.trial.refresh_from_db()
    own = finished(services.request_training(cast.manager, cast.trial, title="Own"))
    services.choose_networks(cast.manager, own, **WHY)
    assert services.networks_in_use(cast.trial)[1].startswith("Own (trained on simulated data)")
    client.force_login(cast.manager)
    for cascade in (own, finished(on_folder(cast, decathlon((100, 101))))):
        address = reverse("download-network", args=[cast.trial.pk, cascade.pk, "liver"])
        assert "simulated data stay in their trial" in client.get(address, follow=True).text


def test_registered_files_are_checked_by_a_worker_and_come_back_unchanged(client, cast):
    shipped = Networks.shipped()
    client.force_login(cast.statistician)
    form = {"title": "Ours", "liver": BytesIO(shipped.liver), "tumour": BytesIO(shipped.tumour)}
    client.post(reverse("register-networks", args=[cast.trial.pk]), form)
    cascade = cast.trial.cascades.get()
    with pytest.raises(InputError, match="is queued, so it cannot be used"):
        services.choose_networks(cast.manager, cascade, **WHY)
    assert finished(cascade).hashes["tumour"] == hashlib.sha256(shipped.tumour).hexdigest()
    address = reverse("download-network", args=[cast.trial.pk, cascade.pk, "tumour"])
    assert client.get(address).content == shipped.tumour


def test_files_that_fail_the_check_can_never_be_chosen(cast):
    files = {"liver": BytesIO(Networks.shipped().liver), "tumour": BytesIO(b"not a network")}
    cascade = finished(services.register_networks(cast.manager, cast.trial, title="Ours", **files))
    assert cascade.job.message == "The tumour network is not an ONNX file."
    with pytest.raises(InputError, match="is failed"):
        services.choose_networks(cast.manager, cascade, **WHY)


def test_an_oversized_network_is_refused_at_once(cast, monkeypatch):
    monkeypatch.setattr("analysis.segmentation.cascade.LARGEST_NETWORK_BYTES", 2**20)
    files = {"liver": BytesIO(bytes(2**20 + 1)), "tumour": BytesIO(b"x")}
    with pytest.raises(InputError, match="liver file is empty, or larger than 1 MiB"):
        services.register_networks(cast.manager, cast.trial, title="Ours", **files)
    assert not Job.objects.exists()


def test_one_pair_is_in_use_and_withdrawing_it_brings_back_the_shipped(cast):
    for title in ("First", "Second"):
        services.choose_networks(cast.manager, cascade := ready_networks(cast, title), **WHY)
    assert services.networks_in_use(cast.trial)[0].liver == b"Second liver"
    assert services.networks_in_use(cast.other_trial)[0] == Networks.shipped()
    services.withdraw_networks(cast.manager, cascade, **WHY)
    assert services.networks_in_use(cast.trial)[0] == Networks.shipped()
    with pytest.raises(InputError, match="is withdrawn"):
        services.choose_networks(cast.manager, cascade, **WHY)


def test_a_damaged_file_is_never_run(cast):
    cascade = ready_networks(cast, chosen=True)
    with default_storage.open(cascade.liver_file, "wb") as file:
        file.write(b"damaged")
    with pytest.raises(InputError, match="no longer matches its hash"):
        services.networks_in_use(cast.trial)


def test_a_member_of_one_site_cannot_take_what_every_site_taught(cast):
    cast.patient(site="North")
    with pytest.raises(PermissionDenied, match="every site"):
        services.download_network(
            cast.member("north", "statistician", "North"), ready_networks(cast), "liver"
        )


def test_the_api_lists_the_scans_trains_and_chooses(client, cast, five, given):
    address = f"/api/v1/trials/{cast.trial.pk}/networks"
    headers = {"Authorization": f"Bearer {token_of(cast.statistician, cast.trial)}"}
    options = {"headers": headers, "content_type": "application/json"}
    listed = client.get(f"{address}/training-scans", headers=headers).json()["items"]
    assert [(each["scan"], each["lack"]) for each in listed] == [(scan.pk, "") for scan in five]
    asked = client.post(f"{address}/train", {"title": "Own"}, **options).json()
    run_job(asked["job"])
    chosen = client.post(f"{address}/{asked['id']}/choose", WHY, **options).json()
    assert (asked["state"], chosen["state"]) == ("queued", "chosen")
    assert chosen["hashes"]["liver"] == hashlib.sha256(b"liver 1").hexdigest()
