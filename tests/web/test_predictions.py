import hashlib
from copy import deepcopy
from decimal import Decimal

import numpy as np
import pytest
from django.core.files.storage import default_storage
from django.db import IntegrityError, transaction
from sklearn.model_selection import RepeatedStratifiedKFold

from analysis.errors import InputError
from analysis.response import Status
from tests.web.cast import day, line_across, settle, trained_cast
from trialweb.predictions import services, storing
from trialweb.predictions.cohort import build_cohort
from trialweb.predictions.comparison import Question, compare, current_scores
from trialweb.predictions.design import Design
from trialweb.predictions.models import Prediction, Predictor, TrainedModel
from trialweb.reads.cases import load_case
from trialweb.reads.digests import Live
from trialweb.reads.phases import confirm_phase
from trialweb.reads.services import Observation, accept_read, add_lesion, clear_finding, record_finding
from trialweb.storage import hash_of
from trialweb.trials.patients import change_timepoint
from trialweb.trials.services import change_settings


@pytest.fixture(scope="module")
def shared_cast(django_db_setup, django_db_blocker):
    with trained_cast(django_db_blocker) as cast:
        yield cast


@pytest.fixture
def cast(shared_cast):
    return deepcopy(shared_cast)


def fusion():
    return Predictor.objects.get(choices__recipe="delta-fusion", trial__simulated=True)


def predictions(cast):
    found = services.current_predictions(cast.trial).filter(predictor=fusion())
    return {each.patient.code: each for each in found.select_related("patient")}


def cohort_of(patient):
    return build_cohort([load_case(patient)], Design.of("delta-fusion"))


def comparison(cast, **asked):
    source = Live(fusion().trial, cast.trial.patients.all())
    return compare(source, fusion(), current_scores(fusion()), Question(**asked))


def early_finding(patient):
    return patient.timepoints.get(name="Day 56").measurements.get(superseded_at=None)


def restate(cast, old, seen):
    return record_finding(cast.reader, old.lesion, old.timepoint, seen, replaces=old.pk)


def test_known_outcomes_train_the_model_and_censored_patients_only_receive_it(cast):
    found = predictions(cast)
    model = found["C00"].model
    assert [found[code].label for code in sorted(found)] == [True] * 12 + [False] * 11 + [None] * 3
    assert [found[code].out_of_fold for code in sorted(found)] == [True] * 23 + [False] * 3
    assert (model.patients, model.positives, model.trained_on_simulated) == (23, 12, True)


def test_a_patients_own_outcome_never_reaches_their_score(cast):
    """Fusion's scaling learns from the others alone, so the score follows from a plain z-score."""
    found = predictions(cast)
    rows = {code: cohort_of(each.patient).rows[0].values for code, each in found.items()}
    labelled = sorted(code for code in found if found[code].label is not None)
    changes = np.array([list(rows[code].values()) for code in labelled])
    expected = np.zeros(changes.shape)
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=found["C00"].model.seed)
    for others, held_out in folds.split(changes, [found[code].label for code in labelled]):
        distance = (changes[held_out] - changes[others].mean(axis=0)) / changes[others].std(axis=0, ddof=1)
        expected[held_out] += np.clip(0.5 + distance / 4, 0, 1) / 5
    assert [found[code].score for code in labelled] == pytest.approx(1 - expected.max(axis=1), abs=0.02)


def test_the_database_refuses_a_prediction_that_saw_its_label(cast):
    with pytest.raises(IntegrityError), transaction.atomic():
        Prediction._base_manager.filter(label=True).update(out_of_fold=False)


def test_a_row_is_the_change_to_the_early_visit_whatever_comes_later(cast):
    patient = cast.treated("P1", features=(9000, 50, 12))
    cast.featured(cast.timepoint(patient, 84), 60, (70_000, 90, 30), early_finding(patient).lesion)
    cast.correct(patient, death=day(100))
    (row,) = cohort_of(patient).rows
    assert (row.visit.name, len(row.found.feature_set_ids)) == ("Day 56", 2)
    assert row.values == {"volume_mm3": -11_000, "mean_hu": -10, "sd_hu": -3}


def test_a_target_that_has_gone_loses_its_whole_volume(cast):
    patient = cast.treated("P1")
    restate(cast, early_finding(patient), Observation(Status.ABSENT))
    settle()
    assert cohort_of(patient).rows[0].values == {"volume_mm3": -20_000, "mean_hu": None, "sd_hu": None}
    assert predictions(cast)["P1"].positive


def add_non_target(cast, patient):
    values = {"role": "non-target", "organ": "Bone", "nodal": False}
    add_lesion(cast.reader, load_case(patient).baseline, observation=Observation(Status.PRESENT), **values)


LACKS = {
    "No treatment start": lambda cast, patient: cast.correct(patient, treatment_start=None),
    "is 92 days after treatment start": lambda cast, patient: cast.correct(patient, treatment_start=day(-36)),
    "T1 has no finding at Day 28": lambda cast, patient: cast.timepoint(patient, 28),
    "NT1 has no finding at Day 56": add_non_target,
    "survival ends before Day 56": lambda cast, patient: cast.correct(patient, pfs_days=30, pfs_event=True),
    "new therapy began before Day 56": lambda cast, patient: cast.correct(patient, new_therapy=day(40)),
    "contrast timing": lambda cast, patient: confirm_phase(
        cast.reader, early_finding(patient).scan, "arterial"
    ),
    "typed size": lambda cast, patient: restate(
        cast, early_finding(patient), Observation(size_mm=Decimal(30))
    ),
    "not evaluated": lambda cast, patient: restate(
        cast, early_finding(patient), Observation(Status.NOT_EVALUATED)
    ),
}


@pytest.mark.parametrize("reason", LACKS)
def test_a_patient_who_cannot_fairly_be_predicted_is_left_out_with_the_reason(cast, reason):
    patient = cast.treated("P1")
    LACKS[reason](cast, patient)
    cohort = cohort_of(patient)
    assert cohort.rows == []
    assert reason in cohort.left_out[0][1]


def test_one_failed_measurement_does_not_stop_the_cohort(cast):
    patient = cast.treated("P1", features=(9000, None, None))
    assert "no value for mean_hu" in cohort_of(patient).left_out[0][1]


def move_last_visit(cast, patient):
    visit = patient.timepoints.get(name="Day 216")
    change_timepoint(cast.coordinator, visit, name="Day 216", date=day(150), study_day=None, reason="Typo")


def accept_second_read(cast, patient):
    accept_read(cast.manager, patient.reads.get(accepted=False), reason="Adjudicated")


GONE = "no prediction"
# Each change to patient C00, who was progression-free, and their label afterwards.
CHANGES = {
    "outcome dates": (lambda cast, patient: cast.correct(patient, new_therapy=day(100)), None),
    "recorded PFS": (lambda cast, patient: cast.correct(patient, pfs_days=100, pfs_event=True), False),
    "visit date": (move_last_visit, None),
    "phase": (LACKS["contrast timing"], GONE),
    "accepted read": (accept_second_read, GONE),
    "finding": (
        lambda cast, patient: clear_finding(cast.reader, early_finding(patient), reason="Slip"),
        GONE,
    ),
}


@pytest.mark.parametrize("kind", CHANGES)
def test_a_change_makes_the_model_stale_until_it_is_trained_again(cast, kind):
    patient, old = cast.trial.patients.get(code="C00"), predictions(cast)["C00"]
    if kind == "accepted read":
        cast.typed(patient, {-7: 40, 56: 50}, reader=cast.manager)
        settle()
    assert not fusion().is_stale
    change, label = CHANGES[kind]
    change(cast, patient)
    assert fusion().is_stale
    settle()
    new = predictions(cast).get("C00")
    assert (new.label if new else GONE, fusion().is_stale) == (label, False)
    assert Prediction.objects.get(pk=old.pk).model.superseded_at


def test_a_change_that_touches_no_input_keeps_the_model(cast):
    cast.correct(cast.trial.patients.get(code="C00"), arm="Placebo")
    settle()
    assert (TrainedModel.objects.count(), fusion().is_stale) == (3, False)


def test_settings_that_leave_too_few_labels_withdraw_the_models_until_undone(cast):
    change_settings(cast.manager, cast.trial, early_visit_days=55, reason="Amendment")
    assert fusion().is_stale
    assert comparison(cast).entries == []
    settle()
    assert (predictions(cast), fusion().is_stale) == ({}, False)
    assert "Too few patients" in fusion().problem
    change_settings(cast.manager, cast.trial, early_visit_days=56, reason="Amendment")
    settle()
    assert (len(predictions(cast)), fusion().problem) == (26, "")


def test_training_is_refused_with_too_few_labels(cast):
    with pytest.raises(InputError, match="Too few patients"):
        services.request_training(cast.outsider, cast.other_trial, Design.of("delta-tree"))
    assert (Predictor.objects.count(), cast.other_trial.jobs.count()) == (3, 0)


def test_a_result_from_older_data_never_replaces_a_newer_one(cast):
    storing.store_untrainable(fusion(), fusion().checked_revision - 1, {}, "Too few.")
    assert (len(predictions(cast)), fusion().problem) == (26, "")


def test_a_prediction_leads_to_file_hashes_and_follows_a_redrawn_line(cast):
    patient = cast.patient()
    cast.drawn(patient, {-7: 30, 56: 24})
    settle()
    first, line = predictions(cast)["P1"], early_finding(patient)
    redrawn = restate(cast, line, Observation(scan=line.scan, long_axis=line_across(23)))
    assert fusion().is_stale
    assert "has no mask yet" in cohort_of(patient).left_out[0][1]
    settle()
    second = predictions(cast)["P1"]
    for prediction, used in ((first, line), (second, redrawn)):
        masks = [each.mask for each in prediction.feature_sets.order_by("id")]
        assert [mask.measurement.size_mm for mask in masks] == [30, used.size_mm]
        for name in (masks[1].file, masks[1].measurement.scan.volume_file):
            with default_storage.open(name) as file:
                assert hashlib.sha256(file.read()).hexdigest() == hash_of(name)
    change = cohort_of(patient).rows[0].values["volume_mm3"]
    assert change == pytest.approx(masks[1].volume_mm3 - masks[0].volume_mm3)
    assert (second.model.settings["folds"], second.model.versions["numpy"]) == (5, np.__version__)
    assert redrawn.masks.get().feature_sets.filter(name="pyradiomics").exists()


def test_the_landmark_keeps_only_patients_still_at_risk_after_the_early_visit(cast):
    whole = comparison(cast)
    after = {entry.patient.code: entry.time_after_visit("pfs") for entry in whole.entries}
    assert [after[code] for code in ("C00", "C12", "C23")] == [(160, False), (52, True), (56, False)]
    assert [code for code in after if after[code] is None] == ["C20", "C21", "C22", "C25"]
    assert (whole.class_sizes, comparison(cast, not_progressed=True).class_sizes) == ((12, 11), (12, 8))


def test_progression_recorded_at_the_early_visit_counts_as_known_then(cast):
    cast.correct(cast.trial.patients.get(code="C00"), pfs_days=57, pfs_event=True)
    assert [each.patient.code for each in comparison(cast).entries if each.has_progressed] == [
        "C00",
        "C20",
        "C21",
        "C22",
    ]


def test_the_criteria_get_no_help_from_a_lesion_proved_later(cast):
    patient = cast.trial.patients.get(code="C00")
    _, early, later = load_case(patient).timepoints
    values = {"role": "new", "organ": "Lung", "nodal": False, "observation": Observation(Status.EQUIVOCAL)}
    lesion = add_lesion(cast.reader, early, **values).lesion
    record_finding(cast.reader, lesion, later, Observation(Status.PRESENT))
    entry = comparison(cast).entries[0]
    assert load_case(patient).call(early, "RECIST1.1").response == "PD"
    assert (entry.calls["RECIST1.1"], entry.has_progressed) == ("PR", False)
