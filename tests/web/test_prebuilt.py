from django.db.models import Exists, OuterRef

from trialweb.trials.models import Patient, Timepoint
from trialweb.trials.prebuilt import Among


def seen_at(name):
    return Patient.objects.filter(Exists(Timepoint.objects.filter(patient=OuterRef("pk"), name=name)))


def with_a_peer_seen_at(name):
    peers = Patient.objects.filter(Among(seen_at, name), arm=OuterRef("arm")).exclude(pk=OuterRef("pk"))
    return Patient.objects.filter(Exists(peers))


def test_it_asks_about_the_right_row_however_it_is_nested_and_keeps_no_answer(cast):
    first, second, third = (cast.patient(code) for code in ("P1", "P2", "P3"))
    cast.timepoint(first, 56)
    cast.timepoint(second, 112)
    seen = Patient.objects.filter(Among(seen_at, "Day 56"))
    assert list(seen.all()) == list(Patient.objects.filter(pk__in=seen)) == [first]
    assert set(Patient.objects.filter(~Among(seen_at, "Day 56"))) == {second, third}
    assert set(Patient.objects.filter(Among(with_a_peer_seen_at, "Day 56"))) == {second, third}
    assert list(Patient.objects.filter(Among(seen_at, "Day 112"))) == [second]
    cast.timepoint(third, 56)
    assert set(seen.all()) == {first, third}
