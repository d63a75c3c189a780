"""Reading stored frames and maps, and choosing the results that count."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np
from django.core.files.storage import default_storage
from django.db.models import QuerySet

from analysis.errors import InputError
from analysis.ultrasound.frames import Acquisition, Frames, Reference
from analysis.ultrasound.maps import Maps
from analysis.ultrasound.outlines import fill
from analysis.ultrasound.windows import windows_for
from trialweb.reads.cases import Case
from trialweb.reads.digests import Dossier
from trialweb.reads.locks import kept_rows
from trialweb.storage import local_copy
from trialweb.trials.models import CURRENT, Timepoint
from trialweb.ultrasound.models import Echoes, Outline, Phantom, Recording, Spectra

# A timepoint's id, and a scanner.
Place = tuple[int, str]


def acquisition_of(row: Echoes) -> Acquisition:
    return Acquisition(**row.acquisition)


def load_frames(row: Echoes) -> Frames:
    """Mapped, so that showing one frame does not read them all."""
    with local_copy(row.file) as path:
        return Frames(np.load(path, mmap_mode="r"), acquisition_of(row))


def load_reference(phantom: Phantom) -> Reference:
    backscatter = tuple((mhz, value) for mhz, value in phantom.backscatter)
    band = (phantom.band_mhz[0], phantom.band_mhz[1]) if phantom.band_mhz else None
    return Reference(load_frames(phantom), phantom.attenuation, backscatter, band)


def load_maps(spectra: Spectra) -> Maps:
    with default_storage.open(spectra.file) as file:
        return Maps.from_bytes(file.read())


def phantom_of(recording: Recording) -> Phantom | None:
    """Every current recording has one."""
    phantoms = Phantom.objects.filter(CURRENT, trial=recording.timepoint.patient.trial_id)
    return phantoms.filter(scanner=recording.scanner, setting=recording.setting).first()


def outline_warning(outline: Outline) -> str:
    """Why its region will give no maps, without waiting for a worker. It is saved regardless."""
    # Imported here to keep the estimators out of the server's start.
    from analysis.ultrasound.analyse import find_blocks

    recording, phantom = outline.recording, phantom_of(outline.recording)
    if phantom is None:
        return ""
    masks = fill(outline.polygons, recording.shape, acquisition_of(recording))
    try:
        find_blocks(masks.shape, masks, windows_for(load_reference(phantom)))
    except InputError as error:
        return str(error)
    return ""


def standing_outlines() -> QuerySet[Outline]:
    return Outline.objects.filter(CURRENT, recording__superseded_at=None)


def standing_spectra() -> QuerySet[Spectra]:
    """Those whose outline, recording and phantom are all current, in any read."""
    return Spectra.objects.filter(
        outline__superseded_at=None, outline__recording__superseded_at=None, phantom__superseded_at=None
    )


def spectra_of(outline: Outline) -> Spectra | None:
    """None until a worker has analysed it against the current phantom."""
    return standing_spectra().filter(outline=outline).first()


def counting_reads(patient_ids: Iterable[int]) -> dict[int, int]:
    """By patient, the one read whose outlines count, so that a change is never between two readers.

    It is the accepted read if that has an outline. Otherwise, as when the accepted read was imported, it is
    the first read to have been started of those that have one.
    """
    outlines = standing_outlines().filter(read__patient__in=patient_ids)
    last_is_best = outlines.order_by("read__accepted", "-read").values_list("read__patient", "read")
    return dict(last_is_best)


def current_spectra(cases: Iterable[Case]) -> dict[Place, Spectra]:
    """The results of each patient's counting read, at the timepoints that the cases have.

    One may have a `problem` in place of values. Each comes with its outline, recording and phantom.
    """
    cases = list(cases)
    # A data cut's cases lack the timepoints after its cut-off.
    known = {each.pk for case in cases for each in case.timepoints if each.pk not in case.partial_timepoints}
    rows = _counting_spectra(cases)
    rows = rows.select_related("outline__recording", "outline__read__reader", "phantom").defer(
        "outline__polygons"
    )
    places = (((row.outline.recording.timepoint_id, row.outline.recording.scanner), row) for row in rows)
    return {place: row for place, row in places if place[0] in known}


def recordings_in(dossier: Dossier) -> Iterator[tuple[Timepoint, Recording, Spectra | None]]:
    """In the order of their visits and scanners, each with the result that counts."""
    case, recorded = dossier.case, dossier.batch.fetched(_recordings)
    for timepoint in case.timepoints:
        if timepoint.pk not in case.partial_timepoints:
            yield from ((timepoint, *each) for each in recorded.get(timepoint.pk, ()))


def _recordings(cases: list[Case]) -> dict[int, list[tuple[Recording, Spectra | None]]]:
    recordings = Recording.objects.filter(CURRENT, timepoint__patient__in=[case.patient.pk for case in cases])
    ordered = list(recordings.order_by("scanner"))
    results = current_spectra(cases) if ordered else {}
    found = defaultdict(list)
    for each in ordered:
        found[each.timepoint_id].append((each, results.get((each.timepoint_id, each.scanner))))
    return dict(found)


def _counting_spectra(cases: list[Case]) -> QuerySet[Spectra]:
    """In a central review no other read stands in for a case's own."""
    if not any(case.trial.central_review for case in cases):
        reads = counting_reads([case.patient.pk for case in cases])
        return standing_spectra().filter(outline__read__in=reads.values())
    kept = kept_rows("read", "recording__timepoint", as_signed=any(case.as_signed for case in cases))
    outlines = Outline.objects.filter(kept, read__in=[case.read for case in cases if case.read])
    standing = outlines.filter(recording__superseded_at=None)
    return Spectra.objects.filter(outline__in=standing, phantom__superseded_at=None)


def why_incomparable(baseline: Spectra, later: Spectra) -> str:
    """Empty where a difference between their values is a change in the tumour, and not in the method."""
    ours, theirs = baseline.settings, later.settings
    differing = [
        name.replace("_", " ") for name in sorted(ours | theirs) if ours.get(name) != theirs.get(name)
    ]
    # One without values has no method either, and its problem already says why.
    if not differing or baseline.problem or later.problem:
        return ""
    return (
        f"The baseline was analysed with another {', '.join(differing)}, so there is no change from it. "
        "Record both at one setting, or register both phantoms alike."
    )


def changes_from(baseline: Spectra, later: Spectra) -> dict[str, float | None]:
    """Empty where either has no values, or they cannot be compared."""
    if baseline.problem or later.problem or why_incomparable(baseline, later):
        return {}
    return {
        name: None if value is None or baseline.values[name] is None else value - baseline.values[name]
        for name, value in later.values.items()
    }
