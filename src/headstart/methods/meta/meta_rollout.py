"""Lifetimes whose explorer is a policy in training, and the trajectories that they produce."""

from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from headstart.base.budget import UNLIMITED
from headstart.base.seeding import Stream
from headstart.base.settings import Settings
from headstart.envs.tasks import Task
from headstart.execution.jobs import Job
from headstart.jit import can_compile
from headstart.jit.generators import seed_compiled_generators
from headstart.learners.base import Learner
from headstart.learners.on_policy.advantages import compute_gae
from headstart.learners.on_policy.policy_agent import PolicyAgent
from headstart.priors.exploration.advice import AdvisorExplorer, get_network_settings
from headstart.priors.exploration.samplers import EpsilonDecayPolicy
from headstart.priors.prior import Prior

_MAX_CHUNK_VALUES = 2**20  # recorded per call of compiled code, which costs as much as thousands of steps

ALWAYS_EXPLORE = {"initial_epsilon": 1.0, "min_epsilon": 1.0}
"""The schedule under which the explorer makes every decision."""


def export_explorer(agent: PolicyAgent, network_config: Settings, **settings: Any) -> AdvisorExplorer:
    """Return an explorer with `settings` and a copy of the current policy of `agent`."""
    return AdvisorExplorer(
        **get_network_settings(network_config),
        **settings,
        weights=agent.policy.get_flat_parameters().copy(),
        log_std=agent.log_std.values.copy(),
        moments=agent.normalizer.moments.copy(),
    )


@dataclass(frozen=True, eq=False)
class TrajectorySegment:
    """Consecutive complete episodes of one lifetime. A query is a decision that the explorer made."""

    first_episode: int
    ends_lifetime: bool
    lengths: np.ndarray  # [episode]
    returns: np.ndarray  # [episode]
    features: np.ndarray  # [step, feature]; empty unless steps are recorded
    rewards: np.ndarray  # [step]; empty unless steps are recorded
    query_episodes: np.ndarray  # [query], relative to `first_episode`
    query_timesteps: np.ndarray  # [query], within the episode
    observations: np.ndarray  # [query, feature], as the explorer's policy observed them
    choices: np.ndarray  # [query]
    controls: np.ndarray  # [query, axis], before clipping
    action_masks: np.ndarray  # [query, masked choice]

    @property
    def query_steps(self) -> np.ndarray:
        """The index of each query's step in the segment."""
        return self.episode_starts[self.query_episodes] + self.query_timesteps

    @property
    def episode_indices(self) -> np.ndarray:
        """The index of each step's episode in the lifetime."""
        return np.arange(self.first_episode, self.first_episode + len(self.lengths)).repeat(self.lengths)

    @property
    def episode_starts(self) -> np.ndarray:
        """The index of each episode's first step in the segment."""
        return self.lengths.cumsum() - self.lengths

    @property
    def timesteps(self) -> np.ndarray:
        """The index of each step within its episode."""
        return np.arange(len(self.rewards)) - self.episode_starts.repeat(self.lengths)

    def compute_advantages(
        self, gamma: float, gae_lambda: float = 1.0, values: np.ndarray | None = None
    ) -> np.ndarray:
        """Return each step's GAE advantage within its episode, for the baseline `values` [step, 1].

        With the default arguments, these are the discounted returns.
        """
        step_count = len(self.rewards)
        discounts = np.full(step_count, gamma)
        discounts[self.episode_starts - 1] = 0
        if values is None:
            values = np.zeros((step_count, 1))
        bootstrap_indices = np.array([step_count - 1])
        return compute_gae(
            self.rewards, discounts, values, bootstrap_indices, np.zeros((1, 1)), 1.0, gae_lambda
        )


class AdvisedLifetime:
    """A lifetime that runs in segments, between which the policy of its explorer can be replaced."""

    def __init__(self, job: Job, records_steps: bool = True) -> None:
        """Start `job`, whose explorer must be an `AdvisorExplorer`."""
        spaces = job.task.env.get_spaces()
        explorer = cast(AdvisorExplorer, job.prior.explorer)
        max_step_count = job.budget.steps or job.budget.size * job.task.env.max_steps
        self.job = job
        self._chunk_size = min(max_step_count, _MAX_CHUNK_VALUES // (spaces.low.size + 4) + 1)
        self._sampler = explorer.build_sampler(spaces, self._chunk_size)
        self.lifetime = job.create_lifetime(
            recorder_capacity=self._chunk_size if records_steps else 0,
            exploration_policy=EpsilonDecayPolicy(self._sampler, **explorer.get_schedule_settings()),
        )

    @classmethod
    def from_explorer(
        cls, task: Task, learner: Learner, explorer: AdvisorExplorer, episode_count: int, stream: Stream
    ) -> AdvisedLifetime:
        """Return a lifetime whose prior contains only `explorer`."""
        prior = Prior(task.env.get_spaces().actions, explorer=explorer)
        return cls(Job(task, learner, prior, episode_count, stream))

    @property
    def is_compiled(self) -> bool:
        return can_compile(self.lifetime)

    def load_policy(self, prior: Prior) -> None:
        """Switch to the policy of `prior.explorer` for the rest of the lifetime."""
        explorer = cast(AdvisorExplorer, prior.explorer)
        self._sampler.network.set_flat_parameters(explorer.weights)
        self._sampler.log_std[:] = explorer.log_std
        self._sampler.normalizer.moments[:] = explorer.moments

    def run_until(self, position: int) -> TrajectorySegment:
        """Run to `position`, in the unit of the job's budget, and then to the end of that episode.

        An episode that a step budget truncates is omitted from the result, since its return is unknown.
        """
        lifetime = self.lifetime
        log = self._sampler.decision_log
        first_episode = lifetime.step.episode
        columns = (*self._sampler.decision_times.T, log.features, log.choices, log.controls, log.action_masks)
        chunks = []
        # Successive calls may run on different threads, and each thread has its own compiled generators.
        seed_compiled_generators(self.job.derive_seed(lifetime.elapsed_step_count))

        def run_chunk(step_count: int, until_episode: int) -> None:
            log.added_count = 0
            self.job.run_steps(lifetime, step_count, until_episode)
            transitions = lifetime.recorder.flush_transitions()
            queries = (column[: log.added_count].copy() for column in columns)
            chunks.append((transitions.features, transitions.reward, *queries))

        until_episode = position
        if self.job.budget.steps is not None:
            while lifetime.elapsed_step_count < position and not lifetime.is_finished:
                run_chunk(min(self._chunk_size, position - lifetime.elapsed_step_count), UNLIMITED)
            until_episode = lifetime.episode_count
        while not chunks or (lifetime.step.episode < until_episode and not lifetime.is_finished):
            run_chunk(self._chunk_size, until_episode)

        features, rewards, query_episodes, *query_columns = map(np.concatenate, zip(*chunks, strict=True))
        episodes = slice(first_episode, lifetime.step.episode)
        step_count = lifetime.steps[episodes].sum()
        query_count = np.searchsorted(query_episodes, episodes.stop)
        return TrajectorySegment(
            first_episode,
            lifetime.is_finished,
            lifetime.steps[episodes],
            lifetime.returns[episodes],
            features[:step_count],
            rewards[:step_count],
            query_episodes[:query_count] - first_episode,
            *(column[:query_count] for column in query_columns),
        )
