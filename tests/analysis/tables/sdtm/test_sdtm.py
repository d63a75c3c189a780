"""Small datasets that can be checked by eye, read all the way to patients' records."""

from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.response import Role, Status
from analysis.tables.importing import interpret, propose
from analysis.tables.sdtm import sdtm_layout
from analysis.tables.sheets import Sheet
from tests.analysis.tables.tables import calls as computed_calls

VISITS = {
    1: {"VISIT": "SCREENING", "VISITNUM": "1.0", "DTC": "2024-01-02"},
    2: {"VISIT": "WEEK 8", "VISITNUM": "2.0", "DTC": "2024-03-01"},
    3: {"VISIT": "WEEK 16", "VISITNUM": "3.0", "DTC": "2024-04-26"},
}
SHARED = ("VISIT", "VISITNUM", "USUBJID")


def dataset(domain, rows):
    """Variables are given without the domain's prefix."""
    names = list(dict.fromkeys(name for row in rows for name in row))
    header = [name if name in SHARED or domain in ("DM", "ADSL") else domain + name for name in names]
    cells = [tuple(row.get(name, "") for name in names) for row in rows]
    return Sheet(domain, header, list(enumerate(cells, start=2)))


def row(visit, **cells):
    return {"USUBJID": "S1", **VISITS[visit], **cells}


def tu(lesion, role="TARGET", site="LIVER", visit=1, **cells):
    return row(visit, **{"LNKID": lesion, "TESTCD": "TUMIDENT", "STRESC": role, "LOC": site, **cells})


def size(visit, lesion, mm, test="LDIAM", **cells):
    return row(visit, **{"LNKID": lesion, "TESTCD": test, "STRESN": str(mm), "STRESU": "mm", **cells})


def state(visit, lesion, result, test="TUMSTATE", **cells):
    return row(visit, LNKID=lesion, TESTCD=test, STRESC=result, **cells)


def rs(visit, result, test="OVRLRESP", **cells):
    return row(visit, TESTCD=test, STRESC=result, **cells)


def dm(**cells):
    return {"USUBJID": "S1", "RFXSTDTC": "2024-01-05", **cells}


def read(known=None, options=None, excluded=None, **domains):
    sheets = [dataset(domain, rows) for domain, rows in domains.items()]
    mappings = {sheet.name: propose(sheet) for sheet in sheets}
    for name, chosen in (options or {}).items():
        mappings[name].options = chosen
    return interpret(sheets, mappings, excluded or {}, lambda codes: {"S1": known} if known else {})


def blocking(result):
    return [problem for problem in result.problems if problem.blocking]


def patient(**arguments):
    result = read(**arguments)
    assert blocking(result) == []
    return result.patients["S1"]


def week_8(record, lesion):
    finding = record.reads["Investigator"].findings[lesion, "WEEK 8"]
    return finding.status, finding.size_mm


TU = [tu("T01"), tu("T02", site="AXILLARY LYMPH NODE"), tu("NT01", "NON-TARGET"), tu("NT02", "NON-TARGET")]
BASELINE = [
    size(1, "T01", 30),
    size(1, "T02", 20, "LPERP"),
    state(1, "NT01", "PRESENT"),
    state(1, "NT02", "PRESENT"),
]
NEW = tu("NEW01", "NEW", visit=2)


def follow_up(*rows, tu=(), **arguments):
    return patient(TU=[*TU, *tu], TR=[*BASELINE, *rows], **arguments)


@pytest.mark.parametrize(
    ("header", "layout"),
    [
        ("STUDYID DOMAIN USUBJID TRTESTCD", "sdtm-tr"),
        ("usubjid tutestcd", "sdtm-tu"),
        ("USUBJID RSTESTCD", "sdtm-rs"),
        ("STUDYID USUBJID RFSTDTC", "sdtm-dm"),
        ("STUDYID USUBJID RFSTDTC TRTSDT", "adam-adsl"),
        ("STUDYID USUBJID TRTSDT RSTESTCD PARAMCD", "skip"),
        ("STUDYID USUBJID AESEQ AETERM", "skip"),
        ("USUBJID TRTSDT visit lesion size_mm", None),
        ("subject visit", None),
    ],
)
def test_layout_is_told_by_the_variables(header, layout):
    assert sdtm_layout(Sheet("any", header.split(), [])) == layout


def test_nodes_take_the_short_axis_and_others_the_long():
    tests = {"LDIAM": 25, "LPERP": 15, "DIAMETER": 99}
    record = follow_up(
        *(size(2, lesion, mm, test) for lesion in ("T01", "T02") for test, mm in tests.items())
    )
    assert (week_8(record, "T01")[1], week_8(record, "T02")[1]) == (25, 15)


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ([size(2, "T01", 12, "DIAMETER"), size(2, "T01", 9, "LPERP")], (Status.MEASURED, 12)),
        ([size(2, "T01", "3.24", STRESU="cm")], (Status.MEASURED, Decimal("32.4"))),
        ([size(2, "T01", "", STRESU="", ORRES="1.2", ORRESU="cm")], (Status.MEASURED, 12)),
        ([size(2, "T01", 5, ORRES="TOO SMALL TO MEASURE")], (Status.TOO_SMALL, None)),
        ([size(2, "T01", "", STAT="NOT DONE")], (Status.NOT_EVALUATED, None)),
        ([size(2, "T01", "", STAT="NOT DONE"), size(2, "T01", 9, "LPERP")], (Status.NOT_EVALUATED, None)),
        ([state(2, "T01", "ABSENT")], (Status.ABSENT, None)),
        ([state(2, "T01", "PRESENT"), size(2, "T01", 12)], (Status.MEASURED, 12)),
        ([size(2, "T01", 12), size(2, "T01", "12.0")], (Status.MEASURED, 12)),
    ],
)
def test_target_finding(rows, expected):
    assert week_8(follow_up(*rows), "T01") == expected


@pytest.mark.parametrize(
    ("lesion", "test", "result", "status"),
    [
        ("NT01", "TUMSTATE", "UNEQUIVOCAL", Status.UNEQUIVOCAL_PROGRESSION),
        ("NT01", "TUMSTATE", "Unequivocal Progression", Status.UNEQUIVOCAL_PROGRESSION),
        ("NT01", "TUMSTATE", "ENLARGEMENT FROM NADIR", Status.PRESENT),
        ("NT01", "LNSTATE", "NON-PATHOLOGICAL", Status.ABSENT),
        ("NT01", "LNSTATE", "PATHOLOGICAL", Status.PRESENT),
        ("NEW01", "TUMSTATE", "UNEQUIVOCAL", Status.PRESENT),
        ("NEW01", "TUMSTATE", "EQUIVOCAL", Status.EQUIVOCAL),
    ],
)
def test_state_depends_on_the_role(lesion, test, result, status):
    assert week_8(follow_up(state(2, lesion, result, test), tu=[NEW]), lesion)[0] == status


@pytest.mark.parametrize(
    ("rows", "numbers", "variable", "cause"),
    [
        ([size(2, "T09", 12)], (6,), "TRSTRESC", "TU has no lesion T09"),
        ([size(2, "T01", 12), size(2, "T01", 13)], (6, 7), "TRSTRESC", "different results"),
        ([size(2, "T02", 12)], (6,), "TRSTRESC", "must be given as LPERP"),
        ([size(2, "T01", 12, "LDIAMM")], (6,), "TRTESTCD", "known test code"),
        ([size(2, "T01", 1, STRESU="in")], (6,), "TRSTRESU", "neither mm nor cm"),
        ([size(2, "T01", -1)], (6,), "TRSTRESN", "negative"),
        ([size(2, "T01", 12, STAT="NOT DONE")], (6,), "TRSTAT", "yet has a result"),
        ([size(2, "T01", 12), state(2, "T01", "ABSENT")], (6, 7), "TRSTRESC", "ABSENT, yet"),
        ([state(2, "NT01", "BIGGER")], (6,), "TRSTRESC", "not a known state"),
        ([size(2, "T01", 12, DTC="2024")], (6,), "TRDTC", "no month"),
        ([size(2, "T01", 12, USUBJID="")], (6,), "USUBJID", "blank"),
    ],
)
def test_fault_names_rows_and_column_and_goes_when_they_are_excluded(rows, numbers, variable, cause):
    (problem,) = blocking(read(TU=TU, TR=[*BASELINE, *rows]))
    assert (problem.rows, dataset("TR", [*BASELINE, *rows]).header[problem.column]) == (numbers, variable)
    assert cause in problem.message
    assert blocking(read(TU=TU, TR=[*BASELINE, *rows], excluded={"TR": numbers})) == []


@pytest.mark.parametrize(
    ("cells", "option", "answer"),
    [({"STRESU": ""}, "unit", "mm"), ({"DTC": "01/03/2024"}, "date_order", "dmy")],
)
def test_doubt_is_a_question_that_an_option_answers(cells, option, answer):
    rows = [*BASELINE, size(2, "T01", 12, **cells)]
    assert [problem.option for problem in blocking(read(TU=TU, TR=rows))] == [option]
    record = patient(TU=TU, TR=rows, options={"TR": {option: answer}})
    assert (week_8(record, "T01")[1], record.visits["WEEK 8"].when) == (12, date(2024, 3, 1))


def test_readers_stay_apart_and_the_flag_picks_the_accepted_one():
    first = {"EVAL": "INDEPENDENT ASSESSOR", "EVALID": "RADIOLOGIST 1"}
    second = first | {"EVALID": "RADIOLOGIST 2", "ACPTFL": "Y"}
    record = patient(
        TU=[tu("T01"), tu("R1-T01", **first), tu("R2-T01", **second)],
        TR=[size(1, "T01", 30), size(1, "R1-T01", 31, **first), size(1, "T01", 32, **second)],
    )
    sizes = {reader: own.findings["T01", "SCREENING"].size_mm for reader, own in record.reads.items()}
    assert sizes == {"Investigator": 30, "Radiologist 1": 31, "Radiologist 2": 32}
    assert record.accepted == "Radiologist 2"


def test_fragments_and_merged_masses_take_after_their_targets():
    split = [tu("T02.1", site="", visit=2, TESTCD="TUSPLIT")]
    pieces = [
        size(2, name, mm, test) for name in ("T02.1", "T02.2") for test, mm in (("LDIAM", 20), ("LPERP", 11))
    ]
    record = follow_up(*pieces, tu=split)
    assert week_8(record, "T02.1") == week_8(record, "T02.2") == (Status.MEASURED, 11)
    merged = follow_up(size(2, "T01/T02", 45), tu=[tu("T01/T02", visit=2, TESTCD="TUMERGE")])
    assert week_8(merged, "T01/T02") == (Status.MEASURED, 45)


@pytest.mark.parametrize(("rule", "day"), [("", 1), ("last", 31)])
def test_missing_day_is_imputed_and_flagged(rule, day):
    record = follow_up(size(2, "T01", 12, DTC="2024-03"), options={"TR": {"missing_day": rule}})
    assert (record.visits["WEEK 8"].when, record.visits["WEEK 8"].imputed) == (date(2024, 3, day), True)


def test_reused_visit_number_gives_two_visits():
    unscheduled = {"VISIT": "UNSCHEDULED", "VISITNUM": "2.1"}
    record = follow_up(size(2, "T01", 12, **unscheduled), size(3, "T01", 40, **unscheduled))
    findings = record.reads["Investigator"].findings
    sizes = {
        record.visits[visit].when: each.size_mm for (name, visit), each in findings.items() if name == "T01"
    }
    assert sizes == {date(2024, 1, 2): 30, date(2024, 3, 1): 12, date(2024, 4, 26): 40}


def test_visit_that_never_took_place_is_left_out():
    assert list(follow_up(size(2, "T01", "", STAT="NOT DONE", DTC="")).visits) == ["SCREENING"]


ENLARGED = [state(2, "NT01", "ENLARGEMENT FROM NADIR"), state(2, "NT02", "PRESENT")]
NON_TARGET_PD = [rs(2, "PD", "NTRGRESP")]


def test_non_target_response_supplies_the_progression():
    record = follow_up(*ENLARGED, RS=NON_TARGET_PD)
    assert (week_8(record, "NT01")[0], week_8(record, "NT02")[0]) == (
        Status.UNEQUIVOCAL_PROGRESSION,
        Status.PRESENT,
    )


@pytest.mark.parametrize(
    ("response", "call"), [("PD", "PD"), ("NON-CR/NON-PD", "PR"), ("CR", "CR"), ("NED", "CR")]
)
def test_non_target_response_counts_where_tu_lists_no_non_target(response, call):
    tables = {
        "TU": [tu("T01")],
        "TR": [size(1, "T01", 30), size(2, "T01", 0)],
        "RS": [rs(2, response, "NTRGRESP")],
    }
    record = patient(**tables)
    assert (computed_calls(record), patient(known=record, **tables)) == ([call], record)


def test_repeated_unconfirmed_progression_is_no_further_growth():
    calls = [rs(visit, "iUPD", "NTRGRESP", CAT="iRECIST") for visit in (2, 3)]
    record = follow_up(*ENLARGED, state(3, "NT01", "ENLARGEMENT FROM NADIR"), RS=calls)
    statuses = [
        record.reads["Investigator"].findings["NT01", visit].status for visit in ("WEEK 8", "WEEK 16")
    ]
    assert statuses == [Status.UNEQUIVOCAL_PROGRESSION, Status.PRESENT]


@pytest.mark.parametrize(
    ("result", "status"), [("UNEQUIVOCAL", Status.PRESENT), ("EQUIVOCAL", Status.EQUIVOCAL)]
)
def test_new_lesion_known_only_from_rs_is_added(result, status):
    record = follow_up(size(2, "T01", 12), RS=[rs(2, result, "NEWLPROG")])
    assert week_8(record, "New lesion")[0] == status
    assert record.reads["Investigator"].lesions["New lesion"].role == Role.NEW


@pytest.mark.parametrize(("first", "then"), [("EQUIVOCAL", Status.ABSENT), ("UNEQUIVOCAL", None)])
def test_no_new_lesion_ends_a_doubt_so_that_a_later_one_is_not_back_dated(first, then):
    flags = [rs(2, first, "NEWLPROG"), rs(3, "N", "NEWLPROG")]
    findings = follow_up(size(2, "T01", 12), size(3, "T01", 12), RS=flags).reads["Investigator"].findings
    assert getattr(findings.get(("New lesion", "WEEK 16")), "status", None) == then


def test_new_lesion_known_only_from_tu_is_present():
    assert week_8(follow_up(size(2, "T01", 12), tu=[NEW]), "NEW01")[0] == Status.PRESENT


@pytest.mark.parametrize(("seen", "expected"), [(2, ["PD", "PD"]), (3, ["SD", "PD"])])
def test_new_lesion_dates_from_tu_although_tr_begins_later(seen, expected):
    sizes = [*(size(visit, "T01", 30) for visit in VISITS), size(3, "NEW01", 12)]
    tables = {"TU": [tu("T01"), tu("NEW01", "NEW", visit=seen)], "TR": sizes}
    record = patient(**tables)
    assert (computed_calls(record), patient(known=record, **tables)) == (expected, record)


def test_rs_says_whether_a_measured_new_lesion_is_certain():
    record = follow_up(size(2, "NEW01", 8), tu=[NEW], RS=[rs(2, "EQUIVOCAL", "NEWLPROG")])
    assert week_8(record, "NEW01") == (Status.EQUIVOCAL, 8)


def test_recorded_sums_count_only_without_lesion_rows():
    sums = [size(1, "", 50, "SUMDIAM"), size(2, "", 35, "SUMDIAM")]
    assert patient(TR=sums).reads["Investigator"].calls["WEEK 8", "RECIST1.1"].sum_mm == 35
    assert follow_up(*sums).reads["Investigator"].calls == {}


def test_calls_are_kept_under_their_criteria():
    calls = [
        rs(2, "PR"),
        rs(2, "iUPD", CAT="iRECIST"),
        rs(2, "SD", CAT="CHOI GIST 2008"),
        rs(2, "CR", "TRGRESP"),
    ]
    kept = follow_up(size(2, "T01", 12), RS=calls).reads["Investigator"].calls
    assert {criteria: call.response for (_, criteria), call in kept.items()} == {
        "RECIST1.1": "PR", "iRECIST": "iUPD", "Choi": "SD"
    }  # fmt: skip


def test_unknown_call_blocks_only_where_calls_are_all_there_is():
    for tables, blocks in (({}, True), ({"TU": TU, "TR": BASELINE}, False)):
        problems = read(RS=[rs(2, "CHECK")], **tables).problems
        assert [each.blocking for each in problems if "CHECK" in each.message] == [blocks]


def test_viable_diameter_and_density_codes_are_options():
    rows = (
        size(2, "T01", 25),
        size(2, "T01", "1.1", "VDIAM", STRESU="cm"),
        size(2, "T01", -5, "DENS", STRESU="HU"),
    )
    record = follow_up(*rows, options={"TR": {"viable_code": "vdiam", "density_code": "DENS"}})
    finding = record.reads["Investigator"].findings["T01", "WEEK 8"]
    assert (finding.size_mm, finding.viable_mm, finding.mean_hu) == (25, 11, -5)


def test_subjects_come_from_dm_with_adsl_laid_over_it():
    record = patient(
        DM=[dm(SITEID="701", ARM="Drug", AGE="18", AGEU="MONTHS", SEX="F", DTHDTC="2024-09")],
        ADSL=[{"USUBJID": "S1", "TRTSDT": "23381", "RANDDT": "23379"}],
    )
    assert (record.site, record.arm, record.covariates) == ("701", "Drug", {"age": 1.5, "sex": "F"})
    assert record.dates == {
        "treatment_start": date(2024, 1, 6), "randomisation": date(2024, 1, 4), "death": date(2024, 9, 1)
    }  # fmt: skip
    assert record.imputed == {"death"}


def test_screen_failures_are_left_out_with_their_scans():
    result = read(DM=[dm(ARMCD="Scrnfail", RFXSTDTC=""), dm(USUBJID="S2")], TU=TU, TR=BASELINE)
    assert (list(result.patients), blocking(result)) == (["S2"], [])


def test_separate_imports_add_up_to_one_and_repeat_without_change():
    tables = {
        "DM": [dm()],
        "TU": TU,
        "TR": [
            *BASELINE,
            size(2, "T02", 25),
            size(2, "T02", 15, "LPERP"),
            ENLARGED[0],
            state(2, "NT02", "ABSENT"),
        ],
        "RS": [*NON_TARGET_PD, rs(2, "PD")],
    }
    record = None
    for domain, rows in tables.items():
        record = patient(known=record, **{domain: rows})
    assert record == patient(**tables)
    for domain, rows in tables.items():
        assert patient(known=record, **{domain: rows}) == record


def test_new_lesion_stored_without_a_date_is_pointed_out_until_tu_comes_again():
    result = read(known=patient(TU=[*TU, NEW]), TR=[*BASELINE, size(2, "T01", 12)])
    assert any("NEW01 has no row in TR" in problem.message for problem in result.problems)
    assert week_8(patient(known=result.patients["S1"], TU=[*TU, NEW]), "NEW01")[0] == Status.PRESENT


ROWS = [*BASELINE, *ENLARGED, size(2, "T01", 12), size(2, "T01", 9, "LPERP"), size(3, "T02", 14, "DIAMETER")]


@given(st.permutations(TU), st.permutations(ROWS))
def test_row_order_changes_nothing(lesions, results):
    assert patient(TR=results, RS=NON_TARGET_PD, TU=lesions) == patient(TU=TU, TR=ROWS, RS=NON_TARGET_PD)
