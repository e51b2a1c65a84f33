"""The `headstart` command, run as a subprocess."""

import json
import shutil
import subprocess

import platformdirs
import pyarrow.parquet as pq
import pytest
import yaml
from conftest import CHECKOUT, Command, get_clean_environment, install_package

import headstart as hs
from headstart.config.resolve import restore_config

SMOKE_OVERRIDES = ("env=chain", "method=macros", "budget=smoke")


def test_command_writes_run_directory(command):
    result = command(
        "env=four_rooms", "method=macros", "budget=smoke", "seed=3", "eval.repeats=2", "out=résultats (1)"
    )
    output_directory = command.cwd / "résultats (1)"
    assert list(command.cwd.iterdir()) == [output_directory]
    assert "evaluate macros" in result.stderr
    assert "transfer ratio" in result.stdout

    record = yaml.safe_load((output_directory / "config.yaml").read_text())
    assert (record["seed"], record["learner"]["name"], record["eval"]["episodes"]) == (3, "q_learning", 20)
    assert restore_config(record).to_record() == record

    tasks = json.loads((output_directory / "tasks.json").read_text())
    expected_tasks = [(split, index) for split in ("source", "heldout") for index in (0, 1)]
    assert [(task["split"], task["task"]) for task in tasks] == expected_tasks
    assert all(len(task["params"]["start"]) == len(task["params"]["goal"]) == 2 for task in tasks)

    summary = json.loads((output_directory / "summary.json").read_text())
    curves = pq.read_table(output_directory / "curves.parquet")
    expected_columns = (
        "env method arm seed split task repeat episode return steps decisions global_step complete"
    )
    assert " ".join(curves.column_names) == expected_columns
    rows = curves.to_pylist()
    for arm in ("none", "macros"):
        arm_rows = [row for row in rows if (row["arm"], row["split"]) == (arm, "heldout")]
        episode_ids = {(row["task"], row["repeat"], row["episode"]) for row in arm_rows}
        assert len(episode_ids) == len(arm_rows) == 2 * 2 * 20
        assert all(row["return"] in (11 - row["steps"], -5000) for row in arm_rows)
        assert any(row["decisions"] < row["steps"] for row in arm_rows) == (arm == "macros")
        mean_return = sum(row["return"] for row in arm_rows) / len(arm_rows)
        assert summary["arms"][arm]["metrics"]["mean_return"] == pytest.approx(mean_return)
        assert summary["stages"][f"evaluate {arm}"]["steps"] == sum(row["steps"] for row in arm_rows)
    training_step_count = sum(row["steps"] for row in rows if row["split"] == "source")
    demonstration_step_count = summary["stages"]["demonstrations"]["steps"]
    assert summary["arms"]["macros"]["source_steps"] == training_step_count + demonstration_step_count
    assert summary["format"] == 2
    assert summary["versions"]["headstart"] == hs.__version__
    assert (output_directory / "report" / "curves.png").read_bytes().startswith(b"\x89PNG")


def test_command_equals_compare_with_other_worker_count(command):
    command("env=gridworld", "budget=smoke", "method=macros", "method.delta=1", "jobs=2", "out=run")
    python_run = hs.compare(env=hs.Gridworld(), method=hs.Macros(delta=1), budget="smoke", jobs=1)
    assert python_run.curves.equals(hs.open_run(command.cwd / "run").curves)
    assert not python_run.curves.equals(hs.compare(method=hs.Macros(delta=1), budget="smoke", seed=1).curves)


def test_make_env_rebuilds_task_of_run():
    run = hs.compare(env="four_rooms", method="none", budget="smoke")
    env = run.make_env("heldout", 1, features=True)
    params = run.tasks[-1]["params"]
    assert env.reset()[0].tolist() == params["start"]
    assert list(env.task.goal) == params["goal"]


def test_concurrent_runs_without_out_use_distinct_directories(command):
    processes = [command.start_process("env=chain", "budget=smoke", "method=none") for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(list(command.cwd.glob("outputs/*/summary.json"))) == 2


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learner.epsilom=0.1", "There is no setting learner.epsilom. Did you mean learner.epsilon?"),
        ("+learner.epsilom=0.1", "There is no setting learner.epsilom. Did you mean learner.epsilon?"),
        ("+sed=1", "There is no setting sed. Did you mean seed?"),
        ("method=macro", "There is no method 'macro'. Did you mean method=macros?"),
        ("experiments=fig35", "Did you mean experiments=fig_3_5?"),
        ("learner.epsilon=2", "learner.epsilon=2 is not valid: it should be less than or equal to 1."),
        ("seed=0,1", "Add -m"),
        ("seed", "KEY=VALUE"),
        ("env.start=[1,", "Close its brackets"),
        ("seed=${nothing}", "nothing"),
        ("-m seed=0,1 method=macros method.dleta=1,2", "Did you mean method.delta?"),
        ("-m learner.epsilon=0.1,7", "learner.epsilon=7 is not valid"),
        ("env=dragon_age env.maps=nowhere", "nowhere does not exist"),
        ("prior=nowhere", "There is no prior in nowhere"),
    ],
)
def test_command_rejects_invalid_input_in_one_line_without_output(arguments, message, command):
    error = command.expect_error(*arguments.split(), "out=run")
    assert message in error
    assert error.count("\n") == 1
    assert not list(command.cwd.iterdir())


def test_command_reads_user_file_with_flag_between_overrides(command):
    directory = command.cwd / "user" / "learner"
    directory.mkdir(parents=True)
    path = directory / "custom.yaml"
    path.write_bytes("\ufeffdefaults: [q_learning]\r\n\r\nepsilon: 5e-1  # é\r\n".encode())
    output = command("env=chain", "--config-dir", "user", "learner=custom", "--cfg", "job").stdout
    assert yaml.safe_load(output)["learner"]["epsilon"] == 0.5
    path.write_text("epsilon: [")
    assert "custom.yaml" in command.expect_error("--config-dir", "user", "learner=custom")
    path.rename(directory / "q_learning.yaml")
    assert "has the name of a built-in learner" in command.expect_error("--config-dir", "user")


@pytest.mark.parametrize(
    ("group", "content", "flags"),
    [("tasks", "vary: {force: {fixed: 9}}", []), ("tasks", "name:", ["-m"]), ("method", "", [])],
)
def test_command_rejects_group_file_without_name_or_target(group, content, flags, command):
    directory = command.cwd / "user" / group
    directory.mkdir(parents=True)
    (directory / "custom.yaml").write_text(content)
    error = command.expect_error(*flags, "--config-dir", "user", "env=cartpole", f"{group}=custom")
    assert f"{group}/custom.yaml has neither name nor _target_" in error


def test_saved_prior_with_user_component_runs_with_its_method(command):
    overrides = ("--config-dir", CHECKOUT / "examples", "env=four_rooms", "env.size=13", "budget=smoke")
    overrides += ("jobs=1", "report.figures=false")
    command(*overrides, "method=shaping", "out=original")
    assert "add method=shaping" in command.expect_error(*overrides, "prior=original", "out=rejected")
    command(*overrides, "prior=original", "method=shaping", "out=single")
    command("-m", *overrides, "prior=original", "method=shaping", "out=sweep")

    def read_returns(path, arm):
        rows = hs.open_run(path).curves.to_pylist()
        return [row["return"] for row in rows if (row["arm"], row["split"]) == (arm, "heldout")]

    (job_curves_path,) = command.cwd.glob("sweep/*/curves.parquet")
    expected = read_returns(command.cwd / "original", "shaping")
    assert expected != read_returns(command.cwd / "original", "none")
    assert read_returns(command.cwd / "single", "shaping saved") == expected
    assert read_returns(job_curves_path.parent, "shaping saved") == expected


def test_help_lists_keys_of_selected_groups(command):
    output = command("--help", "method=macros_huffman").stdout
    assert "method.penalty=" in output
    assert "method.delta" not in output
    assert "fig_3_5" in output
    assert "source.learner=" in output
    assert " \n" not in output


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("headstart env=ch", "env=chain"),
        ("headstart experiments=table_4", "experiments=table_4_1"),
        ("headstart -m method=none,ez", "method=none,ez_greedy"),
        ("headstart env=cartpole learner.n_", "learner.n_envs= learner.n_epochs= learner.n_steps="),
    ],
)
def test_bash_completes_groups_presets_and_keys(line, expected, command):
    script = f"""eval "$(headstart -sc install=bash)"
    COMP_LINE='{line}' COMP_POINT={len(line)} COMP_CWORD={line.count(" ")}
    hydra_bash_completion; echo "${{COMPREPLY[@]}}" """
    env = command.env | {"PATH": f"{command.python.parent}:{command.env['PATH']}"}
    assert subprocess.check_output(["bash", "-c", script], env=env, text=True).strip() == expected


def test_wheel_runs_preset_in_empty_directory(installed):
    installed("experiments=fig_3_7", "budget=smoke", "method=macros", "hydra/launcher=joblib", "out=run")
    (curves_path,) = installed.cwd.glob("run/*/curves.parquet")
    run = hs.open_run(curves_path.parent)
    assert run.curves.equals(hs.compare(**run.config | {"out": None}).curves)


def test_git_installation_runs_in_empty_directory(tmp_path):
    repository = tmp_path / "repository"
    ignore = shutil.ignore_patterns(".*", "outputs", "__pycache__", "tests", "docs")
    shutil.copytree(CHECKOUT, repository, ignore=ignore)
    for arguments in ("init -q", "add .", "-c user.name=test -c user.email=test@example.com commit -qm all"):
        subprocess.run(["git", *arguments.split()], cwd=repository, check=True)
    python = install_package(tmp_path / "venv", f"git+{repository.as_uri()}")
    shutil.rmtree(repository)
    (tmp_path / "empty").mkdir()
    command = Command(python, tmp_path / "empty", get_clean_environment())
    assert "mean return" in command(*SMOKE_OVERRIDES).stdout


def test_command_escapes_non_ascii_output_on_ascii_terminal(command):
    output = command("env=chain", "budget=smoke", "arm=Zoë", env={"PYTHONIOENCODING": "ascii"}).stdout
    assert r"Zo\xeb" in output


def test_paths_expand_tilde_to_home_directory(command, monkeypatch):
    home_directory = command.cwd / "home"
    home_directory.mkdir()
    env = {"XDG_CACHE_HOME": str(platformdirs.user_cache_path()), "HOME": str(home_directory)}
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.chdir(command.cwd)
    hs.compare(env="chain", method="random_macros", budget="smoke", report={"figures": False}, out="~/run")
    hs.open_run("~/run").prior.save("~/saved")
    command("env=chain", "budget=smoke", "prior=~/saved", "out=~old", "--config-dir=~", env=env)
    command("~/run", "--out=~/report", tool="headstart-report", env=env)
    assert {"run", "saved", "report"} <= {path.name for path in home_directory.iterdir()}
    assert {path.name for path in command.cwd.iterdir()} == {"home", "~old"}
