"""What the patient page and the reading rooms show of queries and replaced scans."""

from typing import Any

from django import template

from trialweb.review.query_sight import open_queries
from trialweb.review.replacements import flagged_reads
from trialweb.trials.models import Patient

register = template.Library()


@register.inclusion_tag("review/query_notices.html", takes_context=True)
def query_notices(context: template.Context, patient: Patient, *, in_room: bool = False) -> dict[str, Any]:
    """A room shows the flags of its own read, and the queries of its own visit."""
    member = context["membership"]
    flags = flagged_reads(member, patient.pk)
    queries = open_queries(member).filter(patient=patient.pk)
    if in_room:
        queries = queries.filter(timepoint=context["timepoint"])
    if in_room or member.is_blinded:
        flags = [each for each in flags if each.read == context["case"].read]
    return {"flags": flags, "queries": queries, "names_reads": not (in_room or member.is_blinded)}
