"""An import's edits in words, for the preview and the audit trail."""

from decimal import Decimal
from functools import lru_cache

from analysis.patients.records import DURATIONS, MILESTONES, CallRecord, FindingRecord, VisitRecord, When
from analysis.response import Lesion, criteria_label

COURSE_NAMES = {
    **MILESTONES,
    **{f"{name}_days": f"{title}, days" for name, title in DURATIONS.items()},
    **{f"{name}_event": f"{title}, event" for name, title in DURATIONS.items()},
    **{f"{name}_end": f"{title}, last day" for name, title in DURATIONS.items()},
    "complete_pathology": "No invasive cancer at pathology",
    "initial_mm": "Size before treatment, mm",
    "residual_mm": "Size at pathology, mm",
    "imputed": "Dates with an imputed day",
}


def name_of(kind: str, key: tuple[str, ...]) -> str:
    """Different for each value of one patient."""
    match kind, key:
        case "finding", (reader, lesion, visit):
            return f"{lesion} at {visit}{_by(reader)}"
        case "lesion", (reader, lesion):
            return f"Lesion {lesion}{_by(reader)}"
        case "call", (reader, visit, criteria):
            return f"{criteria_label(criteria)} at {visit}{_by(reader)}"
        case "features", (visit, name):
            return f"Feature {name}{f' at {visit}' if visit else ''}"
        case "course", (name,):
            return COURSE_NAMES[name]
        case "identity", (name,):
            return name.capitalize()
        case "covariates", (name,):
            return f"Covariate {name}"
        case "visit", (name,):
            return f"Timepoint {name}"
    return "Accepted read" if kind == "accepted" else "Patient"


# A trial's findings repeat a few thousand values many times over.
@lru_cache(maxsize=20_000, typed=True)
def describe(value: object) -> str:
    match value:
        case None:
            return ""
        case FindingRecord():
            return _listed(
                value.status,
                _amount("", value.size_mm, "mm"),
                _amount("viable ", value.viable_mm, "mm"),
                _amount("", value.mean_hu, "HU"),
                _amount("slices of ", value.slice_thickness_mm, "mm"),
                _when(value.when),
            )
        case CallRecord():
            return _listed(value.response, _amount("sum ", value.sum_mm, "mm"), _when(value.when))
        case VisitRecord():
            when = _when(value.when) or f"no date, place {value.sequence}"
            return _listed(value.kind, when, "day imputed" if value.imputed else "")
        case Lesion():
            treated = "locally treated" if value.locally_treated else ""
            return _listed(value.role, value.organ, "nodal" if value.nodal else "", treated)
        case bool():
            return "yes" if value else "no"
        case Decimal():
            return f"{value.normalize():f}"
        case float():
            return str(value).removesuffix(".0")
    return str(value) or "the unnamed reader"


def _by(reader: str) -> str:
    return f" ({reader})" if reader else ""


def _when(when: When | None) -> str:
    return f"day {when}" if isinstance(when, int) else str(when or "")


def _amount(name: str, value: Decimal | None, unit: str) -> str:
    return "" if value is None else f"{name}{describe(value)} {unit}"


def _listed(*parts: str) -> str:
    return ", ".join(filter(None, parts))
