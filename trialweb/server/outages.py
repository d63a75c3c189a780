"""What a request is told while the file storage or the database is away, or the disk is full."""

import sys

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views import defaults

from trialweb.jobs.outages import DATABASE_AWAY, DISK_FULL, is_database_away, is_disk_full
from trialweb.storage import StorageUnavailable


def server_error(request: HttpRequest) -> HttpResponse:
    """As `handler500`, it also sees what middleware raises, such as in reading a session or an upload."""
    if is_disk_full(sys.exception()):
        status, detail = 507, DISK_FULL
    elif is_database_away(sys.exception()):
        status, detail = 503, DATABASE_AWAY
    elif isinstance(error := sys.exception(), StorageUnavailable):
        status, detail = 503, str(error)
    else:
        return defaults.server_error(request)
    if request.path_info.startswith("/api/"):
        return JsonResponse({"detail": detail}, status=status)
    # Without the request, whose user would need the database.
    return render(None, "outage.html", {"detail": detail}, status=status)
