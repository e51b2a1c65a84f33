"""The background thread that makes every W&B call, so that no SDK failure or hang reaches the experiment."""

import functools
import queue
import threading
from collections.abc import Callable

_TEARDOWN_TIMEOUT_SECONDS = 5.0


class WandbWorker:
    """Runs calls in order on a daemon thread. The first error skips the rest, except `finalize`."""

    def __init__(self, finalize: Callable[[], None]) -> None:
        self.error: BaseException | None = None
        self._finalize = finalize
        self._calls: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._process_calls, name="headstart-wandb", daemon=True)
        self._thread.start()

    def submit(self, call: Callable[[], None]) -> None:
        self._calls.put(call)

    def close(self, timeout_seconds: float) -> None:
        """Wait for the submitted calls and `finalize`. After `timeout_seconds`, `error` is a TimeoutError."""
        self._calls.put(None)
        self._thread.join(timeout_seconds)
        if self._thread.is_alive():
            self.error = self.error or TimeoutError(f"no response in {timeout_seconds:g} s")
            _limit_teardown_time()

    def _process_calls(self) -> None:
        while call := self._calls.get():
            if self.error is None:
                self._run_call(call)
        self._run_call(self._finalize)

    def _run_call(self, call: Callable[[], None]) -> None:
        try:
            call()
        except (Exception, SystemExit) as error:
            self.error = self.error or error


@functools.cache
def _limit_teardown_time() -> None:
    """Replace the SDK's atexit hook, which waits for its service without a timeout."""
    import wandb

    def tear_down_at_exit() -> None:
        threading.main_thread().join()  # returns at interpreter shutdown, before the atexit hooks run
        teardown = threading.Thread(target=wandb.teardown, args=(1,), daemon=True)  # unregisters the hook
        teardown.start()
        teardown.join(_TEARDOWN_TIMEOUT_SECONDS)

    threading.Thread(target=tear_down_at_exit, daemon=False).start()
