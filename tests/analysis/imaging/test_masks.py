import json

import numpy as np
import pytest
from pydicom import uid
from skimage.measure import points_in_poly

from tests.analysis.imaging.dicom_studies import (
    SPACE_UID,
    ct_series,
    ct_slice,
    instance,
    item,
    pixel_attributes,
    take_in,
)

SHAPE = (4, 37, 23)
BLANK = np.zeros(SHAPE[1:], np.int16)
NOISE = np.random.default_rng(0).random((2, *SHAPE)) < 0.4


def seg(frames, *, spacing=(0.5, 0.8), between=2.5, corner=(-10, -20), **attributes):
    """`frames` holds (segment number, z, mask)."""
    masks = np.array([mask for *_, mask in frames], np.uint8)
    shared = item(
        PlaneOrientationSequence=[item(ImageOrientationPatient=[1, 0, 0, 0, 1, 0])],
        PixelMeasuresSequence=[item(PixelSpacing=list(spacing), SpacingBetweenSlices=between)],
    )
    per_frame = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[*corner, z])],
            SegmentIdentificationSequence=[item(ReferencedSegmentNumber=number)],
        )
        for number, z, _ in frames
    ]
    numbers = sorted({number for number, *_ in frames})
    defaults = pixel_attributes(masks) | {
        "BitsAllocated": 1,
        "BitsStored": 1,
        "HighBit": 0,
        "PixelData": np.packbits(masks, bitorder="little").tobytes(),
        "NumberOfFrames": len(frames),
        "FrameOfReferenceUID": SPACE_UID,
        "SegmentSequence": [item(SegmentNumber=n, SegmentLabel="Quillfeather's liver") for n in numbers],
        "SharedFunctionalGroupsSequence": [shared],
        "PerFrameFunctionalGroupsSequence": per_frame,
    }
    return instance(uid.SegmentationStorage, 1, 300, **defaults | attributes)


def rtstruct(contours, *, image="1.2.3.999", space=SPACE_UID):
    items = [
        item(
            ContourGeometricType="CLOSED_PLANAR",
            ContourData=np.round(points, 6).ravel().tolist(),
            ContourImageSequence=[item(ReferencedSOPInstanceUID=image)],
        )
        for points in contours
    ]
    rois = [item(ROINumber=7, ROIName="GTV Quillfeather", ReferencedFrameOfReferenceUID=space)]
    drawn = [item(ReferencedROINumber=7, ContourSequence=items)]
    return instance(uid.RTStructureSetStorage, 1, 400, StructureSetROISequence=rois, ROIContourSequence=drawn)


def circle(radius, z=2.5, corners=90):
    angles = np.linspace(0, 2 * np.pi, corners, endpoint=False)
    return np.column_stack([-1.1 + radius * np.cos(angles), -11.1 + radius * np.sin(angles), angles * 0 + z])


def with_scan(folder, mask_file):
    return take_in(folder, [mask_file, *ct_series(pixels=BLANK)])


def arrays(result):
    return [mask.region.to_mask(mask.geometry.shape) for mask in result.masks]


def test_overlapping_segments_with_odd_shuffled_sparse_frames_are_exact(tmp_path):
    present = [(2, 3), (1, 2), (2, 0), (1, 0), (2, 2)]
    result = with_scan(tmp_path, seg([(n, 2.5 * k, NOISE[n - 1, k]) for n, k in present]))
    expected = NOISE.copy()
    expected[0, [1, 3]] = expected[1, 1] = False
    assert np.array_equal(arrays(result), expected)
    assert [mask.label for mask in result.masks] == ["Segment 1 (liver)", "Segment 2 (liver)"]


def test_a_fractional_segment_is_cut_at_a_half(tmp_path):
    fractions = np.where(NOISE[0, 0], 128, 127).astype(np.uint8)
    file = seg([(1, 0, NOISE[0, 0])], MaximumFractionalValue=255, **pixel_attributes(fractions))
    assert np.array_equal(arrays(with_scan(tmp_path, file))[0][0], NOISE[0, 0])


def test_a_label_map_gives_a_mask_for_each_value(tmp_path):
    labels = NOISE[:, 0].sum(axis=0).astype(np.uint8)
    segments = [item(SegmentNumber=number) for number in range(3)]
    file = seg(
        [(1, 0, labels)], SegmentationType="LABELMAP", SegmentSequence=segments, **pixel_attributes(labels)
    )
    assert np.array_equal(np.array(arrays(with_scan(tmp_path, file)))[:, 0], [labels == 1, labels == 2])


def test_a_seg_on_another_grid_is_resampled_in_patient_space(tmp_path):
    file = seg([(1, 3.75, np.ones((2, 3)))], spacing=(1, 1.6), between=5, corner=(-8, -17.75))
    expected = np.zeros(SHAPE)
    expected[1:3, 4:8, 2:8] = 1
    assert np.array_equal(arrays(with_scan(tmp_path, file))[0], expected)


def test_a_10_mm_contour_is_filled_at_pixel_centres_with_its_hole(tmp_path):
    (mask,) = arrays(with_scan(tmp_path, rtstruct([circle(5), circle(5, z=5), circle(2, z=5)])))
    rows, columns = np.indices(SHAPE[1:]).reshape(2, -1)
    centres = np.column_stack([-10 + 0.8 * columns, -20 + 0.5 * rows])
    outer, inner = (points_in_poly(centres, circle(radius)[:, :2]) for radius in (5, 2))
    assert np.array_equal(mask.reshape(4, -1), [outer * 0, outer, outer & ~inner, outer * 0])
    assert mask[1].sum() * 0.5 * 0.8 == pytest.approx(np.pi * 25, rel=0.02)


def test_contours_land_on_an_oblique_series(tmp_path):
    across, down, normal = np.array([[0.8, 0.6, 0], [-0.48, 0.64, 0.6], [0.36, -0.48, 0.8]])
    oblique = {"pixels": BLANK, "ImageOrientationPatient": [*across, *down]}
    files = [
        ct_slice(0, number=k, ImagePositionPatient=[*(3 * k * normal).round(6)], **oblique) for k in range(4)
    ]
    corners = [(4.5, 1.5), (4.5, 6.5), (9.5, 6.5), (9.5, 1.5)]
    box = [6 * normal + row * 0.5 * down + column * 0.8 * across for row, column in corners]
    expected = np.zeros(SHAPE)
    expected[2, 5:10, 2:7] = 1
    assert np.array_equal(arrays(take_in(tmp_path, [*files, rtstruct([box])]))[0], expected)


def test_a_mask_follows_a_sheared_series_onto_its_new_grid(tmp_path):
    files = [
        ct_slice(0, number=k, pixels=BLANK, ImagePositionPatient=[-10, -20 + k, 2.5 * k]) for k in range(4)
    ]
    (mask,) = take_in(tmp_path, [*files, rtstruct([circle(4, z=7.5)])]).masks
    centre = np.argwhere(mask.region.voxels).mean(axis=0) + mask.region.offset
    assert mask.geometry.to_patient(centre) == pytest.approx([-1.1, -11.1, 7.5], abs=0.1)


def test_a_mask_goes_to_the_phase_it_names_or_to_none(tmp_path):
    phases = ct_series(pixels=BLANK) + ct_series(pixels=BLANK, first=5)
    named = take_in(tmp_path, [*phases, rtstruct([circle(5)], image=phases[5].SOPInstanceUID)])
    assert [mask.volume_name for mask in named.masks] == ["series-2-acquisition-2"]
    unnamed = take_in(tmp_path, [*phases, rtstruct([circle(5)])])
    assert not unnamed.masks and "which of 2 volumes" in unnamed.report.problems[0]


def test_the_mask_of_a_refused_scan_does_not_move_to_another(tmp_path):
    broken = ct_series([0, 2.5, 5, 10], series=3, pixels=BLANK)
    result = take_in(
        tmp_path, [*ct_series(pixels=BLANK), *broken, rtstruct([circle(5)], image=broken[1].SOPInstanceUID)]
    )
    assert not result.masks and "drawn on was refused" in result.report.problems[1]


@pytest.mark.parametrize(
    ("file", "cause"),
    [
        (rtstruct([circle(5)], space="1.2.3"), "not in the upload"),
        (rtstruct([circle(5, z=3.75)]), "does not lie on any slice"),
        (rtstruct([circle(5, z=50)]), "does not lie on any slice"),
        (rtstruct([]), "no closed contours"),
        (rtstruct([circle(5, z=0), circle(4, z=5)]), "skips slices"),
        (rtstruct([circle(12)]), "outside the scan"),
        (seg([(1, 0, NOISE[0, 0]), (1, 5, NOISE[0, 0])], between=None), "skips slices"),
        (seg([(1, 0, NOISE[0, 0])], corner=(-2, -20)), "outside the scan"),
        (seg([(1, 0, BLANK)]), "empty"),
        (seg([(1, 0, NOISE[0, 0]), (1, 10, NOISE[0, 0])]), "outside the scan"),
    ],
)
def test_a_mask_that_cannot_be_placed_is_refused_and_the_scan_kept(tmp_path, file, cause):
    result = with_scan(tmp_path, file)
    assert (len(result.volumes), result.masks) == (1, [])
    assert cause in result.report.problems[0]


@pytest.mark.parametrize("file", [rtstruct([circle(5)]), seg([(1, 0, NOISE[0, 0])])])
def test_a_stored_mask_holds_no_name_and_still_fits_its_scan(tmp_path, file):
    result = with_scan(tmp_path, file)
    assert b"uillfeather" not in b"".join(
        [*result.files.values(), json.dumps(result.report.to_dict()).encode()]
    )
    again = take_in(tmp_path, result.files.values())
    assert len(again.masks) == 1 and np.array_equal(arrays(again), arrays(result))
