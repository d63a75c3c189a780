"""/api/v1/: its routers, and how it words errors."""

from typing import Any

from django.contrib.auth.decorators import login_not_required, login_required
from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponse, JsonResponse
from django.views.decorators.csrf import csrf_exempt
from ninja import Swagger
from ninja.errors import AuthenticationError

from analysis.errors import InputError
from trialweb.api import table_routes
from trialweb.api.auth import BrowserAuth, TokenAuth
from trialweb.api.contract import Api, refuse_unknown_keys
from trialweb.api.routers import ROUTERS
from trialweb.api.table_reference import describe_tables
from trialweb.cuts.files import Damaged


class ApiWithTables(Api):
    def get_openapi_schema(self, **options: Any) -> Any:
        schema = super().get_openapi_schema(**options)
        describe_tables(schema)
        return schema


class Reference(Swagger):
    template = "api/reference.html"


api = ApiWithTables(
    title="trialweb",
    version="1",
    description="A trial's tables, and all that its pages can do. Make a token on the trial's Tokens page. "
    "A JSON table comes in pages: follow `next` until it is null. [Back to trialweb](/)",
    urls_namespace="api",
    auth=[TokenAuth(), BrowserAuth()],
    # The validator badge would send this server's address to a public service.
    docs=Reference(settings={"validatorUrl": None}),
    docs_decorator=login_required,
)
for router in (table_routes.router, *ROUTERS):
    api.add_router("", refuse_unknown_keys(router))


@api.exception_handler(InputError)
def explain_bad_input(request: HttpRequest, error: Exception) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=400)


@api.exception_handler(Damaged)
def explain_damaged_cut(request: HttpRequest, error: Exception) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=500)


@api.exception_handler(AuthenticationError)
def explain_missing_token(request: HttpRequest, error: Exception) -> HttpResponse:
    detail = (
        "Send a token that has not expired, as `Authorization: Bearer TOKEN`. Make one on the Tokens page."
    )
    response = api.create_response(request, {"detail": detail}, status=401)
    response["WWW-Authenticate"] = "Bearer"
    return response


@api.exception_handler(PermissionDenied)
def explain_refusal(request: HttpRequest, error: Exception) -> HttpResponse:
    return api.create_response(request, {"detail": str(error)}, status=403)


@api.exception_handler(Http404)
def explain_unknown_trial(request: HttpRequest, error: Exception) -> HttpResponse:
    detail = "There is no such trial, or it is not open to you or this token."
    return api.create_response(request, {"detail": detail}, status=404)


@csrf_exempt
@login_not_required
def no_such_route(request: HttpRequest) -> HttpResponse:
    detail = "There is no such route. They start at /api/v1/trials, and do not end in a slash."
    return JsonResponse({"detail": detail}, status=404)


def api_urls() -> tuple[list[Any], str, str]:
    """The API answers 401 itself, where a page would be sent to the sign-in form."""
    patterns, app_name, namespace = api.urls
    for pattern in patterns:
        if pattern.callback:
            login_not_required(pattern.callback)
    # Any last word matches the route of tables, so it is tried last.
    return sorted(patterns, key=lambda pattern: getattr(pattern, "name", "") == "table"), app_name, namespace
