"""Getting an account: the first one, and by invitation."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.db import transaction
from django.forms import BaseForm, Form
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import render
from django.urls import reverse

from trialweb.accounts import services
from trialweb.accounts.models import FirstAccountLink, User
from trialweb.dashboard.forms.trials import AccountForm
from trialweb.dashboard.page import Submit, submit_form
from trialweb.dashboard.views.sign_in import sign_in_new_account
from trialweb.trials.models import Invitation
from trialweb.trials.services import accept_invitation


def posted(request: HttpRequest) -> QueryDict | None:
    return request.POST if request.method == "POST" else None


def form_page(request: HttpRequest, form: BaseForm, submit: Submit, **context: Any) -> HttpResponse:
    return submit_form(request, form, submit) or render(
        request, "accounts/form.html", {"form": form, **context}
    )


def spent_link(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/spent_link.html", status=404)


@login_not_required
def first_account(request: HttpRequest, secret: str) -> HttpResponse:
    if FirstAccountLink.find(secret) is None:
        return spent_link(request)
    form = AccountForm(posted(request))

    def submit(values: dict[str, Any]) -> str:
        sign_in_new_account(request, services.create_first_account(secret, form.save(commit=False)))
        return reverse("trial-list")

    return form_page(request, form, submit, title="Make the first account", button="Create account")


@login_not_required
def invitation(request: HttpRequest, secret: str) -> HttpResponse:
    found = Invitation.find(secret)
    if found is None:
        return spent_link(request)
    known = request.user if isinstance(request.user, User) else None
    account = AccountForm(posted(request))
    form = Form(posted(request)) if known else account

    def submit(values: dict[str, Any]) -> str:
        user = known or account.save(commit=False)
        with transaction.atomic():
            accept_invitation(known or services.create_account(user), found.trial, secret)
        if not known:
            sign_in_new_account(request, user)
        return found.trial.get_absolute_url()

    context = {"invitation": found, "title": f"Join {found.trial}", "button": "Join the trial"}
    return form_page(request, form, submit, **context)
