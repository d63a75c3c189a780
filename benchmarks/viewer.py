"""Time the reading room in Chromium: the first slice, and scrolling. python -m benchmarks.viewer"""

import re
import shutil
import statistics
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
from playwright.sync_api import expect, sync_playwright

from analysis.imaging.volume import Geometry, Volume
from analysis.simulation.dicom import dicom_zip
from tests.journeys.conftest import BROWSERS, OFFLINE
from tests.journeys.visitor import Visitor
from tests.server import running

PASSWORD = "a long enough phrase"
FIRST_SLICE = """
new MutationObserver(() => {
  if (document.querySelector("#viewer")?.dataset.showing) window.firstSliceAt ??= performance.now();
}).observe(document, { subtree: true, attributeFilter: ["data-showing"] });
"""
# One wheel notch per frame, from the top of the scan to the bottom. A frame counts only if every pane
# has its slice's pixels.
SCROLL = """async (count) => {
  const canvases = [...document.querySelectorAll(".pane:not([hidden]) canvas")];
  const frame = () => new Promise(requestAnimationFrame);
  Object.assign(slice, { value: count - 1 }).dispatchEvent(new Event("input"));
  await new Promise((resolve) => setTimeout(resolve, 1000));
  let shown = 0;
  const started = await frame();
  for (let step = 1; step < count; step++) {
    viewer.dispatchEvent(new WheelEvent("wheel", { deltaY: 100 }));
    await frame();
    shown += canvases.every((canvas) => canvas.dataset.showing);
  }
  return [(1000 * (count - 1)) / ((await frame()) - started), shown / (count - 1)];
}"""


def write_scan(path: Path, slices: int, when: date) -> Path:
    geometry = Geometry((slices, 512, 512), (0.6, 0.7, 0.7))
    voxels = np.random.default_rng(when.toordinal()).integers(-100, 200, geometry.shape, dtype=np.int16)
    path.write_bytes(dicom_zip(Volume(voxels, geometry), patient_id=str(slices), study_date=when))
    return path


def add_patient(reader: Visitor, folder: Path, slices: int) -> None:
    reader.follow("Add patient")
    reader.fill_in({"Patient code": f"P{slices}", "Treatment start": "2024-03-01"}, "Add patient")
    visits = {"Baseline": date(2024, 2, 1 + slices % 27), "Week 8": date(2024, 4, 1 + slices % 27)}
    for name, when in visits.items():
        reader.add_timepoint(name, when.isoformat())
    for name, when in visits.items():
        reader.upload(name, write_scan(folder / f"{name}.zip", slices, when))
    expect(reader.page.locator("#timepoints .scan")).to_have_count(2, timeout=300_000)


def measure(reader: Visitor, slices: int) -> None:
    page, patient = reader.page, reader.page.url
    page.add_init_script(FIRST_SLICE)
    page.context.new_cdp_session(page).send("Network.setCacheDisabled", {"cacheDisabled": True})
    for name, panes in (("Baseline", "one scan"), ("Week 8", "two side by side")):
        first_slices = []
        for _ in range(5):
            page.goto(patient)
            reader.timepoint(name).get_by_role("link", name="Read").click()
            first_slices.append(page.wait_for_function("() => window.firstSliceAt").json_value() / 1000)
        rate, shown = page.evaluate(SCROLL, slices)
        print(
            f"{slices:>5} slices, {panes:<17} first slice {statistics.median(first_slices):.2f} s, "
            f"{rate:.1f} frames a second, {shown:.1%} of them with their pixels"
        )
    page.goto(patient)


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        running(Path(name), "serve") as server,
        sync_playwright() as driver,
    ):
        browser = driver.chromium.launch(
            executable_path=next(filter(None, map(shutil.which, BROWSERS))), args=OFFLINE
        )
        page = browser.new_page(viewport={"width": 1366, "height": 800})
        reader = Visitor(page, re.findall(r"\S+/accounts/first/\S+", server.output)[0])
        reader.fill_in(
            {"Username": "first", "Password": PASSWORD, "Password confirmation": PASSWORD}, "Create account"
        )
        reader.follow("New trial")
        reader.fill_in({"Name": "Timing"}, "Create trial")
        for slices in (200, 1000):
            reader.follow("Patients")
            add_patient(reader, Path(name), slices)
            measure(reader, slices)


if __name__ == "__main__":
    main()
