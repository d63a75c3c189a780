"""Forms that ask for a password."""

from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm, SetPasswordForm
from django.http import HttpRequest

from trialweb.accounts.lockout import check_password

PASSWORD_RULES = "At least 10 characters, and not a common password."


class SignInForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        if self.request and not self.errors:
            self.user_cache = check_password(self.request, **self.cleaned_data)
            if self.user_cache is None:
                raise self.get_invalid_login_error()
        return self.cleaned_data


class OwnPasswordField(forms.CharField):
    """A wrong one counts towards the lock-out, or an open browser would be enough to guess it with."""

    def __init__(self, request: HttpRequest, label: str = "Your password") -> None:
        widget = forms.PasswordInput({"autocomplete": "current-password"})
        super().__init__(label=label, strip=False, widget=widget)
        self.request = request

    def clean(self, value: Any) -> None:
        if not check_password(self.request, self.request.user.get_username(), super().clean(value)):
            raise forms.ValidationError("That is not your password.")


class NewPasswordForm(SetPasswordForm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["new_password1"].help_text = PASSWORD_RULES
        self.fields["new_password2"].help_text = ""


class ForgottenForm(forms.Form):
    username = forms.CharField(max_length=150)


class AddressForm(forms.Form):
    email = forms.EmailField(
        label="Email address", max_length=254, required=False, help_text="Leave it empty to remove yours."
    )
