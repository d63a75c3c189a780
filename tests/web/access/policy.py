"""Who may use each route, and who may know each secret. None of it is taken from the product's own rules."""

from collections import namedtuple

from trialweb.trials.roles import Right

# The manager and the statistician see the arm. The patient is at the northern site.
MANAGER, SOUTHERN = {"manager"}, {"southern coordinator", "southern site"}
COORDINATING = MANAGER | {"coordinator", "southern coordinator"}
ANALYSING = COORDINATING | {"statistician"}
STAFF = ANALYSING | {"monitor"}
SITES, READERS, ADJUDICATOR = {"site", "southern site"}, {"first", "second", "unassigned"}, {"adjudicator"}
BLINDED = READERS | ADJUDICATOR
MEMBERS = STAFF | SITES | BLINDED
OUTSIDERS = {"neighbour", "superuser"}
SIGNED_IN = MEMBERS | OUTSIDERS
ANYONE = SIGNED_IN | {"stranger"}
WITH_ARM = {"manager", "statistician"}
# Members who may not know of the patient at all.
ELSEWHERE = SOUTHERN | {"unassigned"}

# `scope` is what a token needs besides. No token has BROWSER.
Rule = namedtuple("Rule", "who scope names")
BROWSER = "a signed-in browser"

# The names of pages, then of operations.
RULES = [
    Rule(ANYONE, None, "healthz metrics no_such_route api-root login logout first-account invitation"),
    Rule(SIGNED_IN, None, """
        trial-list create-trial change-password openapi-json openapi-view
        list_trials describe_fields download_template
    """),
    Rule(ANYONE, None, """
        session mfa_authenticate to-provider openid_connect_callback forgotten-password reset-password
    """),
    Rule(SIGNED_IN, None, "account two-factor single-sign-on change-email confirm-email"),
    Rule(SIGNED_IN, BROWSER, "create_trial"),
    Rule(MEMBERS, BROWSER, "create_token change_daily_email"),
    Rule(MEMBERS, None, """
        home daily-email patient-list patient jobs activity tokens revoke-token queries query scan-slice
        scan-thumbnail bmode-frame
        list_work read_daily_email read_imaging_protocol list_tokens revoke_token list_patients read_patient
        list_timepoints read_timepoint list_studies list_scans read_scan read_slices read_quality list_reads
        list_lesions list_findings list_own_calls list_signatures list_queries read_query list_flagged_reads
        list_masks list_regions list_proposals list_phantoms list_recordings read_samples list_outlines
        list_spectra list_jobs
    """),
    Rule(STAFF | BLINDED, None, """
        patient-read reading-room reading-room-of ultrasound-room ultrasound-room-of lesion-picture
        mask-runs region-runs parametric-map
        read_finding read_mask_runs read_region_runs read_maps
    """),
    Rule(STAFF | READERS, None, "proposal-runs proposal-picture read_proposal_runs"),
    Rule(STAFF | SITES, None, "read_schedule"),
    Rule(STAFF | ADJUDICATOR, None, "adjudications adjudication list_adjudications read_adjudication"),
    Rule(ADJUDICATOR, Right.ADJUDICATE, "decide_adjudication"),
    Rule(COORDINATING, Right.ASSIGN, "assignments assign_members"),
    Rule(MEMBERS - ADJUDICATOR, None, "read_job"),
    Rule(STAFF, None, """
        patient-report read-report prediction-trail patient-audit phantoms response endpoints discrepancies
        compare segmentation networks models model audit readers
        list_assignments read_timetable read_settings list_covariates list_replacements list_models
        read_model read_trail list_networks list_training_scans read_agreement read_networks
        list_audit_entries
    """),
    Rule(STAFF - SOUTHERN, None, "model-report read_leaderboards"),
    Rule(MANAGER | {"monitor"}, None, "sign-ins list_sign_ins"),
    Rule(MANAGER, Right.MANAGE, """
        accept-read imaging-protocol members change-member remove-member cancel-invitation settings schedule
        change_settings change_imaging_protocol list_members add_member change_member remove_member
        list_invitations invite cancel_invitation accept_read change_timetable
    """),
    Rule(COORDINATING | SITES, Right.ENTER, """
        add-patient change-patient add-timepoint change-timepoint remove-timepoint upload replace-study
        withdraw-study inbox inbox-upload inbox-confirm inbox-entry inbox-discard inbox-thumbnail
        upload-recording withdraw-recording scheduled-scan expect-scan
        record_not_done expect_again add_patient change_patient add_timepoint change_timepoint
        remove_timepoint add_study withdraw_study upload_scans read_upload list_entries confirm_sure_entries
        read_entry discard_entry confirm_entry upload_replacement replace_study add_recording
        withdraw_recording
    """),
    Rule(COORDINATING, Right.ENTER, """
        waive-scan register-phantom replace-phantom withdraw-phantom import-template
        withdraw-imported-lesion withdraw-imported-visit
        set_covariates waive_scan withdraw_imported_visit withdraw_imported_lesion register_phantom
        withdraw_phantom
    """),
    Rule(COORDINATING & WITH_ARM, Right.ENTER, """
        imports import import-listing import-mapping exclude-rows restore-rows apply-import discard-import
        list_imports start_import read_import discard_import change_mappings exclude_rows restore_rows
        apply_import
    """),
    Rule(READERS, Right.READ, """
        save-finding own-call sign-visit open-amendment abandon-amendment set-phase change-phase
        withdraw-lesion clear-finding amend-finding type-enhancement correct-mask accept-mask redo-mask
        guide-mask use-diameters paint-organ accept-region withdraw-region accept-proposal dismiss-proposal
        find-liver save-outline withdraw-outline
        confirm_phase change_phase add_lesion withdraw_lesion record_finding amend_finding clear_finding
        record_own_call read_signing sign_visit open_amendment abandon_amendment correct_mask accept_mask
        redo_mask guide_mask use_diameters accept_region withdraw_region paint_organ accept_proposal
        dismiss_proposal find_liver save_outline withdraw_outline
    """),
    # An uploaded mask is the site's opinion, so only the readers of an ordinary trial may use one.
    Rule(set(), Right.READ, "attach-mask use_mask_for_lesion use_mask_for_organ"),
    Rule(COORDINATING | BLINDED, Right.QUERY, """
        query-scan query-recording query-finding query-visit
        raise_query close_query reopen_query
    """),
    Rule(COORDINATING, Right.QUERY, "send_query discard_query"),
    Rule(COORDINATING, Right.QUERY, "query-dates"),
    Rule(COORDINATING | SITES | READERS, Right.ANSWER, "answer_query"),
    Rule(ANALYSING | SITES | READERS, Right.RETRY, "retry-job retry_job"),
    Rule(ANALYSING, Right.TRAIN, """
        find-livers feature-sets withdraw-parameter-file choose-shipped-networks choose-networks
        withdraw-networks
        find_livers list_parameter_files add_parameter_file withdraw_parameter_file
    """),
    Rule(ANALYSING - SOUTHERN, Right.TRAIN, """
        train-networks register-networks cancel-networks train-weekly new-model cancel-model resume-model
        remove-model lock-model
        train_model run_all_recipes train_weekly_models remove_model cancel_model resume_model lock_model
        register_networks train_networks train_networks_on_folder choose_shipped_networks cancel_networks
        choose_networks withdraw_networks
    """),
    Rule(ANALYSING, Right.EXPORT, """
        export export-images download-images model-inputs
        describe_trial export_everything export_images download_inputs table_*
    """),
    Rule(ANALYSING - SOUTHERN, Right.EXPORT, """
        validate-model download-model feature-tests download-network
        download_network download_model download_feature_tests
    """),
    Rule(STAFF, Right.EXPORT, "export_audit_trail"),
    Rule(ANALYSING - SOUTHERN, BROWSER, "validate_model"),
    # A cut holds every site, and the arms.
    Rule(WITH_ARM, Right.EXPORT, """
        cuts cut cut-changes
        list_cuts read_cut download_cut_manifest download_cut download_cut_table list_cut_changes
        download_cut_changes
    """),
    Rule(WITH_ARM, Right.FREEZE, "create_cut"),
]  # fmt: skip
DECLARED = {name: rule for rule in RULES for name in rule.names.split()}

# These are about the caller's own account, so even a monitor changes something by them.
OWN_ACCOUNT = {"logout", "invitation", "revoke-token", "revoke_token", "create_token", "create_trial"}
OWN_ACCOUNT |= {"daily-email", "change_daily_email"}
# Pages that more may look at than may send.
SENT_BY = {"adjudication": ADJUDICATOR}
SIGNING = {"sign-visit", "open-amendment", "abandon-amendment", "read_signing"}
# The parameters that name nothing of a patient's. Any other does.
TRIAL_WIDE = {"trial_id", "member_id", "invitation_id", "token_id", "file_id", "cascade_id", "phantom_id"}

UNBLINDED = STAFF - SOUTHERN
KNOWN_TO = {
    "arm": WITH_ARM,
    "death": UNBLINDED | {"site"},
    "recorded PFS": UNBLINDED,
    "covariate": UNBLINDED,
    "prediction": UNBLINDED,
    "later visit": UNBLINDED | {"site"},
    "later date": UNBLINDED | {"site"},
    "northern code": MEMBERS - ELSEWHERE,
    "southern code": UNBLINDED | SOUTHERN,
    "site's answer": UNBLINDED | {"site"},
    "adjudicator's name": STAFF | ADJUDICATOR,
    "adjudicator's query": UNBLINDED | ADJUDICATOR,
}
for seat in ("first", "second"):
    KNOWN_TO[f"{seat} name"] = STAFF | {seat}
    KNOWN_TO[f"{seat} query"] = UNBLINDED | {seat}
    KNOWN_TO[f"{seat} sizes"] = KNOWN_TO[f"{seat} reason"] = UNBLINDED | ADJUDICATOR | {seat}


def rule_for(name):
    return DECLARED["table_*" if name.startswith("table_") else name]


def is_clinical(route):
    return any(each.endswith(("_id", "_code")) for each in route.parameters - TRIAL_WIDE)


def may_use(caller, route, *, central=True):
    rule = rule_for(route.name)
    who = rule.who if central else _in_an_ordinary_trial(rule)
    if route.method == "post":
        who = SENT_BY.get(route.name, who)
    names_patient = is_clinical(route) or route.name in ("raise_query", "assign_members")
    return caller in who and not (names_patient and caller in ELSEWHERE)


def _in_an_ordinary_trial(rule):
    """Everyone sees the arm, a reader sees what a monitor does, and a manager reads too."""
    if rule.scope == Right.READ:
        return READERS | MANAGER
    if rule.who in (WITH_ARM, COORDINATING & WITH_ARM) and rule.scope != Right.MANAGE:
        return rule.who | {"coordinator"}
    is_for_all = rule.scope is None and rule.who >= UNBLINDED
    return rule.who | READERS if is_for_all or "query-" in rule.names else rule.who
