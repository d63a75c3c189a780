"""What a trial can ask two readers to agree on."""

from collections.abc import Callable
from dataclasses import dataclass

from analysis.patients.review import Review
from analysis.response import Category
from analysis.response.progression import Progression, calls_until


@dataclass(frozen=True)
class Variable:
    title: str
    # In words, by the review's criteria for progression. Two reads agree when theirs are equal.
    value: Callable[[Review], str]


def progression_of(review: Review, criteria: str) -> Progression | None:
    """A run that is open at a new therapy ends PFS, so it counts even if a later scan cancels it."""
    judged = review.judged(criteria)
    is_censored = judged.course.dated and judged.protocol.censor_new_therapy
    therapy = review.subject.new_therapy if is_censored else None
    before, ever = (
        judged.criteria.find_progression(calls, judged.protocol)
        for calls in (calls_until(judged.calls, therapy), judged.calls)
    )
    return before if before and (ever is None or ever.opening != before.opening) else ever


def _progression(review: Review) -> str:
    found = progression_of(review, review.pfs_criteria)
    return f"At {found.opening.visit}{'' if found.closing else ', unconfirmed'}" if found else "None"


def _best(review: Review) -> str:
    return review.assessment(review.pfs_criteria).best_response.response


def _confirmed_best(review: Review) -> str:
    return review.assessment(review.pfs_criteria).confirmed_best_response.response


def _first_response(review: Review) -> str:
    calls = review.window(review.pfs_criteria).calls
    return next((f"At {each.visit}" for each in calls if each.category in (Category.CR, Category.PR)), "None")


def _calls(review: Review) -> str:
    return ", ".join(
        f"{each.visit}: {each.response}" for each in review.assessment(review.pfs_criteria).visits
    )


VARIABLES = {
    "progression": Variable("Progression, and its visit", _progression),
    "best-response": Variable("Best response", _best),
    "confirmed-best-response": Variable("Confirmed best response", _confirmed_best),
    "first-response": Variable("Visit of first response", _first_response),
    "visit-calls": Variable("The call at every visit", _calls),
}
CHOICES = [(key, variable.title) for key, variable in VARIABLES.items()]
