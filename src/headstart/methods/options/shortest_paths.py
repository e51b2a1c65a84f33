"""Additional demonstrations: shortest paths between the states that a random walk visited."""

import math

import numpy as np

from headstart.buffers.recorder import Transitions
from headstart.learners.random_agent import RandomLearner
from headstart.methods.source import Source

_STEPS_PER_STATE_ACTION = 20
_MAX_STEPS_PER_TASK = 200_000


def _select_modal_transitions(transitions: Transitions) -> Transitions:
    """Return the most frequent transition of each state-action pair, sorted by state."""
    triples = np.column_stack([transitions.state, transitions.action, transitions.next_state])
    _, rows, counts = np.unique(triples, axis=0, return_index=True, return_counts=True)
    rows_by_frequency = rows[np.argsort(-counts, kind="stable")]
    _, first_indices = np.unique(triples[rows_by_frequency, :2], axis=0, return_index=True)
    return transitions[rows_by_frequency[first_indices]]


def sample_shortest_paths(
    transitions: Transitions, path_count: int, rng: np.random.Generator
) -> list[Transitions]:
    """Return up to `path_count` shortest paths between random states, in the graph of `transitions`.

    Each action is assumed to have its most frequent outcome. Empty paths are omitted.
    """
    from scipy.sparse import csgraph, csr_array

    edges = _select_modal_transitions(transitions)
    state_count = max(edges.state.max(), edges.next_state.max()) + 1
    reverse_graph = csr_array(
        (np.ones(len(edges)), (edges.next_state, edges.state)), (state_count, state_count)
    )
    paths = []
    for goal in rng.choice(edges.next_state, path_count):
        distances = csgraph.dijkstra(reverse_graph, indices=goal, unweighted=True)
        state = rng.choice(np.flatnonzero(np.isfinite(distances)))
        path_edges = []
        while state != goal:
            outgoing_edges = np.arange(*np.searchsorted(edges.state, [state, state + 1]))
            best_edge = outgoing_edges[distances[edges.next_state[outgoing_edges]].argmin()]
            path_edges.append(best_edge)
            state = edges.next_state[best_edge]
        if path_edges:
            paths.append(edges[np.array(path_edges)])
    return paths


def collect_shortest_paths(source: Source, path_count: int, rng: np.random.Generator) -> list[Transitions]:
    """Run a random walk on each source task, and return about `path_count` shortest paths in total."""
    spaces = source.tasks[0].env.get_spaces()
    pair_count = spaces.states * spaces.actions.primitive_count
    step_count = min(_STEPS_PER_STATE_ACTION * pair_count, _MAX_STEPS_PER_TASK)
    random_walks = source.experience(step_count, RandomLearner())
    paths_per_task = math.ceil(path_count / len(random_walks))
    return [
        path
        for transitions in random_walks
        for path in sample_shortest_paths(transitions, paths_per_task, rng)
    ]
