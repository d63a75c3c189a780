"""Quality control of stored scans. It is derived on demand, so a changed date or protocol shows at once."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from django.db.models import Q, QuerySet

from analysis.errors import InputError
from analysis.imaging import quality as rules
from analysis.imaging.quality import Finding, ImagingProtocol, Technique, Verdict
from analysis.patients.calendar import Calendar
from trialweb.accounts.models import User
from trialweb.scans.models import ImagingSettings, Scan, Study, Waiver
from trialweb.trials.changes import check_fields, membership_of, refuse_limited, user_change
from trialweb.trials.models import CURRENT, Patient, Timepoint, Trial
from trialweb.trials.roles import Right


@dataclass(frozen=True)
class Quality:
    verdict: Verdict
    findings: list[str]
    # Set only on a failed scan, and only if it covers each rule that the scan now fails.
    waiver: Waiver | None = None

    @property
    def is_readable(self) -> bool:
        return self.verdict != "fail" or self.waiver is not None


class PatientQuality:
    """Judges any number of one patient's scans, loading what they share once."""

    def __init__(self, patient: Patient) -> None:
        self.patient = patient
        self.protocol = protocol_of(patient.trial_id)

    def of(self, scan: Scan) -> Quality:
        findings = sorted(self._findings(scan), key=lambda each: not each.fails)
        waiver = _waiver(scan, _failed_rules(scan, self.protocol))
        return Quality(rules.verdict_of(findings), [each.text for each in findings], waiver)

    def _findings(self, scan: Scan) -> Iterator[Finding]:
        timepoint = scan.study.timepoint
        yield from rules.check_slices(_technique(scan), self.protocol)
        yield from self._date_findings(timepoint)
        if timepoint.is_follow_up:
            yield from rules.check_against_baseline(_technique(scan), self._baseline)

    def _date_findings(self, timepoint: Timepoint) -> Iterator[Finding]:
        day, timetable = self._calendar.day_of(timepoint.when), self.patient.trial.timetable
        if day is None or not self._calendar.has_start or timepoint.imputed:
            return
        if timepoint.is_baseline:
            yield from rules.check_baseline_date(day, self.protocol)
        elif timepoint.is_follow_up and timetable:
            due = timetable.nearest_due(day)
            yield from rules.check_follow_up_date(day, due=due, window_days=timetable.window_days)

    @cached_property
    def _calendar(self) -> Calendar:
        return calendar_of(self.patient)

    @cached_property
    def _baseline(self) -> list[Technique]:
        own = Scan.objects.filter(study__timepoint__patient=self.patient, study__superseded_at=None)
        return [_technique(scan) for scan in own.filter(study__timepoint__kind="baseline")]


def quality_of(scan: Scan) -> Quality:
    return PatientQuality(scan.study.timepoint.patient).of(scan)


def check_readable(scan: Scan) -> None:
    quality = quality_of(scan)
    if not quality.is_readable:
        raise InputError(
            f"{scan} failed quality control. {quality.findings[0]} "
            "A manager or coordinator can waive this on the patient's page."
        )


def unwaived_failures(scan: Scan, protocol: ImagingProtocol) -> list[str]:
    """Why it cannot be measured, in words for its site."""
    failed = [each for each in rules.check_slices(_technique(scan), protocol) if each.fails]
    return [] if _waiver(scan, [each.rule for each in failed]) else [each.text for each in failed]


def open_gaps(study: Study, studies: Iterable[Study]) -> list[str]:
    """Its series that were refused for missing slices, and have not come whole in one of `studies`."""
    if not (gaps := rules.missing_slices(study.notes)):
        return []
    sent_again = tuple(
        f"{scan} was" for each in studies if each.uid == study.uid for scan in each.scans.all()
    )
    return [gap for gap in gaps if not gap.startswith(sent_again)]


def calendar_of(patient: Patient) -> Calendar:
    return Calendar.of(patient.courses.get(CURRENT).to_record(patient.timepoints.all()))


def protocol_of(trial_id: int) -> ImagingProtocol:
    chosen = ImagingSettings.objects.filter(CURRENT, trial=trial_id)
    return ImagingProtocol(**chosen.values(*(each.name for each in fields(ImagingProtocol))).first() or {})


def change_protocol(actor: User, trial: Trial, *, reason: str, **values: Any) -> None:
    with user_change(actor, Right.MANAGE, trial, reason) as change:
        old = ImagingSettings.objects.filter(CURRENT, trial=trial).first()
        new = ImagingSettings(trial=trial, **vars(ImagingProtocol(**vars(protocol_of(trial.pk)) | values)))
        check_fields(new)
        change.replace("imaging protocol changed", old, new)


def waive(actor: User, scan: Scan, *, reason: str) -> None:
    patient = scan.study.timepoint.patient
    with user_change(actor, Right.ENTER, patient, reason) as change:
        refuse_limited(membership_of(actor, change.trial_id))
        if not reason.strip():
            raise InputError("Give the reason why this scan may be measured.")
        if quality_of(scan).is_readable:
            raise InputError("This scan can already be measured, so there is nothing to waive.")
        waiver = Waiver(scan=scan, rules=_failed_rules(scan, protocol_of(patient.trial_id)), reason=reason)
        change.replace("quality failure waived", scan.waivers.filter(CURRENT).first(), waiver)


def _failed_rules(scan: Scan, protocol: ImagingProtocol) -> list[str]:
    return [each.rule for each in rules.check_slices(_technique(scan), protocol) if each.fails]


def _waiver(scan: Scan, failed: list[str]) -> Waiver | None:
    # Picked out here, so that a page can prefetch the waivers of all its scans.
    waiver = next((each for each in scan.waivers.all() if not each.superseded_at), None) if failed else None
    return waiver if waiver and set(failed) <= set(waiver.rules) else None


def _technique(scan: Scan) -> Technique:
    facts, grid = scan.acquisition, scan.geometry
    thickness = max(facts.get("slice_thickness_mm") or 0, 0) or None
    return Technique(
        modality=scan.modality,
        # NIfTI and NRRD are stored as axial slices, whichever way their own thick ones ran.
        step_mm=grid.spacing[0] if thickness else max(grid.spacing[0], grid.spacing[grid.reading_axes[0]]),
        thickness_mm=thickness,
        kernel=facts.get("kernel") or "",
        phase=scan.phase or scan.proposed_phase,
        contrast=facts.get("contrast_given"),
    )


def unreadable_scans(trial: Trial, patients: QuerySet[Patient]) -> list[tuple[Scan, str]]:
    """Each with why. Only thick or widely spaced slices can fail, so the others are never loaded."""
    protocol = protocol_of(trial.pk)
    doubtful = Q(acquisition__slice_thickness_mm__gt=protocol.failing_thickness_mm)
    for axis in range(3):
        doubtful |= Q(**{f"grid__spacing__{axis}__gt": protocol.thickness_mm})
    scans = Scan.objects.filter(doubtful, study__superseded_at=None, study__timepoint__patient__in=patients)
    scans = scans.select_related("study__timepoint").defer("sop_instance_uids", "study__report")
    found = ((scan, unwaived_failures(scan, protocol)) for scan in scans.prefetch_related("waivers"))
    return [(scan, failures[0]) for scan, failures in found if failures]
