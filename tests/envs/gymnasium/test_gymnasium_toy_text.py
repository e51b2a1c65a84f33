"""The exact models and the state coordinates of toy text environments."""

import numpy as np
import pytest
from gymnasium_tasks import parse_task

from headstart.envs.task_env import TaskEnv


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "Taxi-v4", "CliffWalkingSlippery-v1"])
def test_model_predicts_return_of_optimal_policy(env_id):
    env = parse_task(env_id, max_steps=2000)
    policy = env.get_model().compute_optimal_q_values(0.9999).argmax(axis=1)
    task_env = TaskEnv(env)
    returns = np.zeros(200)
    for seed in range(len(returns)):
        state, _ = task_env.reset(seed=seed)
        is_done = False
        while not is_done:
            state, reward, terminated, truncated, _ = task_env.step(policy[state])
            returns[seed] += reward
            is_done = terminated or truncated
    assert returns.mean() == pytest.approx(
        env.compute_best_return(), abs=4 * returns.std() / len(returns) ** 0.5
    )


def test_model_exists_only_if_transition_table_is_exact():
    assert parse_task("CliffWalking-v1").compute_best_return() == -13
    assert parse_task("CliffWalking-v1").deterministic and not parse_task("FrozenLake-v1").deterministic
    assert parse_task("Taxi-v4", kwargs={"fickle_passenger": True}).get_model() is None
    assert (
        parse_task(
            "CliffWalking-v1", wrappers=[{"name": "ClipReward", "kwargs": {"min_reward": -1}}]
        ).get_model()
        is None
    )


def test_features_are_coordinates():
    assert parse_task("CliffWalking-v1").get_spaces().state_features[36].tolist() == [0, 3]
    assert parse_task("FrozenLake-v1").get_spaces().state_features[7].tolist() == [3, 1]
