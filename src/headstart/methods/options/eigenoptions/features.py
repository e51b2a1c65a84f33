"""Eigenoptions with function approximation, from sampled differences of features.

The features are a layer of random tanh units, whitened. With one-hot features, the singular vectors
of their differences would be the eigenvectors of the random walk's Laplacian.
"""

import numpy as np

from headstart.buffers.recorder import Transitions
from headstart.methods.options.eigenoptions.graph import add_negated_columns
from headstart.priors.skills.option_networks import NetworkOptions, compute_feature_scaling
from headstart.spaces import Spaces

_MIN_RELATIVE_SINGULAR_VALUE = 1e-3  # of a direction that whitening retains
_RIDGE_COEFFICIENT = 1.0  # shrinks the model towards actions that change nothing
_MAX_BACKUP_STATES = 2000
_TOLERANCE = 1e-3


def compute_slow_features(activations: np.ndarray, next_activations: np.ndarray) -> np.ndarray:
    """Return the weights [unit, feature] of uncorrelated features of variance 1, the slowest first."""
    centered_factor = np.linalg.qr(activations - activations.mean(axis=0), "r")
    _, singular_values, directions = np.linalg.svd(centered_factor, full_matrices=False)
    is_retained = singular_values > _MIN_RELATIVE_SINGULAR_VALUE * singular_values[0]
    whitening = directions[is_retained].T / singular_values[is_retained] * np.sqrt(len(activations))
    difference_factor = np.linalg.qr((next_activations - activations) @ whitening, "r")
    _, _, fastest_directions = np.linalg.svd(difference_factor)
    return whitening @ fastest_directions[::-1].T


def fit_transition_model(
    phi: np.ndarray, next_phi: np.ndarray, actions: np.ndarray, action_count: int
) -> np.ndarray:
    """Return the ridge regression [action, feature, feature] for E[phi(s') - phi(s)] = phi(s) @ model[a]."""
    ridge = _RIDGE_COEFFICIENT * np.eye(phi.shape[1])
    differences = next_phi - phi
    matrices = []
    for action in range(action_count):
        inputs = phi[actions == action]
        targets = differences[actions == action]
        matrices.append(np.linalg.solve(inputs.T @ inputs + ridge, inputs.T @ targets))
    return np.array(matrices)


def fit_action_values(
    phi: np.ndarray, model: np.ndarray, eigenpurpose: np.ndarray, gamma: float
) -> np.ndarray:
    """Return linear action values [action, feature] for the reward eigenpurpose . (phi' - phi).

    They come from fitted value iteration on the states `phi`, where terminating has the value 0.
    """
    projection = np.linalg.pinv(phi)
    v_weights = np.zeros(len(eigenpurpose))
    iteration_count = int(np.log(_TOLERANCE) / np.log(max(gamma, _TOLERANCE))) + 1
    for _ in range(iteration_count):
        q_weights = model @ (eigenpurpose + gamma * v_weights) + gamma * v_weights
        v_weights = projection @ (phi @ q_weights.T).max(axis=1).clip(0)
    return q_weights


def fit_eigenoptions(
    transitions: Transitions,
    spaces: Spaces,
    vector_count: int,
    unit_count: int,
    basis_size: int,
    gamma: float,
    rng: np.random.Generator,
) -> NetworkOptions | None:
    """Return up to `vector_count` pairs of options, or `None` if the states in `transitions` are all equal.

    The options' action values are linear in the `basis_size` slowest features of `unit_count` random units.
    """
    scaling = compute_feature_scaling(spaces, transitions.features)
    input_size = spaces.low.size
    weights = rng.standard_normal((unit_count, input_size)) / np.sqrt(input_size)
    biases = rng.standard_normal(unit_count)
    activations, next_activations = (
        np.tanh((features - scaling[0]) / scaling[1] @ weights.T + biases)
        for features in (transitions.features, transitions.next_features)
    )
    if not np.ptp(activations, axis=0).any():
        return None
    directions = compute_slow_features(activations, next_activations)[:, : max(basis_size, vector_count)]
    # The affine map from the units to phi, which is the centered slow features and a constant.
    affine_map = np.block(
        [[directions, np.zeros((unit_count, 1))], [-activations.mean(axis=0) @ directions, 1]]
    )
    phi = activations @ affine_map[:-1] + affine_map[-1]
    next_phi = next_activations @ affine_map[:-1] + affine_map[-1]
    model = fit_transition_model(phi, next_phi, transitions.action, spaces.actions.primitive_count)
    eigenpurposes = add_negated_columns(np.eye(phi.shape[1], min(vector_count, directions.shape[1]))).T
    backup_states = phi[rng.permutation(len(phi))[:_MAX_BACKUP_STATES]]
    termination_weights = np.zeros(phi.shape[1])
    head_rows = []
    for eigenpurpose in eigenpurposes:
        head_rows += [*fit_action_values(backup_states, model, eigenpurpose, gamma), termination_weights]
    output_layer = np.array(head_rows) @ affine_map.T
    flat_parameters = np.r_[weights.ravel(), biases, output_layer[:, :-1].ravel(), output_layer[:, -1]]
    return NetworkOptions(
        head="greedy",
        option_count=len(eigenpurposes),
        layer_sizes=(input_size, unit_count, len(output_layer)),
        weights=flat_parameters.astype(np.float32)[None],
        scaling=scaling,
    )
