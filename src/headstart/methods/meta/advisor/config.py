"""The settings of the advisor and of its training."""

from typing import Annotated, Literal, Self

import pydantic
from pydantic import Field

from headstart.base.settings import EpisodeCount, NonNegativeFloat, PositiveFloat, PositiveInt, Probability
from headstart.learners.on_policy.policy_gradient import PPO, PolicyGradient, Reinforce
from headstart.networks.config import Device, Width
from headstart.priors.exploration.advice import (
    AdvisorObservationConfig,
    EpsilonSchedule,
    PolicyNetworkConfig,
    get_network_settings,
)
from headstart.spaces import Spaces


class AdvisorConfig(PolicyNetworkConfig, AdvisorObservationConfig, EpsilonSchedule):
    """The settings of the advisor's network, observation, epsilon schedule and update."""

    algorithm: Literal["reinforce", "ppo"] = "reinforce"
    """The policy-gradient algorithm that trains the advisor (Garcia, 2020, Algorithms 4 and 5)."""
    credit: Literal["episode", "lifetime"] = "episode"
    """Whether an advisor's action is credited with the rewards of the rest of its episode or lifetime."""
    iterations: Annotated[int, Field(ge=1, le=10**6)] = 50
    """The number of training iterations. Each runs one lifetime on each of `tasks_at_once` source tasks."""
    tasks_at_once: PositiveInt = 6
    """The maximum number of source tasks in one iteration. With more tasks, each iteration samples some."""
    episodes: EpisodeCount | None = None
    """The number of episodes in each training lifetime. Null means source.episodes or source.steps."""
    updates: PositiveInt | None = None
    """The number of advisor updates per iteration. Null means 10, or 1 for reinforce with credit=lifetime."""
    net_arch: tuple[Width, ...] = ()
    """The width of each hidden layer of the MLP. With hidden layers, lower learning_rate about tenfold."""
    learns_when: bool = False
    """Whether the advisor can defer a decision to the agent. Epsilon is then the rate of its queries."""
    learns_biases: bool = True
    """Whether the output biases are trained. Frozen biases cannot simply favor the source tasks' actions."""
    learning_rate: PositiveFloat = 0.03
    """The learning rate of the advisor's Adam optimizer."""
    ent_coef: NonNegativeFloat = 0.0
    """The weight of the entropy bonus, relative to advantages with a root mean square of 1."""
    initial_std: PositiveFloat = 0.6
    """The initial standard deviation of continuous actions, which are normalized to the range -1 to 1."""
    samples: Annotated[int, Field(ge=16, le=2**22)] | None = None
    """The maximum number of advisor actions per update. Null means 65,536 for reinforce and 8,192 for ppo."""
    baseline: bool = True
    """For reinforce: whether to subtract the mean return of that task and episode. Garcia (2020) does not."""
    episode_lambda: Probability = 0.9
    """For reinforce with credit=lifetime: the GAE lambda over episodes, with the baseline as the critic."""
    gamma: Probability = 0.99
    """For ppo and protocol=sequential: the discount per step, which shortens the credit horizon."""
    gae_lambda: Probability = 0.95
    """For ppo: the GAE lambda. At 1, advantages are Monte Carlo estimates; at 0, one-step TD errors."""
    epochs: PositiveInt = 4
    """For ppo: the number of passes over the samples in each update."""

    device: Device = "cpu"
    """For approximator=conv: the device that trains the advisor, cpu or cuda."""

    @pydantic.model_validator(mode="after")
    def _validate_updates(self) -> Self:
        if self.needs_complete_lifetime and (self.updates or 1) > 1:
            raise ValueError("reinforce knows a lifetime's return only at its end, so set updates=1")
        return self

    @property
    def needs_complete_lifetime(self) -> bool:
        """Whether advantages can be computed only at the end of a lifetime."""
        return self.algorithm == "reinforce" and self.credit == "lifetime"

    def get_update_positions(self, budget_size: int) -> list[int]:
        """Return the numbers of episodes, or steps, of a lifetime after which the advisor is updated."""
        update_count = min(self.updates or (1 if self.needs_complete_lifetime else 10), budget_size)
        return [budget_size * (update + 1) // update_count for update in range(update_count)]

    @property
    def max_samples(self) -> int:
        """The `samples` setting, or its default for the algorithm."""
        return self.samples or (2**13 if self.algorithm == "ppo" else 2**16)

    def describe_horizon(self) -> str:
        """Return a description of the rewards that an advisor's action is credited with."""
        description = f"the rest of the {self.credit}"
        if self.algorithm == "ppo" and self.gamma < 1:
            description += f", discounted by {self.gamma:g} a step"
        if self.needs_complete_lifetime and self.baseline and self.episode_lambda < 1:
            description += f", estimated with lambda {self.episode_lambda:g} an episode"
        return description

    def build_policy_learner(self) -> PolicyGradient:
        """Return the learner that provides the advisor's policy network and its update rule."""
        settings = self.model_dump(include={"learning_rate", "ent_coef", "initial_std", "device"})
        settings |= get_network_settings(self)
        if self.algorithm == "reinforce":
            return Reinforce(**settings, n_steps=self.max_samples)
        return PPO(**settings, n_steps=self.max_samples, n_epochs=self.epochs, batch_size=256)

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        inactive = super().find_inactive_settings(spaces)
        if self.algorithm == "ppo":
            inactive |= dict.fromkeys(("baseline", "episode_lambda"), "with algorithm=ppo")
        if spaces.actions.discrete:
            inactive["initial_std"] = "with discrete actions"
        return inactive
