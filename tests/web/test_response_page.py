import json
import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse
from scipy.stats import CensoredData, binomtest, ecdf, logrank

from analysis.errors import InputError
from tests.web.cast import START, day
from tests.web.importing import imported
from tests.web.responding import ACTIVE, CONTROL, tables
from trialweb.dashboard.figures import response as figures
from trialweb.exports import TABLES, Selection
from trialweb.exports.response import ArmOptions


@pytest.fixture
def open_page(cast, client):
    def open_as(user=None, **query):
        client.force_login(user or cast.statistician)
        answer = client.get(reverse("response", args=[cast.trial.pk]), query)
        assert answer.status_code == 200
        return answer

    return open_as


@pytest.fixture
def filled(cast):
    imported(cast, *tables())


def rows(cast, name, options=None, **wanted):
    selection = Selection.live(cast.statistician, cast.trial).choosing(options or ArmOptions())
    return [row for row in TABLES[name].rows(selection) if wanted.items() <= row.items()]


def plotted(page, name):
    table = page.context[name]["csv"]
    return [dict(zip(table["columns"], row, strict=True)) for row in table["rows"]]


def codes(page):
    return [each.code for each in page.context["efficacy"].patients.values()]


def test_the_waterfall_stops_at_progression_and_new_therapy(filled, open_page):
    page = open_page()
    bars = plotted(page, "waterfall")
    assert [(row["Patient"], row["Best change from baseline (%)"], row["Best response"]) for row in bars] == [
        ("C1", 120, "PD"),
        ("A3", 30, "PD"),
        ("C2", -4, "SD"),
        ("A5", -12, "SD"),
        ("C5", -20, "SD"),
        ("A2", -30, "PR"),
        ("A1", -60, "PR"),
        ("C3", -60, "PD"),
        ("A4", -100, "CR"),
    ]
    assert [row["Patient"] for row in bars if row["New lesion"]] == ["C3"]
    assert "1 not shown: no follow-up has been read" in page.text
    assert "1 bar above +100% is cut off" in page.text
    # irRECIST looks past unconfirmed progression, and adds the new lesion to the sum.
    immune = plotted(open_page(criteria="irRECIST"), "waterfall")
    changes = {row["Patient"]: row["Best change from baseline (%)"] for row in immune}
    assert (changes["A3"], changes["C3"]) == (-50, -36)


def test_rates_count_every_patient_and_have_exact_limits(cast, filled):
    found = rows(cast, "response-rates", criteria="RECIST1.1")
    assert {(row["arm"], row["confirmed"], row["measure"]): (row["count"], row["n"]) for row in found} == {
        (arm, confirmed, measure): (count, 5 if arm else 10)
        for (confirmed, measure), counts in {
            (False, "response"): (3, 0, 3),
            (True, "response"): (2, 0, 2),
            (False, "disease_control"): (4, 2, 6),
            (True, "disease_control"): (4, 2, 6),
        }.items()
        for arm, count in zip((ACTIVE, CONTROL, None), counts, strict=True)
    }
    for row in found:
        limits = binomtest(row["count"], row["n"]).proportion_ci()
        assert (row["rate_low"], row["rate_high"]) == pytest.approx(limits)


def test_the_reference_arm_is_chosen(cast, filled, open_page):
    wanted = {"criteria": "RECIST1.1", "confirmed": False, "measure": "response"}
    found = rows(cast, "response-rates", ArmOptions(reference=CONTROL), **wanted)
    assert [row["difference"] for row in found] == [pytest.approx(0.6), None, None]
    assert found[0]["p_value"] == pytest.approx(2 * 10 / 120)
    assert "+60.0" in open_page(reference=CONTROL).text
    assert "−60.0" in open_page().text
    with pytest.raises(InputError, match="Placebo"):
        rows(cast, "response-rates", ArmOptions(reference="Placebo"))


def test_survival_by_arm_agrees_with_scipy(cast, filled):
    active, control = CensoredData([201, 301], right=[169, 169, 113]), CensoredData([81, 151, 131, 31, 261])
    found = rows(cast, "arm-survival", ArmOptions(reference=CONTROL), endpoint="os")
    assert [(row["events"], row["n"]) for row in found] == [(2, 5), (5, 5), (7, 10)]
    assert found[1]["median"] == 131
    assert found[0]["hazard_ratio"] < 1
    assert found[0]["log_rank_p"] == pytest.approx(logrank(active, control).pvalue)
    curve = rows(cast, "arm-curves", endpoint="os", arm=ACTIVE)
    assert [(row["days"], row["at_risk"], row["censored"]) for row in curve] == [
        (0, 5, 0),
        (113, 5, 1),
        (169, 4, 2),
        (201, 2, 0),
        (301, 1, 0),
    ]
    expected = ecdf(active).sf.evaluate([row["days"] for row in curve])
    assert [row["survival"] for row in curve] == pytest.approx(expected)


def test_spider_and_swimmer_place_visits_on_the_endpoints_days(cast, filled, open_page):
    page = open_page()
    spider = [tuple(row.values())[4:] for row in plotted(page, "spider") if row["Patient"] == "A2"]
    assert spider == [(57, -30, "PR"), (113, 20, "PD")]
    table = rows(cast, "spider", patient="A2", criteria="RECIST1.1")
    assert [(row["day"], row["change_percent"], row["response"]) for row in table] == spider
    lane = [tuple(row.values())[3:] for row in plotted(page, "swimmer") if row["Patient"] == "A2"]
    assert lane == [("PR", 57), ("PD", 113), ("PFS event", 113), ("Death", 201), ("End of follow-up", 201)]


def test_a_crowded_spider_is_a_sample_that_keeps_both_ends(filled, open_page, monkeypatch):
    monkeypatch.setattr(figures, "MOST_LINES", 3)
    page = open_page()
    assert {row["Patient"] for row in plotted(page, "spider")} == {"A4", "C5", "C1"}
    assert "a sample of 3 of 9 patients" in page.context["spider"]["layout"]["xaxis"]["title"]["text"]


def test_where_the_criteria_part_and_the_immune_patterns(cast, filled, open_page):
    page = open_page()
    parted = {row["patient"].code: (row["recist"], row["ir"]) for row in page.context["parting"]["rows"]}
    assert parted == {"A3": ("PD", "irPR"), "C3": ("PD", "irPR")}
    assert [[each[1] for each in pattern["listed"]] for pattern in page.context["patterns"]] == [
        ["A3"],
        ["C1"],
    ]
    (row,) = rows(cast, "immune-response", pseudoprogression=True)
    assert (row["recist_pfs_days"], row["irrecist_pfs_days"], row["first_parting"]) == (57, 169, "Week 16")


def test_the_filter_is_in_the_address(filled, open_page):
    assert codes(open_page(arm=CONTROL, site="North")) == ["C2", "C4"]
    assert codes(open_page(**{"where": ["age", "age"], "is": ["≥", "<"], "value": ["52", "54"]})) == [
        "A3",
        "A4",
    ]
    assert "No patient meets this filter" in open_page(arm="Other").text


@pytest.mark.parametrize(("relation", "value"), [("<", "old"), (">", "3"), ("<", "nan")])
def test_a_faulty_filter_shows_nobody_and_says_why(filled, open_page, relation, value):
    page = open_page(**{"where": "age", "is": relation, "value": value, "lanes": "x", "criteria": "?"})
    assert codes(page) == []
    assert "number" in page.context["subgroup"].problem


def test_a_sites_member_sees_only_that_site(cast, filled, open_page):
    page = open_page(cast.member("local", "statistician", "South"))
    assert codes(page) == ["A2", "A4", "C1", "C3", "C5"]
    assert "North" not in page.text


def test_only_those_who_may_export_are_offered_csv(cast, filled, open_page):
    assert open_page().text.count('data-save="csv"') == 5
    text = open_page(cast.monitor).text
    assert (text.count('data-save="csv"'), text.count('data-save="svg"')) == (0, 5)
    assert all(
        json.loads(each)["csv"] is None for each in re.findall(r'application/json">(.*?)</script>', text)
    )


def test_undated_calls_give_rates_with_a_warning_and_no_waterfall(cast, open_page):
    imported(cast, "patient,visit,criteria,response\nP1,Week 8,RECIST 1.1,PR\nP2,Week 8,RECIST 1.1,SD")
    page = open_page()
    assert "2 not shown: only calls are recorded" in page.text
    assert "disease control is understated" in page.text
    assert page.context["rates"][0][1] == [0, 1, 0, 0, 1]


def test_a_read_that_these_criteria_cannot_judge_is_not_passed_off_as_unread(cast, open_page):
    sums = ["patient,visit,date,criteria,sum_mm,response"]
    for code, call in (("P1", "PR"), ("P2", "PD")):
        sums += [f"{code},Baseline,{day(-7)},RECIST1.1,50,", f"{code},Week 8,{day(56)},RECIST1.1,30,{call}"]
    imported(cast, f"patient,treatment_start\nP1,{START}\nP2,{START}", "\n".join(sums))
    text = open_page(criteria="irRECIST").text
    assert ("reads of 1 patient hold only sums" in text, "no follow-up read" in text) == (True, False)
    assert "hold only sums" not in open_page().text


def test_a_swimmers_bar_runs_to_the_last_follow_up_though_nobody_has_died(cast, filled, open_page):
    cast.correct(cast.trial.patients.get(code="A1"), last_alive=day(400))
    lanes = plotted(open_page(**{"where": "age", "is": "<", "value": "51"}), "swimmer")
    assert (lanes[-1]["Event"], lanes[-1]["Days from treatment start"]) == ("End of follow-up", 401)


def test_recorded_endpoints_alone_give_curves_and_no_rates(cast, open_page):
    imported(cast, "patient,pfs_days,pfs_event\nP1,10,yes\nP2,20,yes\nP3,30,no")
    page = open_page()
    assert [(each.endpoint, each.pooled.median) for each, _ in page.context["survivals"]] == [("pfs", 20)]
    assert rows(cast, "response-rates") == []
    assert "there are no response rates" in page.text


def test_an_empty_trial_says_what_to_do(open_page):
    assert "Add patients" in open_page().text


def test_queries_do_not_grow_with_patients(cast, open_page):
    def queries():
        open_page()
        with CaptureQueriesContext(connection) as captured:
            open_page()
        return len(captured)

    cast.typed(cast.patient("First"), {-7: 40, 56: 20})
    few = queries()
    imported(cast, *tables())
    assert queries() == few
