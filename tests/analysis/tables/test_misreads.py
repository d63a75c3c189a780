"""Tables that are easily misread without anyone noticing."""

import pytest

from analysis.patients.records import Duration
from analysis.response import Protocol
from tests.analysis.tables.tables import blocking, calls, imported, notes, patient, patients

LESIONS = "Patient,Visit,Lesion,Size mm\n"


@pytest.mark.parametrize("name", ["Total", "SLD", "Sum of diameters"])
def test_a_total_is_no_lesion(name):
    record = patient(f"{LESIONS}A,Baseline,1,12\nA,Baseline,{name},12\nA,Week 8,1,15\nA,Week 8,{name},15")
    assert calls(record) == ["SD"]


@pytest.mark.parametrize("measure", ["Size mm", "SLD mm"])
@pytest.mark.parametrize(("signs", "call"), [("Yes,", "PD"), ("No,PD", "PD"), ("No,Non-CR/Non-PD", "PR")])
def test_new_lesions_and_non_targets_count(measure, signs, call):
    header = f"Patient,Visit,{measure},New lesions,Non-target response"
    assert calls(patient(f"{header}\nA,Baseline,50,,\nA,Week 8,30,{signs}")) == [call]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("equivocal no yes", "SD SD PD"),
        ("equivocal NE yes", "PD PD PD"),
        ("no equivocal yes", "SD PD PD"),
        ("equivocal no no", "SD SD SD"),
    ],
)
def test_a_doubt_about_new_lesions_that_was_dropped_does_not_date_progression(flags, expected):
    rows = "".join(f"\nA,Week {8 * n},50,{flag}" for n, flag in enumerate(flags.split(), 1))
    assert calls(patient(f"Patient,Visit,Size mm,New lesions\nA,Baseline,50,no{rows}")) == expected.split()


def test_a_flag_for_new_lesions_can_be_corrected():
    table = "Patient,Visit,Lesion,Size mm,New lesions\nA,Baseline,T1,50,\nA,Baseline,T2,20,\n"
    table += "A,Week 8,T1,50,{}\nA,Week 8,T2,20,no"
    first = patient(table.format("yes"))
    assert calls(first) == calls(patient(table.format("yes"), known={"A": first})) == ["PD"]
    assert calls(patient(table.format("no"), known={"A": first})) == ["SD"]


@pytest.mark.parametrize("signs", ["New lesions\nA,Week 8,yes", "Non-target response\nA,Week 8,PD"])
def test_signs_of_progression_may_have_a_sheet_of_their_own(signs):
    sizes = "Patient,Visit,Date,Size mm\nA,Baseline,2024-01-01,50\nA,Week 8,2024-03-01,50"
    assert calls(patient(sizes, f"Patient,Visit,{signs}")) == ["PD"]
    assert calls(patient(f"Patient,Visit,{signs}", known={"A": patient(sizes)})) == ["PD"]


def test_a_progression_date_gives_durations_and_no_date_is_a_covariate():
    found = patients("""Patient,Treatment start,Date of progression,Date of death,Last follow-up,Biopsy
        A,2024-01-01,2024-01-21,2024-01-31,,2023-12-01
        B,2024-01-01,,2024-01-31,,2023-12-02
        C,2024-01-01,,,2024-01-11,""")
    assert [found[code].durations["pfs"] for code in "ABC"] == [
        Duration(21, True),
        Duration(31, True),
        Duration(11, False),
    ]
    assert found["B"].durations["ttp"] == Duration(31, False)
    assert found["A"].covariates == {}


def test_a_progression_date_counts_from_the_trials_origin():
    table = """Patient,Randomisation date,Treatment start,Date of progression,Date of death
        A,2024-01-01,2024-01-11,2024-01-31,
        B,2024-01-01,,2024-01-21,
        C,2024-01-01,2024-03-01,,2024-03-10"""
    found = patients(table, protocol=Protocol(origin="randomisation"))
    assert found["A"].durations == {"pfs": Duration(31, True), "ttp": Duration(21, True)}
    assert found["B"].durations == {"pfs": Duration(21, True)}
    assert found["C"].durations == {"pfs": Duration(70, True), "ttp": Duration(10, False)}
    [problem] = blocking(imported(table))
    assert (problem.rows, "needs a treatment start" in problem.message) == ((3,), True)


def test_unread_numbers_stop_a_sheet_without_sizes():
    result = imported("Patient,Lesion,Before,After\nA,T1,50,30\nA,T2,9,9")
    assert "Before, After" in blocking(result)[0].message
    assert "Columns not read" in notes(result)


@pytest.mark.parametrize(
    "table",
    [
        "Patient,Lesion,Baseline (mm),date_BL,Week 8 (mm),Week 8 scan date\nA,T1,50,2024-01-03,30,2024-03-06",
        "Patient,Visit,Date,Lesion 1 (mm),Lesion 2 (mm)\n"
        "A,Baseline,2024-01-03,50,20\nA,Week 8,2024-03-06,20,20",
        "Patient,Baseline date,Baseline SLD (mm),date_week8,Week 8 SLD (mm)\nA,2024-01-03,50,2024-03-06,30",
    ],
)
def test_wide_tables(table):
    record = patient(table)
    assert (calls(record), str(record.visits["Week 8"].when)) == (["PR"], "2024-03-06")


def test_a_renamed_target_is_refused():
    known = patients(f"{LESIONS}A,Baseline,T1,50\nA,Baseline,T2,20")
    (problem,) = blocking(imported(f"{LESIONS}A,Baseline,Liver 1,50\nA,Baseline,T2,20", known=known))
    assert "stored T1" in problem.message


def test_a_lesion_named_as_a_node_is_one():
    assert calls(patient(f"{LESIONS}A,Baseline,Neck node,20\nA,Week 8,Neck node,7")) == ["CR"]


@pytest.mark.parametrize(("flag", "died"), [("Alive", False), ("OS censor (1=dead)", True)])
def test_flags_that_state_their_polarity(flag, died):
    assert patient(f"Patient,OS days,{flag}\nA,100,1").durations["os"] == Duration(100, died)


def test_censored_belongs_to_the_duration_without_a_flag():
    (question,) = blocking(imported("Patient,PFS days,PFS event,OS days,Censored\nA,50,1,100,1"))
    assert (question.column, question.option) == (4, "event_is")


@pytest.mark.parametrize(
    "outcome", ["PFS", "PFS_event", "PFS6", "Progressed", "Recurrence", "Died", "censor", "Best response"]
)
def test_an_outcome_among_the_features_is_not_one_of_them(outcome):
    names = [f"texture_{n}" for n in range(10)]
    rows = "".join(f"\n{code},{'0.5,' * 10}{flag}" for code, flag in zip("ABC", "010", strict=True))
    assert list(patients(f"Patient,{','.join(names)},{outcome}{rows}")["A"].features[""]) == names


def test_a_size_does_not_overrule_a_doubt_about_a_new_lesion():
    table = "Patient,Visit,Lesion,Size mm,Status,New lesions\nA,Baseline,T1,50,,\nA,Week 8,T1,50,,equivocal\n"
    (problem,) = blocking(imported(table + "A,Week 8,NEW1,6,,"))
    assert (problem.rows, "NEW1" in problem.message) == ((3,), True)
    assert calls(patient(table + "A,Week 8,NEW1,6,equivocal,")) == ["SD"]
    assert calls(patient(table + "A,Week 8,NEW1,6,,yes")) == ["PD"]
    assert calls(patient(table + "A,Week 8,NEW1,6,,\nA,Week 4,T1,50,,\nA,Week 4,NEW1,6,,")) == ["PD", "PD"]
