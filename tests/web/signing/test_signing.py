"""PR is a fall of 30% from baseline, and PD a rise of 20% and 5 mm from the nadir. Day 56 ends 57 days."""

import hashlib
import json
from decimal import Decimal

import pytest
from django.core.exceptions import PermissionDenied
from django.core.management import call_command
from django.http import Http404
from django.urls import reverse

from analysis.errors import InputError
from analysis.response import Role, Status
from tests.web.cast import day
from trialweb.audit.models import AuditEntry
from trialweb.exports import TABLES, Selection
from trialweb.reads import services
from trialweb.reads.cases import load_case
from trialweb.reads.digests import Live
from trialweb.reads.locks import flag_visit
from trialweb.reads.models import Signature
from trialweb.review import signing
from trialweb.scans.models import Study
from trialweb.scans.services import withdraw_study
from trialweb.trials.changes import worker_change
from trialweb.trials.patients import change_timepoint

SIGNED, AGAIN = "signed", "sign-again"
SEEN = services.Observation(size_mm=Decimal(20))


def table(desk, name):
    return TABLES[name].rows(Selection(Live(desk.trial, desk.trial.patients.all())))


def test_a_signature_binds_name_and_meaning_to_a_hash_that_can_be_checked_later(desk):
    desk.read({-7: 100, 56: "70.0"})
    stored = Signature.objects.last()
    assert (stored.signer_name, stored.version, stored.meaning) == ("First Reader", 1, signing.MEANING)
    assert (stored.content["findings"][0]["size_mm"], stored.calls["RECIST1.1"]["signed"]) == ("70", "PR")
    assert (
        stored.content_hash == hashlib.sha256(json.dumps(stored.content, sort_keys=True).encode()).hexdigest()
    )
    assert stored.is_intact
    stored.content["findings"][0]["size_mm"] = "71"
    assert not stored.is_intact


def test_a_wrong_password_is_audited_but_not_kept_and_guessing_is_stopped(desk):
    desk.measure(-7, 100)
    for _ in range(5):
        with pytest.raises(InputError, match="not your password"):
            desk.sign(-7, password="hunter2")
    with pytest.raises(InputError, match="Too many"):
        desk.sign(-7)
    assert AuditEntry.objects.filter(action="signature refused", actor=desk.reader).count() == 5
    assert "hunter2" not in str(list(AuditEntry.objects.values()))
    assert not Signature.objects.exists()


def test_wrong_passwords_at_signing_and_at_sign_in_are_one_count(desk, client):
    desk.measure(-7, 100)
    for _ in range(4):
        client.post(reverse("login"), {"username": desk.reader.username, "password": "hunter2"})
    with pytest.raises(InputError, match="not your password"):
        desk.sign(-7, password="hunter2")
    assert AuditEntry.objects.latest("id").action == "account locked"
    with pytest.raises(InputError, match="Too many"):
        desk.sign(-7)
    call_command("account", "unlock", desk.reader.username)
    desk.sign(-7)
    assert Signature.objects.exists()


def test_only_the_assigned_reader_signs_or_amends(desk, cast):
    desk.read({-7: 100})
    other = cast.member("other", "reader")
    for actor, refusal in ((cast.manager, PermissionDenied), (other, Http404), (cast.outsider, Http404)):
        with pytest.raises(refusal):
            signing.sign_visit(actor, desk.visit(-7), password="", seen_hash="")
        for service in (signing.open_amendment, signing.abandon_amendment):
            with pytest.raises(refusal):
                service(actor, desk.visit(-7), reason="Why not")


def test_what_is_unfinished_changed_signed_or_out_of_order_is_refused(desk):
    with pytest.raises(InputError, match="no lesion is recorded"):
        desk.sign(-7)
    desk.measure(-7, 100)
    shown = desk.sheet(-7).content_hash
    desk.measure(-7, 101)
    with pytest.raises(InputError, match="changed since"):
        desk.sign(-7, seen_hash=shown)
    desk.sign(-7)
    with pytest.raises(InputError, match="already signed"):
        desk.sign(-7)
    with pytest.raises(InputError, match="finding for T1"):
        desk.sign(56)
    desk.amend(-7)
    desk.measure(56, 90)
    with pytest.raises(InputError, match="sign Baseline first"):
        desk.sign(56)


def test_drafts_reach_no_endpoint_or_table(desk):
    desk.read({-7: 100, 56: 60})
    desk.measure(112, 200)
    assert desk.calls == ["PR"]
    assert (load_case(desk.patient).pfs.days, load_case(desk.patient).pfs.event) == (57, False)
    assert {row["timepoint"] for row in table(desk, "calls")} == {"Day 56"}
    assert signing.own_case(desk.reader, desk.visit(112)).pfs.event
    desk.sign(112)
    assert desk.outcome == ("PR", 113, True)


def test_an_override_to_progression_moves_pfs_and_both_calls_are_exported(desk):
    desk.read({-7: 100})
    desk.measure(56, 60)
    for bad, message in ((("PD", " "), "Give a reason"), (("irPD", "Why"), "not a call")):
        with pytest.raises(InputError, match=message):
            desk.sign(56, overrides={"RECIST1.1": bad})
    desk.sign(56, overrides={"RECIST1.1": ("PD", "New ascites")})
    desk.read({112: 60})
    assert (desk.calls, desk.outcome, desk.states) == (["PD", "PD"], ("PD", 57, True), [SIGNED] * 3)
    recist, immune = table(desk, "calls")[:2]
    assert (recist["response"], recist["computed_response"], immune["response"]) == ("PD", "PR", "irPR")
    assert "New ascites" in recist["why"]
    entry = AuditEntry.objects.get(action="call overridden")
    assert (entry.before, entry.after, entry.reason) == (
        {"RECIST1.1": "PR"},
        {"RECIST1.1": "PD"},
        "New ascites",
    )
    assert [row["RSSTRESC"] for row in table(desk, "rs")] == ["PD", "irPR", "PD", "irPR"]
    overall = [row["AVALC"] for row in table(desk, "adrs") if row["PARAM"].startswith("Overall Response")]
    assert overall == ["PD", "PD", "irPR", "irPR"]


def test_an_override_from_progression_lets_later_visits_count(desk):
    desk.read({-7: 100})
    desk.measure(56, 125)
    desk.sign(56, overrides={"RECIST1.1": ("SD", "Bleeding into the lesion")})
    desk.read({112: 65})
    assert (desk.calls, desk.outcome) == (["SD", "PR"], ("PR", 113, False))


def test_an_amendment_counts_once_signed_and_flags_exactly_the_calls_that_change(desk):
    # With a nadir of 50 in place of 60, 58 is still PR (+16%), and 62 is PD (+24%).
    desk.read({-7: 100, 56: 60, 112: 58, 168: 62})
    desk.amend(56)
    desk.measure(56, 50)
    assert desk.states == [SIGNED, "amending", SIGNED, SIGNED]
    assert desk.signed.call(desk.visit(56), "RECIST1.1").sum_mm == 60
    second = desk.sign(56)
    assert (second.version, second.reason) == (2, "Measured again")
    assert (desk.states, desk.outcome) == ([SIGNED, SIGNED, SIGNED, AGAIN], ("PR", 169, False))
    assert "gave PR, and now gives PD" in desk.sign(168).reason
    assert (desk.states, desk.outcome) == ([SIGNED] * 4, ("PR", 169, True))
    assert [row["version"] for row in table(desk, "signatures")] == [1, 1, 2, 1, 1, 2]


def test_taking_back_progression_flags_every_visit_that_it_was_carried_to(desk):
    desk.read({-7: 100, 56: 130, 112: 100, 168: 100})
    desk.amend(56)
    desk.read({56: 100})
    assert (desk.states, desk.calls) == ([SIGNED, SIGNED, AGAIN, AGAIN], ["SD", "PD", "PD"])
    desk.sign(112)
    desk.sign(168)
    assert desk.outcome == ("SD", 169, False)


def test_a_lesion_confirmed_later_dates_progression_back_without_a_new_signature(desk):
    desk.read({-7: 100})
    desk.measure(56, 100)
    doubtful = services.Observation(Status.EQUIVOCAL)
    new = services.add_lesion(
        desk.reader, desk.visit(56), role=Role.NEW, organ="Lung", nodal=False, observation=doubtful
    )
    desk.sign(56)
    services.record_finding(desk.reader, new.lesion, desk.visit(112), SEEN)
    desk.read({112: 100})
    assert (desk.states, desk.outcome) == ([SIGNED] * 3, ("PD", 57, True))


def test_abandoning_restores_what_was_signed(desk, cast):
    desk.read({-7: 100, 56: 60})
    before = [desk.sheet(each).content_hash for each in (-7, 56)]
    desk.amend(-7, 56)
    services.withdraw_lesion(desk.reader, desk.lesion, reason="A cyst")
    cast.target(desk.visit(-7), SEEN)
    services.record_own_call(
        desk.reader, desk.visit(56), criteria="RECIST1.1", response="SD", reason="Unsure"
    )
    assert ([each.name for each in desk.signed.lesions], desk.calls) == (["T1"], ["PR"])
    assert not desk.signed.recorded_calls
    with pytest.raises(InputError, match="baseline's amendment first"):
        desk.abandon(56)
    desk.abandon(-7)
    assert desk.calls == ["PR"]
    desk.abandon(56)
    assert [desk.sheet(each).content_hash for each in (-7, 56)] == before
    assert (desk.states, desk.calls) == ([SIGNED] * 2, ["PR"])


def test_a_target_added_at_baseline_leaves_later_calls_as_signed_until_they_are_amended(desk, cast):
    desk.read({-7: 100, 56: 60})
    desk.amend(-7)
    added = cast.target(desk.visit(-7), SEEN).lesion
    desk.sign(-7)
    assert (desk.states, desk.outcome) == ([SIGNED, AGAIN], ("PR", 57, False))
    desk.amend(56)
    cast.target(desk.visit(56), services.Observation(size_mm=Decimal(30)), added)
    desk.sign(56)
    # 90 of 120 is a fall of 25%.
    assert desk.calls == ["SD"]


def test_a_moved_date_flags_a_visit_only_if_its_call_changes(desk, cast):
    desk.read({-7: 100, 56: 65, 112: 50})
    move = {"name": "Day 56", "study_day": None, "reason": "Site query"}
    change_timepoint(cast.coordinator, desk.visit(56), date=day(60), **move)
    cast.correct(desk.patient, treatment_start=day(2))
    assert (desk.states, desk.outcome) == ([SIGNED] * 3, ("PR", 111, False))
    # After 50 mm, 65 is a rise of 30%.
    change_timepoint(cast.coordinator, desk.visit(56), date=day(130), **move)
    assert (desk.states, desk.calls) == ([SIGNED, SIGNED, AGAIN], ["PR", "PR"])


def test_a_visit_inserted_earlier_flags_later_ones_once_it_is_signed(desk):
    desk.read({-7: 100, 112: 65})
    desk.measure(56, 50)
    assert desk.states == [SIGNED, "unsigned", SIGNED]
    desk.sign(56)
    assert desk.states == [SIGNED, SIGNED, AGAIN]


def test_added_criteria_need_signing_once_they_define_progression(desk):
    desk.read({-7: 100, 56: 65})
    desk.trial.criteria.append("iRECIST")
    desk.trial.save()
    assert desk.states == [SIGNED, SIGNED]
    desk.trial.pfs_criteria = "iRECIST"
    desk.trial.save()
    assert desk.states == [SIGNED, AGAIN]


def test_a_withdrawn_study_or_a_flag_asks_for_a_new_signature(desk, cast):
    study = Study.objects.create(timepoint=desk.visit(-7), uid="1.2", report={}, versions={})
    desk.read({-7: 100, 56: 65})
    withdraw_study(cast.coordinator, study, reason="Another patient's")
    with worker_change(desk.patient) as change:
        flag_visit(change, desk.lesion.read, desk.visit(56), "A better scan came.")
    assert desk.states == [AGAIN, AGAIN]
    desk.sign(-7)
    assert desk.sign(56).reason == "A better scan came."
    assert desk.states == [SIGNED, SIGNED]
