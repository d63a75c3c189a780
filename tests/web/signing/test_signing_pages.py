from django.urls import reverse

from tests.web.signing.conftest import PASSWORD
from trialweb.reads.models import Signature


def url(desk, name, row):
    return reverse(name, args=[desk.trial.pk, row.pk])


def test_a_reader_signs_with_an_override_and_the_report_shows_it(desk, cast, client):
    desk.read({-7: 100})
    desk.measure(56, 60)
    client.force_login(desk.reader)
    page, room = (url(desk, name, desk.visit(56)) for name in ("sign-visit", "reading-room"))
    assert page in client.get(room).text
    seen = desk.sheet(56).content_hash
    assert seen in client.get(page).text
    form = {"seen": seen, "call-RECIST1.1": "SD", "reason-RECIST1.1": "Poor contrast"}
    refused = client.post(page, form | {"password": "hunter2"}).text
    assert "not your password" in refused
    assert "hunter2" not in refused
    assert "Signed and locked" in client.post(page, form | {"password": PASSWORD}, follow=True).text
    assert "Your read, locked" in client.get(room).text
    client.post(url(desk, "open-amendment", desk.visit(56)), {"reason": "Look again"})
    desk.measure(56, "47.3")
    assert "47.3" in client.get(url(desk, "patient", desk.patient)).text

    client.force_login(cast.monitor)
    for name in ("patient", "patient-report"):
        shown = client.get(url(desk, name, desk.patient)).text
        for part in ("First Reader", Signature.objects.last().content_hash, "Poor contrast", "computed: PR"):
            assert part in shown
        assert "47.3 mm" not in shown


def test_signing_and_amending_over_rest(desk, client):
    desk.measure(-7, 100)
    client.force_login(desk.reader)
    records = f"/api/v1/trials/{desk.trial.pk}/records/"
    visit = f"{records}timepoints/{desk.visit(-7).pk}/"

    def post(route, **body):
        return client.post(visit + route, body, content_type="application/json")

    seen = client.get(visit + "signing").json()["content_hash"]
    malformed = post("signatures", password=PASSWORD)
    assert (malformed.status_code, PASSWORD in malformed.text) == (422, False)
    assert post("signatures", password="wrong", seen_hash=seen).status_code == 400
    assert post("signatures", password=PASSWORD, seen_hash=seen).json()["content_hash"] == seen
    for route in ("amendment", "amendment/abandon", "amendment"):
        assert post(route, reason="Look again").status_code == 204
    post("signatures", password=PASSWORD, seen_hash=seen)
    versions = client.get(records + "signatures?history=true").json()["items"]
    assert [(each["version"], each["reason"]) for each in versions] == [(1, ""), (2, "Look again")]
