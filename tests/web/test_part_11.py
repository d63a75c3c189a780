"""The map from 21 CFR Part 11 to features and tests stays true."""

import re
from pathlib import Path

import pytest
from django.db.models import ProtectedError

from trialweb.dashboard.forms.trials import AccountForm

ROOT = Path(__file__).parents[2]
MAP = (ROOT / "docs/part-11.md").read_text()


def test_every_named_test_exists():
    named = re.findall(r"`(\S+\.py)::(\w+)`", MAP)
    assert len(named) == MAP.count("::") > 20
    assert [name for file, name in named if f"def {name}(" not in (ROOT / "tests" / file).read_text()] == []


def test_every_control_is_mapped_and_no_compliance_is_claimed():
    sections = [f"11.10({letter})" for letter in "abcdefghijk"] + ["11.30", "11.50", "11.70"]
    sections += [f"11.100({letter})" for letter in "abc"] + ["11.200(a)", "11.200(b)"]
    sections += [f"11.300({letter})" for letter in "abcde"]
    assert set(re.findall(r"^\| (11\.\d+(?:\(\w\))?)", MAP, re.M)) == set(sections)
    assert "provides controls" in MAP and "complian" not in MAP.lower()


def test_an_account_that_has_acted_keeps_its_name(cast):
    cast.trial.memberships.filter(user=cast.manager).delete()
    with pytest.raises(ProtectedError):
        cast.manager.delete()
    form = AccountForm({"username": "Manager", "password1": "quite unusual", "password2": "quite unusual"})
    assert list(form.errors) == ["username"]
