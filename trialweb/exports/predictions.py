"""Each patient's prediction beside their early calls and outcome."""

from collections.abc import Iterator
from datetime import date

from msgspec import Struct
from pydantic import Field

from analysis import response
from trialweb.exports.clinical import PFS_COLUMNS, pfs_values
from trialweb.exports.table import (
    PATIENT,
    PREDICTOR,
    TIMEPOINT,
    Columns,
    Options,
    Row,
    Selection,
    Table,
    boolean,
    integer,
    number,
    predictor_values,
    timepoint_values,
)
from trialweb.predictions.comparison import Comparison, Question, compare, current_scores
from trialweb.predictions.comparison.entries import PROGRESSED, Entry
from trialweb.predictions.comparison.methods import AGREEMENTS
from trialweb.predictions.comparison.question import Choices
from trialweb.predictions.models import Predictor
from trialweb.reads.digests import Digest, Dossier

CALL_COLUMNS = {name: name.lower().removesuffix("1.1") for name in response.CRITERIA}
# From a table's column to the field of Prediction that fills it.
STORED = {
    "score": "score",
    "cutoff": "cutoff",
    "predicted_better": "positive",
    "out_of_fold": "out_of_fold",
    "why": "why",
    "model_id": "model_id",
}
COMPARED: Columns = PREDICTOR | {
    "outcome": "The outcome that the methods are judged against.",
    "visit": "The follow-up whose calls the model is set against.",
}


class ModelOptions(Choices, Options):
    model: int | None = Field(None, description="Only the model with this number.")


class Context(Struct, array_like=True, gc=False):
    # By id, the values of TIMEPOINT.
    timepoints: dict[int, tuple[str, date | None, int | None]]
    pfs: Row


def _context(dossier: Dossier) -> Context:
    case = dossier.case
    timepoints = {each.pk: tuple(timepoint_values(case, each).values()) for each in case.timepoints}
    return Context(timepoints, pfs_values(case))


CONTEXT: Digest[Context] = Digest("prediction context", Context, _context)


def comparisons(selection: Selection) -> Iterator[tuple[Row, Comparison]]:
    """Of each chosen model, with the values of COMPARED."""
    options = selection.chosen(ModelOptions)
    question = Question.of(options.model_dump())
    for predictor in selection.predictors:
        passed_over = options.model is None and options.unseen and not predictor.locked_model_id
        if options.model in (None, predictor.number) and not passed_over:
            found = compare(selection.source, predictor, current_scores(predictor), question)
            asked = {"outcome": found.outcome.name, "visit": found.visit}
            yield predictor_values(predictor, selection) | asked, found


def predictions(selection: Selection) -> Iterator[Row]:
    contexts = selection.source.digests(CONTEXT)
    for named, comparison in comparisons(selection):
        question, stored = comparison.question, _stored(comparison.predictor)
        compared = {each.patient.pk: _compared_values(comparison, each) for each in comparison.entries}
        headings = {each.patient.pk: each.heading for each in comparison.left_out}
        for patient in comparison.patients:
            timepoint, row = stored.get(patient.pk, (None, {}))
            context, heading = contexts[patient.pk], headings.get(patient.pk)
            unwanted = heading == PROGRESSED or (question.unseen and row.get("out_of_fold"))
            if row and not unwanted and (timepoint is None or timepoint in context.timepoints):
                who = {"patient": patient.code, "site": patient.site, "arm": patient.arm, "left_out": heading}
                when = dict(zip(TIMEPOINT, context.timepoints[timepoint], strict=True)) if timepoint else {}
                observed = {"observed_better": patient.labels.get(comparison.outcome.name), **context.pfs}
                yield named | who | when | row | observed | compared.get(patient.pk, {})


def _stored(predictor: Predictor) -> dict[int, tuple[int | None, Row]]:
    """By patient id, with the prediction's timepoint."""
    fields = "patient_id", "timepoint_id", "model__trained_on_simulated", *STORED.values()
    found, classes = {}, predictor.outcome.classes
    for patient, timepoint, simulated, *values in predictor.predicted(*fields):
        row = dict(zip(STORED, values, strict=True), trained_on_simulated=simulated)
        found[patient] = timepoint, row | {"predicted": classes[not row["predicted_better"]]}
    return found


def _compared_values(comparison: Comparison, entry: Entry) -> Row:
    row: Row = {CALL_COLUMNS[name]: call for name, call in entry.calls.items()}
    for endpoint in dict.fromkeys([comparison.outcome.endpoint, "pfs", "os"]):
        if time := entry.time_after_visit(endpoint):
            row[f"{endpoint}_days_after_visit"], row[f"{endpoint}_event_after_visit"] = time
    return row | {
        "size_change_percent": entry.visit.size_change_percent,
        "landmark_day": entry.day,
        "agreement": comparison.agreement(entry),
    }


def left_out(selection: Selection) -> Iterator[Row]:
    for named, comparison in comparisons(selection):
        for patient, heading, why in comparison.left_out:
            yield named | {"patient": patient.code, "left_out": heading, "why": why}


def _after_visit(endpoint: str) -> Columns:
    name = endpoint.upper()
    return {
        f"{endpoint}_days_after_visit": number(
            f"{name} counted from the visit; empty unless it is compared, and still at risk then.",
            unit="days",
        ),
        f"{endpoint}_event_after_visit": boolean(f"True where that {name} ends in an event."),
    }


TABLES = (
    Table(
        "predictions",
        "One row per patient and model: the prediction, each set of criteria's early call and the outcome.",
        PATIENT
        | {"site": "The patient's site.", "arm": "The treatment arm."}
        | COMPARED
        | TIMEPOINT
        | {
            "score": number("From 0 to 1, higher where the better outcome is more likely."),
            "cutoff": number("The lowest score that is called the better outcome."),
            "predicted": "The model's call, in words.",
            "predicted_better": boolean("True when the call is the better outcome."),
            "observed_better": boolean("True when the patient had the better outcome; empty while unknown."),
            "out_of_fold": boolean(
                "True for a patient in training, who is scored by the folds that left them out."
            ),
            "why": "The reason for the prediction.",
            "left_out": "Why the patient is not compared with the criteria; empty for those who are.",
            "size_change_percent": number("The change in the sum of target diameters.", unit="%"),
            **{
                column: f"The {response.criteria_label(name)} call as it was known at the visit."
                for name, column in CALL_COLUMNS.items()
            },
            "agreement": f"Between model, criteria and outcome: {', '.join(AGREEMENTS)}.",
            **PFS_COLUMNS,
            "landmark_day": number("From the start to the visit, by its date or as given.", unit="days"),
            **_after_visit("pfs"),
            **_after_visit("os"),
            **_after_visit("ttp"),
            **_after_visit("rfs"),
            "model_id": integer("The stored model that made the prediction."),
            "trained_on_simulated": boolean("True when that model learned from simulated data."),
        },
        predictions,
        options=ModelOptions,
    ),
    Table(
        "left-out",
        "The patients whom a model's comparison with the criteria leaves out.",
        PATIENT
        | COMPARED
        | {"left_out": "The kind of reason.", "why": "The patient's own, if there is more."},
        left_out,
        options=ModelOptions,
    ),
)
