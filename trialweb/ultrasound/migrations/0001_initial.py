import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    dependencies = [
        ("reads", "0001_initial"),
        ("trials", "0001_initial"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]
    operations = [
        migrations.CreateModel(
            name="Phantom",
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
                ("shape", models.JSONField()),
                ("acquisition", models.JSONField()),
                ("scanner", models.CharField(max_length=80)),
                ("setting", models.CharField(max_length=80)),
                ("attenuation", models.FloatField(default=0.786)),
                ("backscatter", models.JSONField(blank=True, default=list)),
                ("band_mhz", models.JSONField(blank=True, null=True)),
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
                        related_name="phantoms",
                        to="trials.trial",
                    ),
                ),
            ],
            options={
                "ordering": ["scanner", "setting", "id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("trial"),
                        models.F("scanner"),
                        models.F("setting"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_phantom",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Recording",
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
                ("shape", models.JSONField()),
                ("acquisition", models.JSONField()),
                ("scanner", models.CharField(max_length=80)),
                ("setting", models.CharField(max_length=80)),
                ("notes", models.JSONField(blank=True, default=list)),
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
                        related_name="recordings",
                        to="trials.timepoint",
                    ),
                ),
            ],
            options={
                "ordering": ["id"],
                "constraints": [
                    models.UniqueConstraint(
                        models.F("timepoint"),
                        models.F("scanner"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_recording",
                    )
                ],
            },
        ),
        migrations.CreateModel(
            name="Outline",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                ("superseded_at", models.DateTimeField(editable=False, null=True)),
                ("polygons", models.JSONField()),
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
                        on_delete=django.db.models.deletion.PROTECT, related_name="outlines", to="reads.read"
                    ),
                ),
                (
                    "recording",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="outlines",
                        to="ultrasound.recording",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("read"),
                        models.F("recording"),
                        condition=models.Q(("superseded_at", None)),
                        name="one_outline",
                    )
                ]
            },
        ),
        migrations.CreateModel(
            name="Spectra",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("file", models.CharField(blank=True, max_length=100)),
                ("values", models.JSONField(editable=False)),
                ("notes", models.JSONField(default=list)),
                ("problem", models.TextField(blank=True)),
                ("settings", models.JSONField(editable=False)),
                ("versions", models.JSONField(editable=False)),
                ("created_at", models.DateTimeField(auto_now_add=True)),
                (
                    "outline",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="spectra",
                        to="ultrasound.outline",
                    ),
                ),
                (
                    "phantom",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT,
                        related_name="spectra",
                        to="ultrasound.phantom",
                    ),
                ),
            ],
            options={
                "constraints": [
                    models.UniqueConstraint(
                        models.F("outline"), models.F("phantom"), name="one_result_per_phantom"
                    )
                ]
            },
        ),
    ]
