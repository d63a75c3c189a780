"""Propose a lesion's mask and diameters on a follow-up, or say why there is no proposal."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import polar

from analysis.imaging.volume import Geometry, Region, Volume
from analysis.segmentation import DEFAULT_METHOD, outline_lesion, place_marking, segment_lesion
from analysis.segmentation.diameters import Ends, mask_diameters, sizes_agree
from analysis.tracking.alignment import Points
from analysis.tracking.registration import Registration
from analysis.tracking.sampling import cube_round, view
from analysis.tracking.sizing import Edge, Pose

SURROUNDINGS_MM = 35
LEAST_LOCAL_MATCH, CLEAR_LOCAL_MATCH = 0.25, 0.45
CLEAR_MARGIN = 0.2
FAINTEST_EDGE = 5
LEAST_OWN_SCORE, CLEAR_OWN_SCORE = 0.35, 0.65
LARGE_RADIUS_MM = 25
DENSITY_CHANGE = 35
NOTHING_THERE = "Nothing like the lesion shows at its place. It may have gone, or look different now."


@dataclass(frozen=True, eq=False)
class Found:
    """A proposal on the follow-up's grid. The axes' ends are in LPS mm, and lie in one slice."""

    region: Region
    long_axis: Ends
    short_axis: Ends
    doubts: list[str]


@dataclass(frozen=True)
class NotFound:
    """No proposal, which is not a finding of absence. The place to look is given where it is known."""

    place_lps_mm: tuple[float, ...] | None
    reason: str


def track_lesion(
    registration: Registration,
    prior: Volume,
    follow_up: Volume,
    long_axis: ArrayLike,
    short_axis: ArrayLike | None = None,
    region: Region | None = None,
    *,
    method: str = DEFAULT_METHOD,
) -> Found | NotFound:
    """Find on the follow-up the lesion that was marked on the prior scan.

    Parameters
    ----------
    long_axis, short_axis
        The ends of the lines on the prior, shape (2, 3), in LPS mm.
    region
        The lesion's mask on the prior's grid. Without it, one is made from the lines.
    method
        The segmenter, one of `analysis.segmentation.METHODS`.

    Raises
    ------
    InputError
        If the lines do not mark a lesion on the prior.
    """
    drawn_across = prior.geometry.axes[place_marking(prior.geometry, long_axis, short_axis).order[0]]
    if registration.failure:
        return NotFound(None, registration.failure)
    region = region or segment_lesion(prior, long_axis, short_axis, method=method)
    edge = Edge.of(prior, region)
    place = registration.carry_round(edge.centre, edge.radius_mm)
    if not _is_seen(follow_up, place):
        return NotFound(None, "The lesion's place lies outside the follow-up scan.")
    match = registration.match_round(edge.centre, edge.radius_mm + SURROUNDINGS_MM)
    if match < LEAST_LOCAL_MATCH:
        return _missing(place, "The scans could not be matched round this lesion, so its place is uncertain.")
    if np.abs(edge.steps).mean() < FAINTEST_EDGE:
        return _missing(place, "The lesion is too faint on the prior scan to be recognised.")
    pose = edge.search(prior, follow_up, place, polar(registration.warp.matrix[:, :3])[0])
    if pose is None:
        return _missing(place, NOTHING_THERE)
    pose = edge.fitted(follow_up, pose)
    distinctness = edge.own_score(follow_up, pose)
    # Treatment can change a large mass's whole look, but does not remove it without trace.
    if distinctness < LEAST_OWN_SCORE and edge.radius_mm < LARGE_RADIUS_MM:
        return _missing(place, NOTHING_THERE)
    # Fitting the prior to itself cancels any way in which its mask is too tight or too loose.
    own = edge.fitted(prior, Pose(edge.centre, np.eye(3), 1))
    line = pose.centre + (np.asarray(long_axis) - own.centre) @ (pose.stretch @ np.linalg.inv(own.stretch)).T
    checks = {
        "The lesion's density has changed, from treatment or contrast, so its size is uncertain.": (
            np.abs(edge.densities(follow_up, pose) - edge.densities(prior, own)).max() > DENSITY_CHANGE
        ),
        "The lesion's edge is less distinct than on the prior scan, so its size is uncertain.": (
            pose.margin < CLEAR_MARGIN or distinctness < CLEAR_OWN_SCORE
        ),
        "The lesion's size has changed a lot. Check that it is the same lesion.": (
            not 0.5 < pose.scale / own.scale < 1.6
        ),
        "The proposal lies beside the expected place. Check that it is the same lesion.": (
            math.dist(pose.centre, place) > max(4, 0.5 * pose.scale * edge.radius_mm)
        ),
        "The follow-up is measured in another plane than the prior line, so the sizes may not compare.": (
            not _is_reading_plane(drawn_across, follow_up.geometry)
        ),
        "The scans match poorly round this lesion. Check that it is the same lesion.": (
            match < CLEAR_LOCAL_MATCH
        ),
    }
    return _proposal(follow_up, line, [doubt for doubt, applies in checks.items() if applies], method)


def _is_reading_plane(normal: ArrayLike, geometry: Geometry) -> bool:
    return bool(abs(np.dot(normal, geometry.axes[geometry.reading_axes[0]])) > math.cos(math.pi / 4))


def _proposal(follow_up: Volume, carried: Points, doubts: list[str], method: str) -> Found | NotFound:
    line = _in_reading_slice(carried, follow_up.geometry)
    middle = line.mean(axis=0)
    if not all(_is_seen(follow_up, point) for point in (*line, middle)):
        return _missing(middle, "The lesion lies partly outside the follow-up scan.")
    outline = outline_lesion(follow_up, line, method=method)
    if _is_cut_off(outline.region, follow_up.geometry):
        return _missing(middle, "The lesion runs to the edge of the follow-up scan, and may be cut off.")
    diameters = mask_diameters(outline.region, follow_up.geometry)
    if not sizes_agree(diameters.long_mm, math.dist(*line)):
        doubts = [*doubts, "The outline and the search for the lesion disagree on its size."]
    return Found(outline.region, diameters.long_axis, diameters.short_axis, [*doubts, *outline.doubts])


def _missing(place: Points, reason: str) -> NotFound:
    return NotFound(tuple(place.tolist()), reason)


def _is_seen(volume: Volume, point: Points) -> bool:
    return volume.geometry.contains(point) and bool(np.isfinite(view(volume, cube_round(point, 1, 1))).any())


def _is_cut_off(region: Region, geometry: Geometry) -> bool:
    return any(
        part.start == 0 or part.stop == size for part, size in zip(region.box, geometry.shape, strict=True)
    )


def _in_reading_slice(line: Points, geometry: Geometry) -> Points:
    """The line laid in the nearest slice of the reading plane. One that runs across that plane is turned."""
    axis, length = geometry.reading_axes[0], math.dist(*line)
    normal, run = np.array(geometry.axes[axis]), line[1] - line[0]
    flat = run - (run @ normal) * normal
    if np.linalg.norm(flat) < 0.7 * length:
        flat = np.array(geometry.axes[axis - 1])
    middle = geometry.to_index(line.mean(axis=0))
    middle[axis] = np.round(middle[axis])
    return geometry.to_patient(middle) + np.outer([-0.5, 0.5], flat) * length / np.linalg.norm(flat)
