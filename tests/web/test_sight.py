from datetime import timedelta
from uuid import uuid4

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.web.blinded import assign, make_central, sign
from tests.web.cast import START
from trialweb.reads.cases import load_case
from trialweb.reads.models import Read
from trialweb.reads.sight import Sight
from trialweb.trials.changes import membership_of
from trialweb.trials.models import Timepoint


def sight_of(user, trial):
    return Sight(membership_of(user, trial.pk))


@settings(max_examples=25, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    visits=st.lists(
        st.tuples(st.integers(1, 6), st.sampled_from(["date", "date", "day", "day", "order"]), st.booleans()),
        max_size=5,
        unique_by=lambda visit: visit[0],
    ),
)
def test_a_reader_sees_the_calendar_up_to_their_first_unsigned_visit(cast, visits):
    make_central(cast.trial)
    patient = cast.patient(uuid4().hex)
    assign(patient, cast.reader, "first")
    read = Read.objects.create(patient=patient, reader=cast.reader)
    signed = [cast.timepoint(patient, -1)]
    for number, (offset, placed, is_signed) in enumerate(visits):
        when = {"date": {"date": START + timedelta(offset)}, "day": {"study_day": offset + 1}}
        place = when.get(placed, {"sequence": offset})
        signed += [Timepoint.objects.create(patient=patient, name=f"V{number}", **place)] * is_signed
    sign(read, *signed)
    in_order = load_case(patient).timepoints
    first = next((index for index, each in enumerate(in_order) if each not in signed), len(in_order))
    assert set(sight_of(cast.reader, cast.trial).timepoints.filter(patient=patient)) == set(
        in_order[: first + 1]
    )


@pytest.fixture
def judged(cast):
    """Twenty patients, each with a baseline that both readers signed."""
    make_central(cast.trial)
    cast.second, cast.judge = cast.member("second", "reader"), cast.member("judge", "adjudicator")
    cast.trial.uid_key = "a fixed key"
    cast.trial.save(update_fields=["uid_key"])
    for number in range(20):
        patient = cast.patient(f"P{number}")
        baseline = cast.timepoint(patient, -1)
        assign(patient, cast.judge, "adjudicator")
        for seat, reader in (("first", cast.reader), ("second", cast.second)):
            assign(patient, reader, seat)
            sign(Read.objects.create(patient=patient, reader=reader), baseline)
    return cast


def test_the_names_of_reads_do_not_follow_the_seats(judged):
    sight = sight_of(judged.judge, judged.trial)
    names = [[sight.name_of(read) for read in patient.reads.all()] for patient in sight.patients]
    assert set(map(tuple, names)) == {("Read A", "Read B"), ("Read B", "Read A")}
    assert not sight.jobs.exists() and not sight_of(judged.reader, judged.trial).jobs.exists()
