"""Changes that a reader makes on the image itself, each saved as it is made."""

from collections.abc import Callable
from functools import partial
from typing import Any

from django.forms import Form
from django.http import HttpResponse
from django.views.decorators.http import require_POST

from analysis.errors import InputError
from analysis.response import Role
from trialweb.dashboard.forms import reads as forms
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.dashboard.views.images import visible_mask, visible_measurement, visible_scan
from trialweb.reads import mask_editing, region_editing, services
from trialweb.reads.models import Lesion, Measurement, Organ, OrganRegion
from trialweb.reads.organs import LYMPH_NODES
from trialweb.scans.models import ImportedMask
from trialweb.trials.models import CURRENT
from trialweb.trials.roles import Right

LINE_NAMES = {"long_axis": "Long axis", "short_axis": "Short axis", "viable_axis": "Viable diameter"}


@require_POST
@trial_page(right=Right.READ, limited=True)
def amend_finding(page: TrialPage, measurement_id: int) -> HttpResponse:
    measurement = visible_measurement(page, measurement_id)

    def amend(values: dict[str, Any]) -> Measurement:
        kind, scan = values["kind"], visible_scan(page, values["scan"])
        changes: dict[str, Any] = {kind: scan.geometry.to_patient(values["line"]).tolist()}
        if kind == "viable_axis":
            changes["viable_scan"] = scan
        elif scan.pk != measurement.scan_id:
            raise InputError("Both axes are drawn on the same scan.")
        reason = f"{LINE_NAMES[kind]} {'moved' if kind in measurement.drawn else 'drawn'}"
        return services.amend_finding(page.user, measurement, reason=reason, **changes)

    return page.answer(forms.LineForm(page.posted), amend)


@require_POST
@trial_page(right=Right.READ, limited=True)
def type_enhancement(page: TrialPage, measurement_id: int) -> HttpResponse:
    measurement = visible_measurement(page, measurement_id)

    def amend(values: dict[str, Any]) -> Measurement:
        changes = {name: value for name, value in values.items() if name in page.request.POST}
        return services.amend_finding(page.user, measurement, reason="Typed in the reading room", **changes)

    return page.answer(forms.EnhancementForm(page.posted), amend)


@require_POST
@trial_page(right=Right.READ, limited=True)
def correct_mask(page: TrialPage, mask_id: int) -> HttpResponse:
    mask = visible_mask(page, mask_id)
    return page.answer(
        forms.PaintForm(page.posted),
        lambda values: mask_editing.correct_mask(page.user, mask, values["slices"]),
    )


def _mask_button(action: Callable[..., object]) -> Callable[..., HttpResponse]:
    @require_POST
    @trial_page(right=Right.READ, limited=True)
    def view(page: TrialPage, mask_id: int) -> HttpResponse:
        mask = visible_mask(page, mask_id)
        return page.answer(Form(page.posted), lambda values: action(page.user, mask))

    return view


accept_mask = _mask_button(mask_editing.accept_mask)
guide_mask = _mask_button(mask_editing.guide_mask)
use_diameters = _mask_button(mask_editing.use_diameters)


@require_POST
@trial_page(right=Right.READ, limited=True)
def redo_mask(page: TrialPage, mask_id: int) -> HttpResponse:
    mask = visible_mask(page, mask_id)
    return page.answer(
        forms.RedoForm(page.posted), lambda values: mask_editing.redo_mask(page.user, mask, values["method"])
    )


@require_POST
@trial_page("patients", Right.READ, limited=True)
def accept_region(page: TrialPage, region_id: int) -> HttpResponse:
    region = page.find(OrganRegion, region_id)
    return page.answer(Form(page.posted), lambda _: region_editing.accept_region(page.user, region))


@trial_page("patients", Right.READ, limited=True)
def withdraw_region(page: TrialPage, region_id: int) -> HttpResponse:
    region = page.find(OrganRegion, region_id, CURRENT)
    return page.ask_why(
        partial(region_editing.withdraw_region, page.user, region),
        title=f"Clear the {region}",
        introduction="Features that need it are lacking until there is another. This one stays on record.",
        button="Clear region",
        back=page.url("reading-room", region.scan.study.timepoint_id),
    )


@require_POST
@trial_page(right=Right.READ, limited=True)
def paint_organ(page: TrialPage, scan_id: int) -> HttpResponse:
    scan = visible_scan(page, scan_id)
    return page.answer(
        forms.OrganForm(page.posted), lambda values: region_editing.paint_organ(page.user, scan, **values)
    )


@trial_page("patients", Right.READ)
def attach_mask(page: TrialPage, uploaded_id: int) -> HttpResponse:
    source = page.find(ImportedMask, uploaded_id)
    timepoint = source.scan.study.timepoint
    lesions = Lesion.objects.filter(CURRENT, read__patient=timepoint.patient, read__reader=page.user)
    back = page.url("reading-room", timepoint.pk) + "?own"

    def submit(values: dict[str, Any]) -> str:
        target, organ = values["target"], values["organ"]
        if target in Organ.values:
            region_editing.attach_to_organ(page.user, source, Organ(target))
        elif target.isdecimal():
            mask_editing.attach_to_lesion(page.user, source, lesions.get(pk=target))
        elif organ:
            mask_editing.attach_to_lesion(
                page.user, source, Role(target), organ=organ, nodal=organ == LYMPH_NODES
            )
        else:
            raise InputError("Choose the organ of the lesion that you are adding.")
        return back

    return page.form(
        forms.AttachForm(lesions, services.roles_to_add(timepoint), page.posted),
        submit,
        title=f"Use {source}",
        introduction="A lesion that is not yet drawn on this scan is measured from the mask.",
        button="Use mask",
        back=back,
    )
