"""The eigenvectors of the state graph, on the classic 13 x 13 four rooms."""

import numpy as np
import pytest
from scipy.sparse import block_diag

import headstart as hs
from headstart.methods.options.eigenoptions.graph import add_negated_columns, compute_eigenvectors

FOUR_ROOMS = hs.FourRooms(size=13, start=(1, 11), goal=(11, 1))


@pytest.fixture
def transition_matrix():
    return FOUR_ROOMS.get_model().build_transition_matrix()


def test_four_rooms_has_the_classic_layout():
    passable = FOUR_ROOMS.get_grid_layout().passable
    assert passable.sum() == 104
    assert all(passable[y, x] for x, y in [(6, 3), (2, 6), (9, 7), (6, 10)])


def test_eigenvectors_match_the_dense_laplacian(transition_matrix):
    adjacency = (transition_matrix.toarray().reshape(104, 4, 104).sum(axis=1) > 0) & ~np.eye(104, dtype=bool)
    sqrt_degrees = np.sqrt(adjacency.sum(axis=1))
    _, expected = np.linalg.eigh(np.eye(104) - adjacency / np.outer(sqrt_degrees, sqrt_degrees))
    eigenvectors = compute_eigenvectors(transition_matrix, 4)
    cosines = (eigenvectors / np.linalg.norm(eigenvectors, axis=0) * expected[:, 1:5]).sum(axis=0)
    assert abs(cosines) == pytest.approx(np.ones(4))


def test_add_negated_columns_is_invariant_to_signs(transition_matrix):
    eigenvectors = compute_eigenvectors(transition_matrix, 3)
    assert np.array_equal(add_negated_columns(eigenvectors), add_negated_columns(eigenvectors * [-1, 1, -1]))


def test_eigenvectors_are_computed_per_connected_component(transition_matrix):
    small_env = hs.FourRooms(size=7, start=(1, 1), goal=(2, 1))
    matrices = [transition_matrix, small_env.get_model().build_transition_matrix()]
    eigenvectors = compute_eigenvectors(block_diag(matrices, format="csr"), 1)
    expected = np.vstack([compute_eigenvectors(matrix, 1) for matrix in matrices])
    assert abs(eigenvectors) == pytest.approx(abs(expected), abs=1e-6)
