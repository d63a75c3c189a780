"""The trail from a prediction back to the files it rests on. A page and a route both show it."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from typing import Any

from django.db.models import Prefetch, Q, QuerySet
from django.urls import reverse
from django.utils import timezone

from analysis.errors import InputError
from analysis.response import Role
from trialweb.imports.origins import Origins
from trialweb.predictions.design import SIZE
from trialweb.predictions.models import Prediction, Predictor
from trialweb.predictions.sources import GONE, source_for
from trialweb.reads.cases import load_case
from trialweb.reads.locks import standing_at
from trialweb.reads.models import FeatureSet, ImportedFeatures, Mask, Measurement, OrganRegion, RecordedCall
from trialweb.scans.models import Scan
from trialweb.storage import hash_of
from trialweb.trials.models import Membership, Patient, Versioned
from trialweb.trials.roles import Right
from trialweb.ultrasound.models import Echoes, Outline, Spectra
from trialweb.ultrasound.stored import counting_reads

OF_MEASUREMENT = ("lesion__read__reader", "timepoint", "scan__study", "created_by")
OF_MASK = ("accepted_by", "created_by", *(f"measurement__{each}" for each in OF_MEASUREMENT))
OF_REGION = ("created_by", "scan__study__timepoint")


@dataclass(frozen=True)
class Step:
    kind: str
    id: int
    title: str
    # The page that shows it, if the member may open one.
    url: str | None
    facts: dict[str, Any]
    # When it was replaced or withdrawn.
    replaced_at: datetime | None = None
    # Any other reason why it no longer stands.
    caution: str = ""
    sources: list["Step"] = field(default_factory=list)

    @property
    def is_current(self) -> bool:
        """Whether it, and everything behind it, still stands."""
        return not self.replaced_at and not self.caution and all(each.is_current for each in self.sources)


def predictions_of(predictor: Predictor, patient: Patient) -> QuerySet[Prediction]:
    """The latest first, whether or not it still stands."""
    found = predictor.predictions.filter(patient=patient).select_related("model", "timepoint")
    return found.defer("model__parameters", "model__results").order_by("-id")


def _echo_facts(row: Echoes) -> dict[str, Any]:
    return {"shape": row.shape, "acquisition": row.acquisition, "samples_sha256": hash_of(row.file)}


class Trail:
    def __init__(self, membership: Membership, patient: Patient, prediction: Prediction) -> None:
        self.membership, self.patient, self.prediction = membership, patient, prediction
        self.predictor, self.design = prediction.predictor, prediction.predictor.design

    def steps(self) -> Step:
        prediction = self.prediction
        facts = {
            "call": prediction.call,
            "score": prediction.score,
            "cutoff": prediction.cutoff,
            "asked_at": str(prediction.timepoint or "baseline"),
            "out_of_fold": prediction.out_of_fold,
            "inputs": prediction.inputs,
            "inputs_sha256": prediction.inputs_hash,
        }
        sources = [
            self._model(),
            *self._feature_sets(),
            *self._spectra(),
            *self._imported(),
            *self._sums(),
            *self._covariates(),
        ]
        step = self._step("prediction", prediction, self.patient.code, self._at_patient("summary"), facts)
        is_stale = self.predictor.is_stale and not prediction.superseded_at
        caution = "The trial's data have changed since this was last checked." if is_stale else ""
        return replace(step, caution=caution, sources=sources)

    def _model(self) -> Step:
        model = self.prediction.model
        facts = {
            "outcome": model.outcome_title,
            "patients": model.patients,
            "trained_on_simulated": model.trained_on_simulated,
            "locked_at": self.predictor.locked_at if self.predictor.locked_model_id == model.pk else None,
            "seed": model.seed,
            "design": self.design.model_dump(mode="json"),
            "settings": model.settings,
            "versions": model.versions,
            "training_data_sha256": model.inputs_hash,
        }
        return self._step("model", model, str(self.predictor), self.predictor.get_absolute_url(), facts)

    def _feature_sets(self) -> list[Step]:
        masks = Mask.objects.select_related(*OF_MASK)
        found = self.prediction.feature_sets.select_related("parameter_file").order_by("id")
        sets = list(
            found.prefetch_related(
                Prefetch("mask", masks), Prefetch("region", OrganRegion.objects.select_related(*OF_REGION))
            )
        )
        subtracted = masks.in_bulk([mask for each in sets for mask in each.subtracted])
        steps = [self._feature_set(each, [subtracted[mask] for mask in each.subtracted]) for each in sets]
        reads = {each.mask.measurement.lesion.read_id for each in sets if each.mask}
        if reads and self.design.inputs != "baseline":
            # A lesion that has gone has no features, yet counts.
            gone = self._targets().filter(lesion__read__in=reads, timepoint=self.prediction.timepoint_id)
            steps += map(self._measurement, gone.filter(status__in=GONE))
        return steps

    def _feature_set(self, row: FeatureSet, subtracted: list[Mask]) -> Step:
        sources = [self._mask(each) for each in (row.mask, *subtracted) if each]
        if row.region:
            sources.insert(1 if row.mask else 0, self._region(row.region))
        facts = {"values": row.values, "versions": row.versions}
        first = sources[0]
        if file := row.parameter_file:
            url = self._url("feature-sets") if self.membership.has(Right.MANAGE) else None
            sources.append(self._step("parameter file", file, file.title, url, {"text": file.text}))
        return Step("feature set", row.pk, f"{row.name}, {first.title}", first.url, facts, sources=sources)

    def _mask(self, mask: Mask) -> Step:
        measurement = self._measurement(mask.measurement)
        facts = {
            "method": mask.method,
            **({"weights": mask.weights} if mask.weights else {}),
            "made_by": mask.created_by.username if mask.created_by else "a worker",
            "accepted_by": mask.accepted_by.username if mask.accepted_by else "nobody",
            "volume_mm3": mask.volume_mm3,
            "versions": mask.versions,
            "file_sha256": hash_of(mask.file),
        }
        return self._step("mask", mask, measurement.title, measurement.url, facts, [measurement])

    def _region(self, region: OrganRegion) -> Step:
        timepoint = region.scan.study.timepoint
        url = self._url("reading-room-of", timepoint.pk, region.read_id)
        facts = {
            "method": region.method,
            **({"weights": region.weights} if region.weights else {}),
            "made_by": region.created_by.username if region.created_by else "a worker",
            "volume_mm3": region.volume_mm3,
            "file_sha256": hash_of(region.file),
        }
        title = f"{region.organ} at {timepoint}"
        return self._step("organ region", region, title, url, facts, [self._scan(region.scan)])

    def _measurement(self, row: Measurement) -> Step:
        lesion, read = row.lesion, row.lesion.read
        size = None if row.size_mm is None else float(row.size_mm)
        facts = {"status": row.status, "size_mm": size, "reader": read.name}
        if row.scan:
            url = f"{self._url('reading-room-of', row.timepoint_id, read.pk)}#lesion={lesion.pk}"
            sources = [self._scan(row.scan)]
        else:
            url, sources = f"{self._url('patient-read', read.patient_id, read.pk)}#lesions", self._import(row)
        return replace(
            self._step("measurement", row, str(row), url, facts, sources),
            replaced_at=row.superseded_at or lesion.superseded_at,
            caution="" if read.accepted else "This read is no longer the accepted one.",
        )

    def _scan(self, scan: Scan) -> Step:
        study = scan.study
        facts = {
            "modality": scan.modality,
            "phase": scan.phase,
            "scanner": scan.scanner,
            "series_uid": scan.series_uid,
            "versions": study.versions,
            "volume_sha256": hash_of(scan.volume_file),
            "dicom_sha256": hash_of(study.dicom_file),
        }
        url = self._at_patient(f"scans-{study.timepoint_id}")
        return replace(self._step("scan", study, scan.label, url, facts), id=scan.pk)

    def _spectra(self) -> list[Step]:
        def step(row: Spectra) -> Step:
            outline, phantom = self._outline(row.outline), row.phantom
            known = {"attenuation": phantom.attenuation, "backscatter": phantom.backscatter}
            url = reverse("phantoms", args=[phantom.trial_id])
            reference = self._step("phantom", phantom, str(phantom), url, known | _echo_facts(phantom))
            facts = {
                "stored_at": row.created_at,
                "values": row.values,
                "settings": row.settings,
                "versions": row.versions,
                "file_sha256": hash_of(row.file),
            }
            return Step(
                "parametric maps", row.pk, outline.title, outline.url, facts, sources=[outline, reference]
            )

        related = ("phantom", "outline__read__reader", "outline__recording__timepoint")
        return list(map(step, self.prediction.spectra.select_related(*related).order_by("id")))

    def _outline(self, outline: Outline) -> Step:
        recording = outline.recording
        title, url = f"{recording.timepoint}, {recording.scanner}", self._at_patient("ultrasound")
        frames = self._step("recording", recording, title, url, _echo_facts(recording))
        facts = {"reader": outline.read.name, "frames_outlined": sum(map(bool, outline.polygons))}
        counts = counting_reads([self.patient.pk]).get(self.patient.pk) in (outline.read_id, None)
        caution = "" if counts else "Another read's outlines now count."
        return replace(self._step("outline", outline, title, url, facts, [frames]), caution=caution)

    def _imported(self) -> list[Step]:
        def step(row: ImportedFeatures) -> Step:
            title = f"{self.patient} at {row.timepoint}" if row.timepoint else self.patient.code
            facts = {"values": row.values}
            url = self._at_patient("covariates")
            return self._step("imported features", row, title, url, facts, self._import(row))

        return list(map(step, self.prediction.imported_features.select_related("timepoint").order_by("id")))

    def _sums(self) -> list[Step]:
        """A prediction keeps the values that came of its sums, and no rows, so those are found by time."""
        if self.design.features != SIZE:
            return []
        visits = Q(timepoint__kind="baseline")
        if self.design.inputs != "baseline":
            visits |= Q(timepoint=self.prediction.timepoint_id)
        accepted = self.patient.reads.filter(accepted=True)
        steps = list(map(self._measurement, self._targets().filter(visits, lesion__read__in=accepted)))
        if not steps:
            sums = RecordedCall.objects.filter(visits, self._on_record, read__in=accepted).exclude(
                sum_mm=None
            )
            steps = list(map(self._recorded_sum, sums.select_related("timepoint").order_by("id")))
        caution = "" if self._sums_agree() else "The accepted read now gives other sums than the model read."
        facts = {"accepted_read_as_of": self._known_good}
        url = self._at_patient("calls")
        return [Step("sums", self.prediction.pk, "Sums of diameters", url, facts, None, caution, steps)]

    def _sums_agree(self) -> bool:
        case, read = load_case(self.patient), self.prediction.inputs
        visit = None if self.design.inputs == "baseline" else self.prediction.timepoint
        try:
            now = source_for(self.design, [case])(case, visit).values
        except InputError:
            return False
        return all(read[name] == value for name, value in now.items() if read.get(name) is not None)

    def _recorded_sum(self, row: RecordedCall) -> Step:
        facts = {"criteria": row.criteria, "sum_mm": float(row.sum_mm or 0)}
        url = self._at_patient("calls")
        return self._step("recorded sum", row, row.timepoint.name, url, facts, self._import(row))

    def _covariates(self) -> list[Step]:
        names = self.design.covariates
        row = self.patient.covariates.filter(self._on_record).first() if names else None
        if row is None:
            return []
        facts = {"values": {name: row.values[name] for name in names if name in row.values}}
        url = self._at_patient("covariates")
        return [self._step("covariates", row, self.patient.code, url, facts, self._import(row))]

    def _import(self, row: Versioned) -> list[Step]:
        source = self._origins.of(row)
        if source is None:
            return []
        files = {each["name"]: each["sha256"] for each in source.files}
        url = source.get_absolute_url() if self.membership.has(Right.ENTER) else None
        facts = {"applied_at": source.closed_at, "files_sha256": files}
        return [Step("import", source.pk, ", ".join(files), url, facts)]

    def _targets(self) -> QuerySet[Measurement]:
        found = Measurement.objects.filter(standing_at(self._known_good), lesion__role=Role.TARGET)
        return found.select_related(*OF_MEASUREMENT).order_by("lesion", "timepoint__kind")

    @cached_property
    def _known_good(self) -> datetime:
        """A prediction outlives a change that leaves its inputs alone, and then rests on the new rows."""
        is_checked = not self.prediction.superseded_at and not self.predictor.is_stale
        return timezone.now() if is_checked else self.prediction.created_at

    @property
    def _on_record(self) -> Q:
        made = self._known_good
        return Q(created_at__lte=made) & (Q(superseded_at=None) | Q(superseded_at__gt=made))

    @cached_property
    def _origins(self) -> Origins:
        return Origins(self.patient, self.membership.user)

    def _url(self, name: str, *arguments: int) -> str:
        return reverse(name, args=[self.patient.trial_id, *arguments])

    def _at_patient(self, anchor: str) -> str:
        return f"{self.patient.get_absolute_url()}#{anchor}"

    @staticmethod
    def _step(
        kind: str,
        row: Versioned,
        title: str,
        url: str | None,
        facts: dict[str, Any],
        sources: Iterable[Step] = (),
    ) -> Step:
        facts = {"stored_at": row.created_at} | facts
        return Step(kind, row.pk, title, url, facts, row.superseded_at, sources=list(sources))
