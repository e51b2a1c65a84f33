"""Selection of the actions to repeat in a large action space: those with large, diverse displacements."""

import math

import numpy as np

from headstart.buffers.recorder import Transitions
from headstart.learners.random_agent import RandomLearner
from headstart.methods.source import Source

_SAMPLES_PER_ACTION = 400
_MAX_TOTAL_STEPS = 200_000


def select_extreme_points(points: np.ndarray, count: int) -> list[int]:
    """Greedily select `count` rows of `points`, starting with the one of the largest norm.

    A point's margin is its norm minus the largest projection of a selected point onto its direction.
    Each step selects the point with the largest margin.
    """
    norms = np.linalg.norm(points, axis=1)
    margins = norms
    selected_indices = []
    for _ in range(count):
        index = int(margins.argmax())
        selected_indices.append(index)
        margins = np.minimum(margins, norms - points @ points[index] / np.maximum(norms, 1e-12))
        margins[index] = -np.inf
    return selected_indices


def select_extreme_actions(source: Source, count: int) -> list[int]:
    """Select `count` actions by their mean standardized displacement under a uniformly random policy."""
    action_count = source.actions.primitive_count
    total_steps = min(_SAMPLES_PER_ACTION * action_count, _MAX_TOTAL_STEPS)
    steps_per_task = math.ceil(total_steps / len(source.tasks))
    transitions = Transitions.concatenate(source.experience(steps_per_task, RandomLearner()))
    displacements = transitions.next_features.astype(float) - transitions.features
    standardized = (displacements - displacements.mean(axis=0)) / (displacements.std(axis=0) + 1e-12)
    sums = np.zeros((action_count, displacements.shape[1]))
    np.add.at(sums, transitions.action, standardized)
    sample_counts = np.bincount(transitions.action, minlength=action_count).clip(1)
    return select_extreme_points(sums / sample_counts[:, None], count)
