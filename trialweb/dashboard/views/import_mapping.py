"""An import's mapping as controls on its page, and the mapping that a changed control stands for."""

from typing import Any

from django.core.paginator import Paginator
from django.http import QueryDict

from analysis.errors import InputError
from analysis.tables.fields import FIELDS
from analysis.tables.importing import LAYOUTS, sheet_options
from analysis.tables.mapping import ColumnMapping, Option, SheetMapping
from trialweb.imports.choices import PLAIN_TABLE, options_of
from trialweb.imports.models import Import

COLUMNS_PER_PAGE = 100
UNMATCHED = {"covariates": "Not matched: a covariate", "features": "Not matched: a feature"}


def _controls(offered: tuple[Option, ...], chosen: dict[str, str]) -> list[tuple[Option, str]]:
    return [(option, chosen.get(option.name, "")) for option in offered]


def mapping_context(source: Import, asked: QueryDict) -> dict[str, Any]:
    sheets, mappings = source.preview.get("sheets", []), source.sheet_mappings
    if not sheets:
        return {}
    in_use = [sheet for sheet in sheets if mappings[sheet["name"]].layout != "skip"]
    sheet = next((each for each in sheets if each["name"] == asked.get("sheet")), (in_use or sheets)[0])
    mapping = mappings[sheet["name"]]
    shown = mapping.columns if mapping.layout == PLAIN_TABLE else []
    columns = [
        {
            "position": position,
            "name": sheet["header"][position],
            "samples": sheet["samples"][position],
            "field": column.field,
            "controls": _controls(options_of(column.field), column.options),
        }
        for position, column in enumerate(shown)
    ]
    groups: dict[str, list[Any]] = {}
    for field in FIELDS.values():
        groups.setdefault(field.group, []).append(field)
    return {
        "sheets": [(each, mappings[each["name"]].layout == "skip") for each in sheets],
        "sheet": sheet,
        "alike": len(_alike(source, sheet["name"])) - 1,
        "layout": mapping.layout,
        "layouts": LAYOUTS,
        "sheet_controls": _controls(sheet_options(mapping.layout), mapping.options),
        "columns": Paginator(columns, COLUMNS_PER_PAGE).get_page(asked.get("columns")),
        "unmatched": UNMATCHED.get(mapping.options.get("other_columns", ""), "Not matched: not read"),
        "field_groups": groups,
    }


def questions(source: Import, problems: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The mapping's problems with the controls that answer them. Columns of one kind share a question."""
    mappings = source.sheet_mappings
    first_alike = {name: _alike(source, name)[0] for name in {problem["sheet"] for problem in problems}}
    asked: dict[tuple[Any, ...], dict[str, Any]] = {}
    for problem in problems:
        sheet, position, option = problem["sheet"], problem["column"], problem["option"]
        mapping, field = mappings[sheet], ""
        offered, chosen = sheet_options(mapping.layout), mapping.options
        if (
            position is not None
            and mapping.layout == PLAIN_TABLE
            and option not in [each.name for each in offered]
        ):
            field, chosen = mapping.columns[position].field, mapping.columns[position].options
            offered = options_of(field)
        controls = _controls(tuple(each for each in offered if each.name == option), chosen)
        is_shared = any(each.choices for each, _ in controls)
        key = (first_alike[sheet], field, option) if is_shared else (sheet, position, problem["message"])
        question = asked.setdefault(key, problem | {"controls": controls, "columns": {}})
        if field:
            question["columns"][position] = problem["column_name"]
            question.setdefault("samples", _sheet(source, sheet)["samples"][position])
    return list(asked.values())


def changed_mappings(source: Import, values: dict[str, Any], posted: QueryDict) -> dict[str, SheetMapping]:
    """A change goes to every sheet with the same header, apart from a sheet's layout and its free text."""
    mappings, name = source.sheet_mappings, values["sheet"]
    if name not in mappings or not source.preview:
        raise InputError(f"This import has no sheet {name}.")
    if values["layout"] not in ("", mappings[name].layout):
        columns = mappings[name].columns or [ColumnMapping() for _ in _sheet(source, name)["header"]]
        return {name: SheetMapping(values["layout"], columns)}
    positions = set(posted.getlist("column"))
    for each in _alike(source, name):
        mapping = mappings[each]
        if not positions:
            offered = tuple(
                option for option in sheet_options(mapping.layout) if option.choices or each == name
            )
            kept = {
                key: value for key, value in mapping.options.items() if key not in [o.name for o in offered]
            }
            mapping.options = kept | _answered(offered, mapping.options, posted)
        for position, column in enumerate(mapping.columns):
            if str(position) in positions:
                column.field = values["field"] if "field" in posted else column.field
                column.options = _answered(options_of(column.field), column.options, posted)
    return {each: mappings[each] for each in _alike(source, name)}


def _sheet(source: Import, name: str) -> dict[str, Any]:
    return next(sheet for sheet in source.preview["sheets"] if sheet["name"] == name)


def _answered(offered: tuple[Option, ...], chosen: dict[str, str], posted: QueryDict) -> dict[str, str]:
    """The options that still apply, with any that were just sent."""
    answers = {}
    for option in offered:
        answer = str(posted.get(f"option-{option.name}", chosen.get(option.name, ""))).strip()
        if answer and (option.choices is None or answer in option.choices):
            answers[option.name] = answer
    return answers


def _alike(source: Import, name: str) -> list[str]:
    shapes = {
        sheet["name"]: (sheet["header"], source.mappings[sheet["name"]]["layout"])
        for sheet in source.preview["sheets"]
    }
    return [other for other, shape in shapes.items() if shape == shapes[name]]
