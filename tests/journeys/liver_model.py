"""From the liver paper's imported features to a locked model and its report."""

import re

from playwright.sync_api import expect

from tests.journeys.test_import import answer, apply, upload


def import_liver_cohort(visitor, folder):
    upload(visitor, folder / "HCC-TACE-Seg_clinical_data-V2.xlsx", folder / "features.csv.gz")
    answer(visitor, 'Is "TTP"', "Weeks")
    answer(visitor, 'Is "OS"', "Weeks")
    answer(visitor, "millimetres or centimetres", "Millimetres")
    answer(visitor, "What do they stand for", "1 CR, 2 PR, 3 SD, 4 PD, 5 NE")
    apply(visitor)


def train_liver_model(manager):
    page = manager.page
    manager.follow("Models")
    manager.follow("New model")
    page.get_by_label("Recipe").select_option("boruta-forest")
    expect(page.get_by_label("Outcome")).to_have_value("tace-susceptible")
    page.get_by_label("Recipe").select_option("auto")
    expect(page.locator("[name=filled_for]")).to_have_value("auto")
    page.get_by_label("Only these columns").fill("Mass_*, Liver_*")
    page.get_by_label("BCLC", exact=True).check()
    expect(page).to_have_url(re.compile("covariates=BCLC"))
    expect(page.locator("body")).not_to_have_class(re.compile("previewing"))
    expect(page.locator("#preview")).to_contain_text("105 patients, 64 to judge on")
    manager.look("new-model")

    manager.fill_in({}, "Train")
    expect(page.locator("#state .tag")).to_have_text("current", timeout=120_000)


def check_model_page(manager):
    page = manager.page
    expect(page.locator("#evaluation")).to_contain_text("AUC of the covariates alone")
    expect(page.locator("#cohort")).to_contain_text("No features have been imported")
    expect(page.locator(".choices")).to_contain_text("Mass_*, Liver_*")
    expect(page.locator("#survival .main-svg").first).to_be_visible()
    page.locator(".why summary").first.click()
    expect(page.locator(".effects").first).to_be_visible()
    manager.inspect("model")


def lock_model(manager):
    page = manager.page
    expect(page.locator("#state .tag")).to_have_text("current", timeout=120_000)
    page.get_by_role("link", name="Lock", exact=True).click()
    manager.fill_in({}, "Lock for good")
    expect(page.locator("#validation")).to_contain_text("Too few patients")
    manager.follow("Report")
    expect(page.locator(".checklist").first).to_contain_text("Locked on")
    manager.look("model-report")
    manager.follow("Models")
    expect(page.locator("#locked")).to_contain_text("auto")
    manager.look("models")
