"""From readers' masks to their agreement, and to liver networks of the trial's own."""

import re

import pytest
from playwright.sync_api import expect

from tests.server import copy_empty_database, run_command, running

PASSWORD = "a long enough phrase"


def seed():
    """Runs in a process of its own, on the server's database."""
    from tests.web import boxes
    from tests.web.cast import Cast
    from trialweb.jobs.models import Job
    from trialweb.reads.mask_editing import accept_mask

    cast = Cast()
    cast.manager.set_password(PASSWORD)
    cast.manager.save()
    for number in range(7):
        scan, tumour = boxes.scanned(cast, f"P{number + 1}"), boxes.box(12, 6 + 2 * number)
        mask = boxes.segmented(cast.reader, scan, tumour if number % 2 else boxes.box(13, 5 + number))
        boxes.paint_liver(cast.reader, scan)
        if number % 2:
            accept_mask(cast.reader, mask)
        elif number < 6:
            boxes.corrected(cast.reader, mask, tumour)
        boxes.outlined(cast.manager, scan, boxes.box(14, 5 + 2 * number))
        found = boxes.box(12, 5 + 2 * number, row=21) if number else boxes.box(12, row=40)
        boxes.cascade_gave(scan, [found], liver=boxes.box(8, 29 - number, 12, 36, 4, 16))
    Job.objects.all().delete()


@pytest.fixture
def server(browser, tmp_path):
    copy_empty_database(tmp_path / "data")
    done = run_command(tmp_path / "data", "shell", "-c", f"from {__name__} import seed; seed()")
    assert done.returncode == 0, done.stderr
    with running(tmp_path, "serve") as started:
        yield started
        assert "Traceback" not in started.output


def test_from_masks_to_networks_of_the_trials_own(server, visit):
    manager = visit(server.url)
    page = manager.page
    manager.sign_in("manager", PASSWORD)
    manager.follow("Trial one")
    manager.follow("Segmentation")
    expect(page.locator("#cascade")).to_contain_text("It missed 2 of the readers' tumours")
    expect(page.locator("#agreement .point")).to_have_count(25)
    manager.inspect("segmentation")
    page.locator("#worst").get_by_role("link", name="T1 of reader").first.click()
    expect(page.locator("#viewer")).to_have_attribute("data-showing", re.compile(":10$"))

    page.go_back()
    manager.follow("Register ONNX files")
    manager.inspect("register-networks")
    page.go_back()
    page.get_by_role("link", name="Train", exact=True).click()
    expect(page.locator("#scans")).to_contain_text("5 of 7 qualify")
    manager.inspect("train-networks")
    manager.fill_in({"Name": "Tuned", "Steps": "1"}, "Train")
    expect(page.locator("#state")).to_contain_text("ready, not in use", timeout=180_000)
    expect(page.locator("#dice")).to_contain_text("Starting networks")
    manager.inspect("networks")

    page.get_by_role("link", name="Use", exact=True).click()
    manager.fill_in({"Reason": "Better on our scans"}, "Use")
    expect(page.locator("#networks tr", has_text="Tuned").locator(".tag")).to_have_text("in use")
