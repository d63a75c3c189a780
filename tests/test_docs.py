import re
from collections import Counter
from functools import cache
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
CONTENTS = ROOT / "docs/README.md"
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def links(page):
    """Each relative link's file and anchor."""
    for target in re.findall(r"\]\(([^)\s:]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path if path else page).resolve(), anchor


@cache
def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    headings = re.findall(r"^#+ (.+)", prose(page), flags=re.M)
    counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_and_anchor_resolves(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_contents_list_every_page():
    pages = {page.resolve() for page in ROOT.glob("docs/**/*.md") if page != CONTENTS}
    assert pages - {path for path, _ in links(CONTENTS)} == set()


def test_pages_that_the_code_names_exist():
    folders = ("analysis", "benchmarks", "trialweb", "workers")
    code = "".join(
        path.read_text(encoding="utf-8") for name in folders for path in ROOT.glob(f"{name}/**/*.py")
    )
    named = set(re.findall(r"\bdocs/[\w/-]+\.md", code))
    assert named
    assert {name for name in named if not (ROOT / name).exists()} == set()
