import re
from dataclasses import asdict, replace
from datetime import UTC, datetime, time, timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from django.utils import timezone

from analysis.errors import InputError
from tests.web.cast import GRID, ball_volume, day
from tests.web.signing.conftest import Desk
from trialweb.audit.models import AuditEntry
from trialweb.exports import TABLES, Selection
from trialweb.jobs.models import Job
from trialweb.predictions.design import Design
from trialweb.reads.models import Read
from trialweb.review import schedules
from trialweb.review.assignments import assign
from trialweb.review.daily_email import choose_daily_email, send_daily_emails
from trialweb.review.models import Adjudication
from trialweb.review.models.queries import Replacement
from trialweb.review.queries import raise_query
from trialweb.review.worklist import worklist
from trialweb.scans.models import Scan, Study
from trialweb.scans.quality import waive
from trialweb.trials.changes import membership_of
from trialweb.trials.models import Assignment
from trialweb.trials.services import change_settings, remove_member


@pytest.fixture(autouse=True)
def _quick_passwords(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


def configure(cast, **settings):
    change_settings(cast.manager, cast.trial, reason="Protocol", **settings)


def work(cast, user, today=0, **filters):
    return worklist(membership_of(user, cast.trial.pk), today=day(today), **filters)


def listed(*arguments, **filters):
    return [(item.kind.name, item.what) for item in work(*arguments, **filters).items]


def scanned(timepoint, step_mm=3):
    study = Study.objects.create(timepoint=timepoint, uid=f"1.{timepoint.pk}", report={}, versions={})
    grid = asdict(replace(GRID, spacing=(step_mm, 1, 1)))
    return Scan.objects.create(study=study, label="Liver", modality="CT", grid=grid, acquisition={})


def test_a_scan_falls_due_then_overdue_then_lapses(cast):
    configure(cast, scan_interval_days=42)
    cast.patient(site="North")
    assert [listed(cast, cast.coordinator, today) for today in (34, 35, 50, 3000)] == [
        [], [("scan-due", "Week 6")], [("scan-overdue", "Week 6")], [],
    ]  # fmt: skip
    (item,) = work(cast, cast.coordinator, 60).items
    assert (item.age_days, item.owner) == (11, "North")
    assert listed(cast, cast.coordinator, 3000, kind="lapsed") == [("lapsed", "Week 6")]
    assert listed(cast, cast.statistician, 50) == listed(cast, cast.monitor, 50, mine=True) == []


def test_a_scan_that_was_not_done_gives_way_to_the_next(cast):
    configure(cast, scan_interval_days=42)
    patient = cast.patient()
    for due, reason in ((43, "Ill"), (42, " ")):
        with pytest.raises(InputError):
            schedules.record_not_done(cast.coordinator, patient, due, reason=reason)
    with pytest.raises(PermissionDenied):
        schedules.record_not_done(cast.reader, patient, 42, reason="Ill")
    schedules.record_not_done(cast.coordinator, patient, 42, reason="Ill")
    entry = AuditEntry.objects.get(action="scan not done")
    assert (entry.actor, entry.reason, entry.after["due_day"]) == (cast.coordinator, "Ill", 42)
    assert listed(cast, cast.coordinator, 80) == [("scan-due", "Week 12")]
    rows = TABLES["schedule"].rows(Selection.live(cast.manager, cast.trial))
    assert [(row["due_date"], row["state"], row["reason"]) for row in rows] == [
        (day(42), "not done", "Ill"), (day(84), "expected", None),
    ]  # fmt: skip
    schedules.expect_again(cast.coordinator, patient, 42, reason="Recovered")
    assert listed(cast, cast.coordinator, 80) == [("scan-overdue", "Week 6")]
    cast.correct(patient, withdrawal=day(30))
    assert listed(cast, cast.coordinator, 80) == []


def test_a_visit_waits_for_images_then_quality_then_a_reader(cast):
    baseline = cast.timepoint(cast.patient(), -7)
    assert listed(cast, cast.manager) == [("read", "Baseline")]
    scanned(cast.featured(cast.timepoint(cast.patient("P2"), -7), 30, (1, 1, 1)).measurements.get().timepoint)
    assert listed(cast, cast.manager) == [("not-sent", "Baseline")]
    thick = scanned(baseline, step_mm=12)
    assert listed(cast, cast.manager) == [("failed-qc", "Baseline: Liver")]
    waive(cast.coordinator, thick, reason="All there is")
    assert listed(cast, cast.reader) == [("read", "Baseline")]
    cast.typed(baseline.patient, {-7: 30})
    assert listed(cast, cast.manager) == []


def test_an_inbox_entry_is_its_uploaders_to_file(cast):
    entry = cast.entry(ball_volume(20))
    assert [item.url for item in work(cast, cast.coordinator, mine=True).items] == [entry.get_absolute_url()]
    assert listed(cast, cast.manager, mine=True) == listed(cast, cast.reader) == []


def test_findings_on_a_replaced_scan_go_back_to_their_reader(cast):
    baseline = cast.timepoint(cast.patient(), -7)
    old = cast.featured(baseline, 30, (1, 1, 1)).measurements.get().scan.study
    Replacement.objects.create(old=old, new=scanned(baseline).study, created_by=cast.coordinator)
    assert listed(cast, cast.reader, mine=True) == [("replaced-scan", "Baseline")]


def test_failed_jobs_and_stale_models_are_listed(cast):
    Job.objects.create(trial=cast.trial, title="Outline", arguments={}, last_attempt=1, state="failed")
    choices = Design.of("size-change").model_dump(mode="json")
    predictor = cast.trial.predictors.create(number=99, choices=choices, locked_at=timezone.now())
    assert {kind for kind, _ in listed(cast, cast.statistician)} == {"failed-job", "stale"}
    cast.trial.predictors.filter(pk=predictor.pk).update(checked_revision=10**6)
    assert listed(cast, cast.statistician) == [("failed-job", "Outline")]


def test_a_blinded_reader_gets_only_their_next_visit(cast):
    desk = Desk(cast)
    for offset in (-7, 42, 84):
        desk.visit(offset)
    cast.timepoint(cast.patient("P2"), -7)
    assert listed(cast, cast.reader) == [("read", "Baseline")]
    assert ("unassigned", "First reader") in listed(cast, cast.coordinator)
    desk.read({-7: 100, 42: 90})
    assert listed(cast, cast.reader) == [("read", "Day 84")]
    desk.amend(42)
    assert listed(cast, cast.reader) == [("sign-again", "Day 42")]


def test_a_seat_that_was_left_needs_a_reader_only_while_something_is_unsigned(cast):
    desk = Desk(cast)
    desk.read({-7: 100, 42: 90})
    remove_member(cast.manager, membership_of(cast.reader, cast.trial.pk))
    assert listed(cast, cast.coordinator) == []
    desk.visit(84)
    assert listed(cast, cast.coordinator) == [("unassigned", "First reader")]


def test_a_visit_signed_without_images_waits_for_the_other_reader_who_is_not_told(cast):
    configure(cast, central_review=True, readers_per_patient=2)
    desk, second = Desk(cast), cast.member("second", "reader")
    assign(cast.manager, [desk.patient], second, "second")
    scanned(cast.timepoint(cast.patient("P2"), -7))
    desk.visit(-7)
    assert listed(cast, cast.coordinator, kind="read") == listed(cast, second) == []
    desk.read({-7: 100})
    waiting = work(cast, cast.coordinator, kind="read").items
    assert [(item.what, item.owner) for item in waiting] == [("Baseline", "second")]
    assert listed(cast, second) == []


def test_an_adjudication_waits_for_an_adjudicator_and_then_for_their_decision(cast):
    configure(cast, central_review=True, readers_per_patient=2)
    patient, judge = cast.patient(), cast.member("judge", "adjudicator")
    first, second = (Read.objects.create(patient=patient, imported_reader=name) for name in "AB")
    Adjudication.objects.create(patient=patient, first=first, second=second, differences={})
    assert [item.link.label for item in work(cast, cast.coordinator, mine=True).items] == ["Assign"]
    assert listed(cast, judge) == []
    Assignment.objects.create(patient=patient, user=judge, seat="adjudicator")
    assert [item.link.label for item in work(cast, judge, mine=True).items] == ["Decide"]


@pytest.mark.parametrize("size", [60, 100, 150])
def test_a_sites_schedule_is_the_same_whatever_the_central_call(cast, client, size):
    configure(cast, scan_interval_days=42)
    desk = Desk(cast)
    cast.correct(desk.patient, site="North")
    cast.patient("Elsewhere", site="South")
    desk.read({-7: 100, 42: size})
    site = cast.member("north", "site", "North")
    assert listed(cast, site, 84) == [("scan-due", "Week 12")]
    central = listed(cast, cast.coordinator, 84, site=cast.trial.sites.get(name="North").pk)
    assert [what for _, what in central] == {60: ["Confirmation of PR"], 100: ["Week 12"], 150: []}[size]
    address = f"/api/v1/trials/{cast.trial.pk}/records/patients/{desk.patient.pk}/schedule"
    client.force_login(site)
    found = client.get(address).json()
    assert ([line["scan"] for line in found["lines"]], found["ended_by"]) == (["Week 6", "Week 12"], "")
    assert "Week 12" in client.get(desk.patient.get_absolute_url()).text
    client.force_login(cast.reader)
    assert client.get(address).status_code == 403


def test_a_query_is_the_sites_to_answer(cast):
    patient = cast.patient(site="North")
    site = cast.member("north", "site", "North")
    raise_query(cast.coordinator, patient, text="Is the start right?")
    assert listed(cast, site, mine=True) == listed(cast, cast.monitor) == [("query", "The patient's dates")]
    assert listed(cast, cast.coordinator, mine=True) == []


@pytest.mark.parametrize("central", [False, True])
def test_every_link_of_each_roles_home_page_opens(cast, client, central):
    configure(cast, scan_interval_days=42, central_review=central, readers_per_patient=1 + central)
    patient = cast.patient(site="North", treatment_start=timezone.localdate() - timedelta(45))
    cast.timepoint(patient, -7)
    if central:
        assign(cast.manager, [patient], cast.reader, "first")
    others = [
        cast.member("north", "site", "North"),
        *[cast.member("judge", "adjudicator") for _ in range(central)],
    ]
    for user in (cast.manager, cast.coordinator, cast.reader, cast.statistician, cast.monitor, *others):
        client.force_login(user)
        links = set(re.findall(r'href="(/trials/[^"]*)"', client.get(cast.trial.get_absolute_url()).text))
        assert dict.fromkeys(links, 200) == {link: client.get(link).status_code for link in links}, user


def test_an_empty_home_page_leads_on_to_results_and_tokens_name_the_trial(cast, client):
    cast.patient()
    client.force_login(cast.statistician)
    assert "See the results" in client.get(cast.trial.get_absolute_url()).text
    tokens = client.get(reverse("tokens", args=[cast.trial.pk])).text
    assert f"API=http://testserver/api/v1 TRIAL={cast.trial.pk}<" in tokens


def test_the_api_lists_the_same_work_in_a_fixed_number_of_queries(cast, client):
    configure(cast, scan_interval_days=42)
    client.force_login(cast.manager)
    address, counts = f"/api/v1/trials/{cast.trial.pk}/worklist", []
    for code in "AB":
        cast.timepoint(cast.patient(code, treatment_start=timezone.localdate() - timedelta(52)), -7)
        client.get(address)
        with CaptureQueriesContext(connection) as queries:
            found = client.get(address, {"kind": "scan-overdue"}).json()
        counts.append(len(queries))
    assert counts[0] == counts[1]
    assert found["counts"] == {"scan-overdue": 2, "read": 2}
    assert [(item["code"], item["age_days"]) for item in found["items"]] == [("A", 3), ("B", 3)]


def test_the_schedule_is_set_on_its_page_or_over_rest(cast, client):
    client.force_login(cast.manager)
    page, values = (
        reverse("schedule", args=[cast.trial.pk]),
        {"scan_interval_days": 42, "scan_window_days": 5},
    )
    values |= {"after_0": 350, "every_0": 84, "reason": "Protocol"}
    assert "such as 336 or 378" in client.post(page, values).text
    assert client.post(page, values | {"after_0": 336}).status_code == 302
    address = f"/api/v1/trials/{cast.trial.pk}/scan-schedule"
    found = client.get(address).json()
    assert found["scan_interval_changes"] == [[336, 84]]
    change = {"replaces": found["version"], "reason": "Amendment"}
    assert client.patch(address, change | {"scan_interval_days": None}, "application/json").status_code == 400
    assert client.patch(address, change | {"scan_window_days": 10}, "application/json").status_code == 200
    cast.trial.refresh_from_db()
    assert cast.trial.protocol.gap_limit(336) == 2 * 84 + 2 * 10


def test_the_daily_email_goes_once_with_counts_and_no_patient(cast, client, settings, mailoutbox):
    wish = {"address": "coordinator@example.org"}
    with pytest.raises(InputError, match="sends no email"):
        choose_daily_email(cast.coordinator, cast.trial, origin="", **wish)
    settings.SENDS_EMAIL = True
    client.force_login(cast.coordinator)
    page = reverse("daily-email", args=[cast.trial.pk])
    client.post(page, wish)
    configure(cast, scan_interval_days=42)
    cast.patient("SECRET-1", site="North")

    def sent_by(offset, hour=9):
        send_daily_emails(datetime.combine(day(offset), time(hour), UTC))
        return len(mailoutbox)

    assert [sent_by(10), sent_by(40, hour=1), sent_by(40), sent_by(40, hour=23), sent_by(41)] == [
        0,
        0,
        1,
        1,
        2,
    ]
    message = mailoutbox[0]
    assert (message.to, message.subject) == ([wish["address"]], "Trial one: 1 to do")
    assert f"Scan due: 1\nhttp://testserver/trials/{cast.trial.pk}/?kind=scan-due" in message.body
    assert not re.search("SECRET|North", message.body)
    settings.SENDS_EMAIL = False
    assert sent_by(42) == 2
    settings.SENDS_EMAIL = True
    client.post(page, {"address": ""})
    assert sent_by(43) == 2
