"""/api/v1/trials/{id}/records: queries, replacement scans, and the reads that those flag."""

from datetime import datetime
from typing import Annotated, Any, BinaryIO, cast

import ninja
from django.http import HttpRequest
from ninja import Field, File, Form, Schema, Status, UploadedFile
from pydantic import StringConstraints

from trialweb.api.access import RECORDS, Access, OfPatient, found, narrowed, private_router
from trialweb.api.inputs import Id, In, Reason, ReasonIn
from trialweb.api.job_routes import JobOut
from trialweb.api.paging import Page
from trialweb.review import queries, query_sight, replacements
from trialweb.review.models import Query, Replacement
from trialweb.scans.models import Study
from trialweb.trials.roles import Right

router = private_router("Queries")

ALL = RECORDS + "queries"
ONE = ALL + "/{int:query_id}"
STUDY = RECORDS + "studies/{int:study_id}"


class Filters(OfPatient):
    state: Query.State | None = None
    about: Query.About | None = None
    mine: bool = Field(False, description="Only those that wait for you.")


class QueryOut(Schema):
    id: int
    patient: int
    timepoint: int | None
    about: str
    subject: str
    scan: int | None
    recording: int | None
    measurement: int | None
    state: str
    owner: str = Field(description="Whose turn it is.")
    created_at: datetime
    age_days: int
    actions: list[str] = Field(description="What you can do with it now.")


class MessageOut(Schema):
    id: int
    at: datetime
    author: str
    action: str
    text: str
    shown_to: list[str]


class ThreadOut(QueryOut):
    messages: list[MessageOut] = Field(description="Those that you may read, the oldest first.")


class TextIn(In):
    text: Annotated[str, StringConstraints(min_length=1, max_length=queries.LONGEST_TEXT)]


class NoteIn(In):
    text: Annotated[str, StringConstraints(max_length=queries.LONGEST_TEXT)] = ""


class QuestionIn(TextIn):
    about: Query.About
    id: Id = Field(description="Of the scan, recording, finding, timepoint or patient.")


class StoredIn(ReasonIn):
    study: Id = Field(description="The study that takes its place, at the same timepoint.")


class ReplacementOut(Schema):
    old: int = Field(alias="old_id")
    new: int = Field(alias="new_id")
    reason: str
    created_at: datetime


class FlagOut(Schema):
    read: int = Field(alias="read.id")
    timepoint: int = Field(alias="timepoint.id")
    lesions: list[str]
    since: datetime


@router.get(ALL, response=Page[QueryOut])
def list_queries(request: HttpRequest, trial_id: int, query: ninja.Query[Filters]) -> Any:
    access = Access(request, trial_id, limited=True)
    rows = narrowed(
        query_sight.visible_queries(access.membership),
        patient=query.patient,
        state=query.state,
        about=query.about,
    )
    page = query.page(rows.filter(query_sight.waiting_for(access.membership)) if query.mine else rows)
    return page | {"items": [_described(access, each) for each in page["items"]]}


@router.post(ALL, response={201: ThreadOut})
def raise_query(request: HttpRequest, trial_id: int, question: QuestionIn) -> Any:
    """A reader's or adjudicator's goes to the coordinators; theirs goes to the site or the reader."""
    access = Access(request, trial_id, Right.QUERY, limited=True)
    subject = queries.find_subject(access.membership, question.about, question.id)
    return Status(201, _thread(access, queries.raise_query(access.user, subject, text=question.text)))


@router.get(ONE, response=ThreadOut)
def read_query(request: HttpRequest, trial_id: int, query_id: int) -> Any:
    access = Access(request, trial_id, limited=True)
    return _thread(access, found(query_sight.visible_queries(access.membership), query_id))


@router.post(ONE + "/send", response=ThreadOut)
def send_query(request: HttpRequest, trial_id: int, query_id: int, message: TextIn) -> Any:
    """Put a draft, or a reader's question, to whoever can answer it. Only this text reaches them."""
    return _act(request, trial_id, query_id, "send", message.text)


@router.post(ONE + "/answer", response=ThreadOut)
def answer_query(request: HttpRequest, trial_id: int, query_id: int, message: TextIn) -> Any:
    """A reader or adjudicator who asked gets only a coordinator's answer."""
    return _act(request, trial_id, query_id, "answer", message.text)


@router.post(ONE + "/close", response=ThreadOut)
def close_query(request: HttpRequest, trial_id: int, query_id: int, note: NoteIn) -> Any:
    """The text is needed only where there is no answer."""
    return _act(request, trial_id, query_id, "close", note.text)


@router.post(ONE + "/reopen", response=ThreadOut)
def reopen_query(request: HttpRequest, trial_id: int, query_id: int, message: TextIn) -> Any:
    return _act(request, trial_id, query_id, "reopen", message.text)


@router.post(ONE + "/discard", response=ThreadOut)
def discard_query(request: HttpRequest, trial_id: int, query_id: int, message: TextIn) -> Any:
    """For a draft."""
    return _act(request, trial_id, query_id, "discard", message.text)


@router.post(STUDY + "/replacement", response={202: JobOut})
def upload_replacement(
    request: HttpRequest, trial_id: int, study_id: int, file: File[UploadedFile], reason: Form[Reason]
) -> Any:
    """The study is superseded, and its open queries answered, once the job has taken the new one in whole."""
    access = Access(request, trial_id, Right.ENTER, limited=True)
    old = access.find(Study, study_id)
    return Status(202, replacements.upload_replacement(access.user, old, cast(BinaryIO, file), reason=reason))


@router.post(STUDY + "/replace", response=ReplacementOut)
def replace_study(request: HttpRequest, trial_id: int, study_id: int, choice: StoredIn) -> Replacement:
    """With a study that is already stored, such as one filed from the inbox."""
    access = Access(request, trial_id, Right.ENTER, limited=True)
    old, new = (access.find(Study, pk) for pk in (study_id, choice.study))
    return replacements.replace_with_stored(access.user, old, new, reason=choice.reason)


@router.get(RECORDS + "replacements", response=Page[ReplacementOut])
def list_replacements(request: HttpRequest, trial_id: int, query: ninja.Query[OfPatient]) -> Any:
    return query.page(
        Replacement.objects.filter(old__in=Access(request, trial_id).rows(Study, query.patient))
    )


@router.get(RECORDS + "flagged-reads", response=Page[FlagOut])
def list_flagged_reads(request: HttpRequest, trial_id: int, query: ninja.Query[OfPatient]) -> Any:
    """Findings that rest on a replaced scan, by read and visit."""
    member = Access(request, trial_id, limited=True).membership
    return query.page(replacements.flagged_reads(member, query.patient))


def _act(request: HttpRequest, trial_id: int, query_id: int, action: str, text: str) -> dict[str, Any]:
    access = Access(request, trial_id, query_sight.RIGHT_TO[action], limited=True)
    query = found(query_sight.visible_queries(access.membership), query_id)
    queries.ACTIONS[action](access.user, query, text=text)
    return _thread(access, query)


def _described(access: Access, query: Query) -> dict[str, Any]:
    links = ("patient", "timepoint", "scan", "recording", "measurement")
    own = ("id", "about", "subject", "state", "created_at", "age_days")
    return {
        **{name: getattr(query, f"{name}_id") for name in links},
        **{name: getattr(query, name) for name in own},
        "owner": query_sight.owner_for(access.membership, query),
        "actions": query_sight.actions_for(access.membership, query),
    }


def _thread(access: Access, query: Query) -> dict[str, Any]:
    return _described(access, query) | {"messages": query_sight.thread_for(access.membership, query)}
