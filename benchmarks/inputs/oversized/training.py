"""Scans to train networks on. Importing this loads PyTorch."""

from pathlib import Path

from analysis.training.liver import read_decathlon, train_cascade
from benchmarks.inputs.oversized.case import Case


def decathlon(folder: Path) -> None:
    """The files are empty, so the refusal must come before any is read."""
    for name in ("imagesTr", "labelsTr"):
        (folder / name).mkdir(parents=True)
        for number in range(1001):
            (folder / name / f"{number}.nii").touch()


def train(folder: Path) -> None:
    train_cascade(read_decathlon(folder), start=None, steps=1)


CASES = {"training scans": Case("1,000 scans", decathlon, train)}
