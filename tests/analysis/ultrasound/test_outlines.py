import numpy as np
import pytest
from skimage.measure import points_in_poly

from analysis.errors import InputError
from analysis.ultrasound.bmode import bmode
from analysis.ultrasound.frames import Acquisition
from analysis.ultrasound.outlines import check_polygons, fill

ACQUISITION = Acquisition(sampling_mhz=7.7, line_spacing_mm=0.25)
SHAPE = (2, 40, 100)


@pytest.mark.parametrize("seed", range(20))
def test_filling_agrees_with_a_test_of_every_sample(seed):
    polygon = np.random.default_rng(seed).uniform(0, 10, (3 + seed, 2))
    centres = np.indices(SHAPE[1:]).reshape(2, -1).T * (0.25, 0.1)
    masks = fill([[], polygon.tolist()], SHAPE, ACQUISITION)
    assert not masks[0].any()
    assert np.array_equal(masks[1].ravel(), points_in_poly(centres, polygon))


@pytest.mark.parametrize(
    ("polygon", "cause"),
    [
        ([], "at least one frame"),
        ([[1, 1]] * 2001, "2,000 points"),
        ([[1, 1], [2, 2], [1, 1]], "encloses nothing"),
        ([[1, 1], [2, 2], [1, "3"]], "two numbers"),
        ([[1, 1], [2, 2], [1, 11]], "leaves the frame"),
        ([[1, 1], [2, 2], [1, float("nan")]], "leaves the frame"),
    ],
)
def test_a_bad_outline_is_refused(polygon, cause):
    with pytest.raises(InputError, match=cause):
        check_polygons([polygon, []], SHAPE, ACQUISITION)


def test_bmode_shows_an_echo_where_it_is_and_20_db_darker_for_a_tenth():
    line, sample = np.indices((100, 800))
    spot = np.exp(-(((line - 30) / 5) ** 4) - ((sample - 400) / 40) ** 4)
    picture = bmode(np.sin(sample) * (spot + np.roll(spot, 40, axis=0) / 10), Acquisition(40, 0.3))
    assert picture.shape == (205, 400)
    assert (np.argwhere(picture == 255).mean(axis=0) + 0.5) * 0.075 == pytest.approx((7.7, 9), abs=0.04)
    assert picture[:, 200:].max() == pytest.approx(255 * (1 - 20 / 55), abs=4)
    assert not bmode(np.zeros((8, 64)), ACQUISITION).any()
