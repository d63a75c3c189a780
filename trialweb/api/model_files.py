"""A model's downloads, which pages and the API share."""

from django.core.exceptions import PermissionDenied
from django.http import HttpResponse, JsonResponse
from django.utils.http import content_disposition_header

from analysis.errors import InputError
from analysis.prediction import Model
from analysis.prediction.results import FeatureSummary
from trialweb.api.downloads import csv_download, file_name
from trialweb.predictions.cohort import build_cohort
from trialweb.predictions.models import Predictor, TrainedModel
from trialweb.predictions.storing import identifying
from trialweb.provenance import fingerprint
from trialweb.reads.cases import load_cases
from trialweb.trials.models import CURRENT, Membership, Patient


def model_file(membership: Membership, predictor: Predictor) -> HttpResponse:
    model = _own_model(membership, predictor)
    facts = ("outcome_title", "trained_on_simulated", "created_at", "inputs_hash", "settings", "versions")
    body = {
        "design": predictor.choices,
        **{name: getattr(model, name) for name in facts},
        "model": model.parameters,
    }
    headers = {"Content-Disposition": content_disposition_header(True, f"{_file_name(predictor, '')}.json")}
    return JsonResponse(body, headers=headers)


def feature_tests_file(membership: Membership, predictor: Predictor) -> HttpResponse:
    features = _own_model(membership, predictor).evaluation.features
    rows = [each.model_dump() | {"simulated": membership.trial.simulated} for each in features]
    return csv_download(_file_name(predictor, "features"), [*FeatureSummary.model_fields, "simulated"], rows)


def inputs_file(membership: Membership, predictor: Predictor) -> HttpResponse:
    """Each patient's row from the current data."""
    trial = membership.trial
    patients = Patient.objects.visible_to(membership.user).filter(trial=trial)
    rows = build_cohort(load_cases(trial, patients), predictor.design).rows
    scored = dict(predictor.predictions.filter(CURRENT).values_list("patient", "inputs_hash"))
    model = predictor.model and Model.from_stored(predictor.model.parameters)
    own = ["patient", "label", "as_scored", "simulated"]
    names = list(dict.fromkeys(name for row in rows for name in row.values))
    headings = {name: f"input:{name}" if name in own or name.startswith("input:") else name for name in names}
    lines = (
        dict.fromkeys(headings.values())
        | {headings[name]: value for name, value in row.values.items()}
        | {
            "patient": row.case.patient.code,
            "label": row.label,
            "as_scored": bool(
                model and scored.get(row.case.patient.pk) == fingerprint(identifying(model, row.values))
            ),
            "simulated": trial.simulated,
        }
        for row in rows
    )
    return csv_download(_file_name(predictor, "inputs"), [*own, *headings.values()], lines)


def _own_model(membership: Membership, predictor: Predictor) -> TrainedModel:
    if membership.site_id:
        raise PermissionDenied("A model holds what it learnt from every site, and you are a member of one.")
    if predictor.model is None or predictor.is_from_another_trial:
        raise InputError("Only a model that has been trained in this trial can be downloaded.")
    return predictor.model


def _file_name(predictor: Predictor, content: str) -> str:
    return file_name(predictor.trial, f"{predictor} {content}")
