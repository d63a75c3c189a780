"""Writes a plan, in bulk. The caller holds the transaction and the trial's lock."""

from collections.abc import Iterable
from typing import Any, TypeVar

from django.utils import timezone

from analysis.response import CRITERIA
from trialweb.imports.plan import PatientPlan, Plan
from trialweb.imports.stored import Stored
from trialweb.reads.models import ImportedFeatures, Lesion, Measurement, Read, RecordedCall
from trialweb.trials.changes import Change
from trialweb.trials.models import Course, Covariates, Patient, Site, Timepoint, Trial, Versioned

PATIENTS_AT_ONCE = 100
IDS_PER_QUERY = 500

Version = TypeVar("Version", bound=Versioned)
# For each row: whose it is, its key in `Stored.rows`, and its values.
Rows = Iterable[tuple[Stored, tuple[str, ...], dict[str, Any]]]


def apply_plan(change: Change, trial: Trial, plan: Plan, named_criteria: set[str]) -> None:
    if not plan.patients:
        return
    sites = _sites(change, trial, plan)
    # In batches, so that the rows of a large import are never all in memory.
    for start in range(0, len(plan.patients), PATIENTS_AT_ONCE):
        _Batch(change, trial, sites, plan.patients[start : start + PATIENTS_AT_ONCE]).write()
    recorded = {criteria for each in plan.patients for *_, criteria in each.keys("call")}
    change.edit(
        "settings changed",
        trial,
        criteria=[name for name in CRITERIA if name in {*trial.criteria, *recorded, *named_criteria}],
    )


def _sites(change: Change, trial: Trial, plan: Plan) -> dict[str, Site]:
    sites = {site.name.casefold(): site for site in trial.sites.all()}
    for name in (each.record.site for each in plan.patients):
        if name and name.casefold() not in sites:
            sites[name.casefold()] = change.add("site added", Site(trial=trial, name=name))
    return sites


def _words(plan: PatientPlan) -> dict[str, Any]:
    words = [edit.in_words for edit in plan.edits]
    return {
        "before": {name: before for name, before, _ in words if before},
        "after": {name: after for name, _, after in words},
    }


class _Batch:
    def __init__(
        self, change: Change, trial: Trial, sites: dict[str, Site], plans: list[PatientPlan]
    ) -> None:
        self.change, self.sites = change, sites
        self.plans = [
            (plan, plan.stored or Stored(Patient(trial=trial, code=plan.record.code), plan.record, {}))
            for plan in plans
        ]

    def write(self) -> None:
        self._patients()
        self._timepoints()
        self._reads()
        self._replace(Course, self._courses())
        self._replace(Covariates, self._covariates())
        self._replace(ImportedFeatures, self._features())
        self._replace(Lesion, self._lesions())
        self._replace(Measurement, self._measurements())
        self._replace(RecordedCall, self._calls())
        self.change.log_patients("values imported", {each.patient: _words(plan) for plan, each in self.plans})

    def _replace(self, model: type[Version], rows: Rows) -> None:
        """Each row supersedes the one with its key."""
        pending = list(rows)
        old = [stored.rows[key] for stored, key, _ in pending if key in stored.rows]
        for start in range(0, len(old), IDS_PER_QUERY):
            model._default_manager.filter(pk__in=old[start : start + IDS_PER_QUERY]).update(
                superseded_at=timezone.now()
            )
        author = self.change.actor.pk if self.change.actor else None
        new = model._default_manager.bulk_create(
            model(created_by_id=author, **values) for *_, values in pending
        )
        for (stored, key, _), row in zip(pending, new, strict=True):
            stored.rows[key] = row.pk

    def _patients(self) -> None:
        for plan, stored in self.plans:
            stored.patient.site, stored.patient.arm = (
                self.sites.get(plan.record.site.casefold()),
                plan.record.arm,
            )
        changed = [stored.patient for plan, stored in self.plans if plan.stored and plan.keys("identity")]
        Patient.objects.bulk_update(changed, ["site", "arm"])
        Patient.objects.bulk_create(stored.patient for plan, stored in self.plans if not plan.stored)

    def _timepoints(self) -> None:
        added: list[Timepoint] = []
        changed: list[Timepoint] = []
        for plan, stored in self.plans:
            for (name,) in plan.keys("visit"):
                old = stored.timepoints.get(name)
                values = Timepoint.values_of(plan.record.visits[name])
                stored.timepoints[name] = Timepoint(
                    pk=old.pk if old else None, patient=stored.patient, **values
                )
                (changed if old else added).append(stored.timepoints[name])
        # A baseline gives up its place before another takes it.
        for timepoint in sorted(changed, key=lambda timepoint: timepoint.is_baseline):
            timepoint.save(force_update=True)
        Timepoint.objects.bulk_create(added)

    def _reads(self) -> None:
        added = []
        for plan, stored in self.plans:
            accepted = plan.record.accepted
            if plan.keys("accepted") and plan.stored:
                stored.patient.reads.update(accepted=False)
                stored.patient.reads.filter(reader=None, imported_reader=accepted).update(accepted=True)
            for reader in sorted(plan.record.reads.keys() - stored.reads.keys()):
                stored.reads[reader] = Read(
                    patient=stored.patient, imported_reader=reader, accepted=reader == accepted
                )
                added.append(stored.reads[reader])
        Read.objects.bulk_create(added)

    def _courses(self) -> Rows:
        for plan, stored in self.plans:
            if not plan.stored or plan.keys("course"):
                yield stored, ("course",), {"patient": stored.patient} | Course.values_of(plan.record)

    def _covariates(self) -> Rows:
        for plan, stored in self.plans:
            if plan.keys("covariates"):
                yield stored, ("covariates",), {"patient": stored.patient, "values": plan.record.covariates}

    def _features(self) -> Rows:
        for plan, stored in self.plans:
            for visit in sorted({visit for visit, _ in plan.keys("features")}):
                place = {"patient": stored.patient, "timepoint": stored.timepoints[visit] if visit else None}
                yield stored, ("features", visit), place | {"values": plan.record.features[visit]}

    def _lesions(self) -> Rows:
        for plan, stored in self.plans:
            for reader, name in plan.keys("lesion"):
                values = Lesion.values_of(plan.record.reads[reader].lesions[name])
                yield stored, ("lesion", reader, name), {"read_id": stored.reads[reader].pk} | values

    def _measurements(self) -> Rows:
        for plan, stored in self.plans:
            # A corrected lesion is a new row, so its findings are written again to belong to it.
            edited = {*plan.keys("finding"), *plan.keys("lesion")}
            for reader, read in plan.record.reads.items():
                for (name, visit), finding in read.findings.items():
                    if (reader, name) in edited or (reader, name, visit) in edited:
                        place = {
                            "lesion_id": stored.rows["lesion", reader, name],
                            "timepoint_id": stored.timepoints[visit].pk,
                        }
                        yield stored, ("finding", reader, name, visit), place | Measurement.values_of(finding)

    def _calls(self) -> Rows:
        for plan, stored in self.plans:
            for reader, visit, criteria in plan.keys("call"):
                place = {"read_id": stored.reads[reader].pk, "timepoint_id": stored.timepoints[visit].pk}
                values = RecordedCall.values_of(plan.record.reads[reader].calls[visit, criteria])
                yield stored, ("call", reader, visit, criteria), place | values | {"criteria": criteria}
