"""Library settings that make a run reproducible: one BLAS and torch thread, and deterministic cuDNN.

The caller's settings are restored when the run ends. A run that does not need torch does not import it.
"""

import contextlib
import sys
from collections.abc import Iterator

_exit_stacks: list[contextlib.ExitStack] = []  # one for each active run


@contextlib.contextmanager
def limit_threads() -> Iterator[None]:
    """Limit BLAS, and torch if it is imported, to one thread inside the context."""
    import scipy.linalg  # noqa: F401 (loads the BLAS that compiled code calls, so that it is limited too)
    import threadpoolctl

    with contextlib.ExitStack() as exit_stack:
        _exit_stacks.append(exit_stack)
        exit_stack.callback(_exit_stacks.remove, exit_stack)
        if "torch" in sys.modules:
            limit_torch_threads()  # before threadpoolctl changes the thread count that torch reports
        exit_stack.enter_context(threadpoolctl.threadpool_limits(1))
        yield


def mark_worker_process() -> None:
    """Make `limit_torch_threads` apply until this process exits. A worker has no settings to restore."""
    _exit_stacks.append(contextlib.ExitStack())


def limit_torch_threads() -> None:
    """Set torch to one thread and deterministic cuDNN until the run ends. Outside a run, do nothing.

    Code that imports torch during a run must call this.
    """
    import torch

    if not _exit_stacks:
        return
    exit_stack = _exit_stacks[-1]
    exit_stack.callback(torch.set_num_threads, torch.get_num_threads())
    torch.set_num_threads(1)
    # Benchmarking selects convolution algorithms by their timing, which varies between runs.
    for flag, value in (("deterministic", True), ("benchmark", False)):
        exit_stack.callback(setattr, torch.backends.cudnn, flag, getattr(torch.backends.cudnn, flag))
        setattr(torch.backends.cudnn, flag, value)
