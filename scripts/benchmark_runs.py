"""Measure the time by stage and the peak memory of complete runs, each in a new process.

    python scripts/benchmark_runs.py [latency] [sweeps] [presets] [methods] [large] [WORD ...]

WORD filters the presets, the methods and the large inputs.
Each figure is one timing with a warm compilation cache, unless stated.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from headstart.config.groups import ROOT, list_built_in_files

COMMAND = str(Path(sys.executable).with_name("headstart"))
COMPARE_SCRIPT = """import sys, headstart, omegaconf
config = omegaconf.OmegaConf.to_container(omegaconf.OmegaConf.from_dotlist(sys.argv[1:]))
headstart.compare(**config)"""
METHOD_OVERRIDES = {  # the default is env=four_rooms
    "given_macros": "env=four_rooms method.macros=[rrr,ddd]",
    "combined": "env=four_rooms method.parts=[macros_bpe,ez_greedy]",
    "maml": "env=cartpole",
    "edge_skills": "env=gridworld env.walls=0",
    "pooled": "env=cartpole",
    "model": "env=four_rooms learner=rmax",
    "empty_model": "env=four_rooms learner=rmax",
}
TINY_JOBS = (
    "env=chain method=macros_bpe budget=smoke",
    "budget=smoke",
    "env=gymnasium env.id=FrozenLake-v1 method=ez_greedy budget=smoke",
)
THOUSAND_JOBS = (
    "seed=range(1000)",
    "env=four_rooms,cartpole method=none,macros,options,advisor,auto seed=range(100)",
)
SHORT_EVALUATION = "tasks.n_heldout=2 eval.episodes=100"
LARGE_INPUTS = [  # the overrides, the usual size and the large size
    *(
        (f"method={method} budget=small", "env.size=60", "env.size=1024")
        for method in ("macros", "macros_search")
    ),
    (f"method=eigenoptions {SHORT_EVALUATION}", "env.size=60", "env.size=1024"),
    ("env=animat learner=reinforce method=macros_huffman", "tasks.n_source=4", "tasks.n_source=40"),
    (f"method=macros {SHORT_EVALUATION}", "source.demonstrations=10", "source.demonstrations=300"),
    *(
        (f"method={method} {SHORT_EVALUATION}", "source.demonstrations=300", "source.demonstrations=3000")
        for method in ("macros_huffman", "macros_lzw", "macros_bpe", "options method.epochs=10")
    ),
    ("method=macros_bpe eval.episodes=200", "tasks.n_heldout=100", "tasks.n_heldout=1000"),
    ("env=cartpole method=none eval.episodes=20", "tasks.n_heldout=100", "tasks.n_heldout=1000"),
    ("learner=rmax method=model tasks.n_heldout=2 eval.episodes=20", "env.size=30", "env.size=100"),
    *(
        (f"{arguments} tasks.n_heldout=2", f"eval.steps={step_count}", f"eval.steps={10 * step_count}")
        for arguments, step_count in (
            ("env=pendulum learner=sac method=none", 2000),
            ("env=cartpole learner=sb3 method=none", 2000),
            ("env=cartpole learner=ppo learner.n_envs=16 method=none", 20_000),
            ("env=gymnasium env.id=CartPole-v1 method=fine_tune source.steps=2000", 5000),
        )
    ),
]


@dataclass(frozen=True)
class Measurement:
    wall_seconds: float
    cpu_seconds: float
    peak_mebibytes: float
    stage_seconds: Counter
    step_count: int


def measure_run(
    arguments: str, program: tuple[str, ...] = (COMMAND,), expected_status: int = 0, **env: str
) -> Measurement:
    """Run `program` with `arguments`, a temporary output directory and the environment variables `env`."""
    with tempfile.TemporaryDirectory() as output_directory, tempfile.TemporaryFile("w+") as log_file:
        start_time = time.perf_counter()
        argv = [*program, *arguments.split(), f"out={output_directory}"]
        process = subprocess.Popen(argv, stdout=log_file, stderr=log_file, env=os.environ | env)
        _, wait_status, usage = os.wait4(process.pid, 0)
        wall_seconds = time.perf_counter() - start_time
        if os.waitstatus_to_exitcode(wait_status) != expected_status:
            log_file.seek(0)
            sys.exit(log_file.read())
        stage_seconds = Counter()
        step_count = 0
        for summary_path in Path(output_directory).rglob("summary.json"):
            for stage, cost in json.loads(summary_path.read_bytes())["stages"].items():
                stage_seconds[stage.split()[0]] += cost["seconds"]
                step_count += cost["steps"]
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Measurement(wall_seconds, cpu_seconds, usage.ru_maxrss / 2**10, stage_seconds, step_count)


def print_row(*cells: object) -> None:
    texts = [f"{cell:,.2f}" if isinstance(cell, float) else str(cell) for cell in cells]
    print(f"| {' | '.join(texts)} |", flush=True)


def print_header(*titles: str) -> None:
    print()
    print_row(*titles)
    print("|---" * len(titles) + "|", flush=True)


def format_stages(measurement: Measurement) -> str:
    other_seconds = measurement.wall_seconds - measurement.stage_seconds.total()
    stage_seconds = measurement.stage_seconds + Counter(other=other_seconds)
    return ", ".join(f"{stage} {seconds:.1f}" for stage, seconds in stage_seconds.items() if seconds >= 0.05)


def is_selected(description: str) -> bool:
    """Return whether `description` contains a WORD of the command line, or there is none."""
    words = [word for word in sys.argv[1:] if word not in BENCHMARKS]
    return not words or any(word in description for word in words)


def measure_sweeps() -> None:
    """Print the time of a sweep of tiny jobs as a multiple of one such run, and that of listing jobs."""
    print_header("command", "seconds", "times one run")
    for job in TINY_JOBS:
        run_seconds = statistics.median(measure_run(job).wall_seconds for _ in range(3))
        print_row(f"`headstart {job}`", run_seconds, "")
        sweep_seconds = measure_run(f"-m {job} seed=range(100)").wall_seconds
        print_row("the same with `-m 'seed=range(100)'`", sweep_seconds, sweep_seconds / run_seconds)
    for jobs in THOUSAND_JOBS:
        print_row(f"`headstart --list {jobs}`", measure_run(f"--list {jobs}").wall_seconds, "")


def measure_presets() -> None:
    """Print the time of each preset at the smoke budget. The first run also compiles what is missing."""
    print_header("preset at `budget=smoke`", "seconds", "first run")
    for name in filter(is_selected, sorted(path.stem for path in (ROOT / "experiments").glob("*.yaml"))):
        first_run, second_run = (measure_run(f"experiments={name} budget=smoke") for _ in range(2))
        print_row(f"`{name}`", f"{second_run.wall_seconds:.1f}", f"{first_run.wall_seconds:.1f}")


def measure_latency() -> None:
    """Print the times of short commands and of the first compilation, and the speedup on two cores."""
    print_header("command", "seconds")
    expected_statuses = {"--help": 0, "seed=x": 2, "budget=smoke": 0, "budget=smoke report.figures=false": 0}
    for arguments, status in expected_statuses.items():
        median = statistics.median(
            measure_run(arguments, expected_status=status).wall_seconds for _ in range(7)
        )
        print_row(f"`headstart {arguments}`, the median of 7", median)
    print_row("`headstart`", measure_run("").wall_seconds)
    make_command = subprocess.check_output(["make", "--dry-run", "run"], cwd=ROOT, text=True)
    make_arguments = make_command.rpartition("bin/headstart")[2]
    with tempfile.TemporaryDirectory() as cache_directory:
        cold_run = measure_run(make_arguments, XDG_CACHE_HOME=cache_directory)
    print_row("`make run`, with its first compilation", cold_run.wall_seconds)
    for arguments in ("env=four_rooms method=none", "env=cartpole method=none", "env=animat method=none"):
        smoke_arguments = f"{arguments} budget=smoke report.figures=false"
        with tempfile.TemporaryDirectory() as cache_directory:
            cold_seconds = measure_run(smoke_arguments, XDG_CACHE_HOME=cache_directory).wall_seconds
            warm_seconds = measure_run(smoke_arguments, XDG_CACHE_HOME=cache_directory).wall_seconds
        print_row(f"first compilation for `{arguments}`", cold_seconds - warm_seconds)
    print_header("evaluation of", "one core", "two cores", "ratio")
    for arguments in ("env=gridworld tasks.n_heldout=200", "env=cartpole tasks.n_heldout=40"):
        serial_seconds = measure_run(f"{arguments} method=none jobs=1").stage_seconds["evaluate"]
        parallel_seconds = measure_run(f"{arguments} method=none jobs=2").stage_seconds["evaluate"]
        print_row(f"`{arguments}`", serial_seconds, parallel_seconds, serial_seconds / parallel_seconds)


def measure_methods() -> None:
    """Print each method's time at the small budget: from the command, in a sweep and from Python."""
    print_header("method", "command", "in a sweep", "Python", "MiB", "the command's stages")
    for name in filter(is_selected, list_built_in_files("method")):
        arguments = f"method={name} budget=small {METHOD_OVERRIDES.get(name, 'env=four_rooms')}"
        measure_run(f"{arguments} report.figures=false")  # fills the compile cache
        command_run = measure_run(arguments)
        sweep_run = measure_run(f"-m {arguments} report.job_figures=false")
        python_arguments = arguments.replace("env=", "env.name=").replace("method=", "method.name=")
        python_run = measure_run(python_arguments, (sys.executable, "-c", COMPARE_SCRIPT))
        durations = (f"{run.wall_seconds:.1f}" for run in (command_run, sweep_run, python_run))
        print_row(f"`{name}`", *durations, round(command_run.peak_mebibytes), format_stages(command_run))


def measure_large_inputs() -> None:
    """Print the time and the memory of each entry of `LARGE_INPUTS` at both its sizes."""
    print_header("run", "size", "seconds", "CPU seconds", "MiB", "stages")
    for arguments, *sizes in LARGE_INPUTS:
        if not is_selected(" ".join([arguments, *sizes])):
            continue
        for size in sizes:
            measurement = measure_run(f"{arguments} {size}")
            print_row(
                f"`{arguments}`" if size == sizes[0] else "",
                f"`{size}`",
                f"{measurement.wall_seconds:.1f}",
                f"{measurement.cpu_seconds:.1f}",
                round(measurement.peak_mebibytes),
                format_stages(measurement),
            )


BENCHMARKS = {
    "latency": measure_latency,
    "sweeps": measure_sweeps,
    "presets": measure_presets,
    "methods": measure_methods,
    "large": measure_large_inputs,
}

if __name__ == "__main__":
    for benchmark_name, run_benchmark in BENCHMARKS.items():
        if benchmark_name in sys.argv[1:] or not sys.argv[1:]:
            run_benchmark()
