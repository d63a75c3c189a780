"""What each write answers to a rightful caller. Who is one is for tests/web/access."""

import pytest

from tests.web.access.bodies import BODIES
from tests.web.access.calling import filled
from tests.web.access.policy import rule_for
from tests.web.rest.world import token_of

# 400 is where the seeded trial is not in the state for it; other tests then show it working.
ANSWERS = {
    200: """
        change_settings change_imaging_protocol change_member accept_read change_patient set_covariates
        change_timepoint discard_entry discard_import withdraw_recording withdraw_outline change_phase
        withdraw_lesion clear_finding accept_mask accept_region withdraw_region dismiss_proposal
        withdraw_parameter_file choose_networks withdraw_networks
    """,
    201: """
        add_member invite add_patient add_timepoint register_phantom add_recording save_outline add_lesion
        record_finding amend_finding record_own_call correct_mask accept_proposal use_diameters paint_organ
        use_mask_for_lesion use_mask_for_organ
    """,
    202: """
        add_study upload_scans confirm_sure_entries confirm_entry start_import change_mappings exclude_rows
        apply_import redo_mask find_liver find_livers cancel_model resume_model add_parameter_file
        train_networks_on_folder register_networks create_cut retry_job
    """,
    204: """
        remove_member cancel_invitation remove_model choose_shipped_networks
    """,
    400: """
        remove_timepoint withdraw_study waive_scan withdraw_imported_visit withdraw_imported_lesion
        restore_rows withdraw_phantom confirm_phase guide_mask train_model run_all_recipes
        train_weekly_models lock_model train_networks cancel_networks
    """,
}
STATUSES = {name: status for status, names in ANSWERS.items() for name in names.split()}


@pytest.mark.parametrize("name", STATUSES)
def test_a_write_is_carried_out_with_its_own_scope_alone(world, name):
    body, token = BODIES.get(name), token_of(world.manager, world.trial, [rule_for(name).scope])
    if callable(body):
        response = world.call(name, files=body(world), token=token)
    else:
        ids = world.ids | {"patient_code": "P1", "version": world.version_for(name)}
        response = world.call(name, filled(body, ids), token=token)
    assert response.status_code == STATUSES[name], response.text


@pytest.mark.parametrize("name", ["list_jobs", "list_audit_entries"])
def test_a_filter_finds_no_patient_of_another_site(world, name):
    token = token_of(world.member("southerner", "reader", "South"), world.trial)
    query = {"patient": world.ids["patient_id"]}
    assert world.answer(name, query=query)["count"] > 0
    assert world.answer(name, query=query, token=token)["count"] == 0


def test_no_token_can_revoke_another(world):
    assert world.call("revoke_token", token=token_of(world.manager, world.trial)).status_code == 403
