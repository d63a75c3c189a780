from functools import cached_property
from operator import attrgetter
from typing import Any, Self

from django.db import models
from django.urls import reverse

from analysis.patients.outcomes import OUTCOMES, Outcome
from analysis.prediction import RECIPES, Recipe
from analysis.prediction.results import Evaluation, Performance
from trialweb.accounts.models import User
from trialweb.jobs.models import Job
from trialweb.predictions.design import Design
from trialweb.reads.models import FeatureSet, ImportedFeatures
from trialweb.trials.models import CURRENT, Patient, Timepoint, Trial, Versioned
from trialweb.ultrasound.models import Spectra


class PredictorQuerySet(models.QuerySet["Predictor"]):
    def in_use(self) -> Self:
        return self.filter(removed=False)


class Predictor(models.Model):
    """A design that a trial keeps trained on its current data, or a locked model that it keeps applying."""

    trial = models.ForeignKey(Trial, models.PROTECT, related_name="predictors")
    # Counts the trial's predictors from 1.
    number = models.PositiveIntegerField()
    choices = models.JSONField()
    # This predictor's own, or another trial's that is being validated here.
    locked_model = models.ForeignKey("TrainedModel", models.PROTECT, null=True, related_name="+")
    locked_at = models.DateTimeField(null=True)
    locked_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    # Training was cancelled, and stays off until someone asks again.
    paused = models.BooleanField(default=False)
    removed = models.BooleanField(default=False)
    # How often it has been asked for, which makes each request a job of its own.
    requests = models.PositiveIntegerField(default=0, editable=False)

    # The rest is what a worker found when it last brought this predictor up to date.
    checked_revision = models.BigIntegerField(default=-1, editable=False)
    # Why there is no current model.
    problem = models.TextField(blank=True, editable=False)
    # By patient id: why they have no prediction, and why their outcome is unknown.
    left_out = models.JSONField(default=dict, editable=False)
    unlabelled = models.JSONField(default=dict, editable=False)
    cautions = models.JSONField(default=list, editable=False)
    # A locked model's Performance on patients it never trained on, or why there is none yet.
    validated = models.JSONField(null=True, editable=False)
    validation_problem = models.TextField(blank=True, editable=False)

    objects = PredictorQuerySet.as_manager()
    # A data cut's copy of a predictor holds the cut's own, which take the place of the stored ones.
    held_predictions: "list[Prediction] | None" = None

    class Meta:
        ordering = ["id"]
        constraints = [models.UniqueConstraint("trial", "number", name="one_predictor_per_number")]

    def __str__(self) -> str:
        return f"Model {self.number}: {self.design.recipe}"

    def get_absolute_url(self) -> str:
        return reverse("model", args=[self.trial_id, self.number])

    @cached_property
    def design(self) -> Design:
        return Design.model_validate(self.choices)

    @property
    def method(self) -> Recipe:
        return RECIPES[self.design.recipe]

    @property
    def variant_label(self) -> str:
        return self.method.variants[self.design.variant]

    @property
    def outcome(self) -> Outcome:
        return OUTCOMES[self.design.outcome]

    @property
    def outcome_title(self) -> str:
        return self.outcome.title(self.trial.protocol)

    @property
    def is_stale(self) -> bool:
        return self.checked_revision < self.trial.revision

    @cached_property
    def model(self) -> "TrainedModel | None":
        return self.locked_model or self.trained_models.filter(CURRENT).first()

    def predicted(self, *fields: str) -> list[tuple[Any, ...]]:
        """Those fields of each current prediction. Tables read them here, so that they follow a data cut."""
        if self.held_predictions is None:
            return list(self.predictions.filter(CURRENT).values_list(*fields))
        getters = [attrgetter(name.replace("__", ".")) for name in fields]
        return [tuple(get(each) for get in getters) for each in self.held_predictions]

    @property
    def is_from_another_trial(self) -> bool:
        return self.locked_model is not None and self.locked_model.predictor_id != self.pk

    @property
    def validation(self) -> Performance | None:
        return Performance.model_validate(self.validated) if self.validated else None


class TrainedModel(Versioned):
    predictor = models.ForeignKey(Predictor, models.PROTECT, related_name="trained_models")
    # Of every row, label and feature set that went in.
    inputs_hash = models.CharField(max_length=64)
    trained_on_simulated = models.BooleanField()
    # As it was worded then, since a trial may later move its landmark.
    outcome_title = models.CharField(max_length=120)
    # Those with a known outcome, and those of them with the better one.
    patients = models.PositiveIntegerField()
    positives = models.PositiveIntegerField()
    auc = models.FloatField()
    auc_low = models.FloatField()
    auc_high = models.FloatField()
    seed = models.BigIntegerField()
    settings = models.JSONField(editable=False)
    # An analysis.prediction.Model: plain numbers, never a pickle.
    parameters = models.JSONField(editable=False)
    results = models.JSONField(editable=False)
    versions = models.JSONField(editable=False)

    class Meta:
        constraints = [models.UniqueConstraint("predictor", condition=CURRENT, name="one_current_model")]

    def __str__(self) -> str:
        return f"{self.predictor} on {self.patients} patients"

    @cached_property
    def evaluation(self) -> Evaluation:
        return Evaluation.model_validate(self.results)


class Prediction(Versioned):
    predictor = models.ForeignKey(Predictor, models.PROTECT, related_name="predictions")
    model = models.ForeignKey(TrainedModel, models.PROTECT, related_name="predictions")
    patient = models.ForeignKey(Patient, models.PROTECT, related_name="predictions")
    # Nothing later went into this patient's row. Empty for a prediction at baseline.
    timepoint = models.ForeignKey(Timepoint, models.PROTECT, null=True, related_name="predictions")
    feature_sets = models.ManyToManyField(FeatureSet, related_name="predictions")
    imported_features = models.ManyToManyField(ImportedFeatures, related_name="predictions")
    spectra = models.ManyToManyField(Spectra, related_name="predictions")
    # Of the values that the model reads, by which it knows this patient again.
    inputs_hash = models.CharField(max_length=64)
    # The patient's row, if it is short. A long one follows from the features named above.
    inputs = models.JSONField(editable=False)
    # The patient's outcome at the time of training; None if it took no part in that.
    label = models.BooleanField(null=True)
    # From 0 to 1, higher where the better outcome is more likely.
    score = models.FloatField()
    cutoff = models.FloatField()
    positive = models.BooleanField()
    out_of_fold = models.BooleanField()
    why = models.TextField()
    # Each has a column, the patient's value, and its effect on the score.
    contributions = models.JSONField(editable=False)
    # By scanner: what the same models say of the patient's recordings on it.
    repeats = models.JSONField(default=dict, editable=False)

    class Meta:
        constraints = [
            models.UniqueConstraint("predictor", "patient", condition=CURRENT, name="one_current_prediction"),
            models.CheckConstraint(
                condition=models.Q(label=None) | models.Q(out_of_fold=True), name="never_sees_own_answer"
            ),
        ]

    def __str__(self) -> str:
        return f"prediction for {self.patient}"

    @property
    def call(self) -> str:
        return self.predictor.outcome.classes[not self.positive]


class Run(models.Model):
    """A training under way, with its own copy of the data so that every worker sees the same."""

    predictor = models.OneToOneField(Predictor, models.PROTECT, related_name="run")
    revision = models.BigIntegerField()
    inputs_hash = models.CharField(max_length=64)
    # JSON as text, since a database's own JSON type need not keep the order of columns.
    study = models.TextField()
    # By patient code: the rows that their prediction will name.
    origins = models.JSONField()
    # What the predictor will say of its cohort.
    notes = models.JSONField()
    jobs = models.ManyToManyField(Job, related_name="runs")

    def __str__(self) -> str:
        return f"training of {self.predictor}"


class RunPart(models.Model):
    run = models.ForeignKey(Run, models.CASCADE, related_name="parts")
    name = models.CharField(max_length=80)
    result = models.TextField(blank=True)
    problem = models.TextField(blank=True)

    def __str__(self) -> str:
        return f"{self.name} of {self.run}"
