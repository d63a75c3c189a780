"""How far along a patient's timepoints a blinded member may look.

It is asked of the database at each request, so that no sight outlasts a signature, an assignment or a role.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from django.db.models import (
    Case,
    DurationField,
    Exists,
    ExpressionWrapper,
    F,
    OuterRef,
    Q,
    QuerySet,
    Subquery,
    When,
)
from django.db.models.functions import Coalesce
from django.http import Http404

from analysis.patients.records import VisitKind
from trialweb.accounts.models import User
from trialweb.trials.changes import Change, membership_of, user_change
from trialweb.trials.models import CURRENT, Assignment, Course, Membership, Patient, Seat, Timepoint
from trialweb.trials.prebuilt import Among
from trialweb.trials.roles import Right, Role

READERS_SEATS = (Seat.FIRST, Seat.SECOND)
IS_BASELINE, IS_FOLLOW_UP = Q(kind=VisitKind.BASELINE.value), Q(kind=VisitKind.FOLLOW_UP.value)


def timepoints_open_to(member: Membership) -> QuerySet[Timepoint]:
    patients = Patient.objects.visible_to(member.user).filter(trial=member.trial_id)
    timepoints = Timepoint.objects.filter(patient__in=patients)
    if member.role == Role.ADJUDICATOR:
        return timepoints.filter(Among(_signed_by_both))
    return timepoints.filter(Among(_reached_by, member.user_id)) if member.is_blinded else timepoints


@contextmanager
def reader_change(actor: User, timepoint: Timepoint, reason: str = "") -> Iterator[Change]:
    """A reader's `user_change` at one timepoint, which has to be in their sight."""
    with user_change(actor, Right.READ, timepoint.patient, reason) as change:
        member = membership_of(actor, change.trial_id)
        if member.is_blinded and not timepoints_open_to(member).filter(pk=timepoint.pk).exists():
            raise Http404
        yield change


def _reached_by(reader_id: int) -> QuerySet[Timepoint]:
    """A scan before the baseline is read from the baseline's lesions, so it holds nothing back."""
    own = Timepoint.objects.filter(patient=OuterRef("patient"))
    is_signed = _is_signed(signatures__read__reader=reader_id)
    unsigned = _placed(own.filter(IS_FOLLOW_UP, ~is_signed))
    is_ordered_only = Exists(own.filter(date=None, study_day=None))
    # The order of `Calendar`, in SQL.
    by_order = Q(sequence__lt=OuterRef("sequence")) | Q(
        sequence=OuterRef("sequence"), name__lt=OuterRef("name")
    )
    by_day = (
        Q(date__lt=OuterRef("date"))
        | Q(study_day__lt=OuterRef("study_day"))
        | (~Q(has_date=OuterRef("has_date")) & Q(since_start__lt=OuterRef("since_start")))
    )
    earlier = unsigned.filter((is_ordered_only & by_order) | (~is_ordered_only & by_day))
    return _placed(Timepoint.objects.all()).filter(
        ~IS_FOLLOW_UP | (Exists(own.filter(IS_BASELINE, is_signed)) & ~Exists(earlier))
    )


def _placed(timepoints: QuerySet[Timepoint]) -> QuerySet[Timepoint]:
    """For comparing a date with a study day."""
    start = Subquery(Course.objects.filter(CURRENT, patient=OuterRef("patient")).values("treatment_start"))
    days = Case(When(study_day__gt=0, then=F("study_day") - 1), default=F("study_day"))
    return timepoints.alias(
        has_date=Case(When(date=None, then=0), default=1),
        since_start=Coalesce(F("date") - start, ExpressionWrapper(days * timedelta(1), DurationField())),
    )


def _signed_by_both() -> QuerySet[Timepoint]:
    seats = Assignment.last_held().filter(patient=OuterRef("patient"))
    readers = (Subquery(seats.filter(seat=seat).values("user")) for seat in READERS_SEATS)
    both = [_is_signed(signatures__read__reader=reader) for reader in readers]
    return Timepoint.objects.filter(*both)


def _is_signed(**lookups: object) -> Exists:
    return Exists(Timepoint.objects.filter(pk=OuterRef("pk"), signatures__superseded_at=None, **lookups))
