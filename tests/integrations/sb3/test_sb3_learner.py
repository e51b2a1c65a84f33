"""Stable-Baselines3 as a learner: repeatability, warm starts, the discounting of skills, and errors."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from job_runs import run_job
from neural_lifetimes import Corridor

import headstart as hs
from headstart.base.budget import UNLIMITED, EvaluationSchedule
from headstart.envs.tasks import Task
from headstart.report.trust import references_external_code

TINY_NETWORK = {"policy_kwargs": {"net_arch": [8]}}
OFF_POLICY = TINY_NETWORK | {"learning_starts": 10, "batch_size": 8, "buffer_size": 100, "train_freq": 4}
LEARNERS = {
    "PPO": hs.SB3(normalize=True, kwargs=TINY_NETWORK | {"n_steps": 16, "batch_size": 16, "n_epochs": 1}),
    "A2C": hs.SB3(algorithm="stable_baselines3.a2c:A2C", kwargs=TINY_NETWORK),
    "DQN": hs.SB3(algorithm="DQN", kwargs=OFF_POLICY),
    "SAC": hs.SB3(algorithm="SAC", kwargs=OFF_POLICY),
    "TD3": hs.SB3(algorithm="TD3", kwargs=OFF_POLICY, action_noise_std=0.1),
}
TWO_STEPS_RIGHT = hs.MacroSet(macros=((0, 0),))


def create_job(env, learner, step_count, **components):
    prior = hs.Prior(env.get_spaces().actions, **components)
    return hs.Job(Task("heldout", 0, {}, env), learner, prior, hs.Budget(steps=step_count), (0,))


def train_model(job):
    with job.open_lifetime() as lifetime:
        lifetime.run_steps(job.budget.steps, UNLIMITED)
    return lifetime.agent.model


@pytest.mark.parametrize("name", LEARNERS)
def test_sb3_is_repeatable_and_unaffected_by_evaluation(name, tmp_path):
    env = hs.ContinuousCartPole(max_steps=20) if name in ("SAC", "TD3") else hs.CartPole(max_steps=20)
    job = replace(create_job(env, LEARNERS[name], 50), keep_parameters=True)
    tree = run_job(job, tmp_path)
    evaluated = run_job(replace(job, evaluation_schedule=EvaluationSchedule(25, 1)), tmp_path)
    reseeded = run_job(replace(job, stream=(1,)), tmp_path)
    assert tree["steps"].sum() == 50
    assert evaluated["evaluations"]["global_step"].ravel().tolist() == [0, 25, 50]
    np.testing.assert_equal(evaluated["parameters"], tree["parameters"])
    assert any((reseeded["parameters"][key] != array).any() for key, array in tree["parameters"].items())

    warm_job = create_job(env, LEARNERS[name], 0, parameters=tree["parameters"])
    np.testing.assert_equal(train_model(warm_job).parameters(), tree["parameters"])


def test_sb3_warm_start_takes_no_random_actions(tmp_path):
    learner = hs.SB3(algorithm="DQN", kwargs=OFF_POLICY | {"learning_starts": 99, "exploration_final_eps": 0})
    parameters = train_model(create_job(Corridor(), learner, 0)).parameters()
    parameters["policy.q_net.q_net.2.bias"][0] = 100  # always move right
    warm_tree = run_job(create_job(Corridor(), learner, 40, parameters=parameters), tmp_path)
    assert warm_tree["steps"].tolist() == [4] * 10
    assert len(run_job(create_job(Corridor(), learner, 40), tmp_path)["steps"]) < 10


def test_sb3_replay_discounts_skill_by_duration_and_stores_explorer_action():
    learner = LEARNERS["DQN"].replace({"gamma": 0.5, "epsilon": 1})
    explorer = hs.Weighted(probabilities=(0, 0, 1))
    for env, final_discount in ((Corridor(), 0), (Corridor(has_terminal_state=False, max_steps=4), 0.25)):
        job = create_job(env, learner, 10, skills=TWO_STEPS_RIGHT, explorer=explorer)
        batch = train_model(job).algorithm.replay_buffer._get_samples(np.arange(4))
        assert batch.actions.ravel().tolist() == [2] * 4
        assert batch.rewards.ravel().tolist() == [2 - 3 / 2, 0.5 + 4 / 2] * 2
        assert (0.5 * (1 - batch.dones)).ravel().tolist() == [0.25, final_discount] * 2


@pytest.mark.parametrize("has_terminal_state", [True, False])
def test_sb3_rollout_discounts_skill_by_duration(has_terminal_state):
    kwargs = TINY_NETWORK | {"n_steps": 3, "learning_rate": 0, "gae_lambda": 1}
    learner = hs.SB3(algorithm="A2C", gamma=0.5, epsilon=1, kwargs=kwargs)
    env = Corridor(has_terminal_state=has_terminal_state, max_steps=4)
    job = create_job(env, learner, 6, skills=TWO_STEPS_RIGHT, explorer=hs.Weighted(probabilities=(0, 0, 1)))
    with job.open_lifetime() as lifetime:
        algorithm = lifetime.agent.model.algorithm
        returns = []
        algorithm.train = lambda: returns.extend(algorithm.rollout_buffer.returns.ravel())
        lifetime.run_steps(6, UNLIMITED)
    values = algorithm.policy.predict_values(torch.eye(5)).ravel().tolist()
    second_return = 2.5 + (0 if has_terminal_state else 0.25 * values[4])
    assert returns == pytest.approx([0.5 + 0.25 * second_return, second_return, 0.5 + 0.25 * values[2]])


def test_sb3_schedule_follows_primitive_steps():
    kwargs = TINY_NETWORK | {"n_steps": 3, "learning_rate": "lin_0.01"}
    learner = hs.SB3(algorithm="A2C", epsilon=1, kwargs=kwargs)
    explorer = hs.Weighted(probabilities=(0, 0, 1))
    model = train_model(create_job(Corridor(), learner, 10, skills=TWO_STEPS_RIGHT, explorer=explorer))
    assert model.get_diagnostics()["learning_rate"] == pytest.approx(0.01 * (1 - 6 / 10))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"algorithm": "ppo"}, "Did you mean PPO"),
        ({"algorithm": "missing_package:PPO"}, "Importing learner.algorithm"),
        ({"algorithm": "pathlib:Path"}, "not a subclass of BaseAlgorithm"),
        ({"algorithm": "SAC"}, "Creating SAC failed"),
        ({"kwargs": {"n_step": 8}}, "Did you mean learner.kwargs.n_steps"),
        ({"kwargs": {"gamma": 0.9}}, "Use learner.gamma"),
        ({"kwargs": {"learning_rate": "lin_x"}}, "lin_0.001"),
        ({"kwargs": {"policy_kwargs": {"activation_fn": "relu"}}}, "module:Class"),
        ({"action_noise_std": 0.1}, "no effect with PPO"),
    ],
)
def test_sb3_check_rejects_invalid_settings(settings, message):
    with pytest.raises(hs.InputError, match=message):
        hs.SB3(**settings).check(Corridor().get_spaces())


def test_sb3_rejects_skills_with_n_step_replay():
    spaces = Corridor().get_spaces()
    with pytest.raises(hs.InputError, match="cannot use the skills"):
        hs.SB3(algorithm="DQN", kwargs={"n_steps": 3}).check_components([hs.MacroSet], "macros", spaces)


def test_sb3_rejects_parameters_of_other_network():
    parameters = train_model(create_job(Corridor(), LEARNERS["DQN"], 0)).parameters()
    with pytest.raises(hs.InputError, match="do not fit"):
        train_model(create_job(Corridor(), hs.SB3(algorithm="DQN"), 0, parameters=parameters))


def test_sb3_named_class_needs_trust():
    learner = hs.SB3(kwargs={"policy_kwargs": {"activation_fn": torch.nn.ELU}})
    assert references_external_code({"learner": learner.to_record()})
    assert not references_external_code({"learner": hs.SB3().to_record()})
    assert train_model(create_job(Corridor(), learner, 0)).algorithm.policy.activation_fn is torch.nn.ELU
