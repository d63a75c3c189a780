import hashlib
import logging
from datetime import timedelta
from io import BytesIO
from pathlib import Path

import numpy as np
import pytest
from django.apps import apps
from django.core.files.storage import default_storage
from django.core.files.uploadedfile import SimpleUploadedFile

from analysis.errors import InputError
from analysis.simulation.dicom import dicom_zip
from tests.analysis.imaging.dicom_studies import ROOT, ct_series, item, write_zip
from tests.web.cast import GRID, ball_volume, run_jobs
from trialweb.audit.models import AuditEntry
from trialweb.scans import services, uploads
from trialweb.scans.models import Scan, Study
from trialweb.scans.voxels import load_slice, load_volume
from trialweb.storage import hash_of
from trialweb.trials.patients import add_patient, add_timepoint, remove_timepoint

OTHER_HEIGHTS = (20, 22.5, 25, 27.5)


@pytest.fixture
def baseline(cast):
    return cast.timepoint(cast.patient(), -7)


def zipped(files):
    return write_zip(BytesIO(), files).getvalue()


def stored_files():
    return sorted(path for path in Path(default_storage.path("")).rglob("*") if path.is_file())


def take_in(cast, timepoint, content, actor=None):
    """The finished job, once the sweep has been round."""
    file = SimpleUploadedFile("Quillfeather.zip", content)
    job = uploads.upload_study(actor or cast.coordinator, timepoint, file)
    run_jobs()
    uploads.discard_finished_uploads()
    job.refresh_from_db()
    return job


def test_an_upload_becomes_exact_voxels_under_their_hash(cast, baseline):
    volume = ball_volume(20)
    job = take_in(cast, baseline, dicom_zip(volume, patient_id="H1", study_date=baseline.date))
    scan = services.scans_at(baseline).get()
    assert (job.message, scan.geometry, scan.study.notes) == ("Stored 1 volume.", GRID, [])
    assert (scan.proposed_phase, scan.phase) == ("portal-venous", "")
    np.testing.assert_array_equal(load_volume(scan).voxels, volume.voxels)
    np.testing.assert_array_equal(load_slice(scan, 3), volume.voxels[3])
    hashes = {hashlib.sha256(path.read_bytes()).hexdigest() for path in stored_files()}
    assert hashes == {hash_of(scan.volume_file), hash_of(scan.study.dicom_file)}
    by_worker = AuditEntry.objects.filter(actor=None, patient_id=baseline.patient_id)
    assert [entry.action for entry in by_worker] == ["scan stored", "study stored"]


def test_the_raw_upload_goes_when_its_study_is_stored(cast, baseline, django_capture_on_commit_callbacks):
    uploads.upload_study(cast.coordinator, baseline, cast.study(baseline))
    uploads.discard_finished_uploads()
    assert len(default_storage.listdir("incoming")[1]) == 1
    with django_capture_on_commit_callbacks(execute=True):
        run_jobs()
    assert default_storage.listdir("incoming")[1] == []


def test_a_raw_upload_is_kept_for_a_retry_but_not_for_ever(cast, baseline, monkeypatch):
    monkeypatch.setattr("workers.staging.read_study", lambda *args, **options: 1 / 0)
    assert take_in(cast, baseline, zipped(ct_series())).retryable
    assert len(stored_files()) == 1
    monkeypatch.setattr(uploads, "KEPT_FOR_RETRY", timedelta(0))
    uploads.discard_finished_uploads()
    assert stored_files() == []


def test_a_file_that_is_not_a_zip_is_refused_at_once(cast, baseline):
    with pytest.raises(InputError, match="ZIP"):
        take_in(cast, baseline, b"%PDF-1.7 a radiology report")
    assert (stored_files(), cast.trial.jobs.count()) == ([], 0)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ([b"a letter"], "no CT or MR images"),
        (
            ct_series() + ct_series(OTHER_HEIGHTS, series=3, PatientID="MRN2", StudyInstanceUID=f"{ROOT}.9"),
            "2 patients",
        ),
        (ct_series() + ct_series(OTHER_HEIGHTS, series=3, StudyInstanceUID=f"{ROOT}.9"), "2 studies"),
    ],
)
def test_a_refused_upload_names_the_cause_and_leaves_no_file_or_row(cast, baseline, files, message):
    job = take_in(cast, baseline, zipped(files))
    assert (job.state, job.retryable) == ("failed", False)
    assert message in job.message
    assert (stored_files(), Study.objects.count(), Scan.objects.count()) == ([], 0, 0)


def test_the_same_study_twice_changes_nothing(cast, baseline):
    take_in(cast, baseline, zipped(ct_series()))
    before = stored_files()
    assert take_in(cast, baseline, zipped(ct_series())).message == "Already stored here; nothing changed."
    assert (stored_files(), Study.objects.count(), Scan.objects.count()) == (before, 1, 1)


@pytest.mark.parametrize(
    "again",
    [ct_series(), ct_series(OTHER_HEIGHTS, series=3), ct_series(series=7, StudyInstanceUID=f"{ROOT}.9")],
    ids=["the same files", "another series", "new UIDs"],
)
def test_a_study_is_refused_under_another_patient_or_timepoint(cast, baseline, again):
    take_in(cast, baseline, zipped(ct_series()))
    before = stored_files()
    places = {
        "under another patient": cast.timepoint(cast.patient("P2"), -7),
        "at this patient's Baseline": cast.timepoint(baseline.patient, 56),
    }
    for message, timepoint in places.items():
        assert message in take_in(cast, timepoint, zipped(again)).message
    assert (stored_files(), Study.objects.count()) == (before, 1)


def test_a_withdrawn_study_or_another_trials_does_not_stand_in_the_way(cast, baseline):
    stranger = add_patient(cast.outsider, cast.other_trial, code="P1")
    theirs = add_timepoint(cast.outsider, stranger, name="Baseline", kind="baseline", study_day=-1)
    take_in(cast, theirs, zipped(ct_series()), cast.outsider)
    take_in(cast, baseline, zipped(ct_series()))
    services.withdraw_study(cast.coordinator, baseline.studies.get(), reason="Wrong patient")
    right = cast.timepoint(cast.patient("P2"), -7)
    take_in(cast, right, zipped(ct_series()))
    assert [services.scans_at(each).count() for each in (theirs, baseline, right)] == [1, 0, 1]


def test_a_measured_study_cannot_be_withdrawn(cast):
    study = cast.treated("P1").timepoints.get(kind="baseline").studies.get()
    with pytest.raises(InputError, match="Lesions are measured"):
        services.withdraw_study(cast.coordinator, study, reason="Wrong patient")


def test_an_upload_to_a_removed_timepoint_fails_plainly(cast, baseline):
    job = uploads.upload_study(cast.coordinator, baseline, cast.study(baseline))
    remove_timepoint(cast.coordinator, baseline)
    run_jobs()
    job.refresh_from_db()
    assert "timepoint was removed" in job.message


def test_the_date_in_the_files_only_raises_a_note(cast, baseline):
    take_in(cast, baseline, zipped(ct_series()))
    study = Study.objects.get()
    assert "not this timepoint's" in study.notes[0]
    assert str(study.timepoint.date) == "2024-02-23"


@pytest.mark.parametrize("source_id", ["MRN8675309", "Site 4 P2"], ids=["in their study", "their code"])
def test_another_patients_id_raises_a_note(cast, baseline, source_id):
    take_in(cast, cast.timepoint(cast.patient("P2"), -7), zipped(ct_series()))
    files = ct_series(OTHER_HEIGHTS, StudyInstanceUID=f"{ROOT}.9", PatientID=source_id)
    take_in(cast, baseline, zipped(files))
    assert "another patient" in " ".join(baseline.studies.get().notes)


def test_no_source_identifier_reaches_a_file_row_or_log(cast, baseline, caplog):
    caplog.set_level(logging.INFO)
    telling = {
        "PatientBirthDate": "19530917",
        "AccessionNumber": "ACC424242",
        "InstitutionName": "Saint Elsewhere",
        "SeriesDescription": "Quillfeather portal venous",
        "RequestAttributesSequence": [item(RequestedProcedureID="ACC424242")],
    }
    broken = ct_series(series=3, PixelSpacing=None, **telling)
    job = take_in(cast, baseline, zipped([*ct_series(**telling), *broken, b"Dear Mr Quillfeather"]))
    take_in(cast, cast.timepoint(baseline.patient, 56), zipped(broken))
    assert job.state == "succeeded"
    rows = [list(model._base_manager.values()) for model in apps.get_models()]
    files = [(path.name, path.read_bytes()) for path in stored_files()]
    everything = f"{rows} {files} {caplog.text}".lower()
    identifiers = ["quillfeather", "zebedee", "mrn8675309", "19530917", "acc424242", "saint elsewhere", ROOT]
    assert [each for each in [*identifiers, "20240311", "2024-03-11"] if each in everything] == []
