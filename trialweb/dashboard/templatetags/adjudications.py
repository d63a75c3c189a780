"""Saying, beside results, that open adjudications may yet change them."""

from typing import Any

from django import template

from trialweb.review.adjudication import visible_adjudications
from trialweb.trials.models import Membership, Patient

register = template.Library()


@register.inclusion_tag("review/provisional.html")
def provisional_notice(member: Membership, patient: Patient | None = None) -> dict[str, Any]:
    if member.is_limited or not member.trial.central_review:
        return {}
    waiting = visible_adjudications(member).open()
    if patient:
        return {"own": waiting.filter(patient=patient).first()}
    return {"count": waiting.count(), "trial": member.trial}
