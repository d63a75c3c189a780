"""A trial's tables, one by one or all together."""

from functools import partial
from typing import Any, Literal

from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.utils import timezone
from msgspec import Raw, json
from ninja import Field, Schema
from ninja.errors import HttpError

from trialweb.api.access import private_router
from trialweb.api.auth import caller_of
from trialweb.api.downloads import file_download, file_name
from trialweb.exports import TABLES, Selection
from trialweb.exports.archive import write_archive
from trialweb.exports.columns import Type
from trialweb.exports.formats import FORMATS
from trialweb.exports.query import Query
from trialweb.trials.roles import Right

router = private_router("Tables")

ZIP = "application/zip"


class TrialOut(Schema):
    id: int
    name: str
    simulated: bool
    revision: int = Field(description="Rises with each change to the data. Pages that fit together share it.")


class ColumnOut(Schema):
    type: Type
    meaning: str
    unit: str
    label: str


class TableOut(Schema):
    name: str
    description: str
    formats: list[str]
    columns: dict[str, ColumnOut]


class TrialDetailOut(TrialOut):
    tables: list[TableOut]


class RowsOut(Schema):
    trial: TrialOut
    count: int = Field(description="The rows that pass the filters, on all pages.")
    next: str | None = Field(description="The address of the next page; null on the last.")
    items: list[dict[str, Any]]


def _selection(request: HttpRequest, trial_id: int) -> Selection:
    caller = caller_of(request)
    return Selection.live(caller.user, caller.trial_for(trial_id, Right.EXPORT))


@router.get("trials/{int:trial_id}", response=TrialDetailOut)
def describe_trial(request: HttpRequest, trial_id: int) -> dict[str, Any]:
    """The trial, and the type and meaning of every column of its tables."""
    return TrialOut.from_orm(_selection(request, trial_id).trial).dict() | {"tables": list(TABLES.values())}


@router.get(
    "trials/{int:trial_id}/export.zip",
    url_name="archive",
    openapi_extra={"responses": {200: {"description": "OK", "content": {ZIP: {}}}}},
)
def export_everything(
    request: HttpRequest, trial_id: int, format: Literal["csv", "parquet", "xpt"] = "csv"
) -> HttpResponseBase:
    """Every table, the data dictionary and checksums. A table that lacks the format comes as CSV."""
    selection = _selection(request, trial_id)
    write = partial(write_archive, selection, format_name=format, made_at=timezone.now())
    return file_download(f"{file_name(selection.trial, 'export')}.zip", ZIP, write)


@router.get("trials/{int:trial_id}/{name}", response=RowsOut, url_name="table")
def read_table(request: HttpRequest, trial_id: int, name: str) -> HttpResponseBase:
    selection = _selection(request, trial_id)
    if name not in TABLES:
        raise HttpError(404, f"There is no such table. Choose from {', '.join(TABLES)}.")
    query = Query.read(TABLES[name], selection, request.GET)
    model = getattr(query.selection.options, "model", None)
    if model is not None and all(each.number != model for each in query.selection.predictors):
        raise HttpError(404, "This trial has no model with that number.")
    count, dataset = query.run(timezone.now())
    written = FORMATS[query.format]
    response: HttpResponseBase
    if query.format == "json":
        trial = TrialOut.from_orm(selection.trial).dict()
        page = {"trial": trial, "count": count, "next": _next(request, query, count)}
        body = json.encode(page | {"items": Raw(written.encode(dataset))})
        response = HttpResponse(body, content_type=written.content_type)
    else:
        saved_as = f"{file_name(selection.trial, name)}.{written.extension}"
        response = file_download(saved_as, written.content_type, partial(written.write, dataset))
    response["X-Total-Count"] = count
    return response


def _next(request: HttpRequest, query: Query, count: int) -> str | None:
    end = query.offset + (query.limit or count)
    if end >= count:
        return None
    parameters = request.GET.copy()
    parameters["offset"] = str(end)
    return request.build_absolute_uri(f"{request.path}?{parameters.urlencode()}")
