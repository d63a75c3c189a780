"""/api/v1/trials/{id}/imports: the import page's steps, for programs."""

from dataclasses import asdict
from datetime import datetime
from typing import Any

from django.http import HttpRequest, HttpResponse
from ninja import Body, File, Form, Query, Schema, Status, UploadedFile
from ninja.errors import HttpError
from pydantic import ConfigDict

from analysis.tables.fields import FIELDS
from analysis.tables.importing import LAYOUTS, sheet_options
from analysis.tables.mapping import SheetMapping
from analysis.tables.templates import TEMPLATES
from trialweb.api.access import private_router
from trialweb.api.auth import caller_of
from trialweb.api.contract import answers_with_file
from trialweb.api.downloads import csv_download
from trialweb.api.inputs import Id, In
from trialweb.api.paging import Page, Paging
from trialweb.imports import services
from trialweb.imports.models import Import
from trialweb.trials.roles import Right

router = private_router("Imports")

ALL = "trials/{int:trial_id}/imports"
ONE = ALL + "/{int:import_id}"


class Verbatim(In):
    """A sheet's name may end in a space."""

    model_config = ConfigDict(str_strip_whitespace=False)


class ColumnIn(In):
    field: str = ""
    options: dict[str, str] = {}


class MappingIn(In):
    layout: str
    columns: list[ColumnIn] = []
    options: dict[str, str] = {}


class ExclusionIn(Verbatim):
    rows: dict[str, list[int]]
    reason: str


class RestorationIn(Verbatim):
    sheet: str
    row: Id


class ImportSummary(Schema):
    id: int
    state: str
    created_at: datetime
    message: str
    files: list[dict[str, str]]

    @staticmethod
    def resolve_message(source: Import) -> str:
        return source.job.message if source.job else ""

    @staticmethod
    def resolve_files(source: Import) -> list[dict[str, str]]:
        return [{"name": file["name"], "sha256": file["sha256"]} for file in source.files]


class ImportOut(ImportSummary):
    mappings: dict[str, MappingIn]
    exclusions: list[dict[str, Any]]
    preview: dict[str, Any]
    problems: list[dict[str, Any]]


def _find(request: HttpRequest, trial_id: int, import_id: int) -> Import:
    caller = caller_of(request)
    found = Import.objects.visible_to(caller.user).filter(
        trial=caller.trial_for(trial_id, Right.ENTER), pk=import_id
    )
    if source := found.select_related("job").first():
        return source
    raise HttpError(404, "This trial has no such import.")


@router.get("import-fields", response=dict[str, Any])
def describe_fields(request: HttpRequest) -> dict[str, Any]:
    """The layouts, fields and options that a mapping may use."""
    layouts = {
        name: {"label": label, "options": list(map(asdict, sheet_options(name)))}
        for name, label in LAYOUTS.items()
    }
    return {"layouts": layouts, "fields": {name: asdict(field) for name, field in FIELDS.items()}}


@router.get("import-templates/{name}", openapi_extra=answers_with_file("text/csv"))
def download_template(request: HttpRequest, name: str) -> HttpResponse:
    """A table's columns, with example rows."""
    if name not in TEMPLATES:
        raise HttpError(404, f"There is no such template. Choose from {', '.join(TEMPLATES)}.")
    return template_file(name)


def template_file(name: str) -> HttpResponse:
    return csv_download(f"{name}-template", list(TEMPLATES[name].columns), TEMPLATES[name].example_rows)


@router.get(ALL, response=Page[ImportSummary])
def list_imports(request: HttpRequest, trial_id: int, query: Query[Paging]) -> Any:
    caller = caller_of(request)
    services.require_importer(caller.membership_for(trial_id, Right.ENTER))
    imports = Import.objects.visible_to(caller.user).filter(trial=caller.trial_for(trial_id, Right.ENTER))
    return query.page(imports.select_related("job").defer("problems", "mappings"))


@router.post(ALL, response={202: ImportOut})
def start_import(
    request: HttpRequest, trial_id: int, files: File[list[UploadedFile]], apply: Form[bool] = False
) -> Any:
    """Upload tables for a worker to check. With `apply`, it also applies them if it finds no problem."""
    caller = caller_of(request)
    return Status(
        202, services.start_import(caller.user, caller.trial_for(trial_id, Right.ENTER), files, apply=apply)
    )


@router.get(ONE, response=ImportOut)
def read_import(request: HttpRequest, trial_id: int, import_id: int) -> Import:
    """`state` is working, problems, ready, applied, failed or discarded."""
    return _find(request, trial_id, import_id)


@router.put(ONE + "/mappings", response={202: ImportOut})
def change_mappings(
    request: HttpRequest, trial_id: int, import_id: int, mappings: Body[dict[str, MappingIn]]
) -> Any:
    """Replace the mappings of the sheets named, and check again."""
    source = _find(request, trial_id, import_id)
    chosen = {name: SheetMapping.from_dict(mapping.model_dump()) for name, mapping in mappings.items()}
    services.change_mappings(caller_of(request).user, source, chosen)
    return Status(202, source)


@router.post(ONE + "/exclusions", response={202: ImportOut})
def exclude_rows(request: HttpRequest, trial_id: int, import_id: int, exclusion: ExclusionIn) -> Any:
    """Leave rows out, by sheet name and row number, and check again."""
    source = _find(request, trial_id, import_id)
    rows = {sheet: set(numbers) for sheet, numbers in exclusion.rows.items()}
    services.exclude_rows(caller_of(request).user, source, rows, reason=exclusion.reason)
    return Status(202, source)


@router.post(ONE + "/restorations", response={202: ImportOut})
def restore_rows(request: HttpRequest, trial_id: int, import_id: int, restoration: RestorationIn) -> Any:
    """Undo the exclusion that holds this row, and check again."""
    source = _find(request, trial_id, import_id)
    services.restore_rows(caller_of(request).user, source, **restoration.model_dump())
    return Status(202, source)


@router.post(ONE + "/apply", response={202: ImportOut})
def apply_import(request: HttpRequest, trial_id: int, import_id: int, fingerprint: str | None = None) -> Any:
    """Write what the preview shows, whole or not at all. With `fingerprint`, only if it is still that one."""
    source = _find(request, trial_id, import_id)
    services.request_apply(caller_of(request).user, source, fingerprint=fingerprint)
    return Status(202, source)


@router.delete(ONE, response=ImportOut)
def discard_import(request: HttpRequest, trial_id: int, import_id: int) -> Import:
    source = _find(request, trial_id, import_id)
    services.discard(caller_of(request).user, source)
    return source
