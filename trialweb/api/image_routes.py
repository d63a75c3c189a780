"""/api/v1/trials/{id}/images: a read's images, masks and measurements as a ZIP."""

from django.http import HttpRequest, HttpResponseBase, JsonResponse
from ninja import Schema
from ninja.errors import HttpError

from trialweb.api.access import private_router
from trialweb.api.auth import caller_of
from trialweb.api.contract import answers_with_file
from trialweb.jobs.models import State
from trialweb.reads.exports import ImageExport
from trialweb.trials.models import Patient, Timepoint
from trialweb.trials.roles import Right

router = private_router("Images")


class ProgressOut(Schema):
    state: State
    percent: int


class RefusalOut(Schema):
    detail: str


@router.get(
    "trials/{int:trial_id}/images",
    response={202: ProgressOut, 409: RefusalOut},
    openapi_extra=answers_with_file("application/zip"),
)
def export_images(
    request: HttpRequest, trial_id: int, patient: str, timepoint: str, reader: str = ""
) -> HttpResponseBase:
    """The ZIP of the accepted read, or of `reader`'s. Ask again while the answer is 202."""
    caller = caller_of(request)
    patients = Patient.objects.visible_to(caller.user).filter(trial=caller.trial_for(trial_id, Right.EXPORT))
    visit = Timepoint.objects.filter(patient__in=patients, patient__code=patient, name=timepoint).first()
    if visit is None:
        raise HttpError(404, "This trial has no such patient and timepoint.")
    reads = visit.patient.reads.select_related("reader")
    read = next((each for each in reads if (each.name == reader if reader else each.accepted)), None)
    if read is None:
        raise HttpError(404, f"This patient has no {'read by that reader' if reader else 'accepted read'}.")
    export = ImageExport(read, visit)
    job = export.request()
    if job.state == State.SUCCEEDED:
        return export.download(job)
    if job.state == State.FAILED:
        raise HttpError(409, job.message)
    return JsonResponse(
        {"state": job.state, "percent": job.percent}, status=202, headers={"Retry-After": "2"}
    )
