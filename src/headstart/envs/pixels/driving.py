"""Lane keeping from camera images. It replaces the Donkey Car simulator of Garcia (2020, section 5.4.3).

The car's pose is in road coordinates: the distance along the road, the lateral offset from the center of the
right lane, and the heading relative to the road. Offsets, headings and steering angles are positive to the
right. Units are meters, seconds, kilograms and radians.
"""

import math
from typing import Annotated

import numpy as np
from pydantic import Field

from headstart.envs.base import Env, Params, StepLimit
from headstart.envs.drawing import scale_image
from headstart.jit import fast_kernel, jitable, part
from headstart.spaces import Actions, Spaces
from headstart.step import Step

FRAME_COUNT = 4
FRAME_SIZE = 80  # the height and the width, in pixels
STEERING_ANGLE_COUNT = 15
SECONDS_PER_STEP = 0.05
MAX_SPEED = 12.0
ENGINE_FORCE = 6000.0
WHEELBASE = 2.5
UNDERSTEER_PER_KILOGRAM = 6e-6
STEERING_LAG_PER_KILOGRAM = 1e-4
LANE_HALF_WIDTH = 1.75
CURVATURE_WAVES = ((0.022, 90.0), (0.012, 47.0))  # the amplitude and wavelength of each sinusoid

_HORIZON_ROW = 20
_FOCAL_LENGTH_PIXELS = 40.0
_CAMERA_HEIGHT = 2.0
_MAX_RENDER_DEPTH = 45.0
_SKY_GRAY = 190
_GRASS_GRAY = 120
_ROAD_GRAY = 50
_MARKING_GRAY = 255


@jitable
def compute_road_curvature(distance: float, phases: np.ndarray) -> float:
    """Return the road's curvature at `distance`: the sum of `CURVATURE_WAVES`, shifted by `phases`."""
    total = 0.0
    for wave, (amplitude, wavelength) in enumerate(CURVATURE_WAVES):
        total += amplitude * math.sin(2 * math.pi * distance / wavelength + phases[wave])
    return total


@jitable
def compute_steady_curvature(steering_angle: float, mass: float, speed: float) -> float:
    """Return the steady-state curvature of the car's path. Understeer increases with `mass` and `speed`."""
    return math.tan(steering_angle) / (WHEELBASE + UNDERSTEER_PER_KILOGRAM * mass * speed * speed)


@fast_kernel
def render_camera(
    distance: float, offset: float, heading: float, phases: np.ndarray, frame: np.ndarray
) -> None:
    """Write the camera image into `frame`.

    The lane's center line, (x, z) in camera coordinates, is integrated away from the camera. Each pixel
    row is rendered when the center line reaches that row's depth.
    """
    x = -offset * math.cos(heading)
    z = offset * math.sin(heading)
    direction = -heading
    stride = 0.25
    for row in range(FRAME_SIZE - 1, -1, -1):
        depth = _FOCAL_LENGTH_PIXELS * _CAMERA_HEIGHT / max(row + 0.5 - _HORIZON_ROW, 1e-3)
        while z < min(depth, _MAX_RENDER_DEPTH) and math.cos(direction) > 0.2:
            x += stride * math.sin(direction)
            z += stride * math.cos(direction)
            direction += stride * compute_road_curvature(distance, phases)
            distance += stride
        if z < depth:
            for column in range(FRAME_SIZE):
                frame[row, column] = _SKY_GRAY if row < _HORIZON_ROW else _GRASS_GRAY
            continue
        lane_center = x - (z - depth) * math.tan(direction)
        cos_direction = math.cos(direction)
        pixel_width = depth / _FOCAL_LENGTH_PIXELS * cos_direction
        is_dash = distance % 6 < 3
        for column in range(FRAME_SIZE):
            lateral_offset = (column + 0.5 - FRAME_SIZE / 2) * pixel_width - lane_center * cos_direction
            edge_distance = (
                abs(lateral_offset + LANE_HALF_WIDTH) - 2 * LANE_HALF_WIDTH
            )  # negative on the road
            marking_distance = min(
                abs(edge_distance), abs(lateral_offset + LANE_HALF_WIDTH) if is_dash else math.inf
            )
            marking_coverage = min(max((0.1 - marking_distance) / pixel_width + 0.5, 0.0), 1.0)
            ground_gray = _ROAD_GRAY if edge_distance < 0 else _GRASS_GRAY
            frame[row, column] = int(ground_gray + marking_coverage * (_MARKING_GRAY - ground_gray))


@fast_kernel
def _write_frame_stack(frame_buffer: np.ndarray, timestep: int, features: np.ndarray) -> None:
    """Write the last frames into `features`, oldest first, padded with the episode's first frame."""
    for index in range(FRAME_COUNT):
        frame = frame_buffer[(timestep - min(FRAME_COUNT - 1 - index, timestep)) % FRAME_COUNT].ravel()
        for i in range(len(frame)):
            features[np.uint64(index * len(frame) + i)] = frame[i]


@part
class DrivingDynamics:
    """A bicycle model with understeer and first-order steering lag, observed through a forward camera."""

    mass: float
    steering_angles: np.ndarray  # [action]
    phases: np.ndarray  # one for each of `CURVATURE_WAVES`
    frame_buffer: np.ndarray  # a ring buffer, indexed by `timestep % FRAME_COUNT`
    distance: float = 0.0
    offset: float = 0.0
    heading: float = 0.0
    speed: float = 0.0
    path_curvature: float = 0.0
    timestep: int = 0
    state: int = 0

    def reset(self, rng: np.random.Generator) -> None:
        for wave in range(len(self.phases)):
            self.phases[wave] = rng.uniform(0, 2 * math.pi)
        self.offset = rng.uniform(-0.3, 0.3)
        self.speed = MAX_SPEED / 2
        self.distance = 0.0
        self.heading = 0.0
        self.path_curvature = 0.0
        self.timestep = 0
        self.render_frame()

    def render_frame(self) -> None:
        """Render the current camera image into `frame_buffer`."""
        frame = self.frame_buffer[self.timestep % FRAME_COUNT]
        render_camera(self.distance, self.offset, self.heading, self.phases, frame)

    def step(self, step: Step, rng: np.random.Generator) -> None:
        self.speed = min(self.speed + SECONDS_PER_STEP * ENGINE_FORCE / self.mass, MAX_SPEED)
        target_curvature = compute_steady_curvature(self.steering_angles[step.action], self.mass, self.speed)
        time_constant = SECONDS_PER_STEP + STEERING_LAG_PER_KILOGRAM * self.mass
        self.path_curvature += (target_curvature - self.path_curvature) * SECONDS_PER_STEP / time_constant
        path_length = SECONDS_PER_STEP * self.speed
        road_curvature = compute_road_curvature(self.distance, self.phases)
        road_length = path_length * math.cos(self.heading) / (1 - road_curvature * self.offset)
        self.offset += path_length * math.sin(self.heading)
        self.heading += path_length * self.path_curvature - road_length * road_curvature
        self.distance += road_length
        self.timestep += 1
        self.render_frame()
        step.terminated = abs(self.offset) > LANE_HALF_WIDTH
        step.reward = -1.0 if step.terminated else 0.0

    def observe(self, features: np.ndarray) -> None:
        _write_frame_stack(self.frame_buffer, self.timestep, features)


class Driving(Env):
    """Keeping a car in the right lane of a winding road, by selecting one of 15 steering angles.

    The features are the last four grayscale frames of a forward camera, 80 x 80. Each episode has a new road.
    The car accelerates automatically, to 12 m/s. Leaving the lane has a reward of -1 and terminates the
    episode. Every other step has a reward of 0.
    """

    name: str = "driving"
    """The name of the task family."""
    max_steps: StepLimit = 1000
    """The maximum length of an episode, in primitive steps."""
    mass: Annotated[float, Field(ge=100, le=10_000)] = 1200.0
    """The car's mass, in kilograms. A heavier car has less acceleration, more lag and more understeer."""
    most_left: Annotated[float, Field(gt=0, le=1)] = 0.35
    """The maximum steering angle to the left, in radians. It is the first action."""
    most_right: Annotated[float, Field(gt=0, le=1)] = 0.35
    """The maximum steering angle to the right, in radians. The other angles are evenly spaced up to it."""

    def get_spaces(self) -> Spaces:
        shape = (FRAME_COUNT, FRAME_SIZE, FRAME_SIZE)
        actions = Actions.from_count(STEERING_ANGLE_COUNT)
        return Spaces(actions, np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8))

    def create_dynamics(self) -> DrivingDynamics:
        return DrivingDynamics(
            mass=self.mass,
            steering_angles=np.linspace(-self.most_left, self.most_right, STEERING_ANGLE_COUNT),
            phases=np.zeros(len(CURVATURE_WAVES)),
            frame_buffer=np.zeros((FRAME_COUNT, FRAME_SIZE, FRAME_SIZE), np.uint8),
        )

    def sample_params(self, rng: np.random.Generator) -> Params | None:
        """Return None unless the car can follow the road's maximum curvature at its maximum speed."""
        max_path_curvature = compute_steady_curvature(
            min(self.most_left, self.most_right), self.mass, MAX_SPEED
        )
        max_road_curvature = sum(amplitude for amplitude, _ in CURVATURE_WAVES)
        return {} if max_path_curvature > max_road_curvature else None

    def compute_best_return(self) -> float:
        return 0.0

    def get_threshold(self) -> float:
        return 0.0

    def render(self, dynamics: DrivingDynamics) -> np.ndarray:
        frame = dynamics.frame_buffer[dynamics.timestep % FRAME_COUNT]
        return scale_image(frame[..., None].repeat(3, axis=2), 4)
