import math
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from analysis.errors import InputError
from analysis.imaging.files import read_volume
from analysis.imaging.volume import Geometry, Volume
from analysis.tracking import Found, NotFound, register, track_lesion
from analysis.tracking.sampling import centres, shrunk

GRID = Geometry((40, 64, 64), (2.5, 1.5, 1.5), (-47.25, -47.25, -50))
TABLE = np.array([14.0, -9.0, 310.0])
LINE = np.array([[-10.0, 0, 0], [10, 0, 0]])
POINTS = np.array([[0.0, 0, 0], [20, -15, 10], [-22, 18, -15]])


def scan(diameter=20, *, at=(0, 0, 0), moved=False, body=0, surface=None, bend=0):
    """A plain organ in textured tissue, with a dark ball in it. Fat begins at y = `surface`."""
    places = centres(GRID)
    places[..., 2] += bend * np.cos(places[..., 0] / 30)
    texture = ndimage.gaussian_filter(np.random.default_rng(body).normal(size=(64, 64, 64)), 1.5)
    hu = ndimage.map_coordinates(texture / texture.std(), np.moveaxis(places / 2 + 32, -1, 0), order=1)
    hu = 110 + 70 * hu * np.clip(np.linalg.norm(places, axis=-1) / 6 - 4, 0.03, 1)
    if diameter:
        hu -= 55 * np.clip(0.5 + (diameter / 2 - np.linalg.norm(places - at, axis=-1)) / 1.5, 0, 1)
    if surface:
        hu[(places[..., 1] > surface) & (places[..., 1] < surface + 10)] = -100
    hu += np.random.default_rng(int(moved)).normal(0, 8, hu.shape)
    return Volume(hu.astype(np.int16), replace(GRID, origin=tuple(GRID.origin + TABLE * moved)))


def tracked(follow_up, prior=None):
    prior = prior or scan()
    return track_lesion(register(prior, follow_up), prior, follow_up, LINE, method="region-growing")


def coronal(volume):
    """The same scan, stored as coronal slices that run from the head down."""
    geometry = volume.geometry
    voxels = volume.voxels[::-1].transpose(1, 0, 2)
    origin = tuple(geometry.to_patient([geometry.shape[0] - 1, 0, 0]))
    return Volume(voxels, Geometry(voxels.shape, (1.5, 2.5, 1.5), origin, ((0, 1, 0), (0, 0, -1), (1, 0, 0))))


def test_points_follow_a_bend_on_another_table_position_in_another_phase():
    follow_up = scan(moved=True, bend=6)
    follow_up = replace(follow_up, voxels=follow_up.voxels * 0.6 + 10)
    expected = POINTS + TABLE - np.outer(6 * np.cos(POINTS[:, 0] / 30), [0, 0, 1])
    assert register(scan(), follow_up).carry(POINTS) == pytest.approx(expected, abs=1.5)


def test_the_alignment_links_the_scans_and_is_the_same_each_time():
    alignment, again = (register(scan(), scan(moved=True)).alignment for _ in range(2))
    assert (alignment, alignment.failure) == (again, None)
    matrix = np.array(alignment.matrix)
    assert POINTS @ matrix[:, :3].T + matrix[:, 3] == pytest.approx(POINTS + TABLE, abs=1.5)


@pytest.mark.parametrize("diameter", [9, 20, 36])
def test_a_lesion_is_measured_at_its_new_size(diameter):
    found = tracked(scan(diameter, moved=True))
    assert math.dist(*found.long_axis) == pytest.approx(diameter, abs=2)
    assert np.mean(found.long_axis, axis=0) == pytest.approx(TABLE, abs=3)


def test_the_axes_are_axial_however_the_follow_up_is_stored():
    found = tracked(coronal(scan(14, moved=True)))
    assert math.dist(*found.long_axis) == pytest.approx(14, abs=2)
    assert np.ptp(np.array([*found.long_axis, *found.short_axis])[:, 2]) == pytest.approx(0)
    assert not any("another plane" in doubt for doubt in found.doubts)


def test_a_follow_up_acquired_in_another_plane_is_measured_in_it_and_doubted():
    stored = coronal(scan(20, moved=True))
    voxels = stored.voxels[::3]
    found = tracked(Volume(voxels, replace(stored.geometry, shape=voxels.shape, spacing=(4.5, 2.5, 1.5))))
    assert np.ptp(np.array([*found.long_axis, *found.short_axis])[:, 1]) == pytest.approx(0)
    assert any("another plane" in doubt for doubt in found.doubts)


@pytest.mark.parametrize("surface", [None, 4])
def test_a_vanished_lesion_gives_its_place_and_no_mask_even_at_an_organs_surface(surface):
    result = tracked(scan(0, moved=True, surface=surface), scan(surface=surface))
    assert isinstance(result, NotFound)
    assert result.place_lps_mm == pytest.approx(TABLE, abs=3)


def test_a_lesion_at_an_organs_surface_is_found_when_it_shrinks():
    found = tracked(scan(12, moved=True, surface=7), scan(surface=7))
    assert isinstance(found, Found)
    assert math.dist(*found.long_axis) == pytest.approx(12, abs=2)


@pytest.mark.parametrize(("slices", "reason"), [(15, "outside the follow-up"), (22, "cut off")])
def test_a_lesion_that_the_follow_up_does_not_cover_is_not_measured(slices, reason):
    whole = scan(moved=True)
    result = tracked(Volume(whole.voxels[:slices], replace(whole.geometry, shape=(slices, 64, 64))))
    assert reason in result.reason


@pytest.mark.parametrize(
    "other",
    [
        lambda: scan(body=1),
        lambda: Volume(np.full(GRID.shape, -1000), GRID),
        lambda: Volume(np.full(GRID.shape, np.nan), GRID),
        lambda: Volume(np.zeros(GRID.shape), GRID),
        lambda: Volume(scan().voxels[20:21], replace(GRID, shape=(1, 64, 64))),
    ],
    ids=["another body", "air", "no values", "water", "one slice"],
)
def test_scans_that_do_not_match_give_no_place(other):
    result = tracked(other())
    assert result.place_lps_mm is None
    assert "The two scans" in result.reason


def test_bad_input_is_refused():
    prior = scan()
    with pytest.raises(InputError, match="the limit is 3000 mm"):
        register(prior, replace(prior, geometry=replace(GRID, spacing=(500, 1, 1))))
    registration = register(prior, prior)
    with pytest.raises(InputError, match="three finite numbers"):
        registration.carry([0, np.nan, 0])
    with pytest.raises(InputError, match="outside the scan"):
        track_lesion(registration, prior, prior, LINE + 500)


@settings(max_examples=20)
@given(st.tuples(*[st.integers(1, 20)] * 3), st.tuples(*[st.floats(0.4, 6)] * 3), st.floats(1, 12))
def test_shrinking_a_scan_moves_nothing(shape, spacing, step):
    grid, slope = Geometry(shape, spacing, (3, -4, 5)), [1, 2, 3]
    small = shrunk(Volume(centres(grid) @ slope, grid), step)
    assert small.voxels == pytest.approx(centres(small.geometry) @ slope, abs=1e-2)


def test_an_alignment_can_be_read_without_loading_simpleitk():
    code = "import sys, analysis.tracking; sys.exit('SimpleITK' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_real_landmarks_are_carried_to_within_3_mm(shared_data):
    folder = shared_data / "followup-landmarks"
    pairs = np.loadtxt(folder / "landmarks.csv", delimiter=",", skiprows=1)
    registration = register(read_volume(folder / "baseline.nii.gz"), read_volume(folder / "followup.nii.gz"))
    assert registration.failure is None
    assert np.linalg.norm(registration.carry(pairs[:, 1:4]) - pairs[:, 4:], axis=1).mean() < 3
