"""Queries between readers, coordinators and sites, and replacement scans."""

from dataclasses import asdict, replace
from decimal import Decimal
from io import BytesIO
from zipfile import ZipFile

import pytest
from django.core.exceptions import PermissionDenied
from django.core.files.uploadedfile import SimpleUploadedFile
from django.http import Http404
from django.test import Client
from django.urls import reverse

from analysis.errors import InputError
from analysis.imaging.volume import Volume
from analysis.simulation.dicom import dicom_zip
from tests.web.cast import GRID, ball_volume, line_across, run_jobs
from trialweb.audit.models import AuditEntry
from trialweb.exports import TABLES, Selection
from trialweb.jobs.models import Job
from trialweb.reads.cases import load_case
from trialweb.reads.features import StoredFeatures
from trialweb.reads.phases import confirm_phase
from trialweb.reads.services import Observation, record_finding
from trialweb.review import queries, query_sight, replacements, signing
from trialweb.review.assignments import assign
from trialweb.review.drafts import keep_drafts_current
from trialweb.review.models import Query
from trialweb.scans import quality
from trialweb.scans.models import Scan, Study
from trialweb.scans.services import scans_at
from trialweb.scans.uploads import upload_study
from trialweb.trials.changes import membership_of
from trialweb.trials.models import Trial

PASSWORD = "a long enough password"


@pytest.fixture
def review(cast, settings):
    """One patient of site North, with two readers and a baseline scan that has no voxels."""
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    Trial.objects.update(central_review=True, readers_per_patient=2)
    cast.trial.refresh_from_db()
    cast.subject = cast.patient(site="North")
    cast.patient("P2", site="South")
    cast.north, cast.south = cast.member("nora", "site", "North"), cast.member("sam", "site", "South")
    cast.second, cast.judge = cast.member("bea", "reader"), cast.member("jo", "adjudicator")
    for user, seat in ((cast.reader, "first"), (cast.second, "second"), (cast.judge, "adjudicator")):
        assign(cast.coordinator, [cast.subject], user, seat)
    cast.baseline = cast.timepoint(cast.subject, -5)
    cast.ct = stored_scan(cast.baseline, "a")
    return cast


def stored_scan(timepoint, name, thickness_mm=3):
    study = Study.objects.create(timepoint=timepoint, uid=name, report={}, versions={})
    facts = {"grid": asdict(GRID), "acquisition": {"slice_thickness_mm": thickness_mm}, "dtype": "int16"}
    return Scan.objects.create(
        study=study, label="Liver", modality="CT", phase="portal-venous", volume_file=name, **facts
    )


def member(cast, user):
    return membership_of(user, cast.trial.pk)


def client_of(user):
    client = Client()
    client.force_login(user)
    return client


def api(cast, path):
    return f"/api/v1/trials/{cast.trial.pk}/records/{path}"


def shown(cast, user, query):
    """All that the thread's page and route give this user, or None where both deny that it exists."""
    answers = [
        client_of(user).get(url) for url in (query.get_absolute_url(), api(cast, f"queries/{query.pk}"))
    ]
    [status] = {each.status_code for each in answers}
    return None if status == 404 else " ".join(each.content.decode() for each in answers)


def sign(reader, timepoint):
    reader.set_password(PASSWORD)
    reader.save()
    seen = signing.sheet_of(signing.own_case(reader, timepoint), timepoint).content_hash
    return signing.sign_visit(reader, timepoint, password=PASSWORD, seen_hash=seen)


def typed(cast, reader):
    return cast.target(cast.baseline, Observation(size_mm=Decimal("43.7")), reader=reader)


def test_a_query_is_answered_reopened_and_closed_with_its_thread_kept(review):
    revision = Trial.objects.get(pk=review.trial.pk).revision
    query = queries.raise_query(review.coordinator, review.subject, text="Is the start right?")
    states = [(query.state, query.owner)]
    for action, user in (
        ("answer", review.north),
        ("reopen", review.coordinator),
        ("answer", review.north),
        ("close", review.coordinator),
    ):
        queries.ACTIONS[action](user, query, text="Words")
        states.append((query.state, query.owner))
    assert states == [("open", "North"), ("answered", "Coordinator")] * 2 + [("closed", "")]
    assert AuditEntry.objects.filter(action="query answered", actor=review.north).count() == 2
    assert Trial.objects.get(pk=review.trial.pk).revision == revision
    with pytest.raises(TypeError, match="never overwritten"):
        query.messages.first().save()
    with pytest.raises(InputError, match="It is closed"):
        queries.answer_query(review.north, query, text="Late")
    [row] = TABLES["queries"].rows(Selection.live(review.statistician, review.trial))
    assert (row["patient"], row["about"], row["state"], row["reopened"]) == (
        "P1",
        "patient-dates",
        "closed",
        1,
    )


def test_nothing_passes_between_reader_and_site_but_a_coordinators_words(review):
    query = queries.raise_query(review.reader, review.ct, text="My 43.7 mm target is cut off")
    assert shown(review, review.north, query) is None
    queries.send_query(review.coordinator, query, text="Is the dome covered?")
    queries.answer_query(review.north, query, text="No, and she died on placebo")
    at_site, to_reader = shown(review, review.north, query), shown(review, review.reader, query)
    assert "Is the dome covered?" in at_site and "43.7" not in at_site and "reader" not in at_site.lower()
    assert not any(word in to_reader for word in ("placebo", "nora", "North", "dome"))
    assert (query.state, query.owner) == ("open", "Coordinator")
    assert "Release the answer" in shown(review, review.coordinator, query)

    queries.answer_query(review.coordinator, query, text="There are no more slices")
    queries.close_query(review.coordinator, query, text="Off study since her death")
    to_reader = shown(review, review.reader, query)
    assert "no more slices" in to_reader and "placebo" not in to_reader and "death" not in to_reader
    assert [shown(review, user, query) for user in (review.second, review.judge, review.south)] == [None] * 3


def test_a_query_on_a_finding_is_for_its_reader_alone(review):
    query = queries.raise_query(review.coordinator, typed(review, review.reader), text="Long axis?")
    assert query.owner == "reader"
    assert [shown(review, user, query) for user in (review.second, review.north)] == [None] * 2
    with pytest.raises(InputError, match="cannot answer"):
        queries.answer_query(review.coordinator, query, text="Yes")
    with pytest.raises(InputError, match="cannot close"):
        queries.close_query(review.reader, query, text="Go away")
    client_of(review.reader).post(query.get_absolute_url(), {"action": "answer", "text": "Yes"})
    assert Query.objects.get().state == "answered"


def test_an_adjudicator_and_a_reader_stay_unknown_to_each_other(review):
    finding = typed(review, review.second)
    typed(review, review.reader)
    for reader in (review.reader, review.second):
        sign(reader, review.baseline)
    query = queries.raise_query(review.judge, finding, text="The other read has a node")
    queries.send_query(review.coordinator, query, text="Please check T1")
    assert "bea" not in shown(review, review.judge, query)
    queries.answer_query(review.second, query, text="It stands. Beatrice")
    assert "Beatrice" not in shown(review, review.judge, query)
    assert "has a node" not in shown(review, review.second, query)


def test_a_blinded_reader_cannot_query_what_is_out_of_sight(review):
    later = review.timepoint(review.subject, 56)
    for subject in (later, stored_scan(later, "b"), review.subject, typed(review, review.second)):
        with pytest.raises(Http404):
            queries.raise_query(review.reader, subject, text="What is there?")
    for user in (review.north, review.monitor, review.statistician):
        with pytest.raises(PermissionDenied):
            queries.raise_query(user, review.ct, text="Why?")
    with pytest.raises(InputError, match="Write a message"):
        queries.raise_query(review.reader, review.ct, text=" ")
    assert not Query.objects.exists()


def test_the_list_filters_in_a_fixed_number_of_queries(review, django_assert_max_num_queries):
    finding, client = typed(review, review.reader), client_of(review.coordinator)
    for subject in (review.ct, review.baseline, finding) * 8:
        queries.raise_query(review.coordinator, subject, text="Why?")
    body = {"about": "scan", "id": review.ct.pk, "text": "Motion"}
    raised = client_of(review.reader).post(api(review, "queries"), body, content_type="application/json")
    assert (raised.status_code, raised.json()["owner"]) == (201, "Coordinator")
    for filters, count in (
        ({}, 25),
        ({"state": "mine"}, 1),
        ({"about": "measurement"}, 8),
        ({"patient": "2"}, 0),
    ):
        with django_assert_max_num_queries(15):
            assert (
                len(client.get(reverse("queries", args=[review.trial.pk]), filters).context["rows"]) == count
            )
    with django_assert_max_num_queries(10):
        assert client.get(api(review, "queries")).json()["count"] == 25


def tighten(cast, failing_mm):
    quality.change_protocol(
        cast.manager, cast.trial, thickness_mm=1, failing_thickness_mm=failing_mm, reason="New"
    )
    keep_drafts_current()
    run_jobs()
    return list(Query.objects.values_list("state", flat=True))


def test_drafts_follow_the_protocol_and_waivers(review):
    assert tighten(review, 2) == ["draft"]
    assert tighten(review, 2.5) == ["draft"]
    assert shown(review, review.north, Query.objects.get()) is None
    assert tighten(review, 4) == ["discarded"]
    assert tighten(review, 2) == ["discarded", "draft"]
    quality.waive(review.coordinator, review.ct, reason="No other")
    keep_drafts_current()
    assert not query_sight.open_queries(member(review, review.coordinator)).exists()


def test_a_sweep_with_nothing_to_do_opens_no_transaction(review, monkeypatch):
    tighten(review, 2)
    monkeypatch.delattr("trialweb.jobs.services.JobKind.enqueue")
    keep_drafts_current()
    assert Job.objects.filter(kind="draft_queries").count() == 1


def test_a_draft_that_a_coordinator_discarded_is_not_made_again(review):
    tighten(review, 2)
    queries.discard_query(review.coordinator, Query.objects.get(), text="Asked by phone")
    assert tighten(review, 2.5) == ["discarded"]


def test_a_trial_without_central_review_gets_no_drafts(cast):
    stored_scan(cast.timepoint(cast.patient(), -5), "a")
    assert tighten(cast, 2) == []


def test_a_failed_upload_drafts_a_query_which_the_sites_replacement_answers(review):
    visit = review.timepoint(review.subject, 56)
    thick = Volume(ball_volume(24).voxels, replace(GRID, spacing=(12.0, 1.25, 1.0)))
    upload_study(review.north, visit, BytesIO(dicom_zip(thick, patient_id="H", study_date=visit.date)))
    run_jobs()
    query = Query.objects.get()
    assert "Slices are 12 mm thick" in query.messages.get().text
    queries.send_query(review.coordinator, query, text=query.messages.get().text)
    values = {"file": SimpleUploadedFile("new.zip", review.study(visit).read()), "reason": "Thin slices"}
    client_of(review.north).post(
        reverse("replace-study", args=[review.trial.pk, query.scan.study_id]), values
    )
    assert scans_at(visit).get() == query.scan
    run_jobs()
    assert scans_at(visit).get().geometry.spacing[0] == 3
    assert (Query.objects.get().state, visit.studies.count()) == ("answered", 2)


def without_a_slice(file):
    cut = BytesIO()
    with ZipFile(file) as whole, ZipFile(cut, "w") as target:
        for name in set(whole.namelist()) - {"CT/0008.dcm"}:
            target.writestr(name, whole.read(name))
    return cut


def with_a_broken_series(cast, visit):
    file = cast.study(visit, 30)
    with ZipFile(file, "a") as target, ZipFile(without_a_slice(cast.study(visit, 31))) as broken:
        for name in broken.namelist():
            target.writestr(f"other/{name}", broken.read(name))
    return file


@pytest.mark.parametrize(
    ("make", "why"),
    [(lambda cast, visit: cast.study(visit), "no scan that is new"), (with_a_broken_series, "not whole")],
)
def test_a_replacement_that_is_the_same_or_not_whole_changes_nothing(cast, make, why):
    visit = cast.timepoint(cast.patient(), -5)
    scan, file = cast.scan(visit), make(cast, visit)
    file.seek(0)
    job = replacements.upload_replacement(cast.coordinator, scan.study, file, reason="Better")
    run_jobs()
    assert why in Job.objects.get(pk=job.pk).message
    assert (scans_at(visit).get(), Study.objects.count()) == (scan, 1)


def test_a_read_is_flagged_and_loses_its_features_until_it_is_measured_again(cast):
    patient = cast.patient()
    lesion = cast.drawn(patient, {-5: 24})
    old = lesion.measurements.get()
    visit, reader = old.timepoint, client_of(cast.reader)
    pages = (patient.get_absolute_url(), reverse("reading-room", args=[cast.trial.pk, visit.pk]))

    def lack():
        case = load_case(patient)
        return StoredFeatures([case], "volume-density").lack(case, case.finding(lesion, visit))

    assert lack() == ""
    file = SimpleUploadedFile("new.zip", cast.study(visit, 30).read())
    address = api(cast, f"studies/{old.scan.study_id}/replacement")
    assert client_of(cast.coordinator).post(address, {"file": file, "reason": "Motion"}).status_code == 202
    run_jobs()
    assert lack() == "is measured on a scan that has been replaced."
    assert all(b"must be recorded again" in reader.get(page).content for page in pages)
    assert [each["lesions"] for each in reader.get(api(cast, "flagged-reads")).json()["items"]] == [["T1"]]

    confirm_phase(cast.reader, scan := scans_at(visit).get(), "portal-venous")
    record_finding(
        cast.reader, lesion, visit, Observation(scan=scan, long_axis=line_across(30)), replaces=old.pk
    )
    run_jobs()
    assert lack() == ""
    assert not any(b"must be recorded again" in reader.get(page).content for page in pages)


def test_a_signed_visit_cannot_be_signed_again_until_its_findings_are_recorded_again(review):
    finding, visit = typed(review, review.reader), review.baseline
    sign(review.reader, visit)
    new = stored_scan(visit, "b").study
    replacements.replace_with_stored(review.north, review.ct.study, new, reason="Placebo patient mixed up")
    sheet = signing.sheet_of(signing.own_case(review.reader, visit), visit)
    assert (sheet.state, sheet.reason) == ("sign-again", "The scan was replaced.")
    users = (review.reader, review.coordinator, review.second, review.north)
    assert [len(replacements.flagged_reads(member(review, user))) for user in users] == [1, 1, 0, 0]
    with pytest.raises(InputError, match="record T1 again"):
        sign(review.reader, visit)
    signing.open_amendment(review.reader, visit, reason="New scan")
    record_finding(
        review.reader, finding.lesion, visit, Observation(size_mm=Decimal(40)), replaces=finding.pk
    )
    assert sign(review.reader, visit).version == 2
    assert replacements.flagged_reads(member(review, review.coordinator)) == []


def test_only_the_patients_own_site_replaces_and_only_within_the_visit(review):
    old, elsewhere = review.ct.study, stored_scan(review.timepoint(review.subject, 56), "b").study
    with pytest.raises(InputError, match="another of the studies at Baseline"):
        replacements.replace_with_stored(review.north, old, elsewhere, reason="Why")
    with pytest.raises(InputError, match="Give the reason"):
        replacements.upload_replacement(review.north, old, BytesIO(), reason=" ")
    with pytest.raises(Http404):
        replacements.upload_replacement(review.south, old, BytesIO(), reason="Why")
    with pytest.raises(PermissionDenied):
        replacements.upload_replacement(review.reader, old, BytesIO(), reason="Why")


def test_a_series_with_missing_slices_drafts_a_query_that_names_the_gap(review):
    visit = review.timepoint(review.subject, 56)
    file = BytesIO(with_a_broken_series(review, visit).getvalue())
    upload_study(review.north, visit, file)
    run_jobs()
    assert "slices are missing" in Query.objects.get(state="draft").messages.get().text
