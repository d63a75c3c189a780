from django import template
from django.http import HttpRequest

from trialweb.dashboard.content_policy import DRAWS_PLOTS

register = template.Library()


@register.simple_tag
def allow_plots(request: HttpRequest | str) -> str:
    """A page that is rendered without a request is sent with no policy."""
    if isinstance(request, HttpRequest):
        request.META[DRAWS_PLOTS] = True
    return ""
