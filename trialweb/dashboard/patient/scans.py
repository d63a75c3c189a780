"""A patient's timepoints, with their scans and uploads."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from analysis.imaging.quality import missing_slices
from trialweb.dashboard.patient.ultrasound import recording_rows
from trialweb.jobs.models import State
from trialweb.reads.cases import Case
from trialweb.scans.models import Study
from trialweb.scans.quality import PatientQuality, open_gaps
from trialweb.scans.uploads import INTAKE
from trialweb.trials.models import CURRENT, Timepoint


def timepoint_rows(case: Case, *, with_outlines: bool = True) -> list[dict[str, Any]]:
    studies = Study.objects.filter(CURRENT, timepoint__patient=case.patient)
    studies = studies.select_related("timepoint").defer("report", "versions")
    studies = studies.prefetch_related("scans__imported_masks", "scans__waivers__created_by")
    intakes = list(case.patient.jobs.filter(kind=INTAKE.name))
    recordings = recording_rows(case, with_outlines=with_outlines)
    quality, rows = PatientQuality(case.patient), []
    for timepoint in case.timepoints:
        own = [job for job in intakes if job.arguments["timepoint"] == timepoint.pk]
        unfinished = [job for job in own if job.state in (State.QUEUED, State.RUNNING)]
        rows.append(
            {
                "timepoint": timepoint,
                "study_day": case.study_day(timepoint),
                "studies": [
                    _study(study, studies, quality) for study in studies if study.timepoint_id == timepoint.pk
                ],
                "recordings": recordings[timepoint.pk],
                "intakes": [(job, bool(missing_slices([job.message]))) for job in unfinished or own[:1]],
                "is_read": _is_read(case, timepoint, recordings[timepoint.pk]),
            }
        )
    return rows


def _is_read(case: Case, timepoint: Timepoint, recordings: list[dict[str, Any]]) -> bool:
    if recordings:
        return all(each["outline"] for each in recordings)
    return timepoint in case.read_timepoints or bool(case.read and not case.read.reader_id)


def _study(study: Study, studies: Iterable[Study], quality: PatientQuality) -> dict[str, Any]:
    gaps = missing_slices(study.notes)
    scans = [(scan, quality.of(scan)) for scan in study.scans.all()]
    counts = Counter(text for _, verdict in scans for text in verdict.findings)
    return {
        "pk": study.pk,
        "scans": scans,
        # What is true of every scan, such as a date outside its window, is said once.
        "shared": [text for text, count in counts.items() if count == len(scans) > 1],
        "gaps": open_gaps(study, studies),
        "notes": [note for note in study.notes if note not in gaps],
    }
