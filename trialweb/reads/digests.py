"""What is derived from one patient's rows, kept until those rows, the trial's settings or the code change.

Reading a large trial's measurements and deriving its calls takes seconds, so pages and tables that span
patients read digests. One that is missing or out of date is derived on the spot, so none is ever stale.
"""

import hashlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from typing import Any, Generic, Protocol, TypeVar

from django.db.models import Count, F, QuerySet
from msgspec import msgpack

import analysis
import trialweb
from analysis.patients.records import PatientRecord
from trialweb.audit.services import snapshot
from trialweb.jobs.models import Job, Queue
from trialweb.jobs.services import JobKind
from trialweb.provenance import fingerprint
from trialweb.reads.cases import Case, load_cases
from trialweb.reads.models import Read, StoredDigest
from trialweb.trials.models import Patient, Trial

DIGEST = JobKind("digest", Queue.LONG)
PATIENTS_AT_ONCE = 100

T = TypeVar("T")


@dataclass(frozen=True)
class Batch:
    """The patients who were loaded together, each by their dossier's `case`, and with no cut-off."""

    cases: list[Case] = field(default_factory=list)
    _fetched: dict[object, Any] = field(default_factory=dict)

    def fetched(self, fetch: Callable[[list[Case]], T]) -> T:
        """For rows that few digests need: `fetch` runs once for all of the patients."""
        if fetch not in self._fetched:
            self._fetched[fetch] = fetch(self.cases)
        found: T = self._fetched[fetch]
        return found


@dataclass(frozen=True)
class Dossier:
    """One patient: the case of the accepted read, which may have no read, and the case of every read."""

    case: Case
    reads: list[Case]
    batch: Batch = field(repr=False, compare=False)

    @property
    def cases(self) -> list[Case]:
        """Of every read, after the patient's case without a read where none is accepted."""
        return self.reads if self.case.read else [self.case, *self.reads]

    @property
    def whole_record(self) -> PatientRecord:
        """With every read, since any reader's scan shows the patient alive."""
        reads = {reader: read for case in self.reads for reader, read in case.record.reads.items()}
        return replace(self.case.record, reads=reads)


@dataclass(frozen=True, eq=False)
class Digest(Generic[T]):
    """`derive` may use nothing but its dossier, and gives a value of `kind`, which msgspec can store."""

    name: str
    kind: Any
    derive: Callable[[Dossier], T]
    # Costly and seldom needed, so no worker prepares it ahead.
    on_request: bool = False

    def __post_init__(self) -> None:
        assert self.name not in DIGESTS, "Two digests have one name."
        if not self.on_request:
            DIGESTS[self.name] = self

    @cached_property
    def decode(self) -> Callable[[bytes | memoryview], T]:
        return msgpack.Decoder(self.kind).decode


DIGESTS: dict[str, Digest[Any]] = {}


class Source(Protocol):
    """A trial's patients, as they are now or as they were at some cut-off."""

    @property
    def trial(self) -> Trial: ...

    def digests(self, digest: Digest[T]) -> dict[int, T]:
        """By patient id, in the order of their codes."""
        ...

    def prepare(self, digests: Sequence[Digest[Any]]) -> None:
        """Before many are asked for. A patient's share their rows and calls, so are quicker made together."""


@dataclass(frozen=True)
class Live:
    trial: Trial
    patients: QuerySet[Patient]

    @cached_property
    def ids(self) -> list[int]:
        return list(self.patients.filter(trial=self.trial).order_by("code").values_list("pk", flat=True))

    def digests(self, digest: Digest[T]) -> dict[int, T]:
        kept = _current(self.trial).filter(name=_key(self.trial, digest.name), patient__in=self.patients)
        data = dict(kept.values_list("patient", "data"))
        missing = [each for each in self.ids if each not in data]
        for start in range(0, len(missing), PATIENTS_AT_ONCE):
            rows = derive(self.trial, missing[start : start + PATIENTS_AT_ONCE], [digest])
            data |= {row.patient_id: row.data for row in rows}
        return {each: digest.decode(data[each]) for each in self.ids}

    def prepare(self, digests: Sequence[Digest[Any]]) -> None:
        lacking = lacking_digests(self.trial, digests).filter(pk__in=self.patients)
        missing = list(lacking.values_list("pk", flat=True))
        for start in range(0, len(missing), PATIENTS_AT_ONCE):
            derive(self.trial, missing[start : start + PATIENTS_AT_ONCE], digests)


def load_dossiers(trial: Trial, patients: QuerySet[Patient]) -> list[Dossier]:
    dossiers, batch = [], Batch()
    for _, own in groupby(load_cases(trial, patients, Read.objects.all()), lambda case: case.patient.pk):
        cases = list(own)
        first, reads = cases[0], [case for case in cases if case.read]
        accepted = next((case for case in cases if case.read and case.read.accepted), None)
        counting = accepted or Case(trial, first.patient, first.course, first.timepoints, first.covariates)
        batch.cases.append(counting)
        dossiers.append(Dossier(counting, reads, batch))
    return dossiers


def derive(trial: Trial, patient_ids: Sequence[int], digests: Sequence[Digest[Any]]) -> list[StoredDigest]:
    """Derive and store the digests of a batch of patients."""
    patients = Patient.objects.filter(pk__in=patient_ids)
    # Read before the data, so that a change made meanwhile leaves the digest out of date.
    revisions, stamp = dict(patients.values_list("pk", "revision")), _stamp(trial)
    rows = [
        StoredDigest(
            patient_id=dossier.case.patient.pk,
            name=_key(trial, digest.name),
            revision=revisions[dossier.case.patient.pk],
            stamp=stamp,
            data=msgpack.encode(digest.derive(dossier)),
        )
        for dossier in load_dossiers(trial, patients)
        for digest in digests
    ]
    # In one order, so that two writers cannot each wait for a row that the other holds.
    rows.sort(key=lambda row: (row.patient_id, row.name))
    return StoredDigest.objects.bulk_create(
        rows,
        update_conflicts=True,
        unique_fields=["name", "patient"],
        update_fields=["revision", "stamp", "data"],
    )


def request_digests() -> None:
    """For each large trial that has changed, once its other work is done. A small one needs no head start."""
    large = Trial.objects.annotate(size=Count("patients")).filter(size__gt=PATIENTS_AT_ONCE)
    for trial in large.exclude(pk__in=Job.objects.unfinished().values("trial")):
        DIGEST.ensure(trial, "Prepare pages and tables", revision=trial.revision, stamp=_stamp(trial))


def lacking_digests(trial: Trial, digests: Collection[Digest[Any]] = DIGESTS.values()) -> QuerySet[Patient]:
    names = [_key(trial, digest.name) for digest in digests]
    kept = _current(trial).filter(name__in=names, patient__trial=trial).values("patient")
    complete = kept.annotate(count=Count("pk")).filter(count=len(names))
    return trial.patients.exclude(pk__in=complete.values("patient"))


def _key(trial: Trial, name: str) -> str:
    """Those derived without the arms are kept apart."""
    return f"{name}*" if trial.hides_arms else name


def _current(trial: Trial) -> QuerySet[StoredDigest]:
    return StoredDigest.objects.filter(stamp=_stamp(trial), revision=F("patient__revision"))


def _stamp(trial: Trial) -> str:
    return fingerprint([snapshot(trial), code_version()])[:16]


@cache
def code_version() -> str:
    code = hashlib.sha256()
    for package in (analysis, trialweb):
        for path in sorted(Path(package.__path__[0]).rglob("*.py")):
            code.update(path.read_bytes())
    return code.hexdigest()
