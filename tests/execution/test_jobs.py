"""Jobs that resume, that have step budgets, and whose code draws from the global generators."""

import random
from dataclasses import dataclass, replace

import numpy as np
import pytest
from job_runs import interrupt_job, run_job

import headstart as hs
from headstart.base.budget import Budget
from headstart.envs.tasks import Task, Tasks, sample_task_env
from headstart.execution import cache
from headstart.execution.jobs import Job, LifetimeResult
from headstart.jit import part
from headstart.learners.random_agent import RandomLearner


def create_job(env, learner, budget, **options):
    task = Task("source", 0, {}, sample_task_env(env, 0))
    return Job(task, learner, hs.Prior(task.env.get_spaces().actions), budget, ("test",), **options)


def run_interrupted_job(job, directory, monkeypatch, episode_count):
    """Interrupt `job` after `episode_count` episodes, and return the result of resuming it."""
    interrupt_job(job, directory, monkeypatch, episode_count)
    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", 20)
    return run_job(job, directory, "interrupted")


@dataclass
class GlobalDrawAgent:
    offset: int
    epsilon: float = 0.0

    def choose(self, step, repertoire, rng):
        import torch

        return (self.offset + random.randrange(2) + np.random.randint(2) + int(torch.randint(2, ()))) % 2

    def learn(self, step, repertoire, rng):
        pass

    def parameters(self):
        return {"offset": np.array(self.offset)}


@part
class CompiledDrawAgent(GlobalDrawAgent):
    def choose(self, step, repertoire, rng):
        return (self.offset + random.randrange(2) + np.random.randint(2)) % 2


class GlobalDrawLearner(RandomLearner):
    is_compiled: bool = False

    def build(self, spaces, repertoire, prior, rng):
        import torch

        offset = random.randrange(10**6) + np.random.randint(10**6) + int(torch.randint(10**6, ()))
        return (CompiledDrawAgent if self.is_compiled else GlobalDrawAgent)(offset)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_global_draws_repeat_across_runs_and_resumes(is_compiled, tmp_path, monkeypatch):
    job = create_job(hs.CartPole(), GlobalDrawLearner(is_compiled=is_compiled), 12, keep_parameters=True)
    expected = run_job(job, tmp_path)
    assert job.is_compiled == is_compiled
    random.random()
    np.random.random()
    np.testing.assert_equal(run_job(job, tmp_path), expected)
    np.testing.assert_equal(run_interrupted_job(job, tmp_path, monkeypatch, 6), expected)
    assert run_job(replace(job, stream=("other",)), tmp_path)["steps"].tolist() != expected["steps"].tolist()


@pytest.mark.parametrize(
    "env, learner",
    [
        (hs.FourRooms(size=15), hs.QLearning()),
        (hs.Gymnasium(id="FrozenLake-v1"), hs.QLearning()),
        (hs.CartPole(), hs.PPO()),
        (hs.CartPole(), hs.DQN()),
    ],
    ids=["table", "gymnasium", "ppo", "dqn"],
)
def test_job_resumes_exactly_from_checkpoint(env, learner, tmp_path, monkeypatch):
    task = Tasks(n_source=1, n_heldout=1).sample_tasks(env, 0)["heldout"][0]
    prior = hs.Prior(task.env.get_spaces().actions, hs.MacroSet(macros=((0, 1), (1, 1, 0))))
    job = Job(task, learner, prior, 80, ("test",), max_recorded_steps=10**6, keep_parameters=True)
    expected = run_job(job, tmp_path)
    interrupt_job(job, tmp_path, monkeypatch, 60)
    reported_counts = []
    resumed = run_job(job, tmp_path, "interrupted", lambda returns, *_: reported_counts.append(len(returns)))
    assert reported_counts[0] >= 59
    np.testing.assert_equal(resumed, expected)


def test_job_restores_the_callers_global_generators(tmp_path):
    random.seed(1)
    np.random.seed(1)
    run_job(create_job(hs.CartPole(), GlobalDrawLearner(), 2), tmp_path)
    assert random.random() == random.Random(1).random()
    assert np.random.random() == np.random.RandomState(1).random()


def test_step_budget_gives_a_prefix_of_the_episode_budget(tmp_path):
    job = create_job(hs.Chain(), hs.QLearning(), 30)
    full_result = LifetimeResult.from_tree(run_job(job, tmp_path))
    step_count = int(full_result.global_step[19]) + 1
    prefix = LifetimeResult.from_tree(run_job(replace(job, length=Budget(steps=step_count)), tmp_path))
    assert prefix.returns[:20].tolist() == full_result.returns[:20].tolist()
    assert prefix.global_step.tolist() == [*full_result.global_step[:20], step_count]
    assert prefix.complete.tolist() == [True] * 20 + [False]
    assert job.key != replace(job, length=Budget(steps=30)).key
    assert job.key == replace(job, length=Budget(episodes=30)).key


def test_step_budget_resumes_exactly_after_the_log_has_grown(tmp_path, monkeypatch):
    monkeypatch.setattr("headstart.execution.lifetime._INITIAL_LOG_CAPACITY", 2)
    job = create_job(hs.Chain(max_steps=50), hs.QLearning(), Budget(steps=2000))
    np.testing.assert_equal(run_interrupted_job(job, tmp_path, monkeypatch, 10), run_job(job, tmp_path))


def test_solved_threshold_ends_a_step_budget_early(tmp_path):
    job = create_job(
        hs.Chain(), hs.QLearning(), Budget(steps=10**9), solved_episode_count=3, solved_threshold=-1e9
    )
    assert run_job(job, tmp_path)["complete"].tolist() == [True] * 3


def test_mean_return_weights_complete_episodes_by_their_steps():
    result = LifetimeResult(
        np.array([4.0, 8, 100]), np.array([30, 10, 5]), np.ones(3), {}, None, np.arange(3) < 2
    )
    job = create_job(hs.Chain(), hs.QLearning(), Budget(steps=45))
    assert job.compute_mean_return(result) == (30 * 4 + 15 * 8) / 45


@pytest.mark.parametrize("budget", [Budget(steps=3001), Budget(episodes=40)], ids=str)
def test_shared_lifetime_spends_exactly_its_budget_across_a_resume(budget, tmp_path, monkeypatch):
    job = create_job(hs.Gymnasium(id="CartPole-v1"), hs.A3C(workers=2), budget)
    result = LifetimeResult.from_tree(run_interrupted_job(job, tmp_path, monkeypatch, 10))
    assert {"steps": result.steps.sum(), "episodes": len(result.steps)}[budget.unit] == budget.size
    assert result.returns.tolist() == result.steps.tolist()  # each step has a reward of 1
    assert (~result.complete).sum() <= (2 if budget.steps else 0)
