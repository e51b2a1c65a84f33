"""Run every combination of environment, learner and method at the smoke budget.

    python scripts/walk_combinations.py [--env NAME ...] [--learner NAME ...] [--method NAME ...] [--steps N]

Each must run, or be rejected with a reason before any training. The loop runs uncompiled, since compiling
each combination would take far longer than running it, so lifetimes are shortened further.
--steps sets eval.steps and source.steps, and every lifetime must then take exactly that many steps.
"""

import argparse
import itertools
import sys
import tempfile
import time
import traceback
from collections import Counter
from pathlib import Path

from headstart import InputError
from headstart.api import execute_plan
from headstart.config.groups import list_built_in_files
from headstart.config.resolve import build_resolution
from headstart.jit import struct
from headstart.protocols.plan import Plan
from headstart.results.run_directory import RunDirectory
from headstart.runs import Run

GROUPS = ("env", "learner", "method")
BASE_CONFIG = {"budget": "smoke", "jobs": 1, "source": {"episodes": 2}, "eval": {"episodes": 2}}
ENV_SETTINGS = {"gymnasium": {"id": "FrozenLake-v1"}, "mountain_car": {"max_steps": 200}}
METHOD_SETTINGS = {"given_macros": {"macros": ["rr"]}, "combined": {"parts": ["macros_bpe", "ez_greedy"]}}
SOURCE_STAGES = {"source", "uniform", "advisor", "validation"}


def check_step_counts(run: Run, step_count: int) -> None:
    """Raise unless every stored lifetime, and every lifetime on a source task, took `step_count` steps."""
    lifetimes = run.curves.group_by(["arm", "split", "task", "repeat"]).aggregate([("steps", "sum")])
    actual_counts = set(lifetimes["steps_sum"].to_pylist())
    if actual_counts != {step_count}:
        raise AssertionError(f"lifetimes took {sorted(actual_counts)} steps, not {step_count}")
    stages = run.summary["stages"]
    lifetime_counts = {stage: stages[stage]["lifetimes"] for stage in stages.keys() & SOURCE_STAGES}
    for stage in stages.keys() & {"pooled", "fine_tune"}:  # one learner takes `step_count` steps on each task
        lifetime_counts[stage] = run.config["tasks"]["n_source"]
    for stage, lifetime_count in lifetime_counts.items():
        if stages[stage]["steps"] != lifetime_count * step_count:
            raise AssertionError(
                f"stage {stage} took {stages[stage]['steps']} steps, not {lifetime_count} x {step_count}"
            )


def run_combination(
    env: str, learner: str, method: str, output_directory: Path, task_cache: dict, step_count: int | None
) -> tuple[str, str]:
    """Return the status, which is `ran`, `rejected` or `FAILED`, and the error message if there is one."""
    config = BASE_CONFIG | {
        "env": {"name": env, "max_steps": 30, **ENV_SETTINGS.get(env, {})},
        "learner": {"name": learner} | ({"workers": 1} if learner == "a3c" else {}),
        "method": {"name": method, **METHOD_SETTINGS.get(method, {})},
        "report": {"figures": False},
    }
    if step_count:
        config |= {"source": {"steps": step_count}, "eval": {"steps": step_count}}
    try:
        try:
            plan = Plan(build_resolution(config).config, task_cache)  # this ignores inactive keys
        except InputError as error:
            return "rejected", str(error)
        run = execute_plan(plan, RunDirectory(output_directory))
        if step_count:
            check_step_counts(run, step_count)
    except Exception:
        return "FAILED", traceback.format_exc(limit=-4)
    return "ran", ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    for group in GROUPS:
        choices = list(list_built_in_files(group))
        parser.add_argument(f"--{group}", nargs="+", choices=choices, default=choices)
    parser.add_argument("--steps", type=int, help="a budget in primitive steps, instead of 2 episodes")
    arguments = parser.parse_args()
    status_counts = Counter()
    task_cache = {}
    struct.COMPILES_ENTRIES = False
    for names in itertools.product(arguments.env, arguments.learner, arguments.method):
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as output_directory:
            start_time = time.perf_counter()
            status, message = run_combination(*names, Path(output_directory), task_cache, arguments.steps)
        status_counts[status] += 1
        print(*names, status, f"{time.perf_counter() - start_time:.1f} s", message, flush=True)
    print(", ".join(f"{count} {status}" for status, count in status_counts.items()))
    sys.exit("FAILED" in status_counts)


if __name__ == "__main__":
    main()
