"""Dice between readers, and between each reader and what the networks first gave."""

from collections.abc import Iterator
from enum import StrEnum
from functools import cache, partial
from itertools import combinations
from typing import Any

from msgspec import Struct

from analysis.imaging.overlap import dice, match, shared_voxels
from trialweb.networks.outlines import Outlines, is_untouched, outlines_of
from trialweb.reads.digests import Digest, Dossier, Source
from trialweb.reads.listing import Named
from trialweb.reads.masks import NETWORK
from trialweb.reads.models import CascadeResult, Lesion, Mask
from trialweb.scans.voxels import load_region


class Against(StrEnum):
    READER = "reader"
    LINE_NETWORK = "line-network"
    CASCADE = "cascade"


class Structure(StrEnum):
    TUMOUR = "tumour"
    LIVER = "liver"


class Fate(StrEnum):
    COMPARED = "compared"
    # The cascade found nothing where the reader has a tumour. It counts, with a Dice of 0.
    MISSED = "missed"
    # Only one side outlined it. Readers choose targets, so that is no disagreement about its edge.
    UNMATCHED = "unmatched"
    # A mask is still automatic, so there is no reader's opinion to compare with.
    UNREVIEWED = "unreviewed"


class Pair(Struct, array_like=True, gc=False):
    """One structure on one scan, as a read has it and as the other side does."""

    patient: Named
    timepoint_id: int
    timepoint: str
    scan: str
    read_id: int
    reader: str
    against: Against
    other: str
    structure: Structure
    fate: Fate
    dice: float | None = None
    # No reader changed a voxel of it, so the figure compares a machine with itself.
    unchanged: bool = False
    size_mm: float | None = None
    lesion: str = ""
    lesion_id: int | None = None
    other_lesion: str = ""
    other_lesion_id: int | None = None
    other_read_id: int | None = None


def pairs_of(source: Source) -> list[Pair]:
    return [each for own in source.digests(PAIRS).values() for each in own]


class _Comparer:
    """The pairs of one patient. Each file is read once."""

    def __init__(self, dossier: Dossier) -> None:
        self.patient = Named.of(dossier.case.patient)
        self.outlines = [each for case in dossier.reads for each in outlines_of(dossier, case)]
        self.load = cache(load_region)

    def pairs(self) -> Iterator[Pair]:
        if not self.outlines:
            return
        for one, other in combinations(self.outlines, 2):
            if one.scan.pk == other.scan.pk:
                yield from self.tumours_of_readers(one, other)
                yield from self.livers_of_readers(one, other)
        # Newest first, so that the earliest is the one that stays in each dict.
        scans = {each.scan.pk for each in self.outlines}
        results = {
            each.scan_id: each for each in CascadeResult.objects.filter(scan__in=scans).order_by("-pk")
        }
        masks = Mask.objects.filter(method=NETWORK, measurement__scan__in=scans).order_by("-pk")
        rows = masks.values_list("measurement__lesion", "measurement__scan", "file", "corrected_slices")
        first_masks = {(lesion, scan): file for lesion, scan, file, guides in rows if not guides}
        for each in self.outlines:
            yield from self.against_line_network(each, first_masks)
            if result := results.get(each.scan.pk):
                yield from self.tumours_against_cascade(each, result)
                yield from self.liver_against_cascade(each, result)

    def tumours_of_readers(self, one: Outlines, other: Outlines) -> Iterator[Pair]:
        if not (one.masks and other.masks):
            return
        matches = match(*([self.load(mask.file) for _, mask in each.masks] for each in (one, other)))
        for i, j, score in matches:
            (lesion, mask), (other_lesion, other_mask) = one.masks[i], other.masks[j]
            named = _of_lesion(lesion, mask) | {"other_lesion": other_lesion.name}
            named["size_mm"] = (mask.diameters["long_mm"] + other_mask.diameters["long_mm"]) / 2
            pair = partial(
                self.between(one, other), Structure.TUMOUR, other_lesion_id=other_lesion.pk, **named
            )
            if mask.is_checked and other_mask.is_checked:
                yield pair(Fate.COMPARED, score, is_untouched(mask) and is_untouched(other_mask))
            else:
                yield pair(Fate.UNREVIEWED)
        for side, (own, opposite) in enumerate([(one, other), (other, one)]):
            matched = {each[side] for each in matches}
            for lesion, mask in (each for index, each in enumerate(own.masks) if index not in matched):
                yield self.between(own, opposite)(
                    Structure.TUMOUR, Fate.UNMATCHED, **_of_lesion(lesion, mask)
                )

    def livers_of_readers(self, one: Outlines, other: Outlines) -> Iterator[Pair]:
        if one.liver and other.liver and not (one.liver_lack or other.liver_lack):
            score = self.dice(one.liver.file, other.liver.file)
            # Two people never paint the same voxels.
            unchanged = score == 1 or (one.liver.is_automatic and other.liver.is_automatic)
            yield self.between(one, other)(Structure.LIVER, Fate.COMPARED, score, unchanged)

    def against_line_network(self, own: Outlines, first_masks: dict[Any, str]) -> Iterator[Pair]:
        for lesion, mask in own.masks:
            if first := first_masks.get((lesion.pk, own.scan.pk)):
                pair = self.pair(own, Against.LINE_NETWORK, "", Structure.TUMOUR, **_of_lesion(lesion, mask))
                if mask.is_checked:
                    yield pair(Fate.COMPARED, self.dice(first, mask.file), is_untouched(mask))
                else:
                    yield pair(Fate.UNREVIEWED)

    def tumours_against_cascade(self, own: Outlines, result: CascadeResult) -> Iterator[Pair]:
        masks = [(lesion, mask) for lesion, mask in own.masks if lesion.is_in_liver]
        pair = self.pair(own, Against.CASCADE, result.networks, Structure.TUMOUR)
        for lesion, mask in masks:
            if not mask.is_checked:
                yield pair(Fate.UNREVIEWED, **_of_lesion(lesion, mask))
                continue
            score = max((self.dice(file, mask.file) for file in result.tumour_files), default=0.0)
            unchanged = mask.method == Mask.CASCADE and is_untouched(mask)
            yield pair(Fate.COMPARED if score else Fate.MISSED, score, unchanged, **_of_lesion(lesion, mask))
        for file in result.tumour_files:
            if not any(shared_voxels(self.load(file), self.load(mask.file)) for _, mask in masks):
                yield pair(Fate.UNMATCHED)

    def liver_against_cascade(self, own: Outlines, result: CascadeResult) -> Iterator[Pair]:
        pair = self.pair(own, Against.CASCADE, result.networks, Structure.LIVER)
        if own.liver and not own.liver_lack:
            # A stroke that was undone leaves the same voxels.
            unchanged = own.liver.is_automatic or own.liver.file == result.liver_file
            yield pair(Fate.COMPARED, self.dice(result.liver_file, own.liver.file), unchanged)
        elif own.liver and own.liver.is_automatic:
            yield pair(Fate.UNREVIEWED)

    def dice(self, one: str, other: str) -> float:
        return 1.0 if one == other else dice(self.load(one), self.load(other))

    def between(self, one: Outlines, other: Outlines) -> "partial[Pair]":
        return self.pair(one, Against.READER, other.read.name, other_read_id=other.read.pk)

    def pair(self, own: Outlines, *values: Any, **named: Any) -> "partial[Pair]":
        place = (self.patient, own.timepoint.pk, own.timepoint.name, own.scan.label)
        return partial(Pair, *place, own.read.pk, own.read.name, *values, **named)


def _of_lesion(lesion: Lesion, mask: Mask) -> dict[str, Any]:
    return {"lesion": lesion.name, "lesion_id": lesion.pk, "size_mm": mask.diameters["long_mm"]}


PAIRS: Digest[list[Pair]] = Digest("mask agreement", list[Pair], lambda each: list(_Comparer(each).pairs()))
