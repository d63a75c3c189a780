import fcntl
import json
from dataclasses import asdict
from pathlib import Path

import pytest
from hypothesis import settings

from tests.system.demo import FinishedDemo

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"
# Begun first, so that no core is left idle at the end while another works through one of them.
SLOW = ("tests/system/", "tests/web/access/", "tests/journeys/", "tests/web/")


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the public reference data in ../shared/data is absent")
    return SHARED_DATA


@pytest.fixture(scope="session")
def finished_demo(request, tmp_path_factory):
    """Made once for all of a run's processes, since it takes a minute."""
    own = tmp_path_factory.getbasetemp()
    folder = (own.parent if hasattr(request.config, "workerinput") else own) / "finished-demo"
    folder.mkdir(exist_ok=True)
    with (folder / "facts.json").open("a+") as facts:
        fcntl.flock(facts, fcntl.LOCK_EX)
        facts.seek(0)
        if made := facts.read():
            return FinishedDemo(**json.loads(made))
        demo = FinishedDemo.make(folder)
        json.dump(asdict(demo), facts)
        return demo


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="fail the run if any test is skipped")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        items.sort(key=lambda item: [not item.nodeid.startswith(folder) for folder in SLOW])


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    # Of parallel processes, only the one that reports hears of every skip.
    if session.config.getoption("--no-skips") and reporter and reporter.stats.get("skipped"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
