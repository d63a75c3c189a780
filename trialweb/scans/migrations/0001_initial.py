import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("jobs", "0001_initial"),
        ("trials", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Scan",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("label", models.CharField(max_length=120)),
                ("modality", models.CharField(max_length=16)),
                ("series_uid", models.CharField(max_length=64)),
                ("frame_of_reference_uid", models.CharField(default="", editable=False, max_length=64)),
                ("sop_instance_uids", models.JSONField(default=list, editable=False)),
                ("volume_file", models.CharField(max_length=100)),
                ("dtype", models.CharField(editable=False, max_length=8)),
                ("grid", models.JSONField(editable=False)),
                ("acquisition", models.JSONField(editable=False)),
                ("notes", models.JSONField(default=list)),
                (
                    "proposed_phase",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("unenhanced", "Unenhanced"),
                            ("arterial", "Arterial"),
                            ("portal-venous", "Portal venous"),
                            ("delayed", "Delayed"),
                        ],
                        max_length=20,
                    ),
                ),
                (
                    "phase",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("unenhanced", "Unenhanced"),
                            ("arterial", "Arterial"),
                            ("portal-venous", "Portal venous"),
                            ("delayed", "Delayed"),
                        ],
                        max_length=20,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Entry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("token", models.CharField(editable=False, max_length=32, unique=True)),
                ("uid", models.CharField(max_length=64)),
                ("source_patient", models.CharField(editable=False, max_length=64)),
                ("date_shift_days", models.IntegerField(editable=False)),
                ("shifted_date", models.DateField(editable=False, null=True)),
                ("clues", models.JSONField(editable=False)),
                ("series", models.JSONField(editable=False)),
                ("report", models.JSONField(editable=False)),
                ("versions", models.JSONField(editable=False)),
                ("phases", models.JSONField(default=list)),
                ("outcome", models.CharField(blank=True, max_length=10)),
                (
                    "created_by",
                    models.ForeignKey(
                        editable=False,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "job",
                    models.ForeignKey(
                        editable=False,
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="jobs.job",
                    ),
                ),
                (
                    "timepoint",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.SET_NULL,
                        related_name="+",
                        to="trials.timepoint",
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="inbox", to="trials.trial"
                    ),
                ),
                (
                    "upload",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="jobs.job"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="ImportedMask",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("label", models.CharField(max_length=120)),
                ("file", models.CharField(max_length=100)),
                ("volume_mm3", models.FloatField()),
                (
                    "scan",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="imported_masks",
                        to="scans.scan",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
            },
        ),
        migrations.CreateModel(
            name="Study",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("uid", models.CharField(db_index=True, max_length=64)),
                ("source_patient", models.CharField(editable=False, max_length=64)),
                ("dicom_file", models.CharField(max_length=100)),
                ("shifted_date", models.DateField(editable=False, null=True)),
                ("report", models.JSONField(editable=False)),
                ("notes", models.JSONField(default=list)),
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
                    "timepoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="studies",
                        to="trials.timepoint",
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.AddField(
            model_name="scan",
            name="study",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="scans", to="scans.study"
            ),
        ),
        migrations.CreateModel(
            name="Waiver",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("rules", models.JSONField()),
                ("reason", models.TextField()),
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
                    "scan",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="waivers", to="scans.scan"
                    ),
                ),
            ],
            options={
                "abstract": False,
            },
        ),
        migrations.CreateModel(
            name="ImagingSettings",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                (
                    "thickness_mm",
                    models.FloatField(
                        help_text="A thicker one is a deviation.",
                        validators=[
                            django.core.validators.MinValueValidator(0.1),
                            django.core.validators.MaxValueValidator(50),
                        ],
                        verbose_name="thickest slice asked for, in mm",
                    ),
                ),
                (
                    "failing_thickness_mm",
                    models.FloatField(
                        help_text="A thicker one fails, and needs a waiver.",
                        validators=[
                            django.core.validators.MinValueValidator(0.1),
                            django.core.validators.MaxValueValidator(50),
                        ],
                        verbose_name="thickest slice that can be measured, in mm",
                    ),
                ),
                (
                    "baseline_days",
                    models.PositiveSmallIntegerField(
                        validators=[django.core.validators.MaxValueValidator(365)],
                        verbose_name="earliest baseline, in days before treatment starts",
                    ),
                ),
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
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="trials.trial"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("trial"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_imaging_protocol",
                    )
                ],
            },
        ),
    ]
