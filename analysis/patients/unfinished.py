"""A read in progress: no endpoint reaches across a scan still to be read, which may show progression."""

from dataclasses import replace
from typing import Any

from analysis.response import Assessment, CensoredBy, Endpoint, Protocol, Subject, Visit, assess
from analysis.response.course import read_course

_TIMED = ("pfs", "time_to_progression", "duration_of_response", "confirmed_duration_of_response")


def unread_lesions(subject: Subject) -> dict[str, list[str]]:
    """By visit, the baseline lesions of which the reader has said nothing, not even "not evaluated"."""
    course = read_course(subject)
    unread = {
        timepoint.name: [each.name for each in timepoint.targets + timepoint.non_targets if not each.finding]
        for timepoint in (*filter(None, [course.baseline]), *course.follow_ups)
    }
    if subject.baseline and not course.baseline:
        as_follow_up = replace(subject, baseline=None, follow_ups=(subject.baseline,))
        unread = unread_lesions(as_follow_up) | unread
    return unread


def settled(
    assessment: Assessment, subject: Subject, protocol: Protocol, waiting: Visit, lacking: list[str]
) -> Assessment:
    """The assessment with its endpoints held before `waiting`, the first visit that lacks findings."""

    def through(day: int) -> Assessment:
        """With no event that a later visit could overturn or precede."""
        visits = tuple(visit for visit in subject.follow_ups if visit.day <= day)
        known = replace(subject, follow_ups=visits, death=None, new_therapy=None)
        return assess(known, assessment.criteria, replace(protocol, open_run="censor"))

    therapy = subject.new_therapy if protocol.censor_new_therapy else None
    if assessment.pfs is None or (therapy is not None and therapy < waiting.day):
        return assessment
    if (reached := through(waiting.day).pfs) and reached.event:
        return assessment
    before = through(waiting.day - 1)
    until = f"until {waiting.name} " + (f"has a finding for {', '.join(lacking)}" if lacking else "is read")
    held: dict[str, Any] = {
        name: _held(getattr(assessment, name), getattr(before, name), until) for name in _TIMED
    }
    return replace(assessment, **held)


def _held(whole: Endpoint | None, known: Endpoint | None, until: str) -> Endpoint | None:
    if whole is None or known is None:
        return None
    if known.event or (known.days, known.event) == (whole.days, whole.event):
        return whole
    why = f"Censored at {known.visit or 'the start'} {until}."
    return replace(known, why=why, censored_by=CensoredBy.UNFINISHED_READ if whole.event else "")
