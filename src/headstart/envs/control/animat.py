"""The animat of Garcia (2020, section 2.3.2): an agent with eight actuators in a continuous maze."""

import functools
import math
from typing import Annotated

import numpy as np
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.settings import PositiveFloat, Seed
from headstart.envs.base import Env, Params, StepLimit
from headstart.envs.drawing import AGENT_COLOR, BACKGROUND_COLOR, GOAL_COLOR, WALL_COLOR, scale_image
from headstart.envs.tabular.grid_layout import GridLayout
from headstart.envs.tabular.mazes import generate_maze
from headstart.envs.tabular.shortest_path import compute_shortest_path_length
from headstart.jit import jitable, part
from headstart.spaces import Actions, Spaces
from headstart.step import Step

MazeSize = Annotated[int, Field(ge=8, le=128)]
GOAL_REWARD = 100.0
ACTUATOR_DIRECTIONS = np.array([(math.cos(i * math.pi / 4), math.sin(i * math.pi / 4)) for i in range(8)])
ACTUATOR_MASKS = np.arange(256)[:, None] >> np.arange(8) & 1  # [action, actuator]
ACTION_DISPLACEMENTS = (ACTUATOR_MASKS @ ACTUATOR_DIRECTIONS).round(12)  # [action, 2]
IS_NULL_ACTION = ~ACTION_DISPLACEMENTS.any(axis=1)  # [action]: whether its actuators cancel out


@jitable
def _compute_fraction_to_edge(position: float, cell: int, displacement: float) -> float:
    """Return the fraction of `displacement`, along one axis, that takes `position` to the edge of `cell`."""
    return np.inf if displacement == 0 else max((cell + (displacement > 0) - position) / displacement, 0.0)


@part
class AnimatDynamics:
    """A point that moves by its action's displacement plus Gaussian noise, and slides along walls."""

    passable: np.ndarray  # [y + 1, x + 1], with a border of walls
    displacements: np.ndarray  # [action, 2]
    noise_std: float
    start_x: int
    start_y: int
    goal_x: float
    goal_y: float
    goal_radius: float
    x: float = 0.0
    y: float = 0.0
    column: int = 0  # the cell is stored, because a position on an edge belongs to two cells
    row: int = 0
    action: int = 0
    state: int = 0

    def reset(self, rng: np.random.Generator) -> None:
        self.column = self.start_x
        self.row = self.start_y
        self.action = 0
        self.x = self.column + 0.5
        self.y = self.row + 0.5

    def step(self, step: Step, rng: np.random.Generator) -> None:
        self.action = step.action
        dx = self.displacements[step.action, 0] + self.noise_std * rng.standard_normal()
        dy = self.displacements[step.action, 1] + self.noise_std * rng.standard_normal()
        self.apply_displacement(dx, dy)
        step.terminated = (self.x - self.goal_x) ** 2 + (self.y - self.goal_y) ** 2 <= self.goal_radius**2
        step.reward = GOAL_REWARD if step.terminated else -1.0

    def apply_displacement(self, dx: float, dy: float) -> None:
        """Move by (dx, dy), one cell at a time. A wall cancels the component that points into it."""
        while dx != 0 or dy != 0:
            x_fraction = _compute_fraction_to_edge(self.x, self.column, dx)
            y_fraction = _compute_fraction_to_edge(self.y, self.row, dy)
            fraction = min(x_fraction, y_fraction, 1.0)
            self.x += fraction * dx
            self.y += fraction * dy
            dx *= 1 - fraction
            dy *= 1 - fraction
            if fraction == 1:
                return
            if x_fraction <= y_fraction:
                column = self.column + (1 if dx > 0 else -1)
                if self.passable[self.row + 1, column + 1]:
                    self.column = column
                else:
                    dx = 0.0
            else:
                row = self.row + (1 if dy > 0 else -1)
                if self.passable[row + 1, self.column + 1]:
                    self.row = row
                else:
                    dy = 0.0

    def observe(self, features: np.ndarray) -> None:
        # Rounding errors can put the position just outside the maze.
        features[0] = min(max(self.x, 0.0), self.passable.shape[1] - 2.0)
        features[1] = min(max(self.y, 0.0), self.passable.shape[0] - 2.0)


class Animat(Env):
    """Navigation in a continuous maze, by switching eight actuators, 45 degrees apart, on and off.

    The features are the position. Every step has a reward of -1, except the one into the goal: +100.
    """

    name: str = "animat"
    """The name of the task family."""
    max_steps: StepLimit = 2000
    """The maximum length of an episode, in primitive steps."""
    width: MazeSize = 42
    """The width of the maze, in cells."""
    height: MazeSize = 32
    """The height of the maze, in cells."""
    walls: Annotated[float, Field(ge=0, le=0.3)] = 0.08
    """The fraction of cells that are covered by walls."""
    layout: Seed | None = None
    """The seed of the wall layout. If null, it is sampled for each task."""
    start: tuple[int, int] | None = None
    """The start cell, as [x, y] from the top left. If null, it is sampled for each task."""
    goal: tuple[int, int] | None = None
    """The goal's center cell. If null, it is sampled for each task, over `width` / 3 from the start."""
    goal_radius: PositiveFloat = 2.0
    """The radius of the goal region, in cells."""
    push: Annotated[float, Field(gt=0, le=100)] = 1.0
    """The displacement that one actuator causes in one step, in cells."""
    noise: Annotated[float, Field(ge=0, le=100)] = 1.0
    """The standard deviation of the Gaussian noise on each axis of a step's displacement, in cells."""

    def get_grid_layout(self) -> GridLayout:
        """Return the passable cells of this task's maze."""
        assert self.layout is not None
        return _generate_grid_layout(self.width, self.height, self.walls, self.layout)

    def sample_params(self, rng: np.random.Generator) -> Params | None:
        from scipy import ndimage

        params: Params = {"layout": int(rng.integers(2**31)) if self.layout is None else self.layout}
        passable = self.with_params(params).get_grid_layout().passable
        wall_distances = ndimage.distance_transform_edt(np.pad(passable, 1))[1:-1, 1:-1]
        # A goal region that extended through a wall could be entered from the other side.
        for key, is_valid in (("start", passable), ("goal", wall_distances >= self.goal_radius)):
            valid_cells = np.argwhere(is_valid)[:, ::-1].tolist()
            requested_cell = getattr(self, key)
            is_request_invalid = requested_cell and list(requested_cell) not in valid_cells
            if is_request_invalid and self.layout is not None:
                raise InputError(
                    f"env.{key}={list(requested_cell)} is outside the maze, or is in or too near a wall. "
                    "Choose another cell or env.layout, or omit the key."
                )
            if is_request_invalid or not valid_cells:
                return None
            params[key] = list(requested_cell or valid_cells[rng.integers(len(valid_cells))])
        min_distance = self.goal_radius if self.start and self.goal else max(self.goal_radius, self.width / 3)
        if math.dist(params["start"], params["goal"]) <= min_distance:
            return None
        return params if self.with_params(params).compute_min_steps() <= self.max_steps else None

    def get_spaces(self) -> Spaces:
        actions = Actions(names=tuple("".join(map(str, mask)) for mask in ACTUATOR_MASKS))
        return Spaces(actions, np.zeros(2, np.float32), np.array([self.width, self.height], np.float32))

    def create_dynamics(self) -> AnimatDynamics:
        assert self.start and self.goal
        return AnimatDynamics(
            passable=np.pad(self.get_grid_layout().passable, 1),
            displacements=self.push * ACTION_DISPLACEMENTS,
            noise_std=self.noise,
            start_x=self.start[0],
            start_y=self.start[1],
            goal_x=self.goal[0] + 0.5,
            goal_y=self.goal[1] + 0.5,
            goal_radius=self.goal_radius,
        )

    def compute_min_steps(self) -> float:
        """Return a lower bound on the mean episode length: the shortest path over the highest mean speed."""
        from scipy.special import hyp1f1

        assert self.start and self.goal
        speed = self.push * np.linalg.norm(ACTION_DISPLACEMENTS, axis=1).max()
        if self.noise > speed / 1000:  # the length of a noisy displacement has a Rice distribution
            speed = self.noise * math.sqrt(math.pi / 2) * hyp1f1(-0.5, 1, -((speed / self.noise) ** 2) / 2)
        passable = self.get_grid_layout().passable
        path_length = compute_shortest_path_length(passable, np.add(self.start, 0.5), np.add(self.goal, 0.5))
        return max(float((path_length - self.goal_radius) / speed), 1.0)

    def compute_best_return(self) -> float:
        return GOAL_REWARD + 1 - self.compute_min_steps()

    def get_threshold(self) -> float:
        return GOAL_REWARD + 1 - min(4 * self.compute_min_steps(), self.max_steps)

    def render(self, dynamics: AnimatDynamics) -> np.ndarray:
        from PIL import Image, ImageDraw

        scale = max(512 // max(self.width, self.height), 4)
        cell_colors = np.where(self.get_grid_layout().passable[..., None], BACKGROUND_COLOR, WALL_COLOR)
        image = Image.fromarray(scale_image(cell_colors, scale))
        canvas = ImageDraw.Draw(image)
        center = scale * np.array([dynamics.x, dynamics.y])
        canvas.circle(
            (scale * dynamics.goal_x, scale * dynamics.goal_y), scale * self.goal_radius, GOAL_COLOR
        )
        for direction, is_on in zip(ACTUATOR_DIRECTIONS, ACTUATOR_MASKS[dynamics.action], strict=True):
            tip = center + scale * direction * (1.5 if is_on else 0.9)
            canvas.line([*center, *tip], AGENT_COLOR if is_on else WALL_COLOR, width=3 if is_on else 1)
        canvas.circle(tuple(center), 0.6 * scale, AGENT_COLOR)
        return np.array(image)


@functools.lru_cache(maxsize=8)
def _generate_grid_layout(width: int, height: int, wall_fraction: float, layout_seed: int) -> GridLayout:
    square_maze = generate_maze(max(width, height), wall_fraction, layout_seed)
    return GridLayout(square_maze.passable[:height, :width])
