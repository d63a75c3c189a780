"""Single-file MetaImages. They are read here because ITK follows a header to any file that it names."""

import math
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray

from analysis.errors import InputError
from analysis.ultrasound.formats.stored import CUT_SHORT, Stored, as_array, inflate

MAX_HEADER_BYTES = 2**20

_TYPES = {
    **{"CHAR": "i1", "SHORT": "i2", "INT": "i4", "LONG": "i4", "LONG_LONG": "i8"},
    **{"UCHAR": "u1", "USHORT": "u2", "UINT": "u4", "ULONG": "u4", "ULONG_LONG": "u8"},
    **{"FLOAT": "f4", "DOUBLE": "f8"},
}


def arrays(file: IO[bytes]) -> list[Stored]:
    fields = _fields(file)
    _check_plain(fields)
    shape = tuple(map(int, fields["DimSize"].split()))
    spacing = tuple(map(float, fields.get("ElementSpacing", fields.get("ElementSize", "")).split()))
    if len(shape) != int(fields["NDims"]) or len(spacing) not in (0, len(shape)):
        raise ValueError
    is_big = _is_set(fields, "BinaryDataByteOrderMSB") or _is_set(fields, "ElementByteOrderMSB")
    dtype = np.dtype((">" if is_big else "<") + _TYPES[fields["ElementType"].removeprefix("MET_")])

    def read() -> NDArray[Any]:
        content = file.read()
        if _is_set(fields, "CompressedData"):
            content = inflate(content, math.prod(shape) * dtype.itemsize)
        return as_array(content, dtype, shape)

    # The PLUS toolkit gives this label to an Ultrasonix scanner's plain RF too.
    maybe_iq = fields.get("UltrasoundImageType") == "RF_I_LINE_Q_LINE"
    return [Stored("", shape, dtype, read, spacing, maybe_iq)]


def _fields(file: IO[bytes]) -> dict[str, str]:
    fields: dict[str, str] = {}
    while "ElementDataFile" not in fields:
        if file.tell() >= MAX_HEADER_BYTES:
            raise InputError(f"The MetaImage header is longer than {MAX_HEADER_BYTES // 2**20} MiB.")
        if not (line := file.readline(MAX_HEADER_BYTES)):
            raise InputError(CUT_SHORT)
        key, _, value = line.decode("latin-1").partition("=")
        fields[key.strip()] = value.strip()
    return fields


def _is_set(fields: dict[str, str], key: str, default: str = "") -> bool:
    return fields.get(key, default).lower().startswith(("t", "1"))


def _check_plain(fields: dict[str, str]) -> None:
    if fields["ElementDataFile"].upper() != "LOCAL":
        raise InputError("The MetaImage header keeps its samples in another file. Save it as one .mha file.")
    if not _is_set(fields, "BinaryData", "True") or fields.get("HeaderSize", "0") not in ("0", "-1"):
        raise InputError("The MetaImage's samples are not stored plainly. Save it as a binary .mha file.")
    if fields.get("ElementNumberOfChannels", "1") != "1":
        raise InputError("The MetaImage has several channels, as colour or IQ data has. One is needed.")
    if fields.get("UltrasoundImageType") == "RF_IQ_LINE":
        raise InputError("The MetaImage holds IQ data. Export the real RF samples.")
