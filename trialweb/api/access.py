"""The rows of one trial that a caller may reach, and the guard against overwriting another's change."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from django.db.models import Model, QuerySet
from django.http import HttpRequest
from django.views.decorators.cache import never_cache
from ninja import Field, Router, Schema
from ninja.errors import HttpError
from pydantic import computed_field

from analysis.errors import InputError
from trialweb.api.auth import caller_of
from trialweb.api.inputs import IdInQuery
from trialweb.api.paging import Paging
from trialweb.jobs.models import JobQuerySet
from trialweb.provenance import fingerprint
from trialweb.reads.sight import Sight
from trialweb.trials.changes import worker_change
from trialweb.trials.models import CURRENT
from trialweb.trials.roles import Right

Row = TypeVar("Row", bound=Model)

TRIAL = "trials/{int:trial_id}/"
# One word after a trial is the name of an export table, so clinical records are a level down.
RECORDS = TRIAL + "records/"


def private_router(tag: str) -> Router:
    router = Router(tags=[tag])
    router.add_decorator(never_cache, mode="view")
    return router


def found(rows: QuerySet[Row], pk: int) -> Row:
    if row := rows.filter(pk=pk).first():
        return row
    raise HttpError(404, f"This trial has no such {rows.model._meta.verbose_name} that is open to you.")


def narrowed(rows: QuerySet[Row], **lookups: Any) -> QuerySet[Row]:
    """Applies the filters that were given."""
    return rows.filter(**{lookup: value for lookup, value in lookups.items() if value is not None})


class OfPatient(Paging):
    patient: IdInQuery | None = None


class WithHistory(OfPatient):
    history: bool = Field(False, description="Also those that were replaced or withdrawn.")


class Amendable(Schema):
    """A row that is changed in place, so that its id does not tell one version from the next."""

    @computed_field(description="Send it as `replaces` to amend this.")  # type: ignore[prop-decorator]
    @property
    def version(self) -> str:
        return fingerprint({name: repr(value) for name, value in vars(self).items()})[:16]

    # Computed fields are otherwise missing from the reference.
    model_config = {"json_schema_mode_override": "serialization"}


class Access:
    def __init__(
        self, request: HttpRequest, trial_id: int, right: Right | None = None, *, limited: bool = False
    ) -> None:
        self.caller = caller_of(request)
        self.membership = self.caller.membership_for(trial_id, right, limited=limited)
        self.user, self.trial = self.caller.user, self.membership.trial
        self.sight = Sight(self.membership)
        self.patients = self.sight.patients

    @property
    def jobs(self) -> JobQuerySet:
        return self.sight.jobs

    def rows(self, model: type[Row], patient: int | None = None) -> QuerySet[Row]:
        return self.sight.rows(model, patient).order_by("pk")

    def find(self, model: type[Row], pk: int) -> Row:
        return found(self.rows(model), pk)

    def versions(self, model: type[Row], query: WithHistory, **lookups: Any) -> QuerySet[Row]:
        rows = narrowed(self.rows(model, query.patient), **lookups)
        return rows if query.history else rows.filter(CURRENT)

    @contextmanager
    def amending(self, replaces: object, current: Callable[[], object]) -> Iterator[None]:
        """Holds the trial's lock from the comparison until the change is written."""
        with worker_change(self.trial):
            if current() != replaces:
                raise InputError("This has changed since you read it, so nothing was saved. Read it again.")
            yield
