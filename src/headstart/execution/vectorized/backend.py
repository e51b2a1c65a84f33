"""The vectorized backend's job: its environments, evaluations, progress reports and checkpoints."""

import contextlib
import math
import time
from collections.abc import Iterator
from typing import Any, cast

import numpy as np

from headstart.base.errors import DivergenceError
from headstart.base.global_generators import preserve_global_generators
from headstart.base.hooks import is_built_in
from headstart.base.seeding import make_rng
from headstart.envs.vector import CopyConfig, EnvGroup, ReplayMismatchError
from headstart.execution.cache import Checkpoint
from headstart.execution.checkpoint import NotSerializableError
from headstart.execution.evaluation import GreedyEvaluator
from headstart.execution.jobs import Job, LifetimeResult, ProgressCallback, get_diagnostics
from headstart.execution.vectorized.env_workers import EnvWorkers, count_env_workers
from headstart.execution.vectorized.lifetime import VectorLifetime
from headstart.learners.vectorized.base import StepBatch
from headstart.learners.vectorized.settings import VectorizableLearner
from headstart.networks.threads import limit_threads, limit_torch_threads
from headstart.priors.base import InitialParameters, Repertoire
from headstart.priors.prior import Parameters
from headstart.step import Step

_PROGRESS_SECONDS = 0.1
_MAX_CHECKPOINT_TIME_FRACTION = 0.05


class GreedyVectorPolicy:
    """The greedy policy of a vectorized agent's `parameters`, for the loop over one environment."""

    def __init__(self, job: Job, parameters: Parameters) -> None:
        spaces = job.task.env.get_spaces()
        prior = job.prior.with_component(InitialParameters(arrays=parameters))
        rng = make_rng("unused")
        repertoire = job.learner.build_repertoire(spaces, prior, rng)
        with preserve_global_generators():
            self._agent = cast(VectorizableLearner, job.learner).build_vectorized(
                spaces, repertoire, prior, rng, job.budget, env_count=1, learning=False
            )
        self._batch = StepBatch.create_empty(spaces, 1, repertoire.choices)
        self._batch.learning = False

    def choose(self, step: Step, repertoire: Repertoire, rng: np.random.Generator) -> int:
        batch = self._batch
        batch.features[0] = step.features
        batch.state[0] = step.state
        batch.time[0] = step.time
        batch.episode[0] = step.episode
        batch.action_mask[0] = [
            repertoire.is_available(choice, step.state, step.features) for choice in range(repertoire.choices)
        ]
        self._agent.choose(batch, batch.is_active, rng)
        step.control[:] = batch.control[0]
        return int(batch.choice[0])


def _reads_info(job: Job) -> bool:
    """Return whether a recording or a user's code may read the `info` of each step."""
    readers = (job.learner, *job.prior.components.values())
    has_reader = job.max_recorded_steps > 0 or not all(is_built_in(type(reader)) for reader in readers)
    return has_reader and job.task.env.get_spaces().gymnasium_spaces is not None


@contextlib.contextmanager
def open_vector_lifetime(job: Job) -> Iterator[VectorLifetime]:
    """Yield the lifetime of `job`, with the global generators seeded, and then close its environments."""
    limit_torch_threads()
    env_count = max(min(job.env_count or 1, job.budget.size, job.max_steps), 1)
    config = CopyConfig(job.task.env, job.derive_seed("copies"), job.info_keys)
    worker_count = 1 if _reads_info(job) else count_env_workers(config, env_count, job.core_count, job.budget)
    envs = (
        EnvGroup(config, np.zeros(env_count, config.build_row_dtype()))
        if worker_count == 1
        else EnvWorkers(config, env_count, worker_count)
    )
    with contextlib.closing(envs), preserve_global_generators():
        job.seed_global_generators("build")
        lifetime = VectorLifetime(job, envs)
        job.seed_global_generators()
        yield lifetime


def run_job(job: Job, checkpoint: Checkpoint, on_progress: ProgressCallback) -> dict[str, Any]:
    """Run the lifetime of `job`, and return the tree for `LifetimeResult.from_tree`."""
    try:
        return _run_lifetime(job, checkpoint, on_progress)
    except ReplayMismatchError:  # the environment has hidden state, so only a restart is exact
        checkpoint.discard()
        return _run_lifetime(job, checkpoint, on_progress)


def _run_lifetime(job: Job, checkpoint: Checkpoint, on_progress: ProgressCallback) -> dict[str, Any]:
    with open_vector_lifetime(job) as lifetime:
        evaluator = GreedyEvaluator(job)
        if saved_tree := checkpoint.load():
            lifetime.load_state_dict(saved_tree["lifetime"])
            evaluator.load_state_dict(saved_tree["evaluations"])
        earliest_save_time = 0.0 if getattr(lifetime.get_local_dynamics(), "is_resumable", True) else math.inf
        report_time = time.perf_counter() + _PROGRESS_SECONDS
        while not lifetime.is_finished:
            if job.evaluation_schedule:
                _evaluate_if_due(lifetime, evaluator, is_final=False)
            _take_step(lifetime)
            if time.perf_counter() < report_time and not lifetime.is_finished:
                continue
            rows = lifetime.log.rows[lifetime.ended_episodes]
            lifetime.ended_episodes.clear()
            on_progress(rows["returns"], rows["steps"], lifetime.step_count, get_diagnostics(lifetime.agent))
            if checkpoint.is_due and report_time >= earliest_save_time and not lifetime.is_finished:
                earliest_save_time = _save_checkpoint(lifetime, evaluator, checkpoint)
            report_time = time.perf_counter() + _PROGRESS_SECONDS
        _evaluate_if_due(lifetime, evaluator, is_final=True)
        return lifetime.get_result() | evaluator.get_log()


def rerun_job(job: Job) -> LifetimeResult:
    """Run `job` again, without evaluations, checkpoints or the cache."""
    with limit_threads(), open_vector_lifetime(job) as lifetime:
        while not lifetime.is_finished:
            _take_step(lifetime)
        return LifetimeResult.from_tree(lifetime.get_result())


def _evaluate_if_due(lifetime: VectorLifetime, evaluator: GreedyEvaluator, is_final: bool) -> None:
    position = (lifetime.step_count, lifetime.log.ended_count)
    if evaluator.is_due(*position, is_final):
        policy = GreedyVectorPolicy(lifetime.job, lifetime.agent.parameters())
        evaluator.evaluate_policy(
            policy, *position, is_final=is_final, training_dynamics=lifetime.get_local_dynamics()
        )


def _save_checkpoint(lifetime: VectorLifetime, evaluator: GreedyEvaluator, checkpoint: Checkpoint) -> float:
    """Save, and return the earliest time of the next save. A buffer of images takes seconds to write."""
    start_time = time.perf_counter()
    try:
        checkpoint.save({"lifetime": lifetime.state_dict(), "evaluations": evaluator.state_dict()})
    except NotSerializableError:  # a rerun restarts the lifetime
        return math.inf
    seconds = time.perf_counter() - start_time
    return start_time + seconds / _MAX_CHECKPOINT_TIME_FRACTION if seconds > 1 else 0.0


def _take_step(lifetime: VectorLifetime) -> None:
    try:
        lifetime.take_step()
    except DivergenceError as error:
        job = lifetime.job
        location = f"at step {lifetime.step_count} of {job.task}"
        raise DivergenceError(f"{job.learner.name} stopped {location}. {error}") from None
