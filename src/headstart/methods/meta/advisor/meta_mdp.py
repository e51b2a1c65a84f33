"""The meta-MDP (Garcia, 2020, section 5.3.2) as a Gymnasium environment, for external RL libraries."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import gymnasium
import numpy as np

from headstart.base.errors import InputError
from headstart.envs.base import Env
from headstart.envs.task_env import build_action_space
from headstart.execution.lifetime import Lifetime, run_loop
from headstart.learners.base import Learner
from headstart.priors.base import Repertoire
from headstart.priors.exploration.advice import AdvisorObservationConfig, ScheduledExplorer
from headstart.priors.exploration.samplers import EpsilonDecayPolicy, encode_episode_index
from headstart.priors.prior import Prior
from headstart.spaces import Spaces
from headstart.step import Step


@dataclass
class _ExternalActionSampler:
    """A `Sampler` that returns the action that was passed to `MetaMdp.step`."""

    action: int | np.ndarray = 0

    def update_observation(self, step: Step) -> None:
        pass

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        if not len(step.control):
            return int(self.action)
        step.control[:] = self.action
        return 0

    def compute_probabilities(self, step: Step, repertoire: Repertoire) -> tuple[float, float]:
        raise NotImplementedError("the density of an external policy is unknown, so `weighted` must be false")


def _get_meta_spaces(env: Env) -> Spaces:
    """Return the spaces of `env` with flattened features, followed by the encoded episode index."""
    spaces = env.get_spaces()
    flat_spaces = replace(spaces, low=spaces.low.ravel(), high=spaces.high.ravel())
    return AdvisorObservationConfig(observe_episode_index=True).get_observed_spaces(flat_spaces)


class MetaMdp(gymnasium.Env):
    """A Gymnasium environment whose episode is a new agent's whole lifetime on a task sampled from `tasks`.

    An observation is the state's features, followed by episode / (episode + 200). The action is executed
    with probability epsilon, and otherwise the agent's action is. The reward is the agent's reward. `info`
    contains `task`, `agent_episode` and, after a step, `advised`. `episodes` is the lifetime's length, and
    `schedule` accepts `initial_epsilon`, `decay` and `min_epsilon`.
    """

    def __init__(self, tasks: Sequence[Env], learner: Learner, episodes: int, **schedule: float) -> None:
        if not tasks or episodes < 1:
            raise InputError("The meta-MDP needs at least one task and one episode.")
        self.tasks = tasks
        self.learner = learner
        self.episode_count = episodes
        self.explorer = ScheduledExplorer.parse(schedule | {"weighted": False})
        task_spaces = [_get_meta_spaces(task) for task in tasks]
        actions = task_spaces[0].actions
        feature_shape = task_spaces[0].low.shape
        if any(spaces.actions != actions or spaces.low.shape != feature_shape for spaces in task_spaces):
            raise InputError("The meta-MDP's tasks must all have the same actions and number of features.")
        learner.check(tasks[0].get_spaces())
        low = np.min([spaces.low for spaces in task_spaces], axis=0)
        high = np.max([spaces.high for spaces in task_spaces], axis=0)
        self.observation_space = gymnasium.spaces.Box(low, high)
        self.action_space = build_action_space(actions)
        self._sampler = _ExternalActionSampler()

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        """Start a new agent's lifetime on a uniformly sampled task."""
        super().reset(seed=seed)
        self._task_index = int(self.np_random.integers(len(self.tasks)))
        task = self.tasks[self._task_index]
        self.lifetime = Lifetime.create(
            task,
            self.learner,
            Prior(task.get_spaces().actions, explorer=self.explorer),
            self.episode_count,
            self.np_random,
            exploration_policy=EpsilonDecayPolicy(self._sampler, **self.explorer.get_schedule_settings()),
            with_features=True,
        )
        return self._get_observation_and_info()

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        """Run one step of the lifetime, with `action` as the exploratory action."""
        lifetime = self.lifetime
        if lifetime.is_finished:
            raise InputError("The lifetime is over. Call reset to start another.")
        if isinstance(self.action_space, gymnasium.spaces.Box):
            action = np.clip(action, self.action_space.low, self.action_space.high)
        elif not self.action_space.contains(action):
            raise InputError(f"{action!r} is not an action of {self.action_space}.")
        self._sampler.action = action
        run_loop(lifetime, 1, self.episode_count)
        observation, info = self._get_observation_and_info()
        info["advised"] = lifetime.step.explored
        return observation, float(lifetime.step.reward), lifetime.is_finished, False, info

    def _get_observation_and_info(self) -> tuple[np.ndarray, dict[str, Any]]:
        step = self.lifetime.step
        if not self.lifetime.is_finished:
            self.lifetime.start_episode()  # the advisor observes the initial state before the first step
        observation = np.append(step.next_features, encode_episode_index(step.episode)).astype(np.float32)
        info: dict[str, Any] = {"task": self._task_index, "agent_episode": step.episode}
        if len(action_mask := getattr(self.lifetime.dynamics, "action_mask", ())):
            info["action_mask"] = np.array(action_mask, np.int8)
        return observation, info
