"""A model's choices in words, for its pages and its report."""

from collections import defaultdict

from analysis.features.changes import COMBINATIONS
from analysis.patients.subgroups import as_text
from trialweb.predictions.design import IMPORTED, MASKS, NO_FEATURES, TABLE_SOURCES, Design
from trialweb.reads.features import feature_choices
from trialweb.scans.models import Phase
from trialweb.trials.models import Trial

INPUTS = {
    "baseline": "Baseline values",
    "visit": "Values at the visit",
    "both": "Baseline and visit values",
    "difference": "Change from baseline",
    "relative": "Relative change from baseline",
}
HARMONISING = {"": "None", "site": "By site", "scanner": "By scanner"}
SCHEMES = {"repeated-5-fold": "Repeated 5-fold", "leave-one-out": "Leave-one-out"}


def features_label(trial: Trial, features: str) -> str:
    return TABLE_SOURCES.get(features) or feature_choices(trial).get(features, features)


def cohort_label(design: Design) -> str:
    """Equalities on one field are alternatives."""
    equal = defaultdict(list)
    for each in design.subgroup:
        if each.relation == "=":
            equal[each.field].append(as_text(each.value))
    parts = [f"{field} = {' or '.join(values)}" for field, values in equal.items()]
    return (
        ", ".join(parts + [str(each) for each in design.subgroup if each.relation != "="]) or "All patients"
    )


def input_choices(trial: Trial, design: Design) -> dict[str, str]:
    """By title, those that apply to the design."""
    on_masks = design.features not in TABLE_SOURCES
    words = {
        "Features": features_label(trial, design.features),
        "Scanner": design.scanner,
        "Inputs": design.features not in (IMPORTED, NO_FEATURES) and INPUTS[design.inputs],
        "Several lesions": on_masks and COMBINATIONS[design.combine],
        "Only columns": ", ".join(design.columns),
        "Except columns": ", ".join(design.except_columns),
        "Covariates": ", ".join(design.covariates),
        "Contrast phase": design.phase and Phase(design.phase).label,
        "Masks": design.masks != "any" and MASKS[design.masks],
        "ComBat": design.harmonise and HARMONISING[design.harmonise],
    }
    return {title: str(text) for title, text in words.items() if text}
