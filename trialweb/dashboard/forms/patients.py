from typing import Any

from django import forms

from analysis.patients.chronology import MAX_DAYS
from analysis.patients.records import VisitKind
from trialweb.dashboard.forms.fields import DateField, SuggestingInput, reason_field
from trialweb.trials.models import PatientQuerySet
from trialweb.trials.patients import RECORDED_ENDPOINTS


class DaysField(forms.FloatField):
    def __init__(self, label: str, help_text: str = "") -> None:
        super().__init__(label=label, help_text=help_text, required=False, min_value=0, max_value=MAX_DAYS)

    def prepare_value(self, value: Any) -> Any:
        return f"{value:.10g}" if isinstance(value, float) else value


def _either(label: str, yes: str, no: str) -> forms.NullBooleanField:
    choices = [("", "—"), ("True", yes), ("False", no)]
    return forms.NullBooleanField(label=label, required=False, widget=forms.Select(choices=choices))


class PatientForm(forms.Form):
    headings = {
        "randomisation": "Dates",
        "pfs_days": "Endpoints recorded elsewhere",
        "complete_pathology": "Pathology",
    }

    code = forms.CharField(
        label="Patient code", max_length=64, help_text="The trial's code, never a name or hospital number."
    )
    site = forms.CharField(max_length=80, required=False)
    arm = forms.CharField(max_length=80, required=False)
    randomisation = DateField()
    treatment_start = DateField()
    new_therapy = DateField(label="New anticancer therapy")
    recurrence = DateField()
    withdrawal = DateField(help_text="No scan is expected after it.")
    death = DateField(label="Date of death")
    last_alive = DateField(label="Last known alive")
    pfs_days = DaysField("Recorded PFS, in days", "End − start + 1. Each replaces the derived endpoint.")
    pfs_event = _either("Recorded PFS ended in", "Progression or death", "Censoring")
    ttp_days = DaysField("Recorded time to progression, in days", "From the treatment start.")
    ttp_event = _either("Recorded time to progression ended in", "Progression", "Censoring")
    os_days = DaysField("Recorded overall survival, in days")
    os_event = _either("Recorded overall survival ended in", "Death", "Censoring")
    rfs_days = DaysField("Recorded recurrence-free survival, in days")
    rfs_event = _either("Recorded recurrence-free survival ended in", "Recurrence or death", "Censoring")
    complete_pathology = _either("Pathology found", "No invasive cancer", "Invasive cancer")
    initial_mm = forms.DecimalField(
        label="Size before treatment, in mm",
        help_text="For the modified response score. If blank, the read's baseline sum is used.",
        required=False,
        min_value=0,
        max_digits=12,
        decimal_places=6,
    )
    residual_mm = forms.DecimalField(
        label="Size at pathology, in mm", required=False, min_value=0, max_digits=12, decimal_places=6
    )

    def __init__(
        self, others: PatientQuerySet, *args: Any, with_arm: bool, with_endpoints: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(*args, **kwargs)
        for name, column in (("site", "site__name"), ("arm", "arm")):
            in_use = others.order_by(column).values_list(column, flat=True).distinct()
            self.fields[name].widget = SuggestingInput(filter(None, in_use))
        if not with_arm:
            del self.fields["arm"]
            self.initial.pop("arm", None)
        for name in () if with_endpoints else RECORDED_ENDPOINTS:
            del self.fields[name]
            self.initial.pop(name, None)


class PatientChangeForm(PatientForm):
    reason = reason_field()


class TimepointFields(forms.Form):
    name = forms.CharField(max_length=60, help_text="Such as Baseline or Week 8.")
    date = DateField(label="Date of the scan", help_text="The true date, whatever the DICOM files say.")
    study_day = forms.IntegerField(
        label="Or its study day",
        required=False,
        min_value=-MAX_DAYS,
        max_value=MAX_DAYS,
        help_text="For trials without dates. Treatment starts on day 1.",
    )


class TimepointForm(TimepointFields):
    kind = forms.ChoiceField(
        choices=[(kind.value, kind.capitalize()) for kind in VisitKind],
        help_text="The baseline is the last scan before treatment. An earlier one shows growth before it.",
    )


class TimepointChangeForm(TimepointFields):
    reason = reason_field()


class UploadForm(forms.Form):
    file = forms.FileField(
        error_messages={
            "required": "Choose a ZIP, NIfTI or NRRD file.",
            "empty": "The file is empty, not a ZIP.",
        }
    )
