"""Checks on environment variables. No message repeats a URL, since it may hold a password."""

import re
from typing import Any

import environ

from analysis.errors import InputError

# Several renewals must fit into one lease.
SHORTEST_LEASE_SECONDS = 2


def public_host(url: str) -> str:
    """The host and port of `url` as a browser writes them in its Origin header."""
    if not url:
        return ""
    found = re.fullmatch(r"https://([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d+)?/?", url.lower())
    if not found:
        raise InputError("TRIALWEB_PUBLIC_URL must be like https://trials.example.org, with no path.")
    return (found[1] + (found[2] or "")).removesuffix(":443")


def postgresql(url: str) -> dict[str, Any]:
    if not url.startswith(("postgres://", "postgresql://")):
        raise InputError("TRIALWEB_DATABASE_URL must start with postgresql://. Leave it unset for SQLite.")
    return dict(environ.Env.db_url_config(url))


def redis(url: str) -> str:
    if not url.startswith(("redis://", "rediss://")):
        raise InputError("TRIALWEB_BROKER_URL must start with redis:// or rediss://, or be left unset.")
    return url


def lease_seconds(text: str) -> int:
    if not text.isdecimal() or int(text) < SHORTEST_LEASE_SECONDS:
        raise InputError(
            f"TRIALWEB_JOB_LEASE_SECONDS must be a whole number, {SHORTEST_LEASE_SECONDS} or more."
        )
    return int(text)


def mail(url: str) -> dict[str, Any]:
    """Django's EMAIL_* settings."""
    if not url.startswith(("smtp://", "smtp+tls://", "smtp+ssl://")):
        raise InputError(
            "TRIALWEB_EMAIL_URL must start with smtp+tls://, smtp+ssl:// or smtp://, or be unset."
        )
    return {name: value for name, value in environ.Env.email_url_config(url).items() if value}
