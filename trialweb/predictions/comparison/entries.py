"""The patients on whom every method can be judged, and why each of the others cannot be."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from analysis import response
from analysis.errors import InputError
from analysis.patients.outcomes import OUTCOMES
from trialweb.predictions.comparison.history import (
    EARLY_VISITS,
    HISTORY,
    WHOLE_HISTORY,
    History,
    Seen,
    rivals,
)
from trialweb.predictions.comparison.question import Question
from trialweb.predictions.comparison.scores import Score
from trialweb.predictions.design import BASELINE, FIRST
from trialweb.predictions.models import Predictor
from trialweb.predictions.visits import at_risk, check_early, check_still_open
from trialweb.reads.digests import Source
from trialweb.reads.subgroups import failing

SIZE_CHANGE = "Size change"
# A method that few patients have would shrink the cohort for all the others, so it is set aside.
LEAST_COVERAGE = 0.8

FILTERED = "Outside the filter"
NO_PREDICTION = "No prediction"
TRAINED_ON = "Used in training"
NO_VISIT = "No fair visit to compare at"
TOO_EARLY = "The model saw a later scan than the criteria"
NO_CALL = "No call or size change at the visit"
NOT_EVALUABLE = "Not evaluable (NE) at the visit"
PROGRESSED = "Had progressed at the visit"


class LeftOut(NamedTuple):
    patient: History
    heading: str
    why: str = ""


@dataclass(slots=True)
class Entry:
    patient: History
    prediction: Score
    visit: Seen
    # By criteria.
    calls: dict[str, str]
    label: bool | None
    # Of the visit: its own, or the landmark given for it.
    day: float | None
    # As known at the visit: by the calls so far, or by a progression that the trial recorded by then.
    has_progressed: bool

    def time_after_visit(self, endpoint: str) -> tuple[float, bool] | None:
        """None unless the patient was still at risk after the visit."""
        end = self.patient.ends.get(endpoint)
        if end is None or self.day is None:
            return None
        days = round(end.day - self.day, 2) if self.visit.day is None else round(end.day) - self.day
        return at_risk(days, end.event, self.visit.standings.get(endpoint))


class Cohort:
    def __init__(
        self, source: Source, predictor: Predictor, scores: Mapping[int, Score], question: Question
    ) -> None:
        self.trial, self.predictor, self.question = source.trial, predictor, question
        self.outcome = OUTCOMES[question.outcome or predictor.design.outcome]
        self.own_visit = FIRST if predictor.design.visit == BASELINE else predictor.design.visit
        self.visit = question.visit or self.own_visit
        self.patients = list(source.digests(HISTORY).values())
        cut_short = (each for each in self.patients if len(each.visits) == EARLY_VISITS)
        self._is_whole = any(_find(each, self.own_visit) is None for each in cut_short)
        if self._is_whole:
            self.patients = list(source.digests(WHOLE_HISTORY).values())
        self.left_out: list[LeftOut] = []
        self._check_question()
        self._categories = {name: response.find_criteria(name).responses for name in rivals(self.trial)}
        outside = failing(source, question.subgroup)
        found = self._keep([self._enter(each, scores.get(each.pk), outside) for each in self.patients])
        self._choose_methods(found)
        self.entries = self._keep([self._lack(each) or each for each in found])

    def _check_question(self) -> None:
        if self.visit.casefold() == BASELINE:
            raise InputError("The criteria make no call at baseline. Choose a follow-up.")
        if self.question.unseen and not self.predictor.locked_model_id:
            raise InputError(f"{self.predictor} is not locked, so it trains on every known outcome.")
        name = self.question.landmark_covariate
        if name and not any(isinstance(each.covariates.get(name), float | int) for each in self.patients):
            raise InputError(f"No patient with undated visits has a number for “{name}”.")

    def _keep(self, found: list[Entry | LeftOut]) -> list[Entry]:
        self.left_out += [each for each in found if isinstance(each, LeftOut)]
        return [each for each in found if isinstance(each, Entry)]

    def _enter(self, patient: History, score: Score | None, outside: set[int]) -> Entry | LeftOut:
        if patient.pk in outside:
            return LeftOut(patient, FILTERED)
        if score is None:
            # The stored reasons speak of today's data, and not of a cut's.
            reasons = self.predictor.left_out if self.predictor.held_predictions is None else {}
            return LeftOut(patient, NO_PREDICTION, reasons.get(str(patient.pk), ""))
        if self.question.unseen and score.out_of_fold:
            return LeftOut(patient, TRAINED_ON)
        try:
            visit = self._fair_visit(patient)
        except InputError as lack:
            return LeftOut(patient, NO_VISIT, str(lack))
        if score.timepoint_id not in (None, visit.pk):
            own = _find(patient, self.own_visit)
            if own is None or own.pk != score.timepoint_id:
                return LeftOut(patient, NO_PREDICTION, "The visits have changed since the prediction.")
            if patient.visits.index(own) > patient.visits.index(visit):
                return LeftOut(patient, TOO_EARLY, f"The model read {own.name}, which follows {visit.name}.")
        calls = dict(zip(self._categories, visit.calls, strict=True))
        day = self.question.landmark(patient.covariates) if visit.day is None else visit.day
        label = patient.labels.get(self.outcome.name)
        progressed = self._has_progressed(patient, visit, calls, day)
        return Entry(patient, score, visit, calls, label, day, progressed)

    def _fair_visit(self, patient: History) -> Seen:
        visit = _find(patient, self.visit)
        if visit is None:
            is_cut_short = len(patient.visits) == EARLY_VISITS and not self._is_whole
            among = f" among the first {EARLY_VISITS} follow-ups" if is_cut_short else ""
            raise InputError(f"There is no {self.visit}{among}.")
        if visit.day is not None:
            end, latest = patient.ends.get(self.outcome.endpoint), self.trial.early_visit_days
            known_on = patient.known_on[self.outcome.name]
            check_early(visit.name, visit.day, known_on, latest if self.visit == FIRST else None)
            ended = end.day if end and end.event else None
            standing = visit.standings.get(self.outcome.endpoint)
            check_still_open(visit.name, visit.day, self.outcome, ended, standing, patient.new_therapy)
        if why := visit.unread or patient.not_asked.get(self.outcome.name):
            raise InputError(why)
        return visit

    def _has_progressed(
        self, patient: History, visit: Seen, calls: dict[str, str], day: float | None
    ) -> bool:
        is_ttp = self.outcome.endpoint == "ttp"
        endpoint = "ttp" if is_ttp else "pfs"
        end, standing = patient.ends.get(endpoint), visit.standings.get(endpoint)
        # An earlier progression need not show in this visit's call.
        if standing and standing.progressed:
            return True
        if end and end.recorded and end.event and day is not None and end.day <= day:
            return True
        # Time to progression is by mRECIST, where the read has it.
        criteria = "mRECIST" if is_ttp and calls.get("mRECIST") else self.trial.pfs_criteria
        return self._categories[criteria].get(calls[criteria]) == response.Category.PD

    def _choose_methods(self, entries: list[Entry]) -> None:
        counts = {name: sum(self._is_evaluable(each, name) for each in entries) for name in self._categories}
        sized = sum(each.visit.size_change_percent is not None for each in entries)
        least = max(LEAST_COVERAGE * max(counts.values()), 1)
        self.criteria = [name for name, count in counts.items() if count >= least]
        self.has_size = sized >= least
        labelled = {response.criteria_label(name): count for name, count in counts.items()}
        # By label, with the number of patients who have it.
        self.set_aside = {name: n for name, n in (labelled | {SIZE_CHANGE: sized}).items() if n < least}

    def _is_evaluable(self, entry: Entry, criteria: str) -> bool:
        return self._categories[criteria].get(entry.calls[criteria]) not in (None, response.Category.NE)

    def _lack(self, entry: Entry) -> LeftOut | None:
        if not self.criteria:
            return LeftOut(entry.patient, NO_CALL, "No criteria have a call.")
        for name in self.criteria:
            if not self._is_evaluable(entry, name):
                heading = NOT_EVALUABLE if entry.calls[name] else NO_CALL
                return LeftOut(entry.patient, heading, f"By {response.criteria_label(name)}.")
        if self.has_size and entry.visit.size_change_percent is None:
            return LeftOut(entry.patient, NO_CALL, "The sum of diameters is missing or incomplete.")
        if self.question.not_progressed and entry.has_progressed:
            return LeftOut(entry.patient, PROGRESSED)
        return None

    @property
    def visit_names(self) -> list[str]:
        """Those that several patients share, in the order in which they come."""
        counts = Counter(visit.name for each in self.patients for visit in each.visits)
        place = {
            visit.name: (visit.day or 0, at) for each in self.patients for at, visit in enumerate(each.visits)
        }
        return sorted((name for name, count in counts.most_common(12) if count > 1), key=place.__getitem__)


def _find(patient: History, which: str) -> Seen | None:
    if which == FIRST:
        return patient.visits[0] if patient.visits else None
    return next((each for each in patient.visits if each.name.casefold() == which.casefold()), None)
