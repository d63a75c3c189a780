import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.signal import periodogram
from skimage.feature import graycomatrix, graycoprops
from statsmodels.regression.linear_model import burg as reference_burg

from analysis.ultrasound.spacing import burg
from analysis.ultrasound.spectra import periodogram_basis, power_of, run_sums
from analysis.ultrasound.texture import pooled_textures, textures
from tests.analysis.ultrasound.media import medium


def test_power_agrees_with_scipy():
    segments = np.random.default_rng(0).normal(5, 1, (4, 123))
    cycles, expected = periodogram(segments, window=np.hanning(123), nfft=256, return_onesided=False)
    found = power_of(segments, periodogram_basis(123, cycles[20:52]))
    np.testing.assert_allclose(found, expected[:, 20:52], rtol=1e-3)


@given(st.lists(st.integers(-99, 99), min_size=1, max_size=70), st.data())
def test_run_sums_add_neighbours(values, data):
    length = data.draw(st.integers(1, len(values)))
    expected = [sum(values[i : i + length]) for i in range(len(values) - length + 1)]
    assert run_sums(np.array(values), length).tolist() == expected


def test_burg_in_single_precision_agrees_with_statsmodels():
    segments = medium(shape=(1, 16, 640)).samples[0, :, 200:323]
    segments = np.rint(segments / segments.std() * 3000)
    expected = [np.r_[1, -reference_burg(segment, 61)[0]] for segment in segments]
    found = burg(segments.T.astype(np.float32), 61).T
    ours, theirs = (20 * np.log10(np.abs(np.fft.rfft(each, 1024)[:, 77:205])) for each in (found, expected))
    assert np.abs(ours - theirs).mean() < 0.02


def test_a_silent_segment_has_a_flat_model():
    assert burg(np.zeros((123, 1), np.float32), 61).ravel().tolist() == [1] + [0] * 61


@pytest.mark.parametrize("seed", range(4))
def test_textures_agree_with_scikit_image(seed):
    random = np.random.default_rng(seed)
    values = random.standard_normal((23, 31)).cumsum(axis=seed % 2)
    values[random.random(values.shape) < 0.2] = values[:3] = np.nan
    edges = np.linspace(np.nanmin(values), np.nanmax(values), 17)[1:-1]
    levels = np.where(np.isnan(values), 16, np.digitize(values, edges))
    steps = np.arange(1, 5)
    straight = graycomatrix(levels, steps, [0, np.pi / 2], 17, symmetric=True)
    diagonal = graycomatrix(levels, steps * np.sqrt(2), [np.pi / 4, 3 * np.pi / 4], 17, symmetric=True)
    counts = np.concatenate([straight, diagonal], axis=3)[:16, :16]
    p = counts / counts.sum(axis=(0, 1))
    homogeneity = sum(p[i, j] / (1 + abs(i - j)) for i in range(16) for j in range(16))
    expected = [graycoprops(p, name).mean() for name in ("contrast", "correlation", "ASM")]
    np.testing.assert_allclose(textures(values), [*expected, homogeneity.mean()])


def test_frames_weigh_by_their_valid_blocks():
    frames = np.full((3, 1, 6), np.nan)
    frames[0] = 7  # flat
    frames[1, 0, :2] = 0, 1  # one pair, 15 levels apart
    expected = 0.75 * np.array([0, 1, 1, 1]) + 0.25 * np.array([225, -1, 0.5, 1 / 16])
    np.testing.assert_allclose(pooled_textures(frames), expected)
    assert np.isnan(pooled_textures(frames[2:])).all()
