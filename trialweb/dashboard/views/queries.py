"""Queries, and the replacement of a study."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect

from analysis.errors import InputError
from trialweb.dashboard.forms.queries import QueryFilter, QuestionForm, ReplacementForm
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.review import queries, query_sight, replacements
from trialweb.review.models import Query
from trialweb.scans.models import Study
from trialweb.trials.models import CURRENT, Membership
from trialweb.trials.roles import Right

# By the name of the id in the page's address.
SUBJECTS = {
    "scan_id": Query.About.SCAN,
    "recording_id": Query.About.RECORDING,
    "measurement_id": Query.About.MEASUREMENT,
    "timepoint_id": Query.About.VISIT_DATE,
    "patient_id": Query.About.PATIENT_DATES,
}
CAUTIONS: dict[str, str] = {
    Query.Party.SITE: "The site reads this: name no reader and no measurement.",
    Query.Party.READER: "The reader reads this: name no arm, outcome, later scan or other read.",
    Query.Party.ASKER: "The asker reads this: name no arm, outcome, later scan or other read.",
}
TO_COORDINATOR = "This goes to the trial's coordinators."


@trial_page("queries", limited=True)
def query_list(page: TrialPage) -> HttpResponse:
    member, filters = page.membership, QueryFilter(page.request.GET)
    shown = page.paginate(filters.narrow(query_sight.visible_queries(member), member))
    rows = [(query, query_sight.owner_for(member, query)) for query in shown]
    return page.render("review/queries.html", filters=filters, shown=shown, rows=rows)


@trial_page("queries", limited=True)
def query_thread(page: TrialPage, query_id: int) -> HttpResponse:
    member = page.membership
    query = get_object_or_404(query_sight.visible_queries(member), pk=query_id)
    tried, text = (page.request.POST.get(name, "") for name in ("action", "text"))
    if page.posted is not None:
        try:
            if tried not in queries.ACTIONS:
                raise InputError("Choose what to do with this query.")
            queries.ACTIONS[tried](page.user, query, text=text)
            return redirect(query)
        except InputError as error:
            messages.error(page.request, str(error))
    thread = query_sight.thread_for(member, query)
    steps = [_step(member, query, action, thread) for action in query_sight.actions_for(member, query)]
    study = query.scan.study if query.scan else None
    return page.render(
        "review/query.html",
        query=query,
        owner=query_sight.owner_for(member, query),
        thread=thread,
        steps=[step | {"text": text} if step["action"] == tried else step for step in steps],
        tried=tried,
        replaceable=study if study and not study.superseded_at and member.has(Right.ENTER) else None,
    )


def _step(member: Membership, query: Query, action: str, thread: list[dict[str, Any]]) -> dict[str, Any]:
    """A form's wording. It starts filled in only with a draft, or with an answer that awaits release."""
    label, hint, text = action.capitalize(), TO_COORDINATOR, ""
    last = thread[-1] if thread else {}
    if action in ("close", "discard"):
        hint = "A note for the trial's unblinded members."
    elif query_sight.coordinates(member) and action == "answer":
        label = "Answer the asker" if query.is_relayed else "Enter the answer"
        hint = CAUTIONS.get(Query.Party.ASKER if query.is_relayed else query.party, hint)
        if query.is_relayed and last.get("action") == "answered":
            label, text = "Release the answer", last["text"]
    elif query_sight.coordinates(member):
        hint = CAUTIONS.get(query.respondent, hint)
        label = f"Send to the {query.respondent}" if action == "send" else label
        text = last["text"] if query.state == Query.State.DRAFT else ""
    return {"action": action, "label": label, "hint": hint, "text": text}


@trial_page("queries", Right.QUERY, limited=True)
def raise_query(page: TrialPage, **address: int) -> HttpResponse:
    [(name, pk)] = address.items()
    subject = queries.find_subject(page.membership, SUBJECTS[name], pk)
    query = queries.query_about(subject)
    query.raised_by = page.user
    party = query.respondent if query_sight.coordinates(page.membership) else ""
    return page.form(
        QuestionForm(page.posted),
        lambda values: queries.raise_query(page.user, subject, **values).get_absolute_url(),
        title=f"Raise a query for {query.patient}",
        introduction=f"{query.subject}. {CAUTIONS.get(party, TO_COORDINATOR)}",
        button="Raise query",
        back=query.patient.get_absolute_url(),
    )


@trial_page("patients", Right.ENTER, limited=True)
def replace_study(page: TrialPage, study_id: int) -> HttpResponse:
    old = page.find(Study, study_id, CURRENT)
    back = old.timepoint.patient.get_absolute_url()

    def submit(values: dict[str, Any]) -> str:
        if values["file"]:
            replacements.upload_replacement(page.user, old, values["file"], reason=values["reason"])
            messages.success(page.request, "Uploaded. The earlier study stays until this one is taken in.")
        else:
            replacements.replace_with_stored(page.user, old, values["stored"], reason=values["reason"])
            messages.success(page.request, "The study is replaced.")
        return back

    return page.form(
        ReplacementForm(old, page.posted, page.request.FILES or None),
        submit,
        title=f"Replace the {old} of {old.timepoint.patient}",
        introduction=f"It holds {', '.join(map(str, old.scans.all()))}. Send every series that is still "
        "wanted. The earlier study stays on record, and whatever was measured on it must be measured again.",
        button="Replace study",
        back=back,
    )
