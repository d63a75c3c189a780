from io import StringIO
from unittest.mock import Mock

import pytest
from django.core.management import call_command
from django.utils import timezone

from analysis.errors import InputError
from trialweb.accounts.models import FirstAccountLink, User
from trialweb.accounts.recovery import save_password
from trialweb.accounts.services import create_first_account, issue_first_account_link
from trialweb.audit.models import AuditEntry


def test_the_migrations_match_the_models():
    output = StringIO()
    call_command("makemigrations", dry_run=True, stdout=output)
    assert output.getvalue() == "No changes detected\n"


def test_the_first_account_link_works_once():
    secret = issue_first_account_link()
    assert create_first_account(secret, User(username="first")).is_superuser
    with pytest.raises(InputError, match="used or has expired"):
        create_first_account(secret, User(username="second"))
    assert issue_first_account_link() is None
    assert [user.username for user in User.objects.all()] == ["first"]


def test_a_replaced_or_expired_link_makes_no_account():
    replaced, expired = issue_first_account_link(), issue_first_account_link()
    with pytest.raises(InputError):
        create_first_account(replaced, User(username="first"))
    FirstAccountLink.objects.update(expires_at=timezone.now())
    with pytest.raises(InputError):
        create_first_account(expired, User(username="first"))
    assert not User.objects.exists()


def test_the_link_lapses_once_a_command_has_made_the_first_account():
    secret = issue_first_account_link()
    call_command("createsuperuser", username="first", email="", interactive=False)
    with pytest.raises(InputError, match="used or has expired"):
        create_first_account(secret, User(username="second"))


def test_a_command_that_cannot_be_recorded_changes_nothing(monkeypatch):
    user = User.objects.create_user("ann")
    monkeypatch.setattr("getpass.getpass", lambda prompt: "a long new password")
    monkeypatch.setattr("trialweb.audit.services.append", Mock(side_effect=OSError))
    with pytest.raises(OSError):
        call_command("changepassword", "ann")
    with pytest.raises(OSError):
        call_command("createsuperuser", username="first", email="", interactive=False)
    assert User.objects.get().password == user.password


def test_a_command_that_makes_no_account_records_none(monkeypatch):
    User.objects.create_user("first", is_superuser=True)
    call_command("createsuperuser", stdin=StringIO())
    monkeypatch.setattr("getpass.getpass", lambda prompt: "short")
    with pytest.raises(InputError, match="too short"):
        call_command("changepassword", "first")
    assert not AuditEntry.objects.exists()


def test_account_changes_are_audited_without_their_secrets():
    secret = issue_first_account_link()
    user = create_first_account(secret, User(username="first"))
    user.set_password("a long new password")
    save_password(user, "password changed", by=user)
    entries = list(AuditEntry.objects.order_by("id").values())
    assert [(each["action"], each["actor_id"]) for each in entries] == [
        ("first account link made", None),
        ("account created", user.pk),
        ("password changed", user.pk),
    ]
    assert secret not in str(entries)
    assert user.password not in str(entries)
