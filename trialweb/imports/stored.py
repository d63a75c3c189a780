"""What a trial already holds about the patients in a table, as records and as the rows behind them."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice

from analysis.patients.records import PatientRecord, ReadRecord
from trialweb.reads.models import ImportedFeatures, Lesion, Measurement, Read, RecordedCall
from trialweb.trials.models import CURRENT, Course, Covariates, Patient, Timepoint, Trial

# Keeps each query within what databases allow in a list.
PATIENTS_PER_QUERY = 500


@dataclass
class Stored:
    """Reads that people made are not in `record`: an import never changes them."""

    patient: Patient
    record: PatientRecord
    timepoints: dict[str, Timepoint]
    reads: dict[str, Read] = field(default_factory=dict)
    has_accepted_person: bool = False
    # The ids of the current versioned rows, by their kind and key.
    rows: dict[tuple[str, ...], int] = field(default_factory=dict)
    # The timepoints at which people have recorded findings.
    read_by_people: set[str] = field(default_factory=set)


def load_stored(trial: Trial, codes: Iterable[str]) -> dict[str, Stored]:
    """By case-folded code."""
    wanted = {code.casefold() for code in codes}
    ids = (pk for pk, code in trial.patients.values_list("pk", "code") if code.casefold() in wanted)
    found: dict[str, Stored] = {}
    while batch := list(islice(ids, PATIENTS_PER_QUERY)):
        by_id = _load_patients(batch)
        _add_reads(by_id)
        found |= {stored.record.code.casefold(): stored for stored in by_id.values()}
    return found


def _load_patients(ids: list[int]) -> dict[int, Stored]:
    timepoints: dict[int, dict[str, Timepoint]] = {pk: {} for pk in ids}
    for timepoint in Timepoint.objects.filter(patient__in=ids):
        timepoints[timepoint.patient_id][timepoint.name] = timepoint
    by_id = {}
    for course in Course.objects.filter(CURRENT, patient__in=ids).select_related("patient__site"):
        own = timepoints[course.patient_id]
        stored = Stored(course.patient, course.to_record(own.values()), own, rows={("course",): course.pk})
        by_id[course.patient_id] = stored
    for covariates in Covariates.objects.filter(CURRENT, patient__in=ids):
        stored = by_id[covariates.patient_id]
        stored.record.covariates, stored.rows["covariates",] = covariates.values, covariates.pk
    for row in ImportedFeatures.objects.filter(CURRENT, patient__in=ids).select_related("timepoint"):
        stored, visit = by_id[row.patient_id], row.timepoint.name if row.timepoint else ""
        stored.record.features[visit], stored.rows["features", visit] = row.values, row.pk
    return by_id


def _outlines_alone(patient_ids: list[int]) -> set[int]:
    """Reads with nothing but ultrasound outlines, which go on counting if imported sizes are accepted."""
    outlined = Read.objects.filter(patient__in=patient_ids, outlines__isnull=False)
    # Between two readers' outlines, the accepted read is somebody's choice.
    contested = outlined.filter(accepted=False).values("patient")
    alone = outlined.filter(lesions=None, recorded_calls=None).exclude(patient__in=contested)
    return set(alone.values_list("pk", flat=True))


def _add_reads(by_id: dict[int, Stored]) -> None:
    # Rows that another import adds meanwhile are passed over; the trial's revision then shows the change.
    visits = {each.pk: each.name for stored in by_id.values() for each in stored.timepoints.values()}
    owners: dict[int, tuple[Stored, str]] = {}
    giving_way = _outlines_alone(list(by_id))
    central = set(
        Patient.objects.filter(pk__in=by_id, trial__central_review=True).values_list("pk", flat=True)
    )
    for read in Read.objects.filter(patient__in=by_id):
        stored, reader = by_id[read.patient_id], read.imported_reader
        if read.reader_id:
            stored.has_accepted_person |= read.accepted and read.pk not in giving_way
            stored.has_accepted_person |= read.patient_id in central
            continue
        owners[read.pk] = stored, reader
        stored.reads[reader], stored.record.reads[reader] = read, ReadRecord()
        if read.accepted:
            stored.record.accepted = reader

    lesions: dict[int, tuple[Stored, str, str]] = {}
    for lesion in Lesion.objects.filter(CURRENT, read__in=owners):
        stored, reader = owners[lesion.read_id]
        lesions[lesion.pk] = stored, reader, lesion.name
        stored.record.reads[reader].lesions[lesion.name] = lesion.record
        stored.rows["lesion", reader, lesion.name] = lesion.pk
    for row in Measurement.objects.filter(CURRENT, lesion__read__in=owners).order_by("pk").iterator():
        if row.lesion_id in lesions and (visit := visits.get(row.timepoint_id)):
            stored, reader, name = lesions[row.lesion_id]
            stored.record.reads[reader].findings[name, visit] = row.record
            stored.rows["finding", reader, name, visit] = row.pk
    for call in RecordedCall.objects.filter(CURRENT, read__in=owners):
        if visit := visits.get(call.timepoint_id):
            stored, reader = owners[call.read_id]
            stored.record.reads[reader].calls[visit, call.criteria] = call.record
            stored.rows["call", reader, visit, call.criteria] = call.pk

    by_people = Measurement.objects.filter(
        CURRENT, timepoint__patient__in=by_id, lesion__read__reader__isnull=False
    )
    for patient_id, name in by_people.values_list("timepoint__patient", "timepoint__name").distinct():
        by_id[patient_id].read_by_people.add(name)
