from typing import Any

from django import forms
from django.db.models import Q, QuerySet

from trialweb.dashboard.forms.fields import reason_field
from trialweb.review.models import Query
from trialweb.review.queries import LONGEST_TEXT
from trialweb.review.query_sight import UNFINISHED, waiting_for
from trialweb.review.replacements import candidates_for
from trialweb.scans.models import Study
from trialweb.trials.models import Membership


class QuestionForm(forms.Form):
    text = forms.CharField(label="Question", max_length=LONGEST_TEXT, widget=forms.Textarea({"rows": 5}))


class QueryFilter(forms.Form):
    state = forms.ChoiceField(
        choices=[("", "Not closed"), ("mine", "Waiting for me"), *Query.State.choices, ("all", "All")],
        required=False,
    )
    about = forms.ChoiceField(choices=[("", "Anything"), *Query.About.choices], required=False)
    patient = forms.CharField(required=False, widget=forms.SearchInput({"placeholder": "Code"}))

    def narrow(self, queries: QuerySet[Query], member: Membership) -> QuerySet[Query]:
        if not self.is_valid():
            return queries.none()
        state, about, patient = (self.cleaned_data[name] for name in ("state", "about", "patient"))
        states = {"": Q(state__in=UNFINISHED), "mine": waiting_for(member), "all": Q()}
        queries = queries.filter(states.get(state, Q(state=state)), patient__code__icontains=patient)
        return queries.filter(about=about) if about else queries


class StudyChoice(forms.ModelChoiceField):
    def label_from_instance(self, obj: Any) -> str:
        return f"{', '.join(map(str, obj.scans.all()))} (stored {obj.created_at:%d %b %Y})"


class ReplacementForm(forms.Form):
    file = forms.FileField(label="New study", required=False, help_text="A DICOM ZIP, NIfTI or NRRD file.")
    stored = StudyChoice(None, label="Or one that has already come", required=False, empty_label="Choose…")
    reason = reason_field()

    def __init__(self, old: Study, *data: Any) -> None:
        super().__init__(*data)
        self.fields["stored"].queryset = others = candidates_for(old)  # type: ignore[attr-defined]
        if not others.exists():
            del self.fields["stored"]

    def clean(self) -> None:
        if not self.errors and bool(self.cleaned_data["file"]) == bool(self.cleaned_data.get("stored")):
            raise forms.ValidationError("Choose one replacement.")
