from typing import Any

from django import forms
from django.contrib.auth.forms import UserCreationForm

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.accounts.services import find_user
from trialweb.dashboard.forms.accounts import PASSWORD_RULES
from trialweb.trials.models import Membership, Trial
from trialweb.trials.roles import SCOPES, Right, Role


class AccountForm(UserCreationForm):
    class Meta:
        model = User
        fields = ["username"]
        help_texts = {"username": "Shown beside your work in the audit trail."}

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["password1"].help_text = PASSWORD_RULES
        self.fields["password2"].help_text = ""


class RoleForm(forms.Form):
    role = forms.ChoiceField(choices=Role.choices, initial=Role.READER)

    def __init__(self, trial: Trial, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["site"] = forms.ModelChoiceField(
            trial.sites.all(), required=False, empty_label="All sites"
        )
        by_default = (
            "No, as in any central review" if trial.central_review else "Yes, outside a central review"
        )
        self.fields["arm_access"] = forms.NullBooleanField(
            label="May see arms",
            required=False,
            widget=forms.Select(choices=[("", by_default), ("True", "Yes, always"), ("False", "No, never")]),
            help_text="Needed for imports, cuts and models that use the arm. Never for a blinded member.",
        )


class MemberForm(RoleForm):
    field_order = ["username"]

    username = forms.CharField(
        required=False, max_length=150, help_text="Leave empty to get an invitation link for someone new."
    )

    def clean_username(self) -> User | None:
        name = self.cleaned_data["username"]
        try:
            return find_user(name) if name else None
        except InputError as error:
            raise forms.ValidationError(str(error)) from None


class TokenForm(forms.Form):
    name = forms.CharField(label="Token name", max_length=60)
    days = forms.IntegerField(label="Days until it expires", min_value=1, max_value=365, initial=90)
    scopes = forms.TypedMultipleChoiceField(
        label="Besides looking, it may",
        coerce=SCOPES.get,
        widget=forms.CheckboxSelectMultiple,
        required=False,
    )

    def __init__(self, membership: Membership, data: Any) -> None:
        super().__init__(data, initial={"scopes": [Right.EXPORT.scope]})
        held = [
            (right.scope, f"{right.capitalize()} ({right.scope})") for right in Right if membership.has(right)
        ]
        self.fields["scopes"].choices = held  # type: ignore[attr-defined]
        if not held:
            del self.fields["scopes"]
