import itertools
import tracemalloc

import numpy as np
import pytest
from advisor_bandit import LEARNER, SCHEDULE, Bandit, compute_exact_return
from method_runs import SMOKE_CONFIG, get_arm_metrics
from scipy.special import softmax

import headstart as hs
from headstart.execution import cache


def test_advisor_learns_best_explorer_only_with_lifetime_credit():
    """Action 0 has the highest mean reward, but the agent finds it unaided: exploring action 2 is optimal."""
    task_rewards = [(1.0, 0.0, 1.8), (1.0, 0.0, 0.0)]
    episode_count = 30
    epsilon = 0.05

    def compute_total_return(policy):
        return sum(compute_exact_return(policy, rewards, episode_count, epsilon) for rewards in task_rewards)

    policies = [
        np.array(counts) / 10 for counts in itertools.product(range(11), repeat=3) if sum(counts) == 10
    ]
    assert max(policies, key=compute_total_return)[2] >= 0.9
    assert np.mean(task_rewards, axis=0).argmax() == 0

    def train_policy(credit):
        method = SCHEDULE | {
            "name": "advisor",
            "algorithm": "reinforce",
            "credit": credit,
            "net_arch": [],
            "iterations": 150,
            "updates": 1,
            "initial_epsilon": epsilon,
            "episodes": episode_count,
            "learning_rate": 0.1,
            "tasks_at_once": 20,
        }
        tasks = {"n_source": 20, "n_heldout": 1, "source": {"rewards": {"each": task_rewards}}}
        run = hs.compare(env=Bandit(), tasks=tasks, learner=LEARNER, method=method, eval={"episodes": 1})
        return softmax(run.prior.explorer.weights[3:])

    assert train_policy("lifetime")[2] > 0.8
    assert train_policy("episode")[2] < 0.5


@pytest.mark.parametrize(
    ("env", "learner"), [("four_rooms", "q_learning"), ("cartpole", "dqn"), ("cartpole_continuous", "ppo")]
)
def test_advisor_supports_learner_and_reloads_with_same_metrics(env, learner):
    method = {"name": "advisor", "observe_episode_index": True, "updates": 2}
    run = hs.compare(env=env, learner=learner, method=method, **SMOKE_CONFIG)
    reloaded_run = hs.compare(env=env, learner=learner, prior=run.path, jobs=1, **SMOKE_CONFIG)
    assert list(reloaded_run.metrics.values()) == list(run.metrics.values())
    assert run.summary["stages"]["advisor"]["lifetimes"] == 4
    assert "Credit horizon" in " ".join(run.summary["remarks"])


def test_advisor_memory_is_independent_of_iteration_count(monkeypatch):
    # Saving a checkpoint takes a constant 3 MB, and only a slow enough run would save one.
    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", np.inf)

    def measure_peak_bytes(iteration_count):
        method = {"name": "advisor", "iterations": iteration_count}
        tracemalloc.start()
        hs.compare(env="cartpole", learner="reinforce", method=method, jobs=1, **SMOKE_CONFIG)
        _, peak_bytes = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return peak_bytes

    measure_peak_bytes(1)  # loads the compiled code
    assert measure_peak_bytes(60) < 1.3 * measure_peak_bytes(10)


@pytest.mark.parametrize("learns_biases", [False, True])
def test_advisor_updates_biases_only_if_enabled(learns_biases):
    method = {"name": "advisor", "learns_biases": learns_biases, "episodes": 20}
    run = hs.compare(env="cartpole", learner="reinforce", method=method, **SMOKE_CONFIG)
    weights, biases = np.split(run.prior.explorer.weights, [-2])
    assert np.abs(weights).max() > 0.05
    assert biases.any() == learns_biases


def test_advisor_learns_to_defer_to_trained_agent():
    """The goal differs between tasks, so no exploratory action helps an agent that has found it."""

    def compute_regret(learns_when):
        method = {
            "name": "advisor",
            "learns_when": learns_when,
            "observe_state": False,
            "observe_episode_index": True,
            "decay": 1,
            "iterations": 20,
            "episodes": 200,
            "learning_rate": 0.1,
        }
        run = hs.compare(env={"name": "four_rooms", "size": 9}, method=method, budget="small", baseline=False)
        return get_arm_metrics(run)["regret"]

    assert compute_regret(learns_when=True) < compute_regret(learns_when=False) / 4


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ({"name": "uniform", "weighted": True}, "is for learner=reinforce or ppo"),
        ({"name": "advisor", "algorithm": "reinforce", "credit": "lifetime", "updates": 2}, "updates=1"),
    ],
)
def test_scheduled_methods_reject_invalid_settings(method, message):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(env="chain", method=method)
