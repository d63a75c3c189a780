from dataclasses import replace

import pytest

from analysis.errors import InputError
from analysis.imaging import quality
from analysis.imaging.quality import ImagingProtocol, Technique, verdict_of
from analysis.response.timetable import Timetable

PROTOCOL = ImagingProtocol()
VENOUS = Technique("CT", 2.5, 2.5, "B30f", "portal-venous", True)


@pytest.mark.parametrize(
    ("thickness", "step", "verdict"),
    [
        (5, 5.002, "pass"),
        (5, 6, "pass"),
        (None, 5, "pass"),
        (7.5, 7.5, "deviation"),
        (10, 10, "deviation"),
        (1, 2, "deviation"),
        (12, 6, "fail"),
        (None, 12, "fail"),
        (5, 10, "fail"),
    ],
)
def test_only_slices_that_cannot_be_measured_fail(thickness, step, verdict):
    assert verdict_of(list(quality.check_slices(Technique("CT", step, thickness), PROTOCOL))) == verdict


def test_the_baseline_is_due_in_the_28_days_before_the_start():
    inside = [day for day in range(-40, 10) if not list(quality.check_baseline_date(day, PROTOCOL))]
    assert inside == list(range(-28, 1))


def test_follow_ups_are_due_at_whole_intervals():
    def findings(day):
        return list(quality.check_follow_up_date(day, due=Timetable(56).nearest_due(day), window_days=7))

    inside = [day for day in range(1, 140) if not findings(day)]
    assert inside == [*range(49, 64), *range(105, 120)]
    (late,) = findings(77)
    assert "21 days after the one due 56 days" in late.text


@pytest.mark.parametrize(
    ("changes", "rules"),
    [
        ({}, []),
        ({"kernel": "", "contrast": False}, []),
        ({"kernel": "B70f", "thickness_mm": 5}, ["baseline thickness", "kernel"]),
        ({"phase": "arterial"}, ["contrast"]),
        ({"modality": "MR"}, ["modality"]),
        ({"phase": "unenhanced", "thickness_mm": 10}, []),
    ],
)
def test_a_scan_is_compared_with_the_baseline_of_its_own_phase(changes, rules):
    baseline = [replace(VENOUS, phase="unenhanced", thickness_mm=10, contrast=False), VENOUS]
    assert [
        each.rule for each in quality.check_against_baseline(replace(VENOUS, **changes), baseline)
    ] == rules


def test_without_a_phase_the_contrast_tag_is_compared():
    (found,) = quality.check_against_baseline(replace(VENOUS, phase="", contrast=False), [VENOUS])
    assert "at baseline but not here" in found.text


def test_a_protocol_cannot_fail_what_it_asks_for():
    with pytest.raises(InputError):
        ImagingProtocol(thickness_mm=5, failing_thickness_mm=3)
