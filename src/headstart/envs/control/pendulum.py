"""Swinging up a pendulum with a continuous torque. The defaults give Gymnasium's Pendulum."""

import math

import numpy as np

from headstart.base.settings import PositiveFloat
from headstart.envs.base import Env, StepLimit
from headstart.envs.drawing import AGENT_COLOR, BACKGROUND_COLOR, WALL_COLOR
from headstart.jit import part
from headstart.spaces import Actions, Spaces
from headstart.step import Step

SECONDS_PER_STEP = 0.05
MAX_SPEED = 8.0  # in radians per second
MAX_TORQUE = 2.0  # in newton meters
MAX_INITIAL_SPEED = 1.0
SPEED_COST = 0.1
TORQUE_COST = 0.001


@part
class PendulumDynamics:
    """A uniform rod on a frictionless pivot. Its `angle` is 0 when it is upright."""

    gravity: float
    mass: float
    length: float
    angle: float = 0.0  # from -pi to pi
    angular_velocity: float = 0.0
    state: int = 0

    def reset(self, rng: np.random.Generator) -> None:
        self.angle = rng.uniform(-math.pi, math.pi)
        self.angular_velocity = rng.uniform(-MAX_INITIAL_SPEED, MAX_INITIAL_SPEED)

    def step(self, step: Step, rng: np.random.Generator) -> None:
        torque = min(max(float(step.control[0]), -MAX_TORQUE), MAX_TORQUE)
        step.reward = -(self.angle**2 + SPEED_COST * self.angular_velocity**2 + TORQUE_COST * torque**2)
        step.terminated = False
        moment_of_inertia = self.mass * self.length**2 / 3
        acceleration = 1.5 * self.gravity / self.length * math.sin(self.angle) + torque / moment_of_inertia
        angular_velocity = self.angular_velocity + SECONDS_PER_STEP * acceleration
        self.angular_velocity = min(max(angular_velocity, -MAX_SPEED), MAX_SPEED)
        self.angle += SECONDS_PER_STEP * self.angular_velocity
        if abs(self.angle) > math.pi:
            self.angle -= math.copysign(math.tau, self.angle)

    def observe(self, features: np.ndarray) -> None:
        angle = self.angle
        features[0] = math.cos(angle)
        features[1] = math.sin(angle)
        features[2] = self.angular_velocity


class Pendulum(Env):
    """Swinging a pendulum up and balancing it, with a torque from -2 to 2.

    The features are the cosine and the sine of the angle from upright, and the angular velocity. The reward
    is minus the sum of angle^2, 0.1 velocity^2 and 0.001 torque^2. An episode starts at a random angle, and
    ends only at the step limit.
    """

    name: str = "pendulum"
    """The name of the task family."""
    max_steps: StepLimit = 200
    """The length of an episode, in primitive steps."""
    gravity: PositiveFloat = 10.0
    """The acceleration due to gravity, in meters per second squared."""
    mass: PositiveFloat = 1.0
    """The mass of the rod, in kilograms."""
    length: PositiveFloat = 1.0
    """The length of the rod, in meters."""

    def get_spaces(self) -> Spaces:
        high = np.array([1, 1, MAX_SPEED], np.float32)
        return Spaces(Actions(low=(-MAX_TORQUE,), high=(MAX_TORQUE,)), -high, high)

    def create_dynamics(self) -> PendulumDynamics:
        return PendulumDynamics(self.gravity, self.mass, self.length)

    def render(self, dynamics: PendulumDynamics) -> np.ndarray:
        from PIL import Image, ImageDraw

        size = 320
        center = size / 2
        rod_pixels = 100 * self.length
        tip = (center - rod_pixels * math.sin(dynamics.angle), center - rod_pixels * math.cos(dynamics.angle))
        image = Image.new("RGB", (size, size), BACKGROUND_COLOR)
        canvas = ImageDraw.Draw(image)
        canvas.line([(center, center), tip], AGENT_COLOR, width=12)
        canvas.circle((center, center), 8, WALL_COLOR)
        return np.array(image)
