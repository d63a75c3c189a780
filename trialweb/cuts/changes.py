"""What changed between two cuts, and why."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime

import msgspec

from trialweb.cuts import files
from trialweb.cuts.ledger import Account, Ledger
from trialweb.cuts.trail import Edit, Trail
from trialweb.imports.wording import name_of
from trialweb.trials.models import Trial

# Causes come before their consequences.
KINDS = {
    "setting": "Settings",
    "patient": "Patients",
    "visit": "Visits",
    "amended": "Values amended",
    "added": "Values added",
    "cutoff": "Values moved by the cut-off",
    "call": "Calls",
    "endpoint": "Endpoints",
    "model": "Models",
}
COLUMNS = ("kind", "patient", "item", "before", "after", "why", "who", "when")
CUTOFF, SOFTWARE = "clinical_cut-off", "software"
CAUSES_NAMED = 4
NOBODY = Account("", {}, None)


class Difference(msgspec.Struct, frozen=True, array_like=True, gc=False):
    kind: str
    patient_id: int | None
    patient: str
    item: str
    before: str
    after: str
    why: str
    who: str = ""
    when: datetime | None = None

    @property
    def row(self) -> dict[str, object]:
        return {name: getattr(self, name) for name in COLUMNS} | {"when": self.when and self.when.isoformat()}


def differences(trial: Trial, earlier: Ledger, later: Ledger) -> list[Difference]:
    trail = Trail(trial, after=earlier.last_entry, through=later.last_entry)
    found = [
        Difference(
            "setting",
            None,
            "",
            name.replace("_", " ").capitalize(),
            old,
            new,
            *_account(trail.of(None, name)),
        )
        for name, old, new in _differing(earlier.settings, later.settings)
    ]
    settings = [each.item.lower() for each in found if each.item not in ("Name", "Clinical cut-off")]
    for patient, account in later.accounts.items():
        known = earlier.accounts.get(patient, NOBODY)
        if known != account:
            found += _Patient(patient, known, account, trail).differences(settings)
    why = "Follows from the cut's patients, outcomes and models."
    found += [Difference("model", None, "", *each, why) for each in _differing(earlier.models, later.models)]
    order = {kind: position for position, kind in enumerate(KINDS)}
    return sorted(found, key=lambda each: order[each.kind])


def keep(found: list[Difference]) -> str:
    """A stored format."""
    by_kind = {kind: [each for each in found if each.kind == kind] for kind in KINDS}
    return files.keep(msgspec.json.encode({"format": files.FORMAT, **by_kind}))


class Listing:
    """Stored differences as a sequence that decodes only the rows asked for, so that any page is quick."""

    def __init__(self, file: str, kind: str = "") -> None:
        stored = files.decode(files.read(file), dict[str, int | list[msgspec.Raw]])
        by_kind = {name: rows for name, rows in stored.items() if isinstance(rows, list)}
        self.counts = {name: len(rows) for name, rows in by_kind.items()}
        self._rows = [row for name, rows in by_kind.items() if kind in ("", name) for row in rows]

    def __len__(self) -> int:
        return len(self._rows)

    def __getitem__(self, rows: slice) -> list[Difference]:
        return list(map(msgspec.json.Decoder(Difference).decode, self._rows[rows]))


@dataclass(frozen=True)
class _Patient:
    pk: int
    old: Account
    new: Account
    trail: Trail

    def differences(self, settings: list[str]) -> list[Difference]:
        if self.old.inside is None or self.new.inside is None:
            return [] if self.old.inside == self.new.inside else [self._membership()]
        causes = list(self._causes(self.old.inside, self.new.inside))
        why = _because([each.item for each in causes] + [f"the setting {name}" for name in settings])
        found = [
            self._row("call", f"{criteria} at {visit}", old, new, why)
            for visit in self.old.calls | self.new.calls
            if visit in self.old.inside and visit in self.new.inside
            for criteria, old, new in _differing(self.old.calls.get(visit, {}), self.new.calls.get(visit, {}))
        ]
        found += [
            self._row("endpoint", *each, why) for each in _differing(self.old.endpoints, self.new.endpoints)
        ]
        return causes + found

    def _membership(self) -> Difference:
        joined = self.new.inside is not None
        before, after = ("", "in the cut") if joined else ("in the cut", "")
        if self.old is NOBODY:
            return self._row(
                "patient", "Patient", before, after, *_account(self.trail.of(self.pk, "Patient"), "Added.")
            )
        starts = self.trail.of(self.pk, "Treatment start", "Randomisation")
        why = "Started inside this cut-off." if joined else "Had not started by this cut-off."
        return self._row("patient", "Patient", before, after, *_account(starts, why))

    def _causes(
        self, old: Mapping[str, dict[str, str]], new: Mapping[str, dict[str, str]]
    ) -> Iterator[Difference]:
        for visit in {**old, **new}:
            if visit in old and visit in new:
                yield from (self._value(visit, *each) for each in _differing(old[visit], new[visit]))
                continue
            name = name_of("visit", (visit,))
            was, now = self.old.recorded.get(visit, {}), self.new.recorded.get(visit, {})
            if was and now:
                why = "Newly inside the cut-off." if visit in new else "Outside this cut-off."
            else:
                why = "Entered since." if now else "Removed or renamed."
            edits = self.trail.of(self.pk, *(each for each, *_ in _differing(was, now)))
            before, after = _visit(old, self.old, visit, name), _visit(new, self.new, visit, name)
            yield self._row("visit", visit, before, after, *_account(edits, why))

    def _value(self, visit: str, name: str, old: str, new: str) -> Difference:
        was, now = (each.recorded.get(visit, {}).get(name) for each in (self.old, self.new))
        if was == now:
            return self._row("cutoff", name, old, new, "Not amended, but cut differently.")
        edits = self.trail.of(self.pk, name)
        if was is None:
            return self._row("added", name, old, new, *_account(edits, "Entered since."))
        why, who, when = _account(edits)
        return self._row("amended", name, old, new, why or "No reason is recorded.", who, when)

    def _row(
        self, kind: str, item: str, old: str, new: str, why: str, who: str = "", when: datetime | None = None
    ) -> Difference:
        return Difference(kind, self.pk, self.new.code, item, old, new, why, who, when)


def _visit(inside: Mapping[str, dict[str, str]], account: Account, visit: str, name: str) -> str:
    calls = [f"{criteria} {call}" for criteria, call in account.calls.get(visit, {}).items()]
    return "; ".join([inside[visit][name], *calls]) if visit in inside else ""


def _differing(old: Mapping[str, str], new: Mapping[str, str]) -> list[tuple[str, str, str]]:
    return [
        (name, old.get(name, ""), new.get(name, ""))
        for name in {**old, **new}
        if old.get(name) != new.get(name)
    ]


def _account(edits: list[Edit], opening: str = "") -> tuple[str, str, datetime | None]:
    """Every reason and author, in order, and the time of the last edit."""
    reasons = "; ".join(dict.fromkeys(each.reason for each in edits if each.reason))
    authors = ", ".join(dict.fromkeys(each.who for each in edits))
    return f"{opening} {reasons}".strip(), authors, edits[-1].at if edits else None


def _because(causes: list[str]) -> str:
    if not causes:
        return (
            "Neither this patient's values nor the settings differ, so the software derives it differently."
        )
    more = f" and {len(causes) - CAUSES_NAMED} more" if len(causes) > CAUSES_NAMED else ""
    return f"Follows from: {'; '.join(causes[:CAUSES_NAMED])}{more}."
