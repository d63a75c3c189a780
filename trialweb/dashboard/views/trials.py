"""The list of trials, and each one's settings and members."""

from copy import copy
from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from trialweb.dashboard.forms.settings import SettingsForm, TrialForm
from trialweb.dashboard.forms.trials import MemberForm, RoleForm
from trialweb.dashboard.page import TrialPage, signed_in_user, submit_form, trial_page
from trialweb.trials import services
from trialweb.trials.models import Patient
from trialweb.trials.roles import DUTIES, Right, Role


def trial_list(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    memberships = user.memberships.select_related("trial", "site").order_by("trial__name")
    rows = [(each, Patient.objects.visible_to(user).filter(trial=each.trial).count()) for each in memberships]
    return render(request, "trials/list.html", {"rows": rows})


def create_trial(request: HttpRequest) -> HttpResponse:
    form = TrialForm(request.POST if request.method == "POST" else None)
    done = submit_form(
        request,
        form,
        lambda values: services.create_trial(signed_in_user(request), **values).get_absolute_url(),
    )
    context = {"form": form, "title": "New trial", "button": "Create trial", "back": reverse("trial-list")}
    return done or render(request, "dashboard/form.html", context)


@trial_page("settings", Right.MANAGE)
def change_settings(page: TrialPage) -> HttpResponse:
    def submit(values: dict[str, Any]) -> str:
        services.change_settings(page.user, page.trial, **values)
        messages.success(page.request, "Settings saved.")
        return page.url("settings")

    # A copy, because a model form writes what was typed into its instance even when it is refused.
    form = SettingsForm(page.posted, instance=copy(page.trial))
    return page.form(
        form,
        submit,
        title="Settings",
        introduction="Calls and endpoints follow a change at once, and models train again.",
        beside={"label": "Ultrasound phantoms", "url": page.url("phantoms")},
        button="Save",
    )


@trial_page("members", Right.MANAGE)
def members(page: TrialPage) -> HttpResponse:
    form = MemberForm(page.trial, page.posted)

    def submit(values: dict[str, Any]) -> str:
        if user := values.pop("username"):
            services.add_member(page.user, page.trial, user, **values)
            messages.success(page.request, f"{user} is now a member.")
        else:
            link = reverse("invitation", args=[services.invite(page.user, page.trial, **values)])
            messages.info(page.request, page.request.build_absolute_uri(link), extra_tags="secret")
        return page.url("members")

    return submit_form(page.request, form, submit) or page.render(
        "trials/members.html",
        form=form,
        members=page.trial.memberships.select_related("user", "site").order_by("user__username"),
        roles=[(role.label, DUTIES[role]) for role in Role],
        invitations=services.open_invitations(page.trial),
    )


@trial_page("members", Right.MANAGE)
def change_member(page: TrialPage, member_id: int) -> HttpResponse:
    member = get_object_or_404(page.trial.memberships, pk=member_id)

    def submit(values: dict[str, Any]) -> str:
        services.change_member(page.user, member, **values)
        return page.trial.get_absolute_url() if member.user == page.user else page.url("members")

    initial = {"role": member.role, "site": member.site, "arm_access": member.arm_access}
    return page.form(
        RoleForm(page.trial, page.posted, initial=initial),
        submit,
        title=f"Role of {member}",
        introduction="A new role ends their assignments." if member.is_blinded else "",
        button="Save",
        back=page.url("members"),
    )


@require_POST
@trial_page("members", Right.MANAGE)
def remove_member(page: TrialPage, member_id: int) -> HttpResponse:
    member = get_object_or_404(page.trial.memberships, pk=member_id)
    then = reverse("trial-list") if member.user == page.user else page.url("members")
    return page.act(
        lambda: services.remove_member(page.user, member), done=f"{member} is removed.", then=then
    )


@require_POST
@trial_page("members", Right.MANAGE)
def cancel_invitation(page: TrialPage, invitation_id: int) -> HttpResponse:
    invitation = get_object_or_404(page.trial.invitations, pk=invitation_id)
    return page.act(
        lambda: services.cancel_invitation(page.user, invitation),
        done="The invitation is cancelled.",
        then=page.url("members"),
    )
