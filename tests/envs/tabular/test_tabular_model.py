"""The exact transition model, against samples from the dynamics."""

import numpy as np
import pytest

import headstart as hs
from headstart.envs.task_env import TaskEnv
from headstart.envs.tasks import sample_task_env
from headstart.execution.lifetime import Lifetime, run_loop


def test_model_probabilities_match_sampled_frequencies():
    task = hs.Gridworld(size=5, walls=0, layout=0, start=(2, 2), goal=(3, 2), slip=0.2)
    env = TaskEnv(task)
    model = task.get_model()
    start, _ = env.reset(seed=0)
    next_states = []
    for _ in range(20_000):
        env.reset()
        next_states.append(env.step(0)[0])
    outcomes = slice(*model.offsets[4 * start : 4 * start + 2])
    frequencies = [np.mean(np.equal(next_states, state)) for state in model.successors[outcomes]]
    assert model.probabilities[outcomes] == pytest.approx([0.85, 0.05, 0.05, 0.05])
    assert frequencies == pytest.approx(model.probabilities[outcomes], abs=0.01)
    assert model.rewards[start, 0] == pytest.approx(0.85 * 100 - 0.15)


def test_optimal_q_values_achieve_best_return():
    task = sample_task_env(hs.Gridworld(size=15), 2)
    q_values = task.get_model().compute_optimal_q_values(1.0)
    prior = hs.Prior(task.get_spaces().actions, parameters={"values": q_values})
    episode_count = 20_000
    rng = np.random.default_rng(0)
    lifetime = Lifetime.create(task, hs.QLearning(), prior, episode_count, rng, learning=False)
    run_loop(lifetime, 10**8, episode_count)
    standard_error = lifetime.returns.std() / episode_count**0.5
    assert lifetime.returns.mean() == pytest.approx(task.compute_best_return(), abs=4 * standard_error)
