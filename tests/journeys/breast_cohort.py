"""Adds a cohort to a running server's trial. Its results are written as rows, without frames or workers."""

from datetime import timedelta
from decimal import Decimal

import django
import numpy as np

PATIENTS = 24


def enrol():
    from django.db import transaction

    from analysis.response import Role
    from trialweb.reads.services import Observation, add_lesion
    from trialweb.trials.patients import add_patient, add_timepoint
    from trialweb.ultrasound.models import Spectra
    from trialweb.ultrasound.stored import standing_spectra

    noise = np.random.default_rng(0)
    drawn = list(standing_spectra().order_by("outline__recording__timepoint__date"))
    first = drawn[0].outline.read
    user, trial, start = first.reader, first.patient.trial, first.patient.timepoints.earliest("date").date
    with transaction.atomic():
        for number in range(PATIENTS):
            responds = number % 2
            known = {"treatment_start": start + timedelta(2), "complete_pathology": bool(responds)}
            residual = None if responds else Decimal(30)
            patient = add_patient(user, trial, code=f"C{number:02}", residual_mm=residual, **known)
            for is_later, like in enumerate(drawn):
                visit = like.outline.recording.timepoint
                timepoint = add_timepoint(user, patient, name=visit.name, kind=visit.kind, date=visit.date)
                if not is_later:
                    size = Observation(size_mm=Decimal(30))
                    found = add_lesion(
                        user, timepoint, role=Role.TARGET, organ="Breast", nodal=False, observation=size
                    )
                recording = copy(like.outline.recording, timepoint=timepoint)
                outline = copy(like.outline, recording=recording, read=found.lesion.read)
                # A responder changes as the drawn patient did, and any other patient not at all.
                values = (like if responds else drawn[0]).values
                noisy = {name: (value or 0) + noise.normal(0, 0.3) for name, value in values.items()}
                copy(Spectra.objects.get(pk=like.pk), outline=outline, values=noisy)


def copy(row, **changes):
    kept = {each.name: getattr(row, each.name) for each in row._meta.fields if not each.primary_key}
    return type(row).objects.create(**kept | changes)


if __name__ == "__main__":
    django.setup()
    enrol()
