"""An agent with one network for the policy and the value, whose parameters A3C's workers share."""

from dataclasses import field

import numpy as np

from headstart.jit import fast_kernel, kernel, part
from headstart.learners.on_policy.policy_agent import PolicyAgent
from headstart.networks.base import Activations, Parameterized


@kernel
def _concatenate_gradients(
    value_gradient: np.ndarray, vf_coef: float, policy_gradient: np.ndarray
) -> np.ndarray:
    """Return the gradient [batch, 1 + output] of L = L_policy + vf_coef MSE at the network's outputs.

    `value_gradient` is that of half the mean squared error.
    """
    gradient = np.empty((len(policy_gradient), 1 + policy_gradient.shape[1]), np.float32)
    for row in range(len(policy_gradient)):
        gradient[row, 0] = 2 * vf_coef * value_gradient[row, 0]
        for column in range(policy_gradient.shape[1]):
            gradient[row, 1 + column] = policy_gradient[row, column]
    return gradient


@fast_kernel
def merge_parameters(local: np.ndarray, last_synced: np.ndarray, shared: np.ndarray) -> None:
    """Add a worker's update `local - last_synced` to `shared`, and copy the result to both other arrays.

    There is no lock (Hogwild). If two workers write one entry at the same time, one small update is lost.
    """
    for i in range(len(local)):
        merged = shared[i] + (local[i] - last_synced[i])
        local[i] = merged
        last_synced[i] = merged
        shared[i] = merged


@part
class SharedActorCriticAgent(PolicyAgent):
    """A `PolicyAgent` in which the first output of `policy` is the value, and `value` has no parameters."""

    vf_coef: float
    # The parameters of `policy` followed by `log_std`. Both arrays are empty if there is only one worker.
    shared_parameters: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    last_synced_parameters: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))

    def get_shared_parameters(self) -> np.ndarray:
        """Return a flat copy of this worker's values of the parameters that workers share."""
        return np.concatenate([self.policy.get_flat_parameters(), self.log_std.values])

    def attach_shared_parameters(self, shared_parameters: np.ndarray) -> None:
        """Load `shared_parameters`, an array in shared memory, and merge every later update into it."""
        self.shared_parameters = shared_parameters
        self.last_synced_parameters = self.get_shared_parameters()
        self.sync_parameters()

    def sync_parameters(self) -> None:
        """Merge this worker's updates into the shared parameters, and load those of the other workers."""
        policy_parameters = self.policy.get_flat_parameters()
        offset = len(policy_parameters)
        merge_parameters(policy_parameters, self.last_synced_parameters, self.shared_parameters)
        merge_parameters(
            self.log_std.values, self.last_synced_parameters[offset:], self.shared_parameters[offset:]
        )
        self.policy.set_flat_parameters(policy_parameters)

    def compute_policy_outputs(self, inputs: np.ndarray) -> np.ndarray:
        return self.policy.forward_single(inputs)[1:]

    def compute_values(self, inputs: np.ndarray) -> np.ndarray:
        return self.evaluate_batch(inputs)[1]

    def evaluate_batch(self, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray, Activations]:
        outputs, activations = self.policy.forward(inputs)
        return outputs[:, 1:].copy(), outputs[:, :1].copy(), activations

    def apply_gradients(
        self, activations: Activations, policy_gradient: np.ndarray, value_gradient: np.ndarray
    ) -> None:
        gradient = _concatenate_gradients(value_gradient, self.vf_coef, policy_gradient)
        self.apply_policy_gradient(activations, gradient)
        if len(self.shared_parameters):
            self.sync_parameters()

    def get_named_modules(self) -> dict[str, Parameterized]:
        modules = super().get_named_modules()
        del modules["value"]
        return modules
