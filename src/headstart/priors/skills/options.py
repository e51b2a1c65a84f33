"""Options: closed-loop skills with a policy mu, a termination probability beta and an initiation set."""

from dataclasses import field
from typing import Annotated, ClassVar, Self

import numpy as np
import pydantic

from headstart.base.errors import InputError
from headstart.base.settings import Probability
from headstart.jit import inline_method, kernel, part
from headstart.priors.base import Maskable, Skills
from headstart.spaces import Actions, Spaces
from headstart.step import Step

MAX_OPTION_COUNT = 256
OptionCount = Annotated[int, pydantic.Field(ge=1, le=MAX_OPTION_COUNT)]
_NO_SHARED_STATES_MESSAGE = (
    "The options are tables over discrete states, and this task has none of those states. "
    "Regenerate them with method.tabular=false, which generalizes over features."
)


@kernel
def sample_categorical(probabilities: np.ndarray, uniform_sample: float) -> int:
    """Return the index that `uniform_sample` selects. Rounding errors never select one of probability 0."""
    selected_index = 0
    for index in range(len(probabilities)):
        if uniform_sample >= 0 and probabilities[index] > 0:
            selected_index = index
            uniform_sample -= probabilities[index]
    return selected_index


@part
class TabularOptionActionSet(Maskable):
    """The primitives and options of a task, with a row per state. Outside an initiation set, beta is 1.

    Under an action mask, mu is renormalized over the legal actions. Where it gives them no probability, the
    option terminates and cannot start.
    """

    policies: np.ndarray  # [row, option, action]: mu
    termination_probabilities: np.ndarray  # [row, option]: beta
    initiation_mask: np.ndarray  # [row, option]: whether the option can start
    termination_increment: float  # added to beta for each step that the option has run
    primitive_count: int
    choices: int
    stops_when_stuck: bool = field(default=False, kw_only=True)
    legal_policy: np.ndarray = field(default_factory=lambda: np.zeros(0), kw_only=True)  # [action]: scratch

    @classmethod
    def from_tables(
        cls,
        policies: np.ndarray,
        termination_probabilities: np.ndarray,
        initiation_mask: np.ndarray,
        termination_increment: float,
    ) -> TabularOptionActionSet:
        """Return the action set for discrete actions, whose sizes follow from the shape of `policies`."""
        _, option_count, action_count = policies.shape
        return cls(
            policies,
            termination_probabilities,
            initiation_mask,
            termination_increment,
            primitive_count=action_count,
            choices=action_count + option_count,
        )

    def bind_action_mask(self, action_mask: np.ndarray) -> None:
        super().bind_action_mask(action_mask)
        self.legal_policy = np.zeros(len(action_mask))

    def write_legal_policy(self, policy: np.ndarray, action_mask: np.ndarray) -> bool:
        """Renormalize `policy` over `action_mask` into `legal_policy`. Return false if that is all 0."""
        total = 0.0
        for action in range(len(action_mask)):
            total += policy[action] * action_mask[action]
        for action in range(len(action_mask)):
            self.legal_policy[action] = policy[action] / total if total > 0 and action_mask[action] else 0.0
        return total > 0

    @inline_method
    def restrict_policy(self, policy: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
        """Return `policy` over the legal actions. With a mask, the next call overwrites the result."""
        if len(action_mask) == 0:
            return policy
        self.write_legal_policy(policy, action_mask)
        return self.legal_policy

    @inline_method
    def is_blocked(self, row: int, option: int) -> bool:
        """Return whether the action mask forbids every action that `option` can take in `row`."""
        if len(self.action_mask) == 0:
            return False
        return not self.write_legal_policy(self.policies[row, option], self.action_mask)

    def compute_legal_mean(self, policy: np.ndarray, action_values: np.ndarray) -> float:
        """Return the mean of `action_values` under `policy`, restricted to `previous_action_mask`."""
        self.write_legal_policy(policy, self.previous_action_mask)
        mean = 0.0
        for action in range(len(policy)):
            mean += self.legal_policy[action] * action_values[action]
        return mean

    def get_row(self, state: int, features: np.ndarray) -> int:
        """Return the row of the tables that describes the state."""
        return state

    @inline_method
    def is_available(self, choice: int, state: int, features: np.ndarray) -> bool:
        if choice < self.primitive_count:
            return self.is_allowed(choice)
        row = self.get_row(state, features)
        option = choice - self.primitive_count
        return self.initiation_mask[row, option] and not self.is_blocked(row, option)

    @inline_method
    def write_action(self, step: Step, rng: np.random.Generator) -> None:
        if step.choice < self.primitive_count:
            step.action = step.choice
        else:
            row = self.get_row(step.state, step.features)
            policy = self.policies[row, step.choice - self.primitive_count]
            step.action = sample_categorical(self.restrict_policy(policy, self.action_mask), rng.random())
        if len(self.action_mask):
            self.record_action(step)

    @inline_method
    def should_terminate(self, step: Step, rng: np.random.Generator) -> bool:
        if step.choice < self.primitive_count:
            return True
        beta = self.get_termination_probability(step.choice - self.primitive_count, step)
        return rng.random() < beta + self.termination_increment * step.elapsed

    @inline_method
    def get_termination_probability(self, option: int, step: Step) -> float:
        """Return the beta of `option` in the state that `step` reached."""
        if self.stops_when_stuck and step.is_stuck:
            return 1.0
        row = self.get_row(step.next_state, step.next_features)
        return 1.0 if self.is_blocked(row, option) else self.termination_probabilities[row, option]

    @inline_method
    def get_action_probability(self, row: int, option: int, action: int) -> float:
        """Return mu(action) under `option`, in the state `row` in which the latest step started."""
        return self.restrict_policy(self.policies[row, option], self.previous_action_mask)[action]

    def compute_importance_weight(self, option: int, step: Step) -> float:
        """Return the probability of `step.action` under `option`, over that under the running option.

        A primitive choice was not sampled from a known distribution, so its weight is 1 for an option that
        takes it with probability 1, and 0 for any other.
        """
        row = self.get_row(step.state, step.features)
        running_option = step.choice - self.primitive_count
        probability = (
            self.get_action_probability(row, option, step.action) * self.initiation_mask[row, option]
        )
        if probability == 1:
            return 1.0
        if running_option < 0:
            return 0.0
        return probability / self.get_action_probability(row, running_option, step.action)


class OptionSkills(Skills):
    """The base class of closed-loop skills."""


class Options(OptionSkills):
    """The base class of options that identify a state by its features, since indices differ between tasks."""

    termination_increment: Probability = 0.0
    """The amount added to an option's termination probability for each step that it has run."""

    uses_features: ClassVar[bool] = True

    def check_dimensions(self, spaces: Spaces, feature_count: int, policy_size: int) -> None:
        """Raise `InputError` unless the options' `feature_count` and `policy_size` match `spaces`."""
        if feature_count != spaces.low.size:
            raise InputError(
                f"The options read {feature_count} features of a state, but this task's states have "
                f"{spaces.low.size}. Use them on tasks whose features mean the same."
            )
        if policy_size != get_policy_size(spaces.actions):
            raise InputError(f"The options do not fit the {spaces.actions}. Regenerate the prior.")


def list_option_names(option_count: int) -> list[str]:
    """Return the names `option 1`, `option 2` and so on."""
    return [f"option {index + 1}" for index in range(option_count)]


def get_policy_size(actions: Actions) -> int:
    """Return the length of a policy in one state: the number of actions, or twice the action dimension."""
    return len(actions.names) or 2 * len(actions.low)


def find_rows(table: np.ndarray, features: np.ndarray) -> np.ndarray:
    """Return, for each row of `features`, the index of the equal row of `table`, or -1."""
    stacked = np.vstack([table, features]).astype(np.float32) + np.float32(0)  # the sum turns -0 into 0
    _, row_ids = np.unique(stacked.view(f"V{stacked[0].nbytes}").ravel(), return_inverse=True)
    index_by_id = np.full(len(stacked), -1)
    index_by_id[row_ids[: len(table)]] = np.arange(len(table))
    return index_by_id[row_ids[len(table) :]]


class TabularOptions(Options):
    """Options defined on a finite set of states. In any other state they terminate, and cannot start."""

    kind: ClassVar[str] = "table_options"
    features: np.ndarray
    """The features of each state, with shape [state, feature]."""
    policies: np.ndarray
    """The action probabilities, with shape [state, option, action]. They are 0 outside the initiation set."""
    termination_probabilities: np.ndarray
    """The termination probabilities, with shape [state, option]."""

    @pydantic.model_validator(mode="after")
    def _validate_tables(self) -> Self:
        policies = self.policies
        beta = self.termination_probabilities
        dimensions = (self.features.ndim, policies.ndim, beta.ndim)
        if dimensions != (2, 3, 2) or policies.shape[:2] != (len(self.features), beta.shape[1]):
            raise ValueError("the shapes of features, policies and termination_probabilities disagree")
        totals = policies.sum(axis=2)
        values = np.r_[policies.ravel(), beta.ravel()]
        if not (((values >= 0) & (values <= 1)).all() and (np.isclose(totals, 1) | (totals == 0)).all()):
            raise ValueError("policies and termination_probabilities must contain probabilities")
        return self

    def get_names(self, actions: Actions) -> list[str]:
        """Return a numbered name for each option."""
        return list_option_names(self.policies.shape[1])

    def check(self, spaces: Spaces) -> None:
        """Raise `InputError` unless the task has at least one of the options' states."""
        if spaces.state_features is None or (find_rows(self.features, spaces.state_features) < 0).all():
            raise InputError(_NO_SHARED_STATES_MESSAGE)

    def with_fallback(self, fallback: TabularOptions) -> TabularOptions:
        """Return a copy that also has the rows of `fallback` for the states that these options lack."""
        is_missing = find_rows(self.features, fallback.features) < 0
        return self.replace(
            {
                name: np.r_[getattr(self, name), getattr(fallback, name)[is_missing]]
                for name in ("features", "policies", "termination_probabilities")
            }
        )

    def build(self, spaces: Spaces) -> TabularOptionActionSet:
        """Return the action set, with the tables reordered by the task's state indices."""
        self.check_dimensions(spaces, self.features.shape[1], self.policies.shape[2])
        if spaces.state_features is None:
            raise InputError(_NO_SHARED_STATES_MESSAGE)
        rows = find_rows(self.features, spaces.state_features)
        policies = self.policies[rows].astype(float) * (rows >= 0)[:, None, None]
        initiation_mask = policies.any(axis=2)
        beta = np.where(initiation_mask, self.termination_probabilities[rows].astype(float), 1)
        return TabularOptionActionSet.from_tables(policies, beta, initiation_mask, self.termination_increment)


class EdgeOptions(OptionSkills):
    """Four options that each move in one direction to the edge of an open grid (Garcia 2020, Figure 3.1)."""

    kind: ClassVar[str] = "to_the_edge"

    def get_names(self, actions: Actions) -> list[str]:
        """Return a name for each direction."""
        return [f"{name} to the edge" for name in actions.names]

    def build(self, spaces: Spaces) -> TabularOptionActionSet:
        """Return the action set, or raise `InputError` unless the task is a grid without walls."""
        is_grid = spaces.actions.names == ("r", "d", "l", "u")
        positions = spaces.state_features
        if positions is None or not is_grid or spaces.states != np.prod(spaces.high + 1):
            raise InputError("Skills that go to the edge need an open grid. Use env=gridworld env.walls=0.")
        is_at_edge = np.hstack([positions == spaces.high, positions == spaces.low])
        policies = np.eye(4) * ~is_at_edge[..., None]
        return TabularOptionActionSet.from_tables(policies, is_at_edge.astype(float), ~is_at_edge, 0.0)
