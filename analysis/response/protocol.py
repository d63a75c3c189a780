"""The choices that a trial's protocol makes."""

from dataclasses import dataclass
from typing import Literal, get_args, get_origin

from analysis.errors import InputError
from analysis.response.records import Subject


@dataclass(frozen=True, kw_only=True)
class Protocol:
    """Every setting is described in docs/methods/response.md. A value out of range raises InputError."""

    origin: Literal["treatment-start", "randomisation"] = "treatment-start"
    round_percent: bool = False
    pr_persists: bool = False
    pd_persists: bool = True
    node_relapse: Literal["10-mm", "10-mm-and-growth"] = "10-mm"
    sum_pd_date: Literal["latest", "earliest"] = "latest"
    min_sd_days: int = 42
    confirm_days: int = 28
    max_ne_between: int = 1
    sd_between: bool = False
    censor_new_therapy: bool = True
    max_gap_days: int | None = 126
    landmark_days: int = 183
    recist_predicts_yes: Literal["CR, PR", "CR, PR, SD"] = "CR, PR"
    ir_nontarget_pd: bool = True
    confirm_pd_days: int = 28
    open_run: Literal["event", "censor"] = "event"
    icpd_reference: Literal["opening", "previous"] = "opening"
    mrecist_min_increase_mm: int = 0
    choi_reference: Literal["nadir", "baseline"] = "nadir"
    hyper_rule: Literal["or", "and"] = "or"

    def __post_init__(self) -> None:
        for name, kind in Protocol.__annotations__.items():
            value = getattr(self, name)
            if wanted := _unmet_need(name, kind, value):
                raise InputError(f"The setting {name} must be {wanted}, not {value!r}.")

    def gap_limit(self, day: int) -> int | None:
        """The longest gap before an event, after a visit this many days into treatment."""
        return self.max_gap_days

    def origin_of(self, endpoint: str = "pfs") -> str:
        """The milestone that it counts from. A recorded time to progression is always from treatment."""
        return "treatment_start" if endpoint == "ttp" else self.origin.replace("-", "_")

    def start_of(self, subject: Subject) -> int | None:
        """The day from which durations count."""
        return subject.randomisation if self.origin == "randomisation" else subject.start


def _unmet_need(name: str, kind: object, value: object) -> str:
    if get_origin(kind) is Literal:
        return "" if value in get_args(kind) else " or ".join(map(repr, get_args(kind)))
    if kind is bool:
        return "" if isinstance(value, bool) else "true or false"
    if value is None and type(None) in get_args(kind):
        return ""
    least = 0 if name in ("min_sd_days", "max_ne_between", "mrecist_min_increase_mm") else 1
    return "" if type(value) is int and value >= least else f"a whole number, {least} or more"


DEFAULT_PROTOCOL = Protocol()
