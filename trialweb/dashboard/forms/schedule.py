"""A trial's scan schedule, and a member's daily email."""

from typing import Any

from django import forms

from analysis.patients.chronology import MAX_DAYS
from analysis.response.timetable import LONGEST_INTERVAL_DAYS, MAX_CHANGES, SHORTEST_INTERVAL_DAYS
from trialweb.dashboard.forms.fields import reason_field
from trialweb.dashboard.forms.settings import CRITERIA_CHOICES
from trialweb.trials.models import Trial


def _interval_field(label: str, help_text: str = "") -> forms.IntegerField:
    limits: dict[str, Any] = {"min_value": SHORTEST_INTERVAL_DAYS, "max_value": LONGEST_INTERVAL_DAYS}
    return forms.IntegerField(label=label, help_text=help_text, required=False, **limits)


class ScheduleForm(forms.Form):
    headings = {
        "after_0": "Later intervals",
        "schedule_criteria": "Progression and confirmation",
        "reason": "Record the change",
    }

    scan_interval_days = _interval_field("Days between scans", "42 for every 6 weeks. Blank for no schedule.")
    scan_window_days = forms.IntegerField(label="Window, in days either side", min_value=0, max_value=90)
    schedule_criteria = forms.ChoiceField(
        label="Scan until progression by",
        choices=[("", "The criteria that define progression"), *CRITERIA_CHOICES],
        required=False,
        help_text="Immune criteria expect a confirmation scan 4 to 8 weeks after progression is first seen.",
    )
    confirms_response = forms.BooleanField(label="Expect a scan to confirm a first response", required=False)
    reason = reason_field()

    def __init__(self, trial: Trial, posted: Any) -> None:
        own = {name: getattr(trial, name) for name in self.base_fields if name != "reason"}
        super().__init__(posted, initial=own)
        order = ["scan_interval_days", "scan_window_days"]
        for number in range(MAX_CHANGES):
            after, every = f"after_{number}", f"every_{number}"
            self.fields[after] = forms.IntegerField(
                label="After the scan due this many days in",
                help_text="" if number else "336 for week 48.",
                required=False,
                min_value=1,
                max_value=MAX_DAYS,
            )
            self.fields[every] = _interval_field("Days between scans from then on")
            order += [after, every]
        for number, (day, interval) in enumerate(trial.scan_interval_changes):
            self.initial |= {f"after_{number}": day, f"every_{number}": interval}  # type: ignore[operator]
        self.order_fields(order)

    def clean(self) -> dict[str, Any]:
        values = self.cleaned_data
        pairs = [[values.pop(f"{part}_{n}", None) for part in ("after", "every")] for n in range(MAX_CHANGES)]
        if any(pair.count(None) == 1 for pair in pairs):
            raise forms.ValidationError(
                "A later interval needs both its length and the scan that it follows."
            )
        return values | {"scan_interval_changes": [pair for pair in pairs if None not in pair]}


class DailyEmailForm(forms.Form):
    address = forms.EmailField(label="Send it to", required=False, help_text="Leave it blank to get none.")
