"""Stored features. Only those whose inputs are all current are found."""

from django.db.models import F, Q

from analysis.errors import InputError
from analysis.features import FEATURE_SETS, liver, needs_aorta, set_title
from analysis.features.liver import LIVER
from trialweb.reads.cases import Case
from trialweb.reads.locks import kept_rows
from trialweb.reads.models import FeatureInputs, FeatureSet, Measurement, Organ, OrganRegion, ParameterFile
from trialweb.scans.models import Scan
from trialweb.trials.models import CURRENT, Trial

BUILT_IN = (*FEATURE_SETS, LIVER)

NOT_YET = "has no features yet."


def feature_choices(trial: Trial) -> dict[str, str]:
    """The title of each set that the trial can use, by name."""
    own = trial.parameter_files.filter(CURRENT, is_valid=True).defer("text")
    built_in = {name: set_title(name) for name in BUILT_IN}
    return built_in | {file.set_name: file.title for file in own}


class StoredFeatures:
    """One set's features for any number of cases, in a fixed number of queries.

    With `values=False` they are left unread, for a caller that only counts.
    """

    def __init__(self, cases: list[Case], set_name: str, *, values: bool = True) -> None:
        self.name = set_name
        self._lesion_set = "pyradiomics" if set_name == LIVER else set_name
        self._needs_aorta = needs_aorta(set_name)
        withdrawn = ParameterFile.objects.exclude(CURRENT).filter(trial__in={case.trial.pk for case in cases})
        self._is_withdrawn = set_name not in BUILT_IN and any(file.set_name == set_name for file in withdrawn)
        reads = [case.read.pk for case in cases if case.read and case.read.reader_id]
        as_signed = any(case.as_signed for case in cases)
        kept = kept_rows("read", "scan__study__timepoint", as_signed=as_signed)
        regions = OrganRegion.objects.filter(kept, read__in=reads, scan__study__superseded_at=None)
        # What an open amendment has replaced still counts.
        amended = [case for case in cases if as_signed and case.amendments]
        held = Q(mask__in=[mask.pk for case in amended for mask in case.masks.values()])
        self._regions = {
            (read, scan, organ): pk
            for pk, read, scan, organ in regions.values_list("pk", "read", "scan", "organ")
        }
        in_use = Q(region__superseded_at=None) | Q(region__in=regions if amended else [])
        rows = FeatureSet.objects.filter(in_use, parameter_file__superseded_at=None)
        rows = rows.defer("versions") if values else rows.defer("versions", "values")
        of_lesions = rows.filter(
            Q(mask__superseded_at=None, mask__measurement__superseded_at=None) | held,
            name=self._lesion_set,
            mask__measurement__lesion__read__in=reads,
        ).annotate(replaced_at=F("mask__measurement__scan__study__superseded_at"))
        self._rows = {row.inputs: row for row in of_lesions if not row.replaced_at}
        self._on_replaced_scans = {row.mask_id for row in of_lesions if row.replaced_at}
        if set_name == LIVER:
            for row in self._rows.values() if values else ():
                row.values = liver.in_liver_classes(row.values)
            self._rows |= {row.inputs: row for row in rows.filter(name=LIVER, region__in=regions)}

    def of_lesion(self, case: Case, measurement: Measurement) -> FeatureSet:
        """Raises InputError with what the patient lacks."""
        if lack := self.lack(case, measurement):
            raise InputError(f"{_named(case, measurement)} {lack}")
        found = self.find(case, measurement)
        assert found
        return found

    def of_background(self, case: Case, scan: Scan) -> FeatureSet | None:
        """The liver less every lesion on `scan`. None for a set that has no use for it."""
        if self.name != LIVER:
            return None
        if lack := self.background_lack(case, scan):
            raise InputError(f"The scan {lack}")
        return self.find_background(case, scan)

    def background_lack(self, case: Case, scan: Scan) -> str:
        if self._region(case, scan, Organ.LIVER) is None:
            return "has no liver region."
        if not all(map(case.mask, _drawn_on(case, scan))):
            return "has a lesion with no mask yet to take out of the liver."
        found = self.find_background(case, scan)
        if found is None:
            return "has no liver features yet."
        return found.problem and f"has no liver features. {found.problem}"

    def lack(self, case: Case, measurement: Measurement) -> str:
        """Why a model cannot use it, in words that follow its name. Empty if one can."""
        if measurement.scan is None:
            return "has a typed size, not a line on a scan."
        if (mask := case.mask(measurement)) and mask.pk in self._on_replaced_scans:
            return "is measured on a scan that has been replaced."
        if not measurement.scan.is_ct:
            return f"is measured on {measurement.scan.modality}, and density needs CT."
        if case.mask(measurement) is None:
            return "has no mask yet."
        if self._needs_aorta and self._region(case, measurement.scan, Organ.AORTA) is None:
            return "has no aorta region on its scan."
        if self._is_withdrawn:
            return "has no features in this set, whose parameter file was withdrawn."
        found = self.find(case, measurement)
        if found is None:
            return NOT_YET
        return found.problem and f"has no features. {found.problem}"

    def find(self, case: Case, measurement: Measurement) -> FeatureSet | None:
        mask = case.mask(measurement)
        if mask is None or measurement.scan is None:
            return None
        aorta = self._region(case, measurement.scan, Organ.AORTA) if self._needs_aorta else None
        return self._rows.get(FeatureInputs(self._lesion_set, mask.pk, aorta))

    def find_background(self, case: Case, scan: Scan) -> FeatureSet | None:
        masks = [case.mask(measurement) for measurement in _drawn_on(case, scan)]
        if not all(masks):
            return None
        subtracted = tuple(sorted(mask.pk for mask in masks if mask))
        return self._rows.get(FeatureInputs(LIVER, None, self._region(case, scan, Organ.LIVER), subtracted))

    def _region(self, case: Case, scan: Scan, organ: Organ) -> int | None:
        return self._regions.get((case.read.pk, scan.pk, organ.value)) if case.read else None


def _drawn_on(case: Case, scan: Scan) -> list[Measurement]:
    return [measurement for measurement in case.measurements.values() if measurement.scan_id == scan.pk]


def _named(case: Case, measurement: Measurement) -> Measurement:
    """Spares a message two queries."""
    measurement.lesion = next(each for each in case.lesions if each.pk == measurement.lesion_id)
    measurement.timepoint = next(each for each in case.timepoints if each.pk == measurement.timepoint_id)
    return measurement
