"""Eigenoptions for a discrete state space, from the graph of its transitions.

A transition matrix is sparse, with shape [state * action_count + action, next state].
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from headstart.envs.tabular.model import run_value_iteration
from headstart.priors.skills.options import find_rows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

_MAX_DENSE_STATES = 64
_ZERO_TOLERANCE = 1e-9


def merge_transition_matrices(
    state_features: Sequence[np.ndarray], matrices: Sequence[csr_array]
) -> tuple[np.ndarray, csr_array]:
    """Return the union of several tasks' states, matched by features, and their mean transition matrix."""
    from scipy.sparse import csr_array

    features = np.vstack(state_features)
    features = features[np.lexsort(features.T[::-1])]  # np.unique(axis=0) takes ten times as long
    features = features[np.r_[True, (features[1:] != features[:-1]).any(axis=1)]]
    action_count = matrices[0].shape[0] // len(state_features[0])
    total = csr_array((len(features) * action_count, len(features)))
    for task_features, matrix in zip(state_features, matrices, strict=True):
        merged_states = find_rows(features, task_features)
        entries = matrix.tocoo()
        states, actions = np.divmod(entries.row, action_count)
        rows = merged_states[states] * action_count + actions
        total += csr_array((entries.data, (rows, merged_states[entries.col])), total.shape)
    return features, csr_array(total / total.sum(axis=1).clip(_ZERO_TOLERANCE)[:, None])


def compute_eigenvectors(
    transition_matrix: csr_array, vector_count: int, by_degree: bool = False
) -> np.ndarray:
    """Return the eigenvectors [state, vector] of the normalized Laplacian's smallest nontrivial eigenvalues.

    Column k contains the k-th eigenvector of every connected component, or zeros for one that is too small.
    `by_degree` divides them by the square root of the degree, which gives those of the random walk.
    """
    from scipy.sparse import csgraph, csr_array
    from scipy.sparse.linalg import eigsh

    state_count = transition_matrix.shape[1]
    entries = transition_matrix.tocoo()
    states = entries.row // (transition_matrix.shape[0] // state_count)
    edge_weights = entries.data * (states != entries.col)
    edges = csr_array((edge_weights, (states, entries.col)), (state_count, state_count))
    adjacency = (edges + edges.T > 0).astype(float)
    _, component_labels = csgraph.connected_components(adjacency)
    eigenvectors = np.zeros((state_count, vector_count))
    for label in np.flatnonzero(np.bincount(component_labels) > 1):
        nodes = np.flatnonzero(component_labels == label)
        laplacian, sqrt_degrees = csgraph.laplacian(adjacency[nodes][:, nodes], normed=True, return_diag=True)
        if len(nodes) <= max(_MAX_DENSE_STATES, vector_count + 2):
            eigenvalues, vectors = np.linalg.eigh(laplacian.toarray())
        else:
            initial_vector = np.random.default_rng(0).random(len(nodes))  # fixed, for determinism
            eigenvalues, vectors = eigsh(laplacian.tocsc(), vector_count + 1, sigma=-1e-6, v0=initial_vector)
        vectors = vectors[:, np.argsort(eigenvalues)[1 : vector_count + 1]]
        if by_degree:
            vectors = vectors / sqrt_degrees[:, None]
        eigenvectors[nodes, : vectors.shape[1]] = vectors / abs(vectors).max(axis=0)
    return eigenvectors


def add_negated_columns(vectors: np.ndarray) -> np.ndarray:
    """Return each column followed by its negative, in an order that does not depend on its original sign."""
    dominant_entries = np.take_along_axis(vectors, abs(vectors).argmax(axis=0)[None], axis=0)
    return (vectors * np.sign(dominant_entries)).repeat(2, axis=1) * np.tile([1, -1], vectors.shape[1])


def solve_eigenpurposes(transition_matrix: csr_array, eigenpurposes: np.ndarray, gamma: float) -> np.ndarray:
    """Return the optimal policy [state, option, action] for the reward e(s') - e(s) of each column e.

    Terminating has the value 0. In a state where that is optimal, the policy is all zeros.
    """
    state_count, option_count = eigenpurposes.shape
    action_count = transition_matrix.shape[0] // state_count
    is_known = transition_matrix.sum(axis=1) > 0
    # Terminating is an extra action of each state, with no reward and no successor.
    offsets = transition_matrix.indptr
    offsets = np.insert(
        offsets, np.arange(action_count, len(offsets), action_count), offsets[action_count::action_count]
    )
    csr_arrays = (offsets, transition_matrix.indices, transition_matrix.data)
    terminal = np.zeros(state_count, bool)
    sweep_order = np.r_[0:state_count, state_count - 1 : -1 : -1]
    policies = np.zeros((state_count, option_count, action_count), np.float32)
    for option, potentials in enumerate(eigenpurposes.T):
        rewards = np.where(
            is_known, transition_matrix @ potentials - potentials.repeat(action_count), -np.inf
        )
        rewards = np.c_[rewards.reshape(state_count, -1), np.zeros(state_count)]
        q_values = run_value_iteration(csr_arrays, rewards, terminal, sweep_order, gamma, 0.0)[:, :-1]
        policies[np.arange(state_count), option, q_values.argmax(axis=1)] = (
            q_values.max(axis=1) > _ZERO_TOLERANCE
        )
    return policies
