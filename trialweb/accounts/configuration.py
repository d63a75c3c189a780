"""Checks on the environment variables that govern signing in."""

import re
from typing import Any
from urllib.parse import urlsplit

from django.utils.crypto import salted_hmac

from analysis.errors import InputError

PROVIDER_ID = "oidc"


def idle_seconds(minutes: str) -> float:
    if not re.fullmatch(r"[0-9]{1,3}(\.[0-9]+)?", minutes) or not float(minutes):
        raise InputError("TRIALWEB_IDLE_MINUTES must be a number above 0 and below 1000.")
    return float(minutes) * 60


def is_required(two_factor: str) -> bool:
    if two_factor not in ("optional", "required"):
        raise InputError("TRIALWEB_TWO_FACTOR must be optional or required.")
    return two_factor == "required"


def providers(issuer: str, client_id: str, client_secret: str) -> dict[str, Any]:
    """django-allauth's SOCIALACCOUNT_PROVIDERS."""
    if not issuer:
        return {}
    address = urlsplit(issuer)
    if address.scheme != "https" and (address.scheme, address.hostname) != ("http", "127.0.0.1"):
        raise InputError("TRIALWEB_OIDC_ISSUER must start with https://.")
    if not (client_id and client_secret):
        raise InputError(
            "TRIALWEB_OIDC_ISSUER needs TRIALWEB_OIDC_CLIENT_ID and TRIALWEB_OIDC_CLIENT_SECRET."
        )
    options = {
        "server_url": issuer.rstrip("/"),
        "oauth_pkce_enabled": True,
        "fetch_userinfo": False,
        "scope": ["openid"],
        # Otherwise one click at an unattended screen would undo the idle time-out.
        # `max_age` obliges the provider to say when it last asked.
        "auth_params": {"prompt": "login", "max_age": "0"},
    }
    app = {"provider_id": PROVIDER_ID, "client_id": client_id, "secret": client_secret, "settings": options}
    return {"openid_connect": {"APPS": [app]}}


def cache_key(key: str, prefix: str, version: int) -> str:
    """Keys are made from codes, and from names that may be a password typed in the wrong box."""
    return salted_hmac("cache key", key, algorithm="sha256").hexdigest()
