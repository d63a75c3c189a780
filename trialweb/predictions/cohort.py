"""Who can be given a prediction, from which visit and features, and why the others cannot."""

from collections import Counter
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property, lru_cache

from analysis.errors import InputError
from analysis.patients.outcomes import OUTCOMES
from analysis.patients.subgroups import as_text, trait, unmet
from analysis.prediction.study import Row as Values
from analysis.prediction.study import Study
from trialweb.predictions.design import BASELINE, IMPORTED, ULTRASOUND, Design
from trialweb.predictions.sources import Found, Source, source_for
from trialweb.predictions.visits import check_read, early_visit, has_given_score, has_progressed, time_after
from trialweb.provenance import fingerprint, json_numbers
from trialweb.reads.cases import Case
from trialweb.trials.models import Timepoint

# Fixed, so that nobody can shop for lucky folds.
SEED = 1


@dataclass(frozen=True)
class Row:
    case: Case
    # Nothing later went into the row. None at baseline.
    visit: Timepoint | None
    values: Values
    found: Found
    batch: str
    label: bool | None
    why: str

    @property
    def repeats(self) -> dict[str, Values]:
        """The row as each other scanner gives it, with the same columns and covariates."""
        return {
            scanner: self.values | json_numbers({name: own[name] for name in own if name in self.values})
            for scanner, own in self.found.repeats.items()
        }


@dataclass
class Cohort:
    design: Design
    rows: list[Row] = field(default_factory=list)
    left_out: list[tuple[Case, str]] = field(default_factory=list)

    @cached_property
    def study(self) -> Study:
        design, outcome = self.design, OUTCOMES[self.design.outcome]
        # By code, not id, so that the folds do not depend on the order of entry.
        rows = {row.case.patient.code: row for row in self.rows}
        times = {code: time_after(row.case, outcome, row.visit) for code, row in rows.items()}
        return Study(
            **design.model_dump(
                include={"recipe", "variant", "covariates", "scheme", "permutations", "select_first"}
            ),
            rows={code: row.values for code, row in rows.items()},
            labels={code: row.label for code, row in rows.items()},
            classes=outcome.classes,
            survival={code: time for code, time in times.items() if time},
            sites={code: row.case.record.site for code, row in rows.items() if row.case.record.site},
            batches={code: row.batch for code, row in rows.items() if row.batch},
            repeats={code: row.repeats for code, row in rows.items() if row.found.repeats},
            seed=SEED,
        )

    @cached_property
    def inputs_hash(self) -> str:
        sources = [
            (
                row.visit and row.visit.pk,
                row.found.feature_set_ids,
                row.found.imported_ids,
                row.found.spectra_ids,
            )
            for row in self.rows
        ]
        return fingerprint([self.study.model_dump(), sources])

    @property
    def cautions(self) -> list[str]:
        cautions = []
        if self.design.is_concurrent:
            cautions.append(
                "Concurrent: the outcome is read off the same scans as the features, so these figures do not "
                "show prediction. Judge the model on survival after the visit."
            )
        outcome, worse = OUTCOMES[self.design.outcome], [row for row in self.rows if row.label is False]
        if settled := sum(has_progressed(row.case, outcome, row.visit) for row in worse):
            cautions.append(
                f"{settled} of the {len(worse)} patients with the worse outcome had already progressed at "
                "the visit. Calling them is no prediction, and may raise the AUC. The compare page can leave "
                "them out."
            )
        scored = self.rows if outcome.name == "modified-response" else []
        if settled := sum(has_given_score(row.case, row.visit) for row in scored):
            cautions.append(
                f"For {settled} of the {len(scored)} patients, the score has no size at pathology and is "
                "read off the visit or an earlier one. Calling them is no prediction, and may raise the AUC."
            )
        if self.design.features == IMPORTED:
            cautions.append(
                f"Imported features have no date, and are taken as known at {self.design.visit}. "
                "A column that was measured later would flatter the model."
            )
        phases = Counter(
            row.found.scans[0].get_phase_display().lower() for row in self.rows if row.found.scans
        )
        if len(phases) > 1:
            counts = ", ".join(f"{count} {phase}" for phase, count in phases.most_common())
            cautions.append(f"Patients differ in contrast phase ({counts}), which alters their features.")
        settings = Counter(row.found.setting for row in self.rows if row.found.setting)
        if len(settings) > 1:
            counts = ", ".join(f"{count} at “{setting}”" for setting, count in settings.most_common())
            cautions.append(f"Patients differ in scanner setting ({counts}), which may alter their features.")
        return cautions


def build_cohort(cases: list[Case], design: Design) -> Cohort:
    cohort, source = Cohort(design), source_for(design, cases)
    for case in cases:
        try:
            cohort.rows.append(_row(design, source, case))
        except InputError as lack:
            cohort.left_out.append((case, str(lack)))
    return cohort


def _row(design: Design, source: Source, case: Case) -> Row:
    outcome = OUTCOMES[design.outcome]
    if condition := unmet(design.subgroup, case.record):
        raise InputError(f"Outside the chosen cohort: {condition}.")
    visit = None if design.visit == BASELINE else early_visit(case, outcome, design.visit)
    # Ultrasound is taken between CT scans, so lesions need no finding at its visits.
    if design.features != ULTRASOUND:
        check_read(case, visit)
    if reason := outcome.not_asked(case.review):
        raise InputError(reason)
    found = source(case, None if design.inputs == "baseline" else visit)
    wanted = _wanted(design.columns, design.except_columns, tuple(found.values))
    if found.values and not wanted:
        raise InputError("None of the features matches the chosen columns.")
    values: Values = {**json_numbers({name: found.values[name] for name in wanted})}
    for name in design.covariates:
        if name in values:
            raise InputError(f"{name} is the name of both a feature and a covariate.")
        own = trait(case.record, name)
        values[name] = own if own is None or isinstance(own, str) else float(own)
    if all(value is None for value in values.values()):
        raise InputError("Every chosen feature and covariate is missing.")
    return Row(case, visit, values, found, _batch(design, case, found), *outcome.of(case.review))


@lru_cache(maxsize=8)
def _wanted(keep: tuple[str, ...], drop: tuple[str, ...], names: tuple[str, ...]) -> list[str]:
    def matches(name: str, patterns: tuple[str, ...]) -> bool:
        return any(name == each or fnmatchcase(name.casefold(), each.casefold()) for each in patterns)

    return [name for name in names if (not keep or matches(name, keep)) and not matches(name, drop)]


def _batch(design: Design, case: Case, found: Found) -> str:
    if not design.harmonise:
        return ""
    if design.harmonise == "site":
        batch = case.record.site
    elif found.scanner:
        batch = found.scanner
    elif found.scans:
        scanners = {scan.scanner for scan in found.scans}
        batch = " and ".join(sorted(scanners)) if all(scanners) else ""
    else:
        stated = (value for name, value in case.covariates.items() if name.casefold() == "scanner")
        batch = as_text(next(stated, ""))
    if not batch:
        raise InputError(f"The {design.harmonise} is not known, and the model is harmonised by it.")
    return batch
