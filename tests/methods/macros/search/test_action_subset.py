import numpy as np

from headstart.envs.control.animat import ACTION_DISPLACEMENTS
from headstart.methods.macros.search.action_subset import select_extreme_points


def test_select_extreme_points_finds_largest_animat_displacements():
    expected = np.flatnonzero(np.linalg.norm(ACTION_DISPLACEMENTS, axis=1) > 2.6).tolist()
    assert sorted(select_extreme_points(ACTION_DISPLACEMENTS, 8)) == expected
