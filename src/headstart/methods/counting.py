"""Task proxies that count the environment steps that a method takes outside any lifetime."""

import dataclasses
import threading
from dataclasses import dataclass, field
from typing import Any, cast

import gymnasium
import numpy as np

from headstart.envs.base import Env
from headstart.envs.behavior import list_layers
from headstart.envs.task_env import TaskEnv
from headstart.envs.tasks import Task


@dataclass
class StepCounter:
    """Counts the steps of every environment that is created from a wrapped task."""

    rng: np.random.Generator
    """The generator of each new environment's seed."""
    step_count: int = 0
    _thread_state: threading.local = field(default_factory=threading.local)

    def wrap_task(self, task: Task) -> Task:
        """Return `task` with environments whose steps are counted here."""
        counted_task = dataclasses.replace(task, env=cast(Env, CountedEnv(task.env, self)))
        vars(counted_task)["uncounted"] = task  # whose digests are already cached
        return counted_task

    def install_counter(self, env: object) -> None:
        """Count each call of `step` on a layer of `env` or of its copies, except for nested calls."""
        for layer in list_layers(env):
            layer.__class__ = self._create_subclass(type(layer))

    def _create_subclass(self, cls: Any) -> type:
        def step(layer: Any, *args: Any, **kwargs: Any) -> Any:
            is_nested = getattr(self._thread_state, "is_stepping", False)
            self.step_count += not is_nested
            self._thread_state.is_stepping = True
            try:
                return cls.step(layer, *args, **kwargs)
            finally:
                self._thread_state.is_stepping = is_nested

        return type(cls.__name__, (cls,), {"step": step, "__module__": cls.__module__})


class _FixedLevelWrapper(gymnasium.Wrapper):
    """Always resets to the generated layout `level`, since any other layout might be held out."""

    def __init__(self, env: gymnasium.Env, level: int) -> None:
        super().__init__(env)
        self.level = level
        self._rng = np.random.default_rng(level)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        result = self.env.reset(seed=self.level, options=options)
        self._rng = self._rng if seed is None else np.random.default_rng(seed)
        self.unwrapped.np_random = self._rng
        return result


class CountedEnv:
    """A proxy of the `Env` in `uncounted`, which seeds its environments and counts their steps."""

    def __init__(self, uncounted: Env, counter: StepCounter) -> None:
        self.uncounted = uncounted
        self._counter = counter

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.uncounted)

    def __repr__(self) -> str:
        return repr(self.uncounted)

    def __eq__(self, other: object) -> bool:
        return self.uncounted == getattr(other, "uncounted", other)

    def __hash__(self) -> int:
        return hash(self.uncounted)

    def __getattr__(self, name: str) -> Any:
        member = getattr(self.uncounted, name)
        if name in ("replace", "with_params", "to_demonstration_env"):
            return lambda *args: CountedEnv(member(*args), self._counter)
        return member

    def create_dynamics(self) -> Any:
        dynamics = self.uncounted.create_dynamics()
        self._counter.install_counter(dynamics)
        return dynamics

    def make(self) -> gymnasium.Env:
        """Return the task as a seeded Gymnasium environment, with the task's time limit and level."""
        task: Any = self.uncounted
        env: gymnasium.Env
        if hasattr(task, "make"):
            env = gymnasium.wrappers.TimeLimit(task.make(), task.max_steps)
        else:
            env = TaskEnv(task)
        if getattr(task, "level", None) is not None:
            env = _FixedLevelWrapper(env, task.level)
        seed = int(self._counter.rng.integers(2**31))
        env.action_space.seed(seed)
        env.reset(seed=seed)
        self._counter.install_counter(env)
        return env
