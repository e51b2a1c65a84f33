"""Candidate macros from LZ78 parsing (Garcia, 2020, Algorithm 1)."""

from collections.abc import Iterable, Sequence

from headstart.priors.skills.macros import MAX_MACRO_LENGTH, Macro


def generate_candidates(trajectories: Iterable[Sequence[int]], primitive_count: int) -> list[Macro]:
    """Return the LZ78 phrases of `trajectories` that have at least two actions, in order of discovery.

    The current phrase is extended until it is new. It is then added, and parsing restarts at the empty one.
    """
    phrases: list[Macro] = [(), *((action,) for action in range(primitive_count))]
    trie = {(0, action): 1 + action for action in range(primitive_count)}  # nodes are indices of `phrases`
    for trajectory in trajectories:
        node = 0
        for action in trajectory:
            child = trie.get((node, action), 0)
            if not child and len(phrases[node]) < MAX_MACRO_LENGTH:
                trie[node, action] = len(phrases)
                phrases.append((*phrases[node], action))
            node = child
    return phrases[1 + primitive_count :]
