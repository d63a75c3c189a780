"""One job's work on an import: check it outside any transaction, then store the preview or apply it."""

from dataclasses import asdict

from django.core.exceptions import PermissionDenied
from django.http import Http404
from django.template.defaultfilters import pluralize

from analysis.errors import InputError
from analysis.tables.importing import propose
from analysis.tables.mapping import rows_at_fault
from trialweb.accounts.models import User
from trialweb.imports.apply import apply_plan
from trialweb.imports.checking import check, load_sheets
from trialweb.imports.closing import close
from trialweb.imports.models import Import, Stage
from trialweb.imports.preview import list_problems, summarise
from trialweb.imports.services import IF_CLEAN, log_exclusion
from trialweb.trials.changes import Change, membership_of, refuse_limited, require
from trialweb.trials.models import Site, Trial
from trialweb.trials.roles import Right


class Attempt:
    def __init__(self, source: Import, actor: User) -> None:
        self.source, self.actor = source, actor
        self.sheets = load_sheets(source)
        chosen = source.sheet_mappings
        self.mappings = {sheet.name: chosen.get(sheet.name) or propose(sheet) for sheet in self.sheets}
        self.already_logged = len(source.exclusions)

    def check(self, *, exclude_problems: str = "") -> None:
        """With `exclude_problems`, every row at fault is left out, and that is the reason on record."""
        self.own_site = self._own_site()
        self.found = check(self.source, self.sheets, self.mappings, self.own_site)
        while exclude_problems and (at_fault := rows_at_fault(self.found.problems)):
            for sheet, rows in at_fault.items():
                self.source.exclude(sheet, rows, reason=exclude_problems, by=self.actor)
            self.found = check(self.source, self.sheets, self.mappings, self.own_site)
        self.preview = summarise(self.source.trial, self.found, self.sheets)

    def finish(self, apply: str) -> str:
        """Under the trial's lock. `apply` is the fingerprint of the preview that was agreed to, if any."""
        source = self.source
        trial = Trial.objects.get(pk=source.trial_id)
        if self._own_site() != self.own_site or (apply and trial.revision != self.found.revision):
            self.check()
        change = Change(self.actor, trial.pk, reason=str(source))
        for exclusion in source.exclusions[self.already_logged :]:
            log_exclusion(change, source, exclusion)
        source.mappings = {name: asdict(mapping) for name, mapping in self.mappings.items()}
        source.preview, source.problems = self.preview, list_problems(self.found.problems, self.sheets)
        if self.found.is_clean and apply in (IF_CLEAN, self.preview["fingerprint"]):
            return self._apply(change, trial)
        source.save()
        if apply not in ("", IF_CLEAN):
            return (
                "Nothing was imported, because the trial's data changed after the preview. This is a new one."
            )
        return self._outlook()

    def _apply(self, change: Change, trial: Trial) -> str:
        plan = self.found.plan
        apply_plan(change, trial, plan, self.found.criteria)
        close(self.source, Stage.APPLIED)
        change.log("import applied", self.source, after=plan.counts)
        if not plan.patients:
            return f"{self._rows()} read. All of it was already stored, so nothing changed."
        return f"{self._rows()} imported, for {len(plan.patients):,} patient{pluralize(len(plan.patients))}."

    def _outlook(self) -> str:
        plan = self.found.plan
        if not self.found.is_clean:
            return "There are questions or problems to settle before this can be applied."
        if not plan.patients:
            return f"{self._rows()} read. All of it is already stored, so there is nothing to apply."
        unchanged = f" {plan.unchanged_patients:,} are as stored already." if plan.unchanged_patients else ""
        return (
            f"{self._rows()} read, with something to write for {len(plan.patients):,} "
            f"patient{pluralize(len(plan.patients))}.{unchanged} Look it over, then apply it."
        )

    def _rows(self) -> str:
        return f"{self.found.rows_read:,} row{pluralize(self.found.rows_read)}"

    def _own_site(self) -> Site | None:
        try:
            membership = membership_of(self.actor, self.source.trial_id)
            refuse_limited(membership)
            require(membership, Right.ENTER)
        except (Http404, PermissionDenied):
            raise InputError(f"{self.actor} may no longer enter data in this trial.") from None
        return membership.site
