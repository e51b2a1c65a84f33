"""Tabular Q-learning over primitives and skills."""

from typing import Annotated, Any, ClassVar, Literal, Protocol

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import Probability
from headstart.envs.base import Env
from headstart.jit import inline_method, part
from headstart.learners.base import Learner
from headstart.learners.tabular.backups import MacroBackups, MacroRule, apply_td_update
from headstart.learners.tabular.option_backups import OptionBackups, OptionRule
from headstart.priors.base import Repertoire
from headstart.priors.prior import Parameters, Prior
from headstart.priors.skills.macros import MacroActionSet
from headstart.priors.skills.options import TabularOptionActionSet, find_rows
from headstart.spaces import Spaces
from headstart.step import Step

MAX_TABLE_SIZE = 2**29  # entries, which take 4 GiB


class SkillBackups[R: Repertoire](Protocol):
    """The update rule for the action values of one type of skill."""

    gamma: float
    step_size: float

    def update_values(self, values: np.ndarray, step: Step, repertoire: R, next_value: float, /) -> None:
        """Update the skills' columns of `values` after `step`. `next_value` is max_c Q(s', c)."""


@part
class TabularQAgent:
    """An epsilon-greedy agent with a table of action values."""

    values: np.ndarray  # Q[state, choice]; -inf where an option cannot start
    backups: SkillBackups[Any]  # matches the class of the repertoire
    greedy_choice_count: int  # the greedy policy maximizes over this many leading columns
    epsilon: float

    @inline_method
    def compute_next_value(self, step: Step, repertoire: Repertoire) -> float:
        """Return max_c Q(s', c) over the greedy policy's choices."""
        row = np.uint64(step.next_state)
        max_value = self.values[row, 0]
        for choice in range(1, self.greedy_choice_count):
            max_value = max(max_value, self.values[row, np.uint64(choice)])
        return max_value

    @inline_method
    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        """Return argmax_c Q(s, c), with ties broken uniformly at random."""
        row = np.uint64(step.state)  # an unsigned index skips Numba's check for negative indices
        max_value = self.values[row, 0]
        greedy_choice = 0
        tie_count = 1
        for choice in range(1, self.greedy_choice_count):  # branchless, to avoid mispredictions
            value = self.values[row, np.uint64(choice)]
            greedy_choice += int(value >= max_value) * (choice - greedy_choice)
            tie_count = tie_count * int(value <= max_value) + int(value >= max_value)
            max_value = max(max_value, value)
        if tie_count > 1:  # greedy_choice is the last maximizer; scan back over a random number of them
            skip_count = int(rng.random() * tie_count)
            while skip_count > 0:
                greedy_choice -= 1
                skip_count -= int(self.values[step.state, greedy_choice] == max_value)
        return greedy_choice

    @inline_method
    def learn(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> None:
        """Update the skills' values, then apply Q(s, a) += step_size (r + gamma max Q(s', .) - Q(s, a))."""
        next_value = 0.0 if step.terminated else self.compute_next_value(step, repertoire)
        if repertoire.choices > repertoire.primitive_count:
            self.backups.update_values(self.values, step, repertoire, next_value)
        target = step.reward + self.backups.gamma * next_value
        apply_td_update(self.values, step.state, step.action, target, self.backups.step_size)

    def parameters(self) -> Parameters:
        return {"values": self.values}


@part
class MaskedTabularQAgent(TabularQAgent):
    """A `TabularQAgent` that maximizes over the choices that the task's action mask leaves available."""

    def compute_next_value(self, step: Step, repertoire: Repertoire) -> float:
        max_value = -np.inf
        for choice in range(self.greedy_choice_count):
            value = self.values[step.next_state, choice]
            if value > max_value and repertoire.is_available(choice, step.next_state, step.next_features):
                max_value = value
        return max_value

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        max_value = -np.inf
        greedy_choice = 0
        tie_count = 0
        for choice in range(self.greedy_choice_count):
            value = self.values[step.state, choice]
            if value >= max_value and repertoire.is_available(choice, step.state, step.features):
                tie_count = tie_count + 1 if value == max_value else 1
                max_value = value
                if tie_count == 1 or rng.random() * tie_count < 1:  # reservoir sampling
                    greedy_choice = choice
        return greedy_choice


class QLearning(Learner):
    """Tabular Q-learning, with SMDP and intra-option updates for skills."""

    name: str = "q_learning"
    step_size: Annotated[float, Field(gt=0, le=1)] = 0.5
    """The fraction of the temporal-difference error that each update adds to an action value."""
    epsilon: Probability = 0.1
    """The probability that the explorer makes a choice instead of the greedy policy."""
    initial_value: float = 0.0
    """The initial action value. With rewards of -1 per step, 0 is optimistic, which slows added skills."""
    macro_updates: MacroRule | Literal["auto"] = "auto"
    """The macros that a step updates: executed, windows, suffixes or matches. auto picks an unbiased rule."""
    option_updates: OptionRule = "expected"
    """The options that a step updates: all (expected, weighted) or the running one (executed, windows)."""
    greedy_skills: bool = True
    """Whether the greedy policy may select skills. If false, only the explorer selects them."""

    uses_features: ClassVar[bool] = False
    has_action_values: ClassVar[bool] = True
    prior_settings: ClassVar[tuple[str, ...]] = ("macro_updates", "option_updates", "greedy_skills")

    def check(self, spaces: Spaces) -> None:
        if not spaces.states or not spaces.actions.discrete:
            raise InputError(
                "learner=q_learning needs discrete states and actions, which this environment does not "
                "have. Omit learner to use the environment's default."
            )
        if spaces.has_action_mask and self.macro_updates in ("suffixes", "matches"):
            raise InputError(
                f"learner.macro_updates={self.macro_updates} does not support action masks, which can end "
                "a macro early. Use auto, windows or executed."
            )

    def compute_action_values(
        self, spaces: Spaces, parameters: Parameters, features: np.ndarray
    ) -> np.ndarray:
        values = parameters["values"][:, : spaces.actions.primitive_count]
        assert spaces.state_features is not None
        if features is spaces.state_features:
            return values
        return values[find_rows(spaces.state_features, features)]

    def list_notes(self, env: Env) -> list[str]:
        if self.macro_updates == "matches" and not env.deterministic:
            return [
                "learner.macro_updates=matches gives biased values on stochastic tasks. Use auto or windows."
            ]
        return []

    def build(
        self, spaces: Spaces, repertoire: Repertoire, prior: Prior, rng: np.random.Generator
    ) -> TabularQAgent:
        backups: MacroBackups | OptionBackups
        if isinstance(repertoire, MacroActionSet):
            can_match = spaces.deterministic and not spaces.has_action_mask
            unbiased_rule: MacroRule = "matches" if can_match else "windows"
            rule = unbiased_rule if self.macro_updates == "auto" else self.macro_updates
            backups = MacroBackups.from_macros(repertoire, rule, self.gamma, self.step_size)
            values = self._create_table(spaces.states, backups.column_count, prior.parameters)
        elif isinstance(repertoire, TabularOptionActionSet):
            backups = OptionBackups.from_options(repertoire, self.option_updates, self.gamma, self.step_size)
            values = self._create_table(spaces.states, repertoire.choices, prior.parameters)
            backups.initialize_values(values, repertoire)
        else:
            raise InputError(f"learner=q_learning cannot use {prior.skills.kind}. Choose another learner.")
        greedy_choice_count = repertoire.choices if self.greedy_skills else repertoire.primitive_count
        agent_class = MaskedTabularQAgent if spaces.has_action_mask else TabularQAgent
        return agent_class(values, backups, greedy_choice_count, self.epsilon)

    def _create_table(self, state_count: int, column_count: int, parameters: Parameters) -> np.ndarray:
        """Return Q[state, column], with `initial_value` in the columns that `parameters` lacks."""
        if state_count * column_count > MAX_TABLE_SIZE:
            raise InputError(
                f"A table of {state_count:,} states by {column_count:,} actions and skills is over the "
                f"limit of {MAX_TABLE_SIZE:,} values. Use fewer skills or a smaller task."
            )
        values = np.full((state_count, column_count), self.initial_value)
        if parameters:
            prior_values = parameters.get("values", np.empty(0))
            is_compatible = (
                prior_values.ndim == 2
                and len(prior_values) == state_count
                and prior_values.shape[1] <= column_count
            )
            if not is_compatible:
                raise InputError(
                    f"The prior's initial parameters are not a table for these {state_count:,} states. "
                    "Use the environment and the learner that the prior was trained with."
                )
            values[:, : prior_values.shape[1]] = prior_values
        return values
