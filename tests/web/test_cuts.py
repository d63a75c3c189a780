import csv
import hashlib
import io
import json
from datetime import date
from decimal import Decimal
from pathlib import Path
from zipfile import ZipFile

import pytest
from django.core.exceptions import PermissionDenied
from django.core.files.base import ContentFile
from django.core.files.storage import default_storage

from analysis.errors import InputError
from tests.web.cast import day, run_jobs
from tests.web.importing import imported, worked
from trialweb.audit.models import AuditEntry
from trialweb.cuts import files
from trialweb.cuts.changes import Listing
from trialweb.cuts.manifest import Manifest
from trialweb.cuts.services import comparison_of, request_cut
from trialweb.exports import TABLES, Selection
from trialweb.exports.formats import FORMATS
from trialweb.imports.services import start_import
from trialweb.reads.services import Observation, clear_finding, record_finding
from trialweb.review.schedules import record_not_done
from trialweb.trials.models import CURRENT
from trialweb.trials.patients import change_timepoint
from trialweb.trials.services import change_settings

SIZES = {-7: 50, 56: 30, 112: 30, 168: 60}


def frozen(cast, cutoff=None, formats=("json", "csv")):
    """Most tests need only the formats that are quick to write."""
    cutoff = day(cutoff) if isinstance(cutoff, int) else cutoff
    with pytest.MonkeyPatch.context() as patch:
        for table in TABLES.values():
            patch.setattr(table, "formats", tuple(each for each in table.formats if each in formats))
        cut = worked(request_cut(cast.statistician, cast.trial, name="Interim", cutoff=cutoff))
    assert cut.state == "frozen", cut.job.message
    return cut


def stored(cut):
    tables = Manifest.read(cut.freeze.manifest).tables
    return {file.name: files.read(files.named(file.sha256)) for table in tables for file in table.files}


def rows(cut, name):
    return json.loads(stored(cut)[f"json/{name}.json"])


def changes(earlier, later, kind=""):
    comparison_of(earlier, later)
    run_jobs()
    return Listing(comparison_of(earlier, later).file, kind)[:]


def amend(cast, lesion, offset, size, reason):
    old = lesion.measurements.get(CURRENT, timepoint__date=day(offset))
    seen = Observation(size_mm=Decimal(size))
    record_finding(cast.reader, lesion, old.timepoint, seen, replaces=old.pk, reason=reason)


@pytest.fixture
def lesion(cast):
    return cast.typed(cast.patient(site="North"), SIZES)


@pytest.fixture
def get(client, cast):
    client.force_login(cast.statistician)
    return lambda path="", **query: client.get(f"/api/v1/trials/{cast.trial.pk}/cuts{path}", query)


def test_a_cut_without_a_cut_off_holds_every_table_as_it_is_exported(cast, lesion, monkeypatch):
    monkeypatch.setattr("trialweb.cuts.contents.ROWS_HELD", 10)
    cut = frozen(cast, formats=FORMATS)
    held, live = stored(cut), Selection.live(cast.statistician, cast.trial)
    for name, table in TABLES.items():
        assert held[f"csv/{name}.csv"] == FORMATS["csv"].encode(table.dataset(live)), name
    assert len(held) == sum(len(table.formats) for table in TABLES.values())


def test_every_table_is_that_of_a_trial_which_never_had_the_later_data(cast):
    patient = cast.patient(last_alive=day(100))
    lesion = cast.typed(patient, {-7: 50, 56: 30})
    then = stored(frozen(cast))
    for offset in (112, 168):
        cast.target(cast.timepoint(patient, offset), Observation(size_mm=Decimal(SIZES[offset])), lesion)
    cast.correct(patient, new_therapy=day(170), last_alive=day(190), death=day(200))
    cast.typed(cast.patient("P2", treatment_start=day(101)), {-7: 20})
    cut = frozen(cast, 100)
    now = stored(cut)
    assert [name for name in then if name.startswith("csv/") and then[name] != now[name]] == []
    assert Manifest.read(cut.freeze.manifest).not_started == ["P2"]


def test_a_cut_gives_the_same_bytes_after_an_amendment_and_says_what_changed(cast, lesion, get):
    first = frozen(cast)
    before = {path: get(path).getvalue() for path in ("/1/tables/measurements", "/1/archive")}
    amend(cast, lesion, 168, 31, "Transcription error")
    second = frozen(cast)
    assert before == {path: get(path).getvalue() for path in before}
    assert get("/2/tables/measurements").getvalue() != before["/1/tables/measurements"]
    amended, *consequences = changes(first, second)
    assert (amended.kind, amended.item, amended.before, amended.after, amended.why, amended.who) == (
        "amended", "T1 at Day 168 (reader (member))", "measured, 60 mm", "measured, 31 mm",
        "Transcription error", "reader",
    )  # fmt: skip
    assert first.freeze.at < amended.when < second.freeze.at
    found = {each.item: (each.before, each.after) for each in consequences}
    assert found["RECIST 1.1 at Day 168"] == ("PD", "PR")
    assert found["Progression-free survival"] == ("169 days, event", "169 days, censored")
    assert all("T1 at Day 168" in each.why for each in consequences)
    assert len(rows(second, "changes")) == get("/2/changes").json()["count"] == 1 + len(consequences)


def test_a_cut_keeps_the_scans_not_done_by_its_cut_off(cast):
    change_settings(cast.manager, cast.trial, scan_interval_days=42, reason="Protocol")
    record_not_done(cast.coordinator, cast.patient(), 42, reason="Ill")
    first_scans = [rows(frozen(cast, cutoff, ("json",)), "schedule")[0] for cutoff in (41, 42, None)]
    assert [each["reason"] for each in first_scans] == [None, "Ill", "Ill"]


def test_a_later_cut_off_brings_in_patients_visits_and_deaths(cast, lesion):
    cast.correct(lesion.read.patient, death=day(180))
    cast.patient("P2", treatment_start=day(150))
    first = frozen(cast, 120)
    cast.patient("P3")
    second = frozen(cast, 200)
    found = {(each.kind, each.patient, each.item): each for each in changes(first, second)}
    assert found["patient", "P2", "Patient"].why == "Started inside this cut-off."
    assert (found["patient", "P3", "Patient"].why, found["patient", "P3", "Patient"].who) == (
        "Added.",
        "coordinator",
    )
    assert found["visit", "P1", "Day 168"].why == "Newly inside the cut-off."
    assert found["cutoff", "P1", "Death"].after == str(day(180))
    assert found["endpoint", "P1", "Overall survival"].before == "121 days, censored"
    assert changes(first, second, "amended") == []


def test_each_kind_of_amendment_has_its_own_reason(cast, lesion):
    imported(cast, "subject,arm\nP1,A")
    first, patient = frozen(cast), lesion.read.patient
    cast.correct(patient, treatment_start=day(1), arm="A")
    source = imported(cast, "subject,arm\nP1,B")
    visit = patient.timepoints.get(name="Day 56")
    change_timepoint(
        cast.coordinator, visit, name=visit.name, date=day(57), study_day=None, reason="Misdated"
    )
    clear_finding(cast.reader, lesion.measurements.get(timepoint__date=day(168)), reason="Wrong scan")
    change_settings(cast.manager, cast.trial, scan_interval_days=56, reason="Amendment 2")
    why = {each.item: each.why for each in changes(first, frozen(cast)) if each.who}
    assert why == {
        "Arm": str(source),
        "Treatment start": "Site query",
        "Timepoint Day 56": "Misdated",
        "T1 at Day 168 (reader (member))": "Wrong scan",
        "Scan interval days": "Amendment 2",
    }


def test_a_later_scan_takes_its_mask_and_features_with_it(cast):
    lesion = cast.treated("P1").reads.get().lesions.get()
    first, early = frozen(cast), frozen(cast, 55)
    seen = [{each["timepoint"] for each in rows(cut, "features")} for cut in (first, early)]
    assert seen == [{"Baseline", "Day 56"}, {"Baseline"}]
    assert [each.why for each in changes(first, early, "visit")] == ["Outside this cut-off."]
    assert [name for name, content in stored(early).items() if b"Day 56" in content] == []
    amend(cast, lesion, 56, 31, "Typed instead")
    assert "Mask of T1 at Day 56 (reader (member))" in {each.item for each in changes(first, frozen(cast))}


def test_any_two_cuts_are_compared_by_a_job(cast, lesion, get, client):
    frozen(cast)
    for size, reason in ((40, "First query"), (41, "=Second query")):
        amend(cast, lesion, 168, size, reason)
        last = frozen(cast)
    page = f"{last.get_absolute_url()}changes/?since=1"
    assert (get("/3/changes", since=1).status_code, "is comparing" in client.get(page).text) == (202, True)
    run_jobs()
    (amended,) = get("/1/changes", since=3, kind="amended").json()["items"]
    assert (amended["before"], amended["why"]) == ("measured, 60 mm", "First query; =Second query")
    assert "First query; =Second query" in client.get(page).text
    (row,) = csv.DictReader(io.StringIO(get("/3/changes/file", kind="amended").getvalue().decode()))
    assert row["why"] == "'=Second query"
    assert [get(path).status_code for path in ("/1/changes", "/3/changes?since=3", "/4")] == [404, 400, 404]


def test_the_zip_holds_every_file_with_its_checksum_and_is_audited(cast, lesion, get):
    cut = frozen(cast)
    content = get("/1/archive").getvalue()
    archive = ZipFile(io.BytesIO(content))
    sums = dict(line.split("  ")[::-1] for line in archive.read("SHA256SUMS").decode().splitlines())
    assert sums == {
        name: hashlib.sha256(archive.read(name)).hexdigest() for name in [*stored(cut), "manifest.json"]
    }
    sha256 = hashlib.sha256(content).hexdigest()
    assert AuditEntry.objects.get(action="cut frozen").after["archive"] == sha256
    assert get("/1").json()["archive_sha256"] == sha256
    for row in (cut, cut.freeze):
        with pytest.raises(TypeError, match="never overwritten"):
            row.save()


def test_a_damaged_file_is_not_served(cast, lesion, get, client):
    cut = frozen(cast)
    assert "Download all" in client.get(cut.get_absolute_url()).text
    sha256 = get("/1/tables/patients")["ETag"].strip('"')
    Path(default_storage.path(files.named(sha256))).write_bytes(b"patient\nP9\n")
    answer = get("/1/tables/patients")
    assert (answer.status_code, "no longer matches its checksum" in answer.text) == (500, True)
    default_storage.delete(cut.freeze.manifest)
    assert "Restore it from a backup" in client.get(cut.get_absolute_url()).text


def test_a_member_limited_to_a_site_can_neither_make_nor_fetch_one(cast, lesion, get, client):
    cut, local = frozen(cast), cast.member("local", "statistician", "North")
    with pytest.raises(PermissionDenied):
        request_cut(local, cast.trial, name="Mine")
    client.force_login(local)
    paths = ("", "/1", "/1/manifest", "/1/archive", "/1/tables/patients", "/1/changes", "/1/changes/file")
    assert {get(path).status_code for path in paths} == {403}
    assert client.get(cut.get_absolute_url()).status_code == 403


def test_a_cut_off_that_cannot_be_applied_is_refused_with_the_cause(cast, lesion):
    with pytest.raises(InputError, match="in the future"):
        frozen(cast, date(2999, 1, 1))
    early = worked(request_cut(cast.statistician, cast.trial, name="Early", cutoff=day(-1)))
    assert (early.state, early.job.message) == ("failed", f"No patient had started by {day(-1)}.")
    imported(cast, "subject,os_days,os_event\nP2,300,1")
    with pytest.raises(InputError, match=r"1 of the 2 patients\. For P2, OS is a recorded duration"):
        frozen(cast, 100)
    assert frozen(cast).freeze.patients == 2


def test_the_page_freezes_a_cut(cast, lesion, client, get):
    asked = client.post(
        f"/trials/{cast.trial.pk}/cuts/", {"name": "<b>DMC</b>", "cutoff": day(100)}, follow=True
    )
    assert "Waiting for a worker" in asked.text
    assert "&lt;b&gt;DMC" in asked.text
    assert get("/1/archive").status_code == 404
    run_jobs()
    (listed,) = get().json()["items"]
    assert (listed["state"], listed["cutoff"], listed["patients"]) == ("frozen", str(day(100)), 1)


def test_the_cdisc_trial_at_a_cut_off(cast, shared_data):
    names = ("dm", "adsl", "tu_onco_recist", "tr_onco_recist", "rs_onco_recist")
    sources = {name: (shared_data / "cdisc-recist" / f"{name}.csv").read_text() for name in names}
    tables = [ContentFile(text.encode(), f"{name}.csv") for name, text in sources.items()]
    assert worked(start_import(cast.coordinator, cast.trial, tables, apply=True)).state == "applied"
    cutoff = "2012-12-25"
    cut = frozen(cast, date.fromisoformat(cutoff))
    adsl = {row["USUBJID"]: row for row in csv.DictReader(io.StringIO(sources["adsl"]))}
    started = {code: row for code, row in adsl.items() if row["TRTSDT"] and row["TRTSDT"] <= cutoff}
    alive = {code: min(row["LSTALVDT"], cutoff) for code, row in started.items()}
    assert {row["patient"]: row["last_alive"] for row in rows(cut, "patients")} == alive
    recorded = csv.DictReader(io.StringIO(sources["rs_onco_recist"]))
    expected = {
        (each["USUBJID"], each["RSDTC"], each["RSORRES"]) for each in recorded if each["RSDTC"] <= cutoff
    }
    calls = [each for each in rows(cut, "calls-all-reads") if each["criteria"] == "RECIST1.1"]
    assert {(each["patient"], each["date"], each["response"]) for each in calls} == expected
