"""Every address of a trial, tried as each kind of person, so that a new one cannot be forgotten."""

import pytest
from django.db import transaction
from django.urls import reverse

from tests.web.cast import ball_volume, proposed_tumour, settle
from tests.web.importing import upload
from tests.web.networks import ready_networks
from tests.web.sweeps import analysed
from trialweb.api.services import create_token
from trialweb.audit.models import AuditEntry
from trialweb.cuts.services import request_cut
from trialweb.dashboard.urls import within_trial
from trialweb.reads.mask_editing import paint_organ
from trialweb.trials.services import add_member, invite

OWNERS = {
    "coordinator": {
        "add-patient",
        "change-patient",
        "add-timepoint",
        "change-timepoint",
        "remove-timepoint",
        "upload",
        "withdraw-study",
        "register-phantom",
        "replace-phantom",
        "withdraw-phantom",
        "upload-recording",
        "withdraw-recording",
        "inbox",
        "inbox-upload",
        "inbox-confirm",
        "inbox-entry",
        "inbox-discard",
        "inbox-thumbnail",
        "waive-scan",
        "imports",
        "withdraw-imported-lesion",
        "withdraw-imported-visit",
        "import-template",
        "import",
        "import-listing",
        "import-mapping",
        "exclude-rows",
        "restore-rows",
        "apply-import",
        "discard-import",
    },
    "reader": {
        "save-finding",
        "own-call",
        "save-outline",
        "withdraw-outline",
        "set-phase",
        "change-phase",
        "withdraw-lesion",
        "clear-finding",
        "amend-finding",
        "type-enhancement",
        "correct-mask",
        "accept-mask",
        "redo-mask",
        "guide-mask",
        "accept-region",
        "withdraw-region",
        "accept-proposal",
        "dismiss-proposal",
        "find-liver",
        "use-diameters",
        "paint-organ",
        "attach-mask",
    },
    "statistician": {
        "export",
        "cuts",
        "cut",
        "cut-changes",
        "export-images",
        "download-images",
        "retry-job",
        "new-model",
        "train-weekly",
        "find-livers",
        "cancel-model",
        "resume-model",
        "remove-model",
        "lock-model",
        "validate-model",
        "download-model",
        "model-inputs",
        "feature-tests",
        "train-networks",
        "register-networks",
        "choose-shipped-networks",
        "cancel-networks",
        "choose-networks",
        "withdraw-networks",
        "download-network",
    },
    "manager": {
        "feature-sets",
        "withdraw-parameter-file",
        "accept-read",
        "members",
        "change-member",
        "remove-member",
        "cancel-invitation",
        "settings",
        "imaging-protocol",
    },
}
RESTRICTED = set().union(*OWNERS.values())
TRIAL_WIDE = {"cut_number", "file_id", "member_id", "invitation_id", "token_id", "template", "model_number"}
TRIAL_WIDE |= {"cascade_id", "role", "phantom_id"}


@pytest.fixture
def addresses(cast):
    """By name, each address and whether it names something of a patient's."""
    patient = cast.patient(site="North")
    lesion = cast.drawn(patient, {-5: 24, 56: 16})
    settle()
    measurement = lesion.measurements.latest("pk")
    invite(cast.manager, cast.trial, role="reader")
    create_token(cast.monitor, cast.trial, name="R", days=1, scopes=[])
    spectra = analysed(cast, measurement.timepoint)
    ids = {
        "patient_id": patient.pk,
        "timepoint_id": measurement.timepoint_id,
        "read_id": lesion.read_id,
        "lesion_id": lesion.pk,
        "measurement_id": measurement.pk,
        "mask_id": measurement.masks.get().pk,
        "proposal_id": proposed_tumour(measurement).pk,
        "scan_id": measurement.scan_id,
        "study_id": measurement.scan.study_id,
        "job_id": patient.jobs.first().pk,
        "member_id": cast.monitor.memberships.get().pk,
        "invitation_id": cast.trial.invitations.get().pk,
        "token_id": cast.trial.tokens.get().pk,
        "file_id": cast.trial.parameter_files.create(title="Own", text="setting: {}").pk,
        "model_number": cast.trial.predictors.first().number,
        "cut_number": request_cut(cast.statistician, cast.trial, name="Interim").number,
        "index": 3,
        "entry_id": cast.entry(ball_volume(12)).pk,
        "number": 0,
        "axis": 1,
        "region_id": paint_organ(cast.reader, measurement.scan, "aorta", {3: [0, 9]}, replaces=None).pk,
        "uploaded_id": measurement.scan.imported_masks.create(label="Liver", file="", volume_mm3=1).pk,
        "import_id": upload(cast, "subject,arm\nP1,A").pk,
        "cascade_id": ready_networks(cast).pk,
        "phantom_id": spectra.phantom_id,
        "recording_id": spectra.outline.recording_id,
        "outline_id": spectra.outline_id,
        "spectra_id": spectra.pk,
        "parameter": "MBF",
        "role": "liver",
        "template": "patients",
        "listing": "problems",
    }
    found = {}
    for route in within_trial:
        needed = {name: ids[name] for name in route.pattern.converters}
        address = reverse(route.name, kwargs={"trial_id": cast.trial.pk} | needed)
        found[route.name] = (f"{address}?field=70", bool(needed.keys() - TRIAL_WIDE))
    return found


def status(client, address):
    response = client.get(address)
    return (client.post(address) if response.status_code == 405 else response).status_code


def test_strangers_are_sent_to_sign_in(client, addresses):
    for address, _ in addresses.values():
        assert client.get(address).url.startswith("/accounts/login/")


def test_a_superuser_of_another_trial_finds_nothing(client, cast, addresses):
    client.force_login(cast.outsider)
    assert {status(client, address) for address, _ in addresses.values()} == {404}


def test_records_cannot_be_reached_through_ones_own_trial(client, cast, addresses):
    client.force_login(cast.outsider)
    for name, (address, is_clinical) in addresses.items():
        if is_clinical:
            own = address.replace(f"/trials/{cast.trial.pk}/", f"/trials/{cast.other_trial.pk}/")
            assert status(client, own) == 404, name


def test_a_member_limited_to_another_site_sees_nothing_of_the_patient(client, cast, addresses):
    south = cast.patient("P2", site="South").site
    add_member(cast.manager, cast.trial, cast.outsider, role="coordinator", site=south)
    client.force_login(cast.outsider)
    for name, (address, is_clinical) in addresses.items():
        if is_clinical:
            assert status(client, address) in (403, 404), name
        else:
            assert ">P1<" not in client.get(address).text, name


def test_a_monitor_sees_the_pages_and_changes_nothing(client, cast, addresses):
    client.force_login(cast.monitor)
    entries = AuditEntry.objects.count()
    for name, (address, _) in addresses.items():
        assert name == "revoke-token" or status(client, address) == (403 if name in RESTRICTED else 200), name
    assert client.post(addresses["new-model"][0]).status_code == 403
    assert AuditEntry.objects.count() == entries


@pytest.mark.parametrize("role", OWNERS)
def test_each_role_reaches_its_own_work(client, cast, addresses, role):
    client.force_login(getattr(cast, role))
    for name in OWNERS[role]:
        # Undone each time, since one action may remove what another needs.
        with transaction.atomic():
            assert status(client, addresses[name][0]) in (200, 302, 400), name
            transaction.set_rollback(True)


def test_every_page_of_a_simulated_trial_says_so(client, cast, addresses):
    type(cast.trial).objects.filter(pk=cast.trial.pk).update(simulated=True)
    client.force_login(cast.manager)
    responses = {name: client.get(address) for name, (address, _) in addresses.items()}
    pages = [
        page for page in responses.values() if page.status_code == 200 and "html" in page["Content-Type"]
    ]
    assert len(pages) > 20
    assert all(">simulated trial<" in page.text for page in pages)
