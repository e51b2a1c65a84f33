"""The agent-environment loop over several copies of a task, which all take a step at the same time."""

from typing import Any, cast

import numpy as np
import torch

from headstart.base.errors import DivergenceError
from headstart.base.seeding import make_rng
from headstart.envs.vector import EnvGroup
from headstart.execution.checkpoint import GlobalGenerators, capture_state, restore_state
from headstart.execution.jobs import Job
from headstart.execution.vectorized.controllers import build_controller
from headstart.execution.vectorized.env_workers import EnvWorkers
from headstart.execution.vectorized.episode_log import EpisodeRecorder, OverlappingEpisodeLog
from headstart.learners.vectorized.base import StepBatch
from headstart.learners.vectorized.settings import VectorizableLearner
from headstart.step import Dynamics


class VectorLifetime:
    """The state of the loop.

    Under an episode budget, exactly that many episodes start, and each runs to its end. Under a step
    budget, the last step is taken by only as many copies as the budget has steps left.
    """

    def __init__(self, job: Job, envs: EnvGroup | EnvWorkers) -> None:
        spaces = job.task.env.get_spaces()
        learner = job.learner
        env_count = len(envs.rows)
        learner.check_prior(job.prior, spaces)
        self.job = job
        self.envs = envs
        self.rng = make_rng(*job.stream)
        repertoire = learner.build_repertoire(spaces, job.prior, self.rng)
        self.agent = cast(VectorizableLearner, learner).build_vectorized(
            spaces, repertoire, job.prior, self.rng, job.budget, env_count, job.learning
        )
        self.batch = StepBatch.create_empty(spaces, env_count, repertoire.choices)
        self.batch.learning = job.learning
        self.batch.progress_per_step = 1 / max(job.budget.step_limit, 1)
        self.batch.repertoires = [repertoire] * env_count
        reads_all_options = getattr(self.agent, "reads_all_options", False)
        self.controller = build_controller(self.batch, spaces, job.prior, learner.gamma, reads_all_options)
        self.log = OverlappingEpisodeLog(job)
        self.recorder = None
        if job.max_recorded_steps:
            self.recorder = EpisodeRecorder(self.batch, spaces, job.max_recorded_steps)
        self.step_count = 0
        self.ended_episodes: list[int] = []
        """The indices of the episodes that have ended since this list was last cleared."""
        self._budget = job.budget
        self._step_limit = min(self._budget.step_limit, job.max_steps)
        self._returns = np.zeros(env_count)  # of each copy's current episode
        self._decision_counts = np.zeros(env_count, int)
        self._reset_indices = list(range(env_count))  # the copies whose next step starts an episode

    @property
    def is_finished(self) -> bool:
        """Whether the budget is spent, or the task is solved."""
        log = self.log
        if self.step_count >= self._step_limit:
            return True
        if self._budget.episodes is None:
            return log.solving_return is not None
        return log.ended_count == log.started_count and self._count_remaining_episodes() == 0

    def get_local_dynamics(self) -> Dynamics | None:
        """Return the simulator of the first copy, unless it is in another process."""
        return self.envs.copies[0].dynamics if isinstance(self.envs, EnvGroup) else None

    def _count_remaining_episodes(self) -> int:
        """Return how many more episodes may start."""
        is_solved = self.log.solving_return is not None
        return 0 if is_solved else self._budget.episode_limit - self.log.started_count

    def take_step(self) -> None:
        """Take one primitive step in each active copy."""
        batch = self.batch
        rows = self.envs.rows
        if torch.get_num_threads() != self.job.torch_thread_count:  # building any network resets it to 1
            torch.set_num_threads(self.job.torch_thread_count)
        if self._reset_indices or self._step_limit - self.step_count < batch.env_count:
            self._deactivate_copies()
            self._start_episodes()
        batch.features[:] = batch.next_features
        batch.state[:] = batch.next_state
        batch.action_mask[:] = batch.next_action_mask
        self._decision_counts += batch.starts_choice
        self.controller.write_actions(self.agent, self.rng)

        rows["is_active"] = batch.is_active
        rows["action"] = batch.action
        rows["control"] = batch.control
        self.envs.take_step()
        observations = rows["next"]
        batch.next_features[:] = observations["features"]
        batch.next_state[:] = observations["state"]
        batch.infos[:] = self.envs.next_infos
        batch.reward[:] = rows["learning_reward"]
        np.logical_and(rows["terminated"], batch.is_active, out=batch.terminated)
        np.logical_and(rows["truncated"], batch.is_active, out=batch.truncated)
        np.add(self._returns, rows["reward"], out=self._returns, where=batch.is_active)
        if not np.isfinite(self._returns).all():
            raise DivergenceError("A reward was not a finite number. Check the environment.")
        batch.time += batch.is_active
        batch.elapsed += batch.is_active
        self.step_count += int(np.count_nonzero(batch.is_active))
        episode_progress = self.log.ended_count / self._budget.episode_limit
        batch.progress = max(self.step_count / self._budget.step_limit, episode_progress)
        self.controller.finish_step(observations["action_mask"], self.rng)

        if self.recorder:
            self.recorder.record_steps(rows["reward"])
        if batch.learning:
            self.agent.learn(batch, self.rng)
        batch.elapsed[batch.ends_choice] = 0
        self._reset_indices = batch.ends_episode.nonzero()[0].tolist()
        for index in self._reset_indices:
            self._end_episode(index)

    def _deactivate_copies(self) -> None:
        """Stop the copies for which the budget has no episode or no step left."""
        is_active = self.batch.is_active
        is_active[self._reset_indices[self._count_remaining_episodes() :]] = False
        is_active[is_active.nonzero()[0][self._step_limit - self.step_count :]] = False

    def _start_episodes(self) -> None:
        batch = self.batch
        if indices := [index for index in self._reset_indices if batch.is_active[index]]:
            observations = self.envs.rows["initial"]
            for index in indices:
                batch.episode[index] = self.log.start_episode()
                batch.next_features[index] = observations["features"][index]
                batch.next_state[index] = observations["state"][index]
                batch.infos[index] = self.envs.initial_infos[index]
            self.controller.start_episodes(indices, observations["action_mask"])

    def _write_log_row(self, index: int, is_complete: bool) -> None:
        counts = (self.batch.time[index], self._decision_counts[index])
        info = self.envs.rows["info"][index]
        self.log.rows[self.batch.episode[index]] = (self._returns[index], *counts, is_complete, index, info)

    def _end_episode(self, index: int) -> None:
        self._write_log_row(index, is_complete=True)
        self.ended_episodes.append(int(self.batch.episode[index]))
        self.log.end_episode(self.ended_episodes[-1])
        self._returns[index] = 0
        self._decision_counts[index] = 0
        self.batch.time[index] = 0

    def get_result(self) -> dict[str, Any]:
        """Return the episode log, the parameters and the transitions, for `LifetimeResult.from_tree`."""
        for index in self.batch.time.nonzero()[0]:
            self._write_log_row(index, is_complete=False)
        return {
            **self.log.get_columns(),
            "parameters": self.agent.parameters() if self.job.keep_parameters else {},
            "transitions": self.recorder and vars(self.recorder.get_transitions(self.log.rows["complete"])),
        }

    def _get_checkpoint_objects(self) -> tuple[Any, ...]:
        counters = (self._returns, self._decision_counts)
        policy = (self.agent, self.controller.get_state())
        return self.batch, self.rng, GlobalGenerators(), self.log, self.recorder, counters, policy

    def state_dict(self) -> dict[str, Any]:
        """Return the state between two steps, or raise `NotSerializableError`."""
        return {
            "objects": capture_state(self._get_checkpoint_objects()),
            "envs": self.envs.get_states(),
            "step_count": self.step_count,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a result of `state_dict`, or raise `ReplayMismatchError`."""
        self.envs.set_states(state["envs"])
        restore_state(self._get_checkpoint_objects(), state["objects"])
        self.batch.infos[:] = self.envs.next_infos
        self.step_count = state["step_count"]
        self.ended_episodes = self.log.rows["complete"].nonzero()[0].tolist()
        self._reset_indices = self.batch.ends_episode.nonzero()[0].tolist()
