"""A cut's predictions rest on nothing after its cut-off, and are never stale."""

from datetime import UTC, datetime

import pytest

from tests.web.cast import COHORT, settle, trained_cast
from tests.web.test_cuts import amend, frozen, rows
from trialweb.cuts.manifest import Manifest
from trialweb.cuts.refitting import LOCKED, REFITTED, STORED
from trialweb.predictions.models import TrainedModel
from trialweb.predictions.services import lock_model
from trialweb.reads.models import Lesion
from trialweb.trials.models import CURRENT


@pytest.fixture(scope="module")
def cast(django_db_setup, django_db_blocker):
    with trained_cast(django_db_blocker) as cast:
        cast.trial.predictors.exclude(choices__recipe="size-change").update(removed=True)
        yield cast


@pytest.fixture
def predictor(cast):
    return cast.trial.predictors.in_use().get()


def note(cut):
    return Manifest.read(cut.freeze.manifest).models[0]["note"]


def scores(cut):
    return {each["patient"]: each["score"] for each in rows(cut, "predictions")}


def live_scores(predictor):
    return dict(predictor.predictions.filter(CURRENT).values_list("patient__code", "score"))


def test_a_current_model_is_frozen_as_it_is(cast, predictor):
    cut = frozen(cast)
    assert (note(cut), scores(cut)) == (STORED, live_scores(predictor))


def test_a_stale_model_is_trained_on_the_cuts_data(cast, predictor):
    stale = live_scores(predictor)
    amend(cast, Lesion.objects.get(read__patient__code="C00"), 56, 39, "Wrong lesion")
    cut = frozen(cast)
    assert live_scores(predictor) == stale
    settle()
    assert (note(cut), scores(cut)) == (REFITTED, live_scores(predictor))
    assert scores(cut) != stale
    assert not any(each["stale"] for each in rows(cut, "predictions"))


def test_outcomes_after_the_cut_off_reach_neither_scores_nor_performance(cast, predictor):
    cut = frozen(cast, 250)
    unknown = {
        f"C{number:02}"
        for number, (_, last, progressed) in enumerate(COHORT)
        if last > 250 or (last < 183 and not progressed)
    }
    assert {each["patient"] for each in rows(cut, "predictions") if not each["out_of_fold"]} == unknown
    assert (note(cut), rows(cut, "accuracy")[0]["n"]) == (REFITTED, len(COHORT) - len(unknown))
    assert scores(cut) != live_scores(predictor)


def test_a_model_that_cannot_be_trained_by_then_is_left_out(cast):
    cut = frozen(cast, 100)
    assert note(cut).startswith("Left out.")
    assert rows(cut, "predictions") == rows(cut, "accuracy") == []


def test_a_locked_model_is_kept_only_if_it_is_current_and_older_than_the_cut_off(cast, predictor):
    lock_model(cast.statistician, predictor, predictor.model.pk)
    settle()
    late = frozen(cast, 250)
    assert ("outcomes after the cut-off" in note(late), scores(late)) == (True, {})
    TrainedModel._base_manager.update(created_at=datetime(2024, 1, 1, tzinfo=UTC))
    assert (note(cut := frozen(cast, 250)), scores(cut)) == (LOCKED, live_scores(predictor))
    assert scores(frozen(cast, 55)) == {}
    amend(cast, Lesion.objects.get(read__patient__code="C00"), 56, 39, "Wrong lesion")
    assert "yet to be applied" in note(frozen(cast))
