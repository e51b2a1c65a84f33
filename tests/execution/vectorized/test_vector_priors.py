"""Priors in the vectorized loop, and exact resuming with each kind."""

import dataclasses
from typing import ClassVar

import numpy as np
import pytest
from gymnasium_tasks import parse_task
from job_runs import interrupt_job, run_job
from masked_tasks import create_masked_task
from vector_agents import Countdown, ProbeLearner, create_job, run_lifetime, stack_active_rows

import headstart as hs
from headstart.base.budget import UNLIMITED, Budget, EvaluationSchedule
from headstart.base.seeding import make_rng
from headstart.execution.vectorized import backend
from headstart.networks.config import NetworkConfig
from headstart.networks.torch_module import TorchNetwork
from headstart.priors.base import RewardTransform
from headstart.priors.exploration.advice import AdvisorExplorer, ScheduledExplorer
from headstart.priors.exploration.explorers import EzGreedyExplorer
from headstart.priors.skills import option_networks
from headstart.priors.skills.control_macros import ControlMacroSet
from headstart.priors.skills.image_options import ImageOptions, select_latest_frames
from headstart.priors.skills.macros import MacroSet
from headstart.priors.skills.option_networks import NetworkOptions

EXPLORING_LEARNER = ProbeLearner(epsilon=0.3)


@dataclasses.dataclass
class StepCounter:
    count: int = 0

    def on_episode_start(self, step):
        self.count = 0

    def transform_reward(self, step):
        self.count += 1
        return step.reward + self.count


class StepCountBonus(RewardTransform):
    kind: ClassVar[str] = "step_count_bonus"

    def build(self, spaces, gamma):
        return StepCounter()


def create_network_options(head, policy_size, termination_bias=0):
    weights = np.random.default_rng(0).normal(size=(2, 4 * (policy_size + 1)))
    weights[:, -1] += termination_bias
    scaling = np.array([[2.0, 2, 0], [2, 2, 1]])
    return NetworkOptions(
        head=head, option_count=2, layer_sizes=(3, policy_size + 1), weights=weights, scaling=scaling
    )


def create_image_options():
    spaces = select_latest_frames(hs.Driving().get_spaces(), 2)
    config = NetworkConfig(approximator="conv", channels=(2, 2), net_arch=())
    weights = [config.build_network(spaces, 16, make_rng(seed)).get_flat_parameters() for seed in range(2)]
    return ImageOptions(frame_count=2, channels=(2, 2), net_arch=(), weights=np.array(weights))


def create_advisor(**settings):
    moments = np.array([[1.0] * 3, [0] * 3, [1] * 3])
    weights = np.random.default_rng(0).normal(size=12).astype(np.float32) / 4
    return AdvisorExplorer(net_arch=(), weights=weights, log_std=np.zeros(0), moments=moments, **settings)


def run_with_prior(env, step_count, learner=EXPLORING_LEARNER, **components):
    prior = hs.Prior(env.get_spaces().actions, **components)
    return run_lifetime(create_job(env, Budget(steps=step_count), learner, prior))


def test_each_copy_runs_its_own_macro():
    macro = (2, 0, 1)
    tree, batches = run_with_prior(Countdown(), 400, skills=MacroSet(macros=(macro,)))
    choice, action, elapsed, completed = (
        stack_active_rows(batches, name) for name in ("choice", "action", "elapsed", "completed")
    )
    is_macro = choice == 3
    assert np.array_equal(action[is_macro], np.array(macro)[elapsed[is_macro] - 1])
    assert np.array_equal(action[~is_macro], choice[~is_macro])
    assert np.array_equal(completed, ~is_macro | (elapsed == 3))
    assert (elapsed <= stack_active_rows(batches, "time")).all()
    assert tree["decisions"].sum() == (elapsed == 1).sum() < 400
    assert any(set(batch.elapsed) == {1, 2, 3} for batch in batches)


def test_control_macro_writes_its_vectors():
    skills = ControlMacroSet(macros=(((0.5,), (-0.25,)),))
    _, batches = run_with_prior(parse_task("Pendulum-v1"), 16, ProbeLearner(fixed_choice=1), skills=skills)
    assert [set(batch.control.flat) for batch in batches] == [{0.5}, {-0.25}] * 2


def test_macro_follows_the_action_mask():
    _, batches = run_with_prior(create_masked_task(), 400, skills=MacroSet(macros=((0, 1), (1, 1))))
    parity = stack_active_rows(batches, "state") % 2
    assert np.array_equal(stack_active_rows(batches, "action_mask")[:, 3:], np.c_[1 - parity, parity])
    assert set(stack_active_rows(batches, "elapsed")[stack_active_rows(batches, "choice") == 4]) == {1}


def test_greedy_options_match_the_unbatched_action_set(monkeypatch):
    options = create_network_options("greedy", 3, termination_bias=2)
    with monkeypatch.context() as patch:
        patch.setattr(option_networks, "forward_mlp_single", None)
        _, batches = run_with_prior(Countdown(), 400, skills=options)
    reference = options.build(Countdown().get_spaces())
    option_steps = []
    for batch in batches:
        for index in range(batch.env_count):
            step = batch.get_step(index)
            expected_mask = [reference.is_available(choice, 0, step.next_features) for choice in range(5)]
            assert batch.next_action_mask[index].tolist() == expected_mask
            reference.write_action(step, make_rng())
            assert step.action == batch.action[index]
            assert step.completed == reference.should_terminate(step, make_rng())
            option_steps += [step.elapsed] * (step.choice >= 3)
    assert max(option_steps) > 1
    assert not stack_active_rows(batches, "next_action_mask").all()


@pytest.mark.parametrize("reads_all_options", [False, True])
def test_image_options_run_in_batches(monkeypatch, reads_all_options):
    monkeypatch.setattr("vector_agents.ProbeAgent.reads_all_options", reads_all_options, raising=False)
    options = create_image_options()
    env = hs.Driving()
    job = create_job(
        env, 4, ProbeLearner(fixed_choice=16), hs.Prior(env.get_spaces().actions, skills=options)
    )
    reference = options.build(env.get_spaces())
    with backend.open_vector_lifetime(job) as lifetime:
        for _ in range(5):
            with monkeypatch.context() as patch:
                patch.setattr(TorchNetwork, "forward_single", None)
                lifetime.take_step()
                steps = [lifetime.batch.get_step(index) for index in range(4)]
                betas = []
                for repertoire, step in zip(lifetime.batch.repertoires, steps, strict=True):
                    betas.append(repertoire.get_termination_probability(1, step))
                    if reads_all_options:
                        assert repertoire.compute_importance_weight(0, step) > 0
            assert betas == pytest.approx(
                [reference.get_termination_probability(1, step) for step in steps], 1e-4
            )
    assert len(set(betas)) == 4


def test_advisor_density_matches_the_unbatched_sampler():
    advisor = create_advisor(weighted=True, initial_epsilon=0.5, decay=1)
    spaces = Countdown().get_spaces()
    _, batches = run_with_prior(Countdown(), 400, explorer=advisor)
    sampler = advisor.build_sampler(spaces)
    for batch in batches:
        for step in map(batch.get_step, range(batch.env_count)):
            sampler.update_observation(step)
            density = sampler.compute_probabilities(step, MacroSet().build(spaces))[0]
            assert (step.explorer_rate, step.explorer_density) == pytest.approx((0.5, density), 1e-4)
            assert step.probability == pytest.approx(density if step.explored else 1, 1e-4)
    assert stack_active_rows(batches, "explored").mean() == pytest.approx(0.5, abs=0.1)


def test_explorer_schedule_follows_the_unit_of_the_budget():
    explorer = ScheduledExplorer(initial_epsilon=1, decay=0.99, min_epsilon=0, weighted=True)
    _, batches = run_with_prior(Countdown(), 200, explorer=explorer)
    expected_rates = 0.99 ** np.arange(0, 500, 10).repeat(4)  # it decays 500 times in a step budget
    assert stack_active_rows(batches, "explorer_rate") == pytest.approx(expected_rates, 0.011)
    _, batches = run_lifetime(
        create_job(Countdown(), 20, prior=hs.Prior(Countdown().get_spaces().actions, explorer=explorer))
    )
    assert stack_active_rows(batches, "explorer_rate") == pytest.approx(
        0.99 ** stack_active_rows(batches, "episode")
    )


def test_reward_transform_has_a_state_for_each_copy():
    tree, batches = run_with_prior(Countdown(), 100, components=[StepCountBonus()])
    assert np.array_equal(stack_active_rows(batches, "reward"), 1 + stack_active_rows(batches, "time"))
    assert np.array_equal(tree["returns"], tree["steps"])


RESUMED_CASES = {
    "primitives": lambda: (Countdown(), []),
    "global generators": lambda: (Countdown(noise="global"), []),
    "masks": lambda: (create_masked_task(), [MacroSet(macros=((0, 1, 2),))]),
    "ez-greedy": lambda: (
        Countdown(),
        [EzGreedyExplorer(exponent=1.5, max_repeat_count=9), StepCountBonus()],
    ),
    "options": lambda: (Countdown(), [create_network_options("softmax", 3), create_advisor()]),
    "gaussian options": lambda: (
        parse_task("Pendulum-v1", max_steps=9),
        [create_network_options("gaussian", 2)],
    ),
    "image options": lambda: (hs.Driving(max_steps=15), [create_image_options()]),
    "info": lambda: (parse_task("info_envs:ScriptedInfoEnv-v0"), []),
}


@pytest.mark.parametrize("case", RESUMED_CASES)
@pytest.mark.parametrize("budget", [Budget(steps=150), Budget(episodes=14)], ids=str)
def test_resumed_lifetime_equals_uninterrupted(tmp_path, monkeypatch, case, budget):
    env, components = RESUMED_CASES[case]()
    job = create_job(
        env,
        budget,
        EXPLORING_LEARNER,
        hs.Prior(env.get_spaces().actions, components=components),
        keep_parameters=True,
        max_recorded_steps=UNLIMITED,
        info_keys=("score",),
        evaluation_schedule=EvaluationSchedule(interval=budget.size // 2, episode_count=1),
    )
    expected_tree = run_job(job, tmp_path)
    monkeypatch.setattr(backend, "_PROGRESS_SECONDS", 0)
    saved_step_count = interrupt_job(job, tmp_path, monkeypatch, 5)["lifetime"]["step_count"]
    monkeypatch.setattr("headstart.execution.cache.CHECKPOINT_SECONDS", 1000)
    global_steps = []
    tree = run_job(job, tmp_path, "interrupted", lambda *report: global_steps.append(report[2]))
    assert global_steps[0] > saved_step_count > 4
    np.testing.assert_equal(tree, expected_tree)


def test_environment_with_hidden_state_restarts(tmp_path, monkeypatch):
    job = create_job(Countdown(noise="hidden"), 14)
    monkeypatch.setattr(backend, "_PROGRESS_SECONDS", 0)
    interrupt_job(job, tmp_path, monkeypatch, 5)
    global_steps = []
    run_job(job, tmp_path, "interrupted", lambda *report: global_steps.append(report[2]))
    assert global_steps[0] == 4
