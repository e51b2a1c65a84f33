"""Rollouts of fixed policies, for the tests of the built-in environments."""

import math

import numpy as np

from headstart.envs.task_env import TaskEnv


def run_episode(env, policy, seed=0, max_steps=1000):
    """Return one row for each step of `policy(observation)`: the observation, the reward and `terminated`."""
    observation, _ = env.reset(seed=seed)
    rows = []
    for _ in range(max_steps):
        observation, reward, terminated, truncated, _ = env.step(policy(observation))
        rows.append([*observation, reward, terminated])
        if terminated or truncated:
            break
    return np.array(rows)


def run_pixel_episode(task, policy, seed=0):
    """Return the last 51 observations and all the rewards of an episode of `policy(env, timestep)`."""
    env = TaskEnv(task)
    observations = [env.reset(seed=seed)[0]]
    rewards = []
    is_done = False
    while not is_done:
        observation, reward, terminated, truncated, _ = env.step(policy(env, len(rewards)))
        observations = [*observations[-50:], observation]
        rewards.append(reward)
        is_done = terminated or truncated
    return np.array(observations), np.array(rewards)


def make_random_policy(env):
    """Return a seeded policy that samples from the action space of `env`."""
    env.action_space.seed(0)
    return lambda _: env.action_space.sample()


def select_pumping_throttle(observation):
    """Return full throttle in the direction of a mountain car's velocity."""
    return np.array([math.copysign(1, observation[1])], np.float32)
