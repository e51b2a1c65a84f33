"""The curves of a lifetime that runs several copies of its task in lockstep."""

import numpy as np
import pytest

from headstart.results.curves import Curves, read_curves, write_curves


@pytest.mark.parametrize("step_budget", [None, 8])
def test_stored_curves_keep_overlapping_episodes(step_budget, tmp_path):
    returns, steps, env_index = np.array([[4, 0, 2], [4, 2, 2], [0, 1, 1]])[:, None, None]
    curves = Curves("none", "arm", "heldout", returns, steps, steps, None, step_budget, env_index=env_index)
    write_curves(tmp_path / "curves.parquet", "env", 0, [curves])
    (curves,) = read_curves(tmp_path / "curves.parquet", "heldout")
    assert curves.global_step.tolist() == [[[8, 4, 8]]]
    means = curves.average_over_steps(curves.returns, curves.complete, np.array([0, 4, 8]))
    assert means.tolist() == [[[2, 3]]]
