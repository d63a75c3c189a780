"""What a request is told when it is past one of Django's limits."""

from django.conf import settings
from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent, TooManyFilesSent
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.views import defaults


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    limits: dict[type[Exception], str] = {
        RequestDataTooBig: f"{settings.DATA_UPLOAD_MAX_MEMORY_SIZE / 2**20:g} MiB, apart from its files",
        TooManyFieldsSent: f"{settings.DATA_UPLOAD_MAX_NUMBER_FIELDS:,} fields",
        TooManyFilesSent: f"{settings.DATA_UPLOAD_MAX_NUMBER_FILES} files",
    }
    if (limit := limits.get(type(exception))) is None:
        return defaults.bad_request(request, exception)
    detail = f"A request holds at most {limit}. Nothing was saved."
    if request.path_info.startswith("/api/"):
        return JsonResponse({"detail": detail}, status=400)
    # A page's script accepts anything, and shows the `error` of its answer.
    if request.get_preferred_type(["application/json", "text/html"]) == "application/json":
        return JsonResponse({"error": detail}, status=400)
    # Without the request, whose fields would be parsed again.
    return render(None, "oversized.html", {"detail": detail}, status=400)
