"""Questions about a scan or a value.

Free text can name an arm, an outcome, a size or a reader. So none passes between a reader and a site, or
between two blinded members, unless a coordinator words it or releases it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q, QuerySet
from django.http import Http404
from django.utils import timezone

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.reads.models import Measurement
from trialweb.reads.sight import Sight
from trialweb.review.models.queries import Query, QueryMessage
from trialweb.scans.models import Scan
from trialweb.trials.changes import Change, membership_of, user_change
from trialweb.trials.models import Membership, Patient, Timepoint
from trialweb.trials.roles import Right, Role
from trialweb.ultrasound.models import Recording

State, Party, About = Query.State, Query.Party, Query.About
Subject = Scan | Recording | Measurement | Timepoint | Patient

UNFINISHED = (State.DRAFT, State.OPEN, State.ANSWERED)
LONGEST_TEXT = 4000
RIGHT_TO = {
    "send": Right.QUERY,
    "answer": Right.ANSWER,
    "close": Right.QUERY,
    "reopen": Right.QUERY,
    "discard": Right.QUERY,
}


class Correspondence(Change):
    """A query changes no clinical data, so it leaves the trial's results current."""

    def outdate_results(self) -> None:
        pass


def coordinates(member: Membership) -> bool:
    return member.role in (Role.MANAGER, Role.COORDINATOR)


def visible_queries(member: Membership) -> QuerySet[Query]:
    sight = Sight(member)
    queries = Query.objects.filter(patient__in=sight.patients).select_related(
        "patient__site", "timepoint", "scan", "recording", "raised_by",
        "measurement__timepoint", "measurement__lesion__read__reader",
    ).defer("scan__sop_instance_uids")  # fmt: skip
    if member.role == Role.SITE:
        return queries.filter(is_sent=True, measurement=None)
    if member.is_blinded:
        own = Q(raised_by=member.user_id) | Q(is_sent=True, measurement__lesion__read__reader=member.user_id)
        of_seen_read = Q(measurement=None) | Q(measurement__lesion__read__in=sight.reads)
        return queries.filter(own, of_seen_read, timepoint__in=sight.timepoints)
    return queries


def open_queries(member: Membership) -> QuerySet[Query]:
    """Drafted, open or answered, the oldest first."""
    return visible_queries(member).filter(state__in=UNFINISHED)


def waiting_for(member: Membership) -> Q:
    """Picks, from the visible queries, those in which it is this member's turn."""
    if member.role == Role.SITE:
        return Q(party=Party.SITE)
    own = Q(party=Party.ASKER, raised_by=member.user_id)
    own |= Q(party=Party.READER, measurement__lesion__read__reader=member.user_id)
    return own | Q(party=Party.COORDINATOR) if coordinates(member) else own


def owner_for(member: Membership, query: Query) -> str:
    if not member.is_limited or query.party not in (Party.SITE, Party.READER, Party.ASKER):
        return query.owner
    if query.party == Party.SITE:
        return query.owner if member.role == Role.SITE else "Site"
    person = query.reader if query.party == Party.READER else query.raised_by
    if person and person.pk == member.user_id:
        return "You"
    return "Reader" if query.party == Party.READER else "Coordinator"


def thread_for(member: Membership, query: Query) -> list[dict[str, Any]]:
    """A blinded member or site user gets only what was meant for them, and roles in place of names."""
    messages = query.messages.select_related("author")
    if member.is_limited:
        is_asker = member.is_blinded and query.raised_by_id == member.user_id
        meant = Q(for_asker=True) if is_asker else Q(for_respondent=True)
        messages = messages.filter(meant | Q(author=member.user_id))
    return [
        {
            "id": each.pk,
            "at": each.created_at,
            "author": _author_for(member, each),
            "action": each.action,
            "text": each.text,
            "shown_to": [] if member.is_limited else _audience(query, each),
        }
        for each in messages
    ]


def actions_for(member: Membership, query: Query) -> list[str]:
    """What the member can do with one of their visible queries, as it stands."""
    is_coordinator = coordinates(member)
    may_end = is_coordinator or query.raised_by_id == member.user_id
    is_open, is_here = query.state == State.OPEN, query.party == Party.COORDINATOR
    can_ask = query.respondent != Party.COORDINATOR and (is_open or query.state == State.DRAFT)
    if query.party == Party.READER:
        may_answer = bool(query.reader and query.reader.pk == member.user_id)
    else:
        # A coordinator also enters what a site has told them by other means.
        may_answer = is_coordinator or (member.role == Role.SITE and query.party == Party.SITE)
    allowed = {
        "answer": is_open and may_answer,
        "send": is_coordinator and is_here and can_ask,
        "close": may_end and query.state in (State.OPEN, State.ANSWERED),
        "reopen": may_end and query.state in (State.ANSWERED, State.CLOSED),
        "discard": is_coordinator and query.state == State.DRAFT,
    }
    return [action for action, is_allowed in allowed.items() if is_allowed and member.has(RIGHT_TO[action])]


def raise_query(actor: User, subject: Subject, *, text: str) -> Query:
    """A timepoint stands for its date, and a patient for theirs."""
    query = query_about(subject)
    with user_change(actor, Right.QUERY, query.patient) as change:
        member = membership_of(actor, change.trial_id)
        check_in_sight(member, query)
        _check_current(subject)
        query.raised_by, query.is_relayed = actor, not coordinates(member)
        vars(query).update(_asking(query, member))
        change = Correspondence(**vars(change))
        change.add("query raised", query)
        write(change, query, "raised", _worded(text), member, for_respondent=query.is_sent)
        return query


def send_query(actor: User, query: Query, *, text: str) -> None:
    """Put a draft, or a reader's question, to the site or the measurement's reader. Only `text` goes."""
    with _acting(actor, query, "send") as (change, member):
        write(change, query, "sent", _worded(text), member, for_respondent=True)
        change.edit("query sent", query, **_asking(query, member))


def answer_query(actor: User, query: Query, *, text: str) -> None:
    """The answer to a relayed query waits for a coordinator, whose own answer is what the asker gets."""
    with _acting(actor, query, "answer") as (change, member):
        is_final = coordinates(member) or not query.is_relayed
        for_asker = is_final and query.is_relayed
        for_respondent = query.party == query.respondent and not for_asker
        write(
            change,
            query,
            "answered",
            _worded(text),
            member,
            for_asker=for_asker,
            for_respondent=for_respondent,
        )
        if is_final:
            mark_answered(change, query)
        else:
            change.edit("query passed to a coordinator", query, party=Party.COORDINATOR)


def close_query(actor: User, query: Query, *, text: str = "") -> None:
    """`text` is a note for the trial's unblinded members. It is needed where there is no answer."""
    with _acting(actor, query, "close") as (change, member):
        if query.state == State.OPEN and not text.strip():
            raise InputError("Say why this query is closed without an answer.")
        write(change, query, "closed", text.strip() and _worded(text), member)
        end(change, query, State.CLOSED)


def reopen_query(actor: User, query: Query, *, text: str) -> None:
    with _acting(actor, query, "reopen") as (change, member):
        asking = _asking(query, member)
        is_sent = asking["party"] != Party.COORDINATOR
        write(change, query, "reopened", _worded(text), member, for_respondent=is_sent)
        change.edit("query reopened", query, **asking)


def discard_query(actor: User, query: Query, *, text: str) -> None:
    with _acting(actor, query, "discard") as (change, member):
        write(change, query, "discarded", _worded(text), member)
        end(change, query, State.DISCARDED)


ACTIONS = {
    "send": send_query,
    "answer": answer_query,
    "close": close_query,
    "reopen": reopen_query,
    "discard": discard_query,
}


def query_about(subject: Subject) -> Query:
    """Unsaved."""
    if isinstance(subject, Patient):
        return Query(about=About.PATIENT_DATES, patient=subject)
    if isinstance(subject, Timepoint):
        return Query(about=About.VISIT_DATE, patient=subject.patient, timepoint=subject)
    timepoint = subject.study.timepoint if isinstance(subject, Scan) else subject.timepoint
    about = str(subject._meta.model_name)
    return Query(about=about, patient=timepoint.patient, timepoint=timepoint, **{about: subject})


def find_subject(member: Membership, about: str, pk: int) -> Subject:
    """What does not exist and what is out of sight look alike."""
    models: dict[str, Any] = dict(zip(About, (Scan, Recording, Measurement, Timepoint, Patient), strict=True))
    subject: Subject | None = models[about].objects.filter(pk=pk).first() if about in models else None
    if subject is None:
        raise Http404
    check_in_sight(member, query_about(subject))
    return subject


def check_in_sight(member: Membership, query: Query) -> None:
    sight = Sight(member)
    if query.timepoint:
        is_seen = sight.timepoints.filter(pk=query.timepoint.pk).exists()
    else:
        # The patient's dates include their death.
        is_seen = not member.is_blinded and sight.patients.filter(pk=query.patient.pk).exists()
    if query.measurement:
        is_seen = is_seen and sight.rows(Measurement).filter(pk=query.measurement.pk).exists()
    if not is_seen:
        raise Http404


def write(
    change: Change, query: Query, action: str, text: str, member: Membership | None = None, **audience: bool
) -> None:
    author = {"author": member.user, "role": member.role} if member else {}
    change.add(
        "query message written", QueryMessage(query=query, action=action, text=text, **author, **audience)
    )


def mark_answered(change: Change, query: Query) -> None:
    party = Party.ASKER if query.is_relayed else Party.COORDINATOR
    change.edit("query answered", query, state=State.ANSWERED, party=party)


def end(change: Change, query: Query, state: str, **values: Any) -> None:
    change.edit(f"query {state}", query, state=state, party="", ended_at=timezone.now(), **values)


@contextmanager
def _acting(actor: User, query: Query, action: str) -> Iterator[tuple[Change, Membership]]:
    with user_change(actor, RIGHT_TO[action], query.patient) as change:
        member = membership_of(actor, change.trial_id)
        if not visible_queries(member).filter(pk=query.pk).exists():
            raise Http404
        if action in ("send", "discard") and not coordinates(member):
            raise PermissionDenied(f"Only a coordinator or manager may {action} a query.")
        query.refresh_from_db()
        if action not in actions_for(member, query):
            turn = f", and waits for: {owner_for(member, query)}" if query.party else ""
            raise InputError(f"You cannot {action} this query. It is {_standing(query)}{turn}.")
        yield Correspondence(**vars(change)), member


def _standing(query: Query) -> str:
    return "a draft" if query.state == State.DRAFT else query.state


def _asking(query: Query, member: Membership) -> dict[str, Any]:
    party = query.respondent if coordinates(member) else Party.COORDINATOR
    is_sent = query.is_sent or party != Party.COORDINATOR
    return {"state": State.OPEN, "party": party, "is_sent": is_sent, "ended_at": None}


def _check_current(subject: Subject) -> None:
    row = subject.study if isinstance(subject, Scan) else subject
    if isinstance(row, Patient | Timepoint):
        return
    if type(row).objects.filter(pk=row.pk).exclude(superseded_at=None).exists():
        raise InputError(f"This {subject._meta.verbose_name} has since been replaced or withdrawn.")


def _worded(text: str) -> str:
    if not 0 < len(text.strip()) <= LONGEST_TEXT or "\0" in text:
        raise InputError(f"Write a message, in plain text of at most {LONGEST_TEXT:,} characters.")
    return text.strip()


def _author_for(member: Membership, message: QueryMessage) -> str:
    if message.author is None:
        return "trialweb"
    if not member.is_limited:
        return f"{message.author} ({Role(message.role).label.lower()})"
    if message.author_id == member.user_id:
        return "You"
    return "Your site" if message.role == Role.SITE else "Coordinator"


def _audience(query: Query, message: QueryMessage) -> list[str]:
    parties = {Party.ASKER.value: message.for_asker, str(query.respondent): message.for_respondent}
    return [party for party, is_shown in parties.items() if is_shown]
