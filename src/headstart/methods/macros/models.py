"""Transition models fitted to experience, for tasks without a known model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from headstart.buffers.recorder import Transitions
from headstart.envs.tabular.model import TabularModel
from headstart.methods.macros.prefixes import fold_macros
from headstart.priors.skills.macros import Macro


def estimate_tabular_model(transitions: Transitions, state_count: int, action_count: int) -> TabularModel:
    """Return the maximum-likelihood model. An unobserved state-action pair is a self-transition."""
    from scipy.sparse import csr_array

    row_count = state_count * action_count
    observed_rows = transitions.state * action_count + transitions.action
    counts = np.bincount(observed_rows, minlength=row_count)
    unobserved_rows = np.flatnonzero(counts == 0)
    counts[unobserved_rows] = 1
    rows = np.r_[observed_rows, unobserved_rows]
    successors = np.r_[transitions.next_state, unobserved_rows // action_count]
    matrix = csr_array((1 / counts[rows], (rows, successors)), shape=(row_count, state_count))
    mean_rewards = np.bincount(observed_rows, transitions.reward, row_count) / counts
    return TabularModel(
        offsets=matrix.indptr,
        successors=matrix.indices,
        probabilities=matrix.data,
        rewards=mean_rewards.reshape(state_count, action_count),
        terminal=np.isin(np.arange(state_count), transitions.next_state[transitions.terminated]),
        start=np.eye(1, state_count, transitions.state[0])[0],
    )


@dataclass(frozen=True, eq=False)
class LinearGaussianModel:
    """The model s' = s + s W + b[a] + noise, clipped to the range of the observed states."""

    weights: np.ndarray  # W: [feature, feature]
    action_biases: np.ndarray  # b: [action, feature]
    noise_scale: np.ndarray  # a square root of the noise covariance
    low: np.ndarray
    high: np.ndarray

    @classmethod
    def from_transitions(cls, transitions: Transitions, action_count: int) -> LinearGaussianModel:
        """Fit the model by least squares."""
        features = transitions.features.astype(float)
        next_features = transitions.next_features.astype(float)
        inputs = np.hstack([features, np.eye(action_count)[transitions.action]])
        coefficients = np.linalg.lstsq(inputs, next_features - features)[0]
        residuals = next_features - features - inputs @ coefficients
        variances, eigenvectors = np.linalg.eigh(residuals.T @ residuals / len(transitions))
        all_features = np.vstack([features, next_features])
        return cls(
            weights=coefficients[:-action_count],
            action_biases=coefficients[-action_count:],
            noise_scale=(eigenvectors * np.sqrt(variances.clip(0))).T,
            low=all_features.min(axis=0),
            high=all_features.max(axis=0),
        )

    def sample_next_features(self, features: np.ndarray, action: int, rng: np.random.Generator) -> np.ndarray:
        """Return a successor of each row of `features` [sample, feature] under `action`."""
        noise = rng.standard_normal(features.shape) @ self.noise_scale
        delta = features @ self.weights + self.action_biases[action] + noise
        return (features + delta).clip(self.low, self.high)

    def sample_displacements(
        self, macros: Sequence[Macro], start_features: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return each macro's displacement from each row of `start_features`, as [macro, sample, feature]."""
        start_features = start_features.astype(float)

        def apply_action(features: np.ndarray, action: int) -> np.ndarray:
            return self.sample_next_features(features, action, rng)

        def compute_displacements(end_features: np.ndarray) -> np.ndarray:
            return (end_features - start_features).astype(np.float32)

        return np.array(fold_macros(macros, start_features, apply_action, compute_displacements))
