"""Rejection sampling of tasks, so that no held-out task is also trained on."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from headstart.base.errors import InputError
from headstart.envs.base import Env, Params, TaskRecord
from headstart.envs.behavior import TaskBehavior
from headstart.envs.distributions import Variation, sample_variation

_MAX_ATTEMPTS = 200
_MAX_IDENTICAL_CANDIDATES = 12  # after which the parameters are assumed to have no effect


class TaskCandidate(NamedTuple):
    params: Params
    behavior: TaskBehavior


def sample_solvable_params(
    env: Env, assigned_params: Params, variation: Variation, task_index: int, rng: np.random.Generator
) -> Iterator[Params]:
    """Yield the parameters of candidates for one task. `assigned_params` come from `Env.assign_params`."""
    for _ in range(_MAX_ATTEMPTS):
        initial_state = rng.bit_generator.state
        params = assigned_params | sample_variation(variation, task_index, rng)
        remaining_params = env.with_params(params).sample_params(rng)
        if remaining_params is not None:
            yield params | remaining_params
        if rng.bit_generator.state == initial_state:  # nothing was random, so every attempt is the same
            return


def is_recorded(behavior: TaskBehavior, records: Sequence[TaskRecord]) -> bool:
    """Return whether one of the provenance `records` describes the task."""
    return any(
        record.get("settings") == behavior.settings_digest or record.get("behavior") == behavior.digest
        for record in records
    )


class TaskSampler:
    """Selects the tasks of a run one at a time. Held-out tasks must be selected first."""

    def __init__(self, env: Env, trained_on: Sequence[TaskRecord]) -> None:
        self._env = env
        self._trained_on = trained_on
        self._behaviors: dict[str, TaskBehavior] = {}  # of every candidate, by settings digest
        self._selected_digests: set[str] = set()
        self._heldout: list[TaskBehavior] = []

    def select_task(self, candidate_params: Iterator[Params], split: str) -> TaskCandidate:
        """Return the first new candidate or, in a small family, a duplicate that does not cross splits.

        A task is both held out and trained on only if all candidates are the same task. Reports label it.
        """
        duplicate = None
        overlapping: list[TaskCandidate] = []
        for params in candidate_params:
            behavior = TaskBehavior(self._env.with_params(params))
            behavior = self._behaviors.setdefault(behavior.settings_digest, behavior)
            candidate = TaskCandidate(params, behavior)
            if self._is_across_splits(behavior, split):
                overlapping.append(candidate)
                is_at_limit = duplicate is None and len(overlapping) == _MAX_IDENTICAL_CANDIDATES
                if is_at_limit and _are_same_task(overlapping):
                    break
            elif behavior.settings_digest not in self._selected_digests:
                return self._register_task(candidate, split)
            else:
                duplicate = duplicate or candidate
        return self._register_task(duplicate or self._select_overlapping(overlapping, split), split)

    def _is_across_splits(self, behavior: TaskBehavior, split: str) -> bool:
        """Return whether the task would be both held out and trained on if it were added to `split`."""
        if split == "heldout":
            return is_recorded(behavior, self._trained_on)
        return any(map(behavior.is_same_task, self._heldout))

    def _register_task(self, candidate: TaskCandidate, split: str) -> TaskCandidate:
        if split == "heldout" and candidate.behavior not in self._heldout:
            self._heldout.append(candidate.behavior)
        self._selected_digests.add(candidate.behavior.settings_digest)
        return candidate

    def _select_overlapping(self, overlapping: list[TaskCandidate], split: str) -> TaskCandidate:
        """Return the first candidate if the family has only one task, and otherwise raise `InputError`."""
        if not overlapping:
            raise InputError(
                f"No {self._env.name} task with these settings can be solved. "
                f"Raise env.max_steps={self._env.max_steps}, or change the settings that fix the task."
            )
        params, behavior = overlapping[0]
        has_heldout_params = split != "heldout" and params and behavior in self._heldout
        if _are_same_task(overlapping) and not has_heldout_params:
            return overlapping[0]
        if split == "heldout":
            raise InputError(
                f"Every held-out task that was drawn, such as {params}, is a source task of the prior or the "
                "demonstrations. Let the tasks vary more, or use a prior from fewer source tasks."
            )
        raise InputError(
            f"Every {split} task that was drawn is also held out, such as {params}. "
            "Lower tasks.n_heldout, or let the tasks vary more."
        )


def _are_same_task(candidates: list[TaskCandidate]) -> bool:
    return all(candidate.behavior.is_same_task(candidates[0].behavior) for candidate in candidates)
