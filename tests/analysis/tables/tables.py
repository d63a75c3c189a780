"""Small tables typed in a test, and their import."""

import csv
from collections import defaultdict

from analysis.patients.review import Review
from analysis.response import Protocol
from analysis.response.protocol import DEFAULT_PROTOCOL
from analysis.tables.importing import interpret, propose
from analysis.tables.sheets import Sheet


def sheet(text, name="table.csv"):
    header, *rows = csv.reader(line.strip() for line in text.strip().splitlines())
    return Sheet(name, header, list(enumerate(rows, start=2)), ",")


def imported(*tables, known=None, excluded=None, answers=None, protocol=DEFAULT_PROTOCOL, **options):
    """Tables are texts or Sheets. `answers` are column options by column name; `options` are the sheets'."""
    sheets = [sheet(each, f"{n}.csv") if isinstance(each, str) else each for n, each in enumerate(tables, 1)]
    mappings = {each.name: propose(each) for each in sheets}
    for each in sheets:
        mappings[each.name].options |= options
        for name, column in zip(each.header, mappings[each.name].columns, strict=False):
            answer = dict((answers or {}).get(name) or (answers or {}).get(column.field, {}))
            column.field = answer.pop("field", column.field)
            column.options |= answer
    stored = {code.casefold(): record for code, record in (known or {}).items()}

    def look_up(codes):
        return {code: stored[code.casefold()] for code in codes if code.casefold() in stored}

    return interpret(sheets, mappings, excluded or {}, look_up, protocol=protocol)


def blocking(result):
    return [problem for problem in result.problems if problem.blocking]


def notes(result):
    return " ".join(problem.message for problem in result.problems if not problem.blocking)


def rows_at_fault(result):
    rows = defaultdict(set)
    for problem in blocking(result):
        rows[problem.sheet] |= set(problem.rows)
    return dict(rows)


def patients(*tables, **choices):
    result = imported(*tables, **choices)
    assert blocking(result) == []
    return result.patients


def patient(*tables, **choices):
    (only,) = patients(*tables, **choices).values()
    return only


def calls(record, criteria="RECIST1.1", reader=None):
    review = Review(record, record.accepted if reader is None else reader, Protocol())
    return [call.response for call in review.assessment(criteria).visits]


def kinds(record):
    return {name: str(visit.kind) for name, visit in record.visits.items()}
