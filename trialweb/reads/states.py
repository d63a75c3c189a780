"""How far each visit of a read is from counting."""

from enum import StrEnum

from trialweb.reads.cases import Case


class State(StrEnum):
    UNSIGNED = "unsigned"
    SIGNED = "signed"
    AMENDING = "amending"
    SIGN_AGAIN = "sign-again"


def visit_states(case: Case) -> dict[int, State]:
    """By timepoint id. It makes no query for a case as signed, such as a digest's."""
    signed = case.signed if case.signatures else case
    return {each.pk: _state(signed, each.pk) for each in case.timepoints}


def _state(case: Case, visit: int) -> State:
    if visit not in case.signatures:
        return State.UNSIGNED
    if visit in case.amendments:
        return State.AMENDING
    return State.SIGN_AGAIN if visit in case.flags else State.SIGNED
