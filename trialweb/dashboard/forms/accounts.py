"""Forms that ask for a password."""

from typing import Any

from django import forms
from django.contrib.auth.forms import AuthenticationForm, SetPasswordForm
from django.views.decorators.debug import sensitive_variables

from analysis.errors import InputError
from trialweb.accounts.lockout import check_password
from trialweb.accounts.models import User

PASSWORD_RULES = "At least 10 characters, and not a common password."


@sensitive_variables("password")
def _is_password_of(user: User, password: str) -> bool:
    try:
        return check_password(user, password)
    except InputError as error:
        raise forms.ValidationError(str(error)) from None


class SignInForm(AuthenticationForm):
    error_messages = {"invalid_login": "That username or password is wrong."}

    def clean(self) -> dict[str, Any]:
        if not self.errors:
            name = self.cleaned_data["username"]
            self.user_cache = User.objects.named(name) or User(username=name)
            if not _is_password_of(self.user_cache, self.cleaned_data["password"]):
                raise self.get_invalid_login_error()
        return self.cleaned_data


class OwnPasswordField(forms.CharField):
    """A wrong one counts towards the lock-out, or an open browser would be enough to guess it with."""

    def __init__(self, user: User, label: str = "Your password") -> None:
        widget = forms.PasswordInput({"autocomplete": "current-password"})
        super().__init__(label=label, strip=False, widget=widget)
        self.user = user

    def clean(self, value: Any) -> None:
        if not _is_password_of(self.user, super().clean(value)):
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
