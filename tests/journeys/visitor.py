"""A person at a browser, doing things only through the pages."""

import os
import re
from pathlib import Path

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

SCREENSHOTS = Path(__file__).parents[2] / "screenshots"
# Conditions are functions: a bare expression is polled with eval, which the pages' policy forbids.
PLOTS_FIT = """() => [...document.querySelectorAll(".plot > div")].every(
    area => !area.checkVisibility() || Math.abs(area.querySelector("svg")?.clientWidth - area.clientWidth) < 2
)"""


class Visitor:
    def __init__(self, page, address):
        self.page = page
        self.faults = []
        page.on("pageerror", lambda error: self.faults.append(str(error)))
        page.on("console", self._note_console)
        page.on("request", self._note_request)
        page.goto(address)

    def _note_console(self, message):
        # Chromium logs each refusal of bad input, which the journeys cause on purpose.
        if message.type == "error" and not re.search("status of 40[034]", message.text):
            self.faults.append(message.text)

    def _note_request(self, request):
        if not request.url.startswith(("http://127.0.0.1:", "data:", "blob:")):
            self.faults.append(f"asked another host for {request.url}")

    def look(self, name):
        self.page.wait_for_function("() => [...document.images].every(image => image.complete)")
        self.page.wait_for_function(
            "() => !document.querySelector('.pane:not([hidden]) [data-showing=\"\"]')"
        )
        if os.environ.get("SCREENSHOTS"):
            self.page.screenshot(path=SCREENSHOTS / f"{name}.png", full_page=True)

    def inspect(self, name):
        """Picture the page at 1366 and 1920 pixels. Fails on console errors and serious axe findings."""
        for width, height, suffix in ((1920, 1080, "-1920"), (1366, 800, "")):
            self.page.set_viewport_size({"width": width, "height": height})
            self.page.wait_for_function(PLOTS_FIT)
            self.look(name + suffix)
            assert self.page.evaluate("document.documentElement.scrollWidth") <= width
        assert self.barriers() == []
        assert self.faults == []

    def barriers(self):
        return [
            f"{rule['id']} at {node['target']}: {node['failureSummary']}"
            for rule in Axe().run(self.page).response["violations"]
            if rule["impact"] in ("serious", "critical")
            for node in rule["nodes"][:5]
        ]

    def save_plot(self, label, kind):
        """The bytes that a plot's CSV, SVG or PNG button gives."""
        # Chromium drops any download past the tenth in a second.
        self.page.wait_for_timeout(120)
        with self.page.expect_download() as download:
            self.page.get_by_role("button", name=f"{label}: save as {kind}").first.press("Enter")
        return download.value.path().read_bytes()

    def follow(self, link):
        self.page.wait_for_load_state()
        listed = self.page.get_by_role("link", name=link, exact=True, include_hidden=True)
        menu = self.page.locator(".tabs details:not([open])", has=listed)
        if menu.count():
            menu.locator("summary").click()
        # A tab comes before a link that only holds its name, such as a trial called "Imported".
        tab = self.page.locator(".tabs").get_by_role("link", name=link, exact=True)
        (tab if tab.count() else self.page.get_by_role("link", name=link)).first.click()
        self.page.wait_for_load_state()

    def fill_in(self, values, button=None):
        for label, value in values.items():
            field = self.page.get_by_label(label, exact=True)
            is_list = field.evaluate("field => field.tagName") == "SELECT"
            field.select_option(label=value) if is_list else field.fill(value)
        if button:
            self.page.get_by_role("button", name=button, exact=True).click()
            self.page.wait_for_load_state()

    def sign_in(self, username, password):
        self.fill_in({"Username": username, "Password": password}, "Sign in")

    def add_timepoint(self, name, date):
        self.follow("Add timepoint")
        self.fill_in({"Name": name, "Date of the scan": date}, "Add timepoint")

    def timepoint(self, name):
        return self.page.locator("#timepoints tr", has=self.page.get_by_role("rowheader", name=name))

    def upload(self, timepoint, path):
        self.timepoint(timepoint).get_by_label("Upload a DICOM ZIP").set_input_files(path)

    def confirm_phase(self, scan_label, phase):
        card = self.page.locator(".scan-card", has_text=scan_label)
        card.get_by_role("button", name="Show").click()
        card.get_by_role("combobox").select_option(label=phase)
        card.get_by_role("button", name="Confirm").click()
        expect(card.get_by_title("The phase is confirmed")).to_be_visible()

    def scroll_to(self, index):
        canvas = self.page.locator("#viewer")
        expect(canvas).to_have_attribute("data-showing", re.compile(":"))
        canvas.hover()
        while (now := canvas.evaluate("canvas => canvas.viewer.index")) != index:
            self.page.mouse.wheel(0, -100 if index > now else 100)
            self.page.wait_for_function("now => viewer.viewer.index !== now", arg=now)
        expect(canvas).to_have_attribute("data-showing", re.compile(f":{index}$"))

    def drag(self, start, end, shape, zoom=1):
        """Between two (row, column) places of an image of `shape` (height, width) in mm and in pixels.

        The place on screen is worked out here, from the image being centred and fitted to the canvas.
        """
        (height_mm, width_mm), (rows, columns) = shape
        box = self.page.locator("#viewer").bounding_box()
        per_mm = zoom * min(box["width"] / width_mm, box["height"] / height_mm)

        def on_screen(row, column):
            x = box["x"] + box["width"] / 2 + ((column + 0.5) / columns - 0.5) * width_mm * per_mm
            return x, box["y"] + box["height"] / 2 + ((row + 0.5) / rows - 0.5) * height_mm * per_mm

        self.page.mouse.move(*on_screen(*start))
        self.page.mouse.down()
        self.page.mouse.move(*on_screen(*end), steps=5)
        self.page.mouse.up()

    def lesion(self, name):
        return self.page.locator(".lesion-card", has=self.page.get_by_role("heading", name=name, exact=True))

    @property
    def error(self):
        return self.page.locator(".notice.error:visible")
