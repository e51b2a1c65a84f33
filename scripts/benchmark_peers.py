"""Measure steps per CPU second of Headstart and of peer libraries, on one core and with equal settings.

    python scripts/benchmark_peers.py PYTHON [WORD ...]

PYTHON is the interpreter of the peers' environment, which `make bench` creates. With WORDs, only the
workloads are run whose name or peer contains one. Each figure is the median of interleaved rounds.
"""

import functools
import itertools
import json
import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from benchmark_runs import measure_run, print_header, print_row
from flop_counts import count_step_flops, measure_peak_flops
from sb3_peer import train_headstart, train_sb3

from headstart import DQN, PPO, SAC, CartPole, Env, Gymnasium, Learner, MacroSet, Pendulum, Prior
from headstart.base.budget import UNLIMITED, Budget
from headstart.config.resolve import resolve_config
from headstart.envs.tasks import sample_task_env
from headstart.execution.lifetime import Lifetime, run_loop

ROUND_COUNT = 3
SB3_STEP_COUNT = 4096
TEST_EPISODE_COUNT = 50
MAZE_CONFIG = resolve_config({"env": "gridworld", "method": "none"})
MAZE_ARGUMENTS = "env=gridworld method=none tasks.n_heldout=100 jobs=1 report.figures=false"
REPEAT_MACROS = tuple((action,) * length for action in range(4) for length in (3, 5, 8))
PPO_LEARNER = PPO(scaling="none", reward_scale=1, n_steps=512, n_epochs=4, batch_size=128)
DQN_LEARNER = DQN(
    activation_fn="relu", scaling="none", huber_delta=1, learning_starts=0, batch_size=64, train_freq=4
)
# The settings of RLtools' own pendulum benchmarks.
PENDULUM_NETWORK = {
    "net_arch": (64, 64),
    "activation_fn": "relu",
    "weight_init": "uniform",
    "scaling": "none",
    "learning_rate": 1e-3,
    "adam_epsilon": 1e-7,
    "max_grad_norm": None,
    "reward_scale": 1,
}
PENDULUM_PPO = PPO(**PENDULUM_NETWORK, n_steps=4096, n_epochs=2, batch_size=256, gamma=0.9, initial_std=2)
PENDULUM_SAC = SAC(**PENDULUM_NETWORK, batch_size=100, buffer_size=10_000, ent_coef="auto_0.5")


class Result(NamedTuple):
    """The outcome of one run of a benchmark."""

    rate: float
    """Steps per CPU second."""
    final_return: float | None = None
    """The mean return of the trained greedy policy, if the benchmark tests it."""


Benchmark = Callable[[], Result]


class Workload(NamedTuple):
    """One row of the table: Headstart's benchmark, and the peer's for each of its settings."""

    name: str
    benchmark: Benchmark
    peer_benchmarks: dict[str, Benchmark]
    step_flops: float = 0.0
    """The floating-point operations that the matrix products of one step need, if they are counted."""


@functools.cache
def start_peer_server() -> subprocess.Popen:
    """Return the process that runs benchmarks in the peers' environment, which starts on the first call."""
    command = [sys.argv[1], Path(__file__).with_name("peers") / "serve.py"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def make_peer_benchmark(factory_name: str, **settings: object) -> Benchmark:
    """Return the benchmark of the trainer that `factory_name`, as `module:function`, builds in the server."""

    def measure_rate() -> Result:
        server = start_peer_server()
        print(json.dumps([factory_name, settings]), file=server.stdin, flush=True)
        return Result(*json.loads(server.stdout.readline()))

    return measure_rate


def make_neural_benchmark(env: Env, learner: Learner, step_count: int) -> Benchmark:
    """Return the benchmark of training `learner` in Headstart for `step_count` steps."""
    return lambda: Result(step_count / train_headstart(env, learner, step_count, seed=0).seconds)


def make_pendulum_benchmark(learner: Learner, step_count: int) -> Benchmark:
    """Return the benchmark of creating and training an agent, with a new seed in each run."""
    env = Pendulum()
    actions = env.get_spaces().actions
    seeds = itertools.count()

    def measure_rate() -> Result:
        rng = np.random.default_rng(next(seeds))
        start_time = time.process_time()
        lifetime = Lifetime.create(env, learner, Prior(actions), Budget(steps=step_count), rng)
        lifetime.run_steps(step_count, UNLIMITED)
        rate = step_count / (time.process_time() - start_time)
        prior = Prior(actions, parameters=lifetime.agent.parameters())
        test_lifetime = Lifetime.create(env, learner, prior, TEST_EPISODE_COUNT, rng, learning=False)
        test_lifetime.run_steps(TEST_EPISODE_COUNT * env.max_steps, UNLIMITED)
        return Result(rate, test_lifetime.returns.mean())

    return measure_rate


def measure_tabular_rate(macros: tuple[tuple[int, ...], ...], step_count: int = 4_000_000) -> Result:
    """Return the rate over the first `step_count` steps of a lifetime in the maze, including its setup."""
    env = sample_task_env(MAZE_CONFIG.env, 0)
    prior = Prior(env.get_spaces().actions, MacroSet(macros=macros))
    start_time = time.process_time()
    lifetime = Lifetime.create(env, MAZE_CONFIG.learner, prior, step_count // 20, np.random.default_rng(0))
    run_loop(lifetime, step_count, step_count)
    return Result(lifetime.elapsed_step_count / (time.process_time() - start_time))


def measure_command_stage_rate() -> Result:
    """Return the command's steps per wall-clock second while it creates, runs and stores its lifetimes."""
    run = measure_run(MAZE_ARGUMENTS)
    return Result(run.step_count / run.stage_seconds["evaluate"])


def measure_command_rate() -> Result:
    """Return the command's steps per CPU second, with its imports, its task sampling and its report."""
    run = measure_run(MAZE_ARGUMENTS)
    return Result(run.step_count / run.cpu_seconds)


def generate_tabular_workloads() -> Iterator[Workload]:
    """Yield Q-learning in the maze, against a JAX scan and, with macros, against simpleoptions."""
    dynamics = sample_task_env(MAZE_CONFIG.env, 0).create_dynamics()
    dynamics_keys = ("next_states", "rewards", "terminal", "start", "slip")
    settings = MAZE_CONFIG.learner.model_dump(include={"step_size", "gamma", "epsilon", "initial_value"}) | {
        "dynamics": {key: np.array(getattr(dynamics, key)).tolist() for key in dynamics_keys},
        "max_steps": MAZE_CONFIG.env.max_steps,
    }
    jax_benchmarks = {
        f"a JAX scan, batch {agent_count}": make_peer_benchmark(
            "with_jax:build_q_learning", agent_count=agent_count, step_count=2**22 // agent_count, **settings
        )
        for agent_count in (1, 16, 64, 256)
    }
    yield Workload("tabular Q-learning", lambda: measure_tabular_rate(()), jax_benchmarks)
    yield Workload("tabular, the command's evaluation stage", measure_command_stage_rate, jax_benchmarks)
    yield Workload("tabular, the whole command", measure_command_rate, jax_benchmarks)

    simpleoptions_benchmark = make_peer_benchmark(
        "with_simpleoptions:build_q_learning", step_count=20_000, macros=REPEAT_MACROS, **settings
    )
    yield Workload(
        "tabular, with 12 macros",
        lambda: measure_tabular_rate(REPEAT_MACROS),
        {"simpleoptions": simpleoptions_benchmark},
    )


def generate_rejax_workloads() -> Iterator[Workload]:
    """Yield PPO and DQN on the compiled cart-pole, against rejax."""
    env = CartPole(max_steps=500)
    ppo_settings = PPO_LEARNER.model_dump(include={"n_steps", "n_epochs", "batch_size"})
    # Each of rejax's agents collects its rollout in one environment, like ours, or splits it among several.
    for name, agent_counts, env_counts in (
        ("PPO", (1, 4, 16), (1,)),
        ("PPO, the peer's rollout split among environments", (1, 4), (16, 64)),
    ):
        rejax_benchmarks = {
            f"rejax, batch {agent_count}, num_envs {env_count}": make_peer_benchmark(
                "with_jax:build_ppo",
                agent_count=agent_count,
                step_count=2**17 // agent_count,
                env_count=env_count,
                **ppo_settings,
            )
            for agent_count, env_count in itertools.product(agent_counts, env_counts)
        }
        benchmark = make_neural_benchmark(env, PPO_LEARNER, 2**17)
        yield Workload(name, benchmark, rejax_benchmarks, count_step_flops(PPO_LEARNER))

    for buffer_size, agent_counts in ((1000, (1, 4, 16, 64)), (50_000, (1, 16))):
        learner = DQN_LEARNER.replace({"buffer_size": buffer_size})
        settings = learner.model_dump(
            include={"train_freq", "batch_size", "buffer_size", "target_update_interval"}
        )
        rejax_benchmarks = {
            f"rejax, batch {agent_count}": make_peer_benchmark(
                "with_jax:build_dqn", agent_count=agent_count, step_count=2**15 // agent_count, **settings
            )
            for agent_count in agent_counts
        }
        benchmark = make_neural_benchmark(env, learner, 2**17)
        yield Workload(f"DQN, buffer {buffer_size:,}", benchmark, rejax_benchmarks, count_step_flops(learner))


def build_rltools_workload(learner: PPO | SAC, step_count: int, **parameters: object) -> Workload:
    """Return the workload of `learner` on the pendulum. `parameters` differ from RLtools' defaults."""
    algorithm = type(learner).__name__
    rltools_benchmarks = {
        f"RLtools, {blas}": make_peer_benchmark(
            "with_rltools:PendulumTrainer",
            algorithm=algorithm,
            blas=blas,
            step_count=step_count,
            episode_count=TEST_EPISODE_COUNT,
            parameters=parameters,
        )
        for blas in (("OpenBLAS", "MKL") if platform.machine() == "x86_64" else ("OpenBLAS",))
    }
    benchmark = make_pendulum_benchmark(learner, step_count)
    return Workload(f"{algorithm} on the pendulum", benchmark, rltools_benchmarks)


def generate_rltools_workloads() -> Iterator[Workload]:
    """Yield PPO and SAC on the compiled pendulum, against RLtools on its C++ pendulum."""
    rollout_count = 74
    env_count = 4
    yield build_rltools_workload(
        PENDULUM_PPO,
        rollout_count * PENDULUM_PPO.n_steps,
        STEP_LIMIT=rollout_count,
        N_ENVIRONMENTS=env_count,
        ON_POLICY_RUNNER_STEPS_PER_ENV=PENDULUM_PPO.n_steps // env_count,
        N_EPOCHS=PENDULUM_PPO.n_epochs,
        BATCH_SIZE=PENDULUM_PPO.batch_size,
        GAMMA=PENDULUM_PPO.gamma,
        INITIAL_ACTION_STD=PENDULUM_PPO.initial_std,
        ACTION_ENTROPY_COEFFICIENT=PENDULUM_PPO.ent_coef,
    )
    yield build_rltools_workload(PENDULUM_SAC, 10_000, EPISODE_STEP_LIMIT=Pendulum().max_steps)


def build_sb3_workload(name: str, env_id: str, learner: PPO | DQN, step_count: int) -> Workload:
    """Return the workload of `learner` on a Gymnasium task. `step_count` applies to Headstart."""

    def measure_sb3_rate(env_count: int) -> Result:
        return Result(SB3_STEP_COUNT / train_sb3(env_id, learner, SB3_STEP_COUNT, 0, env_count).seconds)

    benchmark = make_neural_benchmark(Gymnasium(id=env_id), learner, step_count)
    sb3_benchmarks = {
        f"Stable-Baselines3, {count} environments": functools.partial(measure_sb3_rate, count)
        for count in (16, 64)
    }
    return Workload(name, benchmark, sb3_benchmarks)


def generate_workloads() -> Iterator[Workload]:
    """Yield every workload, in the order of the table."""
    yield from generate_tabular_workloads()
    yield from generate_rejax_workloads()
    yield from generate_rltools_workloads()
    yield build_sb3_workload("PPO on Hopper", "Hopper-v5", PPO_LEARNER, 2**13)
    yield build_sb3_workload("DQN on LunarLander", "LunarLander-v3", DQN_LEARNER, 2**13)
    for name, learner in (("PPO", PPO_LEARNER), ("DQN", DQN_LEARNER)):
        rollout_settings = {"n_steps": learner.n_steps // 64} if isinstance(learner, PPO) else {}
        torch_learner = learner.replace({"approximator": "torch", "n_envs": 64} | rollout_settings)
        yield build_sb3_workload(f"{name} on Gymnasium's CartPole", "CartPole-v1", learner, 2**15)
        yield build_sb3_workload(
            f"{name} there, with a torch module in 64 copies", "CartPole-v1", torch_learner, 2**12
        )


@functools.cache
def measure_best_rate(benchmark: Benchmark, trial_count: int) -> float:
    return max(benchmark().rate for _ in range(trial_count))


def select_fastest_setting(benchmarks: dict[str, Benchmark]) -> str:
    """Return the key of the fastest benchmark. With three or more, each gets the better of two trials."""
    trial_count = 2 if len(benchmarks) >= 3 else 1
    return max(benchmarks, key=lambda name: measure_best_rate(benchmarks[name], trial_count))


def format_returns(results: tuple[Result, ...]) -> str:
    returns = [result.final_return for result in results]
    return f"{statistics.median(returns):.0f} ({min(returns):.0f} to {max(returns):.0f})"


def print_table(titles: tuple[str, ...], rows: list[tuple[str, ...]]) -> None:
    if rows:
        print_header(*titles)
    for row in rows:
        print_row(*row)


def main() -> None:
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    filter_words = sys.argv[2:]
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})  # child processes inherit the affinity
    print_header("workload", "Headstart", "peer", "its rate", "ratio")
    flop_rows = []
    return_rows = []
    for name, benchmark, peer_benchmarks, step_flops in generate_workloads():
        description = " ".join([name, *peer_benchmarks])
        if filter_words and not any(word in description for word in filter_words):
            continue
        benchmark()  # warm-up: compiles or loads the kernels
        peer_name = select_fastest_setting(peer_benchmarks)
        rounds = [(benchmark(), peer_benchmarks[peer_name]()) for _ in range(ROUND_COUNT)]
        results, peer_results = zip(*rounds, strict=True)
        rate = statistics.median(result.rate for result in results)
        peer_rate = statistics.median(result.rate for result in peer_results)
        print_row(name, f"{rate:,.0f}", peer_name, f"{peer_rate:,.0f}", f"{rate / peer_rate:,.1f}")
        if step_flops:
            peak_rate = measure_peak_flops() / step_flops
            flop_rows.append(
                (name, f"{step_flops:,.0f}", f"{rate / peak_rate:.0%}", f"{peak_rate / peer_rate:.1f}")
            )
        if results[0].final_return is not None:
            return_rows.append((name, format_returns(results), format_returns(peer_results)))
    print_table(
        ("workload", "operations per step", "Headstart's fraction of the peak", "ratio at the peak"),
        flop_rows,
    )
    if flop_rows:
        print(f"\nThe core's peak is {measure_peak_flops() / 1e9:.0f} GFLOPS.")
    print_table(("final return: median (range)", "Headstart", "peer"), return_rows)


if __name__ == "__main__":
    main()
