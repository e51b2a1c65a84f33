"""The `maml` method: its settings and its meta-training loop."""

from dataclasses import dataclass
from operator import methodcaller
from typing import Annotated, ClassVar, cast

import numpy as np
from pydantic import Field

from headstart.base.budget import Budget
from headstart.base.errors import InputError
from headstart.base.settings import EpisodeCount, NonNegativeFloat, PositiveFloat, PositiveInt, Probability
from headstart.envs.tasks import Task
from headstart.learners.neural import export_parameters
from headstart.learners.on_policy.policy_agent import PolicyAgent
from headstart.learners.random_agent import RandomLearner
from headstart.methods.base import Method
from headstart.methods.iterations import EpisodeLog, run_iterations
from headstart.methods.meta.meta_rollout import (
    ALWAYS_EXPLORE,
    AdvisedLifetime,
    TrajectorySegment,
    export_explorer,
)
from headstart.methods.source import Source
from headstart.networks.adam import AdamConfig, AdamParameters
from headstart.networks.mlp import Mlp
from headstart.networks.threads import limit_torch_threads
from headstart.priors.base import InitialParameters
from headstart.priors.prior import Prior

_MAX_GRAD_NORM = 1.0


@dataclass
class _MamlState:
    agent: PolicyAgent  # provides the policy's architecture and the observation normalizer
    meta_parameters: AdamParameters  # the policy's weights, followed by its log standard deviations
    rng: np.random.Generator
    mean_returns: np.ndarray  # [iteration, phase]: before the inner step, and after it

    def load_parameters(self, theta: np.ndarray) -> None:
        """Set the policy of `agent` to `theta`, which has the layout of `meta_parameters`."""
        weight_count = len(self.agent.policy.get_flat_parameters())
        self.agent.policy.set_flat_parameters(theta[:weight_count])
        self.agent.log_std.set_flat_parameters(theta[weight_count:])


class Maml(Method):
    """MAML: initial policy parameters that are meta-trained to adapt to a task in one gradient step."""

    name: str = "maml"
    iterations: Annotated[int, Field(ge=1, le=10**6)] = 100
    """The number of outer updates. With source.steps, training runs that many steps per task instead."""
    tasks_at_once: PositiveInt = 6
    """The maximum number of source tasks in one iteration. With more tasks, each iteration samples some."""
    episodes: EpisodeCount = 10
    """The number of episodes on each task before the inner step, and again after it."""
    inner_learning_rate: NonNegativeFloat = 0.1
    """The learning rate of the inner step, whose advantages are standardized."""
    learning_rate: PositiveFloat = 3e-3
    """The learning rate of the Adam optimizer for the outer objective."""
    epochs: PositiveInt = 4
    """The number of gradient steps in each outer update."""
    clip: PositiveFloat = 0.2
    """The clipping range of the probability ratios in the outer objective, as in PPO."""
    gae_lambda: Probability = 0.95
    """The GAE lambda. At 1, advantages are Monte Carlo estimates; at 0, one-step TD errors."""
    samples: PositiveInt = 2048
    """The maximum number of steps that are used from each batch of episodes."""

    provides: ClassVar = (InitialParameters,)
    uses_features: ClassVar[bool] = True
    supports_images: ClassVar[bool] = False

    def check(self, source: Source) -> None:
        if not source.learner.has_compiled_policy:
            raise InputError(
                "method=maml needs learner=ppo or reinforce, with learner.approximator=mlp or linear and "
                "learner.share_features_extractor=false."
            )

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        import torch

        from headstart.methods.meta.maml.objective import (
            FunctionalPolicy,
            MamlBatch,
            adapt_parameters,
            compute_outer_surrogate,
        )

        limit_torch_threads()
        state = self._create_state(source, rng)
        agent = state.agent
        network = cast(Mlp, agent.policy)  # as `has_compiled_policy` guarantees
        policy = FunctionalPolicy(network.sizes.tolist(), network.is_tanh)
        theta = torch.from_numpy(state.meta_parameters.values).requires_grad_()  # shares their memory
        tasks_per_iteration = min(self.tasks_at_once, len(source.tasks))

        def build_batch(segment: TrajectorySegment) -> MamlBatch:
            return MamlBatch.from_segment(agent, segment, source.learner.gamma, self.gae_lambda, self.samples)

        def run_iteration(iteration: int) -> list[EpisodeLog]:
            tasks = [
                source.tasks[index] for index in rng.permutation(len(source.tasks))[:tasks_per_iteration]
            ]
            initial_thetas = [theta.detach().numpy()] * len(tasks)
            inner_segments = self._collect_segments(source, state, tasks, initial_thetas, iteration, phase=0)
            inner_batches = [build_batch(segment) for segment in inner_segments]
            adapted_thetas = [
                adapt_parameters(policy, theta, batch, self.inner_learning_rate).detach().numpy()
                for batch in inner_batches
            ]
            outer_segments = self._collect_segments(source, state, tasks, adapted_thetas, iteration, phase=1)
            outer_batches = [build_batch(segment) for segment in outer_segments]
            for _ in range(self.epochs):
                surrogates = (
                    compute_outer_surrogate(policy, theta, *batches, self.inner_learning_rate, self.clip)
                    for batches in zip(inner_batches, outer_batches, strict=True)
                )
                objective = cast(torch.Tensor, sum(surrogates)) / len(tasks)
                state.meta_parameters.gradient[:] = -torch.autograd.grad(objective, theta)[0].numpy()
                state.meta_parameters.apply_gradients()
            agent.normalizer.update_statistics(np.vstack([segment.features for segment in outer_segments]))
            mean_returns = [
                np.mean([segment.returns for segment in segments])
                for segments in (inner_segments, outer_segments)
            ]
            state.mean_returns = np.vstack([state.mean_returns, mean_returns])
            return [(segment.returns, segment.lengths) for segment in inner_segments + outer_segments]

        if steps_per_task := source.training.budget.steps:
            total_budget = Budget(steps=steps_per_task * len(source.tasks))
            run_iterations(source, "maml", state, run_iteration, total_budget, iteration_count=None)
        else:
            total_budget = Budget(episodes=self.iterations * 2 * tasks_per_iteration * self.episodes)
            run_iterations(source, "maml", state, run_iteration, total_budget, self.iterations)
        state.load_parameters(state.meta_parameters.values)
        modules = agent.get_named_modules()
        parameters = export_parameters({key: modules[key] for key in ("policy", "log_spreads", "scaling")}, 0)
        return Prior(source.actions, parameters=parameters, details={"adaptation": state.mean_returns})

    def _create_state(self, source: Source, rng: np.random.Generator) -> _MamlState:
        """Return the state before the first iteration, with the learner's random initialization."""
        spaces = source.tasks[0].env.get_spaces()
        empty_prior = Prior(source.actions)
        repertoire = empty_prior.skills.build(spaces)
        agent = cast(PolicyAgent, source.learner.build(spaces, repertoire, empty_prior, rng))
        theta = np.r_[agent.policy.get_flat_parameters(), agent.log_std.values]
        adam_config = AdamConfig(self.learning_rate, 1e-8, _MAX_GRAD_NORM)
        return _MamlState(agent, AdamParameters.from_values(theta, adam_config), rng, np.zeros((0, 2)))

    def _collect_segments(
        self,
        source: Source,
        state: _MamlState,
        tasks: list[Task],
        thetas: list[np.ndarray],
        iteration: int,
        phase: int,
    ) -> list[TrajectorySegment]:
        """Run `episodes` episodes on each task, with the policy parameters at the same index of `thetas`."""
        lifetimes = []
        for task, theta in zip(tasks, thetas, strict=True):
            state.load_parameters(theta)
            explorer = export_explorer(state.agent, source.learner, **ALWAYS_EXPLORE)
            stream = (source.seed, "maml", task.index, iteration, phase)
            lifetimes.append(
                AdvisedLifetime.from_explorer(task, RandomLearner(), explorer, self.episodes, stream)
            )
        return source.runner.map(
            methodcaller("run_until", self.episodes), lifetimes, lifetimes[0].is_compiled
        )
