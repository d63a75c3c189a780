"""Mappings as people choose them: checked against what is on offer, and put in words for the record."""

from analysis.errors import InputError
from analysis.tables.fields import FIELDS
from analysis.tables.importing import LAYOUTS, sheet_options
from analysis.tables.mapping import Option, SheetMapping

LONGEST_ANSWER = 60
PLAIN_TABLE = "table"


def options_of(field: str) -> tuple[Option, ...]:
    return FIELDS[field].options if field else ()


def check_mapping(sheet: str, header: list[str], mapping: SheetMapping) -> None:
    if mapping.layout not in LAYOUTS:
        raise InputError(f"{sheet}: there is no layout {mapping.layout}. Choose from {', '.join(LAYOUTS)}.")
    if len(mapping.columns) != len(header) and (mapping.columns or mapping.layout == PLAIN_TABLE):
        raise InputError(f"{sheet} has {len(header)} columns, but its mapping has {len(mapping.columns)}.")
    _check_options(sheet, mapping.options, sheet_options(mapping.layout))
    for name, column in zip(header, mapping.columns, strict=False):
        if column.field and column.field not in FIELDS:
            raise InputError(f"{sheet}, column {name}: there is no field {column.field}.")
        _check_options(f"{sheet}, column {name}", column.options, options_of(column.field))


def _check_options(place: str, chosen: dict[str, str], offered: tuple[Option, ...]) -> None:
    by_name = {option.name: option for option in offered}
    for name, value in chosen.items():
        if name not in by_name:
            raise InputError(f"{place}: there is no option {name}. It has: {', '.join(by_name) or 'none'}.")
        choices = by_name[name].choices
        if choices and value and value not in choices:
            raise InputError(f"{place}: {name} must be one of {', '.join(filter(None, choices))}.")
        if len(value) > LONGEST_ANSWER or "\0" in value:
            raise InputError(f"{place}: {name} must be text of at most {LONGEST_ANSWER} characters.")


def mapping_in_words(sheet: str, header: list[str], mapping: SheetMapping) -> dict[str, str]:
    def described(what: str, options: dict[str, str]) -> str:
        return ", ".join([what, *(f"{name} {value}" for name, value in options.items() if value)])

    words = {sheet: described(mapping.layout, mapping.options)}
    for number, (name, column) in enumerate(zip(header, mapping.columns, strict=False), start=1):
        words[f"{sheet}, column {number} ({name})"] = described(column.field or "not read", column.options)
    return words
