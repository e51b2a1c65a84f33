"""Demonstrations for the tests of the compression methods."""

from types import SimpleNamespace

import numpy as np


def sample_repetitive_trajectories(seed, action_count=4):
    """Return 2 to 5 trajectories, each a sequence of runs of 1 to 5 equal actions."""
    rng = np.random.default_rng(seed)
    run_counts = rng.integers(1, 25, rng.integers(2, 6))
    return [rng.integers(action_count, size=count).repeat(rng.integers(1, 6, count)) for count in run_counts]


def extract_prior(method, trajectories, actions):
    """Run `method` on a mock source whose demonstrations are the action sequences in `trajectories`."""
    episodes = [SimpleNamespace(action=trajectory, control=trajectory) for trajectory in trajectories]
    return method.extract(SimpleNamespace(actions=actions, episodes=lambda: episodes, notes=[]), None)
