import pytest

from analysis.tables.importing import propose
from analysis.tables.templates import TEMPLATES
from analysis.tables.writing import csv_text
from tests.analysis.tables.tables import calls, patient, patients, sheet


def proposed(text):
    table = sheet(text)
    return dict(zip(table.header, propose(table).columns, strict=True))


def fields(text):
    return [column.field for column in proposed(text).values()]


def test_names_match_whatever_their_case_and_punctuation():
    assert fields(
        "Subject ID,Time point,Date of scan,Lesion #,Lesion type,Location,Longest Diameter (mm),Radiologist\n"
        "1,Baseline,2024-01-01,1,Target,Liver,20,AB"
    ) == ["patient", "visit", "date", "lesion", "role", "organ", "size", "reader"]


def test_the_surest_name_for_the_patient_wins():
    assert fields("case,id,subject\nx,1,A") == ["", "", "patient"]


@pytest.mark.parametrize(
    ("name", "cell"),
    [
        ("Interval_FU", "9"),
        ("size", "40"),
        ("status", "alive"),
        ("date", "2024-01-01"),
        ("response", "PR"),
        ("best response", "PR"),
        ("death", "1"),
        ("randomisation", "Arm 1"),
        ("recurrence", "local"),
        ("Target", "1"),
    ],
)
def test_a_list_of_patients_has_no_findings_visits_or_guessed_outcomes(name, cell):
    assert fields(f"patient,{name}\nA,{cell}") == ["patient", ""]


def test_a_percent_change_is_no_size():
    assert fields("patient,day,size_change,size (%)\nA,1,5,5") == ["patient", "", "", ""]


def test_cells_tell_a_lesions_site_from_a_trials():
    header = "patient,day,lesion,size_mm,site,type\n"
    assert fields(header + "A,1,1,20,Liver,Target")[-2:] == ["organ", "role"]
    assert fields(header + "A,1,1,20,Leeds,solid")[-2:] == ["site", ""]


@pytest.mark.parametrize(
    "name", ["Name", "Patient name", "Surname", "MRN", "DOB", "Date of birth", "Home address"]
)
@pytest.mark.parametrize("answers", [{}, {"ignore": {"field": ""}}])
def test_an_identifier_never_becomes_a_covariate_by_default(name, answers):
    record = patient(f"patient,{name},age\nA,12345,61", answers=answers, other_columns="covariates")
    assert record.covariates == {"age": 61.0}


@pytest.mark.parametrize(
    ("name", "field", "options"),
    [
        ("2_mRECIST_BL", "sum", {"reader": "Reader 2", "criteria": "mRECIST", "visit": "Baseline"}),
        ("Reader 1 sum week 8 (cm)", "sum", {"reader": "Reader 1", "visit": "Week 8", "unit": "cm"}),
        ("RECIST 1.1 follow-up 2", "sum", {"criteria": "RECIST1.1", "visit": "Follow-up 2"}),
        ("1_EASL_BL", "ignore", {}),
    ],
)
def test_wide_names_give_reader_criteria_and_visit(name, field, options):
    column = proposed(f"patient,{name}\nA,41.5")[name]
    assert (column.field, column.options) == (field, options)


@pytest.mark.parametrize(
    ("name", "event"),
    [
        ("os_event", "1"),
        ("Dead", "1"),
        ("OS_CNSR", "0"),
        ("Alive_1_Dead_0", "0"),
        ("Death (1=dead 0=alive)", "1"),
        ("os_censor", None),
        ("os_status", None),
    ],
)
def test_polarity_is_proposed_only_where_the_name_shows_it(name, event):
    column = proposed(f"patient,os_months,{name}\nA,12,1")[name]
    assert (column.field, column.options.get("event_is")) == ("os_event", event)


def test_a_flag_for_progression_alone_is_not_the_event_of_pfs():
    assert fields("patient,pfs_days,progressed\nA,12,1") == ["patient", "pfs", ""]


def test_a_label_is_kept_out_of_a_feature_table():
    names = [f"f{number}" for number in range(12)]
    record = patient(f"ID,{','.join(names)},Target,scanner\nA,{'0.5,' * 12}1,GE")
    assert record.features == {"": dict.fromkeys(names, 0.5)}


def test_sheets_without_patients_and_glossaries_are_skipped():
    assert propose(sheet("term,meaning\nOS,Overall survival")).layout == "skip"
    assert propose(sheet("ID,Patient ID\nOS,Overall survival", "book.xlsx: Glossary")).layout == "skip"


def test_the_templates_import_together_with_no_question():
    records = patients(
        *(
            sheet(csv_text(list(each.columns), each.example_rows), f"{name}.csv")
            for name, each in TEMPLATES.items()
        )
    )
    assert (calls(records["EXAMPLE-1"]), calls(records["EXAMPLE-2"])) == (["PR"], ["PD"])
    assert records["EXAMPLE-1"].features["Week 8"] == {"feature_volume": 10.9, "feature_entropy": 3.87}
    assert records["EXAMPLE-1"].covariates == {"age": 61.0}
    assert records["EXAMPLE-3"].durations["os"].event
