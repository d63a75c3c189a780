"""What signatures do to a case: which lesions and calls stand, and which visits need signing again."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from typing import TYPE_CHECKING

from django.db.models import QuerySet

from analysis import response
from analysis.response.records import Override
from trialweb.reads.models import Read, Reopening, Signature
from trialweb.scans.models import Study
from trialweb.trials.models import CURRENT, Patient, Timepoint

if TYPE_CHECKING:
    from trialweb.reads.cases import Case


def with_signatures(
    cases: list[Case], patients: QuerySet[Patient], reads: QuerySet[Read], *, as_signed: bool
) -> list[Case]:
    _fill_signatures({case.read.pk: case for case in cases if case.read}, reads)
    withdrawn = defaultdict(list)
    for study in Study.objects.filter(timepoint__patient__in=patients).exclude(CURRENT):
        withdrawn[study.timepoint_id].append(study)
    for case in cases:
        case.as_signed = as_signed
        case.overrides = _overrides(case)
        if as_signed and case.needs_signing:
            _keep_signed_lesions(case)
            _flag_withdrawals(case, withdrawn)
    return [_holding_signed_calls(case) if as_signed and case.signatures else case for case in cases]


def _fill_signatures(by_read: dict[int, Case], reads: QuerySet[Read]) -> None:
    for signature in Signature.objects.filter(read__in=reads):
        if case := by_read.get(signature.read_id):
            case.versions.append(signature)
            if signature.superseded_at is None:
                case.signatures[signature.timepoint_id] = signature
    for each in Reopening.objects.filter(CURRENT, signature__read__in=reads).select_related("signature"):
        case, visit = by_read.get(each.signature.read_id), each.signature.timepoint_id
        if case and each.is_amendment:
            case.amendments[visit] = each
        elif case:
            case.flags.setdefault(visit, []).append(each.reason)


def _overrides(case: Case) -> tuple[Override, ...]:
    """A reader who is amending a visit sees what its findings give."""
    return tuple(
        Override(
            visit.name,
            criteria,
            call["signed"],
            f"Signed as {call['signed']}: “{call['reason'].rstrip('.')}”.",
        )
        for visit in case.timepoints
        if visit.pk in case.signatures and (case.as_signed or visit.pk not in case.amendments)
        for criteria, call in case.signatures[visit.pk].calls.items()
        if call["signed"] != call["computed"]
    )


def _keep_signed_lesions(case: Case) -> None:
    """Those of the signed baseline, and new ones with a signed finding. A restored one has two rows."""
    by_id = {each.pk: each for each in case.lesions}
    baseline = next((each.pk for each in case.timepoints if each.is_baseline), None)
    signed = {
        by_id[lesion].name: by_id[lesion]
        for lesion, visit in case.measurements
        if visit == baseline or by_id[lesion].role == response.Role.NEW
    }
    found, case.measurements = case.measurements, {}
    for (lesion, visit), row in found.items():
        if its := signed.get(by_id[lesion].name):
            row.lesion_id, case.measurements[its.pk, visit] = its.pk, row
    case.lesions = sorted(signed.values(), key=lambda each: each.pk)
    case.masks = {row.pk: case.masks[row.pk] for row in case.measurements.values() if row.pk in case.masks}


def _flag_withdrawals(case: Case, withdrawn: dict[int, list[Study]]) -> None:
    for visit, signature in case.signatures.items():
        at, gone = signature.created_at, withdrawn.get(visit, ())
        if any(each.superseded_at and each.created_at < at < each.superseded_at for each in gone):
            case.flags.setdefault(visit, ["A study of this visit was withdrawn after it was signed."])


def _holding_signed_calls(case: Case) -> Case:
    """A call that would now be computed otherwise is flagged, and stands as signed meanwhile."""
    held = []
    for visit in case.timepoints:
        if not (visit.is_follow_up and visit.pk in case.signatures):
            continue
        calls = case.signatures[visit.pk].calls
        for criteria in case.trial.criteria:
            if why := _why_outdated(case, visit, criteria, calls.get(criteria)):
                case.flags.setdefault(visit.pk, []).append(why)
                if (call := calls.get(criteria)) and call["signed"] == call["computed"]:
                    stands = f"Signed as {call['signed']}, which stands until the visit is signed again."
                    held.append(Override(visit.name, criteria, call["signed"], stands))
    return replace(case, overrides=(*case.overrides, *held)) if held else case


def _why_outdated(case: Case, visit: Timepoint, criteria: str, signed: dict[str, str] | None) -> str:
    now, label = case.call(visit, criteria), response.criteria_label(criteria)
    if now is None:
        return f"{label} gave {signed['computed']}, and now has no findings to judge." if signed else ""
    if signed is None:
        return f"{label} now defines progression, and is not signed." * (criteria == case.trial.pfs_criteria)
    if (now.computed or now).response != signed["computed"]:
        # What a later scan dates back to this visit was not there to be signed.
        now = case.review.call_as_of(visit.name, criteria)
    computed = (now.computed or now).response
    return f"{label} gave {signed['computed']}, and now gives {computed}." * (computed != signed["computed"])
