"""The driving simulator's dynamics and camera."""

import itertools

import numpy as np
import pytest
from env_rollouts import run_pixel_episode

import headstart as hs
from headstart.envs.pixels.driving import (
    FRAME_SIZE,
    LANE_HALF_WIDTH,
    compute_road_curvature,
    compute_steady_curvature,
    render_camera,
)

EXTREME_TASKS = [
    hs.Driving(mass=mass, most_left=left_angle, most_right=right_angle)
    for mass, left_angle, right_angle in itertools.product((600, 3000), (0.18, 0.6), (0.18, 0.6))
]


def test_constant_steering_leaves_lane_within_200_steps():
    for task, action, seed in itertools.product([hs.Driving(), *EXTREME_TASKS], range(15), range(4)):
        short_task = task.replace({"max_steps": 200})
        _, rewards = run_pixel_episode(short_task, lambda env, timestep, action=action: action, seed)
        assert rewards[-1] == -1
        assert not rewards[:-1].any()


@pytest.mark.parametrize("task", EXTREME_TASKS)
def test_state_feedback_controller_stays_in_lane(task):
    def select_steering_action(env, timestep):
        car = env.dynamics
        road_curvature = compute_road_curvature(car.distance + 2, car.phases)
        target_curvature = road_curvature - 0.03 * car.offset - 0.3 * car.heading
        curvatures = [compute_steady_curvature(angle, car.mass, car.speed) for angle in car.steering_angles]
        return np.argmin(abs(np.array(curvatures) - target_curvature))

    assert task.sample_params(None) == {}
    assert run_pixel_episode(task, select_steering_action)[1].tolist() == [0] * 1000


def test_sample_params_rejects_car_that_cannot_follow_road():
    assert hs.Driving(mass=3000, most_left=0.15).sample_params(None) is None


@pytest.mark.parametrize("offset", [-0.5, 0.0, 0.7])
def test_camera_uses_perspective_projection(offset):
    """A line x meters to the side moves x / 2 pixels outward for each row below the horizon."""
    frame = np.zeros((FRAME_SIZE, FRAME_SIZE), np.uint8)
    render_camera(0.0, offset, 0.0, np.zeros(2), frame)
    center = FRAME_SIZE // 2
    for row in (45, 50):
        right_edge = center + frame[row, center:].argmax()
        assert right_edge == pytest.approx(center + (LANE_HALF_WIDTH - offset) * (row - 20) / 2, abs=2)
    assert len(np.unique(frame[:20])) == 1
