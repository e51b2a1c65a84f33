"""The any-angle shortest path, on a grid with a known answer."""

import numpy as np
import pytest

from headstart.envs.tabular.shortest_path import compute_shortest_path_length


def test_shortest_path_turns_at_wall_corners():
    passable = np.ones((10, 10), bool)
    start = np.array([1.0, 2.0])
    goal = np.array([8.0, 2.0])
    assert compute_shortest_path_length(passable, start, goal) == 7
    passable[:6, 4] = False
    assert compute_shortest_path_length(passable, start, goal) == pytest.approx(5 + 1 + 5)
