"""Everything that one training needs, in plain values, so that any worker can do any part of it."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

# Text is a category. None or NaN is a missing value.
Row = dict[str, float | str | None]
Scheme = Literal["repeated-5-fold", "leave-one-out"]


class Study(BaseModel):
    """Each mapping is by patient. The folds follow from the seed, the labels and the sorted keys."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    recipe: str
    variant: str
    rows: dict[str, Row]
    # True is the positive outcome. A patient with None, or no entry, is scored but never judged.
    labels: dict[str, bool | None]
    # What to call the positive outcome and the other one, in reasons and refusals.
    classes: tuple[str, str] = ("Benefit", "No benefit")
    # Days from the landmark and whether they end in an event, for those at risk then.
    survival: dict[str, tuple[float, bool]] = {}
    # The clinical columns. Where there are others too, these alone are evaluated as a control.
    covariates: tuple[str, ...] = ()
    # With two or more sites, each is also left out in turn.
    sites: dict[str, str] = {}
    # Site or scanner. Where given, ComBat harmonises the other columns inside the folds.
    batches: dict[str, str] = {}
    # A patient's row measured again, by scanner. It is never trained on, only scored as their own row is.
    repeats: dict[str, dict[str, Row]] = {}
    scheme: Scheme = "repeated-5-fold"
    permutations: int = 0
    select_first: bool = False
    seed: int = 1
