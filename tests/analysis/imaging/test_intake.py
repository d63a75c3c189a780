import json
import random
from contextlib import suppress
from datetime import date

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid

from analysis.errors import InputError
from tests.analysis.imaging.dicom_studies import (
    PSEUDONYM,
    STUDY_UID,
    Result,
    ct_series,
    ct_slice,
    instance,
    item,
    read,
    take_in,
    to_bytes,
    write_zip,
)

HEIGHTS = [0, 2.5, 5, 7.5]


def column(series):
    return series.volume.voxels[:, 0, 0].tolist()


def brighter(files):
    for file in files:
        file.RescaleIntercept = 1000
    return files


def test_a_plain_series_gives_its_volume_and_facts(tmp_path):
    steps = []
    files = ct_series(KVP=120, ConvolutionKernel="B30f")
    result = take_in(tmp_path, files, progress=lambda fraction, message: steps.append(fraction))
    (series,) = result.volumes
    assert (series.name, series.label, series.modality, series.notes) == ("series-2", "Series 2", "CT", [])
    assert series.volume.voxels.dtype == np.int16
    assert series.volume.geometry.spacing == (2.5, 0.5, 0.8)
    assert series.volume.geometry.origin == (-10, -20, 0)
    assert series.sop_instance_uids == [PSEUDONYM.uid(file.SOPInstanceUID) for file in files]
    assert (series.acquisition["kvp"], series.acquisition["kernel"]) == (120, "B30f")
    assert result.report.study_uids == [PSEUDONYM.uid(STUDY_UID)] == [series.study_uid]
    assert (result.report.study_date, result.report.patient_count) == (date(2024, 3, 11), 1)
    assert steps == sorted(steps) and steps[-1] == 1


def test_a_folder_reads_like_its_zip(tmp_path):
    for number, file in enumerate(ct_series()):
        (tmp_path / "in" / str(number)).mkdir(parents=True)
        (tmp_path / "in" / str(number) / "image").write_bytes(to_bytes(file))
    assert read(tmp_path / "in").files == take_in(tmp_path, ct_series()).files


@given(order=st.permutations(range(4)), numbers=st.permutations(range(1, 5)), flip=st.sampled_from([1, -1]))
def test_geometry_comes_from_positions_alone(tmp_path_factory, order, numbers, flip):
    files = [
        ct_slice(HEIGHTS[i], number=n, SpacingBetweenSlices=-7, ImageOrientationPatient=[flip, 0, 0, 0, 1, 0])
        for i, n in zip(order, numbers, strict=True)
    ]
    (series,) = take_in(tmp_path_factory.getbasetemp(), files).volumes
    assert column(series) == [0, 25, 50, 75]
    assert series.volume.geometry.to_patient([3, 2, 1]) == pytest.approx([-10 + 0.8 * flip, -19, 7.5])


@pytest.mark.parametrize("thickness", [2.5, 5, None])
@pytest.mark.parametrize("heights", [[0, 2.5, 5, 10, 12.5], [5, 10, 12.5], [2.5, 5, 10]])
def test_missing_slices_are_refused_naming_the_gap(tmp_path, heights, thickness):
    with pytest.raises(InputError, match=r"Series 2 .*missing: a gap of 5 mm between z = 5 and 10 mm"):
        take_in(tmp_path, ct_series(heights, SliceThickness=thickness))


def test_one_broken_series_does_not_lose_the_others(tmp_path):
    result = take_in(tmp_path, ct_series([0, 2.5, 5, 10]) + ct_series(series=3))
    assert [series.name for series in result.volumes] == ["series-3"]
    assert result.outcomes == ["refused"] * 4 + ["used"] * 4
    assert len(result.files) == 4
    assert "Series 2 was refused" in result.report.problems[0]


@pytest.mark.parametrize(
    ("early", "late"),
    [
        ({"AcquisitionNumber": 1}, {"AcquisitionNumber": 2}),
        ({"AcquisitionTime": "235950"}, {"AcquisitionTime": "000020"}),
        ({}, {}),
    ],
)
@pytest.mark.parametrize("later_heights", [HEIGHTS, [12.5, 10, 7.5, 5, 2.5, 0]])
def test_two_phases_in_one_series_are_two_volumes(tmp_path, early, late, later_heights):
    files = ct_series(**early) + brighter(ct_series(later_heights, first=11, **late))
    random.Random(0).shuffle(files)
    first, second = take_in(tmp_path, files).volumes
    assert column(first) == [0, 25, 50, 75]
    assert column(second) == [1000 + 10 * z for z in sorted(later_heights)]
    assert second.label == "Series 2, acquisition 2 of 2"


def test_phases_offset_by_half_a_slice_are_not_interleaved(tmp_path):
    late = ct_series([z + 1.25 for z in HEIGHTS], first=5, AcquisitionNumber=2)
    volumes = take_in(tmp_path, ct_series(AcquisitionNumber=1) + late).volumes
    assert [series.volume.geometry.spacing[0] for series in volumes] == [2.5, 2.5]


@pytest.mark.parametrize("numbers", [[1, 1, 2, 2], [1, 2, 3, 4], [1, 2, 1, 2]])
def test_a_changing_acquisition_number_does_not_split_a_volume(tmp_path, numbers):
    files = [ct_slice(z, number=i, AcquisitionNumber=numbers[i]) for i, z in enumerate(HEIGHTS)]
    assert take_in(tmp_path, files).volume.geometry.shape == (4, 6, 8)


def test_each_phase_may_span_several_acquisition_numbers(tmp_path):
    files = [ct_slice(z, number=i, AcquisitionNumber=i // 2) for i, z in enumerate(HEIGHTS * 2)]
    assert [column(series) for series in take_in(tmp_path, files).volumes] == [[0, 25, 50, 75]] * 2


@pytest.mark.parametrize("heights", [[0, 0, 2.5, 2.5, 5, 5], [0, 2.5, 5, 5, 7.5, 10]])
def test_repeats_that_nothing_tells_apart_are_refused(tmp_path, heights):
    with pytest.raises(InputError, match="positions repeat"):
        take_in(tmp_path, ct_series(heights))


def test_a_tilted_uneven_series_is_resampled_to_true_positions(tmp_path):
    down = np.array([0, np.cos(0.3), -np.sin(0.3)])
    rows, columns = np.indices((60, 8))
    gradient = np.array([3, 7, 11])
    files = []
    for number, z in enumerate([0, 2, 4, 6, 10, 14, 18], 1):
        points = [-10, -20, z] + rows[..., None] * 0.5 * down + columns[..., None] * np.array([0.8, 0, 0])
        pixels = np.rint(points @ gradient).astype(np.int16)
        orientation = [1, 0, 0, *down.round(8)]
        files.append(ct_slice(z, number=number, pixels=pixels, ImageOrientationPatient=orientation))
    (series,) = take_in(tmp_path, files).volumes
    volume = series.volume
    inner = np.moveaxis(np.indices(volume.geometry.shape), 0, -1)[:, 13:-13]
    assert volume.voxels[:, 13:-13] == pytest.approx(volume.geometry.to_patient(inner) @ gradient, abs=1)
    assert len(series.sop_instance_uids) == len(volume.voxels) == 10
    assert "tilt of 17.2°" in series.notes[0] and "Uneven" in series.notes[1]


def test_rounded_positions_are_not_resampled(tmp_path):
    (series,) = take_in(tmp_path, ct_series([0, 0.6, 1.3, 1.9, 2.5], SliceThickness=0.625)).volumes
    assert (series.volume.geometry.spacing[0], series.notes) == (0.625, [])


@pytest.mark.parametrize(
    ("flaw", "cause"),
    [
        ({"PixelSpacing": None}, "PixelSpacing is missing"),
        ({"PixelSpacing": [0, 0]}, "PixelSpacing is not a positive"),
        ({"ImagePositionPatient": None}, "ImagePositionPatient is missing"),
        ({"ImageOrientationPatient": [1, 0, 0, 1, 0, 0]}, "perpendicular"),
        ({"RescaleIntercept": None, "PixelRepresentation": 0}, "RescaleIntercept is missing"),
        ({"BurnedInAnnotation": "YES"}, "burned into"),
    ],
)
def test_nothing_is_assumed_and_nothing_handed_over(tmp_path, flaw, cause):
    result = Result()
    with pytest.raises(InputError, match=f"No series is usable. Series 2.*{cause}"):
        take_in(tmp_path, ct_series(**flaw), result=result)
    assert not result.files and not result.volumes


@pytest.mark.parametrize("cut", [1, 50, 150, 500])
def test_a_last_file_cut_short_is_accounted_for(tmp_path, cut):
    *whole, last = map(to_bytes, ct_series())
    result = take_in(tmp_path, [*whole, last[:-cut]])
    assert result.outcomes == ["used", "used", "used", "refused"]
    assert "file 4: the file is cut short" in result.report.problems[0]
    assert column(result.volumes[0]) == [0, 25, 50]


def test_a_middle_file_cut_short_refuses_the_series(tmp_path):
    files = list(map(to_bytes, ct_series()))
    files[1] = files[1][:-10]
    with pytest.raises(
        InputError, match=r"gap of 5 mm between z = 0 and 5 mm.*file 2: the file is cut short"
    ):
        take_in(tmp_path, files)


def test_clutter_is_listed_and_set_aside(tmp_path):
    clutter = [
        b"\0\0\0\1Bud1",
        b"",
        instance(uid.MediaStorageDirectoryStorage, 1, 90),
        instance(uid.XRayRadiationDoseSRStorage, 1, 91),
        instance(uid.SecondaryCaptureImageStorage, 1, 92),
        ct_slice(0, series=93, ImageType=["DERIVED", "SECONDARY", "SCREEN SAVE"]),
        ct_slice(0, series=1, ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"]),
    ]
    unflagged_scout = ct_slice(0, number=99, ImageOrientationPatient=[1, 0, 0, 0, 0, -1])
    result = take_in(tmp_path, [*clutter, unflagged_scout, *ct_series()])
    assert result.outcomes == ["set aside"] * 8 + ["used"] * 4
    assert (len(result.files), result.report.problems) == (4, [])
    with pytest.raises(InputError, match=r"no CT or MR images.*a scout view \(1\)"):
        take_in(tmp_path, clutter)


def test_burned_in_images_are_held_back(tmp_path):
    result = take_in(tmp_path, ct_series() + ct_series(series=3, BurnedInAnnotation="YES"))
    assert result.outcomes == ["used"] * 4 + ["held back"] * 4
    assert len(result.files) == 4


def test_the_same_study_twice_changes_nothing(tmp_path):
    once, twice = take_in(tmp_path, ct_series()), take_in(tmp_path, ct_series() * 2)
    assert twice.files == once.files
    assert twice.outcomes == ["used"] * 4 + ["duplicate"] * 4


def test_the_same_study_under_two_patients_is_refused(tmp_path):
    with pytest.raises(InputError, match="more than one patient"):
        take_in(tmp_path, ct_series() + ct_series(PatientID="OTHER"))


def test_two_patients_are_counted_and_their_volumes_named_apart(tmp_path):
    result = take_in(tmp_path, ct_series() + ct_series(PatientID="OTHER", StudyInstanceUID="1.2.3"))
    assert (result.report.patient_count, len(result.report.study_uids), len(result.files)) == (2, 2, 8)


def test_a_damaged_zip_entry_is_accounted_for_without_its_name(tmp_path):
    path = write_zip(tmp_path / "upload.zip", ct_series())
    data = bytearray(path.read_bytes())
    data[100:110] = bytes(10)
    path.write_bytes(data)
    result = read(path)
    assert result.outcomes == ["refused", "used", "used", "used"]
    assert "Quillfeather" not in json.dumps(result.report.to_dict())


def test_endless_nesting_is_refused(tmp_path):
    nested = item()
    for _ in range(40):
        nested = item(ReferencedImageSequence=[nested])
    with pytest.raises(InputError, match="nests sequences"):
        take_in(tmp_path, [ct_slice(0, ReferencedImageSequence=[nested])])


SOUND = [to_bytes(file) for file in ct_series(ReferencedImageSequence=[item(ReferencedSOPInstanceUID="1.2")])]


@given(st.lists(st.tuples(st.integers(132, len(SOUND[0]) - 1), st.integers(0, 255)), min_size=1, max_size=6))
def test_random_damage_is_reported_and_never_a_crash(tmp_path_factory, changes):
    damaged = bytearray(SOUND[0])
    for offset, value in changes:
        damaged[offset] = value
    with suppress(InputError):
        result = take_in(tmp_path_factory.getbasetemp(), [bytes(damaged), *SOUND[1:]])
        assert len(result.outcomes) == 4
        json.dumps(result.report.to_dict(), allow_nan=False)


def test_a_placeholder_id_gives_way_to_the_name_and_alone_is_no_id(tmp_path):
    other = {"StudyInstanceUID": "1.2.3", "series": 3, "PatientName": "Anonymous^Patient"}
    result = take_in(tmp_path, ct_series(PatientID="ANON") + ct_series(PatientID="0000", **other))
    assert [each.source_patient_id for each in result.volumes] == ["Quillfeather^Zebedee", ""]


def test_a_patient_id_used_as_the_series_number_is_in_no_label(tmp_path):
    (volume,) = take_in(tmp_path, ct_series(PatientID="48213", series=48213)).volumes
    assert (volume.label, volume.name) == ("Unnumbered series", "unnumbered-series")
