"""One patient through two disagreeing readers, an adjudication, an amendment and a query."""

import re

import pytest
from playwright.sync_api import expect

from tests.server import run_command, running

PASSWORD = "a long enough phrase"
TRIAL = "Liver central review"
START = "2024-01-01"
# Treatment starts on day 1, so week 18 is day 127.
VISITS = {"Baseline": "2023-12-28", "Week 9": "2024-03-04", "Week 18": "2024-05-06"}
# One target's size in mm, and the RECIST 1.1 call as worked by hand.
READS = {
    # 19% below baseline, then 14% above the nadir.
    "first-reader": [(62, None), (50, "SD"), (57, "SD")],
    # 20% below baseline, then 23% and 11 mm above the nadir.
    "second-reader": [(60, None), (48, "SD"), (59, "PD")],
}
# 26% below baseline, and so still SD. Week 18's 57 mm is then 24% and 11 mm above the nadir.
AMENDED_MM = 46


@pytest.fixture
def server(browser, tmp_path):
    with running(tmp_path, "serve") as started:
        yield started


def test_a_patient_goes_through_a_central_review(server, visit):
    manager = visit(re.search(r"\S+/accounts/first/\S+", server.output)[0])
    make_account(manager, "manager", "Create account")
    set_up(manager)
    first, second = (invite(manager, visit, name, {"Role": "Reader"}) for name in READS)
    adjudicator = invite(manager, visit, "third-person", {"Role": "Adjudicator"})
    site = invite(manager, visit, "north-site", {"Role": "Site user", "Site": "North"})
    assign(manager)

    read(first, READS["first-reader"])
    read(second, READS["second-reader"])
    assert pfs(manager, server) == (127, False)
    adjudicate(adjudicator)
    assert pfs(manager, server) == (127, True)
    manager.follow("Endpoints")
    counts = manager.page.locator("tbody tr", has_text="Progression-free survival").first.locator("td")
    # Patients, events and those censored: P-02 is unread.
    expect(counts).to_have_text(["Progression-free survival", "2", "1", "1", "0"])
    manager.look("central-endpoints")

    amend(first)
    query(manager, site)
    check_audit(manager, server)
    assert "Traceback" not in server.output


def make_account(visitor, username, button):
    visitor.fill_in({"Username": username, "Password": PASSWORD, "Password confirmation": PASSWORD}, button)


def set_up(manager):
    manager.follow("New trial")
    manager.fill_in({"Name": TRIAL, "Central review": "On", "Readers per patient": "Two"})
    manager.look("central-new-trial")
    manager.fill_in({}, "Create trial")
    for code, visits in (("P-01", VISITS), ("P-02", {"Baseline": VISITS["Baseline"]})):
        manager.follow("Patients")
        manager.follow("Add patient")
        manager.fill_in({"Patient code": code, "Site": "North", "Treatment start": START}, "Add patient")
        for name, date in visits.items():
            manager.add_timepoint(name, date)
    manager.follow("Members")


def invite(manager, visit, username, place):
    form = manager.page.locator("form", has=manager.page.get_by_role("button", name="Add or invite"))
    for label, choice in place.items():
        form.get_by_label(label, exact=True).select_option(label=choice)
    manager.fill_in({}, "Add or invite")
    member = visit(manager.page.locator(".secret").inner_text())
    make_account(member, username, "Join the trial")
    return member


def assign(manager):
    manager.follow("Assignments")
    seats = {"First reader": "first-reader", "Second reader": "second-reader", "Adjudicator": "third-person"}
    for seat, username in seats.items():
        manager.page.locator("[name=seat]").select_option(label=seat)
        manager.page.get_by_role("checkbox", name=username).check()
        manager.fill_in({}, "Assign all 2 listed")
    for code in ("P-01", "P-02"):
        row = manager.page.locator("tbody tr", has_text=code)
        expect(row.locator("td")).to_have_text(["", code, "North", *seats.values()])
    manager.inspect("central-assignments")


def take_up(visitor, action):
    """P-01's item on the home page."""
    visitor.follow("Home")
    visitor.page.locator("#work tr", has_text="P-01").get_by_role("link", name=action).click()
    visitor.page.wait_for_load_state()


def read(reader, findings):
    page, names = reader.page, list(VISITS)
    take_up(reader, "Read")
    for index, (size, call) in enumerate(findings):
        for hidden in (*names[index + 1 :], "North"):
            expect(page.locator("body")).not_to_contain_text(hidden)
        expect(page.locator(".lesion-card")).to_have_count(min(index, 1))
        reader.fill_in(({} if index else {"Organ": "Liver"}) | {"Size (mm)": str(size)}, "Save finding")
        expect(reader.lesion("T1")).to_contain_text(f"{size} mm")
        if call == "PD":
            reader.look("central-room")
        reader.follow("Review and sign")
        if call == "PD":
            reader.fill_in({"Your password": "not the password"}, "Sign Week 18")
            expect(reader.error).to_contain_text("nothing was signed")
            reader.inspect("central-signing")
        sign(reader, names[index], call)
        if index + 1 < len(names):
            reader.follow(f"Go on to {names[index + 1]}")


def sign(reader, name, call, version=1):
    if call:
        expect(reader.page.locator(".call .chip").first).to_have_text(call)
    reader.fill_in({"Your password": PASSWORD}, f"Sign {name}")
    expect(reader.page.get_by_text(f"Signed {name}, version {version}.")).to_be_visible()


def pfs(manager, server):
    rows = manager.page.request.get(f"{server.url}/api/v1/trials/1/endpoints").json()["items"]
    (row,) = (each for each in rows if (each["patient"], each["criteria"]) == ("P-01", "RECIST1.1"))
    return row["pfs_days"], row["pfs_event"]


def adjudicate(adjudicator):
    page = adjudicator.page
    take_up(adjudicator, "Decide")
    assert not any(name in page.content() for name in READS)
    adjudicator.inspect("central-adjudication")
    calls = page.locator("tr.parting .chip").all_inner_texts()
    assert sorted(calls) == ["PD", "SD"]
    page.get_by_role("radio", name=("Read A", "Read B")[calls.index("PD")]).check()
    page.locator("[name=reason]").fill("It takes in the whole of the lesion at week 18.")
    page.locator("[name=password]").fill(PASSWORD)
    adjudicator.fill_in({}, "Sign my choice")
    adjudicator.look("central-decided")
    adjudicator.follow("Home")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()


def amend(reader):
    reader.follow("Patients")
    reader.follow("P-01")
    reader.look("central-own-read")
    reader.timepoint("Week 9").get_by_role("link", name="Open").click()
    reader.follow("Amend")
    reader.fill_in({"Reason": "A vessel was included."}, "Open amendment")
    retyped = {"Lesion": "T1, liver (replace)", "Size (mm)": str(AMENDED_MM), "Reason": "Without the vessel"}
    reader.fill_in(retyped, "Save finding")
    expect(reader.lesion("T1")).to_contain_text(f"{AMENDED_MM} mm")
    reader.follow("Review and sign")
    sign(reader, "Week 9", "SD", version=2)
    reader.follow("Home")
    expect(reader.page.locator("#work tr", has_text="To sign again")).to_contain_text("Week 18")
    reader.look("central-reader-home")
    take_up(reader, "Review")
    reader.follow("Review and sign")
    reader.look("central-sign-again")
    sign(reader, "Week 18", "PD", version=2)


def query(manager, site):
    manager.follow("Patients")
    manager.follow("P-01")
    expect(manager.page.locator("#facts")).to_contain_text("127 days")
    manager.inspect("central-patient")
    manager.timepoint("Week 9").get_by_role("link", name="Query").click()
    manager.fill_in({"Question": "Was this scan made on 4 March?"}, "Raise query")
    take_up(site, "Answer")
    site.page.locator("details[open] textarea").fill("Yes, as the scanner's log shows.")
    site.page.locator("button[value=answer]").click()
    take_up(manager, "Review")
    expect(manager.page.locator(".thread")).to_contain_text("as the scanner's log shows")
    manager.inspect("central-query")
    manager.page.locator("button[value=close]").click()
    manager.follow("Home")
    expect(manager.page.locator("#work tr", has_text="P-01")).to_have_count(0)


def check_audit(manager, server):
    manager.follow("Audit")
    for action in ("adjudication decided", "amendment opened", "visit signed", "query closed"):
        expect(manager.page.locator("tbody").first).to_contain_text(re.compile(action, re.IGNORECASE))
    manager.inspect("central-audit")
    verified = run_command(server.data_dir, "verify")
    assert verified.returncode == 0, verified.stdout + verified.stderr
