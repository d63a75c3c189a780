"""Whether a scan follows the trial's imaging protocol, in words that a site can act on.

A scan fails only where it cannot be measured soundly. Any other departure is a deviation.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from analysis.errors import InputError

Verdict = Literal["pass", "deviation", "fail"]

# Headers round, so that 5 mm slices can come out 5.002 mm apart.
_TOLERANCE_MM = 0.05
# MR is usually acquired with a small space between slices.
_GAP_RATIO = 1.5
_MISSING_SLICES = "was refused: slices are missing"


@dataclass(frozen=True)
class ImagingProtocol:
    thickness_mm: float = 5
    failing_thickness_mm: float = 10
    baseline_days: int = 28

    def __post_init__(self) -> None:
        if not 0 < self.thickness_mm <= self.failing_thickness_mm:
            raise InputError("The thickness that fails a scan cannot be below the one that is asked for.")


@dataclass(frozen=True)
class Technique:
    """How a volume was acquired. What its files do not say is empty or None, and is never a finding."""

    modality: str
    step_mm: float
    thickness_mm: float | None = None
    kernel: str = ""
    phase: str = ""
    contrast: bool | None = None

    @property
    def slice_mm(self) -> float:
        return self.thickness_mm or self.step_mm


class Finding(NamedTuple):
    rule: str
    text: str
    fails: bool = False


def verdict_of(findings: list[Finding]) -> Verdict:
    return "fail" if any(each.fails for each in findings) else "deviation" if findings else "pass"


def check_slices(scan: Technique, protocol: ImagingProtocol) -> Iterator[Finding]:
    wanted, worst = protocol.thickness_mm, protocol.failing_thickness_mm
    if _over(scan.slice_mm, wanted):
        fails = _over(scan.slice_mm, worst)
        limit = f"over {worst:g} mm cannot be measured" if fails else f"the protocol allows {wanted:g} mm"
        advice = f"Send a reconstruction of {wanted:g} mm or less."
        yield Finding("thickness", f"Slices are {scan.slice_mm:.3g} mm thick; {limit}. {advice}", fails)
    if scan.step_mm > _GAP_RATIO * scan.slice_mm:
        text = (
            f"Slices of {scan.slice_mm:.3g} mm lie {scan.step_mm:.3g} mm apart, leaving gaps of "
            f"{scan.step_mm - scan.slice_mm:.3g} mm. Send every slice of a contiguous reconstruction."
        )
        yield Finding("gaps", text, _over(scan.step_mm, wanted))


def missing_slices(problems: Iterable[str]) -> list[str]:
    """Those of an intake's problems that are a series refused for a gap. Each names its gap."""
    return [problem for problem in problems if _MISSING_SLICES in problem]


def check_baseline_date(day: int, protocol: ImagingProtocol) -> Iterator[Finding]:
    """`day` counts from the start of treatment, which is 0."""
    if not -protocol.baseline_days <= day <= 0:
        when = f"{_days(day)} {'after' if day > 0 else 'before'} treatment starts"
        text = f"The baseline is {when}; it is due in the {protocol.baseline_days} days before."
        yield Finding("date", f"{text} Check both dates.")


def check_follow_up_date(day: int, *, due: int, window_days: int) -> Iterator[Finding]:
    if abs(day - due) > window_days:
        text = (
            f"The scan is {_days(day - due)} {'after' if day > due else 'before'} the one due {due} days "
            f"into treatment; the window is ±{window_days} days. Check its date."
        )
        yield Finding("date", text)


def check_against_baseline(scan: Technique, baseline: list[Technique]) -> Iterator[Finding]:
    """Compare with the baseline's most similar scan of the same modality and phase."""
    if not baseline or scan.modality == "OT":
        return
    peers = [each for each in baseline if each.modality == scan.modality]
    if not peers:
        if had := sorted({each.modality for each in baseline} - {"OT"}):
            text = f"This is {scan.modality}, but the baseline is {' and '.join(had)}. Keep to one modality."
            yield Finding("modality", text)
        return
    alike = [each for each in peers if each.phase == scan.phase]
    alike = alike or [each for each in peers if not (each.phase and scan.phase)]
    if alike:
        yield from min((list(_differences(scan, each)) for each in alike), key=len)
    else:
        phases = " and ".join(sorted({each.phase for each in peers}))
        text = f"The baseline has no {scan.phase} scan, only {phases}. Use the baseline's contrast timing."
        yield Finding("contrast", text.replace("-", " "))


def _differences(scan: Technique, baseline: Technique) -> Iterator[Finding]:
    if abs(scan.slice_mm - baseline.slice_mm) > _TOLERANCE_MM:
        text = f"Slices are {scan.slice_mm:.3g} mm thick, but {baseline.slice_mm:.3g} mm at baseline."
        yield Finding("baseline thickness", f"{text} Reconstruct as at baseline.")
    if scan.kernel and baseline.kernel and scan.kernel.casefold() != baseline.kernel.casefold():
        text = f"The kernel is {scan.kernel}, but {baseline.kernel} at baseline, which changes texture."
        yield Finding("kernel", f"{text} Reconstruct as at baseline.")
    # A phase that both share says more than a contrast tag, which scanners fill in unreliably.
    same_phase = scan.phase and scan.phase == baseline.phase
    if not same_phase and {scan.contrast, baseline.contrast} == {True, False}:
        where = "here but not at baseline" if scan.contrast else "at baseline but not here"
        yield Finding("contrast", f"Contrast is recorded {where}. Check whether it was given.")


def _over(size_mm: float, limit_mm: float) -> bool:
    return size_mm > limit_mm + _TOLERANCE_MM


def _days(count: int) -> str:
    return f"{abs(count)} day{'' if abs(count) == 1 else 's'}"
