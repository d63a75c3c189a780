"""Every route that the server has, from Django's resolver and the OpenAPI schema."""

import re
from dataclasses import dataclass, field
from functools import cache

from django.urls import URLResolver, get_resolver

from tests.web.rest.world import operations
from trialweb.api.routes import api

# Patterns of the API that are not operations.
ABOUT_THE_API = {"api-root", "openapi-json", "openapi-view"}
# The ids that fill the parameters which a query must have.
REQUIRED = {"patient": "patient_code", "timepoint": "timepoint_name"}


@dataclass(frozen=True)
class Route:
    name: str
    method: str
    # With each parameter in braces.
    path: str
    is_api: bool = False
    query: dict = field(default_factory=dict, compare=False)
    formats: tuple = ()

    def __str__(self):
        return " ".join(
            [self.method.upper(), self.name, *([self.query["format"]] if "format" in self.query else [])]
        )

    @property
    def parameters(self):
        return {*re.findall(r"{(\w+)}", self.path), *self.query.values()}


def patterns(within=None, prefix="/", namespace=None):
    """The name, path and namespace of each."""
    for each in get_resolver().url_patterns if within is None else within:
        path = prefix + re.sub(r"<(?:\w+:)?(\w+)>", r"{\1}", str(each.pattern)).lstrip("^")
        if isinstance(each, URLResolver):
            yield from patterns(each.url_patterns, path, each.namespace or namespace)
        else:
            yield each.name or each.callback.__name__, path, namespace


@cache
def pages():
    return [
        Route(name, method, path, query={"field": "70"} if "picture" in name else {})
        for name, path, namespace in patterns()
        if namespace != "api" or name in ABOUT_THE_API
        for method in ("get", "post")
    ]


@cache
def api_routes():
    paths, found = api.get_openapi_schema()["paths"], []
    for name, (method, path) in operations().items():
        asked = {
            each["name"]: each for each in paths[path][method].get("parameters", []) if each["in"] == "query"
        }
        query = {key: REQUIRED[key] for key, each in asked.items() if each.get("required")}
        query |= {"history": "true"} if "history" in asked else {}
        schema = asked.get("format", {}).get("schema", {})
        others = tuple(each for each in schema.get("enum", []) if each != schema.get("default"))
        found.append(Route(name, method, path, True, query, others))
    return found


def in_other_formats():
    return [
        Route(each.name, each.method, each.path, True, each.query | {"format": name})
        for each in api_routes()
        for name in each.formats
    ]
