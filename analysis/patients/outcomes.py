"""What a model may be asked to predict. True is always the better outcome."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from analysis.patients.labels import REFRACTORY_BEFORE_DAYS, Label
from analysis.patients.review import Review
from analysis.response import Category, Endpoint, Protocol, progression_free_at

YEAR_DAYS = 365
ENDPOINT_TITLES = {
    "pfs": "Progression-free survival",
    "ttp": "Time to progression",
    "os": "Overall survival",
    "rfs": "Recurrence-free survival",
}

# Its value, None when unknown, and the reason.
Known = tuple[bool | None, str]


@dataclass(frozen=True)
class Outcome:
    name: str
    # May hold {days}, the horizon.
    wording: str
    classes: tuple[str, str]
    of: Callable[[Review], Known]
    # The time to event that goes with it, for survival models and curves.
    endpoint: str
    # Days from the start at which that endpoint settles it. None for an outcome with no such day.
    horizon: Callable[[Protocol], int | None] = lambda protocol: None
    # Read off the first follow-up's scans, so that features of those scans are concurrent with it.
    settled_at_first_visit: bool = False
    # Why the question does not arise for a patient, or "".
    not_asked: Callable[[Review], str] = lambda review: ""

    def title(self, protocol: Protocol) -> str:
        return self.wording.format(days=self.horizon(protocol))

    def known_on(self, review: Review) -> int | None:
        """The horizon in days after treatment start, as visits are counted. A scan that day settles it."""
        horizon = self.horizon(review.protocol)
        if horizon is None or self.endpoint == "ttp":
            return horizon
        return (review.protocol.start_of(review.subject) or 0) + horizon - 1

    def time_to_event(self, review: Review) -> Endpoint | None:
        if self.endpoint == "ttp":
            return review.time_to_progression_after_treatment
        return review.endpoint(self.endpoint)


def _event_free(name: str, days: int, review: Review) -> Known:
    endpoint, title = review.endpoint(name), ENDPOINT_TITLES[name]
    if endpoint is None:
        return None, f"{title} is not known."
    how = "ends" if endpoint.event else "is censored"
    return progression_free_at(endpoint, days), f"{title} {how} at {endpoint.days:g} days."


def _label(name: str, review: Review) -> Label:
    return next(label for label in review.labels if label.name == name)


def _is(name: str, better: bool, review: Review) -> Known:
    label = _label(name, review)
    return None if label.value is None else label.value == better, label.why


def _pathology(review: Review) -> Known:
    complete = review.patient.complete_pathology
    if complete is None:
        return None, "No pathology result is recorded."
    return complete, f"Pathology found {'no ' if complete else ''}invasive cancer."


def _not_a_progressor(review: Review) -> str:
    calls = review.judged("irRECIST").calls
    if calls and calls[0].category == Category.PD:
        return ""
    return "The first irRECIST call is not irPD, and hyperprogression is judged among progressors."


_ALL = (
    Outcome(
        "progression-free",
        "Progression-free at {days} days",
        ("Progression-free", "Progressed"),
        lambda review: _event_free("pfs", review.protocol.landmark_days, review),
        "pfs",
        horizon=lambda protocol: protocol.landmark_days,
    ),
    Outcome(
        "alive",
        "Alive at one year",
        ("Alive", "Died"),
        partial(_event_free, "os", YEAR_DAYS),
        "os",
        horizon=lambda protocol: YEAR_DAYS,
    ),
    Outcome(
        "tace-susceptible",
        "No progression within 14 weeks of chemoembolization",
        ("Susceptible", "Refractory"),
        partial(_is, "tace_refractory", False),
        "ttp",
        horizon=lambda protocol: REFRACTORY_BEFORE_DAYS,
    ),
    Outcome(
        "immunotherapy-benefit",
        "Benefit by irRECIST, counting pseudoprogression",
        ("Benefit", "No benefit"),
        partial(_is, "immunotherapy_benefit", True),
        "os",
        settled_at_first_visit=True,
    ),
    Outcome(
        "hyperprogression",
        "Ordinary progression, not hyperprogression",
        ("Ordinary progression", "Hyperprogression"),
        partial(_is, "hyperprogression", False),
        "os",
        settled_at_first_visit=True,
        not_asked=_not_a_progressor,
    ),
    Outcome(
        "modified-response",
        "Modified response score of 3 to 5",
        ("Responder", "Non-responder"),
        partial(_is, "modified_responder", True),
        "rfs",
    ),
    Outcome(
        "complete-pathology",
        "Pathological complete response",
        ("Complete response", "Residual disease"),
        _pathology,
        "rfs",
    ),
)
OUTCOMES = {outcome.name: outcome for outcome in _ALL}
