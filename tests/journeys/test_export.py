"""A statistician downloads from the Export page, opens the API reference, and runs the manual's example."""

import os
import re
import subprocess
import sys
from pathlib import Path
from zipfile import ZipFile

import pytest
from playwright.sync_api import expect

from tests.server import copy_empty_database, run_command, running

PASSWORD = "a long enough phrase"
MANUAL = Path(__file__).parents[2] / "docs/reference/api.md"
NEW_TRIAL = f"""
from trialweb.accounts.models import User
from trialweb.trials.services import create_trial
create_trial(User.objects.create_user("owner", password="{PASSWORD}"), name="Pilot", simulated=True)
"""
SIZES = """patient,site,treatment_start,timepoint,date,lesion,role,size_mm
007,North,2024-03-01,Baseline,2024-02-23,T1,target,40
007,North,2024-03-01,Week 8,2024-04-26,T1,target,20
008,South,2024-03-01,Baseline,2024-02-23,T1,target,40
008,South,2024-03-01,Week 8,2024-04-26,T1,target,60
"""


@pytest.fixture
def server(browser, tmp_path):
    (tmp_path / "sizes.csv").write_text(SIZES)
    importing = ("import", tmp_path / "sizes.csv", "--trial", "Pilot", "--user", "owner")
    copy_empty_database(tmp_path / "data")
    for arguments in (("shell", "-c", NEW_TRIAL), importing):
        done = run_command(tmp_path / "data", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr
    with running(tmp_path, "serve", "--workers", "0") as started:
        yield started


def download(visitor, link):
    with visitor.page.expect_download() as started:
        visitor.page.get_by_role("link", name=link, exact=True).click()
    return started.value


def test_tables_by_page_and_by_program(server, visit):
    owner = visit(f"{server.url}/trials/1/export/")
    owner.sign_in("owner", PASSWORD)
    owner.page.locator("main summary").nth(1).click()
    owner.inspect("export-catalogue")
    assert download(owner, "calls as Excel").suggested_filename == "pilot-calls-simulated.xlsx"
    with ZipFile(download(owner, "Download as CSV").path()) as everything:
        assert b'"007","North"' in everything.read("patients.csv")

    owner.follow("Create a token")
    owner.fill_in({"Token name": "Analysis"}, "Create token")
    variables = {
        "API": f"{server.url}/api/v1",
        "TRIAL": "1",
        "TOKEN": owner.page.locator(".secret").inner_text(),
    }
    example = re.search(r"```python\n(.*?)```", MANUAL.read_text(), re.DOTALL)[1]
    printed = subprocess.check_output([sys.executable, "-c", example], env=os.environ | variables, text=True)
    assert printed == "2 patients, 1 calls of PD\n"

    # The visitor notes any request to another host as a fault.
    owner.page.goto(f"{server.url}/api/v1/docs")
    owner.page.locator('[data-path="/api/v1/trials/{trial_id}/calls"]').click()
    expect(owner.page.locator(".parameter__name", has_text="fragile_why")).to_be_visible()
