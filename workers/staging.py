"""An upload read into de-identified scratch files, so that one which is refused leaves nothing in storage."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path
from typing import IO, Any
from zipfile import ZipFile, ZipInfo

from django.core.files.storage import default_storage
from django.db import transaction

from analysis.errors import InputError
from analysis.imaging.elements import parse
from analysis.imaging.intake import IntakeReport, Pseudonym, SeriesMask, SeriesVolume, Target, read_study
from trialweb.jobs.models import Job
from trialweb.scans.voxels import StagedVolume, region_file
from trialweb.storage import local_copy, scratch_file
from workers.handlers import Progress

_STUDY_PREFIX = re.compile(r"^Study \d+: ")


@dataclass
class StagedMask:
    fields: dict[str, Any]
    file: IO[bytes]


@dataclass
class StagedSeries:
    name: str
    fields: dict[str, Any]
    voxels: StagedVolume


@dataclass(repr=False)
class StagedStudy:
    """`source_id`, `date` and `folders` are the site's own: match by them, and never store them."""

    uid: str
    source_id: str
    date: date | None
    # What the intake's messages about this study start with, in an upload of several.
    prefix: str
    folders: set[tuple[str, ...]] = field(default_factory=set)
    series: list[StagedSeries] = field(default_factory=list)


class Upload:
    def __init__(self, scratch: ExitStack) -> None:
        self._scratch = scratch
        self._archives: dict[str, ZipFile] = {}
        self.report = IntakeReport()
        self.studies: dict[str, StagedStudy] = {}
        # By study UID, and by the name of their volume.
        self.dicom: dict[str, IO[bytes]] = {}
        self.masks: dict[str, list[StagedMask]] = {}

    def read(self, source: Path, **options: Any) -> None:
        outputs: dict[str, Any] = {
            "dicom_out": self._file,
            "volume_out": self._volume,
            "mask_out": self._mask,
        }
        try:
            self.report = read_study(source, **outputs, **options)
        finally:
            for archive in self._archives.values():
                archive.close()

    def report_of(self, study: StagedStudy) -> dict[str, Any]:
        """The upload's report without what belongs to its other studies, which may be another site's."""
        if len(self.studies) == 1 and not study.prefix:
            return self.report.to_dict()
        names = {series.name for series in study.series}
        stored = set(self._archives[study.uid].namelist()) if study.uid in self._archives else set()
        problems = [
            each.removeprefix(study.prefix) if _STUDY_PREFIX.match(each) else f"In the same upload: {each}"
            for each in self.report.problems
            if not _STUDY_PREFIX.match(each) or (study.prefix and each.startswith(study.prefix))
        ]
        return replace(
            self.report,
            study_uids=[study.uid],
            patient_count=1,
            problems=problems,
            volumes=[each for each in self.report.volumes if each["name"] in names],
            masks=[each for each in self.report.masks if each["volume"] in names],
            files={key: each for key, each in self.report.files.items() if each.get("stored_as") in stored},
        ).to_dict()

    def _file(self, name: str, content: bytes) -> None:
        uid = parse(content, pixels=False).elements.text("StudyInstanceUID")
        if uid not in self.dicom:
            self.dicom[uid] = self._scratch.enter_context(scratch_file())
            self._archives[uid] = ZipFile(self.dicom[uid], "w")
        # A bare ZipInfo has no time in it, so the same study gives the same bytes.
        self._archives[uid].writestr(ZipInfo(name), content)

    def _volume(self, series: SeriesVolume) -> None:
        prefix = "".join(_STUDY_PREFIX.findall(series.label))
        first = StagedStudy(series.study_uid, series.source_patient_id, series.study_date, prefix)
        study = self.studies.setdefault(series.study_uid, first)
        study.folders.add(tuple(series.source_folders))
        kept = ("modality", "series_uid", "frame_of_reference_uid", "sop_instance_uids", "proposed_phase")
        fields = {name: getattr(series, name) for name in (*kept, "acquisition", "notes")} | {
            "label": series.label.removeprefix(prefix),
            "dtype": series.volume.voxels.dtype.str,
            "grid": asdict(series.volume.geometry),
        }
        voxels = StagedVolume(series.volume, self._scratch.enter_context(scratch_file()))
        study.series.append(StagedSeries(series.name, fields, voxels))

    def _mask(self, mask: SeriesMask) -> None:
        fields = {
            "label": mask.label[:120],
            "volume_mm3": int(mask.region.voxels.sum()) * mask.geometry.voxel_mm3,
        }
        self.masks.setdefault(mask.volume_name, []).append(StagedMask(fields, region_file(mask.region)))


@contextmanager
def staged(
    job: Job, progress: Progress, pseudonym: Callable[[str], Pseudonym], existing: Sequence[Target] = ()
) -> Iterator[Upload]:
    name = job.arguments["upload"]
    if not default_storage.exists(name):
        raise InputError("The uploaded file is no longer kept. Upload it again.")
    with ExitStack() as scratch:
        upload = Upload(scratch)
        with local_copy(name) as path:
            upload.read(path, pseudonym=pseudonym, progress=progress, existing=existing)
        yield upload


def delete_upload_on_commit(job: Job) -> None:
    transaction.on_commit(lambda: default_storage.delete(job.arguments["upload"]), robust=True)
