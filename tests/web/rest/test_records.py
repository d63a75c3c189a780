"""What the write routes leave behind, and how lists are paged."""

import re
from json import dumps
from pathlib import Path

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import resolve

from tests.web.cast import GRID, ball_volume, line_across, run_jobs
from tests.web.importing import imported
from tests.web.rest.world import operations, token_of
from trialweb.exports import TABLES
from trialweb.trials.roles import Right
from trialweb.trials.services import change_member

WHY = {"reason": "Site query"}


def amend(world, what, **values):
    return world.answer(f"change_{what}", WHY | {"replaces": world.version_for(f"change_{what}")} | values)


def test_a_scope_is_granted_only_to_someone_with_the_right(world):
    with pytest.raises(PermissionDenied):
        token_of(world.second_reader, world.trial, [Right.EXPORT])


def test_a_scope_lapses_with_its_owners_right(world):
    token = token_of(world.coordinator, world.trial)
    change_member(world.manager, world.coordinator.memberships.get(), role="monitor", site=None)
    assert world.call("add_patient", {"code": "P3"}, token=token).status_code == 403
    assert world.answer("list_patients", token=token)["count"] == 2


def test_a_browser_makes_a_trial_and_a_token_that_can_revoke_itself(world, client):
    client.force_login(world.monitor)
    trial = world.answer("create_trial", {"name": "Third"}, client=client)["id"]
    made = world.answer("create_token", {"name": "R", "scopes": ["enter"]}, client=client, trial_id=trial)
    own = {"token": made["token"], "trial_id": trial}
    assert world.answer("add_patient", {"code": "A"}, **own)["code"] == "A"
    assert [each["scopes"] for each in world.answer("list_tokens", **own)["items"]] == [["enter"]]
    world.answer("revoke_token", token_id=made["id"], **own)
    assert world.call("list_tokens", **own).status_code == 401


def test_a_browser_cannot_be_made_to_write_by_another_site(world):
    client = Client(enforce_csrf_checks=True)
    client.force_login(world.manager)
    assert world.call("add_patient", {"code": "P3"}, client=client).status_code == 403


def test_a_monitor_makes_a_token_on_the_page_and_looks_without_exporting(world, client):
    client.force_login(world.monitor)
    page = client.post(f"/trials/{world.trial.pk}/tokens/", {"name": "R", "days": 1}, follow=True).text
    token = re.search(r'class="secret">([^<]+)', page)[1]
    assert [each["size_mm"] for each in world.answer("list_findings", token=token)["items"]] == [24, 16]
    assert world.call("table_patients", token=token).status_code == 403


@pytest.mark.parametrize(
    ("what", "values"),
    [
        ("patient", {"death": "2024-09-01"}),
        ("timepoint", {"date": "2024-04-27"}),
        ("settings", {"early_visit_days": 70}),
        ("imaging_protocol", {"thickness_mm": 2.5}),
    ],
)
def test_an_amendment_changes_only_what_it_names_and_only_once(world, what, values):
    before = world.answer(f"read_{what}")
    after = amend(world, what, **values)
    assert after == before | values | {"version": after["version"]} == world.answer(f"read_{what}")
    assert world.items("list_audit_entries", limit=1)[0]["reason"] == "Site query"
    late = world.call(f"change_{what}", WHY | {"replaces": before["version"]} | values)
    assert (late.status_code, "changed since" in late.json()["detail"]) == (400, True)


def test_protocol_choices_are_changed_one_at_a_time(world):
    amend(world, "settings", protocol={"min_sd_days": 56})
    protocol = amend(world, "settings", protocol={"round_percent": True})["protocol"]
    assert (protocol["min_sd_days"], protocol["round_percent"]) == (56, True)


def test_covariates_keep_their_history(world):
    first = world.answer("set_covariates", WHY | {"values": {"age": 61, "stage": "3"}})
    assert first["values"] == {"age": 61, "stage": "3"}
    assert world.call("set_covariates", WHY | {"values": {"age": 16}}).status_code == 400
    world.answer("set_covariates", WHY | {"values": {"age": 62}, "replaces": first["id"]})
    assert [each["values"]["age"] for each in world.items("list_covariates")] == [62]
    assert [each["values"]["age"] for each in world.items("list_covariates", history=True)] == [61, 62]


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("add_patient", {"code": "A\0"}),
        ("add_patient", {"code": "\ud800"}),
        ("add_patient", {"code": " "}),
        ("add_patient", {"code": "A", "deth": "2024-01-01"}),
        ("add_patient", {"code": "A", "death": 0}),
        ("add_patient", {"code": "A", "os_days": float("nan"), "os_event": True}),
        ("add_timepoint", {"name": "Late", "study_day": 10**30}),
        ("add_lesion", {"role": "new", "organ": "Lung", "size_mm": "NaN"}),
        ("add_lesion", {"role": "new", "organ": "Lung", "status": "present", "size_mm": 12}),
        ("add_lesion", {"role": "new", "organ": "Lung", "size_mm": 12, "long_axis": line_across(9)}),
        ("clear_finding", {"reason": " "}),
        ("paint_organ", {"organ": "liver", "slices": {str(10**30): [0, 1]}}),
        ("record_own_call", WHY | {"criteria": "recist1.1", "response": "SD"}),
    ],
)
def test_a_value_that_would_be_lost_or_misread_is_refused(world, name, body):
    assert world.call(name, body).status_code in (400, 422)


def test_an_id_too_large_for_the_database_is_not_found(world, client):
    client.force_login(world.manager)
    for name, each in operations().items():
        if each.method == "get":
            for key in re.findall(r"{(\w+_id)}", each.path):
                assert world.call(name, client=client, **{key: 10**30}).status_code in (404, 422), name


def test_a_drawn_finding_is_measured_by_the_server_and_segmented(world):
    moved = world.answer("amend_finding", WHY | {"long_axis": line_across(18)})
    assert (moved["size_mm"], moved["id"] != world.ids["finding_id"]) == (18, True)
    assert world.call("amend_finding", WHY | {"mean_hu": 40}).status_code == 400
    run_jobs()
    (mask,) = world.items("list_masks", finding=moved["id"])
    assert mask["volume_mm3"] == pytest.approx(3.1416 / 6 * 16**3, rel=0.25)
    assert len(world.items("list_masks")) == 2


def test_a_typed_viable_size_takes_the_place_of_a_drawn_one(world):
    line = {"viable_axis": line_across(10), "viable_scan": world.ids["scan_id"]}
    drawn = world.answer("amend_finding", WHY | line)
    typed = world.answer("amend_finding", WHY | {"viable_mm": 7.5}, finding_id=drawn["id"])
    assert (drawn["viable_mm"], typed["viable_mm"], typed["viable_axis"]) == (10, 7.5, None)


def test_a_typed_finding_has_no_line_to_move(world):
    typed = world.answer("add_lesion", {"role": "new", "organ": "Lymph nodes", "size_mm": 17})
    assert world.items("list_lesions", role="new")[0]["nodal"]
    moved = world.call("amend_finding", WHY | {"long_axis": line_across(9)}, finding_id=typed["id"])
    assert "no line to move" in moved.json()["detail"]


def test_painted_pixels_come_back_and_erasing_them_withdraws_the_region(world):
    region = world.answer("paint_organ", {"organ": "liver", "slices": {"2": [5, 40]}})
    assert region["volume_mm3"] == 40 * 3 * 1.25
    assert world.answer("read_region_runs", region_id=region["id"]) == {"slices": {"2": [5, 40]}}
    erased = world.call("paint_organ", {"organ": "liver", "slices": {"2": []}, "replaces": region["id"]})
    assert (erased.status_code, [each["organ"] for each in world.items("list_regions")]) == (204, ["aorta"])


def test_a_study_is_uploaded_checked_waived_and_withdrawn(world):
    added = world.answer("add_timepoint", {"name": "Week 16", "date": "2024-06-21"})
    timepoint = world.trial.patients.get(code="P1").timepoints.get(pk=added["id"])
    job = world.answer("add_study", files={"file": world.study(timepoint)}, timepoint_id=timepoint.pk)
    run_jobs()
    assert world.answer("read_job", job_id=job["id"])["state"] == "succeeded"
    (scan,) = world.items("list_scans", timepoint=timepoint.pk)
    plane = world.call("read_slices", query={"index": 8}, scan_id=scan["id"]).content
    assert plane == ball_volume(24, seed=timepoint.pk).voxels[8].astype(scan["dtype"]).tobytes()
    assert world.call("read_slices", query={"index": GRID.shape[0]}).status_code == 404
    assert world.answer("confirm_phase", {"phase": "delayed"}, scan_id=scan["id"])["phase"] == "delayed"
    amend(world, "imaging_protocol", thickness_mm=1, failing_thickness_mm=2)
    assert not world.answer("read_quality", scan_id=scan["id"])["is_readable"]
    assert world.answer("waive_scan", WHY, scan_id=scan["id"])["waiver"] == "Site query"
    world.answer("withdraw_study", WHY, study_id=scan["study"])
    assert world.items("list_scans", timepoint=timepoint.pk) == []


def test_an_empty_timepoint_is_removed(world):
    added = world.answer("add_timepoint", {"name": "Week 16", "date": "2024-06-21"})
    world.answer("remove_timepoint", timepoint_id=added["id"])
    assert world.items("list_timepoints", name="week 16") == []


def test_what_was_imported_by_mistake_is_withdrawn(world):
    rows = [
        f"Q,{visit},{name},target,Liver,30"
        for visit in ("Baseline,2024-01-01", "Week 8,2024-03-01")
        for name in "AB"
    ]
    imported(world, "\n".join(["subject,visit,date,lesion,role,organ,size_mm", *rows]))
    patient = world.items("list_patients", code="q")[0]["id"]
    lesion = world.items("list_lesions", patient=patient)[0]
    world.answer("withdraw_imported_lesion", WHY, lesion_id=lesion["id"])
    assert len(world.items("list_findings", patient=patient)) == 2
    visit = world.items("list_timepoints", patient=patient, kind="follow-up")[0]["id"]
    world.answer("withdraw_imported_visit", WHY, read_id=lesion["read"], timepoint_id=visit)
    assert len(world.items("list_findings", patient=patient)) == 1


def test_excluded_rows_are_restored_and_a_stale_preview_is_not_applied(world):
    world.answer("exclude_rows", WHY | {"rows": {"table1.csv": [2]}})
    run_jobs()
    assert world.answer("restore_rows", {"sheet": "table1.csv", "row": 2})["exclusions"] == []
    run_jobs()
    assert "preview has changed" in world.call("apply_import", query={"fingerprint": "old"}).json()["detail"]


def test_pages_of_a_list_add_up_to_the_whole(world):
    whole = world.answer("list_audit_entries")
    pages = [world.answer("list_audit_entries", query={"limit": 7, "offset": at}) for at in range(0, 100, 7)]
    assert 20 < whole["count"] == pages[0]["count"] < 100
    assert [entry for page in pages for entry in page["items"]] == whole["items"]


def test_no_list_makes_more_queries_for_more_patients(world):
    def queries(name):
        with CaptureQueriesContext(connection) as made:
            world.answer(name)
        return len(made)

    lists = [name for name, each in operations().items() if name[:5] == "list_" and each.path.count("{") < 2]
    before = {name: queries(name) for name in lists}
    for code in "AB":
        world.treated(code, site=code)
        world.member(code, "reader", code)
    assert {name: queries(name) for name in lists} == before


def test_no_route_hides_a_table():
    assert {resolve(f"/api/v1/trials/1/{name}").url_name for name in TABLES} == {"table"}


def test_the_documented_example_gives_a_partial_response(world, monkeypatch, capsys):
    def send(method, url, *, json, headers, timeout):
        response = Client().generic(method, url, dumps(json), "application/json", headers=headers)
        response.ok = response.status_code < 400
        return response

    monkeypatch.setattr("requests.request", send)
    values = {"API": "/api/v1", "TRIAL": str(world.trial.pk), "TOKEN": world.token}
    for name, value in values.items():
        monkeypatch.setenv(name, value)
    page = (Path(__file__).parents[3] / "docs/reference/api-writing.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.S)[1], {})
    # 40 to 26 mm is 35% smaller.
    assert capsys.readouterr().out == "PR\n"
