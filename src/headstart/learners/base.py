"""The interfaces of a learner (an algorithm's settings) and of its agent (its state on one task)."""

from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar, Protocol, Self

import numpy as np

from headstart.base.errors import InputError
from headstart.base.seeding import make_rng
from headstart.base.settings import Probability, Settings
from headstart.envs.base import Env
from headstart.priors.base import (
    Component,
    Explorer,
    InitialParameters,
    Repertoire,
    RewardTransform,
    Skills,
    UnregisteredComponent,
)
from headstart.priors.prior import Parameters, Prior
from headstart.spaces import Spaces
from headstart.step import Step


class Agent(Protocol):
    """The state of a learner on one task.

    An agent may also define `on_episode_start(step)`, which the loop calls after each environment reset,
    and `get_diagnostics()`, which returns its latest training statistics by name and changes no state.
    Greedy evaluation calls `choose` on a deep copy or, if it is defined, on `copy_for_evaluation()`.
    `repertoire` is the object that the learner's `build_repertoire` returned, so an agent may annotate it
    with that concrete class.
    """

    epsilon: float
    """The probability that the explorer makes a choice instead of the agent."""

    def choose(self, step: Step, repertoire: Any, rng: np.random.Generator) -> int:
        """Return the index of an available choice. For a continuous primitive, also write `step.control`."""

    def learn(self, step: Step, repertoire: Any, rng: np.random.Generator) -> None:
        """Update on one primitive step. The loop calls this for the explorer's steps and inside skills too.

        `step.reward` is the learning reward, after the environment's and the prior's reward transforms.
        """

    def parameters(self) -> Parameters:
        """Return the learned arrays by name, in the format of a prior's initial parameters."""


class Learner(Settings):
    """The settings of a reinforcement learning algorithm, which builds a new agent for each lifetime."""

    name: str
    """The name that selects this learner, as in learner=ppo."""
    gamma: Probability = 0.99
    """The discount factor per primitive step."""

    consumes: ClassVar[tuple[type[Component], ...]] = (Skills, Explorer, InitialParameters, RewardTransform)
    """The component classes that the learner uses. The loop runs skills, explorers and reward transforms."""
    uses_features: ClassVar[bool] = True
    """Whether the agent reads `Step.features`. If false, it reads only the state index `Step.state`."""
    has_action_values: ClassVar[bool] = False
    """Whether the learner estimates action values and implements `compute_action_values`."""
    learns_skills: ClassVar[bool] = False
    """Whether the learner trains options, starting from those of a prior."""
    supports_importance_weights: ClassVar[bool] = False
    """Whether the learner reweights an explorer's actions by `Step.explorer_rate` and `explorer_density`."""
    prior_settings: ClassVar[tuple[str, ...]] = ()
    """The fields that have no effect without a prior. Runs that differ only in them share a baseline."""

    @property
    def backend(self) -> str:
        """The key in `execution.backends.BACKENDS` of the function that runs this learner's lifetimes."""
        return "loop"

    @property
    def process_count(self) -> int:
        """The number of processes that train one lifetime.

        If it exceeds 1, the agent must define `get_shared_parameters`, `attach_shared_parameters` and
        `sync_parameters`.
        """
        return 1

    @property
    def is_tabular(self) -> bool | None:
        """Whether the agent stores a table over states, or None if that depends on the task."""
        return not self.uses_features

    @property
    def is_recurrent(self) -> bool:
        """Whether the policy has a recurrent state, which only the vectorized backend supports."""
        return False

    @property
    def has_compiled_policy(self) -> bool:
        """Whether the agent is a `PolicyAgent` with a compiled network that outputs only the policy."""
        return False

    def get_env_count(self, spaces: Spaces, prior: Prior) -> int | None:
        """Return the number of copies of the task for the vectorized backend, or None not to use it."""
        return None

    @abstractmethod
    def check(self, spaces: Spaces) -> None:
        """Raise `InputError` if the learner does not support a task with `spaces`."""

    def build_repertoire(self, spaces: Spaces, prior: Prior, rng: np.random.Generator) -> Repertoire:
        """Return the agent's primitives and skills. Override this only to create skills in the learner."""
        return prior.skills.build(spaces)

    @abstractmethod
    def build(self, spaces: Spaces, repertoire: Repertoire, prior: Prior, rng: np.random.Generator) -> Agent:
        """Return a new agent, initialized from `prior.parameters` if that is not empty."""

    def check_build(self, spaces: Spaces, prior: Prior) -> None:
        """Build and discard an agent with `prior`, so that any `InputError` is raised before training."""
        rng = make_rng("check")
        self.build(spaces, self.build_repertoire(spaces, prior, rng), prior, rng)

    def reset_prior_settings(self) -> Self:
        """Return a copy in which the fields listed in `prior_settings` have their default values."""
        return self.replace({key: type(self).model_fields[key].default for key in self.prior_settings})

    def compute_action_values(
        self, spaces: Spaces, parameters: Parameters, features: np.ndarray
    ) -> np.ndarray:
        """Return Q[row, primitive] for `features[row]` under `parameters`, in units of the task's reward."""
        raise NotImplementedError

    def can_consume(self, component_type: type[Component], spaces: Spaces) -> bool:
        """Return whether the learner uses a component of `component_type` on a task with `spaces`."""
        return issubclass(component_type, self.consumes)

    def check_components(
        self, component_types: Iterable[type[Component]], method_name: str, spaces: Spaces
    ) -> None:
        """Raise `InputError` if the learner would ignore one of the `component_types` of a method."""
        for component_type in component_types:
            if not self.can_consume(component_type, spaces):
                raise InputError(
                    f"learner={self.name} cannot use the {component_type.role} ({component_type.__name__}) "
                    f"from {method_name} on these tasks. Choose a learner that consumes it."
                )

    def check_prior(self, prior: Prior, spaces: Spaces) -> None:
        """Raise `InputError` if the learner would ignore a component of `prior`."""
        components = [component for component in prior.components.values() if not component.is_empty]
        for component in components:
            if isinstance(component, UnregisteredComponent):
                component.check(spaces)
        method_name = "the prior" if prior.method == "none" else prior.method
        self.check_components(map(type, components), method_name, spaces)

    def list_notes(self, env: Env) -> list[str]:
        """Return the caveats about these settings on `env`, which the report prints with the results."""
        return []
