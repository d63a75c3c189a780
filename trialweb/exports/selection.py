"""Whose data a table is made from, and with which options."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import Self, TypeVar

from django.db.models import QuerySet
from msgspec import Struct
from pydantic import BaseModel, ConfigDict

from analysis.patients.subgroups import Condition
from trialweb.accounts.models import User
from trialweb.predictions.models import Predictor
from trialweb.predictions.visibility import visible_predictors
from trialweb.reads.digests import Digest, Dossier, Live, Source
from trialweb.reads.listing import LINES
from trialweb.reads.subgroups import failing
from trialweb.trials.changes import membership_of
from trialweb.trials.models import SEES_ARM, Patient, Trial


class Options(BaseModel):
    """Subclass it for a table's own query parameters. A field's description goes into the API reference."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


Chosen = TypeVar("Chosen", bound=Options)


class Member(Struct, array_like=True, gc=False):
    """A patient as the source has them."""

    code: str
    timepoint_ids: list[int]


def _member(dossier: Dossier) -> Member:
    return Member(dossier.case.record.code, [each.pk for each in dossier.case.timepoints])


MEMBERS = Digest("members", Member, _member)


@dataclass(frozen=True)
class Selection:
    source: Source
    # Decides which models are shown. With None, all of them are.
    user: User | None = None
    options: Options = field(default_factory=Options)
    # That at which the source's records end, for the tables that also read the database.
    cutoff: date | None = None

    @classmethod
    def live(cls, user: User, trial: Trial) -> Self:
        """What the user may see of the trial today."""
        trial = trial.as_seen(with_arms=trial.memberships.filter(SEES_ARM, user=user).exists())
        return cls(Live(trial, Patient.objects.visible_to(user).filter(trial=trial)), user)

    @property
    def trial(self) -> Trial:
        return self.source.trial

    def chosen(self, kind: type[Chosen]) -> Chosen:
        """The table's options: those of the request, or else the defaults."""
        return self.options if isinstance(self.options, kind) else kind()

    def choosing(self, options: Options) -> Self:
        return replace(self, options=options)

    def among(self, conditions: Sequence[Condition] = (), codes: Collection[str] = ()) -> Self:
        """The patients who meet the conditions and, if any codes are given, have one of them."""
        if not conditions and not codes:
            return self
        if not isinstance(self.source, Live):
            raise TypeError("Only today's data can be narrowed; a cut's tables are whole.")
        outside = failing(self.source, conditions)
        ids = [
            key
            for key, member in self.members.items()
            if key not in outside and (not codes or member.code in codes)
        ]
        return replace(self, source=Live(self.trial, Patient.objects.filter(pk__in=ids)))

    @cached_property
    def members(self) -> dict[int, Member]:
        """By patient id, in the order of their codes."""
        return self.source.digests(MEMBERS)

    @cached_property
    def in_adjudication(self) -> int:
        return sum(line.in_adjudication for line in self.source.digests(LINES).values())

    @property
    def patients(self) -> QuerySet[Patient]:
        if isinstance(self.source, Live):
            return self.source.patients.filter(trial=self.trial)
        return Patient.objects.filter(pk__in=self.members)

    def has_timepoint(self, patient_id: int, timepoint_id: int | None) -> bool:
        """Whether a database row of that patient and timepoint (or of none) belongs in a table."""
        member = self.members.get(patient_id)
        return member is not None and (timepoint_id is None or timepoint_id in member.timepoint_ids)

    @cached_property
    def predictors(self) -> list[Predictor]:
        if self.user is None:
            return list(self.trial.predictors.in_use())
        return visible_predictors(membership_of(self.user, self.trial.pk))
