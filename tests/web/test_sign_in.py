import re
import threading
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
import requests
from allauth.mfa.models import Authenticator
from allauth.socialaccount.models import SocialAccount
from allauth.socialaccount.providers import registry
from allauth.socialaccount.providers.openid_connect.provider import OpenIDConnectProvider
from django.contrib.sessions.models import Session
from django.core.management import CommandError, call_command
from django.test import Client
from django.urls import reverse
from django.utils import timezone

from analysis.errors import InputError
from tests.web.authenticator import code_for
from tests.web.provider import CLIENT, SECRET, running_provider
from trialweb.accounts import configuration
from trialweb.accounts.models import CacheEntry, User
from trialweb.accounts.services import create_account
from trialweb.api.services import create_token
from trialweb.audit.models import AuditEntry
from trialweb.trials.services import add_member, remove_member

PASSWORD, NEW = "a long enough password", "another long password"
NEW_TWICE = {"new_password1": NEW, "new_password2": NEW}
PAGE = {"Accept": "text/html"}


@pytest.fixture(autouse=True)
def ann(db):
    return User.objects.create_user("ann", password=PASSWORD)


@pytest.fixture
def wait(monkeypatch):
    def move_clock(minutes):
        clock = time.time
        monkeypatch.setattr(time, "time", lambda: clock() + 60 * minutes)

    return move_clock


def sign_in(name="ann", password=PASSWORD, **more):
    client = Client()
    client.answer = client.post(reverse("login"), {"username": name, "password": password, **more})
    return client


def is_in(client):
    return client.get(reverse("account")).status_code == 200


def trail():
    return list(AuditEntry.objects.order_by("id").values_list("action", flat=True))


def link_in(mail):
    return re.search(r"http\S+", mail.body)[0]


def test_five_wrong_passwords_lock_one_name_for_fifteen_minutes(wait):
    User.objects.create_user("bob", password=PASSWORD)
    for name in ("ann", "ANN", "Ann", " ann", "ann"):
        sign_in(name, "wrong")
    assert not is_in(locked := sign_in()) and "Too many wrong tries" in locked.answer.text
    assert trail() == [*["sign-in failed"] * 5, "account locked", "sign-in refused while locked"]
    assert CacheEntry.objects.exists()
    wait(14)
    assert not is_in(sign_in()) and is_in(sign_in("bob"))
    wait(2)
    assert is_in(sign_in())


def test_the_right_password_clears_the_count():
    for password in ["wrong"] * 4 + [PASSWORD] + ["wrong"] * 4:
        sign_in("ann", password)
    assert is_in(sign_in())


@pytest.mark.parametrize(("name", "typed"), [("bob", "Bob"), ("Émile", "éMILE")])
def test_letter_case_makes_no_other_name(name, typed):
    User.objects.create_user(name, password=PASSWORD)
    assert is_in(sign_in(typed)) and call_command("account", "unlock", typed) == f"{name} is unlocked."
    with pytest.raises(InputError, match="exists already"):
        create_account(User(username=typed))
    with pytest.raises(CommandError, match="already taken"):
        call_command("createsuperuser", username=typed, email="", interactive=False)


def test_mistakes_from_one_address_lock_nobody_else_and_unknown_names_lock_alike():
    answers = [sign_in(f"nobody-{number % 6}", "wrong").answer for number in range(36)]
    assert ["Too many" in each.text for each in answers] == [False] * 30 + [True] * 6
    assert is_in(sign_in())


def test_strangers_add_ten_entries_an_hour_and_hide_no_wrong_password(wait):
    for number in range(12):
        sign_in(f"nobody-{number}", "wrong")
    assert trail() == ["sign-in failed"] * 10
    for _ in range(17):
        sign_in("ann", "wrong")
    assert trail()[10:] == ["sign-in failed"] * 5 + ["account locked"] + ["sign-in refused while locked"] * 10
    wait(61)
    sign_in("nobody", "wrong")
    assert trail()[26:] == ["sign-in failed"]


def test_a_closed_account_adds_ten_entries_an_hour():
    User.objects.update(is_active=False)
    for _ in range(12):
        sign_in()
    assert trail() == ["sign-in failed"] * 10


def test_guessing_from_an_open_browser_locks_too_and_an_operator_unlocks():
    client = sign_in()
    for _ in range(5):
        client.post(reverse("change-password"), {"old_password": "wrong"} | NEW_TWICE)
    assert not is_in(sign_in())
    call_command("account", "unlock", "ann")
    assert is_in(sign_in()) and "account unlocked" in trail()


def test_signing_in_leads_only_to_this_server():
    assert sign_in(next="/trials/new/").answer.url == "/trials/new/"
    assert sign_in(next="https://elsewhere.example/").answer.url == "/"


def test_polling_is_not_activity(cast, wait):
    cast.reader.set_password(PASSWORD)
    cast.reader.save()
    client, poll = sign_in("reader"), reverse("activity", args=[cast.trial.pk])
    wait(29)
    assert client.get(poll).status_code == 200
    assert client.get(reverse("session")).json()["seconds_left"] == pytest.approx(60, abs=30)
    wait(2)
    assert client.get(poll).url.startswith("/accounts/login/")
    assert client.post(reverse("session")).json() == {"seconds_left": 0, "user": None}
    assert trail()[-1] == "signed out when idle"
    client.get(poll, follow=True)
    assert "without activity" in client.get(reverse("login"), headers=PAGE).text
    assert "without activity" not in client.get(reverse("login"), headers=PAGE).text


def test_pages_and_reported_work_keep_a_session(wait):
    client = sign_in()
    wait(29)
    assert client.get("/", headers=PAGE)["Cache-Control"] == "no-store"
    wait(29)
    client.post(reverse("session"))
    wait(29)
    assert client.get("/api/v1/trials").status_code == 200
    wait(2)
    assert client.get("/api/v1/trials").status_code == 401


def test_a_session_ends_with_its_browser_or_after_twelve_hours_however_active(settings, wait):
    settings.IDLE_SECONDS = 8 * 3600
    client = sign_in()
    assert client.cookies["sessionid"]["expires"] == ""
    wait(7 * 60)
    assert client.post(reverse("session")).json()["seconds_left"] == pytest.approx(5 * 3600, abs=60)
    wait(5 * 60)
    assert "after 12 hours" in client.get("/", follow=True).text
    assert trail()[-1] == "signed out at the session's end"


def test_signing_out_twice_leads_to_the_sign_in_page_and_signing_in_over_someone_records_their_leaving():
    User.objects.create_user("bob", password=PASSWORD)
    (client := sign_in()).post(reverse("login"), {"username": "bob", "password": PASSWORD})
    assert [client.post(reverse("logout")).url for _ in range(2)] == ["/accounts/login/"] * 2
    assert trail() == ["signed in", "signed out"] * 2


def test_expired_sessions_and_counts_are_not_kept():
    sign_in(), sign_in("mistyped")
    Session.objects.update(expire_date=timezone.now())
    CacheEntry.objects.update(expires=timezone.now())
    sign_in()
    assert (Session.objects.count(), CacheEntry.objects.count()) == (1, 0)


def test_a_closed_account_opens_nothing_until_it_is_reopened(cast, ann):
    add_member(cast.manager, cast.trial, ann, role="manager")
    token = {"Authorization": f"Bearer {create_token(ann, cast.trial, name='EDC', days=1)}"}
    _, recovery = set_up_two_factor(client := sign_in())
    waiting, reset = sign_in(), call_command("account", "reset-link", "ann")
    call_command("account", "close", "ann")
    with_code(recovery[0], waiting)
    assert trail()[-2:] == ["account closed", "sign-in failed"]
    assert "has been closed" in sign_in().get(reverse("login")).text
    assert Client().get(reset).status_code == 404
    assert Client().get("/api/v1/trials", headers=token).status_code == 401
    with pytest.raises(InputError, match="at least one manager"):
        remove_member(cast.manager, cast.trial.memberships.get(user=cast.manager))
    call_command("account", "reopen", "ann")
    assert not is_in(client) and is_in(with_code(recovery[0]))


def test_a_command_makes_a_link_that_works_once_and_ends_other_sessions(client):
    elsewhere = sign_in()
    assert "trialweb account reset-link" in client.get(reverse("forgotten-password")).text
    link = call_command("account", "reset-link", "ann")
    assert client.post(link, dict.fromkeys(NEW_TWICE, "short")).status_code == 200
    assert client.post(link, NEW_TWICE).url == "/accounts/login/"
    assert client.get(link).status_code == 404
    assert trail()[-2:] == ["password reset link made", "password reset"]
    assert [is_in(each) for each in (client, elsewhere, sign_in(), sign_in("ann", NEW))] == [0, 0, 0, 1]


@pytest.mark.parametrize("reason", ["password reset", "password changed"])
def test_a_new_password_revokes_its_owners_tokens_and_no_others(cast, ann, reason):
    add_member(cast.manager, cast.trial, ann, role="manager")
    tokens = [create_token(user, cast.trial, name="EDC", days=1) for user in (ann, ann, cast.manager)]
    client = sign_in()
    reset = call_command("account", "reset-link", "ann")
    page = reset if reason == "password reset" else reverse("change-password")
    assert "revokes your API tokens" in client.get(page).text
    client.post(page, {"old_password": PASSWORD} | NEW_TWICE)
    answers = [Client().get("/api/v1/trials", headers={"Authorization": f"Bearer {each}"}) for each in tokens]
    assert [each.status_code for each in answers] == [401, 401, 200]
    revoked = AuditEntry.objects.filter(action="token revoked", trial_id=cast.trial.pk)
    assert [(each.actor, each.reason) for each in revoked] == [(ann, reason)] * 2


def test_a_reset_link_expires(client, settings):
    link = call_command("account", "reset-link", "ann")
    settings.PASSWORD_RESET_TIMEOUT = -1
    assert client.get(link).status_code == 404


def test_the_reset_form_answers_before_it_has_looked_for_the_account(client, settings, monkeypatch):
    settings.SENDS_EMAIL = True
    meeting = threading.Barrier(2, timeout=10)
    monkeypatch.setattr(User.objects, "named", lambda name: meeting.wait() and None)
    assert client.post(reverse("forgotten-password"), {"username": "ann"}).url == "/accounts/login/"
    meeting.wait()


def test_an_address_that_is_replaced_or_removed_is_told(settings, mailoutbox):
    settings.SENDS_EMAIL = True
    User.objects.update(email="old@example.org")
    client = sign_in()
    client.post(reverse("change-email"), {"email": "new@example.org", "password": PASSWORD})
    client.post(link_in(mailoutbox[0]))
    for _ in range(2):
        client.post(reverse("change-email"), {"email": "", "password": PASSWORD})
    told = [(each.to, "ann no longer come to this address" in each.body) for each in mailoutbox[1:]]
    assert told == [(["old@example.org"], True), (["new@example.org"], True)]


@pytest.fixture
def no_thread(monkeypatch):
    """Another thread's connection could not see into the test's transaction."""

    def at_once(target, args):
        return SimpleNamespace(start=lambda: target(*args))

    monkeypatch.setattr("trialweb.accounts.recovery.Thread", at_once)
    monkeypatch.setattr("django.db.connection.close", lambda: None)


@pytest.mark.usefixtures("no_thread")
def test_reset_links_go_only_to_a_confirmed_address_and_not_without_end(client, settings, mailoutbox):
    settings.SENDS_EMAIL = True
    own = sign_in()
    for password in ("wrong", PASSWORD):
        own.post(reverse("change-email"), {"email": "ann@example.org", "password": password})
    client.post(reverse("forgotten-password"), {"username": "ann"})
    (confirmation,) = mailoutbox
    User.objects.create_user("bob", password=PASSWORD)
    assert sign_in("bob").post(link_in(confirmation)).status_code == 404
    own.post(link_in(confirmation))
    answers = {
        client.post(reverse("forgotten-password"), {"username": name}).url for name in ["x", *["ann"] * 5]
    }
    assert answers == {"/accounts/login/"}
    assert [each.to for each in mailoutbox] == [["ann@example.org"]] * 3
    for _ in range(5):
        sign_in("ann", "wrong")
    client.post(link_in(mailoutbox[-1]), NEW_TWICE)
    assert is_in(sign_in("ann", NEW))


def set_up_two_factor(client, password=PASSWORD):
    key = client.get(reverse("two-factor")).context["form"].secret
    client.code = code_for(key)
    answer = client.post(reverse("two-factor"), {"code": client.code, "password": password})
    return key, answer.context.get("codes")


def with_code(code, client=None):
    client = client or sign_in()
    client.answer = client.post(reverse("mfa_authenticate"), {"code": code})
    return client


def test_a_second_factor_is_asked_for_and_each_code_works_once():
    assert set_up_two_factor(sign_in(), "wrong")[1] is None
    key, recovery = set_up_two_factor(sign_in())
    assert key not in str(list(Authenticator.objects.values()) + list(AuditEntry.objects.values()))
    assert not is_in(waiting := sign_in(next="/trials/new/"))
    assert with_code(code := code_for(key, 30), waiting).answer.url == "/trials/new/"
    assert is_in(waiting) and not is_in(with_code(code))
    assert is_in(with_code(recovery[0])) and not is_in(with_code(recovery[0]))
    ways = [each.after["by"] for each in AuditEntry.objects.filter(action="signed in").order_by("id")]
    assert ways[1:] == [["password"], ["password", "totp"], ["password", "recovery_codes"]]


def test_setting_up_a_second_factor_spends_its_code_and_ends_the_other_sessions(settings):
    settings.TWO_FACTOR_REQUIRED = True
    User.objects.create_user("bob", password=PASSWORD)
    elsewhere, bob = sign_in(), sign_in("bob")
    set_up_two_factor(client := sign_in())
    assert is_in(client) and not is_in(elsewhere) and not is_in(with_code(client.code))
    assert bob.get("/").url == reverse("two-factor")


def test_removing_a_lost_phone_signs_it_out_and_forgets_the_wrong_codes():
    set_up_two_factor(phone := sign_in())
    for _ in range(5):
        with_code("1")
    call_command("account", "remove-two-factor", "ann")
    assert not is_in(phone) and set_up_two_factor(sign_in())[1]


def test_wrong_codes_lock_and_a_reset_neither_unlocks_nor_skips_them(client):
    key, _ = set_up_two_factor(sign_in())
    for _ in range(5):
        with_code("1")
    assert trail()[-2:] == ["two-factor code wrong", "account locked"]
    client.post(call_command("account", "reset-link", "ann"), NEW_TWICE)
    assert not is_in(with_code(code_for(key, 30), sign_in("ann", NEW)))
    call_command("account", "unlock", "ann")
    assert is_in(with_code(code_for(key, 30), sign_in("ann", NEW)))


def test_changing_the_second_factor_takes_the_password_and_a_code():
    _, old = set_up_two_factor(client := sign_in())
    new = client.post(reverse("two-factor"), {"password": PASSWORD, "code": old[0]}).context["codes"]
    for password, code in [(PASSWORD, old[1]), ("wrong", new[0]), (PASSWORD, new[0])]:
        assert Authenticator.objects.exists()
        client.post(reverse("two-factor"), {"password": password, "code": code, "off": ""})
    assert is_in(sign_in())
    assert {"two-factor turned on", "recovery codes renewed", "two-factor turned off"} <= set(trail())


def test_a_new_secret_key_is_explained_and_an_operator_removes_the_factor(settings):
    key, _ = set_up_two_factor(sign_in())
    settings.SECRET_KEY = "another"
    assert "secret key has changed" in with_code(code_for(key, 30)).answer.text
    call_command("account", "remove-two-factor", "ann")
    assert is_in(sign_in())


def test_an_installation_may_require_a_second_factor(settings):
    settings.TWO_FACTOR_REQUIRED = True
    client = sign_in()
    assert client.get("/").url == reverse("two-factor") and client.get("/api/v1/trials").status_code == 403
    set_up_two_factor(client)
    assert client.get("/").status_code == client.get("/api/v1/trials").status_code == 200


@pytest.fixture
def provider(settings):
    registry.register(OpenIDConnectProvider)
    with running_provider() as server:
        settings.OIDC_ISSUER = server.issuer
        settings.SOCIALACCOUNT_PROVIDERS = configuration.providers(server.issuer, CLIENT, SECRET)
        yield server


def through_provider(client=None, finisher=None):
    client = client or Client()
    back = requests.get(client.get(reverse("to-provider")).url, allow_redirects=False).headers["Location"]
    client = finisher or client
    client.answer = client.get(back, follow=True)
    return client


def link(name="ann", password=PASSWORD):
    (client := sign_in(name)).post(reverse("single-sign-on"), {"password": password})
    return through_provider(client)


def test_only_an_identity_that_its_owner_linked_signs_in(provider, ann):
    User.objects.update(email="ann@example.org")
    provider.claims |= {"email": "ann@example.org", "email_verified": True, "preferred_username": "ann"}
    link(password="wrong")
    assert not is_in(stranger := through_provider()) and "No account is linked" in stranger.answer.text
    assert User.objects.count() == 1
    link()
    assert is_in(through_provider()) and provider.asked["prompt"] == "login"
    assert AuditEntry.objects.latest("id").after == {"by": ["oidc"]}
    assert SocialAccount.objects.get().extra_data == {}
    User.objects.create_user("bob", password=PASSWORD)
    assert "linked to another account" in link("bob").answer.text
    call_command("account", "unlink", "ann")
    assert not is_in(through_provider())


@pytest.mark.parametrize(
    "claim", [{"aud": "other"}, {"iss": "https://other.example"}, {"exp": 1}, {"sub": "2"}]
)
def test_a_token_meant_for_something_else_is_refused(provider, claim):
    link()
    provider.claims |= claim
    assert not is_in(through_provider())


def test_the_provider_must_have_asked_within_five_minutes(provider):
    link()
    for auth_time, why in [(None, "auth_time"), ("now", "auth_time"), (time.time() - 310, "not asked")]:
        provider.claims["auth_time"] = auth_time
        assert not is_in(refused := through_provider()) and why in refused.answer.text
    provider.claims["auth_time"] = time.time() - 240
    assert is_in(through_provider())


def test_a_new_password_unlinks_the_identity(provider, client):
    link()
    client.post(call_command("account", "reset-link", "ann"), NEW_TWICE)
    assert trail()[-2:] == ["password reset", "single sign-on unlinked"]
    assert not is_in(through_provider())


def test_a_wrong_client_secret_is_logged(provider, settings, caplog):
    settings.SOCIALACCOUNT_PROVIDERS = configuration.providers(provider.issuer, CLIENT, "mistyped")
    assert "did not finish" in through_provider().answer.text and "OAuth2Error" in caplog.text


def test_the_provider_does_not_override_the_other_checks(provider, settings):
    key, _ = set_up_two_factor(link())
    provider.claims["email"] = "ann@example.org"
    assert not is_in(waiting := through_provider())
    assert not re.search(r"ann@example|id_token|opaque", str(waiting.session.items()))
    assert is_in(with_code(code_for(key, 30), waiting))
    call_command("account", "remove-two-factor", "ann")
    assert "did not finish" in through_provider(finisher=Client()).answer.text
    User.objects.update(is_active=False)
    assert "has been closed" in through_provider().answer.text
    settings.OIDC_ISSUER = "https://another-issuer.example"
    assert "No account is linked" in through_provider().answer.text


def test_a_provider_that_is_down_is_explained(provider, client, caplog):
    back = requests.get(client.get(reverse("to-provider")).url, allow_redirects=False).headers["Location"]
    provider.shutdown()
    provider.server_close()
    for address in (back, reverse("to-provider")):
        assert "no answer from" in client.get(address, follow=True).text
    assert "did not answer" in caplog.text


@pytest.mark.parametrize(
    ("check", "values"),
    [
        (configuration.idle_seconds, ["0"]),
        (configuration.idle_seconds, ["nan"]),
        (configuration.is_required, ["yes"]),
        (configuration.providers, ["http://id.example", CLIENT, SECRET]),
        (configuration.providers, ["https://id.example", CLIENT, ""]),
    ],
)
def test_bad_settings_are_refused(check, values):
    with pytest.raises(InputError, match="TRIALWEB_"):
        check(*values)


@pytest.mark.parametrize(
    "path", ["/", "/accounts/login/", "/nothing", "/api/v1/trials", "/static/trialweb/icon.svg"]
)
def test_every_response_has_a_strict_policy(client, path):
    policy = client.get(path)["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy and "unsafe" not in policy


def test_a_page_with_plots_allows_inline_styles_and_no_more(cast, client):
    client.force_login(cast.manager)
    policy = client.get(reverse("response", args=[cast.trial.pk]))["Content-Security-Policy"]
    assert [rule for rule in policy.split("; ") if "unsafe" in rule] == ["style-src 'self' 'unsafe-inline'"]


def test_no_template_has_what_the_policy_would_drop():
    inline = re.compile(r'\s(style|on[a-z]+)="|<style|<script(?![^>]*(src=|application/json))')
    templates = list((Path(__file__).parents[2] / "templates").rglob("*.html"))
    assert templates and [each.name for each in templates if inline.search(each.read_text())] == []
