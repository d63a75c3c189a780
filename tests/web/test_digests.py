"""Digests are derived once, and never outlive what they were derived from."""

from decimal import Decimal

import pytest

from tests.web.cast import day, run_jobs
from trialweb.exports import TABLE_DIGESTS
from trialweb.reads import digests
from trialweb.reads.digests import Live, lacking_digests, request_digests
from trialweb.reads.listing import LINES
from trialweb.reads.models import StoredDigest
from trialweb.reads.services import Observation, record_finding
from trialweb.trials.models import CURRENT, Trial
from trialweb.trials.services import change_settings


@pytest.fixture
def patient(cast):
    patient = cast.patient()
    cast.typed(patient, {-7: 40, 56: 20})
    return patient


def line(patient):
    trial = Trial.objects.get(pk=patient.trial_id)
    return Live(trial, trial.patients.all()).digests(LINES)[patient.pk]


def amend(cast, patient, size):
    old = patient.timepoints.get(name="Day 56").measurements.get(CURRENT)
    record_finding(
        cast.reader, old.lesion, old.timepoint, Observation(size_mm=Decimal(size)), replaces=old.pk
    )


def test_a_kept_digest_is_read_without_the_measurements(patient, django_assert_num_queries):
    first = line(patient)
    with django_assert_num_queries(3):
        assert line(patient) == first


def test_digests_that_are_prepared_together_share_one_loading(cast, patient, monkeypatch):
    live, load, loads = Live(cast.trial, cast.trial.patients.all()), digests.load_dossiers, []
    apart = [live.digests(each) for each in TABLE_DIGESTS]
    StoredDigest.objects.all().delete()
    monkeypatch.setattr(digests, "load_dossiers", lambda *given: loads.append(given) or load(*given))
    for _ in range(2):
        live.prepare(TABLE_DIGESTS)
    assert ([live.digests(each) for each in TABLE_DIGESTS], len(loads)) == (apart, 1)


def test_a_change_to_the_patient_or_the_settings_shows_at_once(cast, patient):
    assert (line(patient).calls[0].response, len(line(patient).best)) == ("PR", 2)
    amend(cast, patient, 60)
    assert (line(patient).calls[0].response, line(patient).pfs.days) == ("PD", 57)
    cast.correct(patient, treatment_start=day(-3), arm="B")
    assert (line(patient).pfs.days, line(patient).arm) == (60, "B")
    change_settings(cast.manager, cast.trial, criteria=["RECIST1.1"], reason="Amendment")
    assert len(line(patient).best) == 1


def test_a_change_made_while_a_digest_is_derived_is_not_missed(cast, patient, monkeypatch):
    load = digests.load_dossiers

    def load_then_amend(*arguments):
        dossiers = load(*arguments)
        amend(cast, patient, 60)
        return dossiers

    with monkeypatch.context() as patch:
        patch.setattr(digests, "load_dossiers", load_then_amend)
        assert line(patient).calls[0].response == "PR"
    assert line(patient).calls[0].response == "PD"


def test_another_version_of_the_code_derives_its_own(patient, monkeypatch):
    line(patient)
    StoredDigest.objects.update(data=b"of an older shape")
    monkeypatch.setattr(digests, "code_version", lambda: "newer")
    assert line(patient).calls[0].response == "PR"


def test_a_worker_derives_every_digest_of_a_large_trial_ahead_of_time(cast, patient, monkeypatch):
    monkeypatch.setattr(digests, "PATIENTS_AT_ONCE", 1)
    cast.patient("Never scanned", treatment_start=None)
    request_digests()
    run_jobs()
    assert cast.trial.jobs.get().state == "succeeded"
    assert not lacking_digests(Trial.objects.get(pk=cast.trial.pk))
    amend(cast, patient, 60)
    assert list(lacking_digests(Trial.objects.get(pk=cast.trial.pk))) == [patient]
