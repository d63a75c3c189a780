"""In a central review, a study that fails quality control drafts a query to its site."""

from typing import NamedTuple

from django.db.models import Exists, OuterRef, Prefetch, Q

from trialweb.jobs.models import Queue
from trialweb.jobs.services import JobKind
from trialweb.review.models.queries import Query
from trialweb.review.queries import Correspondence, end, query_about, write
from trialweb.scans.models import ImagingSettings, Scan, Study, Waiver
from trialweb.scans.quality import open_gaps, protocol_of, unwaived_failures
from trialweb.trials.changes import Change, worker_change
from trialweb.trials.models import CURRENT, Patient, Trial

DRAFT_QUERIES = JobKind("draft_queries", Queue.LONG)
DRAFTS = Q(state=Query.State.DRAFT, failed_study__isnull=False)


class Failure(NamedTuple):
    scan: Scan
    lines: list[str]


def follow_quality(patient: Patient) -> None:
    """Draft what is missing, and discard each draft whose cause has gone. Safe to repeat."""
    with worker_change(patient) as own:
        if not Trial.objects.filter(pk=patient.trial_id, central_review=True).exists():
            return
        change, failing = Correspondence(**vars(own)), _failing(patient.trial_id, patient=patient)
        for draft in Query.objects.filter(DRAFTS, patient=patient).exclude(failed_study__in=failing):
            write(change, draft, "discarded", "The study was waived, replaced or withdrawn, or now passes.")
            end(change, draft, Query.State.DISCARDED, failed_study=None)
        for study, failure in failing.items():
            if not Query.objects.filter(failed_study=study).exists():
                _draft(change, study, failure)


def follow_protocol(trial: Trial) -> None:
    failing = {study.timepoint.patient_id for study in _failing(trial.pk)}
    drafted = Query.objects.filter(DRAFTS).values("patient")
    for patient in trial.patients.filter(Q(pk__in=failing) | Q(pk__in=drafted)):
        follow_quality(patient)


def keep_drafts_current() -> None:
    """For the sweep, since `scans` cannot tell this app of a new protocol, a waiver or a withdrawal."""
    protocols = dict(ImagingSettings.objects.filter(CURRENT).values_list("trial", "pk"))
    has_scans = Exists(Study.objects.filter(timepoint__patient__trial=OuterRef("pk")))
    for trial in Trial.objects.filter(has_scans, central_review=True):
        DRAFT_QUERIES.ensure(trial, "Draft queries for scans that fail QC", protocol=protocols.get(trial.pk))
    waived = Exists(Waiver.objects.filter(scan__study=OuterRef("failed_study")))
    doubtful = Query.objects.filter(DRAFTS, waived | Q(failed_study__superseded_at__isnull=False))
    for draft in doubtful.filter(patient__trial__central_review=True).select_related("patient"):
        # One whose study has a second, unwaived failure is doubtful at every sweep.
        if draft.failed_study not in _failing(draft.patient.trial_id, draft.patient):
            follow_quality(draft.patient)


def _failing(trial_id: int, patient: Patient | None = None) -> dict[Study, Failure]:
    studies = Study.objects.filter(CURRENT, timepoint__patient__trial=trial_id)
    studies = studies.filter(timepoint__patient=patient) if patient else studies
    scans = Scan.objects.defer("sop_instance_uids").prefetch_related("waivers")
    related = studies.select_related("timepoint").prefetch_related(Prefetch("scans", scans))
    protocol, failing = protocol_of(trial_id), {}
    for study in related.defer("report", "versions").iterator(500):
        failed = {scan: why for scan in study.scans.all() if (why := unwaived_failures(scan, protocol))}
        lines = [f"{scan}: {' '.join(why)}" for scan, why in failed.items()]
        if lines := lines + open_gaps(study, studies.filter(uid=study.uid)):
            failing[study] = Failure([*failed, *study.scans.all()][0], lines)
    return failing


def _draft(change: Change, study: Study, failure: Failure) -> None:
    query = query_about(failure.scan)
    query.failed_study, query.state, query.party = study, Query.State.DRAFT, Query.Party.COORDINATOR
    change.add("query drafted", query)
    lines = [
        f"The study of {query.patient} at {query.timepoint} did not pass our quality check.",
        *failure.lines,
        "Please upload a replacement, or tell us if there is none.",
    ]
    write(change, query, "drafted", "\n".join(lines))
