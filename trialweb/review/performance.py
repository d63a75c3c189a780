"""How often readers are adjudicated and chosen, and how long they take."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import timedelta

import numpy as np
from django.db.models import Exists, Min, OuterRef, QuerySet

from analysis.evaluation.confusion import Proportion, proportion
from analysis.patients.records import VisitKind
from trialweb.reads.models import Signature
from trialweb.review.models import Adjudication
from trialweb.scans.models import Study
from trialweb.trials.models import Assignment, Patient


@dataclass
class Workload:
    """One reader's, or with no name the whole review's."""

    reader: str = ""
    # Patients with a follow-up signed by both of their readers, and those of them who went to adjudication.
    compared: set[int] = field(default_factory=set)
    adjudicated: set[int] = field(default_factory=set)
    decided: int = 0
    chosen: int = 0
    # For each signed visit.
    days: list[float] = field(default_factory=list)

    @property
    def adjudication_rate(self) -> Proportion | None:
        return proportion(len(self.adjudicated & self.compared), len(self.compared))

    @property
    def chosen_rate(self) -> Proportion | None:
        return proportion(self.chosen, self.decided)

    @property
    def median_days(self) -> float | None:
        return float(np.median(self.days)) if self.days else None

    @property
    def days_90(self) -> float | None:
        return float(np.percentile(self.days, 90)) if self.days else None


def workloads(patients: QuerySet[Patient]) -> tuple[Workload, list[Workload]]:
    """The whole review's, and each reader's."""
    whole, readers = Workload(), defaultdict[str, Workload](Workload)
    _add_signatures(patients, whole, readers)
    names = (f"{read}__reader__username" for read in ("decision__read", "first", "second"))
    rows = Adjudication.objects.filter(patient__in=patients).values_list(
        "patient", "first__replaced", "second__replaced", *names
    )
    for patient, first_replaced, second_replaced, chosen, *pair in rows:
        # The rate is of the present pair, but a decision stays on both readers' records.
        if not (first_replaced or second_replaced):
            for each in (whole, *(readers[name] for name in pair)):
                each.adjudicated.add(patient)
        for name in pair if chosen else ():
            readers[name].decided += 1
            readers[name].chosen += chosen == name
    for name, each in readers.items():
        each.reader = name
    return whole, [readers[name] for name in sorted(readers)]


def _add_signatures(patients: QuerySet[Patient], whole: Workload, readers: dict[str, Workload]) -> None:
    studies = Study.objects.filter(timepoint__patient__in=patients).order_by()
    arrived = dict(studies.values("timepoint").annotate(at=Min("created_at")).values_list("timepoint", "at"))
    seats = Assignment.objects.filter(patient__in=patients).order_by("-pk")
    assigned = {
        (patient, name): at
        for patient, name, at in seats.values_list("patient", "user__username", "created_at")
    }
    seated = Assignment.last_held().filter(patient=OuterRef("read__patient"), user=OuterRef("read__reader"))
    signatures = Signature.objects.filter(read__patient__in=patients, version=1).annotate(
        counts=Exists(seated)
    )
    rows = signatures.values_list(
        "read__patient", "read__reader__username", "timepoint", "timepoint__kind", "created_at", "counts"
    )
    follow_ups = []
    for patient, name, visit, kind, at, counts in rows:
        if visit in arrived:
            # A reader does not answer for the time before the patient was theirs.
            available = max(arrived[visit], assigned.get((patient, name), arrived[visit]))
            for each in (whole, readers[name]) if available <= at else ():
                each.days.append((at - available) / timedelta(days=1))
        if counts and kind == VisitKind.FOLLOW_UP:
            follow_ups.append((patient, name, visit))
    signers = Counter(visit for _, _, visit in follow_ups)
    for patient, name, visit in follow_ups:
        for each in (whole, readers[name]) if signers[visit] > 1 else ():
            each.compared.add(patient)
