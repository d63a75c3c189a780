"""Which lesions to look for on which follow-up scan.

That is derived from the read as it stands, so a proposal is out of date as soon as anything that it came
from changes, and no service has to say so.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from django.db.models import F, OuterRef, Subquery
from django.db.models.functions import Coalesce
from numpy.typing import NDArray

from analysis.response import Status
from trialweb.jobs.models import Job, JobQuerySet, Queue, State
from trialweb.jobs.services import JobKind
from trialweb.provenance import fingerprint
from trialweb.reads.cases import Case, load_case
from trialweb.reads.models import Alignment, Lesion, Mask, Measurement, Proposal, Read
from trialweb.scans.models import ImagingSettings, Scan
from trialweb.scans.quality import PatientQuality
from trialweb.trials.changes import worker_change
from trialweb.trials.models import CURRENT, Patient, Timepoint

TRACK = JobKind("track", Queue.LONG)


@dataclass(frozen=True)
class Lead:
    """A lesion that was drawn on `prior`, and has no finding yet at the timepoint of `scan`."""

    source: Measurement
    mask: Mask
    prior: Scan
    scan: Scan

    @property
    def key(self) -> str:
        """Of content, so that typing a density or accepting the mask does not start the search again."""
        drawn = [self.source.long_axis, self.source.short_axis, self.mask.file]
        return fingerprint([self.source.lesion_id, self.prior.pk, self.scan.pk, *drawn])


def leads_of(case: Case) -> list[Lead]:
    unrecorded = [
        (lesion, timepoint)
        for timepoint in case.timepoints
        for lesion in case.lesions
        if timepoint.is_follow_up and not case.finding(lesion, timepoint)
    ]
    readable = readable_ct(case.patient) if unrecorded and case.masks else {}
    leads = []
    for lesion, timepoint in unrecorded:
        source = _last_finding(case, lesion, timepoint, readable)
        mask = case.mask(source)
        if (
            source
            and source.scan
            and mask
            and not source.scan.study.superseded_at
            and (scan := _most_alike(source.scan, readable.get(timepoint.pk)))
        ):
            leads.append(Lead(source, mask, source.scan, scan))
    return leads


def readable_ct(patient: Patient) -> dict[int, list[Scan]]:
    """By timepoint id, the CT scans that may be measured."""
    scans = Scan.objects.filter(study__timepoint__patient=patient, study__superseded_at=None, modality="CT")
    quality, readable = PatientQuality(patient), defaultdict(list)
    for scan in scans.exclude(phase="").select_related("study__timepoint"):
        if quality.of(scan).is_readable:
            readable[scan.study.timepoint_id].append(scan)
    return readable


def case_of(read: Read) -> Case:
    return load_case(read.patient, Read.objects.filter(pk=read.pk))


def untried_leads(read: Read) -> list[Lead]:
    """A dismissed proposal is not made again. An accepted one is, if its finding is cleared."""
    leads = leads_of(case_of(read))
    tried = set(read.proposals.exclude(outcome=Proposal.Outcome.ACCEPTED).values_list("key", flat=True))
    return [lead for lead in leads if lead.key not in tried]


def request_tracking() -> None:
    """For each member's read whose patient, or whose trial's imaging protocol, changed since last time."""
    protocol = ImagingSettings.objects.filter(CURRENT, trial=OuterRef("patient__trial")).values("pk")
    # Both only ever grow, so their sum changes when either does.
    revision = F("patient__revision") + Coalesce(Subquery(protocol), 0)
    busy = Job.objects.unfinished().filter(kind=TRACK.name).values("patient")
    reads = Read.objects.exclude(reader=None).exclude(patient__in=busy).annotate(revision=revision)
    for read in reads.exclude(tracked_revision=F("revision")).select_related("patient__trial"):
        leads = untried_leads(read)
        with worker_change(read.patient):
            unclaimed = Read.objects.filter(pk=read.pk, tracked_revision=read.tracked_revision)
            if unclaimed.update(tracked_revision=read.revision):
                _request(read, leads, read.revision)


def failed_jobs(read: Read) -> JobQuerySet:
    return Job.objects.filter(
        patient=read.patient_id, kind=TRACK.name, state=State.FAILED, arguments__read=read.pk
    )


def add_tracked(read: Read, proposals: list[Proposal], alignment: Alignment | None) -> str:
    """Those whose lesion was recorded or redrawn while the worker looked for it are passed over."""
    with worker_change(read.patient) as change:
        if alignment and not alignment.scan.alignments.filter(prior=alignment.prior).exists():
            change.add("scans registered", alignment)
        wanted = {lead.key for lead in untried_leads(read)}
        made = [change.add("proposal made", each) for each in proposals if each.key in wanted]
    if not made:
        return "Not needed: the lesions have been recorded or redrawn."
    return f"Found {sum(bool(each.file) for each in made)} of {len(made)}."


def ways_back(scan: Scan) -> dict[int, NDArray[np.float64]]:
    """By earlier scan's id, the 4 x 4 matrix from LPS mm in `scan` to it, through fewest registrations."""
    pairs = list(Alignment.objects.filter(scan__study__timepoint__patient=scan.study.timepoint.patient_id))
    ways, reached = {scan.pk: np.eye(4)}, [scan.pk]
    for later in reached:
        for pair in pairs:
            if pair.scan_id == later and pair.prior_id not in ways:
                ways[pair.prior_id] = np.linalg.inv([*pair.matrix, [0, 0, 0, 1]]) @ ways[later]
                reached.append(pair.prior_id)
    return {earlier: ways[earlier] for earlier in reached[1:]}


def _last_finding(
    case: Case, lesion: Lesion, timepoint: Timepoint, readable: dict[int, list[Scan]]
) -> Measurement | None:
    """None while a nearer scan waits to be read, since the lesion will be tracked from that."""
    for earlier in _before(case, timepoint):
        finding = case.finding(lesion, earlier)
        if finding and finding.status != Status.NOT_EVALUATED:
            return finding
        if not finding and earlier.pk in readable:
            return None
    return None


def _before(case: Case, timepoint: Timepoint) -> Iterator[Timepoint]:
    return reversed(case.timepoints[: case.timepoints.index(timepoint)])


def _most_alike(prior: Scan, scans: list[Scan] | None) -> Scan | None:
    """Only of the same phase, since a lesion's edge moves from one phase to the next."""

    def unlikeness(scan: Scan) -> tuple[bool, float]:
        return scan.label != prior.label, abs(scan.geometry.spacing[0] - prior.geometry.spacing[0])

    alike = [scan for scan in scans or () if prior.is_ct and scan.phase == prior.phase]
    return min(alike, key=unlikeness, default=None)


def _request(read: Read, leads: list[Lead], revision: int) -> None:
    by_pair = defaultdict(list)
    for lead in leads:
        by_pair[lead.prior, lead.scan].append(lead.key)
    failed = failed_jobs(read)
    for (prior, scan), keys in by_pair.items():
        # One that failed waits for Retry, or every change to the patient would add another failure.
        if not any(job.arguments["leads"] == keys for job in failed):
            title = f"Find the lesions of {prior.study.timepoint} at {scan.study.timepoint}"
            TRACK.enqueue(
                read.patient, title, read=read.pk, prior=prior.pk, scan=scan.pk, leads=keys, revision=revision
            )
