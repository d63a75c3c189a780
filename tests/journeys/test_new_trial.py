"""A new installation: the first account, a trial, a colleague, and the mistakes that people make."""

import re
from datetime import date
from zipfile import ZipFile

import numpy as np
import pytest
from playwright.sync_api import expect

from analysis.imaging.volume import Geometry, Volume
from analysis.simulation.dicom import dicom_zip
from tests.server import running

PASSWORD = "a long enough phrase"
# Pixels are not square, so that a swapped spacing gives a wrong length.
GRID = Geometry(shape=(21, 120, 160), spacing=(2.0, 1.5, 1.0))
IMAGE = ((180, 160), (120, 160))
MARKUP = "<b>P</b><img src=x>"


@pytest.fixture
def server(browser, tmp_path):
    with running(tmp_path, "serve") as started:
        yield started


def write_study(path, diameter_mm, when):
    indices = np.moveaxis(np.indices(GRID.shape), 0, -1)
    inside = np.linalg.norm((indices - (10, 60, 80)) * GRID.spacing, axis=-1) <= diameter_mm / 2
    voxels = np.where(inside, 30, 120) + np.random.default_rng(0).normal(0, 8, GRID.shape)
    path.write_bytes(
        dicom_zip(Volume(voxels.round().astype(np.int16), GRID), patient_id="1", study_date=when)
    )
    return path


def make_account(visitor, username, button):
    visitor.fill_in({"Username": username, "Password": PASSWORD, "Password confirmation": PASSWORD}, button)


def test_a_first_trial_with_its_mistakes(server, visit, tmp_path):
    visit(server.url).look("sign-in")
    manager = visit(re.search(r"\S+/accounts/first/\S+", server.output)[0])
    manager.look("first-account")
    make_account(manager, "first", "Create account")
    manager.look("no-trials")
    manager.follow("New trial")
    manager.look("new-trial")
    manager.fill_in({"Name": "Ovarian pilot"}, "Create trial")
    expect(manager.page.get_by_text("Start with a patient")).to_be_visible()

    manager.follow("Members")
    manager.fill_in({"Role": "Reader"}, "Add or invite")
    reader = visit(manager.page.locator(".secret").inner_text())
    make_account(reader, "second", "Join the trial")

    manager.follow("Patients")
    enter_patient(manager, tmp_path)
    read_patient(reader)
    expect(manager.page.locator(".calls tbody .chip")).to_have_text(["PR", "irPR"])
    expect(manager.page.locator("#prediction")).to_contain_text("Too few patients have a known outcome")
    expect(manager.page.locator("h1")).to_have_text(MARKUP)
    manager.look("patient-without-model")

    manager.follow("Models")
    manager.follow("New model")
    expect(manager.error).to_contain_text("Too few patients have a known outcome to train: 0")
    manager.look("too-few-patients")
    manager.follow("Compare")
    expect(manager.page.get_by_text("Nothing to compare yet")).to_be_visible()
    manager.look("nothing-to-compare")
    manager.follow("Jobs")
    expect(manager.page.locator("tr", has_text="Failed")).to_contain_text("no CT or MR images")
    manager.look("failed-job")
    add_choi(manager, reader)
    assert "Traceback" not in server.output


def add_choi(manager, reader):
    manager.follow("Settings")
    manager.page.get_by_label("Choi", exact=True).check()
    manager.fill_in({"Reason": "Amendment 1"}, "Save")
    reader.page.reload()
    retyped = {
        "Lesion": "T1, liver (replace)",
        "Size (mm)": "30",
        "Density (HU)": "30",
        "Reason": "Remeasured",
    }
    reader.fill_in(retyped, "Save finding")
    # 17% below 36 mm is a response only by Choi.
    expect(reader.page.locator(".room-call .chip")).to_have_text(["SD", "irSD", "PR"])
    expect(reader.lesion("T1")).to_contain_text("30 HU")
    reader.look("typed-density")


def enter_patient(manager, folder):
    manager.follow("Add patient")
    dates = {"Treatment start": "2024-03-01", "Date of death": "2023-12-01"}
    manager.fill_in({"Patient code": MARKUP} | dates, "Add patient")
    expect(manager.error).to_contain_text("Treatment start (2024-03-01) is after death (2023-12-01)")
    manager.fill_in({"Date of death": ""}, "Add patient")
    manager.look("new-patient")
    manager.add_timepoint("Baseline", "2024-02-26")
    manager.add_timepoint("Week 8", "2024-04-26")

    (folder / "notes.zip").write_text("These are my notes.")
    manager.upload("Baseline", folder / "notes.zip")
    expect(manager.error).to_contain_text("not a ZIP")
    with ZipFile(folder / "letters.zip", "w") as archive:
        archive.writestr("letter.txt", "Dear colleague")
    manager.upload("Week 8", folder / "letters.zip")
    expect(manager.timepoint("Week 8")).to_contain_text("no CT or MR images")
    manager.look("bad-upload")

    manager.upload("Baseline", write_study(folder / "baseline.zip", 36, date(2024, 2, 26)))
    manager.upload("Week 8", write_study(folder / "week-8.zip", 18, date(2024, 4, 26)))
    expect(manager.page.locator("#timepoints .scan")).to_have_count(2)


def read_patient(reader):
    reader.follow("Patients")
    reader.follow(MARKUP)
    reader.timepoint("Baseline").get_by_role("link", name="Read").click()
    reader.scroll_to(10)
    reader.drag((48, 80), (72, 80), IMAGE)
    expect(reader.error).to_contain_text("Confirm this scan's contrast phase")
    reader.confirm_phase("Series", "Portal venous")

    reader.drag((60, 80), (60, 165), IMAGE)
    reader.fill_in({"Organ": "Liver"})
    expect(reader.error).to_contain_text("outside the scan")
    expect(reader.page.locator(".lesion-card")).to_have_count(0)

    reader.drag((48, 80), (72, 80), IMAGE)
    expect(reader.lesion("T1")).to_contain_text(re.compile(r"(35\.[6-9]|36(\.[1-4])?)\smm"))
    # A ball of 36 mm holds 24.4 mL.
    expect(reader.lesion("T1")).to_contain_text(re.compile(r"2[2-6]\.\d\smL"))

    expect(reader.page.get_by_label("Organ")).to_have_value("")
    reader.drag((20, 20), (20, 50), IMAGE)
    reader.fill_in({"Organ": "Lymph nodes"})
    reader.drag((14, 35), (26, 35), IMAGE)
    expect(reader.lesion("T2")).to_contain_text(re.compile(r"(17\.[6-9]|18(\.[1-4])?)\smm"))
    reader.lesion("T2").get_by_role("link", name="Withdraw lesion").click()
    reader.fill_in({"Reason": "There is no node there."}, "Withdraw lesion")

    reader.timepoint("Week 8").get_by_role("link", name="Read").click()
    reader.confirm_phase("Series", "Portal venous")
    reader.scroll_to(10)
    reader.drag((60, 71), (60, 89), IMAGE)
    expect(reader.page.locator(".room-call .chip")).to_have_text(["PR", "irPR"])
