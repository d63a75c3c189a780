import csv
import gzip
import io
import json
import subprocess
import sys
import zipfile
from datetime import date

import pandas as pd
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.errors import InputError
from analysis.tables.formats import grid
from analysis.tables.reading import read_table
from analysis.tables.sheets import read_sheets
from tests.analysis.tables.saved_workbooks import THREE_DIGIT_STYLE, Raw, write_xlsx

CLEAN = "id,site,size\n007,Málaga,12\n008,Zürich,\n"
HEADER = ["id", "site", "size"]
ROWS = [("007", "Málaga", "12"), ("008", "Zürich", "")]


def cells(sheet):
    return [tuple(row) for _, row in sheet.rows]


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv"):
        (tmp_path / "stored").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_sheets(tmp_path / "stored", name)

    return read


@pytest.fixture
def read_xlsx(tmp_path):
    return lambda rows, **options: read_sheets(write_xlsx(tmp_path / "a.xlsx", {"Data": rows}, **options))[0]


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


SAVED_FORMS = {
    "clean": CLEAN,
    **{f"separator {mark!r}": CLEAN.replace(",", mark) for mark in ";\t|"},
    **{name: CLEAN.encode(name) for name in ("utf-8-sig", "utf-16", "cp1252")},
    "gzip": gzip.compress(CLEAN.encode()),
    "title": "Sizes by site\n\n" + CLEAN,
    "title straight above": "Sizes by site,,\n" + CLEAN,
    "title with commas": "Sizes, by site, final\nSponsor, Inc\n" + CLEAN.replace(",", ";"),
    "labelled preamble": "Study:,ABC\nExported:,2024-01-31\n\n" + CLEAN,
    "bare preamble": "Study,ABC\nExported,2024-01-31\n\n" + CLEAN,
    "comments": "# made by, the, export\n" + CLEAN,
    "notes below": CLEAN + "\n* measured twice\nSource: site records,,\n",
    "total": CLEAN + "Total,,12\n",
    "empty rows": CLEAN.replace("\n", "\n,,\n\n"),
    "empty columns": "".join(f",{line.replace(',', ',,')},\n" for line in CLEAN.split()),
    "short rows": CLEAN.replace(",\n", "\n"),
    "repeated header": CLEAN.replace("12\n", "12\nid,site,size\n"),
    "wrapped header": CLEAN.replace("size", '"size\n"'),
}


@pytest.mark.parametrize("content", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_every_saved_form_gives_the_clean_sheet(read, content):
    (sheet,) = read(content)
    assert (sheet.name, sheet.header, cells(sheet)) == ("table.csv", HEADER, ROWS)


def test_rows_keep_their_numbers_and_footers_are_accounted_for(read):
    (sheet,) = read("Title\n\nid,size\na,1\n\nb,2\nTotal,3\nNote: two were lost\n")
    assert ([number for number, _ in sheet.rows], sheet.footer_rows) == ([4, 6], (7, 8))


@pytest.mark.parametrize(
    ("content", "header", "first"),
    [
        ("id,visit,call\na,Week 8,PR\nb,Week 8,SD\n", ["id", "visit", "call"], "a"),
        ("id,0,6,12\na,30,20,10\n", ["id", "0", "6", "12"], "a"),
        (",id,call\nr1,a,PR\nr2,b,SD\n", ["", "id", "call"], "r1"),
        ("id,arm,size\n\na,A,NE\nb,A,5\n", ["id", "arm", "size"], "a"),
        ("id,size,size\na,NE,NE\nb,1,2\n", ["id", "size", "size"], "a"),
        ("id,call,\na,PR,checked\nb,SD,\n", ["id", "call", ""], "a"),
        ("id,call,,size\na,NE,late,NE\nb,SD,,4\n", ["id", "call", "", "size"], "a"),
        ("id,died,note\na,,\n", ["id", "died", "note"], "a"),
        ("id\na\nb\n", ["id"], "a"),
        ("id,size,pfs_days\n,cm,(days)\na,1,2\n", ["id", "size (cm)", "pfs_days"], "a"),
        ("Subject,Sizes,\nid,long,short\na,2,1\n", ["id", "long", "short"], "a"),
        (
            "id,R1,,R2,\n,Sum,Call,Sum,Call\na,1,PR,2,SD\n",
            ["id", "R1 Sum", "R1 Call", "R2 Sum", "R2 Call"],
            "a",
        ),
        (
            ",R1,,R2,\nid,Sum,Call,Sum,Call\na,1,PR,2,SD\n",
            ["id", "R1 Sum", "R1 Call", "R2 Sum", "R2 Call"],
            "a",
        ),
    ],
)
def test_header_is_found_without_losing_the_first_row(read, content, header, first):
    (sheet,) = read(content)
    assert (sheet.header, cells(sheet)[0][0]) == (header, first)


def test_unquoted_separator_is_refused_by_row(read):
    with pytest.raises(InputError, match="row 3 has more cells"):
        read("id,size\na,1\nb,12,5\n")


@given(
    st.lists(st.tuples(st.text('ab ,;|"\n').map("x{}x".format), st.integers().map(str)), min_size=1),
    st.sampled_from(",;\t|"),
)
def test_whatever_a_csv_writer_saves_reads_back(tmp_path_factory, rows, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([("note", "size"), *rows])
    path = tmp_path_factory.getbasetemp() / "sheet.csv"
    path.write_bytes(text.getvalue().encode())
    (sheet,) = read_sheets(path)
    assert (sheet.header, cells(sheet)) == (["note", "size"], rows)


@given(st.text('a1 ,;"\n:#', max_size=40))
def test_any_text_is_a_rectangle_or_a_plain_refusal(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any.csv"
    path.write_bytes(text.encode())
    try:
        (sheet,) = read_sheets(path)
    except InputError as error:
        assert str(error).startswith("any.csv")
    else:
        assert all(len(row) == len(sheet.header) for _, row in sheet.rows)


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (date(2024, 2, 1), "2024-02-01"),
        (33.0, "33"),
        (32.400000000000006, "32.4"),
        (1.5e-7, "0.00000015"),
        ("007", "007"),
        (Raw("7", f' s="{THREE_DIGIT_STYLE}"'), "007"),
        (9007199254740993, "9007199254740993"),
        (-9223372036854775807, "-9223372036854775807"),
        (Raw("#DIV/0!", ' t="e"'), "#DIV/0!"),
        (Raw("1", ' t="b"'), "TRUE"),
    ],
)
def test_excel_cells_come_out_as_they_are_shown(read_xlsx, value, text):
    sheet = read_xlsx([["id", "value"], ["a", value]])
    assert (cells(sheet), sheet.rounded_columns) == ([("a", text)], frozenset())


def test_ids_that_excel_has_rounded_are_flagged(read_xlsx):
    sheet = read_xlsx([["", "id", "n"], ["", Raw("3.6570156679021609E+18"), 1]])
    assert (cells(sheet), sheet.rounded_columns) == ([("3657015667902161000", "1")], {0})


def test_merged_cells_serve_every_row_and_column_they_cover(read_xlsx):
    rows = [["Title"], ["id", "R1", "", "R2"], ["", "Sum", "Call", "Sum", "Call"], ["a", 1, "", 2], ["", 3]]
    sheet = read_xlsx(rows, merged=["A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:A5"])
    assert sheet.header == ["id", "R1 Sum", "R1 Call", "R2 Sum", "R2 Call"]
    assert sheet.rows == [(4, ("a", "1", "", "2", "")), (5, ("a", "3", "", "", ""))]


def test_every_visible_tab_with_cells_is_a_sheet(tmp_path):
    tabs = {"One": [["id"], ["a"]], "Empty": [], "Old": [["id"], ["b"]], "Two": [["id"], ["c"]]}
    sheets = read_sheets(write_xlsx(tmp_path / "a.xlsx", tabs, hidden=["Old"]))
    assert [(sheet.name, cells(sheet)) for sheet in sheets] == [
        ("a.xlsx: One", [("a",)]),
        ("a.xlsx: Two", [("c",)]),
    ]


def test_known_columns_choose_the_tab(tmp_path):
    tabs = {"About": [["Read me first"]], "Cases": [["ID", "Size"], ["a", 1.234]]}
    (row,) = read_table(write_xlsx(tmp_path / "a.xlsx", tabs), required=["id", "size"]).rows
    assert (row.text("id"), str(row.decimal("size"))) == ("a", "1.234")
    with pytest.raises(InputError, match="Keep one"):
        read_table(write_xlsx(tmp_path / "a.xlsx", tabs | {"Copy": tabs["Cases"]}), required=["id", "size"])


@pytest.fixture
def xpt(tmp_path):
    frame = pd.DataFrame({"ID": ["007", "Zürich"], "SIZE": [32.4000000001, None], "TRTSDT": [19725.0, None]})
    path = tmp_path / "a.xpt"
    pyreadstat.write_xport(frame, path, file_format_version=5, variable_format={"TRTSDT": "DATE9."})
    return path.read_bytes()


def test_xpt_numbers_are_rounded_and_its_dates_are_iso(read, xpt):
    (sheet,) = read(xpt)
    assert sheet.header == ["ID", "SIZE", "TRTSDT"]
    assert cells(sheet) == [("007", "32.4", "2014-01-02"), ("Zürich", "", "")]


def test_xpt_that_would_be_read_in_part_is_refused(read, xpt):
    with pytest.raises(InputError, match="cut short"):
        read(xpt[:-70])
    with pytest.raises(InputError, match="several datasets"):
        read(xpt + xpt[240:])
    with pytest.raises(InputError, match="not a readable SAS"):
        read(xpt[:160])


def test_xpt_with_unnamed_variables_is_refused(read, xpt):
    with pytest.raises(InputError, match="no name"):
        read(xpt := xpt.replace(b"SIZE", b"    "))
    with pytest.raises(InputError, match="not a readable SAS"):
        read(xpt.replace(b"TRTSDT", b"      "))


@pytest.mark.parametrize("columns", [[], [{"name": ""}]])
def test_dataset_json_with_no_named_variable_is_refused(read, columns):
    with pytest.raises(InputError, match="no name"):
        read(json.dumps({"datasetJSONVersion": "1.1", "columns": columns, "records": 0}))


def test_archive_and_folder_give_their_tables_only(read, tmp_path):
    files = {
        "b.csv": CLEAN,
        "a.TSV.gz": gzip.compress(b"x\ty\n1\t2\n"),
        "README.txt": "Hi",
        "._b.csv": "\0",
        "c.pdf": "%",
    }
    folder = tmp_path / "folder"
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    for sheets in (read(zipped(files)), read_sheets(folder)):
        assert [(sheet.name, sheet.header) for sheet in sheets] == [
            ("a.TSV.gz", ["x", "y"]),
            ("b.csv", HEADER),
        ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (gzip.compress(CLEAN.encode())[:-9], "damaged"),
        (zipped({"a.csv": CLEAN})[:-30], "damaged"),
        (zipped({"xl/workbook.xml": "<"}), "damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(600), "damaged"),
        (zipped({"a.csv": zipped({"b.csv": CLEAN})}), "archive inside an archive"),
        (zipped({"a.pdf": "%"}), "no table"),
    ],
    ids=range(6),
)
def test_unusable_file_is_refused_with_its_cause(read, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content)


@pytest.mark.parametrize(
    ("limit", "value", "content"),
    [
        ("MAX_BYTES", 1000, gzip.compress(b"a\n" * 1000)),
        ("MAX_BYTES", 1000, zipped({"a.csv": "a\n" * 300, "b.csv": "b\n" * 300})),
        ("MAX_WORKBOOK_BYTES", 1000, zipped({"xl/workbook.xml": " " * 2000})),
        ("MAX_ROWS", 5, zipped({"a.csv": CLEAN, "b.csv": CLEAN})),
        ("MAX_CELLS", 8, CLEAN),
        ("MAX_SHEETS", 1, zipped({"a.csv": CLEAN, "b.csv": CLEAN})),
    ],
    ids=range(6),
)
def test_limits_hold_for_the_whole_upload_once_unpacked(read, monkeypatch, limit, value, content):
    monkeypatch.setattr(grid, limit, value)
    with pytest.raises(InputError, match="over the limit"):
        read(content)


def test_stray_cell_in_the_far_corner_is_refused_before_the_sheet_is_built(read_xlsx):
    with pytest.raises(InputError, match="40,000,000 cells"):
        read_xlsx({"A1": "id", "XFD1048576": "x"})


def test_equal_cells_share_one_string(read):
    (sheet,) = read("id,site\n1,Málaga\n2,Málaga\n")
    assert sheet.rows[0][1][1] is sheet.rows[1][1][1]


def test_csv_needs_no_heavy_library():
    code = "import sys, analysis.tables.reading; print({'numpy', 'python_calamine'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_journal_workbook_keeps_its_patients_apart(shared_data):
    sheets = read_sheets(shared_data / "lesion-series")
    assert sum(len(set(sheet.column(0))) for sheet in sheets) == 1472
    assert all(sheet.rounded_columns == {0} for sheet in sheets)
