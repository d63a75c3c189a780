"""How far the reading of each patient has come."""

from datetime import date

from msgspec import Struct

from trialweb.reads.cases import Case
from trialweb.reads.digests import Digest, Dossier
from trialweb.reads.states import State, visit_states
from trialweb.trials.models import Timepoint


class Visit(Struct, array_like=True, gc=False):
    pk: int
    name: str
    day: date | None
    # The member who has begun this patient's read, outside a central review.
    reader: str = ""
    is_begun: bool = False


class Turn(Struct, array_like=True, gc=False):
    """The first visit that a central reader has not signed as it stands."""

    visit: Visit
    state: State = State.UNSIGNED
    why: str = ""
    # The reader's last signature, or the opening of their amendment.
    since: date | None = None


class Progress(Struct, array_like=True, gc=False):
    # The visits that no read has finished.
    unread: list[Visit]
    baseline: Visit | None
    # By reader. None when they have signed everything.
    turns: dict[int, Turn | None]
    # An imported read stands in for a central one.
    is_imported: bool

    def is_signed_by(self, reader: int | None) -> bool:
        return reader in self.turns and self.turns[reader] is None


def _progress(dossier: Dossier) -> Progress:
    visits = [each for each in dossier.case.timepoints if each.is_baseline or each.is_follow_up]
    members = [case for case in dossier.reads if case.read and case.read.reader_id]
    reader = members[0].read.name if members and members[0].read else ""
    begun = [(case, {visit for _, visit in case.measurements}) for case in dossier.reads]
    called = {visit for case in dossier.reads for visit, _ in case.recorded_calls}
    # An imported read is complete as it came, though its table may have no row for the baseline.
    is_imported = len(members) < len(dossier.reads)
    unread = [
        Visit(each.pk, each.name, each.date, reader, any(each.pk in seen for _, seen in begun))
        for each in visits
        if each.pk not in called
        and not (is_imported and each.is_baseline)
        and not any(each.pk in seen and not case.unread_lesions(each) for case, seen in begun)
    ]
    baseline = next((_visit(each) for each in visits if each.is_baseline), None)
    central = members if dossier.case.trial.central_review and baseline else []
    turns = {
        case.read.reader_id: _turn(case, visits) for case in central if case.read and case.read.reader_id
    }
    return Progress(unread, baseline, turns, is_imported)


def _visit(timepoint: Timepoint) -> Visit:
    return Visit(timepoint.pk, timepoint.name, timepoint.date)


def _turn(case: Case, visits: list[Timepoint]) -> Turn | None:
    states = visit_states(case)
    visit = next((each for each in visits if states[each.pk] != State.SIGNED), None)
    if visit is None:
        return None
    signed = max((each.created_at for each in case.signatures.values()), default=None)
    since = case.amendments[visit.pk].created_at if visit.pk in case.amendments else signed
    return Turn(
        _visit(visit), states[visit.pk], " ".join(case.flags.get(visit.pk, ())), since and since.date()
    )


PROGRESS: Digest[Progress] = Digest("reading progress", Progress, _progress)
