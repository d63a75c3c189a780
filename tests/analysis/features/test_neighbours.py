"""Against pyradiomics' own C routines."""

import numpy as np
import pytest
from radiomics import cMatrices

from analysis.features import neighbours


def lesion(seed):
    """From scattered voxels to a full box, of one grey level to more than a byte holds."""
    random = np.random.default_rng(seed)
    shape = (random.integers(1, 7), *random.integers(2, 8, 2))
    mask = random.random(shape) < random.choice([0.05, 0.4, 1])
    mask.flat[random.integers(mask.size)] = True
    levels = random.integers(1, 1 + random.choice([1, 3, 300]), shape, dtype=np.int32) * mask
    return levels, mask, int(levels.max()), (seed % 3 == 0, seed % 2)


def directions(levels, distances, plane):
    return cMatrices.generate_angles(np.array(levels.shape), np.array(distances), False, *plane)


@pytest.mark.parametrize("distances", [[1], [1, 2], [1, 5]])
def test_dependences_and_tone_differences(distances):
    for seed in range(150):
        levels, mask, top, plane = lesion(seed)
        ways, tolerance, reach = (
            directions(levels, distances, plane),
            [0, 1, 1000][seed // 50],
            np.array(distances),
        )
        [expected] = cMatrices.calculate_gldm(levels, mask, reach, top, tolerance, *plane)
        counts = neighbours.dependence_counts(levels, ways, tolerance)
        assert expected.sum() == counts.sum()
        assert np.array_equal(counts, expected[:, : counts.shape[1]])
        [expected] = cMatrices.calculate_ngtdm(levels, mask, reach, top, *plane)
        assert neighbours.tone_differences(levels, ways) == pytest.approx(expected[:, 1], abs=1e-9)


def test_runs():
    for seed in range(300):
        levels, mask, top, plane = lesion(seed)
        [expected], ways = cMatrices.calculate_glrlm(levels, mask, top, max(levels.shape), *plane)
        assert np.array_equal(ways, directions(levels, [1], plane))
        assert np.array_equal(neighbours.run_counts(levels, ways), expected), seed
