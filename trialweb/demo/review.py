"""The demo's central review, with work waiting for each role."""

from datetime import date
from decimal import Decimal
from io import BytesIO
from typing import Any

from django.utils import timezone

from analysis.patients.records import VisitKind
from analysis.response import Role as LesionRole
from analysis.response import Status
from analysis.simulation import ARMS
from trialweb.accounts.models import User
from trialweb.demo import accounts, stories
from trialweb.demo.accounts import account, first_password
from trialweb.demo.enrolment import draw_findings
from trialweb.demo.stories import STORIES, Story
from trialweb.jobs.models import Job, Queue
from trialweb.jobs.services import JobKind
from trialweb.reads.masks import REGION_GROWING
from trialweb.reads.models import Lesion
from trialweb.reads.phases import confirm_phase
from trialweb.reads.services import Observation, add_lesion, amend_finding, record_finding
from trialweb.review.adjudication import adjudicate
from trialweb.review.assignments import assign
from trialweb.review.queries import raise_query
from trialweb.review.signing import open_amendment, own_case, sheet_of, sign_visit
from trialweb.scans.models import Phase
from trialweb.scans.services import scans_at
from trialweb.scans.uploads import upload_study
from trialweb.trials.models import CURRENT, Patient, Seat, Timepoint
from trialweb.trials.patients import add_patient, add_timepoint
from trialweb.trials.roles import Role
from trialweb.trials.services import add_member, create_trial

NAME = "Blinded central review"
SIMULATE_PATIENT = JobKind("simulate_review_patient", Queue.LONG)
SIMULATE_READS = JobKind("simulate_review_reads", Queue.LONG)
# The site user joins with their site, which comes with its first patient.
MEMBERS = {
    accounts.COORDINATOR: Role.COORDINATOR,
    accounts.READER: Role.READER,
    accounts.SECOND_READER: Role.READER,
    accounts.ADJUDICATOR: Role.ADJUDICATOR,
    accounts.STATISTICIAN: Role.STATISTICIAN,
    accounts.MONITOR: Role.MONITOR,
}
SEE_ARMS = (accounts.COORDINATOR, accounts.STATISTICIAN)
READERS = {Seat.FIRST: accounts.READER, Seat.SECOND: accounts.SECOND_READER}


def open_trial() -> None:
    manager = account(accounts.MANAGER)
    trial = create_trial(
        manager,
        name=NAME,
        simulated=True,
        criteria=["RECIST1.1"],
        central_review=True,
        readers_per_patient=2,
        scan_interval_days=stories.INTERVAL_DAYS,
        scan_interval_changes=stories.WIDENING,
    )
    for name, role in MEMBERS.items():
        add_member(manager, trial, account(name), role=role, arm_access=name in SEE_ARMS or None)
    today = timezone.localdate().isoformat()
    for index, story in enumerate(STORIES):
        SIMULATE_PATIENT.enqueue(trial, f"Simulate {story.code}", index=index, today=today)


def enrol(job: Job, studies: list[bytes]) -> None:
    index, today = job.arguments["index"], date.fromisoformat(job.arguments["today"])
    story, coordinator = STORIES[index], account(accounts.COORDINATOR)
    course: dict[str, Any] = {
        "arm": ARMS[index // 2 % 2],
        "treatment_start": story.start(today),
        "last_alive": today,
    }
    patient = add_patient(coordinator, job.trial, code=story.code, site=story.site, **course)
    if index == 0:
        site_user = account(accounts.SITE)
        add_member(account(accounts.MANAGER), job.trial, site_user, role=Role.SITE, site=patient.site)
    kinds = [VisitKind.BASELINE] + [VisitKind.FOLLOW_UP] * (story.visits - 1)
    timepoints = [
        add_timepoint(coordinator, patient, name=name, kind=kind, date=day)
        for (name, day), kind in zip(story.dates(today).items(), kinds, strict=True)
    ]
    intakes = [upload_study(coordinator, timepoints[at], BytesIO(study)) for at, study in enumerate(studies)]
    if story.is_assigned:
        for seat, name in (READERS | {Seat.ADJUDICATOR: accounts.ADJUDICATOR}).items():
            assign(coordinator, [patient], account(name), seat)
    if story.sizes or story == stories.DISPUTED:
        SIMULATE_READS.enqueue(patient, "Read and sign as the simulated readers", after=intakes, index=index)


def read(patient: Patient, story: Story) -> None:
    timepoints, readers = list(patient.timepoints.order_by("date")), [*map(account, READERS.values())]
    if story == stories.DISPUTED:
        for reader in readers:
            _draw(reader, timepoints, story, sees_new_lesion=reader is readers[1])
        return
    for reader, sizes in zip(readers, story.sizes, strict=True):
        _type(reader, timepoints, sizes)
    if story == stories.QUERIED:
        question = "The case report form dates this scan a day later. Which date is right?"
        raise_query(account(accounts.COORDINATOR), timepoints[1], text=question)
    elif story == stories.ADJUDICATED:
        waiting, name = patient.adjudications.get(CURRENT), accounts.ADJUDICATOR
        reason = "At week 18 this read includes the lesion's enhancing rim, as both did at baseline."
        adjudicate(account(name), waiting, waiting.first, reason=reason, password=first_password(name))
    elif story == stories.AMENDED:
        _amend(readers[0], timepoints[1])


def _type(reader: User, timepoints: list[Timepoint], sizes: tuple[int, ...]) -> None:
    lesion = None
    for timepoint, size in zip(timepoints, sizes, strict=True):
        seen = Observation(size_mm=Decimal(size))
        if lesion:
            record_finding(reader, lesion, timepoint, seen)
        else:
            target = LesionRole.TARGET
            lesion = add_lesion(
                reader, timepoint, role=target, organ="liver", nodal=False, observation=seen
            ).lesion
        _sign(reader, timepoint)


def _draw(reader: User, timepoints: list[Timepoint], story: Story, *, sees_new_lesion: bool) -> None:
    simulated = story.simulated()
    added: dict[str, Lesion] = {}
    for timepoint, visit in zip(timepoints, simulated.visits, strict=False):
        scan = scans_at(timepoint)[0]
        if scan.needs_phase:
            confirm_phase(reader, scan, Phase.PORTAL_VENOUS)
        draw_findings(reader, scan, simulated, visit, added, segmenter=REGION_GROWING)
        if sees_new_lesion and timepoint.is_follow_up:
            seen = Observation(Status.PRESENT)
            add_lesion(reader, timepoint, role=LesionRole.NEW, organ="lung", nodal=False, observation=seen)
        _sign(reader, timepoint)


def _amend(reader: User, timepoint: Timepoint) -> None:
    reason = "The size took in a vessel beside the lesion."
    open_amendment(reader, timepoint, reason=reason)
    finding = timepoint.measurements.get(CURRENT, lesion__read__reader=reader)
    amend_finding(reader, finding, reason=reason, size_mm=Decimal(stories.AMENDED_MM))
    _sign(reader, timepoint)


def _sign(reader: User, timepoint: Timepoint) -> None:
    shown = sheet_of(own_case(reader, timepoint), timepoint)
    sign_visit(reader, timepoint, password=first_password(reader.username), seen_hash=shown.content_hash)
