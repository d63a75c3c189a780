"""What each role in a trial may change. `Membership` says what a member may see."""

from enum import StrEnum

from django.db import models


class Right(StrEnum):
    MANAGE = "manage the trial's settings and members"
    ENTER = "enter patients, timepoints and scans"
    READ = "read scans"
    ADJUDICATE = "adjudicate reads"
    ASSIGN = "assign readers"
    QUERY = "raise and close queries"
    ANSWER = "answer queries"
    TRAIN = "train models"
    EXPORT = "export data"
    FREEZE = "freeze data cuts"
    RETRY = "retry jobs"

    @property
    def scope(self) -> str:
        """Its name on a token."""
        return self.name.lower()


SCOPES = {right.scope: right for right in Right}


class Role(models.TextChoices):
    MANAGER = "manager"
    COORDINATOR = "coordinator"
    SITE = "site", "Site user"
    READER = "reader"
    ADJUDICATOR = "adjudicator"
    STATISTICIAN = "statistician"
    MONITOR = "monitor"


DUTIES: dict[str, str] = {
    Role.MANAGER: "Sets up the trial and its members, and does all else but read in a central review.",
    Role.COORDINATOR: "Enters patients and scans, assigns readers, raises queries, trains and exports.",
    Role.SITE: "Enters patients and scans, and answers queries. Sees one site, and no reads or results.",
    Role.READER: "Measures scans. In a central review, signs each visit and sees only assigned patients: "
    "no arm, outcome, prediction, other read or later scan.",
    Role.ADJUDICATOR: "Chooses between two unnamed reads of an assigned patient. Always blinded.",
    Role.STATISTICIAN: "Trains models, freezes data cuts and exports.",
    Role.MONITOR: "Looks at the trial and its audit trail, and changes nothing.",
}

RIGHTS: dict[str, frozenset[Right]] = {
    Role.MANAGER: frozenset(Right),
    Role.COORDINATOR: frozenset(Right) - {Right.MANAGE, Right.READ, Right.ADJUDICATE},
    Role.SITE: frozenset({Right.ENTER, Right.ANSWER, Right.RETRY}),
    Role.READER: frozenset({Right.READ, Right.QUERY, Right.ANSWER, Right.RETRY}),
    Role.ADJUDICATOR: frozenset({Right.ADJUDICATE, Right.QUERY}),
    Role.STATISTICIAN: frozenset({Right.TRAIN, Right.EXPORT, Right.FREEZE, Right.RETRY}),
    Role.MONITOR: frozenset(),
}
