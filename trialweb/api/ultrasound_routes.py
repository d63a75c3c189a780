"""/api/v1/trials/{id}/phantoms and /records: RF recordings, their outlines, and what those give."""

from datetime import datetime
from typing import Annotated, Any

from django.core.files.storage import default_storage
from django.http import FileResponse, HttpRequest, HttpResponseBase
from ninja import Field, File, Form, Query, Schema, Status, UploadedFile
from ninja.errors import HttpError
from pydantic import ConfigDict

from analysis.errors import InputError
from analysis.ultrasound.frames import PHANTOM_ATTENUATION
from trialweb.api.access import RECORDS, TRIAL, Access, found, narrowed, private_router
from trialweb.api.contract import answers_with_file
from trialweb.api.inputs import Id, IdInQuery, In, Number, ReasonIn
from trialweb.api.paging import Page, Paging
from trialweb.api.read_routes import OfRead
from trialweb.api.study_routes import AtTimepoint
from trialweb.storage import hash_of
from trialweb.trials.models import CURRENT, Timepoint
from trialweb.trials.roles import Right
from trialweb.ultrasound import services
from trialweb.ultrasound.models import Echoes, Outline, Phantom, Recording, Spectra
from trialweb.ultrasound.stored import outline_warning, standing_spectra
from trialweb.ultrasound.uploads import uploaded_backscatter, uploaded_frames

router = private_router("Ultrasound")

PHANTOMS = TRIAL + "phantoms"
RECORDING = RECORDS + "recordings/{int:recording_id}"
BYTES = "application/octet-stream"
POLYGONS = "For each frame, its corners as [across, depth] in mm; none where the frame shows no tumour."
Point = Annotated[list[Number], Field(min_length=2, max_length=2)]


class FramesIn(Schema):
    """What a file does not say about itself."""

    model_config = ConfigDict(allow_inf_nan=False, str_strip_whitespace=True)

    sampling_mhz: float | None = Field(None, gt=0)
    width_mm: float | None = Field(None, gt=0)
    variable: str | None = Field(None, description="Which array of a MATLAB file.")
    axes: str | None = Field(None, description="The order of the array's axes.")

    def reading(self) -> dict[str, Any]:
        return self.model_dump(include=set(FramesIn.model_fields))


class PhantomIn(FramesIn):
    scanner: str = Field(min_length=1, max_length=80)
    setting: str = Field(min_length=1, max_length=80, description="A name for the gain, focus and depth.")
    attenuation: float = Field(PHANTOM_ATTENUATION, description="In dB/cm/MHz.")
    band_low_mhz: float | None = Field(None, description="Without a band, it is found from the echoes.")
    band_high_mhz: float | None = None
    reason: str = Field("", max_length=500, description="Needed to replace one that recordings use.")

    def band(self) -> tuple[float, float] | None:
        if self.band_low_mhz is not None and self.band_high_mhz is not None:
            return self.band_low_mhz, self.band_high_mhz
        if (self.band_low_mhz, self.band_high_mhz) != (None, None):
            raise InputError("Give both ends of the band, or neither.")
        return None


class RecordingIn(FramesIn):
    phantom: IdInQuery = Field(description="The phantom of the scanner and setting that it was made at.")


class EchoesOut(Schema):
    id: int
    scanner: str
    setting: str
    shape: list[int] = Field(description="Frames, lines and samples.")
    acquisition: dict[str, Any]
    sha256: str = Field(description="Of the stored samples.")
    superseded_at: datetime | None

    @staticmethod
    def resolve_sha256(row: Echoes) -> str:
        return hash_of(row.file)


class PhantomOut(EchoesOut):
    attenuation: float
    backscatter: list[list[float]] = Field(description="Rows of MHz and 1/(cm sr).")
    band_mhz: list[float] | None


class RecordingOut(EchoesOut):
    timepoint: int = Field(alias="timepoint_id")
    notes: list[str]


class OutlineIn(In):
    polygons: list[list[Point]] = Field(description=POLYGONS)
    replaces: Id | None = Field(None, description="The id of your current outline on this recording, if any.")
    reason: str = Field("", max_length=500)


class OutlineOut(Schema):
    id: int
    read: int = Field(alias="read_id")
    recording: int = Field(alias="recording_id")
    polygons: list[list[list[float]]] = Field(description=POLYGONS)
    superseded_at: datetime | None


class SavedOutlineOut(OutlineOut):
    warning: str = Field(description="Why it will give no maps, as when it is too shallow.")

    @staticmethod
    def resolve_warning(outline: Outline) -> str:
        return outline_warning(outline)


class OfRecording(OfRead):
    recording: IdInQuery | None = None


class SpectraOut(Schema):
    id: int
    outline: int = Field(alias="outline_id")
    recording: int = Field(alias="outline.recording_id")
    read: int = Field(alias="outline.read_id")
    phantom: int = Field(alias="phantom_id")
    values: dict[str, float | None] = Field(description="The 31 features. An undefined one is null.")
    notes: list[str]
    problem: str = Field(description="Why there are no values or maps.")
    settings: dict[str, Any]
    versions: dict[str, str]


@router.get(PHANTOMS, response=Page[PhantomOut])
def list_phantoms(request: HttpRequest, trial_id: int, query: Query[Paging]) -> Any:
    return query.page(Access(request, trial_id, limited=True).trial.phantoms.filter(CURRENT))


@router.post(PHANTOMS, response={201: PhantomOut})
def register_phantom(
    request: HttpRequest,
    trial_id: int,
    given: Form[PhantomIn],
    file: File[UploadedFile],
    backscatter: File[UploadedFile | None] = None,
) -> Any:
    """It replaces any of the same scanner and setting, whose results are then computed again."""
    access = Access(request, trial_id, Right.ENTER)
    phantom = services.register_phantom(
        access.user,
        access.trial,
        uploaded_frames(file, **given.reading()),
        backscatter=uploaded_backscatter(backscatter) if backscatter else (),
        band_mhz=given.band(),
        **given.model_dump(include={"scanner", "setting", "attenuation", "reason"}),
    )
    return Status(201, phantom)


@router.post(PHANTOMS + "/{int:phantom_id}/withdraw", response=PhantomOut)
def withdraw_phantom(request: HttpRequest, trial_id: int, phantom_id: int, why: ReasonIn) -> Phantom:
    access = Access(request, trial_id, Right.ENTER)
    phantom = found(access.trial.phantoms.all(), phantom_id)
    services.withdraw_phantom(access.user, phantom, reason=why.reason)
    return phantom


@router.get(RECORDS + "recordings", response=Page[RecordingOut])
def list_recordings(request: HttpRequest, trial_id: int, query: Query[AtTimepoint]) -> Any:
    return query.page(
        Access(request, trial_id, limited=True).versions(Recording, query, timepoint=query.timepoint)
    )


@router.post(RECORDS + "timepoints/{int:timepoint_id}/recordings", response={201: RecordingOut})
def add_recording(
    request: HttpRequest, trial_id: int, timepoint_id: int, given: Form[RecordingIn], file: File[UploadedFile]
) -> Any:
    """Only the samples and acquisition values are kept. The same frames again change nothing."""
    access = Access(request, trial_id, Right.ENTER, limited=True)
    timepoint = access.find(Timepoint, timepoint_id)
    phantom = found(access.trial.phantoms.all(), given.phantom)
    frames = uploaded_frames(file, **given.reading())
    return Status(201, services.add_recording(access.user, timepoint, frames, phantom=phantom))


@router.get(RECORDING + "/samples", openapi_extra=answers_with_file(BYTES))
def read_samples(request: HttpRequest, trial_id: int, recording_id: int) -> HttpResponseBase:
    """A NumPy array of (frame, line, sample)."""
    recording = Access(request, trial_id, limited=True).find(Recording, recording_id)
    return _download(recording.file, f"recording-{recording.pk}.npy")


@router.post(RECORDING + "/withdraw", response=RecordingOut)
def withdraw_recording(request: HttpRequest, trial_id: int, recording_id: int, why: ReasonIn) -> Recording:
    access = Access(request, trial_id, Right.ENTER, limited=True)
    recording = access.find(Recording, recording_id)
    services.withdraw_recording(access.user, recording, reason=why.reason)
    return recording


@router.get(RECORDS + "outlines", response=Page[OutlineOut])
def list_outlines(request: HttpRequest, trial_id: int, query: Query[OfRecording]) -> Any:
    outlines = Access(request, trial_id, limited=True).versions(
        Outline, query, read=query.read, recording=query.recording
    )
    return query.page(outlines if query.history else outlines.filter(recording__superseded_at=None))


@router.post(RECORDING + "/outline", response={201: SavedOutlineOut})
def save_outline(request: HttpRequest, trial_id: int, recording_id: int, outline: OutlineIn) -> Any:
    """Into your own read. A worker then computes its maps."""
    access = Access(request, trial_id, Right.READ, limited=True)
    recording = access.find(Recording, recording_id)
    return Status(201, services.save_outline(access.user, recording, **outline.model_dump()))


@router.post(RECORDS + "outlines/{int:outline_id}/withdraw", response=OutlineOut)
def withdraw_outline(request: HttpRequest, trial_id: int, outline_id: int, why: ReasonIn) -> Outline:
    access = Access(request, trial_id, Right.READ, limited=True)
    services.withdraw_outline(access.user, outline := access.find(Outline, outline_id), reason=why.reason)
    return outline


@router.get(RECORDS + "spectra", response=Page[SpectraOut])
def list_spectra(request: HttpRequest, trial_id: int, query: Query[OfRecording]) -> Any:
    """What each outline gave against its phantom."""
    rows = Access(request, trial_id, limited=True).rows(Spectra, query.patient).select_related("outline")
    rows = narrowed(rows, outline__read=query.read, outline__recording=query.recording)
    return query.page(rows if query.history else rows & standing_spectra())


@router.get(RECORDS + "spectra/{int:spectra_id}/maps", openapi_extra=answers_with_file(BYTES))
def read_maps(request: HttpRequest, trial_id: int, spectra_id: int) -> HttpResponseBase:
    """A NumPy archive of each map as (frame, across, depth), with the blocks' centres in mm."""
    spectra = Access(request, trial_id, limited=True).find(Spectra, spectra_id)
    if not spectra.file:
        raise HttpError(404, f"There are no maps. {spectra.problem}")
    return _download(spectra.file, f"maps-{spectra.pk}.npz")


def _download(stored: str, name: str) -> FileResponse:
    return FileResponse(default_storage.open(stored), as_attachment=True, filename=name, content_type=BYTES)
