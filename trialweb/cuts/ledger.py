"""What a cut remembers of each patient, in words, so that it can be compared with any other cut."""

import gzip
from collections import defaultdict
from collections.abc import Iterator
from datetime import date, datetime

import msgspec

from analysis.errors import InputError
from analysis.response import criteria_label
from trialweb.cuts import files
from trialweb.imports.plan import patient_values
from trialweb.imports.wording import describe, name_of
from trialweb.provenance import fingerprint
from trialweb.reads.cases import Case
from trialweb.reads.digests import Dossier
from trialweb.reads.models import ImportedFeatures
from trialweb.reads.summaries import ENDPOINTS
from trialweb.storage import hash_of
from trialweb.trials.models import CURRENT, Trial
from trialweb.ultrasound.models import Spectra
from trialweb.ultrasound.stored import recordings_in

FEATURES = "Imported features"

# By visit, or "" for the patient as a whole, then by the name that an import's audit entry gives the value.
Values = dict[str, dict[str, str]]


class Account(msgspec.Struct, frozen=True):
    code: str
    # Whatever the cut-off, which tells a value that was amended from one that came inside.
    recorded: Values
    # None for a patient who had not started.
    inside: Values | None
    calls: Values = {}
    endpoints: dict[str, str] = {}


class Ledger(msgspec.Struct, frozen=True):
    """A stored format."""

    at: datetime
    cutoff: date | None
    # The trial's changes take turns, so the cut holds exactly those up to this audit entry.
    last_entry: int
    settings: dict[str, str]
    models: dict[str, str]
    accounts: dict[int, Account]
    format: int = files.FORMAT

    def keep(self) -> str:
        return files.keep(gzip.compress(msgspec.json.encode(self), 1, mtime=0))

    @classmethod
    def read(cls, name: str) -> "Ledger":
        return files.decode(gzip.decompress(files.read(name)), cls)


def accounts(trial: Trial, whole: list[Dossier], kept: list[Dossier]) -> dict[int, Account]:
    inside, features = {each.case.patient.pk: each for each in kept}, _features(trial)
    found = {}
    for dossier in whole:
        patient = dossier.case.patient
        recorded = _values(dossier, features.get(patient.pk, ""))
        if cut := inside.get(patient.pk):
            values = recorded if cut is dossier else _values(cut, features.get(patient.pk, ""))
            found[patient.pk] = Account(patient.code, recorded, values, *_results(cut.case))
        else:
            found[patient.pk] = Account(patient.code, recorded, None)
    return found


def signature_name(reader: str, visit: str) -> str:
    return f"Signature of {reader} at {visit}"


def mask_name(finding: str) -> str:
    return f"Mask of {finding}"


def recording_name(visit: str, scanner: str) -> str:
    return f"Ultrasound at {visit} on {scanner}"


def _spectra_in_words(spectra: Spectra | None) -> str:
    if spectra is None or spectra.problem:
        return "no values"
    return f"outlined by {spectra.outline.read.name}, values with checksum {fingerprint(spectra.values)[:8]}"


def _features(trial: Trial) -> dict[int, str]:
    """A checksum stands for each patient's, which may number thousands."""
    rows = ImportedFeatures.objects.filter(CURRENT, patient__trial=trial)
    hashes = defaultdict(list)
    for patient, visit, values in rows.values_list("patient", "timepoint", "values").iterator():
        hashes[patient].append(fingerprint([visit, values]))
    return {patient: f"checksum {fingerprint(sorted(own))[:8]}" for patient, own in hashes.items()}


def _values(dossier: Dossier, features: str) -> Values:
    values: Values = defaultdict(dict)
    for visit, name, value in _facts(dossier):
        if value is not None:
            values[visit][name] = describe(value)
    for timepoint, recording, spectra in recordings_in(dossier):
        words = f"frames {hash_of(recording.file)[:8]}, {_spectra_in_words(spectra)}"
        values[timepoint.name][recording_name(timepoint.name, recording.scanner)] = words
    values[""] |= {FEATURES: features} if features else {}
    return dict(values)


def _facts(dossier: Dossier) -> Iterator[tuple[str, str, object]]:
    record = dossier.whole_record
    yield "", name_of("patient", ()), record.code
    yield "", name_of("accepted", ()), record.accepted
    for kind, group in patient_values(record).items():
        yield from (("", name_of(kind, (name,)), value) for name, value in group.items())
    yield from ((name, name_of("visit", (name,)), visit) for name, visit in record.visits.items())
    for reader, read in record.reads.items():
        yield from (("", name_of("lesion", (reader, name)), each) for name, each in read.lesions.items())
        yield from ((key[1], name_of("finding", (reader, *key)), each) for key, each in read.findings.items())
        yield from ((key[0], name_of("call", (reader, *key)), each) for key, each in read.calls.items())
    for case in dossier.reads:
        for visit in (each for each in case.timepoints if each.pk in case.signatures):
            name = signature_name(case.reader or "", visit.name)
            yield visit.name, name, f"version {case.signatures[visit.pk].version}"
    for case in (each for each in dossier.reads if each.masks):
        for lesion in case.lesions:
            for visit in case.timepoints:
                if mask := case.mask(case.finding(lesion, visit)):
                    name = mask_name(name_of("finding", (case.reader or "", lesion.name, visit.name)))
                    yield visit.name, name, f"{mask.method}, {mask.volume_mm3:.1f} mm³"


def _results(case: Case) -> tuple[Values, dict[str, str]]:
    calls: Values = defaultdict(dict)
    endpoints = {}
    try:
        for criteria, assessment in case.assessments.items():
            label = criteria_label(criteria)
            for call in assessment.visits:
                calls[call.visit][label] = call.response
            endpoints[f"Best response, {label}"] = assessment.best_response.response
            endpoints[f"Confirmed best response, {label}"] = assessment.confirmed_best_response.response
        for name, title in ENDPOINTS.items():
            if endpoint := case.review.endpoint(name):
                unit = "day" if endpoint.days == 1 else "days"
                endpoints[title] = f"{endpoint.days:g} {unit}, {'event' if endpoint.event else 'censored'}"
    except InputError as error:
        endpoints["Cannot be assessed"] = str(error)
    return dict(calls), endpoints
