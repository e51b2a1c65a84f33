"""A vectorized learner that keeps every batch, and tasks whose observations identify each step."""

import copy
import itertools
import random
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

import headstart as hs
from headstart.envs.base import Env
from headstart.envs.tasks import Task
from headstart.execution.jobs import Job
from headstart.execution.vectorized.backend import open_vector_lifetime
from headstart.spaces import Actions, Spaces


@dataclass
class ProbeAgent:
    """Chooses uniformly among the available choices. Its parameters are a checksum of all that it saw."""

    epsilon: float
    fixed_choice: int | None
    checksum: float = 0.0
    batches: list = field(default_factory=list, metadata={"transient": True})

    def choose(self, batch, is_choosing, rng):
        choices = (rng.random(batch.action_mask.shape) + batch.action_mask).argmax(axis=1)
        batch.choice[is_choosing] = choices[is_choosing] if self.fixed_choice is None else self.fixed_choice
        batch.control[is_choosing] = rng.uniform(-1, 1, batch.control[is_choosing].shape)

    def learn(self, batch, rng):
        for array in (batch.features, batch.next_features, batch.reward, batch.action, batch.probability):
            self.checksum = 0.999 * self.checksum + float(array[batch.is_active].sum())
        self.batches.append(
            copy.deepcopy(batch, {id(batch.repertoires): (), id(batch.infos): [{}] * batch.env_count})
        )

    def parameters(self):
        return {"checksum": np.array([self.checksum])}


class ProbeLearner(hs.Learner):
    name: str = "probe"
    n_envs: int = 4
    epsilon: float = 0.0
    fixed_choice: int | None = None

    def check(self, spaces):
        pass

    def build(self, spaces, repertoire, prior, rng):
        raise NotImplementedError

    def get_env_count(self, spaces, prior):
        return self.n_envs

    def build_vectorized(self, spaces, repertoire, prior, rng, budget, env_count, learning):
        return ProbeAgent(self.epsilon, self.fixed_choice)


class CountdownDynamics:
    """The features are an episode's length and its time. Each step has the reward 1."""

    state = 0
    has_slow_reset = True
    reset_counter = itertools.count()

    def __init__(self, env):
        self.env = env

    def reset(self, rng):
        self.length = rng.choice(self.env.lengths)
        self.time = 0
        self.noise = next(self.reset_counter) if self.env.noise == "hidden" else 0

    def step(self, step, rng):
        self.time += 1
        if self.env.noise == "global":
            self.noise = random.random() + np.random.random()
        if self.time == self.env.failure_time:
            raise hs.InputError("the simulator failed")
        step.reward = self.env.reward
        step.terminated = self.time == self.length

    def observe(self, features):
        features[:] = self.length, self.time, self.noise


class Countdown(Env):
    name: str = "countdown"
    lengths: tuple[int, ...] = (2, 3, 7)
    noise: str = "none"
    reward: float = 1.0
    failure_time: int = -1
    spaces_need_params: ClassVar[bool] = False

    def get_spaces(self):
        return Spaces(Actions.from_count(3), np.zeros(3, np.float32), np.full(3, 1000, np.float32))

    def create_dynamics(self):
        return CountdownDynamics(self)

    def render(self, dynamics):
        raise NotImplementedError


def create_job(env, budget, learner=None, prior=None, **options):
    prior = prior or hs.Prior(env.get_spaces().actions)
    return Job(Task("heldout", 0, {}, env), learner or ProbeLearner(), prior, budget, (0, "test"), **options)


def run_lifetime(job):
    """Return the result's tree, and the batches that the agent learned from."""
    with open_vector_lifetime(job) as lifetime:
        while not lifetime.is_finished:
            lifetime.take_step()
        return lifetime.get_result(), lifetime.agent.batches


def stack_active_rows(batches, name):
    return np.concatenate([getattr(batch, name)[batch.is_active] for batch in batches])
