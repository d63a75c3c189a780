from decimal import Decimal

import pytest

from trialweb.reads import services
from trialweb.reads.cases import signed_case
from trialweb.reads.states import visit_states
from trialweb.review import signing
from trialweb.trials.models import CURRENT, Assignment

PASSWORD = " open sesame "


class Desk:
    """One patient of a central review with one reader. Visits go by their day from treatment start."""

    def __init__(self, cast):
        self.cast, self.reader, self.trial = cast, cast.reader, cast.trial
        self.trial.central_review = True
        self.trial.save()
        self.reader.first_name, self.reader.last_name = "First", "Reader"
        self.reader.set_password(PASSWORD)
        self.reader.save()
        self.patient, self.visits, self.lesion = cast.patient(), {}, None
        Assignment.objects.create(patient=self.patient, user=self.reader, seat="first")

    def visit(self, day):
        if day not in self.visits:
            self.visits[day] = self.cast.timepoint(self.patient, day)
        return self.visits[day]

    def finding(self, day):
        return self.visit(day).measurements.filter(CURRENT, lesion__name="T1").first()

    def measure(self, day, size):
        seen = services.Observation(size_mm=Decimal(size))
        if old := self.finding(day):
            services.record_finding(self.reader, old.lesion, self.visit(day), seen, replaces=old.pk)
        else:
            self.lesion = self.cast.target(self.visit(day), seen, self.lesion).lesion

    def sheet(self, day):
        return signing.sheet_of(signing.own_case(self.reader, self.visit(day)), self.visit(day))

    def sign(self, day, **given):
        given = {"password": PASSWORD, "seen_hash": self.sheet(day).content_hash} | given
        return signing.sign_visit(self.reader, self.visit(day), **given)

    def read(self, sizes):
        for day, size in sizes.items():
            self.measure(day, size)
            self.sign(day)

    def amend(self, *days):
        for day in days:
            signing.open_amendment(self.reader, self.visit(day), reason="Measured again")

    def abandon(self, *days):
        for day in days:
            signing.abandon_amendment(self.reader, self.visit(day), reason="It was right")

    @property
    def signed(self):
        return signed_case(self.patient.reads.get(reader=self.reader))

    @property
    def states(self):
        return list(visit_states(self.signed).values())

    @property
    def calls(self):
        return [call.response for call in self.signed.review.assessment("RECIST1.1").visits]

    @property
    def outcome(self):
        found = self.signed.review.assessment("RECIST1.1")
        return found.best_response.response, found.pfs.days, found.pfs.event


@pytest.fixture
def desk(cast):
    return Desk(cast)
