"""From a mask to the built-in feature sets that it lacks, or to the set of one parameter file."""

from collections.abc import Callable
from functools import partial

from analysis.errors import InputError
from analysis.features import FEATURE_SETS, extract_features, needs_aorta
from analysis.imaging.volume import Region, Volume
from trialweb.jobs.models import Job
from trialweb.predictions.refresh import request_scoring
from trialweb.provenance import json_numbers, library_versions
from trialweb.reads.extraction import add_feature_sets, current_masks, region_beside
from trialweb.reads.models import FeatureSet, Mask, Organ, ParameterFile
from trialweb.scans.voxels import load_region, load_volume
from trialweb.trials.models import CURRENT
from workers.handlers import Progress, StoreResults

Work = list[tuple[FeatureSet, Callable[[Volume, Region], dict[str, float]]]]


def run(job: Job, progress: Progress) -> StoreResults:
    mask = current_masks().filter(pk=job.arguments["mask"]).first()
    if mask is None:
        return lambda: "Not needed: the mask has been replaced."
    work = _own(mask, job.arguments["parameters"]) if "parameters" in job.arguments else _built_in(mask)
    work = [(feature_set, extract) for feature_set, extract in work if not feature_set.is_stored]
    assert mask.measurement.scan
    volume, region = load_volume(mask.measurement.scan), load_region(mask.file)
    for done, (feature_set, extract) in enumerate(work):
        progress(done / len(work), f"Extracting {feature_set.name} features")
        fill(feature_set, partial(extract, volume, region))

    def store_results() -> str:
        problems = add_feature_sets(mask.measurement.timepoint.patient, [each for each, _ in work])
        request_scoring(job.trial)
        return problems

    return store_results


def fill(feature_set: FeatureSet, extract: Callable[[], dict[str, float]]) -> None:
    feature_set.versions = library_versions()
    try:
        feature_set.values = json_numbers(extract())
    except InputError as error:
        feature_set.values, feature_set.problem = {}, str(error)


def _built_in(mask: Mask) -> Work:
    aorta = region_beside(mask.measurement, Organ.AORTA)
    work: Work = []
    for name in FEATURE_SETS:
        if not needs_aorta(name):
            work.append((FeatureSet(name=name, mask=mask), partial(extract_features, name)))
        elif aorta:
            extract = partial(extract_features, name, aorta_mean=aorta.mean_value)
            work.append((FeatureSet(name=name, mask=mask, region=aorta), extract))
    return work


def _own(mask: Mask, file_id: int) -> Work:
    from analysis.features.custom import CustomSet

    return [
        (FeatureSet(name=file.set_name, mask=mask, parameter_file=file), CustomSet(file.text).extract)
        for file in ParameterFile.objects.filter(CURRENT, pk=file_id)
    ]
