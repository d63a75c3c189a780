"""Small simulated sweeps, for the pages that show them."""

from functools import cache

from analysis.simulation.ultrasound import PHANTOM, Medium, Scanner, simulate_frames
from tests.web.cast import run_jobs
from trialweb.ultrasound.models import Spectra
from trialweb.ultrasound.services import add_recording, register_phantom, save_outline

# 7.2 mm wide and 19.7 mm deep.
SHAPE = (2, 48, 1024)
BOX = [[1.0, 3.0], [6.0, 3.0], [6.0, 18.0], [1.0, 18.0]]


@cache
def sweep(medium=PHANTOM, seed=0, **scanner):
    return simulate_frames(medium, shape=SHAPE, scanner=Scanner(digitised=True, **scanner), seed=seed)


def recorded(cast, timepoint, medium=None, scanner="Sonix"):
    phantom = register_phantom(cast.coordinator, cast.trial, sweep(), scanner=scanner, setting="Breast")
    seed = 1 + timepoint.recordings.model.objects.count()
    return add_recording(cast.coordinator, timepoint, sweep(medium or Medium(), seed), phantom=phantom)


def analysed(cast, timepoint, medium=None):
    """Outlined on the first frame alone."""
    outline = save_outline(cast.reader, recorded(cast, timepoint, medium), [BOX, []])
    run_jobs()
    return Spectra.objects.get(outline=outline)
