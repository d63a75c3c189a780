"""Train or fine-tune a trial's own liver networks."""

import hashlib
import re
import shutil
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
from django.conf import settings

from analysis.errors import InputError
from analysis.imaging.archive import open_upload
from analysis.training.counting import check_scan_count
from trialweb.jobs.models import Job
from trialweb.networks.candidates import FOLDS, check_enough
from trialweb.networks.models import Cascade
from trialweb.networks.services import ALREADY_LEARNT, load_networks, record_networks, store_networks
from trialweb.provenance import library_versions
from trialweb.reads.digests import Live
from trialweb.scans.models import Scan
from trialweb.scans.voxels import load_region, load_volume
from trialweb.storage import hash_of, local_copy
from workers.extras import TRAIN_EXTRA, needing_train_extra
from workers.handlers import Progress, StoreResults

if TYPE_CHECKING:
    from analysis.training.liver import LabelledScan

SUBFOLDERS = ("imagesTr", "labelsTr")
PLAIN_NAME = re.compile(r"[\w .,()+-]{1,100}", re.ASCII)
Inputs = dict[str, list[Any]]


def run(job: Job, progress: Progress) -> StoreResults:
    with needing_train_extra():
        from analysis.training.liver import train_cascade

    cascade = job.trial.cascades.get(pk=job.arguments["cascade"])
    assert cascade.steps
    inputs: Inputs = {"voxels": [], "files": []}

    def report(done: float) -> None:
        fit = int(done * (FOLDS + 1)) + 1
        stage = f"Fold {fit} of {FOLDS}" if fit <= FOLDS else "Training on every scan"
        progress(done, stage if done else f"Reading scan {len(inputs['voxels']) or 1}")

    start = load_networks(cascade.start) if cascade.fine_tune else None
    with closing(_scans(job, inputs, progress)) as scans:
        cases = _only_unseen(scans, cascade, inputs["voxels"])
        trained = train_cascade(cases, start=start, steps=cascade.steps, folds=FOLDS, progress=report)
    versions = library_versions() | {name: version(name) for name in TRAIN_EXTRA}
    values = store_networks(trained.networks) | {"report": trained.report, "inputs": inputs}
    return lambda: record_networks(cascade, "networks trained", versions=versions, **values)


def _scans(job: Job, inputs: Inputs, progress: Progress) -> "Generator[LabelledScan, None, None]":
    from analysis.training.liver import LabelledScan, read_decathlon

    if "folder" in job.arguments:
        yield from read_decathlon(Path(job.arguments["folder"]))
    elif "upload" in job.arguments:
        prefix = f"training-{job.pk}-"
        # An earlier attempt's worker may have been killed.
        for left in settings.FILE_UPLOAD_TEMP_DIR.glob(f"{prefix}*"):
            shutil.rmtree(left, ignore_errors=True)
        with TemporaryDirectory(prefix=prefix, dir=settings.FILE_UPLOAD_TEMP_DIR) as scratch:
            with local_copy(job.arguments["upload"]) as upload:
                _unpack(upload, Path(scratch), progress)
            yield from read_decathlon(Path(scratch))
    else:
        for each in check_enough(Live(job.trial, job.trial.patients.all())):
            scan, masks = Scan.objects.get(pk=each.scan_id), [each.liver_file, *each.tumour_files]
            inputs["files"].append([hash_of(name) for name in (scan.volume_file, *masks)])
            liver, *tumours = map(load_region, masks)
            # Errors quote this name, and members limited to another site can read a job's message.
            yield LabelledScan(f"The patient with id {each.patient.pk}", load_volume(scan), liver, tumours)


def _unpack(upload: Path, folder: Path, progress: Progress) -> None:
    """Only NIfTI files, and only into the two subfolders, whatever their paths in the ZIP."""
    with open_upload(upload) as members:
        wanted = [each for each in members if _is_case_file(each.path)]
        if {each.path[-2] for each in wanted} != set(SUBFOLDERS):
            raise InputError("The ZIP needs NIfTI files in two folders, imagesTr and labelsTr.")
        check_scan_count(sum(each.path[-2] == SUBFOLDERS[0] for each in wanted))
        for done, member in enumerate(wanted):
            progress(0, f"Unpacking file {done + 1:,} of {len(wanted):,}")
            subfolder, name = member.path[-2:]
            if not PLAIN_NAME.fullmatch(name):
                raise InputError(
                    f"Give file {member.position} of the ZIP a short name of letters and digits."
                )
            path = folder / subfolder / name
            if path.exists():
                raise InputError(f"The ZIP holds {subfolder}/{name} twice.")
            path.parent.mkdir(exist_ok=True)
            try:
                path.write_bytes(member.read())
            except InputError as error:
                raise InputError(f"{subfolder}/{name}: {error}.") from None


def _is_case_file(path: tuple[str, ...]) -> bool:
    is_placed = len(path) > 1 and path[-2] in SUBFOLDERS
    return is_placed and path[-1].endswith((".nii", ".nii.gz")) and not path[-1].startswith(".")


def _only_unseen(
    scans: "Iterable[LabelledScan]", cascade: Cascade, hashes: list[str]
) -> "Iterator[LabelledScan]":
    """A held-out scan that the networks have met before would flatter them. Adds each to `hashes`."""
    learnt = {digest for each in cascade.lineage for digest in each.inputs.get("voxels", [])}
    owners: dict[str, str] = {}
    for scan in scans:
        digest = hashlib.sha256(np.ascontiguousarray(scan.volume.voxels).data).hexdigest()
        if digest in learnt:
            raise InputError(f"{cascade.start} has learnt from some of these scans. {ALREADY_LEARNT}")
        if owners.setdefault(digest, scan.patient) != scan.patient:
            raise InputError(f"{scan.patient} is the same scan as {owners[digest]}. Keep one of them.")
        hashes.append(digest)
        yield scan
