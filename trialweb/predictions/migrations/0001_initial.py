import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    dependencies = [
        ("jobs", "0001_initial"),
        ("reads", "0001_initial"),
        ("trials", "0001_initial"),
        ("ultrasound", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]
    operations = [
        migrations.CreateModel(
            name="Predictor",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("number", models.PositiveIntegerField()),
                ("choices", models.JSONField()),
                ("locked_at", models.DateTimeField(null=True)),
                ("paused", models.BooleanField(default=False)),
                ("removed", models.BooleanField(default=False)),
                ("requests", models.PositiveIntegerField(default=0, editable=False)),
                ("checked_revision", models.BigIntegerField(default=-1, editable=False)),
                ("problem", models.TextField(blank=True, editable=False)),
                ("left_out", models.JSONField(default=dict, editable=False)),
                ("unlabelled", models.JSONField(default=dict, editable=False)),
                ("cautions", models.JSONField(default=list, editable=False)),
                ("validated", models.JSONField(editable=False, null=True)),
                ("validation_problem", models.TextField(blank=True, editable=False)),
                (
                    "locked_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="predictors",
                        to="trials.trial",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("trial"), models.F("number"), name="one_predictor_per_number"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Run",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("revision", models.BigIntegerField()),
                ("inputs_hash", models.CharField(max_length=64)),
                ("study", models.TextField()),
                ("origins", models.JSONField()),
                ("notes", models.JSONField()),
                ("jobs", models.ManyToManyField(related_name="runs", to="jobs.job")),
                (
                    "predictor",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="run",
                        to="predictions.predictor",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="RunPart",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=80)),
                ("result", models.TextField(blank=True)),
                ("problem", models.TextField(blank=True)),
                (
                    "run",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="parts",
                        to="predictions.run",
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="TrainedModel",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("inputs_hash", models.CharField(max_length=64)),
                ("trained_on_simulated", models.BooleanField()),
                ("outcome_title", models.CharField(max_length=120)),
                ("patients", models.PositiveIntegerField()),
                ("positives", models.PositiveIntegerField()),
                ("auc", models.FloatField()),
                ("auc_low", models.FloatField()),
                ("auc_high", models.FloatField()),
                ("seed", models.BigIntegerField()),
                ("settings", models.JSONField(editable=False)),
                ("parameters", models.JSONField(editable=False)),
                ("results", models.JSONField(editable=False)),
                ("versions", models.JSONField(editable=False)),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "predictor",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="trained_models",
                        to="predictions.predictor",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("predictor"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_current_model",
                    )
                ]
            },
        ),
        migrations.AddField(
            model_name="predictor",
            name="locked_model",
            field=models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.PROTECT,
                related_name="+",
                to="predictions.trainedmodel",
            ),
        ),
        migrations.CreateModel(
            name="Prediction",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("inputs_hash", models.CharField(max_length=64)),
                ("inputs", models.JSONField(editable=False)),
                ("label", models.BooleanField(null=True)),
                ("score", models.FloatField()),
                ("cutoff", models.FloatField()),
                ("positive", models.BooleanField()),
                ("out_of_fold", models.BooleanField()),
                ("why", models.TextField()),
                ("contributions", models.JSONField(editable=False)),
                ("repeats", models.JSONField(default=dict, editable=False)),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                ("feature_sets", models.ManyToManyField(related_name="predictions", to="reads.featureset")),
                (
                    "imported_features",
                    models.ManyToManyField(related_name="predictions", to="reads.importedfeatures"),
                ),
                (
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="predictions",
                        to="trials.patient",
                    ),
                ),
                ("spectra", models.ManyToManyField(related_name="predictions", to="ultrasound.spectra")),
                (
                    "timepoint",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="predictions",
                        to="trials.timepoint",
                    ),
                ),
                (
                    "predictor",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="predictions",
                        to="predictions.predictor",
                    ),
                ),
                (
                    "model",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="predictions",
                        to="predictions.trainedmodel",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("predictor"),
                        models.F("patient"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_current_prediction",
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("label", None), ("out_of_fold", True), _connector="OR"),
                        name="never_sees_own_answer",
                    ),
                ]
            },
        ),
    ]
