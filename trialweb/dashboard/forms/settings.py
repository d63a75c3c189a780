"""A trial's criteria and the choices that its protocol makes."""

from typing import Any

from django import forms

from analysis.patients.chronology import MAX_DAYS
from analysis.response import CENSORING_RULES, CRITERIA, Protocol, criteria_label
from analysis.response.settings import Setting
from trialweb.dashboard.forms.fields import reason_field
from trialweb.review.variables import CHOICES
from trialweb.trials.blinding import REVIEW_SETTINGS
from trialweb.trials.models import Trial, default_adjudicated
from trialweb.trials.services import PROTOCOL_CHOICES

CRITERIA_CHOICES = [(name, criteria_label(name)) for name in CRITERIA]
DEFAULTS = Protocol()
TIME_TO_EVENT, BEST_RESPONSE = "Time to event", "Best response"
GROUPS = {"origin": TIME_TO_EVENT} | dict.fromkeys(
    ("min_sd_days", "confirm_days", "max_ne_between", "sd_between"), BEST_RESPONSE
)


class TrialForm(forms.ModelForm):
    pfs_criteria = forms.ChoiceField(
        label="Criteria that define progression",
        choices=CRITERIA_CHOICES,
        help_text="They give the PFS that models learn from, and are always shown.",
    )
    central_review = forms.TypedChoiceField(
        choices=[("False", "Off"), ("True", "On")],
        coerce=lambda text: text == "True",
        required=False,
        help_text="Readers are assigned, blinded and sign each visit. Arms are hidden by default.",
    )
    readers_per_patient = forms.TypedChoiceField(
        choices=Trial._meta.get_field("readers_per_patient").choices or (),
        coerce=int,
        required=False,
        help_text="The review's settings are fixed once a visit is signed.",
    )
    adjudicated = forms.MultipleChoiceField(
        label="Two readers must agree on",
        choices=CHOICES,
        initial=default_adjudicated,
        widget=forms.CheckboxSelectMultiple,
        required=False,
        help_text="Otherwise a third person chooses between their reads.",
    )
    headings = {"central_review": "Central review"}

    class Meta:
        model = Trial
        fields = ["name", "pfs_criteria", "scan_interval_days", "early_visit_days", *REVIEW_SETTINGS]

    def clean(self) -> dict[str, Any]:
        """A choice that was not sent stays as it is, and so does what one reader has no use for."""
        values = self.cleaned_data
        for name in ("central_review", "readers_per_patient"):
            if values.get(name, "") == "":
                values[name] = getattr(self.instance, name)
        if not values.get("adjudicated") and not (
            values["central_review"] and values["readers_per_patient"] > 1
        ):
            values["adjudicated"] = self.instance.adjudicated
        return values


class SettingsForm(TrialForm):
    criteria = forms.MultipleChoiceField(
        label="Criteria to show side by side",
        choices=CRITERIA_CHOICES,
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )
    censoring_rules = forms.ChoiceField(
        choices=[(name, each.label) for name, each in CENSORING_RULES.items()]
    )
    reason = reason_field()

    class Meta(TrialForm.Meta):
        fields = [*TrialForm.Meta.fields, "criteria", "censoring_rules"]

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        groups = {
            "Central review": [*REVIEW_SETTINGS],
            TIME_TO_EVENT: ["censoring_rules", "scan_interval_days"],
        }
        for name, setting in PROTOCOL_CHOICES.items():
            self.fields[name] = _choice_field(setting, getattr(DEFAULTS, name))
            self.initial[name] = getattr(self.instance.protocol, name)
            groups.setdefault(GROUPS.get(name) or _group_by_criteria(setting), []).append(name)
        groups["Record the change"] = ["reason"]
        self.headings = {names[0]: heading for heading, names in groups.items()}
        grouped = [name for names in groups.values() for name in names]
        self.order_fields(["name", "criteria", "pfs_criteria", "early_visit_days", *grouped])

    def clean(self) -> dict[str, Any]:
        values = super().clean()
        chosen = {name: values.pop(name) for name in PROTOCOL_CHOICES if name in values}
        changed = {name: value for name, value in chosen.items() if value != getattr(DEFAULTS, name)}
        return values | {"protocol_choices": changed}


def _group_by_criteria(setting: Setting) -> str:
    if CRITERIA[0] in setting.criteria:
        return "Calls"
    return "Immunotherapy criteria" if set(setting.criteria) <= {"irRECIST", "iRECIST"} else "Other criteria"


def _choice_field(setting: Setting, default: str | int) -> forms.Field:
    only = f" ({criteria_label(setting.criteria[0])})" if len(setting.criteria) == 1 else ""
    words: dict[str, Any] = {"label": setting.label + only, "help_text": setting.help}
    if isinstance(default, bool):
        choices = [("True", "On"), ("False", "Off")]
        return forms.TypedChoiceField(choices=choices, coerce=lambda text: text == "True", **words)
    if setting.choices:
        return forms.ChoiceField(choices=setting.choices.items(), **words)
    return forms.IntegerField(min_value=0, max_value=MAX_DAYS, **words)
