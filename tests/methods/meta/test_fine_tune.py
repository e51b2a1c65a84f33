import numpy as np
import pytest
from conftest import CHECKOUT
from factory_tasks import Corridor
from job_runs import interrupt_job, run_job
from masked_tasks import create_masked_task

import headstart as hs
from headstart.envs.mixture import TaskMixture
from headstart.envs.task_env import TaskEnv
from headstart.envs.tasks import Task

PENDULUM = {"name": "gymnasium", "id": "Pendulum-v1"}


def test_mixture_samples_each_task_with_its_own_step_limit():
    envs = [
        hs.Gymnasium(id=Corridor, kwargs={"size": 2}),
        hs.Gymnasium(id=Corridor, kwargs={"size": 9}, max_steps=5),
    ]
    env = TaskEnv(TaskMixture.from_envs(envs))
    outcomes = []
    for seed in range(40):
        env.reset(seed=seed)
        length, flags = next((count, flags) for count in range(1, 99) if any(flags := env.step(1)[2:4]))
        outcomes.append((length, *flags))
    assert set(outcomes) == {(2, True, False), (5, False, True)}
    assert 10 <= outcomes.count((2, True, False)) <= 30


def test_mixture_identity_depends_on_every_task():
    def get_identity(*sizes):
        envs = [hs.Gymnasium(id=Corridor, kwargs={"size": size}) for size in sizes]
        return Task("source", 0, {}, TaskMixture.from_envs(envs)).identity

    assert get_identity(2, 3) == get_identity(2, 3) != get_identity(2, 4)


@pytest.mark.parametrize(
    "learner",
    [
        {"name": "q_learning"},
        {"name": "dqn", "learning_starts": 100},
        {"name": "ppo", "n_steps": 64},
        "reinforce",
    ],
    ids=["q_learning", "dqn", "ppo", "reinforce"],
)
def test_fine_tune_acts_well_from_first_episode(learner):
    run = hs.compare(
        env={"id": Corridor, "kwargs": {"size": 8, "is_discrete": True}},
        tasks={"vary": {"reset_options.goal": {"integers": [5, 8]}}, "n_source": 2, "n_heldout": 2},
        learner=learner,
        method="fine_tune",
        source={"steps": 2000},
        eval={"episodes": 2},
        arm="fine_tune",
        baseline_arm="none",
        jobs=1,
    )
    assert run.summary["arms"]["fine_tune"]["source_steps"] == 4000
    assert run.metrics["fine_tune"]["mean_return"] > -11 > run.metrics["none"]["mean_return"]


@pytest.mark.parametrize("learner", ["dpg", "sac"])
def test_warm_start_takes_no_random_actions(learner):
    """A uniformly random action would soon leave the lower end of the range, where the policy is."""
    settings = {
        "budget": "smoke",
        "jobs": 1,
        "source": {"steps": 1200},
        "eval": {"steps": 1, "test_episodes": 0},
    }
    run = hs.compare(
        env=PENDULUM, learner={"name": learner, "net_arch": [16], "scaling": "running"}, **settings
    )
    parameters = run.prior.parameters
    assert parameters["scaling.count"].min() >= 2400
    bias_name = max(name for name in parameters if name.startswith("actor.") and name.endswith("bias"))
    bias = np.full_like(parameters[bias_name], -5)  # saturates the action, and shrinks any deviation
    prior = hs.Prior(run.prior.actions, parameters=parameters | {bias_name: bias})
    agent_learner = getattr(hs, learner.upper())(net_arch=[16], scaling="running")
    task = Task("source", 0, {}, hs.Gymnasium(id="Pendulum-v1"))
    job = hs.Job(task, agent_learner, prior, hs.Budget(steps=50), ("test",), max_recorded_steps=50)
    lifetime = job.create_lifetime()
    lifetime.run_steps(50, 1)
    assert lifetime.recorder.flush_transitions().control.max() < -0.5


def test_fine_tune_equals_pooled_start_on_compiled_tasks():
    settings = {"env": "cartpole", "learner": "ppo", "budget": "smoke", "jobs": 1, "baseline": False}
    methods = ("fine_tune", {"name": "pooled", "use": "start"})
    fine_tune_run, pooled_run = (hs.compare(method=method, **settings) for method in methods)
    assert fine_tune_run.prior.content_hash == pooled_run.prior.content_hash


def test_distillation_example_speeds_up_learning(monkeypatch):
    monkeypatch.syspath_prepend(CHECKOUT / "examples")
    run = hs.compare(
        env={"id": Corridor, "kwargs": {"size": 8, "is_discrete": True}},
        tasks={"n_source": 1, "n_heldout": 1},
        learner={"name": "ppo", "n_steps": 64, "n_envs": 1, "learning_rate": 0.003},
        method={"_target_": "distillation.Distillation", "weight": 10},
        source={"steps": 4000},
        eval={"steps": 1000, "test_episodes": 0},
        jobs=1,
    )
    baseline_return, student_return = (metrics["mean_return"] for metrics in run.metrics.values())
    assert student_return > baseline_return + 3


def test_job_on_mixture_resumes_exactly(tmp_path, monkeypatch):
    envs = [hs.Gymnasium(id=Corridor, kwargs={"size": size}) for size in (2, 5)]
    task = Task("source", 0, {}, TaskMixture.from_envs(envs))
    prior = hs.Prior(task.env.get_spaces().actions)
    job = hs.Job(task, hs.PPO(n_steps=64), prior, 40, ("test",), max_recorded_steps=999, keep_parameters=True)
    expected = run_job(job, tmp_path)
    interrupt_job(job, tmp_path, monkeypatch, 25)
    np.testing.assert_equal(run_job(job, tmp_path, "interrupted"), expected)
    assert "distance" in expected["transitions"]["info"]


@pytest.mark.parametrize("method", ["fine_tune", "macros_bpe"])
@pytest.mark.parametrize(
    "learner",
    [
        {"name": "dqn", "n_envs": 2, "learning_starts": 20},
        {"name": "ppo", "n_envs": 2, "n_steps": 16},
        {"name": "sb3", "algorithm": "PPO", "kwargs": {"n_steps": 16, "batch_size": 16}},
    ],
    ids=["dqn", "ppo", "sb3"],
)
def test_default_methods_follow_masks_on_every_backend(learner, method):
    """`MaskedCorridor` raises on an illegal action."""
    run = hs.compare(
        env=create_masked_task(),
        learner=learner,
        method=method,
        budget="smoke",
        source={"steps": 40},
        eval={"steps": 40, "test_interval": 40},
        arm="arm",
        baseline=False,
        jobs=1,
    )
    assert run.summary["arms"]["arm"]["source_steps"] >= 80
    assert run.prior.components
