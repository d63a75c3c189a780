"""The simulator against plain periodograms and the formulas, with none of the estimators."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.simulation.ultrasound import Layer, Medium, Scanner, simulate_frames, true_values
from analysis.simulation.ultrasound.breast import scan_breast
from analysis.simulation.ultrasound.media import backscatter
from analysis.simulation.ultrasound.patients import SCANNERS, simulate_breast_patient
from analysis.ultrasound.outlines import fill

SHAPE = (1, 400, 1024)
MHZ = np.fft.rfftfreq(128, 1 / 40)
BAND = (MHZ > 3) & (MHZ < 8)


def spectrum_db(frames, start):
    power = np.abs(np.fft.rfft(frames.samples[..., start : start + 128] * np.hanning(128))) ** 2
    return 10 * np.log10(power.mean(axis=(0, 1)))[BAND]


def test_backscatter_at_a_ka_of_one():
    # A radius of 0.005 cm at k = 200 per cm: 200⁴ × 0.005⁶ / 9 × exp(-0.827).
    assert backscatter(200 * 0.154 / (2 * np.pi), 100.0) == pytest.approx(1.2149e-6, rel=1e-3)


@pytest.mark.parametrize("start", [100, 800])
def test_echoes_differ_from_the_phantoms_by_backscatter_and_attenuation(start):
    medium, depth_cm = Medium(diameter_um=120, attenuation=1.4), (start + 64) * 0.001925
    own, phantom = simulate_frames(medium, shape=SHAPE), simulate_frames(shape=SHAPE, seed=1)
    loss = 2 * MHZ[BAND] * depth_cm * (1.4 - 0.786)
    slope, intercept = np.polyfit(MHZ[BAND], spectrum_db(own, start) - spectrum_db(phantom, start) + loss, 1)
    truth = true_values(medium)
    assert slope == pytest.approx(truth["SS"], abs=0.15)
    assert slope * 5.5 + intercept == pytest.approx(truth["MBF"], abs=0.4)


def test_a_layer_and_gain_change_the_echoes_by_what_they_say():
    plain = simulate_frames(Medium(), shape=SHAPE)
    layer = Layer(10, Medium(attenuation=1.5))
    covered = simulate_frames(Medium(), shape=SHAPE, layer=layer, scanner=Scanner(gain_db=6))
    assert spectrum_db(covered, 800) - spectrum_db(plain, 800) == pytest.approx(6 - MHZ[BAND], abs=0.2)


def test_regular_scatterers_repeat_at_their_spacing():
    lines = simulate_frames(Medium(spacing_mm=0.77, attenuation=0), shape=(1, 32, 1024)).samples[0]
    lags = np.arange(20, 70)
    assert lags[np.argmax([np.sum(lines[:, lag:] * lines[:, :-lag]) for lag in lags])] == 40


def test_a_digitiser_clips_and_does_not_wrap():
    loud = Scanner(gain_db=45)
    exact, stored = (simulate_frames(scanner=each).samples for each in (loud, replace(loud, digitised=True)))
    assert stored.dtype == np.int16 and (exact > 40_000).any()
    assert (stored[exact > 40_000] == 32767).all()


@pytest.mark.parametrize("scanner", SCANNERS.values())
def test_a_tumour_is_dark_within_its_outline_and_nothing_is_clipped(scanner):
    tumour = simulate_breast_patient(0).visits[0].tumour
    frames, polygons = scan_breast(tumour, scanner)
    inside = fill(polygons, frames.samples.shape, frames.acquisition)
    beside = ~inside & inside.any(axis=1, keepdims=True)
    strength = np.abs(frames.samples)
    assert np.median(strength[inside]) < np.median(strength[beside]) / 2
    assert strength.max() < 32767
    assert np.ptp(polygons[0], axis=0) == pytest.approx([tumour.width_mm, tumour.height_mm], abs=0.02)


@given(st.integers(0, 10_000))
def test_a_patient_is_repeatable_and_in_order(index):
    patient = simulate_breast_patient(index)
    assert patient == simulate_breast_patient(index)
    first, *later = (visit.date for visit in patient.visits)
    dates = [
        first,
        patient.treatment_start,
        *later,
        patient.recurrence or patient.last_alive,
        patient.last_alive,
    ]
    assert dates == sorted(dates)
    assert patient.complete_pathology == (patient.residual_mm is None)


def test_responders_brighten_more_with_each_week_and_overlap_with_the_rest():
    patients = [simulate_breast_patient(index) for index in range(300)]
    responds = np.array(
        [float(each.residual_mm or 0) <= 0.7 * float(each.visits[0].size_mm) for each in patients]
    )
    levels = np.array([[visit.tumour.medium.concentration_db for visit in each.visits] for each in patients])
    rises = levels[:, 1:] - levels[:, :1]
    gaps = rises[responds].mean(axis=0) - rises[~responds].mean(axis=0)
    assert 0 < gaps[0] < gaps[1] < gaps[2]
    assert (rises[responds].min(axis=0) < rises[~responds].max(axis=0)).all()
