"""What one member sees of queries, and may do with them."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import Http404

from trialweb.reads.models import Measurement
from trialweb.reads.sight import Sight
from trialweb.review.models.queries import Query, QueryMessage
from trialweb.trials.models import Membership
from trialweb.trials.roles import Right, Role

State, Party = Query.State, Query.Party

UNFINISHED = (State.DRAFT, State.OPEN, State.ANSWERED)


RIGHT_TO = {
    "send": Right.QUERY,
    "answer": Right.ANSWER,
    "close": Right.QUERY,
    "reopen": Right.QUERY,
    "discard": Right.QUERY,
}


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
