from dataclasses import fields
from typing import get_args

import pytest

from analysis.errors import InputError
from analysis.response import (
    CENSORING_RULES,
    CRITERIA,
    PROTOCOL_SETTINGS,
    Protocol,
    assess,
    find_criteria,
    parse_criteria,
    parse_response,
    parse_setting,
)
from analysis.response.timetable import Timetable
from tests.analysis.response.patients import calls, with_calls


def test_every_setting_has_words_and_its_own_choices():
    assert list(PROTOCOL_SETTINGS) == [field.name for field in fields(Protocol)]
    for field in fields(Protocol):
        setting = PROTOCOL_SETTINGS[field.name]
        assert list(setting.choices or ()) == [each for each in get_args(field.type) if isinstance(each, str)]
        assert set(setting.criteria) <= set(CRITERIA)


@pytest.mark.parametrize(
    ("rules", "after_therapy", "after_gap"),
    [
        ("fda", "new therapy", "missed visits"),
        ("ema", "", ""),
        ("new-therapy", "new therapy", ""),
        ("missed-visits", "", "missed visits"),
    ],
)
def test_censoring_rules_say_which_event_they_set_aside(rules, after_therapy, after_gap):
    protocol = CENSORING_RULES[rules].applied_to(Protocol(), Timetable(42))
    patients = with_calls("SD@42 PD@84", new_therapy=50), with_calls("SD@42 PD@141")
    found = [assess(each, "RECIST1.1", protocol).pfs for each in patients]
    assert [(pfs.censored_by, pfs.event) for pfs in found] == [
        (each, not each) for each in (after_therapy, after_gap)
    ]


def test_there_are_no_missed_visits_without_a_schedule():
    assert CENSORING_RULES["fda"].applied_to(Protocol(), None).max_gap_days is None


def test_visits_after_progression_can_be_shown_on_their_own_findings():
    table = "day T1; -7 100; 56 120; 112 100; 168 60"
    assert (calls(table), calls(table, pd_persists=False)) == ("PD PD PD", "PD SD PR")


def test_a_persisting_pr_ends_at_progression():
    table = "day T1; -7 100; 56 70; 112 70; 168 71; 224 90; 280 71"
    assert calls(table, pr_persists=True, pd_persists=False) == "PR PR PR PD SD"


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("pd_persists", "Off", False),
        ("max_gap_days", "off", None),
        ("min_sd_days", " 56", 56),
        ("hyper_rule", "and", "and"),
    ],
)
def test_a_setting_is_read_from_text(name, text, value):
    assert parse_setting(name, text) == value


@pytest.mark.parametrize(("name", "text"), [("colour", "red"), ("pd_persists", "2"), ("confirm_days", "0")])
def test_a_wrong_setting_is_named(name, text):
    with pytest.raises(InputError, match=name):
        parse_setting(name, text)


def test_criteria_are_found_as_tables_spell_them():
    texts = [
        "recist 1.1",
        "IRECIST",
        "ir-RECIST",
        "MRECIST LENCIONI LIVER CANCER 2010",
        "CHOI GIST 2008",
        "RECIST 1.0",
    ]
    assert list(map(parse_criteria, texts)) == ["RECIST1.1", "iRECIST", "irRECIST", "mRECIST", "Choi", None]


@pytest.mark.parametrize("criteria", CRITERIA)
def test_each_call_is_read_in_any_case(criteria):
    responses = list(find_criteria(criteria).responses)
    assert [parse_response(each.upper(), criteria) for each in responses] == responses


@pytest.mark.parametrize(
    ("text", "criteria", "expected"),
    [
        ("Partial response", "irRECIST", "irPR"),
        ("PD", "iRECIST", "iUPD"),
        ("iUPD", "RECIST1.1", None),
        ("1", "RECIST1.1", None),
        ("", "RECIST1.1", None),
    ],
)
def test_a_call_is_never_read_as_more_than_it_says(text, criteria, expected):
    assert parse_response(text, criteria) == expected
