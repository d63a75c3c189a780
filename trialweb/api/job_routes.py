"""/api/v1/trials/{id}/jobs: what is being done."""

from datetime import datetime
from typing import Any

from django.http import HttpRequest
from ninja import Field, Query, Schema, Status

from trialweb.api.access import TRIAL, Access, OfPatient, found, narrowed, private_router
from trialweb.api.paging import Page
from trialweb.jobs import services
from trialweb.jobs.models import Job, State
from trialweb.trials.roles import Right

router = private_router("Jobs")

JOB = TRIAL + "jobs/{int:job_id}"


class JobOut(Schema):
    id: int
    patient: int | None = Field(alias="patient_id")
    kind: str
    title: str
    state: State
    percent: int
    message: str
    retryable: bool
    created_at: datetime
    finished_at: datetime | None


class JobFilters(OfPatient):
    state: State | None = None
    kind: str | None = None


@router.get(TRIAL + "jobs", response=Page[JobOut])
def list_jobs(request: HttpRequest, trial_id: int, query: Query[JobFilters]) -> Any:
    """The newest first."""
    jobs = Access(request, trial_id, limited=True).jobs
    return query.page(narrowed(jobs, patient=query.patient, state=query.state, kind=query.kind))


@router.get(JOB, response=JobOut)
def read_job(request: HttpRequest, trial_id: int, job_id: int) -> Job:
    return found(Access(request, trial_id, limited=True).jobs, job_id)


@router.post(JOB + "/retry", response={202: JobOut})
def retry_job(request: HttpRequest, trial_id: int, job_id: int) -> Any:
    access = Access(request, trial_id, Right.RETRY, limited=True)
    services.retry(access.user, job := found(access.jobs, job_id), in_sight=access.jobs)
    return Status(202, job)
