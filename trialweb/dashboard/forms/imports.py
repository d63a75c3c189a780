from django import forms

from analysis.tables.fields import FIELDS
from trialweb.dashboard.forms.fields import reason_field


class FilesForm(forms.Form):
    """The files themselves are checked by the service, which the API shares."""


class MappingForm(forms.Form):
    sheet = forms.CharField(strip=False)
    layout = forms.CharField(required=False)
    field = forms.ChoiceField(choices=[(name, name) for name in FIELDS], required=False)


class ExclusionForm(forms.Form):
    which = forms.ChoiceField(choices=[("ticked", "ticked"), ("all", "all")])
    # The check whose problems the person was looking at.
    job = forms.IntegerField()
    reason = reason_field()


class RestoreForm(forms.Form):
    sheet = forms.CharField(strip=False)
    row = forms.IntegerField()


class ApplyForm(forms.Form):
    fingerprint = forms.CharField()
