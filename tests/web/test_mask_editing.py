from decimal import Decimal

import numpy as np
import pytest
from django.urls import reverse

from analysis.errors import InputError
from analysis.features import FEATURE_SETS, needs_aorta
from analysis.imaging.volume import Region
from analysis.response import Role
from tests.web.cast import GRID, ball_volume, line_across, run_jobs
from trialweb.reads import mask_editing as editing
from trialweb.reads import region_editing
from trialweb.reads.cases import load_case
from trialweb.reads.features import StoredFeatures
from trialweb.reads.models import Mask, Measurement, Organ, OrganRegion
from trialweb.reads.services import Observation, amend_finding
from trialweb.scans.models import Scan
from trialweb.scans.quality import waive
from trialweb.scans.services import withdraw_study
from trialweb.scans.voxels import load_region, store_region
from trialweb.trials.models import CURRENT

VOXEL_MM3 = 3 * 1.25
# Ten pixels of the top slice, far from the ball.
SPECK = {15: [0, 10]}


@pytest.fixture
def lesion(cast):
    return cast.drawn(cast.patient(), {-5: 24, 56: 16})


def finding(lesion):
    return lesion.measurements.filter(CURRENT).latest("timepoint__date")


def mask_of(lesion):
    run_jobs()
    return finding(lesion).masks.get(CURRENT)


def volume_change(lesion):
    run_jobs()
    case = load_case(lesion.read.patient)
    stored = StoredFeatures([case], "volume-density")
    before, after = (stored.of_lesion(case, case.finding(lesion, each)) for each in case.timepoints)
    return after.values["volume_mm3"] - before.values["volume_mm3"]


def test_a_correction_is_a_new_version_whose_features_are_the_current_ones(cast, lesion):
    old, before = mask_of(lesion), volume_change(lesion)
    editing.correct_mask(cast.reader, old, SPECK)
    assert volume_change(lesion) == pytest.approx(before + 10 * VOXEL_MM3)
    assert Mask.objects.get(pk=old.pk).superseded_at is not None


def test_a_stroke_on_an_outdated_mask_is_refused(cast, lesion):
    seen = mask_of(lesion)
    first = editing.correct_mask(cast.reader, seen, SPECK)
    with pytest.raises(InputError, match="changed elsewhere"):
        editing.correct_mask(cast.reader, seen, {0: [0, 5]})
    assert mask_of(lesion) == first


def test_only_its_reader_changes_a_mask_and_never_to_nothing(cast, lesion):
    with pytest.raises(InputError, match="another reader"):
        editing.correct_mask(cast.manager, mask_of(lesion), SPECK)
    with pytest.raises(InputError, match="recorded as absent"):
        editing.correct_mask(cast.reader, mask_of(lesion), {index: [] for index in range(16)})


@pytest.mark.parametrize("work", ["corrected", "accepted", "none"])
def test_moving_a_line_keeps_a_mask_that_the_reader_has_worked_on(cast, lesion, work):
    if work == "corrected":
        editing.correct_mask(cast.reader, mask_of(lesion), SPECK)
    elif work == "accepted":
        editing.accept_mask(cast.reader, mask_of(lesion))
    before = mask_of(lesion)
    amend_finding(cast.reader, finding(lesion), reason="Moved", long_axis=line_across(8))
    assert finding(lesion).size_mm == 8
    assert (mask_of(lesion).file == before.file) == (work != "none")


def test_a_line_moved_in_another_tab_is_not_overwritten(cast, lesion):
    seen = finding(lesion)
    amend_finding(cast.reader, seen, reason="Moved", long_axis=line_across(18))
    with pytest.raises(InputError, match="changed elsewhere"):
        amend_finding(cast.reader, seen, reason="Moved", long_axis=line_across(12))
    assert finding(lesion).size_mm == 18


def test_undoing_every_stroke_gives_back_an_automatic_mask(cast, lesion):
    painted = editing.correct_mask(cast.reader, mask_of(lesion), SPECK)
    assert not editing.correct_mask(cast.reader, painted, {15: []}).is_readers


def test_a_line_on_one_lesion_is_not_recorded_as_another(cast):
    patient = cast.patient()
    first = cast.drawn(patient, {-5: 30, 56: 30})
    second, later = cast.typed(patient, {-5: 12}), finding(first)
    # Well away from the middle of the first, but inside its mask.
    line = GRID.to_patient([[8, 21, 42], [8, 27, 42]]).tolist()
    with pytest.raises(InputError, match="lies on T1"):
        cast.target(later.timepoint, Observation(scan=later.scan, long_axis=line), second)


def test_redo_gives_the_automatic_mask_again(cast, lesion):
    automatic = mask_of(lesion)
    editing.redo_mask(cast.reader, editing.correct_mask(cast.reader, automatic, SPECK))
    assert (mask_of(lesion).file, mask_of(lesion).is_readers) == (automatic.file, False)


def test_a_masks_diameters_can_replace_a_careless_line(cast, lesion):
    editing.accept_mask(cast.reader, mask_of(lesion))
    amend_finding(cast.reader, finding(lesion), reason="Moved", long_axis=line_across(8))
    editing.use_diameters(cast.reader, mask_of(lesion))
    assert float(finding(lesion).size_mm) == pytest.approx(16, abs=1.25)


def test_a_drawn_viable_diameter_decides_mrecist_and_keeps_the_mask(cast, lesion):
    before = mask_of(lesion)
    for measurement, viable in zip(lesion.measurements.order_by("pk"), (20, 14), strict=True):
        amend_finding(
            cast.reader,
            measurement,
            reason="Drawn",
            viable_scan=measurement.scan,
            viable_axis=line_across(viable),
        )
    assert (finding(lesion).viable_mm, mask_of(lesion).file) == (14, before.file)
    (call,) = load_case(lesion.read.patient).review.assessment("mRECIST").visits
    assert (call.response, call.sum_mm) == ("PR", 14)


def test_an_organ_region_reports_its_mean_and_goes_when_erased(cast, lesion):
    scan = finding(lesion).scan
    region = region_editing.paint_organ(cast.reader, scan, Organ.AORTA, SPECK, replaces=None)
    voxels = ball_volume(16, seed=scan.study.timepoint_id).voxels
    assert (region.mean_value, region.volume_mm3) == pytest.approx(
        (voxels[15, 0, :10].mean(), 10 * VOXEL_MM3)
    )
    with pytest.raises(InputError, match="changed elsewhere"):
        region_editing.paint_organ(cast.reader, scan, Organ.AORTA, SPECK, replaces=None)
    region_editing.paint_organ(cast.reader, scan, Organ.AORTA, {15: []}, replaces=region.pk)
    assert not OrganRegion.objects.filter(CURRENT).exists()


@pytest.fixture
def uploaded(cast):
    """A slab of 12 rows by 20 columns, 15 by 20 mm, whose diagonal is 25 mm from corner to corner."""
    scan = cast.scan(cast.timepoint(cast.patient(), -5))
    region = Region(np.ones((2, 12, 20), dtype=bool), (7, 18, 22))
    return scan.imported_masks.create(
        label="Segment 1", file=store_region(region), volume_mm3=480 * VOXEL_MM3
    )


def test_an_uploaded_mask_measures_a_new_target_and_no_worker_replaces_it(cast, uploaded):
    editing.attach_to_lesion(cast.reader, uploaded, Role.TARGET, organ="Liver")
    run_jobs()
    mask = Mask.objects.get()
    assert (mask.method, load_region(mask.file).voxels.sum(), mask.feature_sets.count()) == (
        "uploaded",
        480,
        sum(not needs_aorta(name) for name in FEATURE_SETS),
    )
    assert Decimal(23) < Measurement.objects.get().size_mm <= 25


def test_an_uploaded_mask_can_be_the_liver(client, cast, uploaded):
    client.force_login(cast.reader)
    client.post(reverse("attach-mask", args=[cast.trial.pk, uploaded.pk]), {"target": "liver"})
    assert OrganRegion.objects.values_list("organ", "volume_mm3").get() == ("liver", 480 * VOXEL_MM3)


@pytest.mark.parametrize("axis", [1, 2])
def test_coronal_and_sagittal_cuts_hold_the_scans_own_values(client, cast, uploaded, axis):
    client.force_login(cast.reader)
    served = client.get(reverse("scan-slice", args=[cast.trial.pk, uploaded.scan_id, axis, 20])).content
    expected = ball_volume(24, seed=uploaded.scan.study.timepoint_id).voxels.take(20, axis)
    assert np.array_equal(np.frombuffer(served, "<i2").reshape(GRID.shape[0], -1), expected)


def test_a_scan_that_failed_quality_control_is_measured_only_once_waived(cast):
    scan = cast.scan(cast.timepoint(cast.patient(), -5))
    Scan.objects.update(acquisition={"slice_thickness_mm": 30})
    seen = Observation(scan=scan, long_axis=line_across(24))
    with pytest.raises(InputError, match="failed quality control"):
        cast.target(scan.study.timepoint, seen)
    waive(cast.coordinator, Scan.objects.get(), reason="The only scan there is")
    assert cast.target(scan.study.timepoint, seen).size_mm == 24


def test_a_study_with_a_painted_organ_cannot_be_withdrawn(cast):
    scan = cast.scan(cast.timepoint(cast.patient(), -5))
    region_editing.paint_organ(cast.reader, scan, Organ.AORTA, SPECK, replaces=None)
    with pytest.raises(InputError, match="must clear"):
        withdraw_study(cast.coordinator, scan.study, reason="Wrong patient")


def test_the_room_offers_the_baseline_the_nadir_and_the_prior_scan(client, cast):
    patient = cast.patient()
    cast.drawn(patient, {-5: 30, 56: 14, 112: 18, 168: 20}, hu=[40] * 4)
    client.force_login(cast.reader)
    room = client.get(
        reverse("reading-room", args=[cast.trial.pk, patient.timepoints.latest("date").pk])
    ).context["room"]
    shown = [(each["name"], each["roles"]) for each in room["earlier"]]
    assert shown == [("Baseline", ["baseline"]), ("Day 56", ["nadir"]), ("Day 112", ["prior"])]
