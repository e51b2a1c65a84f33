"""DQN's cache of target values, which must not change what it learns."""

import numpy as np
import pytest

import headstart as hs
from headstart.execution.lifetime import Lifetime, run_loop
from headstart.learners.off_policy.target_cache import TargetCache

LEARNER = hs.DQN(
    net_arch=(16,), scaling="bounds", learning_starts=0, buffer_size=90, target_update_interval=50
)


def create_lifetime(learner):
    env = hs.CartPole()
    return Lifetime.create(env, learner, hs.Prior(env.get_spaces().actions), 100, np.random.default_rng(0))


def test_target_cache_leaves_parameters_equal():
    cached = create_lifetime(LEARNER)
    uncached = create_lifetime(LEARNER)
    uncached.agent.target_cache = TargetCache.create(90, 2, is_enabled=False)
    initial_parameters = cached.agent.q_network.values.copy()
    for lifetime in (cached, uncached):
        run_loop(lifetime, 500, 100)  # the buffer is overwritten five times
    assert cached.agent.target_cache.q_values.all()
    assert (cached.agent.q_network.values != initial_parameters).any()
    np.testing.assert_array_equal(cached.agent.q_network.values, uncached.agent.q_network.values)


def test_claim_stale_rows_returns_new_overwritten_and_outdated_rows():
    cache = TargetCache.create(buffer_size=4, choice_count=2, is_enabled=True)
    rows = np.array([3, 0, 3, 1])
    assert cache.claim_stale_rows(rows, added_count=4).tolist() == [3, 0, 1]
    assert cache.claim_stale_rows(rows, added_count=4).tolist() == []
    assert cache.claim_stale_rows(rows, added_count=5).tolist() == [0]
    cache.version += 1
    assert cache.claim_stale_rows(rows, added_count=5).tolist() == [3, 0, 1]


@pytest.mark.parametrize(
    "overrides", [{"scaling": "running"}, {"approximator": "torch"}, {"buffer_size": 2**21 + 1}]
)
def test_target_cache_is_disabled_for_varying_targets_or_large_buffer(overrides):
    assert len(create_lifetime(LEARNER.replace(overrides)).agent.target_cache.q_values) == 0
