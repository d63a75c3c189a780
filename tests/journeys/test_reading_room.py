"""A phantom of known size, measured and corrected with real mouse drags."""

import math
import re
from datetime import date

import numpy as np
import pytest
from playwright.sync_api import expect

from analysis.imaging.volume import Geometry, Volume
from analysis.simulation.dicom import dicom_zip
from tests.server import running, wait_until

PASSWORD = "a long enough phrase"
# Rows are 1.5 mm apart and columns 1 mm.
GRID = Geometry(shape=(31, 120, 160), spacing=(2.0, 1.5, 1.0))
IMAGE = ((180, 160), (120, 160))
HALF_A_PIXEL_MM = 0.5
ZOOM = 1.3**3
# Each visit's date, and its ball's diameter in mm and slice.
VISITS = {
    "Baseline": ("2024-02-26", 40, 15),
    "Week 8": ("2024-04-26", 24, 18),
    "Week 16": ("2024-06-21", 30, 12),
}


@pytest.fixture
def server(browser, tmp_path):
    with running(tmp_path, "serve") as started:
        yield started
        assert "Traceback" not in started.output


@pytest.fixture
def demo(browser, tmp_path):
    with running(tmp_path, "demo", "--trials", "ct", "--patients", "2") as started:
        yield started


@pytest.fixture
def reader(server, visit, tmp_path):
    reader = visit(re.search(r"\S+/accounts/first/\S+", server.output)[0])
    reader.fill_in(
        {"Username": "first", "Password": PASSWORD, "Password confirmation": PASSWORD}, "Create account"
    )
    reader.follow("New trial")
    reader.fill_in({"Name": "Phantoms"}, "Create trial")
    reader.follow("Add patient")
    reader.fill_in({"Patient code": "P1", "Treatment start": "2024-03-01"}, "Add patient")
    for name, (when, _, _) in VISITS.items():
        reader.add_timepoint(name, when)
    for name, (when, diameter_mm, middle) in VISITS.items():
        indices = np.moveaxis(np.indices(GRID.shape), 0, -1)
        inside = np.linalg.norm((indices - (middle, 60, 80)) * GRID.spacing, axis=-1) <= diameter_mm / 2
        voxels = np.where(inside, 30, 120) + np.random.default_rng(0).normal(0, 6, GRID.shape).round()
        voxels[:, 20:30, 20:35] = 200
        path = tmp_path / f"{name}.zip"
        path.write_bytes(
            dicom_zip(
                Volume(voxels.astype(np.int16), GRID), patient_id="1", study_date=date.fromisoformat(when)
            )
        )
        reader.upload(name, path)
    expect(reader.page.locator("#timepoints .scan")).to_have_count(3)
    return reader


def table(reader, name):
    return reader.page.request.get(
        re.sub(r"/trials/1/.*", f"/api/v1/trials/1/{name}", reader.page.url)
    ).json()["items"]


def size(reader, visit="Baseline"):
    return next((row["size_mm"] for row in table(reader, "measurements") if row["timepoint"] == visit), None)


def feature(reader, name):
    return next((row["value"] for row in table(reader, "features") if row["feature"] == name), None)


def becomes(read, expected, tolerance):
    wait_until(lambda: read() == pytest.approx(expected, abs=tolerance), 30, f"{expected}, not {read()}")


def slices_shown(reader):
    return reader.page.evaluate(
        "[...document.querySelectorAll('.pane:not([hidden]) canvas')].map(canvas => canvas.viewer.index)"
    )


def open_room(reader, visit):
    reader.page.get_by_role("navigation", name="Timepoints").get_by_role("link", name=visit).click()
    reader.confirm_phase("Series", "Portal venous")


def test_measuring_correcting_and_comparing(reader):
    reader.timepoint("Baseline").get_by_role("link", name="Read").click()
    reader.confirm_phase("Series", "Portal venous")
    measure_zoomed(reader)
    correct_the_mask(reader)
    paint_the_aorta(reader)
    two_tabs(reader)
    compare_visits(reader)


def test_confirming_what_tracking_and_the_cascade_propose(demo, visit):
    reader = visit(demo.url)
    reader.sign_in("demo-reader", demo.password("demo-reader"))
    page = reader.page
    reader.follow("Immunotherapy against chemotherapy")
    reader.follow("Patients")
    reader.follow("SIM-002")
    expect(reader.timepoint("Week 36")).to_contain_text("1 proposal", timeout=90_000)
    reader.timepoint("Week 36").get_by_role("link", name="Read").click()
    expect(reader.lesion("T1")).to_contain_text("Proposed")
    expect(page.locator(".rough:visible")).to_have_count(0)
    expect(page.locator(".room-call")).to_have_count(0)
    expect(page.locator("#viewer")).to_have_attribute("data-showing", re.compile(":"))
    page.keyboard.press("n")
    page.wait_for_function("() => viewer.viewer.masks.some(each => each.isProposed && each.mask)")
    reader.inspect("room-proposed")
    page.keyboard.press("a")
    expect(reader.lesion("T1")).to_contain_text("Mask not checked")
    expect(page.locator(".room-call")).to_have_count(2)

    page.get_by_role("navigation", name="Timepoints").get_by_role("link", name="Baseline").click()
    expect(page.locator(".region", has_text="Liver")).to_contain_text("automatic")
    reader.inspect("room-cascade")
    assert "Traceback" not in demo.output


def measure_zoomed(reader):
    page = reader.page
    reader.scroll_to(15)
    for _ in range(3):
        page.keyboard.press("+")
    # 16 rows and 32 columns are 24 and 32 mm, so 40 mm along the diagonal.
    reader.drag((52, 64), (68, 96), IMAGE, ZOOM)
    reader.fill_in({"Organ": "Liver"})
    becomes(lambda: size(reader), 40, HALF_A_PIXEL_MM)
    # The volumes below are the region grower's, which a moved line keeps.
    reader.lesion("T1").get_by_label("Method for T1").select_option("region-growing")
    reader.lesion("T1").get_by_role("button", name="Segment again").click()
    expect(reader.lesion("T1").get_by_title("region-growing")).to_be_visible()

    # Each end has a handle: 4 rows and 8 columns further on is 10 mm more.
    reader.drag((68, 96), (72, 104), IMAGE, ZOOM)
    becomes(lambda: size(reader), 50, HALF_A_PIXEL_MM)
    expect(reader.lesion("T1")).to_contain_text(re.compile(r"(49\.[5-9]|50(\.[1-5])?)\smm"))
    reader.drag((72, 104), (68, 96), IMAGE, ZOOM)
    expect(reader.lesion("T1")).to_contain_text(re.compile(r"(39\.[5-9]|40(\.[1-5])?)\smm\s+3[1-5]\.\d\smL"))

    page.keyboard.press("s")
    reader.drag((70, 69), (50, 91), IMAGE, ZOOM)
    page.wait_for_function("() => viewer.viewer.lines.length === 2")
    expect(reader.lesion("T1")).to_contain_text("Mask not checked")
    reader.look("room-measured")


def correct_the_mask(reader):
    page = reader.page
    before = wait_until(lambda: feature(reader, "volume_mm3"), 30, "the features")
    density = feature(reader, "mean_hu")
    page.wait_for_function("() => viewer.viewer.masks[0]?.mask")
    page.keyboard.press("b")
    # A stroke of 15 mm with a brush of radius 5 mm, clear of the ball, on a slice of 2 mm.
    reader.drag((55, 108), (65, 108), IMAGE, ZOOM)
    stroke_mm3 = (15 * 10 + math.pi * 25) * 2
    becomes(lambda: feature(reader, "volume_mm3"), before + stroke_mm3, 0.15 * stroke_mm3)
    assert feature(reader, "mean_hu") > density
    expect(reader.lesion("T1")).to_contain_text("Mask corrected")
    reader.look("room-painted")

    page.keyboard.press("Control+z")
    becomes(lambda: feature(reader, "volume_mm3"), before, 0)
    expect(reader.lesion("T1")).to_contain_text("Mask not checked")
    page.keyboard.press("e")
    reader.drag((60, 75), (60, 85), IMAGE, ZOOM)
    erased_mm3 = (10 * 10 + math.pi * 25) * 2
    becomes(lambda: feature(reader, "volume_mm3"), before - erased_mm3, 0.15 * erased_mm3)
    expect(reader.lesion("T1")).to_contain_text(f"{feature(reader, 'volume_mm3') / 1000:.1f}")
    reader.lesion("T1").get_by_role("button", name="Guide the rest").click()
    expect(reader.lesion("T1")).to_contain_text("Automatic, but for your slice 16")
    reader.lesion("T1").get_by_label("Method for T1").select_option("region-growing")
    page.once("dialog", lambda question: question.accept())
    reader.lesion("T1").get_by_role("button", name="Segment again").click()
    expect(reader.lesion("T1").get_by_title("region-growing")).to_be_visible()
    becomes(lambda: feature(reader, "volume_mm3"), before, 0)
    reader.lesion("T1").get_by_role("button", name="Accept").click()
    expect(reader.lesion("T1")).to_contain_text("Mask accepted")


def paint_the_aorta(reader):
    page = reader.page
    page.keyboard.press("f")
    page.keyboard.press("b")
    page.get_by_label("Paint on").select_option("aorta")
    reader.drag((24.5, 26), (24.5, 28), IMAGE)
    expect(page.locator(".region")).to_contain_text("Aorta 200 HU")
    expect(page.locator("#viewer")).to_have_attribute("data-value", "200 HU")
    page.keyboard.press("l")


def two_tabs(reader):
    """This tab stops hearing of changes, as if the other one saved between two of its polls."""
    page, other = reader.page, reader.page.context.new_page()
    page.route("**/activity.json", lambda route: route.fulfill(body="{}"))
    page.route(page.url, lambda route: route.fulfill(status=304))
    other.goto(page.url)
    other.get_by_role("button", name="Use these").click()
    expect(other.locator(".lesion-card .strong")).not_to_have_text(
        page.locator(".lesion-card .strong").inner_text()
    )
    theirs = size(reader)
    other.close()
    reader.drag((68, 96), (72, 104), IMAGE)
    expect(reader.error).to_contain_text("changed elsewhere")
    assert size(reader) == theirs
    page.unroute_all()


def compare_visits(reader):
    page = reader.page
    open_room(reader, "Week 8")
    expect(page.locator(".pane:visible")).to_have_count(2)
    reader.scroll_to(18)
    reader.drag((60, 68), (60, 92), IMAGE)
    expect(page.locator(".room-call .chip")).to_have_text(["PR", "irPR"])
    # Whether or not so bare a phantom could be registered, its lesion lines the visits up.
    reader.lesion("T1").get_by_role("button", name="T1 at Week 8").click()
    assert slices_shown(reader) == [15, 18]
    reader.scroll_to(20)
    assert slices_shown(reader) == [17, 20]

    open_room(reader, "Week 16")
    expect(page.locator(".pane:visible")).to_have_count(3)
    reader.scroll_to(12)
    reader.drag((50, 80), (70, 80), IMAGE)
    expect(page.locator(".room-call .chip")).to_have_text(["PD", "irPD"])
    expect(reader.lesion("T1")).to_contain_text("Mask not checked")
    reader.lesion("T1").get_by_role("button", name="T1 at Week 16").click()
    assert slices_shown(reader) == [15, 18, 12]
    scales = page.evaluate(
        "[...document.querySelectorAll('canvas')].map(canvas => canvas.viewer.frame.perMm)"
    )
    assert len(set(scales)) == 1
    reader.look("room-compared")

    page.keyboard.press("p")
    expect(page.locator("#viewer")).to_have_attribute("data-showing", re.compile(r":1:60$"))
    assert page.evaluate("viewer.viewer.plane.sides") == {
        "top": "S",
        "bottom": "I",
        "left": "R",
        "right": "L",
    }
    reader.look("room-coronal")
