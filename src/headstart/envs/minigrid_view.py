"""A cache of MiniGrid's observations, whose computation takes most of the time of its step."""

from typing import Any

import numpy as np

_MAX_CACHED_VIEW_COUNT = 8192
_images_by_view: dict[tuple[Any, ...], np.ndarray] = {}  # shared by all environments


def cache_minigrid_views(env: Any) -> None:
    """If `env` is one of MiniGrid's own environments, make it reuse the images of views that recur."""
    cls = type(env)
    if cls.__module__.startswith("minigrid.") and cls.gen_obs.__qualname__ == "MiniGridEnv.gen_obs":
        env.gen_obs = _ViewCache(env).get_observation


class _ViewCache:
    """Finds an image by the agent's pose while the grid is unchanged, and otherwise by the visible cells."""

    def __init__(self, env: Any) -> None:
        self._env = env
        self._cells: list[Any] = []
        self._objects: list[Any] = []  # the cells that can change in place, such as doors
        self._object_codes: list[Any] = []
        self._images_by_pose: dict[tuple[Any, ...], np.ndarray] = {}

    def get_observation(self) -> dict[str, Any]:
        env = self._env
        if env.grid.grid != self._cells or [cell.encode() for cell in self._objects] != self._object_codes:
            self._cells = env.grid.grid.copy()
            self._objects = [cell for cell in self._cells if cell and cell.type != "wall"]
            self._object_codes = [cell.encode() for cell in self._objects]
            self._images_by_pose = {}
        x, y = env.agent_pos
        viewer = (
            env.agent_dir,
            env.carrying and env.carrying.encode(),
            env.agent_view_size,
            env.see_through_walls,
        )
        image = self._images_by_pose.get((x, y, viewer))
        if image is None:
            image = self._images_by_pose[x, y, viewer] = _find_image(env, viewer)
        return {"image": image.copy(), "direction": env.agent_dir, "mission": env.mission}


def _find_image(env: Any, viewer: tuple[Any, ...]) -> np.ndarray:
    grid = env.grid
    cells = grid.grid
    left, top, right, bottom = map(int, env.get_view_exts())
    columns = range(max(left, 0), min(right, grid.width))
    row_starts = range(max(top, 0) * grid.width, min(bottom, grid.height) * grid.width, grid.width)
    codes = [(cell := cells[start + x]) and cell.encode() for start in row_starts for x in columns]
    view = (viewer, min(left, 0), min(top, 0), len(columns), *codes)
    image = _images_by_view.get(view)
    if image is None:
        if len(_images_by_view) >= _MAX_CACHED_VIEW_COUNT:
            _images_by_view.clear()
        image = _images_by_view[view] = type(env).gen_obs(env)["image"]
    return image
