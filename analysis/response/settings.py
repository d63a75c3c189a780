"""The protocol's choices in words, for forms and the command line."""

from dataclasses import dataclass, replace

from analysis.errors import InputError
from analysis.response.protocol import DEFAULT_PROTOCOL, Protocol
from analysis.response.registry import CRITERIA
from analysis.response.timetable import Timetable, WideningProtocol


@dataclass(frozen=True)
class CensoringRules:
    label: str
    new_therapy: bool
    missed_visits: bool

    def applied_to(self, protocol: Protocol, timetable: Timetable | None) -> Protocol:
        """The gap is two missed visits of the schedule, and is off where there is none."""
        gap = timetable.longest_gap(0) if timetable and self.missed_visits else None
        protocol = replace(protocol, censor_new_therapy=self.new_therapy, max_gap_days=gap)
        if gap and timetable and timetable.changes:
            return WideningProtocol(**vars(protocol), timetable=timetable)
        return protocol


CENSORING_RULES = {
    "fda": CensoringRules("New therapy and missed visits both censor, as FDA guidance suggests", True, True),
    "ema": CensoringRules("Neither censors, as the EMA prefers", False, False),
    "new-therapy": CensoringRules("Only a new therapy censors", True, False),
    "missed-visits": CensoringRules("Only missed visits censor", False, True),
}


@dataclass(frozen=True)
class Setting:
    label: str
    help: str
    choices: dict[str, str] | None = None
    """Each value with its label. None for a switch or a number."""
    criteria: tuple[str, ...] = CRITERIA


_IMMUNE = ("irRECIST", "iRECIST")

PROTOCOL_SETTINGS = {
    "origin": Setting(
        "Count time from",
        "The first day of every duration. Recorded durations are not recounted, so import them again.",
        {"treatment-start": "Treatment start", "randomisation": "Randomisation"},
    ),
    "round_percent": Setting(
        "Round percentages before testing them",
        "To one decimal place, so that −29.96% is a partial response.",
    ),
    "pr_persists": Setting(
        "Show SD after a confirmed PR as PR",
        "As the RECIST working group advises. Endpoints do not change.",
        criteria=("RECIST1.1", "mRECIST", "Choi"),
    ),
    "pd_persists": Setting(
        "Show every visit after progression as progression",
        "When off, each visit is shown on its own findings. Endpoints do not change.",
        criteria=("RECIST1.1", "iRECIST", "mRECIST", "Choi"),
    ),
    "node_relapse": Setting(
        "A target node relapses after CR",
        "When a node that had become normal is progression.",
        {"10-mm": "At 10 mm", "10-mm-and-growth": "At 10 mm, if the sum also meets the growth test"},
        ("RECIST1.1", "iRECIST", "mRECIST", "Choi"),
    ),
    "sum_pd_date": Setting(
        "Date growth of the sum by",
        "It matters when one visit's scans span days.",
        {"latest": "The latest target scan", "earliest": "The earliest target scan"},
    ),
    "min_sd_days": Setting("Days that stable disease needs", "From the start, to count as a best response."),
    "confirm_days": Setting(
        "Days that confirm a response", "Between a CR or PR and the scan that confirms it."
    ),
    "max_ne_between": Setting(
        "NE visits allowed before confirmation", "Between a response and its confirmation."
    ),
    "sd_between": Setting("Allow one SD before confirmation", "Between a PR and its confirmation."),
    "censor_new_therapy": Setting(
        "Censor at a new anticancer therapy", "PFS then ends at the last evaluable visit before it."
    ),
    "max_gap_days": Setting(
        "Longest gap before an event, in days",
        "An event later than this after the last evaluable visit is censored there. Blank for no limit.",
    ),
    "landmark_days": Setting("Landmark, in days", "When patients are labelled progression-free or not."),
    "recist_predicts_yes": Setting(
        "First calls that predict no progression",
        "For scoring the criteria as a predictor of the landmark label.",
        {"CR, PR": "CR and PR", "CR, PR, SD": "CR, PR and SD"},
    ),
    "ir_nontarget_pd": Setting(
        "Non-target progression is irPD", "When off, only the sum can show irPD.", criteria=("irRECIST",)
    ),
    "confirm_pd_days": Setting(
        "Days that confirm progression", "From the visit that first showed it.", criteria=_IMMUNE
    ),
    "open_run": Setting(
        "Progression still unconfirmed when data end",
        "No later scan has confirmed or cancelled it.",
        {"event": "Is an event", "censor": "Is censored"},
        _IMMUNE,
    ),
    "icpd_reference": Setting(
        "Measure further growth from",
        "A sum 5 mm above this confirms an iUPD.",
        {"opening": "The visit that opened the iUPD", "previous": "The previous visit"},
        ("iRECIST",),
    ),
    "mrecist_min_increase_mm": Setting(
        "Least rise for progression, in mm", "Besides 20%. Some trials use 5.", criteria=("mRECIST",)
    ),
    "choi_reference": Setting(
        "Measure growth from",
        "A sum 10% above this is progression.",
        {"nadir": "The nadir", "baseline": "The baseline"},
        ("Choi",),
    ),
    "hyper_rule": Setting(
        "Hyperprogression needs",
        "Besides irPD at the first visit.",
        {"or": "Growth twice as fast, or a rise of 50%", "and": "Growth twice as fast, and a rise of 50%"},
        ("irRECIST",),
    ),
}

_SWITCHES = {"on": True, "true": True, "yes": True, "off": False, "false": False, "no": False}


def parse_setting(name: str, text: str) -> str | int | None:
    """The value of a `Protocol` field from typed text, such as `off` or `28`."""
    if name not in PROTOCOL_SETTINGS:
        raise InputError(f"There is no setting named {name!r}. Choose from {', '.join(PROTOCOL_SETTINGS)}.")
    value: str | int | None = text.strip()
    word = text.strip().casefold()
    if isinstance(getattr(DEFAULT_PROTOCOL, name), bool):
        value = _SWITCHES.get(word, value)
    elif word in ("", "off", "none"):
        value = None
    elif word.isdecimal() and len(word) < 10:
        value = int(word)
    Protocol(**{name: value})  # type: ignore[arg-type]
    return value
