"""A patient's features from masks, from sums of diameters, from ultrasound or from imported tables.

Each source raises InputError to say what a patient lacks.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from analysis.errors import InputError
from analysis.features.changes import Gone, patient_row
from analysis.response import Status
from trialweb.predictions.design import (
    IMPORTED,
    IMPORTED_BY_VISIT,
    MASKS,
    NO_FEATURES,
    SIZE,
    ULTRASOUND,
    Design,
)
from trialweb.predictions.echoes import StoredEchoes, scanners
from trialweb.reads.cases import Case
from trialweb.reads.features import StoredFeatures
from trialweb.reads.models import ImportedFeatures, Lesion, Measurement
from trialweb.scans.models import Phase, Scan
from trialweb.trials.models import CURRENT, Timepoint

GONE = {Status.ABSENT.value: Gone.ABSENT, Status.TOO_SMALL.value: Gone.TOO_SMALL}


@dataclass
class Found:
    values: dict[str, float] = field(default_factory=dict)
    feature_set_ids: list[int] = field(default_factory=list)
    imported_ids: list[int] = field(default_factory=list)
    scans: list[Scan] = field(default_factory=list)
    spectra_ids: list[int] = field(default_factory=list)
    # Of the ultrasound.
    scanner: str = ""
    setting: str = ""
    # The same features from each other scanner that recorded the same visits.
    repeats: dict[str, dict[str, float]] = field(default_factory=dict)


# The timepoint is the follow-up, or None where only the baseline is used.
Source = Callable[[Case, Timepoint | None], Found]


def source_for(design: Design, cases: list[Case]) -> Source:
    if design.features == NO_FEATURES:
        return lambda case, visit: Found()
    if design.features == SIZE:
        return partial(_from_sums, design)
    if design.features == ULTRASOUND:
        own = [design.scanner] if design.scanner or not cases else scanners(cases[0].trial)
        return partial(_from_echoes, design, StoredEchoes(cases), next(iter(own), ""))
    if design.features in (IMPORTED, IMPORTED_BY_VISIT):
        rows = ImportedFeatures.objects.filter(
            CURRENT,
            patient__trial__in={case.trial for case in cases},
            timepoint__isnull=design.features == IMPORTED,
        )
        return partial(_from_tables, design, {(row.patient_id, row.timepoint_id): row for row in rows})
    return partial(_from_masks, design, StoredFeatures(cases, design.features))


def _baseline(case: Case) -> Timepoint:
    baseline = next((each for each in case.timepoints if each.is_baseline), None)
    if baseline is None:
        raise InputError("There is no baseline visit.")
    return baseline


def _from_sums(design: Design, case: Case, visit: Timepoint | None) -> Found:
    before, after = case.review.assessment("RECIST1.1").baseline_sum_mm, None
    if not before:
        raise InputError("No target lesion is measured at baseline.")
    if visit:
        call = case.call(visit, "RECIST1.1")
        if call is None or call.sum_mm is None or not call.complete:
            raise InputError(f"The sum of diameters at {visit} is missing or incomplete.")
        after = {"sum_mm": float(call.sum_mm)}
    return Found(patient_row([({"sum_mm": float(before)}, after)], design.inputs))


def _from_tables(
    design: Design, rows: dict[tuple[int, int | None], ImportedFeatures], case: Case, visit: Timepoint | None
) -> Found:
    def row_at(timepoint: Timepoint | None) -> ImportedFeatures:
        if timepoint and timepoint.pk in case.partial_timepoints:
            raise InputError(f"{timepoint} ends after the cut-off, so its imported features are not known.")
        if row := rows.get((case.patient.pk, timepoint.pk if timepoint else None)):
            return row
        raise InputError(f"No features have been imported{f' for {timepoint}' if timepoint else ''}.")

    if design.features == IMPORTED:
        used, inputs = [row_at(None)], "baseline"
    elif design.inputs == "visit":
        used, inputs = [row_at(visit)], "baseline"
    else:
        used, inputs = [row_at(each) for each in (_baseline(case), visit) if each], design.inputs
    pair = (used[0].values, used[1].values if visit and len(used) > 1 else None)
    return Found(patient_row([pair], inputs), imported_ids=[row.pk for row in used])


def _from_echoes(
    design: Design, stored: StoredEchoes, scanner: str, case: Case, visit: Timepoint | None
) -> Found:
    alone = visit and design.inputs == "visit"
    timepoints = [each for each in (None if alone else _baseline(case), visit) if each]

    def on(name: str) -> Found:
        used = stored.series(case, timepoints, name)
        values = patient_row([(used[0].values, used[-1].values if visit else None)], design.inputs)
        setting = used[-1].phantom.setting
        return Found(values, spectra_ids=[each.pk for each in used], scanner=name, setting=setting)

    found = on(scanner)
    for other in stored.scanners_at(timepoints[-1]):
        if other != scanner:
            with suppress(InputError):
                found.repeats[other] = on(other).values
    return found


def _from_masks(design: Design, stored: StoredFeatures, case: Case, visit: Timepoint | None) -> Found:
    if not case.baseline or not case.targets:
        raise InputError("No target lesion is measured at baseline.")
    if case.read and case.read.reader_id is None:
        raise InputError("The accepted read is imported, so it has no lines on a scan.")
    found, pairs, measured = Found(), [], []
    for lesion in case.targets:
        findings = [_finding(case, lesion, each) for each in (case.baseline, visit) if each]
        present = [each for each in findings if each.status not in GONE]
        sets = [stored.of_lesion(case, each) for each in present]
        _check_comparable(design, case, present)
        after = (GONE.get(findings[1].status) or sets[1].values) if visit else None
        pairs.append((sets[0].values, after))
        found.feature_set_ids += [each.pk for each in sets]
        measured += present
    found.values = patient_row(pairs, design.inputs, design.combine)
    found.scans = [each.scan for each in measured if each.scan]
    _add_background(design, stored, case, measured, visit, found)
    return found


def _add_background(
    design: Design,
    stored: StoredFeatures,
    case: Case,
    measured: list[Measurement],
    visit: Timepoint | None,
    found: Found,
) -> None:
    """The liver around the tumours, on the scan of each visit's first target."""
    scans = {each.timepoint: each.scan for each in reversed(measured) if each.scan}
    assert case.baseline
    before, after = stored.of_background(case, scans[case.baseline]), None
    if before is None:
        return
    if visit in scans:
        assert visit
        after = stored.of_background(case, scans[visit])
    unknown = dict.fromkeys(before.values) if visit else None
    liver = patient_row([(before.values, after.values if after else unknown)], design.inputs)
    found.values = _prefixed("Mass_", found.values) | _prefixed("Liver_", liver)
    found.feature_set_ids += [each.pk for each in (before, after) if each]


def _prefixed(region: str, values: dict[str, float]) -> dict[str, float]:
    parts = ((*name.rpartition(":"), value) for name, value in values.items())
    return {f"{visit}{colon}{region}{name}": value for visit, colon, name, value in parts}


def _finding(case: Case, lesion: Lesion, timepoint: Timepoint) -> Measurement:
    measurement = case.finding(lesion, timepoint)
    if measurement is None or measurement.status == Status.NOT_EVALUATED:
        raise InputError(f"{lesion} is not evaluated at {timepoint}.")
    # Spares messages a query each.
    measurement.lesion, measurement.timepoint = lesion, timepoint
    return measurement


def _check_comparable(design: Design, case: Case, findings: list[Measurement]) -> None:
    phases = [each.scan.get_phase_display().lower() for each in findings if each.scan]
    if len(set(phases)) > 1:
        raise InputError(
            f"{findings[0].lesion} is measured in the {phases[0]} phase at baseline and the {phases[1]} "
            "phase later, so its change would reflect contrast timing."
        )
    for finding in findings:
        mask = case.mask(finding)
        if design.phase and finding.scan and finding.scan.phase != design.phase:
            wanted = Phase(design.phase).label.lower()
            raise InputError(
                f"{finding} is measured in the {phases[0]} phase, and the model uses the {wanted}."
            )
        if mask and design.masks != "any" and mask.is_readers != (design.masks == "readers"):
            raise InputError(f"The mask of {finding} is not {MASKS[design.masks].lower()}.")
