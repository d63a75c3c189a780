"""The content security policy of every response."""

from collections.abc import Callable

from django.http import HttpRequest, HttpResponse

View = Callable[[HttpRequest], HttpResponse]

DRAWS_PLOTS = "trialweb.draws_plots"
POLICY = "default-src 'none'; script-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
PLAIN_PAGES = f"{POLICY}; style-src 'self'; img-src 'self' data: blob:; connect-src 'self'"
# Plotly writes style elements and attributes that differ by version, and gives a picture as a data URL.
PLOT_PAGES = (
    f"{POLICY}; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; connect-src 'self' data:"
)


def content_policy(get_response: View) -> View:
    def middleware(request: HttpRequest) -> HttpResponse:
        response = get_response(request)
        response["Content-Security-Policy"] = PLOT_PAGES if DRAWS_PLOTS in request.META else PLAIN_PAGES
        return response

    return middleware
