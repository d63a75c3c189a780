"""A first mapping for a plain table. Where a name could mean two things, the cells decide or nothing does."""

import re
from collections.abc import Callable, Collection
from functools import cache

from analysis.patients.records import DURATIONS, MILESTONES
from analysis.response import CRITERIA, parse_response
from analysis.tables import column_names
from analysis.tables.fields import (
    CALL_FIELDS,
    FIELDS,
    LENGTH,
    MEASURES,
    ORDER,
    POLARITY,
    SIGNS,
    TIME,
    VISIT_FIELDS,
)
from analysis.tables.mapping import ColumnMapping, SheetMapping
from analysis.tables.numbers import parse_decimal
from analysis.tables.sheets import Sheet
from analysis.tables.units import length_unit, time_unit
from analysis.tables.words import EVENTS, ROLES, STATUSES, YES_OR_NO, is_blank, is_node, word_key

# With this many unmatched numeric columns, and little else, a sheet is a feature table.
FEATURE_TABLE_COLUMNS = 10

_NOT_DATA = re.compile(r"glossary|(data)?dictionary|codebook|readme|legend|notes?|instructions|definitions")
_ORGANS = re.compile(r"liver|lung|bone|brain|adrenal|kidney|periton|pleura|breast|skin|spleen|pancrea", re.I)
_DATE_LIKE = re.compile(r"\d{4}|\d[-/. ]\w+[-/. ]\d")
_LESION_FIELDS = (*MEASURES, "lesion", "role", "organ", "nodal", "slice_thickness")


def propose_table(sheet: Sheet) -> SheetMapping:
    return _Proposal(sheet).mapping()


def stated_options(name: str, field: str) -> dict[str, str]:
    """What a column's name states, such as its unit."""
    options = FIELDS[field].options if field else ()
    stated = {}
    if LENGTH in options:
        glued = re.search(r"(mm|cm)$", word_key(name))
        usual = "mm" if field == "slice_thickness" else None
        stated["unit"] = length_unit(name) or (glued[0] if glued else usual)
    if TIME in options:
        glued = re.search(r"(day|week|month|year)s?$", word_key(name))
        stated["unit"] = time_unit(name) or (time_unit(glued[0]) if glued else None)
    if POLARITY in options:
        stated["event_is"] = column_names.event_value(name)
    if ORDER in options and (hint := re.search(r"(dd[-/.]mm|mm[-/.]dd)[-/.]yy", name.lower())):
        stated["order"] = "dmy" if hint[0].startswith("d") else "mdy"
    return {key: value for key, value in stated.items() if value}


class _Proposal:
    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.columns = [ColumnMapping() for _ in sheet.header]
        self.cells: Callable[[int], set[str]] = cache(
            lambda position: {text for text in set(sheet.column(position)) if not is_blank(text)}
        )

    def mapping(self) -> SheetMapping:
        self._match_names()
        self._match_calls()
        self._match_wide_sizes()
        self._match_by_cells()
        self._drop_out_of_context()
        self._match_wide_dates()
        self._match_flags()
        for position, column in enumerate(self.columns):
            column.options |= stated_options(self.sheet.header[position], column.field)
        others = self._settle_others()
        tab = word_key(self.sheet.name.rpartition(": ")[2].partition(".")[0])
        is_data = self._at("patient") and not _NOT_DATA.fullmatch(tab)
        if not is_data:
            return SheetMapping("skip", self.columns)
        return SheetMapping("table", self.columns, {"other_columns": others})

    def _at(self, *fields: str) -> list[int]:
        return [position for position, column in enumerate(self.columns) if column.field in fields]

    def _unmatch(self, *fields: str) -> None:
        for position in self._at(*fields):
            self.columns[position] = ColumnMapping()

    def _mostly(self, position: int, test: Callable[[str], object]) -> bool:
        cells = self.cells(position)
        return 2 * sum(bool(test(text)) for text in cells) >= len(cells)

    def _all_in(self, position: int, words: Collection[str]) -> bool:
        return bool(self.cells(position)) and all(word_key(text) in words for text in self.cells(position))

    def _is_flag(self, position: int) -> bool:
        return all(_is_flag_value(text) for text in self.cells(position))

    def _match_names(self) -> None:
        """Columns of equal rank all match, so that the user is asked rather than one being picked."""
        matches = {p: m for p, name in enumerate(self.sheet.header) if (m := column_names.match_field(name))}
        matches = {position: match for position, match in matches.items() if self._fits(position, *match)}
        best = dict(sorted(matches.values(), reverse=True))
        for position, (field, rank) in matches.items():
            if rank == best[field] and not (field == "patient" and self._at("patient")):
                self.columns[position].field = field

    def _fits(self, position: int, field: str, rank: int) -> bool:
        if field == "progression" and rank and not self.cells(position):
            return False
        if field in (*MILESTONES, "progression") and rank:
            return self._mostly(position, _DATE_LIKE.search)
        if field in DURATIONS:
            return self._mostly(position, lambda text: text[0].isdigit()) and not (
                len(self.sheet.rows) > 2 and self.cells(position) <= {"0", "1"}
            )
        if field in ("baseline", "accepted"):
            return self._is_flag(position)
        return True

    def _match_calls(self) -> None:
        for position in self._at(""):
            call = column_names.match_call(self.sheet.header[position])
            if call is None:
                continue
            if call.field == "non_target" and self._all_in(position, YES_OR_NO):
                continue  # It says whether there are any, not how they responded.
            coded = all(parse_decimal(text) in range(1, 8) for text in self.cells(position))
            is_call = coded or self._mostly(position, _is_call)
            field = call.field or ("response" if is_call and call.visit != "Baseline" else "sum")
            if field in ("sum", *SIGNS) or is_call or self._at("visit", "date", "study_day"):
                options = {name: value for name, value in call._asdict().items() if value and name != "field"}
                self.columns[position] = ColumnMapping(field, options)
        if not self._at(*VISIT_FIELDS):
            self._give_calls_their_visit()

    def _give_calls_their_visit(self) -> None:
        """A call beside the sums of one follow-up is that visit's. Any other may be a best response."""
        visits = {self.columns[position].options.get("visit", "") for position in self._at("sum")}
        later = visits - {"Baseline", ""}
        for position in self._at(*CALL_FIELDS):
            column = self.columns[position]
            if "visit" not in column.options and column.field != "sum" and len(later) == 1:
                column.options["visit"] = min(later)
            elif "visit" not in column.options:
                self.columns[position] = ColumnMapping()

    def _wide(self, *fields: str) -> dict[int, ColumnMapping]:
        matches = {p: column_names.match_wide(self.sheet.header[p]) for p in self._at("")}
        return {p: ColumnMapping(*match) for p, match in matches.items() if match and match[0] in fields}

    def _match_wide_sizes(self) -> None:
        """The column's name and the row must, between them, give a lesion and a visit, each once."""
        if self._at("size"):
            return
        in_rows = {"lesion": bool(self._at("lesion")), "visit": bool(self._at(*VISIT_FIELDS))}
        for position, column in self._wide("size").items():
            placed = all((part in column.options) != given for part, given in in_rows.items())
            if placed and self._mostly(
                position, lambda text: text[0].isdigit() or word_key(text) in STATUSES
            ):
                self.columns[position] = column

    def _match_wide_dates(self) -> None:
        visits = {column.options.get("visit") for column in self.columns}
        for position, column in self._wide("date", "study_day").items():
            if column.options["visit"] in visits:
                self.columns[position] = column

    def _match_by_cells(self) -> None:
        if not self._at("lesion", "size"):
            return
        for position in self._at("site"):
            if any(_ORGANS.search(text) or is_node(text) for text in self.cells(position)):
                self.columns[position].field = "" if self._at("organ") else "organ"
        for field, words in (("role", ROLES), ("status", STATUSES)):
            for position in self._at(""):
                spelled_out = any(len(text) > 3 for text in self.cells(position))
                if not self._at(field) and spelled_out and self._all_in(position, words):
                    self.columns[position].field = field

    def _drop_out_of_context(self) -> None:
        """A "size" or "status" in a list of patients is no finding, nor its "date" a scan's."""
        is_wide = any(self.columns[position].options for position in self._at("size"))
        if not is_wide and not self._at("lesion", *VISIT_FIELDS):
            self._unmatch(*_LESION_FIELDS)
        if not self._at("lesion", "size", "short_axis", "viable"):
            self._unmatch(*_LESION_FIELDS)
        if not self._at("lesion"):
            for position in self._at("status"):
                if not self._mostly(position, lambda text: word_key(text) in STATUSES):
                    self.columns[position].field = ""
        if not self._at(*MEASURES, *CALL_FIELDS, "lesion"):
            self._unmatch("reader", "accepted", "unit")
            if not self._is_feature_table():
                self._unmatch(*VISIT_FIELDS)

    def _match_flags(self) -> None:
        outcomes = {p: column_names.flagged_outcome(self.sheet.header[p]) for p in self._at("")}
        # Flags that name their outcome go first, and a bare "censored" takes the duration that is left.
        for position, outcome in sorted(outcomes.items(), key=lambda item: not item[1]):
            if outcome is None or not self._is_flag(position):
                continue
            present = [name for name in DURATIONS if self._at(name)]
            unflagged = [name for name in present if not self._at(f"{name}_event")]
            meant = {"": unflagged, "progression": ["ttp"]}.get(outcome, [outcome])
            if outcome == "os" and self._at("death", "last_alive"):
                present.append("os")
            # PFS counts death too, so a flag for progression alone is not its event.
            if len(meant) == 1 and meant[0] in present and not self._at(f"{meant[0]}_event"):
                self.columns[position].field = f"{meant[0]}_event"
        for name in DURATIONS:
            if not self._at(name, *(("death", "last_alive") if name == "os" else ())):
                self._unmatch(f"{name}_event")

    def _numeric_others(self) -> list[int]:
        return [
            p
            for p in self._at("")
            if all(parse_decimal(t) is not None or "inf" in t.lower() for t in self.cells(p))
        ]

    def _is_feature_table(self) -> bool:
        measured = [p for p in self._numeric_others() if any("." in t or "," in t for t in self.cells(p))]
        is_named = re.compile("feature|radiomic", re.I).search
        named_so = bool(measured) and bool(
            is_named(self.sheet.name) or all(is_named(self.sheet.header[p]) for p in measured)
        )
        return named_so or len(measured) >= max(FEATURE_TABLE_COLUMNS, 0.6 * len(self.columns))

    def _is_outcome(self, position: int) -> bool:
        name = self.sheet.header[position]
        is_flag = column_names.flagged_outcome(name) is not None and self._is_flag(position)
        return is_flag or column_names.is_outcome(name)

    def _settle_others(self) -> str:
        for position in self._at(""):
            name = self.sheet.header[position]
            if column_names.is_identifier(name) or not name or _is_other_criteria(name):
                self.columns[position].field = "ignore"
        if self._is_feature_table():
            numeric = set(self._numeric_others())
            for position in self._at(""):
                # A label among the features would let a model see its own answer.
                if position not in numeric or self._is_outcome(position):
                    self.columns[position].field = "ignore"
            return "features"
        codes = [cells[position] for position in self._at("patient") for _, cells in self.sheet.rows]
        once_each = len(set(codes)) == len(codes) and not self._at(*MEASURES, *VISIT_FIELDS)
        return "covariates" if once_each else ""


def _is_flag_value(text: str) -> bool:
    key = word_key(text)
    return key in YES_OR_NO or key.lstrip("01") in EVENTS or parse_decimal(text) in (0, 1, 2)


def _is_call(text: str) -> bool:
    return any(parse_response(text, criteria) for criteria in CRITERIA)


def _is_other_criteria(name: str) -> bool:
    """Readings under criteria that we lack are outcomes, and must not pass for baseline covariates."""
    return bool(re.search(r"(?i)(?<![a-z])(q?easl|percist|lugano|rano|irrc)(?![a-z])", name))
