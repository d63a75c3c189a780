"""Sharing a central review's patients out among its readers and adjudicators."""

from collections import Counter, defaultdict
from typing import Any

from django import forms
from django.contrib import messages
from django.db.models import QuerySet
from django.http import HttpResponse
from django.template.defaultfilters import pluralize

from trialweb.accounts.models import User
from trialweb.dashboard.page import TrialPage, submit_form, trial_page
from trialweb.review.assignments import seats_of, share_out
from trialweb.review.models import Adjudication
from trialweb.trials.models import CURRENT, Assignment, Patient, Seat
from trialweb.trials.roles import Right, Role


class AssignForm(forms.Form):
    def __init__(self, page: TrialPage, matching: QuerySet[Patient], members: QuerySet[User]) -> None:
        super().__init__(page.posted)
        self.fields.update(
            seat=forms.ChoiceField(choices=[(each.value, each.label) for each in seats_of(page.trial)]),
            members=forms.ModelMultipleChoiceField(members, error_messages={"required": "Choose a member."}),
            patients=forms.ModelMultipleChoiceField(matching, required=False),
            every=forms.BooleanField(required=False),
            reason=forms.CharField(max_length=500, required=False),
        )


@trial_page("assignments", Right.ASSIGN)
def assignments_page(page: TrialPage) -> HttpResponse:
    seats = seats_of(page.trial)
    current = Assignment.objects.filter(CURRENT, patient__in=page.patients, seat__in=seats)
    roles = [Role.READER, Role.ADJUDICATOR] if Seat.ADJUDICATOR in seats else [Role.READER]
    members = page.trial.memberships.filter(role__in=roles).select_related("user", "site")
    filters = {name: page.request.GET.get(name, "") for name in ("q", "site", "lacks", "member")}
    matching = _matching(page.patients, current, filters).select_related("site", "trial").order_by("code")
    form = AssignForm(page, matching, User.objects.filter(memberships__in=members))

    def submit(values: dict[str, Any]) -> str:
        patients = matching if values["every"] else values["patients"]
        made = share_out(
            page.user, patients, list(values["members"]), values["seat"], reason=values["reason"]
        )
        messages.success(page.request, f"{len(made)} patient{pluralize(len(made))} assigned.")
        return page.request.get_full_path()

    if done := submit_form(page.request, form, submit):
        return done
    shown, load = page.paginate(matching), Counter(current.values_list("user", flat=True))
    holders = defaultdict[int, dict[str, User]](dict)
    for each in current.filter(patient__in=[patient.pk for patient in shown]).select_related("user"):
        holders[each.patient_id][each.seat] = each.user
    empty = (seat for seat in seats if any(seat not in holders[each.pk] for each in shown))
    form.initial["seat"] = filters["lacks"] or next(empty, None)
    waiting = set(
        Adjudication.objects.open().filter(patient__trial=page.trial).values_list("patient", flat=True)
    )
    return page.render(
        "review/assignments.html",
        form=form,
        seats=seats,
        filters=filters,
        sites=page.patients.exclude(site=None)
        .order_by("site__name")
        .values_list("site__name", flat=True)
        .distinct(),
        members=[(each, load[each.user_id]) for each in members.order_by("-role", "user__username")],
        shown=shown,
        rows=[(each, [holders[each.pk].get(seat) for seat in seats], each.pk in waiting) for each in shown],
    )


def _matching(
    patients: QuerySet[Patient], current: QuerySet[Assignment], filters: dict[str, str]
) -> QuerySet[Patient]:
    code, site, lacks, member = (each.replace("\0", "") for each in filters.values())
    patients = patients.filter(code__icontains=code.strip())
    if site:
        patients = patients.filter(site__name=site)
    if lacks:
        patients = patients.exclude(pk__in=current.filter(seat=lacks).values("patient"))
    if member:
        patients = patients.filter(pk__in=current.filter(user__username=member).values("patient"))
    return patients
