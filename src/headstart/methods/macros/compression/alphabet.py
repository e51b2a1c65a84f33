"""Tokenization of discrete or continuous demonstrations into sequences of integer symbols."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from headstart.buffers.recorder import Transitions
from headstart.priors.base import Skills
from headstart.priors.skills.control_macros import ControlMacroSet
from headstart.priors.skills.macros import Macro, MacroSet
from headstart.spaces import Actions

_MAX_KMEANS_SAMPLES = 20_000


@dataclass(frozen=True, eq=False)
class TokenizedActions:
    """The actions of each demonstration, as symbols from 0 to `symbol_count` - 1."""

    sequences: list[np.ndarray]
    symbol_count: int
    controls: np.ndarray | None = None  # [symbol, axis]; None if the symbols are the discrete actions

    @classmethod
    def from_episodes(
        cls, episodes: Sequence[Transitions], actions: Actions, max_clusters: int, rng: np.random.Generator
    ) -> TokenizedActions:
        """Tokenize `episodes`. Continuous actions are quantized to `max_clusters` k-means centroids."""
        if actions.discrete:
            return cls([episode.action for episode in episodes], actions.primitive_count)
        from scipy.cluster import vq

        action_bias, action_scale = actions.bias_and_scale
        normalized_controls = [(episode.control - action_bias) / action_scale for episode in episodes]
        samples = rng.permutation(np.vstack(normalized_controls))[:_MAX_KMEANS_SAMPLES]
        centroids = vq.kmeans(samples, min(max_clusters, len(samples)), iter=3, seed=rng)[0]
        sequences = [vq.vq(controls, centroids)[0].astype(int) for controls in normalized_controls]
        return cls(sequences, len(centroids), action_bias + action_scale * centroids)

    def build_skills(self, macros: Sequence[Macro], stops_when_stuck: bool = False) -> Skills:
        """Return the skills that execute `macros`, which are sequences of symbols."""
        if self.controls is None or not macros:
            return MacroSet(macros=tuple(macros), stops_when_stuck=stops_when_stuck and bool(macros))
        return ControlMacroSet(macros=tuple(self.controls[list(macro)].tolist() for macro in macros))
