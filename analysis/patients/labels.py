"""The outcomes that published studies predict, in immunotherapy, liver and breast cancer."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from analysis.patients.records import PatientRecord
from analysis.response import Assessment, Category, Endpoint, VisitCall, format_percent
from analysis.response.wording import EXACT, mm, round_to, sentences

TITLES = {
    "tgk_pre": "Growth before treatment (mm a day)",
    "tgk_post": "Growth on treatment (mm a day)",
    "tgk_ratio": "Growth kinetics ratio",
    "hyperprogression": "Hyperprogression",
    "pseudoprogression": "Pseudoprogression",
    "immunotherapy_benefit": "Benefit from immunotherapy",
    "tace_refractory": "Refractory to chemoembolization",
    "modified_response_score": "Modified response score",
    "modified_responder": "Responder by modified response score",
}
REFRACTORY_BEFORE_DAYS = 98

_CONTROLLED = (Category.CR, Category.PR, Category.SD)
_NO_CALL = "There is no irRECIST call to use."


@dataclass(frozen=True, slots=True)
class Label:
    name: str
    title: str
    value: bool | int | Decimal | None
    """None when it is unknown."""
    visit: str | None
    why: str


class Burden(NamedTuple):
    visit: str
    day: int | None
    """None where the visits are undated."""
    sum_mm: Decimal


class _Rate(NamedTuple):
    """In mm a day, or the ratio of two such."""

    value: Fraction | None
    why: str


def immunotherapy_labels(
    earlier: Burden | None, baseline: Burden | None, calls: Sequence[VisitCall], hyper_rule: str
) -> list[Label]:
    """From the last burden before baseline, the baseline's, and the irRECIST calls before any new therapy."""
    first = calls[0] if calls else None
    after = None
    if first and first.sum_mm is not None and baseline:
        after = Burden(first.visit, None if baseline.day is None else first.day, first.sum_mm)
    pre = _rate(earlier, baseline, "This needs a complete sum at baseline and at an earlier scan.")
    post = _rate(baseline, after, "This needs a complete sum at baseline and at the first visit.")
    # A sum that lacks a target gives a lower bound, which can show hyperprogression but is no rate.
    least_ratio = _ratio(pre, post)
    if first and not first.complete:
        post = _Rate(None, f"Some summed lesion was not measured at {first.visit}.")
    ratio, visit = _ratio(pre, post), first.visit if first else None
    pseudo = _pseudoprogression(calls)
    return [
        _label("tgk_pre", _decimal(pre.value), earlier.visit if earlier else None, pre.why),
        _label("tgk_post", _decimal(post.value), visit, post.why),
        _label("tgk_ratio", _decimal(ratio.value), visit, ratio.why),
        _hyperprogression(first, _faster(pre, least_ratio, first), _larger(baseline, first), hyper_rule),
        pseudo,
        _benefit(first, pseudo),
    ]


def chemoembolization_label(ttp: Endpoint | None) -> Label:
    if ttp is None:
        return _label(
            "tace_refractory", None, None, "There is no time to progression, recorded or by mRECIST."
        )
    # A derived duration counts its first day too. A recorded one is taken as elapsed time.
    elapsed = ttp.days if ttp.recorded else ttp.days - 1
    source = "The recorded time to progression" if ttp.recorded else "Time to progression by mRECIST"
    early = elapsed < REFRACTORY_BEFORE_DAYS
    why = (
        f"{source} is {'' if ttp.event else 'censored at '}{elapsed:g} days, "
        f"{'under' if early else 'at least'} {REFRACTORY_BEFORE_DAYS} (14 weeks)."
    )
    return _label("tace_refractory", None if early and not ttp.event else early, ttp.visit, why)


def breast_labels(patient: PatientRecord, recist: Assessment, calls: Sequence[VisitCall]) -> list[Label]:
    score, visit, why = _modified_response(patient, patient.initial_mm or recist.baseline_sum_mm, calls)
    return [
        _label("modified_response_score", score, visit, why),
        _label("modified_responder", None if score is None else score >= 3, visit, why),
    ]


def _label(name: str, value: bool | int | Decimal | None, visit: str | None, why: str) -> Label:
    return Label(name, TITLES[name], value, visit, why)


def _decimal(value: Fraction | None) -> Decimal | None:
    return None if value is None else round_to(EXACT.divide(value.numerator, value.denominator), 4)


def _rate(first: Burden | None, second: Burden | None, lacking: str) -> _Rate:
    if first is None or second is None:
        return _Rate(None, lacking)
    if first.day is None or second.day is None or second.day <= first.day:
        return _Rate(None, f"The time from {first.visit} to {second.visit} is not known.")
    gap = second.day - first.day
    why = f"The burden went from {mm(first.sum_mm)} at {first.visit} to {mm(second.sum_mm)} at {second.visit}"
    return _Rate((Fraction(second.sum_mm) - Fraction(first.sum_mm)) / gap, f"{why}, in {gap} days.")


def _ratio(pre: _Rate, post: _Rate) -> _Rate:
    if pre.value is not None and pre.value <= 0:
        return _Rate(None, "The burden was not growing before treatment, so there is no ratio.")
    if pre.value is None or post.value is None:
        return pre if pre.value is None else post
    return _Rate(post.value / pre.value, sentences(pre.why, post.why))


def _faster(pre: _Rate, ratio: _Rate, first: VisitCall | None) -> tuple[bool | None, str]:
    if ratio.value is None:
        return None if pre.value is None or pre.value > 0 else False, ratio.why
    if ratio.value >= 2:
        return True, "Growth is at least twice as fast as before treatment."
    return (
        False if first and first.complete else None,
        "The measured growth is under twice as fast as before.",
    )


def _larger(baseline: Burden | None, first: VisitCall | None) -> tuple[bool | None, str]:
    if baseline is None or first is None or first.sum_mm is None:
        return None, "There is no burden to compare with the baseline's."
    large = Fraction(first.sum_mm) >= Fraction(baseline.sum_mm) * 3 / 2
    rise = f"{'at least' if large else 'not'} 50% above the baseline's {mm(baseline.sum_mm)}"
    return large if large or first.complete else None, f"The measured burden, {mm(first.sum_mm)}, is {rise}."


def _hyperprogression(
    first: VisitCall | None, faster: tuple[bool | None, str], larger: tuple[bool | None, str], rule: str
) -> Label:
    if first is None:
        return _label("hyperprogression", None, None, _NO_CALL)
    why = f"The first call is {first.response}."
    if first.category != Category.PD:
        return _label("hyperprogression", None if first.category == Category.NE else False, first.visit, why)
    # One true test settles "or", and one false test settles "and". Otherwise both must be known.
    tests, decisive = (faster[0], larger[0]), rule == "or"
    value = decisive if decisive in tests else None if None in tests else not decisive
    return _label("hyperprogression", value, first.visit, sentences(why, faster[1], larger[1]))


def _pseudoprogression(calls: Sequence[VisitCall]) -> Label:
    progressed = None
    for call in calls:
        if progressed and call.category in _CONTROLLED:
            why = f"The irPD at {progressed.visit} was followed by {call.response} at {call.visit}."
            return _label("pseudoprogression", True, call.visit, why)
        progressed = progressed or (call if call.category == Category.PD else None)
    if progressed:
        why = f"No irCR, irPR or irSD has followed the irPD at {progressed.visit}."
        return _label("pseudoprogression", False, progressed.visit, why)
    if all(call.category == Category.NE for call in calls):
        return _label("pseudoprogression", None, None, _NO_CALL)
    return _label("pseudoprogression", False, None, "No visit is irPD.")


def _benefit(first: VisitCall | None, pseudo: Label) -> Label:
    if first is None:
        return _label("immunotherapy_benefit", None, None, _NO_CALL)
    why = f"The first call is {first.response}."
    if first.category in _CONTROLLED:
        return _label("immunotherapy_benefit", True, first.visit, why)
    if pseudo.value:
        return _label("immunotherapy_benefit", True, pseudo.visit, f"Pseudoprogression: {pseudo.why}")
    if first.category == Category.PD:
        return _label("immunotherapy_benefit", False, first.visit, sentences(why, pseudo.why))
    return _label("immunotherapy_benefit", None, first.visit, why)


def _modified_response(
    patient: PatientRecord, baseline: Decimal | None, calls: Sequence[VisitCall]
) -> tuple[int | None, str | None, str]:
    if patient.complete_pathology:
        return 5, None, "Pathology found no invasive cancer."
    size, visit = patient.residual_mm, None
    if size is None and patient.complete_pathology is None:
        return None, None, "No pathology result is recorded."
    if size is None and calls and calls[-1].complete:
        size, visit = calls[-1].sum_mm, calls[-1].visit
    if size is None or not baseline:
        return None, None, "The score needs the tumour's size at baseline and at the end of treatment."
    fall = EXACT.divide(EXACT.multiply(100, EXACT.subtract(baseline, size)), baseline)
    score = 1 if fall <= 0 else 2 if fall < 30 else 3 if fall <= 90 else 4
    change = f"{format_percent(fall)} below" if fall > 0 else "not below"
    where = f"{visit}, the last scan," if visit else "pathology"
    return score, visit, f"The size at {where} is {mm(size)}, {change} the baseline's {mm(baseline)}."
