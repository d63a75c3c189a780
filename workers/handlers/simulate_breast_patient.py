"""Record one simulated patient's breast at each visit, and outline the tumour as a reader would."""

from analysis.simulation.ultrasound.breast import scan_breast
from analysis.simulation.ultrasound.patients import SCANNERS, simulate_breast_patient
from trialweb.demo.breast import Sweep, enrol
from trialweb.demo.rf_files import through_rf_file
from trialweb.jobs.models import Job
from workers.handlers import Progress, StoreResults


def run(job: Job, progress: Progress) -> StoreResults:
    index = job.arguments["index"]
    simulated = simulate_breast_patient(index)
    # One patient shows what a sweep looks like. A frame each for the rest keeps the demo quick.
    planes = 3 if index == 0 else 1
    sweeps = []
    for done, visit in enumerate(simulated.visits):
        progress(done / len(simulated.visits), "Writing RF files")
        for scanner, seed in visit.seeds.items():
            frames, polygons = scan_breast(visit.tumour, SCANNERS[scanner], frames=planes, seed=seed)
            sweeps.append(Sweep(visit.name, scanner, through_rf_file(frames), polygons))
    return lambda: enrol(job, simulated, sweeps)
