from datetime import date

import pytest

from analysis.patients.records import Duration, PatientRecord
from analysis.patients.review import Review
from analysis.patients.trajectories import trajectory
from analysis.response import Protocol


@pytest.mark.parametrize(("origin", "ttp"), [("treatment-start", 100), ("randomisation", 114)])
def test_a_recorded_time_to_progression_is_drawn_from_the_origin(origin, ttp):
    dates = {"randomisation": date(2024, 1, 1), "treatment_start": date(2024, 1, 15)}
    durations = {"ttp": Duration(100, True), "os": Duration(300, False)}
    review = Review(PatientRecord("P1", dates=dates, durations=durations), None, Protocol(origin=origin))
    times = trajectory(review, "RECIST1.1").times
    assert (times["ttp"].days, times["os"].days) == (ttp, 300)
