"""Pole balancing, with two discrete forces or a continuous force. The defaults give Gymnasium's CartPole."""

import itertools
import math
from typing import Any

import numpy as np

from headstart.base.settings import PositiveFloat
from headstart.envs.base import Env, Params, StepLimit
from headstart.envs.drawing import AGENT_COLOR, BACKGROUND_COLOR, WALL_COLOR
from headstart.jit import jitable, part
from headstart.spaces import Actions, Spaces
from headstart.step import Step

FloatOrArray = Any  # the physics is applied both to one state and to arrays of states

GRAVITY = 9.8
SECONDS_PER_STEP = 0.02
POSITION_LIMIT = 2.4
ANGLE_LIMIT = math.radians(12)
INITIAL_STATE_LIMIT = 0.05  # each component of the initial state is within this distance of 0


@jitable
def is_terminal(position: FloatOrArray, angle: FloatOrArray) -> FloatOrArray:
    """Return whether the cart's `position` or the pole's `angle` exceeds its limit."""
    return (abs(position) > POSITION_LIMIT) | (abs(angle) > ANGLE_LIMIT)


@part
class CartPoleDynamics:
    """The frictionless equations of motion of a cart and its pole."""

    force: float
    half_length: float
    cart_mass: float
    pole_mass: float
    position: float = 0.0
    velocity: float = 0.0
    angle: float = 0.0
    angular_velocity: float = 0.0
    state: int = 0

    def reset(self, rng: np.random.Generator) -> None:
        self.position = rng.uniform(-INITIAL_STATE_LIMIT, INITIAL_STATE_LIMIT)
        self.velocity = rng.uniform(-INITIAL_STATE_LIMIT, INITIAL_STATE_LIMIT)
        self.angle = rng.uniform(-INITIAL_STATE_LIMIT, INITIAL_STATE_LIMIT)
        self.angular_velocity = rng.uniform(-INITIAL_STATE_LIMIT, INITIAL_STATE_LIMIT)

    def compute_next_state(
        self, state: tuple[FloatOrArray, ...] | np.ndarray, control: FloatOrArray
    ) -> tuple[FloatOrArray, ...]:
        """Return `state` after one Euler step. `control`, from -1 to 1, is the fraction of `force`."""
        position, velocity, angle, angular_velocity = state
        sin = np.sin(angle)
        cos = np.cos(angle)
        total_mass = self.cart_mass + self.pole_mass
        pole_moment = self.pole_mass * self.half_length
        total_force = control * self.force + pole_moment * angular_velocity * angular_velocity * sin
        base_acceleration = total_force / total_mass
        effective_length = self.half_length * 4 / 3 - pole_moment * cos * cos / total_mass
        angular_acceleration = (GRAVITY * sin - cos * base_acceleration) / effective_length
        acceleration = base_acceleration - pole_moment * angular_acceleration * cos / total_mass
        return (
            position + SECONDS_PER_STEP * velocity,
            velocity + SECONDS_PER_STEP * acceleration,
            angle + SECONDS_PER_STEP * angular_velocity,
            angular_velocity + SECONDS_PER_STEP * angular_acceleration,
        )

    def step(self, step: Step, rng: np.random.Generator) -> None:
        control = min(max(float(step.control[0]), -1.0), 1.0) if len(step.control) else 2.0 * step.action - 1
        state = (self.position, self.velocity, self.angle, self.angular_velocity)
        self.position, self.velocity, self.angle, self.angular_velocity = self.compute_next_state(
            state, control
        )
        step.reward = 1.0
        step.terminated = is_terminal(self.position, self.angle)

    def observe(self, features: np.ndarray) -> None:
        features[0] = self.position
        features[1] = self.velocity
        features[2] = self.angle
        features[3] = self.angular_velocity


def compute_lqr_gains(dynamics: CartPoleDynamics) -> np.ndarray:
    """Return the gains of three linear-quadratic regulators, [regulator, 4], by decreasing control cost."""
    from scipy.linalg import solve_discrete_are

    # Linearize the dynamics by finite differences in the four features and the control.
    perturbations = 1e-6 * np.eye(5)
    jacobian = np.array(dynamics.compute_next_state(perturbations[:4], perturbations[4])) / 1e-6
    a, b = np.hsplit(jacobian, [4])
    state_cost = np.diag([POSITION_LIMIT**-2, 0, ANGLE_LIMIT**-2, 0])
    gains = []
    for control_cost in (100, 1, 0.01):
        p = solve_discrete_are(a, b, state_cost, control_cost)
        gains.append(b.T @ p @ a / (control_cost + b.T @ p @ b))
    return np.vstack(gains)


class CartPole(Env):
    """Balancing a pole by pushing its cart left or right.

    The features are the cart's position and velocity and the pole's angle and angular velocity, which all
    start near 0. Each step has a reward of +1. The episode terminates when the angle exceeds 12 degrees or
    the cart leaves the track.
    """

    name: str = "cartpole"
    """The name of the task family."""
    max_steps: StepLimit = 200
    """The maximum length of an episode, in primitive steps."""
    force: PositiveFloat = 10.0
    """The maximum force on the cart, in newtons."""
    half_length: PositiveFloat = 0.5
    """Half of the pole's length, in meters."""
    cart_mass: PositiveFloat = 1.0
    """The mass of the cart, in kilograms."""
    pole_mass: PositiveFloat = 0.1
    """The mass of the pole, in kilograms."""

    def _get_actions(self) -> Actions:
        return Actions(names=("l", "r"))

    def get_spaces(self) -> Spaces:
        high = np.array([2 * POSITION_LIMIT, np.inf, 2 * ANGLE_LIMIT, np.inf], np.float32)
        return Spaces(self._get_actions(), -high, high)

    def create_dynamics(self) -> CartPoleDynamics:
        return CartPoleDynamics(self.force, self.half_length, self.cart_mass, self.pole_mass)

    def sample_params(self, rng: np.random.Generator) -> Params | None:
        return {} if self._is_stabilizable() else None

    def _is_stabilizable(self) -> bool:
        """Return whether one of the regulators balances the pole from all 16 extreme initial states."""
        dynamics = self.create_dynamics()
        is_discrete = self._get_actions().discrete
        try:
            gains = compute_lqr_gains(dynamics)
        except ValueError:  # the force is negligible, so the Riccati equation has no solution
            return False
        initial_states = np.array(
            list(itertools.product((-INITIAL_STATE_LIMIT, INITIAL_STATE_LIMIT), repeat=4))
        )
        states = initial_states.T[:, None].repeat(len(gains), axis=1)  # [feature, regulator, initial state]
        for _ in range(min(self.max_steps - 1, 1000)):  # a regulator converges or fails within 1,000 steps
            controls = -np.einsum("rf,frs->rs", gains, states)
            controls = np.copysign(1, controls) if is_discrete else controls.clip(-1, 1)
            states = np.array(dynamics.compute_next_state(states, controls))
            is_balanced = ~is_terminal(states[0], states[2]).any(axis=1)
            gains = gains[is_balanced]
            states = states[:, is_balanced]
        return len(gains) > 0

    def compute_best_return(self) -> float:
        return float(self.max_steps)

    def get_threshold(self) -> float:
        return 0.95 * self.max_steps

    def render(self, dynamics: CartPoleDynamics) -> np.ndarray:
        from PIL import Image, ImageDraw

        width = 480
        height = 320
        pixels_per_meter = 90
        cart_x = width / 2 + dynamics.position * pixels_per_meter
        cart_y = 270
        pole_length = 2 * self.half_length * pixels_per_meter
        tip = (
            cart_x + pole_length * math.sin(dynamics.angle),
            cart_y - pole_length * math.cos(dynamics.angle),
        )
        image = Image.new("RGB", (width, height), BACKGROUND_COLOR)
        canvas = ImageDraw.Draw(image)
        canvas.line([(0, cart_y + 12), (width, cart_y + 12)], WALL_COLOR)
        canvas.rectangle([(cart_x - 22, cart_y - 12), (cart_x + 22, cart_y + 12)], WALL_COLOR)
        canvas.line([(cart_x, cart_y), tip], AGENT_COLOR, width=7)
        return np.array(image)


class ContinuousCartPole(CartPole):
    """Pole balancing with a continuous action, from -1 to 1: the fraction of `force` to apply."""

    name: str = "cartpole_continuous"
    """The name of the task family."""
    max_steps: StepLimit = 500
    """The maximum length of an episode, in primitive steps."""

    def _get_actions(self) -> Actions:
        return Actions(low=(-1.0,), high=(1.0,))
