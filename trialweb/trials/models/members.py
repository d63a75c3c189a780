"""Who belongs to a trial, and in which role."""

from django.db import models
from django.db.models import Q

from trialweb.accounts.models import Secret, User
from trialweb.trials.models.trials import Site, Trial
from trialweb.trials.roles import RIGHTS, Right, Role

# `Membership.is_blinded` and `.sees_arm`, as filters.
BLINDED = Q(role=Role.ADJUDICATOR) | Q(role=Role.READER, trial__central_review=True)
SEES_ARM = (Q(arm_access=True) | Q(arm_access=None, trial__central_review=False)) & ~BLINDED


class Membership(models.Model):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="memberships")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    role = models.CharField(max_length=20, choices=Role)
    site = models.ForeignKey(Site, models.PROTECT, null=True, blank=True)
    # Null leaves it to the trial: arms are hidden in a central review, and shown otherwise.
    arm_access = models.BooleanField(null=True, blank=True)

    class Meta:
        constraints = [models.UniqueConstraint("trial", "user", name="one_membership_per_user")]

    def __str__(self) -> str:
        return str(self.user)

    def has(self, right: Right) -> bool:
        if self.trial.central_review and right in (Right.READ, Right.ADJUDICATE) and not self.is_blinded:
            return False
        return right in RIGHTS[self.role]

    @property
    def is_blinded(self) -> bool:
        return self.role == Role.ADJUDICATOR or (self.role == Role.READER and self.trial.central_review)

    @property
    def is_limited(self) -> bool:
        """Such a member gets only the pages and routes that say they are fit for one."""
        return self.is_blinded or self.role == Role.SITE

    @property
    def sees_arm(self) -> bool:
        if self.is_blinded:
            return False
        return not self.trial.central_review if self.arm_access is None else self.arm_access


class Invitation(Secret):
    trial = models.ForeignKey(Trial, models.PROTECT, related_name="invitations")
    role = models.CharField(max_length=20, choices=Role)
    site = models.ForeignKey(Site, models.PROTECT, null=True, blank=True)
    arm_access = models.BooleanField(null=True, blank=True)

    def __str__(self) -> str:
        return f"invitation as {self.role}"
