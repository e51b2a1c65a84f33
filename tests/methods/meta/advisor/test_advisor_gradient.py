"""The advisor's advantage estimator and update, against the exact gradient on a bandit."""

import numpy as np
import pytest
from advisor_bandit import EPISODE_COUNT, LEARNER, REWARDS, SCHEDULE, Bandit, compute_exact_return
from scipy.special import softmax

import headstart as hs
from headstart.envs.tasks import Task
from headstart.execution.lifetime import Lifetime
from headstart.methods.meta.advisor.advantages import MonteCarloAdvantageEstimator
from headstart.methods.meta.advisor.trainer import update_policy
from headstart.methods.meta.meta_rollout import AdvisedLifetime
from headstart.priors.exploration.advice import AdvisorExplorer


def run_advised_lifetime(task, logits, episode_count, stream):
    explorer = AdvisorExplorer(
        net_arch=(),
        scaling="none",
        weights=np.r_[0, 0, 0, logits],
        log_std=np.zeros(0),
        moments=np.array([[1], [0], [1]]),
        **SCHEDULE,
    )
    return AdvisedLifetime.from_explorer(task, LEARNER, explorer, episode_count, stream).run_until(
        episode_count
    )


def estimate_gradient(logits, over_lifetime, has_baseline):
    """Return the mean, and its standard error, of the sum of advantage * grad log mu over a lifetime."""
    task = Task("source", 0, {}, Bandit())
    estimator = MonteCarloAdvantageEstimator(np.ones((1, EPISODE_COUNT)), over_lifetime, has_baseline)
    estimates = []
    for index in range(2000):
        segment = run_advised_lifetime(task, logits, EPISODE_COUNT, (0, index))
        scores = np.eye(3)[segment.choices] - softmax(logits)
        estimates.append(estimator.estimate_advantages(0, segment) @ scores)
    return np.mean(estimates, axis=0), np.std(estimates, axis=0) / np.sqrt(len(estimates))


def test_monte_carlo_advantages_give_unbiased_gradient():
    logits = np.array([0.5, -1, 0])
    returns = [
        [compute_exact_return(softmax(logits + sign * offset), REWARDS) for sign in (1, -1)]
        for offset in 1e-5 * np.eye(3)
    ]
    expected = np.subtract(*np.transpose(returns)) / 2e-5

    gradient, error_without_baseline = estimate_gradient(logits, over_lifetime=True, has_baseline=False)
    assert (abs(gradient - expected) < 3.5 * error_without_baseline).all()

    gradient, error = estimate_gradient(logits, over_lifetime=True, has_baseline=True)
    assert (abs(gradient - expected) < 3.5 * error).all()
    assert (error < error_without_baseline / 2).all()

    # The control: credit over one episode optimizes a different objective.
    gradient, error = estimate_gradient(logits, over_lifetime=False, has_baseline=True)
    assert abs(gradient - expected)[2] > 5 * error[2]


def test_update_policy_follows_score_function_gradient():
    learner = hs.Advisor(algorithm="reinforce", net_arch=(), scaling="none").build_policy_learner()
    task = Task("source", 0, {}, Bandit())
    rng = np.random.default_rng(0)
    agent = Lifetime.create(task.env, learner, hs.Prior(task.env.get_spaces().actions), 1, rng).agent
    segment = run_advised_lifetime(task, np.zeros(3), 200, (0,))
    advantages = rng.normal(size=len(segment.query_steps))
    update_policy(agent, [segment], advantages, rng)
    expected = advantages @ (np.eye(3)[segment.choices] - 1 / 3)
    gradient = -agent.policy.gradient[3:]
    assert gradient / np.linalg.norm(gradient) == pytest.approx(expected / np.linalg.norm(expected), abs=1e-4)
