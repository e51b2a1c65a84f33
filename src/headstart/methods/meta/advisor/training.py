"""The advisor's meta-training loop (Garcia, 2020, Algorithms 4 and 5), over batches of source tasks."""

import itertools
import math
from dataclasses import dataclass
from operator import methodcaller
from typing import Any

import numpy as np

from headstart.base.budget import Budget
from headstart.base.errors import InputError
from headstart.base.step_curves import estimate_step_curve
from headstart.execution.jobs import Job, LifetimeResult
from headstart.learners.on_policy.policy_agent import PolicyAgent
from headstart.methods.iterations import EpisodeLog, run_iterations
from headstart.methods.meta.advisor.advantages import (
    AdvantageEstimator,
    GaeAdvantageEstimator,
    MonteCarloAdvantageEstimator,
)
from headstart.methods.meta.advisor.config import AdvisorConfig
from headstart.methods.meta.advisor.trainer import AdvisorTrainer
from headstart.methods.meta.meta_rollout import AdvisedLifetime
from headstart.methods.source import Source
from headstart.networks.config import NetworkConfig
from headstart.networks.mlp import Mlp
from headstart.priors.exploration.advice import ScheduledExplorer
from headstart.priors.prior import Prior

_CRITIC_WIDTHS = (32, 32)
_MAX_REFERENCE_LIFETIMES = 10
_CURVE_POINT_COUNT = 100  # of a recorded learning curve, under a step budget


@dataclass
class _TrainingState:
    agent: PolicyAgent
    estimator: AdvantageEstimator
    rng: np.random.Generator
    total_returns: np.ndarray  # [iteration]: a lifetime's total return, as a mean over tasks
    early_curve: np.ndarray  # the mean learning curve in the first 10% of the iterations
    late_curve: np.ndarray  # the mean learning curve in the last 10%


def train_advisor(
    config: AdvisorConfig, source: Source, rng: np.random.Generator
) -> tuple[Prior, dict[str, Any]]:
    """Return a prior whose explorer is the trained advisor, and the training record for its `details`."""
    budget = Budget.from_value(config.episodes or source.training.budget)
    tasks = source.tasks
    tasks_per_iteration = min(config.tasks_at_once, len(tasks))
    window_size = math.ceil(config.iterations / 10)
    references = _run_reference_lifetimes(config, source, budget)
    trainer = AdvisorTrainer.from_config(config, source, rng)
    estimator = _build_estimator(config, source, references, rng)
    curve_steps = None if budget.steps is None else np.linspace(0, budget.steps, _CURVE_POINT_COUNT + 1)[1:]
    curves = np.zeros((2, budget.episodes or _CURVE_POINT_COUNT))
    state = _TrainingState(trainer.agent, estimator, rng, np.zeros(config.iterations), *curves)

    def run_iteration(iteration: int) -> list[EpisodeLog]:
        task_indices = np.sort(rng.permutation(len(tasks))[:tasks_per_iteration]).tolist()
        prior = trainer.build_prior()
        jobs = [
            Job(tasks[index], source.learner, prior, budget, (source.seed, "advisor", index, iteration))
            for index in task_indices
        ]
        lifetimes = [AdvisedLifetime(job, estimator.needs_steps) for job in jobs]
        for position in config.get_update_positions(budget.size):
            results = source.runner.map(
                methodcaller("run_until", position), lifetimes, lifetimes[0].is_compiled
            )
            segments = {
                index: segment
                for index, segment in zip(task_indices, results, strict=True)
                if len(segment.returns)
            }
            if not segments:  # long episodes have already run past this position
                continue
            advantages = [
                estimator.estimate_advantages(index, segment) for index, segment in segments.items()
            ]
            estimator.update_critic(rng)
            trainer.update_advisor(list(segments.values()), np.concatenate(advantages), rng)
            prior = trainer.build_prior()
            for advised in lifetimes:
                advised.load_policy(prior)
        logs = [advised.lifetime.get_episode_log() for advised in lifetimes]
        curve = np.mean([_sample_curve(log, curve_steps) for log in logs], axis=0)
        state.total_returns[iteration] = np.mean(
            [_compute_total_return(log["returns"], log["steps"], log["complete"], budget) for log in logs]
        )
        if iteration < window_size:
            state.early_curve += curve / window_size
        if iteration >= config.iterations - window_size:
            state.late_curve += curve / window_size
        return [(log["returns"], log["steps"]) for log in logs]

    total_budget = budget.with_size(config.iterations * tasks_per_iteration * budget.size)
    run_iterations(source, "advisor", state, run_iteration, total_budget, config.iterations)
    reference_totals = [
        [_compute_total_return(result.returns, result.steps, result.complete, budget) for result in row]
        for row in references
    ]
    uniform_totals = np.mean(reference_totals, axis=0)
    record = {
        "totals": state.total_returns,
        "early": state.early_curve,
        "late": state.late_curve,
        "uniform": uniform_totals,
    }
    if curve_steps is not None:
        record["curve_steps"] = curve_steps
    return trainer.build_prior(), {
        "training": record,
        "early_total": float(state.total_returns[:window_size].mean()),
        "late_total": float(state.total_returns[-window_size:].mean()),
        "uniform_total": float(uniform_totals.mean()),
    }


def _count_scored_episodes(complete: np.ndarray) -> int:
    """Return the number of complete episodes, or 1 if the only episode is incomplete."""
    return max(int(complete.sum()), 1)


def _compute_total_return(
    returns: np.ndarray, steps: np.ndarray, complete: np.ndarray, budget: Budget
) -> float:
    """Return the area under a lifetime's learning curve, like the metric `total_reward`."""
    if budget.steps is None:
        return float(returns.sum())
    return float(estimate_step_curve(returns, steps, complete, np.array([0, budget.steps]))[0] * budget.steps)


def _sample_curve(log: dict[str, np.ndarray], curve_steps: np.ndarray | None) -> np.ndarray:
    """Return each episode's return or, for each of `curve_steps`, the mean since the previous one."""
    if curve_steps is None:
        return log["returns"]
    return estimate_step_curve(log["returns"], log["steps"], log["complete"], np.r_[0, curve_steps])


def _run_reference_lifetimes(
    config: AdvisorConfig, source: Source, budget: Budget
) -> list[list[LifetimeResult]]:
    """Return the results [task][repeat] of uniform exploration, which also initialize the baseline."""
    repeat_count = min(math.ceil(config.iterations / 20), _MAX_REFERENCE_LIFETIMES)
    prior = source.base_prior.with_component(ScheduledExplorer(**config.get_schedule_settings()))
    jobs = [
        Job(task, source.learner, prior, budget, (source.seed, "uniform", task.index, repeat))
        for task in source.tasks
        for repeat in range(repeat_count)
    ]
    results = source.run("uniform", jobs)
    if not any(result.complete.any() for result in results):
        raise InputError(
            f"No episode on a source task ended within source.steps={budget.size}, and the advisor learns "
            "from complete episodes. Raise source.steps, or set method.episodes."
        )
    return [list(row) for row in itertools.batched(results, repeat_count, strict=True)]


def _stack_returns(references: list[list[LifetimeResult]]) -> np.ndarray:
    """Return [task, repeat, episode]. A lifetime with fewer episodes is padded with its last return."""
    rows = [result.returns[: _count_scored_episodes(result.complete)] for row in references for result in row]
    episode_count = max(map(len, rows))
    padded_rows = [np.pad(returns, (0, episode_count - len(returns)), "edge") for returns in rows]
    return np.reshape(padded_rows, (len(references), -1, episode_count))


def _build_estimator(
    config: AdvisorConfig, source: Source, references: list[list[LifetimeResult]], rng: np.random.Generator
) -> AdvantageEstimator:
    """Return the estimator for `config.algorithm`, with a baseline or a reward scale from `references`."""
    over_lifetime = config.credit == "lifetime"
    returns = _stack_returns(references).mean(axis=1)
    if config.algorithm == "reinforce":
        return MonteCarloAdvantageEstimator(returns, over_lifetime, config.baseline, config.episode_lambda)
    env = source.tasks[0].env
    spaces = env.get_spaces()
    task_count, episode_count = returns.shape
    mean_length = np.concatenate([result.steps for row in references for result in row]).mean()
    network_config = NetworkConfig(scaling="bounds", learning_rate=3e-3)
    horizon = min(mean_length * (episode_count if over_lifetime else 1), 1 / max(1 - config.gamma, 1e-9))
    typical_return = horizon * np.abs(returns).mean() / mean_length
    layer_sizes = [spaces.low.size + 2 + task_count, *_CRITIC_WIDTHS, 1]
    return GaeAdvantageEstimator(
        Mlp.create_orthogonal(layer_sizes, True, 0.1, network_config.build_adam_config(), rng),
        network_config.build_normalizer(spaces),
        task_count,
        env.max_steps,
        over_lifetime,
        config.gamma,
        config.gae_lambda,
        reward_scale=1 / (float(typical_return) or 1),
        max_samples=max(config.max_samples // min(config.tasks_at_once, task_count), 1),
    )
