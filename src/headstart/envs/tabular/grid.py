"""Navigation from a start cell to a goal cell, on any grid layout."""

from abc import abstractmethod
from typing import Literal

import numpy as np

from headstart.base.errors import InputError
from headstart.base.settings import NonNegativeFloat
from headstart.envs.base import Params
from headstart.envs.drawing import AGENT_COLOR, BACKGROUND_COLOR, GOAL_COLOR, WALL_COLOR, scale_image
from headstart.envs.tabular.dynamics import TabularDynamics, TabularEnv
from headstart.envs.tabular.grid_layout import ACTIONS, GridLayout
from headstart.spaces import Spaces


class GridEnv(TabularEnv):
    """Navigation to a goal cell, with the actions right, down, left and up.

    Every step has a reward of -1, except the one that reaches the goal. A move into a wall has no effect.
    """

    goal_reward: NonNegativeFloat = 10.0
    """The reward for the step that reaches the goal."""
    start: tuple[int, int] | None = None
    """The start cell, as [x, y] from the top left. If null, it is sampled for each task."""
    goal: tuple[int, int] | None = None
    """The goal cell, as [x, y]. If null, it is sampled for each task, within `max_steps` of the start."""

    @abstractmethod
    def get_grid_layout(self) -> GridLayout:
        """Return the passable cells of this task, and the transitions between them."""

    def _get_state(self, key: Literal["start", "goal"]) -> int:
        cell = getattr(self, key)
        state = self.get_grid_layout().get_state(cell)
        if state < 0:
            raise InputError(
                f"env.{key}={list(cell)} is a wall, is outside the grid or is disconnected from its largest "
                "region. Choose a passable cell, or omit the key."
            )
        return state

    def sample_params(self, rng: np.random.Generator) -> Params | None:
        grid_layout = self.get_grid_layout()
        endpoints = {key: self._get_state(key) for key in ("start", "goal") if getattr(self, key) is not None}
        if not endpoints:
            endpoints["start"] = int(rng.integers(len(grid_layout.next_states)))
        distances = grid_layout.compute_distances(next(iter(endpoints.values())))
        # Sampling from all states first makes the task independent of `max_steps`, unless that is exceeded.
        sampled_state = int(rng.integers(len(distances)))
        reachable_states = np.flatnonzero((distances > 0) & (distances <= self.max_steps))
        if len(reachable_states) and sampled_state not in reachable_states:
            sampled_state = int(rng.choice(reachable_states))
        start = endpoints.get("start", sampled_state)
        goal = endpoints.get("goal", sampled_state)
        if not 0 < max(distances[start], distances[goal]) <= self.max_steps:
            return None
        return {"start": grid_layout.get_cell(start), "goal": grid_layout.get_cell(goal)}

    def get_spaces(self) -> Spaces:
        grid_layout = self.get_grid_layout()
        high = np.array(grid_layout.passable.shape[::-1], np.float32) - 1
        return Spaces(ACTIONS, np.zeros(2, np.float32), high, grid_layout.positions, self.deterministic)

    def create_dynamics(self) -> TabularDynamics:
        grid_layout = self.get_grid_layout()
        terminal = np.arange(len(grid_layout.next_states)) == self._get_state("goal")
        rewards = np.where(terminal, self.goal_reward, -1.0)
        start = self._get_state("start")
        return TabularDynamics(
            grid_layout.next_states, grid_layout.positions, rewards, terminal, self.slip, start
        )

    def _compute_goal_distance(self) -> int:
        distances = self.get_grid_layout().compute_distances(self._get_state("start"))
        return int(distances[self._get_state("goal")])

    def compute_best_return(self) -> float | None:
        if self.deterministic:
            return self.goal_reward + 1 - self._compute_goal_distance()
        if self.slip <= 0.5:
            step_count = self.get_grid_layout().compute_expected_steps(
                self._get_state("start"), self._get_state("goal"), self.slip
            )
            if step_count + 20 * step_count**0.5 + 100 < self.max_steps:  # truncation is then negligible
                return self.goal_reward + 1 - step_count
        return super().compute_best_return()

    def get_threshold(self) -> float:
        """Return the return of a path twice as long as the shortest one, adjusted for `slip`."""
        step_count = 2 * self._compute_goal_distance() / max(1 - self.slip, 0.01)
        return self.goal_reward + 1 - min(step_count, self.max_steps)

    def render(self, dynamics: TabularDynamics) -> np.ndarray:
        grid_layout = self.get_grid_layout()
        cell_colors = np.where(grid_layout.passable[..., None], BACKGROUND_COLOR, WALL_COLOR)
        radius = max(cell_colors.shape) // 200  # keeps the markers visible on a large map
        for state, color in ((self._get_state("goal"), GOAL_COLOR), (dynamics.state, AGENT_COLOR)):
            x, y = grid_layout.get_cell(state)
            cell_colors[max(y - radius, 0) : y + radius + 1, max(x - radius, 0) : x + radius + 1] = color
        return scale_image(cell_colors)
