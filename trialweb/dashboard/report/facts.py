"""Sentences about a trained model, from what is stored and nothing else. An unknown fact is ""."""

from collections.abc import Iterable
from statistics import median

from analysis.patients.records import Covariate, PatientRecord
from analysis.patients.subgroups import as_text, trait
from analysis.prediction import Model
from analysis.prediction.encoding import listed
from analysis.prediction.steps.basic import Standardise
from analysis.response import criteria_label
from trialweb.dashboard.report.images import image_facts
from trialweb.dashboard.report.phrases import counted, spread, versions
from trialweb.dashboard.report.results import result_facts
from trialweb.dashboard.scored import Scored
from trialweb.dashboard.wording import cohort_label, input_choices
from trialweb.predictions.models import Predictor, TrainedModel
from trialweb.reads.subgroups import TRAITS
from trialweb.trials.models import CURRENT, Course


def report_facts(scored: Scored) -> dict[str, str]:
    predictor, stored = scored.predictor, scored.predictor.model
    assert stored
    model = Model.from_stored(stored.parameters)
    return (
        _question(predictor, stored)
        | _patients(scored)
        | _method(predictor, stored, model)
        | _use(predictor, stored, model)
        | image_facts(predictor)
        | result_facts(predictor, stored)
    )


def _question(predictor: Predictor, stored: TrainedModel) -> dict[str, str]:
    design, trial, (better, worse) = predictor.design, predictor.trial, predictor.outcome.classes
    aim = (
        "Evaluation of a locked model from another trial"
        if predictor.is_from_another_trial
        else "Development and internal validation of a model"
    )
    choices = "; ".join(f"{title}: {text}" for title, text in input_choices(trial, design).items())
    by_criteria = predictor.outcome.endpoint in ("pfs", "ttp")
    return {
        "aim": f"{aim}, for the outcome “{stored.outcome_title}”, predicted at {design.visit_label.lower()}.",
        "source": f"The trial “{trial}”.{' Its data are simulated.' if trial.simulated else ''}",
        "eligibility": f"Cohort: {cohort_label(design)}, where the chosen inputs exist at "
        f"{design.visit_label.lower()}.",
        "outcome": f"{stored.outcome_title}: {better} or {worse}. A patient whose outcome is unknown is "
        f"scored, but not judged."
        + (
            f" Progression is as the trial recorded it, or else by {criteria_label(trial.pfs_criteria)}."
            if by_criteria
            else ""
        ),
        "blinding": "This software does not hide outcomes or predictions from readers.",
        "predictors": f"{choices}.",
        "covariates": f"Clinical covariates: {', '.join(design.covariates) or 'none'}.",
    }


def _patients(scored: Scored) -> dict[str, str]:
    inclusion, described = scored.inclusion, scored.source.digests(TRAITS)
    traits = {row.fate.patient.pk: described[row.fate.patient.pk] for row in scored.rows}
    records = [
        PatientRecord("", site, arm, covariates=covariates) for site, arm, covariates in traits.values()
    ]
    courses = Course.objects.filter(CURRENT, patient__trial=scored.predictor.trial)
    classes = " and ".join(f"{len(patients)} {name}" for name, patients in inclusion.classes.items())
    reasons = "".join(f" {len(group)}: {reason}" for reason, group in inclusion.left_out_by_reason)
    starts = sorted(
        start for pk, start in courses.values_list("patient", "treatment_start") if start and pk in traits
    )
    days = [time[0] for row in scored.rows if (time := row.time)]
    covariates = (
        _described(name, [trait(each, name) for each in records])
        for name in scored.predictor.design.covariates
    )
    return {
        "flow": f"Of the trial's {inclusion.total} patients today, {inclusion.known} are included with "
        f"a known outcome ({classes}), "
        f"{len(inclusion.unknown)} with an unknown one, and {len(inclusion.left_out)} are left out.{reasons}",
        "dates": f"Treatment started from {starts[0]} to {starts[-1]} (n = {len(starts)})." if starts else "",
        "sites": counted("Scored patients by site", (each.site for each in records)),
        "arms": counted("Scored patients by arm", (each.arm for each in records)),
        "follow_up": f"Median time from the prediction to the event or censoring: {median(days):.0f} "
        f"days (n = {len(days)})."
        if days
        else "",
        "characteristics": " ".join(covariates),
    }


def _described(name: str, values: Iterable[Covariate | None]) -> str:
    every = list(values)
    known = [each for each in every if each is not None]
    missing = f" Missing for {len(every) - len(known)}." if len(known) < len(every) else ""
    if any(isinstance(each, str) for each in known) or len(set(known)) <= 2:
        return counted(name, map(as_text, known)) + missing
    return spread(name, [float(each) for each in known]) + missing


def _method(predictor: Predictor, stored: TrainedModel, model: Model) -> dict[str, str]:
    recipe, settings, design = predictor.method, stored.settings, predictor.design
    better, worse = predictor.outcome.classes
    scheme = (
        "Leave-one-out"
        if design.scheme == "leave-one-out"
        else f"{settings['repeats']} repeats of stratified {settings['folds']}-fold"
    )
    standardise = next((each for each in model.transforms if isinstance(each, Standardise)), None)
    clipped = f", clipped to ±{standardise.clip:g}" if standardise and standardise.clip else ""
    negatives = stored.patients - stored.positives
    return {
        "size": f"Development: {stored.patients} patients with a known outcome, {stored.positives} "
        f"{better} and {negatives} {worse}."
        + (" Censored patients also took part in fitting." if recipe.uses_survival else "")
        + (
            f" Validation: {new.n} new patients, {new.positives} {better}."
            if (new := predictor.validation)
            else ""
        ),
        "split": f"{scheme} cross-validation by patient, with seed {stored.seed}. The final model was "
        f"then fitted on all development patients.",
        "candidates": f"{len(model.columns):,} columns were offered to the recipe.",
        "algorithm": f"{recipe.title} ({recipe.name}; {predictor.variant_label}). {recipe.summary}"
        + (f" After “{recipe.paper}”." if recipe.paper else ""),
        "nesting": "Whatever the recipe fills in, scales, selects or tunes, it does again within each "
        "fold's training patients.",
        "scaling": f"Columns were turned into z-scores of the training patients{clipped}. Categories "
        f"were one-hot encoded."
        if standardise
        else "",
        "missing": "Columns missing in over half of the training patients were dropped, and other gaps "
        "took the training median."
        if standardise
        else "",
        "harmonising": f"ComBat by {design.harmonise}, fitted within each fold."
        if design.harmonise
        else "Features were not harmonised.",
        "imbalance": f"{stored.positives} against {negatives}. The patients who judge the model are "
        f"never resampled; any balancing is the recipe's own, within the folds. {recipe.summary}",
    }


def _use(predictor: Predictor, stored: TrainedModel, model: Model) -> dict[str, str]:
    kind = "A probability" if model.is_probability else "A score from 0 to 1, which is not a probability,"
    locked = predictor.locked_at
    return {
        "used": f"The final model uses {len(model.used_columns):,} of the columns: "
        f"{listed(model.used_columns, 30) or 'none'}.",
        "output": f"{kind} for “{model.classes[0]}”, which the final model calls at "
        f"{model.scorer.cutoff:.3g} or more. Each fold's cut-off was set without its held-out patients.",
        "updating": f"Locked on {locked:%Y-%m-%d}, and not updated or recalibrated since."
        if locked
        else "Not locked: it is trained again whenever the trial's data changes, and has had no "
        "external test.",
        "software": f"Trained on {stored.created_at:%Y-%m-%d} with {versions([stored.versions])}. Hash "
        f"of the inputs: {stored.inputs_hash[:16]}.",
        "files": "The model's page, in the trial that trained it, exports the whole model as JSON and "
        "its input rows as CSV.",
        "explanation": "Each prediction lists its largest contributions: the score, minus the score "
        "with one input at its typical value.",
    }
