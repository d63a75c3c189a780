"""Asking for cuts and comparisons, and who may see them."""

from datetime import date

from django.core.exceptions import PermissionDenied
from django.db.models import Max, QuerySet
from django.utils import timezone

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.cuts.models import Comparison, Cut
from trialweb.cuts.source import OBSTACLES
from trialweb.jobs.models import Job, Queue
from trialweb.jobs.services import JobKind
from trialweb.reads.digests import Live
from trialweb.trials.changes import check_fields, membership_of, require, require_arm, user_change
from trialweb.trials.models import Membership, Trial
from trialweb.trials.roles import Right

FREEZE = JobKind("freeze_cut", Queue.LONG)
COMPARE = JobKind("compare_cuts", Queue.LONG)


def visible_cuts(membership: Membership) -> QuerySet[Cut]:
    require(membership, Right.EXPORT)
    if membership.site_id:
        raise PermissionDenied("A cut holds every site's patients, and you are limited to one site.")
    require_arm(membership, "A cut's files are frozen with each patient's arm in them")
    return Cut.objects.filter(trial=membership.trial).select_related("author", "job", "freeze__previous")


def request_cut(actor: User, trial: Trial, *, name: str, note: str = "", cutoff: date | None = None) -> Cut:
    membership = membership_of(actor, trial.pk)
    cuts = visible_cuts(membership)
    if not trial.patients.exists():
        raise InputError("The trial has no patients, so there is nothing to freeze.")
    if cutoff:
        _check_cutoff(membership.trial, cutoff)
    with user_change(actor, Right.FREEZE, trial) as change:
        number = (cuts.aggregate(last=Max("number"))["last"] or 0) + 1
        cut = Cut(
            trial=trial, number=number, name=name.strip(), note=note.strip(), cutoff=cutoff, author=actor
        )
        check_fields(cut)
        cut.job = FREEZE.enqueue(trial, f"Freeze cut {number}", number=number)
        return change.add("cut requested", cut)


def comparison_of(one: Cut, other: Cut) -> Comparison | Job:
    """From whichever was frozen first to the other, or else the job that is working that out."""
    if one == other or not (one.frozen and other.frozen):
        raise InputError("Choose two different cuts that are both frozen.")
    earlier, later = sorted((one, other), key=lambda cut: cut.freeze.at)
    if found := Comparison.objects.filter(earlier=earlier, later=later).first():
        return found
    title = f"Compare cut {later.number} with cut {earlier.number}"
    return COMPARE.enqueue(one.trial, title, earlier=earlier.pk, later=later.pk)


def _check_cutoff(trial: Trial, cutoff: date) -> None:
    if cutoff > timezone.now().date():
        raise InputError(f"The cut-off, {cutoff}, is in the future. Leave it empty to freeze everything.")
    found = Live(trial, trial.patients.all()).digests(OBSTACLES).values()
    if blocked := [(code, cause) for code, cause in found if cause]:
        code, cause = blocked[0]
        raise InputError(
            f"A cut-off cannot be applied to {len(blocked):,} of the {len(found):,} patients. For {code}, "
            f"{cause}. Enter the dates, or leave the cut-off empty to freeze everything."
        )
