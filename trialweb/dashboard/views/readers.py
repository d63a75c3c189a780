"""How far a trial's readers agree, and how long they take."""

from django.http import HttpResponse

from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.reads.digests import Live
from trialweb.review.agreement import agreements
from trialweb.review.performance import workloads


@trial_page("readers")
def readers_page(page: TrialPage) -> HttpResponse:
    found = agreements(Live(page.trial, page.patients))
    whole, readers = workloads(page.patients)
    return page.render(
        "review/readers.html",
        among_readers=[each for each in found if each.panels],
        with_sites=[each for each in found if each.site],
        whole=whole,
        readers=readers,
    )
