"""Derive what a large trial's pages will need, before anyone opens them."""

from importlib import import_module

from django.conf import settings

from trialweb.jobs.models import Job
from trialweb.reads.digests import DIGESTS, PATIENTS_AT_ONCE, derive, lacking_digests
from workers.handlers import Progress, StoreResults


def run(job: Job, progress: Progress) -> StoreResults:
    # Digests are declared beside the pages and tables that read them.
    import_module(settings.ROOT_URLCONF)
    wanted = {each.sees_arm for each in job.trial.memberships.all() if not each.is_limited}
    for done, with_arms in enumerate(wanted):
        trial = job.trial.as_seen(with_arms=with_arms)
        patients = list(lacking_digests(trial).values_list("pk", flat=True))
        for start in range(0, len(patients), PATIENTS_AT_ONCE):
            share = (done + start / len(patients)) / len(wanted)
            progress(share, f"Patient {start + 1:,} of {len(patients):,}")
            derive(trial, patients[start : start + PATIENTS_AT_ONCE], list(DIGESTS.values()))
    return lambda: ""
