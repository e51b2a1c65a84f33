"""The utility of a macro on one source task, and the displacements that it causes.

With the advantage A = Q - V, the corrected form of Theorem 1 of Garcia (2020) unrolls to

    Q(s, m) = V(s) + sum over k of gamma^k E[A(s_k, m_k)],

where s_k is the state after the first k actions of m, and terms after a terminal state are 0.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Protocol

import numpy as np

from headstart.buffers.recorder import Transitions
from headstart.envs.tabular.model import TabularModel
from headstart.jit import kernel
from headstart.methods.macros.models import LinearGaussianModel
from headstart.methods.macros.prefixes import fold_macros
from headstart.priors.skills.macros import Macro


class MacroEvaluator(Protocol):
    """Evaluates macros from the states that one task's final policy visits."""

    def compute_utilities(self, macros: Sequence[Macro], rng: np.random.Generator) -> list[float]:
        """Return each macro's mean Q(s, m) over the visited states (Garcia, 2020, equation 3.2)."""

    def sample_displacements(
        self, macros: Sequence[Macro], sample_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the change in the features that each macro causes, as [macro, sample, feature]."""


@dataclass(frozen=True, eq=False)
class TabularEvaluator:
    """Computes exact expectations in a known or estimated tabular model."""

    model: TabularModel
    q_values: np.ndarray  # [state, action]
    gamma: float
    visited_states: np.ndarray  # [visit]
    state_features: np.ndarray  # [state, feature]

    def compute_utilities(self, macros: Sequence[Macro], rng: np.random.Generator) -> list[float]:
        state_values = self.q_values.max(axis=1)
        advantages = self.q_values - state_values[:, None]
        action_count = self.q_values.shape[1]
        scratch = np.zeros(len(state_values))

        def apply_action(
            prefix: tuple[float, np.ndarray, np.ndarray], action: int
        ) -> tuple[float, np.ndarray, np.ndarray]:
            value, states, weights = prefix  # a weight is gamma^k times the state's probability
            value += float(weights @ advantages[states, action])
            rows = states * action_count + action
            next_states, next_weights = _propagate_weights(
                self.model.csr_arrays, self.model.terminal, rows, self.gamma * weights, scratch
            )
            return value, next_states, next_weights

        states, visit_counts = np.unique(self.visited_states, return_counts=True)
        weights = visit_counts / len(self.visited_states)
        empty_prefix = (float(weights @ state_values[states]), states, weights)
        return fold_macros(macros, empty_prefix, apply_action, itemgetter(0))

    def sample_displacements(
        self, macros: Sequence[Macro], sample_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        def apply_action(states: np.ndarray, action: int) -> np.ndarray:
            rows = states * self.q_values.shape[1] + action
            next_states = _sample_successors(self.model.csr_arrays, rows, rng.random(sample_count))
            return np.where(self.model.terminal[states], states, next_states)

        def compute_displacements(end_states: np.ndarray) -> np.ndarray:
            return self.state_features[end_states] - start_features

        start_states = rng.choice(self.visited_states, sample_count)
        start_features = self.state_features[start_states]
        return np.array(fold_macros(macros, start_states, apply_action, compute_displacements))


@kernel
def _propagate_weights(
    csr_arrays: tuple[np.ndarray, ...],
    terminal: np.ndarray,
    rows: np.ndarray,
    weights: np.ndarray,
    scratch: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices and values of the sparse product `weights @ P[rows]`, without terminal states.

    `scratch` has one entry per state, and is zero before and after the call.
    """
    offsets, successors, probabilities = csr_arrays
    entry_count = 0
    for row in rows:
        entry_count += offsets[row + 1] - offsets[row]
    reached_states = np.empty(entry_count, np.int64)
    reached_count = 0
    for i in range(len(rows)):
        for entry in range(offsets[rows[i]], offsets[rows[i] + 1]):
            state = successors[entry]
            weight = weights[i] * probabilities[entry]
            if weight > 0 and not terminal[state]:
                if scratch[state] == 0:
                    reached_states[reached_count] = state
                    reached_count += 1
                scratch[state] += weight
    next_states = np.empty(reached_count, np.int64)
    next_weights = np.empty(reached_count)
    for i in range(reached_count):
        next_states[i] = reached_states[i]
        next_weights[i] = scratch[reached_states[i]]
        scratch[reached_states[i]] = 0
    return next_states, next_weights


@kernel
def _sample_successors(
    csr_arrays: tuple[np.ndarray, ...], rows: np.ndarray, uniform_samples: np.ndarray
) -> np.ndarray:
    """Return one successor state for each of `rows`, by inverting its distribution at a uniform sample."""
    offsets, successors, probabilities = csr_arrays
    states = np.empty(len(rows), np.int64)
    for i in range(len(rows)):
        entry = offsets[rows[i]]
        remainder = uniform_samples[i]
        while remainder >= probabilities[entry] and entry + 1 < offsets[rows[i] + 1]:
            remainder -= probabilities[entry]
            entry += 1
        states[i] = successors[entry]
    return states


@dataclass(frozen=True, eq=False)
class MonteCarloEvaluator:
    """Estimates expectations by sampling, for continuous states. Its model has no terminal states."""

    model: LinearGaussianModel
    q_function: Callable[[np.ndarray], np.ndarray]  # [sample, feature] -> [sample, action]
    gamma: float
    visited_features: np.ndarray  # [visit, feature]
    sample_count: int

    def compute_utilities(self, macros: Sequence[Macro], rng: np.random.Generator) -> list[float]:
        def apply_action(
            prefix: tuple[float, float, np.ndarray], action: int
        ) -> tuple[float, float, np.ndarray]:
            value, discount, features = prefix
            q_values = self.q_function(features)
            value += discount * float(np.mean(q_values[:, action] - q_values.max(axis=1)))
            return value, discount * self.gamma, self.model.sample_next_features(features, action, rng)

        start_features = rng.choice(self.visited_features, self.sample_count)
        start_value = float(self.q_function(start_features).max(axis=1).mean())
        return fold_macros(macros, (start_value, 1.0, start_features), apply_action, itemgetter(0))

    def sample_displacements(
        self, macros: Sequence[Macro], sample_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        return self.model.sample_displacements(macros, rng.choice(self.visited_features, sample_count), rng)


@dataclass(frozen=True, eq=False)
class DatasetEvaluator:
    """For demonstrations without action values: a macro's utility is the decisions that it saves per step."""

    episodes: Sequence[Transitions]
    action_count: int

    def compute_utilities(self, macros: Sequence[Macro], rng: np.random.Generator) -> list[float]:
        actions = np.concatenate([np.r_[episode.action, -1] for episode in self.episodes])  # -1 separates

        def match_action(indices: np.ndarray, action: int) -> np.ndarray:
            return indices[actions[indices] == action] + 1

        counts = fold_macros(macros, np.arange(len(actions)), match_action, len)
        step_count = len(actions) - len(self.episodes)
        return [count * (len(macro) - 1) / step_count for macro, count in zip(macros, counts, strict=True)]

    def sample_displacements(
        self, macros: Sequence[Macro], sample_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        transitions = Transitions.concatenate(self.episodes)
        model = LinearGaussianModel.from_transitions(transitions, self.action_count)
        return model.sample_displacements(macros, rng.choice(transitions.features, sample_count), rng)
