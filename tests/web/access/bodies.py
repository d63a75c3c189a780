"""What each operation is sent. The API checks a body's form first, so a refusal needs a sound one."""

from functools import cache
from io import BytesIO

from django.core.files.base import ContentFile

from tests.web.cast import line_across
from tests.web.sonography import box, phantom_frames, rf_file, tissue
from trialweb.trials.models import Timepoint

WHY = {"reason": "Site query"}
ROLE = {"role": "reader", "site": "North"}


@cache
def _study(world):
    return world.study(Timepoint.objects.get(pk=world.ids["timepoint_id"])).read()


def replacement_file(world):
    return scan_file(world) | WHY


def scan_file(world):
    return {"file": BytesIO(_study(world))}


def table_file(world):
    return {"files": ContentFile(b"subject,age\nP1,61", "ages.csv")}


def folder_file(world):
    return scan_file(world) | {"title": "Outside"}


def phantom_file(world):
    return {"file": rf_file(phantom_frames()), "scanner": "Other", "setting": "Breast"}


def recording_file(world):
    return {"file": rf_file(tissue(world.ids["timepoint_id"])), "phantom": world.ids["phantom_id"]}


def network_files(world):
    return {"title": "Outside", "liver": BytesIO(b"one"), "tumour": BytesIO(b"other")}


# A function gives a form's files.
BODIES = {
    "change_settings": WHY | {"name": "Renamed"},
    "change_imaging_protocol": WHY | {"baseline_days": 3},
    "add_member": ROLE | {"username": "outsider"},
    "change_member": ROLE,
    "invite": ROLE,
    "accept_read": WHY,
    "add_patient": {"code": "P3", "site": "North"},
    "change_patient": WHY | {"last_alive": "2024-06-01"},
    "set_covariates": WHY | {"values": {"age": 61}},
    "add_timepoint": {"name": "Week 16", "date": "2024-06-21"},
    "change_timepoint": WHY | {"name": "Week 8"},
    "add_study": scan_file,
    "withdraw_study": WHY,
    "waive_scan": WHY,
    "withdraw_imported_visit": WHY,
    "withdraw_imported_lesion": WHY,
    "upload_scans": scan_file,
    "confirm_entry": {"patient": "patient_code", "visit": "Day 56", "same_person": True},
    "start_import": table_file,
    "change_mappings": {},
    "exclude_rows": WHY | {"rows": {"table1.csv": [2]}},
    "restore_rows": {"sheet": "table1.csv", "row": 2},
    "register_phantom": phantom_file,
    "withdraw_phantom": WHY,
    "add_recording": recording_file,
    "withdraw_recording": WHY,
    "save_outline": {"polygons": box(12), "replaces": "outline_id"},
    "withdraw_outline": WHY,
    "confirm_phase": {"phase": "arterial"},
    "change_phase": WHY | {"phase": "arterial", "replaces": "portal-venous"},
    "add_lesion": {"role": "new", "organ": "Lung", "size_mm": 11},
    "withdraw_lesion": WHY,
    "record_finding": WHY | {"lesion": "lesion_id", "replaces": "finding_id", "size_mm": 9},
    "amend_finding": WHY | {"long_axis": line_across(18)},
    "clear_finding": WHY,
    "record_own_call": WHY | {"criteria": "RECIST1.1", "response": "SD"},
    "correct_mask": {"slices": {"8": []}},
    "withdraw_region": WHY,
    "accept_proposal": {"lesion": "lesion_id"},
    "find_livers": {},
    "paint_organ": {"organ": "liver", "slices": {"2": [0, 40]}},
    "use_mask_for_lesion": {"lesion": "lesion_id"},
    "use_mask_for_organ": {"organ": "liver"},
    "train_model": {},
    "run_all_recipes": {},
    "train_weekly_models": {},
    "lock_model": {"model_id": 1},
    "add_parameter_file": {"title": "Fine", "text": "setting: {binWidth: 5}"},
    "withdraw_parameter_file": WHY,
    "train_networks": {"title": "Own"},
    "train_networks_on_folder": folder_file,
    "register_networks": network_files,
    "choose_networks": WHY,
    "choose_shipped_networks": WHY,
    "withdraw_networks": WHY,
    "create_cut": {"name": "Interim"},
    "create_trial": {"name": "Third"},
    "create_token": {"name": "Another"},
    "validate_model": {"trial": "trial_id"},
    "sign_visit": {"password": "a long phrase", "seen_hash": "0"},
    "open_amendment": WHY,
    "abandon_amendment": WHY,
    "raise_query": {"about": "scan", "id": "scan_id", "text": "Which phase?"},
    **{f"{act}_query": {"text": "Arterial"} for act in ("send", "answer", "close", "reopen", "discard")},
    "assign_members": WHY | {"patients": ["patient_id"], "members": ["unassigned"], "seat": "first"},
    "decide_adjudication": WHY | {"read": "read_id", "password": "a long phrase", "seen_hash": "0"},
    "change_timetable": WHY | {"scan_window_days": 5, "replaces": "version"},
    "record_not_done": WHY | {"due_day": "due_day"},
    "expect_again": WHY | {"due_day": "due_day"},
    "change_daily_email": {"address": "desk@example.org"},
    "upload_replacement": replacement_file,
    "replace_study": WHY | {"study": "study_id"},
}
for name in (
    "change_settings",
    "change_imaging_protocol",
    "change_member",
    "change_patient",
    "change_timepoint",
):
    BODIES[name] = BODIES[name] | {"replaces": "version"}
