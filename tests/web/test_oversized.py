"""A request past a limit is told which. `python -m benchmarks.inputs.limits` tries the rest."""

from io import BytesIO, StringIO

import pytest
from django.core.management import call_command
from django.urls import reverse

from analysis.errors import InputError

LARGE = {"code": "x" * 5 * 2**19}


@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        (LARGE, "2.5 MiB"),
        ({"code": ["x"] * 1001}, "1,000 fields"),
        ({"files": [BytesIO(b"x") for _ in range(101)]}, "100 files"),
    ],
    ids=["size", "fields", "files"],
)
def test_a_form_past_a_limit_gets_a_page_that_names_it(client, cast, fields, limit):
    client.force_login(cast.coordinator)
    answer = client.post(reverse("add-patient", args=[cast.trial.pk]), fields, HTTP_ACCEPT="text/html")
    assert answer.status_code == 400 and f"<p>A request holds at most {limit}" in answer.text
    assert not cast.trial.patients.exists()


def test_scripts_and_the_api_are_told_in_their_own_form(client, cast):
    client.force_login(cast.coordinator)
    assert "2.5 MiB" in client.post(reverse("inbox-upload", args=[cast.trial.pk]), LARGE).json()["error"]
    patients = f"/api/v1/trials/{cast.trial.pk}/records/patients"
    assert "2.5 MiB" in client.post(patients, LARGE, "application/json").json()["detail"]
    assert "1,000 fields" in client.get(patients, {"arm": ["A"] * 1001}).json()["detail"]


def test_a_folder_too_large_for_one_upload_is_told_the_limit(cast, tmp_path):
    (root := tmp_path / "sent").mkdir()
    with (root / "scan.nii").open("wb") as file:
        file.truncate(4 * 2**30 + 1)
    with pytest.raises(InputError, match="1 failed"):
        call_command("intake", root, trial="Trial one", user="coordinator", stderr=(output := StringIO()))
    assert "50,000 files and 4 GiB" in output.getvalue()
