"""What a trial's data offers to a design."""

from collections import defaultdict
from contextlib import suppress
from typing import Any

from django.db.models import Avg, Count, QuerySet

from analysis.errors import InputError
from analysis.patients.records import VisitKind
from analysis.prediction import RECIPES, check_study
from trialweb.predictions.cohort import build_cohort
from trialweb.predictions.design import (
    BASELINE,
    FIRST,
    IMPORTED,
    IMPORTED_BY_VISIT,
    NO_FEATURES,
    SIZE,
    SIZE_CHANGE,
    TABLE_SOURCES,
    ULTRASOUND,
    VISITS,
    Design,
)
from trialweb.predictions.echoes import scanners
from trialweb.reads.cases import Case
from trialweb.reads.features import feature_choices
from trialweb.reads.models import ImportedFeatures, Mask
from trialweb.reads.subgroups import traits
from trialweb.scans.models import Phase
from trialweb.trials.models import CURRENT, Timepoint, Trial

CLASSIFIERS = ("forward-lda", "forward-knn", "forward-svm")


def feature_sources(trial: Trial) -> dict[str, str]:
    """Those of which the trial has any data, the richest kind first."""
    imported = ImportedFeatures.objects.filter(CURRENT, patient__trial=trial)
    has_masks = _masks(trial).exists()
    offered = {
        ULTRASOUND: bool(scanners(trial)),
        IMPORTED_BY_VISIT: imported.exclude(timepoint=None).exists(),
        IMPORTED: imported.filter(timepoint=None).exists(),
        SIZE: True,
        NO_FEATURES: True,
    }
    tables = {name: TABLE_SOURCES[name] for name, is_there in offered.items() if is_there}
    return (feature_choices(trial) if has_masks else {}) | tables


def _masks(trial: Trial) -> QuerySet[Mask]:
    return Mask.objects.filter(CURRENT, measurement__timepoint__patient__trial=trial)


def visit_choices(trial: Trial) -> dict[str, str]:
    """With each name that several patients' follow-ups share."""
    follow_ups = Timepoint.objects.filter(patient__trial=trial, kind=VisitKind.FOLLOW_UP)
    shared = follow_ups.values("name").annotate(count=Count("pk"), place=Avg("sequence")).filter(count__gt=1)
    return VISITS | {each["name"]: each["name"] for each in shared.order_by("place", "-count", "name")}


def suggested_design(trial: Trial, recipe: str = "auto", **choices: Any) -> Design:
    """As `Design.of`, but where the trial lacks the recipe's own features it takes those that it has."""
    sources = feature_sources(trial)
    if recipe in RECIPES and not choices.get("features") and not RECIPES[recipe].columns:
        preferred = (RECIPES[recipe].features, "pyradiomics", *sources)
        choices["features"] = next(name for name in preferred if name in sources)
    design = with_scanner(trial, Design.of(recipe, **choices))
    if design.features == ULTRASOUND and design.visit == FIRST and not choices.get("visit"):
        with suppress(InputError):
            named = {"visit": weekly_designs(trial, design.scanner)[0].visit, "scanner": design.scanner}
            return Design.of(recipe, **choices | named)
    if choices.get("phase") is None and design.features not in TABLE_SOURCES:
        measured = _masks(trial)
        venous = measured.filter(measurement__scan__phase=Phase.PORTAL_VENOUS).count()
        if measured.count() / 2 <= venous < measured.count():
            return design.model_copy(update={"phase": Phase.PORTAL_VENOUS.value})
    return design


def with_scanner(trial: Trial, design: Design) -> Design:
    """Naming it keeps a model from moving to another scanner as more patients are recorded."""
    if design.features != ULTRASOUND or design.scanner:
        return design
    return design.model_copy(update={"scanner": next(iter(scanners(trial)), "")})


def weekly_designs(trial: Trial, scanner: str = "") -> list[Design]:
    """Each of the paper's classifiers, at each follow-up that several patients have on the scanner."""
    if not (known := scanners(trial)):
        raise InputError("This trial has no ultrasound.")
    scanner = scanner or known[0]
    check_available(trial, Design.of(CLASSIFIERS[0], visit=BASELINE, scanner=scanner))
    recorded = Timepoint.objects.filter(
        patient__trial=trial,
        kind=VisitKind.FOLLOW_UP,
        recordings__scanner=scanner,
        recordings__superseded_at=None,
    )
    # By name without case, as a design finds its visit.
    visits: dict[str, list[str]] = defaultdict(list)
    for name in recorded.order_by("date", "study_day", "sequence").values_list("name", flat=True):
        visits[name.casefold()].append(name)
    shared = [names[0] for names in visits.values() if len(names) > 1]
    if not shared:
        raise InputError(f"No follow-up with ultrasound on {scanner} has the same name in several patients.")
    return [Design.of(recipe, visit=visit, scanner=scanner) for visit in shared for recipe in CLASSIFIERS]


def check_available(trial: Trial, design: Design) -> None:
    if design.scanner and design.scanner not in (used := scanners(trial)):
        choice = f" Choose from {', '.join(used)}." if used else ""
        raise InputError(f"No ultrasound is recorded on a scanner called “{design.scanner}”.{choice}")
    _check_one_week(design)
    if design.features not in (known := TABLE_SOURCES | feature_choices(trial)):
        raise InputError(f"There are no features called “{design.features}”. Choose from {', '.join(known)}.")
    if design.phase and design.phase not in Phase.values:
        raise InputError(f"There is no phase called “{design.phase}”. Choose from {', '.join(Phase.values)}.")
    named = {*design.covariates, *(condition.field for condition in design.subgroup)}
    if trial.hides_arms and design.uses_arm:
        raise InputError("You may not see arms, so cannot use them in a model.")
    if unknown := sorted(named - traits(trial, trial.patients.all()).keys()) if named else []:
        raise InputError(f"No patient of this trial has a value for {', '.join(unknown)}.")


def rival_design(trial: Trial, cases: list[Case], design: Design, name: str) -> Design:
    """A recipe on the design's question: with its paper's features if it can be, else with the design's."""
    recipe, same = RECIPES[name], design.model_dump(exclude={"recipe", "variant"})
    attempts = [same]
    if name == design.recipe:
        attempts = [same | {"variant": design.variant}]
    elif recipe.columns or name == SIZE_CHANGE:
        shared = {"outcome", "visit", "subgroup", "scheme", "permutations"}
        own = design.model_dump(include=shared | (set() if name == SIZE_CHANGE else {"phase", "masks"}))
        # Even a model that needs no follow-up is measured against the first sign of response.
        attempts = [own | {"visit": FIRST} if name == SIZE_CHANGE and design.visit == BASELINE else own]
    elif recipe.features in feature_sources(trial):
        inputs = "baseline" if design.visit == BASELINE else recipe.inputs
        attempts.insert(
            0, same | {"features": recipe.features, "inputs": inputs, "columns": (), "except_columns": ()}
        )
    for choices in attempts[:-1]:
        with suppress(InputError):
            return trainable(cases, with_scanner(trial, Design.of(name, **choices)))
    return trainable(cases, with_scanner(trial, Design.of(name, **attempts[-1])))


def trainable(cases: list[Case], design: Design) -> Design:
    _check_one_week(design)
    check_study(build_cohort(cases, design).study)
    return design


def _check_one_week(design: Design) -> None:
    """The first follow-up of a patient who missed a week is a later one, with more change to see."""
    if design.features == ULTRASOUND and design.visit == FIRST and design.inputs != "baseline":
        raise InputError(
            "With ultrasound, the first follow-up can be a different week for each patient. "
            "Choose the baseline, or a visit that has the same name in several patients."
        )
