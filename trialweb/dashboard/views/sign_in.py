"""Signing in and out. django-allauth's views and providers are slow to import, so they wait until used."""

from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.internal.flows.login import clear_authentication_records, record_authentication
from allauth.account.stages import LoginStageController
from allauth.account.utils import get_next_redirect_url, perform_login
from django.conf import settings
from django.contrib import messages
from django.contrib.auth import logout
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView, LogoutView
from django.forms import Form
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from trialweb.accounts import idle, lockout, services
from trialweb.accounts.configuration import PROVIDER_ID
from trialweb.accounts.models import User
from trialweb.dashboard.forms.accounts import SignInForm


def sign_in_settings(request: HttpRequest) -> dict[str, Any]:
    """A context processor."""
    provider = settings.OIDC_NAME if settings.OIDC_ISSUER else ""
    return {"idle_seconds": settings.IDLE_SECONDS, "provider": provider, "sends_email": settings.SENDS_EMAIL}


class SignIn(LoginView):
    template_name = "accounts/login.html"
    form_class = SignInForm

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        if self.request.user.is_authenticated:
            logout(self.request)
        clear_authentication_records(self.request)
        record_authentication(self.request, form.get_user(), "password")
        return perform_login(self.request, form.get_user(), redirect_url=self.get_success_url())


class SignOut(LogoutView):
    def post(self, request: Any, *args: Any, **kwargs: Any) -> Any:
        user = request.user
        # First, so that a trail that cannot be written leaves nobody signed in.
        response = super().post(request, *args, **kwargs)
        if isinstance(user, User):
            services.note(user, "signed out", user)
        return response


def sign_in_new_account(request: HttpRequest, user: User) -> None:
    get_adapter(request).login(request, user)


def code_form(request: HttpRequest, user: User) -> Any:
    """Asks for a code from the app or a recovery code, and records a wrong one."""
    from allauth.mfa.base.forms import AuthenticateForm

    form: Form = AuthenticateForm(user=user, data=request.POST if request.method == "POST" else None)
    form.fields["code"].widget.attrs |= {"placeholder": "", "autofocus": True}
    form.fields["code"].help_text = "From your authenticator app, or one of your recovery codes."
    if form.has_error("code") and not form.has_error("code", "required"):
        lockout.note_wrong_code(request, user, was_locked=form.has_error("code", lockout.LOCKED))
    return form


@login_not_required
def enter_code(request: HttpRequest) -> HttpResponse:
    stage = LoginStageController.enter(request, "mfa_authenticate")
    if not stage:
        return redirect("login")
    form = code_form(request, stage.login.user)
    if form.is_valid():
        form.save()
        return stage.exit()
    return render(request, "accounts/form.html", {"form": form, "title": "Enter a code", "button": "Sign in"})


@login_not_required
@never_cache
def session(request: HttpRequest) -> HttpResponse:
    """An open page posts here when its person does something, and gets it to learn whether time is up."""
    return JsonResponse({"seconds_left": idle.seconds_left(request)})


@login_not_required
def go_to_provider(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        return redirect("login")
    from allauth.socialaccount.adapter import get_adapter as get_provider_adapter
    from requests import RequestException

    provider = get_provider_adapter(request).get_provider(request, PROVIDER_ID)
    clear_authentication_records(request)
    try:
        return provider.redirect(request, process="login", next_url=get_next_redirect_url(request))
    except RequestException:
        messages.error(request, f"There is no answer from {settings.OIDC_NAME}. Use your password for now.")
        return redirect("login")


@login_not_required
def back_from_provider(request: HttpRequest, provider_id: str) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        return redirect("login")
    from allauth.socialaccount.providers.openid_connect.views import callback

    return callback(request, provider_id)
