"""`env.attributes` and the values that a constructor derives from them."""

import gymnasium
import numpy as np
from gymnasium_tasks import (
    parse_task,
)


def run_right_pushes(env):
    """Return the observations of a cart-pole that is pushed to the right five times."""
    env.reset(seed=0)
    return np.array([env.step(1)[0] for _ in range(5)])


def test_attributes_update_derived_values():
    reference_env = gymnasium.make("CartPole-v1").unwrapped
    reference_env.masscart = 3.0
    observations = run_right_pushes(parse_task("CartPole-v1", attributes={"masscart": 3.0}).make())
    assert not np.allclose(observations, run_right_pushes(reference_env))
    reference_env.total_mass = 3.1
    np.testing.assert_array_equal(observations, run_right_pushes(reference_env))
    assert parse_task("MountainCar-v0", attributes={"max_speed": 0.5}).get_spaces().high[1] == 0.5


def test_attributes_override_class_constants_arguments_and_nested_objects():
    assert parse_task("Acrobot-v1", attributes={"LINK_MASS_2": 2.0}).make().LINK_MASS_2 == 2.0
    assert gymnasium.make("Acrobot-v1").unwrapped.LINK_MASS_2 == 1.0
    assert parse_task("Pendulum-v1", attributes={"g": 3.0}).make().g == 3.0
    hopper = parse_task("Hopper-v5").with_params({"attributes.model.opt.gravity": [0, 0, -3]})
    assert hopper.make().model.opt.gravity.tolist() == [0, 0, -3]
