"""One patient's rows of SDTM and ADaM. See docs/reference/cdisc.md."""

from collections.abc import Sequence

from analysis.cdisc.adrs import ResponseRows
from analysis.cdisc.adtr import diameter_rows
from analysis.cdisc.adtte import endpoint_rows
from analysis.cdisc.datasets import DATASETS, Dataset, Row, Variable
from analysis.cdisc.sdtm import Collected
from analysis.cdisc.study import Study, Timeline
from analysis.cdisc.subjects import adsl_row, dm_row
from analysis.patients.review import Review

__all__ = ["DATASETS", "Dataset", "Row", "Study", "Variable", "patient_rows"]


def patient_rows(study: Study, reviews: Sequence[Review]) -> dict[str, list[Row]]:
    """By the names in DATASETS. Give a review of each read, or one with no reader for an unread patient."""
    patient, timeline = reviews[0].patient, Timeline(reviews[0])
    collected, responses = Collected(study, patient, timeline), ResponseRows(study, timeline)
    rows: dict[str, list[Row]] = {"ADTR": [], "ADTTE": []}
    for review in sorted(reviews, key=lambda review: review.reader or ""):
        sources = collected.add(review)
        sums = diameter_rows(study, review, timeline, sources, rows["ADTR"])
        calls = responses.add(review, sources, sums)
        endpoint_rows(study, review, timeline, calls, rows["ADTTE"])
    return rows | {
        "DM": [dm_row(study, patient)],
        "TU": collected.tu,
        "TR": collected.tr,
        "RS": collected.rs,
        "ADSL": [adsl_row(study, patient)],
        "ADRS": responses.rows,
    }
