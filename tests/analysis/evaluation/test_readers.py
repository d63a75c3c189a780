import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import cohen_kappa_score
from statsmodels.stats import inter_rater

from analysis.errors import InputError
from analysis.evaluation.readers import Kappa, cohen_kappa, discordance, fleiss_kappa

CALL = st.integers(0, 3)


@given(st.lists(st.tuples(CALL, CALL), min_size=1, max_size=30), st.booleans())
def test_cohens_kappa_is_scikit_learns(pairs, weighted):
    found = cohen_kappa(pairs, range(4) if weighted else None)
    if np.ptp(pairs) == 0:
        assert found is None
        return
    options = {"labels": range(4), "weights": "linear" if weighted else None}
    assert found.value == pytest.approx(cohen_kappa_score(*zip(*pairs, strict=True), **options))
    assert found.low is None or -1 <= found.low <= found.value <= found.high <= 1


@given(st.lists(st.tuples(CALL, CALL, CALL), min_size=1, max_size=30).filter(np.ptp))
def test_fleiss_kappa_is_statsmodels(ratings):
    expected = inter_rater.fleiss_kappa(inter_rater.aggregate_raters(np.array(ratings))[0])
    assert fleiss_kappa(ratings).value == pytest.approx(expected)


def test_the_limits_of_fleiss_kappa_hold_the_truth_about_19_times_in_20():
    """A reader copies the true call with a chance of 0.7, or else guesses, so kappa is 0.49."""
    noise, held = np.random.default_rng(0), 0
    for _ in range(300):
        truth, guesses = noise.integers(4, size=(90, 1)), noise.integers(4, size=(90, 3))
        found = fleiss_kappa(np.where(noise.random((90, 3)) < 0.7, truth, guesses).tolist())
        held += found.low <= 0.49 <= found.high
    assert 0.91 <= held / 300 <= 0.98


def test_perfect_agreement_is_not_given_as_certain():
    calls = [("PR", "PR"), ("PD", "PD"), ("PD", "PD")]
    assert cohen_kappa(calls) == fleiss_kappa(calls) == Kappa(1, None, None, 3)


def test_a_call_off_the_scale_has_no_weight():
    calls = [("PR", "PR"), ("PD", "PD"), ("PD", "NE")]
    assert (cohen_kappa(calls).n, cohen_kappa(calls, ("PR", "PD")).n) == (3, 2)


def test_fleiss_kappa_refuses_uneven_panels():
    with pytest.raises(InputError, match="same number of readers"):
        fleiss_kappa([("PR", "PR"), ("PD", "PD", "SD")])


def test_early_and_late_discrepancy():
    counts = {(None, None): 7, (2, 2): 6, (1, 2): 5, (3, 2): 4, (0, None): 3, (None, 0): 2}
    found = discordance(pair for pair, count in counts.items() for _ in range(count))
    shares = [(each.count, each.total) for each in (found.rate, found.early, found.late)]
    assert shares == [(14, 27), (8, 18), (6, 14)]
