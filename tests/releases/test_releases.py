"""This version opens the data folder of every release, and finds what that release found."""

import json
from importlib.metadata import version

import pytest

from tests.releases.kept import RELEASES, VALUES, found_in

VERSIONS = sorted(file.parent.name for file in RELEASES.glob(f"*/{VALUES}"))


def assert_holds(found, kept, where):
    """A later version may add columns, and another processor may round in its own way."""
    if isinstance(kept, dict):
        assert kept.keys() <= found.keys(), where
        for name in kept:
            assert_holds(found[name], kept[name], f"{where}/{name}")
    elif isinstance(kept, list):
        assert len(found) == len(kept), where
        for index, pair in enumerate(zip(found, kept, strict=True)):
            assert_holds(*pair, f"{where}/{index}")
    else:
        assert found == (pytest.approx(kept, rel=1e-9) if isinstance(kept, float) else kept), where


def test_this_version_has_left_its_folder():
    assert version("trialweb") in VERSIONS, "Run python -m tests.releases.make"


@pytest.mark.parametrize("release", VERSIONS)
def test_a_released_data_folder_opens_with_everything_intact(release, tmp_path):
    kept = json.loads((RELEASES / release / VALUES).read_text())
    assert_holds(found_in(RELEASES / release, tmp_path), kept["found"], release)
