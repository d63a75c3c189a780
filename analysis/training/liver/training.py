"""Cross-validation by patient, then a last fit on everyone."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from analysis.errors import InputError
from analysis.segmentation.cascade import ROLES, Networks, Progress, check_network
from analysis.segmentation.cascade.stages import Cascade
from analysis.segmentation.cascade.suitability import check_hounsfield
from analysis.training.counting import check_scan_count
from analysis.training.liver.batches import Batches, Extras
from analysis.training.liver.fitting import Budget, device, fit
from analysis.training.liver.scans import TUMOUR, LabelledScan, Stack
from analysis.training.liver.scoring import Score, score_stack, summarise
from analysis.training.liver.weights import from_onnx


@dataclass(frozen=True)
class TrainedCascade:
    networks: Networks
    report: dict[str, Any]


@dataclass(frozen=True)
class _Recipe:
    start: Networks | None
    budget: Budget
    extras: Extras
    roles: Sequence[str]

    def train(self, stacks: Sequence[Stack], progress: Progress) -> tuple[Networks, dict[str, int]]:
        contents: dict[str, Any] = dict(vars(self.start)) if self.start else {}
        steps = {}
        for index, role in enumerate(self.roles):
            batches = Batches(role, stacks, self.extras, seed=int(self.start is not None))
            own_progress = _share(progress, index, len(self.roles))
            contents[role], steps[role] = fit(role, contents.get(role), batches, self.budget, own_progress)
        return Networks(**contents), steps


def train_cascade(
    cases: Iterable[LabelledScan],
    *,
    start: Networks | None,
    steps: int,
    folds: int = 5,
    progress: Progress | None = None,
    minutes: float = math.inf,
    learning_rate: float | None = None,
    extras: Extras | None = None,
    only: str | None = None,
) -> TrainedCascade:
    """Train both networks, or fine-tune `start`, on a GPU if there is one.

    Parameters
    ----------
    steps, minutes
        The limits for each network in each fit. There are `folds` + 1 fits.
    folds
        0 skips cross-validation. With fewer patients than folds, each patient is a fold.
    progress
        Given the fraction done, every few steps. It may raise to cancel.
    only
        Train this role alone, and keep the other network of `start`.
    """
    recipe = _Recipe(
        start, Budget(steps, minutes, learning_rate), extras or Extras(), [only] if only else ROLES
    )
    _check_settings(recipe, folds)
    report_progress = progress or (lambda fraction: None)
    stacks = _gather(cases, lambda: report_progress(0))
    groups = split_patients(stacks, folds)
    trained: list[Score] = []
    starting: list[Score] = []
    for index, group in enumerate(groups):
        own_progress = _share(report_progress, index, len(groups) + 1)
        networks, _ = recipe.train([stack for stack in stacks if stack.patient not in group], own_progress)
        for stack in (stack for stack in stacks if stack.patient in group):
            own_progress(1)
            trained.append(score_stack(stack, Cascade(networks)))
            starting += [score_stack(stack, Cascade(start))] if start else []
    networks, steps_taken = recipe.train(stacks, _share(report_progress, len(groups), len(groups) + 1))
    report = {
        "patients": len({stack.patient for stack in stacks}),
        "scans": len(stacks),
        "folds": len(groups),
        "steps": steps_taken,
        "device": device().type,
        "fine_tuned": start is not None,
        "cross_validated": summarise(trained) if trained else None,
        "starting": summarise(starting) if starting else None,
    }
    return TrainedCascade(networks, report)


def split_patients(stacks: Sequence[Stack], folds: int) -> list[set[str]]:
    """Patients are dealt out in order of tumour burden, so that each fold has every size."""
    burden = dict.fromkeys((stack.patient for stack in stacks), 0)
    for stack in stacks:
        burden[stack.patient] += int(np.count_nonzero(stack.labels == TUMOUR))
    if folds and len(burden) < 2:
        raise InputError("Cross-validation needs scans of at least two patients.")
    ordered = sorted(burden, key=lambda patient: (burden[patient], patient))
    return [set(ordered[index::folds]) for index in range(min(folds, len(ordered)))]


def _check_settings(recipe: _Recipe, folds: int) -> None:
    budget = recipe.budget
    if not (budget.steps > 0 and budget.minutes > 0 and (budget.learning_rate or 1) > 0):
        raise InputError("The steps, minutes and learning rate must be above 0.")
    if folds < 0 or folds == 1:
        raise InputError("Give 2 or more folds, or 0 to skip cross-validation.")
    if recipe.start is None:
        if recipe.roles != ROLES:
            raise InputError("Training one network alone needs networks to start from.")
        return
    for role in ROLES:
        check_network(role, getattr(recipe.start, role))
    for role in recipe.roles:
        from_onnx(role, getattr(recipe.start, role))


def _gather(cases: Iterable[LabelledScan], pause: Callable[[], None]) -> list[Stack]:
    stacks: list[Stack] = []
    for case in cases:
        pause()
        check_scan_count(len(stacks) + 1)
        try:
            if case.whole:
                check_hounsfield(case.volume)
            stacks.append(Stack.of(case))
        except InputError as error:
            raise InputError(f"{case.patient}: {error}") from error
        if not stacks[-1].labels.any():
            raise InputError(f"{case.patient} has a scan with no liver outlined.")
    if not any((stack.labels == TUMOUR).any() for stack in stacks):
        raise InputError("Training needs at least one scan with an outlined tumour.")
    return stacks


def _share(progress: Progress, index: int, count: int) -> Progress:
    return lambda fraction: progress((index + fraction) / count)
