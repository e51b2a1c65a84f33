"""The description of one lifetime, its execution, and its result."""

import contextlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from headstart.base.budget import UNLIMITED, Budget, EvaluationSchedule
from headstart.base.errors import DivergenceError
from headstart.base.global_generators import preserve_global_generators, seed_global_generators
from headstart.base.hashing import hash_tree
from headstart.base.seeding import Stream, make_rng
from headstart.base.step_curves import compute_global_steps, estimate_step_curve
from headstart.buffers.recorder import Transitions
from headstart.envs.gymnasium.adapter import GymnasiumDynamics
from headstart.envs.gymnasium.info_metrics import InfoRecorder, build_info_columns
from headstart.envs.tasks import Task
from headstart.execution.cache import Checkpoint, compute_cache_key
from headstart.execution.checkpoint import (
    GlobalGenerators,
    NotSerializableError,
    capture_state,
    restore_state,
)
from headstart.execution.lifetime import Lifetime
from headstart.jit import can_compile
from headstart.jit.generators import seed_compiled_generators
from headstart.learners.base import Agent, Learner
from headstart.priors.base import ExplorationPolicy
from headstart.priors.prior import Parameters, Prior

CURVE_COLUMNS = ("returns", "steps", "decisions")

_MAX_RECORDER_ROWS = 8192
_MAX_RECORDED_FEATURES = 2**23


class ProgressCallback(Protocol):
    """Receives a backend's progress, several times a second. It raises an exception to cancel the job."""

    def __call__(
        self,
        returns: np.ndarray,
        steps: np.ndarray,
        /,
        global_step: int | None = None,
        diagnostics: Mapping[str, float] | None = None,
    ) -> None:
        """Report the `returns` and the lengths in `steps` of the episodes that ended since the last call.

        `global_step` counts the lifetime's steps, also in unfinished episodes. None means the sum of all
        reported `steps`. `diagnostics` are the latest training statistics, such as `policy_loss`.
        """


@dataclass(frozen=True, eq=False)
class LifetimeResult:
    """The result of a `Job`. Under a step budget, the number of episodes differs between lifetimes."""

    returns: np.ndarray
    """The undiscounted scored return of each episode."""
    steps: np.ndarray
    """The number of primitive steps in each episode."""
    decisions: np.ndarray
    """The number of choices in each episode. A skill counts once, however many steps it takes."""
    parameters: Parameters
    """The agent's final parameters by name. Empty unless `Job.keep_parameters` is true."""
    transitions: Transitions | None
    """The recorded steps, or None if `Job.max_recorded_steps` is 0."""
    complete: np.ndarray = None  # type: ignore[assignment]
    """Whether each episode ended before the lifetime's step limit. By default, all are true."""
    info: dict[str, np.ndarray] = field(default_factory=dict)
    """Each episode's values from the environment's `info`, by column name. A missing value is NaN."""
    evaluations: dict[str, np.ndarray] = field(default_factory=dict)
    """The columns of the greedy evaluations, each of shape [evaluation, test episode]. Empty without any."""
    env_index: np.ndarray | None = None
    """The copy of the task that ran each episode, if several ran in lockstep."""

    def __post_init__(self) -> None:
        if self.complete is None:
            object.__setattr__(self, "complete", np.ones(len(self.returns), bool))

    @classmethod
    def from_tree(cls, tree: dict[str, Any]) -> LifetimeResult:
        """Build a result from the tree that a backend returns and the cache stores."""
        values = dict(tree)
        if values["transitions"]:
            values["transitions"] = Transitions(**values["transitions"])
        return cls(**values)

    @property
    def global_step(self) -> np.ndarray:
        """The number of primitive steps in the lifetime by the end of each episode."""
        return compute_global_steps(self.steps, self.env_index)


@dataclass(frozen=True, eq=False)
class Job:
    """The description of a lifetime to run. Jobs with the same `key` share one cached result."""

    task: Task
    """The task to run on."""
    learner: Learner
    """The learner that builds the agent."""
    prior: Prior
    """The prior that the agent starts with."""
    length: Budget | int
    """The budget. An integer is a number of episodes."""
    stream: Stream
    """The labels that seed all of the lifetime's randomness, such as `(seed, "trial", task.index)`."""
    learning: bool = True
    """If false, the policy in the prior's parameters is evaluated, without exploration or updates."""
    max_recorded_steps: int = 0
    """The number of transitions to record, from the start of the lifetime."""
    keep_parameters: bool = False
    """Whether the result includes the agent's final parameters."""
    solved_episode_count: int | None = None
    """Stop early after this many consecutive episodes with a return of at least `solved_threshold`."""
    solved_threshold: float | None = None
    """The return that counts toward `solved_episode_count`."""
    max_steps: int = UNLIMITED
    """Stop after this many primitive steps, even during an episode. Any remaining episodes have no steps."""
    info_keys: tuple[str, ...] | None = None
    """The keys of a Gymnasium environment's `info` to record besides success. None records nothing."""
    evaluation_schedule: EvaluationSchedule | None = None
    """When the greedy policy is evaluated, and on how many episodes. None means never."""
    core_count: int = 1
    """The number of cores on which the job may simulate copies of its task. No result depends on it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "task", self.task.uncounted)

    @property
    def budget(self) -> Budget:
        """The `length` as a `Budget`."""
        return Budget.from_value(self.length)

    @property
    def process_count(self) -> int:
        """The number of processes that share the lifetime."""
        is_shareable = self.learning and not self.max_recorded_steps and self.max_steps == UNLIMITED
        return self.learner.process_count if is_shareable else 1

    @property
    def env_count(self) -> int | None:
        """The number of copies of the task that the learner asks for, or None if it is not vectorized."""
        if not hasattr(self.learner, "build_vectorized"):  # the spaces of a large task take time to build
            return None
        return self.learner.get_env_count(self.task.env.get_spaces(), self.prior)

    @property
    def torch_thread_count(self) -> int:
        """The number of threads on which the vectorized backend runs the learner's networks."""
        return getattr(self.learner, "torch_threads", 1)

    @property
    def backend(self) -> str:
        """The name of the backend that runs the job."""
        if self.env_count is not None:
            return "vectorized"
        is_shared_loop = self.learner.backend == "loop" and self.process_count > 1
        return "hogwild" if is_shared_loop else self.learner.backend

    @cached_property
    def key(self) -> str:
        """The cache key: a digest of the job's fields, their code and the library versions."""
        values = {
            field.name: getattr(self, field.name) for field in fields(self) if field.name != "core_count"
        }
        component_code = [component.get_code_identity() for component in self.prior.components.values()]
        identities = {
            "task": self.task.identity,
            "learner": self.learner.get_identity(),
            "prior": [self.prior.content_hash, component_code],
            "length": vars(self.budget),
            "evaluation_schedule": self.evaluation_schedule and vars(self.evaluation_schedule),
        }
        return compute_cache_key(values | identities)

    @property
    def is_compiled(self) -> bool:
        """Whether the lifetime loop runs compiled. Reading it builds a lifetime."""
        if self.learner.backend != "loop" or self.env_count is not None:
            return False
        with self.open_lifetime() as lifetime:
            return can_compile(lifetime)

    def create_lifetime(
        self,
        recorder_capacity: int = 0,
        exploration_policy: ExplorationPolicy | None = None,
        agent: Agent | None = None,
    ) -> Lifetime:
        """Create the lifetime. Unlike `open_lifetime`, this does not seed the global generators."""
        env = self.task.env
        if self.max_recorded_steps and not recorder_capacity:
            max_rows = max(_MAX_RECORDED_FEATURES // env.get_spaces().low.size, 1)
            recorder_capacity = min(self.max_recorded_steps, _MAX_RECORDER_ROWS, max_rows)
        lifetime = Lifetime.create(
            env,
            self.learner,
            self.prior,
            self.budget,
            make_rng(*self.stream),
            self.learning,
            recorder_capacity,
            exploration_policy=exploration_policy,
            agent=agent,
        )
        if self.info_keys is not None and isinstance(lifetime.dynamics, GymnasiumDynamics):
            lifetime.dynamics.info_recorder = InfoRecorder(self.info_keys)
        return lifetime

    def derive_seed(self, label: int | str) -> int:
        """Return a seed below 2**63 that depends only on `stream` and `label`."""
        return int(hash_tree([*self.stream, "global generators", label]), 16) % 2**63

    def seed_global_generators(self, label: str = "run") -> None:
        """Seed the global generators of Python, NumPy, torch and Numba with `derive_seed(label)`."""
        seed = self.derive_seed(label)
        seed_global_generators(seed)
        seed_compiled_generators(seed)

    @contextlib.contextmanager
    def open_lifetime(self, recorder_capacity: int = 0, agent: Agent | None = None) -> Iterator[Lifetime]:
        """Yield the lifetime, with the global generators seeded from `stream` while it is built and run.

        If the block raises, the environment is closed.
        """
        with contextlib.ExitStack() as generator_scope:
            generator_scope.enter_context(preserve_global_generators())
            was_torch_imported = "torch" in sys.modules
            self.seed_global_generators("build")
            lifetime = self.create_lifetime(recorder_capacity, agent=agent)
            if "torch" in sys.modules and not was_torch_imported:  # the build used torch unseeded
                self.seed_global_generators("build")
                lifetime = self.create_lifetime(recorder_capacity, agent=agent)
            if can_compile(lifetime):
                generator_scope.close()  # compiled code cannot use them, so release the lock
            else:
                self.seed_global_generators()  # again, in case the environment or the agent reseeded them
            try:
                yield lifetime
            except BaseException:
                close_dynamics(lifetime)  # the traceback references it, which would delay its finalizer
                raise

    def stop_if_solved(self, lifetime: Lifetime) -> None:
        """Stop `lifetime` if its last `solved_episode_count` returns reach `solved_threshold`."""
        if self._is_solved(lifetime):
            lifetime.stop()

    def _is_solved(self, lifetime: Lifetime) -> bool:
        episode_count = lifetime.step.episode
        if not self.solved_episode_count or episode_count < self.solved_episode_count:
            return False
        recent_returns = lifetime.returns[episode_count - self.solved_episode_count : episode_count]
        return bool(recent_returns.min() >= self.solved_threshold)

    def get_episode_log(self, lifetime: Lifetime) -> dict[str, Any]:
        """Return the log of `lifetime`, with an entry for every episode of an episode budget.

        Episodes that did not run have no steps. If the task was solved, they repeat the last return.
        """
        log = lifetime.get_episode_log()
        info = {}
        if recorder := get_info_recorder(lifetime):
            info = build_info_columns(self.info_keys or (), recorder.get_values(), log["complete"])
        if self.budget.episodes is not None and lifetime.episode_count < self.budget.episodes:
            padding = (0, self.budget.episodes - lifetime.episode_count)
            repeated_columns = ("returns", "complete") if self._is_solved(lifetime) else ()
            log = {
                name: np.pad(column, padding, "edge" if name in repeated_columns else "constant")
                for name, column in log.items()
            }
            info = {name: np.pad(column, padding, constant_values=np.nan) for name, column in info.items()}
        return log | {"info": info} if info else log

    def compute_mean_return(self, result: LifetimeResult) -> float:
        """Return the mean of the learning curve of `result`, over the episodes or the steps of the budget."""
        if self.budget.steps is None:
            return float(result.returns.mean())
        edges = np.array([0, self.budget.steps])
        means = estimate_step_curve(result.returns, result.steps, result.complete, edges, result.env_index)
        return float(means[0])

    def run_steps(self, lifetime: Lifetime, step_count: int, until_episode: int) -> None:
        """Call `lifetime.run_steps`, and add the task and the episode to any `DivergenceError`."""
        first_episode = lifetime.step.episode
        try:
            lifetime.run_steps(step_count, until_episode)
            if not np.isfinite(lifetime.returns[first_episode : lifetime.step.episode + 1]).all():
                raise DivergenceError("A reward was not a finite number. Check the environment.")
        except DivergenceError as error:
            location = f"in episode {lifetime.step.episode} of {self.task}"
            raise DivergenceError(f"{self.learner.name} stopped {location}. {error}") from None


def get_diagnostics(agent: object) -> dict[str, float]:
    """Return the latest training statistics of `agent`, which are empty unless it has `get_diagnostics`."""
    return agent.get_diagnostics() if hasattr(agent, "get_diagnostics") else {}


def get_info_recorder(lifetime: Lifetime) -> InfoRecorder | None:
    return getattr(lifetime.dynamics, "info_recorder", None)


def close_dynamics(lifetime: Lifetime) -> None:
    if close := getattr(lifetime.dynamics, "close", None):
        with contextlib.suppress(Exception):  # it must not replace the error that is being raised
            close()


def _get_checkpoint_state(lifetime: Lifetime) -> tuple[Lifetime, GlobalGenerators]:
    return lifetime, GlobalGenerators(compiled_only=can_compile(lifetime))


def save_checkpoint(lifetime: Lifetime, checkpoint: Checkpoint, **extras: Any) -> None:
    """Save `lifetime` and `extras`. If some state is not serializable, save nothing: a rerun restarts it."""
    if not getattr(lifetime.dynamics, "is_resumable", True):
        return
    if recorder := get_info_recorder(lifetime):
        extras["info"] = recorder.get_values()
    with contextlib.suppress(NotSerializableError):
        checkpoint.save({"state": capture_state(_get_checkpoint_state(lifetime)), **extras})


def load_checkpoint(lifetime: Lifetime, checkpoint: Checkpoint) -> dict[str, Any] | None:
    """Restore `lifetime` if `checkpoint` was saved, and return the saved tree, which includes the extras."""
    saved_tree = checkpoint.load()
    if saved_tree:
        restore_state(_get_checkpoint_state(lifetime), saved_tree["state"])
        if recorder := get_info_recorder(lifetime):
            recorder.set_values(saved_tree["info"])
    return saved_tree
