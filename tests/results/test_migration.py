"""Runs, sweeps and priors of every format must continue to open. Never regenerate these fixtures."""

import csv
import json
import shutil

import pytest
import yaml
from conftest import CHECKOUT

import headstart as hs
from headstart.base.renamed_keys import RENAMED_KEYS
from headstart.config.groups import read_group_file
from headstart.config.resolve import restore_config
from headstart.results.migration import migrate_config

FORMAT_1 = CHECKOUT / "tests" / "fixtures" / "format_1"
SWEEP_ARGUMENTS = (
    *("-m", "env=cartpole", "learner=ppo", "learner.learning_rate=0.001", "learner.net_arch=[8]"),
    *("method=ez_greedy", "budget=smoke", "report.figures=false", "jobs=1", "out=sweep"),
)


def read_files(directory):
    return {path: path.read_bytes() for path in directory.rglob("*") if path.is_file()}


def read_rows(report_directory):
    with (report_directory / "table.csv").open(encoding="utf-8") as stream:
        return list(csv.DictReader(stream))


def test_run_opens_and_gets_a_report(command):
    run = hs.open_run(shutil.copytree(FORMAT_1 / "run", command.cwd / "run"))
    assert run.metrics["macros_search source.episodes=60"]["regret"] == pytest.approx(48.55)
    assert run.curves.num_rows == 200
    assert run.prior.skill_names == ["uuurrr", "luuuuuuuul"]
    assert restore_config(run.config).env.size == 13
    assert "48.5" in command("run", "--out", "report", "--metric", "regret", tool="headstart-report").stdout


def test_prior_runs():
    prior = hs.load(FORMAT_1 / "prior")
    assert (len(prior.skill_names), prior.explorer.skill_count, prior.explorer.can_defer) == (2, 2, True)
    run = hs.compare(env={"name": "four_rooms", "size": 13}, prior=prior, budget="smoke", baseline=False)
    columns = run.curves.to_pydict()
    assert sum(columns["decisions"]) < sum(columns["steps"])


def test_reading_changes_no_file(command):
    directory = shutil.copytree(FORMAT_1, command.cwd / "stored")
    expected = read_files(directory)
    command("stored", "--out", "report", tool="headstart-report")
    command("--list", "out=stored/sweep")
    hs.open_run(directory / "run").export_demos(command.cwd / "demos")
    assert read_files(directory) == expected


def test_tuned_run_has_the_current_keys_and_the_stored_numbers():
    run = hs.open_run(FORMAT_1 / "tuned")
    stored_arms = json.loads((run.path / "summary.json").read_bytes())["arms"]
    assert run.metrics == {name: arm["metrics"] for name, arm in stored_arms.items()}
    config = restore_config(run.config)
    assert config.learner.net_arch == (8,)
    assert config.source.learner["learning_rate"] == 0.002
    assert "learning_rate" in config.tuning.learner
    for arm in run.summary["arms"].values():
        assert "learner.learning_rate" in arm["tuning"]["trials"][1]["settings"]


def test_sweep_report_has_the_stored_means(command):
    command(FORMAT_1 / "sweep", "--out", "report", tool="headstart-report")
    rows = read_rows(command.cwd / "report")
    assert [float(row["mean_return"]) for row in rows] == pytest.approx([34.5375, 33.0125])


def test_extended_sweep_counts_each_seed_once(command):
    directory = shutil.copytree(FORMAT_1 / "sweep", command.cwd / "sweep")
    stored_jobs = set(directory.glob("cartpole-*"))
    for _ in range(2):
        command(*SWEEP_ARGUMENTS, "seed=0,1,2")
        assert len(set(directory.glob("cartpole-*")) - stored_jobs) == 1
        assert [int(row["seeds"]) for row in read_rows(directory / "report")] == [3, 3]


@pytest.mark.parametrize(("is_shared", "expected"), [(False, (7, 0.5)), (True, (1, 3.5))])
def test_critic_weight_migrates_by_its_meaning(is_shared, expected):
    config = yaml.safe_load((FORMAT_1 / "tuned" / "config.yaml").read_bytes())
    config["learner"] |= {"value_pace": 7.0, "joint": is_shared, "name": "mine", "_target_": "lab.MyPPO"}
    learner = migrate_config(config)["learner"]
    assert (learner["critic_learning_rate_scale"], learner["vf_coef"]) == expected


@pytest.mark.parametrize("group", RENAMED_KEYS)
def test_renamed_keys_name_current_fields(group):
    for name, renames in RENAMED_KEYS[group].items():
        class_name = read_group_file(group, name)["_target_"].removeprefix("headstart.")
        fields = getattr(hs, class_name).model_fields.keys()
        assert fields >= set(renames.values())
        assert fields.isdisjoint(renames)
