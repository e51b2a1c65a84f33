"""The dark room of Laskin et al. (2022): an empty room with a goal that the agent cannot see."""

from typing import Annotated

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.envs.base import Params, StepLimit
from headstart.envs.drawing import AGENT_COLOR, BACKGROUND_COLOR, GOAL_COLOR, scale_image
from headstart.envs.tabular.dynamics import TabularDynamics, TabularEnv
from headstart.envs.tabular.grid_layout import ACTIONS, GridLayout
from headstart.spaces import Actions, Spaces


class DarkRoom(TabularEnv):
    """A square room with a start in the center, four moves and an action that stays.

    Each step that ends on the goal has a reward of 1, and any other 0. Only the time limit ends an episode.
    """

    name: str = "dark_room"
    """The name of the task family."""
    max_steps: StepLimit = 20
    """The length of an episode, in primitive steps."""
    size: Annotated[int, Field(ge=2, le=256)] = 9
    """The number of cells along each side."""
    goal: tuple[int, int] | None = None
    """The goal cell, as [x, y] from the top left. If null, it is sampled for each task."""

    def sample_params(self, rng: np.random.Generator) -> Params | None:
        goal = rng.integers(self.size, size=2).tolist() if self.goal is None else list(self.goal)
        if not all(0 <= coordinate < self.size for coordinate in goal):
            raise InputError(
                f"env.goal={goal} is outside the room. Use coordinates from 0 to {self.size - 1}."
            )
        distance = sum(abs(coordinate - self.size // 2) for coordinate in goal)
        return {"goal": goal} if distance <= self.max_steps else None

    def _build_grid_layout(self) -> GridLayout:
        return GridLayout(np.ones((self.size, self.size), bool))

    def get_spaces(self) -> Spaces:
        positions = self._build_grid_layout().positions
        actions = Actions(names=(*ACTIONS.names, "s"))
        return Spaces(actions, positions[0], positions[-1], positions, self.deterministic)

    def create_dynamics(self) -> TabularDynamics:
        assert self.goal is not None
        grid_layout = self._build_grid_layout()
        states = np.arange(self.size**2, dtype=np.int32)
        return TabularDynamics(
            next_states=np.column_stack([grid_layout.next_states, states]),
            positions=grid_layout.positions,
            rewards=(states == grid_layout.get_state(self.goal)).astype(float),
            terminal=np.zeros(len(states), bool),
            slip=self.slip,
            start=grid_layout.get_state((self.size // 2, self.size // 2)),
        )

    def get_threshold(self) -> float:
        """Return half the optimal return."""
        return self.get_model().compute_best_return(self.max_steps) / 2

    def render(self, dynamics: TabularDynamics) -> np.ndarray:
        cell_colors = np.where(dynamics.rewards[:, None] > 0, GOAL_COLOR, BACKGROUND_COLOR)
        cell_colors[dynamics.state] = AGENT_COLOR
        return scale_image(cell_colors.reshape(self.size, self.size, 3))
