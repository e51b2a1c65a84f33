"""A learner that owns its loop: hill climbing on the weights of a linear policy."""

import numpy as np
from pydantic import Field

from headstart import ExternalLearner, InputError


class LinearPolicy:
    def __init__(self, env, parameters, seed, noise_std):
        self.env = env
        self.noise_std = noise_std
        self.rng = np.random.default_rng(seed)
        self.weights = np.zeros((env.action_space.n, np.prod(env.observation_space.shape)))
        if parameters:  # a prior's weights have no rows for skills that were added later
            self.weights[: len(parameters["weights"])] = parameters["weights"]

    def learn(self):
        while True:  # the budget ends the loop
            candidate = self.weights + self.noise_std * self.rng.standard_normal(self.weights.shape)
            if self.run_episode(self.weights) < self.run_episode(candidate):
                self.weights = candidate

    def run_episode(self, weights):
        """Return the discounted return of one episode."""
        observation, info = self.env.reset()
        total_reward = 0.0
        discount = 1.0
        while True:
            action = select_action(weights, observation, info["action_mask"])
            observation, reward, terminated, truncated, info = self.env.step(action)
            total_reward += discount * reward
            discount *= info["discount"]  # gamma^k after a skill of k steps
            if terminated or truncated:
                return total_reward

    def predict(self, observation, action_mask):
        return select_action(self.weights, observation, action_mask)

    def parameters(self):
        return {"weights": self.weights.copy()}


def select_action(weights, observation, action_mask):
    return np.where(action_mask, weights @ observation.ravel(), -np.inf).argmax()


class HillClimbing(ExternalLearner):
    """Keeps a random change of the weights if it gives a better episode."""

    name: str = "hill_climbing"
    noise_std: float = Field(0.5, gt=0)
    """The standard deviation of each change."""

    def check(self, spaces):
        if not spaces.actions.discrete:
            raise InputError("learner=hill_climbing needs discrete actions.")

    def create_model(self, env, parameters, seed):
        return LinearPolicy(env, parameters, seed, self.noise_std)
