"""The number of available cores, and single-threaded worker processes that exit with their parent."""

import os
import signal
import threading
import time
import warnings
from collections.abc import Callable, Iterable
from concurrent import futures
from typing import Any

import gymnasium

from headstart.networks.threads import mark_worker_process

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
CANCEL_TIMEOUT_SECONDS = 2.0  # for cancelled jobs to close their environments


def count_available_cores() -> int:
    """Return the number of cores that this process may use, given its affinity, its container and Slurm."""
    import joblib

    core_count = int(joblib.cpu_count())
    return min(core_count, int(os.environ.get("SLURM_CPUS_PER_TASK", core_count)))


def references_main_module(*settings: object) -> bool:
    """Return whether `settings` reference code in `__main__`, which another process cannot import."""
    return "__main__" in repr(settings)


def exit_with_parent(parent_pid: int) -> None:
    """Exit this process as soon as `parent_pid` does, so that a killed run leaves no orphan processes."""

    def poll_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=poll_parent, daemon=True).start()


def start_processes(
    process_count: int, initializer: Callable[..., None] | None = None, *arguments: Any
) -> futures.Executor:
    """Return an executor with `process_count` workers, each of which calls `initializer(*arguments)`."""
    from joblib.externals import loky

    initargs = (os.getpid(), gymnasium.registry, initializer, arguments)
    return loky.ProcessPoolExecutor(
        process_count, initializer=_initialize_worker, initargs=initargs, env=ONE_THREAD
    )


def stop_processes(executor: futures.Executor, cancelled_calls: Iterable[futures.Future]) -> None:
    """Kill the workers once `cancelled_calls` have unwound and closed their environments, or on a timeout."""
    try:
        futures.wait(cancelled_calls, CANCEL_TIMEOUT_SECONDS)
    finally:
        executor.shutdown(wait=True, kill_workers=True)  # type: ignore[call-arg]


def _initialize_worker(
    parent_pid: int,
    registry: dict[str, Any],
    initializer: Callable[..., None] | None,
    arguments: tuple[Any, ...],
) -> None:
    gymnasium.registry.update(registry)  # includes the ids that the user's script registered
    warnings.filterwarnings("ignore", ".*Overriding environment")  # an import may register them again
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    exit_with_parent(parent_pid)
    mark_worker_process()
    if initializer:
        initializer(*arguments)
