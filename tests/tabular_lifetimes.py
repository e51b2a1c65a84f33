"""Helpers for tests that train a learner on a tabular task and compare it with the task's model."""

import numpy as np

import headstart as hs
from headstart.execution.lifetime import Lifetime, run_loop


def create_lifetime(env, learner, episode_count=10**6, seed=0, recording=0, learning=True, **components):
    """Return a lifetime with a prior of `components`, whose recorder holds `recording` steps."""
    prior = hs.Prior(env.get_spaces().actions, **components)
    rng = np.random.default_rng(seed)
    return Lifetime.create(env, learner, prior, episode_count, rng, learning, recording)


def build_dense_transitions(model):
    """Return P[state, action, next state], without the transitions into terminal states."""
    state_count, action_count = model.rewards.shape
    probabilities = np.zeros((state_count * action_count, state_count))
    rows = np.arange(len(probabilities)).repeat(np.diff(model.offsets))
    np.add.at(probabilities, (rows, model.successors), model.probabilities)
    return probabilities.reshape(state_count, action_count, state_count) * ~model.terminal


def estimate_converged_values(lifetime):
    """Train for 2 million steps, and return the mean of the table over 2 million more."""
    run_loop(lifetime, 2_000_000, 10**6)
    tables = []
    for _ in range(100):
        run_loop(lifetime, 20_000, 10**6)
        tables.append(lifetime.agent.values.copy())
    return np.mean(tables, axis=0)
