import pytest

from headstart.config.resolve import resolve_config


@pytest.mark.parametrize(
    ("config", "expected_settings"),
    [
        ({"env": "breakout"}, (16, 32)),
        ({"env": "amidar"}, (16, 32)),
        ({"env": "breakout", "learner.n_envs": None}, (None, 512)),
        ({"env": "breakout", "learner.n_envs": 64}, (64, 32)),
        ({"env": "breakout", "env.observation": "ram"}, (None, 512)),
        ({"env": "driving"}, (None, 256)),
        ({"env": "driving", "protocol": "transfer"}, (8, 32)),
        ({"env": {"name": "gymnasium", "id": "headstart/Driving-v0"}}, (16, 64)),
    ],
)
def test_images_select_vectorized_ppo_unless_one_environment_is_needed(config, expected_settings):
    learner = resolve_config(config).learner
    assert (learner.name, learner.n_envs, learner.n_steps) == ("ppo", *expected_settings)
