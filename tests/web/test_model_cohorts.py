"""Which patients and columns a design takes, and how models are ranked."""

from copy import deepcopy
from dataclasses import replace

import pytest
from scipy.stats import norm

from analysis.errors import InputError
from analysis.evaluation.roc import compare_aucs
from tests.web.cast import COHORT, day, settle, trained_cast
from tests.web.tabular import enrol, put_features
from trialweb.predictions import services
from trialweb.predictions.cohort import build_cohort
from trialweb.predictions.design import Design
from trialweb.predictions.leaderboard import leaderboards
from trialweb.reads.cases import load_case, load_cases
from trialweb.trials.models import CURRENT
from trialweb.trials.services import change_settings


@pytest.fixture(scope="module")
def shared_cast(django_db_setup, django_db_blocker):
    with trained_cast(django_db_blocker) as cast:
        yield cast


@pytest.fixture
def cast(shared_cast):
    return deepcopy(shared_cast)


def cohort_of(patient, **choices):
    return build_cohort([load_case(patient)], Design.of("auto", **choices))


def reason(patient, **choices):
    return cohort_of(patient, **choices).left_out[0][1]


@pytest.mark.parametrize(
    ("inputs", "expected"),
    [
        ("baseline", {"mean_hu": 60}),
        ("visit", {"mean_hu": 45}),
        ("both", {"baseline:mean_hu": 60, "visit:mean_hu": 45}),
        ("difference", {"mean_hu": -15}),
        ("relative", {"mean_hu": -0.25}),
    ],
)
def test_masks_and_imported_visits_give_the_same_row(cast, inputs, expected):
    patient = cast.treated("P1", features=(9000, 45, 12))
    for timepoint, density in zip(load_case(patient).timepoints, (60, 45), strict=True):
        put_features(patient, {"mean_hu": density, "other": 1}, timepoint)
    for features in ("volume-density", "imported-by-visit"):
        (row,) = cohort_of(patient, features=features, inputs=inputs, columns=["*MEAN_HU"]).rows
        assert row.values == expected


def test_survival_counts_from_the_visit_among_those_still_at_risk(cast):
    cases = load_cases(cast.trial, cast.trial.patients.all())
    at_visit = build_cohort(cases, Design.of("cox", features="size", inputs="relative")).study
    at_baseline = build_cohort(cases, Design.of("cox", features="size", inputs="baseline")).study
    # C12 progresses on day 108, C20 at the day 56 visit itself, and C23 is last seen on day 112.
    assert [at_visit.survival.get(code) for code in ("C12", "C20", "C23")] == [(52, True), None, (56, False)]
    assert [at_baseline.survival[code] for code in ("C12", "C20")] == [(109, True), (57, True)]
    assert at_visit.rows["C12"] == {"sum_mm": pytest.approx(18 / 40 - 1)}


def test_a_named_visit_is_used_only_while_the_outcome_is_open(cast):
    choices = {"features": "size", "inputs": "visit"}
    patient = cast.treated("P1", later={112: 20, 190: 20})
    assert cohort_of(patient, visit="day 112", **choices).rows[0].values == {"sum_mm": 20}
    assert "the outcome is known at" in reason(patient, visit="Day 190", **choices)
    assert reason(patient, visit="Week 4", **choices) == "There is no Week 4."
    assert "nothing left to predict" in reason(cast.treated("P2", 60, {112: 70}), visit="Day 112", **choices)


def test_the_horizon_counts_from_randomisation_where_the_trial_does(cast):
    change_settings(cast.manager, cast.trial, reason="Protocol", protocol_choices={"origin": "randomisation"})
    patient = cast.treated("P1", later={161: 20, 162: 21}, randomisation=day(-20))
    choices = {"features": "size", "inputs": "visit"}
    # Randomisation is day 1, so day 183 is 162 days after treatment start.
    assert cohort_of(patient, visit="Day 161", **choices).rows[0].values == {"sum_mm": 20}
    assert "the outcome is known at 162" in reason(patient, visit="Day 162", **choices)


def test_a_score_read_off_the_models_own_visit_is_counted_in_a_caution(cast):
    choices = {"features": "size", "inputs": "relative", "outcome": "modified-response"}
    (caution,) = cohort_of(cast.treated("P1", 20, complete_pathology=False), **choices).cautions
    assert caution.startswith("For 1 of the 1 patients, the score has no size at pathology")
    later = cast.treated("P2", 20, {112: 10}, complete_pathology=False)
    resected = cast.treated("P3", 20, complete_pathology=False, residual_mm=5)
    assert [cohort_of(each, **choices).cautions for each in (later, resected)] == [[], []]


def test_each_outcome_has_its_own_label(cast):
    patient = cast.treated("P1", 50, {112: 30})
    cast.correct(patient, death=day(400), ttp_days=98, ttp_event=False, complete_pathology=False)
    expected = {
        "progression-free": False,
        "alive": True,
        "tace-susceptible": True,
        "immunotherapy-benefit": True,
        "complete-pathology": False,
    }
    choices = {"features": "size", "inputs": "baseline"}
    assert {name: cohort_of(patient, outcome=name, **choices).rows[0].label for name in expected} == expected
    assert "among progressors" in reason(cast.treated("P2", 30), outcome="hyperprogression", **choices)


def test_an_outcome_read_off_the_same_scans_is_marked_concurrent(cast):
    patient, choices = cast.treated("P1"), {"features": "size", "outcome": "immunotherapy-benefit"}
    assert cohort_of(patient, inputs="relative", **choices).cautions[0].startswith("Concurrent")
    assert cohort_of(patient, inputs="baseline", **choices).cautions == []


def test_patients_whose_progression_shows_at_the_visit_are_counted_in_a_caution(cast):
    grown, later = cast.treated("P1", 60), cast.treated("P2", 40, {112: 60})
    (caution,) = cohort_of(grown, features="size", inputs="relative").cautions
    assert caution.startswith("1 of the 1 patients with the worse outcome had already progressed")
    assert cohort_of(later, features="size", inputs="relative").cautions == []
    assert cohort_of(grown, features="size", inputs="baseline").cautions == []


def test_a_cohort_takes_alternatives_of_one_field_and_all_other_conditions(cast):
    enrol(cast.coordinator, cast.trial, 12)
    subgroup = [
        {"field": "stage", "value": "a"},
        {"field": "stage", "value": "B"},
        {"field": "age", "relation": "≥", "value": 43},
        {"field": "site", "value": "South"},
    ]
    design = Design.of("auto", features="none", covariates=["age", "stage"], subgroup=subgroup)
    cohort = build_cohort(load_cases(cast.trial, cast.trial.patients.all()), design)
    assert list(cohort.study.rows) == ["P03", "P06", "P07", "P10"]
    assert cohort.study.rows["P07"] == {"age": 47, "stage": "B"}


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"recipe": "magic"}, "no recipe called"),
        ({"recipe": "delta-tree", "variant": "max"}, "no variant of delta-tree"),
        ({"recipe": "delta-tree", "covariates": ["age"]}, "only its own features"),
        ({"recipe": "delta-tree", "combine": "largest"}, "averaged over lesions"),
        ({"visit": "baseline", "inputs": "relative"}, "need a follow-up"),
        ({"features": "none"}, "features or covariates"),
        ({"outcome": "immunotherapy-benefit", "visit": "Week 12"}, "settled at the first follow-up"),
        ({"subgroup": [{"field": "age", "relation": "<", "value": "old"}]}, "only a number"),
        ({"permutations": 10**6}, "Check permutations"),
        ({"features": "custom-99"}, "no features called"),
        ({"features": "size", "covariates": ["height"]}, "has a value for height"),
    ],
)
def test_a_design_that_makes_no_sense_is_refused_with_the_cause(cast, choices, message):
    with pytest.raises(InputError, match=message):
        services.request_training(cast.manager, cast.trial, Design.of(**choices))


def test_the_leaderboard_corrects_for_every_model_tried_even_when_removed(cast):
    extra = services.request_training(cast.manager, cast.trial, Design.of("delta-fusion", variant="min"))
    settle()
    services.remove_predictor(cast.manager, extra)
    (board,) = leaderboards(cast.trial)
    assert (board.tried, len(board.standings)) == (3, 3)
    aucs = [each.model.auc for each in board.standings]
    assert aucs == sorted(aucs, reverse=True)
    best = next(each for each in board.standings if each.gain)
    own = list(best.predictor.predictions.filter(CURRENT).exclude(label=None).order_by("patient"))
    shrinkage = [40 - size for size, _, _ in COHORT[:23]]
    alone = compare_aucs([each.label for each in own], [each.score for each in own], shrinkage)
    assert best.gain.difference == pytest.approx(alone.difference)
    assert best.corrected_p == pytest.approx(min(1, 3 * 2 * norm.sf(norm.isf(alone.p_value / 2) / 1.5**0.5)))
    assert "the best of 3 tried, is not shown to be better than size change" in board.verdict
    lost = replace(best, gain=replace(best.gain, difference=-0.09, low=-0.2, high=0.02), corrected_p=1)
    said = replace(board, standings=[lost]).verdict
    assert "−0.09, 95% CI −0.20 to +0.02" in said
    assert "p = 1.00" in said


def test_no_verdict_is_given_against_the_size_change_that_settles_the_outcome(cast):
    for number in range(3):
        cast.treated(f"P{number}", 55 + number)
    design = Design.of("auto", outcome="immunotherapy-benefit", features="volume-density", visit="baseline")
    rival = Design.of("size-change", outcome="immunotherapy-benefit")
    services.request_training(cast.manager, cast.trial, rival)
    services.request_training(
        cast.manager, cast.trial, design.model_copy(update={"visit": rival.visit, "inputs": "visit"})
    )
    settle()
    board = leaderboards(cast.trial)[-1]
    assert [each.gain for each in board.standings] == [None, None]
    assert "no verdict" in board.verdict
