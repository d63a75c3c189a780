import struct
import zipfile
import zlib

import h5py
import nibabel
import numpy as np
import pytest
import scipy.io
import SimpleITK as sitk
from PIL import Image

from analysis.errors import InputError
from analysis.ultrasound.backscatter_table import read_backscatter
from analysis.ultrasound.files import read_frames
from analysis.ultrasound.formats.ultrasonix import rf_bytes
from analysis.ultrasound.mask_files import read_masks

SHAPE = (2, 32, 96)
PHASES = np.random.default_rng(0).uniform(0, 2 * np.pi, (*SHAPE[:2], 1))
ECHOES = (1000 * np.sin(np.arange(SHAPE[2]) + PHASES)).astype(np.int16)
VALUES = {"sampling_mhz": 40, "width_mm": 9.6}
MASK = np.zeros(SHAPE, np.uint8)
MASK[0, 3:9, 10:50] = MASK[1, 5:20, 30:90] = 1


def ultrasonix(kind=16, bits=16, probe=2, density=128, tag=b""):
    header = struct.pack("<19i", kind, *SHAPE, bits, *[0] * 8, probe, 10**7, 4 * 10**7, 19, density, 0)
    return header + b"".join(tag + frame.tobytes() for frame in ECHOES)


def save_hdf5(path, fill):
    with h5py.File(path, "w", userblock_size=512) as file:
        fill(file)
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")


def save_metaimage(path, array, compressed=False):
    image = sitk.GetImageFromArray(array)
    image.SetSpacing((0.01925, 0.3, 1))
    sitk.WriteImage(image, path, compressed)


WRITERS = {
    "c.npy": np.save,
    "fortran.npy": lambda path, array: np.save(path, np.asfortranarray(array.T.astype(">f4"))),
    "packed.npz": lambda path, array: np.savez_compressed(path, rf=array, fs=40),
    "v6.mat": lambda path, array: scipy.io.savemat(path, {"about": "x", "rf": array.T, "fs": 40.0}),
    "v7.mat": lambda path, array: scipy.io.savemat(path, {"rf_data": array.T * 1.0}, do_compression=True),
    "v73.mat": lambda path, array: save_hdf5(
        path, lambda file: file.create_dataset("rf", data=array, compression="gzip")
    ),
    "plain.mha": save_metaimage,
    "packed.mha": lambda path, array: save_metaimage(path, array, True),
}
MASK_WRITERS = WRITERS | {
    "itk.nii.gz": save_metaimage,
    "plain.nii": lambda path, array: nibabel.save(nibabel.Nifti1Image(array, np.eye(4)), path),
}


@pytest.mark.parametrize("tag", [b"", b"\x07\0\0\0"])
def test_ultrasonix_is_read_with_or_without_tags(tmp_path, tag):
    (path := tmp_path / "a.rf").write_bytes(ultrasonix(tag=tag))
    frames = read_frames(path)
    assert np.array_equal(frames.samples, ECHOES)
    assert frames.size_mm == pytest.approx((32 * 0.3, 96 * 0.01925))
    path.write_bytes(rf_bytes(frames, tagged=not tag))
    assert np.array_equal(read_frames(path).samples, ECHOES)
    assert read_frames(path).acquisition == frames.acquisition


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (ultrasonix()[:40], "cut short"),
        (ultrasonix()[:-2], "cut short"),
        (ultrasonix() + bytes(50), "longer"),
        (ultrasonix(kind=4), "B-mode"),
        (ultrasonix(bits=8), "8 bits"),
        (ultrasonix(probe=99), "probe 99.*width"),
        (ultrasonix(density=16), "pulse inversion"),
        (b"NDims = 2\nElementDataFile = other.raw\n", "another file"),
        (b"NDims = 2\nDimSize = 99999 99999\nElementType = MET_INT\nElementDataFile = LOCAL\n", "512 MiB"),
        (
            b"NDims = 2\nDimSize = 9 9\nElementType = MET_INT\nCompressedData = True\n"
            b"ElementDataFile = LOCAL\n" + zlib.compress(bytes(10**6)),
            "unpacks to more",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, cause):
    (tmp_path / "a.rf").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_frames(tmp_path / "a.rf")


def test_an_unknown_probe_is_read_with_a_width(tmp_path):
    (tmp_path / "a.rf").write_bytes(ultrasonix(probe=99))
    assert read_frames(tmp_path / "a.rf", width_mm=16).acquisition.line_spacing_mm == 0.5


@pytest.mark.parametrize("name", WRITERS)
def test_arrays_written_by_other_programs_come_back(tmp_path, name):
    WRITERS[name](tmp_path / name, ECHOES)
    frames = read_frames(tmp_path / name, **({} if name.endswith(".mha") else VALUES))
    assert np.array_equal(frames.samples, ECHOES)
    assert frames.size_mm == pytest.approx((9.6, 1.848))


@pytest.mark.parametrize(
    ("array", "values", "cause"),
    [
        (ECHOES, {}, "sampling frequency in MHz and the frame's width"),
        (ECHOES, VALUES | {"sampling_mhz": 4e7}, "5 to 1000 MHz"),
        (ECHOES, VALUES | {"axes": "frame,sample,line"}, "Check the axis order"),
        (ECHOES.repeat(16, axis=0), VALUES, "Give the axis order"),
        (ECHOES * 1j, VALUES, "IQ"),
        (ECHOES * np.nan, VALUES, "NaN"),
        (ECHOES.astype(object), VALUES, "plain numbers"),
        (MASK * 200, VALUES | {"axes": "frame,line,sample"}, "B-mode"),
    ],
)
def test_an_array_in_doubt_gets_a_message(tmp_path, array, values, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(InputError, match=cause):
        read_frames(tmp_path / "a.npy", **values)


def test_one_of_two_variables_must_be_named(tmp_path):
    scipy.io.savemat(path := tmp_path / "a.mat", {"a": -ECHOES, "b": ECHOES.transpose(1, 2, 0)})
    with pytest.raises(InputError, match="variable's name"):
        read_frames(path, **VALUES)
    assert np.array_equal(read_frames(path, variable="b", axes="line,sample,frame", **VALUES).samples, ECHOES)


def test_a_matlab_file_cannot_lead_to_another_file(tmp_path):
    WRITERS["v73.mat"](other := tmp_path / "other.mat", ECHOES)
    path = tmp_path / "a.mat"
    save_hdf5(path, lambda file: file.update(rf=h5py.ExternalLink(str(other), "rf")))
    with pytest.raises(InputError, match="no array"):
        read_frames(path, **VALUES)
    save_hdf5(path, lambda file: file.create_dataset("rf", SHAPE, "i2", external=[(other, 0, ECHOES.nbytes)]))
    with pytest.raises(InputError, match="another file"):
        read_frames(path, **VALUES)


def test_a_huge_packed_array_is_refused_by_its_header(tmp_path):
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("a.npy", "w") as file:
        header = {"descr": "<f8", "fortran_order": False, "shape": (10**5, 10**5)}
        np.lib.format.write_array_header_1_0(file, header)
    with pytest.raises(InputError, match="512 MiB"):
        read_frames(tmp_path / "a.npz", **VALUES)


def test_real_metaimages(shared_data):
    path = shared_data / "rf/mouse-liver/MouseLiverRF.mha"
    liver = read_frames(path)
    assert np.array_equal(liver.samples, sitk.GetArrayFromImage(sitk.ReadImage(path)))
    assert liver.acquisition.sampling_mhz == pytest.approx(60, abs=0.05)
    air = shared_data / "rf/probe-in-air/UltrasonixLinearRfData.igs.mha"
    with pytest.raises(InputError, match="sampling frequency"):
        read_frames(air)
    assert read_frames(air, **VALUES).samples.shape == (1, 256, 2080)


@pytest.mark.parametrize("name", MASK_WRITERS)
def test_a_mask_for_each_frame(tmp_path, name):
    MASK_WRITERS[name](tmp_path / name, MASK)
    assert np.array_equal(read_masks(tmp_path / name, SHAPE), MASK)


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA"])
def test_one_picture_masks_every_frame(tmp_path, mode):
    Image.fromarray(255 * MASK[1].T).convert(mode).save(tmp_path / "a.png")
    assert np.array_equal(read_masks(tmp_path / "a.png", SHAPE), MASK[[1, 1]])


@pytest.mark.parametrize(
    ("mask", "shape", "cause"),
    [
        (MASK * 0, SHAPE, "empty"),
        (MASK.cumsum(axis=0), SHAPE, "one positive value"),
        (MASK[:, 1:], SHAPE, "not the RF grid"),
        (MASK[0, :, :32], (2, 32, 32), "axis order"),
    ],
)
def test_a_mask_in_doubt_gets_a_message(tmp_path, mask, shape, cause):
    np.save(tmp_path / "a.npy", mask)
    with pytest.raises(InputError, match=cause):
        read_masks(tmp_path / "a.npy", shape)


@pytest.mark.parametrize(
    "text",
    [
        "frequency_mhz,backscatter\n8,0.004\n2.5,1e-4\n",
        "Phantom 3\n\nFrequency (MHz);BSC (1/cm/sr)\n2,5;0,0001\n8;4,0E-03\n",
    ],
)
def test_backscatter_tables(tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert read_backscatter(tmp_path / "a.csv") == ((2.5, 0.0001), (8, 0.004))


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("3,-40\n8,-20", "not in dB"),
        ("3e6,1\n8e6,2", "in MHz"),
        ("3,1\n3,2", "two different"),
        ("3,1", "rows"),
    ],
)
def test_a_wrong_backscatter_table_is_refused(tmp_path, rows, cause):
    (tmp_path / "a.csv").write_text(f"frequency_mhz,backscatter\n{rows}\n")
    with pytest.raises(InputError, match=cause):
        read_backscatter(tmp_path / "a.csv")


@pytest.mark.parametrize(
    "slow", [lambda depth: 100 * np.exp(-depth / 20), lambda depth: 1.2 * np.sin(depth / 30)]
)
def test_a_transient_at_the_face_or_a_drift_does_not_hide_the_axes(tmp_path, slow):
    depth = np.arange(600)
    echoes = np.sin(depth + np.random.default_rng(0).uniform(0, 2 * np.pi, (40, 1)))
    samples = echoes + slow(depth)
    np.save(tmp_path / "frames.npy", samples.T)
    frames = read_frames(tmp_path / "frames.npy", sampling_mhz=40, width_mm=10)
    np.testing.assert_array_equal(frames.samples, samples[None])
