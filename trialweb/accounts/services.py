from datetime import timedelta

from django.db import transaction

from analysis.errors import InputError
from trialweb.accounts import sessions
from trialweb.accounts.models import FirstAccountLink, User
from trialweb.audit.services import record, snapshot


def _has_first_account() -> bool:
    return User.objects.filter(is_superuser=True).exists()


@transaction.atomic
def issue_first_account_link() -> str | None:
    """A new one-time secret, for as long as nobody has used one."""
    if _has_first_account():
        return None
    FirstAccountLink.objects.all().delete()
    link, secret = FirstAccountLink.issue(timedelta(days=1))
    record(None, "first account link made", link, after=snapshot(link))
    return secret


@transaction.atomic
def create_first_account(secret: str, user: User) -> User:
    link = FirstAccountLink.find(secret)
    if link is None or _has_first_account() or not link.delete()[0]:
        raise InputError("This link has been used or has expired.")
    user.is_superuser = True
    return create_account(user)


@transaction.atomic
def create_account(user: User) -> User:
    if User.objects.named(user.username):
        raise InputError(f"An account named {user} exists already.")
    user.save()
    record(user, "account created", user, after={"username": user.username, "superuser": user.is_superuser})
    return user


@transaction.atomic
def set_open(user: User, is_open: bool) -> None:
    """A closed account keeps its name, memberships and work, but nothing can act as it."""
    if User.objects.filter(pk=user.pk, is_active=not is_open).update(is_active=is_open):
        sessions.end_all(user)
        record(None, "account reopened" if is_open else "account closed", user)


@transaction.atomic
def note(actor: User | None, action: str, account: User, **values: object) -> None:
    record(actor, action, account, after=values)


def find_user(username: str, *, even_closed: bool = False) -> User:
    user = User.objects.named(username)
    if user is None:
        raise InputError("No account has that name.")
    if not (user.is_active or even_closed):
        raise InputError("That account has been closed.")
    return user
