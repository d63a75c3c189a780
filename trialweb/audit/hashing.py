"""The text that is hashed, which is the same whichever database holds the values."""

import hashlib
import json
from decimal import Decimal
from typing import Any

from django.core.serializers.json import DjangoJSONEncoder

# What the first entry of a chain follows.
ORIGIN = "0" * 64


def canonical(values: dict[str, Any]) -> str:
    """Dates and decimals become the text that a JSON column would hold."""
    stored = json.loads(json.dumps(values, cls=DjangoJSONEncoder), parse_float=_number)
    return json.dumps(stored, sort_keys=True, separators=(",", ":"))


def _number(text: str) -> int | float:
    """PostgreSQL gives 1e+22 back as an integer, and -0.0 as 0.0."""
    number = float(text)
    return int(Decimal(text)) if number.is_integer() else number


def sha256(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def link(previous: str, content: str) -> str:
    """Two steps, so that an entry whose content is withheld can still be followed through."""
    return sha256(previous + sha256(content))
