"""The chain's rewards and best return."""

import pytest

import headstart as hs
from headstart.envs.task_env import TaskEnv

RIGHT, LEFT = range(2)


@pytest.mark.parametrize(
    ("start", "action", "expected_return"),
    [(2, RIGHT, 1000 - 6), (2, LEFT, 10 - 1), (7, RIGHT, 10 - 1), (7, LEFT, 1000 - 6)],
)
def test_chain_gives_larger_reward_at_far_end(start, action, expected_return):
    env = TaskEnv(hs.Chain(length=10, start=start, slip=0))
    env.reset()
    rewards = []
    while not rewards or rewards[-1] < 0:
        rewards.append(env.step(action)[1])
    assert sum(rewards) == expected_return


@pytest.mark.parametrize(("max_steps", "expected_return"), [(1000, 994), (7, 994), (6, 9), (1, -1)])
def test_best_return_respects_max_steps(max_steps, expected_return):
    assert hs.Chain(length=10, start=2, slip=0, max_steps=max_steps).compute_best_return() == expected_return


def test_sample_tasks_rejects_chain_too_short_to_split():
    with pytest.raises(hs.InputError, match="also held out"):
        hs.Tasks().sample_tasks(hs.Chain(length=6), 0)
