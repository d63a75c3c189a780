"""Asking for the liver cascade, and offering what it found to a read."""

from django.db.models import Q

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.audit.models import AuditEntry
from trialweb.jobs.models import Job, Queue
from trialweb.jobs.services import JobKind
from trialweb.provenance import fingerprint
from trialweb.reads import lines, services
from trialweb.reads.locks import is_locked
from trialweb.reads.models import CascadeResult, Mask, Organ, Proposal, Read
from trialweb.reads.proposals import make_proposal
from trialweb.reads.region_editing import put_organ
from trialweb.scans.models import Phase, Scan
from trialweb.scans.voxels import load_region
from trialweb.trials.changes import Change, user_change, worker_change
from trialweb.trials.horizon import reader_change
from trialweb.trials.models import CURRENT, Patient, Trial
from trialweb.trials.roles import Right

CASCADE = JobKind("cascade", Queue.LONG)
# RECIST follows two lesions in an organ, and nobody reviews a longer list.
MOST_TUMOURS = 12


def request_cascade(actor: User, scan: Scan) -> Job:
    """For the reader's own read."""
    timepoint = scan.study.timepoint
    with reader_change(actor, timepoint) as change:
        if not scan.is_ct:
            raise InputError(f"The liver cascade needs CT, and this scan is {scan.modality}.")
        lines.check_scan(timepoint, scan)
        change.log("liver cascade requested", scan, after={"scans": 1})
        return _enqueue(scan, services.own_read(change, actor, timepoint.patient))


def request_cascades(actor: User, trial: Trial, *, follow_ups: bool = False) -> list[Job]:
    """For every baseline CT that is portal venous or has a liver lesion drawn on it, and accepted reads."""
    with user_change(actor, Right.TRAIN, trial) as change:
        patients = Patient.objects.visible_to(actor).filter(trial=trial)
        drawn = Q(measurements__lesion__organ="Liver", measurements__superseded_at=None)
        scans = Scan.objects.filter(
            drawn | Q(phase=Phase.PORTAL_VENOUS) | Q(phase="", proposed_phase=Phase.PORTAL_VENOUS),
            modality="CT",
            study__superseded_at=None,
            study__timepoint__patient__in=patients,
            study__timepoint__kind__in=["baseline", "follow-up"] if follow_ups else ["baseline"],
        )
        accepted = Read.objects.filter(patient__in=patients, accepted=True).exclude(reader=None)
        reads = {read.patient_id: read for read in accepted}
        jobs = [
            _enqueue(scan, reads.get(scan.study.timepoint.patient_id))
            for scan in scans.distinct().select_related("study__timepoint__patient")
        ]
        if not jobs:
            raise InputError("There is no portal venous CT scan to run the liver cascade on.")
        change.log("liver cascade requested", trial, after={"scans": len(jobs), "follow_ups": follow_ups})
        return jobs


def answered_tumours(read: Read, scan: Scan) -> set[str]:
    """The files of those that the reader accepted or dismissed."""
    answers = [Proposal.Outcome.ACCEPTED, Proposal.Outcome.DISMISSED]
    return set(
        read.proposals.filter(scan=scan, source=None, outcome__in=answers).values_list("file", flat=True)
    )


def tumour_proposals(result: CascadeResult, read: Read | None) -> list[Proposal]:
    """The largest that the read has not answered, unsaved."""
    if read is None:
        return []
    answered = answered_tumours(read, result.scan)
    files = [file for file in result.tumour_files if file not in answered]
    origin = {"weights": result.networks, "doubts": result.doubts}
    return [
        make_proposal(result.scan, load_region(file), key=fingerprint([result.scan_id, file]), **origin)
        for file in files[:MOST_TUMOURS]
    ]


def add_result(result: CascadeResult, read: Read | None, tumours: list[Proposal]) -> str:
    """Keep the result, unless another worker did so meanwhile, and offer it to the read."""
    scan = result.scan
    with worker_change(scan.study.timepoint.patient) as change:
        if not Scan.objects.filter(pk=scan.pk, study__superseded_at=None).exists():
            return "Not needed: the study has been withdrawn."
        stored = scan.cascade_results.filter(networks=result.networks).first()
        result = stored or change.add("liver cascade run", result)
        if read and not is_locked(read.pk, scan.study.timepoint):
            _offer_liver(change, result, read)
            _offer_tumours(change, result, read, tumours)
    count = len(result.tumour_files)
    capped = f" Each run proposes the largest {MOST_TUMOURS} unanswered." if count > MOST_TUMOURS else ""
    return f"Found the liver and {count or 'no'} tumour{'' if count == 1 else 's'}.{capped}"


def _enqueue(scan: Scan, read: Read | None) -> Job:
    """Counting earlier jobs makes a later request, which may meet other networks, a job of its own."""
    timepoint = scan.study.timepoint
    finished = timepoint.patient.jobs.filter(kind=CASCADE.name, arguments__scan=scan.pk).exclude(
        finished_at=None
    )
    title = f"Find the liver and its tumours at {timepoint}"
    return CASCADE.enqueue(
        timepoint.patient, title, scan=scan.pk, read=read.pk if read else None, earlier=finished.count()
    )


def _offer_liver(change: Change, result: CascadeResult, read: Read) -> None:
    old = read.regions.filter(CURRENT, scan=result.scan, organ=Organ.LIVER).first()
    is_wanted = old is None or (not old.is_checked and old.weights != result.networks)
    if is_wanted and not _was_withdrawn(result, read):
        liver = load_region(result.liver_file)
        put_organ(change, read, result.scan, Organ.LIVER, liver, Mask.CASCADE, result.networks)


def _was_withdrawn(result: CascadeResult, read: Read) -> bool:
    """Only the audit trail tells a region that the reader withdrew from one that was replaced."""
    return AuditEntry.objects.filter(
        Q(before__file=result.liver_file) | Q(before__weights=result.networks),
        patient_id=read.patient_id,
        action="region withdrawn",
        before__read_id=read.pk,
        before__scan_id=result.scan_id,
        before__organ=Organ.LIVER.value,
    ).exists()


def _offer_tumours(change: Change, result: CascadeResult, read: Read, tumours: list[Proposal]) -> None:
    earlier = read.proposals.filter(scan=result.scan, source=None)
    for old in earlier.filter(outcome="").exclude(cascade=result):
        change.edit("proposal replaced", old, outcome=Proposal.Outcome.REPLACED)
    offered = set(earlier.exclude(outcome=Proposal.Outcome.REPLACED).values_list("key", flat=True))
    for tumour in tumours:
        if tumour.key not in offered:
            tumour.read, tumour.cascade = read, result
            change.add("proposal made", tumour)
