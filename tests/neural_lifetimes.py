"""A tiny task, small learner settings and helpers for the tests of learners with networks."""

import numpy as np
import torch
from tabular_lifetimes import create_lifetime

import headstart as hs
from headstart.envs.tabular.dynamics import TabularDynamics
from headstart.execution.lifetime import run_loop
from headstart.spaces import Actions, Spaces

SMALL_NETWORK = {"net_arch": (16,), "learning_rate": 0.01}
SMALL_REPLAY = SMALL_NETWORK | {
    "learning_starts": 20,
    "batch_size": 16,
    "target_update_interval": 10,
    "tau": 1,
    "epsilon_steps": 200,
}
LINEAR_NETWORK = {"net_arch": (), "scaling": "none"}  # equivalent to a table on one-hot features
# With this learning rate no weight changes, so a test can recompute the gradient after the update.
FROZEN_NETWORK = {"learning_rate": 1e-30, "net_arch": (8,), "scaling": "none", "gamma": 0.9}


class Corridor(hs.Env):
    """A row of states with one-hot features. Action 0 and every control move right, and action 1 left."""

    name: str = "corridor"
    max_steps: int = 20
    rewards: tuple[float, ...] = (-1, 2, -3, 0.5, 4)
    has_terminal_state: bool = True
    continuous: bool = False

    def get_spaces(self):
        actions = Actions(low=(2,), high=(6,)) if self.continuous else Actions(names=("r", "l"))
        state_features = np.eye(len(self.rewards), dtype=np.float32)
        return Spaces(actions, state_features.min(axis=0), state_features.max(axis=0), state_features)

    def create_dynamics(self):
        states = np.arange(len(self.rewards))
        next_states = np.stack([states + 1, states - 1], axis=1).clip(0, states[-1])
        terminal = self.has_terminal_state & (states == states[-1])
        state_features = self.get_spaces().state_features
        return TabularDynamics(next_states, state_features, np.array(self.rewards), terminal, 0.0, 0)

    def render(self, dynamics):
        raise NotImplementedError


def run_uncompiled(env, learner, step_count, **arguments):
    """Return a lifetime after `step_count` steps of the Python loop, which saves compilation time."""
    lifetime = create_lifetime(env, learner, 10_000, **arguments)
    run_loop.__wrapped__(lifetime, step_count, 10_000)
    return lifetime


def get_torch_gradient(module):
    """Return the gradients of a torch module's parameters as one flat array."""
    return torch.cat([parameter.grad.ravel() for parameter in module.parameters()]).numpy()
