"""The comparison in one sentence, and what a reader must know beside it."""

from collections.abc import Iterator

from analysis.evaluation.contest import SIGNIFICANCE
from trialweb.predictions.comparison.entries import SIZE_CHANGE, TOO_EARLY
from trialweb.predictions.comparison.methods import MODEL, Comparison
from trialweb.predictions.design import BASELINE, ULTRASOUND
from trialweb.predictions.leaderboard import FEWEST_PER_OUTCOME
from trialweb.predictions.wording import gain_in_words, p_in_words


class Verdict:
    """`str` gives `opening`, `finding` and `figures`, which a page may set differently."""

    def __init__(self, comparison: Comparison, *, part: str = "") -> None:
        """`part` names the patients, where the source holds only some of the trial's."""
        self.comparison = comparison
        self.departures = list(_departures(comparison, part))
        contests = comparison.contests
        self.is_better = bool(contests) and all(each.won for each in contests.values())
        self.opening = self.figures = ""
        if not comparison.can_be_judged:
            self.finding = _too_few(comparison)
            return
        roc, simulated = comparison.rocs[MODEL], "simulated " if comparison.trial.simulated else ""
        predictor = comparison.predictor
        self.opening = (
            f"{'Exploratory: in' if self.departures else 'In'} {len(comparison.labels)} {simulated}patients, "
            f"model {predictor.number} ({predictor.design.recipe}) has an AUC of {roc.auc:.2f} "
            f"(95% CI {roc.auc_low:.2f} to {roc.auc_high:.2f}) and "
        )
        if contests:
            self.finding, self.figures = _finding(comparison), _figures(comparison)
        else:
            self.finding = "gets no verdict"
            self.figures = ", because this outcome is read off the same scans as the criteria's calls."

    def __str__(self) -> str:
        return self.opening + self.finding + self.figures

    @property
    def cautions(self) -> list[str]:
        return list(_cautions(self.comparison))


def _finding(comparison: Comparison) -> str:
    """A win over some criteria and not others would be a pick among several tests, so it is not claimed."""
    contests = comparison.contests
    unbeaten = [name for name, each in contests.items() if not each.won]
    if not unbeaten:
        return f"is better than {_listed(list(contests), 'and')}"
    over_size = "better than size change but " if SIZE_CHANGE in contests.keys() - unbeaten else ""
    return f"is {over_size}not shown to be better than {_listed(unbeaten, 'or')}"


def _figures(comparison: Comparison) -> str:
    """Against size change, as on the leaderboard, unless other criteria are what stands in the way."""
    contests = comparison.contests
    name = min(contests, key=lambda each: (contests[each].won, each != SIZE_CHANGE, contests[each].gain.low))
    gain, p_value = contests[name].gain, contests[name].corrected_p
    limits, chance = gain_in_words(gain), p_in_words(p_value)
    if comparison.tried > 1:
        chance += f", corrected as the best of {comparison.tried} models"
    worse = ", which favours the rival" if gain.difference < 0 and p_value < SIGNIFICANCE else ""
    return f" (AUC difference from {_listed([name], '')} {limits}{worse}; {chance})."


def _too_few(comparison: Comparison) -> str:
    if not comparison.entries and any(each.heading == TOO_EARLY for each in comparison.left_out):
        return (
            f"{comparison.predictor} reads {comparison.own_visit}, so setting it against the calls at "
            f"{comparison.visit} would be unfair to the criteria. Choose its own visit or a later one."
        )
    if not comparison.entries and comparison.left_out and comparison.predictor.design.features == ULTRASOUND:
        return (
            f"No patient has both this model's call and one by the criteria at {comparison.visit}. "
            "“Ultrasound by week” judges the model without the criteria."
        )
    sizes = zip(comparison.outcome.classes, comparison.class_sizes, strict=True)
    return (
        f"Too few patients for a verdict: {' and '.join(f'{size} “{name}”' for name, size in sizes)}, "
        f"and it takes at least {FEWEST_PER_OUTCOME} of each."
    )


def _departures(comparison: Comparison, part: str) -> Iterator[str]:
    """From the question that the model was built for. No p-value allows for trying these."""
    question = comparison.question
    if question.subgroup:
        yield f"the subgroup {', '.join(map(str, question.subgroup))}"
    if part:
        yield part
    if question.not_progressed:
        yield "only patients not yet progressed"
    if comparison.outcome is not comparison.predictor.outcome:
        yield "an outcome that the model was not trained for"
    if comparison.visit.casefold() != comparison.own_visit.casefold():
        yield "a visit other than the model's own"


def _cautions(comparison: Comparison) -> Iterator[str]:
    if comparison.is_concurrent:
        yield "The criteria define this outcome, so judge the model on survival after the visit."
    yield from _timing(comparison)
    if turned := [name for name, each in comparison.contests.items() if each.turned]:
        yield (
            f"Worse than chance here: {_listed(turned, 'and')}. Beating that would be no win, so the model "
            "is tested against the reversed ranking."
        )
    for name, count in comparison.set_aside.items() if comparison.entries else ():
        yield f"{name} is not compared: {f'only {count}' if count else 'no'} patients have it at this visit."


def _timing(comparison: Comparison) -> Iterator[str]:
    if comparison.predictor.design.visit == BASELINE and comparison.entries:
        yield "The model uses only the baseline, while its rivals have seen a follow-up scan."
    horizon = comparison.outcome.horizon(comparison.trial.protocol)
    if horizon is None:
        return
    if unplaced := sum(each.day is None for each in comparison.labelled):
        yield (
            f"For {unplaced} patients the visit has no date, so its calls may have been made after the "
            "outcome was known, which favours the criteria."
        )
    if late := sum(each.day is not None and each.day >= horizon for each in comparison.labelled):
        yield (
            f"For {late} patients the landmark is on or after day {horizon}, when the outcome is known, "
            "which favours the criteria."
        )


def _listed(names: list[str], word: str) -> str:
    *rest, last = (name.lower() if name == SIZE_CHANGE else name for name in names)
    return f"{', '.join(rest)} {word} {last}" if rest else last
