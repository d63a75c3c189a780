"""Later visits go on from a signed call. RECIST 1.1, table 3: disease seen after a true CR is PD."""

from dataclasses import replace

import pytest

from analysis.response import assess, find_criteria
from analysis.response.records import Override, Recorded
from analysis.response.results import Category
from tests.analysis.response.patients import patient

CASES = {
    "a lesion that was gone returns": ("T1 T2; -7 50 50; 56 4 absent; 112 4 3", 56, "CR", "CR PD"),
    "an unevaluated lesion is seen": ("T1 T2; -7 50 50; 56 ne absent; 112 3 absent", 56, "CR", "CR PD"),
    "a non-target returns": ("T1 N1; -7 50 present; 56 4 absent; 112 4 present", 56, "CR", "CR PD"),
    "a scar grows": ("T1; -7 50; 56 4; 112 8", 56, "CR", "CR PD"),
    "a scar stays": ("T1; -7 50; 56 4; 112 4", 56, "CR", "CR PR"),
    "a scar becomes too small to measure": ("T1; -7 50; 56 4; 112 small", 56, "CR", "CR PR"),
    "an unmeasured scar stays": ("T1 N1; -7 50 present; 56 0 present; 112 0 present", 56, "CR", "CR PR"),
    "NE leaves a CR standing": ("T1; -7 50; 56 absent; 112 3; 168 3", 112, "NE", "CR NE PD"),
    "a CR signed as NE was none": ("T1; -7 50; 56 absent; 112 3", 56, "NE", "NE PR"),
    "nor is a sum signed as NE a nadir": ("T1; -7 100; 56 40; 112 70", 56, "NE", "NE PR"),
    "PR ends a CR": ("T1; -7 50; 56 absent; 112 ne; 168 3", 112, "PR", "CR PR PR"),
    "so does PR in place of PD": ("T1; -7 50; 56 absent; 112 3; 168 3", 112, "PR", "CR PR PR"),
}


@pytest.mark.parametrize("criteria", ["RECIST1.1", "iRECIST"])
@pytest.mark.parametrize(("table", "day", "signed", "expected"), CASES.values(), ids=CASES)
def test_later_visits_follow_the_signed_calls(criteria, table, day, signed, expected):
    override = Override(f"Day {day}", criteria, find_criteria(criteria).spell(Category(signed)), "Judged so.")
    found = assess(patient(f"day {table}", overrides=(override,)), criteria)
    assert " ".join(call.category for call in found.visits) == expected


def test_a_sum_that_its_reader_calls_ne_gives_no_change_for_a_waterfall_or_a_model():
    subject = patient("day T1; -7 100; 56 40")
    signed = replace(subject, overrides=(Override("Day 56", "RECIST1.1", "NE", "Motion."),))
    recorded = replace(subject.follow_ups[0], recorded=Recorded("NE", Category.NE))
    for each in (signed, replace(subject, follow_ups=(recorded,))):
        (call,) = assess(each, "RECIST1.1").visits
        assert (call.response, call.complete, call.change_from_baseline_percent) == ("NE", False, None)


def test_a_sum_recorded_as_ne_leaves_a_cr_standing():
    subject = patient("day T1; -7 50; 56 0; 112 0; 168 3")
    first, second, third = subject.follow_ups
    visits = first, replace(second, recorded=Recorded("NE", Category.NE)), third
    found = assess(replace(subject, follow_ups=visits), "RECIST1.1")
    assert [call.response for call in found.visits] == ["CR", "NE", "PD"]
