"""Secrets are planted in a patient's record, and looked for wherever a limited member can go."""

import re
from datetime import date
from decimal import Decimal
from html import unescape

import pytest
from django.conf import settings
from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.http import Http404
from django.test import Client, override_settings
from django.urls import reverse

from analysis.errors import InputError
from tests.web import sonography
from tests.web.blinded import assign, make_central, sign
from tests.web.cast import Cast, ball_volume, day, line_across, proposed_tumour, run_jobs
from trialweb.api.services import create_token
from trialweb.jobs.models import Job
from trialweb.reads import cascade, mask_editing, region_editing, services
from trialweb.reads.models import Mask, Organ
from trialweb.reads.phases import confirm_phase
from trialweb.reads.services import Observation
from trialweb.reads.tracking import request_tracking
from trialweb.review.signing import open_amendment
from trialweb.scans import quality
from trialweb.scans.models import ImportedMask, Study
from trialweb.scans.services import withdraw_study
from trialweb.trials import patients
from trialweb.trials.models import Membership, Timepoint
from trialweb.ultrasound import services as ultrasound
from trialweb.ultrasound.models import Spectra

OUTCOMES = ["SECRET-ARM", "2025", "SECRET-COVARIATE", "277.0", "277 days", "SECRET-MASK", "North"]
WITH_HISTORY = "studies scans lesions findings own-calls masks regions proposals recordings outlines spectra"
LISTS = ["patients", "timepoints", "reads", *(f"{name}?history=true" for name in WITH_HISTORY.split())]


class Review:
    """Two readers have signed a baseline. The rival has also signed day 56, and day 112 is scanned."""

    def __init__(self):
        cast = self.cast = Cast()
        self.rival, self.judge = cast.member("rival", "reader"), cast.member("judge", "adjudicator")
        type(cast.reader).objects.filter(pk=cast.reader.pk).update(username="ourselves")
        outcomes = {"death": date(2025, 1, 2), "pfs_days": 277, "pfs_event": True}
        patient = self.patient = cast.patient("P1", site="North", arm="SECRET-ARM", **outcomes)
        self.elsewhere = cast.patient("ELSEWHERE", site="South")
        self.site = cast.member("nurse", "site", "North")
        patients.set_covariates(cast.coordinator, patient, {"marker": "SECRET-COVARIATE"})
        self.visits = [cast.timepoint(patient, offset) for offset in (-7, 56, 112)]
        self.scans = [cast.scan(visit) for visit in self.visits]
        drawn = [Observation(scan=scan, long_axis=line_across(24)) for scan in self.scans]
        self.theirs = cast.target(self.visits[0], drawn[0], reader=self.rival)
        cast.target(self.visits[1], drawn[1], self.theirs.lesion, self.rival)
        self.own = cast.target(self.visits[0], drawn[0])
        self.tumour, phantom = proposed_tumour(self.theirs), sonography.phantom_for(cast)
        self.recording = ultrasound.add_recording(
            cast.coordinator, self.visits[0], sonography.tissue(1), phantom=phantom
        )
        for reader in (self.rival, cast.reader):
            ultrasound.save_outline(reader, self.recording, sonography.box())
        run_jobs()
        for mask in Mask.objects.all():
            mask_editing.accept_mask(mask.measurement.lesion.read.reader, mask)
        self.upload = ImportedMask.objects.create(scan=self.scans[0], label="SECRET-MASK", volume_mm3=1)
        Study.objects.create(
            timepoint=self.visits[0], notes=["Not the ID of the study at Day 112."], report={}, versions={}
        )
        make_central(cast.trial)
        for seat, user in (("first", self.rival), ("second", cast.reader), ("adjudicator", self.judge)):
            assign(patient, user, seat)
        sign(self.theirs.lesion.read, *self.visits[:2])
        sign(self.own.lesion.read, self.visits[0])
        request_tracking()
        run_jobs()
        self.pages, self.api = f"/trials/{cast.trial.pk}/", f"/api/v1/trials/{cast.trial.pk}/"

    def seen_by(self, user):
        """By address, every page that links lead to, and every list of the API."""
        client, seen = browser_of(user), {}
        waiting = [
            reverse("patient-list", args=[self.cast.trial.pk]),
            self.pages + "jobs/",
            self.api + "jobs",
        ]
        waiting += [f"{self.api}records/{name}" for name in LISTS]
        while waiting:
            if (address := waiting.pop()) in seen:
                continue
            response = client.get(address, follow=True)
            assert response.status_code == 200, address
            is_text = response["Content-Type"].startswith(("text/", "application/json"))
            seen[address] = response.content.decode() if is_text else ""
            waiting += map(unescape, re.findall(rf'(?:href|src)="({self.pages}[^"#]*)', seen[address]))
        return seen


@pytest.fixture(scope="module")
def review(django_db_setup, django_db_blocker, tmp_path_factory):
    files = settings.STORAGES["default"] | {"OPTIONS": {"location": tmp_path_factory.mktemp("files")}}
    storages = settings.STORAGES | {"default": files}
    with django_db_blocker.unblock(), transaction.atomic(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("workers.runner.close_old_connections", lambda: None)
        patch.setattr("workers.runner.PROGRESS_SECONDS", 60)
        with override_settings(STORAGES=storages):
            made = Review()
        made.storages = storages
        yield made
        transaction.set_rollback(True)


@pytest.fixture(autouse=True)
def its_files(woken, review, settings):
    settings.STORAGES = review.storages


def browser_of(user):
    client = Client()
    client.force_login(user)
    return client


def leaks(seen, secrets):
    """As whole words, since a token or a number may hold any of them by chance."""
    pattern = re.compile(rf"(?<![\w.])({'|'.join(secrets)})(?![\w])")
    return {address: found for address, text in seen.items() if (found := set(pattern.findall(text)))}


def listed(user, review, name):
    return browser_of(user).get(review.api + name).json()["items"]


def test_a_reader_finds_no_outcome_other_reader_or_later_visit(review):
    seen = review.seen_by(review.cast.reader)
    assert f"{review.pages}timepoints/{review.visits[1].pk}/" in seen
    assert f"{review.pages}timepoints/{review.visits[0].pk}/ultrasound/" in seen
    assert not leaks(seen, [*OUTCOMES, "rival", "judge", "Day 112", "ELSEWHERE", "Endpoints use"])


def test_an_adjudicator_finds_both_reads_and_neither_name(review):
    seen = review.seen_by(review.judge)
    for read in review.patient.reads.all():
        assert f"{review.pages}timepoints/{review.visits[0].pk}/reads/{read.pk}/ultrasound/" in seen
    assert not leaks(seen, [*OUTCOMES, "rival", "ourselves", "Day 56", "Day 112", "ELSEWHERE"])
    reads = listed(review.judge, review, "records/reads")
    assert {(each["reader"], each["accepted"]) for each in reads} == {("Read A", None), ("Read B", None)}


def test_a_site_user_finds_their_patients_scans_and_no_read(review):
    seen = review.seen_by(review.site)
    page = seen[f"{review.pages}patients/{review.patient.pk}/"]
    assert all(words in page for words in ("Day 112", "2025", "QC pass"))
    secrets = [
        "SECRET-ARM",
        "277.0",
        'value="277',
        "ELSEWHERE",
        "South",
        "rival",
        "ourselves",
        "T1",
        "maps ready",
    ]
    assert not leaks(seen, secrets)
    assert {job["kind"] for job in listed(review.site, review, "jobs")} == {"intake"}


@pytest.mark.parametrize("name", ["lesions", "outlines", "spectra", "proposals"])
def test_a_reader_lists_only_their_own_work(review, name):
    rows = listed(review.cast.reader, review, f"records/{name}?history=true")
    assert {row["read"] for row in rows} == {review.own.lesion.read_id}


def test_a_reader_has_only_the_jobs_of_their_own_work(review):
    kinds = [job["kind"] for job in listed(review.cast.reader, review, "jobs")]
    assert sorted(kinds) == ["features", "segment", "track", "ultrasound_maps"]
    assert Job.objects.filter(kind="segment").count() == 3


def test_what_is_out_of_a_readers_sight_is_not_found(review):
    theirs, later, read = review.theirs, review.scans[2], review.theirs.lesion.read
    spectra = Spectra.objects.get(outline__read=read)
    pages = [
        f"patients/{review.patient.pk}/reads/{read.pk}/",
        f"patients/{review.elsewhere.pk}/",
        f"timepoints/{review.visits[0].pk}/reads/{read.pk}/",
        f"timepoints/{review.visits[0].pk}/reads/{read.pk}/ultrasound/",
        f"timepoints/{review.visits[2].pk}/",
        f"scans/{later.pk}/slices/0/0",
        f"scans/{later.pk}/thumbnail.png",
        f"findings/{theirs.pk}/picture.png?field=70",
        f"masks/{theirs.masks.get().pk}/runs.json",
        f"proposals/{review.tumour.pk}/runs.json",
        f"spectra/{spectra.pk}/MBF",
    ]
    records = [f"findings/{theirs.pk}", f"scans/{later.pk}/slices", f"spectra/{spectra.pk}/maps"]
    addresses = [review.pages + each for each in pages] + [f"{review.api}records/{each}" for each in records]
    for user, status in ((review.cast.manager, 200), (review.cast.reader, 404)):
        client = browser_of(user)
        assert {each: client.get(each).status_code for each in addresses} == dict.fromkeys(addresses, status)


def test_services_refuse_a_timepoint_out_of_sight(review):
    reader, visit, scan = review.cast.reader, review.visits[2], review.scans[2]
    attempts = [
        lambda: services.record_finding(reader, review.own.lesion, visit, Observation(size_mm=Decimal(9))),
        lambda: services.record_own_call(reader, visit, criteria="RECIST1.1", response="SD", reason="Why"),
        lambda: region_editing.paint_organ(reader, scan, Organ.AORTA, {0: [0, 9]}, replaces=None),
        lambda: cascade.request_cascade(reader, scan),
        lambda: region_editing.attach_to_organ(reader, review.upload, Organ.LIVER),
        lambda: confirm_phase(reader, scan, "arterial"),
    ]
    for attempt in attempts:
        with pytest.raises(Http404):
            attempt()
    sign(review.own.lesion.read, review.visits[1])
    assert attempts[0]().size_mm == 9


def test_a_reader_measures_on_the_open_visit_and_cannot_touch_anothers_lesion(review):
    client, address = (
        browser_of(review.cast.reader),
        f"{review.pages}timepoints/{review.visits[1].pk}/findings/",
    )
    answers = [
        client.post(address, {"lesion": each.lesion_id, "status": "measured", "size_mm": 18}).status_code
        for each in (review.own, review.theirs)
    ]
    assert answers == [200, 404]
    assert [each["size_mm"] for each in listed(review.cast.reader, review, "records/findings")] == [24, 18]


def test_an_adjudicator_does_not_see_the_draft_of_an_amendment(review):
    baseline, lesion = review.visits[0], review.own.lesion
    open_amendment(review.cast.reader, baseline, reason="Measured again")
    draft = Observation(size_mm=Decimal("31.7"))
    services.record_finding(review.cast.reader, lesion, baseline, draft, replaces=review.own.pk)
    room = f"{review.pages}timepoints/{baseline.pk}/reads/{lesion.read_id}/"
    assert b">31.7" in browser_of(review.cast.reader).get(room).content
    assert b">31.7" not in browser_of(review.judge).get(room).content
    assert [each["size_mm"] for each in listed(review.judge, review, "records/findings?history=true")] == [
        24,
        24,
    ]


def test_a_readers_stamp_moves_with_their_own_work_alone(review):
    client, visit = browser_of(review.cast.reader), review.visits[1]
    stamps = [client.get(review.pages + "activity.json").json()]
    review.cast.timepoint(review.patient, 168)
    later = Observation(scan=review.scans[2], long_axis=line_across(20))
    services.record_finding(review.rival, review.theirs.lesion, review.visits[2], later)
    stamps.append(client.get(review.pages + "activity.json").json())
    services.record_finding(review.cast.reader, review.own.lesion, visit, Observation(size_mm=Decimal(9)))
    stamps.append(client.get(review.pages + "activity.json").json())
    assert stamps[0] == stamps[1] != stamps[2]


def test_a_study_withdrawn_as_another_visits_is_not_shown(review):
    sign(review.own.lesion.read, review.visits[1])
    client, address = browser_of(review.cast.reader), f"{review.pages}scans/{review.scans[2].pk}/slices/0/0"
    assert client.get(address).status_code == 200
    withdraw_study(review.cast.coordinator, Study.objects.get(timepoint=review.visits[2]), reason="Day 168's")
    assert client.get(address).status_code == 404


@pytest.mark.parametrize("loss", ["assignment", "role"])
def test_a_token_loses_sight_with_its_member(review, loss):
    reader = review.cast.reader
    secret = create_token(reader, review.cast.trial, name="Script", days=1, scopes=[])
    client = Client(headers={"Authorization": f"Bearer {secret}"})
    assert client.get(review.api + "records/reads").json()["count"] == 1
    if loss == "role":
        Membership.objects.filter(user=reader).update(role="adjudicator")
    else:
        reader.assignments.get().supersede()
    assert [client.get(f"{review.api}records/{name}").json()["count"] for name in LISTS] == [0] * len(LISTS)


def test_a_site_user_without_a_site_sees_nobody(review):
    Membership.objects.filter(user=review.site).update(site=None)
    assert listed(review.site, review, "records/patients") == []


def test_a_site_user_is_refused_what_is_the_coordinators(review):
    site, trial = review.site, review.cast.trial
    for attempt in (
        lambda: quality.waive(site, review.scans[0], reason="Good enough"),
        lambda: patients.set_covariates(site, review.patient, {}),
        lambda: ultrasound.withdraw_phantom(site, trial.phantoms.get(), reason="Old"),
    ):
        with pytest.raises(PermissionDenied):
            attempt()
    with pytest.raises(InputError, match="coordinator enters it"):
        patients.add_patient(site, trial, code="P2", pfs_days=10, pfs_event=True)
    with pytest.raises(InputError, match="conflicts with the trial's records"):
        patients.change_patient(
            site, review.patient, code="P1", site="", death=day(200), reason="Certificate"
        )
    with pytest.raises(InputError, match="That code cannot be used"):
        patients.add_patient(site, trial, code="elsewhere")


def test_a_site_user_enters_a_patient_and_a_visit_and_keeps_what_they_cannot_see(review):
    client, edit = browser_of(review.site), f"{review.pages}patients/{review.patient.pk}/edit/"
    added = client.post(review.pages + "patients/new/", {"code": "P2"})
    client.post(added.url + "timepoints/new/", {"name": "Baseline", "kind": "baseline", "date": day(0)})
    assert Timepoint.objects.get(patient__code="P2").patient.site.name == "North"
    values = {"code": "P1", "treatment_start": day(0), "death": "2025-01-03", "reason": "Certificate"}
    assert client.post(edit, values).status_code == 302
    course = review.patient.courses.get(superseded_at=None)
    assert (course.death, course.pfs_days) == (date(2025, 1, 3), 277)


def test_a_sites_upload_is_not_matched_to_another_sites_patient(review):
    entry = review.cast.entry(ball_volume(12, seed=99), source_id="ELSEWHERE", actor=review.site)
    review.cast.entry(ball_volume(14, seed=98))
    (shown,) = listed(review.site, review, "inbox")
    assert (shown["id"], shown["patient"]) == (entry.pk, None)
    page = browser_of(review.site).get(entry.get_absolute_url())
    assert page.status_code == 200 and b"ELSEWHERE" not in page.content
