"""Deep Q-learning (Mnih et al. 2015) over primitives and skills."""

from typing import ClassVar

import numpy as np

from headstart.base.seeding import make_rng
from headstart.jit import part
from headstart.learners.neural import get_skill_count, load_parameters
from headstart.learners.off_policy.replay import ReplayAgent, ReplayLearner
from headstart.learners.off_policy.target_cache import TargetCache
from headstart.learners.vectorized.settings import VectorizableLearner
from headstart.networks.base import Network, Parameterized, polyak_update
from headstart.networks.policy import select_greedy_action
from headstart.priors.base import Repertoire
from headstart.priors.prior import Parameters, Prior
from headstart.spaces import Spaces
from headstart.step import Step

_INFERENCE_BATCH_SIZE = 4096


@part
class DqnAgent(ReplayAgent):
    """An epsilon-greedy agent whose Q-network has one output per choice."""

    q_network: Network
    target_network: Network
    target_cache: TargetCache

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        q_values = self.q_network.forward_single(self.normalizer.normalize_observation(step.features))
        action_mask = self.decision.update_action_mask(repertoire, step.state, step.features)
        return select_greedy_action(q_values, action_mask)

    def compute_next_q_values(self, rows: np.ndarray) -> np.ndarray:
        """Return Q'(s', .) [batch, choice] from the target network, for `rows` of the replay buffer."""
        cache = self.target_cache
        is_cached = len(cache.q_values) > 0
        stale_rows = cache.claim_stale_rows(rows, self.replay_buffer.added_count) if is_cached else rows
        next_inputs = self.normalizer.normalize_batch(self.replay_buffer.next_features, stale_rows)
        next_q_values = self.target_network.forward(next_inputs)[0]
        return cache.merge_values(rows, stale_rows, next_q_values) if is_cached else next_q_values

    def train_on_batch(self, rows: np.ndarray) -> None:
        next_q_values = self.compute_next_q_values(rows)
        inputs = self.normalizer.normalize_batch(self.replay_buffer.features, rows)
        q_values, activations = self.q_network.forward(inputs)
        self.q_network.backward(activations, self.compute_q_gradient(q_values, next_q_values, rows))
        self.q_network.apply_gradients()

    def scale_learning_rates(self, factor: float) -> None:
        self.q_network.scale_learning_rate(factor)

    def update_target_networks(self, tau: float) -> None:
        polyak_update(self.target_network, self.q_network, tau)
        self.target_cache.version += 1

    def get_named_modules(self) -> dict[str, Parameterized]:
        return {"q": self.q_network, "scaling": self.normalizer}


class DQN(ReplayLearner, VectorizableLearner):
    """Deep Q-learning (Mnih et al. 2015), with a replay buffer and a target network."""

    name: str = "dqn"

    required_action_type: ClassVar = "discrete"
    acting_network_name: ClassVar = "q"
    vector_agent: ClassVar = "headstart.learners.vectorized.dqn:VectorDqnAgent"
    has_action_values: ClassVar = True
    prior_settings: ClassVar = ("intra_option", "greedy_skills", "warm_start_epsilon")

    def build(
        self, spaces: Spaces, repertoire: Repertoire, prior: Prior, rng: np.random.Generator
    ) -> DqnAgent:
        skill_count = self.count_skill_outputs(repertoire)
        output_count = repertoire.primitive_count + skill_count
        q_network = self.build_network(spaces, output_count, rng)
        target_network = self.build_network(spaces, output_count, rng)
        has_constant_targets = self.is_compiled and self.scaling != "running"  # a torch module may be random
        agent = DqnAgent(
            **self.build_agent_fields(spaces, repertoire, prior.parameters, uses_explorer=True),
            q_network=q_network,
            target_network=target_network,
            target_cache=TargetCache.create(self.buffer_size, output_count, has_constant_targets),
        )
        load_parameters(prior.parameters, agent.get_named_modules(), skill_count, repertoire.primitive_count)
        target_network.set_flat_parameters(q_network.get_flat_parameters())
        return agent

    def compute_action_values(
        self, spaces: Spaces, parameters: Parameters, features: np.ndarray
    ) -> np.ndarray:
        primitive_count = spaces.actions.primitive_count
        skill_count = get_skill_count(parameters)
        q_network = self.build_network(spaces, primitive_count + skill_count, make_rng("unused"))
        normalizer = self.build_normalizer(spaces)
        load_parameters(parameters, {"q": q_network, "scaling": normalizer}, skill_count)
        features = np.array(features, order="C").reshape(len(features), spaces.low.size)
        q_values = np.empty((len(features), primitive_count))
        for start in range(0, len(features), _INFERENCE_BATCH_SIZE):
            rows = np.arange(start, min(start + _INFERENCE_BATCH_SIZE, len(features)))
            outputs, _ = q_network.forward(normalizer.normalize_batch(features, rows))
            q_values[rows] = outputs[:, :primitive_count]
        return q_values / self.reward_scale
