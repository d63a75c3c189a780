import csv
import hashlib
import io
import json
import re
from copy import deepcopy
from datetime import date
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import resolve
from django.utils import timezone
from pyarrow import parquet
from python_calamine import CalamineWorkbook
from sklearn import metrics
from statsmodels.duration.survfunc import SurvfuncRight, survdiff
from statsmodels.stats.contingency_tables import mcnemar

from analysis.errors import InputError
from tests.web.cast import day, settle, trained_cast
from tests.web.importing import imported
from trialweb.api.models import Token
from trialweb.api.services import create_token, revoke_token
from trialweb.audit.models import AuditEntry
from trialweb.exports import GROUPS, TABLES, Selection, archive
from trialweb.exports.table import Table
from trialweb.reads.services import record_own_call
from trialweb.trials.patients import set_covariates
from trialweb.trials.services import add_member, change_member, remove_member

every_table = pytest.mark.parametrize("name", TABLES)


@pytest.fixture(scope="module")
def shared_cast(django_db_setup, django_db_blocker):
    with trained_cast(django_db_blocker) as cast:
        cast.token = create_token(cast.statistician, cast.trial, name="Analysis", days=30)
        for patient in cast.trial.patients.all():
            set_covariates(
                cast.coordinator,
                patient,
                {"age": 50.0 + int(patient.code[1:]), "sex": "FM"[patient.code > "C09"]},
            )
            early = patient.timepoints.get(name="Day 56")
            early.recordings.create(
                scanner="Sonix", setting="Breast", file="a.npy", shape=[1], acquisition={}
            )
            record_own_call(cast.reader, early, criteria="RECIST1.1", response="NE", reason="Motion")
        settle()
        yield cast


@pytest.fixture
def cast(shared_cast):
    return deepcopy(shared_cast)


@pytest.fixture
def get(cast, client):
    def get(name, token=cast.token, trial=cast.trial, **query):
        path = f"/api/v1/trials/{trial.pk}/{name}".rstrip("/")
        return client.get(path, query, headers={"Authorization": f"Bearer {token}"})

    return get


def items(response):
    assert response.status_code == 200
    return response.json()["items"]


def csv_rows(response):
    return list(csv.DictReader(io.StringIO(response.content.decode(), newline="")))


def test_a_token_is_kept_only_as_a_hash(cast):
    assert Token.objects.get().digest == hashlib.sha256(cast.token.encode()).hexdigest()
    assert cast.token not in f"{list(Token.objects.values())} {list(AuditEntry.objects.values())}"


def test_a_token_cannot_last_for_years(cast):
    with pytest.raises(InputError, match="1 to 365 days"):
        create_token(cast.statistician, cast.trial, name="For ever", days=366)


def leave_and_rejoin(cast):
    remove_member(cast.manager, cast.statistician.memberships.get())
    add_member(cast.manager, cast.trial, cast.statistician, role="statistician")


def deactivate(cast):
    cast.statistician.is_active = False
    cast.statistician.save()


ENDINGS = {
    "expired": (lambda cast: Token.objects.update(expires_at=timezone.now()), 401),
    "revoked": (lambda cast: revoke_token(cast.statistician, Token.objects.get()), 401),
    "removed": (lambda cast: remove_member(cast.manager, cast.statistician.memberships.get()), 401),
    "rejoined": (leave_and_rejoin, 401),
    "deactivated": (deactivate, 401),
    "new role": (
        lambda cast: change_member(
            cast.manager, cast.statistician.memberships.get(), role="reader", site=None
        ),
        403,
    ),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_token_stops_working(cast, get, ending):
    end, status = ENDINGS[ending]
    assert get("").status_code == 200
    end(cast)
    assert [get(name).status_code for name in ("", "patients")] == [status, status]


def test_a_missing_or_wrong_token_gets_401_and_no_redirect(client, get):
    for response in (client.get("/api/v1/trials"), get("patients", token="wrong")):
        assert (response.status_code, response["WWW-Authenticate"]) == (401, "Bearer")


def test_a_token_opens_only_its_own_trial(cast, client, get):
    add_member(cast.outsider, cast.other_trial, cast.statistician, role="statistician")
    assert get("patients", trial=cast.other_trial).status_code == 404
    listed = client.get("/api/v1/trials", headers={"Authorization": f"Bearer {cast.token}"})
    assert items(listed) == [{"id": cast.trial.pk, "name": "Trial one", "simulated": True}]


def test_a_browser_exports_by_role_and_a_superuser_outsider_finds_nothing(cast, client):
    expected = {"manager": 200, "coordinator": 200, "reader": 403, "monitor": 403, "outsider": 404}
    for role, status in expected.items():
        client.force_login(getattr(cast, role))
        assert client.get(f"/api/v1/trials/{cast.trial.pk}/patients").status_code == status


def test_a_site_member_gets_only_that_sites_patients(cast, get):
    token = create_token(cast.member("northerner", "statistician", "North"), cast.trial, name="R", days=1)
    north = {f"C{n:02}" for n in range(0, 26, 2)}
    for name in (name for name, table in TABLES.items() if "patient" in table.columns):
        codes = {row["patient"] for row in items(get(name, token))}
        may_lack = isinstance(TABLES[name], Table) or TABLES[name] in GROUPS["Central review"]
        assert codes <= north and (codes == north or may_lack), name
    assert not items(get("measurements", token, site="South")) + items(get("features", token, patient="C01"))
    with ZipFile(io.BytesIO(get("export.zip", token).getvalue())) as everything:
        assert not any(re.search(rb"C01|South", everything.read(name)) for name in everything.namelist())
    assert {row["n"] for row in items(get("accuracy", token))} == {12}


def test_bad_requests_say_what_is_wrong(get):
    expected = [
        (get("tumours"), 404, "Choose from patients"),
        (get("roc", model=99), 404, "no model with that number"),
        (get("roc", format="xml"), 400, "Choose from json, csv"),
        (get("calls", format="xpt"), 400, "not given in that format"),
        (get("calls", respnse="PD"), 400, "no filter “respnse”"),
        (get("calls", model=1), 400, "no filter “model”"),
        (get("calls", columns="patient,size"), 400, "no column “size”"),
        (get("calls", study_day="soon"), 400, "study_day: Input should be a valid integer"),
        (get("calls", limit=0), 400, "limit: Input should be greater"),
        (get("calls", limit=[1, 2]), 400, "Give limit only once"),
        (get("calls", where="height<2"), 400, "No patient has a covariate “height”"),
        (get("calls", where="age>60"), 400, "NAME>=NUMBER"),
        (get("calls", where="age<old"), 400, "only a number"),
        (get("calls", where=["age", "sex"], value=1, **{"is": "="}), 400, "needs one `is`"),
        (get("export.zip", site="North"), 400, "takes only format"),
    ]
    for response, status, message in expected:
        assert response.status_code == status
        assert message in str(response.json()["detail"])


@every_table
def test_json_and_csv_hold_the_described_columns_and_the_same_values(get, name):
    described = next(each for each in get("").json()["tables"] if each["name"] == name)
    rows, download = items(get(name, limit=10_000)), get(name, format="csv")
    # Nobody in this trial is left out of a comparison, and no model reads ultrasound.
    assert rows or name in (
        "left-out",
        "schedule",
        "queries",
        "signatures",
        "mask-agreement",
        "adjudications",
        "reader-agreement",
        "site-discordance",
        "reader-workload",
        "weekly-accuracy",
        "weekly-survival",
        "second-scanner",
    )
    for row, cells in zip(rows, csv_rows(download), strict=True):
        assert list(row) == list(cells) == list(described["columns"])
        for column, value in row.items():
            if isinstance(value, float):
                assert float(cells[column]) == value
            else:
                spelled = str(value).lower() if isinstance(value, bool) else str(value)
                assert cells[column] == ("" if value is None else spelled)
        assert row["simulated"] is True if "simulated" in row else row["STUDYID"].startswith("SIMULATED")
    assert f"trial-one-{name}-simulated.csv" in download["Content-Disposition"]
    assert "no-store" in download["Cache-Control"]


@pytest.mark.parametrize("name", [name for name in TABLES if name != "dictionary"])
def test_an_empty_real_trial_exports_its_header_without_a_simulated_mark(cast, get, name):
    token = create_token(cast.outsider, cast.other_trial, name="R", days=1)
    download = get(name, token, cast.other_trial, format="csv")
    assert download.content.decode().splitlines() == [",".join(TABLES[name].columns)]
    assert "simulated" not in download["Content-Disposition"]


def test_one_patients_rows_are_as_worked_out_by_hand(cast, get):
    def first_of(name, **expected):
        row = next(row for row in items(get(name)) if row["patient"] == "C12")
        assert {column: row[column] for column in expected} == expected

    cast.correct(cast.trial.patients.get(code="C12"), death=day(300))
    first_of("patients", site="North", death="2024-12-26", pfs_days=109, pfs_event=True, os_days=301)
    first_of("measurements", date="2024-02-23", study_day=-7, lesion="T1", size_mm=40, volume_mm3=20_000)
    first_of("calls", study_day=57, response="PR", sum_mm=18, nadir_mm=40, change_from_baseline_percent=-55)
    first_of("endpoints", best_response="PR", confirmed_best_response="SD", pfs_recorded=False)
    first_of("features", timepoint="Baseline", feature="mean_hu", value=60)
    first_of("predictions", recist="PR", irrecist="irPR", size_change_percent=-55, progression_free_6m=False)
    first_of("predictions", pfs_days_after_visit=52, stale=True, trained_on_simulated=True)


def test_a_recorded_pfs_is_labelled_as_such(cast, get):
    cast.patient("A1", pfs_days=200, pfs_event=False)
    row = items(get("patients"))[0]
    assert (row["pfs_days"], row["pfs_source"], row["progression_free_6m"]) == (200, "recorded", True)
    assert [row["pfs_recorded"] for row in items(get("endpoints"))[:2]] == [True, False]


def test_text_that_looks_like_a_formula_stays_text(cast, get):
    typed = {"patient": "=1+1", "site": "@SUM(A1)", "arm": '+A,"B"\nC'}
    cast.patient(typed["patient"], site=typed["site"], arm=typed["arm"])
    assert any(typed.items() <= row.items() for row in items(get("patients")))
    guarded = {column: f"'{text}" for column, text in typed.items()}
    assert any(guarded.items() <= row.items() for row in csv_rows(get("patients", format="csv")))


def test_queries_do_not_grow_with_patients(cast, get):
    def counts():
        found = {}
        for name in TABLES:
            get(name, limit=1)
            with CaptureQueriesContext(connection) as queries:
                items(get(name))
            found[name] = len(queries)
        return found

    before = counts()
    for number in range(3):
        cast.treated(f"P{number}", later={200: 30}, site=f"Site {number}")
    settle()
    assert counts() == before


@pytest.mark.parametrize(("stable", "not_progressed"), [(False, False), (True, False), (False, True)])
def test_accuracy_and_roc_agree_with_other_libraries_on_the_exported_rows(get, stable, not_progressed):
    query = {"model": 1, "stable_is_benefit": stable, "not_progressed": not_progressed}
    rows = pd.DataFrame(items(get("predictions", **query))).dropna(subset="progression_free_6m")
    labels = rows.progression_free_6m.astype(bool)
    assert len(rows) == (20 if not_progressed else 23)
    benefit = ["CR", "PR", "SD"] if stable else ["CR", "PR"]
    calls = {
        "Model": rows.predicted_better,
        "RECIST 1.1": rows.recist.isin(benefit),
        "irRECIST": rows.irrecist.str.removeprefix("ir").isin(benefit),
    }
    accuracy = {row["method"]: row for row in items(get("accuracy", **query))}
    assert accuracy["RECIST 1.1"]["tp"] == (12 if stable else 7)
    for method, called in calls.items():
        row = accuracy[method]
        assert [[row["tn"], row["fp"]], [row["fn"], row["tp"]]] == metrics.confusion_matrix(
            labels, called
        ).tolist()
        assert row["kappa"] == pytest.approx(metrics.cohen_kappa_score(labels, called))
        paired = metrics.confusion_matrix(calls["Model"] == labels, called == labels)
        assert row["mcnemar_p"] == (None if method == "Model" else pytest.approx(mcnemar(paired).pvalue))
    curves = pd.DataFrame(items(get("roc", **query))).groupby("method")
    for method, scores in {"Model": rows.score, "Size change": -rows.size_change_percent}.items():
        curve = curves.get_group(method)
        false_rates, true_rates, _ = metrics.roc_curve(labels, scores, drop_intermediate=False)
        assert curve.auc.iloc[0] == pytest.approx(metrics.roc_auc_score(labels, scores))
        np.testing.assert_allclose([curve.false_positive_rate, curve.sensitivity], [false_rates, true_rates])


@pytest.mark.parametrize("method", ["Model", "RECIST 1.1"])
def test_survival_agrees_with_statsmodels_from_the_early_visit(get, method):
    rows = pd.DataFrame(items(get("predictions", model=1))).query("pfs_days > study_day")
    days, events = (rows.pfs_days - rows.study_day).to_numpy(), rows.pfs_event.to_numpy(int)
    predicted = rows.predicted.to_numpy(str)
    groups = predicted if method == "Model" else rows.recist.to_numpy(str)
    steps = pd.DataFrame(items(get("survival", model=1))).query("method == @method and endpoint == 'pfs'")
    assert set(steps.group) == set(groups)
    assert steps.log_rank_p.iloc[0] == pytest.approx(survdiff(days, events, groups)[1])
    for group, curve in steps.groupby("group"):
        expected = SurvfuncRight(days[groups == group], events[groups == group])
        drops = curve.set_index("days").loc[expected.surv_times]
        np.testing.assert_allclose([drops.survival, drops.at_risk], [expected.surv_prob, expected.n_risk])


@pytest.mark.parametrize("name", ["measurements", "features", "censoring"])
def test_following_next_gives_every_row_once(cast, client, get, name, monkeypatch):
    monkeypatch.setattr("trialweb.exports.features.SETS_AT_ONCE", 3)
    whole, page, rows = items(get(name)), get(name, limit=7).json(), []
    while True:
        assert page["count"] == len(whole) and 0 < len(page["items"]) <= 7
        rows += page["items"]
        if not page["next"]:
            break
        page = client.get(page["next"], headers={"Authorization": f"Bearer {cast.token}"}).json()
    assert rows == whole and len(whole) > 7
    assert items(get(name, offset=len(whole))) == []


def test_json_is_paged_unless_asked_and_a_file_is_whole(get, monkeypatch):
    monkeypatch.setattr("trialweb.exports.query.JSON_ROWS", 10)
    monkeypatch.setattr("trialweb.exports.query.MOST_JSON_ROWS", 20)
    assert [len(items(get("patients", **query))) for query in ({}, {"limit": 99})] == [10, 20]
    assert "offset=20" in get("patients", limit=99).json()["next"]
    assert len(csv_rows(get("patients", format="csv"))) == 26
    part = get("patients", format="csv", offset=3, limit=2, columns="site,patient")
    assert part.content.decode().splitlines() == ["site,patient", '"South","C03"', '"North","C04"']
    assert part["X-Total-Count"] == "26"


@pytest.mark.parametrize(
    ("name", "query", "keep"),
    [
        ("calls", {"response": ["PD", "PR"], "reader": ""}, "response in ['PD', 'PR']"),
        ("calls", {"fragile": "true", "criteria": "RECIST1.1"}, "fragile and criteria == 'RECIST1.1'"),
        ("measurements", {"date": "2024-02-23", "size_mm": 40}, "study_day == -7"),
        ("features", {"feature": "mean_hu", "study_day": 57}, "feature == 'mean_hu' and study_day == 57"),
        ("features", {"value": 60, "feature_set": "volume-density"}, "value == 60"),
        ("features", {"patient": ["C03", "C20"]}, "patient in ['C03', 'C20']"),
        ("labels", {"where": ["age>=55", "age<58"], "site": "South"}, "patient in ['C05', 'C07']"),
        ("endpoints", {"where": "sex=f"}, "patient < 'C10'"),
        ("patients", {"where": "age", "is": "=", "value": "52.0", "arm": ""}, "patient == 'C02'"),
    ],
)
def test_a_filter_keeps_the_rows_that_pandas_does(get, name, query, keep):
    whole = items(get(name))
    expected = [whole[each] for each in pd.DataFrame(whole).query(keep).index]
    assert items(get(name, **query)) == expected and 0 < len(expected) < len(whole)
    page = get(name, offset=1, limit=2, **query).json()
    assert (page["count"], page["items"]) == (len(expected), expected[1:3])


def test_a_summary_is_worked_out_again_on_the_chosen_patients(get):
    assert {row["n"] for row in items(get("accuracy", site="North"))} == {12}
    assert {row["patients"] for row in items(get("censoring", where="age<55", endpoint="pfs"))} == {5}


@pytest.mark.parametrize("name", ["patients", "calls", "features"])
def test_parquet_and_excel_hold_the_values_of_json(get, name):
    rows = items(get(name))

    def plain(cell):
        return cell.isoformat() if isinstance(cell, date) else None if cell == "" else cell

    stored = parquet.read_table(io.BytesIO(get(name, format="parquet").content)).to_pylist()
    assert [{column: plain(cell) for column, cell in row.items()} for row in stored] == rows
    book = CalamineWorkbook.from_filelike(io.BytesIO(get(name, format="xlsx").content))
    header, *lines = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
    for line, row in zip(lines, rows, strict=True):
        assert dict(zip(header, map(plain, line), strict=True)) == pytest.approx(row)
    assert [
        line[0] for line in book.get_sheet_by_name("Data dictionary", load_merged_cells=False).to_python()[1:]
    ] == header


def test_a_large_file_is_streamed(get, monkeypatch):
    whole = get("calls", format="csv")
    monkeypatch.setattr("trialweb.api.downloads.MOST_BYTES_IN_MEMORY", 100)
    streamed = get("calls", format="csv")
    assert streamed.streaming and streamed.getvalue() == whole.content
    assert streamed["Content-Disposition"] == whole["Content-Disposition"]


def test_the_dictionary_explains_every_column(get):
    rows = items(get("dictionary", limit=10_000))
    assert {row["table"] for row in rows} == set(TABLES) and all(row["meaning"] for row in rows)
    (size,) = items(get("dictionary", table="measurements", column="size_mm"))
    assert (size["type"], size["unit"]) == ("number", "mm")


def test_the_full_export_holds_every_table_and_its_checksum(get):
    download = get("export.zip")
    assert "trial-one-export-simulated.zip" in download["Content-Disposition"]
    with ZipFile(io.BytesIO(download.getvalue())) as everything:
        files = {name: everything.read(name) for name in everything.namelist()}
    listed = dict(line.split("  ")[::-1] for line in files.pop("SHA256SUMS").decode().splitlines())
    assert listed == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert set(files) == {"manifest.json", *(f"{name}.csv" for name in TABLES)}
    assert files["adtte.csv"] == get("adtte", format="csv").content
    assert json.loads(files["manifest.json"]).items() >= {"patients": 26, "simulated": True}.items()


def test_an_export_during_which_data_changes_is_refused(cast, monkeypatch):
    monkeypatch.setattr(archive, "TABLES", {"patients": TABLES["patients"]})
    cast.trial.refresh_from_db()
    selection = Selection.live(cast.statistician, cast.trial)
    archive.write_archive(selection, io.BytesIO(), "parquet", timezone.now())
    cast.patient("Late")
    with pytest.raises(InputError, match="changed during the export"):
        archive.write_archive(selection, io.BytesIO(), "parquet", timezone.now())


def test_imported_features_follow_each_import(cast, get):
    names = [f"texture_{number}" for number in range(10)]
    for value in (1.5, 2.5):
        imported(cast, f"patient,{','.join(names)}\nC03{f',{value}' * 10}\n")
        rows = items(get("features", feature_set="imported"))
        assert [(row["patient"], row["feature"], row["value"]) for row in rows] == [
            ("C03", name, value) for name in names
        ]


def test_the_reference_gives_each_table_its_own_filters_and_row_types(cast, client):
    client.force_login(cast.statistician)
    paths = client.get("/api/v1/openapi.json").json()["paths"]
    assert {f"/api/v1/trials/{{trial_id}}/{name}" for name in TABLES} <= paths.keys()
    calls = paths["/api/v1/trials/{trial_id}/calls"]["get"]
    parameters = {each["name"]: each["schema"] for each in calls["parameters"]}
    assert {"limit", "offset", "columns", "where", "all_reads"} <= parameters.keys() - {"model"}
    assert parameters["format"]["enum"] == ["json", "csv", "parquet", "xlsx"]
    assert parameters["fragile"]["items"] == {"type": "boolean"}
    assert {"200", "400", "401", "403", "404"} <= calls["responses"].keys()
    page = calls["responses"]["200"]["content"]["application/json"]["schema"]["allOf"][1]
    assert page["properties"]["items"]["items"]["properties"]["sum_mm"]["type"] == ["number", "null"]


def test_no_other_route_hides_a_table(cast):
    assert {resolve(f"/api/v1/trials/1/{name}").url_name for name in TABLES} == {"table"}
