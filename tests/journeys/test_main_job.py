"""From a real patient's two CT studies to a prediction beside RECIST, irRECIST and PFS."""

import csv
import io
import json
import math
import re
from urllib.request import Request, urlopen

import pytest
from playwright.sync_api import expect

from tests.system.demo import demo as small_demo
from tests.system.visitor import PASSWORD

PIXEL_MM = 0.703125
IMAGE = ((512 * PIXEL_MM, 512 * PIXEL_MM), (512, 512))
PORTAL_VENOUS = "acquisition 2 of 2"
# The slice, and the (row, column) ends of the tumour's long axis on it. Model-labelled.
LINES = {"Baseline": (49, (146, 137), (303, 100)), "Week 10": (85, (186, 110), (347, 85))}
SLICES = {"Baseline": [18, 75, 75], "Week 10": [20, 79, 115]}


@pytest.fixture
def demo(shared_data, browser, finished_demo):
    with finished_demo.copy() as folder, small_demo(folder) as server:
        yield server


def test_a_real_patient_goes_from_dicom_to_the_export(demo, visit, shared_data):
    def signed_in(username):
        visitor = visit(demo.url)
        visitor.sign_in(username, PASSWORD if username == "demo-reader" else demo.password(username))
        visitor.follow("Immunotherapy against chemotherapy")
        visitor.follow("Patients")
        return visitor

    coordinator = signed_in("demo-coordinator")
    enter_patient(coordinator, shared_data / "hcc-longitudinal")
    reader = signed_in("demo-reader")
    reader.follow("HCC-007")
    volumes = {name: measure_tumour(reader, name) for name in LINES}
    check_patient_page(coordinator)
    statistician = signed_in("demo-statistician")
    check_comparison(statistician)
    check_export(statistician, demo, volumes)
    check_discrepancies(statistician)

    for section in (
        "Patients",
        "Endpoints",
        "Discrepancies",
        "Models",
        "Jobs",
        "Audit",
        "Members",
        "Settings",
    ):
        coordinator.follow(section)
        expect(coordinator.page.locator("header .simulated")).to_be_visible()
        coordinator.look(section.lower())
    assert list((demo.data_dir / "files" / "incoming").iterdir()) == []
    assert "Traceback" not in demo.output


def enter_patient(coordinator, studies):
    coordinator.follow("Add patient")
    # The studies are 77 days apart. The calendar itself is made up, as the collection's dates are shifted.
    details = {"Patient code": "HCC-007", "Arm": "Chemoembolization", "Treatment start": "2024-03-11"}
    coordinator.fill_in(details | {"Last known alive": "2024-06-30"})
    coordinator.look("add-patient")
    coordinator.fill_in({}, "Add patient")
    coordinator.add_timepoint("Baseline", "2024-03-04")
    coordinator.add_timepoint("Week 10", "2024-05-20")
    coordinator.upload("Baseline", studies / "baseline.zip")
    coordinator.upload("Week 10", studies / "followup.zip")
    expect(coordinator.page.locator("#timepoints progress:visible").first).to_be_visible()
    coordinator.look("uploading")
    for name, counts in SLICES.items():
        expect(coordinator.timepoint(name).locator(".scan")).to_contain_text([f"{n} slices" for n in counts])


def measure_tumour(reader, timepoint):
    """Returns the volume of its mask, in mL."""
    index, start, end = LINES[timepoint]
    reader.timepoint(timepoint).get_by_role("link", name="Read").click()
    reader.confirm_phase(PORTAL_VENOUS, "Portal venous")
    reader.scroll_to(index)
    reader.drag(start, end, IMAGE)
    reader.fill_in({"Organ": "Liver"} if timepoint == "Baseline" else {})
    now = reader.lesion("T1").locator(".pair > div").last
    expect(now).to_contain_text("mL")
    size, volume = map(float, re.findall(r"([\d.]+)\s(?:mm|mL)", now.inner_text()))
    assert size == pytest.approx(math.dist(start, end) * PIXEL_MM, abs=PIXEL_MM)
    # There is no reference mask. A rounded mass is near the ball on its longest axial diameter, which
    # does not limit its height.
    assert 0.25 < volume / (math.pi / 6 * size**3 / 1000) < 1.2
    reader.page.wait_for_function("() => viewer.viewer.masks.every(each => each.mask)")
    reader.look(f"reading-room-{index}")
    reader.follow("HCC-007")
    return volume


def check_patient_page(coordinator):
    page = coordinator.page
    # 113.4 mm, then 114.5 mm: stable by both criteria.
    expect(page.locator(".calls tbody .chip")).to_have_text(["SD", "irSD"])
    expect(page.locator("#prediction .verdict")).to_have_count(3, timeout=180_000)
    expect(page.locator("#prediction")).to_contain_text("trained on simulated data")
    expect(page.locator("#prediction")).to_contain_text("this one is not among them")
    expect(page.locator("#facts")).to_contain_text("71 days censored")
    expect(page.locator(".lesions img")).to_have_count(2)
    expect(page.locator("#unfinished-jobs")).to_be_hidden(timeout=180_000)
    expect(page.locator(".tag.busy")).to_have_count(0)
    expect(page.locator("#failed-jobs")).to_be_hidden()
    expect(page.locator(".plot .scatterlayer .point")).to_have_count(2)
    coordinator.look("patient")


def check_comparison(statistician):
    page = statistician.page
    statistician.follow("Compare")
    expect(page.locator(".summary")).to_contain_text("Of 27 patients")
    expect(page.locator("#verdict")).to_contain_text("simulated patients")
    # For the model, RECIST 1.1 and irRECIST.
    for section in ("#matrices", "#survival-pfs"):
        expect(page.locator(f"{section} .js-plotly-plot")).to_have_count(3)
    statistician.inspect("compare")
    page.locator("[name=not_progressed]").select_option(label="Not progressed at the visit")
    expect(page.locator(".summary")).to_contain_text("Had progressed at the visit")
    expect(page.locator("tbody .chip", has_text=re.compile("^PD$"))).to_have_count(0)


def check_discrepancies(statistician):
    statistician.follow("Discrepancies")
    with statistician.page.expect_navigation():
        statistician.page.get_by_label("Cause").select_option("baseline instead of nadir")
    statistician.follow("SIM-")
    expect(statistician.page.locator("tr:target")).to_contain_text("above the nadir")
    expect(statistician.page.locator("tr:target .differs")).to_contain_text("recorded")


def check_export(statistician, demo, volumes):
    statistician.follow("Tokens")
    statistician.fill_in({"Token name": "Analysis"}, "Create token")
    token = statistician.page.locator(".secret").inner_text()
    statistician.look("tokens")
    statistician.follow("Export")
    statistician.look("export")

    def fetch(path):
        request = Request(f"{demo.url}/api/v1/{path}", headers={"Authorization": f"Bearer {token}"})
        with urlopen(request) as response:
            return response.read().decode()

    (trial,) = (each for each in json.loads(fetch("trials"))["items"] if "Immunotherapy" in each["name"])
    address = f"trials/{trial['id']}/predictions?model=2"
    (row,) = (row for row in json.loads(fetch(address))["items"] if row["patient"] == "HCC-007")
    assert (row["recist"], row["irrecist"], row["progression_free_6m"]) == ("SD", "irSD", None)
    assert (row["trained_on_simulated"], row["out_of_fold"], row["stale"]) == (True, False, False)
    inputs = statistician.page.request.get(f"{demo.url}/trials/{trial['id']}/models/2/inputs.csv").text()
    (own,) = (line for line in csv.DictReader(io.StringIO(inputs)) if line["patient"] == "HCC-007")
    (change,) = (float(value) for name, value in own.items() if name.endswith("volume_mm3"))
    assert change / 1000 == pytest.approx(volumes["Week 10"] - volumes["Baseline"], abs=0.1)
    lines = list(csv.DictReader(io.StringIO(fetch(f"{address}&format=csv"))))
    assert [float(line["score"]) for line in lines if line["patient"] == "HCC-007"] == [row["score"]]
    assert {line["simulated"] for line in lines} == {"true"}
    features = json.loads(fetch(f"trials/{trial['id']}/features?patient=HCC-007"))["items"]
    assert sum(each["patient"] == "HCC-007" for each in features) == 2 * (107 + 3 + 133)
