"""One contract for every service that changes a trial: who may call it, and what it leaves in the trail."""

from collections import namedtuple
from decimal import Decimal
from inspect import getmembers, isfunction, signature
from io import BytesIO
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.core.exceptions import PermissionDenied
from django.core.files.storage import default_storage
from django.db import transaction
from django.http import Http404

from analysis.errors import InputError
from tests.web.cast import day, proposed_tumour, trained_cast
from tests.web.networks import ready_networks
from tests.web.sonography import box, phantom_for, phantom_frames, tissue
from trialweb.accounts.models import User
from trialweb.api import services as tokens
from trialweb.audit.models import AuditEntry
from trialweb.cuts import services as cuts
from trialweb.networks import services as networks
from trialweb.predictions import services as predictions
from trialweb.predictions.design import Design
from trialweb.reads import cascade, mask_editing, parameter_files, phases, proposals, region_editing
from trialweb.reads import services as reads
from trialweb.reads.models import Mask, Measurement
from trialweb.review import adjudication, assignments, daily_email, queries, replacements, schedules, signing
from trialweb.scans import services as scans
from trialweb.scans import uploads
from trialweb.scans.models import Study
from trialweb.trials import patients
from trialweb.trials import services as trials
from trialweb.ultrasound import services as ultrasound

ROLES = {"manager", "coordinator", "reader", "statistician", "monitor"}
MANAGE, ENTER, READ = {"manager"}, {"manager", "coordinator"}, {"manager", "reader"}
ANALYSE = {"manager", "coordinator", "statistician"}
WHY = {"reason": "Site query"}
SEEN = reads.Observation(size_mm=Decimal(17))

Service = namedtuple("Service", "function roles actor arguments action before after")
SERVICES = [
    Service(
        trials.change_settings, MANAGE, "manager", lambda w: ([w.trial], {"early_visit_days": 70} | WHY),
        "settings changed", {"early_visit_days": 91}, {"early_visit_days": 70},
    ),
    Service(
        trials.add_member, MANAGE, "manager", lambda w: ([w.trial, w.newcomer], {"role": "reader"}),
        "member added", {}, {"role": "reader"},
    ),
    Service(
        trials.change_member, MANAGE, "manager", lambda w: ([w.membership], {"role": "reader", "site": None}),
        "member changed", {"role": "monitor"}, {"role": "reader"},
    ),
    Service(
        trials.remove_member, MANAGE, "manager", lambda w: ([w.membership], {}),
        "member removed", {"role": "monitor"}, {},
    ),
    Service(
        trials.invite, MANAGE, "manager", lambda w: ([w.trial], {"role": "reader"}),
        "invitation made", {}, {"role": "reader"},
    ),
    Service(
        trials.cancel_invitation, MANAGE, "manager", lambda w: ([w.trial.invitations.get()], {}),
        "invitation cancelled", {"role": "monitor"}, {"role": "monitor"},
    ),
    Service(
        patients.add_patient, ENTER, "coordinator", lambda w: ([w.trial], {"code": "P9"}),
        "patient added", {}, {"code": "P9"},
    ),
    Service(
        patients.change_patient, ENTER, "coordinator",
        lambda w: ([w.patient], {"code": "C00", "site": "North", "arm": "", "treatment_start": day(1)} | WHY),
        "dates recorded", {"treatment_start": "2024-03-01"}, {"treatment_start": "2024-03-02"},
    ),
    Service(
        patients.set_covariates, ENTER, "coordinator", lambda w: ([w.patient, {"age": 61.0}], {}),
        "covariates recorded", {}, {"values": {"age": 61.0}},
    ),
    Service(
        patients.add_timepoint, ENTER, "coordinator", lambda w: ([w.patient], {"name": "X", "study_day": 9}),
        "timepoint added", {}, {"study_day": 9},
    ),
    Service(
        patients.change_timepoint, ENTER, "coordinator",
        lambda w: ([w.early], {"name": "Day 56", "date": day(57), "study_day": None} | WHY),
        "timepoint changed", {"date": "2024-04-26"}, {"date": "2024-04-27"},
    ),
    Service(
        patients.remove_timepoint, ENTER, "coordinator", lambda w: ([w.empty], {}),
        "timepoint removed", {"name": "Day 300"}, {},
    ),
    Service(
        uploads.upload_study, ENTER, "coordinator", lambda w: ([w.empty, w.cast.study(w.empty)], {}),
        "study uploaded", {}, {},
    ),
    Service(
        uploads.upload_to_inbox, ENTER, "coordinator", lambda w: ([w.trial, w.cast.study(w.empty)], {}),
        "scans uploaded", {}, {},
    ),
    Service(
        phases.confirm_phase, READ, "reader", lambda w: ([w.measurement.scan, "arterial"], WHY),
        "phase confirmed", {"phase": "portal-venous"}, {"phase": "arterial"},
    ),
    Service(
        queries.raise_query, ENTER | READ, "reader", lambda w: ([w.early], {"text": "Which day?"}),
        "query raised", {}, {"about": "visit-date", "state": "open"},
    ),
    Service(
        scans.withdraw_study, ENTER, "coordinator", lambda w: ([Study.objects.get(uid="spare")], WHY),
        "study withdrawn", {"uid": "spare"}, {},
    ),
    Service(
        reads.add_lesion, READ, "reader",
        lambda w: ([w.early], {"role": "new", "organ": "Lung", "nodal": False, "observation": SEEN}),
        "lesion added", {}, {"name": "N1", "organ": "Lung"},
    ),
    Service(
        reads.record_finding, READ, "reader",
        lambda w: ([w.measurement.lesion, w.early, SEEN], {"replaces": w.measurement.pk} | WHY),
        "finding recorded", {"size_mm": "16"}, {"size_mm": "17"},
    ),
    Service(
        reads.amend_finding, READ, "reader",
        lambda w: ([w.measurement], {"scan": None, "size_mm": Decimal(17)} | WHY),
        "finding recorded", {"size_mm": "16"}, {"size_mm": "17"},
    ),
    Service(
        mask_editing.accept_mask, READ, "reader", lambda w: ([w.measurement.masks.get()], {}),
        "mask accepted", {}, {},
    ),
    Service(
        mask_editing.guide_mask, READ, "reader", lambda w: ([w.measurement.masks.get()], {}),
        "mask to be guided", {}, {"corrected_slices": [8]},
    ),
    Service(
        region_editing.accept_region, READ, "reader", lambda w: ([w.region], {}),
        "region accepted", {}, {"method": "liver-cascade"},
    ),
    Service(
        region_editing.withdraw_region, READ, "reader", lambda w: ([w.region], WHY),
        "region withdrawn", {"organ": "liver"}, {},
    ),
    Service(
        proposals.accept_proposal, READ, "reader",
        lambda w: ([w.proposal, w.measurement.lesion], {"replaces": w.measurement.masks.get().pk}),
        "proposal accepted", {"outcome": ""}, {"outcome": "accepted"},
    ),
    Service(
        proposals.dismiss_proposal, READ, "reader", lambda w: ([w.proposal], {}),
        "proposal dismissed", {"outcome": ""}, {"outcome": "dismissed"},
    ),
    Service(
        cascade.request_cascade, READ, "reader", lambda w: ([w.measurement.scan], {}),
        "liver cascade requested", {}, {"scans": 1},
    ),
    Service(
        cascade.request_cascades, ANALYSE, "statistician", lambda w: ([w.trial], {}),
        "liver cascade requested", {}, {"scans": 26},
    ),
    Service(
        reads.clear_finding, READ, "reader", lambda w: ([w.measurement], WHY),
        "finding cleared", {"size_mm": "16"}, {},
    ),
    Service(
        reads.withdraw_lesion, READ, "reader", lambda w: ([w.measurement.lesion], WHY),
        "lesion withdrawn", {"name": "T1"}, {},
    ),
    Service(
        reads.record_own_call, READ, "reader",
        lambda w: ([w.early], {"criteria": "RECIST1.1", "response": "SD"} | WHY),
        "own call recorded", {}, {"response": "SD"},
    ),
    Service(
        reads.accept_read, MANAGE, "manager", lambda w: ([w.patient.reads.get(accepted=False)], WHY),
        "read accepted", {"accepted": False}, {"accepted": True},
    ),
    Service(
        predictions.request_training, ANALYSE, "statistician",
        lambda w: ([w.trial, Design.of("delta-fusion", variant="min")], {}), "model added", {}, {"number": 4},
    ),
    Service(
        predictions.cancel_training, ANALYSE, "statistician", lambda w: ([w.predictor], {}),
        "training cancelled", {"paused": False}, {"paused": True},
    ),
    Service(
        predictions.resume_training, ANALYSE, "statistician", lambda w: ([w.trial.predictors.last()], {}),
        "training resumed", {"paused": True}, {"paused": False},
    ),
    Service(
        predictions.remove_predictor, ANALYSE, "statistician", lambda w: ([w.predictor], {}),
        "model removed", {"removed": False}, {"removed": True},
    ),
    Service(
        predictions.lock_model, ANALYSE, "statistician", lambda w: ([w.predictor, w.predictor.model.pk], {}),
        "model locked", {"locked_model_id": None}, {"paused": False},
    ),
    Service(
        parameter_files.add_parameter_file, ANALYSE, "statistician",
        lambda w: ([w.trial], {"title": "Narrow", "content": b"setting: {binWidth: 5}"}),
        "parameter file added", {}, {"title": "Narrow", "text": "setting: {binWidth: 5}"},
    ),
    Service(
        parameter_files.withdraw_parameter_file, ANALYSE, "statistician",
        lambda w: ([w.trial.parameter_files.get()], WHY), "parameter file withdrawn", {"title": "Old"}, {},
    ),
    Service(
        networks.request_training, ANALYSE, "statistician",
        lambda w: ([w.trial], {"title": "Own", "steps": 9, "folder": w.cast.study(w.empty)}),
        "network training requested", {}, {"title": "Own", "steps": 9},
    ),
    Service(
        networks.register_networks, ANALYSE, "statistician",
        lambda w: ([w.trial], {"title": "Own", "liver": BytesIO(b"one"), "tumour": BytesIO(b"other")}),
        "networks registered", {}, {"title": "Own"},
    ),
    Service(
        networks.cancel_networks, ANALYSE, "statistician",
        lambda w: ([w.trial.cascades.get(title="Unchecked")], {}),
        "networks cancelled", {"state": "queued"}, {"state": "cancelled"},
    ),
    Service(
        networks.choose_networks, ANALYSE, "statistician",
        lambda w: ([w.trial.cascades.get(title="Spare")], WHY),
        "networks chosen", {"chosen": False}, {"chosen": True},
    ),
    Service(
        networks.choose_shipped, ANALYSE, "statistician", lambda w: ([w.trial], WHY),
        "networks set aside", {"chosen": True}, {"chosen": False},
    ),
    Service(
        networks.withdraw_networks, ANALYSE, "statistician",
        lambda w: ([w.trial.cascades.get(chosen=True)], WHY),
        "networks withdrawn", {"chosen": True}, {"chosen": False, "withdrawn": True},
    ),
    Service(
        networks.download_network, ANALYSE, "statistician",
        lambda w: ([w.trial.cascades.get(chosen=True), "liver"], {}), "network downloaded", {}, {},
    ),
    Service(
        ultrasound.register_phantom, ENTER, "coordinator",
        lambda w: ([w.trial, phantom_frames()], {"scanner": "Other", "setting": "Deep"}),
        "phantom registered", {}, {"scanner": "Other", "attenuation": 0.786},
    ),
    Service(
        ultrasound.withdraw_phantom, ENTER, "coordinator",
        lambda w: ([w.trial.phantoms.get(scanner="Spare")], WHY),
        "phantom withdrawn", {"scanner": "Spare"}, {},
    ),
    Service(
        ultrasound.add_recording, ENTER, "coordinator",
        lambda w: ([w.empty, tissue(2)], {"phantom": w.trial.phantoms.get(scanner="Sonix")}),
        "recording stored", {}, {"scanner": "Sonix"},
    ),
    Service(
        ultrasound.withdraw_recording, ENTER, "coordinator", lambda w: ([w.early.recordings.get()], WHY),
        "recording withdrawn", {"scanner": "Sonix"}, {},
    ),
    Service(
        ultrasound.save_outline, READ, "reader",
        lambda w: ([w.outline.recording, box(12)], {"replaces": w.outline.pk} | WHY),
        "outline saved", {"polygons": box()}, {"polygons": box(12)},
    ),
    Service(
        ultrasound.withdraw_outline, READ, "reader", lambda w: ([w.outline], WHY),
        "outline withdrawn", {"polygons": box()}, {},
    ),
    Service(
        cuts.request_cut, ANALYSE, "statistician", lambda w: ([w.trial], {"name": "Interim"}),
        "cut requested", {}, {"name": "Interim"},
    ),
    Service(
        tokens.create_token, ANALYSE, "statistician", lambda w: ([w.trial], {"name": "R", "days": 1}),
        "token created", {}, {"name": "R"},
    ),
    Service(
        tokens.revoke_token, {"statistician"}, "statistician", lambda w: ([w.trial.tokens.get()], {}),
        "token revoked", {"name": "Old"}, {"name": "Old"},
    ),
]  # fmt: skip
WITHOUT_PATIENT = (
    patients.add_patient,
    uploads.upload_to_inbox,
    ultrasound.register_phantom,
    ultrasound.withdraw_phantom,
)
every_service = pytest.mark.parametrize("service", SERVICES, ids=lambda each: each.function.__name__)


@pytest.fixture(scope="module")
def cast(django_db_setup, django_db_blocker):
    with trained_cast(django_db_blocker) as cast:
        patient = cast.trial.patients.get(code="C00")
        cast.typed(patient, {-7: 41}, reader=cast.manager)
        cast.timepoint(patient, 300)
        Study.objects.create(timepoint=cast.timepoint(patient, 310), uid="spare", report={}, versions={})
        trials.invite(cast.manager, cast.trial, role="monitor")
        tokens.create_token(cast.statistician, cast.trial, name="Old", days=1)
        cast.trial.parameter_files.create(title="Old", text="setting: {}")
        cast.southerners = [cast.member(f"south-{role}", role, "South") for role in ("coordinator", "reader")]
        User.objects.create_user("newcomer")
        ready_networks(cast, "Spare")
        phantom_for(cast, scanner="Spare")
        early = patient.timepoints.get(name="Day 56")
        recording = ultrasound.add_recording(cast.coordinator, early, tissue(1), phantom=phantom_for(cast))
        ultrasound.save_outline(cast.reader, recording, box())
        ready_networks(cast, "Unchecked", liver_file="", tumour_file="")
        cast.trial.predictors.update(checked_revision=10**6)
        cast.trial.predictors.filter(number=3).update(paused=True)
        yield cast


@pytest.fixture
def world(cast):
    trial = cast.manager.memberships.get().trial
    patient = trial.patients.get(code="C00")
    early = patient.timepoints.get(name="Day 56")
    # Each test has a storage of its own.
    ready_networks(cast, chosen=True)
    measurement = early.measurements.get()
    Mask._base_manager.filter(measurement=measurement).update(method=Mask.CORRECTED, corrected_slices=[8])
    liver = {
        "scan": measurement.scan,
        "organ": "liver",
        "method": Mask.CASCADE,
        "volume_mm3": 1,
        "mean_value": 0,
    }
    return SimpleNamespace(
        proposal=proposed_tumour(measurement),
        region=measurement.lesion.read.regions.create(**liver),
        outline=measurement.lesion.read.outlines.get(),
        cast=cast,
        trial=trial,
        patient=patient,
        early=early,
        predictor=trial.predictors.first(),
        empty=patient.timepoints.get(name="Day 300"),
        measurement=measurement,
        membership=cast.monitor.memberships.get(),
        newcomer=User.objects.get(username="newcomer"),
    )


def call(service, actor, world):
    positional, named = service.arguments(world)
    service.function(actor, *positional, **named)


def every_row():
    return {model: list(model._base_manager.order_by("pk").values_list()) for model in apps.get_models()}


def test_the_contract_covers_every_service_that_takes_an_actor():
    modules = (
        trials,
        patients,
        uploads,
        scans,
        phases,
        reads,
        proposals,
        cascade,
        parameter_files,
        predictions,
        networks,
        ultrasound,
        cuts,
        tokens,
        adjudication,
        assignments,
        queries,
        replacements,
        signing,
        schedules,
        daily_email,
    )
    public = {
        function
        for module in modules
        for name, function in getmembers(module, isfunction)
        if function.__module__ == module.__name__ and name[0] != "_"
    }
    with_actor = {function for function in public if "actor" in signature(function).parameters}
    # These add a trial, many rows, or rows in two trials, and have tests of their own.
    apart = {
        trials.create_trial,
        predictions.request_leaderboard,
        predictions.request_weekly_models,
        predictions.validate_on,
    }
    # Who may do these depends on the query or the study; see test_queries.py.
    apart |= {*queries.ACTIONS.values(), replacements.upload_replacement, replacements.replace_with_stored}
    # These need a central review; see test_adjudication.py and signing/.
    apart |= {assignments.assign, assignments.share_out, adjudication.adjudicate}
    apart |= {signing.sign_visit, signing.open_amendment, signing.abandon_amendment}
    # These need a schedule, or change no clinical record; see test_worklist.py.
    apart |= {schedules.record_not_done, schedules.expect_again, daily_email.choose_daily_email}
    # This guards other services, and changes nothing itself.
    apart.add(reads.keeping_reads_possible)
    assert with_actor - {each.function for each in SERVICES} == apart


@every_service
def test_a_change_records_who_before_after_and_why(service, cast, world):
    actor, last = getattr(cast, service.actor), AuditEntry.objects.first()
    reason = service.arguments(world)[1].get("reason", "")
    call(service, actor, world)
    entry = AuditEntry.objects.get(pk__gt=last.pk, action=service.action)
    assert (entry.actor, entry.trial_id, entry.reason) == (actor, cast.trial.pk, reason)
    assert service.before.items() <= entry.before.items()
    assert service.after.items() <= entry.after.items()
    assert entry.differences or service.function in (uploads.upload_study, uploads.upload_to_inbox)


@every_service
def test_a_change_whose_audit_entry_fails_is_not_made(service, cast, world, monkeypatch):
    save, before = AuditEntry.save, every_row()

    def fail(entry, **options):
        if entry.action == service.action:
            raise OSError("disk full")
        save(entry, **options)

    monkeypatch.setattr(AuditEntry, "save", fail)
    with pytest.raises(OSError, match="disk full"):
        call(service, getattr(cast, service.actor), world)
    assert every_row() == before
    assert not default_storage.exists("incoming") or not default_storage.listdir("incoming")[1]


@every_service
def test_other_roles_are_refused_and_a_superuser_outsider_finds_nothing(service, cast, world):
    refusal = Http404 if service.function is tokens.revoke_token else PermissionDenied
    for role in ROLES - service.roles:
        with pytest.raises(refusal):
            call(service, getattr(cast, role), world)
    with pytest.raises(Http404):
        call(service, cast.outsider, world)


@pytest.mark.parametrize(
    "service",
    [each for each in SERVICES if each.roles in (ENTER, READ) and each.function not in WITHOUT_PATIENT],
    ids=lambda each: each.function.__name__,
)
def test_another_sites_staff_cannot_find_the_patient(service, cast, world):
    with pytest.raises(Http404):
        call(service, cast.southerners[service.roles == READ], world)


def test_creating_a_trial_is_audited_without_its_key(cast):
    trial = trials.create_trial(cast.reader, name="Third")
    member, created = AuditEntry.objects.filter(trial_id=trial.pk, actor=cast.reader)
    assert (created.after["name"], member.after["role"]) == ("Third", "manager")
    assert trial.uid_key not in str(created.after)


def test_the_work_of_workers_is_audited_without_an_actor(cast):
    actions = set(AuditEntry.objects.filter(actor=None).values_list("action", flat=True))
    assert actions == {"features extracted", "model added", "model trained"}


def test_records_are_never_saved_again_or_deleted(world):
    measurement = world.measurement
    mask = measurement.masks.get()
    rows = [measurement, measurement.lesion, measurement.scan.study, mask, mask.feature_sets.get()]
    rows += [world.patient.courses.get(), world.patient.predictions.first(), AuditEntry.objects.first()]
    for row in rows:
        with pytest.raises(TypeError, match="never overwritten"):
            row.save()
        with pytest.raises(TypeError, match="never deleted"), transaction.atomic():
            row.delete()


def test_a_record_is_superseded_only_once(cast, world):
    stale_tab = Measurement.objects.get(pk=world.measurement.pk)
    reads.record_finding(cast.reader, stale_tab.lesion, world.early, SEEN, replaces=stale_tab.pk)
    before = every_row()
    with pytest.raises(InputError, match="already been replaced"):
        reads.clear_finding(cast.reader, stale_tab, **WHY)
    assert every_row() == before
