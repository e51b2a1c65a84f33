"""Train one algorithm with the same settings in Headstart and in Stable-Baselines3."""

import contextlib
import functools
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import gymnasium
import numpy as np
import scipy.linalg  # noqa: F401 (compiled code uses SciPy's BLAS, which must be loaded before the limit is set)
import stable_baselines3 as sb3
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecNormalize
from threadpoolctl import threadpool_limits
from torch import nn

from headstart import DQN, PPO, Learner, Prior
from headstart.base.budget import UNLIMITED, Budget
from headstart.envs.base import Env
from headstart.envs.tasks import Task
from headstart.execution.jobs import Job
from headstart.execution.vectorized.backend import open_vector_lifetime

threadpool_limits(1)
torch.set_num_threads(1)

# The settings with the same name and meaning in both libraries.
COMMON_KEYS = {"learning_rate", "gamma", "max_grad_norm", "batch_size"}
PPO_KEYS = COMMON_KEYS | {"n_epochs", "gae_lambda", "clip_range", "ent_coef"}
DQN_KEYS = COMMON_KEYS | {"buffer_size", "learning_starts", "target_update_interval", "tau"}

Trainer = Callable[[int], None]
"""Continues training for a number of steps."""


@dataclass(frozen=True)
class TrainingResult:
    """The CPU time of training, without setup."""

    seconds: float


@contextlib.contextmanager
def open_headstart_trainer(
    env: Env, learner: Learner, max_step_count: int, seed: int, core_count: int = 1
) -> Iterator[Trainer]:
    """Yield the trainer of `learner` on `env`, without a prior, on the backend that the learner selects."""
    prior = Prior(env.get_spaces().actions)
    budget = Budget(steps=max_step_count)
    job = Job(Task("source", 0, {}, env), learner, prior, budget, (seed,), core_count=core_count)
    if job.env_count is None:
        torch.set_num_threads(1)
        yield functools.partial(job.create_lifetime().run_steps, until_episode=UNLIMITED)
        return
    with open_vector_lifetime(job) as lifetime:

        def run_steps(step_count: int) -> None:
            with torch.backends.cudnn.flags(enabled=True, deterministic=True):  # as in a run
                for _ in range(step_count // lifetime.batch.env_count):
                    lifetime.take_step()

        yield run_steps


def measure_training(train: Trainer, step_count: int) -> TrainingResult:
    start_time = time.process_time()
    train(step_count)
    return TrainingResult(time.process_time() - start_time)


def train_headstart(env: Env, learner: Learner, step_count: int, seed: int) -> TrainingResult:
    """Train `learner` on `env` for `step_count` steps, without a prior."""
    with open_headstart_trainer(env, learner, step_count, seed) as train:
        return measure_training(train, step_count)


def train_sb3(env_id: str, learner: PPO | DQN, step_count: int, seed: int, env_count: int) -> TrainingResult:
    """Train the Stable-Baselines3 equivalent of `learner` in `env_count` environments."""
    env = DummyVecEnv([lambda: gymnasium.make(env_id, disable_env_checker=True)] * env_count)
    return measure_training(build_sb3_model(env, learner, step_count, seed).learn, step_count)


class ConvFeaturesExtractor(BaseFeaturesExtractor):
    """The hidden layers of Headstart's convolutional network."""

    def __init__(
        self, observation_space: gymnasium.spaces.Box, channels: tuple[int, ...], width: int
    ) -> None:
        super().__init__(observation_space, width)
        self.layers = nn.Sequential()
        fan_ins = (observation_space.shape[0], *channels)
        for sizes in zip(fan_ins, channels, (8, 4, 3), (4, 2, 1), strict=False):
            self.layers.extend([nn.Conv2d(*sizes), nn.ReLU(inplace=True)])
        flat_size = self.layers(torch.zeros(1, *observation_space.shape)).numel()
        self.layers.extend([nn.Flatten(), nn.Linear(flat_size, width), nn.ReLU(inplace=True)])

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.layers(images)


def build_sb3_model(env: VecEnv, learner: PPO | DQN, step_count: int, seed: int) -> BaseAlgorithm:
    """Return a model with the network of `learner`, and as many gradient steps for each step of `env`."""
    torch.distributions.Distribution.set_default_validate_args(False)
    policy_kwargs: dict[str, Any] = {
        "net_arch": list(learner.net_arch),
        "activation_fn": {"tanh": nn.Tanh, "relu": nn.ReLU}[learner.activation_fn],
        "optimizer_kwargs": {"eps": learner.adam_epsilon, "fused": True},
    }
    if learner.approximator == "conv":
        (width,) = policy_kwargs["net_arch"]
        policy_kwargs["net_arch"] = []
        policy_kwargs["features_extractor_class"] = ConvFeaturesExtractor
        policy_kwargs["features_extractor_kwargs"] = {"channels": learner.channels, "width": width}
    elif learner.scaling == "running":
        env = VecNormalize(env, norm_reward=learner.reward_scale is None, gamma=learner.gamma)
    arguments = {"policy_kwargs": policy_kwargs, "seed": seed, "device": learner.device}
    if isinstance(learner, PPO):
        n_steps = learner.n_steps * (learner.n_envs or 1) // env.num_envs
        return sb3.PPO("MlpPolicy", env, n_steps=n_steps, **learner.model_dump(include=PPO_KEYS), **arguments)
    return sb3.DQN(
        "MlpPolicy",
        env,
        train_freq=max(learner.train_freq // env.num_envs, 1),  # it counts steps of all environments as one
        gradient_steps=learner.gradient_steps * max(env.num_envs // learner.train_freq, 1),
        exploration_initial_eps=learner.initial_epsilon,
        exploration_final_eps=learner.epsilon,
        exploration_fraction=learner.epsilon_steps / step_count,
        **learner.model_dump(include=DQN_KEYS),
        **arguments,
    )


class AleVecEnv(VecEnv):
    """ale-py's vector environment, whose C++ threads emulate and preprocess, for Stable-Baselines3."""

    def __init__(self, game: str, env_count: int, thread_count: int, frame_size: int) -> None:
        from ale_py.vector_env import AtariVectorEnv

        self.env = AtariVectorEnv(
            game,
            env_count,
            num_threads=thread_count,
            autoreset_mode="SameStep",
            img_height=frame_size,
            img_width=frame_size,
        )
        super().__init__(env_count, self.env.single_observation_space, self.env.single_action_space)

    def reset(self) -> np.ndarray:
        return self.env.reset(seed=0)[0]

    def step_async(self, actions: np.ndarray) -> None:
        self.env.send(actions)

    def step_wait(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        observations, rewards, terminated, truncated, _ = self.env.recv()
        return observations, rewards, terminated | truncated, [{} for _ in rewards]

    def close(self) -> None:
        self.env.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.env, attr_name)] * self.num_envs

    def _reject_call(self, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError("the emulators are not Python objects")

    set_attr = env_method = env_is_wrapped = _reject_call
