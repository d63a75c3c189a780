import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from tests.web.cast import run_jobs
from trialweb.api.services import create_token
from trialweb.trials.roles import Right

TABLE = "subject,visit,study_day,diameter\nP1,Baseline,-3,6.0\nP1,Week 8,57,4.0\nP1,Week 16,113,?\n"


@pytest.fixture
def call(client, cast):
    token = create_token(
        cast.coordinator, cast.trial, name="Loader", days=1, scopes=[Right.EXPORT, Right.ENTER]
    )

    def request(method, path, token=token, **options):
        address = f"/api/v1/trials/{cast.trial.pk}/{path}"
        response = getattr(client, method)(address, headers={"Authorization": f"Bearer {token}"}, **options)
        run_jobs()
        return response

    return request


def files():
    return {"files": SimpleUploadedFile("sizes.csv", TABLE.encode())}


def test_a_program_uploads_answers_excludes_and_applies(call):
    started = call("post", "imports", data=files())
    assert (started.status_code, started.json()["state"]) == (202, "working")
    path, as_json = f"imports/{started.json()['id']}", {"content_type": "application/json"}
    found = call("get", path).json()
    assert (found["problems"][0]["column_name"], found["problems"][0]["option"]) == ("diameter", "unit")
    assert call("post", f"{path}/apply").status_code == 400

    found["mappings"]["sizes.csv"]["columns"][3]["options"]["unit"] = "cm"
    assert call("put", f"{path}/mappings", data=found["mappings"], **as_json).status_code == 202
    assert [each["rows"] for each in call("get", path).json()["problems"]] == [[4]]
    call("post", f"{path}/exclusions", data={"rows": {"sizes.csv": [4]}, "reason": "Illegible"}, **as_json)
    call("post", f"{path}/apply")

    assert [each["state"] for each in call("get", "imports").json()["items"]] == ["applied"]
    rows = call("get", "calls").json()["items"]
    assert [(row["response"], row["sum_mm"]) for row in rows] == [("PR", 40), ("irPR", 40)]


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [
        ({"other.csv": {"layout": "skip"}}, "no sheet other.csv"),
        ({"sizes.csv": {"layout": "pivot"}}, "no layout pivot"),
        ({"sizes.csv": {"layout": "table"}}, "4 columns"),
        ({"sizes.csv": {"layout": "table", "columns": [{"field": "colour"}] * 4}}, "no field colour"),
        (
            {
                "sizes.csv": {
                    "layout": "table",
                    "columns": [{"field": "size", "options": {"unit": "ell"}}] * 4,
                }
            },
            "one of",
        ),
    ],
)
def test_a_wrong_mapping_is_refused_by_name(call, mapping, cause):
    path = f"imports/{call('post', 'imports', data=files()).json()['id']}/mappings"
    response = call("put", path, data=mapping, content_type="application/json")
    assert response.status_code == 400
    assert cause in response.json()["detail"]


def test_a_misspelt_part_of_a_mapping_is_refused_and_not_ignored(call):
    found = call("get", f"imports/{call('post', 'imports', data=files()).json()['id']}").json()
    found["mappings"]["sizes.csv"]["columns"][3] = {"feild": "size"}
    path = f"imports/{found['id']}/mappings"
    response = call("put", path, data=found["mappings"], content_type="application/json")
    assert (response.status_code, response.json()["detail"][0]["loc"][-1]) == (422, "feild")


def test_a_token_only_reads_unless_it_was_made_to_import(call, cast):
    reading = create_token(cast.coordinator, cast.trial, name="R", days=1)
    assert call("post", "imports", token=reading, data=files()).status_code == 403
    assert not cast.trial.imports.exists()


def test_another_trials_import_is_not_found(call, cast):
    number = call("post", "imports", data=files()).json()["id"]
    cast.trial.imports.update(trial=cast.other_trial)
    assert call("get", f"imports/{number}").status_code == 404
    assert call("delete", f"imports/{number}").status_code == 404
