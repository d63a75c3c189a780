import html
import re
from copy import copy, deepcopy

import numpy as np
import pandas as pd
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from scipy.stats import chi2
from sklearn.metrics import roc_auc_score
from statsmodels.duration.hazard_regression import PHReg

from analysis.evaluation.confusion import Confusion
from analysis.evaluation.roc import compare_aucs
from analysis.response import Status
from tests.web.cast import settle, trained_cast
from tests.web.tabular import put_features
from trialweb.exports import TABLES, Selection
from trialweb.predictions import services
from trialweb.predictions.comparison import Question, Score, compare, current_scores
from trialweb.predictions.comparison.survival import landmarks
from trialweb.predictions.comparison.verdict import Verdict
from trialweb.predictions.design import Design
from trialweb.predictions.leaderboard import leaderboards
from trialweb.predictions.models import Predictor
from trialweb.reads.digests import Live
from trialweb.reads.services import Observation, record_finding
from trialweb.trials.models import CURRENT, Timepoint
from trialweb.trials.patients import set_covariates
from trialweb.trials.services import change_settings


@pytest.fixture(scope="module")
def shared_cast(django_db_setup, django_db_blocker):
    with trained_cast(django_db_blocker) as cast:
        yield cast


@pytest.fixture
def cast(shared_cast):
    return deepcopy(shared_cast)


@pytest.fixture
def page(cast, client):
    def words(user=cast.statistician, **asked):
        client.force_login(user)
        response = client.get(reverse("compare", args=[cast.trial.pk]), asked)
        assert response.status_code == 200
        visible = re.sub(r"<script.*?</script>", "", response.text, flags=re.DOTALL)
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", visible)).split())

    return words


@pytest.fixture
def table(cast, client):
    def rows(name, **asked):
        client.force_login(cast.statistician)
        response = client.get(reverse("api:table", args=[cast.trial.pk, name]), asked)
        assert response.status_code == 200, response.text
        return pd.DataFrame(response.json()["items"])

    return rows


def model(cast, recipe="delta-fusion"):
    return Predictor.objects.filter(trial=cast.trial, choices__recipe=recipe).last()


def compared(cast, predictor=None, scores=None, **asked):
    predictor = predictor or model(cast)
    source = Live(predictor.trial, cast.trial.patients.all())
    return compare(source, predictor, scores or current_scores(predictor), Question(**asked))


def reasons(comparison):
    return {each.patient.code: f"{each.heading} {each.why}" for each in comparison.left_out}


def test_the_gain_over_size_change_is_the_leaderboards(cast):
    (board,) = leaderboards(cast.trial)
    standings = [each for each in board.standings if each.gain]
    assert len(standings) == 2
    for standing in standings:
        found = compared(cast, standing.predictor).contests["Size change"]
        assert (found.gain, found.corrected_p) == (standing.gain, standing.corrected_p)


def test_the_page_and_the_table_give_one_verdict_corrected_for_the_models_tried(cast, page, table):
    number = model(cast).number
    (row,) = table("verdicts", model=number).itertuples()
    assert row.verdict.startswith("In 23 simulated patients")
    assert "not shown to be better" in row.verdict
    assert "corrected as the best of 2 models" in row.verdict
    assert (row.better, row.exploratory) == (False, False)
    assert row.verdict.replace(" ", "") in page(model=number).replace(" ", "")


def test_a_perfect_model_is_better_and_one_that_is_always_wrong_is_not(cast):
    labels = {each.patient.pk: each.label for each in compared(cast).labelled}
    for _ in range(20):
        patient = cast.treated(f"X{len(labels)}", 20 + len(labels) % 5 * 6)
        cast.correct(patient, pfs_days=100 + 200 * (len(labels) % 2), pfs_event=True)
        labels[patient.pk] = bool(len(labels) % 2)
    right = {key: Score(float(label), label, True, None) for key, label in labels.items()}
    wrong = {key: Score(float(not label), not label, True, None) for key, label in labels.items()}
    assert (
        Verdict(compared(cast, scores=right)).finding == "is better than RECIST 1.1, irRECIST and size change"
    )
    worse = Verdict(compared(cast, scores=wrong))
    assert (worse.is_better, "favours the rival" in worse.figures) == (False, True)


def test_criteria_are_ranked_from_their_best_call_to_their_worst(table):
    rows = table("predictions", model=1).dropna(subset="observed_better")
    ranks = rows.recist.map({"PR": 2, "SD": 1, "PD": 0})
    found = table("auc", model=1).set_index("method").auc["RECIST 1.1"]
    assert found == pytest.approx(roc_auc_score(rows.observed_better.astype(bool), ranks))


def test_the_cox_tables_agree_with_statsmodels_on_the_exported_rows(cast, table):
    number = model(cast).number
    rows = table("predictions", model=number).dropna(subset="pfs_days_after_visit")
    columns = np.column_stack([rows.recist == "PR", rows.score / rows.score.std()]).astype(float)
    days, events = rows.pfs_days_after_visit.to_numpy(), rows.pfs_event_after_visit.to_numpy(int)
    small, large = (PHReg(days, each, events, ties="efron").fit() for each in (columns[:, :1], columns))
    added = table("added-value", model=number, endpoint="pfs").set_index("added_to").loc["RECIST 1.1"]
    assert added.likelihood_ratio_p == pytest.approx(chi2.sf(2 * (large.llf - small.llf), 1), rel=1e-4)
    assert added.hazard_ratio == pytest.approx(np.exp(large.params[1]), rel=1e-3)
    ratios = table("hazards", model=number, endpoint="pfs", method="RECIST 1.1").hazard_ratio.dropna()
    assert abs(np.log(ratios.item())) == pytest.approx(abs(small.params[0]), rel=1e-3)


@pytest.mark.parametrize(
    ("counts", "accuracy"),
    [((7, 2, 5, 16), 0.767), ((2, 2, 10, 16), 0.6), ((59, 17, 9, 35), 0.783), ((61, 28, 7, 24), 0.708)],
)
def test_the_papers_accuracies(counts, accuracy):
    assert Confusion(*counts).accuracy.value == pytest.approx(accuracy, abs=5e-4)


def test_a_subgroup_or_one_site_is_exploratory(cast, page, table):
    assert "Exploratory: in 12 simulated patients" in page(site="North")
    assert table("verdicts", site="North").exploratory.all()
    limited = page(cast.member("north", "statistician", "North"), show="all")
    assert "Exploratory: in 12 simulated patients" in limited
    assert ("C00" in limited, "C01" in limited, "South" in limited) == (True, False, False)


def test_too_few_patients_give_a_message_and_no_figure(cast, page, table):
    for patient in cast.trial.patients.filter(code__in=["C00", "C01", "C02", "C12", "C13"]):
        cast.correct(patient, arm="Few")
    shown = page(arm="Few")
    assert "Too few patients for a verdict: 3 “Progression-free” and 2 “Progressed”" in shown
    assert ("AUC" in shown, "Too few patients for survival curves" in shown) == (False, True)
    assert [len(table(name, arm="Few")) for name in ("auc", "accuracy", "hazards")] == [0, 0, 0]


def test_an_outcome_read_off_the_same_scans_gets_no_verdict(page, table):
    assert "gets no verdict" in page(outcome="immunotherapy-benefit", model=1)
    assert table("accuracy", outcome="immunotherapy-benefit").mcnemar_p.isna().all()


def test_a_patient_who_is_not_evaluable_is_left_out_for_every_method(cast, page):
    early = cast.trial.patients.get(code="C00").timepoints.get(name="Day 56")
    old = early.measurements.get(CURRENT)
    record_finding(cast.reader, old.lesion, early, Observation(Status.NOT_EVALUATED), replaces=old.pk)
    found = compared(cast)
    assert reasons(found) == {"C00": "Not evaluable (NE) at the visit By RECIST 1.1."}
    assert {each.confusion.n for each in found.judgements} == {22}
    assert "stale" in page()


def test_the_criteria_are_never_set_against_a_model_that_saw_a_later_scan(cast):
    later = copy(model(cast))
    later.design = later.design.model_copy(update={"visit": "Day 112"})
    patient = cast.trial.patients.get(code="C23")
    scores = {patient.pk: Score(0.9, True, False, patient.timepoints.get(name="Day 112").pk)}
    assert len(compared(cast, later, scores).entries) == 1
    assert "would be unfair to the criteria" in str(Verdict(compared(cast, later, scores, visit="Day 56")))


def test_a_visit_after_the_outcome_is_known_is_no_prediction(cast):
    assert "the outcome is known at 182" in reasons(compared(cast, visit="Day 216"))["C00"]


def test_an_earlier_progression_counts_though_the_visit_is_judged_afresh(cast):
    change_settings(cast.manager, cast.trial, reason="Amendment", protocol_choices={"pd_persists": False})
    patient = cast.patient("X1")
    cast.typed(patient, {-7: 50, 56: 70, 112: 50})
    scores = {patient.pk: Score(0.5, True, True, None)}
    found = compared(cast, scores=scores, outcome="alive", visit="Day 112", not_progressed=True)
    assert reasons(found)["X1"].startswith("Had progressed")


def test_a_locked_model_is_judged_uncorrected_on_patients_it_never_met(cast, page):
    predictor = model(cast)
    services.lock_model(cast.statistician, predictor, predictor.model.pk)
    for number in range(8):
        features = (5000 + 3000 * number, 45 + number * 7 % 5, 12.5)
        patient = cast.treated(f"N{number}", (34, 24, 30)[number % 3] + number, features=features)
        cast.correct(patient, pfs_days=300 if number % 3 else 100, pfs_event=True)
    settle()
    assert "see only patients it never trained on (8 with" in page(model=predictor.number)
    assert compared(cast).tried == 2
    new = compared(cast, unseen=True)
    scores = new.scores(new.labelled)
    assert (len(new.labels), new.tried) == (8, 1)
    plain = compare_aucs(new.labels, scores["Model"], scores["Size change"])
    assert new.contests["Size change"].corrected_p == pytest.approx(plain.p_value)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"model": "99"}, "no model with that number"),
        ({"outcome": "<b>"}, "There is no outcome “<b>”"),
        ({"visit": "baseline"}, "no call at baseline"),
        ({"unseen": "true"}, "is not locked"),
        ({"landmark_day": "nan"}, "Check landmark_day"),
        ({"landmark_covariate": "age"}, "Choose the unit of age"),
        ({"landmark_covariate": "age", "landmark_unit": "weeks"}, "has a number for “age”"),
        ({"where": "age", "is": "<", "value": "old"}, "only a number"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused_in_words(page, asked, message):
    shown = page(**asked)
    assert (message in shown, "AUC" in shown) == (True, False)


def test_each_kind_of_disagreement_is_listed(page, table):
    rows = table("predictions", model=1).dropna(subset="observed_better")
    wrong = rows[
        (rows.predicted_better != rows.observed_better) & ((rows.recist == "PR") != rows.observed_better)
    ]
    assert len(wrong) > 0
    assert set(re.findall(r"C\d\d", page(model=1, show="all-wrong"))) == set(wrong.patient)


def test_a_cut_supplies_its_own_predictions(cast):
    held = copy(model(cast))
    held.held_predictions = list(held.predictions.filter(CURRENT).order_by("patient__code")[1:])
    selection = Selection(Live(held.trial, cast.trial.patients.all()))
    selection.__dict__["predictors"] = [held]
    assert len(TABLES["predictions"].rows(selection)) == 25
    assert {row["n"] for row in TABLES["accuracy"].rows(selection)} == {22}


def test_queries_do_not_grow_with_patients(cast, page):
    def count():
        page()
        with CaptureQueriesContext(connection) as queries:
            page()
        return len(queries)

    before = count()
    for number in range(3):
        cast.treated(f"N{number}", 25 + number, features=(8000 + number, 41.5, 11.5))
    settle()
    assert count() == before


@pytest.fixture
def undated(cast):
    """A baseline model, recorded times to progression of 10 days per patient number, and no visit dates."""
    for number, patient in enumerate(cast.trial.patients.order_by("code")):
        cast.correct(patient, treatment_start=None, ttp_days=10.0 * (number + 1), ttp_event=True)
        set_covariates(cast.coordinator, patient, {"weeks": {24: -3.0, 25: "?"}.get(number, 5.0)})
        put_features(patient, {"signal": number + 9.0 * (number % 3)})
        for place, visit in enumerate(patient.timepoints.order_by("date")):
            Timepoint.objects.filter(pk=visit.pk).update(date=None, sequence=place)
    services.request_training(
        cast.statistician,
        cast.trial,
        Design.of("forward-lda", features="imported", outcome="tace-susceptible"),
    )
    settle()
    return model(cast, "forward-lda")


def test_undated_visits_get_the_landmark_that_is_given_and_never_another(cast, page, undated):
    (unplaced,) = landmarks(compared(cast, undated))
    assert (unplaced.from_start, list(unplaced.splits), unplaced.additions) == (True, ["Model"], [])
    shown = page(model=undated.number)
    assert ("When was the visit?" in shown, "For 26 patients the visit has no date" in shown) == (True, True)

    (fixed,) = landmarks(compared(cast, undated, landmark_day=50))
    assert (fixed.days.tolist(), fixed.left_out) == (
        list(range(10, 220, 10)),
        {"whose event came by the visit": 5},
    )
    assert list(fixed.splits) == ["Model", "RECIST 1.1", "irRECIST"]

    (own,) = landmarks(compared(cast, undated, landmark_covariate="weeks", landmark_unit="weeks"))
    assert own.days.tolist() == list(range(5, 215, 10))
    assert own.left_out["whose landmark is blank or not after the start"] == 2
