"""Seeded corruption of files and runs. Each gives a result or an error, and never executes their content."""

import json
import pickle
import shutil
import sys
import time

import numpy as np
import pytest
import yaml
from conftest import CHECKOUT

import headstart as hs
from headstart.config.experiment import ReportConfig
from headstart.envs.tabular.maps import parse_map
from headstart.report.load_runs import load_report_data
from headstart.report.trust import references_external_code
from headstart.reproduction.report import write_report
from headstart.results.run_directory import find_runs

FORMAT_1 = CHECKOUT / "tests" / "fixtures" / "format_1"
REPLACEMENT_VALUES = [None, -1, 10**30, 0.5, "", "text", [], [[]], {}, {"$array": "0"}, True]


def corrupt_bytes(data, rng):
    """Return `data` truncated, without a prefix, with one byte replaced, or with a prefix repeated."""
    index = int(rng.integers(len(data)))
    variants = [
        data[:index],
        data[index:],
        data[:index] + rng.bytes(1) + data[index + 1 :],
        data[:index] + data,
    ]
    return variants[rng.integers(len(variants))]


def corrupt_tree(tree, rng):
    """Return `tree` with one value, at any depth, deleted or replaced."""
    if not (tree and isinstance(tree, dict | list)) or rng.random() < 0.15:
        return REPLACEMENT_VALUES[rng.integers(len(REPLACEMENT_VALUES))]
    tree = tree.copy()
    keys = list(tree if isinstance(tree, dict) else range(len(tree)))
    key = keys[rng.integers(len(keys))]
    if rng.random() < 0.15:
        del tree[key]
    else:
        tree[key] = corrupt_tree(tree[key], rng)
    return tree


def corrupt_file(path, rng):
    if path.suffix in (".json", ".yaml") and rng.random() < 0.7:
        path.write_text(json.dumps(corrupt_tree(yaml.safe_load(path.read_bytes()), rng)))
    else:
        path.write_bytes(corrupt_bytes(path.read_bytes(), rng))


@pytest.mark.parametrize("file_name", ["prior.json", "arrays.safetensors"])
def test_load_rejects_corrupt_prior_or_returns_same_content(file_name, tmp_path):
    expected_hash = hs.load(FORMAT_1 / "prior").content_hash
    error_count = 0
    for seed in range(200):
        shutil.copytree(FORMAT_1 / "prior", tmp_path, dirs_exist_ok=True)
        corrupt_file(tmp_path / file_name, np.random.default_rng(seed))
        try:
            assert hs.load(tmp_path).content_hash == expected_hash
        except hs.InputError:
            error_count += 1
    assert error_count > 100


@pytest.mark.parametrize("file_name", ["config.yaml", "summary.json", "curves.parquet"])
def test_report_includes_intact_run_beside_corrupt_run(file_name, tmp_path):
    shutil.copytree(FORMAT_1 / "run", tmp_path / "runs" / "intact")
    for seed in range(100):
        run_path = shutil.copytree(FORMAT_1 / "run", tmp_path / "runs" / "corrupt", dirs_exist_ok=True)
        corrupt_file(run_path / file_name, np.random.default_rng(seed))
        try:
            report_data = load_report_data(find_runs([tmp_path / "runs"]), ReportConfig(figures=False))
        except hs.InputError as error:
            assert "has format" in str(error)
            continue
        write_report(report_data, tmp_path / "report")
        assert "-47.0" in (tmp_path / "report" / "table.md").read_text(encoding="utf-8"), seed


def test_parse_map_rejects_corrupt_map_or_returns_declared_shape():
    valid_map = b"type octile\nheight 3\nwidth 4\nmap\n.G@T\nS..W\nO...\n"
    error_count = 0
    for seed in range(2000):
        text = corrupt_bytes(valid_map, np.random.default_rng(seed)).decode("latin-1")
        try:
            assert parse_map(text).shape == (3, 4)
        except hs.InputError:
            error_count += 1
    assert 1000 < error_count < 2000


class MarkerFileWriter:
    """An object whose unpickling creates the file `executed`."""

    def __reduce__(self):
        return exec, ("open('executed', 'w').close()",)


@pytest.mark.parametrize(
    "file_name", ["prior/arrays.safetensors", "prior/prior.json", "curves.parquet", "config.yaml"]
)
def test_report_does_not_execute_pickle_or_yaml_tag(file_name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(FORMAT_1 / "run", tmp_path / "intact")
    run_path = shutil.copytree(FORMAT_1 / "run", tmp_path / "modified")
    yaml_tag = b"!!python/object/apply:builtins.open [executed, w]"
    pickled_writer = pickle.dumps(MarkerFileWriter())
    (run_path / file_name).write_bytes(yaml_tag if file_name == "config.yaml" else pickled_writer)
    write_report(load_report_data(find_runs([tmp_path]), ReportConfig(pdf=False)), tmp_path / "report")
    assert not (tmp_path / "executed").exists()
    pickle.loads(pickled_writer)
    assert (tmp_path / "executed").exists()


def test_report_imports_user_module_only_with_trust_flag(command):
    marker_file = command.cwd / "executed"
    (command.cwd / "user_env.py").write_text(
        "open('executed', 'w').close()\nfrom headstart import FourRooms\n"
    )
    run = hs.compare(env="four_rooms", method="random_options", budget="smoke")
    shutil.copytree(run.path, command.cwd / "run")
    record = run.config | {"env": run.config["env"] | {"_target_": "user_env.FourRooms"}}
    (command.cwd / "run" / "config.yaml").write_text(yaml.safe_dump(record))
    options = {"tool": "headstart-report", "env": {"PYTHONPATH": ":".join([".", *sys.path])}}
    assert "--trust" in command("run", **options).stdout
    assert not marker_file.exists()
    command("run", "--trust", **options)
    assert marker_file.exists()
    assert (command.cwd / "run/report/prior_random_options.png").exists()


@pytest.mark.parametrize(
    "config",
    [
        {"learner": {"module": "os:system"}},
        {"method": {"parts": [{"learner": {"module": "os:system"}}]}},
        {"tuning": {"learner": {"module": ["os:system"]}}},
        {"env": {"id": "os:Thing"}},
        {"env": {"wrappers": [{"name": "RecordVideo"}]}},
        {"tasks": {"vary": {"id": {"fixed": "os:Thing"}}}},
        {"tasks": {"vary": {"wrappers.0.name": {"fixed": "subprocess:run"}}}},
    ],
)
def test_references_external_code_detects_each_import_key(config):
    assert references_external_code(config)
    assert not references_external_code(
        {"env": {"id": "Taxi-v4", "wrappers": []}, "learner": {"module": None}}
    )


def test_repeatedly_killed_run_equals_uninterrupted_run(command):
    overrides = ("env=four_rooms", "budget=small", "report.figures=false")
    command(*overrides, "out=warmup")
    start_time = time.monotonic()
    command(*overrides, "out=uninterrupted")
    duration = time.monotonic() - start_time
    for fraction in np.sort(np.random.default_rng(0).uniform(0.25, 0.8, 6)):
        process = command.start_process(*overrides, "out=killed")
        time.sleep(fraction * duration)
        process.kill()
        process.wait()
    command(*overrides, "out=killed")
    for file_name in ("curves.parquet", "prior/prior.json", "report/table.csv"):
        expected = (command.cwd / "uninterrupted" / file_name).read_bytes()
        assert (command.cwd / "killed" / file_name).read_bytes() == expected
