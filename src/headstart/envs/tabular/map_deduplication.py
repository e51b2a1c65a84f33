"""Detection of near-duplicate maps, including shifted, rotated and mirrored ones."""

import itertools
from dataclasses import dataclass

import numpy as np

# Dragon Age's known near-duplicates have an intersection over union >= 0.86, and other pairs <= 0.61.
_MIN_INTERSECTION_OVER_UNION = 0.8
_MIN_COHENS_KAPPA = 0.5
_MAX_SHIFT_COUNT = 3


@dataclass(frozen=True, eq=False)
class MapSignature:
    """A map's passable cells, cropped to their bounding box, with their count in each row and column."""

    cells: np.ndarray
    row_sums: np.ndarray
    column_sums: np.ndarray

    @classmethod
    def from_passable(cls, passable: np.ndarray) -> MapSignature:
        """Return the signature of the boolean array `passable`, [y, x]."""
        y = np.flatnonzero(passable.any(axis=1))
        x = np.flatnonzero(passable.any(axis=0))
        cells = passable[y[0] : y[-1] + 1, x[0] : x[-1] + 1]
        return cls(cells, cells.sum(axis=1), cells.sum(axis=0))

    def list_orientations(self) -> list[MapSignature]:
        """Return the eight rotations and reflections of this signature."""
        transposed = MapSignature(self.cells.T, self.column_sums, self.row_sums)
        return [
            MapSignature(base.cells[::y_step, ::x_step], base.row_sums[::y_step], base.column_sums[::x_step])
            for base in (self, transposed)
            for y_step, x_step in itertools.product((1, -1), repeat=2)
        ]


def are_near_duplicates(first: MapSignature, second: MapSignature) -> bool:
    """Return whether most passable cells coincide, and more of them than chance explains at this density."""
    first_count = int(first.row_sums.sum())
    second_count = int(second.row_sums.sum())
    total_count = first_count + second_count
    chance_overlap = first_count * second_count / max(first.cells.size, second.cells.size)
    min_overlap = max(
        total_count * _MIN_INTERSECTION_OVER_UNION / (1 + _MIN_INTERSECTION_OVER_UNION),
        chance_overlap + _MIN_COHENS_KAPPA * (total_count / 2 - chance_overlap),
    )
    if min(first_count, second_count) < min_overlap:
        return False
    for oriented in second.list_orientations():
        alignments = itertools.product(
            _find_alignments(first.row_sums, oriented.row_sums),
            _find_alignments(first.column_sums, oriented.column_sums),
        )
        for (rows, oriented_rows), (columns, oriented_columns) in alignments:
            intersection = first.cells[rows, columns] & oriented.cells[oriented_rows, oriented_columns]
            if np.count_nonzero(intersection) >= min_overlap:
                return True
    return False


def _find_alignments(first: np.ndarray, second: np.ndarray) -> list[tuple[slice, slice]]:
    """Return the overlapping slices of two profiles, at the shifts where their differences correlate best."""
    differences = [np.diff(profile, prepend=0.0, append=0.0) for profile in (first, second)]
    correlations = np.correlate(differences[0], differences[1], "full")[1:-1]
    best_indices = np.argsort(-correlations, kind="stable")[:_MAX_SHIFT_COUNT]
    best_indices = best_indices[correlations[best_indices] >= correlations[best_indices[0]] / 2]
    alignments = []
    for shift in best_indices - (len(second) - 1):
        start = max(shift, 0)
        stop = min(len(first), shift + len(second))
        alignments.append((slice(start, stop), slice(start - shift, stop - shift)))
    return alignments
