"""Properties that the driving simulator and the Atari games share."""

import numpy as np
import pytest
from env_rollouts import run_pixel_episode

import headstart as hs


@pytest.mark.parametrize(
    ("task", "overrides"),
    [
        (hs.Driving(), {"mass": 2000}),
        (hs.Driving(), {"most_left": 0.5}),
        (hs.Driving(), {"most_right": 0.5}),
        (hs.Breakout(max_steps=30), {"frames_per_step": 3}),
        (hs.Amidar(max_steps=30), {"random_walk": 60}),
    ],
)
def test_seeded_episode_is_reproducible_and_depends_on_parameter(task, overrides):
    def collect_observations(task):
        return run_pixel_episode(task, lambda env, timestep: timestep % 3)[0]

    observations = collect_observations(task)
    assert np.array_equal(collect_observations(task), observations)
    assert not np.array_equal(collect_observations(task.replace(overrides)), observations)


@pytest.mark.parametrize("task", [hs.Driving(), hs.Breakout(max_steps=9)], ids=lambda task: task.name)
def test_observation_stacks_last_four_frames(task):
    stacks = run_pixel_episode(task, lambda env, timestep: timestep // 3 % 2)[0][:10]
    assert stacks.shape == (10, 4, 80, 80)
    assert stacks.dtype == np.uint8
    assert (stacks[0] == stacks[0, 0]).all()
    assert np.array_equal(stacks[1:, :3], stacks[:-1, 1:])
    assert not np.array_equal(stacks[-1, 0], stacks[-1, 3])
