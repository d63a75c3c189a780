import sys
from importlib.util import find_spec

import pytest

from benchmarks import __main__ as runner
from benchmarks import rivals


def ending_of(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        runner.main([*map(str, arguments)])
    printed = capsys.readouterr()
    return stop.value.code, printed.out + printed.err


def test_a_benchmark_without_its_data_is_skipped_with_the_reason(capsys, tmp_path):
    status, printed = ending_of(capsys, "cascade", "--data", tmp_path)
    assert not status
    assert f"skipped: {tmp_path} lacks liver-slices" in printed


def test_other_tools_that_cannot_be_installed_are_a_reason_to_skip(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(rivals, "CACHE", tmp_path)
    status, printed = ending_of(capsys, "features", "--python", tmp_path / "absent")
    assert not status
    assert "absent cannot be run" in printed


def test_a_failure_shows_in_the_exit_status_and_does_not_stop_the_rest(capsys, monkeypatch):
    for name, code in {"cdisc": "exit(3)", "swarm": "pass"}.items():
        monkeypatch.setitem(runner.BENCHMARKS, name, lambda needs, code=code: [sys.executable, "-c", code])
    status, printed = ending_of(capsys, "cdisc", "swarm")
    assert status
    assert "failed with status 3" in printed
    assert "done in" in printed


def test_an_unknown_name_is_refused_before_anything_runs(capsys):
    status, printed = ending_of(capsys, "cdisc", "quickest")
    assert (status, "== cdisc" in printed) == (2, False)
    assert "no benchmark called quickest" in printed


def test_every_command_names_a_module_that_exists(tmp_path, monkeypatch):
    monkeypatch.setattr(runner.Needs, "data", lambda *_: tmp_path)
    monkeypatch.setattr(runner.Needs, "python", lambda *_: "python")
    for name, command in runner.BENCHMARKS.items():
        assert find_spec(command(runner.Needs(tmp_path, None, tmp_path))[2]), name
