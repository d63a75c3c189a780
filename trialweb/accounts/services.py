from datetime import timedelta

from django.db import transaction

from analysis.errors import InputError
from trialweb.accounts.models import FirstAccountLink, User
from trialweb.audit.services import record, record_on_installation, snapshot


@transaction.atomic
def issue_first_account_link() -> str | None:
    """A new one-time secret, for as long as nobody has used one."""
    if User.objects.filter(is_superuser=True).exists():
        return None
    FirstAccountLink.objects.all().delete()
    link, secret = FirstAccountLink.issue(timedelta(days=1))
    record(None, "first account link made", link, after=snapshot(link))
    return secret


@transaction.atomic
def create_first_account(secret: str, user: User) -> User:
    link = FirstAccountLink.find(secret)
    if link is None or not link.delete()[0]:
        raise InputError("This link has been used or has expired.")
    user.is_superuser = True
    return create_account(user)


@transaction.atomic
def create_account(user: User) -> User:
    user.save()
    record(user, "account created", user, after={"username": user.username, "superuser": user.is_superuser})
    return user


@transaction.atomic
def save_new_password(user: User) -> None:
    user.save(update_fields=["password"])
    record(user, "password changed", user)


@transaction.atomic
def note(actor: User | None, action: str, account: User, **values: object) -> None:
    record(actor, action, account, after=values)


def note_failed_sign_in(typed_name: str, action: str = "sign-in failed") -> User | None:
    """An unknown name is not kept, since it is often a password typed in the wrong box."""
    if account := User.objects.filter(username__iexact=typed_name).first():
        note(None, action, account)
    else:
        record_on_installation(action, "an unknown name")
    return account


def find_user(username: str) -> User:
    if user := User.objects.filter(username__iexact=username, is_active=True).first():
        return user
    raise InputError("No account has that name.")
