"""Signing in and out, and getting an account: the first one, and by invitation."""

from typing import Any

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm, PasswordChangeForm
from django.contrib.auth.views import LoginView, LogoutView
from django.db import transaction
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.urls import reverse

from trialweb.accounts import services
from trialweb.accounts.models import FirstAccountLink, User
from trialweb.dashboard.forms.trials import AccountForm
from trialweb.dashboard.page import signed_in_user, submit_form
from trialweb.trials.models import Invitation
from trialweb.trials.services import accept_invitation


class SignIn(LoginView):
    template_name = "accounts/login.html"

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        services.note(form.get_user(), "signed in", form.get_user())
        return super().form_valid(form)

    def form_invalid(self, form: AuthenticationForm) -> HttpResponse:
        if form.non_field_errors():
            services.note_failed_sign_in(form.cleaned_data["username"])
        return super().form_invalid(form)


class SignOut(LogoutView):
    def post(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        user = request.user
        # First, so that a trail that cannot be written leaves nobody signed in.
        response = super().post(request, *args, **kwargs)
        if isinstance(user, User):
            services.note(user, "signed out", user)
        return response


def _sign_in(request: HttpRequest, user: User) -> None:
    services.note(user, "signed in", user)
    login(request, user)


def _spent_link(request: HttpRequest) -> HttpResponse:
    return render(request, "accounts/spent_link.html", status=404)


@login_not_required
def first_account(request: HttpRequest, secret: str) -> HttpResponse:
    if FirstAccountLink.find(secret) is None:
        return _spent_link(request)
    form = AccountForm(request.POST if request.method == "POST" else None)

    def submit(values: dict[str, Any]) -> str:
        _sign_in(request, services.create_first_account(secret, form.save(commit=False)))
        return reverse("trial-list")

    context = {"form": form, "title": "Make the first account", "button": "Create account"}
    return submit_form(request, form, submit) or render(request, "accounts/form.html", context)


@login_not_required
def invitation(request: HttpRequest, secret: str) -> HttpResponse:
    found = Invitation.find(secret)
    if found is None:
        return _spent_link(request)
    known = request.user if isinstance(request.user, User) else None
    posted = request.POST if request.method == "POST" else None
    account = AccountForm(posted)
    form = Form(posted) if known else account

    def submit(values: dict[str, Any]) -> str:
        user = known or account.save(commit=False)
        with transaction.atomic():
            accept_invitation(known or services.create_account(user), found.trial, secret)
        if not known:
            _sign_in(request, user)
        return found.trial.get_absolute_url()

    context = {"form": form, "invitation": found, "title": f"Join {found.trial}", "button": "Join the trial"}
    return submit_form(request, form, submit) or render(request, "accounts/form.html", context)


def change_password(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    form = PasswordChangeForm(user, request.POST if request.method == "POST" else None)
    form.fields["new_password1"].help_text = AccountForm().fields["password1"].help_text
    form.fields["new_password2"].help_text = ""

    def submit(values: dict[str, Any]) -> str:
        form.save(commit=False)
        services.save_new_password(user)
        update_session_auth_hash(request, user)
        messages.success(request, "Your password is changed.")
        return reverse("trial-list")

    context = {"form": form, "title": "Change your password", "button": "Change password"}
    return submit_form(request, form, submit) or render(request, "accounts/form.html", context)
