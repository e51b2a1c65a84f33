"""Rerunning the arms of a finished run, for the figures and claims that need more than its curves."""

import dataclasses
import functools
import io
import math
from typing import Any, cast

import numpy as np

from headstart.base.budget import UNLIMITED
from headstart.base.errors import InputError
from headstart.base.nested_dict import unflatten
from headstart.base.seeding import make_rng
from headstart.buffers.recorder import Transitions
from headstart.config.naming import CONTROL_NAME
from headstart.config.resolve import restore_config
from headstart.envs.base import Env
from headstart.envs.control.animat import IS_NULL_ACTION
from headstart.envs.tabular.grid import GridEnv
from headstart.envs.tasks import Task
from headstart.execution.jobs import Job
from headstart.execution.lifetime import Lifetime
from headstart.learners.base import Learner
from headstart.learners.random_agent import RandomLearner
from headstart.learners.tabular.q_learning import QLearning
from headstart.methods.baselines.source_free import NoPrior
from headstart.methods.meta.meta_rollout import ALWAYS_EXPLORE
from headstart.priors.base import InitialParameters
from headstart.priors.prior import Prior
from headstart.priors.storage import read_prior
from headstart.protocols.plan import Plan
from headstart.protocols.transfer import ArmConfig
from headstart.report.collection import SeedResult
from headstart.report.trust import UNTRUSTED_RUN_MESSAGE

ADVISOR_ONLY_TASK_COUNT = 3

_ADVISOR_ONLY_EPISODE_COUNT = 20
_TARGET_FRAME_COUNT = 400
_NULL_ACTION_STEP_COUNT = 100_000
_CHUNK_STEPS = 10_000  # bounds how long Ctrl-C waits for compiled code


@functools.lru_cache(maxsize=4)
def restore_run(result: SeedResult) -> tuple[Plan, Prior]:
    """Return the run's plan and the arm's prior. This imports the classes that the config references."""
    if not result.can_rerun:
        raise InputError(UNTRUSTED_RUN_MESSAGE)
    config = result.directory.read_config() or {}
    prior = read_prior(result.directory.path)
    # The stored prior replaces the paths in `prior=` and `demos=`, which may no longer exist.
    has_loaded_prior = config["method"].keys() == {"name", "checksum"}
    config |= {"demos": None, "prior": prior if has_loaded_prior else None}
    plan = Plan.from_run(restore_config(config), result.directory)
    return plan, prior if result.is_main_arm else plan.protocol.get_baseline_prior(prior)


def _get_tasks(result: SeedResult) -> list[Task]:
    plan, _ = restore_run(result)
    return [plan.tasks[plan.experiment.eval.split][index] for index in result.task_indices]


def get_first_env(result: SeedResult) -> Env:
    """Return the environment of the first task of `result`."""
    return _get_tasks(result)[0].env


def _get_learner(result: SeedResult, plan: Plan) -> Learner:
    """Return the learner with which `result` was evaluated, after any tuning."""
    if result.arm_summary["method"] == CONTROL_NAME:
        raise InputError("The control's prior is not stored. To rerun it, run its learner and method alone.")
    tuning = result.arm_summary["tuning"] or {}
    overrides = unflatten(tuning.get("picked", {}))
    learner = plan.experiment.learner.replace(overrides.get("learner", {}))
    if not result.is_main_arm:
        return learner
    method = plan.experiment.method
    if "method" in overrides:
        method = method.replace(overrides["method"])
    return method.get_learner(learner)


def _build_first_job(result: SeedResult) -> Job:
    """Return the job that `result` ran on its first task."""
    plan, prior = restore_run(result)
    eval_config = plan.experiment.eval
    # `_get_learner` has already applied the method's choice of learner.
    arm = ArmConfig("replay", NoPrior(), _get_learner(result, plan))
    jobs = plan.protocol.create_jobs(arm, prior, eval_config.split)
    return jobs[result.task_indices[0] * eval_config.repeats]


def _run_job(job: Job, lifetime: Lifetime, max_steps: int) -> None:
    """Run up to `max_steps` steps, and stop where the evaluation stopped."""
    while not lifetime.is_finished and lifetime.elapsed_step_count < max_steps:
        until_episode = lifetime.step.episode + 1 if job.solved_episode_count else UNLIMITED
        job.run_steps(lifetime, min(max_steps - lifetime.elapsed_step_count, _CHUNK_STEPS), until_episode)
        job.stop_if_solved(lifetime)


def rerun_lifetime(result: SeedResult, max_steps: int | None = None) -> Transitions:
    """Return the first `max_steps` transitions on the first task. The default takes about a second."""
    job = _build_first_job(result)
    max_steps = max_steps or (20_000 if job.learner.uses_features else 1_000_000)
    if job.backend == "vectorized":
        from headstart.execution.vectorized.backend import rerun_job  # deferred, since it imports torch

        recording_job = dataclasses.replace(job, max_recorded_steps=max_steps, max_steps=max_steps)
        return cast(Transitions, rerun_job(recording_job).transitions)
    with job.open_lifetime(recorder_capacity=max_steps) as lifetime:
        _run_job(job, lifetime, max_steps)
        return lifetime.recorder.flush_transitions()


def evaluate_advisor_only(result: SeedResult) -> np.ndarray:
    """Return the returns [task, episode] on the first tasks when the advisor selects every action."""
    plan, prior = restore_run(result)
    assert prior.explorer is not None
    advisor_prior = Prior(prior.actions, explorer=prior.explorer.replace(ALWAYS_EXPLORE))
    returns = []
    for task in _get_tasks(result)[:ADVISOR_ONLY_TASK_COUNT]:
        stream = (plan.experiment.seed, "alone", task.index)
        job = Job(task, RandomLearner(), advisor_prior, _ADVISOR_ONLY_EPISODE_COUNT, stream)
        with job.open_lifetime() as lifetime:
            job.run_steps(lifetime, UNLIMITED, _ADVISOR_ONLY_EPISODE_COUNT)
        returns.append(lifetime.returns)
    return np.array(returns)


def find_null_actions(result: SeedResult) -> tuple[np.ndarray, np.ndarray]:
    """Return the episode index of each explorer action early in the first task, and whether it is null.

    An action of the animat is null if its actuators cancel out.
    """
    transitions = rerun_lifetime(result, _NULL_ACTION_STEP_COUNT)
    is_episode_end = transitions.terminated | transitions.truncated
    episode_indices = is_episode_end.cumsum() - is_episode_end
    return episode_indices[transitions.explored], IS_NULL_ACTION[transitions.action[transitions.explored]]


def _train_final_policy(job: Job) -> tuple[Prior, Any, int]:
    """Return the prior with the final parameters, an agent to use or None, and the last episode's length."""
    if job.backend == "vectorized":
        from headstart.execution.vectorized.backend import GreedyVectorPolicy, rerun_job

        result = rerun_job(dataclasses.replace(job, keep_parameters=True))
        lengths = result.steps[result.complete & (result.steps > 0)]
        return (
            job.prior,
            GreedyVectorPolicy(job, result.parameters),
            lengths[-1] if len(lengths) else result.steps.max(),
        )
    with job.open_lifetime() as training:
        _run_job(job, training, UNLIMITED)
        final_prior = job.prior.with_component(InitialParameters(arrays=training.agent.parameters()))
    return final_prior, None, training.get_episode_log()["steps"][max(training.step.episode - 1, 0)]


def record_video(result: SeedResult) -> bytes:
    """Return a GIF of one episode of the final policy on the first task."""
    from PIL import Image

    job = _build_first_job(result)
    final_prior, agent, last_episode_length = _train_final_policy(job)
    stride = math.ceil(last_episode_length / _TARGET_FRAME_COUNT)
    video_job = Job(job.task, job.learner, final_prior, 1, (job.stream[0], "film"), learning=False)
    frames: list[Image.Image] = []
    with video_job.open_lifetime(agent=agent) as lifetime:
        while not lifetime.is_finished and len(frames) < 2 * _TARGET_FRAME_COUNT:
            lifetime.run_steps(stride if frames else 1, 1)
            frames.append(Image.fromarray(job.task.env.render(lifetime.dynamics)).quantize(64))
    buffer = io.BytesIO()
    frames[0].save(buffer, "GIF", save_all=True, append_images=frames[1:], duration=50, loop=0)
    return buffer.getvalue()


def get_first_grid(result: SeedResult) -> GridEnv:
    """Return the environment of the first task of `result`. Raise `InputError` unless it is a grid."""
    env = get_first_env(result)
    if not isinstance(env, GridEnv):
        raise InputError(f"This figure needs a grid, which {env.name} is not. Remove it from the preset.")
    return env


def sample_random_walk(result: SeedResult, step_count: int) -> np.ndarray:
    """Return the cells [step, (x, y)] that uniformly random actions and skills visit.

    The walk is on the first task, without its goal.
    """
    plan, prior = restore_run(result)
    env = get_first_grid(result).replace({"max_steps": step_count})
    skills_prior = Prior(prior.actions, prior.skills)
    rng = make_rng(plan.experiment.seed, "wander")
    lifetime = Lifetime.create(env, QLearning(epsilon=1), skills_prior, 1, rng, recorder_capacity=step_count)
    dynamics = env.create_dynamics()
    lifetime.switch_task(dataclasses.replace(dynamics, terminal=np.zeros_like(dynamics.terminal)), step_count)
    lifetime.run_steps(step_count, 1)
    return lifetime.recorder.flush_transitions().next_features.astype(int)
