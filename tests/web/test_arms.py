"""A member without the arm never meets a planted arm's name, wherever a member with it does."""

import io
import re
from zipfile import ZipFile

import pytest
from django.core.exceptions import PermissionDenied
from django.urls import reverse

from analysis.errors import InputError
from tests.web import responding
from tests.web.cast import run_jobs, settle
from tests.web.importing import imported, upload
from tests.web.tabular import enrol
from trialweb.cuts.services import request_cut
from trialweb.predictions.design import Design
from trialweb.predictions.services import request_training
from trialweb.trials.changes import membership_of
from trialweb.trials.services import change_member

PLANTED = "Zebrafimab"


def hide_arms(cast, user):
    own = membership_of(user, cast.trial.pk)
    change_member(cast.manager, own, role=own.role, site=None, arm_access=False)


def leaks(client, user, urls):
    """The addresses that show the planted arm to the user."""
    client.force_login(user)
    found = []
    for url in urls:
        response = client.get(url)
        assert response.status_code < 500
        content = response.getvalue()
        if content.startswith(b"PK"):
            with ZipFile(io.BytesIO(content)) as archive:
                content = b"".join(map(archive.read, archive.namelist()))
        found += [url] if PLANTED.encode() in content else []
    return found


@pytest.fixture
def planted(cast):
    source = imported(cast, *(table.replace(responding.CONTROL, PLANTED) for table in responding.tables()))
    cast.patient("Typed", arm=PLANTED, site="North")
    hide_arms(cast, cast.manager)
    return source


def test_pages_records_exports_cuts_imports_and_the_trail_keep_the_arm_back(cast, planted, client):
    request_cut(cast.coordinator, cast.trial, name="First")
    run_jobs()
    patient = cast.trial.patients.get(code="C2").pk
    pages = [
        "patients/",
        "patients/new/",
        "response/",
        "response/?colour=arm",
        "audit/",
        f"imports/{planted.pk}/",
    ]
    pages += [f"patients/{patient}/{part}" for part in ("", "report/", "edit/", "audit/")]
    routes = [
        "records/patients",
        f"records/patients/{patient}",
        "audit",
        f"imports/{planted.pk}",
        "export.zip",
    ]
    routes += ["patients?format=xlsx", "dm?format=xpt", "adsl", "cuts/1/archive", "cuts/1/tables/patients"]
    urls = [f"/trials/{cast.trial.pk}/{each}" for each in pages]
    urls += [f"/api/v1/trials/{cast.trial.pk}/{each}" for each in routes]
    # First, so that any digest which holds the arm is there to be served by mistake.
    assert leaks(client, cast.coordinator, urls) == urls
    assert leaks(client, cast.manager, urls) == []


def test_no_filter_or_search_picks_out_an_arm(cast, planted, client):
    client.force_login(cast.manager)
    api, patients = f"/api/v1/trials/{cast.trial.pk}/", reverse("patient-list", args=[cast.trial.pk])
    for route in ("records/patients?arm=", "patients?arm=", "patients?where=arm%3D"):
        assert "may not see arms" in client.get(api + route + PLANTED).text
    assert "may not see arms" in client.get(reverse("response", args=[cast.trial.pk]), {"arm": PLANTED}).text

    def found(query):
        return re.findall(r'/patients/\d+/">(\w+)<', client.get(patients, {"q": query}).text)

    assert found(PLANTED) == []
    assert found("c2") == ["C2"]
    assert found("south") == ["A2", "A4", "C1", "C3", "C5"]


def test_saving_a_patient_neither_blanks_nor_sets_the_arm(cast, planted, client):
    client.force_login(cast.manager)
    patient = cast.trial.patients.get(code="Typed")
    form = {"code": "Renamed", "site": "North", "arm": "Other", "reason": "Typo"}
    assert client.post(reverse("change-patient", args=[cast.trial.pk, patient.pk]), form).status_code == 302
    url = f"/api/v1/trials/{cast.trial.pk}/records/patients/{patient.pk}"
    for values, status in (({"site": "South"}, 200), ({"arm": PLANTED}, 400), ({"arm": "Other"}, 400)):
        body = {"replaces": client.get(url).json()["version"], "reason": "Moved"} | values
        assert client.patch(url, body, "application/json").status_code == status
    patient.refresh_from_db()
    assert (patient.code, patient.site.name, patient.arm) == ("Renamed", "South", PLANTED)
    with pytest.raises(PermissionDenied, match="may not see arms"):
        upload(cast, "patient,arm\nA1,Guess", user=cast.manager)


def test_models_that_use_the_arm_are_hidden_and_others_say_nothing_of_it(cast, client):
    enrol(cast.coordinator, cast.trial, 40)
    cast.trial.patients.filter(arm="A").update(arm=PLANTED)
    plain = {"features": "imported"}
    of_arm = Design.of("cox", subgroup=({"field": "arm", "relation": "=", "value": PLANTED},), **plain)
    for design in (Design.of("cox", **plain), Design.of("cox", covariates=("arm",), **plain), of_arm):
        request_training(cast.coordinator, cast.trial, design)
    settle()
    hide_arms(cast, cast.manager)
    pages = [
        "models/",
        "models/new/",
        "models/1/report/",
        "models/2/inputs.csv",
        "models/3/",
        "compare/?model=1",
    ]
    urls = [f"/trials/{cast.trial.pk}/{each}" for each in (*pages, "audit/")]
    urls += [f"/api/v1/trials/{cast.trial.pk}/{each}" for each in ("models", "predictions")]
    assert leaks(client, cast.coordinator, urls) == urls
    others = ["jobs/", "models/1/", "models/2/", f"patients/{cast.trial.patients.first().pk}/"]
    assert leaks(client, cast.manager, urls + [f"/trials/{cast.trial.pk}/{each}" for each in others]) == []
    shown = [client.get(reverse("model", args=[cast.trial.pk, number])).status_code for number in (1, 2, 3)]
    assert shown == [200, 404, 404]
    with pytest.raises(InputError, match="may not see arms"):
        request_training(cast.manager, membership_of(cast.manager, cast.trial.pk).trial, of_arm)
