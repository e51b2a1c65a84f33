"""The mountain car of Garcia (2020). The defaults give the dynamics of Gymnasium's MountainCarContinuous."""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from headstart.base.settings import PositiveFloat
from headstart.envs.base import Env, Params, StepLimit
from headstart.envs.drawing import AGENT_COLOR, BACKGROUND_COLOR, GOAL_COLOR, WALL_COLOR
from headstart.jit import part
from headstart.spaces import Actions, Spaces
from headstart.step import Step

Speed = Annotated[float, Field(gt=0, le=0.1)]
MIN_POSITION = -1.2
MAX_POSITION = 0.6
MIN_START_POSITION = -0.6
MAX_START_POSITION = -0.4
GRAVITY = 0.0025
GOAL_REWARD = 100.0
_MAX_SOLUTION_STEPS = 5000  # a task counts as unsolvable if the reference policy needs more steps


@part
class MountainCarDynamics:
    """A car on the curve sin(3 * position), with a separate speed limit in each direction."""

    goal: float
    left_speed: float
    right_speed: float
    power: float
    position: float = 0.0
    velocity: float = 0.0
    state: int = 0

    @property
    def is_at_goal(self) -> bool:
        return self.position >= self.goal and self.velocity >= 0

    def reset(self, rng: np.random.Generator) -> None:
        self.position = rng.uniform(MIN_START_POSITION, MAX_START_POSITION)
        self.velocity = 0.0

    def apply_throttle(self, throttle: float) -> None:
        """Update the velocity and the position by one step, with `throttle` from -1 to 1."""
        velocity = self.velocity + throttle * self.power - GRAVITY * math.cos(3 * self.position)
        self.velocity = min(max(velocity, -self.left_speed), self.right_speed)
        self.position = min(max(self.position + self.velocity, MIN_POSITION), MAX_POSITION)
        if self.position == MIN_POSITION:
            self.velocity = max(self.velocity, 0.0)

    def step(self, step: Step, rng: np.random.Generator) -> None:
        self.apply_throttle(min(max(float(step.control[0]), -1.0), 1.0))
        step.terminated = self.is_at_goal
        step.reward = GOAL_REWARD if step.terminated else -1.0

    def observe(self, features: np.ndarray) -> None:
        features[0] = self.position
        features[1] = self.velocity


class MountainCar(Env):
    """Driving an underpowered car out of a valley, with a continuous throttle from -1 to 1.

    The features are the position and the velocity. Every step has a reward of -1, except the one that reaches
    the goal: +100.
    """

    name: str = "mountain_car"
    """The name of the task family."""
    max_steps: StepLimit = 1000
    """The maximum length of an episode, in primitive steps."""
    goal: Annotated[float, Field(gt=MAX_START_POSITION, le=MAX_POSITION)] = 0.45
    """The position to reach. The bottom of the valley is at -0.52, and the summit at 0.52."""
    left_speed: Speed = 0.07
    """The maximum speed to the left."""
    right_speed: Speed = 0.07
    """The maximum speed to the right."""
    power: PositiveFloat = 0.0015
    """The acceleration at full throttle. The acceleration due to gravity is at most 0.0025."""

    def get_spaces(self) -> Spaces:
        # The bounds are independent of the speed limits, so that all tasks have the same spaces.
        low, high = np.array([(MIN_POSITION, -0.1), (MAX_POSITION, 0.1)], np.float32)
        return Spaces(Actions(low=(-1.0,), high=(1.0,)), low, high)

    def create_dynamics(self) -> MountainCarDynamics:
        return MountainCarDynamics(self.goal, self.left_speed, self.right_speed, self.power)

    @property
    def _max_solution_steps(self) -> int:
        return min(self.max_steps, _MAX_SOLUTION_STEPS)

    def _run_reference_policy(self) -> list[int]:
        """Return the episode lengths, from five starts, of full throttle in the direction of the velocity.

        An episode that does not reach the goal has the length `_max_solution_steps` + 1.
        """
        max_steps = self._max_solution_steps
        episode_lengths = []
        for start_position in np.linspace(MIN_START_POSITION, MAX_START_POSITION, 5):
            dynamics = self.create_dynamics()
            dynamics.position = float(start_position)
            step_count = 0
            while not dynamics.is_at_goal and step_count <= max_steps:
                dynamics.apply_throttle(math.copysign(1, dynamics.velocity))
                step_count += 1
            episode_lengths.append(step_count)
        return episode_lengths

    def sample_params(self, rng: np.random.Generator) -> Params | None:
        return {} if max(self._run_reference_policy()) <= self._max_solution_steps else None

    def get_threshold(self) -> float:
        return GOAL_REWARD + 1 - min(2 * float(np.mean(self._run_reference_policy())), self.max_steps)

    def render(self, dynamics: MountainCarDynamics) -> np.ndarray:
        from PIL import Image, ImageDraw

        width = 480
        height = 320

        def to_pixel(position: float) -> tuple[float, float]:
            x = width * (position - MIN_POSITION) / (MAX_POSITION - MIN_POSITION)
            return x, 180 - 115 * math.sin(3 * position)

        image = Image.new("RGB", (width, height), BACKGROUND_COLOR)
        canvas = ImageDraw.Draw(image)
        terrain = map(to_pixel, np.linspace(MIN_POSITION, MAX_POSITION, 100))
        canvas.polygon([*terrain, (width, height), (0, height)], WALL_COLOR)
        x, y = to_pixel(self.goal)
        canvas.line([(x, y), (x, y - 40)], WALL_COLOR, width=2)
        canvas.polygon([(x, y - 40), (x + 20, y - 33), (x, y - 26)], GOAL_COLOR)
        x, y = to_pixel(dynamics.position)
        canvas.circle((x, y - 8), 10, AGENT_COLOR)
        return np.array(image)
