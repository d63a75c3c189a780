"""Ask for the simulated ultrasound trial's models, once all its maps are computed."""

from trialweb.demo.breast import request_models
from trialweb.jobs.models import Job
from workers.handlers import Progress, StoreResults


def run(job: Job, progress: Progress) -> StoreResults:
    return lambda: request_models(job)
