"""What a signed call means for the visits after it, and for a cut."""

import pytest
from django.urls import reverse

from analysis.response import CRITERIA, Role, Status
from tests.web.cast import day
from tests.web.signing.conftest import PASSWORD
from trialweb.cuts.source import truncated
from trialweb.exports import TABLES, Selection
from trialweb.reads.digests import load_dossiers
from trialweb.reads.services import Observation, add_lesion


def calls(desk, criteria):
    return [call.response for call in desk.signed.review.assessment(criteria).visits]


@pytest.mark.parametrize(
    ("sizes", "overridden", "expected"),
    [
        ((125, 135, 145), 56, ["iSD", "iUPD", "iCPD"]),
        ((125, 135, 145), 56, ["NE", "iUPD", "iCPD"]),
        ((100, 130, 130), 56, ["iUPD", "iCPD", "iCPD"]),
        ((100, 100, 60), 56, ["iUPD", "iUPD", "iPR"]),
        ((125, 135, 145), 112, ["iUPD", "iUPD", "iCPD"]),
    ],
)
def test_only_a_signed_iupd_is_confirmed(desk, sizes, overridden, expected):
    desk.trial.criteria, desk.trial.pfs_criteria = ["iRECIST"], "iRECIST"
    desk.trial.save()
    desk.read({-7: 100})
    for at, size, call in zip((56, 112, 168), sizes, expected, strict=True):
        desk.measure(at, size)
        desk.sign(at, overrides={"iRECIST": (call, "Judged so")} if at == overridden else {})
    assert calls(desk, "iRECIST") == expected
    assert desk.states == ["signed"] * 4


def test_nothing_reappears_after_an_overridden_complete_response(desk):
    desk.read({-7: 100})
    desk.cast.target(desk.visit(56), Observation(Status.ABSENT), desk.lesion)
    desk.sign(56, overrides={"RECIST1.1": ("PR", "A faint residue")})
    desk.read({112: 3})
    assert desk.calls == ["PR", "PR"]


def test_a_cut_drops_an_override_after_its_cut_off(desk):
    desk.read({-7: 100, 56: 95})
    desk.measure(112, 95)
    desk.sign(112, overrides={"RECIST1.1": ("PD", "New ascites")})
    (dossier,) = load_dossiers(desk.trial, desk.trial.patients.all())
    ends = [truncated(dossier, day(at)).case.pfs for at in (111, 112)]
    assert [(each.days, each.event) for each in ends] == [(57, False), (113, True)]


def test_a_patient_without_disease_never_responds_and_progresses_by_a_new_lesion(desk, cast, client):
    desk.trial.criteria = list(CRITERIA)
    desk.trial.save()
    visits = [desk.visit(at) for at in (-7, 56, 112, 168)]
    client.force_login(desk.reader)
    page = reverse("sign-visit", args=[desk.trial.pk, visits[0].pk])
    assert "found no disease" in client.get(page).text
    client.post(page, {"password": PASSWORD, "seen": desk.sheet(-7).content_hash, "no_disease": "on"})
    assert desk.outcome == ("NE", 1, False)
    assert "Day 112" not in client.get(reverse("patient", args=[desk.trial.pk, desk.patient.pk])).text
    assert desk.sign(56).calls["RECIST1.1"]["signed"] == "NON-CR/NON-PD"
    assert desk.outcome == ("NON-CR/NON-PD", 57, False)
    for criteria in CRITERIA:
        assert desk.signed.review.assessment(criteria).best_response.category == "NON-CR/NON-PD", criteria
    seen = Observation(Status.PRESENT)
    add_lesion(desk.reader, visits[2], role=Role.NEW, organ="lung", nodal=False, observation=seen)
    assert desk.outcome == ("NON-CR/NON-PD", 57, False)
    desk.sign(112)
    assert desk.outcome == ("NON-CR/NON-PD", 113, True)
    assert calls(desk, "iRECIST") == ["NON-iCR/NON-iUPD", "iUPD"]
    selection = Selection.live(cast.statistician, desk.trial)
    for name in ("calls", "endpoints", "labels", "rs", "adrs", "adtte"):
        assert list(TABLES[name].rows(selection)), name
    client.force_login(cast.monitor)
    for name in ("patient", "patient-report"):
        assert client.get(reverse(name, args=[desk.trial.pk, desk.patient.pk])).status_code == 200


def test_disease_found_at_baseline_after_all_reopens_the_follow_ups(desk):
    desk.sign(-7, no_disease=True)
    desk.sign(56)
    desk.amend(-7)
    desk.measure(-7, 30)
    assert desk.outcome == ("NON-CR/NON-PD", 57, False)
    desk.sign(-7)
    assert desk.states == ["signed", "sign-again"]
