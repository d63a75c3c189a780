from typing import Any

from django import forms
from django.db.models import QuerySet

from trialweb.audit.models import AuditEntry
from trialweb.audit.routes import Route

DAY = forms.DateInput({"type": "date"})


class AuditFilterForm(forms.Form):
    actor = forms.ChoiceField(label="Who", required=False)
    action = forms.ChoiceField(label="What", required=False)
    route = forms.ChoiceField(required=False, choices=[("", "Any"), *Route.choices])
    since = forms.DateField(label="From", required=False, widget=DAY)
    until = forms.DateField(label="To", required=False, widget=DAY)

    def __init__(self, data: Any, entries: QuerySet[AuditEntry], names_in: str) -> None:
        """Offers the people and actions that these entries have."""
        super().__init__(data)
        pairs = entries.order_by().values_list(names_in, "action").distinct()
        people = sorted({name for name, _ in pairs if name}, key=str.casefold)
        actions = sorted({action for _, action in pairs})
        fields: dict[str, Any] = self.fields
        fields["actor"].choices = [("", "Anyone"), *((name, name) for name in people)]
        fields["action"].choices = [
            ("", "Anything"),
            *((each, each[0].upper() + each[1:]) for each in actions),
        ]
