"""Asking for models, sharing their training between workers, cancelling, locking and validating."""

import pytest
from django.core.exceptions import PermissionDenied
from django.http import Http404
from sklearn.metrics import roc_auc_score

from analysis.errors import InputError
from analysis.prediction import train
from tests.web.boxes import box, scanned, segmented
from tests.web.cast import run_jobs, settle
from tests.web.tabular import enrol, put_features
from trialweb.audit.models import AuditEntry
from trialweb.jobs import leases
from trialweb.jobs.models import Job
from trialweb.predictions import services
from trialweb.predictions.choices import suggested_design
from trialweb.predictions.cohort import build_cohort
from trialweb.predictions.design import Design
from trialweb.predictions.models import Predictor, Run, TrainedModel
from trialweb.predictions.refresh import statuses
from trialweb.reads.cases import load_cases
from trialweb.reads.extraction import request_features
from trialweb.trials.models import CURRENT, Trial
from trialweb.trials.patients import set_covariates
from trialweb.trials.services import add_member
from workers.runner import run_job

QUICK = Design.of("lasso-signature", features="imported", outcome="progression-free")


@pytest.fixture
def patients(cast):
    return enrol(cast.coordinator, cast.trial, 32)


def fresh(predictor):
    return Predictor.objects.get(pk=predictor.pk)


def state(predictor):
    return statuses([fresh(predictor)])[predictor.pk].state


def scores(predictor):
    return dict(predictor.predictions.filter(CURRENT).values_list("patient__code", "score"))


def trained(cast, design=QUICK):
    predictor = services.request_training(cast.statistician, cast.trial, design)
    settle()
    return fresh(predictor)


def locked(cast):
    predictor = trained(cast)
    services.lock_model(cast.statistician, predictor, predictor.model.pk)
    settle()
    return fresh(predictor)


def started(cast, design):
    predictor = services.request_training(cast.statistician, cast.trial, design)
    run_job(Job.objects.ready().get().pk)
    return predictor


def test_parts_done_in_any_order_give_the_result_of_one_process(cast, patients):
    design = QUICK.model_copy(update={"permutations": 19})
    predictor = started(cast, design)
    shares = list(Job.objects.ready().order_by("-id"))
    assert len(shares) > 1
    for job in shares:
        run_job(job.pk)
    assert state(predictor) == "training"
    run_jobs()
    alone = train(build_cohort(load_cases(cast.trial, cast.trial.patients.all()), design).study)
    assert scores(predictor) == pytest.approx({code: each.score for code, each in alone.predictions.items()})
    assert fresh(predictor).model.evaluation.permutation == alone.evaluation.permutation
    assert (state(predictor), Run.objects.count()) == ("current", 0)


def test_a_cancelled_training_stores_nothing_and_stays_off_until_resumed(cast, patients):
    predictor = started(cast, QUICK)
    held = leases.claim(Job.objects.ready().first().pk)
    services.cancel_training(cast.statistician, predictor)
    assert not leases.renew(held, 0.5, "")
    leases.succeed(held, lambda: pytest.fail("A cancelled job stored its result."))
    put_features(patients[0], {"signal": 1.5})
    settle()
    assert (state(predictor), TrainedModel.objects.count()) == ("cancelled", 0)
    services.resume_training(cast.statistician, predictor)
    settle()
    assert (state(predictor), len(scores(predictor))) == ("current", 32)


def test_data_that_changes_during_training_is_trained_on_next(cast, patients):
    predictor = started(cast, QUICK)
    enrol(cast.coordinator, cast.trial, 2, prefix="N", seed=1)
    run_jobs()
    assert (len(scores(predictor)), state(predictor)) == (32, "waiting")
    settle()
    assert (len(scores(predictor)), state(predictor)) == (34, "current")


def test_a_failed_training_shows_and_starts_again_with_new_data(cast, patients):
    predictor = started(cast, QUICK)
    leases.fail(leases.claim(Job.objects.ready().first().pk), "Out of memory.", retryable=True)
    settle()
    assert state(predictor) == "failed"
    enrol(cast.coordinator, cast.trial, 1, prefix="N", seed=1)
    settle()
    assert state(predictor) == "current"


def test_asking_twice_gives_one_model(cast, patients):
    assert trained(cast).pk == trained(cast).pk
    assert TrainedModel.objects.count() == 1


def test_a_locked_model_scores_new_patients_and_never_learns_from_them(cast, patients):
    predictor = locked(cast)
    model, before = predictor.model, scores(predictor)
    new = enrol(cast.coordinator, cast.trial, 14, prefix="N", seed=5)
    settle()
    after, predictor = scores(predictor), fresh(predictor)
    assert (predictor.model, TrainedModel.objects.count()) == (model, 1)
    assert {code: after[code] for code in before} == before
    expected = roc_auc_score([number % 2 == 0 for number in range(14)], [after[each.code] for each in new])
    assert (predictor.validation.n, predictor.validation.auc.value) == (14, pytest.approx(expected))
    assert predictor.predictions.count() == 32 + 14


def test_a_locked_model_will_not_score_a_patient_it_was_trained_on(cast, patients):
    predictor = locked(cast)
    before, own = scores(predictor), patients[0].imported_features.get().values
    put_features(patients[0], own | {"signal": 9.5})
    (twin,) = enrol(cast.coordinator, cast.trial, 1, prefix="N", seed=5)
    put_features(twin, patients[1].imported_features.get().values | {"added later": 1.0})
    put_features(patients[2], patients[2].imported_features.get().values | {"added later": 2.0})
    settle()
    reasons = fresh(predictor).left_out
    assert "since changed" in reasons[str(patients[0].pk)]
    assert "identical" in reasons[str(twin.pk)]
    assert scores(predictor).keys() == before.keys() - {"P00"}
    put_features(patients[0], own)
    settle()
    assert scores(predictor) == before


def test_a_locked_model_says_when_its_inputs_are_blank_far_out_or_changed(cast, patients):
    predictor = locked(cast)
    blank, far, changed = enrol(cast.coordinator, cast.trial, 3, prefix="N", seed=5)
    put_features(blank, dict.fromkeys(blank.imported_features.get().values) | {"other": 1.0})
    put_features(far, far.imported_features.get().values | {"signal": 33_000.0})
    settle()
    assert "is blank" in fresh(predictor).left_out[str(blank.pk)]
    assert "check the unit: signal" in predictor.predictions.get(patient=far).why
    assert "were changed" not in " ".join(fresh(predictor).cautions)
    put_features(changed, changed.imported_features.get().values | {"signal": 0.25})
    Trial.objects.filter(pk=cast.trial.pk).update(
        pfs_criteria="irRECIST", protocol_choices={"origin": "randomisation"}
    )
    settle()
    cautions = " ".join(fresh(predictor).cautions)
    assert "inputs of 1 patients in the validation were changed" in cautions
    assert "This trial now uses irRECIST" in cautions
    assert "counted from randomisation" in cautions


def test_a_locked_models_prediction_follows_an_input_that_leaves_its_score_alone(cast, patients):
    predictor = trained(
        cast, Design.of("forward-knn", features="none", covariates=["age"], outcome=QUICK.outcome)
    )
    services.lock_model(cast.statistician, predictor, predictor.model.pk)
    (new,) = enrol(cast.coordinator, cast.trial, 1, prefix="N")
    found = []
    for age in (90.0, 95.0):
        set_covariates(cast.coordinator, new, {"age": age})
        settle()
        found.append(predictor.predictions.get(CURRENT, patient=new))
    assert found[0].score == found[1].score
    assert [each.inputs for each in found] == [{"age": 90}, {"age": 95}]


def test_asking_again_after_a_failure_starts_afresh(cast, patients):
    predictor = services.request_training(cast.statistician, cast.trial, QUICK)
    leases.fail(leases.claim(Job.objects.ready().get().pk), "Out of memory.", retryable=True)
    assert state(predictor) == "failed"
    assert state(trained(cast)) == "current"


def test_only_the_model_that_was_looked_at_is_locked(cast, patients):
    predictor = trained(cast)
    seen = predictor.model.pk
    enrol(cast.coordinator, cast.trial, 1, prefix="N", seed=1)
    with pytest.raises(InputError, match="data has changed"):
        services.lock_model(cast.statistician, predictor, seen)
    settle()
    with pytest.raises(InputError, match="trained again"):
        services.lock_model(cast.statistician, predictor, seen)


def test_a_locked_model_is_validated_on_another_trial_by_a_member_of_both(cast, patients):
    source = locked(cast)
    enrol(cast.outsider, cast.other_trial, 12, seed=9)
    with pytest.raises(Http404):
        services.validate_on(cast.outsider, source, cast.other_trial)
    with pytest.raises(Http404):
        services.validate_on(cast.statistician, source, cast.other_trial)
    add_member(cast.outsider, cast.other_trial, cast.statistician, role="statistician")
    there = services.validate_on(cast.statistician, source, cast.other_trial)
    settle()
    assert (fresh(there).validation.n, fresh(there).model) == (12, source.model)
    assert fresh(there).validation.auc.value > 0.8
    assert len(scores(source)) == 32
    assert AuditEntry.objects.get(action="model sent for validation").trial_id == cast.trial.pk

    Trial.objects.filter(pk=cast.other_trial.pk).update(protocol_choices={"landmark_days": 120}, revision=999)
    settle()
    assert "this trial's outcome is “Progression-free at 120 days”" in fresh(there).problem
    assert (scores(there), fresh(there).validation) == ({}, None)


def test_a_model_of_simulated_data_is_refused_in_a_real_trial(cast, patients):
    Trial.objects.filter(pk=cast.trial.pk).update(simulated=True)
    add_member(cast.outsider, cast.other_trial, cast.statistician, role="statistician")
    with pytest.raises(InputError, match="simulated data cannot be used"):
        services.validate_on(cast.statistician, locked(cast), cast.other_trial)


def test_a_member_of_one_site_may_not_train_on_every_site(cast, patients):
    with pytest.raises(PermissionDenied, match="every site"):
        services.request_training(cast.member("north", "statistician", "North"), cast.trial, QUICK)


def test_a_trial_without_images_is_offered_its_imported_features(cast, patients):
    design = suggested_design(cast.trial, "boruta-forest")
    assert (design.features, design.visit, design.outcome) == ("imported", "baseline", "tace-susceptible")


def test_running_every_recipe_says_which_cannot_answer(cast, patients):
    design = Design.of("auto", features="imported", covariates=["stage"])
    predictors, refused = services.request_leaderboard(cast.statistician, cast.trial, design)
    assert refused.keys() == {"delta-fusion", "delta-tree", "size-change"}
    assert {each.design.question for each in predictors} == {design.question}
    assert {(each.design.features, each.design.covariates) for each in predictors} == {
        ("imported", ("stage",))
    }


def test_a_locked_model_scores_without_the_sweep_once_the_last_features_are_in(cast, patients):
    predictor, scan = locked(cast), scanned(cast)
    mask = segmented(cast.reader, scan, box(12))
    request_features(mask)
    assert fresh(predictor).is_stale
    run_jobs()
    assert not fresh(predictor).is_stale
