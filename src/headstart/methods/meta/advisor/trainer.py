"""The advisor's trainable state and its policy-gradient update."""

import math
from dataclasses import dataclass
from types import SimpleNamespace
from typing import cast

import numpy as np

from headstart.learners.on_policy.policy_agent import PolicyAgent
from headstart.methods.meta.advisor.config import AdvisorConfig
from headstart.methods.meta.meta_rollout import TrajectorySegment, export_explorer
from headstart.methods.source import Source
from headstart.networks.base import Activations
from headstart.priors.base import Repertoire
from headstart.priors.prior import Prior

_TARGET_BUFFER_FILL = 0.95  # below 1, so that random subsampling rarely overflows the rollout buffer


class ActorOnlyAgent(PolicyAgent):
    """An agent that trains only its policy, on externally estimated advantages. Its values are 0."""

    def evaluate_batch(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, Activations]:
        outputs, activations = self.policy.forward(inputs)
        return outputs, np.zeros((len(inputs), 1), np.float32), activations

    def apply_gradients(
        self, activations: Activations, policy_gradient: np.ndarray, value_gradient: np.ndarray
    ) -> None:
        self.apply_policy_gradient(activations, policy_gradient)


@dataclass(frozen=True)
class AdvisorTrainer:
    """Trains the advisor's policy. `agent` never acts: lifetimes run copies from `build_prior`."""

    config: AdvisorConfig
    base_prior: Prior
    agent: PolicyAgent

    @classmethod
    def from_config(cls, config: AdvisorConfig, source: Source, rng: np.random.Generator) -> AdvisorTrainer:
        """Return a trainer with a randomly initialized policy over the primitives and the base skills."""
        actions = source.actions
        spaces = config.get_observed_spaces(source.tasks[0].env.get_spaces())
        choice_count = actions.primitive_count + len(source.base_prior.skill_names)
        # The agent never acts, so it needs only the sizes of a repertoire.
        sizes = SimpleNamespace(
            primitive_count=actions.primitive_count, choices=choice_count + config.learns_when
        )
        agent = config.build_policy_learner().build(spaces, cast(Repertoire, sizes), Prior(actions), rng)
        if config.learns_when:  # the last parameter is the bias of deferring, whose probability starts at 0.5
            parameters = agent.policy.get_flat_parameters()
            agent.policy.set_flat_parameters(np.r_[parameters[:-1], np.float32(math.log(choice_count))])
        return cls(config, source.base_prior, ActorOnlyAgent(**vars(agent)))

    def build_prior(self) -> Prior:
        """Return `base_prior` with a copy of the current policy as its explorer."""
        explorer = export_explorer(
            self.agent,
            self.config,
            **self.config.get_observation_settings(),
            **self.config.get_schedule_settings(),
            skill_count=len(self.base_prior.skill_names),
            can_defer=self.config.learns_when,
        )
        return self.base_prior.with_component(explorer)

    def update_advisor(
        self, segments: list[TrajectorySegment], advantages: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Apply `update_policy`, and restore the output biases if `learns_biases` is false."""
        policy = self.agent.policy
        *_, (output_count,) = policy.get_parameter_shapes().values()
        biases = policy.get_flat_parameters()[-output_count:].copy()
        update_policy(self.agent, segments, advantages, rng)
        if not self.config.learns_biases:
            policy.set_flat_parameters(np.r_[policy.get_flat_parameters()[:-output_count], biases])


def update_policy(
    agent: PolicyAgent, segments: list[TrajectorySegment], advantages: np.ndarray, rng: np.random.Generator
) -> None:
    """Update `agent` on the queries of `segments`, subsampled to fit its rollout buffer.

    `advantages` has one entry per query, and is normalized to a root mean square of 1.
    """
    if not advantages.any():
        return
    rollout = agent.rollout
    capacity = agent.update_config.n_steps
    is_selected = rng.random(len(advantages)) * len(advantages) < _TARGET_BUFFER_FILL * capacity
    indices = np.flatnonzero(is_selected)[:capacity]
    row_count = len(indices)
    if not row_count:
        return
    columns = {
        "observations": rollout.features,
        "choices": rollout.choices,
        "controls": rollout.controls,
        "action_masks": rollout.action_masks,
    }
    for name, column in columns.items():
        values = np.concatenate([getattr(segment, name) for segment in segments])
        column[:row_count] = values.take(indices, axis=0)
    normalized_advantages = advantages[indices] / np.sqrt(np.mean(advantages**2))
    inputs = agent.normalizer.normalize_batch(rollout.features, np.arange(row_count))
    agent.run_epochs(*agent.evaluate_batch(inputs), normalized_advantages, rng)
    agent.normalizer.update_statistics(rollout.features[:row_count])
