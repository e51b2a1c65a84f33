"""Looking up an id in Gymnasium's registry, and importing the modules that it needs."""

import importlib
import importlib.util
import pkgutil
import sys
from collections.abc import Callable

import gymnasium
from gymnasium.envs.registration import EnvSpec, find_highest_version, get_env_id, parse_env_id

from headstart.base.errors import InputError
from headstart.base.optional import import_optional_module
from headstart.base.settings import suggest_name
from headstart.envs.gymnasium import factories
from headstart.envs.gymnasium.error_context import wrap_errors
from headstart.envs.gymnasium.randomness import seed_all_sources

_SIMULATOR_MODULES = {"gymnasium.envs.box2d": "Box2D", "gymnasium.envs.mujoco": "mujoco"}


def find_spec(qualified_id: str) -> EnvSpec:
    """Return the registration of "Id", "module:Id" or "module::factory".

    An id without a version means the latest one.
    """
    module, _, env_id = qualified_id.rpartition(":")
    if factories.is_local(qualified_id):
        return factories.create_factory_spec(qualified_id)
    if module:
        hint = "Put it in the directory given with --config-dir, or install it."
        with wrap_errors(f"Importing {module} for env.id={qualified_id}", hint):
            _import_seeded(module.rstrip(":"))
        if factories.SEPARATOR in qualified_id:
            return factories.create_factory_spec(qualified_id)
    elif env_id.startswith(("MiniGrid-", "BabyAI-")):
        import_optional_module("minigrid")
    elif env_id.startswith("ALE/") or (env_id not in gymnasium.registry and _is_legacy_atari_id(env_id)):
        import_optional_module("ale_py")
    with wrap_errors(f"Reading env.id={qualified_id}", "An id looks like FrozenLake-v1."):
        namespace, name, version = parse_env_id(env_id)
    latest_id = get_env_id(namespace, name, find_highest_version(namespace, name))
    if spec := gymnasium.registry.get(latest_id if version is None else env_id):
        return spec
    if module and callable(getattr(sys.modules[module], env_id, None)):
        raise InputError(
            f"env.id={qualified_id} is not registered. To call it as a factory, write "
            f"env.id={module}{factories.SEPARATOR}{env_id}."
        )
    hint = suggest_name(latest_id, gymnasium.registry, "env.id=" + (module and f"{module}:"))
    raise InputError(f"env.id={qualified_id} is not registered; name your own as module:Id. {hint:.300}")


def get_simulator_module(spec: EnvSpec) -> str:
    """Return the name of the optional physics module that `spec` needs, or "" if it needs none."""
    for package, module in _SIMULATOR_MODULES.items():
        if str(spec.entry_point).startswith(package):
            return module
    return ""


def load_creator(spec: EnvSpec) -> Callable[..., gymnasium.Env]:
    """Import and return the class or function that is the entry point of `spec`."""
    if simulator_module := get_simulator_module(spec):
        import_optional_module(simulator_module)
    hint = "Check its entry point, and what that imports."
    with wrap_errors(f"Loading {spec.id} from {spec.entry_point}", hint):
        if callable(spec.entry_point):
            return spec.entry_point
        _import_seeded(str(spec.entry_point).partition(":")[0])
        return pkgutil.resolve_name(str(spec.entry_point))


def _import_seeded(module: str) -> None:
    """Import `module` so that the random numbers it draws at import are the same in every process."""
    if module not in sys.modules:
        with seed_all_sources(0):
            importlib.import_module(module)


def _is_legacy_atari_id(env_id: str) -> bool:
    """Return whether ale-py is installed and may register `env_id`, such as PongNoFrameskip-v4."""
    return env_id.endswith(("-v0", "-v4")) and importlib.util.find_spec("ale_py") is not None
