import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import trialweb.trials.fields


class Migration(migrations.Migration):
    initial = True
    dependencies = [
        ("scans", "0001_initial"),
        ("trials", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]
    operations = [
        migrations.CreateModel(
            name="CascadeResult",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("networks", models.TextField()),
                ("liver_file", models.CharField(max_length=100)),
                ("tumour_files", models.JSONField(editable=False)),
                ("doubts", models.JSONField(default=list)),
                ("versions", models.JSONField(editable=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "scan",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="cascade_results",
                        to="scans.scan",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("scan"), models.F("networks"), name="one_result_per_networks"
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="ImportedFeatures",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("values", models.JSONField(editable=False)),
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
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="imported_features",
                        to="trials.patient",
                    ),
                ),
                (
                    "timepoint",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="imported_features",
                        to="trials.timepoint",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("timepoint"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_feature_row_per_timepoint",
                    ),
                    models.UniqueConstraint(
                        models.F("patient"),
                        condition=models.Q(("superseded_at", None), ("timepoint", None)),
                        name="one_feature_row",
                    ),
                ]
            },
        ),
        migrations.CreateModel(
            name="Lesion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("name", models.CharField(max_length=40)),
                (
                    "role",
                    models.CharField(
                        choices=[("target", "target"), ("non-target", "non-target"), ("new", "new")],
                        max_length=12,
                    ),
                ),
                ("organ", models.CharField(max_length=60)),
                ("nodal", models.BooleanField(default=False)),
                ("locally_treated", models.BooleanField(default=False)),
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
            ],
            options={"ordering": ["id"]},
        ),
        migrations.CreateModel(
            name="Measurement",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("date", models.DateField(blank=True, null=True)),
                (
                    "study_day",
                    models.IntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-36500),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                    ),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("measured", "measured"),
                            ("too-small", "too-small"),
                            ("absent", "absent"),
                            ("present", "present"),
                            ("unequivocal-progression", "unequivocal-progression"),
                            ("equivocal", "equivocal"),
                            ("not-evaluated", "not-evaluated"),
                        ],
                        max_length=30,
                    ),
                ),
                (
                    "size_mm",
                    trialweb.trials.fields.ExactField(blank=True, decimal_places=6, max_digits=12, null=True),
                ),
                (
                    "viable_mm",
                    trialweb.trials.fields.ExactField(blank=True, decimal_places=6, max_digits=12, null=True),
                ),
                (
                    "mean_hu",
                    trialweb.trials.fields.ExactField(blank=True, decimal_places=6, max_digits=12, null=True),
                ),
                (
                    "slice_thickness_mm",
                    trialweb.trials.fields.ExactField(blank=True, decimal_places=6, max_digits=12, null=True),
                ),
                ("long_axis", models.JSONField(null=True)),
                ("short_axis", models.JSONField(null=True)),
                ("viable_axis", models.JSONField(null=True)),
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
                    "lesion",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="measurements",
                        to="reads.lesion",
                    ),
                ),
                (
                    "scan",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="measurements",
                        to="scans.scan",
                    ),
                ),
                (
                    "timepoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="measurements",
                        to="trials.timepoint",
                    ),
                ),
                (
                    "viable_scan",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="viable_measurements",
                        to="scans.scan",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("lesion"),
                        models.F("timepoint"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_current_measurement",
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="Mask",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("file", models.CharField(max_length=100)),
                ("method", models.CharField(max_length=40)),
                ("weights", models.TextField(blank=True, default="")),
                ("doubts", models.JSONField(default=list)),
                ("corrected_slices", models.JSONField(default=list)),
                ("volume_mm3", models.FloatField()),
                ("diameters", models.JSONField(editable=False)),
                ("versions", models.JSONField(editable=False)),
                (
                    "accepted_by",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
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
                    "measurement",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="masks",
                        to="reads.measurement",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("measurement"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_current_mask",
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="OrganRegion",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("organ", models.CharField(choices=[("aorta", "Aorta"), ("liver", "Liver")], max_length=12)),
                ("file", models.CharField(max_length=100)),
                ("method", models.CharField(max_length=40)),
                ("weights", models.TextField(blank=True, default="")),
                ("volume_mm3", models.FloatField()),
                ("mean_value", models.FloatField()),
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
                        on_delete=django.db.models.deletion.PROTECT, related_name="regions", to="scans.scan"
                    ),
                ),
            ],
        ),
        migrations.CreateModel(
            name="ParameterFile",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("title", models.CharField(max_length=80)),
                ("text", models.TextField()),
                ("is_valid", models.BooleanField(default=False)),
                ("problem", models.TextField(blank=True)),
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
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="parameter_files",
                        to="trials.trial",
                    ),
                ),
            ],
            options={"ordering": ["id"]},
        ),
        migrations.CreateModel(
            name="FeatureSet",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=40)),
                ("subtracted", models.JSONField(default=list, editable=False)),
                ("key", models.CharField(editable=False, max_length=64, unique=True)),
                ("values", models.JSONField(editable=False)),
                ("problem", models.TextField(blank=True)),
                ("versions", models.JSONField(editable=False)),
                (
                    "mask",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="feature_sets",
                        to="reads.mask",
                    ),
                ),
                (
                    "region",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="feature_sets",
                        to="reads.organregion",
                    ),
                ),
                (
                    "parameter_file",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="feature_sets",
                        to="reads.parameterfile",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.CheckConstraint(
                        condition=models.Q(("mask", None), ("region", None), _negated=True),
                        name="features_of_something",
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="Read",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("imported_reader", models.CharField(blank=True, max_length=60)),
                ("accepted", models.BooleanField(default=False)),
                ("in_adjudication", models.BooleanField(default=False)),
                ("replaced", models.BooleanField(default=False)),
                ("tracked_revision", models.BigIntegerField(default=-1, editable=False)),
                (
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="reads", to="trials.patient"
                    ),
                ),
                (
                    "reader",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reads",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("patient"), models.F("reader"), name="one_read_per_reader"
                    ),
                    models.UniqueConstraint(
                        models.F("patient"),
                        models.F("imported_reader"),
                        condition=models.Q(("reader", None)),
                        name="one_read_per_name",
                    ),
                    models.UniqueConstraint(
                        models.F("patient"), condition=models.Q(("accepted", True)), name="one_accepted_read"
                    ),
                ],
            },
        ),
        migrations.CreateModel(
            name="Proposal",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(editable=False, max_length=64)),
                ("file", models.CharField(blank=True, max_length=100)),
                ("weights", models.TextField(blank=True)),
                ("volume_mm3", models.FloatField(null=True)),
                ("long_axis", models.JSONField(null=True)),
                ("short_axis", models.JSONField(null=True)),
                ("place", models.JSONField(null=True)),
                ("doubts", models.JSONField(default=list)),
                (
                    "outcome",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("accepted", "Accepted"),
                            ("dismissed", "Dismissed"),
                            ("replaced", "Replaced"),
                        ],
                        max_length=10,
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "cascade",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="proposals",
                        to="reads.cascaderesult",
                    ),
                ),
                (
                    "scan",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="proposals", to="scans.scan"
                    ),
                ),
                (
                    "source",
                    models.ForeignKey(
                        null=True,
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="+",
                        to="reads.measurement",
                    ),
                ),
                (
                    "read",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="proposals", to="reads.read"
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("read"),
                        models.F("key"),
                        condition=models.Q(("outcome", "")),
                        name="one_open_proposal",
                    )
                ],
            },
        ),
        migrations.AddField(
            model_name="organregion",
            name="read",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="regions", to="reads.read"
            ),
        ),
        migrations.AddField(
            model_name="lesion",
            name="read",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT, related_name="lesions", to="reads.read"
            ),
        ),
        migrations.CreateModel(
            name="RecordedCall",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("date", models.DateField(blank=True, null=True)),
                (
                    "study_day",
                    models.IntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(-36500),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                    ),
                ),
                ("criteria", models.CharField(max_length=20)),
                ("response", models.CharField(blank=True, max_length=20)),
                (
                    "sum_mm",
                    trialweb.trials.fields.ExactField(blank=True, decimal_places=6, max_digits=12, null=True),
                ),
                ("reason", models.TextField(blank=True)),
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
                    "read",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="recorded_calls",
                        to="reads.read",
                    ),
                ),
                (
                    "timepoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="recorded_calls",
                        to="trials.timepoint",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("read"),
                        models.F("timepoint"),
                        models.F("criteria"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_recorded_call",
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="Signature",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("version", models.PositiveIntegerField()),
                ("signer_name", models.CharField(max_length=320)),
                ("meaning", models.CharField(max_length=200)),
                ("content", models.JSONField(editable=False)),
                ("content_hash", models.CharField(max_length=64)),
                ("reason", models.TextField(blank=True)),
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
                    "read",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="signatures",
                        to="reads.read",
                    ),
                ),
                (
                    "timepoint",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="signatures",
                        to="trials.timepoint",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("read"),
                        models.F("timepoint"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_current_signature",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Reopening",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("is_amendment", models.BooleanField(default=False)),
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
                    "signature",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="reopenings",
                        to="reads.signature",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("signature"),
                        condition=models.Q(("superseded_at", None), ("is_amendment", True)),
                        name="one_open_amendment",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="StoredDigest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=40)),
                ("revision", models.BigIntegerField()),
                ("stamp", models.CharField(max_length=16)),
                ("data", models.BinaryField()),
                (
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="+", to="trials.patient"
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(fields=("name", "patient"), name="one_digest_per_name")
                ]
            },
        ),
        migrations.CreateModel(
            name="Alignment",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("matrix", models.JSONField(editable=False)),
                (
                    "prior",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="scans.scan"
                    ),
                ),
                (
                    "scan",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="alignments",
                        to="scans.scan",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("prior"), models.F("scan"), name="one_alignment_per_pair"
                    )
                ]
            },
        ),
        migrations.AddConstraint(
            model_name="organregion",
            constraint=models.UniqueConstraint(
                models.F("read"),
                models.F("scan"),
                models.F("organ"),
                condition=models.Q(("superseded_at", None)),
                name="one_region",
            ),
        ),
        migrations.AddConstraint(
            model_name="lesion",
            constraint=models.UniqueConstraint(
                models.F("read"),
                models.F("name"),
                condition=models.Q(("superseded_at", None)),
                name="one_lesion_per_name",
            ),
        ),
    ]
