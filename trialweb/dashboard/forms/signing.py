from typing import Any

from django import forms

from analysis.response import criteria_label, find_criteria
from trialweb.review.content import Overrides


class SigningForm(forms.Form):
    password = forms.CharField(
        label="Your password", strip=False, widget=forms.PasswordInput({"autocomplete": "off"})
    )
    seen = forms.CharField()

    def __init__(
        self, data: Any, calls: dict[str, dict[str, str]], earlier: dict[str, dict[str, str]]
    ) -> None:
        """An `earlier` version's override is offered again while the computed call is the same."""
        super().__init__(data)
        self.calls = calls
        for criteria, call in calls.items():
            label, old = criteria_label(criteria), earlier.get(criteria, call)
            start = old if old["computed"] == call["computed"] else call
            choices = [
                (each, f"{each}, as computed" if each == call["computed"] else each)
                for each in find_criteria(criteria).responses
            ]
            self.fields[f"call-{criteria}"] = forms.ChoiceField(
                label=f"Your {label} call", choices=choices, initial=start["signed"], required=False
            )
            self.fields[f"reason-{criteria}"] = forms.CharField(
                label="Reason, if it differs", max_length=500, initial=start["reason"], required=False
            )

    def rows(self) -> list[dict[str, Any]]:
        return [
            call | {"criteria": name, "fields": [self[f"call-{name}"], self[f"reason-{name}"]]}
            for name, call in self.calls.items()
        ]

    @property
    def overrides(self) -> Overrides:
        given = self.cleaned_data
        return {
            name: (given[f"call-{name}"], given[f"reason-{name}"])
            for name in self.calls
            if given[f"call-{name}"]
        }
