"""Identities at the OpenID Connect provider, each linked to an account by the account's owner."""

import time

from allauth.socialaccount.models import SocialAccount
from django.db import transaction
from django.http import HttpRequest

from analysis.errors import InputError
from trialweb.accounts.configuration import PROVIDER_ID
from trialweb.accounts.models import User
from trialweb.accounts.services import note

LINK_UNTIL, LINK_SECONDS = "link_until", 300


def is_linked(user: User) -> bool:
    return SocialAccount.objects.filter(user=user).exists()


def allow_linking(request: HttpRequest) -> None:
    request.session[LINK_UNTIL] = time.time() + LINK_SECONDS


def take_leave_to_link(request: HttpRequest) -> bool:
    return request.session.pop(LINK_UNTIL, 0) > time.time()


@transaction.atomic
def link(user: User, uid: str) -> None:
    identity, _ = SocialAccount.objects.get_or_create(provider=PROVIDER_ID, uid=uid, defaults={"user": user})
    if identity.user != user:
        raise InputError("That identity is linked to another account.")
    note(user, "single sign-on linked", user)


@transaction.atomic
def unlink(user: User, *, by: User | None) -> None:
    if SocialAccount.objects.filter(user=user).delete()[0]:
        note(by, "single sign-on unlinked", user)
