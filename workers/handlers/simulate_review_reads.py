"""Read and sign one patient of the simulated central review, as both of its readers."""

from trialweb.demo.review import read
from trialweb.demo.stories import STORIES
from trialweb.jobs.models import Job
from workers.handlers import Progress, StoreResults


def run(job: Job, progress: Progress) -> StoreResults:
    patient = job.patient
    assert patient
    return lambda: read(patient, STORIES[job.arguments["index"]])
