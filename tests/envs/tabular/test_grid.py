"""Grid tasks: their dynamics, their best returns and the sampling of their starts and goals."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import headstart as hs
from headstart.envs.task_env import TaskEnv
from headstart.envs.tasks import sample_task_env
from headstart.execution.lifetime import Lifetime, run_loop


@pytest.mark.parametrize("family", ["Chain", "Gridworld", "FourRooms", "DragonAge"])
@pytest.mark.parametrize("features", [False, True])
def test_tabular_env_passes_gymnasium_checks_and_renders(family, features, tmp_path):
    (tmp_path / "a.map").write_text("type octile\nheight 2\nwidth 3\nmap\n...\n.T.\n")
    settings = {"maps": str(tmp_path)} if family == "DragonAge" else {}
    env = gymnasium.make(f"headstart/{family}-v0", render_mode="rgb_array", features=features, **settings)
    check_env(env.unwrapped)
    env.reset(seed=0)
    frames = [env.render()]
    for action in range(env.action_space.n):
        env.step(action)
        frames.append(env.render())
    assert frames[0].dtype == np.uint8
    assert frames[0].shape[2] == 3
    assert any((frame != frames[0]).any() for frame in frames)


def test_task_env_replays_transitions_of_compiled_loop():
    task = sample_task_env(hs.FourRooms(size=9), 3)
    prior = hs.Prior(task.get_spaces().actions)
    rng = np.random.default_rng(0)
    lifetime = Lifetime.create(task, hs.QLearning(epsilon=1), prior, 1, rng, recorder_capacity=5000)
    run_loop(lifetime, 5000, 1)
    transitions = lifetime.recorder.flush_transitions()
    env = TaskEnv(task)
    assert env.reset()[0] == transitions.state[0]
    outcomes = [env.step(action)[:3] for action in transitions.action]
    assert outcomes == list(
        zip(transitions.next_state, transitions.reward, transitions.terminated, strict=True)
    )
    assert outcomes[-1][1:] == (10, True)


def test_best_return_from_shortest_path_matches_backward_induction():
    task = sample_task_env(hs.Gridworld(size=20, slip=0), 1)
    assert task.compute_best_return() == task.get_model().compute_best_return(task.max_steps)
    assert task.replace({"slip": 0.2}).compute_best_return() < task.compute_best_return()


@pytest.mark.parametrize("slip", [0.01, 0.2, 0.5, 0.9])
@pytest.mark.parametrize("max_steps", [150, 400, 5000])
def test_best_return_with_slip_matches_backward_induction(slip, max_steps):
    for seed in range(4):
        task = sample_task_env(hs.Gridworld(size=90, walls=0.25, slip=slip, max_steps=max_steps), seed)
        expected = task.get_model().compute_best_return(max_steps)
        assert task.compute_best_return() == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    "env", [hs.Gridworld(size=5, max_steps=3), hs.FourRooms(size=7), hs.Chain(length=40)]
)
def test_sampled_tasks_are_solvable_and_disjoint(env):
    for seed in range(5):
        tasks = hs.Tasks(n_source=8, n_heldout=20, n_validation=5).sample_tasks(
            env, seed, with_validation=True
        )
        params_by_split = {split: {str(task.params) for task in tasks[split]} for split in tasks}
        assert [len(params_by_split[split]) for split in ("source", "validation", "heldout")] == [8, 5, 20]
        assert len(set.union(*params_by_split.values())) == 33
        for task in tasks["heldout"] + tasks["source"]:
            assert task.env.replace({"slip": 0}).get_model().compute_best_return(env.max_steps) > 0


def test_heldout_tasks_are_independent_of_other_splits():
    env = hs.Gridworld(size=10)

    def sample_heldout_params(seed=0, **settings):
        tasks = hs.Tasks(**settings).sample_tasks(env, seed, with_validation=True)
        return [task.params for task in tasks["heldout"]]

    expected = sample_heldout_params(seed=0)
    assert sample_heldout_params(seed=0) == expected
    assert sample_heldout_params(n_source=30, n_validation=1) == expected
    assert sample_heldout_params(seed=1) != expected
    assert [task.params for task in hs.Tasks(seed=0).sample_tasks(env, 5)["heldout"]] == expected


def test_grid_rejects_goal_in_wall():
    with pytest.raises(hs.InputError, match=r"env.goal=\[0, 0\] is a wall"):
        sample_task_env(hs.FourRooms(goal=(0, 0)), 0)
