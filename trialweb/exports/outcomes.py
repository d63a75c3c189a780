"""Calls, and the endpoints and labels that follow from them."""

from collections.abc import Iterator

from analysis import response
from trialweb.exports.clinical import duration_columns
from trialweb.exports.table import (
    CRITERIA,
    PATIENT,
    PROVISIONAL,
    READ,
    TIMEPOINT,
    Columns,
    PatientTable,
    ReadTable,
    Row,
    Selection,
    Table,
    boolean,
    integer,
    number,
    provisional_values,
    read_values,
    timepoint_values,
)
from trialweb.reads.cases import Case
from trialweb.reads.digests import Dossier
from trialweb.reads.discrepancies import differences_of
from trialweb.reads.summaries import ENDINGS, ENDPOINTS, tally_endpoints

BASIS: Columns = {
    "basis": "What the calls are derived from: lesions, sums, or calls as the reader recorded them."
}
EVENTS = {
    "pfs": "progression or death",
    "ttp": "progression",
    "os": "death",
    "rfs": "recurrence or death",
    "dor": "progression or death",
    "confirmed_dor": "progression or death",
}
ENDPOINT_PARTS = ("days", "event", "recorded", "visit", "censored_by", "why")
BEST = {"best_response": "Without confirmation.", "confirmed_best_response": "With confirmation."}


def calls(case: Case) -> Iterator[Row]:
    fragile = {criteria: case.review.fragility(criteria) for criteria in case.trial.criteria}
    for timepoint in case.timepoints:
        place = read_values(case) | provisional_values(case) | timepoint_values(case, timepoint)
        for criteria in case.trial.criteria:
            call = case.call(timepoint, criteria)
            recorded = case.recorded_calls.get((timepoint.pk, criteria))
            if not timepoint.is_follow_up or not (call or recorded):
                continue
            row = place | {"criteria": criteria} | (_call_values(case, criteria, call) if call else {})
            if recorded:
                row |= {"recorded_response": recorded.response, "recorded_sum_mm": recorded.sum_mm}
            if flip := fragile[criteria].get(timepoint.name):
                row |= {"fragile": True, "would_become": " ".join(flip.becomes), "fragile_why": flip.why}
            yield row


def _call_values(case: Case, criteria: str, call: response.VisitCall) -> Row:
    return {
        "basis": case.review.basis(criteria),
        "response": call.response,
        "computed_response": (call.computed or call).response,
        "sum_mm": call.sum_mm,
        "sum_complete": call.complete,
        "baseline_sum_mm": case.review.assessment(criteria).baseline_sum_mm,
        "nadir_mm": call.nadir_mm,
        "change_from_baseline_percent": call.change_from_baseline_percent,
        "change_from_nadir_percent": call.change_from_nadir_percent,
        "why": call.why,
        "fragile": False,
    }


def endpoints(case: Case) -> Iterator[Row]:
    for criteria, assessment in case.assessments.items():
        row = read_values(case) | {"criteria": criteria, "basis": case.review.basis(criteria)}
        for name in BEST:
            best = getattr(assessment, name)
            row |= {name: best.response, f"{name}_visit": best.visit, f"{name}_why": best.why}
        for name in ENDPOINTS:
            if endpoint := case.review.endpoint(name, criteria):
                row |= {f"{name}_{part}": getattr(endpoint, part) for part in ENDPOINT_PARTS}
        yield row | provisional_values(case) | {"censoring_rules": case.trial.censoring_rules}


def _endpoint_columns() -> Columns:
    columns: Columns = {}
    for name, meaning in BEST.items():
        columns |= {name: meaning, f"{name}_visit": "The visit that gave it.", f"{name}_why": "Its reason."}
    for name, title in ENDPOINTS.items():
        columns |= duration_columns(name, title, EVENTS[name]) | {
            f"{name}_visit": "The visit at which it ends, if at one.",
            f"{name}_censored_by": "The rule that set an event aside, if any did.",
            f"{name}_why": "Its reason.",
        }
    return columns


def censoring(selection: Selection) -> Iterator[Row]:
    everyone = selection.source.digests(ENDINGS).values()
    for tally in tally_endpoints(selection.trial, everyone):
        counts = {
            part: getattr(tally, part) for part in ("criteria", "endpoint", "patients", "events", "censored")
        }
        counts["censoring_rules"] = selection.trial.censoring_rules
        for rule, cases in (tally.set_aside or {"": []}).items() if everyone else ():
            yield counts | {"rule": rule, "events_censored": len(cases)}


def labels(case: Case) -> Iterator[Row]:
    for label in case.review.labels:
        value = {"holds" if isinstance(label.value, bool) else "number": label.value}
        row = {"label": label.name, "visit": label.visit, "why": label.why} | value
        yield read_values(case) | row | provisional_values(case)


def discrepancies(dossier: Dossier) -> Iterator[Row]:
    cases = {case.read.pk: case for case in dossier.reads if case.read}
    timepoints = {timepoint.pk: timepoint for timepoint in dossier.case.timepoints}
    for each in differences_of(dossier).found:
        case = cases[each.read_id]
        yield (
            read_values(case)
            | timepoint_values(case, timepoints[each.timepoint_id])
            | {
                "site": case.record.site,
                "criteria": each.criteria,
                "recorded_response": each.recorded,
                "computed_response": each.computed.response,
                "computed_from": each.source_reader,
                "cause": each.cause,
                "why": each.why,
                "recorded_reason": each.recorded_reason,
            }
        )


RULE_SET: Columns = {"censoring_rules": "The trial's censoring rule set."}
TABLES = (
    ReadTable(
        "calls",
        "One response call per follow-up and criteria, with its arithmetic.",
        PATIENT
        | READ
        | TIMEPOINT
        | CRITERIA
        | BASIS
        | {
            "response": "The call that counts: the computed one, or in a central review the signed one.",
            "computed_response": "What it would be without the signature. `why` has the reader's reason.",
            "sum_mm": number(
                "The sum of diameters; under irRECIST it includes new measured lesions.", unit="mm"
            ),
            "sum_complete": boolean(
                "False when a lesion of the sum was not evaluated, or the reader called NE."
            ),
            "baseline_sum_mm": number("The sum at baseline.", unit="mm"),
            "nadir_mm": number("The smallest complete sum before this timepoint.", unit="mm"),
            "change_from_baseline_percent": number("Unrounded.", unit="%"),
            "change_from_nadir_percent": number("Unrounded.", unit="%"),
            "why": "The reason for the call.",
            "fragile": boolean("True when 1 mm on one lesion would change the call."),
            "would_become": "What a fragile call would become; several are separated by spaces.",
            "fragile_why": "The change that would do it.",
            "recorded_response": "The call that the reader recorded, where they gave one.",
            "recorded_sum_mm": number("The sum that the reader recorded, where they gave one.", unit="mm"),
            **PROVISIONAL,
        },
        calls,
    ),
    PatientTable(
        "discrepancies",
        "One row per recorded call that differs from the computed one, over all reads.",
        PATIENT
        | {"site": "The patient's site."}
        | READ
        | TIMEPOINT
        | CRITERIA
        | {
            "recorded_response": "The call that the reader recorded.",
            "computed_response": "The call that the measurements give.",
            "computed_from": "Whose measurements those are.",
            "cause": "The kind of difference.",
            "why": "The explanation, with the arithmetic.",
            "recorded_reason": "The reader's reason, where they gave one.",
        },
        discrepancies,
    ),
    ReadTable(
        "endpoints",
        "Every endpoint per patient and criteria, with its source visit and reason.",
        PATIENT | READ | CRITERIA | BASIS | _endpoint_columns() | RULE_SET | PROVISIONAL,
        endpoints,
    ),
    Table(
        "censoring",
        "How many events each censoring rule censored, per criteria and endpoint.",
        {
            "criteria": "The response criteria; empty for endpoints that follow from dates alone.",
            "endpoint": f"One of {', '.join(ENDPOINTS)}.",
            "patients": integer("Those who have the endpoint. This and the next two repeat for each rule."),
            "events": integer("Those with an event."),
            "censored": integer("The others, whether or not a rule set an event aside."),
            **RULE_SET,
            "rule": "The rule; empty where none applies to the endpoint.",
            "events_censored": integer("The events that it set aside."),
        },
        censoring,
    ),
    ReadTable(
        "labels",
        "One row per patient and study label, such as pseudoprogression.",
        PATIENT
        | READ
        | {
            "label": "The label's name.",
            "holds": boolean("The value of a yes-or-no label; empty when unknown."),
            "number": number("The value of a score or rate; empty when unknown."),
            "visit": "The visit that decided it.",
            "why": "Its reason, or why it is unknown.",
            **PROVISIONAL,
        },
        labels,
    ),
)
