"""Small ultrasound recordings, 4.8 mm wide and 19.7 mm deep, entered as staff would."""

from functools import cache

from django.core.files.base import ContentFile

from analysis.simulation.ultrasound import PHANTOM, Medium, Scanner, simulate_frames
from analysis.ultrasound.formats.ultrasonix import rf_bytes
from trialweb.ultrasound.services import add_recording, register_phantom, save_outline

SHAPE = (1, 32, 1024)
SCANNER = Scanner(digitised=True, gain_db=10)


@cache
def phantom_frames():
    return simulate_frames(PHANTOM, shape=(4, *SHAPE[1:]), scanner=SCANNER, seed=10**6)


@cache
def tissue(seed, concentration_db=-35.0):
    medium = Medium(concentration_db=concentration_db)
    return simulate_frames(medium, shape=SHAPE, scanner=SCANNER, seed=seed)


def rf_file(frames, name="sweep.rf"):
    return ContentFile(rf_bytes(frames), name)


def box(depth_mm=16):
    return [[[0, 2], [4.7, 2], [4.7, 2 + depth_mm], [0, 2 + depth_mm]]]


def phantom_for(cast, **values):
    named = {"scanner": "Sonix", "setting": "Breast"} | values
    return register_phantom(cast.coordinator, cast.trial, phantom_frames(), **named)


def outlined(cast, timepoint, phantom, frames=None):
    recording = add_recording(cast.coordinator, timepoint, frames or tissue(timepoint.pk), phantom=phantom)
    return save_outline(cast.reader, recording, box())
