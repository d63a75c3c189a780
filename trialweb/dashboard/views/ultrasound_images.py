"""B-mode frames and parametric maps, served only to those who may see the patient."""

import json
from io import BytesIO
from typing import Any

import numpy as np
from django.http import Http404, HttpResponse
from numpy.typing import NDArray
from PIL import Image

from analysis.ultrasound.bmode import bmode
from analysis.ultrasound.parameters import MAPS
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.dashboard.views.images import kept_by_browser
from trialweb.dashboard.views.ultrasound import visible_recording
from trialweb.ultrasound.models import Spectra
from trialweb.ultrasound.stored import load_frames, load_maps


@kept_by_browser
@trial_page(limited=True)
def bmode_frame(page: TrialPage, recording_id: int, number: int) -> HttpResponse:
    recording = visible_recording(page, recording_id)
    if number >= recording.shape[0]:
        raise Http404
    frames, file = load_frames(recording), BytesIO()
    Image.fromarray(bmode(frames.samples[number], frames.acquisition)).save(file, "PNG", compress_level=1)
    return HttpResponse(file.getvalue(), content_type="image/png")


@kept_by_browser
@trial_page(limited=True)
def parametric_map(page: TrialPage, spectra_id: int, parameter: str) -> HttpResponse:
    """Little-endian float32 by frame, across and depth, cut down to the tumour. `Map-Grid` places it."""
    spectra = page.find(Spectra, spectra_id)
    if parameter not in MAPS or not spectra.file:
        raise Http404
    maps = load_maps(spectra)
    known = np.isfinite(maps.values[parameter])
    across, depth = _extent(known.any(axis=(0, 2))), _extent(known.any(axis=(0, 1)))
    grid = {"across": _axis(maps.across_mm, across), "depth": _axis(maps.depth_mm, depth)}
    return HttpResponse(
        maps.values[parameter][:, across, depth].astype("<f4").tobytes(),
        content_type="application/octet-stream",
        headers={"Map-Grid": json.dumps(grid)},
    )


def _extent(known: Any) -> slice:
    return slice(int(known.argmax()), len(known) - int(known[::-1].argmax()))


def _axis(centres_mm: NDArray[Any], kept: slice) -> dict[str, float]:
    step = float(np.diff(centres_mm).mean()) if len(centres_mm) > 1 else 1.0
    return {"first": float(centres_mm[kept.start]), "step": step, "count": kept.stop - kept.start}
