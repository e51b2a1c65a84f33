"""The settings of PPO, REINFORCE and A3C, which build the same agent with different update settings."""

import math
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
import pydantic
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import NonNegativeFloat, PositiveFloat, PositiveInt, Probability
from headstart.buffers.transitions import DecisionAccumulator, TransitionBuffer
from headstart.learners.neural import NeuralLearner, load_parameters
from headstart.learners.on_policy.policy_agent import PolicyAgent, UpdateConfig
from headstart.learners.on_policy.shared_agent import SharedActorCriticAgent
from headstart.learners.schedules import Schedule, ScheduleConfig
from headstart.learners.vectorized.settings import VectorizableLearner
from headstart.networks.adam import AdamParameters
from headstart.networks.base import Parameterized
from headstart.networks.config import Width
from headstart.networks.normalization import RunningNormalizer, Scaling
from headstart.priors.base import Repertoire
from headstart.priors.exploration.explorers import PolicyBiasExplorer
from headstart.priors.prior import Prior
from headstart.spaces import Spaces


class PolicyGradient(NeuralLearner):
    """An on-policy learner with a stochastic policy and a state-value function."""

    reward_scale: PositiveFloat | None = None
    """The factor by which rewards are multiplied for learning. Null divides by the running RMS of returns."""
    share_features_extractor: bool = False
    """Whether the value is an additional output of the policy network. On images this halves the cost."""
    critic_learning_rate_scale: PositiveFloat = 1.0
    """With share_features_extractor=false: the value network's learning rate divided by learning_rate."""
    vf_coef: PositiveFloat = 0.5
    """With share_features_extractor=true: the coefficient of the value's mean squared error."""
    ent_coef: NonNegativeFloat = 0.0
    """The coefficient of the policy's entropy in the objective."""
    initial_std: PositiveFloat = 1.0
    """The initial standard deviation of a continuous action, with the action's bounds scaled to -1 and 1."""
    epsilon: Probability = 0.1
    """The probability that the prior's explorer makes a choice. Without one, the policy makes them all."""

    prior_settings: ClassVar = ("epsilon",)
    supports_importance_weights: ClassVar = True

    @property
    def has_compiled_policy(self) -> bool:
        return self.is_compiled and not self.share_features_extractor

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        inactive = super().find_inactive_settings(spaces)
        if spaces.actions.discrete:
            inactive["initial_std"] = "with discrete actions"
        if self.share_features_extractor:
            inactive["critic_learning_rate_scale"] = "with share_features_extractor=true"
        else:
            inactive["vf_coef"] = "with share_features_extractor=false"
        return inactive

    @abstractmethod
    def get_update_config(self) -> UpdateConfig:
        """Return the schedule and the objective of this algorithm's updates."""

    def apply_explorer(self, policy: Parameterized, output_count: int, prior: Prior) -> float:
        """Return the agent's epsilon. A `PolicyBiasExplorer` sets the logits of `policy` instead."""
        explorer = prior.explorer
        ends_with_biases = list(policy.get_parameter_shapes().values())[-1] == (output_count,)
        if isinstance(explorer, PolicyBiasExplorer) and ends_with_biases:
            flat_parameters = policy.get_flat_parameters().copy()
            flat_parameters[-len(explorer.probabilities) :] = np.log(explorer.probabilities)
            policy.set_flat_parameters(flat_parameters)
            return 0.0
        return 0.0 if explorer is None else self.epsilon

    def build_return_normalizer(self) -> RunningNormalizer:
        """Return the normalizer whose RMS divides rewards. It stays at 1 if `reward_scale` is set."""
        scaling: Scaling = "none" if self.reward_scale else "running"
        return RunningNormalizer.from_bounds(-np.ones(1), np.ones(1), scaling)

    def build(
        self, spaces: Spaces, repertoire: Repertoire, prior: Prior, rng: np.random.Generator
    ) -> PolicyAgent:
        action_dim = len(spaces.actions.low)
        skill_count = repertoire.choices - repertoire.primitive_count
        output_count = int(self.share_features_extractor) + action_dim + repertoire.choices
        policy = self.build_network(spaces, output_count, rng, output_gain=0.01)
        epsilon = self.apply_explorer(policy, output_count, prior)
        update_config = self.get_update_config()
        decision = DecisionAccumulator.from_spaces(spaces, skill_count, self.gamma)
        log_std = np.full(action_dim, math.log(self.initial_std))
        agent_fields: dict[str, Any] = {
            "policy": policy,
            "log_std": AdamParameters.from_values(log_std, self.build_adam_config()),
            "normalizer": self.build_normalizer(spaces),
            "return_normalizer": self.build_return_normalizer(),
            "decision": decision,
            "rollout": TransitionBuffer.from_decision(decision, update_config.n_steps, "n_steps"),
            "episode_starts": np.zeros(update_config.n_steps, bool),
            "explorer_mixtures": np.zeros((update_config.n_steps, 2), np.float32),
            "unnormalized_probabilities": np.zeros(repertoire.choices, np.float32),
            "update_config": update_config,
            "reward_scale": self.reward_scale or 1.0,
            "ent_coef": self.ent_coef,
            "epsilon": epsilon,
            "episode_count": 0,
        }
        agent: PolicyAgent
        if self.share_features_extractor:
            agent_fields["value"] = AdamParameters.from_values(np.zeros(0), self.build_adam_config())
            agent = SharedActorCriticAgent(**agent_fields, vf_coef=self.vf_coef)
        else:
            value = self.build_network(spaces, 1, rng, learning_rate_scale=self.critic_learning_rate_scale)
            agent = PolicyAgent(**agent_fields, value=value)
        load_parameters(prior.parameters, agent.get_named_modules(), skill_count)
        return agent


class PPO(PolicyGradient, VectorizableLearner, ScheduleConfig):
    """Proximal policy optimization with the clipped objective (Schulman et al. 2017)."""

    name: str = "ppo"
    adam_epsilon: Annotated[float, Field(ge=1e-12)] = 1e-5
    max_grad_norm: PositiveFloat | None = 0.5
    n_steps: PositiveInt = 512
    """The number of decisions in each rollout, which n_envs multiplies. A skill counts as one decision."""
    n_epochs: PositiveInt = 4
    """The number of passes over each rollout."""
    batch_size: PositiveInt = 128
    """The number of decisions in each gradient step."""
    gae_lambda: Probability = 0.95
    """The lambda of generalized advantage estimation: 0 is the one-step error, and 1 is Monte Carlo."""
    clip_range: PositiveFloat = 0.2
    """The distance from 1 at which the objective clips the ratio of new to old probabilities."""
    clip_range_schedule: Schedule = "constant"
    """With linear, clip_range decays to 0 over the budget. clip_range=lin_0.2 sets both keys."""
    recurrent: Literal["gru", "lstm"] | None = None
    """The type of a recurrent layer before the outputs of the policy and of the value: gru or lstm."""
    recurrent_size: Width = 64
    """The width of the recurrent layer."""
    sequence_length: PositiveInt = 16
    """The number of decisions through which the recurrent layer's gradient flows."""
    reset_recurrent_state: bool = True
    """Whether each episode starts from a recurrent state of zero. If false, it lasts for the lifetime."""

    vector_agent: ClassVar = "headstart.learners.vectorized.ppo:VectorPpoAgent"

    @pydantic.model_validator(mode="after")
    def _check_sequence_length(self) -> Self:
        if self.recurrent and (self.n_steps % self.sequence_length or self.batch_size % self.sequence_length):
            raise ValueError(
                f"sequence_length={self.sequence_length} must divide n_steps={self.n_steps} and "
                f"batch_size={self.batch_size}"
            )
        return self

    @property
    def is_recurrent(self) -> bool:
        return self.recurrent is not None

    @property
    def needs_vector_agent(self) -> bool:
        return self.is_recurrent or super().needs_vector_agent

    @property
    def has_compiled_policy(self) -> bool:
        return super().has_compiled_policy and not self.recurrent

    def build(
        self, spaces: Spaces, repertoire: Repertoire, prior: Prior, rng: np.random.Generator
    ) -> PolicyAgent:
        if self.recurrent:
            raise InputError(
                f"learner.recurrent={self.recurrent} needs the vectorized backend, but the method or the "
                "protocol runs the learner in the single-environment loop. Remove learner.recurrent."
            )
        return super().build(spaces, repertoire, prior, rng)

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        inactive = super().find_inactive_settings(spaces)
        if not self.recurrent:
            recurrent_keys = ("recurrent_size", "sequence_length", "reset_recurrent_state")
            inactive |= dict.fromkeys(recurrent_keys, "without a recurrent layer")
        if self.n_epochs == 1 and self.batch_size >= self.n_steps * (self.n_envs or 1):
            condition = "with one gradient step per rollout (n_epochs=1 and batch_size >= n_steps)"
            inactive |= dict.fromkeys(("clip_range", "clip_range_schedule"), condition)
        return inactive

    def get_update_config(self) -> UpdateConfig:
        rollout_size = self.n_steps * (self.n_envs or 1)  # also for a method that steps one environment
        return UpdateConfig(
            n_steps=rollout_size,
            episode_count=0,
            n_epochs=self.n_epochs,
            batch_size=min(self.batch_size, rollout_size),
            gae_lambda=self.gae_lambda,
            clip_range=self.clip_range,
            normalize_advantage=True,
            decays_learning_rate=self.learning_rate_schedule == "linear",
            decays_clip_range=self.clip_range_schedule == "linear",
        )


class Reinforce(PolicyGradient):
    """REINFORCE (Williams 1992), with a learned state value as its baseline."""

    name: str = "reinforce"
    learning_rate: PositiveFloat = 3e-3
    episodes: PositiveInt = 1
    """The number of episodes between updates."""
    n_steps: PositiveInt = 5000
    """The maximum number of decisions between updates. A longer episode bootstraps from the baseline."""

    def get_update_config(self) -> UpdateConfig:
        return _build_single_step_config(self.n_steps, self.episodes)


class A3C(PolicyGradient):
    """Asynchronous advantage actor-critic (Mnih et al. 2016), whose worker processes train one network."""

    name: str = "a3c"
    share_features_extractor: bool = True
    vf_coef: PositiveFloat = 0.25
    ent_coef: NonNegativeFloat = 0.01
    adam_epsilon: Annotated[float, Field(ge=1e-12)] = 1e-5
    max_grad_norm: PositiveFloat | None = 0.5
    workers: Annotated[int, Field(ge=1, le=256)] = 2
    """The number of processes, each with a copy of the task. With more than 1, runs are not reproducible."""
    n_steps: PositiveInt = 20
    """The number of decisions between the updates of each worker."""

    @pydantic.model_validator(mode="after")
    def _check_shared_network(self) -> Self:
        if not self.share_features_extractor:
            raise ValueError("a3c's workers share one network, so share_features_extractor must be true")
        return self

    @property
    def process_count(self) -> int:
        return self.workers

    def get_update_config(self) -> UpdateConfig:
        return _build_single_step_config(self.n_steps, episode_count=0)


def _build_single_step_config(n_steps: int, episode_count: int) -> UpdateConfig:
    """Return the config for one unclipped gradient step per rollout, on n-step advantages."""
    return UpdateConfig(
        n_steps=n_steps,
        episode_count=episode_count,
        n_epochs=1,
        batch_size=n_steps,
        gae_lambda=1.0,
        clip_range=math.inf,
        normalize_advantage=False,
    )
