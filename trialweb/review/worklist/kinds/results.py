"""What workers have not brought up to date."""

from collections.abc import Iterator

from django.db.models import Max

from trialweb.jobs.models import State
from trialweb.predictions.models import TrainedModel
from trialweb.predictions.visibility import visible_predictors
from trialweb.reads.models import Signature
from trialweb.review.worklist.desk import Desk, Item, Link, kind
from trialweb.trials.models import Membership
from trialweb.trials.roles import Right, Role


@kind("stale", "Stale result", lambda member: member.has(Right.TRAIN))
def stale_results(desk: Desk) -> Iterator[Item]:
    """A model that has never been trained has no result to be stale."""
    models = TrainedModel.objects.filter(predictor__trial=desk.trial).order_by()
    trained = dict(models.values_list("predictor").annotate(Max("created_at")))
    for each in visible_predictors(desk.member):
        if each.is_stale and (since := trained.get(each.pk) or each.locked_at):
            owner, state = ("Statistician", "is paused") if each.paused else ("Worker", "will follow")
            link = Link("Resume" if each.paused else "View", "model", (each.number,))
            detail = f"The data has changed since it was made. An update {state}."
            yield Item(str(each), None, since.date(), owner, each.paused, link, detail)


def _freezes_reads(member: Membership) -> bool:
    is_able = member.sees_arm and not member.site_id
    return member.trial.central_review and member.role == Role.STATISTICIAN and is_able


@kind("first-cut", "No data cut", _freezes_reads)
def first_cut(desk: Desk) -> Iterator[Item]:
    signed = Signature.objects.filter(read__patient__trial=desk.trial).order_by("pk")
    since = signed.values_list("created_at", flat=True).first()
    if since and not desk.trial.cuts.exclude(freeze=None).exists():
        detail = "None is frozen yet. A cut keeps the data behind an analysis."
        yield Item("Signed reads", None, since.date(), "Statistician", True, Link("Freeze", "cuts"), detail)


@kind(
    "failed-job",
    "Failed job",
    lambda member: member.has(Right.RETRY) and not member.is_blinded,
    is_urgent=True,
)
def failed_jobs(desk: Desk) -> Iterator[Item]:
    """One whose input was refused has been answered, and would end the same way again."""
    failed = desk.sight.jobs.filter(state=State.FAILED, retryable=True)
    link = Link("Retry", "jobs", suffix="?state=failed")
    for title, patient, at, message in failed.values_list("title", "patient", "finished_at", "message"):
        yield Item(title, desk.subjects.get(patient or 0), at and at.date(), "Anyone", True, link, message)
