"""The signed versions of a read's visits."""

from typing import Any

from trialweb.reads.cases import Case
from trialweb.reads.sight import Sight
from trialweb.reads.states import visit_states
from trialweb.trials.models import Timepoint


def version_rows(sight: Sight, case: Case, timepoints: list[Timepoint]) -> list[dict[str, Any]]:
    """By visit, its latest version first. A visit that is not signed has one row, with no signature."""
    if not (case.read and case.needs_signing):
        return []
    states, unnamed = visit_states(case), sight.is_adjudicator and sight.name_of(case.read)
    rows = []
    for visit in timepoints:
        latest = {"timepoint": visit, "state": states[visit.pk], "flags": case.signed.flags.get(visit.pk)}
        own = [each for each in reversed(case.versions) if each.timepoint_id == visit.pk]
        rows += [
            {"signature": each, "name": unnamed or each.signer_name} | ({} if each.superseded_at else latest)
            for each in own
        ] or [latest]
    return rows
