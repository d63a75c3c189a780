"""Routes, sign-ins and downloads in the trail, and who may read and export it."""

import csv
import json
import os
import pwd
import re
from io import BytesIO, StringIO
from pathlib import Path

import pytest
from django.core.management import call_command
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from tests.web.cast import run_jobs
from trialweb.api.services import create_token
from trialweb.audit.models import AuditEntry, Chain
from trialweb.audit.routes import Route, arriving_by
from trialweb.imports.services import request_apply
from trialweb.trials.changes import worker_change
from trialweb.trials.models import Membership, Patient, Trial
from trialweb.trials.roles import Right

DOCS = Path(__file__).parents[2] / "docs"
PASSWORD = "a long enough password"


@pytest.fixture(autouse=True)
def cheap_hasher(settings):
    settings.PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]


def signed_in(user):
    client = Client()
    client.force_login(user)
    return client


def api(cast, user, path, **query):
    return signed_in(user).get(f"/api/v1/trials/{cast.trial.pk}/{path}", query)


def page(cast, user, name, *arguments, **query):
    return signed_in(user).get(reverse(name, args=[cast.trial.pk, *arguments]), query)


def documented_check(export):
    """The manual's recipe, which shares no code with the product."""
    recipe = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / "reference/audit.md").read_text(), re.S)[1], recipe)
    return recipe["check"](export)


def test_each_entry_says_by_which_route_it_came(cast, client):
    def route():
        entry = AuditEntry.objects.filter(action="patient added").first()
        return entry.route, entry.route_detail

    signed_in(cast.coordinator).post(reverse("add-patient", args=[cast.trial.pk]), {"code": "P1"})
    assert route() == ("page", "")
    secret = create_token(cast.coordinator, cast.trial, name="EDC", days=1, scopes=[Right.ENTER])
    address, token = f"/api/v1/trials/{cast.trial.pk}/records/patients", {"Authorization": f"Bearer {secret}"}
    client.post(address, {"code": "P2"}, "application/json", headers=token)
    assert route() == ("api", f"token {cast.trial.tokens.get().pk}, EDC")
    cast.patient("P3")
    assert route()[0] == "command" and route()[1].endswith(f"run by {pwd.getpwuid(os.getuid()).pw_name}")


def test_an_import_is_approved_by_a_person_and_written_by_a_worker(cast):
    table = BytesIO(b"patient,arm\nP1,Placebo\nP2,Drug\n")
    table.name = "patients.csv"
    signed_in(cast.coordinator).post(reverse("imports", args=[cast.trial.pk]), {"files": table})
    run_jobs()
    request_apply(cast.coordinator, cast.trial.imports.get())
    run_jobs()
    assert AuditEntry.objects.get(action="import approved").actor == cast.coordinator
    written = AuditEntry.objects.filter(action="values imported").order_by("number")
    assert [(each.route, each.after["Arm"]) for each in written] == [
        ("worker", "Placebo"),
        ("worker", "Drug"),
    ]
    assert all(Patient.objects.values_list("revision", flat=True))
    Membership.objects.filter(user=cast.monitor).update(arm_access=False)
    response = api(cast, cast.monitor, "audit/file", format="json")
    assert "Placebo" not in response.text and documented_check(response.json())


def test_signing_in_and_out_is_recorded_without_what_was_mistyped(cast, client):
    cast.reader.set_password(PASSWORD)
    cast.reader.save()
    for name, password in [(PASSWORD, "reader"), ("reader", "a wrong guess"), ("reader", PASSWORD)]:
        client.post(reverse("login"), {"username": name, "password": password})
    client.post(reverse("logout"))
    entries = AuditEntry.objects.filter(route="page").order_by("id")
    assert [(each.action, each.subject, each.actor) for each in entries] == [
        ("sign-in failed", "an unknown name", None),
        ("sign-in failed", "reader", None),
        ("signed in", "reader", cast.reader),
        ("signed out", "reader", cast.reader),
    ]
    assert not re.search(f"{PASSWORD}|a wrong guess", str(list(entries.values())))


def test_only_managers_and_monitors_see_sign_ins_and_only_their_members(cast, client):
    for name in ("reader", "outsider"):
        client.post(reverse("login"), {"username": name, "password": "wrong"})
    for user in (cast.manager, cast.monitor):
        assert [each["subject"] for each in api(cast, user, "audit/sign-ins").json()["items"]] == ["reader"]
        shown = page(cast, user, "sign-ins", actor="reader")
        assert [entry.subject for entry, _ in shown.context["rows"]] == ["reader"]
    for user in (cast.coordinator, cast.reader, cast.statistician):
        assert (
            api(cast, user, "audit/sign-ins").status_code == page(cast, user, "sign-ins").status_code == 403
        )


def test_account_commands_and_dumps_are_recorded(monkeypatch, tmp_path):
    monkeypatch.setattr("getpass.getpass", lambda prompt: PASSWORD)
    call_command("createsuperuser", username="admin", email="", interactive=False, stdout=StringIO())
    call_command("changepassword", "admin", stdout=StringIO())
    call_command("dumpdata", "accounts", stdout=StringIO())
    call_command("export-audit", tmp_path / "trail.json")
    export = json.loads((tmp_path / "trail.json").read_text())
    assert documented_check(export) == Chain.objects.get().head
    actions = [json.loads(each["content"])["action"] for each in export["entries"]]
    assert actions == ["account created", "password changed", "database dumped", "audit trail exported"]


@pytest.mark.parametrize(
    ("path", "query", "action", "subject"),
    [
        ("patients", {}, "table exported", "patients"),
        ("patients", {"format": "csv"}, "table exported", "patients"),
        ("export.zip", {}, "file downloaded", "trial-one-export.zip"),
        ("audit/file", {"action": "patient added"}, "audit trail exported", "trial-one-audit-trail.csv"),
    ],
)
def test_a_download_is_recorded_once_and_raises_no_revision(cast, path, query, action, subject):
    cast.patient()
    revisions, last = (
        list(Trial.objects.values_list("revision", "patients__revision")),
        AuditEntry.objects.first(),
    )
    assert api(cast, cast.reader, path, **query).status_code == 403
    assert api(cast, cast.statistician, path, **query).status_code == 200
    entry = AuditEntry.objects.get(pk__gt=last.pk)
    assert (entry.actor, entry.action, entry.subject) == (cast.statistician, action, subject)
    assert list(Trial.objects.values_list("revision", "patients__revision")) == revisions


def test_downloaded_voxels_are_recorded_under_their_patient(cast):
    patient = cast.patient()
    scan = cast.scan(cast.timepoint(patient, -3))
    last = AuditEntry.objects.first()
    assert page(cast, cast.reader, "scan-slice", scan.pk, 0, 0).status_code == 200
    assert api(cast, cast.reader, f"records/scans/{scan.pk}/slices", index=0).status_code == 200
    entry = AuditEntry.objects.get(pk__gt=last.pk)
    assert (entry.action, entry.patient_id) == ("file downloaded", patient.pk)


def test_the_trail_is_filtered_by_patient_person_action_and_day(cast):
    first, _ = cast.patient("P1"), cast.patient("P2")
    today = timezone.now().date()

    def subjects(*arguments, **query):
        shown = page(cast, cast.monitor, "patient-audit" if arguments else "audit", *arguments, **query)
        return [entry.subject for entry, _ in shown.context["rows"]]

    assert subjects(action="patient added", since=today, until=today) == ["P2", "P1"]
    assert subjects(first.pk, action="patient added", actor="coordinator") == ["P1"]
    assert subjects(action="patient added", actor="manager") == subjects(until="2020-01-01") == []
    assert "Enter a valid date" in page(cast, cast.monitor, "audit", since="soon").text
    assert api(cast, cast.monitor, "audit", action="patient added", since=today).json()["count"] == 2


def test_arms_are_hidden_in_every_view_of_the_trail(cast):
    cast.correct(patient := cast.patient(arm="Placebo"), arm="Verum")
    Membership.objects.filter(user=cast.monitor).update(arm_access=False)
    for user, shown in ((cast.manager, True), (cast.monitor, False)):
        answers = [
            page(cast, user, "audit"),
            page(cast, user, "patient-audit", patient.pk),
            api(cast, user, "audit"),
        ]
        answers += [api(cast, user, "audit/file", format=each) for each in ("csv", "json")]
        for answer in answers:
            assert (answer.status_code, "Placebo" in answer.text, "Verum" in answer.text) == (
                200,
                shown,
                shown,
            )
    assert AuditEntry.objects.get(action="patient added").salt not in answers[-1].text
    assert documented_check(answers[-1].json()) == Chain.objects.get(pk=cast.trial.pk).head


def test_the_trail_is_closed_to_limited_members(cast):
    cast.patient(site="North")
    site_user = cast.member("nurse", "site", "North")
    Trial.objects.update(central_review=True)
    for user in (cast.reader, site_user):
        answers = [page(cast, user, "audit"), api(cast, user, "audit"), api(cast, user, "audit/file")]
        assert {each.status_code for each in answers} == {403}


def test_an_export_keeps_to_its_site_and_keeps_text_from_being_a_formula(cast):
    cast.patient("N1", site="North")
    cast.patient("S1", site="South")
    cast.member("=cmd", "reader")
    rows = list(
        csv.DictReader(StringIO(api(cast, cast.member("local", "monitor", "North"), "audit/file").text))
    )
    assert {row["patient"] for row in rows} == {"", "N1"}
    assert "'=cmd" in {row["subject"] for row in rows}
    assert rows[-1]["action"] == "audit trail exported"


def test_the_documented_recipe_checks_an_export(cast):
    cast.patient()
    export = api(cast, cast.monitor, "audit/file", format="json").json()
    assert documented_check(export) == Chain.objects.get(pk=cast.trial.pk).head
    with pytest.raises(ValueError, match="cut short"):
        documented_check(export | {"entries": export["entries"][:-1]})
    export["entries"][2]["content"] = export["entries"][2]["content"].replace("coordinator", "manager")
    with pytest.raises(ValueError, match="entry 3"):
        documented_check(export)


@pytest.mark.parametrize(("route", "who"), [(Route.PAGE, "automatic"), (Route.WORKER, "a worker")])
def test_an_entry_without_a_person_is_a_workers_only_by_that_route(cast, client, route, who):
    patient = cast.patient()
    with arriving_by(route), worker_change(patient) as change:
        change.log("read accepted", patient)
    client.force_login(cast.manager)
    page = client.get(reverse("audit", args=[cast.trial.pk]), {"action": "read accepted"})
    assert f">{who}</span>" in page.text
