"""Greedy evaluation: its schedule, its values, and its isolation from training."""

import random
import threading
from dataclasses import dataclass, replace

import numpy as np
import pytest
from job_runs import interrupt_job, run_job

import headstart as hs
from headstart.base.budget import Budget, EvaluationSchedule
from headstart.envs.tasks import Task, sample_task_env
from headstart.execution import cache
from headstart.execution.evaluation import GreedyEvaluator
from headstart.execution.jobs import Job
from headstart.learners.random_agent import RandomLearner

CART_POLE = hs.Gymnasium(id="CartPole-v1", max_steps=40)
SMALL_PPO = hs.PPO(n_steps=32, batch_size=32, n_epochs=1, net_arch=(8,))


def create_job(env, learner, budget, interval, episode_count=3, prior=None):
    task = Task("heldout", 0, {}, sample_task_env(env, 0))
    prior = prior or hs.Prior(task.env.get_spaces().actions)
    schedule = EvaluationSchedule(interval, episode_count)
    return Job(task, learner, prior, budget, ("test",), keep_parameters=True, evaluation_schedule=schedule)


@dataclass
class CountingAgent:
    """Its `choose` changes its own state, and draws from a global generator."""

    choice_count: int = 0
    epsilon: float = 0.0

    def choose(self, step, repertoire, rng):
        self.choice_count += 1
        return (self.choice_count + random.randrange(2)) % 2

    def learn(self, step, repertoire, rng):
        pass

    def parameters(self):
        return {"choice_count": np.array([self.choice_count])}


class CountingLearner(RandomLearner):
    def build(self, spaces, repertoire, prior, rng):
        return CountingAgent()


class ConstantPolicy:
    def choose(self, step, repertoire, rng):
        return 0


@pytest.mark.parametrize(
    ("env", "learner"),
    [
        (hs.FourRooms(max_steps=50), hs.QLearning()),
        (hs.FourRooms(max_steps=50), hs.OptionCritic()),
        (CART_POLE, SMALL_PPO),
        (CART_POLE, hs.DQN(learning_starts=50, net_arch=(8,))),
        (hs.Gymnasium(id="Pendulum-v1", max_steps=40), hs.DPG(learning_starts=250, net_arch=(8,))),
        (CART_POLE.replace({"wrappers": ["NormalizeObservation"]}), SMALL_PPO),
        (hs.CartPole(), CountingLearner()),
    ],
    ids=["q_learning", "option_critic", "ppo", "dqn", "dpg", "normalization_wrapper", "stateful_choose"],
)
def test_evaluation_leaves_training_unchanged(env, learner, tmp_path):
    job = create_job(env, learner, Budget(steps=300), 70)
    result = run_job(job, tmp_path)
    evaluations = result.pop("evaluations")
    np.testing.assert_equal(result, run_job(replace(job, evaluation_schedule=None), tmp_path, "plain"))
    assert evaluations["global_step"][:, 0].tolist() == [0, 70, 140, 210, 280, 300]


def test_evaluation_counts_episodes_under_episode_budget(tmp_path):
    result = run_job(create_job(hs.FourRooms(max_steps=50), hs.QLearning(), 10, 4), tmp_path)
    assert result["evaluations"]["episode"][:, 0].tolist() == [0, 4, 8, 10]
    expected_steps = [0, *result["steps"].cumsum()[[3, 7, 9]]]
    assert result["evaluations"]["global_step"][:, 0].tolist() == expected_steps


def test_evaluation_scores_optimal_policy_without_exploration(tmp_path):
    env = hs.Gymnasium(id="CliffWalking-v1")  # it has no time limit, and an untrained policy may cycle
    result = run_job(create_job(env, hs.QLearning(epsilon=0.2), 300, 300, episode_count=2), tmp_path)
    assert result["evaluations"]["returns"][-1].tolist() == [-13, -13]
    assert result["evaluations"]["steps"].max() <= 10_000
    assert result["returns"][-50:].mean() < -20


def test_evaluation_repeats_test_seeds_across_evaluations_and_learners():
    steps = []
    for learner in (SMALL_PPO, hs.DQN()):
        evaluator = GreedyEvaluator(create_job(CART_POLE, learner, Budget(steps=10), 10, episode_count=10))
        evaluator.evaluate_policy(ConstantPolicy(), 0, 0)
        evaluator.evaluate_policy(ConstantPolicy(), 10, 0)
        steps += evaluator.get_log()["evaluations"]["steps"].tolist()
    assert steps == [steps[0]] * 4
    assert len(set(steps[0])) > 1


def test_evaluation_repeats_last_result_after_early_stop(tmp_path):
    job = create_job(hs.FourRooms(max_steps=50), hs.QLearning(), 10, 4)
    result = run_job(replace(job, solved_episode_count=2, solved_threshold=-1e9), tmp_path)
    assert result["evaluations"]["episode"][:, 0].tolist() == [0, 2, 2, 2]


def test_evaluation_resumes_exactly(tmp_path, monkeypatch):
    job = create_job(CART_POLE, SMALL_PPO, Budget(steps=400), 70)
    checkpoint = interrupt_job(job, tmp_path, monkeypatch, 8)
    assert len(checkpoint["evaluations"]["records"]) > 1
    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", 20)
    np.testing.assert_equal(run_job(job, tmp_path, "interrupted"), run_job(job, tmp_path))


def test_evaluation_covers_shared_lifetime(tmp_path):
    job = create_job(CART_POLE, hs.A3C(workers=2, net_arch=(4,)), Budget(steps=1500), 500)
    steps = run_job(job, tmp_path)["evaluations"]["global_step"][:, 0]
    assert steps[[0, -1]].tolist() == [0, 1500]
    assert (steps >= [0, 500, 1000, 1500]).all()


@pytest.mark.parametrize("has_lock", [False, True], ids=["graph_tensor", "lock"])
def test_evaluation_copies_agent_or_names_remedy(has_lock):
    import torch

    job = create_job(CART_POLE, CountingLearner(), 1, 1)
    lifetime = job.create_lifetime()
    lifetime.agent.member = threading.Lock() if has_lock else [torch.ones(1, requires_grad=True) * 2]
    evaluator = GreedyEvaluator(job)
    if has_lock:
        with pytest.raises(hs.InputError, match=r"cannot copy CountingAgent.*copy_for_evaluation"):
            evaluator.evaluate_lifetime(lifetime, 0, 0)
        lifetime.agent.copy_for_evaluation = ConstantPolicy
    evaluator.evaluate_lifetime(lifetime, 0, 0)
    assert evaluator.get_log()["evaluations"]["steps"].min() > 0
    assert lifetime.agent.choice_count == 0


def test_evaluation_uses_frozen_observation_statistics():
    features = []

    class RecordingPolicy:
        def choose(self, step, repertoire, rng):
            features.append(step.features.copy())
            return 0

    job = create_job(CART_POLE.replace({"wrappers": ["NormalizeObservation"]}), SMALL_PPO, 1, 1)
    dynamics = job.task.env.create_dynamics()
    dynamics.env.get_wrapper_attr("obs_rms").mean[:] = 100
    GreedyEvaluator(job).evaluate_policy(RecordingPolicy(), 0, 0, training_dynamics=dynamics)
    assert np.array(features) == pytest.approx(-100, abs=5)


def test_evaluation_follows_action_mask(tmp_path):
    env = hs.Gymnasium(id="Taxi-v4", action_masks=True, max_steps=20)
    result = run_job(create_job(env, hs.QLearning(), 1, 1), tmp_path)
    assert (result["evaluations"]["returns"] >= -20).all()  # a masked pickup or drop-off costs 10


def test_job_key_depends_on_evaluation_schedule():
    jobs = [create_job(CART_POLE, SMALL_PPO, 10, *schedule) for schedule in ((5, 3), (5, 4), (4, 3))]
    assert len({job.key for job in jobs}) == 3
