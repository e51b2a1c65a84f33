"""The settings of `learner=sb3`. Importing this module does not import Stable-Baselines3."""

import inspect
import pkgutil
from collections.abc import Mapping
from typing import Annotated, Any

import pydantic
from pydantic import Field

from headstart.base.dependencies.code import hash_code
from headstart.base.errors import InputError
from headstart.base.optional import import_optional_module
from headstart.base.settings import NonNegativeFloat, suggest_name
from headstart.envs.base import Env
from headstart.envs.gymnasium.error_context import wrap_errors
from headstart.learners.external.agent import ExternalModel
from headstart.learners.external.env import LifetimeEnv
from headstart.learners.external.learner import ExternalLearner
from headstart.learners.schedules import LINEAR_PREFIX
from headstart.networks.config import Device
from headstart.priors.base import Component, Skills
from headstart.priors.prior import Parameters
from headstart.spaces import Spaces

_ALGORITHMS = ("A2C", "DDPG", "DQN", "PPO", "SAC", "TD3")
_CLASS_KEY_SUFFIXES = ("_class", "_fn")  # as in policy_kwargs.activation_fn
_RESERVED_KWARGS = {
    **{key: f"Use learner.{key}." for key in ("gamma", "policy", "device", "normalize")},
    "action_noise": "Use learner.action_noise_std.",
    "seed": "Each lifetime's seed follows from the run's.",
    "n_envs": "A lifetime has one environment: multiply n_steps by n_envs.",
    "n_timesteps": "Use eval.steps.",
    **dict.fromkeys(("env", "verbose", "tensorboard_log", "_init_setup_model"), "Remove it."),
}


def _encode_value(value: Any) -> Any:
    """Return `value` as JSON data, with a class as module:Class and a tuple as a list."""
    if isinstance(value, Mapping):
        return {key: _encode_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return list(map(_encode_value, value))
    if isinstance(value, type):
        return f"{value.__module__}:{value.__qualname__}"
    if value is None or isinstance(value, str | int | float):
        return value
    raise ValueError(f"expected numbers, strings, lists, mappings and classes, but found {value!r:.60}")


def _import_class(key: str, name: str) -> Any:
    with wrap_errors(f"Importing {key}={name}", "Name it as module:Class."):
        return pkgutil.resolve_name(name)


def _list_parameter_names(algorithm_class: type) -> set[str]:
    """Return the constructor's parameters, with those of the base classes that its **kwargs reach."""
    names: set[str] = set()
    for cls in algorithm_class.__mro__:
        parameters = inspect.signature(cls).parameters
        names |= parameters.keys()
        if all(parameter.kind != parameter.VAR_KEYWORD for parameter in parameters.values()):
            break
    return names


class SB3(ExternalLearner):
    """A Stable-Baselines3 algorithm, which trains in its own loop on one environment."""

    name: str = "sb3"
    algorithm: Annotated[str, pydantic.BeforeValidator(_encode_value)] = "PPO"
    """A2C, DDPG, DQN, PPO, SAC, TD3, or module:Class for another one, as in sb3_contrib:MaskablePPO."""
    kwargs: Annotated[dict[str, Any], pydantic.AfterValidator(_encode_value)] = Field(default_factory=dict)
    """The algorithm's keyword arguments. lin_0.001 decays to 0, and a class is written as module:Class."""
    policy: str | None = None
    """The algorithm's name for a policy, or module:Class. Null means CnnPolicy for images, else MlpPolicy."""
    normalize: bool = False
    """Whether VecNormalize scales the observations and the rewards by running statistics."""
    action_noise_std: NonNegativeFloat = 0.0
    """For TD3, DDPG and SAC: the standard deviation of Gaussian noise on actions scaled to -1 and 1."""
    device: Device = "cpu"
    """The torch device, cpu or cuda."""

    @property
    def approximator(self) -> str:
        """The type of network, by which the run-level `device` finds this learner."""
        return "torch"

    def load_algorithm(self) -> Any:
        """Import and return the class that `algorithm` names."""
        library = import_optional_module("stable_baselines3", "learner=sb3")
        if self.algorithm in _ALGORITHMS:
            return getattr(library, self.algorithm)
        if ":" not in self.algorithm:
            hint = suggest_name(self.algorithm.upper(), _ALGORITHMS)
            raise InputError(
                f"learner.algorithm={self.algorithm} is not in Stable-Baselines3. {hint} Name any other "
                "algorithm as module:Class."
            )
        algorithm_class = _import_class("learner.algorithm", self.algorithm)
        base_class = library.common.base_class.BaseAlgorithm
        if not (isinstance(algorithm_class, type) and issubclass(algorithm_class, base_class)):
            raise InputError(f"learner.algorithm={self.algorithm} is not a subclass of BaseAlgorithm.")
        return algorithm_class

    def get_identity(self) -> list[Any]:
        """Return the identity with the code and the version of each class that the settings name."""
        classes = [self.load_algorithm()]
        self._decode_value("learner", {"policy": self.policy, "kwargs": self.kwargs}, classes)
        version = import_optional_module("stable_baselines3").__version__
        return [*super().get_identity(), version, [hash_code(cls.__module__) for cls in classes]]

    def check(self, spaces: Spaces) -> None:
        self._reject_invalid_kwargs()
        super().check(spaces)

    def _reject_invalid_kwargs(self) -> None:
        parameter_names = _list_parameter_names(self.load_algorithm())
        for key in self.kwargs:
            if key in _RESERVED_KWARGS:
                raise InputError(f"learner.kwargs.{key} cannot be set. {_RESERVED_KWARGS[key]}")
            if key not in parameter_names:
                hint = suggest_name(key, parameter_names - _RESERVED_KWARGS.keys(), "learner.kwargs.")
                raise InputError(f"learner.kwargs.{key} is not an argument of {self.algorithm}. {hint}")
        if self.action_noise_std and "action_noise" not in parameter_names:
            raise InputError(f"learner.action_noise_std has no effect with {self.algorithm}. Remove it.")

    def can_consume(self, component_type: type[Component], spaces: Spaces) -> bool:
        """Return false for skills if the algorithm's buffer cannot discount them by their duration."""
        if issubclass(component_type, Skills):
            algorithm_class = self.load_algorithm()
            from headstart.integrations.sb3.buffers import supports_skills

            return supports_skills(algorithm_class, self.kwargs)
        return super().can_consume(component_type, spaces)

    def list_notes(self, env: Env) -> list[str]:
        uses_masks = "action_masks" in inspect.signature(self.load_algorithm().predict).parameters
        if env.get_spaces().has_action_mask and not uses_masks:
            return [
                f"{self.algorithm} ignores action masks, so a random legal action replaces an illegal one."
            ]
        return []

    def create_model(self, env: LifetimeEnv, parameters: Parameters, seed: int) -> ExternalModel:
        algorithm_class = self.load_algorithm()
        from headstart.integrations.sb3.model import Sb3Model

        kwargs = self._decode_value("learner.kwargs", self.kwargs, [])
        kwargs |= {"device": self.device, "seed": seed}
        if "gamma" in _list_parameter_names(algorithm_class):  # evolution strategies have no discount
            kwargs["gamma"] = self.gamma
        policy = self._decode_value("learner.policy", self.policy, [])
        with wrap_errors(f"Creating {self.algorithm}", "Check learner.algorithm and learner.kwargs."):
            model = Sb3Model(algorithm_class, policy, env, kwargs, self.normalize, self.action_noise_std)
        if parameters:
            model.load_parameters(parameters)
        return model

    def _decode_value(self, key: str, value: Any, imported_classes: list[Any]) -> Any:
        """Return the argument for the `value` of `key`. Each class that it names is appended to the list."""
        if isinstance(value, Mapping):
            return {
                name: self._decode_value(f"{key}.{name}", item, imported_classes)
                for name, item in value.items()
            }
        if isinstance(value, list):
            return tuple(value) if key.endswith(".train_freq") else list(value)
        if not isinstance(value, str):
            return value
        if key.endswith(_CLASS_KEY_SUFFIXES) or ":" in value:
            imported_classes.append(_import_class(key, value))
            return imported_classes[-1]
        if value.startswith(LINEAR_PREFIX):
            with wrap_errors(f"Reading {key}={value}", "Write it as in lin_0.001."):
                initial_value = float(value.removeprefix(LINEAR_PREFIX))
            return lambda remaining_fraction: remaining_fraction * initial_value
        return value
