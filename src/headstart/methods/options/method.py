"""Learning options from demonstrations, and the same networks untrained as a control."""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from headstart.base.errors import InputError
from headstart.base.settings import PositiveInt
from headstart.buffers.recorder import Transitions
from headstart.methods.base import Method
from headstart.methods.baselines.source_free import SourceFreeMethod
from headstart.methods.options.config import OptionNetworkConfig, OptionTrainingConfig
from headstart.methods.options.diagnosis import (
    compute_baseline_log_likelihood,
    detect_failures,
    has_rare_terminations,
)
from headstart.methods.source import Source
from headstart.priors.prior import Prior
from headstart.priors.skills.image_options import select_latest_frames
from headstart.priors.skills.option_networks import compute_feature_scaling
from headstart.priors.skills.options import OptionCount, OptionSkills

_MAX_PLOTTED_STEPS = 5000


class NetworkOptionMethod(OptionNetworkConfig, Method):
    """The base class of methods whose options are networks."""

    provides: ClassVar = (OptionSkills,)
    uses_features: ClassVar[bool] = True

    def check(self, source: Source) -> None:
        """Raise `InputError` if the settings do not suit the tasks' observations and actions."""
        spaces = source.tasks[0].env.get_spaces()
        if spaces.frame_count and (self.stops_when_stuck or not spaces.actions.discrete):
            raise InputError("Options on images need discrete actions, and method.stops_when_stuck=false.")
        if not spaces.frame_count and self.device != "cpu":
            raise InputError(f"method.device is for options on images. Remove method.device={self.device}.")
        self.build_network(spaces, 1, np.random.default_rng(0))


class DemonstrationOptionMethod(NetworkOptionMethod):
    """The base class of methods that fit option networks to demonstrations."""

    max_demonstration_steps: PositiveInt = 50_000
    """The maximum number of demonstration steps in the batch. Above it, whole episodes are subsampled."""

    learns_from_demonstrations: ClassVar[bool] = True
    source_free_variant: ClassVar[str] = "random_options"

    def select_episodes(
        self, episodes: Sequence[Transitions], source: Source, rng: np.random.Generator
    ) -> list[int]:
        """Return the indices of the episodes to train on: all, or a random subset within the step limit."""
        lengths = np.array([len(episode) for episode in episodes])
        if lengths.sum() <= self.max_demonstration_steps:
            return list(range(len(episodes)))
        order = rng.permutation(len(episodes))
        episode_count = np.searchsorted(lengths[order].cumsum(), self.max_demonstration_steps, "right")
        indices = order[: max(episode_count, 1)]
        source.remarks.append(
            f"Options were fitted to {len(indices):,} of the {len(episodes):,} demonstrations. "
            f"To use all, set method.max_demonstration_steps={lengths.sum()}."
        )
        return sorted(indices.tolist())


class RandomOptions(NetworkOptionMethod, SourceFreeMethod):
    """Randomly initialized option networks, as a control for learned options."""

    name: str = "random_options"
    count: OptionCount = 4
    """The number of options."""

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        """Return a prior with `count` untrained options."""
        spaces = source.tasks[0].env.get_spaces()
        weights = self.sample_initial_weights(spaces, self.count, rng)
        return Prior(source.actions, self.build_skills(weights, spaces, compute_feature_scaling(spaces)))


class LearnedOptions(OptionTrainingConfig, DemonstrationOptionMethod):
    """Options that generate the demonstrations with few decisions, added one at a time (Garcia 2020)."""

    name: str = "options"

    def extract(self, source: Source, rng: np.random.Generator) -> Prior:
        """Return a prior with the trained options, and with their training curves in `details`."""
        from headstart.methods.options.objective import DemonstrationBatch
        from headstart.methods.options.training import METRIC_NAMES, OptionTrainingState, add_options

        spaces = source.tasks[0].env.get_spaces()
        all_episodes = source.episodes()
        indices = self.select_episodes(all_episodes, source, rng)
        episodes = [all_episodes[index] for index in indices]
        all_log_dynamics = _compute_log_dynamics(source)
        log_dynamics = [all_log_dynamics[index] for index in indices] if all_log_dynamics else None
        features = np.vstack([episode.features for episode in episodes])
        scaling = compute_feature_scaling(spaces, None if spaces.frame_count else features)
        pixel_count = select_latest_frames(spaces, self.frames).low.size if spaces.frame_count else 0
        batch = DemonstrationBatch.from_episodes(episodes, spaces.actions, scaling, log_dynamics, pixel_count)
        state = OptionTrainingState(**source.checkpoint.load() or {})

        def save_checkpoint() -> None:
            if source.checkpoint.is_due:
                source.checkpoint.save(vars(state))

        add_options(self, batch, spaces, state, rng.spawn(self.max_options), save_checkpoint)
        last_curve = state.curves[len(state.weights) - 1]
        final_metrics = dict(zip(METRIC_NAMES, last_curve[-1].tolist(), strict=True))
        self._report_failures(source, final_metrics, episodes)
        curves = dict(zip(METRIC_NAMES, np.array(state.curves).transpose(2, 0, 1), strict=True))
        details: dict[str, Any] = {**final_metrics, "curves": curves}
        if not spaces.frame_count:
            stride = math.ceil(len(features) / _MAX_PLOTTED_STEPS)
            actions = np.concatenate([episode.action for episode in episodes])
            details["demonstrated"] = {"features": features[::stride, :2], "actions": actions[::stride]}
        return Prior(source.actions, self.build_skills(state.weights, spaces, scaling), details=details)

    def _report_failures(
        self, source: Source, final_metrics: dict[str, float], episodes: Sequence[Transitions]
    ) -> None:
        has_forced_termination = self.termination_increment > 0 or self.min_termination_probability > 0
        baseline = compute_baseline_log_likelihood(episodes, source.actions)
        source.notes += detect_failures(final_metrics, baseline, self.objective, has_forced_termination)
        if has_forced_termination and has_rare_terminations(final_metrics):
            source.remarks.append(
                f"The options learned {final_metrics['terminations']:.2f} terminations per demonstration, so "
                f"method.termination_increment={self.termination_increment:g} and "
                f"method.min_termination_probability={self.min_termination_probability:g} "
                "set their durations."
            )


def _compute_log_dynamics(source: Source) -> list[float] | None:
    """Return log d_0(s_0) + sum_t log P(s_{t+1} | s_t, a_t) of each demonstration, if models are known."""
    if source.dataset is not None:
        return None
    log_probabilities = []
    for task_index, transitions in source.demonstrations.items():
        model = source.tasks[task_index].env.get_model()
        if model is None:
            return None
        rows = transitions.state * model.rewards.shape[1] + transitions.action
        probabilities = model.build_transition_matrix()[rows, transitions.next_state]
        start_indices = np.r_[0, np.flatnonzero(transitions.terminated | transitions.truncated)[:-1] + 1]
        probabilities[start_indices] *= model.start[transitions.state[start_indices]]
        log_probabilities += np.add.reduceat(np.log(probabilities.clip(1e-300)), start_indices).tolist()
    return log_probabilities
