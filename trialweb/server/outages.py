"""What a request is told while the file storage is away."""

from django.http import HttpRequest, HttpResponse, JsonResponse
from django.utils.deprecation import MiddlewareMixin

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
