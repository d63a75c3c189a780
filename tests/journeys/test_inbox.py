"""A folder, a ZIP and a NIfTI image go through the inbox, and a failed scan is waived."""

import re
from datetime import date
from io import BytesIO
from zipfile import ZipFile

import numpy as np
import pytest
from playwright.sync_api import expect

from analysis.imaging.volume import Geometry, Volume
from analysis.simulation.dicom import dicom_zip
from tests.analysis.imaging.itk_files import write_volume
from tests.server import running

PASSWORD = "a long enough phrase"


def phantom(radius, step=3.0):
    distance = np.hypot(*(np.indices((12, 64, 64))[1:] - 31.5))
    voxels = np.select([distance < radius, distance < 28], [30, 110], -1000).astype(np.int16)
    return Volume(voxels, Geometry(voxels.shape, (step, 1.0, 1.0)))


@pytest.fixture
def manager(browser, visit, tmp_path):
    with running(tmp_path, "serve") as server:
        visitor = visit(re.search(r"\S+/accounts/first/\S+", server.output)[0])
        account = {"Username": "first", "Password": PASSWORD, "Password confirmation": PASSWORD}
        visitor.fill_in(account, "Create account")
        visitor.follow("New trial")
        visitor.fill_in({"Name": "Inbox trial"}, "Create trial")
        visitor.follow("Add patient")
        visitor.fill_in({"Patient code": "P-01", "Treatment start": "2024-03-01"}, "Add patient")
        visitor.add_timepoint("Baseline", "2024-02-26")
        visitor.add_timepoint("Week 8", "2024-04-26")
        yield visitor
        # Or it would go on polling a server that has stopped.
        visitor.page.close()
        assert "Traceback" not in server.output
        assert "Zebedee" not in server.output


def drop(page, path):
    """As the desktop does it, since a page's own script cannot make a dropped folder."""
    session = page.context.new_cdp_session(page)
    data = {"items": [], "files": [str(path)], "dragOperationsMask": 1}
    for step in ("dragEnter", "dragOver", "drop"):
        session.send("Input.dispatchDragEvent", {"type": step, "x": 300, "y": 220, "data": data})


def test_a_coordinator_sorts_a_delivery(manager, tmp_path):
    page, folder = manager.page, tmp_path / "P-01 Zebedee"
    for radius, when in ((12, date(2024, 2, 26)), (9, date(2024, 4, 26))):
        study = dicom_zip(phantom(radius), patient_id="H1", study_date=when)
        ZipFile(BytesIO(study)).extractall(folder / str(when))
    thick = dicom_zip(phantom(6, step=12), patient_id="H2", study_date=date(2024, 6, 21))
    (tmp_path / "late.zip").write_bytes(thick)
    (tmp_path / "notes.zip").write_text("These are my notes.")
    write_volume(phantom(16), tmp_path / "stray.nii.gz")

    manager.follow("Scans")
    drop(page, folder)
    expect(page.locator(".entries tbody tr")).to_have_count(2)
    names = ("late.zip", "notes.zip", "stray.nii.gz")
    page.get_by_label("Files to upload").set_input_files([tmp_path / name for name in names])
    expect(page.locator("#sending")).to_contain_text("notes.zip: The file is not a ZIP")
    expect(page.locator(".entries tbody tr")).to_have_count(4)
    manager.look("inbox")
    manager.fill_in({}, "Confirm 2 sure proposals")
    expect(page.locator(".entries tbody tr")).to_have_count(2)

    page.locator(".entries tr", has_text="NIfTI").get_by_role("link", name="Review").click()
    manager.fill_in({}, "Discard study")
    manager.follow("Review")
    manager.fill_in({"Patient": "P-01"})
    expect(page.get_by_label("Date of the scan")).to_have_value("2024-06-21")
    manager.fill_in({"Name": "Week 16", "Phase of Series 1": "Portal venous"})
    expect(page.locator(".notice.warning")).to_contain_text("not the one in the other studies")
    manager.look("inbox-entry")
    page.get_by_label("this is the same person").check()
    manager.fill_in({}, "Confirm")

    manager.follow("P-01 · Week 16")
    expect(manager.timepoint("Week 8")).to_contain_text("QC pass")
    expect(manager.timepoint("Week 16")).to_contain_text("Slices are 12 mm thick; over 10 mm")
    manager.look("inbox-quality")
    manager.follow("Waive")
    manager.fill_in({"Reason": "The site kept no thinner series."}, "Waive the failure")
    expect(manager.timepoint("Week 16")).to_contain_text("QC fail, waived")
