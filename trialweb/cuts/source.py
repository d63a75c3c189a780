"""A trial's patients as they stood at a clinical cut-off, for the tables to be made from."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from datetime import date
from typing import Any, TypeVar

from django.db import models
from msgspec import msgpack

from analysis.patients.cutoff import cut_off, obstacle
from analysis.patients.records import PatientRecord, ReadRecord
from trialweb.reads.cases import Case
from trialweb.reads.digests import Digest, Dossier
from trialweb.trials.models import Course, Timepoint, Trial

T = TypeVar("T")
Row = TypeVar("Row", bound=models.Model)


@dataclass(frozen=True)
class Frozen:
    """A Source held in memory. It neither reads nor writes stored digests, which are of the live trial."""

    trial: Trial
    dossiers: list[Dossier]
    _encoded: dict[str, dict[int, bytes]] = field(default_factory=dict)

    def digests(self, digest: Digest[T]) -> dict[int, T]:
        self.prepare([digest])
        return {patient: digest.decode(data) for patient, data in self._encoded[digest.name].items()}

    def prepare(self, digests: Sequence[Digest[Any]]) -> None:
        made: dict[Digest[Any], dict[int, bytes]] = {
            each: {} for each in digests if each.name not in self._encoded
        }
        for dossier in self.dossiers:
            for digest, encoded in made.items():
                # Encoded as the live ones are, so that both decode to the same types.
                encoded[dossier.case.patient.pk] = msgpack.encode(digest.derive(dossier))
        self._encoded.update({digest.name: encoded for digest, encoded in made.items()})


def _obstacle(dossier: Dossier) -> tuple[str, str]:
    return dossier.case.patient.code, obstacle(dossier.whole_record, dossier.case.trial.protocol)


OBSTACLES: Digest[tuple[str, str]] = Digest("cut-off obstacle", tuple[str, str], _obstacle)


def truncated(dossier: Dossier, cutoff: date) -> Dossier | None:
    """None for a patient who had not started."""
    whole = dossier.whole_record
    # A case holds no imported features, so an empty row for each visit shows whose the cut-off keeps.
    record = cut_off(
        replace(whole, features={name: {} for name in whole.visits}), cutoff, dossier.case.trial.protocol
    )
    if record is None:
        return None
    reads = [_case(case, record) for case in dossier.reads]
    accepted = next((case for case in reads if case.read and case.read.accepted), None)
    return replace(dossier, case=accepted or _case(dossier.case, record), reads=reads)


def _case(case: Case, record: PatientRecord) -> Case:
    read = ReadRecord() if case.reader is None else record.reads[case.reader]
    lesions = {each.pk: each.name for each in case.lesions}
    visits = {each.pk: each.name for each in case.timepoints}
    measurements = {
        (lesion, visit): _with(row, row.placed(finding.when))
        for (lesion, visit), row in case.measurements.items()
        if (finding := read.findings.get((lesions[lesion], visits[visit])))
    }
    partial = frozenset(
        pk for pk, name in visits.items() if name in record.visits and name not in record.features
    )
    return replace(
        case,
        course=_with(case.course, Course.values_of(record)),
        timepoints=[
            _with(each, Timepoint.values_of(record.visits[each.name]))
            for each in case.timepoints
            if each.name in record.visits
        ],
        partial_timepoints=partial,
        signatures={pk: each for pk, each in case.signatures.items() if visits.get(pk) in read.signed},
        overrides=read.overrides,
        lesions=[each for each in case.lesions if each.name in read.lesions],
        measurements=measurements,
        masks={row.pk: case.masks[row.pk] for row in measurements.values() if row.pk in case.masks},
        recorded_calls={
            (visit, criteria): _with(row, row.placed(call.when))
            for (visit, criteria), row in case.recorded_calls.items()
            if (call := read.calls.get((visits[visit], criteria)))
        },
    )


def _with(row: Row, values: Mapping[str, Any]) -> Row:
    """A copy that is never saved, or the row itself where nothing differs."""
    if all(getattr(row, name) == value for name, value in values.items()):
        return row
    changed = copy(row)
    vars(changed).update(values)
    return changed
