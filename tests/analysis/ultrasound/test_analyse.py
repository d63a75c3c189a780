from dataclasses import replace

import numpy as np
import pytest
import SimpleITK as sitk

from analysis.errors import InputError
from analysis.simulation.ultrasound.echoes import Scanner, simulate_frames, simulate_reference
from analysis.simulation.ultrasound.media import Layer, Medium, true_values
from analysis.ultrasound.analyse import Settings, analyse
from analysis.ultrasound.checks import check_echoes, check_match, check_reference
from analysis.ultrasound.frames import Acquisition, Frames, Reference
from analysis.ultrasound.maps import Maps
from analysis.ultrasound.parameters import FEATURES, MAPS
from tests.analysis.ultrasound.media import PAPER, echo_amplitude, medium, phantom, true_line

TOLERANCES = {"MBF": 0.5, "SS": 0.2, "SI": 1.2, "ASD": 5, "AAC": 2.5, "ACE": 0.05}
DEEP = (1, 192, 2080)
SMALL = (1, 40, 640)


@pytest.fixture(scope="module")
def reference():
    return phantom((3, *DEEP[1:]))


def assert_close(found, truth):
    for name, tolerance in TOLERANCES.items():
        assert found.features[name] == pytest.approx(truth[name], abs=tolerance), name


def truth_of(diameter, attenuation, concentration=0.0):
    return {**true_line(diameter, concentration), "ASD": diameter, "AAC": concentration, "ACE": attenuation}


def said(found, words):
    return any(words in note for note in found.notes)


def with_noise(frames, level):
    noise = np.random.default_rng(1).standard_normal(frames.samples.shape)
    return replace(frames, samples=frames.samples + level * noise)


@pytest.mark.parametrize("properties", [(60, 0.5, 10.0), (150, 1.5, -20.0)])
def test_clean_media_give_their_true_values_and_lose_no_frequency(reference, properties):
    found = analyse(medium(*properties, shape=DEEP), reference)
    assert_close(found, truth_of(*properties))
    assert tuple(found.features) == FEATURES and np.isfinite(list(found.features.values())).all()
    assert found.band_mhz == (3, 8) and not said(found, "noise")
    assert said(found, "little regular spacing")


@pytest.mark.parametrize("below_db", [40, 20])
def test_frequencies_lost_in_noise_are_left_out_and_named(reference, below_db):
    clean = medium(150, 1.5, shape=DEEP)
    found = analyse(with_noise(clean, clean.samples[..., -123:].std() / 10 ** (below_db / 20)), reference)
    assert_close(found, truth_of(150, 1.5))
    assert said(found, "lost in noise") and said(found, "–8.0 MHz")
    assert said(found, "MBF at 5.5 MHz")


def test_depths_lost_in_noise_are_left_out_of_the_maps(reference):
    clean = medium(100, 1.5, shape=DEEP)
    found = analyse(with_noise(clean, clean.samples[..., 1500:1600].std() / 3), reference)
    assert_close(found, truth_of(100, 1.5))
    assert said(found, "blocks were lost in noise") and np.isnan(found.maps.values["MBF"][..., -1]).all()


def test_a_region_under_other_tissue_is_compensated_for_it():
    shape, scanner = (2, 160, 1560), Scanner(time_gain_db_per_cm=6)
    tumour = Medium(diameter_um=90, attenuation=1.3)
    frames = simulate_frames(tumour, shape=shape, scanner=scanner, layer=Layer(10, Medium(attenuation=0.6)))
    masks = np.broadcast_to(np.arange(1560) >= 520, shape)
    found = analyse(frames, simulate_reference(shape=shape, scanner=scanner), masks, Settings(0.6))
    assert_close(found, true_values(tumour))
    assert np.isnan(found.maps.values["MBF"][..., found.maps.depth_mm < 11]).all()


def test_a_narrow_pulse_does_not_shrink_the_scatterers():
    scanner, tissue = Scanner(bandwidth_mhz=3.5), Medium(diameter_um=150, attenuation=1.5)
    made = simulate_reference(shape=DEEP, scanner=scanner)
    found = analyse(simulate_frames(tissue, shape=DEEP, scanner=scanner), made)
    assert_close(found, true_values(tissue))
    assert found.features["ASD"] == pytest.approx(150, abs=2)


@pytest.mark.parametrize("spacing", [0.4, 0.7, 1.0])
def test_regular_spacing_comes_back(reference, spacing):
    found = analyse(medium(60, 0.7, spacing_mm=spacing, shape=SMALL), reference)
    assert found.features["SAS"] == pytest.approx(spacing, rel=0.02)
    assert found.spacing_peak > 0.5 and not said(found, "little regular spacing")


def test_widely_spaced_lines_do_not_lower_the_level(reference):
    def coarse(frames):
        return replace(frames, acquisition=Acquisition(40, 0.92))

    found = analyse(coarse(medium(shape=(1, 192, 1040))), Reference(coarse(reference.frames)))
    assert found.features["MBF"] == pytest.approx(true_line(100)["MBF"], abs=0.3)


def test_a_square_centimetre_is_enough_for_attenuation(reference):
    masks = np.zeros((3, 128, 1040), bool)
    masks[:2, 20:105, 300:820] = True
    found = analyse(medium(shape=masks.shape), reference, masks)
    assert found.features["ACE"] == pytest.approx(1.0, abs=0.1)
    assert np.isnan(found.maps.values["SS"][2]).all()


def test_a_dark_deep_frame_is_not_read_as_attenuation(reference):
    frames = medium(shape=(2, 64, 1300))
    masks = np.zeros(frames.samples.shape, bool)
    masks[0, :, :600] = masks[1, :, 700:] = True
    darker = replace(frames, samples=frames.samples * np.array([1, 0.1])[:, None, None])
    even, uneven = (analyse(each, reference, masks).features["ACE"] for each in (frames, darker))
    assert uneven == pytest.approx(even, abs=1e-4)


def test_a_measured_table_sets_the_scale_of_concentration(reference):
    table = tuple((mhz, 100 * float(echo_amplitude(np.array([mhz]), 22)[0]) ** 2) for mhz in range(2, 10))
    frames = medium(shape=SMALL)
    plain, measured = analyse(frames, reference), analyse(frames, replace(reference, backscatter=table))
    assert measured.features["AAC"] - plain.features["AAC"] == pytest.approx(20, abs=0.05)
    assert measured.features["ASD"] == pytest.approx(plain.features["ASD"], abs=0.1)
    assert said(plain, "relative") and not said(measured, "relative")
    with pytest.raises(InputError, match="must cover the band"):
        check_reference(replace(reference, backscatter=table[3:]))


def test_blocks_without_a_size_are_masked_and_counted(reference):
    found = analyse(medium(22, shape=SMALL), reference)
    assert 0 < found.masked_share == pytest.approx(np.isnan(found.maps.values["AAC"]).mean())
    assert said(found, f"{found.masked_share:.1%}")


def test_implausible_attenuation_is_flagged(reference):
    assert said(analyse(medium(attenuation=-0.6, shape=SMALL), reference), "outside the plausible 0–3")


def test_maps_survive_storage(reference):
    maps = analyse(medium(shape=SMALL), reference).maps
    loaded = Maps.from_bytes(maps.to_bytes())
    assert tuple(loaded.values) == MAPS
    np.testing.assert_equal(vars(loaded), vars(maps))


def test_the_standard_band_gives_the_published_blocks(reference):
    windows = check_reference(reference)
    assert windows == check_reference(replace(reference, band_mhz=(3, 8)))
    assert (windows.samples, windows.sample_step, windows.lines, windows.line_step) == (123, 7, 20, 1)
    assert windows.blocks_inside(np.ones((512, 2080), bool)).shape == (280, 493)


@pytest.mark.parametrize("bandwidth", [3, 5, 9])
@pytest.mark.parametrize("samples", [640, 3120])
def test_any_probe_of_the_standard_centre_gets_the_standard_band(bandwidth, samples):
    made = simulate_reference(shape=(1, 32, samples), scanner=Scanner(bandwidth_mhz=bandwidth))
    assert check_reference(made).band_mhz == (3, 8)


def read(path, acquisition):
    return Frames(sitk.GetArrayFromImage(sitk.ReadImage(path)), acquisition)


def test_gain_and_attenuation_added_to_real_echoes_come_back(shared_data):
    liver = read(shared_data / "rf/mouse-liver/MouseLiverRF.mha", Acquisition(60, 0.1))
    liver = replace(liver, samples=liver.samples[:1])
    itself = Reference(liver)
    plain = analyse(liver, itself)
    assert plain.band_mhz == pytest.approx((8.4, 16.4), abs=1.5)
    louder = analyse(replace(liver, samples=liver.samples * 2), itself).features
    for name, change in {"MBF": 6.02, "SI": 6.02, "SS": 0, "ACE": 0}.items():
        assert louder[name] - plain.features[name] == pytest.approx(change, abs=0.01)
    mhz, sample = np.fft.rfftfreq(1536, 1 / 60), np.arange(1536)
    loss = 10 ** (-2 * 0.3 * np.outer(mhz, sample * 0.154 / 120) / 20)
    synthesis = loss * np.exp(2j * np.pi * np.outer(mhz, sample) / 60) / 768
    faded = analyse(replace(liver, samples=(np.fft.rfft(liver.samples) @ synthesis).real), itself).features
    assert faded["ACE"] - plain.features["ACE"] == pytest.approx(0.3, abs=0.02)
    assert faded["MBF"] == pytest.approx(plain.features["MBF"], abs=0.5)


def test_a_real_probe_in_air_is_refused(shared_data):
    air = read(shared_data / "rf/probe-in-air/UltrasonixLinearRfData.igs.mha", PAPER)
    with pytest.raises(InputError, match=r"is clipped .* and has no echoes"):
        check_echoes(air)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x.clip(-2 * x.std(), 2 * x.std()), "is clipped"),
        (lambda x: np.random.default_rng(0).standard_normal(x.shape), "no echoes"),
        (np.zeros_like, "no echoes"),
        (lambda x: np.full(x.shape, 2048, np.int16), "no echoes"),
        (lambda x: np.where(x == x.max(), np.nan, x), "not finite"),
        (lambda x: x[..., :480], "too shallow to estimate attenuation"),
        (lambda x: x[..., :100], "too shallow"),
        (lambda x: x[:, :10], "too narrow"),
    ],
)
def test_unusable_frames_are_refused(reference, spoil, message):
    with pytest.raises(InputError, match=message):
        analyse(Frames(spoil(medium(shape=SMALL).samples), PAPER), reference)


@pytest.mark.parametrize("in_phantom", [False, True])
def test_clipping_at_the_probes_face_costs_only_the_blocks_there(reference, in_phantom):
    def saturated(frames):
        samples = frames.samples.copy()
        samples[..., :52] = 5 * np.abs(samples).max() * np.sign(np.sin(np.arange(1, 53)))
        return replace(frames, samples=samples)

    frames = medium(shape=(1, 96, 1040))
    if in_phantom:
        found = analyse(frames, Reference(saturated(reference.frames)))
    else:
        found = analyse(saturated(frames), reference)
    assert_close(found, truth_of(100, 1.0))
    assert found.band_mhz == (3, 8) and said(found, "The first 1.0 mm")
    np.testing.assert_array_equal(np.isnan(found.maps.values["MBF"][0, 0]), found.maps.depth_mm < 2.17)


def test_unusable_masks_are_refused(reference):
    frames, masks = medium(shape=SMALL), np.zeros(SMALL, bool)
    with pytest.raises(InputError, match="empty"):
        analyse(frames, reference, masks)
    masks[..., 100:500] = True
    with pytest.raises(InputError, match="too shallow"):
        analyse(frames, reference, masks)
    with pytest.raises(InputError, match="shape"):
        analyse(frames, reference, masks[:, 1:])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"sampling_mhz": 20}, "sampling frequency is 20 MHz"),
        ({"probe": 7}, "probe is 7"),
        ({"transmit_mhz": 6.6}, "transmit frequency"),
        ({"line_density": 128}, "line density"),
        ({"line_spacing_mm": 0.3}, "line spacing"),
    ],
)
def test_a_phantom_of_other_settings_is_refused(change, message):
    ours = Acquisition(40, 0.15, 2, 10, 256)
    check_match(ours, SMALL, Acquisition(40, 0.15), DEEP)
    with pytest.raises(InputError, match=message):
        check_match(ours, SMALL, replace(ours, **change), SMALL)


def test_a_shallow_phantom_or_impossible_band_is_refused(reference):
    with pytest.raises(InputError, match="phantom is too shallow"):
        check_match(PAPER, DEEP, PAPER, SMALL)
    for band, message in (((3, 25), "half the sampling"), ((5, 5.2), "too narrow")):
        with pytest.raises(InputError, match=message):
            check_reference(replace(reference, band_mhz=band))
