"""Which read of a central review counts, and the adjudications that decide it."""

from dataclasses import replace

from django.core.exceptions import PermissionDenied
from django.db.models import F, Q, QuerySet
from django.views.decorators.debug import sensitive_variables

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.audit.services import snapshot
from trialweb.provenance import fingerprint
from trialweb.reads.acceptance import accept_only
from trialweb.reads.models import Read, Signature
from trialweb.reads.sight import Sight
from trialweb.review.comparing import Comparison
from trialweb.review.models import Adjudication, Decision, Reconciliation
from trialweb.review.models.adjudications import AdjudicationQuerySet
from trialweb.review.passwords import confirm_password
from trialweb.trials.changes import Change, check_fields, refuse_limited, user_change, worker_change
from trialweb.trials.models import CURRENT, Assignment, Membership, Patient, Seat, Trial
from trialweb.trials.roles import Right, Role

PATIENTS_PER_SWEEP = 50
MEANING = "I compared both reads, and chose this one to stand for the patient."


def visible_adjudications(member: Membership) -> AdjudicationQuerySet:
    """Readers and sites never learn of one. An adjudicator sees only those that stand."""
    if member.role != Role.ADJUDICATOR:
        refuse_limited(member)
    patients = Patient.objects.visible_to(member.user).filter(trial=member.trial_id)
    rows = Adjudication.objects.filter(patient__in=patients).select_related("patient", "decision")
    if member.role != Role.ADJUDICATOR:
        return rows
    return rows.filter(CURRENT, patient__assignments__in=_adjudicating(member.user))


def sides_of(adjudication: Adjudication, sight: Sight) -> dict[Read, str]:
    """Its two reads, with the names and in the order that this member is shown."""
    names = {read: sight.name_of(read) for read in (adjudication.first, adjudication.second)}
    return dict(sorted(names.items(), key=lambda side: side[1]))


def reconcile(change: Change, patient: Patient) -> None:
    """Bring the patient's adjudication and accepted read into line with the seats and the signatures."""
    # What follows is nobody's act, and must not show in a reader's own trail or activity.
    change = replace(change, actor=None, reason="", patient_id=patient.pk)
    patient = Patient.objects.select_related("trial").get(pk=patient.pk)
    seated = _seated_reads(patient)
    adjudication = _renew(change, patient, seated)
    disputed = seated.values() if adjudication and not adjudication.decided else ()
    for read in patient.reads.all():
        if read.in_adjudication != (read in disputed):
            action = "read awaits adjudication" if read in disputed else "read awaits no adjudication"
            change.edit(action, read, in_adjudication=read in disputed)
    if patient.trial.central_review:
        accept_only(change, patient, _counting(patient, seated, adjudication))
    patient.refresh_from_db(fields=["revision"])
    reached = {"revision": patient.revision, "settings": _settings(patient.trial)}
    Reconciliation.objects.update_or_create(patient=patient, defaults=reached)


def reconcile_changed() -> None:
    """A patient's dates and the trial's settings can change a disagreement without any signature."""
    in_review = Q(central_review=True) | Q(
        pk__in=Adjudication.objects.filter(CURRENT).values("patient__trial")
    )
    for trial in Trial.objects.filter(in_review):
        signed = trial.patients.filter(pk__in=Signature.objects.values("read__patient"))
        done = signed.filter(
            reconciliation__revision=F("revision"), reconciliation__settings=_settings(trial)
        )
        for patient in signed.exclude(pk__in=done)[:PATIENTS_PER_SWEEP]:
            with worker_change(patient) as change:
                reconcile(change, patient)


@sensitive_variables("password")
def adjudicate(
    actor: User,
    adjudication: Adjudication,
    read: Read,
    *,
    reason: str,
    password: str,
    seen_hash: str | None = None,
) -> Decision:
    """`seen_hash` is the `Comparison.hash` that they were shown. Call it outside any transaction."""
    patient = adjudication.patient
    confirm_password(actor, Right.ADJUDICATE, patient, password)
    with user_change(actor, Right.ADJUDICATE, patient, reason.strip()) as change:
        if not _adjudicating(actor).filter(patient=patient).exists():
            raise PermissionDenied("Only the patient's adjudicator may decide this.")
        standing = Adjudication.objects.open().filter(pk=adjudication.pk).first()
        if standing is None:
            raise InputError("This adjudication is no longer open, so nothing was signed.")
        if read not in (standing.first, standing.second):
            raise InputError("Choose one of the two reads.")
        comparison = Comparison.of(standing.first, standing.second)
        if seen_hash not in (None, comparison.hash) or comparison.differences != standing.differences:
            raise InputError("A read has changed since it was shown to you. Compare them again.")
        decision = _decision(actor, standing, read, change.reason, comparison)
        change.replace("adjudication decided", None, decision)
        reconcile(change, patient)
        return decision


def _decision(actor: User, standing: Adjudication, read: Read, reason: str, seen: Comparison) -> Decision:
    if not reason:
        raise InputError("Give the reason for your choice.")
    signed = {"signer_name": actor.get_full_name() or actor.username, "meaning": MEANING, "reason": reason}
    content = signed | {"read": read.pk, "differences": standing.differences, "signatures": seen.signatures}
    decision = Decision(
        adjudication=standing, read=read, content=content, content_hash=fingerprint(content), **signed
    )
    check_fields(decision)
    return decision


def _adjudicating(user: User) -> QuerySet[Assignment]:
    return Assignment.objects.filter(CURRENT, user=user, seat=Seat.ADJUDICATOR)


def _settings(trial: Trial) -> str:
    return fingerprint(snapshot(trial))


def _seated_reads(patient: Patient) -> dict[str, Read]:
    trial = patient.trial
    seats = [Seat.FIRST, Seat.SECOND][: trial.readers_per_patient * trial.central_review]
    held = Assignment.last_held().filter(patient=patient, seat__in=seats)
    holders: dict[int | None, str] = dict(held.values_list("user", "seat"))
    return {holders[read.reader_id]: read for read in patient.reads.filter(reader__in=holders)}


def _renew(change: Change, patient: Patient, seated: dict[str, Read]) -> Adjudication | None:
    standing, new = patient.adjudications.filter(CURRENT).first(), None
    if len(seated) == 2:
        first, second = seated[Seat.FIRST], seated[Seat.SECOND]
        if differences := Comparison.of(first, second).differences:
            about = {"criteria": patient.trial.pfs_criteria, "differences": differences}
            new = Adjudication(patient=patient, first=first, second=second, **about)
    if standing and new and _cause(standing) == _cause(new):
        return standing
    if standing:
        change.withdraw("adjudication superseded" if standing.decided else "adjudication closed", standing)
    return new and change.replace("adjudication opened", None, new)


def _cause(adjudication: Adjudication) -> tuple[object, ...]:
    return adjudication.first_id, adjudication.second_id, adjudication.criteria, adjudication.differences


def _counting(patient: Patient, seated: dict[str, Read], adjudication: Adjudication | None) -> Read | None:
    accepted = patient.reads.filter(accepted=True).first()
    if adjudication and adjudication.decided:
        return adjudication.decided.read
    if adjudication and accepted in seated.values():
        return accepted
    if seated:
        return None if _first_stands_rejected(patient, seated) else seated.get(Seat.FIRST)
    return None if accepted and accepted.replaced else accepted


def _first_stands_rejected(patient: Patient, seated: dict[str, Read]) -> bool:
    """Replacing the reader who was chosen does not vindicate the other, until the new one has caught up."""
    last = Decision.objects.filter(adjudication__patient=patient).order_by("pk").last()
    if last is None or not last.read.replaced or last.adjudication.first != seated.get(Seat.FIRST):
        return False
    compared = Signature.objects.filter(pk__in=[pk for pk, _ in last.content["signatures"]])
    caught_up = Signature.objects.filter(CURRENT, read=seated.get(Seat.SECOND))
    return compared.exclude(timepoint__in=caught_up.values("timepoint")).exists()
