"""The selection and the execution of choices in every copy of a task."""

from typing import Any, Protocol

import numpy as np

from headstart.execution.lifetime import on_episode_start
from headstart.learners.vectorized.base import StepBatch, VectorAgent
from headstart.priors.exploration.batching import ExplorationBatch
from headstart.priors.exploration.explorers import Weighted
from headstart.priors.prior import Prior
from headstart.priors.skills.batching import build_repertoire_batch
from headstart.spaces import Spaces
from headstart.step import DEFER_TO_AGENT


class Controller(Protocol):
    """Applies a prior to a `StepBatch`. `action_masks` [copy, primitive] are those of the environments."""

    def start_episodes(self, indices: list[int], action_masks: np.ndarray) -> None:
        """Start an episode in the copies with `indices`, whose first states are in `next_features`."""

    def write_actions(self, agent: VectorAgent, rng: np.random.Generator) -> None:
        """Make a choice in the copies that need one, and write the action of every active copy."""

    def finish_step(self, action_masks: np.ndarray, rng: np.random.Generator) -> None:
        """Write `completed` and `next_action_mask`, and transform `reward`."""

    def get_state(self) -> Any:
        """Return the objects that a checkpoint must capture."""


class PrimitiveController:
    """Epsilon-greedy choices among the primitive actions, as operations on whole arrays."""

    def __init__(self, batch: StepBatch, spaces: Spaces) -> None:
        self._batch = batch
        self._spaces = spaces
        batch.completed[:] = True

    def start_episodes(self, indices: list[int], action_masks: np.ndarray) -> None:
        if self._spaces.has_action_mask:
            self._batch.next_action_mask[indices] = action_masks[indices]

    def write_actions(self, agent: VectorAgent, rng: np.random.Generator) -> None:
        batch = self._batch
        is_choosing = batch.is_active
        if batch.learning and agent.epsilon > 0:
            batch.explored[:] = batch.is_active & (rng.random(batch.env_count) < agent.epsilon)
            is_choosing = batch.is_active & ~batch.explored
            self._choose_uniformly(batch.explored.nonzero()[0], rng)
        else:
            batch.explored.fill(False)
        batch.probability.fill(1)
        agent.choose(batch, is_choosing, rng)
        batch.action[:] = batch.choice

    def _choose_uniformly(self, indices: np.ndarray, rng: np.random.Generator) -> None:
        batch = self._batch
        actions = self._spaces.actions
        if actions.discrete:
            scores = rng.random((len(indices), actions.primitive_count)) + batch.action_mask[indices]
            batch.choice[indices] = scores.argmax(axis=1)
        else:
            batch.control[indices] = rng.uniform(actions.low, actions.high, batch.control[indices].shape)

    def finish_step(self, action_masks: np.ndarray, rng: np.random.Generator) -> None:
        if self._spaces.has_action_mask:
            self._batch.next_action_mask[:] = action_masks

    def get_state(self) -> Any:
        return None


class PriorController:
    """Runs the skills, the explorer and the reward transform of a prior, with a `Step` for each copy."""

    def __init__(
        self, batch: StepBatch, spaces: Spaces, prior: Prior, gamma: float, reads_all_options: bool
    ) -> None:
        self._batch = batch
        self._steps = [batch.get_step(index) for index in range(batch.env_count)]
        mask_size = spaces.actions.primitive_count * spaces.has_action_mask
        self._action_masks = np.ones((batch.env_count, mask_size), bool)
        self._skills = build_repertoire_batch(
            prior.skills, spaces, self._steps, self._action_masks, reads_all_options
        )
        batch.repertoires = self._skills.repertoires
        self._explorers = ExplorationBatch(
            prior.explorer or Weighted(), spaces, batch.repertoires, self._steps
        )
        transform = prior.reward_transform
        self._reward_functions = [transform.build(spaces, gamma) for _ in self._steps] if transform else []

    def start_episodes(self, indices: list[int], action_masks: np.ndarray) -> None:
        batch = self._batch
        self._action_masks[indices] = action_masks[indices]
        for index in indices:
            step = self._steps[index]
            step.next_state = int(batch.next_state[index])
            step.episode = int(batch.episode[index])
            step.time = 0
            step.truncated = False
            batch.share_context(index, step)
            on_episode_start(self._explorers.policies[index], step)
            if self._reward_functions:
                on_episode_start(self._reward_functions[index], step)
        self._skills.observe_states(indices)
        self._skills.write_availability(indices, batch.next_action_mask)

    def write_actions(self, agent: VectorAgent, rng: np.random.Generator) -> None:
        batch = self._batch
        indices = batch.is_active.nonzero()[0].tolist()
        for index in indices:
            step = self._steps[index]
            step.state = step.next_state
            step.elapsed = batch.elapsed.item(index)
            batch.share_context(index, step)  # a checkpoint does not store the info
        if deciding_indices := batch.starts_choice.nonzero()[0].tolist():
            self._make_choices(deciding_indices, agent, rng)
        self._skills.prepare_actions(indices)
        for index in indices:
            step = self._steps[index]
            batch.repertoires[index].write_action(step, rng)
            batch.action[index] = step.action

    def _make_choices(self, indices: list[int], agent: VectorAgent, rng: np.random.Generator) -> None:
        batch = self._batch
        steps = self._steps
        policies = self._explorers.policies
        is_choosing = batch.starts_choice
        batch.probability[is_choosing] = 1
        if batch.learning:
            epsilon = agent.epsilon
            exploring_indices = [i for i in indices if policies[i].should_explore(steps[i], epsilon, rng)]
            self._explorers.prepare_choices(indices, exploring_indices)
            for index in exploring_indices:
                steps[index].probability = 1.0
                choice = policies[index].choose(steps[index], batch.repertoires[index], rng)
                if choice != DEFER_TO_AGENT:
                    is_choosing[index] = False
                    batch.choice[index] = choice
                    batch.probability[index] = steps[index].probability
        batch.explored[indices] = ~is_choosing[indices]
        agent.choose(batch, is_choosing, rng)
        for index in indices:
            step = steps[index]
            step.choice = batch.choice.item(index)
            step.explored = batch.explored.item(index)
            step.probability = batch.probability.item(index)
            policies[index].observe_choice(step, batch.repertoires[index])
            batch.explorer_rate[index] = step.explorer_rate
            batch.explorer_density[index] = step.explorer_density

    def finish_step(self, action_masks: np.ndarray, rng: np.random.Generator) -> None:
        batch = self._batch
        indices = batch.is_active.nonzero()[0].tolist()
        self._action_masks[:] = action_masks
        for index in indices:
            step = self._steps[index]
            step.next_state = batch.next_state.item(index)
            step.reward = batch.reward.item(index)
            step.terminated = batch.terminated.item(index)
            step.truncated = batch.truncated.item(index)
            step.time += 1
            step.elapsed += 1
            batch.share_context(index, step)
        self._skills.observe_states(indices)
        self._skills.write_availability(indices, batch.next_action_mask)
        for index in indices:
            step = self._steps[index]
            step.completed = batch.repertoires[index].should_terminate(step, rng)
            batch.completed[index] = step.completed
            if self._reward_functions and batch.learning:
                batch.reward[index] = self._reward_functions[index].transform_reward(step)

    def get_state(self) -> Any:
        stateful_objects = (*self._steps, *self._explorers.policies, *self._reward_functions)
        return self._action_masks, self._skills.get_state(), stateful_objects


def build_controller(
    batch: StepBatch, spaces: Spaces, prior: Prior, gamma: float, reads_all_options: bool
) -> Controller:
    """Return the fastest controller that can apply `prior`."""
    if prior.skills.is_empty and prior.explorer is None and prior.reward_transform is None:
        return PrimitiveController(batch, spaces)
    return PriorController(batch, spaces, prior, gamma, reads_all_options)
