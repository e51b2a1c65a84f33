"""A transition model that is relative to the features, and therefore predicts actions that were not tried.

An action draws a displacement of the features from a distribution that all nodes share. If no state has the
resulting features, the state is unchanged. Which nodes are states is inferred from transitions alone.
"""

import math

import numpy as np

from headstart.jit import part
from headstart.priors.model import (
    ABSENCE_EVIDENCE,
    MAX_DISPLACEMENT_COUNT,
    MAX_REGULARITY,
    REGULARITY_THRESHOLD,
    ROW_EXCEPTION_EVIDENCE,
    PooledModel,
)

_PRESENCE_PROBABILITY = 0.8  # the prior probability that a node is a state
_PRESENCE_RATIO = _PRESENCE_PROBABILITY / (1 - _PRESENCE_PROBABILITY)
_MAX_PRIOR_COUNT = 1000.0  # for each action
_PRIOR_EVIDENCE_RANGE = (-12.0, 4.0)
_MIN_BLOCKED_PROBABILITY = 0.02  # for an unchanged state to be attributed to an absent node


@part
class DisplacementModel:
    """The shared distributions, and the evidence for and against them. Displacement 0 is the zero vector."""

    shape: np.ndarray  # [axis] of the lattice of nodes
    vectors: np.ndarray  # [displacement, axis]
    targets: np.ndarray  # [displacement, node]; the node itself where the target is out of bounds
    counts: np.ndarray  # [action, displacement]
    prior_counts: np.ndarray  # [action, displacement]
    probabilities: np.ndarray  # [action, displacement]
    move_counts: np.ndarray  # [action]: the observations and pseudo-counts of nonzero displacements
    tried_counts: np.ndarray  # [action]: the nodes in which it was tried
    prior_tried_counts: np.ndarray  # [action]
    evidence: np.ndarray  # [node]: the log-likelihood ratio for its being a state; inf once it is visited
    prior_evidence: np.ndarray  # [node]
    passability: np.ndarray  # [node]: the probability of entering it, which is 1 until there is evidence
    row_evidence: np.ndarray  # [node, action]: the log-likelihood ratio for following the shared distribution
    min_move_count: float
    stay_pseudo_count: float
    regularity: float  # the same ratio over all rows, clipped
    is_regular: bool
    displacement_count: int = 0
    visited_count: int = 0

    @classmethod
    def create(
        cls, shape: tuple[int, ...], action_count: int, model: PooledModel, known_count: int
    ) -> DisplacementModel:
        """Return the model for a lattice of `shape`, with the statistics of `model` as its prior."""
        node_count = math.prod(shape)
        regularity = float(np.clip(model.regularity, -MAX_REGULARITY, MAX_REGULARITY))
        counts = np.zeros((action_count, MAX_DISPLACEMENT_COUNT))
        displacements = cls(
            shape=np.array(shape),
            vectors=np.zeros((MAX_DISPLACEMENT_COUNT, len(shape)), np.int64),
            targets=np.zeros((MAX_DISPLACEMENT_COUNT, node_count), np.int32),
            counts=counts,
            prior_counts=counts.copy(),
            probabilities=counts.copy(),
            move_counts=np.zeros(action_count),
            tried_counts=np.zeros(action_count),
            prior_tried_counts=np.zeros(action_count),
            evidence=np.zeros(node_count),
            prior_evidence=np.zeros(node_count),
            passability=np.ones(node_count),
            row_evidence=np.zeros((node_count, action_count), np.float32),
            min_move_count=known_count**2,
            stay_pseudo_count=0.001 if known_count == 1 else 0.5,
            regularity=regularity,
            is_regular=regularity >= 0,
        )
        displacements._load_prior(model)
        return displacements

    def _load_prior(self, model: PooledModel) -> None:
        vectors = model.vectors if model.task_count else self.vectors[:1]
        self.displacement_count = len(vectors)
        self.vectors[: len(vectors)] = vectors
        coordinates = np.indices(self.shape.tolist()).reshape(len(self.shape), -1)
        for displacement, vector in enumerate(vectors):
            shifted = coordinates + vector[:, None]
            is_inside = ((shifted >= 0) & (shifted < self.shape[:, None])).all(axis=0)
            self.targets[displacement] = np.ravel_multi_index(
                tuple(np.where(is_inside, shifted, coordinates)), self.shape
            )
        if model.task_count:
            totals = model.vector_counts.sum(axis=1, keepdims=True)
            self.prior_counts[:, : len(vectors)] = model.vector_counts / np.maximum(
                totals / _MAX_PRIOR_COUNT, 1
            )
            self.prior_tried_counts[:] = model.tried_counts
        if model.shares_presence:
            self.prior_evidence[:] = model.presence_evidence.clip(*_PRIOR_EVIDENCE_RANGE)
            presence = 1 / (1 + np.exp(-self.prior_evidence) / _PRESENCE_RATIO)
            self.passability[:] = np.minimum(presence / _PRESENCE_PROBABILITY, 1)
        for action in range(len(self.counts)):
            self.update_probabilities(action)

    def is_action_known(self, action: int) -> bool:
        """Return whether the shared distribution of `action` has enough data to be used.

        An action that has not moved may only have been blocked, so it is retried as more nodes are visited.
        """
        if self.move_counts[action] >= self.min_move_count:
            return True
        return self.tried_counts[action] + self.prior_tried_counts[action] >= 2 + math.sqrt(
            self.visited_count
        )

    def is_row_regular(self, node: int, action: int) -> bool:
        """Return whether the shared distribution predicts the row better than its own counts do."""
        return self.is_regular and self.row_evidence[node, action] > ROW_EXCEPTION_EVIDENCE

    def compute_presence(self, node: int) -> float:
        """Return the posterior probability that `node` is a state."""
        return 1 / (1 + math.exp(-self.evidence[node] - self.prior_evidence[node]) / _PRESENCE_RATIO)

    def update_passability(self, node: int) -> None:
        self.passability[node] = min(self.compute_presence(node) / _PRESENCE_PROBABILITY, 1.0)

    def update_probabilities(self, action: int) -> None:
        total = self.stay_pseudo_count
        for displacement in range(self.displacement_count):
            total += self.counts[action, displacement] + self.prior_counts[action, displacement]
        for displacement in range(self.displacement_count):
            count = self.counts[action, displacement] + self.prior_counts[action, displacement]
            self.probabilities[action, displacement] = count / total
        self.probabilities[action, 0] += self.stay_pseudo_count / total
        self.move_counts[action] = total - self.stay_pseudo_count
        self.move_counts[action] -= self.counts[action, 0] + self.prior_counts[action, 0]

    def mark_visited(self, node: int) -> bool:
        """Record that `node` is a state, and return whether that contradicts the prior."""
        if self.evidence[node] == np.inf:
            return False
        self.visited_count += 1
        self.evidence[node] = np.inf
        self.passability[node] = 1.0
        return self.prior_evidence[node] < ABSENCE_EVIDENCE

    def find_displacement(self, node: int, successor: int) -> int:
        """Return the index of the displacement from `node` to `successor`, or -1 if it is new."""
        for displacement in range(self.displacement_count):
            if self.targets[displacement, node] == successor:
                return displacement
        return -1

    def add_displacement(self, node: int, successor: int) -> int:
        """Register the displacement from `node` to `successor`, and return its index."""
        displacement = self.displacement_count
        self.displacement_count += 1
        targets = self.targets[displacement]
        for origin in range(len(targets)):
            targets[origin] = origin + successor - node
        stride = 1
        for axis in range(len(self.shape) - 1, -1, -1):
            size = self.shape[axis]
            offset = successor // stride % size - node // stride % size
            self.vectors[displacement, axis] = offset
            for origin in range(len(targets)):
                if not 0 <= origin // stride % size + offset < size:
                    targets[origin] = origin
            stride *= size
        return displacement

    def compute_blocked_probability(self, node: int, action: int, displacement: int) -> float:
        """Return the probability that `action` draws the nonzero `displacement` and cannot apply it."""
        target = self.targets[displacement, node]
        absence = 1.0 if target == node else 1 - self.compute_presence(target)
        return self.probabilities[action, displacement] * absence

    def compute_likelihood(self, node: int, action: int, displacement: int) -> float:
        """Return the probability of observing `displacement`, with a floor for one that is new."""
        likelihood = self.probabilities[action, displacement]
        if displacement:
            return max(likelihood, 0.5 / (1 + self.move_counts[action]))
        for other in range(1, self.displacement_count):
            likelihood += self.compute_blocked_probability(node, action, other)
        return likelihood

    def add_regularity_evidence(self, evidence: float) -> bool:
        """Add a log-likelihood ratio to `regularity`, and return whether `is_regular` changed."""
        self.regularity = min(max(self.regularity + evidence, -MAX_REGULARITY), MAX_REGULARITY)
        if abs(self.regularity) < REGULARITY_THRESHOLD or (self.regularity > 0) == self.is_regular:
            return False
        self.is_regular = not self.is_regular
        for action in range(len(self.counts)):
            self.prior_tried_counts[action] = 0.0
            for displacement in range(self.displacement_count):
                self.prior_counts[action, displacement] = 0.0
            self.update_probabilities(action)
        return True

    def record_stay(self, node: int, action: int) -> bool:
        """Update on a step that left the state unchanged. Return whether that contradicts the prior."""
        if self.move_counts[action] == 0:
            return False
        likelihood = self.compute_likelihood(node, action, 0)
        stay_probability = self.probabilities[action, 0]
        is_blocked = likelihood - stay_probability > stay_probability + _MIN_BLOCKED_PROBABILITY
        self.counts[action, 0] += not is_blocked
        is_contradiction = False
        for displacement in range(1, self.displacement_count):
            blocked_probability = self.compute_blocked_probability(node, action, displacement)
            if is_blocked:
                self.counts[action, displacement] += blocked_probability / (likelihood - stay_probability)
            target = self.targets[displacement, node]
            if self.evidence[target] < np.inf:
                likelihood_if_present = max(likelihood - blocked_probability, stay_probability)
                likelihood_if_absent = likelihood_if_present + self.probabilities[action, displacement]
                self.evidence[target] += math.log(likelihood_if_present / likelihood_if_absent)
                self.update_passability(target)
                if self.prior_evidence[target] > 0 and self.evidence[target] < ABSENCE_EVIDENCE:
                    is_contradiction = True
        return is_contradiction

    def drop_prior_evidence(self) -> None:
        for node in range(len(self.evidence)):
            self.prior_evidence[node] = 0.0
            self.update_passability(node)
