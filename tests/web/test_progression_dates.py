"""An imported date of progression stays where it is, whatever else is corrected."""

from datetime import date

import pytest

from analysis.errors import InputError
from tests.web.importing import imported, upload
from trialweb.audit.models import AuditEntry
from trialweb.reads.cases import load_case
from trialweb.trials.models import Patient, Trial
from trialweb.trials.services import change_settings

TABLE = """Patient,Randomisation date,Treatment start,PD date,Date of death,Last follow-up
Progressed,2024-01-01,2024-01-11,2024-01-31,,
Died,2024-01-01,2024-01-11,,2024-01-30,2024-01-20
Alive,2024-01-01,2024-01-11,,,2024-01-25"""


def patient(code):
    return Patient.objects.get(code=code)


def times(code):
    found = map(load_case(patient(code)).review.endpoint, ("pfs", "ttp"))
    return [(each.days, each.event) for each in found]


def count_from(cast, origin):
    change_settings(cast.manager, cast.trial, reason="Protocol", protocol_choices={"origin": origin})


def test_it_counts_from_the_trials_origin_as_that_changes(cast):
    count_from(cast, "randomisation")
    imported(cast, TABLE)
    assert times("Progressed") == [(31, True), (21, True)]
    count_from(cast, "treatment-start")
    assert times("Progressed") == [(21, True), (21, True)]
    assert times("Alive") == [(15, False), (15, False)]
    entry = AuditEntry.objects.filter(patient_id=patient("Progressed").pk).latest("pk")
    assert (entry.before["pfs_days"], entry.after["pfs_days"], entry.reason) == (31, 21, "Protocol")


def test_a_start_corrected_by_hand_or_by_import_moves_no_end(cast):
    imported(cast, TABLE)
    cast.correct(patient("Progressed"), treatment_start=date(2024, 1, 2), pfs_days=21, pfs_event=True)
    assert times("Progressed") == [(30, True), (30, True)]
    imported(cast, "Patient,Treatment start\nProgressed,2024-01-22")
    assert times("Progressed") == [(10, True), (10, True)]


@pytest.mark.parametrize(
    ("code", "correction", "expected"),
    [
        ("Died", {"death": date(2024, 2, 9)}, [(30, True), (30, False)]),
        ("Died", {"death": None}, [(10, False), (10, False)]),
        ("Alive", {"last_alive": date(2024, 1, 15)}, [(5, False), (5, False)]),
        ("Alive", {"last_alive": date(2024, 6, 1)}, [(15, False), (15, False)]),
        ("Progressed", {"death": date(2024, 6, 1)}, [(21, True), (21, True)]),
    ],
)
def test_an_end_follows_the_date_that_it_was_taken_from(cast, code, correction, expected):
    imported(cast, TABLE)
    cast.correct(patient(code), **correction)
    assert times(code) == expected


def test_typed_days_are_not_counted_again(cast):
    imported(cast, TABLE)
    cast.correct(patient("Progressed"), pfs_days=18)
    cast.correct(patient("Progressed"), treatment_start=date(2024, 1, 2))
    assert times("Progressed") == [(18, True), (30, True)]


def test_a_start_that_cannot_be_counted_from_is_refused(cast):
    imported(cast, TABLE)
    with pytest.raises(InputError, match="ends on 2024-01-31, so it needs a treatment start date"):
        cast.correct(patient("Progressed"), treatment_start=date(2024, 2, 1))
    assert "ends on 2024-01-31" in str(
        upload(cast, "Patient,Treatment start\nProgressed,2024-02-01").problems
    )
    cast.correct(patient("Alive"), randomisation=None)
    with pytest.raises(InputError, match=r"Alive: .* needs a randomisation date"):
        count_from(cast, "randomisation")
    assert Trial.objects.get(pk=cast.trial.pk).protocol.origin == "treatment-start"
    assert times("Progressed") == [(21, True), (21, True)]
