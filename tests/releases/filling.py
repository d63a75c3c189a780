"""Two tiny simulated trials that hold every kind of stored thing, entered through the real services."""

import numpy as np
from allauth.mfa.recovery_codes.internal.auth import RecoveryCodes
from allauth.mfa.totp.internal.auth import TOTP, generate_totp_secret

from analysis.simulation.ultrasound import PHANTOM, simulate_frames
from tests.web.cast import COHORT, START, Cast, day, run_jobs, settle
from tests.web.disputing import PASSWORD, Panel
from tests.web.importing import imported
from tests.web.sonography import SCANNER, SHAPE, outlined
from trialweb.api.services import LONGEST_DAYS, create_token
from trialweb.cuts.services import request_cut
from trialweb.predictions.design import IMPORTED, Design
from trialweb.predictions.services import lock_model, request_training
from trialweb.review.queries import answer_query, raise_query
from trialweb.scans.uploads import discard_finished_uploads
from trialweb.trials.services import add_member, create_trial
from trialweb.ultrasound.services import register_phantom

RECIPES = ("auto", "lasso-signature", "forward-lda")


def fill():
    """Returns what is needed to get in again."""
    cast = Cast(simulated=True)
    cast.manager.set_password(PASSWORD)
    cast.manager.save()
    image(cast)
    import_cohort(cast)
    train(cast)
    request_cut(cast.manager, cast.trial, name="Final")
    run_jobs()
    review = CentralReview(cast)
    review.hold()
    settle()
    discard_finished_uploads()
    TOTP.activate(cast.manager, key := generate_totp_secret())
    RecoveryCodes.activate(cast.manager)
    trials = (cast.trial, review.trial)
    return {
        "username": cast.manager.username,
        "password": PASSWORD,
        "authenticator_key": key,
        "tokens": {each.pk: create_token(cast.manager, each, name="R", days=LONGEST_DAYS) for each in trials},
    }


def image(cast):
    patient = cast.patient(site="North")
    cast.drawn(patient, {-5: 24, 56: 16})
    frames = simulate_frames(PHANTOM, shape=(2, *SHAPE[1:]), scanner=SCANNER, seed=0)
    phantom = register_phantom(cast.coordinator, cast.trial, frames, scanner="Simulated", setting="Breast")
    outlined(cast, patient.timepoints.earliest("date"), phantom)
    run_jobs()


def import_cohort(cast):
    noise = np.random.default_rng(0)
    subjects, lesions = ["subject,arm,treatment_start,age"], ["subject,visit,date,lesion,role,diameter_mm"]
    features = ["subject," + ",".join(f"texture_{number}" for number in range(10))]
    for number, (size, last_day, progressed) in enumerate(COHORT):
        code = f"C{number:02}"
        subjects.append(f"{code},{'AB'[number % 2]},{START},{45 + number}")
        sizes = {-7: 40, 56: size} | ({last_day: 90 if progressed else size} if last_day > 56 else {})
        for visit, (offset, mm) in zip(("Baseline", "Early", "Late"), sizes.items(), strict=False):
            lesions.append(f"{code},{visit},{day(offset)},T1,target,{mm}")
        values = noise.normal(size=10) + np.repeat([2.5 * (last_day > 183), 0], [2, 8])
        features.append(",".join([code, *(f"{value:.3f}" for value in values)]))
    imported(cast, *map("\n".join, (subjects, lesions, features)))
    imported(cast, f"subject,treatment_start,progression_date\nD1,{START},{day(90)}")


def train(cast):
    """Several recipes, since each stores steps of its own kinds."""
    designs = [Design.of(recipe, features=IMPORTED, outcome="progression-free") for recipe in RECIPES]
    predictors = [request_training(cast.statistician, cast.trial, design) for design in designs]
    settle()
    lock_model(cast.statistician, predictors[0], predictors[0].model.pk)
    settle()


class CentralReview(Panel):
    def __init__(self, cast):
        self.manager, self.coordinator = cast.manager, cast.coordinator
        review = {"central_review": True, "readers_per_patient": 2}
        self.trial = create_trial(self.manager, name="Central review", simulated=True, **review)
        add_member(self.manager, self.trial, self.coordinator, role="coordinator")
        self.ann, self.bob = (self.signer(name, "reader") for name in ("first-reader", "second-reader"))
        self.judge = self.signer("adjudicator", "adjudicator")

    def hold(self):
        patient = self.disputed()
        self.amends(self.ann, patient, 1, 24)
        self.chooses(patient, self.bob)
        query = raise_query(self.manager, patient.timepoints.earliest("date"), text="Is this date right?")
        answer_query(self.coordinator, query, text="It agrees with the scan.")
