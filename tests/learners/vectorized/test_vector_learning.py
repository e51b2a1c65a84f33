"""Known answers for the torch agents, with several copies of a task."""

import numpy as np
import pytest
import torch
from job_runs import run_job
from masked_tasks import create_masked_task
from neural_lifetimes import LINEAR_NETWORK, SMALL_REPLAY, Corridor
from vector_lifetimes import create_vector_job, evaluate_all_states, train_vector_agent

import headstart as hs
from headstart.base.errors import DivergenceError

ENDLESS = {"rewards": (1, 1, 1), "has_terminal_state": False, "max_steps": 4}
TABLE = LINEAR_NETWORK | {"n_envs": 8, "gamma": 0.8, "learning_rate": "lin_0.1"}
PPO_TABLE = TABLE | {"n_steps": 4, "batch_size": 32, "n_epochs": 2, "reward_scale": 1}
REPLAY_TABLE = SMALL_REPLAY | TABLE | {"train_freq": 8, "batch_size": 64}
MACROS = [hs.MacroSet(macros=[(0, 0, 0), (1, 0)])]
RECALL_PPO = {"n_envs": 16, "n_steps": 12, "batch_size": 96, "net_arch": (16,), "learning_rate": 0.01}
RECURRENT = {"recurrent_size": 16, "sequence_length": 4}


@pytest.mark.parametrize("components", [[], MACROS], ids=["primitives", "limit inside a macro"])
def test_ppo_truncation_bootstraps_value(components):
    agent, _ = train_vector_agent(
        Corridor(**ENDLESS), hs.PPO(**PPO_TABLE | {"n_epochs": 4}), 6000, components=components
    )
    assert evaluate_all_states(agent).values.numpy() == pytest.approx(5, abs=0.1)  # 1 / (1 - gamma)


def test_ppo_termination_does_not_bootstrap():
    agent, _ = train_vector_agent(Corridor(rewards=(1, 1), continuous=True), hs.PPO(**PPO_TABLE), 3000)
    assert evaluate_all_states(agent).values[0].item() == pytest.approx(1, abs=0.05)


def test_dqn_truncation_bootstraps_value():
    learner = hs.DQN(**REPLAY_TABLE, epsilon=1)
    agent, _ = train_vector_agent(Corridor(**ENDLESS), learner, 4000, components=MACROS)
    assert evaluate_all_states(agent).q_values[:2].numpy() == pytest.approx(5, abs=0.1)


def test_sac_truncation_bootstraps_value():
    learner = hs.SAC(**REPLAY_TABLE | {"target_update_interval": 1}, ent_coef=1e-6)
    agent, _ = train_vector_agent(Corridor(**ENDLESS, continuous=True), learner, 3000)
    assert agent.get_diagnostics()["q_value"] == pytest.approx(5, abs=0.1)


def test_dqn_converges_to_smdp_values():
    env = Corridor()
    gamma = TABLE["gamma"]
    sequences = [(0,), (1,), *MACROS[0].macros]
    expected = np.zeros((5, 4))
    for _ in range(100):
        for start, choice in np.ndindex(4, 4):
            state = start
            rewards = []
            for action in sequences[choice]:
                if state < 4:
                    state = max(state + 1 - 2 * action, 0)
                    rewards.append(env.rewards[state])
            expected[start, choice] = np.polyval([expected[state].max(), *rewards[::-1]], gamma)
    agent, _ = train_vector_agent(env, hs.DQN(**REPLAY_TABLE, epsilon=1), 6000, components=MACROS)
    assert evaluate_all_states(agent).q_values[:4].numpy() == pytest.approx(expected[:4], abs=0.05)


@pytest.mark.parametrize("recurrent", ["gru", "lstm", None])
def test_only_recurrent_policy_recalls_cue(recurrent):
    learner = hs.PPO(**RECALL_PPO, **RECURRENT, recurrent=recurrent)
    env = hs.Gymnasium(id="CueRecall-v0")
    _, result = train_vector_agent(env, learner, 4800)
    parameters = [hs.InitialParameters(arrays=result["parameters"])]
    _, greedy_result = train_vector_agent(env, learner, 480, components=parameters, learning=False)
    assert greedy_result["returns"].mean() == (1 if recurrent else pytest.approx(0.5, abs=0.15))


@pytest.mark.parametrize("resets", [True, False])
def test_recurrent_state_crosses_episodes_only_on_request(resets):
    learner = hs.PPO(**RECALL_PPO, **RECURRENT, recurrent="gru", reset_recurrent_state=resets)
    agent, _ = train_vector_agent(hs.Gymnasium(id="CueRecall-v0"), learner, 16 * 4)
    records = agent.rollout.records[: agent.rollout.record_count]
    is_zero = ~agent.rollout.store.tensors[1][records["slot"].copy()].any(dim=1).numpy()
    assert np.array_equal(is_zero, records["starts_episode"] if resets else records["index"] == 1)


@pytest.mark.parametrize("resets", [True, False])
def test_recurrent_sequences_reproduce_acting_states(resets):
    """With constant weights, a pass over sequences gives the acting values, also around dropped skills."""
    settings = {"learning_rate": 1e-30, "scaling": "none", "reset_recurrent_state": resets}
    learner = hs.PPO(**RECALL_PPO | RECURRENT | settings, recurrent="lstm")
    batches = []

    def record_batches(agent):
        agent.run_update = lambda batch: batches.append(batch) or {}

    agent, _ = train_vector_agent(Corridor(**ENDLESS), learner, 1000, record_batches, components=MACROS)
    assert len(batches) > 8
    for batch in batches:
        torch.testing.assert_close(
            agent.evaluate_batch(batch, 4).values, agent.evaluate_batch(batch, 1).values
        )


@pytest.mark.parametrize(
    "learner", [hs.PPO(**PPO_TABLE | {"gamma": 0.9}), hs.DQN(**REPLAY_TABLE)], ids=["ppo", "dqn"]
)
def test_agents_choose_only_legal_actions(learner):
    env = create_masked_task()  # raises on an illegal action
    _, result = train_vector_agent(env, learner, 2000)
    parameters = [hs.InitialParameters(arrays=result["parameters"])]
    _, greedy_result = train_vector_agent(env, learner, 32, components=parameters, learning=False)
    assert greedy_result["returns"].tolist() == [-4] * 8


def test_warm_start_begins_with_loaded_policy():
    learner = hs.DQN(**LINEAR_NETWORK, n_envs=4, epsilon=0)
    arrays = {"q.0.weight": np.zeros((2, 5)), "q.0.bias": np.array([1.0, 0.0])}
    _, warm = train_vector_agent(Corridor(), learner, 64, components=[hs.InitialParameters(arrays=arrays)])
    _, cold = train_vector_agent(Corridor(), learner, 64)
    assert warm["steps"].tolist() == [4] * 16
    assert len(cold["steps"]) < 16


def test_divergence_is_reported():
    with pytest.raises(DivergenceError, match="The learner diverged"):
        train_vector_agent(
            Corridor(),
            hs.DQN(**REPLAY_TABLE | {"learning_rate": 1e30, "net_arch": (8,), "activation_fn": "relu"}),
            400,
        )


@pytest.mark.parametrize(
    ("env", "learner", "step_count"),
    [
        (hs.Gymnasium(id="CartPole-v1"), hs.PPO(n_steps=128, batch_size=128), 5000),
        (
            hs.Gymnasium(id="CartPole-v1"),
            hs.DQN(
                learning_starts=200,
                epsilon_steps=1000,
                gamma=0.9,
                train_freq=8,
                target_update_interval=50,
                learning_rate=0.003,
            ),
            3000,
        ),
    ],
    ids=["ppo", "dqn"],
)
def test_backends_have_level_learning_curves(env, learner, step_count, tmp_path):
    """Over three seeds, the mean episode length is similar, and well above the 22 steps of random actions."""
    vector_settings = {"n_envs": 4} | ({"n_steps": learner.n_steps // 4} if learner.name == "ppo" else {})
    compiled, vectorized = (
        np.mean(
            [
                run_job(create_vector_job(env, variant, step_count, seed), tmp_path)["steps"].mean()
                for seed in range(3)
            ]
        )
        for variant in (learner, learner.replace(vector_settings))
    )
    assert min(compiled, vectorized) > 35
    assert vectorized == pytest.approx(compiled, rel=0.3)
