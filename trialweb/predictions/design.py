"""Every choice that makes one model differ from another."""

from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from analysis.errors import InputError
from analysis.features.changes import COMBINATIONS
from analysis.patients.outcomes import OUTCOMES
from analysis.patients.subgroups import Condition
from analysis.prediction import RECIPES
from analysis.prediction.recipe import Inputs
from analysis.prediction.study import Scheme

# Any other visit is a timepoint's name.
BASELINE, FIRST = "baseline", "first follow-up"
VISITS = {BASELINE: "Baseline", FIRST: "First follow-up"}
# Any other source of features is a set measured on masks.
SIZE, IMPORTED, IMPORTED_BY_VISIT, NO_FEATURES = "size", "imported", "imported-by-visit", "none"
ULTRASOUND = "ultrasound"
TABLE_SOURCES = {
    ULTRASOUND: "Quantitative ultrasound",
    SIZE: "Sum of diameters",
    IMPORTED: "Imported features, one row a patient",
    IMPORTED_BY_VISIT: "Imported features, one row a visit",
    NO_FEATURES: "None: covariates only",
}
MASKS = {"any": "Any", "readers": "Made or accepted by a reader", "automatic": "Automatic and unreviewed"}
SIZE_CHANGE = "size-change"
MOST_PERMUTATIONS = 1000


class Design(BaseModel):
    """Stored as JSON, so a new field needs a default that keeps the meaning of older designs."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    recipe: str
    variant: str
    outcome: str
    visit: str
    features: str
    inputs: Inputs
    combine: str = "mean"
    # Patterns such as Mass_*, of the features to keep and of those to leave out.
    columns: tuple[str, ...] = Field((), max_length=200)
    except_columns: tuple[str, ...] = Field((), max_length=200)
    covariates: tuple[str, ...] = Field((), max_length=200)
    subgroup: tuple[Condition, ...] = Field((), max_length=200)
    # "" allows any contrast phase that is the same at both visits.
    phase: str = ""
    masks: Literal["any", "readers", "automatic"] = "any"
    # Of ultrasound. "" is the one that has recorded most of the trial's patients.
    scanner: str = Field("", max_length=80)
    harmonise: Literal["", "site", "scanner"] = ""
    scheme: Scheme = "repeated-5-fold"
    permutations: int = Field(0, ge=0, le=MOST_PERMUTATIONS)
    select_first: bool = False

    @classmethod
    def of(cls, recipe: str = "auto", **choices: Any) -> Self:
        """The recipe's own choices fill in those that are not given, or are None."""
        if recipe not in RECIPES:
            raise InputError(f"There is no recipe called “{recipe}”. Choose from {', '.join(RECIPES)}.")
        method, given = RECIPES[recipe], {name: value for name, value in choices.items() if value is not None}
        features = given.get("features") or method.features or "pyradiomics"
        for unused in ("combine", "phase", "masks") if features == ULTRASOUND else ("scanner",):
            given.pop(unused, None)
        undated = features in (IMPORTED, NO_FEATURES)
        inputs = given.get("inputs") or method.inputs or "both"
        visit = given.get("visit") or (BASELINE if undated or inputs == "baseline" else FIRST)
        if undated or (visit == BASELINE and "inputs" not in given and not method.columns):
            inputs = "baseline"
        own = {"variant": method.default_variant, "outcome": method.outcome or "progression-free"}
        try:
            settled = {"recipe": recipe, "features": features, "inputs": inputs, "visit": visit}
            return cls.model_validate(own | given | settled)
        except ValidationError as error:
            first = error.errors()[0]
            if isinstance(cause := first.get("ctx", {}).get("error"), InputError):
                raise cause from None
            raise InputError(f"Check {' '.join(map(str, first['loc']))}: {first['msg']}.") from None

    @property
    def uses_arm(self) -> bool:
        """Its cohort, its inputs or the reasons for its predictions then give each patient's arm away."""
        return "arm" in (*self.covariates, *(each.field for each in self.subgroup))

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        recipe = RECIPES[self.recipe]
        for what, chosen, known in (
            (f"variant of {self.recipe}", self.variant, recipe.variants),
            ("outcome", self.outcome, OUTCOMES),
            ("way to combine lesions", self.combine, COMBINATIONS),
        ):
            if chosen not in known:
                raise InputError(f"There is no {what} called “{chosen}”. Choose from {', '.join(known)}.")
        if recipe.columns or self.recipe == SIZE_CHANGE:
            fixed = (self.features, self.inputs) == (recipe.features, recipe.inputs)
            more = self.covariates or self.columns or self.except_columns or self.harmonise
            if not fixed or more or self.combine != "mean":
                raise InputError(
                    f"{self.recipe} reads only its own features: the {recipe.inputs} change in the "
                    f"{recipe.features} set, averaged over lesions, with no covariates and no harmonising."
                )
        if self.visit == BASELINE and self.inputs != "baseline":
            raise InputError("These inputs need a follow-up scan. Choose a visit after baseline.")
        if self.features == NO_FEATURES and not self.covariates:
            raise InputError("Choose features or covariates to predict from.")
        if OUTCOMES[self.outcome].settled_at_first_visit and self.visit not in VISITS:
            raise InputError(
                "This outcome is settled at the first follow-up, so predict from there or earlier."
            )
        return self

    @property
    def visit_label(self) -> str:
        return VISITS.get(self.visit, self.visit)

    @property
    def is_concurrent(self) -> bool:
        """The outcome is read off the very scans that give the features, so nothing is foretold."""
        return OUTCOMES[self.outcome].settled_at_first_visit and self.visit != BASELINE

    @property
    def question(self) -> tuple[str, str, frozenset[Condition]]:
        """Models that share it can be ranked against each other."""
        return self.outcome, self.visit, frozenset(self.subgroup)
