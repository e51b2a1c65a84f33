"""Both backends' agents make the same updates when they get the same steps."""

import copy
import dataclasses

import numpy as np
import pytest
from masked_tasks import create_masked_task
from neural_lifetimes import Corridor
from tabular_lifetimes import create_lifetime

import headstart as hs
from headstart.execution.lifetime import run_loop
from headstart.learners.vectorized.base import StepBatch
from headstart.priors.skills.options import TabularOptions

# With this epsilon Adam's update is proportional to the gradient, so that an error of scale shows.
NETWORK = {"net_arch": (8,), "learning_rate": 0.1, "adam_epsilon": 1.0, "gamma": 0.9}
PPO = NETWORK | {"n_steps": 24, "batch_size": 24, "n_epochs": 3, "ent_coef": 0.1, "clip_range": 0.02}
REPLAY = NETWORK | {"buffer_size": 40, "batch_size": 8, "learning_starts": 10, "train_freq": 2, "tau": 0.5}
DQN = REPLAY | {"target_update_interval": 7, "warm_start_epsilon": 1}
CNN = {"approximator": "conv", "channels": (2, 2), "learning_rate": 0.01}
MACROS = {"skills": hs.MacroSet(macros=[(0, 1, 0), (1, 1)])}
CONTROL_MACROS = {"skills": hs.ControlMacroSet(macros=[[(3.0,), (5.0,)]])}
DISCRETE = Corridor(max_steps=7)
CONTINUOUS = Corridor(max_steps=7, continuous=True, has_terminal_state=False)


class MirroredAgent:
    """Acts as `agent`, and shows each of its steps to `vector_agent` too."""

    def __init__(self, agent, vector_agent, batch):
        self.agent = agent
        self.vector_agent = vector_agent
        self.batch = batch
        self.first_diagnostics = {}

    def __getattr__(self, name):
        return getattr(self.agent, name)

    def learn(self, step, repertoire, rng):
        batch = self.batch
        for field in dataclasses.fields(step):
            if isinstance(getattr(batch, field.name, None), np.ndarray):
                getattr(batch, field.name)[0] = getattr(step, field.name)
        batch.progress = step.progress
        batch.repertoires = [repertoire]
        batch.action_mask[:] = batch.next_action_mask
        batch.next_action_mask[0] = list_available_choices(repertoire, step)
        if step.elapsed == 1:
            start = dataclasses.replace(batch, elapsed=batch.elapsed - 1, time=batch.time - 1)
            self.vector_agent.choose(start, ~batch.is_active, copy.deepcopy(rng))
        self.vector_agent.learn(batch, copy.deepcopy(rng))
        self.agent.learn(step, repertoire, rng)
        if not self.first_diagnostics and (diagnostics := self.agent.get_diagnostics()):
            self.first_diagnostics = {
                "compiled": diagnostics,
                "vectorized": self.vector_agent.get_diagnostics(),
            }


def list_available_choices(repertoire, step):
    choices = range(repertoire.choices)
    return [repertoire.is_available(choice, step.next_state, step.next_features) for choice in choices]


def check_parity(env, learner, step_count=60, uses_kernels=False, **components):
    spaces = env.get_spaces()
    lifetime = create_lifetime(env, learner, hs.Budget(steps=step_count), **components)
    agent = lifetime.agent
    initial = agent.parameters()
    prior = hs.Prior(spaces.actions, **components | {"parameters": initial})
    rng = np.random.default_rng(1)
    if learner.approximator == "mlp" and not uses_kernels:
        learner = learner.replace({"approximator": "torch"})  # the same MLP, differentiated by autograd
    vector_agent = learner.build_vectorized(spaces, lifetime.repertoire, prior, rng, hs.Budget(1), 1, True)
    if hasattr(agent, "noise_rng"):
        vector_agent.noise_rng = copy.deepcopy(agent.noise_rng)
    batch = StepBatch.create_empty(spaces, 1, lifetime.repertoire.choices)
    lifetime.agent = MirroredAgent(agent, vector_agent, batch)
    for _ in range(step_count):
        if lifetime.step.time == 0:
            lifetime.start_episode()
            batch.next_action_mask[0] = list_available_choices(lifetime.repertoire, lifetime.step)
        run_loop.__wrapped__(lifetime, 1, step_count)

    expected = agent.parameters()
    actual = vector_agent.parameters()
    assert actual.keys() == expected.keys()
    for name in expected:
        change = expected[name] - initial[name]
        scale = np.abs(change).max(initial=0)
        assert scale > 1e-5 or "weight" not in name
        np.testing.assert_allclose(actual[name] - initial[name], change, 0, 2e-3 * scale + 1e-6, err_msg=name)
    reference = lifetime.agent.first_diagnostics
    assert any(name.endswith("loss") for name in reference["compiled"])
    for name, value in reference["compiled"].items():
        assert reference["vectorized"][name] == pytest.approx(value, rel=1e-3, abs=1e-5), name


@pytest.mark.parametrize(
    ("env", "settings", "components"),
    [
        (DISCRETE, {"reward_scale": 0.5, "critic_learning_rate_scale": 2}, MACROS),
        (DISCRETE, {"n_steps": 48, "batch_size": 48, "max_grad_norm": None}, {}),
        (DISCRETE, {"reward_scale": 1, "share_features_extractor": True, "scaling": "bounds"}, MACROS),
        (DISCRETE, {"reward_scale": 1, "learning_rate": "lin_0.1", "clip_range": "lin_0.02"}, {}),
        (DISCRETE, {"reward_scale": 1, "approximator": "linear", "order": 1}, {"explorer": hs.Weighted()}),
        (CONTINUOUS, {"reward_scale": 1, "initial_std": 0.15, "learning_rate": 0.01}, CONTROL_MACROS),
    ],
    ids=["macros", "return scaling", "shared", "schedules", "linear", "continuous"],
)
def test_ppo_updates_match(env, settings, components):
    check_parity(env, hs.PPO(**PPO | settings), **components)


def test_ppo_importance_weights_match():
    class ReportingPolicy:
        def should_explore(self, step, epsilon, rng):
            return rng.random() < 0.5

        def choose(self, step, repertoire, rng):
            return int(rng.random() < 0.1)

        def observe_choice(self, step, repertoire):
            step.explorer_rate = 0.5
            step.explorer_density = (0.9, 0.1)[step.choice]

    class ReportingExplorer(hs.Explorer):
        def build(self, spaces, repertoire):
            return ReportingPolicy()

    check_parity(DISCRETE, hs.PPO(**PPO, reward_scale=1), explorer=ReportingExplorer())


@pytest.mark.parametrize(
    ("settings", "components"),
    [
        ({"reward_scale": 0.5, "max_grad_norm": 0.5}, MACROS),
        ({"huber_delta": 0.5, "gradient_steps": -1, "learning_rate": "lin_0.1", "scaling": "none"}, {}),
        ({"greedy_skills": False}, MACROS),
    ],
    ids=["macros", "huber", "exploratory macros"],
)
def test_dqn_updates_match(settings, components):
    check_parity(DISCRETE, hs.DQN(**DQN | settings), **components)


def test_dqn_intra_option_updates_match():
    rng = np.random.default_rng(0)
    options = TabularOptions(
        features=DISCRETE.get_spaces().state_features[:4],  # so that they are unavailable in one state
        policies=rng.dirichlet([2, 2], (4, 2)),
        termination_probabilities=rng.uniform(0.1, 0.6, (4, 2)),
    )
    check_parity(DISCRETE, hs.DQN(**DQN), skills=options)


@pytest.mark.parametrize(
    ("settings", "components"),
    [({}, {}), ({"ent_coef": 0.3, "target_update_interval": 3}, CONTROL_MACROS)],
    ids=["learned ent_coef", "macros"],
)
def test_sac_updates_match(settings, components):
    check_parity(CONTINUOUS, hs.SAC(**REPLAY | settings), **components)


@pytest.mark.parametrize(
    ("env", "learner"),
    [
        (
            DISCRETE,
            hs.PPO(**PPO | {"learning_rate": "lin_0.1"}, reward_scale=1, critic_learning_rate_scale=2),
        ),
        (DISCRETE, hs.DQN(**DQN)),
        (CONTINUOUS, hs.SAC(**REPLAY)),
    ],
    ids=["ppo", "dqn", "sac"],
)
def test_updates_with_compiled_mlp_kernels_match(env, learner):
    check_parity(env, learner, uses_kernels=True)


@pytest.mark.parametrize("learner", [hs.PPO(**PPO, reward_scale=1), hs.DQN(**DQN)], ids=["ppo", "dqn"])
def test_masked_updates_match(learner):
    check_parity(create_masked_task(), learner, skills=hs.MacroSet(macros=[(0, 1), (2, 2)]))


@pytest.mark.parametrize(
    "learner",
    [
        hs.PPO(**PPO | CNN, reward_scale=1),
        hs.PPO(**PPO | CNN, reward_scale=1, scaling="bounds", share_features_extractor=True),
        hs.DQN(**DQN | CNN),
    ],
    ids=["ppo", "shared ppo", "dqn"],
)
def test_image_updates_match(learner):
    # With biases of 0, rounding would decide ReLU's gradient on the background, whose mean is subtracted.
    network_names = (
        ["q"] if learner.name == "dqn" else ["policy", "value"][: 2 - learner.share_features_extractor]
    )
    biases = {f"{name}.convolutions.{index}": np.full(2, 0.01) for name in network_names for index in (1, 3)}
    check_parity(hs.Driving(max_steps=25), learner, parameters=biases)
