"""Changing and resetting a password, and the address that reset links go to."""

from typing import Any

from allauth.core import ratelimit
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.decorators import login_not_required
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse

from analysis.errors import InputError
from trialweb.accounts import recovery
from trialweb.accounts.models import fold
from trialweb.dashboard.forms.accounts import AddressForm, ForgottenForm, NewPasswordForm, OwnPasswordField
from trialweb.dashboard.page import signed_in_user
from trialweb.dashboard.views.accounts import form_page, posted, spent_link


def _origin(request: HttpRequest) -> str:
    return f"{request.scheme}://{request.get_host()}"


def _may_email(request: HttpRequest, key: str) -> bool:
    return ratelimit.consume(request, action="reset_password", key=key)


def change_password(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    form = NewPasswordForm(user, posted(request))
    form.fields = {"old_password": OwnPasswordField(user, "Old password")} | form.fields

    def submit(values: dict[str, Any]) -> str:
        recovery.save_password(form.save(commit=False), "password changed", by=user)
        update_session_auth_hash(request, user)
        messages.success(request, "Your password is changed.")
        return reverse("trial-list")

    return form_page(request, form, submit, title="Change your password", button="Change password")


@login_not_required
def forgotten_password(request: HttpRequest) -> HttpResponse:
    if not settings.SENDS_EMAIL:
        return render(request, "accounts/no_email.html")

    def submit(values: dict[str, Any]) -> str:
        if _may_email(request, f"reset {fold(values['username'])}"):
            recovery.email_reset_link(values["username"], _origin(request))
        messages.info(
            request,
            "If that account has an email address, a link is on its way. "
            "If none comes, ask whoever runs this server for one.",
        )
        return reverse("login")

    form = ForgottenForm(posted(request))
    return form_page(request, form, submit, title="Reset your password", button="Email me a link")


@login_not_required
def reset_password(request: HttpRequest, secret: str) -> HttpResponse:
    if (user := recovery.account_to_reset(secret)) is None:
        return spent_link(request)
    form = NewPasswordForm(user, posted(request))

    def submit(values: dict[str, Any]) -> str:
        recovery.save_password(form.save(commit=False), "password reset", by=user)
        messages.success(request, "Your password is changed. Sign in with it.")
        return reverse("login")

    return form_page(request, form, submit, title=f"Choose a password for {user}", button="Set password")


def change_email(request: HttpRequest) -> HttpResponse:
    if not settings.SENDS_EMAIL:
        return redirect("account")
    user = signed_in_user(request)
    form = AddressForm(posted(request), initial={"email": user.email})
    form.fields["password"] = OwnPasswordField(user)

    def submit(values: dict[str, Any]) -> str:
        if not values["email"]:
            recovery.set_address(user, "")
        elif _may_email(request, f"confirm {user.pk}"):
            recovery.email_confirmation_link(user, values["email"], _origin(request))
            messages.info(request, f"To confirm {values['email']}, open the link that we have sent there.")
        else:
            raise InputError("Too many emails. Try again in an hour.")
        return reverse("account")

    return form_page(request, form, submit, title="Your email address", button="Save")


def confirm_email(request: HttpRequest, secret: str) -> HttpResponse:
    user = signed_in_user(request)
    if (address := recovery.address_to_confirm(user, secret)) is None:
        return spent_link(request)

    def submit(values: dict[str, Any]) -> str:
        recovery.set_address(user, address)
        return reverse("account")

    words = {"title": "Confirm your address", "introduction": f"Password reset links will go to {address}."}
    return form_page(request, Form(posted(request)), submit, button="Confirm", **words)
