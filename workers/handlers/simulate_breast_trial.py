"""Open the simulated ultrasound trial, with a phantom for each scanner."""

from analysis.simulation.ultrasound import simulate_frames
from analysis.simulation.ultrasound.breast import LINES, SAMPLES
from analysis.simulation.ultrasound.patients import SCANNERS
from trialweb.demo.breast import open_trial
from trialweb.demo.rf_files import through_rf_file
from trialweb.jobs.models import Job
from workers.handlers import Progress, StoreResults

PHANTOM_FRAMES = 2


def run(job: Job, progress: Progress) -> StoreResults:
    shape = (PHANTOM_FRAMES, LINES, SAMPLES)
    phantoms = {
        name: through_rf_file(simulate_frames(shape=shape, scanner=scanner, seed=seed))
        for seed, (name, scanner) in enumerate(SCANNERS.items())
    }
    return lambda: open_trial(job, phantoms)
