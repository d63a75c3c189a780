"""What a reader does with masks: correct, accept or redo them, and use uploaded ones."""

from django.http import Http404

from analysis.errors import InputError
from analysis.imaging.runs import Runs, to_runs, with_slices
from analysis.response import Role
from trialweb.accounts.models import User
from trialweb.reads import services
from trialweb.reads.lines import axes_of
from trialweb.reads.locks import check_unlocked, current_signature
from trialweb.reads.masks import ORIGIN, carry_mask, diameters_of, make_mask, put_mask, request_mask
from trialweb.reads.models import Lesion, Mask, Measurement
from trialweb.scans.models import ImportedMask
from trialweb.scans.voxels import load_region
from trialweb.trials.changes import membership_of
from trialweb.trials.horizon import reader_change
from trialweb.trials.models import CURRENT


def correct_mask(actor: User, mask: Mask, slices: Runs) -> Mask:
    measurement = mask.measurement
    assert measurement.scan
    before, shape = load_region(mask.file), measurement.scan.geometry.shape
    region = with_slices(before, slices, shape)
    if region is None:
        raise InputError("That would leave the mask empty. A lesion that has gone is recorded as absent.")
    old, new = to_runs(before, shape), to_runs(region, shape)
    changed = {index for index in slices if old.get(index, []) != new.get(index, [])}
    painted = sorted({*mask.corrected_slices, *changed})
    corrected = make_mask(measurement, region, Mask.CORRECTED, weights=mask.weights, corrected_slices=painted)
    # Once every stroke is undone, it is the mask that it began as.
    if same := measurement.masks.filter(file=corrected.file).order_by("pk").first():
        for name in ORIGIN:
            setattr(corrected, name, getattr(same, name))
    with reader_change(actor, measurement.timepoint, "Corrected with the brush") as change:
        _check_current(actor, mask)
        return put_mask(change, corrected)


def accept_mask(actor: User, mask: Mask) -> Mask:
    with reader_change(actor, mask.measurement.timepoint) as change:
        _check_current(actor, mask)
        if current_signature(mask.measurement.lesion.read_id, mask.measurement.timepoint):
            # Accepting is in place, and the signed row must outlast the amendment.
            carry_mask(change, Mask.objects.get(pk=mask.pk), mask.measurement)
            mask = mask.measurement.masks.get(CURRENT)
        if Mask.objects.filter(pk=mask.pk, accepted_by=None).update(accepted_by=actor):
            change.log("mask accepted", mask, after={"file": mask.file, "method": mask.method})
        return Mask.objects.get(pk=mask.pk)


def redo_mask(actor: User, mask: Mask, segmenter: str = "") -> None:
    """Set the mask aside, with any corrections, and segment again from the reader's lines."""
    with reader_change(actor, mask.measurement.timepoint, "To be segmented again") as change:
        _check_current(actor, mask)
        change.withdraw("mask withdrawn", mask)
        request_mask(mask.measurement, segmenter)


def guide_mask(actor: User, mask: Mask) -> None:
    """Segment again round the slices that the reader corrected. The mask stays until that is done."""
    with reader_change(actor, mask.measurement.timepoint) as change:
        _check_current(actor, mask)
        if not Mask.objects.get(pk=mask.pk).can_guide:
            raise InputError("Correct a slice with the brush first, and accept the mask only afterwards.")
        change.log("mask to be guided", mask, after={"corrected_slices": mask.corrected_slices})
        request_mask(mask.measurement, guide=mask)


def use_diameters(actor: User, mask: Mask) -> Measurement:
    with reader_change(actor, mask.measurement.timepoint):
        _check_current(actor, mask)
        reason = "The diameters of the mask"
        return services.amend_finding(
            actor, mask.measurement, reason=reason, keep_mask=True, **axes_of(mask.diameters)
        )


def attach_to_lesion(
    actor: User, source: ImportedMask, lesion: Lesion | Role, *, organ: str = "", nodal: bool = False
) -> Mask:
    """A lesion already drawn on that scan keeps its lines. Any other is measured from the mask."""
    check_in_sight(actor, source)
    scan, timepoint, reason = source.scan, source.scan.study.timepoint, f"From {source}"
    region = load_region(source.file)
    diameters = diameters_of(region, scan)
    seen = services.Observation(scan=scan, **axes_of(diameters))
    with reader_change(actor, timepoint, reason) as change:
        if isinstance(lesion, Role):
            measurement = services.add_lesion(
                actor, timepoint, role=lesion, organ=organ, nodal=nodal, observation=seen
            )
        else:
            services.check_own(actor, lesion)
            old = lesion.measurements.filter(CURRENT, timepoint=timepoint).first()
            replaces = old.pk if old else None
            if old and old.scan_id == scan.pk:
                measurement = old
            else:
                measurement = services.record_finding(
                    actor, lesion, timepoint, seen, replaces=replaces, reason=reason * bool(old)
                )
        return put_mask(change, make_mask(measurement, region, Mask.UPLOADED, diameters=diameters))


def check_in_sight(actor: User, source: ImportedMask) -> None:
    """An uploaded mask is someone else's opinion, so a blinded reader never starts from one."""
    if membership_of(actor, source.scan.study.timepoint.patient.trial_id).is_blinded:
        raise Http404


def _check_current(actor: User, mask: Mask) -> None:
    services.check_own(actor, mask.measurement.lesion)
    check_unlocked(mask.measurement.lesion.read_id, mask.measurement.timepoint)
    if not Mask.objects.filter(CURRENT, pk=mask.pk, measurement__superseded_at=None).exists():
        raise InputError(services.changed_elsewhere(f"The mask of {mask.measurement.lesion}"))
