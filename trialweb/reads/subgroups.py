"""The patients that an address's `arm`, `site` and `where`, `is`, `value` choose."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from django.db.models import QuerySet
from django.http import QueryDict
from pydantic import ValidationError

from analysis.errors import InputError
from analysis.patients.records import Covariate, PatientRecord
from analysis.patients.subgroups import Condition, unmet
from trialweb.reads.digests import Digest, Dossier, Source
from trialweb.trials.models import CURRENT, Covariates, Patient, Trial

Traits = dict[str, list[Covariate]]

GROUPS = ("arm", "site")
PARTS = ("where", "is", "value")
MOST_CONDITIONS = 200
_CONDITION = re.compile(r"([^<>=≥]+)([<>]=?|=|≥)(.+)", re.DOTALL)


def _traits(dossier: Dossier) -> tuple[str, str, dict[str, Covariate]]:
    record = dossier.case.record
    return record.site, record.arm, record.covariates


TRAITS = Digest("traits", tuple[str, str, dict[str, Covariate]], _traits)


def traits(trial: Trial, patients: QuerySet[Patient]) -> Traits:
    """Arm, site and each covariate, with the values that these patients have."""
    values: dict[str, set[Covariate]] = defaultdict(set)
    groups = patients.values_list("arm", "site__name")
    rows = [{"arm": "" if trial.hides_arms else arm, "site": site} for arm, site in groups]
    for row in (
        *rows,
        *Covariates.objects.filter(CURRENT, patient__in=patients).values_list("values", flat=True),
    ):
        for name, value in row.items():
            if value not in (None, ""):
                values[name].add(value)
    return {name: sorted(own, key=lambda each: (isinstance(each, str), each)) for name, own in values.items()}


def asked_conditions(query: QueryDict, traits: Traits) -> list[dict[str, Any]]:
    """From `where=age>=60` or a form's three parts. Not yet checked, so that a form can show them again."""
    rows = [(name, "=", value) for name in GROUPS for value in query.getlist(name)]
    parts = [query.getlist(name) for name in PARTS]
    if "is" not in query and "value" not in query:
        rows += map(_split, filter(None, parts[0]))
    elif len(set(map(len, parts))) == 1:
        rows += zip(*parts, strict=True)
    else:
        raise InputError("Each `where` needs one `is` and one `value`.")
    return [
        {
            "field": field,
            "relation": relation,
            "value": _typed(field, relation, value.strip(), traits),
        }
        for field, relation, value in rows
        if field and value.strip()
    ]


def checked_conditions(asked: list[dict[str, Any]], traits: Traits) -> tuple[Condition, ...]:
    if len(asked) > MOST_CONDITIONS:
        raise InputError(f"A filter takes at most {MOST_CONDITIONS} conditions.")
    try:
        conditions = tuple(Condition(**each) for each in asked)
    except ValidationError as error:
        cause = error.errors()[0].get("ctx", {}).get("error")
        raise InputError(str(cause or "A condition needs =, < or ≥, and text or a finite number.")) from error
    if unknown := [each.field for each in conditions if each.field not in (*GROUPS, *traits)]:
        raise InputError(f"No patient has a covariate “{unknown[0]}”. The covariates table lists them.")
    return conditions


def failing(source: Source, conditions: Sequence[Condition]) -> set[int]:
    """The ids of the patients whom the conditions leave out."""
    if not conditions:
        return set()
    if source.trial.hides_arms and any(each.field == "arm" for each in conditions):
        raise InputError("You may not see arms, so cannot filter by them.")
    return {
        key
        for key, (site, arm, covariates) in source.digests(TRAITS).items()
        if unmet(conditions, PatientRecord("", site, arm, covariates=covariates))
    }


def _split(condition: str) -> tuple[str, str, str]:
    found = _CONDITION.fullmatch(condition.strip())
    if not found or found[2] in ("<=", ">") or not found[1].strip():
        raise InputError("Write a condition as NAME=VALUE, NAME<NUMBER or NAME>=NUMBER.")
    return found[1].strip(), found[2].replace(">=", "≥"), found[3]


def _typed(field: str, relation: str, text: str, traits: Traits) -> str | float:
    """A code such as 01 stays text, while 60.0 finds an age of 60."""
    with suppress(ValueError):
        number, known = float(text), traits.get(field, [])
        is_code = field in GROUPS or text in known
        has_codes = any(isinstance(each, str) for each in known)
        if relation != "=" or (not is_code and (number in known or not has_codes)):
            return number
    return text
