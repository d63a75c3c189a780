"""From the lesions drawn on one scan to proposals on the next."""

import math
from typing import Any

import numpy as np

from analysis.errors import InputError
from analysis.segmentation import DEFAULT_METHOD
from analysis.tracking import NotFound, Registration, register, track_lesion
from analysis.tracking.alignment import Alignment as Match
from analysis.tracking.alignment import Warp
from trialweb.jobs.models import Job
from trialweb.reads.lines import axes_of
from trialweb.reads.models import Alignment, Proposal, Read
from trialweb.reads.proposals import make_proposal
from trialweb.reads.tracking import Lead, add_tracked, untried_leads
from trialweb.scans.models import Scan
from trialweb.scans.voxels import load_region, load_volume
from workers.handlers import Progress, StoreResults
from workers.handlers.segment import weights_of

# A reader who draws one lesion after another brings the same pair back each time. Its scans are not kept,
# since their mapped pages would count against every later job.
_latest: dict[tuple[object, ...], tuple[Warp, Match]] = {}


def run(job: Job, progress: Progress) -> StoreResults:
    read = Read.objects.select_related("patient__trial").get(pk=job.arguments["read"])
    pair = (job.arguments["prior"], job.arguments["scan"])
    leads = [lead for lead in untried_leads(read) if (lead.prior.pk, lead.scan.pk) == pair]
    if not leads:
        return lambda: add_tracked(read, [], None)
    progress(0.1, "Registering the scans")
    prior, scan = leads[0].prior, leads[0].scan
    registration = _registered(prior, scan)
    proposals = []
    for done, lead in enumerate(leads):
        progress(0.6 + 0.4 * done / len(leads), f"Looking for {lead.source.lesion}")
        proposals.append(_look_for(lead, registration, read=read, source=lead.source, key=lead.key))
    matrix = None if registration.failure else registration.alignment.matrix
    alignment = Alignment(prior=prior, scan=scan, matrix=matrix) if matrix else None
    return lambda: add_tracked(read, proposals, alignment)


def _registered(prior: Scan, scan: Scan) -> Registration:
    key = (prior.volume_file, prior.geometry, scan.volume_file, scan.geometry)
    if key not in _latest:
        found = register(load_volume(prior), load_volume(scan))
        _latest.clear()
        _latest[key] = found.warp, found.alignment
    return Registration(load_volume(prior), load_volume(scan), *_latest[key])


def _look_for(lead: Lead, registration: Registration, **values: Any) -> Proposal:
    source, volumes = lead.source, (load_volume(lead.prior), load_volume(lead.scan))
    assert source.long_axis
    try:
        found = track_lesion(
            registration, *volumes, source.long_axis, source.short_axis, load_region(lead.mask.file)
        )
    except InputError as error:
        found = NotFound(None, str(error))
    if isinstance(found, NotFound):
        place = None if found.place_lps_mm is None else np.asarray(found.place_lps_mm).tolist()
        return Proposal(scan=lead.scan, place=place, doubts=[found.reason], **values)
    lines = {name: np.asarray(getattr(found, name)).tolist() for name in ("long_axis", "short_axis")}
    axes = axes_of(lines | {"short_mm": math.dist(*lines["short_axis"])})
    weights = weights_of(DEFAULT_METHOD)
    return make_proposal(lead.scan, found.region, axes, doubts=found.doubts, weights=weights, **values)
