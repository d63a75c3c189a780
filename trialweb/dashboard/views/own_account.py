"""A person's own ways of signing in."""

from base64 import b64encode

from allauth.mfa.adapter import get_adapter
from allauth.mfa.totp.forms import ActivateTOTPForm
from django.conf import settings
from django.contrib import messages
from django.forms import Form
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from trialweb.accounts import identities, two_factor
from trialweb.accounts.models import User
from trialweb.dashboard.forms.accounts import OwnPasswordField
from trialweb.dashboard.page import signed_in_user
from trialweb.dashboard.views.accounts import posted
from trialweb.dashboard.views.sign_in import code_form


def account_page(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    context = {"has_two_factor": two_factor.is_on(user), "is_linked": identities.is_linked(user)}
    return render(request, "accounts/account.html", context)


def _password_form(request: HttpRequest) -> Form:
    form = Form(posted(request))
    form.fields["password"] = OwnPasswordField(signed_in_user(request))
    return form


def two_factor_page(request: HttpRequest) -> HttpResponse:
    user = signed_in_user(request)
    return _change_two_factor(request, user) if two_factor.is_on(user) else _set_up_two_factor(request, user)


def _set_up_two_factor(request: HttpRequest, user: User) -> HttpResponse:
    form = ActivateTOTPForm(user=user, data=posted(request))
    form.fields["code"].widget.attrs["placeholder"] = ""
    form.fields["password"] = OwnPasswordField(user)
    if form.is_valid():
        codes = two_factor.turn_on(request, user, secret=form.secret, code=form.cleaned_data["code"])
        return render(request, "accounts/recovery_codes.html", {"codes": codes})
    picture = get_adapter().build_totp_svg(get_adapter().build_totp_url(user, form.secret))
    context = {"picture": b64encode(picture.encode()).decode(), "is_required": settings.TWO_FACTOR_REQUIRED}
    return render(request, "accounts/set_up_two_factor.html", context | {"form": form})


def _change_two_factor(request: HttpRequest, user: User) -> HttpResponse:
    form = _password_form(request)
    # Checking a code spends it, so a mistyped password must come first.
    code = code_form(user, request.POST if form.is_valid() else None)
    if not code.is_valid():
        return render(request, "accounts/two_factor.html", {"form": form, "code": code})
    if "off" not in request.POST:
        codes = two_factor.renew_recovery_codes(user)
        return render(request, "accounts/recovery_codes.html", {"codes": codes})
    two_factor.turn_off(user, by=user)
    messages.success(request, "Two-factor sign-in is off.")
    return redirect("account")


def single_sign_on(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        return redirect("account")
    user, form = signed_in_user(request), _password_form(request)
    is_linked = identities.is_linked(user)
    if not form.is_valid():
        verb = "Unlink" if is_linked else "Link"
        context = {"form": form, "title": f"{verb} {settings.OIDC_NAME}", "button": verb}
        return render(request, "accounts/form.html", context)
    if is_linked:
        identities.unlink(user, by=user)
        return redirect("account")
    identities.allow_linking(request)
    # The content security policy lets no form lead to another host, so a link does.
    return render(request, "accounts/to_provider.html")
