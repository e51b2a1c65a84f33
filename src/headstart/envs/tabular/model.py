"""A tabular transition model, and its exact solution by dynamic programming."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from headstart.jit import jitable, kernel

if TYPE_CHECKING:
    from scipy.sparse import csr_array

CsrArrays = tuple[np.ndarray, np.ndarray, np.ndarray]

_TOLERANCE = 1e-11
_MAX_SWEEP_COUNT = 20_000


@dataclass(frozen=True, eq=False)
class TabularModel:
    """A finite MDP whose transition matrix is in compressed sparse row (CSR) format.

    Row `state * action_count + action` lists the outcomes of that state and action.
    """

    offsets: np.ndarray
    """The index of each row's first outcome, followed by the number of outcomes."""
    successors: np.ndarray
    """The next state of each outcome."""
    probabilities: np.ndarray
    """The probability of each outcome."""
    rewards: np.ndarray
    """The expected reward, of shape [state, action]."""
    terminal: np.ndarray
    """Whether each state is terminal."""
    start: np.ndarray
    """The initial probability of each state."""

    @property
    def csr_arrays(self) -> CsrArrays:
        """The tuple (offsets, successors, probabilities), for compiled code."""
        return self.offsets, self.successors, self.probabilities

    def build_transition_matrix(self) -> csr_array:
        """Return a sparse copy of the transition matrix, [state * action_count + action, next state]."""
        from scipy import sparse

        shape = (self.rewards.size, len(self.rewards))
        return sparse.csr_array((self.probabilities, self.successors, self.offsets), shape, copy=True)

    def compute_optimal_q_values(self, gamma: float) -> np.ndarray:
        """Return the optimal action values for the discount factor `gamma`, of shape [state, action]."""
        # With a lower bound as the initial value, a state's best successor is one that the sweep has updated.
        initial_value = self.rewards.min(initial=0) / max(1 - gamma, 1e-6)
        sweep_order = self._sort_states_by_terminal_distance()
        return run_value_iteration(
            self.csr_arrays, self.rewards, self.terminal, sweep_order, gamma, initial_value
        )

    def compute_best_return(self, max_steps: int) -> float:
        """Return the highest expected undiscounted return of an episode that is limited to `max_steps`."""
        return float(
            self.start @ _run_backward_induction(self.csr_arrays, self.rewards, self.terminal, max_steps)
        )

    def _sort_states_by_terminal_distance(self) -> np.ndarray:
        """Return the states in an order that propagates values from the terminal states in one sweep."""
        from scipy import sparse

        state_count, action_count = self.rewards.shape
        edges = (np.ones(len(self.successors)), self.successors, self.offsets[::action_count])
        reversed_graph = sparse.csr_array(edges, shape=(state_count, state_count)).T
        terminal_states = np.flatnonzero(self.terminal)
        distances = sparse.csgraph.dijkstra(
            reversed_graph, indices=terminal_states, unweighted=True, min_only=True
        )
        return np.argsort(distances)


@jitable
def _compute_expected_value(csr_arrays: CsrArrays, row: int, values: np.ndarray) -> float:
    offsets, successors, probabilities = csr_arrays
    total = 0.0
    for outcome in range(offsets[row], offsets[row + 1]):
        total += probabilities[outcome] * values[successors[outcome]]
    return total


@kernel
def run_value_iteration(
    csr_arrays: CsrArrays,
    rewards: np.ndarray,
    terminal: np.ndarray,
    sweep_order: np.ndarray,
    gamma: float,
    initial_value: float,
) -> np.ndarray:
    """Return the optimal action values, [state, action], by in-place (Gauss-Seidel) value iteration."""
    state_count, action_count = rewards.shape
    q_values = np.zeros((state_count, action_count))
    values = np.zeros(state_count)
    for state in sweep_order:
        values[state] = 0.0 if terminal[state] else initial_value
    for _ in range(_MAX_SWEEP_COUNT):
        max_change = 0.0
        for state in sweep_order:
            if not terminal[state]:
                best_value = -np.inf
                for action in range(action_count):
                    next_value = _compute_expected_value(csr_arrays, state * action_count + action, values)
                    q_values[state, action] = rewards[state, action] + gamma * next_value
                    best_value = max(best_value, q_values[state, action])
                max_change = max(max_change, abs(best_value - float(values[state])))
                values[state] = best_value
        if max_change < _TOLERANCE:
            break
    return q_values


@kernel
def _run_backward_induction(
    csr_arrays: CsrArrays, rewards: np.ndarray, terminal: np.ndarray, max_steps: int
) -> np.ndarray:
    """Return each state's optimal undiscounted value for a horizon of `max_steps`."""
    state_count, action_count = rewards.shape
    next_values = np.zeros(state_count)
    values = np.zeros(state_count)
    for _ in range(max_steps):
        next_values, values = values, next_values
        max_change = 0.0
        for state in range(state_count):
            if not terminal[state]:
                best_value = -np.inf
                for action in range(action_count):
                    next_value = _compute_expected_value(
                        csr_arrays, state * action_count + action, next_values
                    )
                    best_value = max(best_value, rewards[state, action] + next_value)
                values[state] = best_value
                max_change = max(max_change, abs(best_value - next_values[state]))
        if max_change < _TOLERANCE:  # a longer horizon gives the same values
            break
    return values
