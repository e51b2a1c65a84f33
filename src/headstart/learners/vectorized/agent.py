"""What the torch agents share: networks and optimizers, acting, the loss term and checkpoints.

Every random number comes from a NumPy generator on the host, so a run draws the same ones on every device.
"""

import functools
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
import torch

from headstart.base.errors import DivergenceError, InputError
from headstart.jit import kernel
from headstart.learners.neural import export_parameters, load_parameters
from headstart.learners.vectorized.base import StepBatch
from headstart.learners.vectorized.device import GraphedFunction, Tensors, upload_arrays
from headstart.learners.vectorized.observations import DeviceNormalizer
from headstart.learners.vectorized.settings import VectorizableLearner
from headstart.networks.base import DIVERGENCE_MESSAGE, Parameterized
from headstart.networks.compiled_module import CompiledMlpModule
from headstart.networks.flat_module import FlatAdam, FlatModule, to_array
from headstart.networks.mlp import Mlp
from headstart.networks.policy import sample_action
from headstart.priors.base import Repertoire
from headstart.priors.losses import LossContext, LossTerm, Minibatch, PolicyOutputs
from headstart.priors.prior import Parameters, Prior
from headstart.spaces import Spaces


class TorchAgent[L: VectorizableLearner](ABC):
    """A `VectorAgent` whose networks, optimizers and stored observations are on the learner's device."""

    def __init__(
        self,
        learner: L,
        spaces: Spaces,
        repertoire: Repertoire,
        prior: Prior,
        rng: np.random.Generator,
        env_count: int,
        learning: bool,
    ) -> None:
        self.learner = learner
        self.spaces = spaces
        self.repertoire = repertoire
        self.env_count = env_count
        self.device = learner.device
        self.action_dim = len(spaces.actions.low)
        self.action_bias, self.action_scale = spaces.actions.bias_and_scale
        self.skill_count = repertoire.choices - repertoire.primitive_count
        self.epsilon = 0.0
        self.optimizers: dict[str, FlatAdam] = {}
        self.diagnostics: Tensors = {}
        self.networks = self.build_networks(prior, rng)
        self.normalizer = DeviceNormalizer(learner, spaces)
        self.load_parameters(prior.parameters)
        self.progress = torch.zeros((), device=self.device)

        loss_term = prior.components.get(LossTerm.role)
        self.loss_function = None
        is_recordable = learner.module is None
        if learning and isinstance(loss_term, LossTerm):
            self.loss_function = loss_term.build(LossContext(spaces, self.device, self.load_policy))
            is_recordable &= loss_term.supports_cuda_graphs
        allows_graphs = is_recordable if learner.cuda_graphs is None else learner.cuda_graphs
        # An agent that does not learn is often one of many short-lived ones, which a recording would slow.
        self.uses_graphs = allows_graphs and learning and self.device == "cuda"
        self.run_inference: Callable[[Tensors], Tensors] = self.run_acting_pass
        self.run_update: Callable[[Tensors], Tensors] = self.update_networks
        if self.uses_graphs:
            self.run_inference = GraphedFunction(self.run_acting_pass)
            self.run_update = GraphedFunction(self.update_networks)
        if learning:
            self.prepare_training(prior)

    @abstractmethod
    def build_networks(self, prior: Prior, rng: np.random.Generator) -> dict[str, FlatModule]:
        """Return the trained networks by the prefix of their parameters, as the compiled agent has them."""

    @abstractmethod
    def prepare_training(self, prior: Prior) -> None:
        """Create the buffers and the optimizers."""

    @abstractmethod
    def run_acting_pass(self, inputs: Tensors) -> Tensors:
        """Return the `outputs` from which choices are made, and any other results of acting."""

    @abstractmethod
    def update_networks(self, batch: Tensors) -> Tensors:
        """Take one gradient step on `batch`, and return the diagnostics."""

    @abstractmethod
    def evaluate_policy(self, features: torch.Tensor, action_mask: torch.Tensor) -> PolicyOutputs:
        """Return the outputs of the acting network."""

    def build_network(
        self, output_count: int, rng: np.random.Generator, output_gain: float = 1.0, control_count: int = 0
    ) -> FlatModule:
        """Return a new network, with the weights that the compiled backend would draw from `rng`."""
        if self.learner.approximator == "mlp" and self.device == "cpu" and not control_count:
            mlp = self.learner.build_network(self.spaces, output_count, rng, output_gain)
            return CompiledMlpModule(cast(Mlp, mlp))
        module = self.learner.build_module(self.spaces, output_count, rng, output_gain, control_count)
        return FlatModule(
            module, self.device, self.learner.get_module_input_shape(self.spaces, control_count)
        )

    def add_optimizer(self, network_name: str, learning_rate_scale: float = 1.0) -> None:
        config = self.learner.build_adam_config(learning_rate_scale)
        self.optimizers[network_name] = self.networks[network_name].build_optimizer(config)

    def get_named_modules(self) -> dict[str, Parameterized]:
        """Return the modules whose parameters are exported, by the prefix that stored priors use."""
        return {**self.networks, "scaling": self.normalizer.statistics}

    def load_parameters(self, parameters: Parameters, primitive_value_count: int = 0) -> None:
        load_parameters(parameters, self.get_named_modules(), self.skill_count, primitive_value_count)
        self.normalizer.upload_statistics()

    def parameters(self) -> Parameters:
        parameters = export_parameters(self.get_named_modules(), self.skill_count)
        if any(np.isnan(array).any() for array in parameters.values()):
            raise DivergenceError(DIVERGENCE_MESSAGE)
        return parameters

    def get_diagnostics(self) -> dict[str, float]:
        """Return the statistics of the latest gradient step."""
        if not self.diagnostics:
            return {}
        return dict(zip(self.diagnostics, torch.stack([*self.diagnostics.values()]).tolist(), strict=True))

    def compute_outputs(self, copies: np.ndarray, /, **arrays: np.ndarray) -> tuple[np.ndarray, Tensors]:
        """Run the acting pass on the rows `copies` of `arrays`. Return its `outputs`, and all its tensors.

        A CUDA graph has a fixed shape, so it gets `copies` repeated, and its tensors have the extra rows.
        """
        if len(copies) < self.env_count:
            rows = np.resize(copies, self.env_count) if self.uses_graphs else copies
            arrays = {name: array[rows] for name, array in arrays.items()}
        inputs = upload_arrays(arrays, self.device)
        with torch.no_grad():
            results = self.run_inference(inputs)
        outputs = to_array(results["outputs"])[: len(copies)]
        if not np.isfinite(outputs).all():
            raise DivergenceError(DIVERGENCE_MESSAGE)
        return outputs, inputs | results

    def write_controls(self, batch: StepBatch, copies: np.ndarray, controls: np.ndarray) -> None:
        """Clip `controls` to [-1, 1], scale them to the task's bounds, and write them to `batch`."""
        batch.control[copies] = self.action_bias + self.action_scale * controls.clip(-1, 1)

    def read_controls(self, batch: StepBatch) -> np.ndarray:
        """Return `batch.control`, normalized to [-1, 1]."""
        return (batch.control - self.action_bias) / self.action_scale

    def apply_schedules(self, progress: float, decays_learning_rate: bool) -> None:
        """Set the tensors that depend on the spent fraction of the budget, before an update."""
        self.progress.fill_(progress)
        if decays_learning_rate:
            for optimizer in self.optimizers.values():
                optimizer.scale_learning_rate(1 - progress)

    def add_loss_term(
        self, loss: torch.Tensor, batch: Tensors, outputs: PolicyOutputs, diagnostics: Tensors
    ) -> torch.Tensor:
        """Return `loss` plus the prior's loss term, if it has one, and add that to `diagnostics`."""
        if self.loss_function is None:
            return loss
        minibatch = Minibatch(
            batch["features"], batch["action_mask"], batch["choices"], batch["controls"], self.progress
        )
        term = self.loss_function(minibatch, outputs)
        if not isinstance(term, torch.Tensor) or term.ndim > 0:
            description = f"the shape {tuple(term.shape)}" if isinstance(term, torch.Tensor) else repr(term)
            raise InputError(f"A loss term must return a tensor with no axes, but got {description:.80}.")
        diagnostics["loss_term"] = term.detach().float()
        return loss + term

    def load_policy(self, parameters: Mapping[str, np.ndarray]) -> Callable[[Minibatch], PolicyOutputs]:
        """Return the policy of a frozen agent with this one's settings and with `parameters`."""
        if not parameters:
            raise InputError(
                "load_policy got no parameters. Run the teacher's job with keep_parameters=True."
            )
        prior = Prior(self.spaces.actions, parameters=parameters)
        rng = np.random.default_rng(0)  # initializes only the outputs that `parameters` lacks
        agent = type(self)(self.learner, self.spaces, self.repertoire, prior, rng, 1, learning=False)
        return functools.partial(_evaluate_frozen_policy, agent)

    def get_state_tensors(self) -> list[torch.Tensor]:
        """Return the tensors that a checkpoint stores."""
        tensors = [network.values for network in self.networks.values()]
        for optimizer in self.optimizers.values():
            tensors += optimizer.get_state_tensors()
        return tensors

    def state_dict(self) -> dict[str, Any]:
        return {
            "tensors": [to_array(tensor.reshape(-1)).copy() for tensor in self.get_state_tensors()],
            "moments": self.normalizer.statistics.moments.copy(),
            "epsilon": self.epsilon,
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for tensor, array in zip(self.get_state_tensors(), state["tensors"], strict=True):
            tensor.copy_(torch.tensor(array).view(tensor.shape))
        self.normalizer.statistics.moments[:] = state["moments"]
        self.normalizer.upload_statistics()
        self.epsilon = state["epsilon"]


@torch.no_grad()
def _evaluate_frozen_policy(agent: TorchAgent, minibatch: Minibatch) -> PolicyOutputs:
    return agent.evaluate_policy(minibatch.features, minibatch.action_mask)


def select_greedy_choices(values: np.ndarray, action_mask: np.ndarray) -> np.ndarray:
    """Return each row's available choice with the highest value. Ties go to the lowest index."""
    return np.where(action_mask[:, : values.shape[1]], values, -np.inf).argmax(axis=1)


@kernel
def sample_choices(
    logits: np.ndarray, action_mask: np.ndarray, uniform_samples: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's choice from the softmax over its available `logits`, and its probability."""
    choices = np.empty(len(logits), np.int64)
    probabilities = np.empty(len(logits))
    weights = np.empty(logits.shape[1], np.float32)
    for row in range(len(logits)):
        choices[row], probabilities[row] = sample_action(
            logits[row], action_mask[row], weights, uniform_samples[row]
        )
    return choices, probabilities
