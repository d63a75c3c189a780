"""The Response page's rates, curves and plotted points."""

from collections.abc import Iterator
from itertools import zip_longest

from pydantic import Field

from analysis.patients.immune import PAIR, PATTERNS, immune
from analysis.patients.trajectories import GAPS, trajectory
from analysis.response import Category
from trialweb.exports.table import (
    CRITERIA,
    PATIENT,
    PROVISIONAL,
    Columns,
    Options,
    PatientTable,
    Row,
    Selection,
    Table,
    boolean,
    estimate_values,
    integer,
    number,
    provisional_values,
    with_limits,
)
from trialweb.reads.digests import Dossier
from trialweb.reads.efficacy import Arm, Efficacy, Survival, check_reference, steps

ARM: Columns = {"arm": "The arm; empty for patients who have none."}
GROUP: Columns = {
    **CRITERIA,
    **ARM,
    "all_arms": boolean("True in the rows of all patients together."),
    "n_in_adjudication": integer("The group's patients whose read an open adjudication may yet replace."),
}
REFERENCE: Columns = {"reference_arm": "The arm that the others are compared with."}
ENDPOINT: Columns = {"endpoint": "pfs, ttp, os or rfs. Those that no criteria affect have none."}
COUNTS = {category: f"n_{category.name.lower()}" for category in Category}
SIDES = ("recist", "irrecist")


class ArmOptions(Options):
    reference: str = Field("", description="The arm that the others are compared with; by default the first.")


def _efficacies(selection: Selection) -> Iterator[Efficacy]:
    reference = selection.chosen(ArmOptions).reference
    for criteria in selection.trial.criteria:
        efficacy = Efficacy(selection.source, criteria, reference=reference)
        check_reference(efficacy, reference)
        yield efficacy


def _group(arm: Arm) -> Row:
    return {"arm": arm.name, "all_arms": arm.name is None, "n_in_adjudication": arm.in_adjudication}


def _against(efficacy: Efficacy) -> Row:
    return {"reference_arm": efficacy.reference.name if efficacy.reference else None}


def _rates(selection: Selection) -> Iterator[Row]:
    for efficacy in _efficacies(selection):
        for confirmed in (False, True):
            for each in efficacy.rates(confirmed):
                row = {"criteria": efficacy.criteria.name, "confirmed": confirmed} | _group(each.arm)
                row |= {name: each.counts[category] for category, name in COUNTS.items()} | _against(efficacy)
                row["n_untimed"] = sum(patient.is_untimed for patient in each.arm.patients)
                for name, rate in each.rates.items():
                    share, (difference, p_value) = rate.share, rate.against_reference or (None, None)
                    counts = {"measure": name, "n": share.total, "count": share.count, "p_value": p_value}
                    limits = estimate_values("rate", share)
                    yield row | counts | limits | estimate_values("difference", difference)


def _survivals(selection: Selection) -> Iterator[tuple[Efficacy, Survival, Row]]:
    for efficacy in _efficacies(selection):
        for endpoint in efficacy.endpoints:
            by_calls = endpoint in ("pfs", "ttp")
            if by_calls or efficacy.criteria.name == selection.trial.pfs_criteria:
                named = {"criteria": efficacy.criteria.name if by_calls else None, "endpoint": endpoint}
                yield efficacy, efficacy.survival(endpoint), named


def _medians(selection: Selection) -> Iterator[Row]:
    for efficacy, survival, named in _survivals(selection):
        for each in survival.arms:
            curve = each.curve
            yield {
                **named,
                **_group(each.arm),
                **_against(efficacy),
                "n": curve.n,
                "events": curve.events,
                **estimate_values("median", (curve.median, *curve.median_limits)),
                **estimate_values("hazard_ratio", each.hazard_ratio),
                "log_rank_p": survival.p_value,
            }


STEP: Columns = {
    "days": number("The time of an event or censoring.", unit="days"),
    **with_limits("survival", "The Kaplan-Meier estimate from then on.", method="on the log-log scale"),
    "at_risk": integer("Patients at risk just before it."),
    "censored": integer("Patients censored at it."),
}


def _curves(selection: Selection) -> Iterator[Row]:
    for _, survival, named in _survivals(selection):
        for each in survival.arms:
            row = named | _group(each.arm)
            yield from (row | dict(zip(STEP, step, strict=True)) for step in steps(each.curve))


def _waterfall(dossier: Dossier) -> Iterator[Row]:
    for criteria in dossier.case.trial.criteria:
        own = trajectory(dossier.case.review, criteria)
        yield {
            "patient": own.code,
            "arm": own.arm,
            "criteria": criteria,
            "best_response": own.best,
            "confirmed_best_response": own.confirmed_best,
            "best_change_percent": own.best_change,
            "timepoint": own.best_change_visit,
            "new_lesion": own.new_lesion,
            "not_shown": GAPS.get(own.gap),
            **provisional_values(dossier.case),
        }


def _spider(dossier: Dossier) -> Iterator[Row]:
    for criteria in dossier.case.trial.criteria:
        own = trajectory(dossier.case.review, criteria)
        named = {
            "patient": own.code,
            "arm": own.arm,
            "criteria": criteria,
            **provisional_values(dossier.case),
        }
        for visit, day, change, call in zip_longest(own.visits, own.days, own.changes, own.calls):
            yield named | {"timepoint": visit, "day": day, "change_percent": change, "response": call}


def _immune(dossier: Dossier) -> Iterator[Row]:
    case = dossier.case
    if PAIR[1] not in case.trial.criteria:
        return
    own = immune(case.review)
    row: Row = {"patient": case.patient.code, "arm": case.patient.arm, **provisional_values(case)}
    for name, side in zip(SIDES, own.sides or (), strict=False):
        row |= {f"{name}_best": side.best.value, f"{name}_confirmed_best": side.confirmed_best.value}
        row |= dict(zip((f"{name}_pfs_days", f"{name}_pfs_event"), side.pfs or (), strict=False))
    row["first_parting"] = own.parting[0] if own.parting else None
    yield row | {name: value for name, (value, _) in own.patterns.items()}


def _side_columns(name: str, label: str) -> Columns:
    return {
        f"{name}_best": f"The category of the best response by {label}; empty unless both have calls.",
        f"{name}_confirmed_best": "The same, confirmed.",
        f"{name}_pfs_days": number(f"PFS derived by {label}.", unit="days"),
        f"{name}_pfs_event": boolean("True for an event, false when censored."),
    }


TABLES = (
    Table(
        "response-rates",
        "Response and disease-control rates, by criteria and arm, with and without confirmation.",
        {
            **GROUP,
            "confirmed": boolean("True where a response must be confirmed."),
            "measure": "response (CR or PR), or disease_control (also SD and non-CR/non-PD).",
            "n": integer("The denominator: every patient, including those who are NE."),
            "count": integer("The numerator."),
            **with_limits("rate", "Their ratio, from 0 to 1.", method="by Clopper and Pearson"),
            **REFERENCE,
            **with_limits("difference", "The rate minus the reference arm's.", method="by Newcombe"),
            "p_value": number("Of Fisher's exact test against the reference arm, two-sided."),
            **{name: integer(f"Patients whose best response is {each}.") for each, name in COUNTS.items()},
            "n_untimed": integer("Patients whose visits cannot be timed, so cannot show SD or confirmation."),
        },
        _rates,
        options=ArmOptions,
    ),
    Table(
        "arm-survival",
        "Medians, hazard ratios and log-rank tests, by endpoint and arm.",
        {
            **GROUP,
            **ENDPOINT,
            "n": integer("Patients who have the endpoint."),
            "events": integer("Those with an event."),
            **with_limits(
                "median", "The median; empty if not reached.", method="by Brookmeyer and Crowley", unit="days"
            ),
            **REFERENCE,
            **with_limits(
                "hazard_ratio", "Against the reference arm, from a Cox model of the two.", method="by Wald"
            ),
            "log_rank_p": number("Of the log-rank test over all arms."),
        },
        _medians,
        options=ArmOptions,
    ),
    Table("arm-curves", "Kaplan-Meier curves, by endpoint and arm.", GROUP | ENDPOINT | STEP, _curves),
    PatientTable(
        "waterfall",
        "Each patient's best change from baseline, by each set of criteria.",
        {
            **PATIENT,
            **ARM,
            **CRITERIA,
            "best_response": "The best overall response.",
            "confirmed_best_response": "The same, confirmed.",
            "best_change_percent": number("The smallest complete sum up to progression.", unit="%"),
            "timepoint": "Where that sum was.",
            "new_lesion": boolean("True if a new lesion was recorded up to progression."),
            "not_shown": "Why there is no best change.",
            **PROVISIONAL,
        },
        _waterfall,
    ),
    PatientTable(
        "spider",
        "Each follow-up's change and call, as the spider and swimmer plots draw them.",
        {
            **PATIENT,
            **ARM,
            **CRITERIA,
            "timepoint": "The timepoint's name.",
            "day": integer("The day that endpoints count from is day 1.", unit="days"),
            "change_percent": number("From baseline; empty where the sum is incomplete.", unit="%"),
            "response": "The call.",
            **PROVISIONAL,
        },
        _spider,
    ),
    PatientTable(
        "immune-response",
        "Each patient by RECIST 1.1 beside irRECIST, with pseudoprogression and hyperprogression.",
        {
            **PATIENT,
            **ARM,
            **_side_columns(SIDES[0], "RECIST 1.1"),
            **_side_columns(SIDES[1], "irRECIST"),
            "first_parting": "The first timepoint at which their calls differ.",
            **{name: boolean(f"True for {name}; empty where it cannot be judged.") for name in PATTERNS},
            **PROVISIONAL,
        },
        _immune,
    ),
)
