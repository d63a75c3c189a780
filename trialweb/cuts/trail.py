"""Which audit entries, between two cuts, changed which of the values in their ledgers."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from trialweb.audit.models import AuditEntry
from trialweb.cuts.ledger import FEATURES, mask_name, recording_name, signature_name
from trialweb.imports.wording import COURSE_NAMES, name_of
from trialweb.reads.models import Lesion, Measurement, Read
from trialweb.trials.models import Timepoint, Trial
from trialweb.ultrasound.models import Recording

IDENTITY = {"code": "Patient", "site_id": "Site", "arm": "Arm"}


class Edit(NamedTuple):
    at: datetime
    who: str
    reason: str


class Trail:
    def __init__(self, trial: Trial, *, after: int, through: int) -> None:
        self.trial = trial
        self._edits: dict[tuple[int | None, str], list[Edit]] = defaultdict(list)
        entries = AuditEntry.objects.filter(trial_id=trial.pk, pk__gt=after, pk__lte=through)
        for entry in entries.order_by("pk").iterator():
            edit = Edit(entry.at, entry.actor_in_words, entry.reason)
            for name in set(self._names(entry)):
                self._edits[entry.patient_id, name].append(edit)

    def of(self, patient: int | None, *names: str) -> list[Edit]:
        """Oldest first. The trial's settings belong to no patient."""
        return sorted({edit for name in names for edit in self._edits.get((patient, name), ())})

    def _names(self, entry: AuditEntry) -> Iterable[str]:
        before, after = entry.before, entry.after
        changed, row = _differing(before, after), after or before
        if entry.action == "values imported":
            return (FEATURES if name.startswith("Feature ") else name for name in before | after)
        match entry.subject_type:
            case "trials.trial":
                return changed + _differing(
                    before.get("protocol_choices", {}), after.get("protocol_choices", {})
                )
            case "trials.patient":
                return [IDENTITY[name] for name in changed if name in IDENTITY]
            case "trials.course":
                return [COURSE_NAMES[name] for name in changed if name in COURSE_NAMES]
            case "trials.covariates":
                names = _differing(before.get("values", {}), after.get("values", {}))
                return [name_of("covariates", (name,)) for name in names]
            case "trials.timepoint":
                return [name_of("visit", (each["name"],)) for each in (before, after) if each]
            case "reads.read" if row.get("accepted") or before.get("accepted"):
                return [name_of("accepted", ())]
            case "reads.lesion":
                return [name_of("lesion", (self._readers[row["read_id"]], row["name"]))]
            case "reads.measurement":
                return [self._finding(row["lesion_id"], row["timepoint_id"])]
            case "reads.recordedcall":
                visit = self._visits.get(row["timepoint_id"], "")
                return [name_of("call", (self._readers[row["read_id"]], visit, row["criteria"]))]
            case "reads.signature" if "read_id" in row:
                visit = self._visits.get(row["timepoint_id"], "")
                return [signature_name(self._readers[row["read_id"]], visit)]
            case "reads.mask" if "measurement_id" in row:
                return [mask_name(self._finding(*self._masked[row["measurement_id"]]))]
            case "ultrasound.recording":
                return [self._recordings[entry.subject_id]]
            case "ultrasound.outline":
                return [self._recordings[row["recording_id"]]]
        return ()

    def _finding(self, lesion: int, visit: int) -> str:
        return name_of("finding", (*self._lesions[lesion], self._visits.get(visit, "")))

    @cached_property
    def _readers(self) -> dict[int, str]:
        reads = Read.objects.filter(patient__trial=self.trial).select_related("reader")
        return {each.pk: each.key for each in reads}

    @cached_property
    def _lesions(self) -> dict[int, tuple[str, str]]:
        rows = Lesion.objects.filter(read__in=Read.objects.filter(patient__trial=self.trial))
        readers = self._readers
        return {
            pk: (readers.get(read, ""), name) for pk, read, name in rows.values_list("pk", "read", "name")
        }

    @cached_property
    def _visits(self) -> dict[int, str]:
        return dict(Timepoint.objects.filter(patient__trial=self.trial).values_list("pk", "name"))

    @cached_property
    def _recordings(self) -> dict[int, str]:
        rows = Recording.objects.filter(timepoint__patient__trial=self.trial)
        named = rows.values_list("pk", "timepoint__name", "scanner")
        return {pk: recording_name(visit, scanner) for pk, visit, scanner in named}

    @cached_property
    def _masked(self) -> dict[int, tuple[int, int]]:
        rows = Measurement.objects.filter(timepoint__patient__trial=self.trial, masks__isnull=False)
        return {pk: (lesion, visit) for pk, lesion, visit in rows.values_list("pk", "lesion", "timepoint")}


def _differing(before: dict[str, object], after: dict[str, object]) -> list[str]:
    return [name for name in before | after if before.get(name) != after.get(name)]
