"""The replay buffer, training schedule and temporal-difference loss of DQN, DPG and SAC."""

import math
from dataclasses import field
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field

from headstart.base.settings import NonNegativeInt, PositiveFloat, PositiveInt, Probability
from headstart.buffers.transitions import DecisionAccumulator, TransitionBuffer
from headstart.jit import kernel, part
from headstart.learners.neural import NeuralLearner, export_parameters
from headstart.learners.off_policy.intra_option import NullOptionWriter, build_option_writer
from headstart.learners.schedules import ScheduleConfig
from headstart.networks.base import Parameterized
from headstart.networks.normalization import RunningNormalizer
from headstart.networks.policy import select_greedy_action
from headstart.priors.base import Repertoire
from headstart.priors.prior import Parameters
from headstart.spaces import Spaces
from headstart.step import Step


@kernel
def sample_rows(uniform_samples: np.ndarray, row_count: int) -> np.ndarray:
    """Return an index in [0, row_count) for each of the `uniform_samples` in [0, 1)."""
    rows = np.empty(len(uniform_samples), np.int64)
    for i in range(len(uniform_samples)):
        rows[i] = int(uniform_samples[i] * row_count)
    return rows


@kernel
def compute_td_gradient(
    q_values: np.ndarray,
    next_q_values: np.ndarray,
    choices: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    action_masks: np.ndarray,
    loss_weights: np.ndarray,
    continuation_probabilities: np.ndarray,
    rows: np.ndarray,
    huber_delta: float,
) -> tuple[np.ndarray, float, float]:
    """Return the gradient of the temporal-difference loss L with respect to `q_values`, L, and mean(Q(s, c)).

        L = mean(w huber(Q(s, c) - R - d U)),    U = p Q'(s', c) + (1 - p) max_c' Q'(s', c')

    The maximum is over the available choices c'. huber(x) is x^2 / 2 up to |x| = `huber_delta`, and
    linear beyond. With w = 1 and p = 0, L is the loss of Mnih et al. (2015).

    Args:
        q_values: Q(s, .) from the online network, [batch, choice].
        next_q_values: Q'(s', .) from the target network, [batch, choice].
        choices: c, [buffer].
        rewards: R, the discounted reward over the choice's k steps, [buffer].
        discounts: d, which is gamma^k, or 0 after termination, [buffer].
        action_masks: Whether each of the last choices can start in s', [buffer, masked choice].
        loss_weights: w, [buffer].
        continuation_probabilities: p, the probability that option c continues in s', [buffer].
        rows: The buffer row of each transition, [batch].
    """
    gradient = np.zeros_like(q_values)
    loss_sum = 0.0
    value_sum = 0.0
    for i in range(len(rows)):
        row = np.uint64(rows[i])  # unsigned indices skip Numba's check for negative ones
        choice = np.uint64(choices[row])
        max_next_value = next_q_values[i, select_greedy_action(next_q_values[i], action_masks[row])]
        continuation_gap = next_q_values[i, choice] - max_next_value
        value_upon_arrival = max_next_value + continuation_probabilities[row] * continuation_gap
        target = rewards[row] + discounts[row] * value_upon_arrival
        td_error = q_values[i, choice] - target
        # An infinite error is not clipped, so that the optimizer detects the divergence.
        is_clipped = huber_delta < abs(td_error) < math.inf
        huber_gradient = math.copysign(huber_delta, td_error) if is_clipped else td_error
        gradient[i, choice] = loss_weights[row] * huber_gradient * (1 / len(rows))
        loss_sum += loss_weights[row] * huber_gradient * (td_error - huber_gradient / 2)
        value_sum += q_values[i, choice]
    return gradient, loss_sum / len(rows), value_sum / len(rows)


@part
class ReplayAgent:
    """An off-policy agent. A subclass defines `choose` and the methods that are not implemented."""

    normalizer: RunningNormalizer
    decision: DecisionAccumulator
    replay_buffer: TransitionBuffer
    option_writer: NullOptionWriter
    reward_scale: float
    huber_delta: float
    batch_size: int
    learning_starts: int
    train_freq: int
    gradient_steps: int
    target_update_interval: int
    tau: float
    initial_epsilon: float
    final_epsilon: float
    epsilon_steps: int
    exploration_fraction: float  # replaces `epsilon_steps`, unless it is 0
    decays_learning_rate: bool
    uses_explorer: bool  # if false, `epsilon` stays 0
    epsilon: float
    step_count: int
    q_loss: float = field(default=-1.0, kw_only=True)  # of the latest minibatch; negative before the first
    mean_q_value: float = field(default=0.0, kw_only=True)

    def train_on_batch(self, rows: np.ndarray) -> None:
        """Take one gradient step on the transitions in `rows` of the replay buffer."""
        raise NotImplementedError

    def scale_learning_rates(self, factor: float) -> None:
        """Set each optimizer's learning rate to `factor` times its initial value."""
        raise NotImplementedError

    def update_target_networks(self, tau: float) -> None:
        """Apply a Polyak update with the coefficient `tau` to each target network."""
        raise NotImplementedError

    def get_named_modules(self) -> dict[str, Parameterized]:
        """Return the modules whose parameters are exported, by the prefix of their names."""
        raise NotImplementedError

    def parameters(self) -> Parameters:
        return export_parameters(self.get_named_modules(), self.decision.skill_count)

    def get_diagnostics(self) -> dict[str, float]:
        """Return the statistics of the latest minibatch, and the exploration rate."""
        if self.q_loss < 0:
            return {}
        diagnostics = {"q_loss": float(self.q_loss), "q_value": float(self.mean_q_value)}
        return diagnostics | {"epsilon": self.epsilon} if self.uses_explorer else diagnostics

    def compute_scheduled_epsilon(self, step: Step) -> float:
        """Return the value of the linear epsilon schedule at the current step."""
        if self.exploration_fraction > 0:
            progress = min(step.progress / self.exploration_fraction, 1.0)
        else:
            progress = min(self.step_count / self.epsilon_steps, 1.0)
        return self.initial_epsilon + progress * (self.final_epsilon - self.initial_epsilon)

    def store_transition(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> None:
        """Store the primitive transition of `step`, and the transitions of the skills that it updates."""
        decision = self.decision
        replay_buffer = self.replay_buffer
        is_complete = decision.add_step(step)
        decision.update_action_mask(repertoire, step.next_state, step.next_features)
        decision.read_control(step)
        action = 0 if len(step.control) else step.action
        discount = 0.0 if step.terminated else decision.gamma
        reward = self.reward_scale * step.reward
        row = replay_buffer.add_decision(
            step.features, action, reward, discount, decision, step.next_features
        )
        self.normalizer.update_statistics(replay_buffer.features[row : row + 1])
        if self.option_writer.is_enabled:
            self.option_writer.store_rows(replay_buffer, row, decision, step, repertoire, rng)
        elif is_complete and 0 <= step.choice - repertoire.primitive_count < decision.skill_count:
            decision.control.fill(0)  # a skill's value is trained and evaluated at the control 0
            start_features = decision.get_start_features(step)
            reward = self.reward_scale * decision.reward
            replay_buffer.add_decision(
                start_features, step.choice, reward, decision.discount, decision, step.next_features
            )

    def learn(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> None:
        self.store_transition(step, repertoire, rng)
        self.step_count += 1
        if self.uses_explorer:
            self.epsilon = self.compute_scheduled_epsilon(step)
        if self.step_count % self.target_update_interval == 0:
            self.update_target_networks(self.tau)
        if self.step_count % self.train_freq == 0 and self.step_count > self.learning_starts:
            if self.decays_learning_rate:
                self.scale_learning_rates(1 - step.progress)
            row_count = min(self.replay_buffer.added_count, len(self.replay_buffer.choices))
            for _ in range(self.gradient_steps):
                self.train_on_batch(sample_rows(rng.random(self.batch_size), row_count))

    def compute_q_gradient(
        self, q_values: np.ndarray, next_q_values: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """Return the gradient from `compute_td_gradient` for `rows` of the replay buffer."""
        replay_buffer = self.replay_buffer
        gradient, self.q_loss, self.mean_q_value = compute_td_gradient(
            q_values,
            next_q_values,
            replay_buffer.choices,
            replay_buffer.rewards,
            replay_buffer.discounts,
            replay_buffer.action_masks,
            self.option_writer.loss_weights,
            self.option_writer.continuation_probabilities,
            rows,
            self.huber_delta,
        )
        return gradient


class ReplayLearner(NeuralLearner, ScheduleConfig):
    """An off-policy learner with a replay buffer, target networks and a linear epsilon schedule."""

    max_grad_norm: PositiveFloat | None = 10.0
    reward_scale: PositiveFloat = 1.0
    """The factor by which rewards are multiplied for learning."""
    huber_delta: PositiveFloat | None = None
    """The error above which the loss is linear. Null means the squared loss, whose minimizer is the mean."""
    buffer_size: PositiveInt = 50_000
    """The capacity of the replay buffer, in transitions."""
    batch_size: Annotated[int, Field(ge=1, le=2**16)] = 64
    """The number of transitions in each gradient step."""
    learning_starts: NonNegativeInt = 1000
    """The number of primitive steps before the first gradient step."""
    train_freq: PositiveInt = 4
    """The number of primitive steps between updates."""
    gradient_steps: PositiveInt | Literal[-1] = 1
    """The number of gradient steps in each update. -1 means one for each step since the previous update."""
    target_update_interval: PositiveInt = 250
    """The number of primitive steps between updates of the target networks."""
    tau: Annotated[float, Field(gt=0, le=1)] = 1.0
    """The Polyak coefficient of a target network update. 1 copies the online network."""
    initial_epsilon: Probability = 1.0
    """The initial probability that the explorer makes a choice, if the network starts untrained."""
    warm_start_epsilon: Probability | None = None
    """Replaces initial_epsilon if a prior provides the acting network's weights. Null means epsilon."""
    epsilon: Probability = 0.05
    """The final probability that the explorer makes a choice."""
    epsilon_steps: PositiveInt = 5000
    """The number of primitive steps over which the probability goes from initial_epsilon to epsilon."""
    exploration_fraction: Annotated[float, Field(gt=0, le=1)] | None = None
    """Replaces epsilon_steps by this fraction of the lifetime's budget, in steps or in episodes."""
    intra_option: bool = True
    """Whether every step updates all consistent options. If false, an option is updated when it ends."""
    greedy_skills: bool = True
    """Whether the greedy policy may select skills. If false, they are used only for exploration."""

    acting_network_name: ClassVar[str]
    """The prefix, among the agent's parameters, of the network that selects actions."""

    def find_inactive_settings(self, spaces: Spaces) -> dict[str, str]:
        inactive = super().find_inactive_settings(spaces)
        if self.exploration_fraction:
            inactive["epsilon_steps"] = "with exploration_fraction"
        return inactive

    def count_skill_outputs(self, repertoire: Repertoire) -> int:
        """Return the number of skills whose action values the network outputs."""
        return repertoire.choices - repertoire.primitive_count if self.greedy_skills else 0

    def get_initial_epsilon(self, parameters: Parameters) -> float:
        """Return the start of the epsilon schedule. A high one would mask the policy of a warm start."""
        if not any(name.startswith(f"{self.acting_network_name}.") for name in parameters):
            return self.initial_epsilon
        return self.epsilon if self.warm_start_epsilon is None else self.warm_start_epsilon

    def build_agent_fields(
        self, spaces: Spaces, repertoire: Repertoire, parameters: Parameters, uses_explorer: bool
    ) -> dict[str, Any]:
        """Return the fields of a new `ReplayAgent` that will be initialized from `parameters`."""
        initial_epsilon = self.get_initial_epsilon(parameters)
        decision = DecisionAccumulator.from_spaces(spaces, self.count_skill_outputs(repertoire), self.gamma)
        return {
            "normalizer": self.build_normalizer(spaces),
            "decision": decision,
            "replay_buffer": TransitionBuffer.from_decision(decision, self.buffer_size, "buffer_size"),
            "option_writer": build_option_writer(repertoire, self.intra_option, self.buffer_size),
            "reward_scale": self.reward_scale,
            "huber_delta": self.huber_delta or math.inf,
            "batch_size": self.batch_size,
            "learning_starts": self.learning_starts,
            "train_freq": self.train_freq,
            "gradient_steps": self.train_freq if self.gradient_steps == -1 else self.gradient_steps,
            "target_update_interval": self.target_update_interval,
            "tau": self.tau,
            "initial_epsilon": initial_epsilon,
            "final_epsilon": self.epsilon,
            "epsilon_steps": self.epsilon_steps,
            "exploration_fraction": self.exploration_fraction or 0.0,
            "decays_learning_rate": self.learning_rate_schedule == "linear",
            "uses_explorer": uses_explorer,
            "epsilon": initial_epsilon if uses_explorer else 0.0,
            "step_count": 0,
        }
