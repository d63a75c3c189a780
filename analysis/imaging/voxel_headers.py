"""The headers of NIfTI and NRRD files. Their free text goes no further than here."""

import re
from io import BytesIO
from typing import IO, Any

import nrrd
import numpy as np
from nibabel.nifti1 import Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from nrrd.reader import _determine_datatype

from analysis.errors import InputError
from analysis.imaging.masks import structure_words
from analysis.imaging.voxel_grids import Header

MAX_HEADER_BYTES = 2**24

HEADER_ERRORS = (HeaderDataError, nrrd.NRRDError, LookupError, ValueError, TypeError, ArithmeticError)

_FROM_RAS = np.array([-1.0, -1.0, 1.0])
_NRRD_SPACES = {
    **dict.fromkeys(("left-posterior-superior", "lps"), (1, 1, 1)),
    **dict.fromkeys(("right-anterior-superior", "ras"), (-1, -1, 1)),
    **dict.fromkeys(("left-anterior-superior", "las"), (1, -1, 1)),
}
_MILLIMETRES = {"": 1, "unknown": 1, "mm": 1, "cm": 10, "m": 1e3, "meter": 1e3, "um": 1e-3, "micron": 1e-3}
_LABEL_INTENTS = (1002, 1003)
_NO_GEOMETRY = "its header does not give the voxels' size and orientation, and geometry is never assumed"
_TOO_LONG = f"its header is over the limit of {MAX_HEADER_BYTES // 2**20} MiB"
_NOT_3D = "it is not a single 3D volume. Send each phase or echo as a file of its own"


def read_nifti_header(file: IO[bytes]) -> Header:
    """Reads on from the start of the unzipped file."""
    block = file.read(Nifti1Header.sizeof_hdr)
    kind = Nifti2Header if block[4:7] == b"n+2" else Nifti1Header
    block += file.read(kind.sizeof_hdr - len(block))
    if len(block) < kind.sizeof_hdr:
        raise EOFError
    header: Any = kind(block, check=False)  # Its checks would put 1 mm for a missing spacing.
    shape, skip = header.get_data_shape(), header.get_data_offset() - len(block)
    if header["magic"] == b"ni1":
        raise InputError("it is half of a .hdr and .img pair. Save it as one .nii or .nii.gz file")
    if len(shape) < 3 or max(shape[3:], default=1) > 1:
        raise InputError(_NOT_3D)
    if skip < 0:
        raise ValueError
    if len(block) + skip > MAX_HEADER_BYTES:
        raise InputError(_TOO_LONG)
    affine = _nifti_affine(header)[:3].T * _FROM_RAS * _MILLIMETRES[header.get_xyzt_units()[0]]
    slope, intercept = header.get_slope_inter()
    return Header(
        shape=shape[2::-1],
        dtype=header.get_data_dtype(),
        steps=affine[2::-1],
        origin=affine[3],
        skip=skip,
        rescale=(slope or 1.0, intercept or 0.0),
        segments={} if header["intent_code"] in _LABEL_INTENTS else None,
    )


def _nifti_affine(header: Any) -> Any:
    header["pixdim"][0] = -1 if header["pixdim"][0] < 0 else 1  # The standard reads 0 as 1.
    forms = [
        form for form, _ in (header.get_sform(coded=True), header.get_qform(coded=True)) if form is not None
    ]
    if not forms:
        raise InputError(_NO_GEOMETRY)
    # Programs differ on which form wins, so two that differ by a flip or a scale cannot be trusted.
    first, last = forms[0][:3, :3], forms[-1][:3, :3]
    if not np.all(np.linalg.norm(first - last, axis=0) <= 0.5 * np.linalg.norm(first, axis=0)) or not (
        np.isclose(np.linalg.det(first), np.linalg.det(last), rtol=0.01, atol=0)
    ):
        raise InputError("its header gives two orientations or voxel sizes (qform and sform) that disagree")
    return forms[0]


def read_nrrd_header(file: IO[bytes]) -> Header:
    """Leaves `file` where attached voxels start."""
    fields = nrrd.read_header(_header_text(file))
    signs = _NRRD_SPACES.get(fields.get("space", "").lower())
    if signs is None or not {"space directions", "space origin"} <= fields.keys():
        raise InputError(_NO_GEOMETRY)
    sizes, segments = fields["sizes"].tolist(), _segments(fields)
    has_layers = len(sizes) == 4 and np.isnan(fields["space directions"][0]).all()
    if len(sizes) != 3 and not (has_layers and (segments or sizes[0] == 1)):
        raise InputError(_NOT_3D)
    skips = any(fields.get(name) for name in ("byte skip", "byteskip", "line skip", "lineskip"))
    if skips or fields["encoding"] not in ("raw", "gzip", "gz"):
        raise InputError("its voxels are not stored plainly. Save it with raw or gzip encoding")
    to_lps = np.multiply(signs, [_MILLIMETRES[unit] for unit in fields.get("space units", ["mm"])])
    return Header(
        shape=tuple(sizes[::-1][:3]),
        dtype=_determine_datatype(fields),
        steps=fields["space directions"][::-1][:3].reshape(3, 3) * to_lps,
        origin=fields["space origin"].reshape(3) * to_lps,
        layers=sizes[0] if has_layers else 1,
        is_zipped=fields["encoding"] != "raw",
        data_file=fields.get("data file") or fields.get("datafile", ""),
        segments=segments or None,
    )


def _header_text(file: IO[bytes]) -> BytesIO:
    """Up to the blank line. It is measured before any of it is parsed, which takes far longer."""
    text = bytearray()
    while line := file.readline(MAX_HEADER_BYTES + 1):
        text += line
        if len(text) > MAX_HEADER_BYTES:
            raise InputError(_TOO_LONG)
        if line.isspace():
            break
    return BytesIO(text)


def _segments(fields: dict[str, Any]) -> dict[tuple[int, int], list[str]]:
    """As 3D Slicer lists them. Its older files give each segment a layer of its own, with value 1."""
    numbers = [match[1] for key in fields if (match := re.fullmatch(r"Segment(\d+)_ID", key))]
    return {
        (
            int(fields.get(f"Segment{number}_Layer") or number),
            int(fields.get(f"Segment{number}_LabelValue", 1)),
        ): structure_words(fields.get(f"Segment{number}_Name", ""))
        for number in numbers
    }
