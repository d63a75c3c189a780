import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut, RepeatedStratifiedKFold, cross_val_predict, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from analysis.errors import InputError
from analysis.prediction import RECIPES, Model, check_study, conclude, judge, parts, run_part, train
from analysis.prediction.cohort import gather
from analysis.prediction.fitting import fit, recipe_stages
from analysis.prediction.tasks import Tasks
from tests.analysis.prediction.studies import row, study, survival_of, trial, with_column

every_recipe = pytest.mark.parametrize("recipe", RECIPES)


def arrays(rows, labels, columns=None):
    values = [[each[name] for name in columns or each] for each in rows.values()]
    return np.array(values), np.array([*labels.values()])


def reference():
    return make_pipeline(StandardScaler(), LogisticRegression(tol=1e-10))


def reference_aucs(values, labels):
    folds = RepeatedStratifiedKFold(n_splits=5, n_repeats=5, random_state=1)
    return cross_val_score(reference(), values, labels, cv=folds, scoring="roc_auc")


def noise(patients=40, columns=150):
    values = np.random.default_rng(0).normal(size=(patients, columns))
    rows = {f"P{i:03}": {f"f{j}": x for j, x in enumerate(each)} for i, each in enumerate(values)}
    return rows, {patient: i % 2 == 0 for i, patient in enumerate(rows)}


def through_json(value):
    return json.loads(json.dumps(value, allow_nan=False))


def test_checking_a_study_for_a_page_loads_no_heavy_library():
    code = (
        "import sys; from analysis.prediction import *; from analysis.evaluation import survival;"
        "s = Study(recipe='auto', variant=RECIPES['auto'].default_variant,"
        "rows={str(i): {'x': i} for i in range(20)}, labels={str(i): i < 9 for i in range(20)});"
        "check_study(s); parts(s);"
        "print(*{'sklearn', 'scipy', 'pandas', 'statsmodels', 'radiomics', 'SimpleITK'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []


def test_folds_control_and_gain_match_scikit_learn():
    rows, labels = trial()
    evaluation = train(study(rows, labels, covariates=("sd_hu",))).evaluation
    full, alone = (reference_aucs(*arrays(rows, labels, columns)) for columns in (None, ["sd_hu"]))
    assert evaluation.fold_aucs == pytest.approx(full)
    assert evaluation.performance.auc.value == pytest.approx(full.mean())
    assert evaluation.control.auc.value == pytest.approx(alone.mean())
    assert evaluation.gain_over_control.value == pytest.approx(full.mean() - alone.mean())


def test_leave_one_out_matches_scikit_learn_and_is_cautioned():
    rows, labels = trial(20)
    training = train(study(rows, labels, scheme="leave-one-out", covariates=("sd_hu",)))
    values, known = arrays(rows, labels)
    scores = cross_val_predict(reference(), values, known, cv=LeaveOneOut(), method="predict_proba")[:, 1]
    assert [training.predictions[patient].score for patient in rows] == pytest.approx(scores, abs=1e-5)
    assert training.evaluation.performance.auc.value == pytest.approx(roc_auc_score(known, scores))
    assert any("Leave-one-out" in caution for caution in training.evaluation.cautions)


def test_each_site_is_judged_by_a_model_of_the_known_others():
    rows, labels = trial(60)
    sites = dict(zip(rows, ["A"] * 25 + ["B"] * 25 + ["C"] * 2, strict=False))
    first, _, last = train(study(rows, labels, sites=sites)).evaluation.sites
    values, known = arrays(rows, labels)
    scores = reference().fit(values[25:52], known[25:52]).decision_function(values[:25])
    assert (first.n, first.positives, first.auc.value) == (
        25,
        10,
        pytest.approx(roc_auc_score(known[:25], scores)),
    )
    assert (last.auc, last.problem) == (None, "An AUC needs 2 or more patients with each outcome.")


def test_the_permutation_test_tells_signal_from_chance():
    evaluation = train(study(*trial(), permutations=19)).evaluation
    assert evaluation.permutation.p_value == 1 / 20
    assert evaluation.permutation.observed == pytest.approx(np.mean(evaluation.fold_aucs[:5]))
    assert np.mean(evaluation.permutation.shuffled) == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("recipe", ["lasso-signature", "forward-lda"])
def test_selecting_first_flatters_noise_where_nested_folds_do_not(recipe):
    evaluation = train(study(*noise(), recipe, select_first=True)).evaluation
    assert evaluation.select_first_auc > 0.7
    assert evaluation.performance.auc.low < 0.5 < evaluation.performance.auc.high


@every_recipe
def test_a_held_out_patient_never_changes_the_model_and_json_keeps_its_scores(recipe):
    rows, labels = trial(30)
    rows = with_column(rows, "stage", "ABC" * 10)
    options = {"survival": survival_of(labels), "batches": dict(zip(rows, "xy" * 15, strict=True))}
    cohort = gather(study(rows, labels, recipe, **options))
    changed = replace(
        cohort, **{name: getattr(cohort, name).copy() for name in ("values", "labels", "survival")}
    )
    changed.values[0] *= 50
    changed.labels[0], changed.survival[0] = False, (1, True)
    model, other = (fit(each, each.everyone[1:], recipe_stages(each)) for each in (cohort, changed))
    stored = through_json(model.model_dump(mode="json"))
    assert stored == other.model_dump(mode="json")
    assert Model.from_stored(stored).predict(rows, options["batches"]) == model.predict(
        rows, options["batches"]
    )


def test_a_patients_row_changes_nothing_for_those_held_out_with_them():
    rows, labels = trial()
    batches = dict(zip(rows, "xy" * 20, strict=True))

    def first_fold(rows):
        return Tasks(gather(study(rows, labels, batches=batches)), lambda: None).run("fold 0")

    before = first_fold(rows)
    after = first_fold(rows | {list(rows)[before["rows"][0]]: row(9e6, None, 90)})
    assert after["scores"][0] != before["scores"][0]
    assert (after["scores"][1:], after["cutoff"]) == (before["scores"][1:], before["cutoff"])


@pytest.mark.parametrize("recipe", ["size-change", "delta-fusion"])
def test_order_and_unlabelled_patients_change_nothing(recipe):
    rows, labels = trial()
    alone = train(study(rows, labels, recipe))
    others = {"A": row(9e6, 500, 90), "Z": row(-2000, -5, None)}
    backwards = {p: dict(reversed(each.items())) for p, each in reversed((rows | others).items())}
    joined = train(study(backwards, labels | {"A": None}, recipe))
    assert (joined.model.model_dump(), joined.evaluation) == (alone.model.model_dump(), alone.evaluation)
    assert {p: joined.predictions[p] for p in rows} == alone.predictions
    assert [joined.predictions[p].out_of_fold for p in others] == [False, False]
    assert not joined.predictions["A"].positive


def test_censored_patients_are_fitted_and_held_out_without_moving_the_labelled_folds():
    rows, labels = trial(50)
    survival = survival_of(labels)
    del survival["P020"]
    labels |= dict.fromkeys(list(rows)[:7])
    cox, logistic = (train(study(rows, labels, name, survival=survival)) for name in ("cox", "size-change"))
    assert [[p for p in fold if labels[p] is not None] for fold in cox.folds] == logistic.folds
    assert sorted(patient for fold in cox.folds[:5] for patient in fold) == sorted(rows)
    assert all(prediction.out_of_fold for prediction in cox.predictions.values())
    assert cox.evaluation.performance.n == 43
    assert cox.evaluation.concordance.value > 0.55
    moved = train(study(rows, labels, "cox", survival=survival | {"P000": (0.5, True)}))
    assert moved.predictions["P000"] == cox.predictions["P000"]
    assert moved.predictions["P030"].score != cox.predictions["P030"].score


def test_harmonising_removes_a_scanners_shift():
    rows, labels = trial(60)
    batches = dict(zip(rows, "xy" * 30, strict=True))
    shifts = {"x": row(0, 0, 0), "y": row(4e4, 100, 40)}
    rows = {p: {name: x + shifts[batches[p]][name] for name, x in each.items()} for p, each in rows.items()}
    plain, harmonised = (train(study(rows, labels, batches=given)) for given in ({}, batches))
    assert harmonised.evaluation.performance.auc.value > plain.evaluation.performance.auc.value + 0.1
    assert "Not harmonised" in harmonised.model.predict({"new": rows["P000"]}, {"new": "z"})["new"].why


def test_parts_in_any_order_and_processes_give_the_same_result():
    whole = study(*trial(20), "lasso-signature", covariates=("sd_hu",))
    names = parts(whole)
    results = {name: through_json(run_part(whole, name)) for name in reversed(names)}
    pieced, spread = conclude(whole, results), train(whole, jobs=2)
    assert len(names) > 1
    assert (pieced.evaluation, pieced.predictions) == (spread.evaluation, spread.predictions)
    with pytest.raises(InputError, match="do not add up"):
        conclude(whole, {names[0]: results[names[0]]})


def test_progress_rises_to_one_and_can_cancel():
    seen = []
    train(study(*trial(), "delta-tree"), progress=seen.append)
    assert seen == pytest.approx(np.arange(1, 27) / 26)
    with pytest.raises(ZeroDivisionError):
        train(study(*trial(), "delta-tree"), progress=lambda fraction: 1 / 0)


def test_unusable_columns_are_named_and_a_copy_of_the_outcome_is_suspected():
    rows, labels = trial()
    extra = {"flat": [3] * 40, "rare": [1, 2] + [None] * 38, "name": list(rows), "best": [*labels.values()]}
    for name, values in extra.items():
        rows = with_column(rows, name, values)
    evaluation = train(study(rows, labels)).evaluation
    assert evaluation.dropped.keys() == {"flat", "rare", "name"}
    best = evaluation.features[0]
    assert (best.column, best.auc, best.chosen, best.in_final_model) == ("best", 1, 1, True)
    assert any("one column alone: best." in caution for caution in evaluation.cautions)
    assert evaluation.performance.auc.low < 0.95


def test_a_patient_entered_twice_is_suspected():
    rows, labels = noise(30, 8)
    cautions = train(study(rows | {"again": rows["P000"]}, labels | {"again": True})).evaluation.cautions
    assert any("entered twice" in caution for caution in cautions)


def test_a_fold_in_which_nothing_varies_gives_chance():
    _, labels = trial(20)
    rows = {patient: {"x": float(patient == "P003")} for patient in labels}
    assert train(study(rows, labels)).evaluation.performance.auc.value == 0.5


@pytest.mark.parametrize(("positives", "negatives"), [(0, 0), (10, 9), (4, 40), (40, 4), (30, 0)])
def test_too_few_outcomes_are_refused_with_the_counts(positives, negatives):
    rows, _ = trial(44)
    labels = dict(zip(rows, [True] * positives + [False] * negatives, strict=False))
    with pytest.raises(InputError, match=f"Benefit: {positives}; No benefit: {negatives}.*20.*5"):
        check_study(study(rows, labels))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"recipe": "forest"}, "no recipe called 'forest'"),
        ({"recipe": "delta-tree"}, "published, refitted"),
        ({"recipe": "cox", "variant": RECIPES["cox"].default_variant}, "There are 0, with 0 events"),
        ({"survival": {"P000": (-1, True)}}, "none can be negative"),
        ({"covariates": ("age",)}, "the covariate age"),
        ({"permutations": 10_001}, "from 0 to 10,000"),
        ({"seed": -1}, "seed must be"),
        ({"rows": {f"P{i:03}": {} for i in range(40)}}, "No column can be used"),
        ({"rows": {f"P{i:03}": {"x": 1.0, "y": None} for i in range(40)}}, "x: The same.* y: Missing for 40"),
        ({"rows": {f"P{i:03}": {"x": i or "low"} for i in range(40)}}, "x holds numbers for most"),
        ({"rows": {f"P{i:03}": {"x": i} for i in range(10_001)}}, "too large"),
    ],
)
def test_a_study_that_cannot_be_trained_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        check_study(study(*trial()).model_copy(update=change))


def test_a_locked_model_is_judged_on_new_patients():
    rows, labels = trial(80)
    old, new = ({p: rows[p] for p in half} for half in (list(rows)[:40], list(rows)[40:]))
    predictions = train(study(old, labels)).model.predict(new)
    values, known = arrays(rows, labels)
    chances = reference().fit(values[:40], known[:40]).predict_proba(values[40:])[:, 1]
    performance = judge(labels, predictions, True)
    assert (performance.n, performance.majority_rate) == (40, 0.6)
    assert performance.auc.value == pytest.approx(roc_auc_score(known[40:], chances))
    assert performance.calibration.brier == pytest.approx(np.mean((chances - known[40:]) ** 2), abs=1e-5)
    with pytest.raises(InputError, match="Too few patients"):
        judge(dict(list(labels.items())[:48]), predictions, True)
