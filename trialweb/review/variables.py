"""What a trial can ask two readers to agree on."""

from collections.abc import Callable
from dataclasses import dataclass

from analysis.response import Assessment, Category


@dataclass(frozen=True)
class Variable:
    title: str
    # In words. Two reads agree when theirs are equal.
    value: Callable[[Assessment], str]


def _progression(assessment: Assessment) -> str:
    visit = next((call.visit for call in assessment.visits if call.category == Category.PD), None)
    return f"At {visit}" if visit else "None"


def _first_response(assessment: Assessment) -> str:
    for call in assessment.visits:
        if call.category == Category.PD:
            break
        if call.category in (Category.CR, Category.PR):
            return f"At {call.visit}"
    return "None"


VARIABLES = {
    "progression": Variable("Progression, and its visit", _progression),
    "best-response": Variable("Best response", lambda each: each.best_response.response),
    "confirmed-best-response": Variable(
        "Confirmed best response", lambda each: each.confirmed_best_response.response
    ),
    "first-response": Variable("Visit of first response", _first_response),
    "visit-calls": Variable(
        "The call at every visit",
        lambda each: ", ".join(f"{call.visit}: {call.response}" for call in each.visits),
    ),
}
CHOICES = [(key, variable.title) for key, variable in VARIABLES.items()]
