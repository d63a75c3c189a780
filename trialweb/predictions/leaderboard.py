"""Models that answer one question, ranked, and each set against size change."""

from collections import defaultdict
from dataclasses import dataclass, replace

from django.db.models import QuerySet

from analysis.evaluation.contest import SIGNIFICANCE, contest
from analysis.evaluation.roc import AucDifference
from trialweb.predictions.design import BASELINE, FIRST, SIZE_CHANGE
from trialweb.predictions.models import Prediction, Predictor, TrainedModel
from trialweb.predictions.wording import gain_in_words, p_in_words
from trialweb.trials.models import CURRENT, Trial

# With fewer patients in either outcome group, an AUC says nothing.
FEWEST_PER_OUTCOME = 3

# By patient id: the label and the out-of-fold score.
Scores = dict[int, tuple[bool, float]]


@dataclass(frozen=True)
class Standing:
    predictor: Predictor
    model: TrainedModel | None
    # Against size change, on the patients whom both scored. Its interval is not corrected.
    gain: AucDifference | None = None
    shared: int = 0
    # Bonferroni's, for every model tried on the question.
    corrected_p: float | None = None

    @property
    def beats_size(self) -> bool:
        return bool(self.gain and self.gain.difference > 0 and (self.corrected_p or 0) < SIGNIFICANCE)


@dataclass(frozen=True)
class Leaderboard:
    # Best first; those with no model come last.
    standings: list[Standing]
    size_change: Standing | None
    # Removed models count too, or removing the losers would flatter the winner.
    tried: int

    @property
    def first(self) -> Predictor:
        return self.standings[0].predictor

    @property
    def verdict(self) -> str:
        best = next((each for each in self.standings if each.gain), None)
        if self.first.outcome.settled_at_first_visit:
            return "This outcome is read off the same scans as size change, so there is no verdict."
        if best is None or best.gain is None or best.corrected_p is None:
            return "No model can be compared with size change on the same patients yet."
        gain, finding = best.gain, "better" if best.beats_size else "not shown to be better"
        of_many, corrected = (
            (f", the best of {self.tried} tried,", ", corrected") if self.tried > 1 else ("", "")
        )
        return (
            f"{best.predictor}{of_many} is {finding} than size change on {best.shared} patients "
            f"(AUC difference {gain_in_words(gain)}; {p_in_words(best.corrected_p)}{corrected})."
        )


def leaderboards(trial: Trial) -> list[Leaderboard]:
    """One for each outcome, visit and cohort. Another trial's models are validated, not ranked."""
    predictors = [each for each in trial.predictors.all() if not each.is_from_another_trial]
    current = TrainedModel.objects.filter(CURRENT, predictor__trial=trial).defer("parameters", "results")
    models = {model.predictor_id: model for model in current}
    scores = _scores(Prediction.objects.filter(CURRENT, predictor__trial=trial))
    questions = defaultdict(list)
    for predictor in predictors:
        questions[predictor.design.question].append(predictor)
    boards = []
    for (outcome, visit, subgroup), group in questions.items():
        later = questions.get((outcome, FIRST, subgroup), []) if visit == BASELINE else []
        sizes = (each for each in group + later if each.design.recipe == SIZE_CHANGE and not each.removed)
        size = next(sizes, None)
        tried, changes = models_tried(group), _size_changes(size)
        standings = [
            _against(Standing(each, models.get(each.pk)), changes, scores[each.pk], tried)
            for each in group
            if not each.removed and not (trial.hides_arms and each.design.uses_arm)
        ]
        if standings:
            standings.sort(key=lambda each: -each.model.auc if each.model else 1)
            boards.append(
                Leaderboard(standings, Standing(size, models.get(size.pk)) if size else None, tried)
            )
    return boards


def models_tried(group: list[Predictor]) -> int:
    """Of those on one question, the rivals of size change that have ever given a figure."""
    rivals = [each for each in group if each.design.recipe != SIZE_CHANGE]
    return TrainedModel.objects.filter(predictor__in=rivals).values("predictor").distinct().count()


def tried_beside(predictor: Predictor) -> int:
    question = predictor.design.question
    return models_tried(
        [each for each in predictor.trial.predictors.all() if each.design.question == question]
    )


def _scores(predictions: QuerySet[Prediction]) -> dict[int, Scores]:
    scores: dict[int, Scores] = defaultdict(dict)
    labelled = predictions.exclude(label=None).values_list("predictor", "patient", "label", "score")
    for predictor, patient, label, score in labelled:
        scores[predictor][patient] = bool(label), score
    return scores


def _size_changes(size: Predictor | None) -> dict[int, float]:
    """By patient id. Empty where they are read off the very scans that settle the outcome."""
    if size is None or size.design.is_concurrent:
        return {}
    return dict(size.predictions.filter(CURRENT).values_list("patient", "inputs__sum_mm"))


def _against(standing: Standing, changes: dict[int, float], own: Scores, tried: int) -> Standing:
    shared = [patient for patient in own if patient in changes]
    labels = [own[patient][0] for patient in shared]
    too_few = min(sum(labels), len(labels) - sum(labels)) < FEWEST_PER_OUTCOME
    if too_few or standing.predictor.design.recipe == SIZE_CHANGE:
        return standing
    scores = [own[patient][1] for patient in shared]
    found = contest(labels, scores, [-changes[patient] for patient in shared], tried=tried, out_of_fold=True)
    return replace(standing, gain=found.gain, shared=len(shared), corrected_p=found.corrected_p)
