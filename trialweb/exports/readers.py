"""Adjudications, and how far readers agree."""

from collections.abc import Iterator
from dataclasses import asdict

from analysis.evaluation.readers import Kappa
from trialweb.exports.table import (
    CRITERIA,
    PATIENT,
    Row,
    Selection,
    Table,
    estimate_values,
    integer,
    number,
    with_limits,
)
from trialweb.reads.models import Signature
from trialweb.review.agreement import Pair, agreements
from trialweb.review.models import Adjudication
from trialweb.review.performance import workloads


def _signed_after_cutoff(selection: Selection) -> set[int]:
    """The patients with a signed visit that the cut leaves out."""
    signed = Signature.objects.filter(read__patient__in=selection.patients)
    visits = signed.values_list("read__patient", "timepoint") if selection.cutoff else ()
    return {patient for patient, visit in visits if not selection.has_timepoint(patient, visit)}


def adjudications(selection: Selection) -> Iterator[Row]:
    withheld = _signed_after_cutoff(selection)
    rows = Adjudication.objects.filter(patient__in=selection.patients).order_by("patient__code", "pk")
    for each in rows.select_related("patient", "first__reader", "second__reader", "decision__read__reader"):
        row: Row = {
            "patient": each.patient.code,
            "adjudication": each.pk,
            "state": each.state,
            "criteria": each.criteria,
            "first_reader": each.first.name,
            "second_reader": each.second.name,
            "opened_at": each.created_at.isoformat(),
            "ended_at": each.superseded_at and each.superseded_at.isoformat(),
        }
        if decision := each.decided:
            row |= {"chosen_reader": decision.read.name, "adjudicator": decision.signer_name}
            row |= {"decided_at": decision.created_at.isoformat(), "content_hash": decision.content_hash}
        for key in each.variables:
            first, second = each.differences[key]
            found = {"first_value": first, "second_value": second, "reason": decision and decision.reason}
            yield row | {"variable": key} | ({} if each.patient_id in withheld else found)


def reader_agreement(selection: Selection) -> Iterator[Row]:
    for each in agreements(selection.source):
        about: Row = {"criteria": each.criteria}
        if split := each.split:
            panel = about | {"readers": each.panel_size, "patients": split.total}
            yield panel | {"measure": "split", "count": split.count} | estimate_values("value", split)
            yield panel | {"measure": "fleiss-kappa"} | _kappa(each.fleiss)
        for pair in each.pairs:
            yield from (about | {"readers": each.panel_size} | row for row in _pair_rows(pair))
        for pair in each.wider_pairs:
            yield from (about | row for row in _pair_rows(pair))


def _pair_rows(pair: Pair) -> Iterator[Row]:
    about: Row = {"reader": pair.one, "other_reader": pair.other, "patients": len(pair.calls)}
    if agreed := pair.agreed:
        yield about | {"measure": "agreed", "count": agreed.count} | estimate_values("value", agreed)
    yield about | {"measure": "cohen-kappa"} | _kappa(pair.kappa)
    yield about | {"measure": "linear-kappa"} | _kappa(pair.weighted)


def _kappa(kappa: Kappa | None) -> Row:
    if kappa is None:
        return {}
    return {"patients": kappa.n} | estimate_values("value", (kappa.value, kappa.low, kappa.high))


def site_discordance(selection: Selection) -> Iterator[Row]:
    for each in agreements(selection.source):
        if site := each.site:
            row = {"criteria": each.criteria, "patients": len(site.calls)} | asdict(each.discordance)
            for name in ("rate", "early", "late"):
                row |= estimate_values(name, getattr(each.discordance, name))
            yield row | estimate_values("best_agreed", site.agreed)


def reader_workload(selection: Selection) -> Iterator[Row]:
    whole, readers = workloads(selection.patients)
    for each in (*readers, whole) if readers else ():
        row: Row = {"reader": each.reader, "compared": len(each.compared), "visits_timed": len(each.days)}
        row |= {"median_days": each.median_days, "days_90": each.days_90}
        row |= estimate_values("adjudication_rate", each.adjudication_rate)
        yield row | ({"decided": each.decided, "chosen": each.chosen} if each.reader else {})


TABLES = (
    Table(
        "adjudications",
        "One row per adjudication and variable on which its reads differ. In a cut, the values and the "
        "reason are empty for a patient with a signed visit after the clinical cut-off.",
        {
            **PATIENT,
            "adjudication": integer("Its id."),
            "state": "open or decided; once the disagreement has changed or ended, closed or superseded.",
            **CRITERIA,
            "variable": "What the reads differ on.",
            "first_reader": "Who had the first seat.",
            "first_value": "What their read gave.",
            "second_reader": "Who had the second seat.",
            "second_value": "What their read gave.",
            "opened_at": "When it opened, in UTC.",
            "chosen_reader": "Whose read was chosen.",
            "adjudicator": "Who signed the choice.",
            "reason": "Their reason.",
            "decided_at": "When they signed, in UTC.",
            "content_hash": "The SHA-256 of what they signed.",
            "ended_at": "When it was closed or superseded, in UTC.",
        },
        adjudications,
    ),
    Table(
        "reader-agreement",
        "Agreement on best response, per criteria: over all readers, and for each pair.",
        {
            **CRITERIA,
            "measure": "split or fleiss-kappa of all readers; agreed, cohen-kappa or linear-kappa of two.",
            "reader": "One of a pair.",
            "other_reader": "The other.",
            "readers": integer("Only patients with this many reads count. Empty for all that a pair read."),
            "patients": integer("Patients compared."),
            "count": integer("Those on whom readers split, or agreed."),
            **with_limits("value", "The share or kappa. Empty where every call is the same, for a kappa."),
        },
        reader_agreement,
    ),
    Table(
        "site-discordance",
        "The site's read against the accepted central one, per criteria.",
        CRITERIA
        | {
            "patients": integer("Patients with both reads."),
            "neither": integer("Those with progression in neither."),
            "same_visit": integer("Those with progression at the same visit."),
            "site_earlier": integer("Those with progression in both, the site's earlier."),
            "site_later": integer("Those with progression in both, the site's later."),
            "site_only": integer("Those with progression in the site's read alone."),
            "central_only": integer("Those with progression in the central read alone."),
        }
        | with_limits("rate", "The share who differ on progression or its visit.")
        | with_limits("early", "Of the site's progressions, the share that is central later or never.")
        | with_limits("late", "Of the disagreements, the share where the site's is later or never.")
        | with_limits("best_agreed", "The share with the same best response."),
        site_discordance,
    ),
    Table(
        "reader-workload",
        "Adjudication rate and turnaround per reader of a central review. No clinical cut-off applies.",
        {
            "reader": "The reader; empty for the whole review.",
            "compared": integer("Patients with a follow-up signed by both readers."),
            **with_limits("adjudication_rate", "The share of them for whom an adjudication ever opened."),
            "decided": integer("Decisions between this reader's read and another."),
            "chosen": integer("Those that chose this reader's."),
            "visits_timed": integer("Signed visits that have a scan."),
            "median_days": number("From the scan being available to its first signature.", unit="days"),
            "days_90": number("The 90th percentile of that.", unit="days"),
        },
        reader_workload,
    ),
)
