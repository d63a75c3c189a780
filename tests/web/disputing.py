"""A central review with two readers and an adjudicator."""

from decimal import Decimal

from tests.web.blinded import make_central
from tests.web.cast import Cast
from trialweb.reads.services import Observation, record_finding
from trialweb.review.adjudication import adjudicate
from trialweb.review.assignments import assign
from trialweb.review.signing import open_amendment, own_case, sheet_of, sign_visit

PASSWORD = "a long enough password"
DAYS = (-7, 56, 112, 168)


class Panel(Cast):
    def __init__(self):
        super().__init__()
        make_central(self.trial)
        self.ann, self.bob, self.cy = (self.signer(name, "reader") for name in ("ann", "bob", "cy"))
        self.judge = self.signer("judge", "adjudicator")

    def signer(self, name, role):
        user = self.member(name, role)
        user.set_password(PASSWORD)
        user.save()
        return user

    def seated(self, code="P1"):
        patient = self.patient(code)
        for offset in DAYS:
            self.timepoint(patient, offset)
        for user, seat in ((self.ann, "first"), (self.bob, "second"), (self.judge, "adjudicator")):
            assign(self.coordinator, [patient], user, seat)
        return patient

    def reads(self, reader, patient, *sizes, start=0, **options):
        """Measure and sign one target at each visit from the `start`th."""
        for timepoint, size in zip(patient.timepoints.order_by("date")[start:], sizes, strict=False):
            case, found = own_case(reader, timepoint), Observation(size_mm=Decimal(size))
            if case.lesions and (old := case.finding(case.lesions[0], timepoint)):
                record_finding(reader, case.lesions[0], timepoint, found, replaces=old.pk, reason="Misplaced")
            else:
                self.target(timepoint, found, next(iter(case.lesions), None), reader)
            seen = sheet_of(own_case(reader, timepoint), timepoint).content_hash
            sign_visit(reader, timepoint, password=PASSWORD, seen_hash=seen, **options)

    def amends(self, reader, patient, visit, size):
        open_amendment(reader, patient.timepoints.order_by("date")[visit], reason="Measured again")
        self.reads(reader, patient, size, start=visit)

    def disputed(self, code="P1"):
        """Ann finds a partial response, and Bob progression."""
        patient = self.seated(code)
        self.reads(self.ann, patient, 41, 23)
        self.reads(self.bob, patient, 42, 57)
        return patient

    def chooses(self, patient, reader, **changed):
        values = {"reason": "The whole lesion is measured", "password": PASSWORD} | changed
        return adjudicate(
            self.judge, patient.adjudications.last(), patient.reads.get(reader=reader), **values
        )
