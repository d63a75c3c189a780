"""What open pages poll to learn that their content has changed."""

from dataclasses import dataclass

from django.db.models import Count, Max, Q, Sum

from trialweb.jobs.models import JobQuerySet, State


@dataclass(frozen=True)
class Activity:
    unfinished: int
    failed: int
    # Changes whenever a job moves or clinical data changes.
    stamp: str


def activity(revision: int, jobs: JobQuerySet) -> Activity:
    counts = jobs.aggregate(
        waiting=Count("pk", filter=Q(state=State.QUEUED)),
        running=Count("pk", filter=Q(state=State.RUNNING)),
        failed=Count("pk", filter=Q(state=State.FAILED, retryable=True)),
        progress=Sum("progress"),
        newest=Max("pk"),
    )
    stamp = ":".join(map(str, [revision, *counts.values()]))
    return Activity(counts["waiting"] + counts["running"], counts["failed"], stamp)
