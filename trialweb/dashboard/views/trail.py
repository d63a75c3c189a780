"""The trail from one of a patient's predictions back to its scans or tables."""

from datetime import datetime
from typing import Any

from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404

from trialweb.api.trail import Step, Trail, predictions_of
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.dashboard.patient.predictions import why_none
from trialweb.dashboard.templatetags.display import audit_value, yes_no
from trialweb.predictions.visibility import visible_predictor

VERSIONS_LISTED = 10
LABELS = {"sha256": "SHA-256", "mm": "(mm)", "mm3": "(mm³)", "uid": "UID", "dicom": "DICOM"}
# A longer list of values starts folded.
OPEN_UP_TO = 4


@trial_page("patients")
def trail_page(page: TrialPage, patient_id: int, model_number: int) -> HttpResponse:
    patient, predictor = page.patient(patient_id), visible_predictor(page.membership, model_number)
    made, asked = predictions_of(predictor, patient), page.request.GET.get("prediction")
    if asked and not (asked.isdecimal() and len(asked) < 19):
        raise Http404
    prediction = get_object_or_404(made, pk=asked) if asked else made.first()
    root = Trail(page.membership, patient, prediction).steps() if prediction else None
    return page.render(
        "trials/patient/trail.html",
        patient=patient,
        predictor=predictor,
        prediction=prediction,
        root=root and _shown(root),
        versions=made.values("pk", "created_at", "score", "superseded_at")[:VERSIONS_LISTED],
        reason=why_none(page.membership, predictor, patient),
    )


def _shown(step: Step) -> dict[str, Any]:
    facts = {_label(name): value for name, value in step.facts.items() if value not in (None, "", {})}
    lists = {name: value for name, value in facts.items() if isinstance(value, dict)}
    return {
        "step": step,
        "facts": [(name, _text(value), "SHA" in name) for name, value in facts.items() if name not in lists],
        "lists": [
            (name, [(key, _text(each)) for key, each in values.items()], len(values) <= OPEN_UP_TO)
            for name, values in lists.items()
        ],
        "sources": list(map(_shown, step.sources)),
    }


def _label(name: str) -> str:
    words = " ".join(LABELS.get(word, word) for word in name.split("_"))
    return words[0].upper() + words[1:]


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value.day} {value:%b %Y, %H:%M} UTC"
    return yes_no(value) if isinstance(value, bool) else audit_value(value if value != [] else None)
