"""Checks on environment variables. No message repeats a URL, since it may hold a password."""

import os
import re
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import environ

from analysis.errors import InputError

# Several renewals must fit into one lease.
SHORTEST_LEASE_SECONDS = 2
SHORTEST_TOKEN = 32


def variable(name: str, default: str = "") -> str:
    """Not through django-environ, which takes a secret that starts with $ for another variable's name."""
    return os.environ.get(f"TRIALWEB_{name}", "").strip() or default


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
    return dict(environ.Env.db_url_config(_well_formed("DATABASE_URL", url)))


def redis(url: str) -> str:
    if not url.startswith(("redis://", "rediss://")):
        raise InputError("TRIALWEB_BROKER_URL must start with redis:// or rediss://, or be left unset.")
    return _well_formed("BROKER_URL", url)


def bucket(url: str, data_folder: Path, cache_gb: str) -> dict[str, Any]:
    """An entry of Django's STORAGES."""
    if not (found := re.fullmatch(r"s3://([a-z0-9][a-z0-9.-]+)((?:/[\w-][\w.-]*)*)/?", url)):
        raise InputError("TRIALWEB_STORAGE_URL must be like s3://BUCKET or s3://BUCKET/PREFIX, or be unset.")
    # Without them, boto3 would go looking for some on the network.
    if not (os.environ.get("AWS_ACCESS_KEY_ID") and os.environ.get("AWS_SECRET_ACCESS_KEY")):
        raise InputError("TRIALWEB_STORAGE_URL needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    if not cache_gb.isdecimal() or int(cache_gb) < 1:
        raise InputError("TRIALWEB_CACHE_GB must be a whole number, 1 or more.")
    options = {"bucket_name": found[1], "location": found[2].lstrip("/")}
    cache = {"cache_folder": data_folder / "cache", "cache_bytes": int(cache_gb) * 10**9}
    return {"BACKEND": "trialweb.s3.BucketStorage", "OPTIONS": options | cache}


def lease_seconds(text: str) -> int:
    if not text.isdecimal() or int(text) < SHORTEST_LEASE_SECONDS:
        raise InputError(
            f"TRIALWEB_JOB_LEASE_SECONDS must be a whole number, {SHORTEST_LEASE_SECONDS} or more."
        )
    return int(text)


def log_level(text: str) -> str:
    if text.lower() not in ("info", "warning", "error"):
        raise InputError("TRIALWEB_LOG_LEVEL must be info, warning or error.")
    return text.upper()


def metrics_token(token: str) -> str:
    if 0 < len(token) < SHORTEST_TOKEN:
        raise InputError(
            f"TRIALWEB_METRICS_TOKEN must have {SHORTEST_TOKEN} characters or more, or be unset."
        )
    return token


def mail(url: str) -> dict[str, Any]:
    """Django's EMAIL_* settings."""
    if not url.startswith(("smtp://", "smtp+tls://", "smtp+ssl://")):
        raise InputError(
            "TRIALWEB_EMAIL_URL must start with smtp+tls://, smtp+ssl:// or smtp://, or be unset."
        )
    found = environ.Env.email_url_config(_well_formed("EMAIL_URL", url))
    return {name: value for name, value in found.items() if value}


def _well_formed(name: str, url: str) -> str:
    """A bare / ? or # cuts a password in two, and libraries would then quote it as a port or a host."""
    try:
        parts = urlsplit(url)
        # PostgreSQL takes several hosts, each with a port.
        if "," not in parts.netloc:
            _ = parts.port
        if "@" not in parts.path + parts.fragment + parts.query.partition("=")[0]:
            return url
    except ValueError:
        pass
    raise InputError(f"TRIALWEB_{name} is not a valid URL. Percent-encode its password's special characters.")
