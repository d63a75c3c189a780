"""From a reader's outline on RF frames to parametric maps and their features."""

from dataclasses import asdict
from io import BytesIO
from typing import Any

from analysis.errors import InputError
from analysis.ultrasound.analyse import Settings, analyse
from analysis.ultrasound.frames import Reference
from analysis.ultrasound.outlines import fill
from analysis.ultrasound.windows import windows_for
from trialweb.jobs.models import Job
from trialweb.provenance import json_numbers, library_versions
from trialweb.storage import store
from trialweb.ultrasound.models import Outline, Phantom, Spectra
from trialweb.ultrasound.services import add_spectra, why_not_needed
from trialweb.ultrasound.stored import load_frames, load_reference
from workers.handlers import Progress, StoreResults


def run(job: Job, progress: Progress) -> StoreResults:
    if why_not := why_not_needed(job.arguments["outline"], job.arguments["phantom"]):
        return lambda: why_not
    outline = Outline.objects.select_related("recording", "read__patient").get(pk=job.arguments["outline"])
    phantom = Phantom.objects.get(pk=job.arguments["phantom"])
    frames, reference, settings = load_frames(outline.recording), load_reference(phantom), Settings()

    def report(share: float) -> None:
        progress(share, "Computing the maps")

    report(0)
    found: dict[str, Any]
    try:
        masks = fill(outline.polygons, frames.samples.shape, frames.acquisition)
        analysis = analyse(frames, reference, masks, settings, report)
    except InputError as error:
        found = {"problem": str(error), "values": {}, "settings": {}}
    else:
        found = {
            "values": json_numbers(analysis.features),
            "notes": analysis.notes,
            "file": store(BytesIO(analysis.maps.to_bytes()), ".npz"),
            "settings": asdict(settings) | _method(reference),
        }
    return lambda: add_spectra(
        Spectra(outline=outline, phantom=phantom, versions=library_versions(), **found)
    )


def _method(reference: Reference) -> dict[str, Any]:
    """What two visits must share for their values to be subtracted."""
    windows = windows_for(reference)
    spacing = reference.frames.acquisition
    depth, across = spacing.sample_spacing_mm, spacing.line_spacing_mm
    return {
        "band": list(windows.band_mhz),
        # In mm, as depth and width. Textures depend on the step.
        "window": [round(windows.samples * depth, 1), round(windows.lines * across, 1)],
        "window_step": [round(windows.sample_step * depth, 2), round(windows.line_step * across, 2)],
        # Without a table, AAC is relative to the phantom.
        "source_of_backscatter": "table" if reference.backscatter else "model",
    }
