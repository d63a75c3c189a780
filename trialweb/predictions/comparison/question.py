"""What is asked of a model. The page's address and the REST tables' parameters have these names."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from analysis.errors import InputError
from analysis.patients.chronology import MAX_DAYS
from analysis.patients.outcomes import OUTCOMES
from analysis.patients.records import Covariate
from analysis.patients.subgroups import Condition
from analysis.tables.units import TIME_UNITS, to_days

UNITS = tuple(unit for unit in TIME_UNITS if unit)


class Choices(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    visit: str = Field(default="", description="The follow-up whose calls the model is set against, by name.")
    outcome: str = Field(default="", description=f"In place of the model's own: {', '.join(OUTCOMES)}.")
    stable_is_benefit: bool = Field(default=False, description="Score stable disease as predicting benefit.")
    not_progressed: bool = Field(default=False, description="Only patients without progression at the visit.")
    unseen: bool = Field(default=False, description="Only patients whom a locked model never trained on.")
    landmark_day: float | None = Field(
        default=None,
        gt=0,
        le=MAX_DAYS,
        description="For undated visits: the days from the start to the visit.",
    )
    landmark_covariate: str = Field(
        default="", description="For undated visits: the covariate that holds that time."
    )
    landmark_unit: str = Field(default="", description=f"That covariate's unit: {', '.join(UNITS)}.")


class Question(Choices):
    """An empty choice is the model's own."""

    subgroup: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, asked: Mapping[str, Any], subgroup: tuple[Condition, ...] = ()) -> Self:
        given = {name: asked[name] for name in Choices.model_fields if asked.get(name) not in (None, "")}
        try:
            question = cls(**given, subgroup=subgroup)
        except ValidationError as error:
            first = error.errors()[0]
            raise InputError(f"Check {first['loc'][0]}: {first['msg']}.") from None
        if question.outcome and question.outcome not in OUTCOMES:
            raise InputError(f"There is no outcome “{question.outcome}”. Choose from {', '.join(OUTCOMES)}.")
        if question.landmark_covariate and question.landmark_day:
            raise InputError("Give the landmark as a day or as a covariate, not as both.")
        if question.landmark_covariate and question.landmark_unit not in UNITS:
            raise InputError(f"Choose the unit of {question.landmark_covariate}: {', '.join(UNITS)}.")
        return question

    @property
    def has_landmark(self) -> bool:
        return bool(self.landmark_day or self.landmark_covariate)

    def landmark(self, covariates: Mapping[str, Covariate]) -> float | None:
        """In days, for a patient whose visits are undated. None where it is blank, or not after the start."""
        if not self.landmark_covariate:
            return self.landmark_day
        time = covariates.get(self.landmark_covariate)
        if time is None or isinstance(time, str) or time <= 0:
            return None
        # Rounded as recorded durations are, so that equal times stay equal.
        return round(float(to_days(Decimal(str(time)), self.landmark_unit)), 2)
