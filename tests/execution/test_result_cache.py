"""A run resumes from its cache, and never reuses an entry that is corrupt or stale."""

import os
import resource
import signal
import subprocess

import numpy as np
import pytest
import safetensors.numpy
from conftest import LONG_RUN_ARGUMENTS, list_cache_entries, wait_until

import headstart as hs

SMOKE_CONFIG = {"env": "chain", "method": "macros", "budget": "smoke"}


def read_outputs(directory):
    names = ("curves.parquet", "tasks.json", "prior/prior.json", "report/table.csv")
    return [(directory / name).read_bytes() for name in names]


@pytest.fixture(scope="module")
def expected_outputs(tmp_path_factory):
    """The outputs of an uninterrupted run with `LONG_RUN_ARGUMENTS`."""
    config = {"method": "macros_lzw", "source": {"solver": "exact"}, "tasks": {"n_heldout": 40}}
    return read_outputs(hs.compare(**config, out=tmp_path_factory.mktemp("uninterrupted")).path)


@pytest.mark.parametrize("signal_number, exit_code", [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_interrupted_run_resumes_to_identical_outputs(signal_number, exit_code, command, expected_outputs):
    directory = command.cwd / "run"
    process = command.start_process(*LONG_RUN_ARGUMENTS, "out=run")
    wait_until(lambda: len(list_cache_entries(directory)) > 12)
    process.send_signal(signal_number)
    assert process.wait() == exit_code
    assert not (directory / "summary.json").exists()
    assert "interrupted" in command("--list", "out=run").stdout
    command(*LONG_RUN_ARGUMENTS, "out=run")
    assert read_outputs(directory) == expected_outputs
    assert hs.open_run(directory).summary["stages"]["evaluate macros_lzw source.solver=exact"]["reused"] >= 5


def test_run_resumes_after_disk_is_full(command, expected_outputs):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))  # a lifetime fits; the curves do not

    directory = command.cwd / "run"
    argv = command.build_argv([*LONG_RUN_ARGUMENTS, "out=run"])
    process = subprocess.run(
        argv, cwd=command.cwd, preexec_fn=limit_file_size, capture_output=True, text=True
    )
    assert process.returncode == 1
    assert "Finished work is kept" in process.stderr
    assert "Traceback" not in process.stderr
    assert not list(command.cwd.rglob("*.partial"))
    assert not (directory / "curves.parquet").exists()
    command(*LONG_RUN_ARGUMENTS, "out=run")
    assert read_outputs(directory) == expected_outputs
    assert not (directory / "error.txt").exists()


def test_concurrent_runs_share_one_directory(command, expected_outputs):
    processes = [command.start_process(*LONG_RUN_ARGUMENTS, "out=run") for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert read_outputs(command.cwd / "run") == expected_outputs


def test_run_rejects_changed_settings_and_names_difference(tmp_path):
    hs.compare(**SMOKE_CONFIG, out=tmp_path)
    expected = read_outputs(tmp_path)
    with pytest.raises(hs.InputError, match=r"method.delta=2 there, method.delta=3 now"):
        hs.compare(**SMOKE_CONFIG | {"method": hs.Macros(delta=3)}, out=tmp_path)
    hs.compare(**SMOKE_CONFIG, jobs=1, out=tmp_path)
    assert read_outputs(tmp_path) == expected


@pytest.mark.parametrize("name", ["config.yaml", "summary.json", "report/notes.txt", "prior/user_file"])
def test_run_does_not_overwrite_unrecognized_files(name, tmp_path):
    user_file = tmp_path / name
    user_file.parent.mkdir(exist_ok=True)
    user_file.write_text("key: 1")
    with pytest.raises(hs.InputError, match="is not this run's"):
        hs.compare(**SMOKE_CONFIG, out=tmp_path)
    assert [path for path in tmp_path.rglob("*") if path.is_file()] == [user_file]
    assert user_file.read_text() == "key: 1"


def test_truncated_entries_and_outputs_are_recomputed(tmp_path):
    hs.compare(**SMOKE_CONFIG, out=tmp_path)
    expected = read_outputs(tmp_path)
    output_paths = [tmp_path / "curves.parquet", tmp_path / "prior/prior.json"]
    for path in list_cache_entries(tmp_path)[::2] + output_paths:
        os.truncate(path, 100)
    hs.compare(**SMOKE_CONFIG, out=tmp_path)
    assert read_outputs(tmp_path) == expected


def test_redo_recomputes_method_arm_and_reuses_shared_stages(tmp_path):
    hs.compare(**SMOKE_CONFIG, out=tmp_path)
    stages = hs.compare(**SMOKE_CONFIG, out=tmp_path, redo=True).summary["stages"]
    assert [stages[name]["reused"] for name in ("source", "evaluate none", "evaluate macros")] == [2, 2, 0]


def test_changed_input_file_invalidates_entries(tmp_path):
    def compute_max_return(map_row):
        (tmp_path / "a.map").write_text(f"type octile\nheight 3\nwidth 3\nmap\n...\n{map_row}\n...\n")
        env = {"name": "dragon_age", "maps": str(tmp_path / "a.map"), "start": (0, 0)}
        tasks = {"source": {"goal": {"fixed": (1, 0)}}, "vary": {"goal": {"fixed": (0, 2)}}}
        run = hs.compare(env=env, tasks=tasks, method="none", budget="smoke", out=tmp_path / "run")
        return max(run.curves["return"].to_pylist())

    assert [compute_max_return("..."), compute_max_return("@@.")] == [9, 5]


def test_cache_entry_with_changed_values_is_recomputed(tmp_path):
    settings = {"env": "chain", "method": "none", "budget": "smoke", "report": {"figures": False}}
    expected = hs.compare(**settings, out=tmp_path).metrics
    for path in list_cache_entries(tmp_path):
        arrays = safetensors.numpy.load_file(path)
        zeroed = {name: array * (array.dtype == np.uint8) for name, array in arrays.items()}
        safetensors.numpy.save_file(zeroed, path)
    (tmp_path / "summary.json").unlink()
    run = hs.compare(**settings, out=tmp_path)
    assert run.metrics == expected
    assert run.summary["stages"]["evaluate none"]["reused"] == 0
