"""The Gymnasium wrapper that adds a prior's skills to an action space."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import headstart as hs
from headstart.envs.tabular.grid_layout import ACTIONS
from headstart.priors.skills.options import EdgeOptions
from headstart.spaces import Actions

PRIOR = hs.Prior(
    ACTIONS, hs.MacroSet(macros=((0, 0, 0), (1, 0))), hs.Weighted(probabilities=(0, 0, 0, 0, 0.1, 0.9))
)


def make_open_grid(**overrides):
    settings = {"size": 6, "walls": 0, "slip": 0, "start": (0, 0), "goal": (5, 5), **overrides}
    return gymnasium.make("headstart/Gridworld-v0", **settings)


def test_wrapper_runs_a_macro_and_discounts_its_rewards():
    env = PRIOR.wrap(make_open_grid(), gamma=0.5)
    env.reset(seed=0)
    state, reward, terminated, truncated, info = env.step(4)
    assert env.action_space == gymnasium.spaces.Discrete(6)
    assert (state, reward, terminated, truncated) == (3, -1.75, False, False)
    assert (info["steps"], info["discount"], info["undiscounted_reward"]) == (3, 0.125, -3)
    assert env.step(1)[0] == 9


@pytest.mark.parametrize(
    "settings, expected",
    [({"goal": (2, 0)}, (99, True, False)), ({"max_steps": 2, "goal": (0, 1)}, (-2, False, True))],
)
def test_wrapper_interrupts_a_macro_at_the_end_of_an_episode(settings, expected):
    env = PRIOR.wrap(make_open_grid(**settings))
    env.reset(seed=0)
    _, reward, terminated, truncated, info = env.step(4)
    assert (reward, terminated, truncated) == expected
    assert info["steps"] == 2


def test_wrapper_masks_options_outside_their_initiation_sets():
    env = hs.Prior(ACTIONS, EdgeOptions()).wrap(make_open_grid())
    assert env.reset(seed=0)[1]["action_mask"].tolist() == [1, 1, 1, 1, 1, 1, 0, 0]
    state, *_, info = env.step(4)
    assert (state, info["steps"], info["action_mask"].tolist()) == (5, 5, [1, 1, 1, 1, 0, 1, 1, 0])


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_wrapper_supports_third_party_environments():
    check_env(PRIOR.wrap(gymnasium.make("FrozenLake-v1")), skip_render_check=True)
    with pytest.raises(hs.InputError, match="made for 4 discrete"):
        PRIOR.wrap(gymnasium.make("CartPole-v1"))


def test_wrapper_appends_skill_scores_to_continuous_actions():
    prior = hs.Prior(Actions(low=(-2,), high=(2,)), hs.ControlMacroSet(macros=(((2,), (-1,)), ((0,),) * 3)))
    env = prior.wrap(gymnasium.make("Pendulum-v1"))
    reference_env = gymnasium.make("Pendulum-v1")
    assert env.action_space.shape == (3,)
    env.reset(seed=0)
    reference_env.reset(seed=0)
    for action, torques in (
        ([1.5, -0.2, -1], [1.5]),
        ([1.5, 0.9, 0.3], [2, -1]),
        ([1.5, 0.1, 0.3], [0, 0, 0]),
    ):
        expected = [reference_env.step(np.float32([torque]))[0] for torque in torques][-1]
        assert env.step(np.float32(action))[0].tolist() == expected.tolist()


def count_greedy_steps(env, model):
    state, _ = env.reset(seed=0)
    step_count = 0
    while True:
        state, _, terminated, truncated, info = env.step(model.predict(state, deterministic=True)[0])
        step_count += info["steps"]
        if terminated or truncated:
            return step_count


def test_wrapper_is_trainable_with_stable_baselines3():
    from stable_baselines3 import PPO

    env = PRIOR.wrap(make_open_grid(goal=(5, 2), goal_reward=1, max_steps=40), gamma=0.99)
    model = PPO("MlpPolicy", env, n_steps=256, learning_rate=3e-3, n_epochs=4, seed=0, device="cpu")
    assert count_greedy_steps(env, model) == 40
    assert count_greedy_steps(env, model.learn(4096)) <= 10
