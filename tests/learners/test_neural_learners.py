"""The learners with networks, on tiny tasks with known values. Most tests run the uncompiled loop."""

import numpy as np
import pytest
from neural_lifetimes import LINEAR_NETWORK, SMALL_NETWORK, SMALL_REPLAY, Corridor, run_uncompiled
from tabular_lifetimes import create_lifetime
from torch import nn

import headstart as hs
from headstart.base.errors import DivergenceError
from headstart.base.hashing import hash_tree
from headstart.base.serialization import read_tree, write_tree
from headstart.execution.checkpoint import capture_state, restore_state
from headstart.execution.lifetime import run_loop
from headstart.priors.base import Skills
from headstart.priors.skills.options import TabularOptionActionSet
from headstart.spaces import Actions, Spaces

LEARNERS = {
    "ppo": hs.PPO(**SMALL_NETWORK, n_steps=32, batch_size=16),
    "reinforce": hs.Reinforce(**SMALL_NETWORK),
    "dqn": hs.DQN(**SMALL_REPLAY),
    "dpg": hs.DPG(**SMALL_REPLAY | {"learning_rate": 0.003}),
}
MACRO_ONLY_COMPONENTS = {
    "skills": hs.MacroSet(macros=((0, 0, 0),)),
    "explorer": hs.Weighted(probabilities=(0, 0, 1)),
}


class SingleStateOption(Skills):
    """An option that moves right, and whose initiation set contains only state 1."""

    def get_names(self, actions):
        return ["right from 1"]

    def build(self, spaces):
        initiation_mask = (np.arange(spaces.states) == 1)[:, None]
        policies = initiation_mask[..., None] * [1.0, 0.0]
        return TabularOptionActionSet.from_tables(
            policies, np.ones(initiation_mask.shape), initiation_mask, 0.0
        )


def make_cartpole(learner_name):
    return hs.ContinuousCartPole(max_steps=200) if learner_name == "dpg" else hs.CartPole()


def build_repeat_macro(env, length):
    """Return a skill set with one macro, which repeats the action 0 or the control 3."""
    if env.get_spaces().actions.discrete:
        return hs.MacroSet(macros=((0,) * length,))
    return hs.ControlMacroSet(macros=(((3,),) * length,))


def predict_values(agent, features):
    """Return V(s) of an on-policy agent, or Q(s, .) of an off-policy one."""
    inputs = agent.normalizer.normalize_observation(np.float32(features))
    if hasattr(agent, "critic"):
        return agent.compute_q_values(agent.critic, inputs[None], agent.actor.forward_single(inputs)[None])[0]
    network = agent.value if hasattr(agent, "value") else agent.q_network
    return network.forward_single(inputs)


def record_transitions(env, learner, step_count, **arguments):
    lifetime = run_uncompiled(env, learner, step_count, recording=step_count, **arguments)
    return lifetime.recorder.flush_transitions()


@pytest.mark.parametrize("with_skill", [False, True])
@pytest.mark.parametrize("name", LEARNERS)
def test_truncation_bootstraps_value(name, with_skill):
    def learn_values(has_terminal_state):
        env = Corridor(
            rewards=(1,), has_terminal_state=has_terminal_state, max_steps=4, continuous=name == "dpg"
        )
        learner = LEARNERS[name].replace({"gamma": 0.8, "reward_scale": 1, "scaling": "none"})
        skills = build_repeat_macro(env, 3) if with_skill else hs.MacroSet()
        return predict_values(run_uncompiled(env, learner, 2500, skills=skills).agent, [1])

    assert learn_values(has_terminal_state=False) == pytest.approx(1 / (1 - 0.8), abs=0.2)
    assert learn_values(has_terminal_state=True) == pytest.approx(1, abs=0.2)


def test_dqn_converges_to_smdp_values():
    env = Corridor(max_steps=7)
    sequences = [(0,), (1,), (0, 0, 0), (0, 1, 0)]
    gamma = 0.7
    expected = np.zeros((5, 4))
    for _ in range(100):
        for start_state, choice in np.ndindex(4, 4):
            state = start_state
            discounted_reward = 0.0
            discount = 1.0
            for action in sequences[choice]:
                state = min(max(state + 1 - 2 * action, 0), 4)
                discounted_reward += discount * env.rewards[state]
                discount *= gamma * (state < 4)
            expected[start_state, choice] = discounted_reward + discount * expected[state].max()

    learner = LEARNERS["dqn"].replace(LINEAR_NETWORK | {"gamma": gamma, "epsilon": 1, "reward_scale": 0.25})
    agent = run_uncompiled(env, learner, 8000, skills=hs.MacroSet(macros=sequences[2:])).agent
    spaces = env.get_spaces()
    features = spaces.state_features[:4]
    values = np.array([predict_values(agent, row) / 0.25 for row in features])
    primitive_values = learner.compute_action_values(spaces, agent.parameters(), features)
    assert values == pytest.approx(expected[:4], abs=0.05)
    assert primitive_values == pytest.approx(expected[:4, :2], abs=0.05)


@pytest.mark.parametrize("has_terminal_state", [False, True])
def test_rollout_stores_one_row_per_skill_and_none_if_truncated(has_terminal_state):
    # The second macro takes one step, which reaches both the time limit and the last state.
    env = Corridor(max_steps=4, has_terminal_state=has_terminal_state)
    rollout = run_uncompiled(env, hs.PPO(gamma=0.5, epsilon=1), 4, **MACRO_ONLY_COMPONENTS).agent.rollout
    assert rollout.added_count == 1 + has_terminal_state
    assert rollout.rewards[:2].tolist() == [2 - 3 * 0.5 + 0.5 * 0.25, 4 * has_terminal_state]
    assert rollout.discounts[:2].tolist() == [0.5**3, 0]
    assert (rollout.features[0].argmax(), rollout.next_features[0].argmax()) == (0, 3)


@pytest.mark.parametrize(("greedy_skills", "expected"), [(True, [0, 0, 0, 2, 0]), (False, [0, 0, 0, 0])])
def test_replay_buffer_stores_every_primitive_inside_skill(greedy_skills, expected):
    env = Corridor(max_steps=4, has_terminal_state=False)
    agent = run_uncompiled(
        env, hs.DQN(epsilon=1, greedy_skills=greedy_skills), 4, **MACRO_ONLY_COMPONENTS
    ).agent
    assert agent.replay_buffer.choices[: agent.replay_buffer.added_count].tolist() == expected
    assert len(predict_values(agent, np.eye(5)[0])) == 2 + greedy_skills


@pytest.mark.parametrize(("name", "module_name"), [("ppo", "policy"), ("reinforce", "policy"), ("dqn", "q")])
def test_action_mask_excludes_option_outside_initiation_set(name, module_name):
    weights = np.float32([[0] * 5, [0] * 5, [500, 0, 500, 500, 500]])  # high wherever it cannot start
    lifetime = run_uncompiled(
        Corridor(),
        LEARNERS[name].replace(LINEAR_NETWORK | {"gamma": 0.5}),
        1500,
        recording=1500,
        skills=SingleStateOption(),
        parameters={f"{module_name}.0.weight": weights, "skills": np.array([1])},
    )
    transitions = lifetime.recorder.flush_transitions()
    assert set(transitions.state[transitions.choice == 2]) == {1}
    assert all(predict_values(lifetime.agent, row)[0] < 10 for row in np.eye(5))


@pytest.mark.parametrize("name", ["ppo", "reinforce", "dpg"])
def test_epsilon_applies_only_with_explorer(name):
    env = Corridor(continuous=True)
    learner = LEARNERS[name].replace({"epsilon": 0.3, "learning_rate": 1e-6})
    without_explorer = record_transitions(env, learner, 1000)
    with_explorer = record_transitions(env, learner, 1000, explorer=hs.Weighted())
    assert not without_explorer.explored.any()
    assert without_explorer.control.std() > 0.3
    assert without_explorer.control.min() >= 2
    assert without_explorer.control.max() <= 6
    assert without_explorer.control.mean() == pytest.approx(4, abs=0.15)
    assert with_explorer.explored.mean() == pytest.approx(0.3, abs=0.05)


def test_rollout_stores_explorer_control():
    env = Corridor(continuous=True)
    lifetime = run_uncompiled(env, hs.PPO(epsilon=1), 10, recording=10, explorer=hs.Weighted())
    expected = lifetime.recorder.flush_transitions().control
    assert 4 + 2 * lifetime.agent.rollout.controls[:10] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("biases", "expected_choice", "expected_controls"),
    [([0, 1, 2], 2, [6] * 4), ([0, 1, -1], 1, [3, 5] * 2), ([2, 1, 0], 0, [4] * 4)],
)
def test_dpg_selects_choice_with_max_q_value(biases, expected_choice, expected_controls):
    transitions = record_transitions(
        Corridor(continuous=True),
        hs.DPG(),
        4,
        learning=False,
        skills=hs.ControlMacroSet(macros=(((3,), (5,)), ((6,),))),
        parameters={"critic.4.bias": np.float32(biases), "skills": np.array([2])},
    )
    assert set(transitions.choice) == {expected_choice}
    assert transitions.control[:, 0] == pytest.approx(expected_controls, abs=0.05)


@pytest.mark.parametrize("name", ["ppo", "reinforce"])
@pytest.mark.parametrize(("macro_reward", "expected_choice"), [(1.0, 1), (-1.0, 0)])
def test_policy_selects_continuous_macro_only_if_rewarded(name, macro_reward, expected_choice):
    class BanditDynamics:
        """One step, whose reward is `macro_reward` for the macro's control and its negative otherwise."""

        state = 0

        def reset(self, rng):
            pass

        def step(self, step, rng):
            step.reward = macro_reward if step.control[0] == 3 else -macro_reward
            step.terminated = True

        def observe(self, features):
            features[:] = 1

    env = Corridor(rewards=(0,), continuous=True)
    lifetime = create_lifetime(env, LEARNERS[name], 600, skills=build_repeat_macro(env, 2), recording=600)
    lifetime.dynamics = BanditDynamics()
    run_loop(lifetime, 600, 600)
    assert np.mean(lifetime.recorder.flush_transitions().choice[-100:] == expected_choice) > 0.85


@pytest.mark.parametrize("name", LEARNERS)
def test_parameters_survive_storage_and_evaluation(name, tmp_path):
    env = make_cartpole(name)
    learner = LEARNERS[name]
    trained_agent = run_uncompiled(env, learner, 600).agent
    hs.Prior(env.get_spaces().actions, parameters=trained_agent.parameters()).save(tmp_path)
    parameters = hs.load(tmp_path).parameters
    lifetime = run_uncompiled(env, learner, 200, seed=1, learning=False, recording=200, parameters=parameters)
    assert hash_tree(lifetime.agent.parameters()) == hash_tree(trained_agent.parameters())

    transitions = lifetime.recorder.flush_transitions()
    acting_network = next(iter(trained_agent.get_named_modules().values()))
    inputs = trained_agent.normalizer.normalize_batch(transitions.features, np.arange(200))
    outputs, _ = acting_network.forward(inputs)
    if name == "dpg":
        assert transitions.control == pytest.approx(np.tanh(outputs), abs=1e-5)
    else:
        assert np.array_equal(transitions.action, outputs.argmax(axis=1))


@pytest.mark.parametrize("name", LEARNERS)
def test_load_parameters_extends_outputs_for_added_skills(name):
    env = make_cartpole(name)
    learner = LEARNERS[name]
    original = run_uncompiled(env, learner, 100).agent.parameters()
    lifetime = create_lifetime(env, learner, skills=build_repeat_macro(env, 2), parameters=original)
    extended = lifetime.agent.parameters()
    assert sum(extended[key].shape != original[key].shape for key in original) == 2  # the output layer
    for key in original.keys() - {"skills"}:
        assert np.array_equal(extended[key][: len(original[key])], original[key])
    with pytest.raises(hs.InputError, match="has the shape"):
        create_lifetime(env, learner, parameters=extended)


def test_load_parameters_rejects_incompatible_arrays():
    ppo_parameters = create_lifetime(hs.CartPole(), hs.PPO()).agent.parameters()
    for learner, parameters, message in [
        (hs.DQN(), ppo_parameters, "is not a parameter of this learner"),
        (hs.PPO(net_arch=(32, 32)), ppo_parameters, r"has the shape \(64,\), not \(32,\)"),
        (hs.PPO(), ppo_parameters | {"value.4.bias": np.float32([np.nan])}, "value.4.bias is not finite"),
    ]:
        with pytest.raises(hs.InputError, match=message):
            create_lifetime(hs.CartPole(), learner, parameters=parameters)


@pytest.mark.parametrize("name", ["dqn", "dpg"])
def test_warm_start_skips_epsilon_decay(name):
    env = make_cartpole(name)
    learner = LEARNERS[name].replace({"initial_epsilon": 1, "epsilon": 0.1, "epsilon_steps": 10**6})
    parameters = create_lifetime(env, learner).agent.parameters()

    def measure_exploration(learner, parameters):
        return record_transitions(
            env, learner, 400, parameters=parameters, explorer=hs.Weighted()
        ).explored.mean()

    assert measure_exploration(learner, parameters) == pytest.approx(0.1, abs=0.05)
    overridden = learner.replace({"warm_start_epsilon": 0.5})
    assert measure_exploration(overridden, parameters) == pytest.approx(0.5, abs=0.08)
    assert measure_exploration(overridden, {}) > 0.99
    assert measure_exploration(learner, {"scaling.mean": parameters["scaling.mean"]}) > 0.99


@pytest.mark.parametrize("with_skill", [False, True])
def test_warm_started_dqn_is_optimal_from_first_episode(with_skill):
    env = Corridor(rewards=(-1,) * 5)
    weights = np.float32([[-4, -3, -2, -1, 0], [-5, -5, -4, -3, 0]])  # the optimal action values
    parameters = {"q.0.weight": weights, "q.0.bias": np.zeros(2, np.float32)}
    skills = hs.MacroSet(macros=((1, 1),) * with_skill)
    lifetime = run_uncompiled(
        env, hs.DQN(**LINEAR_NETWORK, epsilon=0), 40, parameters=parameters, skills=skills
    )
    assert lifetime.returns[:10].tolist() == [-4] * 10


@pytest.mark.parametrize(
    "settings",
    [
        {"approximator": "mlp"},
        {"approximator": "linear"},
        {"approximator": "torch"},
        {"share_features_extractor": True},
    ],
)
def test_find_inactive_settings_matches_effect_on_training(settings):
    env = hs.CartPole()
    learner = LEARNERS["ppo"].replace(settings)
    changes = {
        "net_arch": (8,),
        "channels": (4,),
        "activation_fn": "relu",
        "weight_init": "uniform",
        "order": 2,
        "coupling": 1,
        "initial_std": 0.1,
        "clip_range": 1e-3,
        "critic_learning_rate_scale": 2,
        "vf_coef": 2,
        "torch_threads": 2,
        "cuda_graphs": False,
        "recurrent_size": 8,
        "sequence_length": 4,
        "reset_recurrent_state": False,
    }

    def hash_trained_parameters(learner):
        return hash_tree(run_uncompiled(env, learner, 32).agent.parameters())

    expected = hash_trained_parameters(learner)
    ineffective_keys = {
        key
        for key, value in changes.items()
        if hash_trained_parameters(learner.replace({key: value})) == expected
    }
    assert learner.find_inactive_settings(env.get_spaces()).keys() == ineffective_keys


@pytest.mark.parametrize(("learner", "env"), [(hs.DQN(), hs.ContinuousCartPole()), (hs.DPG(), hs.CartPole())])
def test_check_rejects_unsupported_action_type(learner, env):
    with pytest.raises(hs.InputError, match="learner=ppo"):
        learner.check(env.get_spaces())


@pytest.mark.parametrize("name", LEARNERS)
def test_divergence_stops_compiled_loop(name):
    learner = LEARNERS[name].replace({"learning_rate": 1e30, "activation_fn": "relu"})
    lifetime = create_lifetime(make_cartpole(name), learner)
    with pytest.raises(DivergenceError, match=r"learner\.learning_rate"):
        run_loop(lifetime, 500, 10_000)


@pytest.mark.parametrize("name", LEARNERS)
def test_torch_approximator_matches_compiled_mlp(name):
    def train_parameters(approximator, step_count):
        learner = LEARNERS[name].replace({"approximator": approximator})
        return run_uncompiled(make_cartpole(name), learner, step_count).agent.parameters()

    initial_parameters = train_parameters("mlp", 0)
    mlp_parameters = train_parameters("mlp", 100)
    torch_parameters = train_parameters("torch", 100)
    assert mlp_parameters.keys() == torch_parameters.keys()
    for key, array in mlp_parameters.items():
        assert torch_parameters[key] == pytest.approx(array, abs=2e-3), key
        assert "weight" not in key or abs(array - initial_parameters[key]).max() > 0.01


@pytest.mark.parametrize("approximator", ["mlp", "linear", "torch"])
@pytest.mark.parametrize("name", ["ppo", "dpg"])
def test_restored_lifetime_continues_identically(name, approximator, tmp_path):
    env = hs.ContinuousCartPole()
    learner = LEARNERS[name].replace({"approximator": approximator})
    original = create_lifetime(env, learner, 10_000)
    restored = create_lifetime(env, learner, 10_000, seed=1)
    run_loop.__wrapped__(original, 10_000, 3)
    write_tree(tmp_path / "checkpoint", capture_state(original))
    restore_state(restored, read_tree(tmp_path / "checkpoint"))
    for lifetime in (original, restored):
        run_loop.__wrapped__(lifetime, 100, 10_000)
    assert hash_tree(original.agent.parameters()) == hash_tree(restored.agent.parameters())


def build_conv1d_module(shape, output_count):
    return nn.Sequential(nn.Conv1d(shape[0], 4, 2), nn.Tanh(), nn.Flatten(), nn.LazyLinear(output_count))


def test_user_module_learns_from_unflattened_uint8_features():
    class ByteCorridor(Corridor):
        def get_spaces(self):
            low = np.zeros((2, 3), np.uint8)
            high = np.full((2, 3), 255, np.uint8)
            return Spaces(Actions.from_count(2), low, high, 255 * np.eye(6, dtype=np.uint8))

    learner = LEARNERS["ppo"].replace({"approximator": "torch", "module": f"{__name__}:build_conv1d_module"})
    lifetime = run_uncompiled(ByteCorridor(rewards=(-1,) * 6), learner, 1000)
    assert lifetime.agent.rollout.features.dtype == np.uint8
    assert lifetime.returns[: lifetime.step.episode][-10:].mean() > -6  # the optimal return is -5


@pytest.mark.parametrize("approximator", ["mlp", "linear"])
@pytest.mark.parametrize("name", ["ppo", "reinforce", "dqn"])
def test_neural_learners_solve_gridworld(name, approximator):
    env = hs.Gridworld(size=5, walls=0, start=(0, 4), goal=(3, 1), slip=0, max_steps=30)
    learner = LEARNERS[name].replace({"approximator": approximator, "gamma": 0.9})
    if name == "dqn":
        learner = learner.replace({"reward_scale": 0.01, "learning_rate": 0.002, "epsilon_steps": 3000})
    lifetimes = [run_uncompiled(env, learner, 5000, seed=seed) for seed in range(3)]
    initial_lengths = [lifetime.steps[:5] for lifetime in lifetimes]
    final_lengths = [lifetime.steps[: lifetime.step.episode][-30:] for lifetime in lifetimes]
    assert np.median(initial_lengths) > 15
    assert np.median(final_lengths) <= 7  # the shortest path has 6 steps
