"""Making a cut's files from one state of its trial."""

from collections.abc import Callable
from dataclasses import asdict
from datetime import date
from functools import partial

from django.db.models import Max
from django.utils import timezone

from analysis.errors import InputError
from trialweb.audit.models import AuditEntry
from trialweb.audit.services import snapshot
from trialweb.cuts import changes, files
from trialweb.cuts.contents import Contents, CutSelection, changes_dataset
from trialweb.cuts.ledger import Ledger, accounts
from trialweb.cuts.manifest import Manifest
from trialweb.cuts.models import Comparison, Cut, Freeze
from trialweb.cuts.refitting import Fit, fit
from trialweb.cuts.snapshot import one_state
from trialweb.cuts.source import Frozen, truncated
from trialweb.exports import TABLES
from trialweb.provenance import library_versions
from trialweb.reads.digests import Dossier, code_version, load_dossiers
from trialweb.storage import hash_of
from trialweb.trials.changes import worker_change
from trialweb.trials.models import Trial
from trialweb.trials.services import PROTOCOL_CHOICES

Progress = Callable[[float, str], None]


def freeze(cut_id: int, progress: Progress) -> Callable[[], None]:
    """Writes the files now, and returns the function that stores the rows which name them."""
    with one_state():
        made, comparison = _freeze(Cut.objects.select_related("trial", "author").get(pk=cut_id), progress)

    def store() -> None:
        with worker_change(made.cut.trial) as change:
            made.save()
            checksums = {"manifest": hash_of(made.manifest), "archive": hash_of(made.archive)}
            change.log("cut frozen", made.cut, after={"frozen_at": made.at, **checksums})
            if comparison:
                comparison.save()

    return store


def compare(earlier: Cut, later: Cut) -> Comparison:
    ledgers = Ledger.read(earlier.freeze.ledger), Ledger.read(later.freeze.ledger)
    return Comparison(
        earlier=earlier, later=later, file=changes.keep(changes.differences(later.trial, *ledgers))
    )


def _freeze(cut: Cut, progress: Progress) -> tuple[Freeze, Comparison | None]:
    trial, at = cut.trial, timezone.now()
    progress(0, "Reading the trial")
    whole = load_dossiers(trial, trial.patients.all())
    kept = _inside(whole, cut.cutoff)
    fits = _fits(cut, kept, progress)
    contents = _contents(Frozen(trial, kept), cut.cutoff, fits, Contents(at), progress)
    progress(0.85, "Working out what changed")
    last_entry = AuditEntry.objects.filter(trial_id=trial.pk).aggregate(last=Max("pk"))["last"]
    models = {str(each.predictor): each.summary for each in fits}
    ledger = Ledger(
        at, cut.cutoff, last_entry, _settings(trial, cut.cutoff), models, accounts(trial, whole, kept)
    )
    previous = Cut.objects.filter(trial=trial).exclude(freeze=None).order_by("-freeze__at").first()
    comparison = None
    if previous:
        found = changes.differences(trial, Ledger.read(previous.freeze.ledger), ledger)
        if cut.cutoff and cut.cutoff < (previous.cutoff or previous.freeze.at.date()):
            why = f"Cut {previous.number} reaches past this cut-off, so it would show later events."
            contents.notes.append(f"There is no table changes. {why}")
        else:
            contents.add("Changes", partial(changes_dataset, trial, found, at))
        comparison = Comparison(earlier=previous, later=cut, file=changes.keep(found))
    contents.notes += _undated(whole) if cut.cutoff else []
    manifest = files.keep(_manifest(cut, ledger, fits, contents).encode())
    progress(0.9, "Writing the ZIP")
    stored = {"manifest": manifest, "archive": contents.archive(manifest), "ledger": ledger.keep()}
    return Freeze(cut=cut, at=at, patients=len(kept), previous=previous, **stored), comparison


def _inside(whole: list[Dossier], cutoff: date | None) -> list[Dossier]:
    if cutoff is None:
        return whole
    try:
        kept = [found for each in whole if (found := truncated(each, cutoff))]
    except InputError:
        # Members limited to one site can read a job's message, so it names nobody.
        raise InputError("A patient without dates was entered meanwhile. Ask again to see who.") from None
    if not kept:
        raise InputError(f"No patient had started by {cutoff}.")
    return kept


def _fits(cut: Cut, kept: list[Dossier], progress: Progress) -> list[Fit]:
    predictors, cases = list(cut.trial.predictors.in_use()), [each.case for each in kept]

    def report(position: int, done: float) -> None:
        progress(0.15 + 0.3 * (position + done) / len(predictors), f"Model {predictors[position].number}")

    return [
        fit(each, cases, cut.cutoff, partial(report, position)) for position, each in enumerate(predictors)
    ]


def _contents(
    source: Frozen, cutoff: date | None, fits: list[Fit], contents: Contents, progress: Progress
) -> Contents:
    fitted = tuple(each.predictor for each in fits if each.predictor.model)
    selection = CutSelection(source, cutoff=cutoff, fitted=fitted)
    others = any(case.read != each.case.read for each in source.dossiers for case in each.reads)
    for done, name in enumerate(contents.add_exports(selection, with_other_reads=others)):
        progress(0.45 + 0.4 * done / len(TABLES), f"Writing {name}")
    return contents


def _settings(trial: Trial, cutoff: date | None) -> dict[str, str]:
    protocol = {name: value for name, value in asdict(trial.protocol).items() if name in PROTOCOL_CHOICES}
    values = protocol | snapshot(trial) | {"criteria": ", ".join(trial.criteria)}
    del values["protocol_choices"]
    software = f"trialweb {library_versions()['trialweb']} ({code_version()[:8]})"
    values |= {changes.CUTOFF: cutoff, changes.SOFTWARE: software}
    return {name: "none" if value is None else str(value) for name, value in values.items()}


def _undated(whole: list[Dossier]) -> list[str]:
    records, notes = [each.case.record for each in whole], []
    if count := sum(each.complete_pathology is not None or each.residual_mm is not None for each in records):
        notes.append(f"Pathology results have no date, so they are left out (patients: {count}).")
    if any(each.covariates for each in records):
        notes.append("Covariates have no date, and are taken as known at baseline.")
    return notes


def _manifest(cut: Cut, ledger: Ledger, fits: list[Fit], contents: Contents) -> Manifest:
    not_started = [each.code for each in ledger.accounts.values() if each.inside is None]
    models = [
        {
            "model": each.predictor.number,
            "choices": each.predictor.choices,
            "included": each.predictor.model is not None,
            "summary": each.summary,
            "note": each.note,
            "cautions": each.cautions,
        }
        for each in fits
    ]
    return Manifest(
        trial=cut.trial.name,
        simulated=cut.trial.simulated,
        number=cut.number,
        name=cut.name,
        note=cut.note,
        author=str(cut.author),
        cutoff=cut.cutoff,
        frozen_at=ledger.at,
        revision=cut.trial.revision,
        patients=len(ledger.accounts) - len(not_started),
        not_started=not_started,
        settings=ledger.settings,
        versions=library_versions(),
        models=models,
        notes=contents.notes,
        tables=contents.tables,
    )
