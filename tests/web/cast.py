"""A standing cast, and factories that fill in the dull fields."""

from contextlib import contextmanager
from dataclasses import asdict
from datetime import date, timedelta
from decimal import Decimal
from io import BytesIO

import numpy as np
import pytest
from django.db import transaction

from analysis.imaging.volume import Geometry, Region, Volume
from analysis.response import Role as LesionRole
from analysis.simulation.dicom import dicom_zip
from trialweb.accounts.models import User
from trialweb.jobs.models import Job
from trialweb.predictions.refresh import request_refreshes
from trialweb.reads.extraction import add_feature_sets
from trialweb.reads.models import CascadeResult, FeatureSet, Mask
from trialweb.reads.phases import confirm_phase
from trialweb.reads.proposals import make_proposal
from trialweb.reads.services import Observation, add_lesion, record_finding
from trialweb.scans.models import Entry, Scan, Study
from trialweb.scans.services import scans_at
from trialweb.scans.uploads import upload_study, upload_to_inbox
from trialweb.trials.patients import add_patient, add_timepoint, change_patient
from trialweb.trials.services import add_member, create_trial
from workers.runner import run_job

START = date(2024, 3, 1)
GRID = Geometry(shape=(16, 48, 64), spacing=(3.0, 1.25, 1.0))
CENTRE = GRID.to_patient([8, 24, 32])


def day(offset):
    return START + timedelta(days=offset)


def ball_volume(diameter_mm, hu=40, seed=0):
    """A dark ball in noisy liver."""
    distance = np.linalg.norm(GRID.to_patient(np.moveaxis(np.indices(GRID.shape), 0, -1)) - CENTRE, axis=-1)
    noise = np.random.default_rng(seed).normal(0, 8, GRID.shape)
    return Volume((np.where(distance <= diameter_mm / 2, hu, 120) + noise).round().astype(np.int16), GRID)


def line_across(diameter_mm):
    return [(CENTRE + np.array([side * diameter_mm / 2, 0, 0])).tolist() for side in (-1, 1)]


def run_jobs():
    """Do what workers would, until nothing is left."""
    while job := Job.objects.ready().order_by("id").first():
        run_job(job.pk)


def settle():
    run_jobs()
    request_refreshes()
    run_jobs()


def proposed_tumour(finding):
    """A proposal on the finding's line, without the cost of workers."""
    tumour = make_proposal(finding.scan, Region(np.ones((3, 9, 9), bool), (7, 20, 28)), key="tumour")
    tumour.read = finding.lesion.read
    files = {"liver_file": tumour.file, "tumour_files": [tumour.file]}
    tumour.cascade = CascadeResult.objects.get_or_create(
        scan=finding.scan, networks="Old", defaults=files | {"versions": {}}
    )[0]
    tumour.save()
    return tumour


class Cast:
    def __init__(self, *, simulated=False):
        self.manager = User.objects.create_user("manager")
        self.trial = create_trial(self.manager, name="Trial one", simulated=simulated)
        for role in ("coordinator", "reader", "statistician", "monitor"):
            setattr(self, role, User.objects.create_user(role))
            add_member(self.manager, self.trial, getattr(self, role), role=role)
        self.outsider = User.objects.create_user("outsider", is_superuser=True)
        self.other_trial = create_trial(self.outsider, name="Trial two")

    def patient(self, code="P1", **values):
        return add_patient(self.coordinator, self.trial, code=code, **{"treatment_start": START} | values)

    def correct(self, patient, **values):
        """Change these of the patient's details and keep the others."""
        kept = {"code": patient.code, "site": str(patient.site or ""), "arm": patient.arm}
        change_patient(self.coordinator, patient, reason="Site query", **kept | values)

    def member(self, name, role, site=None):
        user = User.objects.create_user(name)
        add_member(self.manager, self.trial, user, role=role, site=site and self.trial.sites.get(name=site))
        return user

    def timepoint(self, patient, offset):
        """The baseline when `offset`, in days from treatment start, is negative."""
        name = "Baseline" if offset < 0 else f"Day {offset}"
        kind = "baseline" if offset < 0 else "follow-up"
        return add_timepoint(self.coordinator, patient, name=name, kind=kind, date=day(offset))

    def study(self, timepoint, diameter_mm=24, hu=40):
        volume = ball_volume(diameter_mm, hu, seed=timepoint.pk)
        source_id = f"HOSPITAL-{timepoint.patient_id}"
        return BytesIO(dicom_zip(volume, patient_id=source_id, study_date=timepoint.date))

    def scan(self, timepoint, diameter_mm=24, hu=40, phase="portal-venous"):
        upload_study(self.coordinator, timepoint, self.study(timepoint, diameter_mm, hu))
        run_jobs()
        scan = scans_at(timepoint).get()
        if phase:
            confirm_phase(self.reader, scan, phase)
        return scan

    def entry(self, volume, source_id="H1", date=START, actor=None, **names):
        """The inbox entry of this volume, if it gets one."""
        file = BytesIO(dicom_zip(volume, patient_id=source_id, study_date=date))
        job = upload_to_inbox(actor or self.coordinator, self.trial, file, **names)
        run_jobs()
        return Entry.objects.filter(upload=job).first()

    def target(self, timepoint, seen, lesion=None, reader=None):
        """Record a liver target: a new one, or `lesion` again."""
        reader = reader or self.reader
        if lesion:
            return record_finding(reader, lesion, timepoint, seen)
        values = {"role": LesionRole.TARGET, "organ": "Liver", "nodal": False}
        return add_lesion(reader, timepoint, observation=seen, **values)

    def typed(self, patient, sizes, reader=None):
        """One target with these sizes in mm, by day."""
        lesion = None
        for offset, size in sizes.items():
            timepoint = patient.timepoints.filter(date=day(offset)).first() or self.timepoint(patient, offset)
            lesion = self.target(timepoint, Observation(size_mm=Decimal(str(size))), lesion, reader).lesion
        return lesion

    def drawn(self, patient, sizes, hu=(40, 40)):
        """One target, scanned and drawn at these diameters in mm, by day."""
        lesion = None
        for (offset, size), density in zip(sizes.items(), hu, strict=False):
            timepoint = self.timepoint(patient, offset)
            seen = Observation(scan=self.scan(timepoint, size, density), long_axis=line_across(size))
            lesion = self.target(timepoint, seen, lesion).lesion
        run_jobs()
        return lesion

    def featured(self, timepoint, size, features, lesion=None):
        """A drawn target with this volume, mean and SD, without the cost of images and workers."""
        study = Study.objects.create(timepoint=timepoint, uid=f"1.{timepoint.pk}", report={}, versions={})
        described = {"modality": "CT", "phase": "portal-venous", "grid": asdict(GRID), "acquisition": {}}
        scan = Scan.objects.create(study=study, volume_file=f"{study.pk:064}.npy", **described)
        measurement = self.target(timepoint, Observation(scan=scan, long_axis=line_across(size)), lesion)
        Job.objects.filter(kind="segment", arguments__measurement=measurement.pk).delete()
        values = dict(zip(("volume_mm3", "mean_hu", "sd_hu"), features, strict=True))
        mask = Mask.objects.create(
            diameters={},
            measurement=measurement,
            file=f"{measurement.pk:064}.npz",
            volume_mm3=features[0],
            versions={},
        )
        stored = FeatureSet(mask=mask, name="volume-density", values=values, versions={})
        add_feature_sets(timepoint.patient, [stored])
        return measurement.lesion

    def treated(self, code, early_mm=30, later=None, features=(9000, 50, 12), **values):
        """A target of 40 mm at baseline and `early_mm` on day 56, then `later` typed sizes by day."""
        patient = self.patient(code, **values)
        lesion = self.featured(self.timepoint(patient, -7), 40, (20_000, 60, 15))
        self.featured(self.timepoint(patient, 56), early_mm, features, lesion)
        for offset, size in (later or {}).items():
            self.target(self.timepoint(patient, offset), Observation(size_mm=Decimal(size)), lesion)
        return patient

    def enrol_cohort(self):
        noise = np.random.default_rng(0)
        for number, (size, last_day, progressed) in enumerate(COHORT):
            features = (20_000 * (size / 40) ** 3, noise.normal(40 + size / 2, 6), noise.normal(14, 2))
            later = {last_day: 90 if progressed else size} if last_day > 56 else {}
            self.treated(f"C{number:02}", size, later, features, site=("North", "South")[number % 2])


# The early size in mm (PR is 28 or less, PD 48 or more), then the last visit's day and whether it is PD.
COHORT = [
    *[(size, 200 + size, False) for size in (16, 20, 24, 26, 28, 31, 36, 42)],
    *[(size, 220 + size, True) for size in (22, 27, 33, 38)],
    *[(size, 90 + size, True) for size in (18, 25, 30, 35, 37, 41, 44, 46)],
    *[(size, 56, True) for size in (48, 52, 58)],
    *[(23, 112, False), (39, 130, False), (34, 56, False)],
]


@contextmanager
def trained_cast(django_db_blocker):
    """A simulated trial of the COHORT with its models trained, which a module's tests can share."""
    with django_db_blocker.unblock(), transaction.atomic(), pytest.MonkeyPatch.context() as patch:
        patch.setattr("workers.runner.close_old_connections", lambda: None)
        patch.setattr("workers.runner.PROGRESS_SECONDS", 60)
        cast = Cast(simulated=True)
        cast.enrol_cohort()
        settle()
        yield cast
        transaction.set_rollback(True)
