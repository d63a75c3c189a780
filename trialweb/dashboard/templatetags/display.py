"""How numbers, calls and figures are written on pages."""

import re
from collections.abc import Mapping
from datetime import date
from decimal import Decimal
from typing import Any

from django import template
from django.utils.html import format_html, format_html_join, json_script
from django.utils.safestring import SafeString

from analysis import response
from analysis.patients.records import Covariate, When
from analysis.patients.subgroups import as_text
from analysis.prediction.results import Estimate
from analysis.tables.mapping import row_ranges
from trialweb.dashboard.figures.base import PROVISIONAL, STALE, Figure, category_class, marked
from trialweb.dashboard.patient.ultrasound import size_mm
from trialweb.predictions.wording import p_in_words
from trialweb.reads.cases import Case
from trialweb.reads.listing import Chip
from trialweb.reads.states import visit_states
from trialweb.review.adjudication import visible_adjudications
from trialweb.trials.models import Membership, Timepoint
from trialweb.ultrasound.models import Echoes

register = template.Library()

STATUS_LABELS = {"too-small": "too small to measure"}
# Their figures rest on every accepted read, so any open adjudication may change them.
MODEL_SECTIONS = ("models", "compare")
DASH = "—"


@register.filter
def chip(call: response.VisitCall | response.Best | Chip) -> SafeString:
    hint = f"{call.visit}: {call.why}" if call.visit else call.why
    return format_html(
        '<span class="chip {}" title="{}">{}</span>', category_class(call.category), hint, call.response
    )


@register.filter
def chip_by(call: str, criteria: str) -> SafeString:
    category = response.find_criteria(criteria).responses.get(call, response.Category.NE)
    return format_html('<span class="chip {}">{}</span>', category_class(category), call)


@register.filter
def criteria_label(name: str) -> str:
    return response.criteria_label(name)


@register.filter
def visit_state(case: Case, timepoint: Timepoint) -> str:
    return visit_states(case)[timepoint.pk]


@register.filter
def status_label(status: str) -> str:
    return STATUS_LABELS.get(status, status.replace("-", " "))


@register.filter
def mm(size: Decimal | None) -> str:
    return DASH if size is None else f"{size.normalize():f}\N{NO-BREAK SPACE}mm"


@register.filter
def days(count: float) -> str:
    """A recorded duration may have decimals, from weeks or months."""
    return f"{count:.10g}\N{NO-BREAK SPACE}day{'' if count == 1 else 's'}"


@register.filter
def when(moment: When | None) -> str:
    if isinstance(moment, date):
        return f"{moment.day} {moment:%b %Y}"
    return DASH if moment is None else f"day {minus(moment)}"


@register.filter
def at(mapping: Mapping[str, Any], key: str) -> Any:
    return mapping.get(key)


@register.filter
def millilitres(volume_mm3: float) -> str:
    return f"{volume_mm3 / 1000:,.{1 if abs(volume_mm3) >= 1000 else 2}f}\N{NO-BREAK SPACE}mL"


@register.filter
def field_of_view(echoes: Echoes) -> str:
    return "{:.0f}\N{NO-BREAK SPACE}×\N{NO-BREAK SPACE}{:.0f}\N{NO-BREAK SPACE}mm".format(*size_mm(echoes))


@register.filter
def minus(number: object) -> str:
    return str(number).replace("-", "−")


@register.filter
def signed(number: object) -> str:
    return minus(number) if str(number).startswith("-") else f"+{number}"


@register.filter
def percent_change(percent: Decimal | None) -> str:
    return DASH if percent is None else signed(response.format_percent(percent))


@register.filter
def share(value: float | None) -> str:
    return DASH if value is None else f"{value:.0%}"


@register.filter
def p_value(value: float | None) -> str:
    return DASH if value is None else p_in_words(value)


@register.filter
def figure(value: float | None) -> str:
    return DASH if value is None else minus(f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}")


@register.filter
def limits(estimate: Estimate, form: str = ".2f") -> str:
    return minus(f"{estimate.low:{form}} to {estimate.high:{form}}")


@register.filter
def estimated(estimate: Estimate | None, form: str = ".2f") -> str:
    if not estimate:
        return DASH
    value = minus(f"{estimate.value:{form}}")
    return format_html('{} <span class="help unbroken">({})</span>', value, limits(estimate, form))


@register.filter
def effect_bars(contributions: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Each bar starts in the middle, and the longest reaches an edge."""
    longest = max(abs(each["effect"]) for each in contributions)
    return [
        each
        | {
            "percent": round(50 * abs(each["effect"]) / longest),
            "side": "up" if each["effect"] > 0 else "down",
        }
        for each in contributions
    ]


@register.filter
def yes_no(value: bool | None) -> str:
    return {True: "Yes", False: "No", None: "Unknown"}[value]


@register.filter
def label_value(value: bool | int | Decimal | None) -> str:
    if value is None or isinstance(value, bool):
        return yes_no(value)
    return minus(f"{float(value):.3g}")


@register.filter
def covariate(value: Covariate) -> str:
    return value if isinstance(value, str) else minus(f"{value:.15g}")


register.filter("plain_value", as_text)


@register.filter
def audit_value(value: Any) -> str:
    if isinstance(value, list):
        return f"({', '.join(map(audit_value, value))})"
    if isinstance(value, dict):
        return ", ".join(f"{name}: {audit_value(each)}" for name, each in value.items()) or DASH
    if isinstance(value, float):
        return f"{value:.6g}"
    if isinstance(value, str) and re.fullmatch(r"-?\d+\.\d{6}", value):
        return f"{Decimal(value).normalize():f}"
    return DASH if value in (None, "") else str(value)


@register.filter(name="row_ranges")
def listed_rows(rows: list[int]) -> str:
    return ", ".join(row_ranges(rows))


def _awaits_adjudication(member: Membership) -> bool:
    return member.trial.central_review and visible_adjudications(member).open().exists()


@register.simple_tag(takes_context=True)
def plot(
    context: template.Context,
    figure: Figure,
    label: str,
    shape: str = "",
    stale: Any = False,
    caption: str = "",
) -> SafeString:
    """`{% plot figure "Title" "tall" stale=predictor.is_stale caption="RECIST 1.1, arm A" %}`

    A saved picture is headed by the label, and by the caption or else the page's title.
    """
    figure = marked(figure, STALE) if stale else figure
    if context.get("section") in MODEL_SECTIONS and _awaits_adjudication(context["membership"]):
        figure = marked(figure, PROVISIONAL)
    formats = ["CSV", "SVG", "PNG"]
    if not (context.get("may") or {}).get("export"):
        figure, formats = figure | {"csv": None}, formats[1:]
    buttons = format_html_join(
        "",
        '<button type="button" class="quiet" data-save="{}" aria-label="{}: save as {}">{}</button>',
        ((name.lower(), label, name, name) for name in formats),
    )
    return format_html(
        '<figure class="plot {}" aria-label="{}" data-caption="{}">{}<div></div><footer>{}</footer></figure>',
        shape,
        label,
        caption,
        json_script(figure),
        buttons,
    )
