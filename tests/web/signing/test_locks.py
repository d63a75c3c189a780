from decimal import Decimal

import pytest

from analysis.errors import InputError
from analysis.response import Role
from tests.web.cast import proposed_tumour, run_jobs
from tests.web.sonography import box, phantom_for, tissue
from trialweb.networks.outlines import outlines_of
from trialweb.reads import mask_editing, proposals, region_editing, services
from trialweb.reads.digests import load_dossiers
from trialweb.reads.features import StoredFeatures
from trialweb.reads.masks import why_not_needed
from trialweb.reads.models import Mask
from trialweb.reads.phases import confirm_phase
from trialweb.scans.models import Scan
from trialweb.trials.models import Assignment
from trialweb.ultrasound import services as ultrasound
from trialweb.ultrasound.stored import current_spectra

WHY = {"reason": "Second thoughts"}
SEEN = services.Observation(size_mm=Decimal(20))


def volume(case, visit):
    row = StoredFeatures([case], "volume-density").of_lesion(case, case.finding(case.lesions[0], visit))
    return row.values["volume_mm3"]


def test_nothing_changes_a_signed_visit(desk, cast):
    reader, visit = desk.reader, desk.visit(-7)
    desk.lesion = lesion = cast.featured(visit, 24, (7000, 50, 10))
    finding = desk.finding(-7)
    mask, tumour = finding.masks.get(), proposed_tumour(finding)
    liver = {"organ": "liver", "method": Mask.CASCADE, "volume_mm3": 1, "mean_value": 0, "file": tumour.file}
    region = lesion.read.regions.create(scan=finding.scan, **liver)
    desk.sign(-7)
    desk.read({56: 20})
    for change in (
        lambda: desk.measure(-7, 30),
        lambda: services.add_lesion(
            reader, visit, role=Role.TARGET, organ="Lung", nodal=False, observation=SEEN
        ),
        lambda: services.amend_finding(reader, finding, mean_hu=Decimal(4), **WHY),
        lambda: services.clear_finding(reader, finding, **WHY),
        lambda: services.withdraw_lesion(reader, lesion, **WHY),
        lambda: services.record_own_call(reader, desk.visit(56), criteria="RECIST1.1", response="PD", **WHY),
        lambda: proposals.accept_proposal(reader, tumour, lesion),
        lambda: mask_editing.use_diameters(reader, mask),
        lambda: mask_editing.accept_mask(reader, mask),
        lambda: mask_editing.redo_mask(reader, mask),
        lambda: mask_editing.guide_mask(reader, mask),
        lambda: region_editing.accept_region(reader, region),
        lambda: region_editing.withdraw_region(reader, region, **WHY),
        lambda: region_editing.paint_organ(reader, finding.scan, "liver", {}, replaces=region.pk),
    ):
        with pytest.raises(InputError, match="locked"):
            change()
    assert "signed" in why_not_needed(finding, mask.pk)


def test_features_stay_as_signed_through_an_amendment(desk, cast):
    visit = desk.visit(-7)
    cast.featured(visit, 24, (7000, 50, 10))
    signed = desk.sign(-7)
    desk.amend(-7)
    mask_editing.accept_mask(desk.reader, desk.finding(-7).masks.get())
    desk.measure(-7, 30)
    assert volume(desk.signed, visit) == 7000
    desk.abandon(-7)
    assert desk.sheet(-7).content_hash == signed.content_hash
    assert [mask.volume_mm3 for mask in desk.signed.masks.values()] == [7000]


def test_accepting_a_mask_in_an_amendment_answers_with_the_accepted_one(desk, cast, client):
    cast.featured(desk.visit(-7), 24, (7000, 50, 10))
    desk.sign(-7)
    desk.amend(-7)
    client.force_login(desk.reader)
    address = f"/api/v1/trials/{cast.trial.pk}/records/masks/{desk.finding(-7).masks.get().pk}/accept"
    answer = client.post(address).json()
    assert (answer["accepted_by"], answer["superseded_at"]) == (desk.reader.username, None)


def test_an_ultrasound_outline_is_locked_and_counts_as_signed(desk, cast):
    recording = ultrasound.add_recording(
        cast.coordinator, desk.visit(-7), tissue(1), phantom=phantom_for(cast)
    )
    outline = ultrasound.save_outline(desk.reader, recording, box())
    run_jobs()
    assert not current_spectra([desk.signed])
    signed = desk.sign(-7)
    with pytest.raises(InputError, match="locked"):
        ultrasound.save_outline(desk.reader, recording, box(), replaces=outline.pk)
    with pytest.raises(InputError, match="locked"):
        ultrasound.withdraw_outline(desk.reader, outline, **WHY)
    desk.amend(-7)
    ultrasound.withdraw_outline(desk.reader, outline, **WHY)
    assert [each.outline for each in current_spectra([desk.signed]).values()] == [outline]
    desk.abandon(-7)
    assert desk.sheet(-7).content_hash == signed.content_hash
    ultrasound.withdraw_recording(cast.coordinator, recording, **WHY)
    assert desk.states == ["sign-again"]


def test_a_patient_without_an_accepted_read_lets_no_draft_outline_count(desk, cast):
    recording = ultrasound.add_recording(
        cast.coordinator, desk.visit(-7), tissue(1), phantom=phantom_for(cast)
    )
    ultrasound.save_outline(desk.reader, recording, box())
    run_jobs()
    cast.patient("A").reads.create(imported_reader="Site")
    cases = [each.case for each in load_dossiers(desk.trial, desk.trial.patients.all())]
    assert [bool(case.read) for case in cases] == [False, True]
    assert not current_spectra(cases)


def test_the_signed_liver_counts_during_an_amendment(desk, cast):
    lesion = cast.featured(desk.visit(-7), 24, (7000, 50, 10))
    liver = {"organ": "liver", "method": Mask.CASCADE, "volume_mm3": 1, "mean_value": 0, "file": "liver"}
    signed = lesion.read.regions.create(scan=desk.finding(-7).scan, **liver)
    desk.sign(-7)
    desk.amend(-7)
    region_editing.withdraw_region(desk.reader, signed, **WHY)
    (dossier,) = load_dossiers(desk.trial, desk.trial.patients.all())
    assert [each.liver for each in outlines_of(dossier, dossier.case)] == [signed]


def test_changing_a_phase_needs_an_amendment_and_flags_the_signature(desk, cast):
    desk.lesion = cast.featured(desk.visit(-7), 24, (7000, 50, 10))
    scan = desk.finding(-7).scan
    desk.sign(-7)
    confirm_phase(desk.reader, scan, "portal-venous")
    with pytest.raises(InputError, match="locked"):
        confirm_phase(desk.reader, scan, "arterial", **WHY)
    assert desk.states == ["signed"]
    desk.amend(-7)
    confirm_phase(desk.reader, scan, "arterial", **WHY)
    desk.abandon(-7)
    assert desk.states == ["sign-again"]
    desk.sign(-7)
    assert desk.states == ["signed"]


@pytest.mark.parametrize(("before", "state"), [("portal-venous", "sign-again"), ("", "signed")])
def test_another_readers_change_of_phase_flags_a_signature_without_their_reason(desk, cast, before, state):
    desk.lesion = cast.featured(desk.visit(-7), 24, (7000, 50, 10))
    scan, second = desk.finding(-7).scan, cast.member("second", "reader")
    Scan.objects.update(phase=before)
    desk.sign(-7)
    Assignment.objects.create(patient=desk.patient, user=second, seat="second")
    confirm_phase(second, scan, "arterial", **WHY)
    assert desk.states == [state]
    assert desk.sheet(-7).reason == ("The contrast phase of a scan was changed." if before else "")
