"""Turns the rows of a plain table into facts. One sheet may mix patients, findings, calls and features."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from analysis.errors import InputError
from analysis.patients.records import DURATIONS, MILESTONES, Duration
from analysis.response import Role, Status, criteria_label, parse_response
from analysis.tables.cells import Cells, Column, Length
from analysis.tables.facts import (
    AcceptedFact,
    CallFact,
    Facts,
    FeatureFact,
    FindingFact,
    LesionFact,
    PatientFact,
    PatientFacts,
    Source,
    VisitRef,
)
from analysis.tables.fields import MEASURES, SIGNS
from analysis.tables.layout import columns_read, mapping_problems, unread_columns
from analysis.tables.mapping import Problem, SheetMapping
from analysis.tables.sheets import Sheet
from analysis.tables.units import length_unit, to_mm
from analysis.tables.words import is_blank, is_node, is_total

DEFAULT_CRITERIA = "RECIST1.1"
_ONLY_LESION = {None: "T1", Role.TARGET: "T1", Role.NON_TARGET: "NT1", Role.NEW: "NEW1"}


class _Row(NamedTuple):
    number: int
    values: dict[int, Any]
    """By position, for the cells that are not blank."""


class _RowError(InputError):
    def __init__(self, message: str, column: Column | None = None) -> None:
        super().__init__(message)
        self.position = column.position if column else None


def read_table(sheet: Sheet, mapping: SheetMapping, excluded: Collection[int], facts: Facts) -> None:
    if faults := list(mapping_problems(sheet, mapping)):
        facts.problems += faults
        return
    columns = columns_read(sheet, mapping)
    facts.problems += unread_columns(sheet, mapping, columns)
    # Excluded rows still show how a column is written, so that excluding one never raises a new question.
    cells = Cells(sheet, columns, mapping.options)
    parsers = {column.position: cells.parser(column) for column in columns}
    if cells.questions:
        facts.problems += cells.questions
        return
    rows = [_Row(number, {}) for number, _ in sheet.rows if number not in excluded]
    kept = [texts for number, texts in sheet.rows if number not in excluded]
    faulty = set()
    for position, parse in parsers.items():
        values, errors = {}, {}
        for text in {texts[position] for texts in kept}:
            try:
                values[text] = None if is_blank(text) else parse(text)
            except InputError as error:
                errors[text] = str(error)
        for row, texts in zip(rows, kept, strict=True):
            if (value := values.get(texts[position])) is not None:
                row.values[position] = value
            elif texts[position] in errors:
                facts.report(errors[texts[position]], Source(sheet.name, row.number, position))
                faulty.add(row.number)
    _Table(sheet, columns, facts).read([row for row in rows if row.values and row.number not in faulty])


class _Table:
    def __init__(self, sheet: Sheet, columns: list[Column], facts: Facts) -> None:
        self.sheet, self.facts = sheet, facts
        self.every: dict[str, list[Column]] = defaultdict(list)
        for column in columns:
            self.every[column.field].append(column)
        self.wide = [each for each in columns if each.options.get("visit") or each.options.get("lesion")]
        self.column = {each.field: each for each in columns if each not in self.wide}
        self.measure = next((self.column[name] for name in MEASURES if name in self.column), None)
        self.nodes: set[tuple[str, ...]] = set()

    def read(self, rows: list[_Row]) -> None:
        if "short_axis" in self.column:
            self.nodes = {self._lesion_key(row) for row in rows if self._says_node(row)}
        for row in rows:
            try:
                self._read_row(row)
            except _RowError as error:
                self.facts.report(str(error), Source(self.sheet.name, row.number, error.position))
        if (position := self.column["patient"].position) in self.sheet.rounded_columns:
            message = (
                "These patient codes are numbers too long for a spreadsheet, which may have rounded them."
            )
            self.facts.problems.append(Problem(message, self.sheet.name, column=position, blocking=False))

    def _get(self, row: _Row, field: str, default: Any = None) -> Any:
        column = self.column.get(field)
        return row.values.get(column.position, default) if column else default

    def _source(self, row: _Row, column: Column | None) -> Source:
        return Source(self.sheet.name, row.number, column.position if column else None)

    def _read_row(self, row: _Row) -> None:
        code = self._get(row, "patient")
        if code is None:
            message = "The row has no patient code. If it is that of the row above, fill the code down."
            raise _RowError(message, self.column["patient"])
        patient = self.facts.patient(code, self._source(row, self.column["patient"]))
        reader, visit = self._get(row, "reader", ""), self._visit(row)
        patient.values += self._values(row)
        if is_total(self._get(row, "lesion", "")):
            message = "This row is a total, not a lesion. Its size is left out, and the lesions are added up."
            self.facts.report(message, self._source(row, self.column["lesion"]), blocking=False)
        else:
            self._read_lesion(row, reader, visit, patient)
            self._read_wide_sizes(row, reader, visit, patient)
        calls = list(self._calls(row, reader, visit))
        patient.calls += [*calls, *self._signs(row, {call.reader for call in calls} or {reader}, visit)]
        patient.features += self._features(row, visit)
        if self._get(row, "accepted"):
            patient.accepted.append(AcceptedFact(self._source(row, self.column["accepted"]), reader))

    def _visit(self, row: _Row) -> VisitRef:
        date = self._get(row, "date")
        return VisitRef(
            self._get(row, "visit", ""),
            date.date if date else self._get(row, "study_day"),
            self._get(row, "visit_number"),
            self._get(row, "baseline", False),
            bool(date and date.partial),
        )

    def _visit_of(self, row: _Row, column: Column, visit: VisitRef) -> VisitRef:
        """A column that names its own visit takes that visit's date column, if there is one."""
        name = column.options["visit"]
        if not name:
            return visit
        for dating in (*self.every["date"], *self.every["study_day"]):
            when = row.values.get(dating.position)
            if when is not None and dating.options["visit"].casefold() == name.casefold():
                return (
                    VisitRef(name, when)
                    if isinstance(when, int)
                    else VisitRef(name, when.date, imputed=when.partial)
                )
        return VisitRef(name)

    def _mm(self, row: _Row, column: Column | None) -> Decimal | None:
        length: Length | None = row.values.get(column.position) if column else None
        if column is None or length is None or not length.number:
            return length.number if length else None
        in_row = self._get(row, "unit") if column.field != "slice_thickness" else None
        if in_row and (stated := length.unit or length_unit(column.name)) not in (None, in_row):
            raise _RowError(f"The size is in {stated}, but the unit column says {in_row}.", column)
        unit = length.unit or in_row or column.options["unit"]
        if not unit:
            raise _RowError("The size has no unit.", column)
        return to_mm(length.number, unit)

    def _values(self, row: _Row) -> Iterator[PatientFact]:
        for field, column in self.column.items():
            value = row.values.get(column.position)
            if field == "progression":
                when = value.date if value else False
                yield PatientFact(self._source(row, column), "progression", field, when)
            if value is None:
                continue
            if field in ("site", "arm", "complete_pathology"):
                yield PatientFact(self._source(row, column), "attribute", field, value)
            elif field in ("initial", "residual") and (size := self._mm(row, column)) is not None:
                yield PatientFact(self._source(row, column), "attribute", f"{field}_mm", size)
            elif field in MILESTONES:
                yield PatientFact(self._source(row, column), "date", field, value.date, value.partial)
            elif field == "death_or_last_alive":
                key = "death" if self._event(row, column, "os") else "last_alive"
                yield PatientFact(self._source(row, column), "date", key, value.date, value.partial)
            elif field in DURATIONS:
                duration = Duration(value, self._event(row, column, field))
                yield PatientFact(self._source(row, column), "duration", field, duration)
            elif field.endswith("_event"):
                self._check_flag(row, column, happened=value)
        for column in self.every["covariate"]:
            if column.position in row.values:
                yield PatientFact(
                    self._source(row, column), "covariate", column.name, row.values[column.position]
                )

    def _event(self, row: _Row, time: Column, endpoint: str) -> bool:
        event: bool | None = self._get(row, f"{endpoint}_event")
        if event is None:
            message = f'Say whether "{time.name}" ended in an event or was censored.'
            raise _RowError(message, self.column[f"{endpoint}_event"])
        return event

    def _check_flag(self, row: _Row, flag: Column, *, happened: bool) -> None:
        """An event with no time would be lost, and the patient taken for censored."""
        endpoint = flag.field.removesuffix("_event")
        times = (endpoint, "death", "death_or_last_alive") if endpoint == "os" else (endpoint,)
        if happened and all(self._get(row, field) is None for field in times):
            raise _RowError("The flag says that the event happened, but the row does not say when.", flag)
        if not happened and endpoint == "os" and self._get(row, "death"):
            raise _RowError("The flag says that the patient is alive, but the row has a date of death.", flag)

    def _lesion_key(self, row: _Row) -> tuple[str, ...]:
        return tuple(self._get(row, field, "").casefold() for field in ("patient", "reader", "lesion"))

    def _says_node(self, row: _Row) -> bool:
        named_so = any(is_node(self._get(row, field, "")) for field in ("organ", "lesion"))
        return bool(self._get(row, "nodal", named_so))

    def _read_wide_sizes(self, row: _Row, reader: str, visit: VisitRef, patient: PatientFacts) -> None:
        for column in self.wide:
            if column.field != "size" or column.position not in row.values:
                continue
            source, name = self._source(row, column), column.options["lesion"] or self._get(row, "lesion")
            if name is None and "lesion" in self.column:
                raise _RowError("The row has no lesion name.", self.column["lesion"])
            name = name or _ONLY_LESION[self._get(row, "role")]
            when, status = self._visit_of(row, column, visit), row.values[column.position].status
            patient.lesions.append(LesionFact(source, reader, name))
            patient.findings.append(FindingFact(source, reader, name, when, status, self._mm(row, column)))

    def _signs(self, row: _Row, readers: set[str], visit: VisitRef) -> Iterator[CallFact]:
        criteria = self._get(row, "criteria", DEFAULT_CRITERIA)
        for column in (each for field in SIGNS for each in self.every[field]):
            status = row.values.get(column.position)
            if status is None or (column.field, status) == ("new_lesions", Status.NOT_EVALUATED):
                continue
            source, when = self._source(row, column), self._visit_of(row, column, visit)
            for reader in [column.options["reader"]] if column.options["reader"] else sorted(readers):
                yield CallFact(source, reader, criteria, when)._replace(**{column.field: status})

    def _read_lesion(self, row: _Row, reader: str, visit: VisitRef, patient: PatientFacts) -> None:
        role, name = self._get(row, "role"), self._get(row, "lesion")
        measured = any(self._get(row, field) is not None for field in MEASURES)
        if name is None and "lesion" in self.column:
            if measured:
                raise _RowError("The row has no lesion name.", self.column["lesion"])
            return
        is_finding = measured or (self.measure is not None and visit != VisitRef())
        if name is None and not is_finding:
            return
        if name is None:
            name, role = _ONLY_LESION[role], role or Role.TARGET
        organ, nodal = self._get(row, "organ", ""), self._get(row, "nodal")
        patient.lesions.append(LesionFact(self._source(row, None), reader, name, role, organ, nodal))
        if is_finding:
            sized = self._size_column(row)
            patient.findings.append(
                FindingFact(
                    self._source(row, sized or self.measure),
                    reader,
                    name,
                    visit,
                    self._status(row, sized),
                    self._mm(row, sized),
                    self._mm(row, self.column.get("viable")),
                    self._get(row, "mean_hu"),
                    self._mm(row, self.column.get("slice_thickness")),
                )
            )

    def _size_column(self, row: _Row) -> Column | None:
        """A node is measured by its short axis, and never by its long one."""
        if "short_axis" not in self.column:
            return self.column.get("size")
        wanted, other = (
            ("short_axis", "size") if self._lesion_key(row) in self.nodes else ("size", "short_axis")
        )
        if self._get(row, wanted) is not None or self._get(row, other) is None:
            return self.column.get(wanted)
        if self._get(row, other).number:
            lacks = (
                "lymph node has no short axis" if wanted == "short_axis" else "lesion has only a short axis"
            )
            raise _RowError(f"This {lacks}.", self.column["short_axis"])
        return self.column[other]

    def _status(self, row: _Row, sized: Column | None) -> Status | None:
        status = self._get(row, "status")
        if status == "unequivocal":
            if self._get(row, "role") not in (Role.NEW, Role.NON_TARGET):
                raise _RowError('Write "present" or "unequivocal progression".', self.column["status"])
            status = Status.PRESENT if self._get(row, "role") == Role.NEW else Status.UNEQUIVOCAL_PROGRESSION
        length = row.values.get(sized.position) if sized else None
        in_size: Status | None = length.status if length else None
        # A lesion that can only be described has a status although its size was "not done".
        if in_size == Status.NOT_EVALUATED and status not in (None, Status.MEASURED):
            return Status(status)
        if in_size and status not in (None, in_size, Status.MEASURED, Status.PRESENT):
            raise _RowError(f"The size says {in_size}, but the status says {status}.", sized)
        return in_size or status

    def _calls(self, row: _Row, reader: str, visit: VisitRef) -> Iterator[CallFact]:
        for column in (*self.every["sum"], *self.every["response"]):
            value = row.values.get(column.position)
            if value is None:
                continue
            criteria = column.options["criteria"] or self._get(row, "criteria", DEFAULT_CRITERIA)
            total = None
            if column.field == "response":
                response = parse_response(value, criteria)
            elif value.status in (None, Status.NOT_EVALUATED):
                total, response = self._mm(row, column), ""
            else:
                raise _RowError("A sum must be a number.", column)
            if response is None:
                raise _RowError(f'"{value[:40]}" is not a call of {criteria_label(criteria)}.', column)
            if response or total is not None:
                source, when = self._source(row, column), self._visit_of(row, column, visit)
                yield CallFact(source, column.options["reader"] or reader, criteria, when, response, total)

    def _features(self, row: _Row, visit: VisitRef) -> list[FeatureFact]:
        by_visit: dict[VisitRef, dict[str, float]] = defaultdict(dict)
        for column in self.every["feature"]:
            if column.position in row.values:
                by_visit[self._visit_of(row, column, visit)][column.name] = row.values[column.position]
        source = self._source(row, None)
        return [
            FeatureFact(source, None if ref == VisitRef() else ref, each) for ref, each in by_visit.items()
        ]
