from trialweb.trials.models.members import SEES_ARM, Invitation, Membership
from trialweb.trials.models.patients import Assignment, Patient, PatientQuerySet, Seat, new_date_shift
from trialweb.trials.models.records import Course, Covariates, Dated, Timepoint
from trialweb.trials.models.trials import Site, Trial, TrialQuerySet, default_adjudicated
from trialweb.trials.models.versioned import CURRENT, Versioned

__all__ = [
    "CURRENT",
    "SEES_ARM",
    "Assignment",
    "Course",
    "Covariates",
    "Dated",
    "Invitation",
    "Membership",
    "Patient",
    "PatientQuerySet",
    "Seat",
    "Site",
    "Timepoint",
    "Trial",
    "TrialQuerySet",
    "Versioned",
    "default_adjudicated",
    "new_date_shift",
]
