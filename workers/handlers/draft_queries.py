"""Holds a trial's stored scans to its imaging protocol as it now stands."""

from trialweb.jobs.models import Job
from trialweb.review.drafts import follow_protocol
from workers.handlers import Progress, StoreResults


def run(job: Job, progress: Progress) -> StoreResults:
    def store_results() -> str:
        follow_protocol(job.trial)
        return ""

    return store_results
