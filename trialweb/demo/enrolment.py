"""What the simulated coordinator and reader do for each patient."""

from collections.abc import Iterable
from io import BytesIO
from typing import Any

from analysis.imaging.volume import Region
from analysis.patients.records import VisitKind
from analysis.response import Category, Role, Status, VisitCall, format_percent
from analysis.simulation import SimulatedFinding, SimulatedPatient, SimulatedVisit
from trialweb.accounts.models import User
from trialweb.demo.breast import request_breast_trial
from trialweb.jobs.models import Job, Queue
from trialweb.jobs.services import JobKind
from trialweb.reads.cascade import request_cascade
from trialweb.reads.cases import Case, load_case
from trialweb.reads.masks import REGION_GROWING
from trialweb.reads.models import Lesion, Organ
from trialweb.reads.phases import confirm_phase
from trialweb.reads.region_editing import outline_organ
from trialweb.reads.services import Observation, add_lesion, record_finding, record_own_call
from trialweb.scans.models import Phase, Scan
from trialweb.scans.services import scans_at
from trialweb.scans.uploads import upload_study
from trialweb.trials.models import Patient, Timepoint, Trial
from trialweb.trials.patients import add_patient, add_timepoint, set_covariates

SIMULATE_PATIENT = JobKind("simulate_patient", Queue.LONG)
SIMULATE_READ = JobKind("simulate_read", Queue.LONG)
# Patients follow each other in this many lanes, so that results appear from the start.
PATIENTS_AT_ONCE = 3
# These get the networks, and their last visit is left unread, for tracking. Each is read beyond six months
# even so. The rest get the region grower, which keeps the demo quick.
SHOWN_WITH_NETWORKS = ("SIM-002", "SIM-005", "SIM-009")
DEFINITE = (Status.MEASURED, Status.PRESENT, Status.TOO_SMALL)


def request_patient(trial: Trial, *, after: Iterable[Job] = (), **arguments: Any) -> None:
    title = f"Simulate patient {arguments['index'] + 1} of {arguments['patients']}"
    SIMULATE_PATIENT.enqueue(trial, title, after=after, **arguments)


def enrol(job: Job, simulated: SimulatedPatient, studies: list[tuple[SimulatedVisit, bytes]]) -> None:
    coordinator = User.objects.get(pk=job.arguments["coordinator"])
    patient = add_patient(
        coordinator,
        job.trial,
        code=simulated.code,
        site=simulated.site,
        arm=simulated.arm,
        treatment_start=simulated.treatment_start,
        new_therapy=simulated.new_therapy,
        death=simulated.death,
        last_alive=simulated.last_alive,
    )
    set_covariates(coordinator, patient, {"Lesions at baseline": len(simulated.visits[0].findings)})
    intakes = []
    for visit, study in studies:
        kind = VisitKind.BASELINE if visit.is_baseline else VisitKind.FOLLOW_UP
        timepoint = add_timepoint(coordinator, patient, name=visit.name, kind=kind, date=visit.date)
        intakes.append(upload_study(coordinator, timepoint, BytesIO(study)))
    index = job.arguments["index"]
    reading = SIMULATE_READ.enqueue(
        patient,
        "Draw the simulated reader's lines",
        after=intakes,
        index=index,
        reader=job.arguments["reader"],
        timepoints=[intake.arguments["timepoint"] for intake in intakes],
    )
    if index + PATIENTS_AT_ONCE < job.arguments["patients"]:
        request_patient(job.trial, after=[reading], **job.arguments | {"index": index + PATIENTS_AT_ONCE})
    elif index + 1 == job.arguments["patients"] and job.arguments["then_ultrasound"]:
        request_breast_trial(job.trial, after=[reading], patients=index + 1)


def read(
    reader: User,
    patient: Patient,
    simulated: SimulatedPatient,
    timepoint_ids: list[int],
    organs: list[dict[str, Region]],
) -> None:
    added: dict[str, Lesion] = {}
    has_networks = simulated.code in SHOWN_WITH_NETWORKS
    segmenter = "" if has_networks else REGION_GROWING
    for visit, timepoint_id, regions in zip(simulated.visits, timepoint_ids, organs, strict=True):
        timepoint = patient.timepoints.get(pk=timepoint_id)
        scan = scans_at(timepoint)[0]
        confirm_phase(reader, scan, Phase.PORTAL_VENOUS)
        for organ, region in regions.items():
            if has_networks and organ == Organ.LIVER:
                request_cascade(reader, scan)
            else:
                outline_organ(reader, scan, Organ(organ), region, method="simulated")
        if has_networks and visit is simulated.visits[-1]:
            break
        draw_findings(reader, scan, simulated, visit, added, segmenter=segmenter)
    case = load_case(patient, patient.reads.filter(reader=reader))
    for timepoint in case.timepoints:
        if call := case.call(timepoint, "RECIST1.1"):
            response, reason = call_against_baseline(case, timepoint, call)
            record_own_call(reader, timepoint, criteria="RECIST1.1", response=response, reason=reason)


def draw_findings(
    reader: User,
    scan: Scan,
    simulated: SimulatedPatient,
    visit: SimulatedVisit,
    added: dict[str, Lesion],
    *,
    segmenter: str,
) -> None:
    """`added` holds the reader's lesions so far, and gains those that are new."""
    described, timepoint = {lesion.name: lesion for lesion in simulated.lesions}, scan.study.timepoint
    for finding in visit.findings:
        seen, lesion = _observation(finding, scan), described[finding.lesion]
        if finding.lesion in added:
            record_finding(reader, added[finding.lesion], timepoint, seen, segmenter=segmenter)
        else:
            added[finding.lesion] = add_lesion(
                reader,
                timepoint,
                role=Role(lesion.role),
                organ=lesion.organ,
                nodal=lesion.nodal,
                observation=seen,
                segmenter=segmenter,
            ).lesion


def call_against_baseline(case: Case, timepoint: Timepoint, computed: VisitCall) -> tuple[str, str]:
    """The call, with its reason, of a reader who makes a common slip: growth is judged against baseline."""
    found = [
        (lesion.role, each.status) for lesion in case.lesions if (each := case.finding(lesion, timepoint))
    ]
    if any(
        status == Status.UNEQUIVOCAL_PROGRESSION or (role == Role.NEW and status in DEFINITE)
        for role, status in found
    ):
        return "PD", "There is new or clearly worse disease."
    change = computed.change_from_baseline_percent
    if change is None or computed.category == Category.CR:
        return computed.response, ""
    response = "PD" if change >= 20 else "PR" if change <= -30 else "SD"
    return (
        response,
        f"The sum is {format_percent(abs(change))} {'below' if change < 0 else 'above'} baseline.",
    )


def _observation(finding: SimulatedFinding, scan: Scan) -> Observation:
    long_axis, short_axis = (
        [list(point) for point in axis] if axis else None for axis in (finding.long_axis, finding.short_axis)
    )
    return Observation(Status(finding.status), scan=scan, long_axis=long_axis, short_axis=short_axis)
