"""/api/v1/trials/{id}/models: the model pages' steps, for programs."""

from dataclasses import asdict
from typing import Any

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse
from ninja import Query, Schema, Status
from ninja.errors import HttpError
from pydantic import ConfigDict

from trialweb.api import model_files
from trialweb.api.access import private_router
from trialweb.api.auth import caller_of
from trialweb.api.contract import answers_with_file
from trialweb.api.inputs import Id, In
from trialweb.api.paging import Page, Paging
from trialweb.predictions import services
from trialweb.predictions.choices import suggested_design
from trialweb.predictions.leaderboard import Standing, leaderboards
from trialweb.predictions.models import Predictor
from trialweb.predictions.refresh import statuses
from trialweb.predictions.visibility import visible_predictor, visible_predictors, visible_problem
from trialweb.trials.models import Membership, Patient
from trialweb.trials.roles import Right

router = private_router("Models")

ALL = "trials/{int:trial_id}/models"
ONE = ALL + "/{int:number}"
BOARDS = "trials/{int:trial_id}/leaderboards"

Json = dict[str, Any]


class DesignIn(Schema):
    """The recipe's own choices fill in what is left out."""

    model_config = ConfigDict(extra="forbid")

    recipe: str = "auto"
    variant: str | None = None
    outcome: str | None = None
    visit: str | None = None
    features: str | None = None
    scanner: str | None = None
    inputs: str | None = None
    combine: str | None = None
    columns: list[str] | None = None
    except_columns: list[str] | None = None
    covariates: list[str] | None = None
    subgroup: list[Json] | None = None
    phase: str | None = None
    masks: str | None = None
    harmonise: str | None = None
    scheme: str | None = None
    permutations: int | None = None
    select_first: bool | None = None


class WeeklyIn(Schema):
    """Without a scanner, the one that has recorded most patients."""

    model_config = ConfigDict(extra="forbid")

    scanner: str = ""


class LockIn(In):
    model_id: Id


class ValidationIn(In):
    trial: Id


@router.get(ALL, response=Page[Json])
def list_models(request: HttpRequest, trial_id: int, query: Query[Paging]) -> Json:
    membership = _reading(request, trial_id)
    page = query.page(visible_predictors(membership))
    return page | {"items": _summaries(membership, page["items"])}


@router.post(ALL, response={202: Json})
def train_model(request: HttpRequest, trial_id: int, choices: DesignIn) -> Any:
    """Keep a model of this design trained. Asking twice gives the same model."""
    membership = _training(request, trial_id)
    design = suggested_design(membership.trial, **choices.dict())
    return _accepted(membership, services.request_training(membership.user, membership.trial, design))


@router.get(BOARDS, response=Json)
def read_leaderboards(request: HttpRequest, trial_id: int) -> Json:
    """One for each outcome, visit and cohort."""
    membership = _reading(request, trial_id)
    if membership.site_id:
        raise PermissionDenied("Leaderboards cover every site, and you are a member of one.")
    items = [
        board.first.design.model_dump(mode="json", include={"outcome", "visit", "subgroup"})
        | {"tried": board.tried, "verdict": board.verdict, "standings": list(map(_standing, board.standings))}
        for board in leaderboards(membership.trial)
    ]
    return {"count": len(items), "items": items, "simulated": membership.trial.simulated}


@router.post(BOARDS, response={202: Json})
def run_all_recipes(request: HttpRequest, trial_id: int, choices: DesignIn) -> Any:
    """Every recipe on the design's question. `refused` says why any cannot run."""
    membership = _training(request, trial_id)
    design = suggested_design(membership.trial, **choices.dict())
    predictors, refused = services.request_leaderboard(membership.user, membership.trial, design)
    return Status(202, {"items": _summaries(membership, predictors), "refused": refused})


@router.post("trials/{int:trial_id}/weekly-models", response={202: Json})
def train_weekly_models(request: HttpRequest, trial_id: int, choices: WeeklyIn) -> Any:
    """The three forward-selection recipes at each ultrasound follow-up. `refused` is by visit."""
    membership = _training(request, trial_id)
    predictors, refused = services.request_weekly_models(membership.user, membership.trial, choices.scanner)
    return Status(202, {"items": _summaries(membership, predictors), "refused": refused})


@router.get(ONE, response=Json)
def read_model(request: HttpRequest, trial_id: int, number: int) -> Json:
    """`state` is waiting, training, current, locked, cancelled, failed or refused."""
    membership = _reading(request, trial_id)
    predictor = find_model(membership, number)
    codes = Patient.objects.visible_to(membership.user).filter(trial=trial_id).values_list("pk", "code")
    body = _summaries(membership, [predictor])[0] | {
        name: {code: reasons[str(pk)] for pk, code in codes if str(pk) in reasons}
        for name, reasons in (("left_out", predictor.left_out), ("unknown_outcome", predictor.unlabelled))
    }
    if membership.site_id:
        return body
    own = None if predictor.is_from_another_trial else predictor.model
    return body | {
        "cautions": predictor.cautions,
        "evaluation": own.results if own else None,
        "validation": predictor.validated,
        "validation_problem": predictor.validation_problem,
    }


@router.post(ONE + "/cancel", response={202: Json})
def cancel_model(request: HttpRequest, trial_id: int, number: int) -> Any:
    membership = _training(request, trial_id)
    services.cancel_training(membership.user, predictor := find_model(membership, number))
    return _accepted(membership, predictor)


@router.post(ONE + "/resume", response={202: Json})
def resume_model(request: HttpRequest, trial_id: int, number: int) -> Any:
    membership = _training(request, trial_id)
    services.resume_training(membership.user, predictor := find_model(membership, number))
    return _accepted(membership, predictor)


@router.post(ONE + "/lock", response={202: Json})
def lock_model(request: HttpRequest, trial_id: int, number: int, seen: LockIn) -> Any:
    """For good. `model_id` is that of the trained model which you looked at."""
    membership = _training(request, trial_id)
    services.lock_model(membership.user, predictor := find_model(membership, number), seen.model_id)
    return _accepted(membership, predictor)


@router.post(ONE + "/validate", response={202: Json})
def validate_model(request: HttpRequest, trial_id: int, number: int, on: ValidationIn) -> Any:
    """Apply a locked model to another trial. That opens two trials, so no token can do it."""
    source = find_model(_reading(request, trial_id), number)
    caller_of(request).require_browser("A token opens one trial, and this needs two.")
    membership = _training(request, on.trial)
    return _accepted(membership, services.validate_on(membership.user, source, membership.trial))


@router.delete(ONE, response={204: None})
def remove_model(request: HttpRequest, trial_id: int, number: int) -> Any:
    membership = _training(request, trial_id)
    services.remove_predictor(membership.user, find_model(membership, number))
    return Status(204, None)


@router.get(ONE + "/model.json", response=Json)
def download_model(request: HttpRequest, trial_id: int, number: int) -> HttpResponse:
    membership = caller_of(request).membership_for(trial_id, Right.EXPORT)
    return model_files.model_file(membership, find_model(membership, number))


@router.get(ONE + "/features.csv", openapi_extra=answers_with_file("text/csv"))
def download_feature_tests(request: HttpRequest, trial_id: int, number: int) -> HttpResponse:
    membership = caller_of(request).membership_for(trial_id, Right.EXPORT)
    return model_files.feature_tests_file(membership, find_model(membership, number))


@router.get(ONE + "/inputs.csv", openapi_extra=answers_with_file("text/csv"))
def download_inputs(request: HttpRequest, trial_id: int, number: int) -> HttpResponse:
    membership = caller_of(request).membership_for(trial_id, Right.EXPORT)
    return model_files.inputs_file(membership, find_model(membership, number))


def _reading(request: HttpRequest, trial_id: int) -> Membership:
    return caller_of(request).membership_for(trial_id)


def _training(request: HttpRequest, trial_id: int) -> Membership:
    return caller_of(request).membership_for(trial_id, Right.TRAIN)


def find_model(membership: Membership, number: int) -> Predictor:
    try:
        return visible_predictor(membership, number)
    except Http404:
        raise HttpError(404, "This trial has no model with that number.") from None


def _accepted(membership: Membership, predictor: Predictor) -> Any:
    return Status(202, _summaries(membership, [Predictor.objects.get(pk=predictor.pk)])[0])


def _summaries(membership: Membership, predictors: list[Predictor]) -> list[Json]:
    states = statuses(predictors)
    return [
        {
            "trial": each.trial_id,
            "number": each.number,
            "design": each.choices,
            "state": states[each.pk].state,
            "percent": states[each.pk].percent,
            "message": visible_problem(membership, states[each.pk].message),
            "stale": each.is_stale,
            "concurrent": each.design.is_concurrent,
            "locked_at": each.locked_at,
            "from_another_trial": each.is_from_another_trial,
            "model_id": each.model.pk if each.model else None,
            "trained_on_simulated": each.model.trained_on_simulated if each.model else None,
        }
        for each in predictors
    ]


def _standing(standing: Standing) -> Json:
    predictor, model = standing.predictor, standing.model
    return {
        "number": predictor.number,
        **predictor.design.model_dump(include={"recipe", "variant"}),
        "stale": predictor.is_stale,
        **{name: getattr(model, name, None) for name in ("patients", "auc", "auc_low", "auc_high")},
        "gain": asdict(standing.gain) if standing.gain else None,
        "shared": standing.shared,
        "corrected_p": standing.corrected_p,
    }
