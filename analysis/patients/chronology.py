"""Refuses dates that cannot all be true, or that cannot be put in order."""

from datetime import UTC, date, datetime, timedelta
from itertools import pairwise

from analysis.errors import InputError
from analysis.patients.calendar import KIND_ORDER, Calendar
from analysis.patients.records import MILESTONES, PatientRecord, VisitKind

EARLIEST_DATE = date(1970, 1, 1)
# Any baseline after the start gets a warning; beyond this it would vouch for time that no scan covers.
LATEST_BASELINE_DAY = 42
MAX_DAYS = 36_500
# A duration recorded in whole months can be this far from the dates that it came from.
ROUNDING_DAYS = 16


class ChronologyError(InputError):
    """Names the visits and the fields at fault, so that an import can point to their rows."""

    def __init__(self, message: str, *, visits: tuple[str, ...] = (), fields: tuple[str, ...] = ()) -> None:
        super().__init__(message)
        self.visits, self.fields = visits, fields


def check_chronology(patient: PatientRecord) -> None:
    _check_milestones(patient)
    _check_placeable(patient)
    calendar = Calendar.of(patient)
    _check_order(patient, calendar)
    if calendar.is_dated:
        _check_within_life(patient, calendar)
    _check_durations(patient)


def _check_plausible(name: str, when: date, **blamed: tuple[str, ...]) -> None:
    # A day's grace, because it may already be tomorrow at the site.
    latest = datetime.now(UTC).date() + timedelta(days=1)
    if not EARLIEST_DATE <= when <= latest:
        fault = "in the future" if when > latest else "before 1970"
        raise ChronologyError(f"Check {name}: {when} is {fault}.", **blamed)


def _check_milestones(patient: PatientRecord) -> None:
    dates = patient.dates
    for name, when in dates.items():
        _check_plausible(f"the date of {MILESTONES[name].lower()}", when, fields=(name,))
    starts, outcomes = ("randomisation", "treatment_start"), ("new_therapy", "recurrence", "last_alive")
    pairs = [(start, end) for start in starts for end in (*outcomes, "death")]
    pairs += [("randomisation", "withdrawal"), ("treatment_start", "withdrawal"), ("withdrawal", "death")]
    for first, second in [*pairs, *((outcome, "death") for outcome in outcomes)]:
        if first in dates and second in dates and dates[first] > dates[second]:
            later = f"{MILESTONES[second].lower()} ({dates[second]})"
            raise ChronologyError(
                f"{MILESTONES[first]} ({dates[first]}) is after {later}.", fields=(first, second)
            )


def _check_placeable(patient: PatientRecord) -> None:
    visits = patient.visits.values()
    dated = tuple(visit.name for visit in visits if isinstance(visit.when, date))
    numbered = tuple(visit.name for visit in visits if isinstance(visit.when, int))
    undated = tuple(visit.name for visit in visits if visit.when is None)
    for visit in visits:
        if isinstance(visit.when, date):
            _check_plausible(f"the date of {visit.name}", visit.when, visits=(visit.name,))
        elif visit.when == 0:
            message = "There is no study day 0: treatment starts on day 1, and the day before is -1."
            raise ChronologyError(message, visits=(visit.name,))
    if undated and (dated or numbered):
        message = f"{undated[0]} has no date or study day, so it cannot be put in order with visits that do."
        raise ChronologyError(message, visits=undated)
    if numbered and (dated or patient.dates) and "treatment_start" not in patient.dates:
        message = "To use both dates and study days for a patient, enter the treatment start date."
        raise ChronologyError(message, visits=dated, fields=tuple(patient.dates))


def _check_order(patient: PatientRecord, calendar: Calendar) -> None:
    ordered = sorted(patient.visits.values(), key=calendar.day)
    for earlier, later in pairwise(ordered):
        both = (earlier.name, later.name)
        if earlier.kind == later.kind == VisitKind.BASELINE:
            raise ChronologyError(
                f"{earlier.name} and {later.name} cannot both be the baseline.", visits=both
            )
        if calendar.day(earlier) == calendar.day(later):
            raise ChronologyError(f"{earlier.name} and {later.name} are on the same day.", visits=both)
        if KIND_ORDER[earlier.kind] > KIND_ORDER[later.kind]:
            message = f"A {later.kind} scan must come first, but {earlier.name} is before {later.name}."
            raise ChronologyError(message, visits=both)


def _check_within_life(patient: PatientRecord, calendar: Calendar) -> None:
    death, survival = calendar.day_of(patient.dates.get("death")), patient.durations.get("os")
    for visit in patient.visits.values():
        day, blamed = calendar.day(visit), (visit.name,)
        # Growth before treatment would be called progression, and every later visit with it.
        if calendar.has_start and visit.kind == VisitKind.FOLLOW_UP and day <= 0:
            raise ChronologyError(
                f"{visit.name} is a follow-up, so it must come after the day that treatment starts. "
                "The last scan before treatment is the baseline.",
                visits=blamed,
                fields=("treatment_start",),
            )
        if calendar.has_start and visit.kind == VisitKind.BASELINE and day > LATEST_BASELINE_DAY:
            message = f"{visit.name} is {day} days after treatment starts, too late to be its baseline."
            raise ChronologyError(message, visits=blamed, fields=("treatment_start",))
        if death is not None and day > death:
            message = f"{visit.name} is after the date of death ({patient.dates['death']})."
            raise ChronologyError(message, visits=blamed, fields=("death",))
        if calendar.has_start and survival and survival.event and day > survival.days + ROUNDING_DAYS:
            message = f"{visit.name} is after the recorded death, {survival.days:g} days from the start."
            raise ChronologyError(message, visits=blamed, fields=("os",))


def _check_durations(patient: PatientRecord) -> None:
    start, death = patient.dates.get("treatment_start"), patient.dates.get("death")
    survival = patient.durations.get("os")
    for name, duration in patient.durations.items():
        what = f"recorded {name.upper()}"
        if not 0 <= duration.days <= MAX_DAYS:
            raise ChronologyError(f"The {what} must be from 0 to {MAX_DAYS:,} days.", fields=(name,))
        if survival and survival.event and duration.days > survival.days + ROUNDING_DAYS:
            raise ChronologyError(f"The {what} is longer than the time to death.", fields=(name, "os"))
        if start and name == "os" and duration.event:
            _check_nothing_follows(patient, start + timedelta(days=duration.days - 1))
        if start:
            # The trial may count from randomisation, which gives the earlier end.
            end = min(start, patient.dates.get("randomisation", start)) + timedelta(days=duration.days - 1)
            if death and (end - death).days > ROUNDING_DAYS:
                message = f"The {what} ends on {end}, after the date of death ({death})."
                raise ChronologyError(message, fields=(name, "death"))
            _check_plausible(f"the end of the {what}", end, fields=(name,))


def _check_nothing_follows(patient: PatientRecord, recorded_death: date) -> None:
    for name in ("new_therapy", "recurrence", "last_alive"):
        if name in patient.dates and (patient.dates[name] - recorded_death).days > ROUNDING_DAYS:
            later = f"{MILESTONES[name]} ({patient.dates[name]})"
            raise ChronologyError(
                f"{later} is after the recorded death ({recorded_death}).", fields=(name, "os")
            )
