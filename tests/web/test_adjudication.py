from collections import Counter
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied
from django.core.files.base import ContentFile
from django.template import Context
from django.urls import reverse
from django.utils.html import strip_tags

from analysis.errors import InputError
from tests.web.cast import START, day
from tests.web.disputing import PASSWORD, Panel
from tests.web.importing import imported, worked
from tests.web.test_cuts import frozen, rows
from trialweb.audit.models import AuditEntry
from trialweb.dashboard.figures.base import figure
from trialweb.dashboard.templatetags.display import plot
from trialweb.exports import TABLES, Selection
from trialweb.imports import services as imports
from trialweb.predictions.design import Design
from trialweb.provenance import fingerprint
from trialweb.reads.cases import signed_case
from trialweb.reads.services import accept_read
from trialweb.review.adjudication import reconcile_changed
from trialweb.review.agreement import SITE_NAMES
from trialweb.review.assignments import assign, share_out
from trialweb.review.comparing import Comparison
from trialweb.scans.models import Study
from trialweb.trials.changes import membership_of
from trialweb.trials.models import Assignment, Course, Trial
from trialweb.trials.services import remove_member


@pytest.fixture
def panel(db, settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
    return Panel()


def states(patient):
    return [each.state for each in patient.adjudications.all()]


def accepted(patient):
    return next((read.name for read in patient.reads.filter(accepted=True)), None)


def table(cast, name, *columns):
    trial = Trial.objects.get(pk=cast.trial.pk)
    rows = TABLES[name].rows(Selection.live(cast.statistician, trial))
    return [tuple(row[each] for each in columns) for row in rows if row.get("criteria") != "irRECIST"]


def get(client, user, cast, name, *arguments):
    client.force_login(user)
    return client.get(reverse(name, args=[cast.trial.pk, *arguments]))


def words(response):
    assert response.status_code == 200
    return " ".join(strip_tags(response.text.replace("<", " <")).split())


def test_patients_are_shared_evenly_and_nobody_holds_two_seats(panel, client):
    patients, readers = [panel.patient(f"P{n}") for n in range(6)], [panel.ann, panel.bob, panel.cy]
    share_out(panel.coordinator, patients, readers, "first")
    client.force_login(panel.coordinator)
    posted = {"seat": "second", "members": [each.pk for each in readers], "every": "true"}
    client.post(reverse("assignments", args=[panel.trial.pk]) + "?lacks=second", posted)
    shares = Counter(Assignment.objects.values_list("user", "seat"))
    assert list(shares.values()) == [2] * 6


def test_assignments_open_on_the_seat_that_is_empty(panel, client):
    patient = panel.patient("P1")
    for member, seat in ((panel.ann, "first"), (panel.bob, "second"), (panel.judge, "adjudicator")):
        assert get(client, panel.coordinator, panel, "assignments").context["form"]["seat"].value() == seat
        assign(panel.coordinator, [patient], member, seat)


def test_a_seat_takes_only_its_role_and_site(panel):
    north, south = panel.patient("N", site="North"), panel.patient("S", site="South")
    with pytest.raises(InputError, match="judge is not a reader"):
        assign(panel.coordinator, [north], panel.judge, "first")
    with pytest.raises(InputError, match="can take S"):
        assign(panel.coordinator, [north, south], panel.member("local", "reader", "North"), "first")
    with pytest.raises(PermissionDenied):
        assign(panel.statistician, [north], panel.ann, "first")
    assert not Assignment.objects.exists()


def test_a_replaced_readers_read_is_kept_and_counts_no_more(panel):
    patient = panel.disputed()
    with pytest.raises(InputError, match="Give a reason"):
        assign(panel.coordinator, [patient], panel.cy, "first")
    assign(panel.coordinator, [patient], panel.cy, "first", reason="On leave")
    assert (states(patient), accepted(patient), patient.reads.count()) == (["closed"], None, 2)
    panel.reads(panel.cy, patient, 40, 60)
    assert (states(patient), accepted(patient)) == (["closed"], "cy")
    assert set(table(panel, "reader-agreement", "reader", "other_reader")) == {(None, None), ("bob", "cy")}

    panel.trial.memberships.filter(user=panel.ann).update(role="adjudicator")
    with pytest.raises(InputError, match="different people"):
        assign(panel.coordinator, [patient], panel.ann, "adjudicator", reason="Back")


@pytest.mark.parametrize("leaver", ["ann", "bob"])
def test_a_readers_leaving_changes_no_endpoint_or_adjudication(panel, client, leaver):
    decided, waiting, agreed = panel.disputed(), panel.disputed("P2"), panel.seated("P3")
    panel.chooses(decided, panel.bob)
    for reader in (panel.ann, panel.bob):
        panel.reads(reader, agreed, 40, 40)
    remove_member(panel.manager, getattr(panel, leaver).memberships.get())
    reconcile_changed()
    assert table(panel, "endpoints", "reader", "best_response") == [
        ("bob", "PD"),
        ("ann", "PR"),
        ("ann", "SD"),
    ]
    assert (states(decided), states(waiting)) == (["decided"], ["open"])
    shown = words(get(client, panel.judge, panel, "adjudication", waiting.adjudications.get().pk))
    assert all(each in shown for each in ("Read A", "Read B", "Day 56"))
    panel.chooses(waiting, panel.bob)
    seat = "first" if leaver == "ann" else "second"
    with pytest.raises(InputError, match="read of P1 stands"):
        assign(panel.coordinator, [decided], panel.cy, seat)
    assign(panel.coordinator, [decided], panel.cy, seat, reason="More scans have come")
    assert decided.reads.get(replaced=True).name == leaver


def test_a_rejected_read_does_not_count_because_the_chosen_reader_is_replaced(panel):
    patient = panel.disputed()
    panel.chooses(patient, panel.bob)
    assign(panel.coordinator, [patient], panel.cy, "second", reason="On leave")
    assert accepted(patient) is None
    panel.reads(panel.cy, patient, 40)
    assert accepted(patient) is None
    panel.reads(panel.cy, patient, 22, start=1)
    assert accepted(patient) == "ann"


def test_only_visits_that_both_signed_are_compared(panel):
    patient = panel.seated()
    panel.reads(panel.bob, patient, 40, 38, 70)
    assert accepted(patient) is None
    panel.reads(panel.ann, patient, 42, 41)
    assert (states(patient), accepted(patient)) == ([], "ann")
    panel.reads(panel.ann, patient, 43, start=2)
    assert patient.adjudications.get().differences == {"progression": ["None", "At Day 112"]}


def test_an_override_is_the_call_that_is_compared(panel):
    patient = panel.seated()
    panel.reads(panel.ann, patient, 40, 40)
    panel.reads(panel.bob, patient, 40)
    panel.reads(panel.bob, patient, 40, start=1, overrides={"RECIST1.1": ("PD", "New ascites")})
    assert patient.adjudications.get().differences["best-response"] == ["SD", "PD"]


def test_the_chosen_read_feeds_endpoints(panel, client):
    patient = panel.disputed()
    columns = ("reader", "best_response", "in_adjudication")
    assert table(panel, "endpoints", *columns) == [("ann", "PR", True)]
    for name in ("adsl", "adrs", "adtte"):
        assert set(table(panel, name, "ADJPNDFL")) == {("Y",)}
    for name, *arguments in (["endpoints"], ["patient", patient.pk], ["patient-report", patient.pk]):
        assert "Provisional" in words(get(client, panel.monitor, panel, name, *arguments))
    decision = panel.chooses(patient, panel.bob)
    entry = AuditEntry.objects.get(action="adjudication decided")
    assert (entry.actor, entry.reason, entry.after["content_hash"]) == (
        panel.judge,
        decision.reason,
        decision.content_hash,
    )
    assert decision.content_hash == fingerprint(type(decision).objects.get().content)
    assert table(panel, "endpoints", *columns) == [("bob", "PD", False)]
    assert "Provisional" not in words(get(client, panel.monitor, panel, "endpoints"))
    assert table(panel, "adjudications", "variable", "first_value", "second_value", "chosen_reader") == [
        ("progression", "None", "At Day 56", "bob"),
        ("best-response", "PR", "PD", "bob"),
    ]
    with pytest.raises(InputError, match="no longer open"):
        panel.chooses(patient, panel.ann)


def test_a_cut_does_not_say_what_readers_found_after_its_cut_off(panel):
    panel.chooses(panel.disputed(), panel.bob)
    panel.trial.memberships.filter(user=panel.statistician).update(arm_access=True)
    cuts = (rows(frozen(panel, cutoff, ("json",)), "adjudications")[0] for cutoff in (55, 56))
    assert [(each["second_value"], each["reason"], each["chosen_reader"]) for each in cuts] == [
        (None, None, "bob"),
        ("At Day 56", "The whole lesion is measured", "bob"),
    ]


def test_response_totals_and_plots_are_provisional_until_the_decision(panel, client):
    patient = panel.disputed()

    def marks():
        page = get(client, panel.monitor, panel, "response")
        plots = [page.context[name] for name in ("waterfall", "spider", "swimmer")]
        curves = [drawn for _, drawn in page.context["survivals"]]
        return [
            "All patients 1 provisional" in words(page),
            *("provisional" in each.get("marks", ()) for each in plots + curves),
            *("*In adjudication" in [trace["name"] for trace in each["data"]] for each in plots),
            *(
                each["csv"]["columns"][-1] == "In adjudication" and each["csv"]["rows"][0][-1]
                for each in plots
            ),
            *(table(panel, name, "in_adjudication")[0][0] for name in ("waterfall", "spider")),
            *(table(panel, name, "n_in_adjudication")[0][0] for name in ("response-rates", "arm-survival")),
        ]

    assert set(marks()) == {True}
    panel.chooses(patient, panel.bob)
    assert set(marks()) == {False}


@pytest.mark.parametrize("section", ["models", "compare"])
def test_plots_of_models_and_of_the_patient_are_provisional_until_the_decision(panel, client, section):
    patient = panel.disputed()

    def marks():
        context = Context({"section": section, "membership": membership_of(panel.monitor, panel.trial.pk)})
        drawn = plot(context, figure([], simulated=False), "ROC curve")
        burden = get(client, panel.monitor, panel, "patient", patient.pk).context["burden"]
        return "provisional" in drawn, "provisional" in burden.get("marks", ())

    assert marks() == (True, True)
    panel.chooses(patient, panel.bob)
    assert marks() == (False, False)


def test_tables_of_models_count_the_patients_in_adjudication(panel):
    patient, choices = panel.disputed(), Design.of("size-change").model_dump(mode="json")
    panel.trial.predictors.create(number=1, choices=choices)
    assert table(panel, "verdicts", "n_in_adjudication") == [(1,)]
    panel.chooses(patient, panel.bob)
    assert table(panel, "verdicts", "n_in_adjudication") == [(0,)]


def test_a_decision_stands_until_the_disagreement_changes(panel):
    patient = panel.disputed()
    panel.chooses(patient, panel.bob)
    panel.reads(panel.ann, patient, 22, start=2)
    panel.reads(panel.bob, patient, 60, start=2)
    assert (states(patient), accepted(patient)) == (["decided"], "bob")
    panel.reads(panel.ann, patient, 50, start=3)
    panel.reads(panel.bob, patient, 70, start=3)
    assert (states(patient), accepted(patient)) == (["superseded", "open"], "bob")


def test_an_amendment_that_ends_the_disagreement_closes_it(panel):
    patient = panel.disputed()
    panel.amends(panel.bob, patient, 1, 24)
    assert (states(patient), accepted(patient)) == (["closed"], "ann")
    assert not patient.reads.filter(in_adjudication=True).exists()


def test_the_sweep_follows_settings_and_dates(panel, django_assert_max_num_queries):
    patient = panel.disputed()
    with django_assert_max_num_queries(2):
        reconcile_changed()
    Trial.objects.filter(pk=panel.trial.pk).update(adjudicated=["first-response"])
    reconcile_changed()
    assert patient.adjudications.open().get().differences == {"first-response": ["At Day 56", "None"]}
    panel.correct(patient, treatment_start=START, new_therapy=day(30))
    reconcile_changed()
    assert states(patient) == ["closed", "closed"]


def test_a_decision_needs_the_password_a_reason_and_unchanged_reads(panel):
    patient = panel.disputed()
    seen = Comparison.of(*patient.reads.all()).hash
    panel.amends(panel.bob, patient, 1, 58)
    refusals = {"password": {"password": "no"}, "reason": {"reason": " "}, "changed": {"seen_hash": seen}}
    for message, changed in refusals.items():
        with pytest.raises(InputError, match=message):
            panel.chooses(patient, panel.bob, **changed)
    with pytest.raises(InputError, match="adjudicator's choice"):
        accept_read(panel.manager, patient.reads.get(reader=panel.bob), reason="Prefer it")
    assert (states(patient), accepted(patient)) == (["open"], "ann")


def test_an_adjudicator_sees_no_names_and_signs_on_the_page(panel, client):
    patient = panel.disputed()
    page = get(client, panel.judge, panel, "adjudication", patient.adjudications.get().pk)
    shown = words(page)
    assert {"23", "57", "Read"} <= set(shown.split())
    assert not {"ann", "bob"} & set(shown.split())
    read = patient.reads.get(reader=panel.bob).pk
    values = {"read": read, "reason": "Grown", "password": PASSWORD, "seen_hash": page.context["seen_hash"]}
    assert client.post(page.request["PATH_INFO"], values).status_code == 302
    assert accepted(patient) == "bob"
    assert "Grown" in words(client.get(page.request["PATH_INFO"]))


def test_the_api_assigns_and_decides(panel, client):
    patient, records = panel.disputed(), f"/api/v1/trials/{panel.trial.pk}/records/"
    other = panel.signer("other", "adjudicator")
    other.set_password(password := f" {PASSWORD} ")
    other.save()
    client.force_login(panel.coordinator)
    asked = {"patients": [patient.pk], "members": ["Other"], "seat": "adjudicator", "reason": "Away"}
    assert client.post(records + "assignments", asked, "application/json").json()[0]["member"] == "other"
    address = f"{records}adjudications/{patient.adjudications.get().pk}"
    client.force_login(panel.judge)
    assert client.get(address).status_code == 404
    client.force_login(other)
    shown = client.get(address).json()
    assert [each["name"] for each in shown["reads"]] == ["Read A", "Read B"]
    read = next(each["read"] for each in shown["reads"] if each["values"]["best-response"] == "PD")
    choice = {"read": read, "reason": "Grown", "password": password, "seen_hash": shown["seen_hash"]}
    assert client.post(address + "/decision", choice, "application/json").status_code == 200
    assert client.get(records + "adjudications").json()["items"][0]["decision"]["read"] == read
    assert accepted(patient) == "bob"


def test_readers_do_not_learn_that_they_disagreed(panel, client):
    patient = panel.disputed()
    addresses = [f"/api/v1/trials/{panel.trial.pk}/records/reads", patient.get_absolute_url()]
    client.force_login(panel.ann)

    def seen():
        return [strip_tags(client.get(each).text) for each in addresses]

    before = seen()
    panel.chooses(patient, panel.bob)
    assert seen() == before
    assert "adjudicat" not in " ".join(before).lower()
    assert get(client, panel.bob, panel, "adjudication", patient.adjudications.get().pk).status_code == 403
    assert not AuditEntry.objects.filter(actor__in=[panel.ann, panel.bob], action__contains="adjudicat")


def test_a_site_read_is_compared_with_the_central_one_and_never_replaces_it(panel):
    patient = panel.disputed()
    panel.trial.memberships.update(arm_access=True)
    imported(panel, "subject,visit,criteria,response\nP1,Day 56,RECIST1.1,PD")
    assert accepted(patient) == "ann"
    assert table(panel, "site-discordance", "site_only", "same_visit", "early") == [(1, 0, 1)]
    panel.chooses(patient, panel.bob)
    assert table(panel, "site-discordance", "site_only", "same_visit", "early") == [(0, 1, 0)]


def test_adjudication_rate_and_turnaround(panel, client, monkeypatch):
    panel.chooses(panel.disputed(), panel.bob)
    patient = panel.seated("P2")
    study = Study.objects.create(timepoint=patient.timepoints.get(kind="baseline"), report={}, versions={})
    for reader, days in ((panel.ann, 2), (panel.bob, 5)):
        monkeypatch.setattr("django.utils.timezone.now", lambda days=days: study.created_at + timedelta(days))
        panel.reads(reader, patient, 40, 20)
    assert table(panel, "reader-workload", "reader", "adjudication_rate", "chosen", "median_days") == [
        ("ann", 0.5, 0, 2),
        ("bob", 0.5, 1, 5),
        (None, 0.5, None, 3.5),
    ]
    assert "All readers 1 of 2" in words(get(client, panel.monitor, panel, "readers"))


def test_replacing_an_overruled_reader_keeps_the_decision_on_both_records(panel):
    patient = panel.disputed()
    panel.chooses(patient, panel.bob)
    assign(panel.coordinator, [patient], panel.cy, "first", reason="On leave")
    assert table(panel, "reader-workload", "reader", "decided", "chosen")[:2] == [
        ("ann", 1, 0),
        ("bob", 1, 1),
    ]


def test_progression_that_only_a_new_therapy_cancels_is_adjudicated(panel):
    Trial.objects.update(pfs_criteria="irRECIST")
    panel.trial.refresh_from_db()
    patient = panel.seated()
    Course._base_manager.update(new_therapy=day(120))
    panel.reads(panel.ann, patient, 40, 40, 40, 40)
    panel.reads(panel.bob, patient, 40, 40, 60, 40)
    assert [each.differences for each in patient.adjudications.open()] == [
        {"progression": ["None", "At Day 112, unconfirmed"]}
    ]
    assert [signed_case(read).pfs.event for read in patient.reads.all()] == [False, True]


@pytest.mark.parametrize(
    ("name", "is_site"), [("INVESTIGATOR_1", True), ("Site2", True), ("Composite", False)]
)
def test_a_sites_reader_is_known_by_a_word_of_their_name(name, is_site):
    assert bool(SITE_NAMES.search(name)) == is_site


def test_the_liver_cohorts_agreement_is_on_the_readers_page(cast, client, shared_data):
    workbook = shared_data / "hcc-tace-seg" / "HCC-TACE-Seg_clinical_data-V2.xlsx"
    file = ContentFile(workbook.read_bytes(), workbook.name)
    source = worked(imports.start_import(cast.coordinator, cast.trial, [file]))
    weeks, mappings = {"unit": "weeks"}, source.sheet_mappings
    answers = {"ttp": weeks, "os": weeks, "sum": {"unit": "mm"}, "response": {"coding": "cr-first"}}
    for column in (column for sheet in mappings.values() for column in sheet.columns):
        column.options |= answers.get(column.field, {})
    imports.change_mappings(cast.coordinator, source, mappings)
    imports.request_apply(cast.coordinator, worked(source))
    assert worked(source).state == "applied"
    shown = words(get(client, cast.monitor, cast, "readers")).partition("Best response by mRECIST")[2]
    assert "50 of 93" in shown
    assert "Fleiss' kappa 0.4426" in shown
    assert "0.4461" in shown.partition("1 and")[2].partition("1 and")[0]
