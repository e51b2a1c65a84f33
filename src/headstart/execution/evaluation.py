"""Evaluating a lifetime's greedy policy on test episodes, which are outside its budget."""

import bisect
import contextlib
import copy
import sys
from collections.abc import Iterator
from typing import Any, Protocol, cast

import numpy as np

from headstart.base.budget import UNLIMITED
from headstart.base.errors import InputError
from headstart.base.global_generators import preserve_global_generators, seed_global_generators
from headstart.base.seeding import make_rng
from headstart.buffers.transitions import TransitionBuffer
from headstart.envs.gymnasium.adapter import GymnasiumDynamics, get_layers
from headstart.envs.gymnasium.env import NO_LIMIT
from headstart.envs.gymnasium.info_metrics import InfoRecorder, build_info_columns
from headstart.execution.jobs import Job, close_dynamics, get_info_recorder
from headstart.execution.lifetime import Lifetime
from headstart.jit import can_compile
from headstart.jit.generators import (
    get_compiled_generator_states,
    seed_compiled_generators,
    set_compiled_generator_states,
)
from headstart.learners.base import Agent
from headstart.priors.base import Repertoire
from headstart.step import Dynamics, Step

_DEFAULT_MAX_STEPS = 10_000  # in a test episode of a task without a time limit, where a policy may cycle


class GreedyPolicy(Protocol):
    """The part of an `Agent` that an evaluation uses. It may also define `on_episode_start(step)`."""

    def choose(self, step: Step, repertoire: Any, rng: np.random.Generator) -> int:
        """Return the best available choice. For a continuous primitive, also write `step.control`."""


class GreedyEvaluator:
    """Runs and logs the evaluations of `job.evaluation_schedule`. Without a schedule, none is ever due.

    Each evaluation has a new instance of the task's environment. Test episode i has the same seed in
    every evaluation, and in every job with the same `stream`.
    """

    def __init__(self, job: Job) -> None:
        self._job = job
        schedule = job.evaluation_schedule
        self._positions = schedule.list_positions(job.budget) if schedule else []
        self._episode_count = schedule.episode_count if schedule else 0
        self._records: list[dict[str, np.ndarray]] = []

    @property
    def next_step(self) -> int:
        """The global step at which the next evaluation is due, or `UNLIMITED` under an episode budget."""
        return UNLIMITED if self._job.budget.steps is None else self._next_position

    @property
    def next_episode(self) -> int:
        """The episode count at which the next evaluation is due, or `UNLIMITED` under a step budget."""
        return self._next_position if self._job.budget.steps is None else UNLIMITED

    @property
    def _next_position(self) -> int:
        index = len(self._records)
        return self._positions[index] if index < len(self._positions) else UNLIMITED

    def is_due(self, global_step: int, episode_count: int, is_final: bool = False) -> bool:
        """Return whether an evaluation is due after `global_step` steps and `episode_count` episodes."""
        return self._count_due(global_step, episode_count, is_final) > 0

    def evaluate_policy(
        self,
        policy: GreedyPolicy,
        global_step: int,
        episode_count: int,
        *,
        is_final: bool = False,
        repertoire: Repertoire | None = None,
        training_dynamics: Dynamics | None = None,
    ) -> None:
        """Evaluate `policy` if that is due. One result serves for all the evaluations that are due.

        Args:
            policy: Its `choose` must not change anything that training depends on.
            global_step: The number of training steps so far.
            episode_count: The number of training episodes that have ended.
            is_final: Whether training is over, so that all the remaining evaluations are due.
            repertoire: An action set that training does not use. By default, the learner builds one.
            training_dynamics: The source of the statistics of any `NormalizeObservation` wrapper.
        """
        if due_count := self._count_due(global_step, episode_count, is_final):
            with _isolate_generators(self._job.derive_seed("test"), is_compiled=False):
                record = self._run_episodes(policy, repertoire, training_dynamics)
            self._add_records(record, due_count, global_step, episode_count)

    def evaluate_lifetime(
        self, lifetime: Lifetime, global_step: int, episode_count: int, *, is_final: bool = False
    ) -> None:
        """Do as `evaluate_policy` with a copy of the agent of `lifetime`, which may be within an episode."""
        if due_count := self._count_due(global_step, episode_count, is_final):
            with _isolate_generators(self._job.derive_seed("test"), can_compile(lifetime)):
                record = self._run_episodes(*_copy_policy(lifetime), lifetime.dynamics)
            self._add_records(record, due_count, global_step, episode_count)

    def get_log(self) -> dict[str, Any]:
        """Return the entries to add to the job's result: `evaluations`, unless there were none."""
        if not self._records:
            return {}
        names = dict.fromkeys(name for record in self._records for name in record)
        missing_values = np.full(self._episode_count, np.nan)
        columns = {
            name: np.stack([record.get(name, missing_values) for record in self._records]) for name in names
        }
        return {"evaluations": columns}

    def state_dict(self) -> dict[str, Any]:
        """Return the evaluations so far, for a checkpoint."""
        return {"records": list(self._records)}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        """Restore a result of `state_dict`."""
        self._records = list(state["records"])

    def _count_due(self, global_step: int, episode_count: int, is_final: bool) -> int:
        position = episode_count if self._job.budget.steps is None else global_step
        reached_count = len(self._positions) if is_final else bisect.bisect_right(self._positions, position)
        return max(reached_count - len(self._records), 0)

    def _add_records(
        self, record: dict[str, np.ndarray], record_count: int, global_step: int, episode_count: int
    ) -> None:
        record["global_step"] = np.full(self._episode_count, global_step)
        record["episode"] = np.full(self._episode_count, episode_count)
        self._records += [record] * record_count

    def _run_episodes(
        self, policy: GreedyPolicy, repertoire: Repertoire | None, training_dynamics: Dynamics | None
    ) -> dict[str, np.ndarray]:
        job = self._job
        lifetime = Lifetime.create(
            job.task.env,
            job.learner,
            job.prior,
            self._episode_count,
            make_rng(*job.stream, "test"),
            learning=False,
            agent=cast(Agent, policy),
            repertoire=repertoire,
        )
        if lifetime.max_steps == NO_LIMIT:
            lifetime.switch_task(lifetime.dynamics, _DEFAULT_MAX_STEPS)
        try:
            if isinstance(lifetime.dynamics, GymnasiumDynamics):
                lifetime.dynamics.info_recorder = InfoRecorder(job.info_keys or ())
                if isinstance(training_dynamics, GymnasiumDynamics):
                    _copy_observation_statistics(training_dynamics, lifetime.dynamics)
            for episode in range(self._episode_count):
                lifetime.rng.bit_generator.state = make_rng(*job.stream, "test", episode).bit_generator.state
                job.run_steps(lifetime, UNLIMITED, episode + 1)
        finally:
            close_dynamics(lifetime)
        log = lifetime.get_episode_log()
        record = {"returns": log["returns"], "steps": log["steps"]}
        if recorder := get_info_recorder(lifetime):
            record |= build_info_columns(job.info_keys or (), recorder.get_values(), log["complete"])
        return record


def _copy_policy(lifetime: Lifetime) -> tuple[GreedyPolicy, Repertoire]:
    """Return copies of the agent and of its action set, so that choices cannot change the originals."""
    agent = lifetime.agent
    if hasattr(agent, "copy_for_evaluation"):
        return agent.copy_for_evaluation(), copy.deepcopy(lifetime.repertoire)
    members = getattr(agent, "__dict__", {}).values()
    shared_objects = {id(member): member for member in members if isinstance(member, TransitionBuffer)}
    try:
        with _detach_copied_tensors():
            return copy.deepcopy((agent, lifetime.repertoire), shared_objects)
    except TypeError as error:
        raise InputError(
            f"Greedy evaluation cannot copy {type(agent).__name__}: {error}. Give it a method "
            "copy_for_evaluation() that returns an object with `choose`, or set eval.test_episodes=0."
        ) from None


def _detach_copied_tensors() -> contextlib.AbstractContextManager[Any]:
    """Let `deepcopy` copy tensors that are part of a graph, such as an episode's stored log-probabilities."""
    if "torch" not in sys.modules:
        return contextlib.nullcontext()
    import torch

    class DetachingMode(torch.overrides.TorchFunctionMode):
        def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
            if function is torch.Tensor.__deepcopy__ and not args[0].is_leaf:
                return args[0].detach().clone()
            return function(*args, **kwargs or {})

    return DetachingMode()


def _copy_observation_statistics(source: GymnasiumDynamics, target: GymnasiumDynamics) -> None:
    """Make each `NormalizeObservation` of `target` apply the statistics of `source`, without updates."""
    for source_layer, target_layer in zip(get_layers(source.env), get_layers(target.env), strict=True):
        if "obs_rms" in vars(source_layer):
            target_layer.obs_rms = copy.deepcopy(source_layer.obs_rms)
            target_layer.update_running_mean = False


@contextlib.contextmanager
def _isolate_generators(seed: int, is_compiled: bool) -> Iterator[None]:
    """Seed the global generators, and restore them on exit. Compiled code can use only Numba's."""
    with contextlib.ExitStack() as stack:
        stack.callback(set_compiled_generator_states, get_compiled_generator_states())
        seed_compiled_generators(seed)
        if not is_compiled:
            stack.enter_context(preserve_global_generators())
            seed_global_generators(seed)
        yield
