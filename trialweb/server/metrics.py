"""The queues, for Prometheus. They are read from the database, so every web server gives the same answer."""

from collections.abc import Iterator

from django.conf import settings
from django.contrib.auth.decorators import login_not_required
from django.db import DatabaseError
from django.db.models import Count, Min, Q
from django.http import Http404, HttpRequest, HttpResponse
from django.utils import timezone
from django.utils.crypto import constant_time_compare
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from trialweb.jobs.models import Job, State

QUEUED, FAILED = Q(state=State.QUEUED), Q(state=State.FAILED)
READY = Q(pk__in=Job.objects.ready().values("pk"))
COUNTS = {
    "queue_depth": ("Jobs that lack only a worker.", READY),
    "jobs_waiting": ("Jobs that wait for another job.", QUEUED & ~READY),
    "jobs_running": ("Jobs that a worker holds.", Q(state=State.RUNNING)),
    "jobs_succeeded": ("Jobs that are done.", Q(state=State.SUCCEEDED)),
    "jobs_failed": ("Jobs that crashed or lost their worker, until retried.", FAILED & Q(retryable=True)),
    "jobs_refused": ("Jobs whose input was refused.", FAILED & Q(retryable=False)),
}
AGE = "queue_age_seconds"
MEANINGS = {name: meaning for name, (meaning, _) in COUNTS.items()}
MEANINGS[AGE] = "The longest that a ready job has waited for a worker."


class Queues(Collector):
    def collect(self) -> Iterator[GaugeMetricFamily]:
        counts = {name: Count("pk", filter=which) for name, (_, which) in COUNTS.items()}
        groups = Job.objects.order_by("queue", "kind").values("queue", "kind")
        rows = [dict(row) for row in groups.annotate(oldest=Min("ready_at", filter=QUEUED), **counts)]
        now = timezone.now()
        for row in rows:
            row[AGE] = (now - (row["oldest"] or now)).total_seconds()
        for name, meaning in MEANINGS.items():
            family = GaugeMetricFamily(f"trialweb_{name}", meaning, labels=["queue", "kind"])
            for row in rows:
                family.add_metric([row["queue"], row["kind"]], row[name])
            yield family


@login_not_required
def metrics(request: HttpRequest) -> HttpResponse:
    if not settings.METRICS_TOKEN:
        raise Http404
    if not constant_time_compare(
        request.headers.get("Authorization", ""), f"Bearer {settings.METRICS_TOKEN}"
    ):
        return HttpResponse(status=401, headers={"WWW-Authenticate": "Bearer"})
    try:
        return HttpResponse(generate_latest(Queues()), content_type=CONTENT_TYPE_PLAIN_0_0_4)
    except DatabaseError:
        return HttpResponse(status=503)
