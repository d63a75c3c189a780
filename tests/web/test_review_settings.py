"""Switching a central review on and off, and who may take which part in it."""

import pytest
from django.urls import reverse

from analysis.errors import InputError
from trialweb.accounts.models import User
from trialweb.audit.models import AuditEntry
from trialweb.reads.models import Read, Signature
from trialweb.trials import services
from trialweb.trials.models import CURRENT, SEES_ARM, Assignment, Membership, Trial
from trialweb.trials.roles import DUTIES, Role


def configure(cast, **settings):
    services.change_settings(cast.manager, cast.trial, reason="Charter", **settings)


def member(cast, user):
    return Membership.objects.get(trial=cast.trial, user=user)


def assigned():
    return sorted(Assignment.objects.filter(CURRENT).values_list("patient__code", flat=True))


@pytest.fixture
def central(cast):
    """The reader holds the second seat of a patient at each of two sites."""
    configure(cast, central_review=True, readers_per_patient=2)
    for site in ("North", "South"):
        Assignment.objects.create(patient=cast.patient(site[0], site=site), user=cast.reader, seat="second")
    return cast


def test_a_trial_is_created_with_a_central_review_or_plainly(cast, client):
    client.force_login(cast.manager)
    plain = {"pfs_criteria": "RECIST1.1", "early_visit_days": 91}
    review = plain | {"central_review": "True", "readers_per_patient": 2}
    client.post(reverse("create-trial"), plain | {"name": "Plain"})
    client.post(reverse("create-trial"), review | {"name": "Double", "adjudicated": ["visit-calls"]})
    refused = client.post(reverse("create-trial"), review | {"name": "Nothing to agree on"})
    made = Trial.objects.filter(pk__gt=cast.other_trial.pk)
    assert list(made.values_list("name", "central_review", "readers_per_patient", "adjudicated")) == [
        ("Double", True, 2, ["visit-calls"]),
        ("Plain", False, 1, ["progression", "best-response"]),
    ]
    assert "Choose at least one" in refused.text


def test_the_api_changes_the_review_with_a_reason_and_refuses_unknown_choices(cast, client):
    client.force_login(cast.manager)
    url = f"/api/v1/trials/{cast.trial.pk}/settings"

    def patch(**values):
        body = {"replaces": client.get(url).json()["version"], "reason": "Charter 2"} | values
        return client.patch(url, body, "application/json")

    assert patch(adjudicated=["mood"]).status_code >= 400
    assert patch(readers_per_patient=3).status_code >= 400
    assert patch(central_review=True, readers_per_patient=2).json()["readers_per_patient"] == 2
    entry = AuditEntry.objects.get(action="settings changed")
    assert (entry.reason, entry.before["central_review"], entry.after["central_review"]) == (
        "Charter 2",
        False,
        True,
    )


@pytest.mark.parametrize(
    "change", [{"central_review": False}, {"readers_per_patient": 1}, {"adjudicated": ["visit-calls"]}]
)
def test_the_first_signature_fixes_the_review_but_not_the_other_settings(central, change):
    patient = central.trial.patients.first()
    read = Read.objects.create(patient=patient, reader=central.reader)
    Signature.objects.create(read=read, timepoint=central.timepoint(patient, -7), version=1, content={})
    with pytest.raises(InputError, match="have been signed"):
        configure(central, **change)
    configure(central, name="Renamed", central_review=True)
    assert Trial.objects.get(pk=central.trial.pk).name == "Renamed"


def test_second_readers_are_not_orphaned_and_switching_off_ends_assignments(central):
    with pytest.raises(InputError, match="Second readers are assigned"):
        configure(central, readers_per_patient=1)
    configure(central, central_review=False)
    assert assigned() == []
    with pytest.raises(InputError, match=r"seen the patients unblinded.*: reader\."):
        configure(central, central_review=True)


def test_a_review_starts_over_imported_reads_but_not_over_members_reads(cast):
    patient = cast.patient()
    services.remove_member(cast.manager, member(cast, cast.reader))
    Read.objects.create(patient=patient, imported_reader="Site")
    own = Read.objects.create(patient=patient, reader=cast.manager)
    with pytest.raises(InputError, match="already read scans unblinded"):
        configure(cast, central_review=True)
    own.delete()
    configure(cast, central_review=True)
    with pytest.raises(InputError, match="seen this trial unblinded"):
        services.add_member(cast.manager, cast.trial, cast.reader, role="reader")


@pytest.mark.parametrize("role", ["reader", "adjudicator"])
def test_nobody_is_blinded_after_seeing_the_trial(central, role):
    manager, trial, monitor = central.manager, central.trial, member(central, central.monitor)
    with pytest.raises(InputError, match="seen this trial unblinded"):
        services.change_member(manager, monitor, role=role, site=None)
    services.remove_member(manager, monitor)
    with pytest.raises(InputError, match="seen this trial unblinded"):
        services.add_member(manager, trial, central.monitor, role=role)
    with pytest.raises(InputError, match="seen this trial unblinded"):
        services.accept_invitation(central.monitor, trial, services.invite(manager, trial, role=role))
    assert services.add_member(central.outsider, central.other_trial, central.monitor, role="adjudicator")


@pytest.mark.parametrize(
    ("place", "refusal"),
    [
        ({"role": "site"}, "needs a site"),
        ({"role": "reader", "arm_access": True}, "cannot be shown the arms"),
        ({"role": "adjudicator", "arm_access": True}, "cannot be shown the arms"),
    ],
)
def test_impossible_places_are_refused(central, place, refusal):
    with pytest.raises(InputError, match=refusal):
        services.add_member(central.manager, central.trial, central.outsider, **place)
    with pytest.raises(InputError, match=refusal):
        services.invite(central.manager, central.trial, **place)


def test_an_invitation_carries_the_arm_and_a_change_that_omits_it_keeps_it(central):
    secret = services.invite(central.manager, central.trial, role="monitor", arm_access=True)
    services.accept_invitation(central.outsider, central.trial, secret)
    services.change_member(central.manager, member(central, central.outsider), role="statistician", site=None)
    assert member(central, central.outsider).sees_arm
    assert not member(central, central.manager).sees_arm


def test_a_new_site_or_role_or_leaving_ends_assignments(central):
    reader, north = member(central, central.reader), central.trial.sites.get(name="North")
    services.change_member(central.manager, reader, role="reader", site=north)
    assert assigned() == ["N"]
    services.change_member(central.manager, reader, role="adjudicator", site=None)
    assert assigned() == []
    Assignment.objects.create(patient=north.patient_set.get(), user=central.reader, seat="adjudicator")
    services.remove_member(central.manager, reader)
    assert assigned() == []
    assert AuditEntry.objects.filter(action="assignment ended").exclude(patient_id=None).count() == 3


def test_the_filter_for_the_arm_agrees_with_the_property(cast):
    user = User.objects.create_user("anyone")
    for central_review in (False, True):
        for role in Role:
            for access in (None, True, False):
                trial = Trial.objects.create(name="Any", central_review=central_review)
                Membership.objects.create(trial=trial, user=user, role=role, arm_access=access)
    assert set(Membership.objects.filter(SEES_ARM)) == {
        each for each in Membership.objects.all() if each.sees_arm
    }


def test_the_members_page_says_what_each_role_does(central, client):
    client.force_login(central.manager)
    page = client.get(reverse("members", args=[central.trial.pk])).text
    assert all(DUTIES[role] in page for role in Role)
