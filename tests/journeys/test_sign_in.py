"""Two-factor, single sign-on and the idle time-out, under the content security policy."""

import re

from playwright.sync_api import expect

from tests.server import running
from tests.web.authenticator import code_for
from tests.web.provider import CLIENT, SECRET, running_provider

PASSWORD = "a long enough phrase"


def test_a_person_secures_an_account_and_is_signed_out_when_idle(visit, tmp_path):
    with running_provider() as provider:
        oidc = {
            "ISSUER": provider.issuer,
            "CLIENT_ID": CLIENT,
            "CLIENT_SECRET": SECRET,
            "NAME": "Hospital ID",
        }
        variables = {f"TRIALWEB_OIDC_{name}": value for name, value in oidc.items()}
        with running(tmp_path, "serve", variables=variables | {"TRIALWEB_TWO_FACTOR": "required"}) as server:
            person = visit(re.search(r"\S+/accounts/first/\S+", server.output)[0])
            key = secure_a_new_account(person)
            sign_in_at_the_provider(person, key)
            work_and_then_rest(person)
            assert "Traceback" not in server.output


def secure_a_new_account(person):
    account = {"Username": "first", "Password": PASSWORD, "Password confirmation": PASSWORD}
    person.fill_in(account, "Create account")
    person.look("two-factor")
    key = person.page.locator(".secret").inner_text()
    person.fill_in({"Authenticator code": code_for(key), "Your password": PASSWORD}, "Turn on")
    person.look("recovery-codes")
    person.follow("I have saved them")
    person.follow("first")
    person.follow("Change two-factor")
    person.look("two-factor-on")
    person.follow("first")
    person.follow("Link Hospital ID")
    person.fill_in({"Your password": PASSWORD}, "Link")
    person.follow("Continue to Hospital ID")
    expect(person.page.get_by_role("cell", name="Linked", exact=True)).to_be_visible()
    person.look("account")
    return key


def sign_in_at_the_provider(person, key):
    person.fill_in({}, "Sign out")
    person.follow("Sign in with Hospital ID")
    person.look("enter-code")
    person.fill_in({"Code": code_for(key, 30)}, "Sign in")
    expect(person.page.get_by_role("button", name="Sign out")).to_be_visible()


def work_and_then_rest(person):
    page = person.page
    page.clock.install()
    page.reload()
    with page.expect_response("**/accounts/session/") as report:
        page.dispatch_event("main", "wheel")
        page.clock.fast_forward("01:00")
    assert report.value.request.method == "POST" and report.value.json()["seconds_left"] > 1700
    # A page left by someone else, as after they signed out in another tab.
    page.evaluate("document.getElementById('session').dataset.user = 0; dispatchEvent(new Event('focus'))")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    page.get_by_role("link", name="trialweb").click()
    expect(page.get_by_role("heading", name="Sign in")).to_be_hidden()
    # Only the browser's clock can be moved on, so the session is ended by other means.
    page.context.clear_cookies()
    page.clock.fast_forward("31:00")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    person.look("sign-in-with-provider")
