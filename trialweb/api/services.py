from collections.abc import Collection
from datetime import timedelta

from django.db.models import QuerySet
from django.http import Http404
from django.utils import timezone

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.api.models import Token
from trialweb.audit.services import snapshot
from trialweb.trials.changes import membership_of, require, user_change, worker_change
from trialweb.trials.models import Trial
from trialweb.trials.roles import Right

LONGEST_DAYS = 365


def create_token(
    actor: User, trial: Trial, *, name: str, days: int, scopes: Collection[Right] = (Right.EXPORT,)
) -> str:
    with user_change(actor, None, trial) as change:
        if not 1 <= days <= LONGEST_DAYS:
            raise InputError(f"A token lasts from 1 to {LONGEST_DAYS} days.")
        membership = membership_of(actor, trial.pk)
        for right in scopes:
            require(membership, right)
        owner = {"user": actor, "trial": trial, "membership": membership}
        granted = [right.scope for right in Right if right in scopes]
        token, secret = Token.issue(timedelta(days=days), name=name, scopes=granted, **owner)
        change.log("token created", token, after=snapshot(token))
        return secret


def live_tokens(user: User, trial: Trial) -> QuerySet[Token]:
    return trial.tokens.filter(user=user, expires_at__gt=timezone.now())


def revoke_token(actor: User, token: Token) -> None:
    if token.user != actor:
        raise Http404
    with user_change(actor, None, token.trial) as change:
        change.expire("token revoked", token)


def revoke_all_tokens(*, user: User, by: User | None, reason: str, **signal: object) -> None:
    # Trials are always locked in order, so that two changes cannot deadlock.
    for trial in Trial.objects.filter(pk__in=user.tokens.values("trial")).order_by("pk"):
        with worker_change(trial) as change:
            change.actor, change.reason = by, reason
            for token in live_tokens(user, trial):
                change.expire("token revoked", token)
