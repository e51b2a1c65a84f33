"""Advantage estimators for the advisor's actions."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from headstart.jit import kernel
from headstart.learners.on_policy.advantages import compute_gae
from headstart.methods.meta.meta_rollout import TrajectorySegment
from headstart.networks.mlp import Mlp
from headstart.networks.normalization import RunningNormalizer
from headstart.priors.exploration.samplers import encode_episode_index

_AVERAGE_DECAY = 0.8  # of the exponential moving averages of returns and residuals
_REGRESSION_DECAY = 0.99  # of the regression sums, per lifetime
_REGRESSION_WINDOW_COUNT = 20  # the regression pools the episodes in a window of about 5% of a lifetime
_CRITIC_BATCH_SIZE = 256
_CRITIC_EPOCH_COUNT = 2
_MAX_FORWARD_ROWS = 4096


def _compute_credited_returns(returns: np.ndarray, over_lifetime: bool) -> np.ndarray:
    """Return each episode's return or, if `over_lifetime`, the sum from it to the end of the lifetime."""
    return returns[..., ::-1].cumsum(axis=-1)[..., ::-1] if over_lifetime else returns


@kernel
def _compute_moving_averages(values: np.ndarray, initial_average: float) -> np.ndarray:
    """Return the exponential moving average before each of `values`, and after the last."""
    averages = np.full(len(values) + 1, initial_average)
    for i in range(len(values)):
        averages[i + 1] = _AVERAGE_DECAY * averages[i] + (1 - _AVERAGE_DECAY) * values[i]
    return averages


@dataclass
class MonteCarloAdvantageEstimator:
    """The advantages of REINFORCE (Garcia, 2020, Algorithm 4), with an optional baseline.

    An episode's residual is its return minus the moving average for that task and episode index. The
    baseline is the residual that a linear regression predicts from the moving average of the lifetime's
    earlier residuals. It depends only on earlier lifetimes and earlier episodes, so it adds no bias.
    """

    expected_returns: np.ndarray  # [task, episode]
    over_lifetime: bool
    has_baseline: bool
    episode_lambda: float = 1.0  # as in GAE, with episodes as steps and the baseline as the critic

    def __post_init__(self) -> None:
        task_count, episode_count = self.expected_returns.shape
        self.residual_averages = np.zeros(task_count)
        # By episode: the sums of average * credited residual, and of average^2.
        self.regression_sums = np.zeros((2, episode_count))

    @property
    def needs_steps(self) -> bool:
        """Whether segments must contain each step's features and reward."""
        return not self.has_baseline

    def estimate_advantages(self, task_index: int, segment: TrajectorySegment) -> np.ndarray:
        """Return each query's advantage. If `over_lifetime`, `segment` must be the whole lifetime."""
        from scipy.ndimage import uniform_filter1d

        if not self.has_baseline:
            return self._compute_rewards_to_go(segment)
        episodes = slice(segment.first_episode, segment.first_episode + len(segment.returns))
        missing_count = episodes.stop - self.expected_returns.shape[1]
        if missing_count > 0:  # a step budget does not fix the episode count
            self.expected_returns = np.pad(self.expected_returns, ((0, 0), (0, missing_count)), "edge")
            self.regression_sums = np.pad(self.regression_sums, ((0, 0), (0, missing_count)))
        residuals = segment.returns - self.expected_returns[task_index, episodes]
        initial_average = self.residual_averages[task_index] if episodes.start else 0.0
        averages = _compute_moving_averages(residuals, initial_average)
        self.residual_averages[task_index] = averages[-1]
        averages = averages[:-1]

        window_size = self.regression_sums.shape[1] // _REGRESSION_WINDOW_COUNT + 1
        products, squares = uniform_filter1d(self.regression_sums, window_size)[:, episodes]
        baselines = (averages * products / (squares + 1e-9))[:, None]

        self.expected_returns[task_index, episodes] += (1 - _AVERAGE_DECAY) * residuals
        credited_residuals = _compute_credited_returns(residuals, self.over_lifetime)
        self.regression_sums[:, episodes] += averages * [credited_residuals, averages]
        self.regression_sums[:, episodes] *= _REGRESSION_DECAY

        discounts = np.full(len(residuals), float(self.over_lifetime))
        bootstrap_indices = np.array([len(residuals) - 1])
        advantages = compute_gae(
            residuals, discounts, baselines, bootstrap_indices, np.zeros((1, 1)), 1.0, self.episode_lambda
        )
        return advantages[segment.query_episodes]

    def _compute_rewards_to_go(self, segment: TrajectorySegment) -> np.ndarray:
        """Return the sum of the credited rewards from each query's step on, as in the published algorithm."""
        preceding_sums = segment.rewards.cumsum() - segment.rewards
        episode_starts = segment.episode_starts[segment.query_episodes]
        rewards_before_query = preceding_sums[segment.query_steps] - preceding_sums[episode_starts]
        credited_returns = _compute_credited_returns(segment.returns, self.over_lifetime)
        return credited_returns[segment.query_episodes] - rewards_before_query

    def update_critic(self, rng: np.random.Generator) -> None:
        """Do nothing, since `estimate_advantages` updates the baseline."""


@dataclass
class GaeAdvantageEstimator:
    """The advantages of PPO (Garcia, 2020, Algorithm 5), from a learned critic.

    The critic observes the state, the episode index, the timestep and the task, but not the agent's memory.
    """

    critic: Mlp
    normalizer: RunningNormalizer
    task_count: int
    max_steps: int
    over_lifetime: bool
    gamma: float
    gae_lambda: float
    reward_scale: float
    max_samples: int  # that the critic trains on, from each segment

    needs_steps: ClassVar[bool] = True

    def __post_init__(self) -> None:
        self.critic_samples: tuple[np.ndarray, ...] = ()  # each is [sample, inputs and then the target]

    def estimate_advantages(self, task_index: int, segment: TrajectorySegment) -> np.ndarray:
        """Return each query's advantage, and store samples for `update_critic`."""
        step_count = len(segment.rewards)
        inputs = self._build_inputs(task_index, segment)
        batches = np.array_split(inputs, step_count // _MAX_FORWARD_ROWS + 1)
        values = np.vstack([self.critic.forward(batch)[0] for batch in batches])
        discounts = np.full(step_count, self.gamma)
        if not self.over_lifetime:
            discounts[segment.episode_starts - 1] = 0
        elif segment.ends_lifetime:
            discounts[-1] = 0
        # The value at the start of the last episode approximates the value at the start of the next one.
        next_value = values[segment.episode_starts[-1] :][:1]
        bootstrap_indices = np.array([step_count - 1])
        advantages = compute_gae(
            segment.rewards,
            discounts,
            values,
            bootstrap_indices,
            next_value,
            self.reward_scale,
            self.gae_lambda,
        )
        stride = math.ceil(step_count / self.max_samples)
        targets = values[:, 0] + advantages
        self.critic_samples += (np.column_stack([inputs[::stride], targets[::stride]]).astype(np.float32),)
        return advantages[segment.query_steps]

    def _build_inputs(self, task_index: int, segment: TrajectorySegment) -> np.ndarray:
        """Return the critic's inputs, as [step, input]."""
        step_count = len(segment.rewards)
        features = self.normalizer.normalize_batch(segment.features, np.arange(step_count))
        time_columns = [encode_episode_index(segment.episode_indices), segment.timesteps / self.max_steps]
        time_features = np.column_stack(time_columns).astype(np.float32)
        task_one_hot = np.eye(1, self.task_count, task_index, np.float32)
        task_features = np.broadcast_to(task_one_hot, (step_count, self.task_count))
        return np.hstack([features, 2 * time_features - 1, task_features])

    def update_critic(self, rng: np.random.Generator) -> None:
        """Minimize the mean of (value - lambda-return)^2 / 2 over the stored samples, and discard them."""
        samples = np.vstack(self.critic_samples)
        self.critic_samples = ()
        row_count = _CRITIC_EPOCH_COUNT * len(samples)
        shuffled_rows = rng.permutation(row_count) // _CRITIC_EPOCH_COUNT
        for rows in np.array_split(shuffled_rows, row_count // _CRITIC_BATCH_SIZE + 1):
            values, activations = self.critic.forward(np.ascontiguousarray(samples[rows, :-1]))
            self.critic.backward(activations, (values - samples[rows, -1:]) / len(rows))
            self.critic.apply_gradients()


type AdvantageEstimator = MonteCarloAdvantageEstimator | GaeAdvantageEstimator
