import doctest
from dataclasses import fields
from pathlib import Path

from analysis.response import Protocol

MANUAL = Path(__file__).parents[3] / "docs/methods/response.md"


def test_the_example_prints_what_it_shows():
    failed, attempted = doctest.testfile(str(MANUAL), module_relative=False, encoding="utf-8")
    assert attempted
    assert not failed


def test_every_setting_is_described():
    text = MANUAL.read_text(encoding="utf-8")
    assert [field.name for field in fields(Protocol) if f"| `{field.name}` |" not in text] == []
