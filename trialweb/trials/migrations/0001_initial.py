import django.core.validators
import django.db.models.deletion
import django.db.models.functions.text
from django.conf import settings
from django.db import migrations, models

import trialweb.trials.fields
import trialweb.trials.models.patients
import trialweb.trials.models.trials


class Migration(migrations.Migration):
    initial = True
    dependencies = [migrations.swappable_dependency(settings.AUTH_USER_MODEL)]
    operations = [
        migrations.CreateModel(
            name="Trial",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=120)),
                ("simulated", models.BooleanField(default=False)),
                (
                    "scan_interval_days",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        help_text="Counted from treatment start. Without a schedule, no scan falls due and no event is censored for missed scans.",
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(7),
                            django.core.validators.MaxValueValidator(730),
                        ],
                        verbose_name="days between scheduled scans",
                    ),
                ),
                ("scan_interval_changes", models.JSONField(blank=True, default=list)),
                (
                    "scan_window_days",
                    models.PositiveSmallIntegerField(
                        default=7, validators=[django.core.validators.MaxValueValidator(90)]
                    ),
                ),
                ("schedule_criteria", models.CharField(blank=True, max_length=20)),
                ("confirms_response", models.BooleanField(default=True)),
                (
                    "early_visit_days",
                    models.PositiveSmallIntegerField(
                        default=91,
                        help_text="Predictions use the first follow-up, provided it falls within this many days.",
                        validators=[
                            django.core.validators.MinValueValidator(7),
                            django.core.validators.MaxValueValidator(150),
                        ],
                        verbose_name="latest early visit, in days after treatment starts",
                    ),
                ),
                ("criteria", models.JSONField(default=trialweb.trials.models.trials.default_criteria)),
                ("protocol_choices", models.JSONField(blank=True, default=dict)),
                (
                    "pfs_criteria",
                    models.CharField(
                        default="RECIST1.1", max_length=20, verbose_name="criteria that define progression"
                    ),
                ),
                ("censoring_rules", models.CharField(default="fda", max_length=20)),
                ("central_review", models.BooleanField(default=False)),
                (
                    "readers_per_patient",
                    models.PositiveSmallIntegerField(choices=[(1, "One"), (2, "Two")], default=1),
                ),
                ("adjudicated", models.JSONField(default=trialweb.trials.models.trials.default_adjudicated)),
                (
                    "uid_key",
                    models.CharField(
                        default=trialweb.trials.models.trials.new_uid_key, editable=False, max_length=64
                    ),
                ),
                ("revision", models.BigIntegerField(default=0, editable=False)),
                (
                    "unblinded",
                    models.ManyToManyField(editable=False, related_name="+", to=settings.AUTH_USER_MODEL),
                ),
            ],
            options={"ordering": ["name", "id"]},
        ),
        migrations.CreateModel(
            name="Site",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=80)),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="sites", to="trials.trial"
                    ),
                ),
            ],
            options={
                "ordering": ["name"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("trial"),
                        django.db.models.functions.text.Lower("name"),
                        name="one_site_per_name",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Patient",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("code", models.CharField(max_length=64)),
                ("arm", models.CharField(blank=True, max_length=80)),
                (
                    "date_shift_days",
                    models.IntegerField(
                        default=trialweb.trials.models.patients.new_date_shift, editable=False
                    ),
                ),
                ("revision", models.BigIntegerField(default=0, editable=False)),
                (
                    "site",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, to="trials.site"
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="patients",
                        to="trials.trial",
                    ),
                ),
            ],
            options={
                "ordering": ["code"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("trial"),
                        django.db.models.functions.text.Lower("code"),
                        name="one_patient_per_code",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("manager", "Manager"),
                            ("coordinator", "Coordinator"),
                            ("site", "Site user"),
                            ("reader", "Reader"),
                            ("adjudicator", "Adjudicator"),
                            ("statistician", "Statistician"),
                            ("monitor", "Monitor"),
                        ],
                        max_length=20,
                    ),
                ),
                ("arm_access", models.BooleanField(blank=True, null=True)),
                (
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="memberships",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "site",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, to="trials.site"
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="memberships",
                        to="trials.trial",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("trial"), models.F("user"), name="one_membership_per_user"
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="Invitation",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("expires_at", models.DateTimeField()),
                (
                    "role",
                    models.CharField(
                        choices=[
                            ("manager", "Manager"),
                            ("coordinator", "Coordinator"),
                            ("site", "Site user"),
                            ("reader", "Reader"),
                            ("adjudicator", "Adjudicator"),
                            ("statistician", "Statistician"),
                            ("monitor", "Monitor"),
                        ],
                        max_length=20,
                    ),
                ),
                ("arm_access", models.BooleanField(blank=True, null=True)),
                (
                    "site",
                    models.ForeignKey(
                        blank=True, null=True, on_delete=django.db.models.deletion.PROTECT, to="trials.site"
                    ),
                ),
                (
                    "trial",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="invitations",
                        to="trials.trial",
                    ),
                ),
            ],
            options={"abstract": False},
        ),
        migrations.CreateModel(
            name="Covariates",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("values", models.JSONField()),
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
                        related_name="covariates",
                        to="trials.patient",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("patient"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_current_covariates",
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="Course",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("randomisation", models.DateField(blank=True, null=True)),
                ("treatment_start", models.DateField(blank=True, null=True)),
                (
                    "new_therapy",
                    models.DateField(blank=True, null=True, verbose_name="new anticancer therapy"),
                ),
                ("recurrence", models.DateField(blank=True, null=True)),
                ("withdrawal", models.DateField(blank=True, null=True)),
                ("death", models.DateField(blank=True, null=True)),
                ("last_alive", models.DateField(blank=True, null=True, verbose_name="last known alive")),
                ("imputed", models.JSONField(blank=True, default=list)),
                (
                    "pfs_days",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                    ),
                ),
                ("pfs_event", models.BooleanField(blank=True, null=True)),
                (
                    "ttp_days",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                    ),
                ),
                ("ttp_event", models.BooleanField(blank=True, null=True)),
                (
                    "os_days",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                    ),
                ),
                ("os_event", models.BooleanField(blank=True, null=True)),
                (
                    "rfs_days",
                    models.FloatField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(0),
                            django.core.validators.MaxValueValidator(36500),
                        ],
                    ),
                ),
                ("rfs_event", models.BooleanField(blank=True, null=True)),
                ("pfs_end", models.DateField(blank=True, null=True)),
                ("ttp_end", models.DateField(blank=True, null=True)),
                ("complete_pathology", models.BooleanField(blank=True, null=True)),
                (
                    "initial_mm",
                    trialweb.trials.fields.ExactField(blank=True, decimal_places=6, max_digits=12, null=True),
                ),
                (
                    "residual_mm",
                    trialweb.trials.fields.ExactField(blank=True, decimal_places=6, max_digits=12, null=True),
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
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="courses",
                        to="trials.patient",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("patient"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_current_course",
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="Assignment",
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
                    "seat",
                    models.CharField(
                        choices=[
                            ("first", "First reader"),
                            ("second", "Second reader"),
                            ("adjudicator", "Adjudicator"),
                        ],
                        max_length=12,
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
                    "user",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="assignments",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
                (
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="assignments",
                        to="trials.patient",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("patient"),
                        models.F("seat"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_member_per_seat",
                    ),
                    models.UniqueConstraint(
                        models.F("patient"),
                        models.F("user"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_seat_per_member",
                    ),
                ]
            },
        ),
        migrations.CreateModel(
            name="Timepoint",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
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
                ("name", models.CharField(max_length=60)),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("pre-baseline", "pre-baseline"),
                            ("baseline", "baseline"),
                            ("follow-up", "follow-up"),
                        ],
                        default="follow-up",
                        max_length=12,
                    ),
                ),
                ("sequence", models.IntegerField(default=0)),
                ("imputed", models.BooleanField(default=False)),
                (
                    "patient",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="timepoints",
                        to="trials.patient",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("patient"),
                        django.db.models.functions.text.Lower("name"),
                        name="one_timepoint_per_name",
                    ),
                    models.UniqueConstraint(
                        models.F("patient"), condition=models.Q(("kind", "baseline")), name="one_baseline"
                    ),
                    models.CheckConstraint(
                        condition=models.Q(("date", None), ("study_day", None), _connector="OR"),
                        name="date_or_study_day",
                    ),
                ]
            },
        ),
    ]
