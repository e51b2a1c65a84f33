"""Reporting an exception from a user's environment, wrapper or dataset as one `InputError`."""

import contextlib
import signal
import traceback
from collections.abc import Iterator
from types import FrameType

from headstart.base.errors import HeadstartError, InputError


@contextlib.contextmanager
def wrap_errors(activity: str, hint: str = "") -> Iterator[None]:
    """Convert an exception to an `InputError` that names `activity`, the cause, its location and `hint`."""
    try:
        yield
    except HeadstartError:
        raise
    except (Exception, SystemExit) as error:
        if _is_raised_by_signal_handler(error):  # such as a scheduler's request to stop
            raise
        cause = f"{type(error).__name__}: {error}".rstrip(".: ")
        if not is_raised_by_library(error):
            origin = traceback.extract_tb(error.__traceback__)[-1]
            cause += f", at {origin.filename}:{origin.lineno}"
        raise InputError(f"{activity} failed ({cause}). {hint}".strip()) from error


def is_raised_by_library(error: BaseException) -> bool:
    """Return whether Headstart or Gymnasium raised `error`, as when a result cannot be unpacked."""
    return _list_frames(error)[-1].f_globals.get("__name__", "").startswith(("headstart.", "gymnasium."))


def _is_raised_by_signal_handler(error: BaseException) -> bool:
    handler_codes = [getattr(signal.getsignal(number), "__code__", None) for number in signal.valid_signals()]
    return any(frame.f_code in handler_codes for frame in _list_frames(error))


def _list_frames(error: BaseException) -> list[FrameType]:
    return [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
