"""Grids with generated layouts: the mazes and the four rooms of Garcia (2020, sections 3.5.4 and 4.4.2)."""

import functools
from collections.abc import Mapping, Sequence
from typing import Annotated

import numpy as np
from pydantic import Field

from headstart.base.seeding import make_rng
from headstart.base.settings import NonNegativeFloat, Probability, Seed
from headstart.envs.base import Params, TaskRecord
from headstart.envs.tabular.dynamics import TabularDynamics
from headstart.envs.tabular.grid import GridEnv
from headstart.envs.tabular.grid_layout import GridLayout

GridSize = Annotated[int, Field(ge=5, le=2048)]


class Gridworld(GridEnv):
    """Navigation in a square maze of random straight walls, with stochastic moves."""

    name: str = "gridworld"
    """The name of the task family."""
    slip: Probability = 0.2
    """The probability that an action is replaced by a uniformly random one."""
    goal_reward: NonNegativeFloat = 100.0
    """The reward for the step that reaches the goal."""
    size: GridSize = 60
    """The number of cells along each side."""
    walls: Annotated[float, Field(ge=0, le=0.3)] = 0.15
    """The fraction of cells that are covered by walls."""
    layout: Seed | None = None
    """The seed of the wall layout. If null, one seed is sampled and all tasks share it."""
    scramble: Seed | None = None
    """The seed of a random permutation of the four actions' directions in each cell. Null means none."""

    def assign_params(
        self, task_counts: Mapping[str, int], rng: np.random.Generator, trained_on: Sequence[TaskRecord]
    ) -> dict[str, list[Params]]:
        layout_seed = int(rng.integers(2**31)) if self.layout is None else self.layout
        return {split: [{"layout": layout_seed}] * task_count for split, task_count in task_counts.items()}

    def get_grid_layout(self) -> GridLayout:
        return generate_maze(self.size, self.walls, self.layout)

    def create_dynamics(self) -> TabularDynamics:
        dynamics = super().create_dynamics()
        if self.scramble is not None:
            dynamics.next_states = make_rng("scramble", self.scramble).permuted(dynamics.next_states, axis=1)
        return dynamics


class FourRooms(GridEnv):
    """Navigation in a square that is divided into four rooms, with one door in each inner wall."""

    name: str = "four_rooms"
    """The name of the task family."""
    size: GridSize = 40
    """The number of cells along each side, including the outer wall. 13 gives the classic layout."""

    def get_grid_layout(self) -> GridLayout:
        return _generate_four_rooms(self.size)


@functools.lru_cache(maxsize=8)
def generate_maze(size: int, wall_fraction: float, layout_seed: int) -> GridLayout:
    """Return a `size` x `size` layout in which random straight walls cover `wall_fraction` of the cells."""
    rng = make_rng("layout", layout_seed)
    passable = np.ones((size, size), bool)
    max_length = min(max(size // 4, 3), 15)
    remaining_count = round(wall_fraction * size * size)
    while remaining_count > 0:
        line, start = rng.integers(size, size=2)
        length = min(rng.integers(2, max_length + 1), remaining_count)
        lines = passable if rng.random() < 0.5 else passable.T
        wall = lines[line, start : start + length]
        remaining_count -= int(wall.sum())
        wall[:] = False
    return GridLayout(passable)


@functools.lru_cache(maxsize=8)
def _generate_four_rooms(size: int) -> GridLayout:
    passable = np.pad(np.ones((size - 2, size - 2), bool), 1)
    last = size - 1
    middle = last // 2
    right_wall_row = min(middle + 1, last - 2)  # one row below the left wall
    passable[:, middle] = False
    passable[middle, :middle] = False
    passable[right_wall_row, middle:] = False
    doors = [
        (middle, middle // 2),
        (middle, (right_wall_row + last + 1) // 2),
        (max(middle // 3, 1), middle),
        ((middle + last) // 2, right_wall_row),
    ]
    for x, y in doors:
        passable[y, x] = True
    return GridLayout(passable)
