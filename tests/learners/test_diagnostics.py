"""The losses and the entropy that agents report."""

import math

import numpy as np
import pytest

import headstart as hs
from headstart.base.budget import Budget
from headstart.base.seeding import make_rng
from headstart.execution.lifetime import Lifetime
from headstart.learners.off_policy.replay import compute_td_gradient
from headstart.learners.on_policy.diagnostics import PolicyDiagnostics, compute_mean_entropy

POLICY_NAMES = {"policy_loss", "value_loss", "entropy", "approx_kl", "clip_fraction"}


@pytest.mark.parametrize(
    ("env_id", "learner", "expected_names"),
    [
        ("CartPole-v1", hs.PPO(n_steps=32, batch_size=16, net_arch=(8,)), POLICY_NAMES),
        ("CartPole-v1", hs.A3C(workers=1, net_arch=(8,)), POLICY_NAMES),
        ("CartPole-v1", hs.DQN(learning_starts=20, net_arch=(8,)), {"q_loss", "q_value", "epsilon"}),
        ("Pendulum-v1", hs.DPG(learning_starts=20, net_arch=(8,)), {"q_loss", "q_value", "actor_loss"}),
    ],
    ids=["ppo", "a3c", "dqn", "dpg"],
)
def test_agent_reports_diagnostics_after_first_update(env_id, learner, expected_names):
    env = hs.Gymnasium(id=env_id)
    lifetime = Lifetime.create(env, learner, hs.Prior(env.get_spaces().actions), Budget(steps=40), make_rng())
    assert lifetime.agent.get_diagnostics() == {}
    lifetime.run_steps(40, 40)
    diagnostics = lifetime.agent.get_diagnostics()
    assert diagnostics.keys() == expected_names
    assert diagnostics.get("q_loss", diagnostics.get("value_loss")) > 0
    if "entropy" in diagnostics:
        assert diagnostics["entropy"] == pytest.approx(math.log(2), abs=0.01)


@pytest.mark.parametrize(
    ("clip_range", "expected_loss"), [(0.2, -(1.2 * 3 - 1) / 2), (math.inf, math.log(2))]
)
def test_policy_diagnostics_match_definitions(clip_range, expected_loss):
    diagnostics = PolicyDiagnostics()
    log_likelihoods = np.log([0.5, 0.5])
    old_log_likelihoods = np.log([0.5, 0.25])
    advantages = np.array([-1.0, 3.0])
    rows = np.array([1, 0])
    diagnostics.measure_losses(
        log_likelihoods, old_log_likelihoods, np.ones((2, 1)), np.zeros((2, 1)), advantages, rows, clip_range
    )
    assert diagnostics.policy_loss == pytest.approx(expected_loss)
    assert diagnostics.value_loss == 4
    assert diagnostics.approx_kl == pytest.approx((1 - math.log(2)) / 2)
    assert diagnostics.clip_fraction == (0.5 if clip_range < 1 else 0)


def test_entropy_adds_softmax_and_gaussian():
    entropy = compute_mean_entropy(np.array([[0.5, 0.5], [1, 0]], np.float32), np.ones(1, np.float32))
    assert entropy == pytest.approx(math.log(2) / 2 + 1.4189385 + 1)


def test_td_loss_is_huber_loss():
    q_values = np.array([[1.0], [5.0]])
    zeros = np.zeros(2)
    masks = np.zeros((2, 0), bool)
    _, loss, mean_value = compute_td_gradient(
        q_values, q_values, np.zeros(2, int), zeros, zeros, masks, np.ones(2), zeros, np.arange(2), 2.0
    )
    assert (loss, mean_value) == ((0.5 + 2 * (5 - 1)) / 2, 3)
