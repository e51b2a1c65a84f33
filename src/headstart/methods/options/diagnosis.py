"""Detection of the failures of option learning that raise no error."""

import math
from collections.abc import Sequence

import numpy as np

from headstart.buffers.recorder import Transitions
from headstart.priors.skills.option_networks import MIN_STD
from headstart.spaces import Actions

_MAX_DECISIONS_PER_STEP = 0.9
_MIN_TERMINATIONS = 0.5  # per demonstration
_LOG_LIKELIHOOD_TOLERANCE = 0.01  # nats per step


def compute_baseline_log_likelihood(episodes: Sequence[Transitions], actions: Actions) -> float:
    """Return the log-likelihood per step of the best policy that ignores the state and the history."""
    if actions.discrete:
        _, counts = np.unique(np.concatenate([episode.action for episode in episodes]), return_counts=True)
        return float(counts @ np.log(counts / counts.sum()) / counts.sum())
    _, action_scale = actions.bias_and_scale
    sample_std = np.vstack([episode.control for episode in episodes]).std(axis=0) / action_scale
    policy_std = sample_std.clip(MIN_STD)
    return float(-(0.5 * (sample_std / policy_std) ** 2 + np.log(math.sqrt(2 * math.pi) * policy_std)).sum())


def detect_failures(
    final_metrics: dict[str, float],
    baseline_log_likelihood: float,
    objective: str,
    has_forced_termination: bool = False,
) -> list[str]:
    """Return a warning for each failure in `final_metrics`, the last retained option's training metrics.

    `has_forced_termination` says that `termination_increment` or `min_termination_probability` terminates
    every option, whatever it has learned.
    """
    warnings = []
    gain = final_metrics["log_likelihood"] - baseline_log_likelihood
    can_improve = baseline_log_likelihood < -_LOG_LIKELIHOOD_TOLERANCE
    if gain < -_LOG_LIKELIHOOD_TOLERANCE or (can_improve and abs(gain) < _LOG_LIKELIHOOD_TOLERANCE):
        hint = "Use method.objective=likelihood" if objective == "printed" else "Raise method.fit_weight"
        warnings.append(
            "The options do not fit the demonstrations: they predict the actions no better than the "
            f"actions' frequencies alone do. {hint}, or raise method.epochs."
        )
    if final_metrics["decisions"] > _MAX_DECISIONS_PER_STEP:
        warnings.append(
            f"The options have collapsed to one step: over {_MAX_DECISIONS_PER_STEP:.0%} of the "
            "demonstrations' steps still need a decision. Lower method.fit_weight, or raise method.epochs."
        )
    elif has_rare_terminations(final_metrics) and not has_forced_termination:
        warnings.append(
            f"The options have collapsed to never ending: they terminate less than {_MIN_TERMINATIONS} times "
            "per demonstration. Raise method.termination_increment or method.min_termination_probability "
            "above 0."
        )
    return warnings


def has_rare_terminations(final_metrics: dict[str, float]) -> bool:
    """Return whether the learned termination functions end an option in few of the demonstrations."""
    return final_metrics["terminations"] < _MIN_TERMINATIONS
