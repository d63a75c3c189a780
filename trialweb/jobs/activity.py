"""What open pages poll to learn that their content has changed."""

from dataclasses import dataclass

from django.db.models import Count, Q, Sum

from trialweb.jobs.models import JobQuerySet, State


@dataclass(frozen=True)
class Activity:
    unfinished: int
    failed: int
    # Changes whenever a job moves or clinical data changes.
    stamp: str


def activity(revision: int, jobs: JobQuerySet) -> Activity:
    # Those that are over are most of a trial's jobs, and never move again.
    counts = jobs.filter(state__in=[State.QUEUED, State.RUNNING, State.FAILED]).aggregate(
        waiting=Count("pk", filter=Q(state=State.QUEUED)),
        running=Count("pk", filter=Q(state=State.RUNNING)),
        failed=Count("pk", filter=Q(state=State.FAILED, retryable=True)),
        progress=Sum("progress"),
    )
    newest = jobs.order_by("-pk").values_list("pk", flat=True).first()
    stamp = ":".join(map(str, [revision, *counts.values(), newest]))
    return Activity(counts["waiting"] + counts["running"], counts["failed"], stamp)
