"""A proposal for each volume's contrast phase, from its header. A reader confirms it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from analysis.imaging.elements import Elements

DAY_SECONDS = 86_400
ARTERIAL_UNTIL_SECONDS = 50
PORTAL_VENOUS_UNTIL_SECONDS = 120
# From the arterial scan to the portal venous one.
USUAL_PAUSE_SECONDS = (10, 75)

_IN_ORDER = ("arterial", "portal-venous", "delayed")
_PHASE_WORDS = {
    "unenhanced": r"pre(?! (op|surg|treat|tx|therap|chemo|tace|tare|sirt|rfa|abla|embol|biops|rt))"
    r"|precontrast|unenhanced|non ?con(trast)?|non enhanced|native?|plain|(no|without|w o|wo) (iv )?contrast",
    "arterial": r"art|arterial|arteriell?e?",
    "portal-venous": r"portal|venous|portovenous|pv|pvp",
    "delayed": r"delay(ed)?|equilibrium|late(?! art)",
}
_NO_AGENT = re.compile(
    r"(none|no|n/?a|no contrast|without( contrast)?|oral( contrast| only)?|water|0|-)?", re.I
)
_INTRAVENOUS = re.compile(r"\bi\.?v\b|intraven", re.I)


@dataclass(frozen=True)
class Evidence:
    """What a header says about contrast. Times are seconds after midnight."""

    contrast: bool
    named_phase: str
    time: float | None
    bolus_time: float | None

    @property
    def seconds_after_bolus(self) -> float | None:
        return seconds_between(self.bolus_time, self.time)


def read_evidence(header: Elements) -> Evidence:
    times = (
        header.text("FrameAcquisitionDateTime")[8:],
        header.text("AcquisitionTime"),
        header.text("AcquisitionDateTime")[8:],
    )
    return Evidence(
        contrast=contrast_given(header),
        named_phase=_named_phase(header.text("SeriesDescription")),
        time=_seconds(next(filter(None, times), "")),
        # De-identifiers put midnight for a time that they remove.
        bolus_time=_seconds(header.text("ContrastBolusStartTime")) or None,
    )


def contrast_given(header: Elements) -> bool:
    """Whether the header records intravenous contrast."""
    if administered := header.text("ContrastBolusAgentAdministered"):
        return administered == "YES"
    route = header.text("ContrastBolusRoute")
    if _INTRAVENOUS.search(route):
        return True
    has_agent = not _NO_AGENT.fullmatch(header.text("ContrastBolusAgent"))
    return route.lower() != "oral" and (has_agent or bool(header.number("ContrastBolusVolume")))


def seconds_between(start: float | None, end: float | None) -> float | None:
    """From one time of day to another, by the shorter way round midnight."""
    if start is None or end is None:
        return None
    return round((end - start + DAY_SECONDS / 2) % DAY_SECONDS - DAY_SECONDS / 2, 1)


def first_contrast_time(study: Sequence[Evidence]) -> float | None:
    enhanced = (scan for scan in study if scan.contrast and scan.named_phase != "unenhanced")
    times = [scan.time for scan in enhanced if scan.time is not None]
    return min(times, key=lambda time: seconds_between(times[0], time) or 0, default=None)


def propose_phase(scan: Evidence, passes: Sequence[Evidence], study: Sequence[Evidence]) -> tuple[str, str]:
    """The phase of a CT volume and the reason for it, or two empty strings.

    `passes` are the volumes of its series in the order acquired, and `study` all CT volumes; both
    include `scan`.
    """
    # A description shared by several passes cannot say which is which.
    if scan.named_phase and len(passes) == 1:
        return scan.named_phase, "series description"
    if (delay := scan.seconds_after_bolus) is not None:
        limits = (0, ARTERIAL_UNTIL_SECONDS, PORTAL_VENOUS_UNTIL_SECONDS)
        return ("unenhanced", *_IN_ORDER)[sum(delay > limit for limit in limits)], "time after the bolus"
    if not scan.contrast:
        recorded = any(other.contrast for other in study)
        return ("unenhanced", "contrast recorded only for other series") if recorded else ("", "")
    phase = _phase_by_order(scan, passes, study)
    return phase, "order of the contrast acquisitions" if phase else ""


def _phase_by_order(scan: Evidence, passes: Sequence[Evidence], study: Sequence[Evidence]) -> str:
    first = first_contrast_time(study)
    delay = seconds_between(first, scan.time)
    delays = {seconds_between(first, other.time) for other in study if other.contrast}
    if delay is None or len(delays) == 1:
        enhanced = [other for other in passes if other.contrast]
        rank = next(index for index, other in enumerate(enhanced) if other is scan)
        return _IN_ORDER[rank] if len(enhanced) in (2, 3) else ""
    shortest, longest = USUAL_PAUSE_SECONDS
    if delay < 0 or not any(other is not None and shortest <= other <= longest for other in delays):
        return ""
    return _IN_ORDER[(delay >= shortest) + (delay > longest)]


def _named_phase(description: str) -> str:
    words = re.sub(r"[^a-z]+", " ", description.lower())
    named = [phase for phase, pattern in _PHASE_WORDS.items() if re.search(rf"\b({pattern})\b", words)]
    says_both = re.search(r"\b(post|w wo|with and|with without)\b", words) and named == ["unenhanced"]
    return named[0] if len(named) == 1 and not says_both else ""


def _seconds(time: str) -> float | None:
    parts = re.match(r"(\d\d):?(\d\d):?(\d\d(\.\d+)?)?", time)
    return int(parts[1]) * 3600 + int(parts[2]) * 60 + float(parts[3] or 0) if parts else None
