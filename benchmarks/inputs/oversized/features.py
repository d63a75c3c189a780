"""Parameter files, and regions to extract features from."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from analysis.features import extract_features
from analysis.features.custom import CustomSet
from analysis.features.parameters import parameter_text
from analysis.imaging.volume import Geometry, Region, Volume
from benchmarks.inputs.oversized.case import Case, Make, value


def parameters(text: str) -> None:
    CustomSet(parameter_text(text.encode()))


def setting(name: str, given: object, allowed: str, within: str = "setting: {%s}") -> Case:
    return Case(f"{name} takes {allowed}", value(within % f"{name}: {given}"), parameters)


def ramp(levels: int, side: int = 12) -> Make:
    """A cube of 1 mm voxels whose values fill this many bins of 25 HU, all of it the region."""

    def make(_: Path) -> tuple[Volume, Region]:
        voxels = np.resize(np.arange(levels, dtype=np.int16) * 25, (side,) * 3)
        return Volume(voxels, Geometry(voxels.shape, (1.0,) * 3)), Region(
            np.ones(voxels.shape, bool), (0, 0, 0)
        )

    return make


def extracting(text: str) -> Callable[[tuple[Volume, Region]], object]:
    return lambda given: CustomSet(text).extract(*given)


LOG, WAVELET, LBP = (f"imageType: {{{name}: {{%s}}}}" for name in ("LoG", "Wavelet", "LBP2D"))
CASES = {
    "parameter file": Case("50 kB", value("#" * 50_001), parameters),
    "parameter depth": Case("6 deep", value("a: [[[[[[1]]]]]]"), parameters),
    "binCount": setting("binCount", 1001, "numbers from 1 to 1000"),
    "distances": setting("distances", [6], "numbers from 1 to 5"),
    "padDistance": setting("padDistance", 51, "numbers from 0 to 50"),
    "sigma": setting("sigma", [20.1], "numbers from 0.01 to 20", LOG),
    "values of sigma": setting("sigma", [1.0] * 11, "1 to 10 numbers", LOG),
    "level": setting("level", 5, "numbers from 1 to 4", WAVELET),
    "start_level": setting("start_level", 5, "numbers from 0 to 4", WAVELET),
    "lbp2DRadius": setting("lbp2DRadius", 10.1, "numbers from 0.01 to 10", LBP),
    "lbp2DSamples": setting("lbp2DSamples", 25, "numbers from 1 to 24", LBP),
    "grey levels": Case(
        "1000 grey levels", ramp(1001), lambda given: extract_features("pyradiomics", *given)
    ),
    "grey levels, own file": Case("1000 grey levels", ramp(1001), extracting("setting: {binWidth: 25}")),
    # 32 images of 199³ voxels, and five of 369³.
    "filtered images": Case("2 GB", ramp(10, 199), extracting(WAVELET % "level: 4"), True),
    "resampled images": Case(
        "2 GB", ramp(10, 37), extracting("setting: {resampledPixelSpacing: [0.1003, 0.1003, 0.1003]}")
    ),
    # In 301 directions.
    "co-occurrence cells": Case(
        "30,000,000 cells", ramp(316), extracting("featureClass: {glcm: []}\nsetting: {distances: [5]}")
    ),
}
