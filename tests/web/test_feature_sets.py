import numpy as np
import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from analysis.errors import InputError
from analysis.imaging.volume import Region
from tests.web.cast import GRID, line_across, run_jobs
from trialweb.exports import TABLES, Selection
from trialweb.reads.cases import load_case, load_cases
from trialweb.reads.features import StoredFeatures, feature_choices
from trialweb.reads.mask_editing import correct_mask, redo_mask
from trialweb.reads.models import FeatureSet, Mask, ParameterFile
from trialweb.reads.parameter_files import add_parameter_file, withdraw_parameter_file
from trialweb.reads.region_editing import outline_organ, paint_organ
from trialweb.reads.services import Observation, withdraw_lesion
from trialweb.scans.voxels import load_region, load_volume
from trialweb.trials.models import CURRENT

MEAN_ONLY = b"featureClass: {firstorder: [Mean]}"
MEAN = "original_firstorder_Mean"
LIVER_BOX = Region(np.ones((14, 44, 60), dtype=bool), (1, 2, 2))


@pytest.fixture
def finding(cast):
    return cast.drawn(cast.patient(), {-5: 24}).measurements.get()


def of_lesion(finding, name):
    case = load_case(finding.timepoint.patient)
    return StoredFeatures([case], name).of_lesion(case, case.finding(finding.lesion, finding.timepoint))


def of_background(finding, name="liver"):
    case = load_case(finding.timepoint.patient)
    return StoredFeatures([case], name).of_background(case, finding.scan)


def outline(cast, finding, organ, region):
    return outline_organ(cast.reader, finding.scan, organ, region, method="uploaded")


def mean_outside_lesions(finding):
    left = LIVER_BOX.to_mask(GRID.shape).astype(bool)
    for mask in Mask.objects.filter(CURRENT, measurement__superseded_at=None):
        left &= load_region(mask.file).to_mask(GRID.shape) == 0
    return pytest.approx(load_volume(finding.scan).voxels[left].mean())


def second_target(cast, finding):
    line = (np.array(line_across(8)) + np.array([22, 18, 0])).tolist()
    return cast.target(finding.timepoint, Observation(scan=finding.scan, long_axis=line))


def test_features_that_need_the_aorta_follow_its_region(cast, finding):
    with pytest.raises(InputError, match="T1 at Baseline has no aorta region"):
        of_lesion(finding, "immunotherapy")
    for row in (0, 4):
        aorta = outline(cast, finding, "aorta", Region(np.ones((1, 3, 3), dtype=bool), (0, row, 0)))
        with pytest.raises(InputError, match="no features yet"):
            of_lesion(finding, "immunotherapy")
        run_jobs()
        found = of_lesion(finding, "immunotherapy")
        assert (found.mask, found.region) == (finding.masks.get(), aorta)
        blood = load_volume(finding.scan).voxels[0, row : row + 3, :3]
        assert found.values["aorta_mean_hu"] == pytest.approx(blood.mean())
    assert FeatureSet.objects.filter(name="pyradiomics").count() == 1
    paint_organ(cast.reader, finding.scan, "aorta", {0: []}, replaces=aorta.pk)
    with pytest.raises(InputError, match="no aorta region"):
        of_lesion(finding, "immunotherapy")


def test_a_lesions_liver_features_are_five_classes_of_its_pyradiomics_set(finding):
    found, whole = of_lesion(finding, "liver"), of_lesion(finding, "pyradiomics")
    assert (found.pk, len(found.values), len(whole.values)) == (whole.pk, 88, 107)
    assert of_background(finding, "pyradiomics") is None
    with pytest.raises(InputError, match="no liver region"):
        of_background(finding)


def test_background_liver_follows_the_lesions_in_it(cast, finding):
    liver = outline(cast, finding, "liver", LIVER_BOX)
    other = second_target(cast, finding)
    with pytest.raises(InputError, match="no mask yet"):
        of_background(finding)
    run_jobs()
    found = of_background(finding)
    assert (found.region, found.subtracted) == (liver, [finding.masks.get().pk, other.masks.get().pk])
    assert (len(found.values), found.values[MEAN]) == (88, mean_outside_lesions(finding))
    withdraw_lesion(cast.reader, other.lesion, reason="A cyst")
    with pytest.raises(InputError, match="no liver features yet"):
        of_background(finding)
    run_jobs()
    assert of_background(finding).values[MEAN] == mean_outside_lesions(finding)
    redo_mask(cast.reader, finding.masks.get())
    with pytest.raises(InputError, match="no mask yet"):
        of_background(finding)


def test_a_run_of_corrections_extracts_the_liver_once(cast, finding):
    outline(cast, finding, "liver", LIVER_BOX)
    mask = finding.masks.get()
    for length in range(1, 6):
        mask = correct_mask(cast.reader, mask, {2: [200, length]})
    cast.trial.refresh_from_db()
    revision = cast.trial.revision
    run_jobs()
    assert FeatureSet.objects.get(name="liver").subtracted == [mask.pk]
    cast.trial.refresh_from_db()
    assert cast.trial.revision > revision


def test_queries_do_not_grow_with_the_cases(cast, django_assert_max_num_queries):
    for code in "ABC":
        cast.treated(code)
    cases = load_cases(cast.trial, cast.trial.patients.all())
    with django_assert_max_num_queries(3):
        stored = StoredFeatures(cases, "liver")
        for case in cases:
            with pytest.raises(InputError, match="T1 at Baseline has no features yet"):
                stored.of_lesion(case, case.finding(case.targets[0], case.baseline))


def test_a_parameter_file_is_extracted_for_old_and_new_masks_until_withdrawn(cast, finding):
    file = add_parameter_file(cast.statistician, cast.trial, title="Mean", content=MEAN_ONLY)
    assert file.set_name not in feature_choices(cast.trial)
    run_jobs()
    assert feature_choices(cast.trial)[file.set_name] == "Mean"
    later = second_target(cast, finding)
    run_jobs()
    for each in (finding, later):
        found = of_lesion(each, file.set_name)
        assert found.parameter_file == file
        assert found.values == {MEAN: pytest.approx(of_lesion(each, "volume-density").values["mean_hu"])}
    cast.trial.refresh_from_db()
    revision = cast.trial.revision
    withdraw_parameter_file(cast.statistician, file, reason="Wrong bins")
    cast.trial.refresh_from_db()
    assert cast.trial.revision > revision
    assert file.set_name not in feature_choices(cast.trial)
    with pytest.raises(InputError, match="withdrawn"):
        of_lesion(finding, file.set_name)


def test_the_page_counts_masks_and_says_why_a_file_is_refused(client, cast, finding):
    client.force_login(cast.statistician)
    address = reverse("feature-sets", args=[cast.trial.pk])

    def add(title, content):
        return client.post(
            address, {"title": title, "file": SimpleUploadedFile("p.yaml", content)}, follow=True
        ).text

    assert "not valid YAML at line 1" in add("Broken", b"setting: [")
    assert not ParameterFile.objects.exists()
    assert "being checked" in add("Misspelt", b"setting: {binwidth: 5}")
    assert "already a set named" in add("misspelt", MEAN_ONLY)
    run_jobs()
    page = client.get(address).text
    for expected in ("binwidth&#x27; was not defined", "1 of 1 mask", "One mask has no aorta region"):
        assert expected in page
    assert "Misspelt" not in feature_choices(cast.trial).values()


def test_the_features_table_follows_regions_and_parameter_files(cast, finding):
    def means():
        rows = TABLES["features"].rows(Selection.live(cast.statistician, cast.trial))
        return {(row["feature_set"], row["lesion"]): row["value"] for row in rows if row["feature"] == MEAN}

    of_target = {("pyradiomics", "T1"): of_lesion(finding, "pyradiomics").values[MEAN]}
    before = means()
    assert of_target.items() <= before.items() and ("liver", None) not in before
    outline(cast, finding, "liver", LIVER_BOX)
    file = add_parameter_file(cast.statistician, cast.trial, title="Mean", content=MEAN_ONLY)
    run_jobs()
    with_liver = before | {("liver", None): mean_outside_lesions(finding)}
    assert means() == with_liver | {(file.set_name, "T1"): pytest.approx(of_target["pyradiomics", "T1"])}
    withdraw_parameter_file(cast.statistician, file, reason="Wrong bins")
    assert means() == with_liver
