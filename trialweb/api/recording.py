"""Tells the audit trail how each request came, and records every file that leaves.

Downloads are recognised here by their answer, so that a new route cannot forget to record its own.
"""

from collections.abc import Callable
from typing import Any

from django.db.models import Model
from django.http import HttpRequest, HttpResponseBase
from django.utils.http import parse_header_parameters

from trialweb.audit.routes import Route, arriving_by
from trialweb.scans.models import Scan
from trialweb.trials.changes import log_access
from trialweb.trials.models import Patient, Timepoint, Trial
from trialweb.ultrasound.models import Recording, Spectra

Handler = Callable[[HttpRequest], HttpResponseBase]

ROWS_IN_ADDRESSES: dict[str, tuple[type[Model], str]] = {
    "patient_id": (Patient, "pk"),
    "timepoint_id": (Timepoint, "patient"),
    "scan_id": (Scan, "study__timepoint__patient"),
    "recording_id": (Recording, "timepoint__patient"),
    "spectra_id": (Spectra, "outline__read__patient"),
}


def audit_requests(get_response: Handler) -> Handler:
    def middleware(request: HttpRequest) -> HttpResponseBase:
        route = Route.API if request.path_info.startswith("/api/") else Route.PAGE
        with arriving_by(route, "signed-in browser" if route == Route.API else "") as arrival:
            response = get_response(request)
            match = request.resolver_match
            if match and "trial_id" in match.kwargs and not arrival.access_logged:
                is_table = match.url_name == "table"
                if response.status_code == 200 and (is_table or _is_file(response, route)):
                    _record(request, response, match.kwargs, is_table)
            return response

    return middleware


def _is_file(response: HttpResponseBase, route: Route) -> bool:
    """What a page fetches to draw itself is looked at, not taken away."""
    is_json = response.get("Content-Type", "").startswith("application/json")
    return "Content-Disposition" in response or (route == Route.API and not is_json)


def _record(request: HttpRequest, response: HttpResponseBase, ids: dict[str, Any], is_table: bool) -> None:
    caller: Any = getattr(request, "auth", request)
    _, named = parse_header_parameters(response.get("Content-Disposition", ""))
    what = ids["name"] if is_table else named.get("filename", request.path)
    asked = {"address": request.path, "query": _storable(request)}
    action = "table exported" if is_table else "file downloaded"
    log_access(caller.user, Trial.objects.get(pk=ids["trial_id"]), action, what, _patient(ids), **asked)


def _storable(request: HttpRequest) -> dict[str, str]:
    """PostgreSQL refuses a NUL."""
    return {key.replace("\0", ""): ", ".join(each).replace("\0", "") for key, each in request.GET.lists()}


def _patient(ids: dict[str, Any]) -> Patient | None:
    for key, (model, way) in ROWS_IN_ADDRESSES.items():
        if key in ids:
            whose = model._default_manager.filter(pk=ids[key]).values(way)
            return Patient.objects.filter(pk__in=whose).first()
    return None
