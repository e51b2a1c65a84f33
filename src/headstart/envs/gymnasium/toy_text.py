"""The state coordinates and the transition models of Gymnasium's FrozenLake, CliffWalking and Taxi."""

from typing import Any

import numpy as np

from headstart.envs.tabular.model import TabularModel


def is_toy_text(env: Any) -> bool:
    """Return whether `env` is unwrapped and samples its steps from its transition table `P`."""
    return type(env).step.__module__.startswith("gymnasium.envs.toy_text.") and hasattr(env, "P")


def get_state_coordinates(env: Any) -> np.ndarray | None:
    """Return each state's (x, y), followed in Taxi by the passenger's location and destination.

    Return None if `env` is not an unwrapped toy text environment.
    """
    if not is_toy_text(env):
        return None
    states = np.arange(len(env.P))
    if hasattr(env, "decode"):
        return np.array([list(env.decode(state)) for state in states])[:, [1, 0, 2, 3]]
    y, x = np.divmod(states, env.ncol if hasattr(env, "ncol") else env.shape[1])
    return np.stack([x, y], axis=1)


def build_exact_model(env: Any, start_state: int | None = None) -> TabularModel | None:
    """Return the model in `env.P`, or None if it does not describe the environment exactly.

    `start_state` replaces the environment's distribution of initial states.
    """
    if not is_toy_text(env) or getattr(env, "fickle_passenger", False):
        return None
    state_count = len(env.P)
    action_count = len(env.P[0])
    rows = [
        [outcome for outcome in env.P[state][action] if outcome[0] > 0]
        for state in range(state_count)
        for action in range(action_count)
    ]
    row_lengths = [len(row) for row in rows]
    outcomes = [outcome for row in rows for outcome in row]
    probabilities, successors, rewards, terminated = map(np.array, zip(*outcomes, strict=True))
    row_indices = np.repeat(np.arange(len(rows)), row_lengths)
    predecessors = row_indices // action_count
    initial_distribution = (
        env.initial_state_distrib if start_state is None else np.eye(1, state_count, start_state)[0]
    )

    # `P` ends an episode on a transition, and a model ends it in a state. They agree unless some
    # state can be entered both with and without termination.
    is_reachable = initial_distribution > 0
    reachable_count = 0
    while reachable_count < is_reachable.sum():
        reachable_count = is_reachable.sum()
        is_reachable[successors[is_reachable[predecessors] & ~terminated]] = True
    is_terminal = np.isin(np.arange(state_count), successors[is_reachable[predecessors] & terminated])
    if (is_terminal & is_reachable).any():
        return None
    expected_rewards = np.bincount(row_indices, probabilities * rewards).reshape(state_count, action_count)
    offsets = np.cumsum([0, *row_lengths])
    return TabularModel(
        offsets,
        successors.astype(np.int32),
        probabilities,
        expected_rewards,
        is_terminal,
        initial_distribution,
    )
