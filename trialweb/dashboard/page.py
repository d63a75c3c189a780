"""What every page of a trial shares: access, the frame around it, and the way forms are handled."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, cast

from django.contrib import messages
from django.core.paginator import Page, Paginator
from django.db.models import Q
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.dashboard.forms.fields import ReasonForm
from trialweb.dashboard.navigation import Gate, tabs
from trialweb.jobs.activity import Activity
from trialweb.jobs.models import JobQuerySet
from trialweb.provenance import fingerprint
from trialweb.reads.sight import Row, Sight
from trialweb.trials.changes import membership_of, refuse_limited, require
from trialweb.trials.models import Membership, Patient, Timepoint
from trialweb.trials.roles import Right

ROWS_PER_PAGE = 100

View = Callable[..., HttpResponse]
# Carries out a valid form, and returns where to go next.
Submit = Callable[[dict[str, Any]], str]


def signed_in_user(request: HttpRequest) -> User:
    return cast(User, request.user)


def submit_form(request: HttpRequest, form: BaseForm, submit: Submit) -> HttpResponse | None:
    """A redirect once the form is carried out; None while it still needs showing, with any error on it."""
    if request.method == "POST" and form.is_valid():
        try:
            return redirect(submit(form.cleaned_data))
        except InputError as error:
            form.add_error(None, str(error))
    return None


class TrialPage:
    def __init__(self, request: HttpRequest, trial_id: int, section: str) -> None:
        """`section` is the tab that the page is under; a view that serves data has none."""
        self.request, self.section = request, section
        self.user = signed_in_user(request)
        self.membership = membership_of(self.user, trial_id)
        self.trial = self.membership.trial
        self.sight = Sight(self.membership)
        self.patients = self.sight.patients
        self.activity: Activity | None = None
        # A POST with no fields is still a submitted form.
        self.posted = request.POST if request.method == "POST" else None

    @property
    def jobs(self) -> JobQuerySet:
        return self.sight.jobs

    def find(self, model: type[Row], pk: int | str, *conditions: Q) -> Row:
        """What is out of the member's sight is not found."""
        return get_object_or_404(self.sight.rows(model), *conditions, pk=pk)

    def patient(self, patient_id: int) -> Patient:
        return get_object_or_404(self.patients.select_related("trial", "site"), pk=patient_id)

    def timepoint(self, timepoint_id: int) -> Timepoint:
        return get_object_or_404(self.sight.timepoints.select_related("patient__trial"), pk=timepoint_id)

    def url(self, name: str, *arguments: object) -> str:
        return reverse(name, args=[self.trial.pk, *arguments])

    def paginate(self, rows: Any) -> "Page[Any]":
        return Paginator(rows, ROWS_PER_PAGE).get_page(self.request.GET.get("page"))

    def render(self, template: str, **context: Any) -> HttpResponse:
        frame = {
            "trial": self.trial,
            "section": self.section,
            "tabs": partial(tabs, self.membership, self.section),
            "membership": self.membership,
            "may": {right.name.lower(): self.membership.has(right) for right in Right},
            "activity": self.activity,
        }
        return render(self.request, template, frame | context)

    def form(self, form: BaseForm, submit: Submit, **context: Any) -> HttpResponse:
        """A page that is one form. The context gives its `title`, `button` and `back` link."""
        # The values that the form was filled from, so that it cannot undo a change made since.
        current = fingerprint({name: str(value) for name, value in form.initial.items()})
        seen = self.request.POST.get("seen", current)

        def submit_if_unchanged(values: dict[str, Any]) -> str:
            if seen != current:
                raise InputError("This was changed elsewhere after you opened it. Open it again to see how.")
            return submit(values)

        done = submit_form(self.request, form, submit_if_unchanged)
        return done or self.render("dashboard/form.html", form=form, seen=seen, **context)

    def ask_why(self, action: Callable[..., object], *, back: str, **context: Any) -> HttpResponse:
        """A page that asks only for the reason to give to `action`."""

        def submit(values: dict[str, Any]) -> str:
            action(**values)
            return back

        return self.form(ReasonForm(self.posted), submit, back=back, **context)

    def act(self, action: Callable[[], object], *, done: str, then: str) -> HttpResponse:
        """Carry out a button's action, and say how it went on the next page."""
        try:
            action()
            messages.success(self.request, done)
        except InputError as error:
            messages.error(self.request, str(error))
        return redirect(then)

    def answer(self, form: BaseForm, action: Callable[[dict[str, Any]], object]) -> HttpResponse:
        """Carry out a form that a script sent without leaving its page."""
        try:
            if not form.is_valid():
                raise InputError(" ".join(str(error) for errors in form.errors.values() for error in errors))
            saved = action(form.cleaned_data)
        except InputError as error:
            return JsonResponse({"error": str(error)}, status=400)
        return JsonResponse({"id": getattr(saved, "pk", None)})


def trial_page(
    section: str = "", right: Right | None = None, *, limited: bool = False
) -> Callable[[View], View]:
    """Hands the view a TrialPage in place of the request and the trial's id.

    `limited` opens it to blinded members and site users too, and so promises that it keeps to their sight.
    """

    def admits(member: Membership) -> bool:
        return (limited or not member.is_limited) and (right is None or member.has(right))

    def decorate(view: View) -> View:
        @wraps(view)
        def wrapper(request: HttpRequest, trial_id: int, **arguments: Any) -> HttpResponse:
            page = TrialPage(request, trial_id, section)
            if not limited:
                refuse_limited(page.membership)
            if right:
                require(page.membership, right)
            # Read before the page's data, so that a change made meanwhile is noticed by the next poll.
            page.activity = page.sight.activity() if section else None
            return view(page, **arguments)

        vars(wrapper)["gate"] = Gate(section, admits)
        return wrapper

    return decorate
