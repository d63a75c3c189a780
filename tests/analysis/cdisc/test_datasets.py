from dataclasses import replace
from datetime import date

import pandas as pd
import pytest

from analysis.cdisc import DATASETS
from analysis.patients.records import Duration, PatientRecord
from analysis.response import Protocol
from tests.analysis.cdisc.exported import cells, frames, pharmaverse_trial
from tests.analysis.patients.records import measured, on, summed, undated


def test_sdtm_has_nothing_derived():
    tables = frames(measured("day T1 T2:node N1; -7 50 20 present; 56 small ne worse"))
    assert tables["RS"].empty
    assert cells(tables["TR"], "TRLNKID TRTESTCD TRORRES TRSTRESN TRSTAT TRDY", VISIT="Day 56") == [
        ("N1", "TUMSTATE", "UNEQUIVOCAL", None, None, 57),
        ("T1", "LDIAM", "TOO SMALL TO MEASURE", 5, None, 57),
        ("T2", "LPERP", None, None, "NOT DONE", 57),
    ]


def test_sums_have_their_changes_unless_incomplete():
    table = frames(measured("day T1 T2; -7 50 30; 56 30 10; 84 30 ne; 112 40 10"))["ADTR"]
    assert cells(table, "AVAL BASE PCHG NADIR CHGNAD PCHGNAD ABLFL ANL01FL", PARAMCD="SDIAM") == [
        (80, 80, None, None, None, None, "Y", "Y"),
        (40, 80, -50, 80, -40, -50, None, "Y"),
        (30, 80, None, 40, None, None, None, None),
        (50, 80, -37.5, 40, 10, 25, None, "Y"),
    ]


def test_flags_stop_at_progression_and_at_a_new_therapy():
    table = frames(measured("day T1; -7 50; 56 30; 84 60; 112 70; 140 70", new_therapy=120))["ADRS"]
    assert cells(table, "AVALC AVAL ANL01FL ANL02FL", PARAMCD="OVR") == [
        ("PR", 2, "Y", "Y"),
        ("PD", 5, "Y", "Y"),
        ("PD", 5, "Y", None),
        ("PD", 5, None, None),
    ]
    summaries = {code: rest for code, *rest in cells(table, "PARAMCD AVALC AVISIT")}
    assert [summaries[code] for code in ("RSP", "CRSP", "PD", "IUPD", "ICPD")] == [
        ["Y", "Day 56"],
        ["N", None],
        ["Y", "Day 84"],
        ["Y", "Day 84"],
        ["Y", "Day 112"],
    ]


def test_a_confirmed_response_dates_from_the_first_although_a_better_one_follows():
    tables = frames(measured("day T1; -7 50; 56 30; 112 30; 168 0; 224 0"))
    assert cells(tables["ADRS"], "AVALC ADT", PARAMCD="CBOR") == [("CR", on(168))]
    assert cells(tables["ADRS"], "AVALC ADT", PARAMCD="CRSP") == [("Y", on(56))]
    assert cells(tables["ADTTE"], "STARTDT", PARAMCD="CRSD") == [(on(56),)]


@pytest.mark.parametrize(("censors", "pd", "pfs"), [(True, ("N", None), 1), (False, ("Y", on(112)), 0)])
def test_progression_after_a_new_therapy_counts_where_it_ends_pfs(censors, pd, pfs):
    record = measured("day T1; -7 50; 56 50; 112 70", new_therapy=80)
    tables = frames(record, protocol=Protocol(censor_new_therapy=censors))
    assert cells(tables["ADRS"], "AVALC ADT", PARAMCD="PD") == [pd]
    assert cells(tables["ADTTE"], "CNSR", PARAMCD="PFS") == [(pfs,)]


def test_a_recorded_time_to_progression_starts_with_treatment_whatever_the_origin():
    record = summed("100@-7", randomisation=-3)
    record.durations = {"pfs": Duration(83, True), "ttp": Duration(80, True)}
    table = frames(record, protocol=Protocol(origin="randomisation"))["ADTTE"]
    assert [cells(table, "STARTDT", PARAMCD=code) for code in ("PFS", "TTP")] == [[(on(-3),)], [(on(0),)]]


def test_an_event_is_not_censored_and_names_its_source():
    table = frames(measured("day T1; -7 50; 56 30; 84 30", death=100))["ADTTE"]
    found = {code: rest for code, *rest in cells(table, "PARAMCD STARTDT ADT AVAL CNSR EVNTDESC SRCVAR")}
    assert found["PFS"] == found["OS"] == [on(0), on(100), 101, 0, "Death", "DTHDT"]
    assert found["TTP"] == [on(0), on(84), 85, 1, "No Event", "ADT"]
    assert found["RSD"] == [on(56), on(100), 45, 0, "Death", "DTHDT"]


def test_a_partial_date_is_partial_in_sdtm_and_flagged_in_adam():
    record = measured("day T1; -7 50; 61 90")
    record.visits["Day 61"] = replace(record.visits["Day 61"], imputed=True)
    tables = frames(record)
    assert cells(tables["TR"], "TRDTC TRDY") == [("2020-02-23", -7), ("2020-05", None)]
    for name, code in (("ADRS", "OVR"), ("ADTTE", "PFS")):
        assert cells(tables[name], "ADT ADTF", PARAMCD=code) == [(date(2020, 5, 1), "D")]


def test_no_date_is_made_up():
    days, unplaced = summed("100@-7 130@56"), undated(summed("100@-7 130@56"))
    days.visits = {name: replace(each, when=int(name[4:])) for name, each in days.visits.items()}
    days.dates = {}
    unplaced.durations["pfs"] = Duration(80.5, False)
    for record, day, pfs in ((days, 56, (56, 0, "ADT")), (unplaced, None, (80.5, 1, "RECPFS"))):
        tables = frames(record)
        assert cells(tables["TR"], "TRDTC TRDY", VISIT="Day 56") == [(None, day)]
        assert cells(tables["ADRS"], "ADT ADY AVALC", PARAMCD="OVR") == [(None, day, "PD")]
        assert cells(tables["ADTTE"], "ADT AVAL CNSR SRCVAR", PARAMCD="PFS") == [(None, *pfs)]


def test_a_patient_with_nothing_but_a_code_is_only_listed():
    assert {name for name, table in frames(PatientRecord("P1")).items() if len(table)} == {
        "DM",
        "ADSL",
        "ADRS",
    }


def test_parameters_are_named_one_to_one_and_cells_have_their_types():
    tables = frames(measured("day T1 T2:node; -7 50v40h80 20; 56 20v0h30 9; 99 20v0h30 9", "PR", death=120))
    kinds = {"text": str, "integer": int, "number": float, "date": date}
    for name, table in tables.items():
        for variable in DATASETS[name].variables:
            assert set(map(type, table[variable.name])) <= {kinds[variable.kind], type(None)}
        if "PARAM" in table:
            assert len(set(cells(table, "PARAMCD PARAM"))) == table.PARAMCD.nunique() == table.PARAM.nunique()
            assert table.PARAMCD.str.len().max() <= 8


@pytest.fixture
def pharmaverse(shared_data):
    """Our investigator's rows of a parameter, and theirs."""
    folder = shared_data / "cdisc-recist"
    records = pharmaverse_trial(shared_data)
    ours = frames(*records, protocol=Protocol(origin="randomisation", max_gap_days=None))

    def both(name, code, variables, **where):
        theirs = pd.read_csv(next(folder.glob(f"{name.lower()}_onco.csv*")), low_memory=False)
        theirs = theirs[theirs.USUBJID.isin([each.code for each in records])]
        own = ours[name].assign(ADT=ours[name].ADT.map(str)).query("PARCAT2 == 'Investigator'")
        return [
            sorted(cells(table, f"USUBJID {variables}", PARAMCD=code, **where)) for table in (own, theirs)
        ]

    return both


def test_adam_agrees_with_the_pharmaverse_files(pharmaverse):
    for compared in (("ADRS", "BOR", "AVALC"), ("ADRS", "CBOR", "AVALC"), ("ADTTE", "PFS", "ADT AVAL CNSR")):
        ours, theirs = pharmaverse(*compared)
        assert (len(ours), ours) == (8, theirs)
    ours, theirs = pharmaverse("ADTR", "SDIAM", "ADT AVAL BASE", ANL01FL="Y")
    assert len(ours) > 15
    assert ours == theirs
