"""/api/v1/trials/{id}/records: lesions' masks and organ regions."""

from datetime import datetime
from typing import Any, Self

from django.http import HttpRequest
from ninja import Field, Query, Schema, Status
from pydantic import StrictInt, model_validator

from analysis.imaging.runs import to_runs
from analysis.response import Role
from trialweb.api.access import RECORDS, Access, private_router
from trialweb.api.inputs import Id, IdInQuery, In, ReasonIn
from trialweb.api.paging import Page
from trialweb.api.read_routes import FindingOut, LesionOrgan, OfRead
from trialweb.reads import mask_editing, region_editing
from trialweb.reads.models import Lesion, Mask, Organ, OrganRegion
from trialweb.reads.organs import LYMPH_NODES
from trialweb.scans.models import ImportedMask, Scan
from trialweb.scans.voxels import load_region
from trialweb.trials.roles import Right

router = private_router("Masks")

MASK = RECORDS + "masks/{int:mask_id}"
UPLOADED = RECORDS + "uploaded-masks/{int:uploaded_id}"
RUNS = "By slice, a flat list of (first pixel, length) pairs. Pixels are counted row by row from 0."


class MaskOut(Schema):
    id: int
    finding: int = Field(alias="measurement_id")
    method: str
    weights: str = Field(description="The hashes of the networks that it came from, if any.")
    doubts: list[str] = Field(alias="open_doubts", description="Empty once it is accepted or corrected.")
    corrected_slices: list[int]
    volume_mm3: float
    diameters: dict[str, Any]
    accepted_by: str | None = Field(
        None, alias="accepted_by.username", description="Null for an adjudicator."
    )
    superseded_at: datetime | None


class MaskFilters(OfRead):
    finding: IdInQuery | None = None


class RegionOut(Schema):
    id: int
    read: int = Field(alias="read_id")
    scan: int = Field(alias="scan_id")
    organ: Organ
    method: str
    weights: str
    volume_mm3: float
    mean_value: float
    superseded_at: datetime | None


class RegionFilters(OfRead):
    scan: IdInQuery | None = None


class RunsOut(Schema):
    slices: dict[int, list[int]] = Field(description=RUNS)


class PaintIn(In):
    slices: dict[int, list[StrictInt]] = Field(description=f"{RUNS} Other slices stay as they are.")


class RedoIn(In):
    method: str = Field("", description="By default `network` on CT, and `region-growing` on other scans.")


class OrganIn(In):
    organ: Organ


class OrganPaintIn(PaintIn, OrganIn):
    replaces: Id | None = Field(None, description="The id of your current region of this organ, if any.")


class AttachmentIn(In):
    """One of your lesions, or the role and organ of a lesion to add."""

    lesion: Id | None = None
    role: Role | None = None
    organ: LesionOrgan | None = None

    @model_validator(mode="after")
    def names_one_lesion(self) -> Self:
        if not bool(self.role) == bool(self.organ) != bool(self.lesion):
            raise ValueError("Give either lesion, or both role and organ.")
        return self


@router.get(RECORDS + "masks", response=Page[MaskOut])
def list_masks(request: HttpRequest, trial_id: int, query: Query[MaskFilters]) -> Any:
    lookups = {"measurement": query.finding, "measurement__lesion__read": query.read}
    access = Access(request, trial_id, limited=True)
    masks = access.versions(Mask, query, **lookups).select_related("accepted_by")
    page = query.page(masks if query.history else masks.filter(measurement__superseded_at=None))
    for mask in page["items"] if access.sight.is_adjudicator else ():
        mask.doubts, mask.accepted_by = mask.open_doubts, None
    return page


@router.get(MASK + "/runs", response=RunsOut)
def read_mask_runs(request: HttpRequest, trial_id: int, mask_id: int) -> Any:
    mask = Access(request, trial_id, limited=True).find(Mask, mask_id)
    assert mask.measurement.scan
    return _runs(mask.file, mask.measurement.scan)


@router.post(MASK + "/correct", response={201: MaskOut})
def correct_mask(request: HttpRequest, trial_id: int, mask_id: int, paint: PaintIn) -> Any:
    """The answer is the mask that replaces this one."""
    access = Access(request, trial_id, Right.READ, limited=True)
    return Status(201, mask_editing.correct_mask(access.user, access.find(Mask, mask_id), paint.slices))


@router.post(MASK + "/accept", response=MaskOut)
def accept_mask(request: HttpRequest, trial_id: int, mask_id: int) -> Mask:
    """In an amendment, the answer is a new version of the mask."""
    access = Access(request, trial_id, Right.READ, limited=True)
    return mask_editing.accept_mask(access.user, access.find(Mask, mask_id))


@router.post(MASK + "/redo", response={202: MaskOut})
def redo_mask(request: HttpRequest, trial_id: int, mask_id: int, choice: RedoIn | None = None) -> Any:
    """Set it aside, with any corrections. A worker segments again from the finding's lines."""
    access = Access(request, trial_id, Right.READ, limited=True)
    mask_editing.redo_mask(access.user, mask := access.find(Mask, mask_id), choice.method if choice else "")
    return Status(202, mask)


@router.post(MASK + "/guide", response={202: MaskOut})
def guide_mask(request: HttpRequest, trial_id: int, mask_id: int) -> Any:
    """A worker keeps its corrected slices exactly, and segments the others again to fit them."""
    access = Access(request, trial_id, Right.READ, limited=True)
    mask_editing.guide_mask(access.user, mask := access.find(Mask, mask_id))
    return Status(202, mask)


@router.post(MASK + "/diameters", response={201: FindingOut})
def use_diameters(request: HttpRequest, trial_id: int, mask_id: int) -> Any:
    """Replace the finding with one that has the mask's own axes."""
    access = Access(request, trial_id, Right.READ, limited=True)
    return Status(201, mask_editing.use_diameters(access.user, access.find(Mask, mask_id)))


@router.get(RECORDS + "regions", response=Page[RegionOut])
def list_regions(request: HttpRequest, trial_id: int, query: Query[RegionFilters]) -> Any:
    return query.page(
        Access(request, trial_id, limited=True).versions(OrganRegion, query, read=query.read, scan=query.scan)
    )


@router.get(RECORDS + "regions/{int:region_id}/runs", response=RunsOut)
def read_region_runs(request: HttpRequest, trial_id: int, region_id: int) -> Any:
    region = Access(request, trial_id, limited=True).find(OrganRegion, region_id)
    return _runs(region.file, region.scan)


@router.post(RECORDS + "regions/{int:region_id}/accept", response=RegionOut)
def accept_region(request: HttpRequest, trial_id: int, region_id: int) -> OrganRegion:
    """Vouch for the cascade's liver as it is. The answer is its new version."""
    access = Access(request, trial_id, Right.READ, limited=True)
    return region_editing.accept_region(access.user, access.find(OrganRegion, region_id))


@router.post(RECORDS + "regions/{int:region_id}/withdraw", response=RegionOut)
def withdraw_region(request: HttpRequest, trial_id: int, region_id: int, why: ReasonIn) -> OrganRegion:
    access = Access(request, trial_id, Right.READ, limited=True)
    region_editing.withdraw_region(
        access.user, region := access.find(OrganRegion, region_id), reason=why.reason
    )
    return region


@router.post(RECORDS + "scans/{int:scan_id}/regions", response={201: RegionOut, 204: None})
def paint_organ(request: HttpRequest, trial_id: int, scan_id: int, paint: OrganPaintIn) -> Any:
    """Erasing all of a region withdraws it, and answers 204."""
    access = Access(request, trial_id, Right.READ, limited=True)
    region = region_editing.paint_organ(access.user, access.find(Scan, scan_id), **paint.model_dump())
    return Status(201 if region else 204, region)


@router.post(UPLOADED + "/lesion", response={201: MaskOut})
def use_mask_for_lesion(request: HttpRequest, trial_id: int, uploaded_id: int, choice: AttachmentIn) -> Any:
    """A lesion that is not yet drawn on that scan is measured from the mask."""
    access = Access(request, trial_id, Right.READ)
    source = access.find(ImportedMask, uploaded_id)
    lesion = choice.role or access.find(Lesion, choice.lesion or 0)
    site: dict[str, Any] = {"organ": choice.organ or "", "nodal": choice.organ == LYMPH_NODES}
    return Status(201, mask_editing.attach_to_lesion(access.user, source, lesion, **site))


@router.post(UPLOADED + "/region", response={201: RegionOut})
def use_mask_for_organ(request: HttpRequest, trial_id: int, uploaded_id: int, choice: OrganIn) -> Any:
    access = Access(request, trial_id, Right.READ)
    source = access.find(ImportedMask, uploaded_id)
    return Status(201, region_editing.attach_to_organ(access.user, source, choice.organ))


def _runs(file: str, scan: Scan) -> dict[str, Any]:
    return {"slices": to_runs(load_region(file), scan.geometry.shape)}
