"""The generated layouts of the gridworld and the four rooms."""

import pytest
from scipy import ndimage

import headstart as hs


@pytest.mark.parametrize(("size", "walls"), [(5, 0.3), (20, 0.3), (60, 0.15)])
def test_gridworld_layout_is_connected(size, walls):
    for layout_seed in range(20):
        passable = hs.Gridworld(size=size, walls=walls, layout=layout_seed).get_grid_layout().passable
        _, region_count = ndimage.label(passable)
        assert region_count == 1
        assert 1 < passable.sum() < size * size


@pytest.mark.parametrize("size", [7, 8, 13, 40])
def test_four_rooms_has_two_inner_walls_and_four_doors(size):
    passable = hs.FourRooms(size=size).get_grid_layout().passable
    assert passable.sum() == (size - 2) ** 2 - (2 * (size - 2) - 1) + 4
    assert size != 13 or passable.sum() == 104


@pytest.mark.parametrize(("tasks", "expected_layout_count"), [("random", 1), ("new_layouts", 4)])
def test_gridworld_layout_is_shared_or_sampled_per_task(tasks, expected_layout_count):
    run = hs.compare(env="gridworld", tasks=tasks, method="none", budget="smoke", eval={"episodes": 1})
    envs = [run.make_env(task["split"], task["task"]) for task in run.tasks]
    assert len({env.task.get_grid_layout().passable.tobytes() for env in envs}) == expected_layout_count
