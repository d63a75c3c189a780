"""Keeps a recorded endpoint that a table gave by its dates true to those dates."""

from collections.abc import Mapping
from datetime import date

from analysis.patients.chronology import ChronologyError
from analysis.patients.records import MILESTONES, Duration, PatientRecord
from analysis.response import Protocol


def between(start: date, end: date, event: bool) -> Duration:
    return Duration(float((end - start).days + 1), event, end)


def recount(patient: PatientRecord, earlier_dates: Mapping[str, date], protocol: Protocol) -> None:
    """To be called when the patient's dates, or the day that the trial counts from, have changed."""
    progressed = "ttp" in patient.durations and patient.durations["ttp"].event
    for name, duration in list(patient.durations.items()):
        if duration.end is None:
            continue
        end: date | None = duration.end
        event = duration.event
        if end == earlier_dates.get("death") and not progressed:
            end = patient.dates.get("death") or patient.dates.get("last_alive")
            event = name == "pfs" and "death" in patient.dates
        elif end == earlier_dates.get("last_alive") and not event:
            # To be seen alive later is not to be seen free of progression.
            end = min(duration.end, patient.dates.get("last_alive", duration.end))
        origin = protocol.origin_of(name)
        if end is None:
            del patient.durations[name]
        elif origin in patient.dates and patient.dates[origin] <= end:
            patient.durations[name] = between(patient.dates[origin], end, event)
        else:
            raise ChronologyError(
                f"The recorded {name.upper()} ends on {end}, so it needs a {MILESTONES[origin].lower()} date "
                "that is not after that.",
                fields=(name, origin),
            )
