"""Signing in and out. django-allauth's views and providers are slow to import, so they wait until used."""

import logging
from collections.abc import Callable
from typing import Any

from allauth.account.adapter import get_adapter
from allauth.account.stages import LoginStageController
from allauth.account.utils import get_next_redirect_url, perform_login
from django.conf import settings
from django.contrib import messages
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import AuthenticationForm
from django.contrib.auth.views import LoginView
from django.forms import Form
from django.http import HttpRequest, HttpResponse, JsonResponse, QueryDict
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from trialweb.accounts import idle, lockout
from trialweb.accounts.configuration import PROVIDER_ID
from trialweb.accounts.models import User
from trialweb.dashboard.forms.accounts import SignInForm

logger = logging.getLogger(__name__)


def sign_in_settings(request: HttpRequest) -> dict[str, Any]:
    """A context processor."""
    provider = settings.OIDC_NAME if settings.OIDC_ISSUER else ""
    return {"idle_seconds": settings.IDLE_SECONDS, "provider": provider, "sends_email": settings.SENDS_EMAIL}


class SignIn(LoginView):
    template_name = "accounts/login.html"
    form_class = SignInForm

    def get(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        response = self.render_to_response(self.get_context_data()).render()  # type: ignore[attr-defined]
        if not idle.is_activity(request):
            # A page's polling is led here before its person is, and must not use up the reason why.
            messages.get_messages(request).used = False  # type: ignore[union-attr]
        return response

    def form_valid(self, form: AuthenticationForm) -> HttpResponse:
        get_adapter(self.request).logout(self.request)
        return perform_login(self.request, form.get_user(), redirect_url=self.get_success_url())


# Or someone whose session had ended would be asked to sign in, and then led back here.
@login_not_required
@require_POST
def sign_out(request: HttpRequest) -> HttpResponse:
    get_adapter(request).logout(request)
    return redirect("login")


def sign_in_new_account(request: HttpRequest, user: User) -> None:
    get_adapter(request).login(request, user)


def code_form(user: User, posted: QueryDict | None) -> Any:
    """Asks for a code from the app or a recovery code, and records a wrong one."""
    from allauth.mfa.base.forms import AuthenticateForm

    form: Form = AuthenticateForm(user=user, data=posted)
    form.fields["code"].widget.attrs |= {"placeholder": "", "autofocus": True}
    form.fields["code"].help_text = "From your authenticator app, or one of your recovery codes."
    if form.has_error("code") and not form.has_error("code", "required"):
        lockout.note_wrong_code(user, was_locked=form.has_error("code", lockout.LOCKED))
    return form


@login_not_required
def enter_code(request: HttpRequest) -> HttpResponse:
    stage = LoginStageController.enter(request, "mfa_authenticate")
    if not stage:
        return redirect("login")
    if not stage.login.user.is_active:
        return get_adapter(request).respond_user_inactive(request, stage.login.user)
    form = code_form(stage.login.user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        form.save()
        return stage.exit()
    return render(request, "accounts/form.html", {"form": form, "title": "Enter a code", "button": "Sign in"})


@login_not_required
@never_cache
def session(request: HttpRequest) -> HttpResponse:
    """An open page posts here when its person does something, and gets it to learn whether time is up."""
    return JsonResponse({"seconds_left": idle.seconds_left(request), "user": request.user.pk})


def _at_provider(request: HttpRequest, step: Callable[[], HttpResponse]) -> HttpResponse:
    from requests import RequestException

    try:
        return step()
    except RequestException:
        logger.warning("The single sign-on provider did not answer", exc_info=True)
        messages.error(request, f"There is no answer from {settings.OIDC_NAME}. Use your password for now.")
        return redirect("login")


@login_not_required
def go_to_provider(request: HttpRequest) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        return redirect("login")
    from allauth.socialaccount.adapter import get_adapter as get_provider_adapter

    provider = get_provider_adapter(request).get_provider(request, PROVIDER_ID)
    then = get_next_redirect_url(request)
    return _at_provider(request, lambda: provider.redirect(request, process="login", next_url=then))


@login_not_required
def back_from_provider(request: HttpRequest, provider_id: str) -> HttpResponse:
    if not settings.OIDC_ISSUER:
        return redirect("login")
    from allauth.socialaccount.providers.openid_connect.views import callback

    return _at_provider(request, lambda: callback(request, provider_id))
