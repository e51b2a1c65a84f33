"""Learners, skills, explorers and methods on a task whose environment raises on an illegal action."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from masked_tasks import GOAL_STATE, create_masked_task

import headstart as hs
from headstart.base.budget import UNLIMITED
from headstart.execution.lifetime import Lifetime
from headstart.jit import can_compile, part
from headstart.learners.option_critic.agents import compute_rollout_gradients, mask_action_logits
from headstart.learners.random_agent import RandomAgent, RandomLearner
from headstart.methods.meta.maml.objective import FunctionalPolicy, MamlBatch
from headstart.networks.policy import sample_action, select_greedy_action
from headstart.priors.exploration.advice import ScheduledExplorer
from headstart.priors.exploration.explorers import EzGreedyExplorer, Weighted
from headstart.priors.skills.image_options import CnnOptionActionSet
from headstart.priors.skills.macros import MacroSet
from headstart.priors.skills.options import TabularOptions
from headstart.step import Step

TASK = create_masked_task()
SPACES = TASK.get_spaces()
MACROS = MacroSet(macros=((0, 1, 1), (1, 0)))
OPTIONS = TabularOptions(
    features=SPACES.state_features,
    policies=np.tile([[0.5, 0.5, 0], [1, 0, 0]], (GOAL_STATE + 1, 1, 1)),
    termination_probabilities=np.zeros((GOAL_STATE + 1, 2)),
)
LEARNERS = [
    hs.QLearning(),
    hs.DQN(learning_starts=10, batch_size=8, net_arch=(8,), epsilon_steps=50),
    hs.PPO(n_steps=16, net_arch=(8,)),
    hs.Reinforce(net_arch=(8,)),
    hs.A3C(workers=1, net_arch=(8,)),
    RandomLearner(),
]


def run_lifetime(learner, episode_count, learning=True, **components):
    prior = hs.Prior(SPACES.actions, **components)
    lifetime = Lifetime.create(TASK, learner, prior, episode_count, np.random.default_rng(0), learning)
    lifetime.run_steps(10**6, UNLIMITED)
    assert lifetime.is_finished
    return lifetime


@pytest.mark.parametrize("learner", LEARNERS, ids=lambda learner: learner.name)
@pytest.mark.parametrize(
    "components",
    [
        {},
        {"skills": MACROS, "explorer": EzGreedyExplorer(exponent=2, max_repeat_count=5)},
        {"skills": OPTIONS, "explorer": Weighted()},
        {"explorer": ScheduledExplorer(weighted=True)},
        {"explorer": Weighted(probabilities=(1, 0, 0))},
    ],
)
def test_learner_takes_only_legal_actions(learner, components):
    run_lifetime(learner, 8, **components)
    run_lifetime(learner, 1, learning=False, **components)


@pytest.mark.parametrize("tabular", [True, False])
def test_option_critic_learns_the_shortest_legal_path(tabular):
    learner = hs.OptionCritic(tabular=tabular, count=2, **({} if tabular else {"learning_rate": 0.003}))
    assert run_lifetime(learner, 200).steps[-20:].mean() < 5  # a uniform legal policy takes 8


@pytest.mark.parametrize("rule", ["executed", "windows"])
def test_q_learning_bootstraps_from_legal_actions_and_interrupted_macros(rule):
    learner = hs.QLearning(gamma=1, step_size=1, epsilon=1, initial_value=5, macro_updates=rule)
    values = run_lifetime(learner, 300, skills=MACROS).agent.values
    assert values[:GOAL_STATE].tolist() == [
        [-4, 5, -5, -4, 5],
        [5, -3, -4, 5, -3],
        [-2, 5, -3, -2, 5],
        [5, -1, -2, 5, -1],
    ]


@pytest.mark.parametrize("rule", ["expected", "weighted", "executed", "windows"])
def test_q_learning_evaluates_options_over_legal_actions(rule):
    learner = hs.QLearning(gamma=1, step_size=1, epsilon=1, initial_value=5, option_updates=rule)
    values = run_lifetime(learner, 300, skills=OPTIONS).agent.values
    assert values[:GOAL_STATE, 3:].tolist() == [[-4, -4], [-3, 5], [-2, -2], [-1, 5]]


def test_dqn_target_is_the_maximum_over_legal_actions():
    agent = run_lifetime(hs.DQN(gamma=1), 1).agent
    rows = np.flatnonzero(agent.replay_buffer.choices == 0)[:1]  # from state 0 to 1, where 0 is illegal
    next_q_values = np.array([[100, 3, 2]], np.float32)
    gradient = agent.compute_q_gradient(np.zeros_like(next_q_values), next_q_values, rows)
    assert gradient.tolist() == [[-(-1 + 3), 0, 0]]


@pytest.mark.parametrize("epsilon", [0, 1])
def test_policy_probabilities_are_over_the_choices_of_the_start_state(epsilon):
    agent = run_lifetime(hs.PPO(epsilon=epsilon), 5, skills=MACROS, explorer=Weighted()).agent
    rows = np.arange(agent.rollout.added_count)
    log_likelihoods, probabilities = agent.compute_log_likelihoods(np.zeros((len(rows), 5), np.float32), rows)
    parities = agent.rollout.features[rows].argmax(axis=1) % 2
    assert probabilities == pytest.approx(np.array([[1, 0, 1, 1, 0], [0, 1, 1, 0, 1]])[parities] / 3)
    assert log_likelihoods == pytest.approx(-np.log(3))


def test_action_selection_skips_a_masked_first_action():
    values = np.array([9, 1, 2], np.float32)
    action_mask = np.array([False, True, True])
    assert select_greedy_action(values, action_mask) == 2
    assert sample_action(values, action_mask, np.zeros(3, np.float32), 1 + 1e-6)[0] == 1


def test_option_critic_gradient_is_over_legal_actions():
    outputs = np.zeros((2, 4), np.float32)
    option_actions = np.array([[0, 2]])
    mask_action_logits(outputs, option_actions, np.array([[False, True, True]]))
    values = np.zeros((2, 1), np.float32)
    _, gradient = compute_rollout_gradients(values, outputs, option_actions, np.ones(1), True, 1.0, 0.0, 0.1)
    assert gradient[0] == pytest.approx([0, 0.5, -0.5, 0])


def test_maml_likelihood_is_over_legal_actions():
    action_masks = torch.tensor([[False, True, True]])
    batch = MamlBatch(torch.ones(1, 1), torch.tensor([2]), torch.zeros(1, 0), torch.ones(1), action_masks)
    log_likelihoods = FunctionalPolicy([1, 3], True).compute_log_likelihoods(torch.zeros(6), batch)
    assert log_likelihoods.item() == pytest.approx(np.log(0.5))


def test_agent_that_ignores_the_mask_is_stopped_before_the_step(monkeypatch):
    monkeypatch.setattr(RandomAgent, "choose", lambda *_: 1)
    with pytest.raises(hs.InputError, match="action mask forbids"):
        run_lifetime(RandomLearner(), 1, learning=False)


@pytest.mark.parametrize("rule", ["suffixes", "matches"])
def test_q_learning_rejects_macro_updates_that_assume_no_mask(rule):
    with pytest.raises(hs.InputError, match="does not support action masks"):
        hs.QLearning(macro_updates=rule).check(SPACES)


@part
class CompiledCorridorDynamics:
    """`MaskedCorridor` as a part, which counts illegal actions instead of raising."""

    action_mask: np.ndarray
    state: int = 0
    illegal_count: int = 0

    def reset(self, rng):
        self.state = 0
        self.update_mask()

    def step(self, step, rng):
        self.illegal_count += not self.action_mask[step.action]
        self.state += step.action != 2
        self.update_mask()
        step.reward = -1.0
        step.terminated = self.state == GOAL_STATE

    def update_mask(self):
        self.action_mask[0] = self.state % 2 == 0
        self.action_mask[1] = self.state % 2 == 1

    def observe(self, features):
        for state in range(len(features)):
            features[state] = state == self.state


def test_compiled_loop_follows_the_mask():
    prior = hs.Prior(SPACES.actions, skills=OPTIONS)
    lifetime = Lifetime.create(TASK, hs.QLearning(epsilon=0.5), prior, 50, np.random.default_rng(0))
    lifetime.switch_task(CompiledCorridorDynamics(np.ones(3, bool)), 30)
    assert can_compile(lifetime)
    lifetime.run_steps(10**6, UNLIMITED)
    assert lifetime.is_finished
    assert lifetime.dynamics.illegal_count == 0


def test_image_option_samples_legal_actions_and_terminates_without_one():
    network = SimpleNamespace(forward_single=lambda _: np.array([5, 0, -1e4, -1e4], np.float32))
    options = CnnOptionActionSet([network], 4, 3, 0.0, 0.0)
    options.bind_action_mask(np.array([False, True, True]))
    pixels = np.zeros(4, np.uint8)
    step = Step(pixels, pixels, np.zeros(0, np.float32), choice=3)
    options.write_action(step, np.random.default_rng(0))
    assert (step.action, options.get_termination_probability(0, step)) == (1, 0)
    options.action_mask[1] = False
    assert options.get_termination_probability(0, step) == 1
    assert [options.is_available(choice, 0, pixels) for choice in range(4)] == [False, False, True, False]


@pytest.mark.parametrize(
    ("method", "learner"),
    [("macros", "q_learning"), ("options", "dqn"), ("advisor", "ppo"), ("pooled", "ppo"), ("maml", "ppo")],
)
def test_method_runs_with_only_legal_actions(method, learner):
    env = {"name": "gymnasium", "id": "masked_tasks:MaskedCorridor-v0"}
    run = hs.compare(env=env, method=method, learner=learner, budget="smoke", baseline=False, jobs=1)
    assert any(not component.is_empty for component in run.prior.components.values())
