"""The trail behind a patient's prediction, for programs."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Schema
from ninja.errors import HttpError

from trialweb.api.access import private_router
from trialweb.api.auth import caller_of
from trialweb.api.model_routes import find_model
from trialweb.api.trail import Step, Trail, predictions_of
from trialweb.trials.models import Patient

router = private_router("Models")


class StepOut(Schema):
    kind: str
    id: int
    title: str
    url: str | None
    facts: dict[str, Any]
    replaced_at: datetime | None
    caution: str
    is_current: bool
    sources: list["StepOut"]


@router.get("trials/{int:trial_id}/models/{int:number}/trail", response=StepOut)
def read_trail(
    request: HttpRequest, trial_id: int, number: int, patient: str, prediction: int | None = None
) -> Step:
    """From a prediction back to its model, masks, scans and files.

    `patient` is a code. The latest prediction is traced, unless `prediction` is the id of an earlier one.
    """
    caller = caller_of(request)
    membership = caller.membership_for(trial_id)
    whose = Patient.objects.visible_to(caller.user).filter(trial=trial_id, code=patient).first()
    if whose is None:
        raise HttpError(404, "This trial has no such patient that is open to you.")
    made = predictions_of(find_model(membership, number), whose)
    found = (made if prediction is None else made.filter(pk=prediction)).first()
    if found is None:
        raise HttpError(404, "This model has no such prediction for the patient.")
    return Trail(membership, whose, found).steps()
