"""What a column of a plain table can hold, and the choices that go with it."""

from analysis.patients.records import DURATIONS, MILESTONES
from analysis.response import CRITERIA, criteria_label
from analysis.tables.dates import DATE_ORDERS, MISSING_DAYS
from analysis.tables.mapping import Field, Option
from analysis.tables.numbers import DECIMAL_MARKS
from analysis.tables.units import LENGTH_UNITS, TIME_UNITS

NOT_CHOSEN = {"": "Not chosen"}
CALL_CODINGS = {
    "cr-first": ("CR", "PR", "SD", "PD", "NE"),
    "pd-first": ("PD", "SD", "PR", "CR", "NE"),
    "adam": ("CR", "PR", "SD", "NON-CR/NON-PD", "PD", "NE"),
}

ORDER = Option("order", "Dates are written as", DATE_ORDERS)
LENGTH = Option("unit", "Unit", LENGTH_UNITS)
TIME = Option("unit", "Unit", TIME_UNITS)
POLARITY = Option(
    "event_is",
    "Which value is the event",
    NOT_CHOSEN
    | {
        "1": "1 or yes is the event; 0 or no is censored",
        "0": "0 or no is the event; 1 or yes is censored",
        "2": "2 is the event; 1 is censored",
    },
)
FIRST_DAY = Option("first_day", "Treatment starts on", NOT_CHOSEN | {"1": "Day 1", "0": "Day 0"})
CODING = Option(
    "coding",
    "Numbers stand for",
    NOT_CHOSEN
    | {
        name: ", ".join(f"{number} {call}" for number, call in enumerate(calls, start=1))
        for name, calls in CALL_CODINGS.items()
    },
)
VISIT = Option("visit", "Visit, if the whole column is one")
READER = Option("reader", "Reader, if the whole column is one")
LESION = Option("lesion", "Lesion, if the whole column is one")
CRITERIA_OPTION = Option(
    "criteria",
    "Criteria",
    {"": "As in the criteria column, or else RECIST 1.1"} | {name: criteria_label(name) for name in CRITERIA},
)

OTHER_COLUMNS = Option(
    "other_columns",
    "Columns that are not matched",
    {"": "Are not read", "covariates": "Are covariates", "features": "Are imaging features"},
)
DECIMAL_MARK = Option("decimal_mark", "Decimal mark", DECIMAL_MARKS)
MISSING_DAY = Option("missing_day", "A date without its day is the", MISSING_DAYS)
CODES = Option(
    "codes",
    "Patient codes",
    {"": "Mean the same patient in every sheet", "own": "Are each sheet's own: put its name before them"},
)
TABLE_OPTIONS = (OTHER_COLUMNS, DECIMAL_MARK, MISSING_DAY, CODES)

_GROUPS: dict[str, list[tuple[str, str, tuple[Option, ...]]]] = {
    "Patient": [
        ("patient", "Patient code", ()),
        ("site", "Trial site", ()),
        ("arm", "Treatment arm", ()),
        ("complete_pathology", "Pathological complete response (yes or no)", ()),
        ("initial", "Tumour size before treatment", (LENGTH,)),
        ("residual", "Tumour size at pathology", (LENGTH,)),
    ],
    "Dates": [
        *((name, f"{label} date", (ORDER,)) for name, label in MILESTONES.items()),
        ("progression", "Progression date", (ORDER,)),
        ("death_or_last_alive", "Date of death, or else last known alive", (ORDER,)),
    ],
    "Durations": [
        each
        for name, label in DURATIONS.items()
        for each in ((name, label, (TIME,)), (f"{name}_event", f"{label}: event or censored", (POLARITY,)))
    ],
    "Visit": [
        ("visit", "Visit name", ()),
        ("visit_number", "Visit number", ()),
        ("date", "Scan date", (ORDER, VISIT)),
        ("study_day", "Study day", (FIRST_DAY, VISIT)),
        ("baseline", "Is the baseline (yes or no)", ()),
        ("reader", "Reader", ()),
        ("accepted", "Is the accepted read (yes or no)", ()),
    ],
    "Lesion": [
        ("lesion", "Lesion name", ()),
        ("role", "Target, non-target or new", ()),
        ("organ", "Organ", ()),
        ("nodal", "Is a lymph node (yes or no)", ()),
        ("size", "Diameter", (LENGTH, VISIT, LESION)),
        ("short_axis", "Short axis, used for lymph nodes", (LENGTH,)),
        ("viable", "Viable (enhancing) diameter", (LENGTH,)),
        ("unit", "Unit of the sizes in the row", ()),
        ("status", "Lesion status", ()),
        ("mean_hu", "Mean density (HU)", ()),
        ("slice_thickness", "Slice thickness", (LENGTH,)),
    ],
    "Sums and calls": [
        ("criteria", "Criteria", ()),
        ("sum", "Sum of diameters", (LENGTH, VISIT, READER, CRITERIA_OPTION)),
        ("response", "Overall response at a visit", (CODING, VISIT, READER, CRITERIA_OPTION)),
        ("new_lesions", "New lesions at a visit (yes or no)", (VISIT, READER)),
        ("non_target", "Non-target response at a visit", (VISIT, READER)),
    ],
    "Other": [
        ("covariate", "Covariate", ()),
        ("feature", "Imaging feature", (VISIT,)),
        ("ignore", "Never read", ()),
    ],
}
FIELDS = {
    name: Field(name, label, group, options)
    for group, fields in _GROUPS.items()
    for name, label, options in fields
}

MEASURES = ("size", "short_axis", "viable", "status", "mean_hu")
"""A sheet with any of these holds findings."""
SIGNS = ("new_lesions", "non_target")
"""What a visit showed apart from its targets."""
CALL_FIELDS = ("sum", "response", *SIGNS)
VISIT_FIELDS = ("visit", "visit_number", "date", "study_day", "baseline")
