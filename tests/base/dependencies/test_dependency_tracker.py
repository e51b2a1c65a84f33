"""A result is reused only while the code, the files and the simulators that produced it are unchanged."""

import csv
import json
import subprocess
import sys
import textwrap

import pytest

import headstart as hs
from headstart.base.dependencies import tracker

ENV_TEMPLATE = """
import gymnasium
{header}

class Toll(gymnasium.Env):
    observation_space = gymnasium.spaces.Discrete(2)
    action_space = gymnasium.spaces.Discrete(2)
    episode_count = 0

    def reset(self, *, seed=None, options=None):
        self.episode_count += 1
        return 0, {{}}

    def step(self, action):
        {statement}
        return 1, float({reward}), True, False, {{}}

gymnasium.register("Toll-v0", Toll, max_episode_steps=5)
"""
ARGUMENTS = ("env=gymnasium", "env.id=toll:Toll-v0", "method=none", "budget=smoke", "report.figures=false")


def write_environment(directory, reward, header="", statement="pass"):
    (directory / "toll.py").write_text(ENV_TEMPLATE.format(header=header, statement=statement, reward=reward))


def read_summary(directory):
    return json.loads((directory / "summary.json").read_bytes())


@pytest.mark.parametrize(
    ("file", "template", "source_fragments", "job_count"),
    [
        ("rules/prices.py", "PRICE = {}", {"header": "from rules.prices import PRICE", "reward": "PRICE"}, 1),
        ("rules/late.py", "PRICE = {}", {"reward": "__import__('rules.late').late.PRICE"}, 1),
        ("price.txt", "{}", {"header": "PRICE = open('price.txt').read()", "reward": "PRICE"}, 1),
        # Only a lifetime reaches that episode, and only in a worker process.
        ("price.txt", "{}", {"reward": "open('price.txt').read() if self.episode_count > 19 else 0"}, 2),
    ],
    ids=["imported module", "dynamic import", "file read on import", "file read late"],
)
def test_run_recomputes_after_an_edit(command, file, template, source_fragments, job_count):
    write_environment(command.cwd, **source_fragments)
    (command.cwd / "rules").mkdir()

    def run_with_price(price):
        (command.cwd / file).write_text(template.format(price))
        command(*ARGUMENTS, f"jobs={job_count}", "out=run")
        return read_summary(command.cwd / "run")["arms"]["none"]["metrics"]["final_return"]

    assert [run_with_price(1), run_with_price(250)] == [1, 250]


def test_run_is_reused_after_an_unrelated_edit(command):
    write_environment(command.cwd, reward="open('price.txt').read()")
    (command.cwd / "price.txt").write_text("3")
    command(*ARGUMENTS, "jobs=1", "out=run")
    modified_time = (command.cwd / "run/summary.json").stat().st_mtime_ns
    (command.cwd / "analysis.py").write_text("print('not imported')")
    command(*ARGUMENTS, "jobs=1", "out=run")
    assert (command.cwd / "run/summary.json").stat().st_mtime_ns == modified_time


def test_sweep_separates_versions_and_drops_failed_results(command):
    write_environment(command.cwd, reward="open('price.txt').read()")
    for seeds, price in (("0,1", "1"), ("2", "100")):
        (command.cwd / "price.txt").write_text(price)
        command("-m", *ARGUMENTS, "jobs=1", f"seed={seeds}", "out=sweep")

    def read_mean_returns():
        with (command.cwd / "sweep/report/table.csv").open(encoding="utf-8-sig") as stream:
            return sorted(float(row["mean_return"]) for row in csv.DictReader(stream) if row["mean_return"])

    assert read_mean_returns() == [1, 100]
    write_environment(command.cwd, reward=1, statement="assert self.episode_count < 20")
    command("-m", *ARGUMENTS, "jobs=1", "seed=0,1", "out=sweep", status=1)
    assert read_mean_returns() == [100]


def test_file_read_before_headstart_is_imported_is_tracked(tmp_path):
    write_environment(tmp_path, header="PRICE = open('price.txt').read()", reward="PRICE")
    script = textwrap.dedent("""
        import toll, headstart
        env = {"name": "gymnasium", "id": "Toll-v0"}
        run = headstart.compare(
            env=env, method="none", budget="smoke", jobs=1, out="run", report={"figures": False}
        )
        print(run.metrics["none"]["mean_return"])
    """)
    for price in ("1.0", "2.0"):
        (tmp_path / "price.txt").write_text(price)
        output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
        assert output.strip() == price


def test_simulator_version_invalidates_results(tmp_path, monkeypatch):
    def count_reused_lifetimes():
        env = {"name": "gymnasium", "id": "MiniGrid-Empty-5x5-v0"}
        settings = {"eval": {"episodes": 1}, "report": {"figures": False}}
        run = hs.compare(env=env, method="none", budget="smoke", jobs=1, redo=False, out=tmp_path, **settings)
        (tmp_path / "curves.parquet").unlink()
        return run.summary["stages"]["evaluate none"]["reused"]

    assert [count_reused_lifetimes(), count_reused_lifetimes()] == [0, 2]
    monkeypatch.setattr(tracker, "get_package_version", lambda package: "0.0")
    assert count_reused_lifetimes() == 0
