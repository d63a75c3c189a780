"""Background work."""

from dataclasses import asdict

from django.db.models import Case, Count, When
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.http import require_POST

from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.jobs import services
from trialweb.jobs.models import State
from trialweb.predictions.refresh import REFRESH
from trialweb.trials.roles import Right

# What needs attention comes first.
URGENCY = Case(
    When(state=State.RUNNING, then=0),
    When(state=State.FAILED, retryable=True, then=1),
    When(state=State.QUEUED, then=2),
    default=3,
)


@trial_page("jobs", limited=True)
def job_list(page: TrialPage) -> HttpResponse:
    state = page.request.GET.get("state")
    # This check follows every change, and would bury the work that somebody asked for.
    listed = page.jobs.exclude(kind=REFRESH.name, state=State.SUCCEEDED)
    jobs = listed.filter(state=state) if state in State.values else listed
    counts = dict(listed.order_by().values_list("state").annotate(Count("pk")))
    return page.render(
        "jobs/list.html",
        shown=page.paginate(jobs.select_related("patient").order_by(URGENCY, "-id")),
        states=[(value, label, counts.get(value, 0)) for value, label in State.choices],
        state=state,
        queue_age=round(page.jobs.queue_age()),
        total=sum(counts.values()),
    )


@require_POST
@trial_page("jobs", Right.RETRY, limited=True)
def retry(page: TrialPage, job_id: int) -> HttpResponse:
    job = get_object_or_404(page.jobs, pk=job_id)
    return page.act(
        lambda: services.retry(page.user, job, in_sight=page.jobs),
        done="The job is queued again.",
        then=page.url("jobs"),
    )


@trial_page(limited=True)
def poll(page: TrialPage) -> HttpResponse:
    return JsonResponse(asdict(page.sight.activity()))
