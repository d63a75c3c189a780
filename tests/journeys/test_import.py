"""Two published workbooks, untouched, and an SDTM study, through the import page."""

import re

import pytest
from playwright.sync_api import expect

from tests.server import running

PASSWORD = "a long enough phrase"


@pytest.fixture
def server(shared_data, browser, tmp_path):
    with running(tmp_path, "serve") as started:
        yield started
        assert "Traceback" not in started.output


@pytest.fixture
def manager(server, visit):
    visitor = visit(re.search(r"\S+/accounts/first/\S+", server.output)[0])
    account = {"Username": "first", "Password": PASSWORD, "Password confirmation": PASSWORD}
    visitor.fill_in(account, "Create account")
    visitor.follow("New trial")
    visitor.fill_in({"Name": "Imported"}, "Create trial")
    return visitor


def upload(manager, *paths):
    manager.follow("Import")
    manager.look("imports")
    manager.page.get_by_label("Tables to import").set_input_files(paths)
    expect(state(manager)).to_have_text(re.compile("Needs attention|Ready to apply"))


def state(manager):
    return manager.page.locator("#outcome .tag")


def answer(manager, asked, choice):
    question = manager.page.locator("#questions tr", has_text=asked)
    question.get_by_role("combobox").select_option(label=choice)
    expect(question).to_have_count(0)


def apply(manager):
    manager.page.get_by_role("button", name="Apply import").click()
    expect(state(manager)).to_have_text("Applied", timeout=60_000)


def table(manager, name):
    address = re.sub(r"/trials/1/.*", f"/api/v1/trials/1/{name}", manager.page.url)
    rows = []
    while address:
        body = manager.page.request.get(address).json()
        rows, address = rows + body["items"], body["next"]
    return rows


def test_the_liver_cohorts_workbook(manager, shared_data):
    workbook = shared_data / "hcc-tace-seg" / "HCC-TACE-Seg_clinical_data-V2.xlsx"

    def upload_and_answer():
        upload(manager, workbook)
        manager.look("import-questions")
        answer(manager, 'Is "TTP"', "Weeks")
        answer(manager, 'Is "OS"', "Weeks")
        answer(manager, "millimetres or centimetres", "Millimetres")
        answer(manager, "What do they stand for", "1 CR, 2 PR, 3 SD, 4 PD, 5 NE")
        expect(state(manager)).to_have_text("Ready to apply")

    upload_and_answer()
    manager.look("import-preview")
    apply(manager)
    patients = table(manager, "patients")
    assert len(patients) == 105
    manager.follow("See discrepancies")
    expect(manager.page.locator("main")).to_contain_text("574")
    assert table(manager, "discrepancies") == []
    manager.look("imported-discrepancies")
    manager.follow("Patients")
    manager.look("imported-patients")
    manager.follow("HCC_002")
    manager.look("imported-patient")
    manager.follow("Endpoints")
    manager.look("imported-endpoints")

    upload_and_answer()
    expect(manager.page.locator("#outcome")).to_contain_text("All of it is already stored")


def test_the_lesion_series_workbook(manager, shared_data):
    page = manager.page
    upload(manager, shared_data / "lesion-series" / "journal.pcbi.1009822.s006.xlsx")
    expect(page.locator("#problems")).to_contain_text("two patients with one code")
    page.get_by_label("Patient codes").select_option("own")
    expect(page.locator("#problems")).not_to_contain_text("two patients with one code")
    expect(state(manager)).to_have_text("Needs attention")
    manager.look("import-problems")
    page.get_by_role("combobox", name="Exclude").select_option("all")
    page.get_by_label("Reason").fill("Two sizes for one day")
    page.get_by_role("button", name="Exclude rows").click()
    apply(manager)
    expect(page.locator("#preview")).to_contain_text("Two sizes for one day")
    manager.look("import-applied")
    assert len(table(manager, "patients")) == 1472
    assert {row["date"] for row in table(manager, "measurements")} == {None}


def test_an_sdtm_study_and_its_discrepancies(manager, shared_data):
    names = ("dm.csv", "tu_onco_recist.csv", "tr_onco_recist.csv", "rs_onco_recist.csv")
    upload(manager, *(shared_data / "cdisc-recist" / name for name in names))
    apply(manager)
    manager.follow("See discrepancies")
    expect(manager.page.locator("tr", has_text="01-701-1133")).to_contain_text("Radiologist 2")
    manager.look("sdtm-discrepancies")
