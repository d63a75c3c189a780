"""The rows of a central review, written directly, for tests of who sees what."""

from trialweb.reads.models import Signature
from trialweb.trials.models import Assignment, Trial


def make_central(trial):
    Trial.objects.filter(pk=trial.pk).update(central_review=True, readers_per_patient=2)
    trial.refresh_from_db()


def assign(patient, user, seat):
    return Assignment.objects.create(patient=patient, user=user, seat=seat)


def sign(read, *timepoints):
    for timepoint in timepoints:
        Signature.objects.create(read=read, timepoint=timepoint, version=1, content={"calls": {}})
