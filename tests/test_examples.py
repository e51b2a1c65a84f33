"""The manual's commands for a user's own problem, run against the installed wheel."""

import shlex
import shutil

import pytest
from conftest import CHECKOUT, list_doc_commands

import headstart as hs


@pytest.fixture
def user_command(installed):
    shutil.copytree(CHECKOUT / "examples", installed.cwd / "examples")
    return installed


@pytest.mark.parametrize(
    "line",
    [
        line
        for page in ("your-own.md", "extending-priors.md", "external-learners.md")
        for line in list_doc_commands(page)
    ],
)
def test_documented_command_gives_a_comparison(line, user_command):
    user_command(*shlex.split(line)[1:], "budget=smoke", "out=run", "jobs=1")
    run = hs.open_run(user_command.cwd / "run")
    baseline, arm = (metrics["mean_return"] for metrics in run.metrics.values())
    assert run.prior.components or run.prior.details["candidates"]
    assert baseline is not None and arm is not None


def test_heldout_sets_are_sampled_and_reported_separately(user_command):
    settings = ["env=ferry", "tasks=rivers", "method=streaks", "eval.episodes=30", "source.episodes=300"]
    output = user_command("--config-dir", "examples", *settings, "out=run").stdout
    run = hs.open_run(user_command.cwd / "run")
    assert all(f"ferry {name}" in output for name in ("similar", "wide", "rough"))
    widths = [task["params"]["kwargs.width"] for task in run.tasks if task.get("set") == "wide"]
    assert widths == [20, 22, 24, 26, 28]
    assert run.prior.skill_names == ["0000"]  # across the river


def test_expected_sarsa_learns(user_command):
    settings = ["env=four_rooms", "env.size=9", "learner=expected_sarsa", "method=none", "eval.episodes=100"]
    user_command("--config-dir", "examples", *settings, "tasks.n_heldout=4", "out=run")
    (metrics,) = hs.open_run(user_command.cwd / "run").metrics.values()
    assert metrics["never_reached"] == 0 and metrics["final_return"] > metrics["initial_return"] + 10


def test_user_files_work_in_sweeps_and_other_commands(user_command):
    (user_command.cwd / "examples" / "budget").mkdir()
    (user_command.cwd / "examples" / "budget" / "tiny.yaml").write_text(
        "name: tiny\nseeds: 2\nat_most: {tasks: {n_source: 2, n_heldout: 1}, eval: {episodes: 7}}"
    )
    (user_command.cwd / "examples" / "experiments").mkdir()
    (user_command.cwd / "examples" / "experiments" / "mine.yaml").write_text(
        "title: Mine\nshared: {env: ferry, tasks: rivers}\narms: [{method: random_options}]"
    )
    config_arguments = ("--config-dir", "examples")
    user_command(*config_arguments, "experiments=mine", "budget=tiny", "report.figures=false", "out=sweep")
    runs = [hs.open_run(path.parent) for path in sorted(user_command.cwd.glob("sweep/*/summary.json"))]
    assert [(run.config["seed"], run.config["eval"]["episodes"]) for run in runs] == [(0, 7), (1, 7)]

    output = user_command("sweep", "--trust", tool="headstart-report").stdout
    assert "left out. Importing ferry" in output and not list(user_command.cwd.glob("sweep/report/*prior*"))
    user_command("sweep", "--trust", *config_arguments, tool="headstart-report")
    assert len(list(user_command.cwd.glob("sweep/report/*prior_random_options.png"))) == 3
    user_command(runs[0].path, "--out", "output", *config_arguments, tool="headstart-demos")
    assert (user_command.cwd / "output" / "data" / "metadata.json").exists()
