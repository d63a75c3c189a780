"""Short runs of the commands in benchmarks/ that try faults and bad input."""

import subprocess
import sys

from tests.server import MANAGE


def passes(command):
    arguments = [sys.executable, "-m", *command.split()]
    result = subprocess.run(arguments, cwd=MANAGE.parent, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr[-6000:] + result.stdout
    return result.stdout


def test_nothing_is_lost_or_doubled_under_faults():
    assert "\n0 problems" in passes("benchmarks.faults --jobs 20 --rounds 1")


def test_damaged_files_give_a_result_or_a_refusal():
    assert "rf: " in passes("benchmarks.inputs.fuzz --cases 60")


def test_input_past_a_limit_is_refused_by_name():
    assert "limits, 0 faults" in passes("benchmarks.inputs.limits --quick")
