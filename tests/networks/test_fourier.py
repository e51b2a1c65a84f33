"""The terms of the Fourier basis."""

import itertools

import numpy as np
import pytest

from headstart import PPO, InputError
from headstart.networks.fourier import build_frequency_table
from headstart.spaces import Actions, Spaces


def test_frequency_table_ranges_from_uncoupled_to_full_basis():
    full_basis = set(itertools.product(range(3), repeat=3)) - {(0, 0, 0)}
    uncoupled_basis = [frequencies for frequencies in full_basis if frequencies.count(0) == 2]
    assert sorted(map(tuple, build_frequency_table(3, 2, 3).T)) == sorted(full_basis)
    assert sorted(map(tuple, build_frequency_table(3, 2, 1).T)) == sorted(uncoupled_basis)


def test_check_rejects_oversized_fourier_basis():
    spaces = Spaces(Actions.from_count(2), np.zeros(500), np.ones(500))
    with pytest.raises(InputError, match=r"learner\.coupling"):
        PPO(approximator="linear").check(spaces)
