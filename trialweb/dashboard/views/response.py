"""How a trial's patients responded, and how long they lived, by arm."""

from collections import Counter, defaultdict
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse

from analysis.errors import InputError
from analysis.evaluation.confusion import proportion
from analysis.patients.immune import PAIR, PATTERNS
from analysis.patients.labels import TITLES
from analysis.patients.trajectories import GAPS
from analysis.response import Category, find_criteria
from trialweb.dashboard.figures.arms import arms_figure
from trialweb.dashboard.figures.response import ARM_COLOURS, HIGHEST_PERCENT, Plots
from trialweb.dashboard.forms.subgroup import SubgroupFilter
from trialweb.dashboard.page import TrialPage, trial_page
from trialweb.reads.digests import Live
from trialweb.reads.efficacy import Efficacy, check_reference, chosen_criteria

LANES_PER_PAGE = 40
PARTINGS_PER_PAGE = 20
MOST_LISTED = 100
MOST_EXPLAINED = 8


@trial_page("response")
def response_page(page: TrialPage) -> HttpResponse:
    trial, query, subgroup = page.trial, page.request.GET, SubgroupFilter(page)
    efficacy = _efficacy(page, subgroup)
    confirmed = query.get("confirmed") == "true"
    can_colour = 1 < len(efficacy.arms) <= len(ARM_COLOURS) + 1
    plots = Plots(efficacy, confirmed, can_colour and query.get("colour") == "arm", page.url("patient", 0))
    choices = (trial.name, efficacy.criteria.label, "confirmed response" * confirmed, str(subgroup))
    survivals = map(efficacy.survival, efficacy.endpoints)
    return page.render(
        "response/page.html",
        subgroup=subgroup,
        efficacy=efficacy,
        confirmed=confirmed,
        can_colour=can_colour,
        arm_count=len({each.arm for each in efficacy.patients.values()}),
        caption=" · ".join(filter(None, choices)),
        patient_base=plots.link.removesuffix("0/"),
        survivals=[(each, arms_figure(efficacy, each)) for each in survivals],
        **_rates(efficacy, confirmed),
        **_plots(plots, query.get("lanes")),
        parting=_parting(efficacy, confirmed, query.get("page")),
        patterns=_patterns(efficacy),
    )


def _efficacy(page: TrialPage, subgroup: SubgroupFilter) -> Efficacy:
    """Of nobody where a choice is not understood, as other figures would pass for those asked for."""
    source, query = Live(page.trial, page.patients), page.request.GET
    criteria, reference = page.trial.pfs_criteria, query.get("reference", "")
    try:
        criteria = chosen_criteria(page.trial, query.get("criteria", ""))
        efficacy = Efficacy(source, criteria, reference=reference, left_out=subgroup.left_out)
        check_reference(efficacy, reference)
    except InputError as error:
        subgroup.refuse(error)
        return Efficacy(source, criteria, left_out=subgroup.left_out)
    return efficacy


def _rates(efficacy: Efficacy, confirmed: bool) -> dict[str, Any]:
    rates = efficacy.rates(confirmed)
    categories = [
        each for each in Category if each != Category.NON_CR_NON_PD or (rates and rates[-1].counts[each])
    ]
    return {
        "calls": [efficacy.criteria.spell(each) for each in categories] if rates else [],
        "rates": [(each, [each.counts[category] for category in categories]) for each in rates],
        "disputed": [(key, each.code) for key, each in efficacy.in_adjudication.items()][:MOST_LISTED],
        "unread": sum(each.gap == "unread" for each in efficacy.patients.values()),
        "unjudged": sum(each.gap == "unjudged" for each in efficacy.patients.values()),
        "read": sum(bool(each.calls) for each in efficacy.patients.values()),
        "untimed": sum(each.is_untimed for each in efficacy.patients.values()),
    }


def _plots(plots: Plots, lanes_page: str | None) -> dict[str, Any]:
    gaps = defaultdict(list)
    for key, each in plots.efficacy.patients.items():
        if each.gap:
            gaps[GAPS[each.gap]].append((key, each.code))
    lanes = Paginator(plots.lanes, LANES_PER_PAGE).get_page(lanes_page)
    return {
        "plots": plots,
        "waterfall": plots.waterfall(),
        "gaps": [(why, len(own), own[:MOST_LISTED]) for why, own in gaps.items()],
        "cut_off": sum((each.best_change or 0) > HIGHEST_PERCENT for _, each in plots.ranked),
        "spider": plots.spider(),
        "lanes": lanes,
        "swimmer": plots.swimmer(list(lanes)),
    }


def _parting(efficacy: Efficacy, confirmed: bool, number: str | None) -> dict[str, Any] | None:
    both = {key: each.sides for key, each in efficacy.immune.items() if each.sides}
    if not both:
        return None
    counts = Counter(
        (first.category(confirmed), second.category(confirmed)) for first, second in both.values()
    )
    seen = [each for each in Category if any(each in pair for pair in counts)]
    recist, ir = map(find_criteria, PAIR)
    differing = [key for key in both if efficacy.immune[key].differs(confirmed)]
    # Those whose best response differs matter most.
    differing.sort(key=lambda key: both[key][0].category(confirmed) == both[key][1].category(confirmed))
    shown = Paginator(differing, PARTINGS_PER_PAGE).get_page(number)
    return {
        "n": len(both),
        "other_best": sum(count for (first, second), count in counts.items() if first != second),
        "columns": list(map(ir.spell, seen)),
        "table": [(recist.spell(row), [(counts[row, each], row == each) for each in seen]) for row in seen],
        "shown": shown,
        "rows": [
            {
                "id": key,
                "patient": efficacy.patients[key],
                "first": efficacy.immune[key].parting,
                "recist": recist.spell(both[key][0].category(confirmed)),
                "ir": ir.spell(both[key][1].category(confirmed)),
                "pfs": [side.pfs for side in both[key]],
            }
            for key in shown
        ],
    }


def _patterns(efficacy: Efficacy) -> list[dict[str, Any]]:
    found = []
    for name in PATTERNS:
        labels = {key: each.patterns[name] for key, each in efficacy.immune.items()}
        judged = {
            efficacy.patients[key].code: value for key, (value, _) in labels.items() if value is not None
        }
        if not judged:
            continue
        having = [(key, efficacy.patients[key].code, why) for key, (value, why) in labels.items() if value]
        by_arm = {
            arm: [judged[each.code] for each in arm.patients if each.code in judged] for arm in efficacy.arms
        }
        found.append(
            {
                "name": name,
                "title": TITLES[name],
                "arms": [
                    (arm, proportion(sum(own), len(own)), len(arm.patients) - len(own))
                    for arm, own in by_arm.items()
                ],
                "count": len(having),
                "explained": having if len(having) <= MOST_EXPLAINED else [],
                "listed": having[:MOST_LISTED],
            }
        )
    return found
