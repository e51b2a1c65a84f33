"""Imports of optional dependencies, with errors that give the install command."""

import importlib
import sys
import warnings
from types import ModuleType

from headstart.base.errors import InputError

_INSTALL_COMMANDS = {
    "ale_py": "pip install ale-py",
    "Box2D": "pip install swig setuptools pygame-ce && pip install --no-build-isolation box2d-py",
    "h5py": "pip install h5py",
    "minigrid": "pip install minigrid",
    "mujoco": "pip install mujoco imageio",
    "stable_baselines3": "pip install stable-baselines3",
}
_UNAVAILABLE_ON_3_15 = {"ale_py": "ale-py", "h5py": "h5py"}  # module -> distribution


def import_optional_module(module: str, feature: str = "This environment") -> ModuleType:
    """Import `module`, or raise an `InputError` that names it and the `feature` that needs it."""
    try:
        with warnings.catch_warnings():  # Box2D crashes if this warning is raised as an error
            warnings.filterwarnings("ignore", "builtin type", DeprecationWarning)
            return importlib.import_module(module)
    except ImportError:
        command = _INSTALL_COMMANDS[module]
        if module in _UNAVAILABLE_ON_3_15 and sys.version_info >= (3, 15):
            raise InputError(
                f"{feature} needs {_UNAVAILABLE_ON_3_15[module]}, which has no build for Python 3.15. "
                f"Use Python 3.14, and run `{command}` there."
            ) from None
        raise InputError(f"{feature} needs {module}, which is not installed. Run `{command}`.") from None
