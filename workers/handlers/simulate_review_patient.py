"""Enter one patient of the simulated central review, with any scans."""

from datetime import date

from analysis.simulation.dicom import dicom_zip
from trialweb.demo.review import enrol
from trialweb.demo.stories import STORIES
from trialweb.jobs.models import Job
from workers.handlers import Progress, StoreResults


def run(job: Job, progress: Progress) -> StoreResults:
    story = STORIES[job.arguments["index"]]
    days = story.dates(date.fromisoformat(job.arguments["today"])).values()
    studies = [
        dicom_zip(volume, patient_id=story.code, study_date=day)
        for volume, day in zip(story.volumes(), days, strict=False)
    ]
    return lambda: enrol(job, studies)
