"""The default backend, which runs the lifetime loop in chunks of steps."""

import time
from typing import Any

from headstart.base.budget import UNLIMITED
from headstart.buffers.recorder import Transitions
from headstart.execution.cache import Checkpoint
from headstart.execution.evaluation import GreedyEvaluator
from headstart.execution.jobs import Job, ProgressCallback, get_diagnostics, load_checkpoint, save_checkpoint
from headstart.execution.lifetime import Lifetime

_CHUNK_SECONDS = 0.1  # the target duration of a compiled call, which Ctrl-C cannot interrupt
_INITIAL_CHUNK_STEPS = 256
_MAX_CHUNK_STEPS = 2**23


def run_job(job: Job, checkpoint: Checkpoint, on_progress: ProgressCallback) -> dict[str, Any]:
    """Run the lifetime of `job` in this thread, and return the tree for `LifetimeResult.from_tree`."""
    with job.open_lifetime() as lifetime:
        recordings: list[Transitions] = []
        evaluator = GreedyEvaluator(job)
        if saved_tree := load_checkpoint(lifetime, checkpoint):
            recordings = [Transitions(**columns) for columns in saved_tree["recorded"]]
            evaluator.load_state_dict(saved_tree["evaluations"])
        chunk_steps = _INITIAL_CHUNK_STEPS
        reported_count = 0
        while not lifetime.is_finished and lifetime.elapsed_step_count < job.max_steps:
            evaluator.evaluate_lifetime(lifetime, lifetime.elapsed_step_count, lifetime.step.episode)
            until_step = min(job.max_steps, evaluator.next_step)
            chunk_steps = min(chunk_steps, _MAX_CHUNK_STEPS, until_step - lifetime.elapsed_step_count)
            start_time = time.perf_counter()
            # Checkpoints are saved between episodes, so that they need no simulator state.
            stops_at_episode_end = checkpoint.is_due or job.solved_episode_count
            until_episode = lifetime.step.episode + 1 if stops_at_episode_end else UNLIMITED
            job.run_steps(lifetime, chunk_steps, min(until_episode, evaluator.next_episode))
            job.stop_if_solved(lifetime)
            growth_factor = min(8, _CHUNK_SECONDS / (time.perf_counter() - start_time))
            chunk_steps = int(chunk_steps * growth_factor) + 1
            if job.max_recorded_steps:
                _flush_recorder(job, lifetime, recordings)
            new_episodes = slice(reported_count, lifetime.step.episode)
            reported_count = lifetime.step.episode
            on_progress(
                lifetime.returns[new_episodes],
                lifetime.steps[new_episodes],
                lifetime.elapsed_step_count,
                get_diagnostics(lifetime.agent),
            )
            if checkpoint.is_due and lifetime.step.time == 0 and not lifetime.is_finished:
                recorded = [vars(chunk) for chunk in recordings]
                save_checkpoint(lifetime, checkpoint, recorded=recorded, evaluations=evaluator.state_dict())
        evaluator.evaluate_lifetime(
            lifetime, lifetime.elapsed_step_count, lifetime.step.episode, is_final=True
        )
        return {
            **job.get_episode_log(lifetime),
            **evaluator.get_log(),
            "parameters": lifetime.agent.parameters() if job.keep_parameters else {},
            "transitions": vars(Transitions.concatenate(recordings)) if job.max_recorded_steps else None,
        }


def _flush_recorder(job: Job, lifetime: Lifetime, recordings: list[Transitions]) -> None:
    transitions = lifetime.recorder.flush_transitions()
    remaining_row_count = job.max_recorded_steps - sum(map(len, recordings))
    if remaining_row_count > 0:
        recordings.append(transitions[:remaining_row_count])
