"""The tokens with which a member's programs use the API."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.views.decorators.http import require_POST

from trialweb.api import services
from trialweb.dashboard.forms.trials import TokenForm
from trialweb.dashboard.page import TrialPage, submit_form, trial_page


@trial_page("tokens", limited=True)
def tokens_page(page: TrialPage) -> HttpResponse:
    form = TokenForm(page.membership, page.posted)

    def submit(values: dict[str, Any]) -> str:
        values.setdefault("scopes", [])
        secret = services.create_token(page.user, page.trial, **values)
        messages.info(page.request, secret, extra_tags="secret")
        return page.url("tokens")

    return submit_form(page.request, form, submit) or page.render(
        "api/tokens.html",
        form=form,
        tokens=services.live_tokens(page.user, page.trial),
        api=page.request.build_absolute_uri(reverse("api:api-root")).removesuffix("/"),
    )


@require_POST
@trial_page("tokens", limited=True)
def revoke_token(page: TrialPage, token_id: int) -> HttpResponse:
    token = get_object_or_404(page.trial.tokens, pk=token_id)
    return page.act(
        lambda: services.revoke_token(page.user, token), done="The token is revoked.", then=page.url("tokens")
    )
