"""From a prediction back to the RF samples that it rests on."""

import hashlib
from io import BytesIO

import numpy as np
import pytest

from tests.web.cast import run_jobs, trained_cast
from tests.web.sonography import outlined, phantom_for, phantom_frames, tissue
from tests.web.test_patient_page import page, steps, trail


@pytest.fixture(scope="module")
def cast(django_db_setup, django_db_blocker):
    with trained_cast(django_db_blocker) as cast:
        yield cast


def sha256(frames):
    np.save(file := BytesIO(), np.ascontiguousarray(frames.samples))
    return hashlib.sha256(file.getvalue()).hexdigest()


def test_the_trail_reaches_the_samples_and_marks_a_replaced_phantom(client, cast):
    patient = cast.trial.patients.get(code="C00")
    prediction = patient.predictions.latest("pk")
    outline = outlined(cast, prediction.timepoint, phantom_for(cast), tissue(1))
    run_jobs()
    prediction.spectra.add(outline.spectra.get())
    phantom_for(cast, attenuation=0.8, reason="Recalibrated")
    number = prediction.predictor.number
    (maps,) = steps(trail(client, cast.statistician, patient, number).json(), "parametric maps")
    (recording,), (phantom,) = steps(maps, "recording"), steps(maps, "phantom")
    assert recording["facts"]["samples_sha256"] == sha256(tissue(1))
    assert phantom["facts"]["samples_sha256"] == sha256(phantom_frames())
    assert phantom["url"] == f"/trials/{cast.trial.pk}/phantoms/"
    assert phantom["replaced_at"] and not recording["replaced_at"]
    assert sha256(tissue(1)) in page(client, cast.statistician, "prediction-trail", patient, number).text
