"""A design as the new-model page asks for it. The choices live in the address, and `Design` checks them."""

from typing import Any

from django import forms
from django.http import QueryDict

from analysis.features.changes import COMBINATIONS
from analysis.patients.outcomes import OUTCOMES
from analysis.patients.subgroups import as_text
from analysis.prediction import RECIPES
from trialweb.dashboard.wording import HARMONISING, INPUTS, SCHEMES, features_label
from trialweb.predictions.choices import feature_sources, visit_choices
from trialweb.predictions.design import (
    BASELINE,
    IMPORTED,
    MASKS,
    MOST_PERMUTATIONS,
    NO_FEATURES,
    SIZE,
    SIZE_CHANGE,
    TABLE_SOURCES,
    ULTRASOUND,
    Design,
)
from trialweb.predictions.echoes import scanners
from trialweb.reads.subgroups import GROUPS, Traits, asked_conditions
from trialweb.scans.models import Phase
from trialweb.trials.models import Trial

SINGLE = (
    "recipe",
    "variant",
    "outcome",
    "visit",
    "features",
    "scanner",
    "inputs",
    "combine",
    "masks",
    "harmonise",
    "scheme",
    "permutations",
)
PATTERNS = ("columns", "except_columns")
# Choosing another recipe sets these afresh.
FILLED_BY_RECIPE = ("variant", "visit", "features", "inputs", "phase", *PATTERNS)
NOT_FOR_FIXED_RECIPES = ("features", "inputs", "covariates", "harmonise", *PATTERNS)
SECTIONS = {
    "Method": ("recipe", "variant"),
    "Question": ("outcome", "visit"),
    "Predict from": ("features", "scanner", "inputs", "combine", *PATTERNS, "covariates"),
}
MORE = ("phase", "masks", "harmonise", "scheme", "permutations", "select_first")


def asked_choices(query: QueryDict, traits: Traits) -> dict[str, Any]:
    """The arguments of `suggested_design`."""
    query = QueryDict(query.urlencode().replace("%00", ""))
    choices: dict[str, Any] = {name: query[name] for name in SINGLE if query.get(name)}
    for name in PATTERNS:
        choices[name] = tuple(filter(None, map(str.strip, query.get(name, "").split(","))))
    choices |= {
        "phase": query.get("phase"),
        "covariates": tuple(dict.fromkeys(query.getlist("covariates"))),
        "subgroup": asked_conditions(query, traits),
        "select_first": bool(query.get("select_first")),
    }
    name = choices.get("recipe", "auto")
    if name in RECIPES and query.get("filled_for", name) != name:
        unasked = [*FILLED_BY_RECIPE, *(NOT_FOR_FIXED_RECIPES if _is_fixed(name) else ())]
        unasked += ["outcome"] if RECIPES[name].outcome else []
        return {key: value for key, value in choices.items() if key not in unasked}
    if choices.get("visit") == BASELINE:
        choices.pop("inputs", None)
    return choices


def query_for(design: Design) -> str:
    """The address's query at which the page starts from this design."""
    query = QueryDict(mutable=True)
    for name, value in design.model_dump(include={*SINGLE, "phase"}).items():
        query[name] = str(value)
    for name in PATTERNS:
        query[name] = ", ".join(getattr(design, name))
    query["select_first"] = "on" if design.select_first else ""
    query.setlist("covariates", list(design.covariates))
    for each in design.subgroup:
        for name, value in (("where", each.field), ("is", each.relation), ("value", as_text(each.value))):
            query.appendlist(name, value)
    return query.urlencode()


def _is_fixed(recipe: str) -> bool:
    return bool(RECIPES[recipe].columns) or recipe == SIZE_CHANGE


class DesignForm(forms.Form):
    """Only shown, never bound. Choices that mean nothing for the design are left off."""

    recipe = forms.ChoiceField(choices=[(name, f"{name}: {each.title}") for name, each in RECIPES.items()])
    variant = forms.ChoiceField()
    outcome = forms.ChoiceField()
    visit = forms.ChoiceField(help_text="Nothing later goes into a prediction.")
    features = forms.ChoiceField()
    scanner = forms.ChoiceField(help_text="It learns from this one alone, and is validated on any other.")
    inputs = forms.ChoiceField(choices=INPUTS)
    combine = forms.ChoiceField(label="Several lesions", choices=COMBINATIONS)
    columns = forms.CharField(
        label="Only these columns", widget=forms.TextInput({"placeholder": "All, or Mass_*, *glcm*"})
    )
    except_columns = forms.CharField(label="Except these", widget=forms.TextInput({"placeholder": "None"}))
    covariates = forms.MultipleChoiceField(
        widget=forms.CheckboxSelectMultiple,
        help_text="Choose only what was known by the visit. They are also judged alone, as a control.",
    )
    arm = forms.MultipleChoiceField(label="Only these arms", widget=forms.CheckboxSelectMultiple)
    site = forms.MultipleChoiceField(label="Only these sites", widget=forms.CheckboxSelectMultiple)
    phase = forms.ChoiceField(
        label="Contrast phase", choices=[("", "Any, if the same at both visits"), *Phase.choices]
    )
    masks = forms.ChoiceField(choices=MASKS)
    harmonise = forms.ChoiceField(label="ComBat", choices=HARMONISING)
    scheme = forms.ChoiceField(label="Validation", choices=SCHEMES)
    permutations = forms.IntegerField(
        label="Shuffles for a permutation test",
        min_value=0,
        max_value=MOST_PERMUTATIONS,
        help_text="Each one trains the model again.",
    )
    select_first = forms.BooleanField(label="Also run the select-first diagnostic")

    use_required_attribute = False

    def __init__(self, trial: Trial, traits: Traits, chosen: dict[str, Any]) -> None:
        """`chosen` has every field of a design, but need not make a valid one."""
        self.conditions = [each for each in chosen["subgroup"] if not _is_group(each)]
        groups = {
            name: [each["value"] for each in chosen["subgroup"] if _is_group(each) and each["field"] == name]
            for name in GROUPS
        }
        super().__init__(initial=chosen | groups | {name: ", ".join(chosen[name]) for name in PATTERNS})
        self.method = RECIPES[chosen["recipe"]]
        self.traits = {name: traits[name] for name in sorted(traits, key=str.casefold)}
        offered = {
            "variant": self.method.variants,
            "outcome": {name: each.title(trial.protocol) for name, each in OUTCOMES.items()},
            "visit": {chosen["visit"]: chosen["visit"]} | visit_choices(trial),
            "features": feature_sources(trial),
            "scanner": {name: name for name in (*scanners(trial), chosen["scanner"]) if name},
            "covariates": {
                name: name for name in self.traits if name != "site" or name in chosen["covariates"]
            },
            **{name: {str(each): each for each in (*traits.get(name, []), *groups[name])} for name in GROUPS},
        }
        offered["features"].setdefault(chosen["features"], features_label(trial, chosen["features"]))
        for name, options in offered.items():
            self.fields[name].choices = list(options.items())  # type: ignore[attr-defined]
        self.fields["recipe"].help_text = self.method.summary
        self.fields["variant"].disabled = len(self.method.variants) == 1
        few = [name for name in GROUPS if len(offered[name]) < 2 and not groups[name]]
        for name in (*_meaningless(chosen), *few, *([] if offered["covariates"] else ["covariates"])):
            self.fields.pop(name, None)

    @property
    def sections(self) -> dict[str, list[forms.BoundField]]:
        found = {title: self._among(names) for title, names in SECTIONS.items()}
        return {title: fields for title, fields in found.items() if fields}

    @property
    def groups(self) -> list[forms.BoundField]:
        return self._among(GROUPS)

    @property
    def more(self) -> list[forms.BoundField]:
        return self._among(MORE)

    @property
    def has_more(self) -> bool:
        return any(self.initial[name] != Design.model_fields[name].default for name in MORE)

    def _among(self, names: tuple[str, ...]) -> list[forms.BoundField]:
        return [self[name] for name in names if name in self.fields]


def _is_group(condition: dict[str, Any]) -> bool:
    return condition["field"] in GROUPS and condition["relation"] == "="


def _meaningless(chosen: dict[str, Any]) -> list[str]:
    features = chosen["features"]
    names: list[str] = []
    if _is_fixed(chosen["recipe"]):
        names += NOT_FOR_FIXED_RECIPES
    if features != ULTRASOUND:
        names += ["scanner"]
    if features in TABLE_SOURCES:
        names += ["combine", "phase", "masks"]
    if features in (IMPORTED, NO_FEATURES) or chosen["visit"] == BASELINE:
        names += ["inputs"]
    if features in (SIZE, NO_FEATURES):
        names += PATTERNS
    return names
