"""Measure the steps per second of PPO on Breakout and on MiniGrid, beside Stable-Baselines3.

    python scripts/benchmark_pixels.py [--device cuda] [--n-envs N] [WORD ...]

Both libraries have the same network, rollout size, minibatch size and number of epochs. Stable-Baselines3
gets the fastest of its vector environments and thread counts. Each figure is the median of interleaved
rounds. With WORDs, only the workloads whose names contain one are run.
"""

import argparse
import contextlib
import functools
import os
import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import gymnasium
import numpy as np
import torch
from sb3_peer import AleVecEnv, Trainer, build_sb3_model, open_headstart_trainer
from stable_baselines3.common.vec_env import DummyVecEnv, SubprocVecEnv, VecEnv

from headstart import PPO, Breakout, Driving, Env, Gymnasium
from headstart.envs.pixels.atari import FRAME_SIZE
from headstart.envs.task_env import TaskEnv
from headstart.execution.processes import count_available_cores

ROUND_COUNT = 3
MAX_STEP_COUNT = 10**7  # the lifetimes' budget, which the rounds do not reach
MINIGRID_ID = "minigrid:MiniGrid-DoorKey-8x8-v0"
MLP_PPO = PPO(
    n_envs=16, n_steps=128, n_epochs=4, batch_size=256, ent_coef=0.01, scaling="none", reward_scale=1
)
CONV_PPO = MLP_PPO.replace(
    {"approximator": "conv", "net_arch": (256,), "share_features_extractor": True, "learning_rate": 2.5e-4}
)
# The network of Mnih et al. (2015), which published rates on GPUs use.
GPU_SETTINGS = {"device": "cuda", "channels": (32, 64, 64), "net_arch": (512,), "batch_size": 512}
GPU_ENV_COUNT = 128


@dataclass(frozen=True)
class PeerSetting:
    """A way to run Stable-Baselines3."""

    name: str
    create_env: Callable[[], VecEnv]
    thread_count: int = 1


@dataclass(frozen=True)
class Workload:
    """One row of the table. On one core it is timed in CPU seconds, and on more by the wall clock."""

    name: str
    env: Env
    learner: PPO
    peer_settings: list[PeerSetting]
    round_step_count: int
    core_count: int = 1

    def measure_rate(self, train: Trainer) -> float:
        """Return the steps per second of one round."""
        clock = time.process_time if self.core_count == 1 else time.perf_counter
        start_time = clock()
        train(self.round_step_count)
        if self.learner.device == "cuda":
            torch.cuda.synchronize()
        return self.round_step_count / (clock() - start_time)


def make_minigrid_env() -> gymnasium.Env:
    """Return MiniGrid with its image as a flat vector, through the cheapest wrapper."""
    env = gymnasium.make(MINIGRID_ID, disable_env_checker=True).unwrapped
    space = gymnasium.spaces.Box(0, 10, (env.observation_space["image"].low.size,), np.float32)
    return gymnasium.wrappers.TransformObservation(
        env, lambda observation: observation["image"].ravel(), space
    )


def make_breakout_env() -> gymnasium.Env:
    return TaskEnv(Breakout())


def list_breakout_settings(env_count: int, core_count: int, device: str) -> list[PeerSetting]:
    """Return the peer's settings that can be the fastest on `core_count` cores."""
    create_ale_env = functools.partial(AleVecEnv, "breakout", env_count, core_count, FRAME_SIZE)
    thread_counts = {core_count} if device == "cpu" else {1, min(core_count, 4)}
    settings = [PeerSetting("ale-py's vector environment", create_ale_env, count) for count in thread_counts]
    if device == "cpu":
        create_env = functools.partial(DummyVecEnv, [make_breakout_env] * env_count)
        settings.append(PeerSetting("DummyVecEnv", create_env, core_count))
    elif env_count <= 2 * core_count:  # it starts a process for each environment
        create_env = functools.partial(SubprocVecEnv, [make_breakout_env] * env_count)
        settings.append(PeerSetting("SubprocVecEnv", create_env))
    return settings


def generate_workloads(device: str, env_count: int | None) -> Iterator[Workload]:
    core_count = count_available_cores()
    if device == "cuda":
        learner = CONV_PPO.replace(GPU_SETTINGS | {"n_envs": env_count or GPU_ENV_COUNT})
        settings = list_breakout_settings(learner.n_envs, core_count, device)
        name = f"Breakout, {torch.cuda.get_device_name()} and {core_count} cores, {learner.n_envs} copies"
        yield Workload(name, Breakout(), learner, settings, 2 * learner.n_envs * learner.n_steps, core_count)
        return
    learner = CONV_PPO.replace({"n_envs": env_count or CONV_PPO.n_envs})
    for count in sorted({1, core_count}):
        learner = learner.replace({"torch_threads": count})
        settings = list_breakout_settings(learner.n_envs, count, device)
        name = "Breakout, one core" if count == 1 else f"Breakout, one lifetime on {count} cores"
        yield Workload(name, Breakout(), learner, settings, learner.n_envs * learner.n_steps, count)
    settings = [
        PeerSetting(f"DummyVecEnv of {count}", functools.partial(DummyVecEnv, [make_minigrid_env] * count))
        for count in (16, 64)
    ]
    env = Gymnasium(id=MINIGRID_ID)
    rollout_size = MLP_PPO.n_envs * MLP_PPO.n_steps
    for count in (None, 16, 64):
        name = f"MiniGrid, one core, {f'{count} copies' if count else 'compiled'}"
        learner = MLP_PPO.replace({"n_envs": count, "n_steps": rollout_size // (count or 1)})
        yield Workload(name, env, learner, settings, 4 * rollout_size)


@contextlib.contextmanager
def open_peer_trainer(setting: PeerSetting, learner: PPO) -> Iterator[Trainer]:
    with contextlib.closing(setting.create_env()) as env:
        model = build_sb3_model(env, learner, MAX_STEP_COUNT, seed=0)
        model.learn(0)  # resets the environments

        def run_steps(step_count: int) -> None:
            torch.set_num_threads(setting.thread_count)
            with torch.backends.cudnn.flags(enabled=True, benchmark=True):
                model.learn(step_count, reset_num_timesteps=False)

        yield run_steps


@contextlib.contextmanager
def limit_cores(core_count: int) -> Iterator[None]:
    """Run this thread, and the threads that it starts, on one core if `core_count` is 1."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(cores)} if core_count == 1 else cores)
    yield
    os.sched_setaffinity(0, cores)


def measure_workload(workload: Workload) -> str:
    """Return the table's row."""
    learner = workload.learner
    with limit_cores(workload.core_count), contextlib.ExitStack() as stack:
        peers = {
            setting: stack.enter_context(open_peer_trainer(setting, learner))
            for setting in workload.peer_settings
        }
        for train_peer in peers.values() if learner.device == "cuda" else ():
            train_peer(1)  # initializes cuDNN
        setting = max(peers, key=lambda setting: workload.measure_rate(peers[setting]))
        train = stack.enter_context(
            open_headstart_trainer(workload.env, learner, MAX_STEP_COUNT, 0, workload.core_count)
        )
        workload.measure_rate(train)  # compiles or loads the kernels, and records the CUDA graphs
        rounds = [
            (workload.measure_rate(train), workload.measure_rate(peers[setting])) for _ in range(ROUND_COUNT)
        ]
    rate, peer_rate = map(statistics.median, zip(*rounds, strict=True))
    peer_name = f"{setting.name}, torch threads: {setting.thread_count}"
    return f"| {workload.name} | {rate:,.0f} | {peer_name} | {peer_rate:,.0f} | {rate / peer_rate:.1f} |"


def measure_driving_frame_rate(frame_count: int = 50_000) -> float:
    """Return the frames per CPU second of the driving task through its Gymnasium interface."""
    env = TaskEnv(Driving())
    env.reset(seed=0)
    env.step(0)
    start_time = time.process_time()
    for frame_index in range(frame_count):
        terminated = env.step(frame_index % 15)[2]
        if terminated:
            env.reset()
    return frame_count / (time.process_time() - start_time)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--n-envs", type=int, help="the number of copies of Breakout")
    parser.add_argument("words", nargs="*")
    arguments = parser.parse_args()
    if arguments.device == "cuda" and not torch.cuda.is_available():
        parser.error("--device cuda, but torch finds no CUDA device")
    print(
        "| PPO on | Headstart | Stable-Baselines3's best setting | its rate | ratio |\n|---|---|---|---|---|"
    )
    for workload in generate_workloads(arguments.device, arguments.n_envs):
        if not arguments.words or any(word in workload.name for word in arguments.words):
            print(measure_workload(workload), flush=True)
    if arguments.device == "cpu" and not arguments.words:
        print(f"\nDriving, through Gymnasium: {measure_driving_frame_rate():,.0f} frames per second")


if __name__ == "__main__":
    main()
