import numpy as np
import pytest
from gymnasium_tasks import parse_task

from headstart.envs import minigrid_view

pytest.importorskip("minigrid")


@pytest.mark.parametrize(
    ("env_id", "kwargs"),
    [
        ("MiniGrid-DoorKey-5x5-v0", {}),
        ("MiniGrid-DoorKey-5x5-v0", {"agent_view_size": 3}),
        ("MiniGrid-Empty-16x16-v0", {}),
        ("MiniGrid-Dynamic-Obstacles-6x6-v0", {}),
        ("MiniGrid-KeyCorridorS3R1-v0", {}),
        ("BabyAI-GoToLocal-v0", {}),
    ],
)
def test_cached_view_equals_minigrid_observation(monkeypatch, env_id, kwargs):
    monkeypatch.setattr(minigrid_view, "_images_by_view", {})
    dynamics = parse_task(env_id, kwargs=kwargs).create_dynamics()
    env = dynamics.env.unwrapped
    env.reset(seed=0)
    for action in np.random.default_rng(0).integers(env.action_space.n, size=1500):
        observation, _, terminated, truncated, _ = env.step(action)
        np.testing.assert_equal(observation, type(env).gen_obs(env))
        observation["image"].fill(9)
        if terminated or truncated:
            env.reset()
    assert 0 < len(minigrid_view._images_by_view) < 1500
