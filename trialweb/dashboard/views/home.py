"""A trial's home page: what needs doing."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.http import HttpResponse

from trialweb.dashboard.forms.schedule import DailyEmailForm
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.review.daily_email import choose_daily_email
from trialweb.review.models import DailyEmail
from trialweb.review.worklist import KINDS, worklist


@trial_page("home", limited=True)
def home(page: TrialPage) -> HttpResponse:
    member, asked = page.membership, page.request.GET
    sites = [] if member.is_limited or member.site_id else list(page.trial.sites.all())
    site = next((each.pk for each in sites if str(each.pk) == asked.get("site")), None)
    kind, mine = KINDS.get(asked.get("kind", "")), "mine" in asked
    work = worklist(member, kind=kind.name if kind else None, site=site, mine=mine)
    return page.render(
        "review/home.html",
        work=work,
        shown=page.paginate(work.items),
        kind=kind,
        site=site,
        sites=sites,
        mine=mine,
        has_patients=page.patients.exists(),
        sends_email=settings.SENDS_EMAIL,
        address=_address(page),
    )


@trial_page("home", limited=True)
def daily_email(page: TrialPage) -> HttpResponse:
    def submit(values: dict[str, Any]) -> str:
        origin = page.request.build_absolute_uri("/").removesuffix("/")
        choose_daily_email(page.user, page.trial, origin=origin, **values)
        messages.success(page.request, f"Your daily email is {'on' if values['address'] else 'off'}.")
        return page.url("home")

    return page.form(
        DailyEmailForm(page.posted, initial={"address": _address(page)}),
        submit,
        title="Daily email",
        introduction="Counts and links, on each day that something is waiting. It names no patient.",
        button="Save",
        back=page.url("home"),
    )


def _address(page: TrialPage) -> str:
    wishes = DailyEmail.objects.filter(membership=page.membership)
    return wishes.values_list("address", flat=True).first() or ""
