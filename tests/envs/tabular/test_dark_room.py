import numpy as np
import pytest

import headstart as hs


def test_dark_room_mean_optimal_return():
    returns = [hs.DarkRoom(goal=goal).compute_best_return() for goal in np.ndindex(9, 9)]
    assert np.mean(returns) == pytest.approx(16.54, abs=0.005)


def test_dark_room_splits_goals():
    tasks = hs.Tasks(n_source=40, n_heldout=31).sample_tasks(hs.DarkRoom(), 0, with_validation=True)
    assert len({task.env.goal for split in tasks.values() for task in split}) == 81


def test_dark_room_rejects_goal_outside():
    with pytest.raises(hs.InputError, match="outside the room"):
        hs.DarkRoom(goal=(9, 0)).sample_params(np.random.default_rng(0))
