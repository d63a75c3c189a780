"""Every operation that writes, tried as each kind of caller, so that a new one cannot be forgotten."""

from io import BytesIO

import pytest
from django.core.files.base import ContentFile

from tests.web.cast import line_across
from tests.web.rest.world import operations, token_of, undone
from tests.web.sonography import box, phantom_frames, rf_file, tissue
from trialweb.audit.models import AuditEntry
from trialweb.trials.roles import Right

MANAGE, ENTER, READ, TRAIN, RETRY = Right.MANAGE, Right.ENTER, Right.READ, Right.TRAIN, Right.RETRY
WHY = {"reason": "Site query"}
ROLE = {"role": "reader", "site": "North"}


def scan_file(world):
    return {"file": BytesIO(world.study(world.trial.patients.get(code="P1").timepoints.first()).read())}


def table_file(world):
    return {"files": ContentFile(b"subject,arm\nP1,B", "arms.csv")}


def folder_file(world):
    return scan_file(world) | {"title": "Outside"}


def phantom_file(world):
    return {"file": rf_file(phantom_frames()), "scanner": "Other", "setting": "Breast"}


def recording_file(world):
    return {"file": rf_file(tissue(world.ids["timepoint_id"])), "phantom": world.ids["phantom_id"]}


def network_files(world):
    return {"title": "Outside", "liver": BytesIO(b"one"), "tumour": BytesIO(b"other")}


# The right that each needs, a body (or a function that gives its files), and a rightful caller's status.
# 400 is where the seeded trial is not in the state for it; other tests then show it working.
WRITES = {
    "change_settings": (MANAGE, WHY | {"name": "Renamed"}, 200),
    "change_imaging_protocol": (MANAGE, WHY | {"window_days": 3}, 200),
    "add_member": (MANAGE, ROLE | {"username": "outsider"}, 201),
    "change_member": (MANAGE, ROLE, 200),
    "remove_member": (MANAGE, None, 204),
    "invite": (MANAGE, ROLE, 201),
    "cancel_invitation": (MANAGE, None, 204),
    "accept_read": (MANAGE, WHY, 200),
    "add_patient": (ENTER, {"code": "P3", "site": "North"}, 201),
    "change_patient": (ENTER, WHY | {"arm": "B"}, 200),
    "set_covariates": (ENTER, WHY | {"values": {"age": 61}}, 200),
    "add_timepoint": (ENTER, {"name": "Week 16", "date": "2024-06-21"}, 201),
    "change_timepoint": (ENTER, WHY | {"name": "Week 8"}, 200),
    "remove_timepoint": (ENTER, None, 400),
    "add_study": (ENTER, scan_file, 202),
    "withdraw_study": (ENTER, WHY, 400),
    "waive_scan": (ENTER, WHY, 400),
    "withdraw_imported_visit": (ENTER, WHY, 400),
    "withdraw_imported_lesion": (ENTER, WHY, 400),
    "upload_scans": (ENTER, scan_file, 202),
    "confirm_sure_entries": (ENTER, None, 202),
    "confirm_entry": (ENTER, {"patient": "P1", "visit": "Day 56", "same_person": True}, 202),
    "discard_entry": (ENTER, None, 200),
    "start_import": (ENTER, table_file, 202),
    "change_mappings": (ENTER, {}, 202),
    "exclude_rows": (ENTER, WHY | {"rows": {"table1.csv": [2]}}, 202),
    "restore_rows": (ENTER, {"sheet": "table1.csv", "row": 2}, 400),
    "apply_import": (ENTER, None, 202),
    "discard_import": (ENTER, None, 200),
    "register_phantom": (ENTER, phantom_file, 201),
    "withdraw_phantom": (ENTER, WHY, 400),
    "add_recording": (ENTER, recording_file, 201),
    "withdraw_recording": (ENTER, WHY, 200),
    "save_outline": (READ, {"polygons": box(12), "replaces": "outline_id"}, 201),
    "withdraw_outline": (READ, WHY, 200),
    "confirm_phase": (READ, {"phase": "arterial"}, 400),
    "change_phase": (READ, WHY | {"phase": "arterial", "replaces": "portal-venous"}, 200),
    "add_lesion": (READ, {"role": "new", "organ": "Lung", "size_mm": 11}, 201),
    "withdraw_lesion": (READ, WHY, 200),
    "record_finding": (READ, WHY | {"lesion": "lesion_id", "replaces": "finding_id", "size_mm": 9}, 201),
    "amend_finding": (READ, WHY | {"long_axis": line_across(18)}, 201),
    "clear_finding": (READ, WHY, 200),
    "record_own_call": (READ, WHY | {"criteria": "RECIST1.1", "response": "SD"}, 201),
    "correct_mask": (READ, {"slices": {"8": []}}, 201),
    "accept_mask": (READ, None, 200),
    "redo_mask": (READ, None, 202),
    "guide_mask": (READ, None, 400),
    "accept_region": (READ, None, 200),
    "withdraw_region": (READ, WHY, 200),
    "accept_proposal": (READ, {"lesion": "lesion_id"}, 201),
    "dismiss_proposal": (READ, None, 200),
    "find_liver": (READ, None, 202),
    "find_livers": (TRAIN, {}, 202),
    "use_diameters": (READ, None, 201),
    "paint_organ": (READ, {"organ": "liver", "slices": {"2": [0, 40]}}, 201),
    "use_mask_for_lesion": (READ, {"lesion": "lesion_id"}, 201),
    "use_mask_for_organ": (READ, {"organ": "liver"}, 201),
    "train_model": (TRAIN, {}, 400),
    "run_all_recipes": (TRAIN, {}, 400),
    "train_weekly_models": (TRAIN, {}, 400),
    "cancel_model": (TRAIN, None, 202),
    "resume_model": (TRAIN, None, 202),
    "lock_model": (TRAIN, {"model_id": 1}, 400),
    "remove_model": (TRAIN, None, 204),
    "add_parameter_file": (TRAIN, {"title": "Fine", "text": "setting: {binWidth: 5}"}, 202),
    "withdraw_parameter_file": (TRAIN, WHY, 200),
    "train_networks": (TRAIN, {"title": "Own"}, 400),
    "train_networks_on_folder": (TRAIN, folder_file, 202),
    "register_networks": (TRAIN, network_files, 202),
    "cancel_networks": (TRAIN, None, 400),
    "choose_networks": (TRAIN, WHY, 200),
    "choose_shipped_networks": (TRAIN, WHY, 204),
    "withdraw_networks": (TRAIN, WHY, 200),
    "create_cut": (Right.FREEZE, {"name": "Interim"}, 202),
    "retry_job": (RETRY, None, 202),
}
BROWSER_ONLY = {
    "create_trial": {"name": "Third"},
    "create_token": {"name": "Another"},
    "validate_model": {"trial": "trial_id"},
    # Of any token but the caller's own.
    "revoke_token": None,
}
# These name no patient, and a coordinator at any site may do them.
OPEN_TO_A_SITE = {
    "upload_scans",
    "confirm_sure_entries",
    "start_import",
    "register_phantom",
    "withdraw_phantom",
    "add_parameter_file",
    "withdraw_parameter_file",
}


def attempt(world, name, token, **ids):
    """The status, and whether anything was written."""
    body = WRITES[name][1] if name in WRITES else BROWSER_ONLY[name]
    files = body(world) if callable(body) else None
    if isinstance(body, dict):
        version = world.version_for(name)
        body = {key: world.ids.get(str(value), value) for key, value in body.items()}
        body |= {"replaces": version} if version else {}
    with undone():
        entries = AuditEntry.objects.count()
        response = world.call(name, body, token=token, files=files, **ids)
        return response.status_code, AuditEntry.objects.count() > entries


def test_every_write_is_listed():
    writes = {name for name, each in operations().items() if each.method != "get"}
    assert writes == WRITES.keys() | BROWSER_ONLY.keys()


@pytest.mark.parametrize("name", WRITES)
def test_a_write_needs_its_own_scope_and_no_other(world, name):
    right, _, status = WRITES[name]
    assert attempt(world, name, token_of(world.manager, world.trial, [right]))[0] == status
    for scopes in ([], set(Right) - {right}):
        assert attempt(world, name, token_of(world.manager, world.trial, scopes)) == (403, False)


@pytest.mark.parametrize("name", BROWSER_ONLY)
def test_no_token_can_make_more_access(world, name):
    assert attempt(world, name, token_of(world.manager, world.trial)) == (403, False)


def test_another_trials_token_finds_nothing(world):
    token = token_of(world.outsider, world.other_trial)
    for name in WRITES.keys() | BROWSER_ONLY.keys() - {"create_trial"}:
        assert attempt(world, name, token) == (404, False), name
        if operations()[name].path.count("{") > 1:
            assert attempt(world, name, token, trial_id=world.other_trial.pk) == (404, False), name


@pytest.mark.parametrize("role", ["coordinator", "reader"])
def test_a_member_of_another_site_changes_nothing_of_the_patient(world, role):
    token = token_of(world.member("southerner", role, "South"), world.trial)
    for name in sorted(WRITES.keys() - OPEN_TO_A_SITE):
        status, is_written = attempt(world, name, token)
        # A patient for another site, or a site with no scan to run on, is a mistake, not a secret.
        assert status in ((400, 403) if name in ("add_patient", "find_livers") else (403, 404)), name
        assert not is_written, name


def test_a_member_of_another_site_reads_nothing_of_the_patient(world):
    token = token_of(world.member("southerner", "reader", "South"), world.trial)
    for name, each in operations().items():
        if each.method == "get" and "/records/" in each.path:
            response = world.call(name, token=token)
            if each.path.count("{") > 1:
                assert response.status_code == 404, name
            else:
                assert response.json()["count"] == (name == "list_patients"), name
    for name in ("list_jobs", "list_audit_entries"):
        query = {"patient": world.ids["patient_id"]}
        assert world.answer(name, query=query)["count"] > 0
        assert world.answer(name, query=query, token=token)["count"] == 0


def test_nothing_answers_without_a_token(world, client):
    assert {world.call(name, client=client).status_code for name in operations()} == {401}
