"""Two reads side by side, and the adjudicator's choice between them."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.views.decorators.debug import sensitive_post_parameters

from trialweb.dashboard.page import TrialPage, submit_form, trial_page
from trialweb.dashboard.views.findings import describe_finding, field_mm
from trialweb.reads.cases import Case
from trialweb.reads.models import Read
from trialweb.review.adjudication import MEANING, adjudicate, sides_of, visible_adjudications
from trialweb.review.comparing import Comparison
from trialweb.review.variables import VARIABLES
from trialweb.trials.changes import require
from trialweb.trials.models import CURRENT, Assignment, Seat, Timepoint
from trialweb.trials.roles import Right


class DecisionForm(forms.Form):
    reason = forms.CharField(max_length=500, help_text="Kept with your signature. Readers do not see it.")
    password = forms.CharField(strip=False, widget=forms.PasswordInput({"autocomplete": "current-password"}))
    seen_hash = forms.CharField()

    def __init__(self, page: TrialPage, sides: dict[Read, str]) -> None:
        super().__init__(page.posted)
        self.fields["read"] = forms.ModelChoiceField(
            Read.objects.filter(pk__in=[each.pk for each in sides]),
            error_messages={"required": "Choose one of the two reads."},
        )


@trial_page("adjudications", limited=True)
def adjudication_list(page: TrialPage) -> HttpResponse:
    rows = visible_adjudications(page.membership)
    state = page.request.GET.get("state", "")
    waiting = rows.open()
    shown = page.paginate(waiting if state == "open" else rows.order_by("-pk"))
    seats = Assignment.objects.filter(
        CURRENT, seat=Seat.ADJUDICATOR, patient__in={each.patient_id for each in shown}
    )
    owners = dict(seats.values_list("patient", "user__username"))
    return page.render(
        "review/adjudications.html",
        shown=shown,
        state=state,
        waiting=waiting.count(),
        rows=[(each, owners.get(each.patient_id)) for each in shown],
    )


@sensitive_post_parameters("password")
@trial_page("adjudications", limited=True)
def adjudication_page(page: TrialPage, adjudication_id: int) -> HttpResponse:
    if page.posted is not None:
        require(page.membership, Right.ADJUDICATE)
    adjudication = get_object_or_404(visible_adjudications(page.membership), pk=adjudication_id)
    sides = sides_of(adjudication, page.sight)
    form = DecisionForm(page, sides)

    def submit(values: dict[str, Any]) -> str:
        adjudicate(page.user, adjudication, **values)
        messages.success(page.request, f"Your choice for {adjudication.patient} is signed.")
        return page.url("adjudications")

    if done := submit_form(page.request, form, submit):
        return done
    comparison = Comparison.of(adjudication.first, adjudication.second)
    # What was signed since is no part of a disagreement that has ended.
    cases = (
        [] if adjudication.superseded_at else [page.sight.cut(comparison.cases[each.pk]) for each in sides]
    )
    return page.render(
        "review/adjudication.html",
        adjudication=adjudication,
        sides=sides.items(),
        chosen=sides[adjudication.decided.read] if adjudication.decided else None,
        differences=[
            (VARIABLES[key].title, adjudication.values(key, sides)) for key in adjudication.variables
        ],
        visits=[_visit(cases, list(sides.values()), each) for each in (cases[0].timepoints if cases else ())],
        form=form,
        seen_hash=comparison.hash,
        meaning=MEANING,
    )


def _visit(cases: list[Case], names: list[str], timepoint: Timepoint) -> dict[str, Any]:
    criteria = cases[0].trial.pfs_criteria
    calls = [case.call(timepoint, criteria) for case in cases]
    return {
        "timepoint": timepoint,
        "study_day": cases[0].study_day(timepoint),
        "differs": len({call and call.response for call in calls}) > 1,
        "cells": [
            {
                "name": name,
                "read": case.read,
                "call": call,
                "baseline_mm": case.review.assessment(criteria).baseline_sum_mm,
                "findings": [
                    (lesion, field_mm(case, lesion), describe_finding(case, lesion, timepoint, {}))
                    for lesion in case.lesions
                    if case.finding(lesion, timepoint)
                ],
            }
            for case, name, call in zip(cases, names, calls, strict=True)
        ],
    }
