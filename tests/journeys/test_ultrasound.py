"""From a phantom and two .rf files, through outlines drawn by mouse and keyboard, to a prediction."""

import json
import re
import subprocess
import sys

import numpy as np
import pytest
from playwright.sync_api import expect

from analysis.simulation.ultrasound import PHANTOM, Layer, Medium, Scanner, simulate_frames
from analysis.ultrasound.formats.ultrasonix import rf_bytes
from tests.journeys.test_import import manager  # noqa: F401
from tests.server import MANAGE, environment, running

SHAPE, SIZE_MM = (2, 160, 1280), np.array([24, 24.64])
RULER_PIXELS = 34


@pytest.fixture
def server(browser, tmp_path):
    with running(tmp_path, "serve") as started:
        yield started
        assert "Traceback" not in started.output


def rf_file(medium, seed, cut=None):
    layer = None if medium is PHANTOM else Layer(4.0, Medium(concentration_db=-26))
    scanner = Scanner(digitised=True, beam_mm=0.3, time_gain_db_per_cm=8)
    frames = simulate_frames(medium, shape=SHAPE, scanner=scanner, layer=layer, seed=seed)
    return {"name": "sweep.rf", "mimeType": "application/octet-stream", "buffer": rf_bytes(frames)[:cut]}


def on_screen(page, point):
    """Worked out here, from the frame being centred and fitted between its rulers."""
    box = page.locator("#viewer").bounding_box()
    corner, sides = np.array([box["x"], box["y"]]), np.array([box["width"], box["height"]])
    per_mm = min((sides - 2 * RULER_PIXELS) / SIZE_MM)
    return (corner + sides / 2 + (np.array(point) - SIZE_MM / 2) * per_mm).tolist()


def drag(page, points):
    page.mouse.move(*on_screen(page, points[0]))
    page.mouse.down()
    for point in points[1:]:
        page.mouse.move(*on_screen(page, point))
    page.mouse.up()


def open_room(visitor, timepoint):
    visitor.page.locator(".room-top").get_by_role("link", name=timepoint).click()
    expect(visitor.page.locator("#viewer")).to_have_attribute("data-showing", re.compile(":0$"))


def saved_polygons(page):
    page.get_by_role("button", name="Save outline").click()
    expect(page.locator(".parameters tbody tr")).to_have_count(31)
    return json.loads(page.locator("#room").text_content())["now"]["polygons"]


def register_phantom(visitor):
    visitor.follow("Scans")
    visitor.follow("Ultrasound phantoms")
    visitor.follow("Register a phantom")
    visitor.page.get_by_label("RF file").set_input_files(rf_file(PHANTOM, 0, cut=-500))
    visitor.fill_in({"Scanner": "Sonix RP", "Setting": "Breast"}, "Register phantom")
    expect(visitor.error).to_contain_text("bytes")
    visitor.look("phantom-refused")
    visitor.page.get_by_label("RF file").set_input_files(rf_file(PHANTOM, 0))
    visitor.fill_in({}, "Register phantom")
    expect(visitor.page.get_by_role("row", name="Sonix RP")).to_contain_text("2 frames of 24 × 25 mm")
    visitor.inspect("phantoms")


def upload_sweeps(visitor):
    page = visitor.page
    visitor.follow("Patients")
    visitor.follow("Add patient")
    visitor.fill_in({"Patient code": "B01", "Treatment start": "2025-01-08"}, "Add patient")
    visitor.add_timepoint("Baseline", "2025-01-06")
    visitor.add_timepoint("Week 1", "2025-01-15")
    visitor.upload("Baseline", rf_file(Medium(), 1))
    expect(page.get_by_role("dialog")).to_contain_text("B01 at Baseline")
    visitor.look("rf-upload")
    visitor.fill_in({}, "Upload frames")
    expect(visitor.timepoint("Baseline")).to_contain_text("not outlined")
    visitor.follow("Upload RF frames for Week 1")
    page.get_by_label("RF file").set_input_files(rf_file(Medium(concentration_db=-29), 2))
    visitor.fill_in({}, "Upload frames")
    visitor.timepoint("Baseline").get_by_role("link", name="Read").click()


def outline_baseline(visitor):
    page = visitor.page
    expect(page.locator("#viewer")).to_have_attribute("data-showing", re.compile(":0$"))
    angles = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    drag(page, np.column_stack([12 + 9 * np.cos(angles), 14 + 9 * np.sin(angles)]))
    page.keyboard.press("n")

    questions = []
    page.once("dialog", lambda dialog: (questions.append(dialog.type), dialog.dismiss()))
    page.get_by_role("link", name="Week 1").click(no_wait_after=True)
    expect(page.locator("#saving")).to_have_text("Not saved")

    first, second = saved_polygons(page)
    assert questions == ["beforeunload"]
    assert first == second
    assert np.linalg.norm(np.array(first) - [12, 14], axis=1) == pytest.approx(9, abs=0.1)
    page.get_by_role("button", name="Use the outline's 18").click()
    visitor.fill_in({}, "Save size")
    expect(page.locator("#sizes")).to_contain_text(re.compile(r"T1\s+breast\s+18"))
    visitor.look("ultrasound-baseline")


def outline_week_one(visitor):
    page = visitor.page
    open_room(visitor, "Week 1")
    for point in ([5, 7], [19, 7], [19, 22], [5, 22], [5, 7]):
        page.mouse.click(*on_screen(page, point))
    drag(page, [[19, 22], [17, 21]])
    drag(page, [[5, 7], [2, 2]])
    page.keyboard.press("Control+z")
    # The pen starts in the middle of the frame, and moves 1 mm a press.
    for key in [
        "PageUp",
        "Space",
        "Space",
        *["ArrowRight"] * 8,
        "Space",
        *["ArrowDown"] * 9,
        "Space",
        "Enter",
    ]:
        page.keyboard.press(key)
    page.keyboard.press("Escape")
    clicked, typed = saved_polygons(page)
    assert np.array(clicked) == pytest.approx(np.array([[5, 7], [19, 7], [17, 21], [5, 22]]), abs=0.1)
    assert np.array(typed) == pytest.approx(np.array([[12, 12.32], [20, 12.32], [20, 21.32]]), abs=0.02)


def colour_at(page, point):
    x, y = on_screen(page, point)
    read = """(canvas, [x, y]) => {
        const { left, top } = canvas.getBoundingClientRect();
        return [...canvas.getContext("2d").getImageData(x - left, y - top, 1, 1).data.slice(0, 3)];
    }"""
    return page.locator("#viewer").evaluate(read, [x, y])


def test_from_rf_files_to_a_prediction(manager, server):  # noqa: F811
    page = manager.page
    register_phantom(manager)
    upload_sweeps(manager)
    outline_baseline(manager)
    outline_week_one(manager)

    page.get_by_role("button", name=re.compile("^Frame 1")).click()
    expect(page.locator("#scale")).to_contain_text("Mid-band fit (dB)")
    panes, pane = (page.locator(each).bounding_box() for each in ("#panes", ".pane.current"))
    assert pane["height"] == pytest.approx(panes["height"])
    # Its scatterers were made 6 dB more concentrated.
    change = page.get_by_role("row", name="MBF dB").get_by_role("cell").last.inner_text()
    assert float(change) == pytest.approx(6, abs=1.5)
    manager.inspect("ultrasound-room")
    assert [len(set(colour_at(page, point))) > 1 for point in ([11, 14], [22, 14])] == [True, False]
    page.keyboard.press("5")
    expect(page.locator("#scale")).to_contain_text("Average scatterer diameter (µm)")

    variables = environment(server.data_dir) | {"DJANGO_SETTINGS_MODULE": "trialweb.settings"}
    seeding = [sys.executable, "-m", "tests.journeys.breast_cohort"]
    subprocess.run(seeding, env=variables, cwd=MANAGE.parent, check=True, timeout=60)
    manager.follow("B01")
    patient = page.url
    manager.follow("Models")
    manager.follow("New model")
    page.get_by_label("Recipe").select_option("forward-lda")
    expect(page.locator("[name=filled_for]")).to_have_value("forward-lda")
    manager.fill_in({}, "Train")
    page.goto(patient)
    verdict = page.locator(".verdict", has_text="forward-lda")
    expect(verdict.locator(".chip.benefit")).to_be_visible(timeout=120_000)
    expect(page.locator("#ultrasound .plot")).to_have_count(7)
    manager.inspect("patient-ultrasound")
