"""Every URL and API operation, as every kind of caller, so that a new route cannot be forgotten.

A new route needs a line in policy.py, an id in review.py for each new parameter, and a body in bodies.py.
"""

import pytest

from tests.web.access import policy
from tests.web.access.calling import Caller
from tests.web.access.policy import KNOWN_TO, is_clinical, may_use, rule_for
from tests.web.access.routes import ABOUT_THE_API, api_routes, in_other_formats, pages, patterns
from tests.web.rest.world import token_of
from trialweb.trials.models import Trial
from trialweb.trials.roles import Right

# What these give has yet to be made, so they say where to wait.
NOT_READY = {"lock-model", "download-images", "export_images"}
# With no sign-in under way, no provider and no mail server, these lead elsewhere.
NOT_READY |= {"mfa_authenticate", "to-provider", "openid_connect_callback", "single-sign-on", "change-email"}
# An export is itself recorded, and may be queued.
LEFT_BY_EXPORT = {"audit_chain", "jobs_job"}
# Each format goes through the same check of access, so these callers stand for the rest.
IN_EVERY_FORMAT = {"coordinator", "first"}


def is_turned_away(caller, route, answer):
    if caller.name == "stranger":
        return answer.status == 401 if route.is_api else answer.location.startswith("/accounts/login/")
    return answer.status in ((404,) if caller.name in policy.OUTSIDERS and not caller.token else (403, 404))


def is_served(route, answer):
    """A write may be turned down for the state of the trial, but not for who sent it."""
    if route.name in ("no_such_route", "api-root", "metrics", "reset-password", "confirm-email"):
        return answer.status == 404
    if route.method == "get" and route.name not in NOT_READY:
        return answer.status == 200
    return answer.status in (200, 201, 202, 204, 302, 400) and "login/?next" not in answer.location


def faults_in(caller, route, answer, *, central=True):
    is_allowed = may_use(caller.name, route, central=central)
    is_allowed &= not (caller.token and rule_for(route.name).scope == policy.BROWSER)
    is_as_declared = is_served(route, answer) if is_allowed else is_turned_away(caller, route, answer)
    # A page's pattern does not say which methods it takes.
    if not is_as_declared and (route.is_api or answer.status != 405):
        yield f"{'allowed' if is_allowed else 'refused'}, but {answer.status}: {answer.text[:90]!r}"
    is_read_only = route.method == "get" or (
        caller.name == "monitor" and route.name not in policy.OWN_ACCOUNT
    )
    is_download = "attachment;" in answer.text or route.name.startswith(("table_", "read_", "export_"))
    changed = answer.changed - LEFT_BY_EXPORT if is_allowed and is_download else answer.changed
    if changed and (is_read_only or not is_allowed):
        yield f"changed {sorted(changed)}"
    is_page = answer.status == 200 and "{trial_id}" in route.path and "\ntext/html" in answer.text
    if is_page and ">simulated trial<" not in answer.text:
        yield "does not say that the trial is simulated"


def is_bulk(route):
    """These are slow, and are guarded by the same call as the table of patients."""
    return route.name.startswith(("table_", "export_everything")) and route.name != "table_patients"


def pages_for(name):
    """Most pages that are for looking answer a POST as a GET, so of the staff only the monitor sends both."""
    if name not in policy.ANALYSING:
        return pages()
    return [
        each
        for each in pages()
        if each.method == "get"
        or rule_for(each.name).scope
        or each.name in policy.OWN_ACCOUNT
        or not may_use(name, each)
    ]


def check(faults):
    if faults:
        pytest.fail("\n".join(["", *faults]))


def test_every_route_is_declared_once():
    names = {"table_*" if each.name.startswith("table_") else each.name for each in pages() + api_routes()}
    assert names == policy.DECLARED.keys()
    assert sum(len(rule.names.split()) for rule in policy.RULES) == len(names)


def test_every_pattern_of_the_api_is_in_its_schema():
    served = {path for name, path, space in patterns() if space == "api" and name not in ABOUT_THE_API}
    assert served - {each.path for each in api_routes()} == {"/api/v1/trials/{trial_id}/{name}"}


@pytest.mark.parametrize("name", sorted(policy.ANYONE))
def test_a_caller_gets_what_is_declared_and_learns_nothing_else(review, name):
    formats = in_other_formats() if name in IN_EVERY_FORMAT else []
    rounds = [(Caller(review, name), pages_for(name) + api_routes() + formats)]
    if name != "superuser":
        routes = [each for each in api_routes() if not (is_bulk(each) and may_use(name, each))]
        rounds.append((Caller(review, name, review.tokens.get(name, "made-up")), routes))
    may_know, learnt, faults = {secret for secret, who in KNOWN_TO.items() if name in who}, set(), []
    for caller, routes in rounds:
        for route in routes:
            answer = caller.ask(route)
            learnt |= (shown := review.secrets_in(answer.text))
            found = [*faults_in(caller, route, answer), *(f"shows {each}" for each in shown - may_know)]
            faults += [f"{route}{' by token' if caller.token else ''}: {each}" for each in found]
    # Otherwise the search could be finding nothing anywhere.
    check(faults + [f"never shown {each}" for each in may_know - learnt])


def test_the_search_sees_into_every_format(review):
    caller = Caller(review, "statistician")
    assert "arm" in review.secrets_in(
        caller.ask(next(r for r in api_routes() if r.name == "download_cut")).text
    )
    for route in in_other_formats():
        if route.name == "table_patients":
            assert "arm" in review.secrets_in(caller.ask(route).text), str(route)


@pytest.mark.parametrize(
    ("name", "whose"),
    [
        ("first", "second"),
        ("second", "first"),
        ("first", "later"),
        ("adjudicator", "later"),
        ("site", "first"),
    ],
)
def test_another_readers_rows_and_later_scans_are_not_found(review, name, whose):
    caller, ids = Caller(review, name), review.later if whose == "later" else review.rows[whose]
    routes = [each for each in pages() + api_routes() if each.parameters & ids.keys() and may_use(name, each)]
    assert routes
    check_not_found(review, caller, routes, ids)


@pytest.mark.parametrize("name", sorted(policy.ELSEWHERE))
def test_a_patient_out_of_sight_is_not_found(review, name):
    routes = [
        each for each in pages() + api_routes() if is_clinical(each) and name in rule_for(each.name).who
    ]
    routes = [each for each in routes if each.method == "get" or each.name not in policy.SENT_BY]
    check_not_found(review, Caller(review, name), routes, {})


def test_no_record_is_reached_through_another_trial(review):
    routes = [each for each in pages() + api_routes() if "{trial_id}" in each.path]
    named = [each for each in routes if any(key.endswith("_id") for key in each.parameters - {"trial_id"})]
    named = [each for each in named if "manager" in rule_for(each.name).who or rule_for(each.name).scope]
    check_not_found(review, Caller(review, "neighbour"), named, {"trial_id": review.other_trial.pk})


def check_not_found(review, caller, routes, ids):
    faults = []
    for route in routes:
        answer = caller.ask(route, **ids)
        shown = {each for each in review.secrets_in(answer.text) if caller.name not in KNOWN_TO[each]}
        if answer.status not in (404, 405) or answer.changed or shown:
            faults.append(f"{route}: {answer.status}, changed {answer.changed}, shows {shown}")
    check(faults)


def test_a_token_needs_the_operations_own_scope_and_no_other(review):
    faults = []
    for rule in policy.RULES:
        if rule.scope in (None, policy.BROWSER) or not rule.who:
            continue
        name = next(each for each in ("manager", "first", "adjudicator") if each in rule.who)
        user = review.users[name]
        others = set(filter(user.memberships.get().has, Right)) - {rule.scope}
        own, lacking = (Caller(review, name, token_of(user, review.trial, s)) for s in ([rule.scope], others))
        for route in (each for each in api_routes() if rule_for(each.name) is rule and not is_bulk(each)):
            refused = lacking.ask(route)
            if not is_served(route, own.ask(route)) or refused.status != 403 or refused.changed:
                faults.append(f"{route} does not go by the scope {rule.scope.scope}")
    check(faults)


@pytest.mark.parametrize("name", ["manager", "coordinator", "first"])
def test_an_ordinary_trial_goes_by_roles_alone(review, name):
    Trial.objects.filter(pk=review.trial.pk).update(central_review=False)
    caller = Caller(review, name)
    # The manager has no read here, and so nothing for these two to change.
    absent = policy.SIGNING | ({"own-call", "withdraw-outline"} if name == "manager" else set())
    routes = [each for each in pages() + api_routes() if not is_bulk(each) and each.name not in absent]
    if name != "first":
        routes = [each for each in routes if may_use(name, each) != may_use(name, each, central=False)]
    check([f"{r}: {fault}" for r in routes for fault in faults_in(caller, r, caller.ask(r), central=False)])
