"""The any-angle shortest path between two points of a grid."""

import numpy as np

from headstart.jit import kernel

_SAMPLES_PER_CELL = 8


def compute_shortest_path_length(passable: np.ndarray, start: np.ndarray, goal: np.ndarray) -> float:
    """Return the length of the shortest path from `start` to `goal`, (x, y), or a tight lower bound on it.

    The cell `passable[y, x]` spans x to x + 1 and y to y + 1. The path turns only at convex wall corners, so
    it is a shortest path in the visibility graph of those corners.
    """
    from scipy.sparse import csgraph

    padded = np.pad(passable, 1)
    adjacent_passable_counts = (
        padded[:-1, :-1].astype(int) + padded[:-1, 1:] + padded[1:, :-1] + padded[1:, 1:]
    )
    corners = np.argwhere(adjacent_passable_counts == 3)[:, ::-1]
    graph = _build_visibility_graph(padded, np.vstack([start, goal, corners]))
    return float(csgraph.dijkstra(graph, directed=False, indices=0)[1])


@kernel
def _build_visibility_graph(padded: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the distance between each pair of points, or 0 if a wall blocks the segment between them.

    `padded` is the passable mask with a border of walls. A segment may run along a wall.
    """
    lengths = np.zeros((len(points), len(points)))
    for i in range(len(points)):
        for j in range(i):
            dx = points[j, 0] - points[i, 0]
            dy = points[j, 1] - points[i, 1]
            lengths[i, j] = (dx * dx + dy * dy) ** 0.5
            sample_count = int(lengths[i, j] * _SAMPLES_PER_CELL) + 1
            for sample in range(sample_count):
                x = 1 + points[i, 0] + dx * sample / sample_count
                y = 1 + points[i, 1] + dy * sample / sample_count
                left = int(x - 1e-9)
                right = int(x + 1e-9)
                top = int(y - 1e-9)
                bottom = int(y + 1e-9)
                if not (
                    padded[top, left] | padded[top, right] | padded[bottom, left] | padded[bottom, right]
                ):
                    lengths[i, j] = 0.0
                    break
    return lengths
