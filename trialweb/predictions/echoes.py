"""A patient's ultrasound features at baseline and at a visit, always from one scanner and one reader."""

from collections import defaultdict

from django.db.models import Count, Min

from analysis.errors import InputError
from trialweb.reads.cases import Case
from trialweb.trials.models import CURRENT, Timepoint, Trial
from trialweb.ultrasound.models import Recording, Spectra
from trialweb.ultrasound.stored import counting_reads, current_spectra, standing_outlines, why_incomparable


def scanners(trial: Trial) -> list[str]:
    """The one that has recorded most patients comes first, and of equals the one that was used first."""
    recordings = Recording.objects.filter(CURRENT, timepoint__patient__trial=trial)
    counted = recordings.values("scanner").annotate(
        patients=Count("timepoint__patient", distinct=True), first=Min("pk")
    )
    return [each["scanner"] for each in counted.order_by("-patients", "first")]


class StoredEchoes:
    """What any number of cases have been recorded with, and what it gave, in a fixed number of queries."""

    def __init__(self, cases: list[Case]) -> None:
        patients = [case.patient.pk for case in cases]
        recordings = Recording.objects.filter(CURRENT, timepoint__patient__in=patients)
        self._scanners: dict[int, list[str]] = defaultdict(list)
        for timepoint, scanner in recordings.order_by("scanner").values_list("timepoint", "scanner"):
            self._scanners[timepoint].append(scanner)
        outlines = standing_outlines().filter(read__in=counting_reads(patients).values())
        self._outlined = set(outlines.values_list("recording__timepoint", "recording__scanner"))
        self._spectra = current_spectra(cases)

    def scanners_at(self, timepoint: Timepoint) -> list[str]:
        return self._scanners[timepoint.pk]

    def series(self, case: Case, timepoints: list[Timepoint], scanner: str) -> list[Spectra]:
        """The result at each timepoint. InputError says what the patient lacks."""
        found = [self._result(case, each, scanner) for each in timepoints]
        if why := why_incomparable(found[0], found[-1]):
            raise InputError(why)
        return found

    def _result(self, case: Case, timepoint: Timepoint, scanner: str) -> Spectra:
        if timepoint.pk in case.partial_timepoints:
            raise InputError(f"{timepoint} ends after the cut-off, so its ultrasound is not known.")
        if not (used := self.scanners_at(timepoint)):
            raise InputError(f"There is no ultrasound at {timepoint}.")
        if scanner not in used:
            raise InputError(
                f"{timepoint} is recorded on {' and '.join(used)}, but not on {scanner}, "
                "and a model never mixes scanners."
            )
        spectra = self._spectra.get((timepoint.pk, scanner))
        if spectra is None and (timepoint.pk, scanner) not in self._outlined:
            raise InputError(f"The read that counts has no outline on the ultrasound at {timepoint}.")
        if spectra is None:
            raise InputError(f"The ultrasound features at {timepoint} are not computed yet.")
        if spectra.problem:
            raise InputError(f"The ultrasound at {timepoint} gives no features. {spectra.problem}")
        return spectra
