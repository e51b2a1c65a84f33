"""The passable cells of a grid, and the transitions between them."""

import numpy as np

from headstart.jit import kernel
from headstart.spaces import Actions

ACTIONS = Actions(names=("r", "d", "l", "u"))
DIRECTIONS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])  # (x, y), with the origin at the top left


class GridLayout:
    """The largest connected region of `passable`, with states in row-major order. Other cells are walls."""

    def __init__(self, passable: np.ndarray) -> None:
        from scipy import ndimage

        region_labels, _ = ndimage.label(passable)
        region_sizes = np.bincount(region_labels.ravel(), minlength=2)[1:]
        self.passable = region_labels == 1 + region_sizes.argmax()  # [y, x]
        y, x = np.nonzero(self.passable)
        self.positions = np.stack([x, y], axis=1).astype(np.float32)  # [state, 2]
        states = np.arange(len(x), dtype=np.int32)
        self.states = np.full(passable.shape, -1, np.int32)  # [y, x]
        self.states[y, x] = states
        padded_states = np.pad(self.states, 1, constant_values=-1)
        neighbors = np.stack([padded_states[y + 1 + dy, x + 1 + dx] for dx, dy in DIRECTIONS], axis=1)
        self.next_states = np.where(neighbors < 0, states[:, None], neighbors)  # [state, action]

    def get_state(self, cell: tuple[int, int]) -> int:
        """Return the state at `cell`, (x, y), or -1 if the cell is a wall or is outside the grid."""
        x, y = cell
        height = len(self.states)
        width = len(self.states[0])
        return int(self.states[y, x]) if 0 <= x < width and 0 <= y < height else -1

    def get_cell(self, state: int) -> list[int]:
        """Return the cell of `state`, as [x, y]."""
        return [int(coordinate) for coordinate in self.positions[state]]

    def compute_distances(self, state: int) -> np.ndarray:
        """Return the length of the shortest path from `state` to each state."""
        return _run_breadth_first_search(self.next_states, state)

    def compute_expected_steps(self, start: int, goal: int, slip: float) -> float:
        """Return the optimal policy's expected step count, without a time limit, for `slip` <= 0.5."""
        distances = self.compute_distances(goal)
        # The probability that the optimal policy leaves these states is negligible.
        near_states = np.flatnonzero(distances <= 1.1 * distances[start] + 60)
        near_states = near_states[np.argsort(distances[near_states], kind="stable")]
        indices = np.full(len(distances), len(near_states) - 1)
        indices[near_states] = np.arange(len(near_states))
        initial_estimates = distances[near_states] / (1 - slip)
        expected_steps = _solve_expected_steps(
            indices[self.next_states[near_states]], initial_estimates, slip
        )
        return float(expected_steps[indices[start]])


@kernel
def _solve_expected_steps(next_states: np.ndarray, expected_steps: np.ndarray, slip: float) -> np.ndarray:
    """Run value iteration on `expected_steps` in place, and return it.

    States are sorted by their distance from the goal, state 0, which needs a tenth as many sweeps.
    """
    max_change = np.inf
    while max_change > 1e-9:
        max_change = 0.0
        for state in range(1, len(expected_steps)):
            minimum = np.inf
            total = 0.0
            for action in range(len(DIRECTIONS)):
                next_value = expected_steps[np.uint64(next_states[state, action])]
                minimum = min(minimum, next_value)
                total += next_value
            value = 1 + (1 - slip) * minimum + slip / len(DIRECTIONS) * total
            max_change = max(max_change, abs(value - expected_steps[state]))
            expected_steps[state] = value
    return expected_steps


@kernel
def _run_breadth_first_search(next_states: np.ndarray, origin: int) -> np.ndarray:
    distances = np.full(len(next_states), -1)
    distances[origin] = 0
    queue = np.full(len(next_states), origin)
    tail = 1
    for head in range(len(next_states)):
        for neighbor in next_states[queue[head]]:
            if distances[neighbor] < 0:
                distances[neighbor] = distances[queue[head]] + 1
                queue[tail] = neighbor
                tail += 1
    return distances
