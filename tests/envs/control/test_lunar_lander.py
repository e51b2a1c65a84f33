"""The lunar lander with a displaced pad."""

import functools

import numpy as np
import pytest
from env_rollouts import run_episode

from headstart import LunarLander


@pytest.mark.parametrize("pad_x", [-3, 3])
def test_lander_features_and_rewards_are_relative_to_pad(pad_x):
    env = LunarLander(pad_x=pad_x, pad_height=5, terrain=0, thrust=1.2).make()
    from gymnasium.envs.box2d.lunar_lander import heuristic  # after `make`, which imports Box2D

    landing_count = 0
    for seed in range(10):  # Gymnasium's heuristic uses only the features, and sometimes fails
        *features, reward, _ = run_episode(env, functools.partial(heuristic, env), seed)[-1]
        x, y = env.lander.position - (10 + pad_x, 5.6)
        np.testing.assert_allclose(features[:2], [x / 10, y * 0.15], atol=1e-5)
        landing_count += reward == 100 and abs(x) < 2 and abs(y) < 0.2
    assert landing_count > 5

    # Without a fuel cost, each reward is the change in the shaping potential.
    rows = run_episode(env, lambda _: 0, max_steps=20)
    potentials = -100 * (np.hypot(*rows[:, :2].T) + np.hypot(*rows[:, 2:4].T) + abs(rows[:, 4]))
    np.testing.assert_allclose(rows[1:, -2], np.diff(potentials), atol=1e-3)
