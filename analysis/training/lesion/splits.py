"""Which patients of each public collection train the lesion network, steer its design, or test it.

Every test patient is also one that the region grower was not tuned on.
"""

import re
from pathlib import Path
from typing import Literal

from analysis.training.held_out import is_test_case

Split = Literal["training", "validation", "test"]


def liver_split(case: int) -> Split:
    return _split(test=is_test_case(case), validation=case % 10 == 1)


def nodule_names(data: Path, split: Split) -> list[str]:
    patients = {name: int(re.findall(r"\d+", name)[0]) for name in mask_names(data / "lung-nodules")}
    return [
        name
        for name, patient in patients.items()
        if _split(test=patient % 4 == 1, validation=patient % 12 == 3) == split
    ]


def sarcoma_names(data: Path, split: Split) -> list[str]:
    return [
        name
        for place, name in enumerate(mask_names(data / "sarcomas"))
        if _split(test=place % 6 == 0, validation=place == 3) == split
    ]


def mask_names(folder: Path) -> list[str]:
    return sorted(path.name.removesuffix("_mask.nii.gz") for path in folder.glob("*_mask.nii.gz"))


def _split(*, test: bool, validation: bool) -> Split:
    return "test" if test else "validation" if validation else "training"
