"""A reader signs each visit, and changes a signed one only by an amendment. See docs/guides/reader.md."""

from dataclasses import dataclass

from django.views.decorators.debug import sensitive_variables

from analysis.errors import InputError
from analysis.response.wording import listed
from trialweb.accounts.models import User
from trialweb.provenance import fingerprint
from trialweb.reads.cases import Case, load_case
from trialweb.reads.locks import AMENDMENTS, current_signature
from trialweb.reads.models import Read, Reopening, Signature
from trialweb.reads.services import own_read
from trialweb.reads.states import State, visit_states
from trialweb.review.adjudication import reconcile
from trialweb.review.content import Content, Overrides, content_of, with_overrides
from trialweb.review.models.queries import on_replaced_scans
from trialweb.review.passwords import confirm_password
from trialweb.review.restoring import restore_visit
from trialweb.trials.changes import check_fields, user_change
from trialweb.trials.models import CURRENT, Timepoint, Trial
from trialweb.trials.roles import Right

MEANING = "I read this visit. These findings and calls are mine, and are complete and accurate."


@dataclass(frozen=True)
class Sheet:
    """What a reader is shown before signing."""

    state: State
    content: Content
    # Why it cannot be signed now. Empty if it can.
    obstacle: str
    # Why it is to be signed again: the amendment's reason, or else its flags.
    reason: str

    @property
    def content_hash(self) -> str:
        """Of what the reader is shown, before any override."""
        return fingerprint(self.content)


def own_case(reader: User, timepoint: Timepoint) -> Case:
    return load_case(timepoint.patient, Read.objects.filter(reader=reader))


def sheet_of(case: Case, timepoint: Timepoint) -> Sheet:
    # As it is now, since a coordinator may have moved it.
    timepoint = case.timepoints[case.timepoints.index(timepoint)]
    states, content = visit_states(case), content_of(case, timepoint)
    amendment = case.amendments.get(timepoint.pk)
    reason = amendment.reason if amendment else " ".join(case.signed.flags.get(timepoint.pk, ()))
    obstacle = _out_of_turn(case, timepoint, states) or _unfinished(case, timepoint)
    return Sheet(states[timepoint.pk], content, obstacle, reason)


@sensitive_variables("password")
def sign_visit(
    actor: User,
    timepoint: Timepoint,
    *,
    password: str,
    seen_hash: str,
    overrides: Overrides | None = None,
    reason: str = "",
    no_disease: bool = False,
) -> Signature:
    """`seen_hash` is the `content_hash` that the reader was shown. Call it outside any transaction."""
    patient = timepoint.patient
    confirm_password(actor, Right.READ, patient, password)
    with user_change(actor, Right.READ, patient) as change:
        patient.trial.refresh_from_db()
        check_signs(patient.trial)
        read = own_read(change, actor, patient)
        case = own_case(actor, timepoint)
        if timepoint not in case.timepoints:
            raise InputError(f"{timepoint} has been removed.")
        sheet, old = sheet_of(case, timepoint), case.signatures.get(timepoint.pk)
        if sheet.obstacle:
            raise InputError(sheet.obstacle)
        if sheet.content_hash != seen_hash:
            raise InputError(f"{timepoint} has changed since it was shown, so it was not signed. Look again.")
        if sheet.content.get("no_disease") and not no_disease:
            raise InputError(
                f"At {timepoint} no lesion is recorded. Record one, or confirm that you found no disease."
            )
        content = with_overrides(sheet.content, overrides or {})
        change.reason = f"{sheet.reason} {reason}".strip() if old else ""
        signature = Signature(
            read=read,
            timepoint=timepoint,
            version=old.version + 1 if old else 1,
            signer_name=actor.get_full_name() or actor.username,
            meaning=MEANING,
            content=content,
            content_hash=fingerprint(content),
            reason=change.reason,
        )
        check_fields(signature)
        for reopening in old.reopenings.filter(CURRENT) if old else ():
            reopening.supersede()
        change.replace("visit signed", old, signature)
        for criteria, call in signature.calls.items():
            if call["signed"] != call["computed"]:
                change.reason = call["reason"]
                before, after = {criteria: call["computed"]}, {criteria: call["signed"]}
                change.log("call overridden", signature, before=before, after=after)
        change.reason = ""
        reconcile(change, patient)
        return signature


def open_amendment(actor: User, timepoint: Timepoint, *, reason: str) -> Reopening:
    """Unlocks the visit. Its signed version counts until the next is signed."""
    with user_change(actor, Right.READ, timepoint.patient, reason) as change:
        signature = _own_signature(actor, timepoint)
        if not reason.strip():
            raise InputError("Give a reason for the amendment.")
        if signature.reopenings.filter(AMENDMENTS).exists():
            raise InputError(f"An amendment of {timepoint} is already open.")
        amendment = Reopening(signature=signature, is_amendment=True, reason=reason.strip())
        return change.replace("amendment opened", None, amendment)


def abandon_amendment(actor: User, timepoint: Timepoint, *, reason: str) -> None:
    with user_change(actor, Right.READ, timepoint.patient, reason) as change:
        signature = _own_signature(actor, timepoint)
        amendment = signature.reopenings.filter(AMENDMENTS).first()
        if amendment is None:
            raise InputError(f"No amendment of {timepoint} is open.")
        restore_visit(change, signature.read, timepoint)
        change.withdraw("amendment abandoned", amendment)


def check_signs(trial: Trial) -> None:
    if not trial.central_review:
        raise InputError("Visits are signed only in a central review.")


def _own_signature(reader: User, timepoint: Timepoint) -> Signature:
    read = timepoint.patient.reads.filter(reader=reader).first()
    signature = current_signature(read.pk, timepoint) if read else None
    if signature is None:
        raise InputError(f"You have not signed {timepoint}.")
    return signature


def _out_of_turn(case: Case, timepoint: Timepoint, states: dict[int, State]) -> str:
    """A scan before the baseline looks back at the baseline's lesions, and no call waits for it."""
    if states[timepoint.pk] == State.SIGNED:
        return f"{timepoint} is already signed. Open an amendment to change it."
    if not any(each.is_baseline for each in case.timepoints):
        return "This patient has no baseline yet, and that is signed first."
    earlier = case.timepoints[: case.timepoints.index(timepoint)]
    for each in case.timepoints:
        comes_first = each.is_baseline or (each.is_follow_up and each in earlier)
        if comes_first and each != timepoint and states[each.pk] != State.SIGNED:
            return f"Visits are signed in order: sign {each} first."
    return ""


def _unfinished(case: Case, timepoint: Timepoint) -> str:
    flagged = timepoint.measurements.filter(on_replaced_scans(), lesion__read=case.read).order_by("lesion")
    if names := list(flagged.values_list("lesion__name", flat=True)):
        return f"The scan at {timepoint} was replaced: record {listed(names)} again."
    if unread := case.unread_lesions(timepoint):
        return f"{timepoint} is unfinished: record a finding for {listed(unread)}, even if not evaluated."
    return ""
