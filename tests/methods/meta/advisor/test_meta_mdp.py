import numpy as np
import pytest
from advisor_bandit import EPISODE_COUNT, LEARNER, SCHEDULE, Bandit, compute_exact_return
from gymnasium.utils.env_checker import check_env
from scipy.special import softmax

import headstart as hs


def test_meta_mdp_return_equals_lifetime_return():
    """Theorem 4 of Garcia (2020)."""
    tasks = [Bandit(), Bandit(rewards=(1, 0, 0))]
    probabilities = softmax([0.5, -1, 0])
    env = hs.MetaMdp(tasks, LEARNER, EPISODE_COUNT, **SCHEDULE)
    rng = np.random.default_rng(0)
    returns = []
    for seed in range(3000):
        env.reset(seed=seed)
        steps = [env.step(rng.choice(3, p=probabilities)) for _ in range(EPISODE_COUNT)]
        _, rewards, terminations, _, _ = zip(*steps, strict=True)
        assert terminations == (False,) * (EPISODE_COUNT - 1) + (True,)
        assert sum(rewards) == env.lifetime.returns.sum()
        returns.append(sum(rewards))
    expected = np.mean([compute_exact_return(probabilities, task.rewards) for task in tasks])
    assert abs(np.mean(returns) - expected) < 3 * np.std(returns) / np.sqrt(len(returns))


@pytest.mark.parametrize("env_class", [hs.CartPole, hs.ContinuousCartPole])
def test_meta_mdp_follows_gymnasium_api(env_class):
    env = hs.MetaMdp([env_class(), env_class(force=5)], hs.PPO(), 3, initial_epsilon=1)
    with pytest.warns(UserWarning, match="infinity"):
        check_env(env, skip_render_check=True)
    observation, info = env.reset(seed=0)
    while info["agent_episode"] == 0:
        observation, _, _, _, info = env.step(env.action_space.sample())
    assert np.abs(observation[:4]).max() <= 0.05  # the next episode's initial state
    assert observation[4] > 0


def test_meta_mdp_supports_stable_baselines3():
    import stable_baselines3

    env = hs.MetaMdp([Bandit()], LEARNER, EPISODE_COUNT, initial_epsilon=1, decay=1)
    model = stable_baselines3.PPO("MlpPolicy", env, n_steps=128, learning_rate=0.01, seed=0).learn(1024)
    assert model.predict(env.reset()[0], deterministic=True)[0] == 2
