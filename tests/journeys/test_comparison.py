"""The liver paper's cohort, from its workbook to a verdict, a data cut and a locked model."""

import csv
import io
import re

import pandas as pd
from playwright.sync_api import expect

from tests.journeys.liver_model import check_model_page, import_liver_cohort, lock_model, train_liver_model
from tests.journeys.test_export import download
from tests.journeys.test_import import manager, server, table  # noqa: F401


def freeze(visitor, name):
    visitor.follow("Cuts")
    visitor.fill_in({"Name": name}, "Freeze")
    expect(visitor.page.get_by_role("link", name="Download all (ZIP)")).to_be_visible(timeout=120_000)


def fetched(visitor, link):
    return download(visitor, link).path().read_bytes()


def overall_survival(content, code):
    rows = csv.DictReader(io.StringIO(content.decode("utf-8-sig")))
    return next(float(row["os_days"]) for row in rows if row["patient"] == code)


def test_from_the_liver_cohort_to_a_verdict_and_a_cut(manager, shared_data):  # noqa: F811
    page, clinical = manager.page, pd.read_csv(shared_data / "hcc-tace-seg/clinical.csv", index_col="TCIA_ID")
    import_liver_cohort(manager, shared_data / "hcc-tace-seg")
    train_liver_model(manager)
    check_model_page(manager)
    model = page.url

    manager.follow("Compare")
    expect(page.locator("#verdict")).to_contain_text("is not shown to be better than RECIST 1.1")
    expect(page.locator("#landmark")).to_contain_text("When was the visit?")
    page.locator("[name=landmark_covariate]").select_option("Interval_FU")
    page.locator("[name=landmark_unit]").select_option("weeks")
    with page.expect_navigation():
        page.get_by_role("button", name="Use this covariate").click()
    manager.inspect("compare-liver")

    # The workbook itself says who was still free of progression after their follow-up scan.
    predicted = table(manager, "predictions?model=4")
    compared = clinical.loc[[row["patient"] for row in predicted if not row["left_out"]]]
    at_risk = compared[(compared["Interval_FU"] > 0) & (compared["TTP"] > compared["Interval_FU"] + 0.1)]
    events = at_risk["Censored_0_progressed_1"].sum()
    expect(page.locator("#survival-ttp")).to_contain_text(
        re.compile(rf"\b{len(at_risk)}\b.*\b{events} events")
    )
    assert manager.save_plot(
        "ROC curves, with the operating point of each set of criteria", "PNG"
    ).startswith(b"\x89PNG")

    discordant = page.locator("#patients tbody a.strong").first
    code = discordant.inner_text()
    discordant.click()
    expect(page.get_by_role("heading", level=1)).to_contain_text(code)
    manager.inspect("patient-liver")
    patient = page.url

    freeze(manager, "Trial meeting")
    manager.inspect("cut")
    cut, before = page.url, [fetched(manager, link) for link in ("patients as CSV", "Download all (ZIP)")]
    assert overall_survival(before[0], code) == round(7 * clinical.loc[code, "OS"], 2)

    page.goto(patient)
    manager.follow("Edit")
    manager.fill_in({"Recorded overall survival, in days": "4000", "Reason": "Site query"}, "Save")
    assert next(row for row in table(manager, "patients") if row["patient"] == code)["os_days"] == 4000
    page.goto(cut)
    assert [fetched(manager, link) for link in ("patients as CSV", "Download all (ZIP)")] == before

    freeze(manager, "After the query")
    assert overall_survival(fetched(manager, "patients as CSV"), code) == 4000
    manager.follow("Changes since cut 1")
    expect(page.locator(".cut-changes tr", has_text=code).first).to_contain_text("Site query")
    manager.inspect("cut-changes")

    page.goto(model)
    lock_model(manager)
