"""Lays a patient's own values and features over the known ones."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import date
from decimal import Decimal

from analysis.patients.records import DURATIONS, MILESTONES, PatientRecord, VisitRecord
from analysis.tables.facts import FeatureFact, PatientFact, VisitRef
from analysis.tables.resolving.faults import Faults
from analysis.tables.resolving.limits import rounded

_TITLES = {
    "date": {key: f"the date of {label.lower()}" for key, label in MILESTONES.items()},
    "duration": {key: label.lower() for key, label in DURATIONS.items()},
    "attribute": {
        "site": "the site",
        "arm": "the arm",
        "complete_pathology": "the pathology result",
        "initial_mm": "the size before treatment",
        "residual_mm": "the size at pathology",
    },
    "covariate": {},
}
_STARTS = ("randomisation", "treatment_start")


def lay_values(values: list[PatientFact], record: PatientRecord, faults: Faults) -> None:
    by_key = defaultdict(list)
    for fact in values:
        if fact.group != "progression":
            by_key[fact.group, fact.key].append(fact)
    for (group, key), facts in sorted(by_key.items(), key=lambda item: (item[0][1] not in _STARTS, item[0])):
        if group == "date":
            facts = _most_precise(facts)
        value = faults.agreed(_TITLES[group].get(key, key), ((fact.value, fact.source) for fact in facts))
        if value is None:
            continue
        if key == "last_alive" and isinstance(value, date) and _is_before_start(value, record):
            # It is true, and says nothing: whoever started treatment was alive then.
            message = "This last date known alive is before the patient's start, so it is not used."
            faults.note(message, (fact.source for fact in facts))
        elif isinstance(value, date):
            _lay_date(record, key, value, imputed=facts[0].imputed)
        elif group == "attribute":
            setattr(record, key, rounded(value) if isinstance(value, Decimal) else value)
        else:
            getattr(record, f"{group}s")[key] = value


def _is_before_start(when: date, record: PatientRecord) -> bool:
    return any(when < record.dates[key] for key in _STARTS if key in record.dates)


def _month(when: object) -> tuple[int, int] | None:
    return (when.year, when.month) if isinstance(when, date) else None


def _most_precise(facts: list[PatientFact]) -> list[PatientFact]:
    """A year and month does not contradict a full date in that month."""
    months = {_month(fact.value) for fact in facts if not fact.imputed}
    return [fact for fact in facts if not (fact.imputed and _month(fact.value) in months)]


def _lay_date(record: PatientRecord, key: str, when: date, *, imputed: bool) -> None:
    if imputed and _month(record.dates.get(key)) == _month(when):
        return
    record.dates[key] = when
    record.imputed = record.imputed | {key} if imputed else record.imputed - {key}


def keep_imputed_dates_possible(record: PatientRecord) -> None:
    """Move an imputed outcome within its month, so that it is not before something that preceded it."""
    dates = record.dates
    for key in sorted(record.imputed - set(_STARTS), key=lambda key: key == "death"):
        earlier: list[object] = [dates.get(start) for start in _STARTS]
        if key == "death":
            earlier += [*dates.values(), *(visit.when for visit in record.visits.values())]
            for read in record.reads.values():
                earlier += [finding.when for finding in read.findings.values()]
                earlier += [call.when for call in read.calls.values()]
        month = _month(dates[key])
        dates[key] = max([dates[key], *(d for d in earlier if isinstance(d, date) and _month(d) == month)])


def lay_features(
    features: list[FeatureFact], visits: Mapping[VisitRef, VisitRecord], record: PatientRecord, faults: Faults
) -> None:
    by_visit = defaultdict(list)
    for fact in features:
        by_visit[visits[fact.visit].name if fact.visit else ""].append(fact)
    for visit, facts in by_visit.items():
        values: dict[str, float] = {}
        for fact in facts:
            for name, value in fact.values.items():
                if values.setdefault(name, value) != value:
                    faults.agreed(name, ((each.values.get(name), each.source) for each in facts))
                    return
        record.features[visit] = record.features.get(visit, {}) | values
