"""A patient's record as it stood at a clinical cut-off.

Only recorded facts are cut. Calls and endpoints are derived from the result afresh, so nothing later, such
as a confirmation or a back-dated new lesion, can reach them.
"""

from calendar import monthrange
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

from analysis.errors import InputError
from analysis.patients.calendar import Calendar
from analysis.patients.records import (
    MILESTONES,
    Duration,
    PatientRecord,
    ReadRecord,
    VisitKind,
    VisitRecord,
    When,
)
from analysis.response import Lesion, Protocol, Role, Status

STARTS = ("randomisation", "treatment_start")


class Span(NamedTuple):
    """The first and last day on which something may have happened."""

    earliest: date
    latest: date


def obstacle(patient: PatientRecord, protocol: Protocol) -> str:
    """Why no cut-off can be applied to this patient, or ""."""
    whens = [visit.when for visit in patient.visits.values()]
    if None in whens:
        return "the visits have no dates"
    for read in patient.reads.values():
        whens += [each.when for each in read.findings.values()] + [each.when for each in read.calls.values()]
    if "treatment_start" not in patient.dates and any(isinstance(when, int) for when in whens):
        return "the visits have study days but there is no treatment start date"
    for name in patient.durations:
        if (origin := protocol.origin_of(name)) not in patient.dates:
            return f"{name.upper()} is a recorded duration but there is no {MILESTONES[origin].lower()} date"
    has_results = (
        patient.complete_pathology is not None or patient.residual_mm is not None or patient.features
    )
    return "nothing is dated" if has_results and not (whens or patient.dates) else ""


def cut_off(patient: PatientRecord, cutoff: date, protocol: Protocol) -> PatientRecord | None:
    """What had happened by the end of that day. None for a patient who had not started by then."""
    if cause := obstacle(patient, protocol):
        raise InputError(f"A cut-off cannot be applied to {patient.code}: {cause}.")
    return _Cutter(patient, cutoff, protocol).record()


class _Cutter:
    def __init__(self, patient: PatientRecord, cutoff: date, protocol: Protocol) -> None:
        self.patient, self.cutoff, self.protocol = patient, cutoff, protocol
        self.has_died = "death" in patient.dates and self._milestone("death").latest <= cutoff

    def record(self) -> PatientRecord | None:
        patient, dates = self.patient, dict(self._dates)
        starts = [name for name in STARTS if name in patient.dates]
        if not (any(name in dates for name in starts) if starts else dates or self._visits):
            return None
        imputed = patient.imputed & dates.keys()
        if self._last_alive and self._last_alive >= max(dates.values(), default=date.min):
            dates["last_alive"], imputed = self._last_alive, imputed - {"last_alive"}
        # Imported features may rest on any scan of their visit.
        finished = {""} | self._whole - {visit for visit, _ in self._dropped}
        return replace(
            patient,
            dates=dates,
            imputed=imputed,
            durations=dict(self._durations()),
            # Pathology has no date, so it cannot be shown to have been known.
            complete_pathology=None,
            residual_mm=None,
            features={name: row for name, row in patient.features.items() if name in finished},
            visits={
                name: replace(visit, when=self._placed(visit.when)) for name, visit in self._visits.items()
            },
            reads={reader: self._read(read) for reader, read in patient.reads.items()},
        )

    def _milestone(self, name: str) -> Span:
        return self._span(self.patient.dates[name], imputed=name in self.patient.imputed)

    def _span(self, when: When | None, *, imputed: bool = False) -> Span:
        assert when is not None
        if isinstance(when, int):
            start, offset = self._milestone("treatment_start"), timedelta(days=when - (when > 0))
            return Span(start.earliest + offset, start.latest + offset)
        if imputed:
            return Span(when.replace(day=1), when.replace(day=monthrange(when.year, when.month)[1]))
        return Span(when, when)

    def _seen(self, visit: VisitRecord, own: When | None = None) -> Span:
        return self._span(visit.when, imputed=visit.imputed) if own is None else self._span(own)

    def _is_inside(self, span: Span) -> bool:
        """Only when that is certain. Nothing follows a death."""
        return self.has_died or span.latest <= self.cutoff

    @cached_property
    def _was_followed_up(self) -> bool:
        """Which shows that a start or baseline known only to the month came before the cut-off."""
        follow_ups = (each for each in self.patient.visits.values() if each.kind == VisitKind.FOLLOW_UP)
        return any(self._is_inside(self._seen(visit)) for visit in follow_ups)

    @cached_property
    def _dates(self) -> dict[str, date]:
        return {
            name: when
            for name, when in self.patient.dates.items()
            if self._is_inside(self._milestone(name))
            or (name in STARTS and self._was_followed_up and when <= self.cutoff)
        }

    @cached_property
    def _whole(self) -> set[str]:
        """The visits whose own date is inside."""
        return {
            name
            for name, visit in self.patient.visits.items()
            if self._is_inside(self._seen(visit))
            or (visit.kind != VisitKind.FOLLOW_UP and self._was_followed_up)
        }

    @cached_property
    def _visits(self) -> dict[str, VisitRecord]:
        """The first visit dated after the cut-off stays if it began before, dated by its last scan inside."""
        calendar = Calendar.of(self.patient)
        in_order = sorted(self.patient.visits.values(), key=calendar.day)
        kept = {visit.name: visit for visit in in_order if visit.name in self._whole}
        if following := next((visit for visit in in_order if visit.name not in kept), None):
            scans = {
                day: when
                for name, when in self._observations()
                if name == following.name and when is not None and self._is_inside(self._span(when))
                if (day := calendar.day_of(when)) is not None
            }
            if scans and all(max(scans) > calendar.day(visit) for visit in kept.values()):
                kept[following.name] = replace(following, when=scans[max(scans)], imputed=False)
        return kept

    def _observations(self) -> Iterator[tuple[str, When | None]]:
        """The visit and own date of everything that shows the patient to have been scanned."""
        reads = self.patient.reads.values()
        with_findings = {visit for read in reads for _, visit in read.findings}
        called = {visit for read in reads for visit, _ in read.calls}
        yield from ((unread, None) for unread in self.patient.visits.keys() - with_findings - called)
        for read in reads:
            for (_, visit), finding in read.findings.items():
                if finding.status != Status.NOT_EVALUATED:
                    yield visit, finding.when
            yield from ((visit, call.when) for (visit, _), call in read.calls.items())

    @cached_property
    def _dropped(self) -> set[tuple[str, When | None]]:
        return {each for each in self._observations() if not self._keeps(*each)}

    @cached_property
    def _last_alive(self) -> date | None:
        """The latest day, up to the cut-off, on which what was dropped shows the patient to have lived."""
        dropped = [self._milestone(name) for name in self.patient.dates.keys() - self._dates.keys()]
        dropped += [self._seen(self.patient.visits[visit], when) for visit, when in self._dropped]
        return min(max(span.earliest for span in dropped), self.cutoff) if dropped else None

    def _durations(self) -> Iterator[tuple[str, Duration]]:
        survival = self.patient.durations.get("os")
        # A duration in whole months can place a death before a cut-off that the dates show it to follow.
        outlived = self._last_alive == self.cutoff and survival is not None and survival.event
        for name, duration in self.patient.durations.items():
            origin = self.protocol.origin_of(name)
            if origin not in self._dates:
                continue
            reach = max((self.cutoff - self._milestone(origin).latest).days + 1, 1)
            if outlived and name != "ttp" and duration == survival:
                yield name, Duration(reach, False)
            elif duration.days > reach:
                yield name, Duration(reach, duration.event and self.has_died)
            else:
                yield name, duration

    def _keeps(self, visit: str, own: When | None) -> bool:
        return (
            visit in self._whole
            if own is None
            else visit in self._visits and self._is_inside(self._span(own))
        )

    def _placed(self, when: When | None) -> When | None:
        """Study days count from a treatment start, so become dates where that is still to come."""
        if isinstance(when, int) and "treatment_start" not in self._dates:
            return self.patient.dates["treatment_start"] + timedelta(days=when - (when > 0))
        return when

    def _read(self, read: ReadRecord) -> ReadRecord:
        findings = {
            key: replace(finding, when=self._placed(finding.when)) if finding.when else finding
            for key, finding in read.findings.items()
            if self._keeps(key[1], finding.when)
        }
        dropped = read.findings.keys() - findings.keys()
        # A reader's call or sum rests on every scan of its visit.
        unfinished = {visit for _, visit in dropped}
        calls = {
            key: replace(call, when=self._placed(call.when))
            for key, call in read.calls.items()
            if self._keeps(key[0], call.when) and key[0] not in unfinished
        }
        seen = {lesion for lesion, _ in findings}
        chosen_later = {
            name for name, visit in dropped if self.patient.visits[visit].kind == VisitKind.BASELINE
        }
        lesions = {
            name: lesion
            for name, lesion in read.lesions.items()
            if name in seen
            or ((findings or calls) and name not in chosen_later and _is_original(lesion, read))
        }
        finished = self._whole - unfinished
        return replace(
            read,
            lesions=lesions,
            findings=findings,
            calls=calls,
            overrides=tuple(each for each in read.overrides if each.visit in finished),
            signed={visit: each for visit, each in read.signed.items() if visit in finished},
        )


def _is_original(lesion: Lesion, read: ReadRecord) -> bool:
    """Chosen at baseline. It stays even with no finding, or an incomplete sum would pass for a whole one."""
    is_fragment_or_mass = "/" in lesion.name or lesion.name.rpartition(".")[0] in read.lesions
    return lesion.role != Role.NEW and not is_fragment_or_mass
