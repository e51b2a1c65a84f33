import gymnasium
import numpy as np
import pytest
import torch
from gymnasium_tasks import parse_task
from job_runs import run_job
from masked_tasks import create_masked_task
from vector_agents import Countdown, ProbeLearner, create_job, run_lifetime, stack_active_rows

import headstart as hs
from headstart.base.budget import UNLIMITED, Budget, EvaluationSchedule
from headstart.base.errors import DivergenceError
from headstart.buffers.recorder import Transitions
from headstart.envs.mixture import TaskMixture
from headstart.execution.jobs import LifetimeResult
from headstart.networks.threads import limit_threads


@pytest.mark.parametrize("step_count", [1, 3, 4, 41, 42, 44])
def test_step_budget_is_exact(step_count):
    tree, batches = run_lifetime(create_job(Countdown(), Budget(steps=step_count)))
    assert tree["steps"].sum() == len(stack_active_rows(batches, "reward")) == step_count
    assert tree["steps"].all()
    assert np.array_equal(tree["returns"], tree["steps"])
    assert tree["complete"].sum() == stack_active_rows(batches, "terminated").sum()
    assert batches[-1].progress == 1


def test_episode_budget_has_no_bias_toward_short_episodes():
    job = create_job(Countdown(lengths=(1, 50)), 200, ProbeLearner(n_envs=100))
    tree, batches = run_lifetime(job)
    assert len(tree["steps"]) == 200
    assert tree["complete"].all()
    assert tree["steps"].sum() == len(stack_active_rows(batches, "reward"))
    assert (tree["steps"][:100] == 50).mean() == pytest.approx(0.5, abs=0.15)  # in end order it would be 0
    assert (tree["steps"] == 50).mean() == pytest.approx(0.5, abs=0.1)


def test_max_steps_cuts_an_episode_budget():
    tree, _ = run_lifetime(create_job(Countdown(lengths=(3,)), 10, max_steps=14))
    assert tree["steps"].tolist() == [3, 3, 3, 3, 1, 1, 0, 0, 0, 0]
    assert tree["complete"].tolist() == [True] * 4 + [False] * 6


def test_global_step_counts_the_steps_of_all_copies():
    tree, batches = run_lifetime(create_job(Countdown(), 30))
    expected_steps = np.zeros(30, int)
    for batch, step_count in zip(
        batches, np.cumsum([batch.is_active.sum() for batch in batches]), strict=True
    ):
        expected_steps[batch.episode[batch.ends_episode]] = step_count
    assert np.array_equal(LifetimeResult.from_tree(tree).global_step, expected_steps)


def test_reset_is_no_transition_and_truncation_keeps_the_final_observation():
    _, batches = run_lifetime(create_job(Countdown(max_steps=5), Budget(steps=200)))
    features, next_features, time, terminated, truncated = (
        stack_active_rows(batches, name)
        for name in ("features", "next_features", "time", "terminated", "truncated")
    )
    assert np.array_equal(next_features, features + np.array([0, 1, 0]))
    assert np.array_equal(time, next_features[:, 1])
    assert np.array_equal(terminated, time == features[:, 0])
    assert truncated.any()
    assert (next_features[truncated] == [7, 5, 0]).all()


def test_copies_and_episodes_have_different_seeds():
    _, batches = run_lifetime(create_job(parse_task("CartPole-v1"), 12))
    initial_features = stack_active_rows(batches, "features")[stack_active_rows(batches, "time") == 1]
    assert len(np.unique(initial_features, axis=0)) == 12


def test_solved_task_starts_no_more_episodes():
    tree, _ = run_lifetime(
        create_job(Countdown(lengths=(2, 7)), 500, solved_episode_count=3, solved_threshold=7)
    )
    started_count = np.count_nonzero(tree["steps"])
    window_sums = np.convolve(tree["steps"], np.ones(3), "valid")
    assert (window_sums == 21).argmax() + 3 <= started_count < 60
    assert window_sums.max() == 21
    assert tree["complete"].all()
    assert (tree["returns"][started_count:] == 7).all()


def test_recorded_episodes_are_contiguous():
    tree, _ = run_lifetime(
        create_job(Countdown(lengths=(2, 70)), Budget(steps=500), max_recorded_steps=UNLIMITED)
    )
    transitions = Transitions(**tree["transitions"])
    episodes = transitions.split_episodes()
    assert len(transitions) == 500
    assert [len(episode) for episode in episodes] == tree["steps"][tree["complete"]].tolist()
    for episode in episodes:
        assert episode.features[:, 1].tolist() == list(range(len(episode)))


def test_recording_has_infos_and_action_masks():
    scripted, masked = (
        run_lifetime(create_job(env, 9, max_recorded_steps=UNLIMITED))[0]["transitions"]
        for env in (parse_task("info_envs:ScriptedInfoEnv-v0"), create_masked_task())
    )
    assert np.array_equal(
        scripted["info"]["score"].reshape(9, 5), scripted["reward"].reshape(9, 5).cumsum(axis=1)
    )
    assert np.array_equal(masked["action_mask"][:, 1], masked["state"] % 2)


def test_recording_limit_keeps_the_first_episodes():
    full, limited = (
        run_lifetime(create_job(Countdown(), 20, max_recorded_steps=row_count))[0]["transitions"]
        for row_count in (UNLIMITED, 5)
    )
    assert np.array_equal(limited["features"], full["features"][:5])


def test_info_metrics_follow_their_episodes():
    tree, _ = run_lifetime(create_job(parse_task("info_envs:ScriptedInfoEnv-v0"), 20, info_keys=("score",)))
    assert np.array_equal(tree["info"]["info/score"], tree["returns"])
    assert np.array_equal(tree["info"]["success"], tree["returns"] >= 3)


def test_agent_learns_from_the_learning_reward():
    wrappers = [{"name": "ClipReward", "kwargs": {"min_reward": 0, "max_reward": 0.25}}]
    tree, batches = run_lifetime(create_job(parse_task("CartPole-v1", wrappers=wrappers), 5))
    assert np.array_equal(tree["returns"], tree["steps"])
    assert (stack_active_rows(batches, "reward") == 0.25).all()


def test_exploration_is_uniform_over_legal_actions():
    learner = ProbeLearner(epsilon=0.5, fixed_choice=2)
    _, batches = run_lifetime(create_job(create_masked_task(), Budget(steps=2000), learner))
    explored = stack_active_rows(batches, "explored")
    actions = stack_active_rows(batches, "action")
    assert explored.mean() == pytest.approx(0.5, abs=0.05)
    assert (actions[~explored] == 2).all()
    assert (actions[explored] == 2).mean() == pytest.approx(0.5, abs=0.05)
    assert np.array_equal(
        stack_active_rows(batches, "action_mask")[:, 1], stack_active_rows(batches, "state") % 2
    )


def test_mixture_applies_each_task_step_limit():
    mixture = TaskMixture.from_envs([Countdown(lengths=(9,), max_steps=limit) for limit in (2, 5)])
    assert set(run_lifetime(create_job(mixture, 20))[0]["steps"]) == {2, 5}


def test_non_finite_reward_is_an_error(tmp_path):
    job = create_job(Countdown().model_copy(update={"reward": np.nan}), 5)
    with pytest.raises(DivergenceError, match=r"probe stopped at step 0 .* not a finite number"):
        run_job(job, tmp_path)


def test_greedy_evaluations_leave_training_unchanged(tmp_path):
    schedule = EvaluationSchedule(interval=20, episode_count=3)
    plain, evaluated = (
        run_job(create_job(Countdown(), Budget(steps=50), keep_parameters=True, **options), tmp_path)
        for options in ({}, {"evaluation_schedule": schedule})
    )
    assert evaluated["evaluations"]["global_step"][:, 0].tolist() == [0, 20, 40, 50]
    assert evaluated["parameters"] == plain["parameters"]


def test_torch_threads_apply_until_the_run_ends(tmp_path):
    learner = hs.PPO(n_envs=2, n_steps=8, torch_threads=2)
    job = create_job(
        Countdown(),
        Budget(steps=20),
        learner,
        evaluation_schedule=EvaluationSchedule(interval=10, episode_count=1),
    )
    initial_count = torch.get_num_threads()
    thread_counts = set()
    with limit_threads():
        run_job(job, tmp_path, on_progress=lambda *_: thread_counts.add(torch.get_num_threads()))
    assert (thread_counts, torch.get_num_threads()) == ({2}, initial_count)


def test_progress_reports_every_episode_once(tmp_path):
    reports = []
    tree = run_job(create_job(Countdown(), 30), tmp_path, on_progress=lambda *report: reports.append(report))
    assert sorted(np.concatenate([report[1] for report in reports])) == sorted(tree["steps"])
    assert reports[-1][2] == tree["steps"].sum()


def test_atari_copy_matches_the_single_environment():
    pytest.importorskip("ale_py")
    env = hs.Breakout(random_walk=0, lives=1)
    tree, batches = run_lifetime(create_job(env, 2, ProbeLearner(n_envs=2)))
    single = gymnasium.make("headstart/Breakout-v0", random_walk=0, lives=1, frames_per_step=4)
    single.reset(seed=0)
    for batch in batches[: tree["steps"][1]]:
        observation, reward, terminated, *_ = single.step(batch.action[1])
        assert np.array_equal(observation.ravel(), batch.next_features[1])
        assert (reward, terminated) == (batch.reward[1], batch.terminated[1])
    assert terminated
