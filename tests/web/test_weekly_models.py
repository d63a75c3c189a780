"""Models on ultrasound features, and the compare page's view of them. No frames are analysed here."""

from decimal import Decimal

import numpy as np
import pytest
from scipy import stats
from statsmodels.duration.survfunc import survdiff
from statsmodels.stats.contingency_tables import mcnemar

from analysis.errors import InputError
from analysis.patients.outcomes import OUTCOMES
from analysis.prediction import train
from analysis.prediction.study import Study
from analysis.ultrasound.parameters import FEATURES
from tests.web.cast import day, settle
from tests.web.importing import imported
from tests.web.test_cuts import frozen
from tests.web.test_cuts import rows as cut_rows
from trialweb.predictions import services
from trialweb.predictions.choices import rival_design, suggested_design
from trialweb.predictions.cohort import build_cohort
from trialweb.predictions.comparison import Question, Score, compare
from trialweb.predictions.comparison.weekly import SecondScanner, weeks
from trialweb.predictions.design import Design
from trialweb.predictions.models import Predictor
from trialweb.predictions.refresh import request_refreshes
from trialweb.reads.cases import load_cases
from trialweb.reads.digests import Live
from trialweb.reads.models import Read
from trialweb.trials.models import CURRENT
from trialweb.trials.patients import add_timepoint
from trialweb.ultrasound.models import Outline, Phantom, Recording, Spectra

ECHOES = {"file": "none.npy", "shape": [1, 8, 8], "acquisition": {}}


def enrol(cast, code, weeks=(4,), responds=True, **values):
    sizes = {"initial_mm": Decimal(50), "residual_mm": Decimal(20 if responds else 45)}
    patient = cast.patient(code, complete_pathology=False, **sizes | values)
    Read.objects.create(patient=patient, reader=cast.reader, accepted=True)
    later = [
        add_timepoint(cast.coordinator, patient, name=f"Week {week}", kind="follow-up", date=day(7 * week))
        for week in weeks
    ]
    return [cast.timepoint(patient, -3), *later]


def record(timepoint, values, scanner="RP", band=(3, 8), problem=""):
    place = {"scanner": scanner, "setting": str(band)}
    phantom, _ = Phantom.objects.get_or_create(trial=timepoint.patient.trial, defaults=ECHOES, **place)
    recording = Recording.objects.create(timepoint=timepoint, **ECHOES, **place)
    if values is None:
        return None
    outline = Outline.objects.create(read=timepoint.patient.reads.get(), recording=recording, polygons=[])
    named = dict(zip(FEATURES, map(float, np.resize(values, len(FEATURES))), strict=True))
    made = {"values": named, "settings": {"band": band}, "versions": {}, "problem": problem}
    return Spectra.objects.create(outline=outline, phantom=phantom, **made)


def cohort(cast, **choices):
    design = Design.of("forward-lda", visit="Week 4", **choices)
    return build_cohort(load_cases(cast.trial, cast.trial.patients.all()), design)


def enrol_trial(cast, size=21, weeks=(4,)):
    """Every third patient does not respond. The first twelve are on a second scanner too."""
    noise = np.random.default_rng(0)
    for number in range(size):
        responds = bool(number % 3)
        rfs = {"rfs_days": 200 + 11 * number + 500 * responds, "rfs_event": not responds or number % 4 == 0}
        for week, timepoint in enumerate(enrol(cast, f"B{number:02}", weeks, responds, **rfs)):
            values = noise.normal(size=31) + 2.5 * week**0.5 * responds * (np.arange(31) < 4)
            record(timepoint, values)
            if number < 12:
                record(timepoint, values + noise.normal(size=31), "GE")


def test_a_row_is_the_change_on_one_scanner_and_names_its_spectra(cast):
    baseline, visit = enrol(cast, "A")
    used = [record(baseline, 2), record(visit, 5.5)]
    record(baseline, 10, "GE"), record(visit, 9, "GE")
    (row,) = cohort(cast).rows
    assert row.values == dict.fromkeys(FEATURES, 3.5)
    assert row.repeats == {"GE": dict.fromkeys(FEATURES, -1)}
    assert row.found.spectra_ids == [each.pk for each in used]
    assert cohort(cast, scanner="GE").rows[0].values["MBF"] == -1


@pytest.mark.parametrize(
    ("later", "reason"),
    [
        (None, "no ultrasound at Week 4"),
        ({"values": 1, "scanner": "GE"}, "never mixes scanners"),
        ({"values": None}, "no outline on the ultrasound at Week 4"),
        ({"values": 1, "band": (4, 9)}, "analysed with another band"),
        ({"values": 1, "problem": "Too shallow."}, "gives no features. Too shallow."),
    ],
)
def test_a_patient_who_is_left_out_is_told_why(cast, later, reason):
    baseline, visit = enrol(cast, "A")
    record(baseline, 0)
    if later:
        record(visit, **later)
    assert reason in cohort(cast, scanner="RP").left_out[0][1]


def test_ultrasound_after_a_cut_off_is_not_used(cast):
    baseline, visit = enrol(cast, "A")
    record(baseline, 0), record(visit, 1)
    cases = load_cases(cast.trial, cast.trial.patients.all())
    cases[0].partial_timepoints = frozenset({visit.pk})
    assert "after the cut-off" in build_cohort(cases, Design.of("forward-lda")).left_out[0][1]


def test_the_default_scanner_has_most_patients_and_an_unknown_one_is_refused(cast):
    record(enrol(cast, "A")[0], 0, "GE")
    for code in "BC":
        record(enrol(cast, code)[0], 0)
    assert suggested_design(cast.trial, "forward-svm").scanner == "RP"
    with pytest.raises(InputError, match="Choose from RP, GE"):
        services.request_weekly_models(cast.manager, cast.trial, "Other")


def test_a_suggested_model_does_not_mix_weeks(cast):
    for code, visits in {"A": (1, 4), "B": (1, 4), "C": (4,)}.items():
        for timepoint in enrol(cast, code, visits):
            record(timepoint, 1)
    cases = load_cases(cast.trial, cast.trial.patients.all())
    found = build_cohort(cases, suggested_design(cast.trial, "forward-svm"))
    assert [row.visit.name for row in found.rows] == ["Week 1", "Week 1"]


def test_ultrasound_at_the_first_follow_up_is_refused_and_is_no_rival(cast):
    enrol_trial(cast, weeks=(1, 4))
    design = Design.of("forward-lda", visit="first follow-up")
    for request in (services.request_training, services.request_leaderboard):
        with pytest.raises(InputError, match="a different week"):
            request(cast.manager, cast.trial, design)
    cases = load_cases(cast.trial, cast.trial.patients.all())
    with pytest.raises(InputError):
        rival_design(cast.trial, cases, design.model_copy(update={"features": "size"}), "forward-svm")


def test_a_trial_with_only_ultrasound_is_given_no_model_of_ct(cast):
    baseline = cast.timepoint(cast.patient(), -3)
    request_refreshes()
    record(baseline, None)
    cast.typed(baseline.patient, {-3: 30})
    request_refreshes()
    assert [each.design.recipe for each in cast.trial.predictors.all()] == ["size-change"]


@pytest.mark.parametrize(("residual", "responder"), [("35", True), ("35.1", False)])
def test_the_response_score_needs_no_lesion(cast, residual, responder):
    for timepoint in enrol(cast, "A", residual_mm=Decimal(residual)):
        record(timepoint, 1)
    assert cohort(cast).rows[0].label is responder


def test_a_repeat_is_scored_by_the_folds_that_left_its_patient_out_and_never_trained_on():
    noise = np.random.default_rng(1)
    rows = {f"P{at}": {"a": noise.normal(at % 2), "b": noise.normal()} for at in range(20)}
    labels = {code: bool(at % 2) for at, code in enumerate(rows)}
    plain = Study(recipe="forward-lda", variant="standard", rows=rows, labels=labels, scheme="leave-one-out")
    repeats = {code: {"same": row, "wild": {"a": 99.0, "b": -99.0}} for code, row in rows.items()}
    alone, both = train(plain), train(plain.model_copy(update={"repeats": repeats}))
    for code, each in both.predictions.items():
        assert each.score == alone.predictions[code].score
        assert each.repeats["same"].score == pytest.approx(each.score)
        assert each.repeats["wild"].score != pytest.approx(each.score)


@pytest.mark.parametrize(
    ("table", "words"),
    [([[9, 3], [1, 2]], "cannot reach"), ([[5, 5], [3, 1]], "none is ruled out"), ([[4, 9], [1, 0]], "Less")],
)
def test_mcnemar_agrees_with_statsmodels(table, words):
    calls = [(not own, not other) for own in (0, 1) for other in (0, 1) for _ in range(table[own][other])]
    found = SecondScanner("GE", [True] * len(calls), *map(list, zip(*calls, strict=True)))
    assert list(found.pairs.values()) == [*table[0], *table[1]]
    assert found.p_value == pytest.approx(mcnemar(table, exact=True).pvalue)
    assert words in found.finding


def test_one_button_asks_for_three_classifiers_at_each_week_that_can_be_trained(cast, client):
    enrol_trial(cast, weeks=(1, 4))
    for code in "XY":
        for timepoint in enrol(cast, code, weeks=(8,)):
            record(timepoint, 1)
    client.force_login(cast.statistician)
    assert "Train ultrasound models by week" in client.get(f"/trials/{cast.trial.pk}/models/").text
    for _ in range(2):
        page = client.post(f"/trials/{cast.trial.pk}/models/weekly/", follow=True)
    assert "Could not train at Week 8" in page.text
    assert [(each.design.visit, each.design.recipe) for each in cast.trial.predictors.all()] == [
        (visit, f"forward-{name}") for visit in ("Week 1", "Week 4") for name in ("lda", "knn", "svm")
    ]


def test_the_page_and_tables_judge_out_of_fold_calls(cast, client):
    enrol_trial(cast)
    predictor = services.request_training(cast.manager, cast.trial, Design.of("forward-lda", visit="Week 4"))
    settle()
    made = list(predictor.predictions.filter(CURRENT).order_by("patient__code"))
    assert all(each.out_of_fold and each.spectra.count() == 2 for each in made)
    labels, calls = np.arange(21) % 3 > 0, np.array([each.positive for each in made])
    client.force_login(cast.statistician)

    def table(name):
        return client.get(f"/api/v1/trials/{cast.trial.pk}/{name}").json()["items"]

    (row,) = table("weekly-accuracy")
    exact = stats.binomtest(int((labels == calls).sum()), 21)
    assert (row["accuracy"], row["accuracy_low"]) == pytest.approx(
        (exact.statistic, exact.proportion_ci().low)
    )
    assert row["majority_rate"] == pytest.approx(2 / 3)
    scores = np.array([each.score for each in made])
    assert row["auc"] == pytest.approx(stats.mannwhitneyu(scores[labels], scores[~labels]).statistic / 98)
    days, ended = 200 + 11 * np.arange(21) + 500 * labels - 29, ~labels | (np.arange(21) % 4 == 0)
    assert table("weekly-survival")[0]["log_rank_p"] == pytest.approx(survdiff(days, ended, calls)[1])
    (second,) = table("second-scanner")
    other = np.array([each.repeats["GE"]["positive"] for each in made[:12]])
    assert (second["n"], second["other_accuracy"]) == (12, pytest.approx((other == labels[:12]).mean()))
    assert second["own_accuracy"] == pytest.approx((calls == labels)[:12].mean())
    page = client.get(f"/trials/{cast.trial.pk}/compare/").text
    assert "does not show that the scanners agree" in page
    assert "Recurrence-free survival by predicted group" in page
    for address in ("compare/?model=1", "models/1/", "models/1/report/", "models/new/?recipe=forward-svm"):
        assert client.get(f"/trials/{cast.trial.pk}/{address}").status_code == 200
    assert "No patient has both" in client.get(f"/trials/{cast.trial.pk}/compare/?model=1").text
    report = client.get(f"/trials/{cast.trial.pk}/models/1/report/").text
    assert "RF recordings by scanner and setting: RP, (3, 8) (42)." in report
    cut = frozen(cast)
    for name in ("weekly-accuracy", "weekly-survival", "second-scanner"):
        assert cut_rows(cut, name) == table(name)

    predictor = Predictor.objects.get(pk=predictor.pk)
    services.lock_model(cast.manager, predictor, predictor.model.pk)
    Recording._base_manager.filter(scanner="GE", timepoint__patient__code="B00").update(
        superseded_at=made[0].created_at
    )
    for timepoint in enrol(cast, "New"):
        record(timepoint, timepoint.is_follow_up), record(timepoint, timepoint.is_follow_up, "GE")
    settle()
    (week,) = weeks(Live(cast.trial, cast.trial.patients.all()), [predictor])
    assert {each.fate.patient.code for each in week.called if each.repeats} == {
        "New",
        *(f"B{number:02}" for number in range(1, 12)),
    }


def test_a_models_own_visit_may_come_after_the_sixth_follow_up(cast):
    patient = cast.patient()
    cast.typed(patient, {-7: 40} | {7 * week: 20 for week in range(1, 9)})
    design = Design.of("size-change", visit="Day 56").model_dump(mode="json")
    predictor = Predictor.objects.create(trial=cast.trial, number=1, choices=design)
    scores = {patient.pk: Score(0.9, True, True, patient.timepoints.get(name="Day 56").pk)}
    found = compare(Live(cast.trial, cast.trial.patients.all()), predictor, scores, Question())
    assert [(each.visit.name, each.calls["RECIST1.1"]) for each in found.entries] == [("Day 56", "PR")]


def test_the_size_before_treatment_is_imported_with_the_pathology(cast):
    text = "patient,pcr,Initial tumour size (cm),residual_mm\nA,no,5,20\n"
    imported(cast, text)
    (case,) = load_cases(cast.trial, cast.trial.patients.all())
    assert (case.course.initial_mm, OUTCOMES["modified-response"].of(case.review)[0]) == (50, True)
