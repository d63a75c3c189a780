"""Recorded calls that differ from the computed ones, over every read of a patient."""

from msgspec import Struct

from analysis.patients.discrepancies import discrepancies
from trialweb.reads.digests import Digest, Dossier
from trialweb.reads.listing import Chip, Named


class Difference(Struct, array_like=True, gc=False):
    timepoint_id: int
    timepoint: str
    criteria: str
    # The read that recorded the call.
    read_id: int
    reader: str
    recorded: str
    recorded_reason: str
    # The read whose measurements it is checked against.
    source_id: int
    source_reader: str
    computed: Chip
    cause: str
    why: str


class Differences(Struct, array_like=True, gc=False):
    patient: Named
    site: str
    compared: int
    found: list[Difference]


def differences_of(dossier: Dossier) -> Differences:
    patient = dossier.case
    differences = Differences(Named.of(patient.patient), patient.record.site, 0, [])
    if not any(call.response for case in dossier.reads for call in case.recorded_calls.values()):
        return differences
    by_reader = {case.reader: (case, case.read) for case in dossier.reads if case.read}
    comparison = discrepancies(dossier.whole_record, patient.trial.protocol)
    timepoints = {timepoint.name: timepoint.pk for timepoint in patient.timepoints}
    differences.compared = comparison.compared
    for each in comparison.differing:
        (case, read), (_, source) = by_reader[each.reader], by_reader[each.computed_from]
        reason = case.recorded_calls[timepoints[each.visit], each.criteria].reason
        differences.found.append(
            Difference(
                timepoint_id=timepoints[each.visit],
                timepoint=each.visit,
                criteria=each.criteria,
                read_id=read.pk,
                reader=read.name,
                recorded=each.recorded,
                recorded_reason=reason,
                source_id=source.pk,
                source_reader=source.name,
                computed=Chip.of(each.computed),
                cause=str(each.cause),
                why=each.why,
            )
        )
    return differences


DIFFERENCES = Digest("differences", Differences, differences_of)
