"""A patient's dates, and their calls and endpoints under each of the trial's criteria."""

from datetime import date
from typing import Any

from analysis.patients.records import MILESTONES
from analysis.response import Endpoint
from trialweb.dashboard.figures.burden import burden_figure
from trialweb.reads.cases import Case
from trialweb.reads.summaries import BY_CRITERIA, BY_DATES, ENDPOINTS


def response_sections(case: Case) -> dict[str, Any]:
    return {
        "dates": _dates(case),
        "burden": burden_figure(case),
        "calls": _calls(case),
        "bases": {name: case.review.basis(name) for name in case.trial.criteria},
        "endpoints": _endpoints(case),
        "survival": [(ENDPOINTS[name], case.review.endpoint(name)) for name in BY_DATES],
    }


def _dates(case: Case) -> list[tuple[str, date | None, bool]]:
    """Each with whether it is imputed. The start is shown even when missing, as endpoints need it."""
    record = case.record
    shown = {*record.dates, case.trial.protocol.origin_of()}
    if "death" in shown:
        shown.discard("last_alive")
    return [
        (title, record.dates.get(name), name in record.imputed)
        for name, title in MILESTONES.items()
        if name in shown
    ]


def _calls(case: Case) -> list[dict[str, Any]]:
    fragile = {name: case.review.fragility(name) for name in case.trial.criteria}
    rows = []
    for timepoint in case.timepoints:
        cells = [
            {
                "call": case.call(timepoint, name),
                "recorded": case.recorded_calls.get((timepoint.pk, name)),
                "fragility": fragile[name].get(timepoint.name),
                "is_derived": case.review.basis(name) != "calls",
            }
            for name in case.trial.criteria
        ]
        if timepoint.is_follow_up and any(cell["call"] or cell["recorded"] for cell in cells):
            place = {"timepoint": timepoint, "study_day": case.study_day(timepoint)}
            rows.append(place | {"unread": case.unread_lesions(timepoint), "cells": cells})
    return rows


def _endpoints(case: Case) -> list[tuple[str, list[Endpoint | None]]]:
    """A recorded duration is followed by the one that the calls give, so that the two can be compared."""
    rows = []
    for name in BY_CRITERIA:
        used = [case.review.endpoint(name, criteria) for criteria in case.trial.criteria]
        rows.append((ENDPOINTS[name], used))
        derived = [
            (each.pfs if name == "pfs" else each.time_to_progression)
            if endpoint and endpoint.recorded and each.visits
            else None
            for endpoint, each in zip(used, case.assessments.values(), strict=True)
        ]
        if any(derived):
            rows.append((f"{name.upper()} from the calls, not used", derived))
    return rows
