"""Online training of the advisor on the evaluated tasks (Garcia, 2020, section 5.4.3)."""

from dataclasses import dataclass

import numpy as np

from headstart.learners.on_policy.policy_agent import PolicyAgent
from headstart.methods.meta.advisor.trainer import AdvisorTrainer
from headstart.methods.meta.meta_rollout import TrajectorySegment
from headstart.priors.prior import Prior


@dataclass(frozen=True)
class AdvisorUpdater:
    """A `PriorUpdater` that takes one policy-gradient update per episode."""

    trainer: AdvisorTrainer
    rng: np.random.Generator

    def get_prior(self) -> Prior:
        return self.trainer.build_prior()

    def update_prior(self, segment: TrajectorySegment) -> None:
        # The task is new, so the only available baseline is the mean of this episode's discounted returns.
        returns = segment.compute_advantages(self.trainer.config.gamma)
        advantages = (returns - returns.mean())[segment.query_steps]
        self.trainer.update_advisor([segment], advantages, self.rng)

    def get_state(self) -> tuple[PolicyAgent, np.random.Generator]:
        return self.trainer.agent, self.rng
