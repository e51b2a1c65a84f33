"""The cache of finished results, whose keys cover their settings and their code."""

import contextlib
import functools
import importlib.metadata
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import filelock

from headstart.base.dependencies.code import hash_code
from headstart.base.dependencies.tracker import DependencyTracker
from headstart.base.hashing import hash_tree
from headstart.base.serialization import read_tree, write_tree

CHECKPOINT_SECONDS = 20.0


@functools.cache
def get_library_versions() -> dict[str, str]:
    """Return the versions of the libraries that every result depends on."""
    packages = ("numpy", "numba", "scipy", "gymnasium", "torch")
    return {package: importlib.metadata.version(package) for package in packages}


def compute_cache_key(description: Any) -> str:
    """Return a digest of the tree `description`, Headstart's source code and the library versions."""
    return hash_tree([description, hash_code(__name__), get_library_versions()])


class Checkpoint:
    """The saved state of one unfinished computation, as nested dictionaries, lists, scalars and arrays."""

    def __init__(self, cache: ResultCache, key: str) -> None:
        self._cache = cache
        self.key = f"{key}.checkpoint"
        self._save_time = time.monotonic()

    @property
    def is_due(self) -> bool:
        """Whether `CHECKPOINT_SECONDS` have passed since the last save, or since the computation started."""
        return time.monotonic() - self._save_time > CHECKPOINT_SECONDS

    @property
    def exists(self) -> bool:
        """Whether a state has been saved."""
        return self._cache.get_path(self.key).exists()

    def load(self) -> Any:
        """Return the tree that was saved last, or None."""
        return self._cache.read(self.key)

    def save(self, tree: Any) -> None:
        """Replace the saved state with `tree`."""
        self._cache.write(self.key, tree)
        self._save_time = time.monotonic()

    def discard(self) -> None:
        """Delete the saved state, if there is one."""
        self._cache.get_path(self.key).unlink(missing_ok=True)


@dataclass(frozen=True)
class ResultCache:
    """A directory of results that threads and processes can share. The first to request one computes it."""

    directory: Path
    dependencies: DependencyTracker = field(default_factory=DependencyTracker)
    min_timestamp: float = 0.0
    """Entries that were written before this Unix time are recomputed."""

    def get_path(self, key: str) -> Path:
        return self.directory / f"{key}.safetensors"

    def read(self, key: str) -> Any:
        """Return the stored value, or None if it is missing or corrupt, or its input files have changed."""
        path = self.get_path(key)
        with contextlib.suppress(FileNotFoundError, ValueError):
            if path.stat().st_mtime >= self.min_timestamp:
                entry = read_tree(path)
                if self.dependencies.is_current(entry["inputs"]):
                    self.dependencies.add_inputs(entry["inputs"])
                    return entry["value"]
        return None

    def write(self, key: str, value: Any) -> None:
        """Store the tree `value`, with the input files that the run has read so far."""
        inputs = self.dependencies.collect_inputs()
        write_tree(self.get_path(key), {"inputs": inputs, "value": value})

    def get_or_compute(self, key: str, compute: Callable[[Checkpoint], Any], wait: bool = True) -> Any:
        """Return the stored value, or compute and store it.

        If another thread or process is computing it, block or, without `wait`, return None.
        """
        value = self.read(key)
        if value is not None:
            return value
        self.directory.mkdir(parents=True, exist_ok=True)
        lock_path = self.directory / f"{key}.lock"
        try:
            acquired_lock = filelock.FileLock(lock_path).acquire(blocking=wait)
        except filelock.Timeout:
            return None
        with acquired_lock:
            value = self.read(key)
            if value is None:
                checkpoint = Checkpoint(self, key)
                value = compute(checkpoint)
                self.write(key, value)
                checkpoint.discard()
            lock_path.unlink(missing_ok=True)  # safe, since the next holder of the lock finds the entry
        return value
