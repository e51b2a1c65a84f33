"""A corpus of continuous actions, whose sequences are clustered by dynamic time warping (DTW)."""

from collections.abc import Sequence

import numpy as np

from headstart.jit import kernel
from headstart.methods.macros.compression.corpus import count_remaining_steps
from headstart.priors.base import Skills
from headstart.priors.skills.control_macros import ControlMacroSet
from headstart.spaces import Actions

_MAX_CLUSTERS = 1024  # for each length; a sequence that matches none of these is too rare to matter


@kernel
def compute_dtw_distance(a: np.ndarray, b: np.ndarray, limit: float, row: np.ndarray) -> float:
    """Return the minimum sum of Euclidean distances over the alignments of two [step, axis] signals.

    Return infinity as soon as the distance must reach `limit`. `row` is a scratch array of length `len(b)`.
    """
    for i in range(len(a)):
        diagonal = 0.0 if i == 0 else np.inf
        left = np.inf
        row_minimum = np.inf
        for j in range(len(b)):
            above = np.inf if i == 0 else float(row[j])
            squared_distance = 0.0
            for axis in range(a.shape[1]):
                squared_distance += (a[i, axis] - b[j, axis]) ** 2
            left = np.sqrt(squared_distance) + min(diagonal, above, left)
            row[j] = left
            diagonal = above
            row_minimum = min(row_minimum, left)
        if row_minimum >= limit:
            return np.inf
    return row[len(b) - 1]


@kernel
def _find_nearest_cluster(sequence: np.ndarray, means: np.ndarray, radius: float) -> int:
    """Return the index of the nearest of `means`, or -1 if none is within `radius` per step."""
    nearest_cluster = -1
    min_distance = radius * len(sequence)
    row = np.empty(len(sequence))
    for cluster in range(len(means)):
        distance = compute_dtw_distance(sequence, means[cluster], min_distance, row)
        if distance < min_distance:
            nearest_cluster = cluster
            min_distance = distance
    return nearest_cluster


@kernel
def _add_sequence(
    sequence: np.ndarray, means: np.ndarray, sizes: np.ndarray, cluster_count: int, radius: float
) -> int:
    """Add `sequence` to its nearest cluster, or to a new one if `means` is not full. Return the new count."""
    cluster = _find_nearest_cluster(sequence, means[:cluster_count], radius)
    if cluster < 0:
        cluster = cluster_count
    if cluster == len(means):
        return cluster_count
    sizes[cluster] += 1
    for i in range(len(sequence)):
        for axis in range(sequence.shape[1]):
            means[cluster, i, axis] += (sequence[i, axis] - means[cluster, i, axis]) / sizes[cluster]
    return max(cluster_count, cluster + 1)


@kernel
def _cluster_windows(
    signal: np.ndarray, starts: np.ndarray, means: np.ndarray, sizes: np.ndarray, radius: float
) -> int:
    """Cluster the windows of `signal` at `starts` into `means` and `sizes`, and return the cluster count."""
    cluster_count = 0
    for start in starts:
        cluster_count = _add_sequence(
            signal[start : start + means.shape[1]], means, sizes, cluster_count, radius
        )
    return cluster_count


@kernel
def _assign_windows(signal: np.ndarray, starts: np.ndarray, means: np.ndarray, radius: float) -> np.ndarray:
    """Return the nearest cluster, or -1, for the window of `signal` at each of `starts`."""
    labels = np.empty(len(starts), np.int64)
    for i in range(len(starts)):
        labels[i] = _find_nearest_cluster(signal[starts[i] : starts[i] + means.shape[1]], means, radius)
    return labels


class ContinuousCorpus:
    """A corpus in which a macro is a cluster mean. Distances are in units of half the action range."""

    def __init__(self, trajectories: Sequence[np.ndarray], actions: Actions, radius: float) -> None:
        half_range = (np.array(actions.high) - actions.low) / 2
        self._action_scale = np.where(half_range > 0, half_range, 1)
        self._signal = np.concatenate(trajectories).clip(actions.low, actions.high) / self._action_scale
        self._remaining_steps = count_remaining_steps(trajectories)
        self._radius = radius
        self.step_count = len(self._signal)
        self.trajectory_count = len(trajectories)
        self.primitive_counts = np.array([self.step_count])
        self.symbol_count = max(2, len(self.find_frequent_macros(1, _MAX_CLUSTERS)))

    def _allocate_clusters(self, capacity: int, length: int) -> tuple[np.ndarray, np.ndarray]:
        """Return zeroed means [cluster, step, axis] and sizes [cluster]."""
        return np.zeros((capacity, length, self._signal.shape[1])), np.zeros(capacity, np.int64)

    def find_frequent_macros(self, length: int, max_count: int) -> list[np.ndarray]:
        means, sizes = self._allocate_clusters(_MAX_CLUSTERS, length)
        starts = np.flatnonzero(self._remaining_steps >= length)
        cluster_count = _cluster_windows(self._signal, starts, means, sizes, self._radius)
        return list(means[np.argsort(-sizes[:cluster_count], kind="stable")[:max_count]])

    def find_lzw_phrases(self, max_count: int) -> list[np.ndarray]:
        clusters_by_length: dict[int, tuple[np.ndarray, np.ndarray]] = {}
        phrases: list[np.ndarray] = []  # views of the means, which later matches update
        start = 0
        for end in range(2, self.step_count + 1):
            if len(phrases) == max_count:
                break
            length = end - start
            if length > self._remaining_steps[start]:  # the phrase would cross into the next trajectory
                start = end - 1
                continue
            if length not in clusters_by_length:
                clusters_by_length[length] = self._allocate_clusters(max_count, length)
            means, sizes = clusters_by_length[length]
            cluster_count = int(np.count_nonzero(sizes))
            new_count = _add_sequence(self._signal[start:end], means, sizes, cluster_count, self._radius)
            if new_count > cluster_count:
                phrases.append(means[cluster_count])
                start = end - 1
        return phrases

    def find_occurrences(self, macros: Sequence[np.ndarray]) -> list[np.ndarray]:
        occurrences: dict[int, np.ndarray] = {}
        for length in {len(macro) for macro in macros}:
            indices = [index for index, macro in enumerate(macros) if len(macro) == length]
            means = np.array([macros[index] for index in indices])
            starts = np.flatnonzero(self._remaining_steps >= length)
            labels = _assign_windows(self._signal, starts, means, self._radius)
            occurrences |= {index: starts[labels == label] for label, index in enumerate(indices)}
        return [occurrences[index] for index in range(len(macros))]

    def build_skills(self, macros: Sequence[np.ndarray]) -> Skills:
        return ControlMacroSet(macros=tuple((macro * self._action_scale).tolist() for macro in macros))
