from datetime import date, timedelta
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from analysis.patients.records import (
    Duration,
    FindingRecord,
    PatientRecord,
    ReadRecord,
    VisitKind,
    VisitRecord,
)
from analysis.patients.review import Review
from analysis.patients.schedule import History, Seen, Stop, history_of, plan, unscheduled
from analysis.response import CENSORING_RULES, Lesion, Protocol, Role, Status
from analysis.response.timetable import Timetable

START = date(2024, 3, 1)
SIX_WEEKLY, WIDENING = Timetable(42), Timetable(42, ((336, 84),))


def review(sizes, protocol=Protocol(), dated=True, **days):  # noqa: B008
    """One target of 100 mm at baseline, then these sizes by day."""
    patient, read = PatientRecord("P"), ReadRecord({"T1": Lesion("T1", Role.TARGET, "Liver")})
    if dated:
        patient.dates = {name: START + timedelta(day) for name, day in {"treatment_start": 0, **days}.items()}
    for day, size in {-7: 100, **sizes}.items():
        kind = VisitKind.BASELINE if day < 0 else VisitKind.FOLLOW_UP
        when = START + timedelta(day) if dated else day + (day >= 0)
        patient.visits[f"D{day}"] = VisitRecord(f"D{day}", kind, when)
        read.findings["T1", f"D{day}"] = FindingRecord(Status.MEASURED, Decimal(size))
    patient.reads[""] = read
    return Review(patient, "", protocol)


def history(sizes, criteria="RECIST1.1", **details):
    return history_of(review(sizes, **details), criteria, confirms_response=True)


def states(found, timetable=SIX_WEEKLY, today=None, **more):
    return [(slot.name, slot.state(today)) for slot in plan(found, timetable, **more)]


def test_scans_widen_after_week_48():
    assert [WIDENING.due(number) // 7 for number in range(1, 12)] == [
        6,
        12,
        18,
        24,
        30,
        36,
        42,
        48,
        60,
        72,
        84,
    ]
    assert str(WIDENING) == "Every 6 weeks until week 48, then every 12 weeks, ±7 days"


@pytest.mark.parametrize("changes", [((350, 84),), ((336, 84), (336, 168)), ((336, 0),), ((0, 84),)])
def test_the_interval_changes_only_at_a_scan(changes):
    with pytest.raises(InputError):
        Timetable(42, changes)


@pytest.mark.parametrize(("week", "weeks"), [(0, 14), (36, 14), (42, 20), (48, 26), (60, 26)])
def test_two_missed_visits_follow_the_intervals_ahead(week, weeks):
    assert WIDENING.longest_gap(7 * week) == 7 * weeks


def test_progression_after_one_missed_twelve_weekly_scan_is_an_event():
    sizes = dict.fromkeys(range(42, 337, 42), 100) | {504: 150}

    def pfs(timetable):
        found = review(sizes, CENSORING_RULES["fda"].applied_to(Protocol(), timetable)).endpoint("pfs")
        return found.days, found.event

    assert pfs(WIDENING) == (505, True)
    assert pfs(SIX_WEEKLY) == (337, False)


def test_a_late_scan_does_not_move_the_next():
    late, following = plan(history({55: 100}), SIX_WEEKLY)
    assert (late.visit.name, late.days_outside_window) == ("D55", 6)
    assert (following.opens, following.due, following.closes) == (77, 84, 91)
    assert [following.state(day) for day in (76, 77, 91, 92)] == ["expected", "due", "due", "overdue"]


def test_missed_not_done_not_sent_and_unscheduled_differ():
    found = history({20: 100, 126: 100})
    slots = plan(found, SIX_WEEKLY, not_done={84})
    assert [slot.state(130, {"D126"}) for slot in slots] == ["missed", "not done", "not sent", "expected"]
    assert unscheduled(found, slots) == [Seen(20, "D20")]


@pytest.mark.parametrize("cause", ["death", "withdrawal", "recurrence"])
def test_no_scan_is_wanted_whose_window_the_end_cuts_short(cause):
    assert states(history({42: 100}, **{cause: 90}), today=500) == [("Week 6", "done")]
    assert states(history({42: 100}, **{cause: 92})) == [("Week 6", "done"), ("Week 12", "missed")]


def test_progression_ends_the_schedule():
    found = history({42: 130, 84: 140})
    assert (found.stop, states(found, today=500)) == (Stop(42, "progression"), [("Week 6", "done")])


def test_a_recorded_event_ends_it_too():
    found = review({42: 100})
    found.patient.durations["pfs"] = Duration(61, True)
    assert history_of(found, "RECIST1.1", confirms_response=True).stop.day == 60


@pytest.mark.parametrize("criteria", ["iRECIST", "irRECIST"])
def test_immune_progression_wants_a_scan_4_to_8_weeks_later(criteria):
    wanted = plan(history({84: 130}, criteria), Timetable(84))[1]
    assert (wanted.confirms, wanted.opens, wanted.closes) in [("iUPD", 112, 140), ("irPD", 112, 140)]
    confirmed = history({84: 130, 119: 140}, criteria)
    assert [state for _, state in states(confirmed, Timetable(84), 900)] == ["done", "done"]
    assert states(history({84: 130, 119: 100}, criteria), Timetable(84))[-1] == ("Week 24", "expected")


def test_a_response_is_confirmed_by_the_first_scheduled_scan_four_weeks_on():
    assert states(history({42: 60})) == [("Week 6", "done"), ("Confirmation of PR", "expected")]
    assert [(each.opens, each.due) for each in plan(history({21: 60}), Timetable(21)) if each.confirms] == [
        (56, 63)
    ]
    assert not history_of(review({42: 60}), "RECIST1.1", confirms_response=False).confirmations


def test_no_date_is_invented():
    assert history({42: 100}, dated=False).when(84) == 85
    for lack in ({"dates": {}}, {"imputed": frozenset({"treatment_start"})}):
        found = review({42: 100})
        vars(found)["patient"] = PatientRecord(
            "P", visits=found.patient.visits, **{"dates": found.patient.dates} | lack
        )
        assert history_of(found, "RECIST1.1", confirms_response=True) is None


@st.composite
def timetables(draw):
    """With its due days, counted out one by one."""
    intervals, days, changes = draw(st.lists(st.integers(7, 120), min_size=1, max_size=4)), [0], []
    for interval, following in zip(intervals, [*intervals[1:], None], strict=True):
        for _ in range(draw(st.integers(1, 5)) if following else 200):
            days.append(days[-1] + interval)
        changes += [(days[-1], following)] if following else []
    return Timetable(intervals[0], tuple(changes), draw(st.integers(0, 14))), days


@given(timetables(), st.integers(-30, 1000))
def test_the_arithmetic_agrees_with_counting(drawn, day):
    timetable, days = drawn
    assert timetable.due(timetable.nearest(day)) == min(days, key=lambda each: abs(each - day))
    assert timetable.first_due_from(day) == next(each for each in days[1:] if each >= day)


@given(timetables(), st.sets(st.integers(1, 1000), max_size=12))
def test_visits_fill_scans_without_moving_them(drawn, seen):
    timetable, days = drawn
    found = History(START, tuple(Seen(day, str(day)) for day in sorted(seen)))
    slots = plan(found, timetable)
    assert [each.due for each in slots] == days[1 : len(slots) + 1]
    assert sorted([each.visit for each in slots if each.visit] + unscheduled(found, slots)) == list(
        found.visits
    )
    assert slots[-1].is_open
