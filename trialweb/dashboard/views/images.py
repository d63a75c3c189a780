"""Pixels and outlines, served only to those who may see the patient."""

from typing import Any

from django.http import Http404, HttpResponse, JsonResponse
from django.views.decorators.cache import cache_control, never_cache
from numpy.typing import NDArray

from analysis.imaging.pictures import CT_WINDOWS, Window, fitted_window, outlines, slice_picture
from analysis.imaging.runs import to_runs
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.reads.models import Mask, Measurement, OrganRegion, Proposal
from trialweb.reads.proposals import proposed_runs
from trialweb.scans.models import Scan
from trialweb.scans.voxels import load_region, load_slice, load_slices
from trialweb.trials.models import CURRENT

SLICE_COUNTS = {str(count): count for count in range(1, 9)}
# Each address here always gives the same bytes.
kept_by_browser = cache_control(private=True, max_age=3600)


def visible_scan(page: TrialPage, scan_id: int) -> Scan:
    return page.find(Scan, scan_id)


def visible_measurement(page: TrialPage, measurement_id: int) -> Measurement:
    return page.find(Measurement, measurement_id)


def visible_mask(page: TrialPage, mask_id: int) -> Mask:
    return page.find(Mask, mask_id)


def visible_proposal(page: TrialPage, proposal_id: int) -> Proposal:
    return page.find(Proposal, proposal_id)


def default_window(scan: Scan, organ: str = "") -> Window:
    if scan.is_ct:
        return CT_WINDOWS[organ if organ in ("Lung", "Bone", "Brain") else "Soft tissue"]
    return fitted_window(_middle_slice(scan))


# Writing whole scans to the browser's disk would slow scrolling, and leave them there.
@never_cache
@trial_page(limited=True)
def scan_slice(page: TrialPage, scan_id: int, axis: int, index: int) -> HttpResponse:
    """The raw values of `count` slices from this one on, each row by row, in the scan's `dtype`."""
    scan, count = visible_scan(page, scan_id), SLICE_COUNTS.get(page.request.GET.get("count", "1"))
    if axis > 2 or count is None or index + count > scan.geometry.shape[axis]:
        raise Http404
    return HttpResponse(
        load_slices(scan, axis, index, count).tobytes(), content_type="application/octet-stream"
    )


@kept_by_browser
@trial_page(limited=True)
def scan_thumbnail(page: TrialPage, scan_id: int) -> HttpResponse:
    return thumbnail_of(visible_scan(page, scan_id))


def thumbnail_of(scan: Scan) -> HttpResponse:
    (_, rows, columns), (_, row_mm, column_mm) = scan.geometry.shape, scan.geometry.spacing
    picture = slice_picture(
        _middle_slice(scan),
        spacing=(row_mm, column_mm),
        centre=((rows - 1) / 2, (columns - 1) / 2),
        field_mm=max(rows * row_mm, columns * column_mm),
        window=default_window(scan),
        size=200,
    )
    return HttpResponse(picture, content_type="image/png")


@kept_by_browser
@trial_page(limited=True)
def lesion_picture(page: TrialPage, measurement_id: int) -> HttpResponse:
    measurement = visible_measurement(page, measurement_id)
    if measurement.scan is None:
        raise Http404
    masks = page.sight.rows(Mask).filter(measurement=measurement)
    # An adjudicator's is the signed one, which an open amendment may have replaced.
    mask = (masks if page.sight.is_adjudicator else masks.filter(CURRENT)).first()
    organ = measurement.lesion.organ
    return _close_up(page, measurement.scan, measurement.lines_on_grid(), mask.file if mask else "", organ)


@kept_by_browser
@trial_page(limited=True)
def proposal_picture(page: TrialPage, proposal_id: int) -> HttpResponse:
    proposal = visible_proposal(page, proposal_id)
    if not proposal.long_axis:
        raise Http404
    line = proposal.scan.geometry.to_index(proposal.long_axis)
    organ = proposal.source.lesion.organ if proposal.source else ""
    return _close_up(page, proposal.scan, [line], proposal.file, organ)


def _close_up(page: TrialPage, scan: Scan, lines: list[NDArray[Any]], mask: str, organ: str) -> HttpResponse:
    field = page.request.GET.get("field", "")
    if not (field.isdecimal() and 2 <= len(field) <= 4 and int(field)):
        raise Http404
    index = round(lines[0][0, 0])
    picture = slice_picture(
        load_slice(scan, index),
        spacing=scan.geometry.spacing[1:],
        centre=tuple(lines[0][:, 1:].mean(axis=0)),
        field_mm=int(field),
        window=default_window(scan, organ),
        curves=outlines(load_region(mask), index) if mask else None,
        lines=[line[:, 1:] for line in lines],
    )
    return HttpResponse(picture, content_type="image/png")


@kept_by_browser
@trial_page(limited=True)
def mask_runs(page: TrialPage, mask_id: int) -> HttpResponse:
    mask = visible_mask(page, mask_id)
    assert mask.measurement.scan
    return JsonResponse(to_runs(load_region(mask.file), mask.measurement.scan.geometry.shape))


@kept_by_browser
@trial_page(limited=True)
def region_runs(page: TrialPage, region_id: int) -> HttpResponse:
    region = page.find(OrganRegion, region_id)
    return JsonResponse(to_runs(load_region(region.file), region.scan.geometry.shape))


@kept_by_browser
@trial_page(limited=True)
def proposal_runs(page: TrialPage, proposal_id: int) -> HttpResponse:
    proposal = visible_proposal(page, proposal_id)
    return JsonResponse(proposed_runs(proposal))


def _middle_slice(scan: Scan) -> NDArray[Any]:
    return load_slice(scan, scan.geometry.shape[0] // 2)
