"""What a request is told while the file storage or the database is away, or the disk is full."""

import sys
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.utils.deprecation import MiddlewareMixin
from django.views import defaults

from trialweb.jobs.outages import DATABASE_AWAY, DISK_FULL, is_database_away, is_disk_full
from trialweb.storage import StorageUnavailable

RETRY_AFTER_SECONDS = 30


class StorageOutage(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, StorageUnavailable):
            return None
        headers = {"Retry-After": str(RETRY_AFTER_SECONDS)}
        if request.get_preferred_type(["application/json", "text/html"]) == "text/html":
            return HttpResponse(str(error), "text/plain; charset=utf-8", 503, headers=headers)
        return JsonResponse({"detail": str(error)}, status=503, headers=headers)


def server_error(request: HttpRequest) -> HttpResponse:
    """As `handler500`, it also sees what middleware raises, such as in reading a session or an upload."""
    if is_disk_full(sys.exception()):
        status, detail = 507, DISK_FULL
    elif is_database_away(sys.exception()):
        status, detail = 503, DATABASE_AWAY
    else:
        return defaults.server_error(request)
    if request.path_info.startswith("/api/"):
        return JsonResponse({"detail": detail}, status=status)
    # Without the request, whose user would need the database.
    return render(None, "outage.html", {"detail": detail}, status=status)
