"""Nothing after a visit or a cut-off decides who is followed from it, or with which features."""

from decimal import Decimal

import pytest

from analysis.patients.outcomes import OUTCOMES
from analysis.response import Status
from tests.web.cast import day
from tests.web.tabular import put_features
from tests.web.test_cuts import frozen, rows
from trialweb.cuts.source import truncated
from trialweb.predictions.cohort import build_cohort
from trialweb.predictions.comparison.entries import Entry
from trialweb.predictions.comparison.history import HISTORY
from trialweb.predictions.design import FIRST, IMPORTED_BY_VISIT, Design
from trialweb.predictions.visits import early_visit, time_after
from trialweb.reads.cases import load_case
from trialweb.reads.digests import Live, load_dossiers
from trialweb.reads.services import Observation, add_lesion, record_finding
from trialweb.trials.services import change_settings

PFS = OUTCOMES["progression-free"]


def times_after(patient, name):
    """On the model's page, and in the comparison."""
    case = load_case(patient)
    history = Live(case.trial, case.trial.patients.all()).digests(HISTORY)[patient.pk]
    seen = next(each for each in history.visits if each.name == name)
    entry = Entry(history, None, seen, {}, None, seen.day, False)
    return time_after(case, PFS, early_visit(case, PFS, name)), entry.time_after_visit("pfs")


@pytest.mark.parametrize(
    ("sizes", "visit", "expected"),
    [
        ({56: 70, 112: 90}, "Day 56", None),
        ({56: 70, 112: 40, 260: 40}, "Day 56", None),
        ({56: 70, 112: 40, 260: 40}, "Day 112", (148, False)),
        ({56: 50, 112: 70, 168: 90}, "Day 56", (56, True)),
    ],
)
def test_an_irpd_call_leaves_the_risk_set_whether_or_not_it_is_confirmed(cast, sizes, visit, expected):
    change_settings(cast.manager, cast.trial, reason="Amendment", pfs_criteria="irRECIST")
    patient = cast.patient()
    cast.typed(patient, {-7: 50} | sizes)
    assert times_after(patient, visit) == (expected, expected)


@pytest.mark.parametrize("visit", ["Day 56", "Day 112"])
def test_a_progression_back_dated_later_is_an_event_just_after_the_visit(cast, visit):
    patient = cast.patient()
    cast.typed(patient, {-7: 50, 56: 50, 112: 50, 168: 50})
    _, first, second, third = load_case(patient).timepoints
    doubt = Observation(Status.EQUIVOCAL)
    lesion = add_lesion(cast.reader, first, role="new", organ="Lung", nodal=False, observation=doubt).lesion
    record_finding(cast.reader, lesion, second, doubt)
    record_finding(cast.reader, lesion, third, Observation(Status.PRESENT))
    case = load_case(patient)
    assert case.end_day(case.pfs, "pfs") == 56
    assert times_after(patient, visit) == ((0.5, True), (0.5, True))


@pytest.mark.parametrize(("cutoff", "known"), [(57, []), (60, [123.0])])
def test_imported_features_wait_for_the_end_of_their_visit(cast, cutoff, known):
    patient = cast.patient()
    lesion, visit = cast.typed(patient, {-7: 50}), cast.timepoint(patient, 60)
    finding = cast.target(visit, Observation(size_mm=Decimal(30)), lesion)
    type(finding)._base_manager.filter(pk=finding.pk).update(**finding.placed(day(55)))
    put_features(patient, {"late": 123.0}, visit)
    case = truncated(load_dossiers(cast.trial, cast.trial.patients.all())[0], day(cutoff)).case
    cohort = build_cohort([case], Design.of("auto", visit=FIRST, features=IMPORTED_BY_VISIT, inputs="visit"))
    assert visit in case.timepoints
    assert [value for row in cohort.rows for value in row.values.values()] == known
    assert [row["value"] for row in rows(frozen(cast, cutoff), "features")] == known
