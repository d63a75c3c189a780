"""Example tables to download and fill in. Each imports with no question asked."""

from dataclasses import dataclass

from analysis.response import Status


@dataclass(frozen=True)
class Template:
    title: str
    description: str
    columns: dict[str, str]
    """Each name, with what it holds."""
    example_rows: list[dict[str, str]]


def _template(title: str, description: str, columns: dict[str, str], *rows: str) -> Template:
    columns = {"patient": "The patient's code in the trial, never a name"} | columns
    return Template(
        title, description, columns, [dict(zip(columns, row.split(","), strict=True)) for row in rows]
    )


_VISIT = {"visit": "Its name. Call the baseline Baseline", "date": "The scan's date, as year-month-day"}
_READER = {"reader": "Who read the scan. Leave blank if there is one reader"}

TEMPLATES = {
    "patients": _template(
        "Patients and outcome dates",
        "One row per patient. Leave a date blank if it has not happened. Further columns become covariates.",
        {
            "site": "The trial site",
            "arm": "The treatment arm",
            "randomisation_date": "As year-month-day",
            "treatment_start": "The first day of treatment",
            "new_therapy_date": "The first day of any later anticancer therapy",
            "recurrence_date": "Of a local or distant recurrence",
            "withdrawal_date": "When the patient left the trial, and so its scans",
            "death_date": "As year-month-day",
            "last_alive_date": "The last day known alive",
            "pcr": "Pathological complete response: yes or no",
            "initial_mm": "The tumour's size before treatment, if no read measures it",
            "residual_mm": "The tumour's size at pathology",
            "age": "An example of a covariate",
        },
        "EXAMPLE-1,Site 1,A,2024-01-10,2024-01-15,,,,,2024-09-02,no,48,12,61",
        "EXAMPLE-2,Site 2,B,2024-02-01,2024-02-05,2024-05-06,,,2024-08-19,,,,,54",
    ),
    "measurements": _template(
        "Lesion measurements",
        "One row per lesion, visit and reader. A study_day column may replace the date.",
        _VISIT
        | _READER
        | {
            "lesion": "Its name. T1.1 is a fragment of T1, and T1/T2 a merged mass",
            "role": "target, non-target or new",
            "organ": "Such as liver",
            "nodal": "yes for a lymph node",
            "diameter_mm": "The longest diameter; for a node, the short axis",
            "status": f"One of {', '.join(Status)}",
            "viable_diameter_mm": "For mRECIST: the part that enhances",
            "mean_hu": "For Choi: the mean density",
        },
        "EXAMPLE-1,Baseline,2024-01-08,,T1,target,liver,no,42,measured,,",
        "EXAMPLE-1,Baseline,2024-01-08,,T2,target,lymph node,yes,18,measured,,",
        "EXAMPLE-1,Baseline,2024-01-08,,NT1,non-target,bone,no,,present,,",
        "EXAMPLE-1,Week 8,2024-03-11,,T1,target,liver,no,27.5,measured,,",
        "EXAMPLE-1,Week 8,2024-03-11,,T2,target,lymph node,yes,9,measured,,",
        "EXAMPLE-1,Week 8,2024-03-11,,NT1,non-target,bone,no,,present,,",
    ),
    "calls": _template(
        "Sums and calls",
        "One row per visit, reader and criteria, with a sum, a call or both.",
        _VISIT
        | _READER
        | {
            "criteria": "RECIST 1.1, irRECIST, iRECIST, mRECIST or Choi",
            "sum_mm": "The sum of the target diameters",
            "response": "The reader's overall call, such as PR",
        },
        "EXAMPLE-2,Baseline,2024-01-29,,RECIST 1.1,80,",
        "EXAMPLE-2,Week 8,2024-04-01,,RECIST 1.1,101,PD",
    ),
    "durations": _template(
        "Outcomes as durations",
        "One row per patient, for trials without dates. Write days, weeks or months in each column's name.",
        {
            "pfs_months": "Progression-free survival",
            "pfs_event": "1 for progression or death, 0 for censored",
            "os_months": "Overall survival",
            "os_event": "1 for death, 0 for censored",
        },
        "EXAMPLE-3,4.2,1,11.5,1",
        "EXAMPLE-4,14,0,14,0",
    ),
    "features": _template(
        "Imaging features",
        "One row per patient and visit, with a numeric column per feature. The visit may be left out.",
        {"visit": _VISIT["visit"], "feature_volume": "Any number", "feature_entropy": "Any number"},
        "EXAMPLE-1,Baseline,38.8,4.21",
        "EXAMPLE-1,Week 8,10.9,3.87",
    ),
}
