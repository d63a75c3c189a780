import subprocess
import sys
from pathlib import Path

import pytest

from tests.server import environment
from tests.system.servers import postgresql, postgresql_programs

WRITER = Path(__file__).with_name("write_trail_at_once.py")
TRIALWEB = Path(sys.executable).with_name("trialweb")


def run(env, *command):
    return subprocess.check_output(command, env=env, text=True)


def lengths(heads):
    return {name: int(length) for name, length, _ in (head.split(":") for head in heads.split())}


@pytest.mark.skipif(not postgresql_programs(), reason="PostgreSQL is not installed")
def test_chains_hold_under_concurrent_writers_and_a_move_to_postgresql(folder):
    dump, kept, env = folder / "dump.json", folder / "heads.txt", environment(folder / "data")
    run(env, sys.executable, WRITER)
    run(env, TRIALWEB, "dumpdata", "accounts", "audit", "trials", "--skip-checks", "-o", dump)
    kept.write_text(run(env, TRIALWEB, "verify"))
    # Of 20 turns, each has a failed sign-in, a patient, their dates and a download.
    assert lengths(kept.read_text()) == {"installation": 22, "trial-1": 62}
    with postgresql() as url:
        env = environment(folder / "data", DATABASE_URL=url)
        run(env, TRIALWEB, "migrate", "--skip-checks")
        run(env, TRIALWEB, "loaddata", "--skip-checks", dump)
        run(env, sys.executable, WRITER)
        heads = run(env, TRIALWEB, "verify", "--against", kept)
        assert lengths(heads) == {"installation": 43, "trial-1": 62, "trial-2": 62}
        wrong = subprocess.run(
            [TRIALWEB, "verify", "--head", f"trial-1:9:{'0' * 64}"], env=env, capture_output=True
        )
    assert wrong.returncode == 1 and b"entry 9 is not the one in the kept head" in wrong.stderr
