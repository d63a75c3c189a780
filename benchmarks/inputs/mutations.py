"""Seeded damage. Archives are also opened and damaged inside, where their checksums would hide it."""

import gzip
import io
import json
import re
import zipfile
from collections.abc import Iterator
from random import Random
from typing import Any

WORDS = (
    *(
        "",
        "0",
        "-1",
        "1e999",
        "1e-320",
        "1e30",
        "nan",
        "-inf",
        "9" * 30,
        "9" * 5000,
        "2147483648",
        "0.5",
        "1,5",
    ),
    *(
        "\0",
        "²",
        "٣",
        "\ud800",
        "0000-00-00",
        "9999-12-31",
        "0001-01-01",
        "[",
        '"',
        "null",
        "true",
        "x" * 300,
    ),
)
VALUES: tuple[Any, ...] = (None, True, 0, -1, 1, 0.5, 10**30, 1e308, "", "x", [], [[]], [0], {}, {"a": 1})
EXTREMES = (
    b"\0\0",
    b"\xff\xff",
    b"\xff\x7f",
    b"\xff\xff\xff\xff",
    b"\xff\xff\xff\x7f",
    b"\0\0\xc0\x7f",
    b"\1\0",
)
_NUMBER, _WORD = re.compile(rb"-?[0-9][0-9.]*"), re.compile(rb"[\w.-]+")


def mutated(content: bytes, random: Random) -> bytes:
    if random.random() < 0.75:
        if content.startswith(b"PK\3\4"):
            return _inside_zip(content, random)
        if content.startswith(b"\x1f\x8b"):
            return gzip.compress(mutated(gzip.decompress(content), random), mtime=0)
        if content.startswith(b'{"'):
            return _inside_json(content, random)
    for _ in range(random.choice((1, 1, 2, 4))):
        content = random.choice((_byte, _extreme, _span, _word, _word))(content or b"0", random)
    return content


def _place(content: bytes, random: Random) -> int:
    """Half of the time near the start, where headers are."""
    return int(len(content) * random.random() ** random.choice((1, 4)))


def _byte(content: bytes, random: Random) -> bytes:
    at = _place(content, random)
    return content[:at] + random.randbytes(1) + content[at + 1 :]


def _extreme(content: bytes, random: Random) -> bytes:
    at, value = _place(content, random) // 2 * 2, random.choice(EXTREMES)
    return content[:at] + value + content[at + len(value) :]


def _span(content: bytes, random: Random) -> bytes:
    start = _place(content, random)
    end = start + random.choice((1, 8, 80, len(content)))
    return content[:start] + content[start:end] * random.choice((0, 2)) + content[end:]


def _word(content: bytes, random: Random) -> bytes:
    if not (found := list(random.choice((_NUMBER, _WORD)).finditer(content))):
        return content
    old = random.choice(found)
    new = (
        random.choice(found)[0]
        if random.random() < 0.3
        else random.choice(WORDS).encode(errors="surrogatepass")
    )
    # A binary format's lengths stay true only if its text keeps its own.
    if b"\0" in content:
        new = new[: len(old[0])].ljust(len(old[0]))
    return content[: old.start()] + new + content[old.end() :]


def _inside_zip(content: bytes, random: Random) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
    name = random.choice(list(files))
    return zipped(files | {name: mutated(files[name], random)})


def zipped(files: dict[str, bytes]) -> bytes:
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def _inside_json(content: bytes, random: Random) -> bytes:
    whole = json.loads(content)
    holder, key = random.choice(list(_slots(whole)))
    if random.random() < 0.25:
        del holder[key]
    else:
        holder[key] = random.choice(VALUES)
    return json.dumps(whole).encode()


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value))[:4]:
            yield value, key
            yield from _slots(value[key])
