"""No recipe finds anything in shuffled labels. benchmarks/shuffles.py is the long version."""

import numpy as np
import pandas as pd
import pytest

from analysis.evaluation.repeated import gain_over_fixed, mean_auc
from analysis.prediction import RECIPES, run_part, train
from analysis.prediction.judging import cross_validated_auc
from benchmarks.shuffles import STAND_INS, read_ispy2, study

PATIENTS, TABLES = 40, 12
SLOW_RECIPES = {"boruta-forest": 5}


@pytest.mark.parametrize("recipe", RECIPES)
def test_noise_gives_an_auc_of_a_half(recipe):
    """One fold of each of many tables, since the folds of one table are not independent."""
    random, aucs = np.random.default_rng(7), []
    labels = pd.Series(np.arange(PATIENTS) % 2 == 0, index=[f"P{n:02}" for n in range(PATIENTS)])
    tables = SLOW_RECIPES.get(recipe, TABLES)
    for _ in range(tables):
        noise = pd.DataFrame(random.normal(size=(PATIENTS, 60)), labels.index)
        noise.columns = [*STAND_INS, *map(str, range(57))]
        folds = run_part(study(recipe, noise, labels), "1-of-26").values()
        aucs.append(cross_validated_auc(labels.to_numpy(), list(folds)))
    # A fold of 4 + 4 has a standard deviation of 0.22, so this is 2.5 standard errors.
    # Choosing features on every patient first gives about 0.8.
    assert np.mean(aucs) == pytest.approx(0.5, abs=2.5 * 0.22 / np.sqrt(tables))


def test_ispy2_shows_its_real_signal(shared_data):
    """Volume change alone has an AUC of 0.71 at twelve weeks."""
    auc = train(study("auto", *read_ispy2(shared_data))).evaluation.performance.auc
    assert auc.low > 0.6
    assert 0.71 < auc.value < 0.85


def noise_study(recipe, random, patients=40, columns=3):
    labels = pd.Series(np.arange(patients) % 2 == 0, index=[f"P{n:02}" for n in range(patients)])
    noise = pd.DataFrame(random.normal(size=(patients, columns)), labels.index)
    return study(recipe, noise.set_axis([*STAND_INS, *map(str, range(columns - 3))], axis=1), labels)


def test_a_useless_model_is_rarely_called_better_than_a_useless_measurement():
    random, wins = np.random.default_rng(3), 0
    for _ in range(60):
        asked = noise_study("delta-fusion", random)
        scores = [each.score for each in train(asked).predictions.values()]
        gain = gain_over_fixed(list(asked.labels.values()), scores, random.normal(size=40).tolist())
        wins += gain.low > 0
    assert wins <= 3


def test_patients_entered_twice_do_not_test_a_model_on_its_own_rows():
    once = noise_study("auto", np.random.default_rng(4), columns=30)
    twice = {
        name: values | {f"{patient} again": value for patient, value in values.items()}
        for name, values in (("rows", once.rows), ("labels", once.labels))
    }
    assert train(once.model_copy(update=twice)).evaluation.performance.auc.value < 0.7


def test_one_imperfect_fold_does_not_drop_the_interval_to_chance():
    assert mean_auc([1.0] * 24 + [0.9375], 5, 200, 200).low > 0.95
