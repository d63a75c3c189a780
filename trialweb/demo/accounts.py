"""The demo's accounts."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache

from django.contrib.auth.hashers import check_password, make_password
from django.utils.crypto import salted_hmac

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.accounts.services import create_account

MANAGER, COORDINATOR, SITE = "demo-manager", "demo-coordinator", "demo-site"
READER, SECOND_READER, ADJUDICATOR = "demo-reader", "demo-second-reader", "demo-adjudicator"
STATISTICIAN, MONITOR = "demo-statistician", "demo-monitor"
EVERYONE = (MANAGER, COORDINATOR, SITE, READER, SECOND_READER, ADJUDICATOR, STATISTICIAN, MONITOR)

_matches = cache(check_password)


def first_password(username: str) -> str:
    """It follows from this installation's secret key: the same at each start, and stored nowhere."""
    return salted_hmac(__name__, username, algorithm="sha256").hexdigest()[:16]


def create_accounts(usernames: Iterable[str]) -> dict[str, str | None]:
    """Returns their passwords, which are hashed side by side so as not to hold up the first page."""
    passwords = {name: first_password(name) for name in usernames}
    with ThreadPoolExecutor() as pool:
        hashes = list(pool.map(make_password, passwords.values()))
    for name, hashed in zip(passwords, hashes, strict=True):
        if User.objects.filter(username__iexact=name).exists():
            raise InputError(f"An account named {name} exists. Give the demo its own TRIALWEB_DATA_DIR.")
        create_account(User(username=name, password=hashed))
    return dict(passwords)


def sign_ins() -> dict[str, str | None]:
    """Each account's password, or None where it is no longer the one that the demo gave it."""
    hashes = dict(User.objects.filter(username__in=EVERYONE).values_list("username", "password"))
    names = [name for name in EVERYONE if name in hashes]
    with ThreadPoolExecutor() as pool:
        works = list(pool.map(lambda name: check_password(first_password(name), hashes[name]), names))
    return {name: first_password(name) if ok else None for name, ok in zip(names, works, strict=True)}


def account(username: str) -> User:
    """It signs dozens of visits in a row, so the slow check of its password is made once."""
    user = User.objects.get(username=username)
    vars(user)["check_password"] = lambda password: _matches(password, user.password)
    return user
