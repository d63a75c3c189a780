"""Requests to the pages and the API. Importing this makes a trial in a throwaway data folder."""

# ruff: noqa: E402
import logging
import os
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

import django
from django.apps import apps
from django.core.management import call_command
from django.db import connection, transaction
from django.test import Client

os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
django.setup()

from analysis.errors import InputError
from benchmarks.inputs.oversized.case import MIB, Case, value
from tests.web.cast import Cast
from trialweb.exports.columns import text
from trialweb.exports.formats import FORMATS, Dataset
from trialweb.predictions.design import Design
from trialweb.predictions.models import Predictor
from trialweb.reads.parameter_files import add_parameter_file
from trialweb.trials.patients import set_covariates

logging.disable(logging.ERROR)
call_command("migrate", verbosity=0)
CAST = Cast()
PATIENT = CAST.patient()
BASELINE = CAST.timepoint(PATIENT, -7)
PAGES = f"/trials/{CAST.trial.pk}/"
API = f"/api/v1{PAGES}"
# Loads the routes once for all cases, and lets each open the database for itself.
Client().get(API)
connection.close()

Send = Callable[[Client], Any]


def request(
    named: str, send: Send, role: str = "manager", prepare: Callable[[], object] = lambda: None
) -> Case:
    def make(_: Path) -> Client:
        # The case's process ends without committing, so the next finds the trial as it was.
        transaction.set_autocommit(False)
        prepare()
        client = Client()
        client.force_login(getattr(CAST, role))
        return client

    def read(client: Client) -> None:
        before = _rows()
        answer = send(client)
        assert _rows() == before, "something was stored"
        if answer.status_code in (400, 422):
            raise InputError(answer.text)

    return Case(named, make, read)


def _rows() -> list[int]:
    return [model._default_manager.count() for model in apps.get_models()]


def get(address: str, **query: object) -> Send:
    return lambda client: client.get(API + address, query)


def post(address: str, **body: object) -> Send:
    return lambda client: client.post(API + address, body, "application/json")


def form(address: str, **fields: object) -> Send:
    return lambda client: client.post(address, fields, HTTP_ACCEPT="text/html")


def files(count: int) -> list[BytesIO]:
    return [BytesIO(b"patient\nA") for _ in range(count)]


def many_covariates(client: Client) -> Any:
    body = {"values": dict.fromkeys(map(str, range(1001)), 1), "reason": "From the site"}
    return client.put(f"{API}records/patients/{PATIENT.pk}/covariates", body, "application/json")


def fill_with_models() -> None:
    CAST.enrol_cohort()
    designs = [Design.of(permutations=number + 1).model_dump(mode="json") for number in range(100)]
    Predictor.objects.bulk_create(
        Predictor(trial=CAST.trial, number=number, choices=each) for number, each in enumerate(designs, 1)
    )


def fill_with_parameter_files() -> None:
    for number in range(10):
        add_parameter_file(CAST.manager, CAST.trial, title=str(number), content=b"setting: {binWidth: 5}")


def fill_with_covariates() -> None:
    for number in range(11):
        values = dict.fromkeys(map(str, range(910)), 1.0)
        set_covariates(CAST.coordinator, CAST.patient(f"C{number}"), values, reason="From the site")


def long_page(client: Client) -> None:
    """It is cut at the limit, and gives the address of the rest."""
    page = client.get(f"{API}covariates", {"limit": 10_001}).json()
    raise InputError(f"{len(page['items']):,} rows, then {page['next'].rpartition('&')[2]}")


def export_excel(cell: str) -> None:
    FORMATS["xlsx"].encode(Dataset("queries", "", {"text": text("The message.")}, [(cell,)]))


LARGE = "x" * (5 * MIB // 2)
CASES = {
    "request size, API": request("2.5 MiB", post("records/patients", code=LARGE)),
    "request size, page": request("2.5 MiB", form(f"{PAGES}patients/new/", code=LARGE)),
    "request fields": request("1,000 fields", form(f"{PAGES}patients/new/", code=["A"] * 1001)),
    "request files": request("100 files", form(f"{API}imports", files=files(101))),
    "files in an import": request("30 files", form(f"{API}imports", files=files(31))),
    "models": request("100 models", post("models", features="volume-density"), prepare=fill_with_models),
    "permutations in a trial": request("1000", post("models", permutations=1001)),
    "training steps": request("200,000 steps", post("networks/train", title="Own", steps=200_001)),
    "parameter files": request(
        "10 parameter files",
        post("parameter-files", title="More", text="setting: {binWidth: 5}"),
        prepare=fill_with_parameter_files,
    ),
    "measured size": request(
        "1000 mm",
        post(f"records/timepoints/{BASELINE.pk}/lesions", role="target", organ="Liver", size_mm="1000.01"),
        "reader",
    ),
    "query's message": request(
        "4000 characters", post("records/queries", about="visit-date", id=BASELINE.pk, text="x" * 4001)
    ),
    "covariates": request("1000 items", many_covariates),
    "conditions, table": request("200 conditions", get("patients", where=["arm=A"] * 201)),
    "conditions, model": request(
        "200 items", post("models", subgroup=[{"field": "arm", "relation": "=", "value": "A"}] * 201)
    ),
    "items of a list": request("equal to 1000", get("records/patients", limit=1001)),
    "rows of a JSON table": request(
        "10,000 rows, then offset=10000", get(""), prepare=fill_with_covariates
    )._replace(read=long_page),
    "slices": request("equal to 8", get("records/scans/1/slices", count=9)),
    "patients to assign": request(
        "10000 items",
        post("records/assignments", patients=[PATIENT.pk] * 10_001, members=["reader"], seat="first"),
    ),
    "token's life": request("equal to 365", post("tokens", name="Script", days=366)),
    "text in Excel": Case("32,767 characters", value("x" * 32_768), export_excel),
}
