"""From a reader's outline on RF frames to parametric maps and their features."""

from dataclasses import asdict
from io import BytesIO
from typing import Any

from analysis.errors import InputError
from analysis.ultrasound.analyse import Settings, analyse
from analysis.ultrasound.outlines import fill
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
    progress(0.1, "Computing the maps")
    found: dict[str, Any]
    try:
        masks = fill(outline.polygons, frames.samples.shape, frames.acquisition)
        analysis = analyse(frames, reference, masks, settings)
    except InputError as error:
        found = {"problem": str(error), "values": {}, "settings": {}}
    else:
        found = {
            "values": json_numbers(analysis.features),
            "notes": analysis.notes,
            "file": store(BytesIO(analysis.maps.to_bytes()), ".npz"),
            "settings": asdict(settings),
        }
    return lambda: add_spectra(
        Spectra(outline=outline, phantom=phantom, versions=library_versions(), **found)
    )
