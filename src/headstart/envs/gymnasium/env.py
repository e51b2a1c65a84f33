"""Any environment that Gymnasium can make from an id, the user's own included."""

import contextlib
import dataclasses
import inspect
import json
import re
import sys
from collections.abc import Callable, Mapping
from typing import Any, Self, override

import gymnasium
import numpy as np
import pydantic
from pydantic import Field

from headstart.base.dependencies.code import hash_code
from headstart.base.errors import InputError
from headstart.base.global_generators import preserve_global_generators
from headstart.base.hashing import hash_tree
from headstart.base.nested_dict import Tree
from headstart.base.settings import Seed, suggest_name
from headstart.envs.base import Params, StepLimit
from headstart.envs.gymnasium import factories, toy_text
from headstart.envs.gymnasium.adapter import GymnasiumBackedEnv, GymnasiumDynamics, cache_by_task, get_layers
from headstart.envs.gymnasium.arguments import Arguments, decode_arguments, decode_value, hash_named_files
from headstart.envs.gymnasium.attributes import create_with_attributes, reject_overwritten_attributes
from headstart.envs.gymnasium.error_context import wrap_errors
from headstart.envs.gymnasium.randomness import RandomnessUsage, seed_all_sources
from headstart.envs.gymnasium.registry import find_spec, get_simulator_module, load_creator
from headstart.envs.gymnasium.repeatability import Probe, needs_construction_seed, run_probe
from headstart.envs.gymnasium.wrappers import ResetOptions, WrapperConfig, insert_reward_accumulator
from headstart.envs.tabular.model import TabularModel
from headstart.envs.tasks import sample_example_env

NO_LIMIT = 10**7  # the value of `max_steps` if only the environment ends episodes. A config has null for it
_MAX_DEMONSTRATION_STEPS = 10_000
_REWARD_PROBE_STEPS = 200
_MINIGRID_MAX_CODES = (10, 5, 2)  # of a cell's object, color and state
_CONV_LEARNERS = ("a3c", "dpg", "dqn", "ppo", "reinforce", "sac")
# With PPO's class defaults, the return on Pendulum rises more slowly and is less stable.
_CONTINUOUS_PPO_SETTINGS: Tree = {
    "gamma": 0.98,
    "learning_rate": 3e-4,
    "n_steps": 1024,
    "n_epochs": 10,
    "batch_size": 64,
}
# PPO's rollout and minibatch sizes and its coefficients are those of RL Zoo for Atari.
_IMAGE_SETTINGS: Tree = {
    "learner=dqn|sac": {"n_envs": 16},
    "learner=ppo": {
        "n_envs": 16,
        "n_steps": 64,
        "batch_size": 256,
        "learning_rate": 2.5e-4,
        "ent_coef": 0.01,
        "share_features_extractor": True,
    },
}


class Gymnasium(GymnasiumBackedEnv):
    """A Gymnasium environment, by id or factory. Tasks vary keys such as kwargs.size or attributes.length."""

    name: str = "gymnasium"
    id: str
    """A registered id, module:Id to import its module first, or module::factory. From Python, any factory."""
    max_steps: StepLimit = Field(None)  # type: ignore[assignment]
    """The number of steps after which an episode is truncated. Null means the registered limit, if any."""
    kwargs: Arguments = Field(default_factory=dict)
    """The keyword arguments of the environment's constructor."""
    attributes: Arguments = Field(default_factory=dict)
    """Attributes to set on the unwrapped environment. Values that its constructor derives are updated."""
    wrappers: tuple[WrapperConfig, ...] = ()
    """The wrappers to apply, innermost first. Each is a name, or {name: ..., kwargs: {...}}."""
    reset_options: Arguments = Field(default_factory=dict)
    """The `options` argument of every reset."""
    level: Seed | None = None
    """The seed of every reset, which fixes a generated layout. Null gives each episode a new seed."""
    construction_seed: Seed | None = None
    """The seed of a constructor that draws random numbers. Null samples one for each task that needs it."""
    action_masks: bool | None = None
    """Whether to take only actions that the environment's mask allows. Null follows any mask but Taxi's."""

    @pydantic.model_validator(mode="before")
    @classmethod
    def _apply_registered_limit(cls, values: Any) -> Any:
        if isinstance(values, Mapping) and callable(values.get("id")):
            values = factories.replace_factory(values)
        if not isinstance(values, Mapping) or values.get("max_steps") is not None:
            return values
        if values.get("id") is None:
            raise InputError("env=gymnasium needs an id, as in env.id=FrozenLake-v1 or env.id=module:Id.")
        return {**values, "max_steps": find_spec(str(values["id"])).max_episode_steps or NO_LIMIT}

    @pydantic.field_serializer("max_steps")
    def _serialize_limit(self, max_steps: int) -> int | None:
        return None if max_steps == NO_LIMIT else max_steps

    @classmethod
    def suggest_settings(cls, values: Mapping[str, Any], tasks: Mapping[str, Any] | None = None) -> Tree:
        """Return the `suggests:` block that follows from the spaces, given the `env` and `tasks` sections."""
        try:
            spaces = sample_example_env(cls.parse(values, "env"), tasks).get_spaces()
        except InputError:  # sampling the tasks reports it
            return {}
        blocks = {} if spaces.actions.discrete else {"learner=ppo": {"learner": _CONTINUOUS_PPO_SETTINGS}}
        if spaces.image and spaces.image.has_pixel_values:
            network = {"approximator": "conv"}
            blocks[f"learner={'|'.join(_CONV_LEARNERS)}"] = {"learner": network | {"net_arch": [256]}}
            blocks |= {condition: {"learner": settings} for condition, settings in _IMAGE_SETTINGS.items()}
            blocks |= {"method=advisor": {"method": network}} if spaces.frame_count else {}
        return {"when": blocks} if blocks else {}

    @override
    def with_params(self, params: Params) -> Self:
        settings = self.model_dump()
        settings["wrappers"] = list(settings["wrappers"])
        if "id" in params and self.max_steps == find_spec(self.id).max_episode_steps:
            settings["max_steps"] = None  # each id has its own registered limit
        for key, value in params.items():
            if key.partition(".")[0] not in settings:
                raise InputError(
                    f"Tasks cannot vary {key}. Write kwargs.{key} for an argument of the constructor, "
                    f"attributes.{key} for an attribute, or reset_options.{key} for an option of reset."
                )
            with wrap_errors(f"Varying {key}", "Name a wrapper's argument as wrappers.0.kwargs.NAME."):
                _set_nested_value(settings, key, value)
        return self.parse(settings, "env")

    @override
    def sample_params(self, rng: np.random.Generator) -> Params | None:
        super().sample_params(rng)
        self._reject_undeclared_rescaling()
        is_random = _needs_construction_seed(self.replace({"construction_seed": None}))
        if is_random and self.construction_seed is None:
            return {"construction_seed": int(rng.integers(2**31))}
        return {}

    def _reject_undeclared_rescaling(self) -> None:
        """Raise `InputError` if a custom wrapper without `scored` behaves like a reward normalizer."""
        for index, wrapper in enumerate(self.wrappers):
            if wrapper.scored is not None or wrapper.is_built_in:
                continue
            if _has_unscored_wrapper(self.replace({"wrappers": self.wrappers[: index + 1]})):
                return
            wrappers = [*self.wrappers[:index], wrapper.replace({"scored": False})]
            if example := _find_rescaled_reward(self.replace({"wrappers": wrappers})):
                raise InputError(
                    f"The wrapper {wrapper.name} rescales rewards by a varying factor, such as "
                    f"{example[0]:g} to {example[1]:g}. In env.wrappers, write {{name: {wrapper.name}, "
                    "scored: false} to report the environment's own returns, or scored: true if it "
                    "defines the task."
                )

    @override
    def to_demonstration_env(self) -> Self:
        """Add a step limit if there is none, since a frozen policy may cycle without reaching a goal."""
        return self.replace({"max_steps": _MAX_DEMONSTRATION_STEPS}) if self.max_steps == NO_LIMIT else self

    @override
    def make(self) -> gymnasium.Env:
        env, _ = self._make_seeded()
        return env

    def _make_seeded(self) -> tuple[gymnasium.Env, RandomnessUsage]:
        """Return a new environment, and the sources of randomness that its construction used."""
        load_creator(find_spec(self.id))  # imports its modules
        module_count = len(sys.modules)
        with seed_all_sources(self.construction_seed or 0) as usage:
            env = self._make_wrapped()
        if usage and len(sys.modules) > module_count:  # an import may have drawn numbers, but only once
            env.close()
            with seed_all_sources(self.construction_seed or 0) as usage:
                env = self._make_wrapped()
        return env, usage

    def _make_wrapped(self) -> gymnasium.Env:
        env: Any = self._make_registered()
        try:
            with wrap_errors(f"Resetting {self.id}", "Check env.kwargs, and that reset takes seed=."):
                if self.construction_seed is not None:  # some environments draw their task in the first reset
                    env.reset(seed=self.construction_seed, **self._get_reset_arguments())
                if self.attributes:
                    reject_overwritten_attributes(env, self.attributes, self._get_reset_arguments())
            is_minigrid = _has_mission(env)
            if is_minigrid:  # its declared bound of 255 would normalize every code to almost 0
                env.observation_space["image"].high[:] = _MINIGRID_MAX_CODES
            configs_by_layer_id: dict[int, WrapperConfig] = {}
            for wrapper in self.wrappers:
                layer_count = len(get_layers(env))
                env = wrapper.wrap_env(env)
                configs_by_layer_id |= {id(layer): wrapper for layer in get_layers(env)[layer_count:]}
            insert_reward_accumulator(env, configs_by_layer_id)
            if self.reset_options:
                env = ResetOptions(env, self.reset_options)
            if is_minigrid and _has_mission(env):
                keys = sorted(env.observation_space.keys() - {"mission"})
                env = gymnasium.wrappers.FilterObservation(env, keys)
        except BaseException:
            env.close()
            raise
        return env

    def _get_reset_arguments(self) -> dict[str, Any]:
        return {"options": decode_value(self.reset_options)} if self.reset_options else {}

    def _make_registered(self) -> gymnasium.Env:
        spec = find_spec(self.id)
        creator = load_creator(spec)
        self._reject_unknown_arguments(creator)
        # The loop enforces the limit itself, but a wrapper may read it, or take several steps for one.
        needs_limit = (self.wrappers or spec.additional_wrappers) and self.max_steps != NO_LIMIT
        with wrap_errors(f"Making {self.id}", "Check env.kwargs and env.attributes."):
            task_spec = dataclasses.replace(
                spec,
                entry_point=lambda **kwargs: create_with_attributes(creator, kwargs, self.attributes),
                kwargs=spec.kwargs | decode_arguments(self.kwargs, creator, spec.kwargs),
                order_enforce=False,
                disable_env_checker=True,  # GymnasiumDynamics checks every step, not only the first
            )
            return gymnasium.make(task_spec, max_episode_steps=self.max_steps if needs_limit else -1)

    def _reject_unknown_arguments(self, creator: Callable[..., gymnasium.Env]) -> None:
        parameters = inspect.signature(creator).parameters
        if any(parameter.kind == parameter.VAR_KEYWORD for parameter in parameters.values()):
            return
        if unknown_names := self.kwargs.keys() - parameters.keys():
            name = min(unknown_names)
            hint = suggest_name(name, parameters, "env.kwargs.")
            raise InputError(
                f"env.kwargs.{name} is not an argument of {self.id}; an attribute goes under "
                f"env.attributes. {hint}"
            )

    @override
    def create_dynamics(self) -> GymnasiumDynamics:
        env, usage = self._make_seeded()
        return GymnasiumDynamics(
            env,
            toy_text.get_state_coordinates(env),
            self.level,
            usage,
            has_step_limit=self.max_steps != NO_LIMIT,
            has_memory=lambda: _get_probe(self).has_memory,
            action_masks=self.action_masks,
            has_action_mask=lambda: self.get_spaces().has_action_mask,
        )

    @override
    def get_model(self) -> TabularModel | None:
        return _build_model(self)

    @property
    @override
    def deterministic(self) -> bool:
        model = self.get_model()
        return model is not None and bool((model.probabilities == 1).all())

    @override
    def get_threshold(self) -> float | None:
        spec = find_spec(self.id)
        return spec.reward_threshold if self.max_steps >= (spec.max_episode_steps or 0) else None

    def __hash__(self) -> int:
        """Include the definition, so that redefining the environment in a notebook invalidates caches."""
        return hash((super().__hash__(), hash_tree(self._describe_definition())))

    def _describe_definition(self) -> dict[str, Any]:
        """Return the registered arguments, and digests of the environment's and the wrappers' modules."""
        spec = find_spec(self.id)
        modules = {*factories.list_modules(self.id), get_simulator_module(spec)}
        for definition in [load_creator(spec), *(wrapper.load_factory() for wrapper in self.wrappers)]:
            modules |= {
                getattr(base, "__module__", "") for base in getattr(definition, "__mro__", [definition])
            }
        code = {}
        for module in sorted(modules):
            package = module.partition(".")[0]
            if package and package not in sys.stdlib_module_names:
                code[module] = [hash_code(module), str(getattr(sys.modules[package], "__version__", ""))]
        return {"code": code, "kwargs": json.dumps(spec.kwargs, skipkeys=True, default=_to_stable_json)}

    @override
    def describe_inputs(self) -> dict[str, Any]:
        """Return the definition, and digests of the files and directories that an argument names."""
        wrapper_kwargs = [wrapper.kwargs for wrapper in self.wrappers]
        arguments = [
            find_spec(self.id).kwargs | self.kwargs,
            self.attributes,
            self.reset_options,
            wrapper_kwargs,
        ]
        return self._describe_definition() | {"files": hash_named_files(arguments)}

    @override
    def list_notes(self) -> list[str]:
        notes = []
        if self.get_spaces().has_action_mask:
            notes.append("Every arm follows the environment's action mask, and takes only legal actions.")
        with contextlib.closing(self.create_dynamics()) as dynamics:
            env = dynamics.env
            if isinstance(env, gymnasium.wrappers.FilterObservation) and _has_mission(env.env):
                notes.append("The learner observes MiniGrid's view, but not its mission text.")
            if dynamics.accumulator is not None:
                wrapper_name = dynamics.accumulator.outer_wrapper_name
                notes.append(
                    f"Returns sum the rewards that enter the wrapper {wrapper_name}. "
                    "The learner trains on the rewards of the outermost wrapper."
                )
        return notes


def _set_nested_value(settings: dict[str, Any], dotted_key: str, value: object) -> None:
    """Set `dotted_key` in place. A numeric part of it, as in wrappers.0.kwargs.scale, indexes a list."""
    *parent_keys, last_key = (int(part) if part.isdigit() else part for part in dotted_key.split("."))
    section: Any = settings
    for key in parent_keys:
        section = section[key] if isinstance(key, int) else section.setdefault(key, {})
    section[last_key] = value


def _has_mission(env: gymnasium.Env) -> bool:
    space = env.observation_space
    mission_space = space.get("mission") if isinstance(space, gymnasium.spaces.Dict) else None
    return type(mission_space).__module__.startswith("minigrid.")


def _to_stable_json(value: object) -> Any:
    """Return JSON data that is the same in every process, unlike a set's order or an object's address."""
    if isinstance(value, set | frozenset):
        return sorted(map(repr, value))
    return value.tolist() if isinstance(value, np.ndarray) else re.sub(r" at 0x\w+", "", repr(value))


@cache_by_task(256)
def _get_probe(task: Gymnasium) -> Probe:
    return run_probe(task.create_dynamics())


def _has_unscored_wrapper(task: Gymnasium) -> bool:
    with contextlib.closing(task.create_dynamics()) as dynamics:
        return dynamics.accumulator is not None


def _find_rescaled_reward(task: Gymnasium) -> tuple[float, float] | None:
    """Return a scored reward and its different learning reward, if wrappers rescale by a varying factor."""
    with contextlib.suppress(InputError):  # raised if the unwrapped reward is not a number
        (transitions,) = run_probe(task.create_dynamics(), [0], _REWARD_PROBE_STEPS).transitions
        rewards = np.array([(transition.reward, transition.learning_reward) for transition in transitions])
        changed_rewards = rewards[~np.isclose(*rewards.T)]
        sorted_rewards = rewards[np.argsort(rewards[:, 0], kind="stable")]
        scored_deltas, learning_deltas = np.diff(sorted_rewards, axis=0).T
        is_monotonic_function = np.allclose(learning_deltas[(scored_deltas == 0) | (learning_deltas < 0)], 0)
        if len(changed_rewards) and np.array_equal(*np.sign(rewards).T) and not is_monotonic_function:
            return tuple(changed_rewards[0])
    return None


@cache_by_task(1024)
def _needs_construction_seed(task: Gymnasium) -> bool:
    is_atari = str(find_spec(task.id).entry_point).startswith("ale_py.")
    if is_atari and all(wrapper.is_built_in for wrapper in task.wrappers):
        return False  # its constructor only draws a seed that reset replaces, and instances are slow to make
    return needs_construction_seed(
        lambda seed: task.replace({"construction_seed": seed}).create_dynamics(), _get_probe(task)
    )


@cache_by_task(64)
def _build_model(task: Gymnasium) -> TabularModel | None:
    spaces = task.get_spaces()
    if not spaces.states or spaces.has_action_mask:  # a model has every action in every state
        return None
    with preserve_global_generators(), contextlib.closing(task.create_dynamics()) as dynamics:
        dynamics.reset(np.random.default_rng(0))
        return toy_text.build_exact_model(dynamics.env, None if task.level is None else dynamics.state)
