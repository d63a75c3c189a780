"""Cohorts and networks."""

from itertools import pairwise
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from analysis.prediction import check_study
from analysis.segmentation.cascade.networks import check_network
from benchmarks.inputs.oversized.case import MIB, Case, Make
from tests.analysis.prediction import studies
from tests.analysis.segmentation.liver_phantoms import model


def cohort(patients: int, columns: int = 3, **options: Any) -> Make:
    row = dict.fromkeys([*studies.COLUMNS, *map(str, range(columns - 3))], 1.0)
    labels = {str(number): number % 2 == 0 for number in range(patients)}
    small = studies.study({}, labels, "forward-lda", **options)
    return lambda _: small.model_copy(update={"rows": dict.fromkeys(labels, row)})


def chain(length: int) -> bytes:
    names = ["x", *map(str, range(length - 1)), "y"]
    return model([helper.make_node("Sigmoid", [a], [b]) for a, b in pairwise(names)])


def widened(channels: int, kernel: int = 1, then: int = 0) -> bytes:
    weights = [numpy_helper.from_array(np.zeros((channels, 1, kernel, kernel), np.float32), "w")]
    names = [*map(str, range(then)), "y"]
    rest = [helper.make_node("Relu", [a], [b]) for a, b in pairwise(names)]
    return model([helper.make_node("Conv", ["x", "w"], names[:1], pads=[kernel // 2] * 4), *rest], weights)


def network(content: bytes) -> None:
    check_network("liver", content)


CASES = {
    "patients": Case("10,000 patients", cohort(10_001), check_study),
    "columns": Case("50,000 columns", cohort(40, 50_001), check_study),
    "values": Case("20,000,000 values", cohort(1000, 20_001), check_study, True),
    "leave-one-out": Case("1,000 patients", cohort(1001, scheme="leave-one-out"), check_study),
    "permutations": Case("10,000", cohort(40, permutations=10_001), check_study),
    "network size": Case("200 MiB", lambda _: bytes(200 * MIB + 1), network),
    "network operators": Case("5,000", lambda _: chain(5001), network),
    "network tensor": Case("67,108,864", lambda _: widened(257), network),
    "network tensors in all": Case("1,073,741,824", lambda _: widened(256, then=16), network),
    "network work": Case("550 billion", lambda _: widened(256, kernel=91), network),
}
