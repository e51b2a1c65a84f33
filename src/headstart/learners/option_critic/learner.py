"""The settings of option-critic, and the conversion between a prior's options and its agents."""

import dataclasses
from collections.abc import Sequence
from typing import Annotated, ClassVar, cast

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import NonNegativeFloat, PositiveFloat, Probability
from headstart.buffers.transitions import TransitionBuffer
from headstart.learners.base import Learner
from headstart.learners.neural import load_parameters
from headstart.learners.option_critic.agents import NeuralOptionCriticAgent, TabularOptionCriticAgent
from headstart.networks.adam import AdamConfig
from headstart.networks.config import MlpConfig
from headstart.networks.mlp import Mlp
from headstart.priors.base import Component, InitialParameters, Repertoire, RewardTransform, Skills
from headstart.priors.prior import Parameters, Prior
from headstart.priors.skills.option_networks import (
    MlpOptionActionSet,
    NetworkOptions,
    compute_feature_scaling,
)
from headstart.priors.skills.options import (
    OptionCount,
    Options,
    OptionSkills,
    TabularOptionActionSet,
    TabularOptions,
    find_rows,
)
from headstart.spaces import Spaces
from headstart.step import Step

_ADAM_EPSILON = 1e-8
_MAX_GRAD_NORM = 10.0
_INITIAL_TERMINATION_PROBABILITY = 0.5
_NEURAL_KEYS = ("net_arch", "learning_rate", "n_steps", "reward_scale")
_TABULAR_KEYS = (
    "critic_learning_rate",
    "policy_learning_rate",
    "termination_learning_rate",
    "baseline",
    "min_initial_probability",
    "initial_value",
)


class OptionCriticConfig(MlpConfig):
    """The settings that learner=option_critic and method=option_critic have in common."""

    count: OptionCount = 4
    """The number of options, unless a prior provides them."""
    tabular: bool | None = None
    """Whether to use tables instead of networks. Null means tables if the state space is discrete."""
    epsilon: Probability = 0.05
    """The probability of selecting a uniformly random option."""
    termination_regularizer: NonNegativeFloat = 0.01
    """Xi, in units of reward: an option learns to terminate only where another is better by this margin."""
    ent_coef: NonNegativeFloat = 0.01
    """The coefficient of the entropy of each option's policy, in units of reward."""
    critic_learning_rate: Annotated[float, Field(gt=0, le=1)] = 0.5
    """With tables: the learning rate of the action values."""
    policy_learning_rate: NonNegativeFloat = 0.25
    """With tables: the learning rate of the policy logits."""
    termination_learning_rate: NonNegativeFloat = 0.25
    """With tables: the learning rate of the termination logits."""
    baseline: bool = True
    """With tables: whether the baseline of the policy gradient is Q(s, o). If false, it is initial_value."""
    min_initial_probability: Annotated[float, Field(gt=0, lt=0.5)] = 0.03
    """With tables: the lower clip of a prior's probabilities, since deterministic ones have no gradient."""
    initial_value: float = 0.0
    """With tables: the initial action value."""
    learning_rate: PositiveFloat = 1e-3
    """With networks: the learning rate of Adam."""
    n_steps: Annotated[int, Field(ge=1, le=2**16)] = 128
    """With networks: the maximum number of primitive steps between updates."""
    reward_scale: PositiveFloat = 0.1
    """With networks: the factor by which rewards are multiplied for learning."""


class OptionCritic(OptionCriticConfig, Learner):
    """Option-critic (Bacon et al. 2017), which learns options and the policy over them together.

    The policy over options never selects a primitive action.
    """

    name: str = "option_critic"

    learns_skills: ClassVar[bool] = True
    consumes: ClassVar = (OptionSkills, InitialParameters, RewardTransform)

    @property
    def is_tabular(self) -> bool | None:
        return self.tabular

    def uses_tables(self, spaces: Spaces) -> bool:
        """Return whether the agent on a task with `spaces` is the tabular one."""
        return bool(spaces.states) if self.tabular is None else self.tabular

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        """Return the keys that have no effect with `spaces`, each with the condition that disables it."""
        if self.uses_tables(spaces):
            return dict.fromkeys(_NEURAL_KEYS, "with tables (tabular=true)")
        return dict.fromkeys(_TABULAR_KEYS, "with networks (tabular=false)")

    def check(self, spaces: Spaces) -> None:
        if not spaces.actions.discrete:
            raise InputError(
                f"option_critic needs discrete actions, and this environment has {spaces.actions}. "
                "Use method=options with another learner."
            )
        if self.tabular and not spaces.states:
            raise InputError(
                "option_critic with tabular=true needs a discrete state space, which this environment does "
                "not have. Omit tabular."
            )

    def can_consume(self, component_type: type[Component], spaces: Spaces) -> bool:
        if issubclass(component_type, Skills) and not self.uses_tables(spaces):
            return issubclass(component_type, NetworkOptions)  # the actor is the options' network
        return super().can_consume(component_type, spaces)

    def build_repertoire(
        self, spaces: Spaces, prior: Prior, rng: np.random.Generator
    ) -> TabularOptionActionSet:
        skills = self._get_initial_skills(spaces, prior, rng)
        if prior.explorer is None and isinstance(skills, Options):
            if self.uses_tables(spaces):
                return cast(TabularOptionActionSet, skills.build(spaces))
            if isinstance(skills, NetworkOptions) and skills.head == "softmax" and len(skills.weights) == 1:
                return skills.build_networks(spaces)
        raise InputError(
            f"option_critic cannot adapt the prior of {prior.method}: with tables it accepts any options, "
            "and with networks only those that option_critic trained. Choose another learner."
        )

    def build(
        self, spaces: Spaces, repertoire: Repertoire, prior: Prior, rng: np.random.Generator
    ) -> NeuralOptionCriticAgent | TabularOptionCriticAgent:
        if isinstance(repertoire, MlpOptionActionSet):
            return self._build_neural_agent(spaces, repertoire, prior.parameters, rng)
        assert isinstance(repertoire, TabularOptionActionSet) and spaces.state_features is not None
        return self._build_tabular_agent(spaces.state_features, repertoire, prior.parameters)

    def build_adapted_options(self, spaces: Spaces, prior: Prior, parameters: Parameters) -> Options:
        """Return the options of an agent that was initialized from `prior` and ended with `parameters`."""
        if self.uses_tables(spaces):
            policies, termination_probabilities = _compute_probabilities(parameters)
            options = TabularOptions(
                features=parameters["features"],
                policies=policies,
                termination_probabilities=termination_probabilities,
            )
            return (
                options.with_fallback(prior.skills) if isinstance(prior.skills, TabularOptions) else options
            )
        rng = np.random.default_rng(0)  # every weight that it initializes is overwritten
        initial_options = self._get_initial_skills(spaces, prior, rng)
        assert isinstance(initial_options, NetworkOptions)
        actor = self._build_mlp(initial_options.layer_sizes, 0.0, rng)
        actor_parameters = {name: array for name, array in parameters.items() if "actor" in name}
        load_parameters(actor_parameters, {"actor": actor}, skill_count=0)
        return initial_options.replace({"weights": actor.values[None]})

    def _get_initial_skills(self, spaces: Spaces, prior: Prior, rng: np.random.Generator) -> Skills:
        """Return the skills of `prior`, or `count` untrained options if it has none."""
        if prior.skill_names:
            return prior.skills
        action_count = spaces.actions.primitive_count
        if spaces.state_features is not None and self.uses_tables(spaces):
            shape = (spaces.states, self.count)
            return TabularOptions(
                features=spaces.state_features,
                policies=np.full((*shape, action_count), 1 / action_count),
                termination_probabilities=np.full(shape, _INITIAL_TERMINATION_PROBABILITY),
            )
        layer_sizes = (spaces.low.size, *self.net_arch, self.count * (action_count + 1))
        return NetworkOptions(
            head="softmax",
            option_count=self.count,
            layer_sizes=layer_sizes,
            weights=self._build_mlp(layer_sizes, 0.01, rng).values[None],
            scaling=compute_feature_scaling(spaces),
        )

    def _build_mlp(self, layer_sizes: Sequence[int], output_gain: float, rng: np.random.Generator) -> Mlp:
        adam_config = AdamConfig(self.learning_rate, _ADAM_EPSILON, _MAX_GRAD_NORM)
        return Mlp.create_orthogonal(layer_sizes, True, output_gain, adam_config, rng)

    def _get_common_fields(self) -> dict[str, float]:
        """Return the fields of `OptionCriticAgent`."""
        return {
            "gamma": self.gamma,
            "option_epsilon": self.epsilon,
            "termination_regularizer": self.termination_regularizer,
            "ent_coef": self.ent_coef,
            "epsilon": 0.0,
        }

    def _build_neural_agent(
        self, spaces: Spaces, options: MlpOptionActionSet, parameters: Parameters, rng: np.random.Generator
    ) -> NeuralOptionCriticAgent:
        layer_sizes = options.layer_sizes.tolist()
        actor = dataclasses.replace(self._build_mlp(layer_sizes, 0.0, rng), values=options.weights[0])
        critic = self._build_mlp([*layer_sizes[:-1], len(options.heads)], 1.0, rng)
        step = Step.create_empty(spaces)
        mask_size = options.primitive_count * spaces.has_action_mask
        agent = NeuralOptionCriticAgent(
            **self._get_common_fields(),
            actor=actor,
            critic=critic,
            rollout=TransitionBuffer.create(
                self.n_steps + 1, step.features, step.control, mask_size, reward_dtype=float
            ),
            option_actions=np.zeros((self.n_steps, 2), np.int64),
            reward_scale=self.reward_scale,
        )
        load_parameters(parameters, agent.get_named_modules(), skill_count=0)
        return agent

    def _build_tabular_agent(
        self, state_features: np.ndarray, options: TabularOptionActionSet, parameters: Parameters
    ) -> TabularOptionCriticAgent:
        """Return the agent, and extend `options` to all states, untrained outside their initiation sets."""
        from scipy.special import logit

        min_probability = self.min_initial_probability
        beta = np.where(
            options.initiation_mask, options.termination_probabilities, _INITIAL_TERMINATION_PROBABILITY
        )
        agent = TabularOptionCriticAgent(
            **self._get_common_fields(),
            features=state_features,
            policy_logits=np.log(options.policies.clip(min_probability)),
            termination_logits=logit(beta.clip(min_probability, 1 - min_probability)),
            action_values=np.full(options.policies.shape, self.initial_value),
            values=np.zeros(beta.shape),
            logit_gradient=np.zeros(options.primitive_count),
            critic_learning_rate=self.critic_learning_rate,
            policy_learning_rate=self.policy_learning_rate,
            termination_learning_rate=self.termination_learning_rate,
            uses_baseline=self.baseline,
            initial_value=self.initial_value,
        )
        _copy_matching_rows(parameters, agent.parameters())
        options.policies[:], options.termination_probabilities[:] = _compute_probabilities(agent.parameters())
        options.initiation_mask[:] = True
        agent.values[:] = (options.policies * agent.action_values).sum(axis=2)
        return agent


def _compute_probabilities(parameters: Parameters) -> tuple[np.ndarray, np.ndarray]:
    """Return mu[state, option, action] and beta[state, option] from a tabular agent's logits."""
    from scipy.special import expit, softmax

    return softmax(parameters["actor.logits"], axis=2), expit(parameters["actor.stop_logits"])


def _copy_matching_rows(source: Parameters, destination: Parameters) -> None:
    """Copy each table's rows from `source` to `destination`, for the states whose features both contain."""
    if not source:
        return
    row_count = len(source.get("features", ()))
    is_compatible = row_count > 0 and all(
        name in destination and table.shape == (row_count, *destination[name].shape[1:])
        for name, table in source.items()
    )
    if not is_compatible:
        raise InputError(
            "The prior's initial parameters are not option_critic's tables for these options. "
            "Use the learner that the prior was trained with."
        )
    source_rows = find_rows(source["features"], destination["features"])
    is_matched = source_rows >= 0
    for name in source.keys() - {"features"}:
        destination[name][is_matched] = source[name][source_rows[is_matched]]
