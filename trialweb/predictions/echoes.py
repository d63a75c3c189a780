"""A patient's ultrasound features at baseline and at a visit, always from one scanner at one setting."""

from collections import defaultdict

from django.db.models import Count, Min

from analysis.errors import InputError
from trialweb.reads.cases import Case
from trialweb.trials.models import CURRENT, Timepoint, Trial
from trialweb.ultrasound.models import Outline, Phantom, Recording, Spectra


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
        trials = {case.trial.pk for case in cases}
        recordings = Recording.objects.filter(CURRENT, timepoint__patient__trial__in=trials)
        outlines = Outline.objects.filter(CURRENT, recording__in=recordings)
        phantoms = Phantom.objects.filter(CURRENT, trial__in=trials)
        spectra = Spectra.objects.filter(outline__in=outlines, phantom__in=phantoms)
        self._recordings: dict[int, dict[str, Recording]] = defaultdict(dict)
        for each in recordings.only("timepoint", "scanner", "setting"):
            self._recordings[each.timepoint_id][each.scanner] = each
        self._outlines = {row[1:]: row[0] for row in outlines.values_list("pk", "read", "recording")}
        self._phantoms = set(phantoms.values_list("scanner", "setting"))
        self._spectra = {each.outline_id: each for each in spectra.only("outline", "values", "problem")}

    def scanners_at(self, timepoint: Timepoint) -> list[str]:
        return sorted(self._recordings[timepoint.pk])

    def series(self, case: Case, timepoints: list[Timepoint], scanner: str) -> tuple[list[Spectra], str]:
        """The accepted read's result at each timepoint, and their setting. InputError says what is lacking."""
        recordings = [self._recording(case, each, scanner) for each in timepoints]
        first, last = recordings[0].setting, recordings[-1].setting
        if first != last:
            raise InputError(
                f"{scanner} was set to “{first}” at {timepoints[0]} and to “{last}” at {timepoints[-1]}, "
                "so the change would partly be the scanner's."
            )
        return [self._result(case, *pair) for pair in zip(timepoints, recordings, strict=True)], first

    def _recording(self, case: Case, timepoint: Timepoint, scanner: str) -> Recording:
        if timepoint.pk in case.partial_timepoints:
            raise InputError(f"{timepoint} ends after the cut-off, so its ultrasound is not known.")
        if recording := self._recordings[timepoint.pk].get(scanner):
            return recording
        if others := self.scanners_at(timepoint):
            raise InputError(
                f"{timepoint} is recorded on {' and '.join(others)}, but not on {scanner}, "
                "and a model never mixes scanners."
            )
        raise InputError(f"There is no ultrasound at {timepoint}.")

    def _result(self, case: Case, timepoint: Timepoint, recording: Recording) -> Spectra:
        outline = self._outlines.get((case.read.pk, recording.pk)) if case.read else None
        if outline is None:
            raise InputError(f"The accepted read has no outline on the ultrasound at {timepoint}.")
        if (recording.scanner, recording.setting) not in self._phantoms:
            raise InputError(f"There is no reference phantom for {recording.scanner}, {recording.setting}.")
        spectra = self._spectra.get(outline)
        if spectra is None:
            raise InputError(f"The ultrasound features at {timepoint} are not computed yet.")
        if spectra.problem:
            raise InputError(f"The ultrasound at {timepoint} gives no features. {spectra.problem}")
        return spectra
