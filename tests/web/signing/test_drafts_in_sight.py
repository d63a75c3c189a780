from types import SimpleNamespace

from django.urls import reverse
from django.utils import timezone

from tests.web.blinded import assign, sign
from tests.web.cast import proposed_tumour, run_jobs
from tests.web.sonography import box, phantom_for, tissue
from trialweb.api.trail import Trail
from trialweb.reads import region_editing
from trialweb.reads.models import Mask, OrganRegion, Read
from trialweb.reads.sight import Sight
from trialweb.trials.changes import membership_of
from trialweb.ultrasound import services as ultrasound
from trialweb.ultrasound.models import Outline, Spectra


def test_a_predictions_trail_has_the_signed_sizes_and_no_draft(desk):
    def sizes():
        trail = SimpleNamespace(_known_good=timezone.now())
        return [each.size_mm for each in Trail._targets(trail)]

    desk.read({-7: 100})
    desk.amend(-7)
    desk.measure(-7, 90)
    assert sizes() == [100]
    desk.sign(-7)
    assert sizes() == [90]


def adjudicator_of(desk):
    second, judge = desk.cast.member("second", "reader"), desk.cast.member("judge", "adjudicator")
    assign(desk.patient, second, "second")
    assign(desk.patient, judge, "adjudicator")
    sign(Read.objects.create(patient=desk.patient, reader=second), desk.visit(-7))
    return judge


def seen_by(user, desk, model):
    return set(Sight(membership_of(user, desk.trial.pk)).rows(model))


def test_an_adjudicator_sees_organ_regions_and_masks_as_signed(desk, cast, client, monkeypatch):
    lesion = cast.featured(desk.visit(-7), 24, (7000, 50, 10))
    finding = desk.finding(-7)
    mask, file = finding.masks.get(), proposed_tumour(finding).file
    liver = {"organ": "liver", "method": Mask.CASCADE, "volume_mm3": 1, "mean_value": 0, "file": file}
    signed = lesion.read.regions.create(scan=finding.scan, **liver)
    desk.sign(-7)
    judge = adjudicator_of(desk)
    desk.amend(-7)
    region_editing.withdraw_region(desk.reader, signed, reason="Wrong organ")
    draft = lesion.read.regions.create(scan=finding.scan, **liver)
    assert seen_by(judge, desk, OrganRegion) == {signed}
    assert seen_by(desk.reader, desk, OrganRegion) == {signed, draft}

    mask.supersede()
    drawn = []
    monkeypatch.setattr("trialweb.dashboard.views.images.load_region", drawn.append)
    monkeypatch.setattr("trialweb.dashboard.views.images.outlines", lambda *_: None)
    monkeypatch.setattr("trialweb.dashboard.views.images.load_slice", lambda *_: None)
    monkeypatch.setattr("trialweb.dashboard.views.images.slice_picture", lambda *_, **__: b"")
    client.force_login(judge)
    client.get(reverse("lesion-picture", args=[desk.trial.pk, finding.pk]), {"field": 80})
    assert drawn == [mask.file]


def test_an_adjudicator_sees_ultrasound_outlines_and_their_values_as_signed(desk, cast):
    recording = ultrasound.add_recording(
        cast.coordinator, desk.visit(-7), tissue(1), phantom=phantom_for(cast)
    )
    signed = ultrasound.save_outline(desk.reader, recording, box())
    run_jobs()
    desk.sign(-7)
    judge = adjudicator_of(desk)
    desk.amend(-7)
    ultrasound.withdraw_outline(desk.reader, signed, reason="Too wide")
    draft = ultrasound.save_outline(desk.reader, recording, box())
    run_jobs()
    assert seen_by(judge, desk, Outline) == {signed}
    assert {each.outline for each in seen_by(judge, desk, Spectra)} == {signed}
    assert {each.outline for each in seen_by(desk.reader, desk, Spectra)} == {signed, draft}
