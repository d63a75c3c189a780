"""NIfTI and NRRD intake. ITK, nibabel and pynrrd write the files, and say where each voxel lies."""

import gzip
import io
import json
import zipfile
from itertools import permutations

import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK as sitk
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from analysis.errors import InputError
from analysis.imaging import voxel_files
from analysis.imaging.archive import check_upload
from tests.analysis.imaging.dicom_studies import ct_series, read, take_in, target, to_bytes

# Indexed (x, y, z), as both formats are.
CT = np.random.default_rng(0).integers(-100, 100, (8, 6, 4)).astype(np.int16)
CT[0] = -1000
RAS = np.array([[-0.8, 0, 0, 10], [0, -0.5, 0, 20], [0, 0, 2.5, 0], [0, 0, 0, 1]])  # The grid of ct_series.
LPS = {"space": "LPS", "space directions": np.diag([0.8, 0.5, 2.5]), "space origin": [-10, -20, 0]}


def nifti(voxels=CT, affine=RAS, kind=nibabel.Nifti1Image, **fields):
    image = kind(voxels, affine)
    for name, value in fields.items():
        image.header[name] = value
    return image.to_bytes()


def nrrd_bytes(voxels=CT, header=LPS):
    nrrd.write(buffer := io.BytesIO(), voxels, dict(header))
    return buffer.getvalue()


def lesion(value=1, dtype=np.uint8):
    mask = np.zeros(CT.shape, dtype)
    mask[2:5, 1:3, 1:3] = value
    return mask


def on_scan(mask):
    return mask.region.to_mask(mask.geometry.shape).T


def named(folder, files, **options):
    with zipfile.ZipFile(folder / "named.zip", "w") as archive:
        for name, data in files.items():
            archive.writestr(name, to_bytes(data))
    return read(folder / "named.zip", **options)


@given(
    order=st.sampled_from(list(permutations(range(3)))),
    signs=st.tuples(*[st.sampled_from([1, -1])] * 3),
    degrees=st.integers(-25, 25),
    suffix=st.sampled_from([".nii", ".nii.gz", ".nrrd"]),
)
def test_any_orientation_comes_out_upright_with_every_voxel_in_place(
    tmp_path_factory, order, signs, degrees, suffix
):
    turn = Rotation.from_euler("xz", [degrees, degrees / 2], degrees=True).as_matrix()
    image = sitk.GetImageFromArray(CT)
    image.SetDirection((turn @ np.eye(3)[:, order] * signs).ravel().tolist())
    image.SetSpacing((0.7, 1.1, 3))
    image.SetOrigin((5, -7, 11))
    path = tmp_path_factory.mktemp("any") / f"scan{suffix}"
    sitk.WriteImage(image, path)
    volume = read(path.rename(path.with_name("upload"))).volume
    assert np.array(volume.geometry.axes) == pytest.approx(turn.T[::-1], abs=1e-4)
    places = [image.TransformIndexToPhysicalPoint(index[::-1]) for index in np.ndindex(CT.shape)]
    indices = volume.geometry.to_index(places)
    assert np.abs(indices - indices.round()).max() < 1e-3
    assert np.array_equal(volume.voxels[tuple(indices.round().astype(int).T)], CT.ravel())


@pytest.mark.parametrize(
    "data",
    [
        gzip.compress(nifti(CT[..., None].astype(np.float64))),
        nifti(kind=nibabel.Nifti2Image),
        nifti(affine=np.diag([1e-3, 1e-3, 1e-3, 1]) @ RAS, xyzt_units=1),
        nrrd_bytes(CT.astype(">i2"), LPS | {"encoding": "raw"}),
        nrrd_bytes(header={"space": "RAS", "space directions": RAS[:3, :3], "space origin": RAS[:3, 3]}),
    ],
    ids=["gzipped floats", "NIfTI-2", "metres", "big-endian", "RAS"],
)
def test_a_scan_is_known_again_in_another_form(tmp_path, data):
    (first,), (second,) = take_in(tmp_path, [nifti()]).volumes, take_in(tmp_path, [data]).volumes
    assert np.array_equal(second.volume.voxels, CT.T) and second.volume.voxels.dtype == np.int16
    assert second.volume.geometry.to_patient([3, 2, 1]) == pytest.approx([-9.2, -19, 7.5])
    assert (second.modality, second.series_uid) == ("CT", first.series_uid)
    assert take_in(tmp_path, [nifti(), data, nifti(CT + 1)]).outcomes == ["used", "duplicate", "used"]


def test_scaled_values_are_rescaled(tmp_path):
    data = bytearray(nifti())
    data[112:120] = np.array([0.5, 3], "<f4").tobytes()  # scl_slope and scl_inter
    assert np.array_equal(take_in(tmp_path, [bytes(data)]).volume.voxels, CT.T * 0.5 + 3)


@pytest.mark.parametrize(
    "voxels",
    [CT + 1024, (CT % 90).astype(np.uint8), CT / 100, np.linspace(-4096, 4095, CT.size).reshape(CT.shape)],
    ids=["no intercept", "8-bit", "normalised", "phase"],
)
def test_values_that_are_not_plainly_hu_are_an_image_but_not_ct(tmp_path, voxels):
    assert [series.modality for series in take_in(tmp_path, [nifti(voxels)]).volumes] == ["OT"]


def with_flipped_qform():
    image = nibabel.Nifti1Image(CT, RAS)
    image.set_qform(RAS * [-1, 1, 1, 1], code=1, update_affine=False)
    return image.to_bytes()


def with_huge_size():
    data = bytearray(nifti())
    data[42:48] = np.array([4000] * 3, "<i2").tobytes()
    return bytes(data)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (nifti(affine=None), "never assumed"),
        (nrrd_bytes(header={"spacings": [1, 1, 2]}), "never assumed"),
        (nrrd_bytes(header=LPS | {"space directions": np.diag([1, 1, 0])}), "never assumed"),
        (with_flipped_qform(), "disagree"),
        (nifti(affine=RAS + np.eye(4, k=1) * 0.5), "not perpendicular"),
        (nifti(np.stack([CT, CT], -1)), "not a single 3D"),
        (nifti(CT.astype(np.complex64)), "not grey values"),
        (nifti(np.where(lesion(), np.nan, CT)), "not numbers"),
        (with_huge_size(), "more than"),
        (nifti()[:-10], "cut short"),
        (gzip.compress(nifti())[:-8] + bytes(8), "damaged"),
        (nrrd_bytes()[:-20], "cut short"),
        (nrrd_bytes(header=LPS | {"encoding": "bzip2"}), "raw or gzip"),
        (b"NRRD0004\nQuillfeather\n\n", "header is damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_doubtful_file_is_refused_and_the_others_kept(tmp_path, data, cause):
    result = take_in(tmp_path, [data, nifti()])
    assert result.outcomes == ["refused", "used"] and cause in result.report.problems[0]
    assert "Quillfeather" not in result.report.problems[0]


def test_a_header_past_the_limit_is_refused_and_never_read_as_voxels(tmp_path):
    header, _, voxels = nrrd_bytes(header=LPS | {"encoding": "raw"}).partition(b"\n\n")
    commented = [header + b"\n#" + b"x" * length + b"\n\n" + voxels for length in (2**24, 2**24 - 1000)]
    start = nibabel.Nifti1Image(CT, RAS).header
    start["vox_offset"] = 2**24 + 16
    result = take_in(tmp_path, [start.binaryblock + bytes(1000), *commented])
    assert result.outcomes == ["refused", "refused", "used"] and np.array_equal(result.volume.voxels, CT.T)
    assert all("16 MiB" in problem for problem in result.report.problems)


def test_zipped_volumes_count_towards_the_unpacked_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(voxel_files, "MAX_UNPACKED_BYTES", CT.nbytes + 1)
    assert take_in(tmp_path, [nrrd_bytes(), nrrd_bytes(CT + 1)]).outcomes == ["used", "refused"]


@given(data=st.sampled_from([nifti(), nrrd_bytes(), gzip.compress(nifti(), mtime=0)]), draw=st.data())
def test_random_damage_is_reported_and_never_a_crash(tmp_path_factory, data, draw):
    damaged = bytearray(data)
    for _ in range(3):
        damaged[draw.draw(st.integers(0, 351))] = draw.draw(st.integers(0, 255))
    result = take_in(tmp_path_factory.mktemp("damage"), [bytes(damaged), *ct_series()])
    assert result.outcomes[1:] == ["used"] * 4


def test_a_detached_header_reads_only_from_the_upload(tmp_path):
    (upload := tmp_path / "upload").mkdir()
    nrrd.write(str(upload / "scan.nhdr"), CT, LPS | {"encoding": "raw"})
    result = read(upload)
    assert np.array_equal(result.volume.voxels, CT.T) and result.outcomes == ["used", "used"]
    with pytest.raises(InputError, match="not beside it"):
        read(upload / "scan.nhdr")
    outside, header = (upload / "scan.raw").rename(tmp_path / "scan.raw"), (upload / "scan.nhdr").read_text()
    for name in ("../scan.raw", str(outside)):
        (upload / "scan.nhdr").write_text(header.replace("scan.raw", name))
        with pytest.raises(InputError, match="not beside it"):
            read(upload)


def test_free_text_and_names_are_kept_nowhere(tmp_path, caplog, capfd):
    segment = {
        "Segment0_ID": "Quillfeather",
        "Segment0_Name": "Quillfeather liver",
        "content": "Quillfeather",
    }
    result = named(
        tmp_path,
        {
            "Quillfeather/visit/Quillfeather.nii": nifti(descrip="Quillfeather"),
            "Quillfeather/visit/Quillfeather.seg.nrrd": nrrd_bytes(lesion(), LPS | segment),
        },
    )
    assert result.volumes[0].source_folders == ("Quillfeather", "visit") and not result.files
    assert result.masks[0].label == "Label 1 (liver)"
    told = [json.dumps(result.report.to_dict()), repr(result), caplog.text, *capfd.readouterr()]
    assert "quillfeather" not in "".join(told).lower()


@pytest.mark.parametrize("mask", [lesion(), lesion(255), lesion(0.99998, np.float32), lesion() * (CT > 1e4)])
@pytest.mark.parametrize("scan", [[nifti()], ct_series()], ids=["NIfTI", "DICOM"])
def test_a_label_map_lands_on_its_scan_unless_it_is_empty(tmp_path, scan, mask):
    result = take_in(tmp_path, [nifti(mask), *scan])
    assert len(result.volumes) == 1
    if mask.any():
        assert np.array_equal(on_scan(result.masks[0]), lesion()) and result.outcomes[0] == "used"
    else:
        assert not result.masks and "empty" in result.report.problems[0] and result.outcomes[0] == "refused"


def test_each_label_is_a_mask_even_of_one_voxel(tmp_path):
    labels = lesion(2)
    labels[7, 5, 3] = 9
    masks = take_in(tmp_path, [nifti(), nrrd_bytes(labels)]).masks
    assert [mask.label for mask in masks] == ["Label 2", "Label 9"]
    assert np.array_equal(2 * on_scan(masks[0]) + 9 * on_scan(masks[1]), labels)


def test_overlapping_slicer_segments_are_exact_and_an_empty_one_is_named(tmp_path):
    layers = np.stack([lesion(), np.roll(lesion(), 1, axis=0)])
    header = LPS | {"space directions": np.vstack([[np.nan] * 3, LPS["space directions"]])}
    for number, (layer, value) in enumerate([(0, 1), (1, 1), (1, 2)]):
        fields = {"ID": f"s{number}", "Layer": layer, "LabelValue": value}
        header |= {f"Segment{number}_{key}": str(field) for key, field in fields.items()}
    result = take_in(tmp_path, [nifti(), nrrd_bytes(layers, header)])
    assert np.array_equal([on_scan(mask) for mask in result.masks], layers)
    assert "Label 2 of layer 2 of file 2 was refused: it is empty" in result.report.problems[0]


def test_a_label_map_on_another_grid_is_resampled_in_patient_space(tmp_path):
    # A third of the voxel size, cropped to the lesion, and running the other way along x.
    finer = RAS @ [[-1 / 3, 0, 0, 13 / 3], [0, 1 / 3, 0, 2 / 3], [0, 0, 1 / 3, 2 / 3], [0, 0, 0, 1]]
    (mask,) = take_in(tmp_path, [nifti(), nifti(np.ones((9, 6, 6), np.uint8), finer)]).masks
    assert np.array_equal(on_scan(mask), lesion())


def test_a_label_map_reaching_beyond_the_scan_is_refused(tmp_path):
    result = take_in(tmp_path, [nifti(), nifti(lesion(), RAS + np.eye(4, k=3) * 4)])
    assert not result.masks and "outside" in result.report.problems[0]


def test_paths_settle_which_of_two_like_scans_a_label_map_is_on(tmp_path):
    scans = {"p1_image.nii": nifti(), "p2_image.nii": nifti(CT + 1)}
    result = named(tmp_path, scans | {"p2_mask.nii": nifti(lesion()), "mask.nii": nifti(lesion())})
    assert [mask.volume_name for mask in result.masks] == ["image-2"]
    assert "which of 2" in result.report.problems[0]


@pytest.mark.parametrize("broken", [[nifti(CT + 1)[:-10]], ct_series((0, 2.5, 5, 15))])
def test_the_label_map_of_a_refused_scan_does_not_move_to_another(tmp_path, broken):
    result = take_in(tmp_path, [nifti(), nifti(lesion()), *broken])
    assert len(result.volumes) == 1 and not result.masks


@pytest.mark.parametrize(
    "own",
    [
        {"p2/image.nii": nifti(np.stack([CT, CT], axis=-1)), "p2/mask.nii": nifti(lesion())},
        {"p2/image.nii": nifti(CT + 1, RAS + np.eye(4, k=3) * 50), "p2/mask.nii": nifti(lesion()[:6])},
    ],
    ids=["its header is refused", "it lies elsewhere"],
)
def test_a_label_map_that_misses_its_own_scan_does_not_go_to_another_patients(tmp_path, own):
    result = named(tmp_path, {"p1/image.nii": nifti()} | own)
    assert not result.masks and "nearest to it in the upload" in result.report.problems[-1]


def test_a_label_map_sent_alone_needs_one_stored_scan(tmp_path):
    (series,) = take_in(tmp_path, ct_series()).volumes
    (mask,) = take_in(tmp_path, [nifti(lesion())], existing=[target(series)]).masks
    assert mask.volume_name == "stored" and np.array_equal(on_scan(mask), lesion())
    for existing, cause in (([], "not in the upload"), ([target(series), target(series, "2")], "which of 2")):
        with pytest.raises(InputError, match=cause):
            take_in(tmp_path, [nifti(lesion())], existing=existing)


@pytest.mark.parametrize(
    "data", [nifti(), gzip.compress(nifti()), nrrd_bytes(), to_bytes(ct_series()[0])], ids=len
)
def test_a_bare_file_is_checked_and_read_by_its_content(tmp_path, data):
    check_upload(file := io.BytesIO(data))
    assert file.tell() == 0
    (tmp_path / "upload").write_bytes(data)
    assert read(tmp_path / "upload").volume.geometry.spacing == pytest.approx((2.5, 0.5, 0.8))


@pytest.mark.parametrize("data", [b"", b"plain text" * 60, gzip.compress(bytes(600)), b"\x1f\x8bxx"], ids=len)
def test_any_other_file_is_not_a_zip(data):
    with pytest.raises(InputError, match="not a ZIP"):
        check_upload(io.BytesIO(data))
