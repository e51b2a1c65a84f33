"""Digests of the code that a result depends on: a user's modules, and installed packages."""

import contextlib
import contextvars
import functools
import importlib.metadata
import importlib.util
import json
import os
import sys
import uuid
from collections.abc import Hashable, Iterator
from pathlib import Path
from types import FunctionType

from headstart.base.dependencies import audit
from headstart.base.dependencies.imports import find_import_closure, get_source_digest
from headstart.base.dependencies.locations import MISSING, get_origin
from headstart.base.hashing import hash_bytes

_hashed_modules: contextvars.ContextVar[set[str]] = contextvars.ContextVar("hashed_modules")


@contextlib.contextmanager
def collect_hashed_modules() -> Iterator[set[str]]:
    """Yield a set that receives every module that is passed to `hash_code` inside the block."""
    modules: set[str] = set()
    with _hashed_modules.set(modules):
        yield modules


def hash_code(module: str) -> str:
    """Return a digest of `module` and of all that it imports, as they are in memory."""
    _hashed_modules.get(set()).add(module)
    if module.partition(".")[0] == "headstart":
        return _hash_package("headstart")
    return hash_bytes(json.dumps(describe_code(module), sort_keys=True).encode())


def describe_code(module: str) -> dict[str, str]:
    """Return the digest or the version of everything that `module` runs, by label."""
    package = module.partition(".")[0]
    namespace = vars(sys.modules.get(module) or sys.modules[package])
    origin = get_origin(module, namespace.get("__file__"))
    if package == "headstart" or package in sys.stdlib_module_names:
        return {}
    if origin == "installed":
        return _describe_package(package) | {f"source:{package}": _hash_package(package)}
    if not Path(namespace.get("__file__") or "").is_file() and "__path__" not in namespace:
        # A notebook has no source file to hash. Each executed cell adds a name to its namespace.
        definitions = tuple(
            value for value in list(namespace.values()) if isinstance(value, type | FunctionType)
        )
        return {f"module:{module}": _create_token((definitions, len(namespace)))}
    return _describe_user_module(module, tuple(audit.source_digests.items()))


@functools.lru_cache(maxsize=256)
def _describe_user_module(module: str, _imported_sources: Hashable) -> dict[str, str]:
    closure = find_import_closure(module)
    labels = {f"module:{name}": get_source_digest(file) for name, file in closure.user_modules.items()}
    for package in closure.packages - {"headstart"}:
        labels |= _describe_package(package)
    return labels


@functools.cache
def _create_token(_definitions: Hashable) -> str:
    return uuid.uuid4().hex


@functools.cache
def _describe_package(package: str) -> dict[str, str]:
    """Include a source digest for a package from a directory or a URL, whose version may not change."""
    labels = {f"package:{package}": get_package_version(package)}
    distribution = _find_distribution(package)
    if distribution is None or distribution.origin is not None:
        labels[f"source:{package}"] = _hash_package(package)
    return labels


def get_package_version(package: str) -> str:
    """Return the version of the distribution that provides the top-level `package`."""
    distribution = _find_distribution(package)
    return distribution.version if distribution else MISSING


@functools.cache
def _find_distribution(package: str) -> importlib.metadata.Distribution | None:
    for name in (package, f"{package}-py"):  # the second form is for Box2D
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            return importlib.metadata.distribution(name)
    names = importlib.metadata.packages_distributions().get(package)  # slow: reads all distributions
    return importlib.metadata.distribution(names[0]) if names else None


@functools.cache
def _hash_package(package: str) -> str:
    spec = importlib.util.find_spec(package)
    assert spec is not None
    directories = spec.submodule_search_locations or ()
    paths = [
        f"{parent}/{name}"
        for directory in directories
        for parent, _, names in os.walk(directory)  # pathlib would double the time
        for name in names
        if name.endswith(".py")
    ]
    return hash_bytes(b"".join(map(_read_source, sorted(paths or [spec.origin or ""]))))


def _read_source(path: str) -> bytes:
    with contextlib.suppress(OSError), open(path, "rb", buffering=0) as stream:  # noqa: PTH123
        return stream.read()
    return b""  # such as an editor's dangling link
