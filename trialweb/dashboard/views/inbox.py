"""The Scans tab: uploads, and the studies that wait for a patient and a visit."""

from typing import Any

from django.contrib import messages
from django.db import transaction
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.template.defaultfilters import pluralize
from django.views.decorators.http import require_POST

from trialweb.dashboard.forms.patients import TimepointForm
from trialweb.dashboard.forms.scans import NEW_VISIT, EntryForm, InboxUploadForm
from trialweb.dashboard.page import TrialPage, submit_form, trial_page
from trialweb.dashboard.views.images import kept_by_browser, thumbnail_of
from trialweb.jobs.models import State
from trialweb.scans import inbox
from trialweb.scans.models import Entry, EntryQuerySet
from trialweb.scans.proposals import confirm_if_sure, propose, propose_each
from trialweb.scans.uploads import upload_to_inbox, uploads_visible_to
from trialweb.trials.patients import add_timepoint
from trialweb.trials.roles import Right

RECENT = 8
LISTED_UPLOADS = 200


@trial_page("scans", Right.ENTER, limited=True)
def inbox_page(page: TrialPage) -> HttpResponse:
    shown = page.paginate(_entries(page).open())
    proposed = zip(shown, propose_each(page.user, list(shown)), strict=True)
    rows = [(entry, proposal if entry.state == "waiting" else None) for entry, proposal in proposed]
    uploads = uploads_visible_to(page.membership)
    return page.render(
        "scans/inbox.html",
        shown=shown,
        rows=rows,
        sure=[(entry, proposal) for entry, proposal in rows if proposal and proposal.is_sure],
        running=uploads.filter(state=State.RUNNING),
        queued=uploads.filter(state=State.QUEUED).count(),
        finished=uploads.exclude(pk__in=uploads.unfinished())[:LISTED_UPLOADS],
        filed=_entries(page).filter(outcome="filed").exclude(timepoint=None).order_by("-job")[:RECENT],
    )


@require_POST
@trial_page("scans", Right.ENTER, limited=True)
def upload(page: TrialPage) -> HttpResponse:
    form = InboxUploadForm(page.posted, page.request.FILES)
    return page.answer(form, lambda values: upload_to_inbox(page.user, page.trial, **values))


@trial_page("scans", Right.ENTER, limited=True)
def entry_page(page: TrialPage, entry_id: int) -> HttpResponse:
    entry = get_object_or_404(_entries(page), pk=entry_id)
    if entry.state != "waiting":
        messages.info(page.request, f"{entry} is no longer waiting.")
        return redirect(page.url("inbox"))
    chosen = page.request.GET.get("patient", "")
    proposal = propose(page.user, entry, page.patient(int(chosen[:18])) if chosen.isdecimal() else None)
    form = EntryForm(entry, proposal, page.posted) if proposal.patient else None

    @transaction.atomic
    def submit(values: dict[str, Any]) -> str:
        assert form and proposal.patient
        if values["visit"] == NEW_VISIT:
            new = {name: values[name] for name in TimepointForm.base_fields}
            timepoint = add_timepoint(page.user, proposal.patient, **new)
        else:
            timepoint = form.timepoints[values["visit"]]
        inbox.confirm(page.user, entry, timepoint, phases=form.phases, same_person=values["same_person"])
        messages.success(page.request, f"{entry} goes to {timepoint} of {proposal.patient}.")
        return page.url("inbox")

    done = submit_form(page.request, form, submit) if form else None
    series = [
        (scan, each["masks"], form[f"phase_{number}"] if form and scan.is_ct else None)
        for number, (scan, each) in enumerate(zip(entry.scans, entry.series, strict=True))
    ]
    return done or page.render(
        "scans/entry.html", entry=entry, proposal=proposal, form=form, series=series, patients=page.patients
    )


@require_POST
@trial_page("scans", Right.ENTER, limited=True)
def confirm_sure(page: TrialPage) -> HttpResponse:
    """Only what the page showed: each `sure` is an entry's id and that of its proposed timepoint."""
    seen = dict(each.partition(":")[::2] for each in page.request.POST.getlist("sure"))
    entries = [entry for entry in _entries(page).open() if str(entry.pk) in seen]
    count = 0
    for entry in entries:
        proposal = propose(page.user, entry)
        if proposal.timepoint and str(proposal.timepoint.pk) == seen[str(entry.pk)]:
            count += confirm_if_sure(page.user, entry, proposal)
    if count:
        messages.success(page.request, f"{count} stud{pluralize(count, 'y,ies')} confirmed.")
    if left := len(seen) - count:
        messages.warning(page.request, f"{left} could not be confirmed as shown. Review what still waits.")
    return redirect(page.url("inbox"))


@require_POST
@trial_page("scans", Right.ENTER, limited=True)
def discard(page: TrialPage, entry_id: int) -> HttpResponse:
    entry = get_object_or_404(_entries(page), pk=entry_id)
    return page.act(
        lambda: inbox.discard(page.user, entry), done=f"{entry} is discarded.", then=page.url("inbox")
    )


@kept_by_browser
@trial_page(right=Right.ENTER, limited=True)
def thumbnail(page: TrialPage, entry_id: int, number: int) -> HttpResponse:
    scans = get_object_or_404(_entries(page).open(), pk=entry_id).scans
    if number >= len(scans):
        raise Http404
    return thumbnail_of(scans[number])


def _entries(page: TrialPage) -> EntryQuerySet:
    entries = Entry.objects.visible_to(page.user).filter(trial=page.trial)
    return entries.select_related("job", "created_by", "timepoint__patient").defer("versions")
