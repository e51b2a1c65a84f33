"""The SMDP accumulator and the transition buffer that all learners share."""

import numpy as np
import pytest

import headstart as hs
from headstart.buffers.transitions import SmdpAccumulator, TransitionBuffer


def test_accumulator_discounts_rewards_until_reset():
    accumulator = SmdpAccumulator(0.5)
    for reward in (1.0, 2.0, 8.0):
        accumulator.add_reward(reward)
    assert (accumulator.reward, accumulator.discount) == (1 + 1 + 2, 0.125)
    accumulator.reset()
    accumulator.add_reward(3.0)
    assert (accumulator.reward, accumulator.discount) == (3, 0.5)


def test_buffer_overwrites_oldest_row():
    features = np.zeros(1, np.float32)
    buffer = TransitionBuffer.create(2, features, np.zeros(0, np.float32), reward_dtype=float)
    rows = [buffer.add(features + index, index, 0.1 * index, 0.5, features + index + 1) for index in range(3)]
    assert rows == [0, 1, 0]
    assert buffer.choices.tolist() == buffer.features[:, 0].tolist() == [2, 1]
    assert buffer.next_features[:, 0].tolist() == [3, 2]
    assert buffer.rewards.tolist() == [0.2, 0.1]


def test_buffer_over_memory_limit_names_setting():
    with pytest.raises(hs.InputError, match=r"learner\.buffer_size=1000000000 would take 52 GiB"):
        hs.DQN(buffer_size=10**9).check(hs.CartPole().get_spaces())
