"""The directories of runs and sweeps: their names, their lock and their status."""

import contextlib
import json
import logging
import re
import secrets
import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import filelock
import yaml

from headstart.base.errors import InputError
from headstart.base.hashing import hash_bytes, hash_tree
from headstart.base.nested_dict import Tree, find_differing_keys, flatten, format_override
from headstart.base.serialization import write_atomically, write_json
from headstart.results.evaluations import EVALUATIONS_FILE
from headstart.results.migration import drop_added_defaults, migrate_config, migrate_summary

FORMAT: Literal[2] = 2
CONFIG = "config.yaml"
SUMMARY = "summary.json"
ERROR = "error.txt"
SWEEP = "sweep.json"
WORK = ".work"
Status = Literal["waiting", "running", "interrupted", "failed", "finished"]

_STARTED_MARKER = "started"
_PENDING_MARKER = "open"
_MAX_LISTED_DIFFERENCES = 8
_RUN_FILES = (
    CONFIG,
    "tasks.json",
    "curves.parquet",
    EVALUATIONS_FILE,
    "prior",
    SUMMARY,
    "report",
    ERROR,
    WORK,
)
_LABEL_KEYS = ("arm", "baseline_arm")
_NON_RESULT_KEYS = ("out", "jobs", "redo", "report", "wandb", "budget", "experiments", "preset", "prior")


def get_result_settings(config: Mapping[str, Any]) -> Tree:
    """Return the settings that affect a run's results, by dotted key."""
    ignored_keys = (*_NON_RESULT_KEYS, *([] if config["tune"] else ["tuning"]))
    settings = flatten({key: value for key, value in config.items() if key not in ignored_keys})
    # A null field counts as absent, so that a run from before the field existed has the same settings.
    return {key: value for key, value in settings.items() if value is not None or key.count(".") > 1}


def create_output_path() -> Path:
    """Return a new path under outputs/, for a run without `out`."""
    return Path("outputs") / f"{time.strftime('%Y-%m-%d_%H-%M-%S')}_{secrets.token_hex(3)}"


def get_job_name(config: Mapping[str, Any]) -> str:
    """Return the name of a job's directory inside a sweep."""
    prefix = re.sub(r"[^\w-]+", "_", f"{config['env']['name']:.40}-{config['method']['name']:.40}")
    return f"{prefix}-seed{config['seed']}-{hash_tree(get_result_settings(config))[:10]}"


def _reject_existing_files(path: Path, names: tuple[str, ...], reason: str) -> None:
    if path.exists() and not path.is_dir():
        raise InputError(f"out={path} is a file. Give a directory.")
    for name in names:
        if (path / name).exists(follow_symlinks=False):
            raise InputError(f"out={path} already contains {name}, which {reason}. Choose another directory.")


def register_sweep(path: Path) -> None:
    """Make `path` a sweep's directory, unless that would overwrite other files."""
    if not is_sweep(path):
        _reject_existing_files(path, (SWEEP, CONFIG, "report", WORK), "is not a sweep's")
        write_json(path / SWEEP, {"format": FORMAT})


def is_sweep(path: Path) -> bool:
    return _read_sweep_format(path) is not None


def _read_sweep_format(path: Path) -> int | None:
    """Return the format in which a sweep was created, or None if `path` is not a sweep."""
    with contextlib.suppress(OSError, ValueError):
        match json.loads((path / SWEEP).read_bytes()):
            case {"format": int(stored_format), **other_keys} if not other_keys:
                return stored_format
    return None


def locate_jobs(sweep_directory: Path, configs: Sequence[Tree]) -> list[RunDirectory]:
    """Return each job's directory. Those that format 1 created are named by a hash of its own keys."""

    def hash_settings(config: Tree) -> str:
        settings = drop_added_defaults(get_result_settings(config))
        return hash_tree({key: value for key, value in settings.items() if key not in _LABEL_KEYS})

    migrated_paths = {}
    if _read_sweep_format(sweep_directory) == 1:
        for config_path in sorted(sweep_directory.glob(f"*/{CONFIG}")):
            config = RunDirectory(config_path.parent).read_config()
            if config and config_path.parent.name != get_job_name(config):
                migrated_paths[hash_settings(config)] = config_path.parent
    return [
        RunDirectory(migrated_paths.get(hash_settings(config), sweep_directory / get_job_name(config)))
        for config in configs
    ]


@dataclass(frozen=True)
class RunDirectory:
    path: Path

    def read_config(self) -> Tree | None:
        """Return the resolved config in the current format, or None if this is not a run directory."""
        config = self._read_stored_config()
        if config is None or config["format"] == FORMAT:
            return config
        try:
            return migrate_config(config)
        except KeyError, TypeError, AttributeError:
            return config  # it is corrupt, which its reader reports

    def _read_stored_config(self) -> Tree | None:
        loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
        try:
            config = yaml.load((self.path / CONFIG).read_bytes(), loader)
        except OSError, yaml.YAMLError:
            return None
        if not (isinstance(config, dict) and {"format", "env", "method", "arm"} <= config.keys()):
            return None
        if not isinstance(config["format"], int):  # as in the copy that W&B keeps inside a run directory
            return None
        if not 1 <= config["format"] <= FORMAT:
            raise InputError(f"{self.path} has format {config['format']}. Open it with a newer Headstart.")
        return config

    @property
    def has_earlier_format(self) -> bool:
        config = self._read_stored_config()
        return config is not None and config["format"] < FORMAT

    def read_summary(self) -> Tree | None:
        """Return the summary in the current format, or None if the run has not finished."""
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError, KeyError, AttributeError):
            summary = dict(json.loads((self.path / SUMMARY).read_bytes()))
            return migrate_summary(summary) if summary.get("format") == 1 else summary
        return None

    def compute_checksums(self) -> dict[str, str]:
        """Return the checksums of the result files, which the summary records."""
        names = (
            "curves.parquet",
            EVALUATIONS_FILE,
            "tasks.json",
            "prior/prior.json",
            "prior/arrays.safetensors",
        )
        return {name: self.compute_checksum(name) for name in names if (self.path / name).exists()}

    def compute_checksum(self, name: str) -> str:
        return hash_bytes((self.path / name).read_bytes())

    @property
    def cache_directory(self) -> Path:
        """The directory of the result cache, which the jobs of a sweep share."""
        return (self.path.parent if is_sweep(self.path.parent) else self.path) / WORK

    @property
    def _lock(self) -> filelock.BaseFileLock:
        return filelock.FileLock(self.path / WORK / "run.lock")

    def get_status(self) -> Status:
        is_started = (self.path / WORK / _STARTED_MARKER).exists()
        is_pending = (self.path / WORK / _PENDING_MARKER).exists()
        if is_started and is_pending and self._is_locked():
            return "running"
        if (self.path / ERROR).exists():
            return "failed"
        if (self.path / SUMMARY).exists() and not is_pending:
            return "finished"
        return "interrupted" if is_started else "waiting"

    def _is_locked(self) -> bool:
        try:
            with self._lock.acquire(blocking=False):
                return False
        except filelock.Timeout:
            return True
        except OSError:  # a read-only copy, in which nothing can be running
            return False

    def check_config(self, config: Tree) -> None:
        """Reject a directory that has a run with other settings, or unrelated files with a run's names."""
        stored_config = self.read_config()
        if stored_config is None:
            _reject_existing_files(self.path, (SWEEP,), "makes it a sweep's. Add -m to extend that sweep")
            _reject_existing_files(self.path, _RUN_FILES, "is not this run's")
            return
        stored = get_result_settings(stored_config)
        requested = get_result_settings(config)
        if self.has_earlier_format:
            stored, requested = map(drop_added_defaults, (stored, requested))
        keys = find_differing_keys([stored, requested])
        # Labels follow from the settings, so they matter only alone. Earlier ones may contain former keys.
        label_keys = [] if self.has_earlier_format else keys
        keys = [key for key in keys if key not in _LABEL_KEYS] or label_keys
        if not keys:
            return
        lines = [f"out={self.path} contains a run with other settings:"]
        for key in keys[:_MAX_LISTED_DIFFERENCES]:
            old_value, new_value = (format_override(key, each.get(key)) for each in (stored, requested))
            lines.append(f"  {old_value} there, {new_value} now")
        if len(keys) > _MAX_LISTED_DIFFERENCES:
            lines.append(f"  and {len(keys) - _MAX_LISTED_DIFFERENCES} more")
        raise InputError("\n".join([*lines, "Use those settings to resume it, or choose another directory."]))

    def register_config(self, config: Tree) -> None:
        """Make this the directory of a run with `config`, or raise `InputError`."""
        self.check_config(config)
        self.path.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(self.path / ".config.lock"):
            self.check_config(config)  # in case another process came first
            write_atomically(self.path / CONFIG, yaml.safe_dump(config, sort_keys=False, allow_unicode=True))

    @contextlib.contextmanager
    def acquire_lock(self, config: Tree) -> Iterator[None]:
        """Register `config` and lock the directory, after waiting for any other process that has the lock."""
        self.register_config(config)
        lock = self._lock
        (self.path / WORK).mkdir(exist_ok=True)
        try:
            acquired_lock = lock.acquire(timeout=1)
        except filelock.Timeout:
            logging.getLogger("headstart").info(
                "Waiting for another process that is working in %s.", self.path
            )
            acquired_lock = lock.acquire()
        with acquired_lock:
            (self.path / WORK / _STARTED_MARKER).touch()
            self.mark_pending()
            with self.record_failure():
                yield
            (self.path / WORK / _PENDING_MARKER).unlink()

    @contextlib.contextmanager
    def record_failure(self) -> Iterator[None]:
        """Write the traceback of any exception in the block to error.txt."""
        try:
            yield
        except Exception:
            with contextlib.suppress(OSError):
                write_atomically(self.path / ERROR, traceback.format_exc())
            raise

    def invalidate_results(self) -> None:
        """Move an outdated summary aside, so that no report shows it if the new run fails."""
        (self.path / SUMMARY).replace(self.path / WORK / f"outdated_{SUMMARY}")

    def mark_pending(self) -> None:
        """Mark a job as unfinished until it has run to its end. Its results stay."""
        (self.path / ERROR).unlink(missing_ok=True)
        write_atomically(self.path / WORK / _PENDING_MARKER, "")


def find_runs(paths: list[Path]) -> list[RunDirectory]:
    """Return the run directories at or under `paths`, each once."""
    runs_by_path: dict[Path, RunDirectory] = {}
    for path in paths:
        if not path.is_dir():
            raise InputError(f"{path} is not a directory. Give the directories of runs or sweeps.")
        candidates = [RunDirectory(config_path.parent) for config_path in sorted(path.rglob(CONFIG))]
        runs = [run for run in candidates if run.read_config() is not None]
        if not runs:
            raise InputError(f"{path} contains no run. Give the directories of runs or sweeps.")
        runs_by_path |= {run.path.resolve(): run for run in runs}
    return list(runs_by_path.values())
