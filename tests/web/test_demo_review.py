"""The demo's choice of trials, and its central review as each account first finds it."""

import pytest
from django.utils.html import escape

from tests.web.cast import run_jobs
from trialweb.demo import accounts, breast
from trialweb.demo.trial import create_demo
from trialweb.jobs.models import Job
from trialweb.review.models import Decision
from trialweb.review.worklist import worklist
from trialweb.trials.models import Trial

AT_OWN_SITE = {
    ("failed-qc", "REV-003"),
    ("scan-overdue", "REV-004"),
    ("scan-due", "REV-005"),
    ("query", "REV-005"),
    ("scan-due", "REV-010"),
    ("not-sent", "REV-010"),
}
ADJUDICATING, READING, SIGNING = ("adjudication", "REV-001"), ("read", "REV-002"), ("sign-again", "REV-007")
IN_THE_TRIAL = AT_OWN_SITE | {
    ADJUDICATING,
    READING,
    SIGNING,
    ("drafted-query", "REV-003"),
    ("not-sent", "REV-009"),
    ("unassigned", "REV-009"),
    ("unassigned", "REV-010"),
}
WAITING = {
    "demo-manager": IN_THE_TRIAL,
    "demo-coordinator": IN_THE_TRIAL,
    "demo-monitor": IN_THE_TRIAL,
    "demo-site": AT_OWN_SITE,
    "demo-reader": {READING, SIGNING},
    "demo-second-reader": {READING},
    "demo-adjudicator": {ADJUDICATING},
    "demo-statistician": {("first-cut", None)},
}


def test_work_is_waiting_for_each_role(client):
    passwords = create_demo(["review"], 1)
    run_jobs()
    trial = Trial.objects.get()
    assert list(Job.objects.exclude(state="succeeded").values_list("title", "message")) == []
    assert Decision.objects.get().read.accepted
    assert passwords == accounts.sign_ins() and passwords.keys() == WAITING.keys()
    for name, expected in WAITING.items():
        items = worklist(trial.memberships.get(user__username=name)).items
        assert {(each.kind.name, each.patient and each.patient.code) for each in items} == expected, name
        client.post("/accounts/login/", {"username": name, "password": passwords[name]})
        home = client.get(trial.get_absolute_url()).text
        for item in items:
            assert escape(item.url) in home and client.get(item.url, follow=True).status_code == 200, item.url


@pytest.mark.parametrize(
    ("trials", "name", "jobs"),
    [
        (["ct"], "Immunotherapy against chemotherapy", ["simulate_patient"]),
        (["ultrasound"], breast.NAME, ["simulate_breast_trial"]),
    ],
)
def test_a_trial_can_be_had_alone_with_only_its_accounts(trials, name, jobs):
    assert list(create_demo(trials, 1)) == ["demo-coordinator", "demo-reader", "demo-statistician"]
    assert Trial.objects.get().name == name
    assert list(Job.objects.values_list("kind", flat=True)) == jobs
