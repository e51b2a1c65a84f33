"""The component that adds a differentiable term to the loss of ppo, dqn or sac."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from headstart.priors.base import Component
from headstart.spaces import Spaces

if TYPE_CHECKING:
    import torch


@dataclass(frozen=True)
class PolicyOutputs:
    """The outputs of a learner's acting network for a batch. Those that the learner lacks are None."""

    logits: torch.Tensor | None = None
    """For ppo: the logit of each choice, [row, choice]. That of an unavailable choice is -1e8."""
    values: torch.Tensor | None = None
    """For ppo: the state values, in units of the scaled reward, [row]."""
    q_values: torch.Tensor | None = None
    """For dqn: the action value of each choice, including unavailable ones, [row, choice]."""
    mean: torch.Tensor | None = None
    """For continuous actions: the mean of the Gaussian, [row, action_dim]. sac applies tanh to a sample."""
    log_std: torch.Tensor | None = None
    """For continuous actions: the log standard deviation of the Gaussian, [row, action_dim]."""


@dataclass(frozen=True)
class Minibatch:
    """The decisions of one gradient step, as tensors on the learner's device. Do not modify them."""

    features: torch.Tensor
    """The flat features before any scaling, in the dtype of `Spaces.low`, [row, feature]."""
    action_mask: torch.Tensor
    """Whether each choice of the learner's network is available in `features`, [row, choice]."""
    choices: torch.Tensor
    """The index of the choice that was made, [row]."""
    controls: torch.Tensor
    """The continuous action that was taken, with its bounds scaled to -1 and 1, [row, action_dim]."""
    progress: torch.Tensor
    """The fraction of the lifetime's budget that is spent, as a tensor with no axes."""


@dataclass(frozen=True)
class LossContext:
    """The task and the learner for which a `LossTerm` builds its function."""

    spaces: Spaces
    """The spaces of the task."""
    device: str
    """The torch device of the learner, on which the function's own tensors and modules must be."""
    load_policy: Callable[[Mapping[str, np.ndarray]], Callable[[Minibatch], PolicyOutputs]]
    """Returns a frozen copy of the learner with the given `parameters()`, as a function of a minibatch."""


class LossTerm(Component):
    """A differentiable term that is added to the loss of ppo, of dqn's Q-network or of sac's actor."""

    role: ClassVar[str] = "loss_term"
    supports_cuda_graphs: ClassVar[bool] = False
    """Whether the function only applies torch operations to its arguments, and reads no tensor's value."""

    @abstractmethod
    def build(self, context: LossContext) -> Callable[[Minibatch, PolicyOutputs], torch.Tensor]:
        """Return the function that computes the term, as a tensor with no axes. It must keep no state."""
