"""The trail behind a patient's prediction, for programs."""

from datetime import datetime
from typing import Any

from django.http import Http404, HttpRequest
from django.shortcuts import get_object_or_404
from ninja import Router, Schema

from trialweb.api.auth import caller_of
from trialweb.api.trail import Step, Trail, predictions_of
from trialweb.predictions.visibility import visible_predictor
from trialweb.trials.models import Patient

router = Router(tags=["Models"])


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
    whose = get_object_or_404(Patient.objects.visible_to(caller.user), trial=trial_id, code=patient)
    made = predictions_of(visible_predictor(membership, number), whose)
    found = (made if prediction is None else made.filter(pk=prediction)).first()
    if found is None:
        raise Http404
    return Trail(membership, whose, found).steps()
