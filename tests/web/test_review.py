"""Calls, endpoints and discrepancies on pages and in tables, against values worked out by hand."""

import csv
import io
import re
from decimal import Decimal
from html import unescape

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from analysis.errors import InputError
from analysis.response import CRITERIA, Status
from tests.web import tabled
from tests.web.cast import day, settle
from tests.web.test_pages import figures
from trialweb.audit.models import AuditEntry
from trialweb.exports import TABLES
from trialweb.reads.cases import load_case
from trialweb.reads.models import ImportedFeatures, Measurement, Read
from trialweb.reads.services import Observation, record_own_call
from trialweb.trials.models import CURRENT, Timepoint
from trialweb.trials.patients import add_timepoint, change_timepoint, set_covariates
from trialweb.trials.services import change_settings


@pytest.fixture
def url(cast, client):
    client.force_login(cast.manager)
    return lambda name, *arguments: reverse(name, args=[cast.trial.pk, *arguments])


@pytest.fixture
def table(client, url):
    def rows(name, *columns, **query):
        items = client.get(url("api:table", name), query).json()["items"]
        return [tuple(row[column] for column in columns) for row in items]

    return rows


def configure(cast, **settings):
    change_settings(cast.manager, cast.trial, reason="Amendment", **settings)


def resubmit(client, address, **changes):
    """Send a form back as it was shown, apart from these fields."""
    shown = client.get(address).context["form"]
    values = {field.name: "" if field.value() is None else field.value() for field in shown}
    return client.post(address, values | {"reason": "Amendment"} | changes)


def words(response):
    return " ".join(unescape(re.sub("<[^>]+>", " ", response.text)).split())


def test_a_protocol_choice_changes_the_calls_and_is_audited(client, cast, url, table):
    # 70.04 of 100 is 29.96% smaller, which is PR only once rounded.
    cast.typed(cast.patient(), {-5: 100, 56: 70.04})
    assert table("calls", "response") == [("SD",), ("irSD",)]
    assert resubmit(client, url("settings"), round_percent="True", criteria=["Choi"]).status_code == 302
    assert table("calls", "criteria", "response") == [("RECIST1.1", "PR"), ("Choi", "PR")]
    entry = AuditEntry.objects.get(action="settings changed")
    assert (entry.reason, entry.after["protocol_choices"]) == ("Amendment", {"round_percent": True})


def test_settings_sent_back_untouched_change_nothing(client, cast, url):
    configure(cast, protocol_choices={"pd_persists": False, "confirm_days": 21}, censoring_rules="ema")
    assert resubmit(client, url("settings")).status_code == 302
    assert AuditEntry.objects.filter(action="settings changed").count() == 1


@pytest.mark.parametrize(
    ("chosen", "message"),
    [
        ({"protocol_choices": {"landmark_days": 90}}, "cannot set landmark_days"),
        ({"protocol_choices": {"confirm_days": 0}}, "1 or more"),
        ({"censoring_rules": "strict"}, "Choose the censoring rules"),
        ({"criteria": ["WHO"]}, "no criteria named"),
    ],
)
def test_impossible_protocols_are_refused(cast, chosen, message):
    with pytest.raises(InputError, match=message):
        configure(cast, **chosen)


def test_each_rule_is_counted_with_its_patients(client, cast, url, table):
    cast.typed(cast.patient("EVENT"), {-5: 50, 56: 70})
    cast.typed(cast.patient("SWITCH", new_therapy=day(80)), {-5: 50, 56: 50, 112: 70})
    cast.typed(cast.patient("LATE"), {-5: 50, 56: 50, 200: 70})
    cast.typed(cast.patient("WELL"), {-5: 50, 56: 50, 190: 50})

    def pfs():
        rows = table("censoring", "criteria", "endpoint", "events", "censored", "rule", "events_censored")
        return [row[2:] for row in rows if row[:2] == ("RECIST1.1", "pfs")]

    assert pfs() == [(2, 2, "new therapy", 1)]
    # 144 days pass before LATE progresses, and two missed visits are 2 × 56 + 14 = 126.
    configure(cast, scan_interval_days=56)
    assert pfs() == [(1, 3, "new therapy", 1), (1, 3, "missed visits", 1)]
    page = client.get(url("endpoints"))
    assert "Progression-free survival 4 1 3 1 SWITCH 1 LATE" in words(page)
    assert page.context["by_criteria"][0]["landmark"] == [1, 1, 2]
    configure(cast, censoring_rules="ema")
    assert pfs() == [(3, 1, None, 0)]


def test_every_endpoint_has_its_days_and_source(cast, table):
    patient = cast.patient(death=day(300), recurrence=day(150))
    cast.typed(patient, {-5: 100, 56: 50, 112: 50, 168: 65})
    columns = [f"{name}_{part}" for name in ("pfs", "dor", "os", "rfs") for part in ("days", "visit")]
    assert table("endpoints", *columns)[0] == (169, "Day 168", 113, "Day 168", 301, None, 151, None)
    assert table("endpoints", "confirmed_best_response", "confirmed_best_response_visit")[0] == (
        "PR",
        "Day 56",
    )


def test_a_recorded_pfs_is_shown_beside_the_one_that_the_calls_give(client, cast, url):
    patient = cast.patient(pfs_days=91.31, pfs_event=True)
    cast.typed(patient, {-5: 50, 56: 70})
    page = words(client.get(patient.get_absolute_url()))
    assert "Progression-free survival 91.31 days event recorded" in page
    assert "PFS from the calls, not used 57 days event" in page


def test_time_after_the_early_visit_is_the_same_from_either_origin(cast):
    patient = cast.patient(randomisation=day(-4))
    cast.typed(patient, {-5: 50, 56: 50, 112: 70})
    configure(cast, protocol_choices={"origin": "randomisation"})
    case = load_case(patient)
    assert (case.pfs.days, case.end_day(case.pfs, "pfs")) == (117, 112)


def test_a_fragile_call_says_what_it_would_become(client, cast, url, table):
    patient = cast.patient()
    cast.typed(patient, {-5: 100, 56: 70, 112: 50})
    assert table("calls", "response", "fragile", "would_become")[::2] == [
        ("PR", True, "SD"),
        ("PR", False, None),
    ]
    assert "fragile: SD" in words(client.get(patient.get_absolute_url()))
    assert "would change 1 of 2 calls" in words(client.get(url("endpoints")))


@pytest.fixture
def site_calls(cast):
    """Sums 100, 50, 65 are PR then PD, which Site misses and Central does not."""
    patient = cast.patient(site="North")
    timepoints = tabled.visits(patient, [-3, 57, 113])
    tabled.read(patient, timepoints, "Central", lesions={"T1": [100, 50, 65]}, calls=["PR", "PD"])
    tabled.read(patient, timepoints, "Site", accepted=False, sums=[100, 50, 65], calls=["PR", "PR"])
    return patient


def test_discrepancies_cover_reads_that_are_not_accepted(client, url, table, site_calls):
    columns = ("reader", "timepoint", "recorded_response", "computed_response")
    assert table("discrepancies", *columns) == [("Site", "Visit 2", "PR", "PD")]
    assert "1 of 4 recorded calls differs" in words(client.get(url("discrepancies")))
    assert "None matches" in words(client.get(url("discrepancies"), {"reader": "Central"}))
    for reader, count in (("Site", 1), ("Central", 0)):
        page = client.get(url("discrepancies"), {"reader": reader})
        download = client.get(unescape(re.search(r'href="(/api/[^"]+)"', page.text)[1]))
        assert len(list(csv.DictReader(io.StringIO(download.text)))) == count


def test_another_sites_discrepancies_are_not_shown(client, cast, url, table, site_calls):
    cast.patient("P2", site="South")
    client.force_login(cast.member("south", "statistician", "South"))
    assert table("discrepancies") == []
    assert "Nothing to compare yet" in words(client.get(url("discrepancies")))


def test_an_account_and_an_imported_reader_of_one_name_stay_apart(cast, table):
    patient = cast.patient()
    cast.typed(patient, {-5: 100, 56: 50})
    timepoints = list(patient.timepoints.order_by("date"))
    record_own_call(cast.reader, timepoints[1], criteria="RECIST1.1", response="SD", reason="Ascites")
    tabled.read(patient, timepoints, "reader", accepted=False, lesions={"T1": [100, 130]}, calls=["SD"])
    assert table("discrepancies", "computed_response", "recorded_reason") == [("PD", None), ("PR", "Ascites")]


def test_all_reads_are_exported_only_on_request(table, site_calls):
    columns = ("reader", "accepted", "basis", "pfs_days")
    assert table("endpoints", *columns)[::2] == [("Central", True, "lesions", 113)]
    assert table("endpoints", *columns, all_reads=True)[2] == ("Site", False, "sums", 113)


def test_covariates_and_imported_features_are_exported_once(client, cast, table, site_calls):
    set_covariates(cast.coordinator, site_calls, {"age": 61.0, "stage": "IIIb"})
    ImportedFeatures.objects.create(patient=site_calls, values={"b": 2.0, "a": 1.0})
    ImportedFeatures.objects.create(
        patient=site_calls, timepoint=site_calls.timepoints.get(kind="baseline"), values={"a": 3.0}
    )
    assert table("covariates", "covariate", "number", "text") == [("age", 61, None), ("stage", None, "IIIb")]
    assert table("features", "timepoint", "feature", "value", all_reads=True) == [
        (None, "a", 1), (None, "b", 2), ("Screening", "a", 3),
    ]  # fmt: skip
    assert "3 imported feature values" in words(client.get(site_calls.get_absolute_url()))


DAYS = [-3, 57, 113]
SPLIT = {"T1": [100, None, None], "T1.1": [None, 30, 40], "T1.2": [None, 20, 25]}
MERGED = {"T1": [60, 30, None], "T2": [40, 20, None], "T1/T2": [None, None, 65]}
SHAPES = {
    "sums": (DAYS, {"sums": [100, 50, 65]}, 113),
    "calls": (DAYS, {"calls": ["PR", "PD"]}, 113),
    "undated": ([None] * 3, {"lesions": {"T1": [100, 50, 65]}}, None),
    "split": (DAYS, {"lesions": SPLIT}, 113),
    "merged": (DAYS, {"lesions": MERGED}, 113),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_every_page_and_table_serves_an_imported_patient(client, cast, url, table, shape):
    study_days, recorded, pfs_days = SHAPES[shape]
    configure(cast, criteria=list(CRITERIA))
    patient = cast.patient(treatment_start=None)
    timepoints = tabled.visits(patient, study_days)
    tabled.read(patient, timepoints, **recorded)
    settle()
    pages = [url(name) for name in ("patient-list", "endpoints", "discrepancies", "models", "compare")]
    pages += [url("reading-room", each.pk) for each in timepoints] + [
        url("api:table", name) for name in TABLES
    ]
    assert {client.get(address).status_code for address in pages} == {200}
    assert [call for name, call in table("calls", "criteria", "response") if name == "RECIST1.1"] == [
        "PR",
        "PD",
    ]
    assert table("patients", "reader", "pfs_days") == [("Imported", pfs_days)]
    plots = figures(client.get(patient.get_absolute_url()))
    totals = [trace["y"] for plot in plots for trace in plot["data"] if "for RECIST" in trace["name"]]
    assert totals == ([] if shape == "calls" else [[100, 50, 65]])


def test_reads_of_which_none_is_accepted_can_be_found(client, url, site_calls):
    Read.objects.update(accepted=False)
    assert "no read accepted" in words(client.get(url("patient-list")))
    assert "Central Site No read is accepted yet" in words(client.get(site_calls.get_absolute_url()))


def test_queries_do_not_grow_with_patients_or_readers(client, cast, url, site_calls):
    def counts():
        found = []
        # Its digest alone is derived with queries for each patient.
        client.get(url("api:table", "features"))
        tables = [
            url("api:table", name) + "?all_reads=true" * ("all_reads" in table.options.model_fields)
            for name, table in TABLES.items()
        ]
        for address in (url("endpoints"), url("discrepancies"), *tables):
            with CaptureQueriesContext(connection) as queries:
                assert client.get(address).status_code == 200
            found.append(len(queries))
        return found

    before = counts()
    for code in "ABC":
        patient = cast.patient(code, site=code)
        timepoints = tabled.visits(patient, [-3, 57])
        for name in "XYZ":
            tabled.read(
                patient, timepoints, name, accepted=name == "X", lesions={"T1": [50, 30]}, calls=["SD"]
            )
    assert counts() == before


def test_editing_keeps_imported_detail_until_it_is_corrected(client, cast, url):
    outcomes = {"death": day(200), "os_days": 200.88, "os_event": True, "residual_mm": Decimal("12.345")}
    patient = cast.patient(imputed=["death", "treatment_start"], **outcomes)
    assert resubmit(client, url("change-patient", patient.pk), death=day(199)).status_code == 302
    course = patient.courses.get(CURRENT)
    assert (course.imputed, course.os_days, course.residual_mm) == (
        ["treatment_start"],
        200.88,
        Decimal("12.345"),
    )


def test_an_undated_visit_keeps_its_place_when_renamed_and_the_next_goes_last(cast):
    patient = cast.patient()
    first = tabled.visits(patient, [None] * 3)[1]
    change_timepoint(cast.coordinator, first, name="Z", date=None, study_day=None, reason="Typo")
    add_timepoint(cast.coordinator, patient, name="A")
    assert [each.name for each in load_case(patient).timepoints] == ["Screening", "Z", "Visit 2", "A"]


def test_a_death_before_one_lesions_scan_is_refused(client, cast, url):
    patient = cast.patient()
    timepoints = tabled.visits(patient, [-3, 57])
    lesion = tabled.read(patient, timepoints, lesions={"T1": [50, None]}).lesions.get()
    Measurement.objects.create(lesion=lesion, timepoint=timepoints[1], status="absent", study_day=70)
    assert "death before the scan" in resubmit(client, url("change-patient", patient.pk), death=day(60)).text
    assert patient.courses.get(CURRENT).death is None


def test_a_scan_before_baseline_gives_growth_kinetics_and_no_call(client, cast, url, table):
    patient = cast.patient()
    lesion = cast.typed(patient, {-5: 50, 45: 70})
    client.post(
        url("add-timepoint", patient.pk), {"name": "Earlier", "kind": "pre-baseline", "date": day(-55)}
    )
    earlier = Timepoint.objects.get(name="Earlier")
    cast.target(earlier, Observation(size_mm=Decimal(45)), lesion)
    with pytest.raises(InputError, match="chosen at baseline"):
        cast.target(earlier, Observation(size_mm=Decimal(45)))
    assert set(table("calls", "timepoint")) == {("Day 45",)}
    # 5 mm in the 50 days before, and 20 mm in the 50 after: four times as fast.
    labels = {name: values for name, *values in table("labels", "label", "holds", "number")}
    assert labels["hyperprogression"] == [True, None]
    assert [None, 4] in labels.values()
    assert client.get(url("reading-room", earlier.pk)).status_code == 200


def test_a_typed_viable_diameter_and_density_reach_their_criteria(client, cast, url, table):
    patient = cast.patient()
    baseline, later = cast.timepoint(patient, -5), cast.timepoint(patient, 56)
    assert "viable_mm" not in client.get(url("reading-room", baseline.pk)).text
    configure(cast, criteria=["mRECIST", "Choi"])
    assert "viable_mm" in client.get(url("reading-room", baseline.pk)).text
    seen = {"status": "measured", "size_mm": 50}
    first = seen | {"lesion": "target", "organ": "Liver", "viable_mm": 40, "mean_hu": 100}
    client.post(url("save-finding", baseline.pk), first)
    again = seen | {"lesion": patient.reads.get().lesions.get().pk, "mean_hu": 85}
    assert (
        "from 0 to" in client.post(url("save-finding", later.pk), again | {"viable_mm": 51}).json()["error"]
    )
    gone = again | {"status": Status.ABSENT.value}
    assert "measured target" in client.post(url("save-finding", later.pk), gone).json()["error"]
    client.post(url("save-finding", later.pk), again | {"viable_mm": 0})
    assert table("calls", "criteria", "response") == [("RECIST1.1", "SD"), ("mRECIST", "CR"), ("Choi", "PR")]
