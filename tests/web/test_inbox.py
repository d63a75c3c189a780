import logging
from io import BytesIO, StringIO
from zipfile import ZipFile

import numpy as np
import pytest
from django.apps import apps
from django.core.files.uploadedfile import SimpleUploadedFile
from django.core.management import call_command
from django.http import Http404
from django.urls import reverse

from analysis.errors import InputError
from analysis.imaging.volume import Volume
from analysis.simulation.dicom import dicom_zip
from tests.analysis.imaging.dicom_studies import ROOT, ct_series
from tests.analysis.imaging.itk_files import write_volume
from tests.web.cast import GRID, ball_volume, day, run_jobs
from tests.web.test_scans import OTHER_HEIGHTS, stored_files, take_in, zipped
from trialweb.api.services import create_token
from trialweb.audit.models import AuditEntry
from trialweb.jobs.models import Job
from trialweb.scans import inbox, uploads
from trialweb.scans.codes import Codes
from trialweb.scans.models import Entry, ImportedMask, Study
from trialweb.scans.proposals import propose, propose_each
from trialweb.scans.services import scans_at, withdraw_study
from trialweb.scans.voxels import load_region
from trialweb.trials.patients import remove_timepoint
from trialweb.trials.roles import Right

BOX = np.zeros(GRID.shape, np.uint8)
BOX[6:9, 20:24, 30:35] = 1


@pytest.fixture
def visits(cast):
    patient = cast.patient(site="North")
    return [cast.timepoint(patient, offset) for offset in (-7, 56, 112)]


def receive(cast, content, **names):
    job = uploads.upload_to_inbox(cast.coordinator, cast.trial, BytesIO(content), **names)
    run_jobs()
    uploads.discard_finished_uploads()
    job.refresh_from_db()
    return job


def file(cast, entry, timepoint, **choices):
    inbox.confirm(cast.coordinator, entry, timepoint, **choices)
    run_jobs()
    uploads.discard_finished_uploads()


@pytest.mark.parametrize(
    ("path", "found"),
    [
        ("export/p1 Smith/ct", {"P1": True}),
        ("P10.zip", {"P10": True}),
        ("P1-2_week8.nii.gz", {"P1-2": True}),
        ("XP1/P100", {}),
        ("301/baseline", {"301": True}),
        ("P1/301", {"P1": True, "301": False}),
        ("export 301", {"301": False}),
    ],
)
def test_codes_are_found_as_whole_words(cast, path, found):
    codes = {cast.patient(code).pk: code for code in ("P1", "P10", "P1-2", "301")}
    assert {
        codes[each.patient]: each.is_strong for each in Codes(cast.trial).in_path(path.split("/"))
    } == found


def test_a_filed_study_is_byte_for_byte_what_a_direct_upload_stores(cast, visits):
    content = zipped(ct_series(ContrastBolusAgent="Iohexol", ConvolutionKernel="B30f", SeriesDate="20240311"))
    take_in(cast, visits[0], content)
    direct, before = Study.objects.get(), stored_files()
    withdraw_study(cast.coordinator, direct, reason="To compare")
    receive(cast, content)
    file(cast, Entry.objects.get(), visits[0], phases=["arterial"])
    scan = scans_at(visits[0]).get()
    for name in ("dicom_file", "uid", "shifted_date", "source_patient", "report"):
        assert getattr(scan.study, name) == getattr(direct, name), name
    assert (stored_files(), scan.phase, Entry.objects.get().state) == (before, "arterial", "filed")


def test_code_and_date_make_a_proposal_sure(cast, visits):
    exact = propose(cast.coordinator, cast.entry(ball_volume(10), "P1", day(56)))
    assert (exact.timepoint, exact.is_sure) == (visits[1], True)
    assert exact.evidence == [
        "The code P1 is in the DICOM patient ID.",
        "The date in the files matches Day 56.",
    ]
    near = propose(cast.coordinator, cast.entry(ball_volume(14), "H1", day(110), path="P1.zip"))
    assert (near.timepoint, near.is_sure) == (visits[2], False)


def test_shifted_dates_are_placed_by_their_interval_even_on_another_visits_date(cast, visits):
    first, second = (cast.entry(ball_volume(size), "H1", day(when)) for size, when in ((10, 49), (14, 112)))
    assert propose(cast.coordinator, second).patient is None
    file(cast, first, visits[0])
    found = propose(cast.coordinator, second)
    assert (found.timepoint, found.is_sure) == (visits[1], True)
    assert "interval of 63 days" in found.evidence[-1]


def test_a_longer_inbox_takes_no_more_queries_and_mixes_up_nobody(cast, visits, django_assert_num_queries):
    other = cast.timepoint(cast.patient("P2"), 56)
    entries = [cast.entry(ball_volume(10 + at), code, day(56)) for at, code in enumerate(("P1", "H9", "P2"))]
    for listed in (entries[:1], entries):
        with django_assert_num_queries(8):
            found = propose_each(cast.coordinator, listed)
    assert [each.timepoint for each in found] == [visits[1], None, other]


def test_evidence_for_two_patients_proposes_neither(cast, visits):
    cast.patient("P2")
    found = propose(cast.coordinator, cast.entry(ball_volume(10), "P1", day(56), path="P2/ct.zip"))
    assert (found.patient, found.is_sure) == (None, False)


def test_an_upload_of_two_patients_becomes_two_entries_that_share_nothing(cast):
    other = {"series": 3, "PatientID": "MRN2", "StudyInstanceUID": f"{ROOT}.9"}
    gapped = ct_series((0, 2.5, 5, 12.5, 15), **other | {"series": 4})
    receive(cast, zipped(ct_series() + ct_series(OTHER_HEIGHTS, **other) + gapped))
    first, second = Entry.objects.all()
    assert [[scan.label for scan in each.scans] for each in (first, second)] == [["Series 2"], ["Series 3"]]
    assert first.report["problems"] == []
    assert second.report["problems"][0].startswith("Series 4 was refused: slices are missing")
    archives = [ZipFile(path) for path in stored_files() if path.suffix == ".zip"]
    assert [len(each.namelist()) for each in archives] == [4, 4]


def test_the_same_study_twice_changes_nothing_and_under_two_patients_is_refused(cast, visits):
    content, elsewhere = zipped(ct_series()), cast.timepoint(cast.patient("P2"), -7)
    receive(cast, content)
    assert receive(cast, content).message == "1 study already in the inbox."
    file(cast, Entry.objects.get(), visits[0])
    before = stored_files()
    assert "nothing changed" in receive(cast, content).message
    assert "refused" in receive(cast, content, path="P2.zip").message
    assert "refused" in receive(cast, zipped(ct_series(PatientID="MRN2"))).message
    assert (stored_files(), Entry.objects.count()) == (before, 1)
    receive(cast, zipped(ct_series(OTHER_HEIGHTS, series=3)))
    with pytest.raises(InputError, match="under another patient"):
        file(cast, Entry.objects.last(), elsewhere, same_person=True)


def test_an_export_with_corrected_spacing_is_not_taken_for_a_repeat(cast, visits):
    take_in(cast, visits[0], zipped(ct_series()))
    assert receive(cast, zipped(ct_series(PixelSpacing=[1, 1]))).message == "1 study added to the inbox."


def test_another_patient_id_needs_saying_so_even_before_the_first_is_filed(cast, visits):
    first, second = cast.entry(ball_volume(10), "H1"), cast.entry(ball_volume(14), "H2", day(56), path="P1")
    inbox.confirm(cast.coordinator, first, visits[0])
    assert not propose(cast.coordinator, second).is_sure
    with pytest.raises(InputError, match="not the one in the other studies"):
        file(cast, second, visits[1])
    file(cast, second, visits[1], same_person=True)
    assert "same person" in AuditEntry.objects.filter(action="study confirmed").first().reason
    assert Study.objects.count() == 2


def test_an_entry_is_hidden_from_other_sites_and_from_readers(cast, visits):
    cast.patient("P2", site="South")
    north, south = cast.member("n", "coordinator", "North"), cast.member("s", "coordinator", "South")
    entry = cast.entry(ball_volume(10), "P1", day(56), actor=south)
    people = [south, cast.manager, cast.coordinator, north, cast.reader, cast.outsider]
    assert [Entry.objects.visible_to(each).exists() for each in people] == [True] * 3 + [False] * 3
    assert "P1" not in str(propose(south, entry))
    for user in (north, south):
        with pytest.raises(Http404):
            inbox.confirm(user, entry, visits[1])


def test_a_study_that_could_not_be_filed_waits_again_and_discarding_leaves_no_file(cast, visits):
    entry = cast.entry(ball_volume(10))
    inbox.confirm(cast.coordinator, entry, visits[2])
    with pytest.raises(InputError, match="already been confirmed"):
        inbox.discard(cast.coordinator, entry)
    remove_timepoint(cast.coordinator, visits[2])
    run_jobs()
    assert "timepoint was removed" in Entry.objects.get().failure
    inbox.discard(cast.coordinator, entry)
    uploads.discard_finished_uploads()
    assert stored_files() == []


def test_confirming_together_takes_only_what_is_still_sure(cast, visits, client):
    rivals = [cast.entry(ball_volume(size), name, day(56)) for size, name in ((10, "P1"), (14, "P1 b"))]
    unseen = cast.entry(ball_volume(18), "P1", day(112))
    client.force_login(cast.coordinator)
    shown = [f"{entry.pk}:{visits[1].pk}" for entry in (*rivals, unseen)]
    client.post(reverse("inbox-confirm", args=[cast.trial.pk]), {"sure": shown})
    assert [entry.state for entry in Entry.objects.all()] == ["filing", "waiting", "waiting"]


def test_no_identifier_survives_in_the_inbox_or_after_it(cast, visits, caplog):
    caplog.set_level(logging.INFO)
    telling = {
        "PatientBirthDate": "19530917",
        "SeriesDescription": "Quillfeather",
        "AccessionNumber": "ACC42",
    }
    content = zipped(
        [*ct_series(**telling), *ct_series(series=3, PixelSpacing=None), b"Dear Mr Quillfeather"]
    )
    identifiers = [
        "quillfeather",
        "zebedee",
        "mrn8675309",
        "19530917",
        "acc42",
        ROOT,
        "20240311",
        "2024-03-11",
    ]

    def found():
        rows = [list(model._base_manager.values()) for model in apps.get_models()]
        everything = f"{rows} {[(path, path.read_bytes()) for path in stored_files()]} {caplog.text}".lower()
        return [each for each in [*identifiers, "date(2024, 3, 11)"] if each in everything]

    receive(cast, zipped([b"Quillfeather"]), path="Zebedee.zip")
    receive(cast, content, path="P1 Zebedee/MRN8675309.zip", folders={0: "P1 Quillfeather"})
    assert found() == []
    file(cast, Entry.objects.get(), visits[0])
    assert (Study.objects.count(), found()) == (1, [])


def test_a_mask_sent_alone_lands_on_the_timepoints_scan_once(cast, visits, tmp_path):
    write_volume(ball_volume(20), tmp_path / "image.nrrd")
    write_volume(Volume(BOX, GRID), tmp_path / "mask.nii.gz")
    sent = [(tmp_path / name).read_bytes() for name in ("image.nrrd", "mask.nii.gz", "mask.nii.gz")]
    messages = [take_in(cast, visits[0], content).message for content in sent]
    assert messages == ["Stored 1 volume.", "Stored 1 mask.", "Already stored here; nothing changed."]
    mask = scans_at(visits[0]).get().imported_masks.get()
    np.testing.assert_array_equal(load_region(mask.file).to_mask(GRID.shape), BOX)
    assert mask.volume_mm3 == 60 * 3 * 1.25


def test_a_program_uploads_lists_and_confirms(cast, visits, client):
    def call(method, path, scopes=(Right.ENTER,), **options):
        token = create_token(cast.coordinator, cast.trial, name="Loader", days=1, scopes=scopes)
        address = f"/api/v1/trials/{cast.trial.pk}/{path}"
        response = getattr(client, method)(address, headers={"Authorization": f"Bearer {token}"}, **options)
        run_jobs()
        return response

    for size, offset in ((10, -7), (14, 200), (18, 300)):
        content = dicom_zip(ball_volume(size), patient_id="H1", study_date=day(offset))
        sent = call("post", "uploads", data={"file": SimpleUploadedFile("P1.zip", content)})
    assert call("get", f"uploads/{sent.json()['id']}").json()["message"] == "1 study added to the inbox."
    assert call("get", "inbox", scopes=[Right.EXPORT]).status_code == 403
    first, second, third = call("get", "inbox").json()["items"]
    assert [(each["visit"], each["sure"]) for each in (first, second)] == [("Baseline", True), (None, False)]
    assert [each["id"] for each in call("post", "inbox/confirm").json()] == [first["id"]]
    path, as_json = f"inbox/{second['id']}", {"content_type": "application/json"}
    choice = {"patient": "p1", "visit": "Late", "new_visit": {"date": str(day(200))}}
    assert call("post", f"{path}/confirm", data=choice | {"phases": ["late"]}, **as_json).status_code == 400
    assert call("post", f"{path}/confirm", data=choice, **as_json).status_code == 202
    assert call("get", path).json()["state"] == "filed"
    assert call("delete", f"inbox/{third['id']}").json()["state"] == "discarded"
    assert [study.timepoint.name for study in Study.objects.order_by("pk")] == ["Baseline", "Late"]


def test_the_command_files_what_is_sure_and_goes_on_past_a_broken_upload(cast, visits, tmp_path, monkeypatch):
    monkeypatch.setattr("trialweb.jobs.commands.subprocess.run", lambda *args, **options: run_jobs())
    root, other = tmp_path / "cohort", cast.timepoint(cast.patient("P2"), -7)
    for size, offset in ((10, -7), (14, 56)):
        study = dicom_zip(ball_volume(size), patient_id="H1", study_date=day(offset))
        ZipFile(BytesIO(study)).extractall(root / "P1 Zebedee" / f"visit {size}")
    for name, volume in (
        ("P2_ct", ball_volume(20)),
        ("P2_mask", Volume(BOX, GRID)),
        ("X_ct", ball_volume(9)),
    ):
        write_volume(volume, root / f"{name}.nii.gz")
    (root / "A Zebedee.zip").write_text("A letter")
    output = StringIO()
    for _ in range(2):
        with pytest.raises(InputError, match="1 failed"):
            call_command("intake", root, trial="Trial one", user="coordinator", stdout=output, stderr=output)
        assert [scans_at(each).count() for each in visits] == [1, 1, 0]
    assert "Zebedee" not in f"{output.getvalue()} {list(Job.objects.values())}"
    waiting = Entry.objects.open()
    assert [propose(cast.coordinator, entry).timepoint for entry in waiting] == [other, None]
    file(cast, waiting.first(), other)
    assert ImportedMask.objects.get().scan.study.timepoint == other
