"""A function that runs in its own thread, in strict alternation with its caller."""

import contextvars
import queue
import threading
import weakref
from collections.abc import Callable
from typing import Any

_JOIN_TIMEOUT_SECONDS = 5
_STOP = object()


class LifetimeEnded(BaseException):
    """Unwinds a training loop whose lifetime is over. `except Exception` does not catch it."""


class Channel:
    """The connection between a `Coroutine` and its function."""

    def __init__(self) -> None:
        self.requests = queue.SimpleQueue[Any]()
        self.replies = queue.SimpleQueue[Any]()
        self.thread: threading.Thread | None = None  # in which the function runs
        self._is_stopped = False

    def send_request(self, request: object) -> Any:
        """Suspend the function until its caller replies to `request`, and return the reply."""
        if not self._is_stopped:
            self.requests.put(request)
            reply = self.replies.get()
            if reply is not _STOP:
                return reply
            self._is_stopped = True
        raise LifetimeEnded


class Coroutine:
    """Runs `function` up to each of its calls of `channel.send_request`, however deeply they are nested.

    Only one of the two threads runs at a time, so results are deterministic. When the coroutine is
    released, the pending call raises `LifetimeEnded`, so `function` must not reference the coroutine.
    """

    def __init__(self, function: Callable[[], None], channel: Channel) -> None:
        self._channel = channel
        self._thread = threading.Thread(
            target=_run_function, args=(function, channel), daemon=True, context=contextvars.copy_context()
        )

    def start(self) -> Any:
        """Run the function up to its first request, and return that, or None if the function returns."""
        self._thread.start()
        weakref.finalize(self, _stop_thread, self._thread, self._channel)
        return self._receive_request()

    def resume(self, reply: object) -> Any:
        """Answer the pending request, and return the next one, or None if the function returns."""
        self._channel.replies.put(reply)
        return self._receive_request()

    def _receive_request(self) -> Any:
        request = self._channel.requests.get()
        if isinstance(request, BaseException):
            raise request
        return request


def _run_function(function: Callable[[], None], channel: Channel) -> None:
    channel.thread = threading.current_thread()
    try:
        function()
    except LifetimeEnded:
        pass
    except BaseException as error:
        channel.requests.put(error)
    else:
        channel.requests.put(None)


def _stop_thread(thread: threading.Thread, channel: Channel) -> None:
    channel.replies.put(_STOP)
    if thread is not threading.current_thread():  # the garbage collector can run in any thread
        thread.join(_JOIN_TIMEOUT_SECONDS)
