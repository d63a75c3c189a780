"""What a limited member could work out from a refusal or a schedule."""

import pytest
from django.http import Http404

from analysis.errors import InputError
from tests.web.blinded import assign, make_central
from tests.web.cast import day
from tests.web.importing import imported
from trialweb.jobs.models import Job, State
from trialweb.jobs.services import retry
from trialweb.reads.models import Measurement
from trialweb.reads.services import keeping_reads_possible
from trialweb.reads.sight import Sight
from trialweb.review.schedules import schedule_of
from trialweb.review.worklist import worklist
from trialweb.trials.changes import membership_of
from trialweb.trials.patients import change_patient
from trialweb.trials.services import change_settings

SIZES = """subject,visit,date,lesion,role,organ,diameter_mm
P1,Baseline,{},T1,target,liver,100
P1,Week 8,{},T1,target,liver,50
"""


def test_a_site_is_not_told_what_a_date_contradicts(cast):
    patient = cast.patient(site="North")
    site = cast.member("nurse", "site", "North")
    imported(cast, SIZES.format(day(-3), day(56)))
    finding = Measurement.objects.get(size_mm=50)
    finding.supersede()
    Measurement.objects.create(
        lesion=finding.lesion, timepoint=finding.timepoint, status=finding.status, size_mm=50, date=day(60)
    )
    for user, message in ((cast.coordinator, "death before the scan at Week 8"), (site, "^This contradicts")):
        with pytest.raises(InputError, match=message), keeping_reads_possible(user, patient):
            change_patient(user, patient, code="P1", site="North", arm="", death=day(58), reason="Notes")
    assert not patient.courses.exclude(death=None).exists()


def test_a_recorded_endpoint_does_not_end_a_sites_schedule(cast):
    change_settings(cast.manager, cast.trial, reason="Protocol", scan_interval_days=42)
    patient = cast.patient(site="North", pfs_days=20, pfs_event=True)
    make_central(cast.trial)
    users = (cast.coordinator, cast.member("nurse", "site", "North"))
    members = [membership_of(user, cast.trial.pk) for user in users]
    assert [schedule_of(each, patient).ended_by for each in members] == ["progression or death", ""]
    assert [len(worklist(each, kind="scan-due", today=day(42)).items) for each in members] == [0, 1]


def test_a_blinded_reader_cannot_retry_another_job_of_their_patient(cast):
    patient = cast.patient()
    make_central(cast.trial)
    assign(patient, cast.reader, "first")
    job = Job.objects.create(
        trial=cast.trial,
        patient=patient,
        kind="segment",
        arguments={"measurement": 0},
        state=State.FAILED,
        last_attempt=3,
    )
    for in_sight in (None, Sight(membership_of(cast.reader, cast.trial.pk)).jobs):
        with pytest.raises(Http404):
            retry(cast.reader, job, in_sight=in_sight)


def test_an_imported_withdrawal_date_ends_the_schedule(cast):
    change_settings(cast.manager, cast.trial, reason="Protocol", scan_interval_days=42)
    imported(cast, f"subject,treatment_start,withdrawal_date\nP1,{day(0)},{day(60)}\n")
    schedule = schedule_of(membership_of(cast.coordinator, cast.trial.pk), cast.trial.patients.get())
    assert (schedule.ended_by, schedule.ended) == ("withdrawal", day(60))
    assert [(line.scan, line.state) for line in schedule.lines] == [("Week 6", "missed")]
