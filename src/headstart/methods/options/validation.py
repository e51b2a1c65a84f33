"""A comparison of the filter's exact values with Monte Carlo estimates (Garcia 2020, section 4.4.1)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch

from headstart.envs.tabular.model import TabularModel
from headstart.methods.options.filter import compute_smoothed_posteriors, run_filter
from headstart.priors.skills.options import TabularOptionActionSet


class Estimate(NamedTuple):
    """An exact value, and its Monte Carlo estimate."""

    exact: float
    sampled: float
    standard_error: float  # of `sampled`


class FilterCheck(NamedTuple):
    """The exact and the sampled statistics of one trajectory."""

    step_count: int
    probability: Estimate
    """The probability of the trajectory."""
    filtered_terminations: Estimate
    """The expected number of terminations, each conditioned on the history up to it, as in the objective."""
    smoothed_terminations: Estimate
    """The expected number of terminations, conditioned on the whole trajectory."""


@dataclass(frozen=True, eq=False)
class OptionProcess:
    """The stochastic process of options on a small task. The primitives come first, as one-step options."""

    model: TabularModel
    pi: np.ndarray  # [state, option]
    mu: np.ndarray  # [state, option, action]
    beta: np.ndarray  # [state, option]

    @classmethod
    def from_options(
        cls, model: TabularModel, options: TabularOptionActionSet, rng: np.random.Generator
    ) -> OptionProcess:
        """Return the process of `options` with a random policy over options."""
        state_count, action_count = model.rewards.shape
        primitive_policies = np.tile(np.eye(action_count), (state_count, 1, 1))
        return cls(
            model,
            pi=rng.dirichlet(np.ones(options.choices), state_count),
            mu=np.concatenate([primitive_policies, options.policies], axis=1),
            beta=np.hstack([np.ones((state_count, action_count)), options.termination_probabilities]),
        )

    @property
    def transition_probabilities(self) -> np.ndarray:
        """The task's transition probabilities, with shape [state, action, next state]."""
        return self.model.build_transition_matrix().toarray().reshape(*self.model.rewards.shape, -1)

    def simulate_trajectories(
        self, trial_count: int, step_count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return states [step_count + 1, trial], and actions and terminations [step_count, trial]."""

        def sample_indices(probabilities: np.ndarray) -> np.ndarray:
            return (rng.random((trial_count, 1)) > probabilities.cumsum(axis=1)[:, :-1]).sum(axis=1)

        transition_probabilities = self.transition_probabilities
        states = [sample_indices(np.tile(self.model.start, (trial_count, 1)))]
        actions = []
        terminations = []
        options = sample_indices(self.pi[states[0]])
        for _ in range(step_count):
            actions.append(sample_indices(self.mu[states[-1], options]))
            states.append(sample_indices(transition_probabilities[states[-1], actions[-1]]))
            terminations.append(rng.random(trial_count) < self.beta[states[-1], options])
            options = np.where(terminations[-1], sample_indices(self.pi[states[-1]]), options)
        return np.array(states), np.array(actions), np.array(terminations)

    def compute_exact_values(self, trajectory: np.ndarray, actions: np.ndarray) -> tuple[float, float, float]:
        """Return the probability of the states `trajectory` and `actions`, and both expected terminations."""
        states = trajectory[:-1]
        next_states = trajectory[1:]
        inputs = (
            torch.from_numpy(self.pi[states]),
            torch.from_numpy(self.mu[states, :, actions]).log(),
            torch.from_numpy(self.beta[next_states]),
            np.arange(len(actions)) == 0,
        )
        log_z, e = run_filter(*inputs)
        step_probabilities = self.transition_probabilities[states, actions, next_states]
        dynamics_probability = self.model.start[trajectory[0]] * step_probabilities.prod()
        # Each start but the first follows a termination, and no later step is evidence about the last one.
        _, start_probabilities = compute_smoothed_posteriors(*inputs)
        smoothed_terminations = start_probabilities.sum() - 1 + float(e[-1])
        return dynamics_probability * float(log_z.sum().exp()), float(e.sum()), smoothed_terminations

    def check_filter(self, max_steps: int, trial_count: int, rng: np.random.Generator) -> FilterCheck:
        """Sample one trajectory, and estimate its statistics from the trials that reproduce it."""
        reference_states, reference_actions, _ = (
            array[:, 0] for array in self.simulate_trajectories(1, max_steps, rng)
        )
        step_count = int(min([max_steps, *np.flatnonzero(self.model.terminal[reference_states])]))
        reference_states = reference_states[: step_count + 1]
        reference_actions = reference_actions[:step_count]
        states, actions, terminations = self.simulate_trajectories(trial_count, step_count, rng)
        step_matches = (
            (states[0] == reference_states[0])
            & (states[1:] == reference_states[1:, None])
            & (actions == reference_actions[:, None])
        )
        prefix_matches = np.logical_and.accumulate(step_matches)
        filtered_samples = [row[mask] for row, mask in zip(terminations, prefix_matches, strict=True)]
        smoothed_samples = terminations[:, prefix_matches[-1]].sum(axis=0)
        probability, filtered, smoothed = self.compute_exact_values(reference_states, reference_actions)
        return FilterCheck(
            step_count,
            probability=_estimate_sum(probability, [prefix_matches[-1]], 1),
            filtered_terminations=_estimate_sum(filtered, filtered_samples, 1),
            smoothed_terminations=_estimate_sum(smoothed, [smoothed_samples], step_count),
        )


def _estimate_sum(exact: float, terms: list[np.ndarray], max_value: int) -> Estimate:
    """Estimate the sum of the means of `terms`: independent samples of values from 0 to `max_value`."""
    if not all(map(len, terms)):
        return Estimate(exact, np.nan, np.nan)
    # Both extremes are appended, since a few equal samples would otherwise have a standard error of 0.
    variance = sum(np.r_[term, 0, max_value].var(ddof=1) / len(term) for term in terms)
    return Estimate(exact, float(sum(term.mean() for term in terms)), float(np.sqrt(variance)))
