"""Detecting that this process has compiled code, so that estimates of speed can omit that time."""

from numba.core import event


class _CompilationListener(event.Listener):
    has_compiled = False

    def on_start(self, _: event.Event) -> None:
        pass

    def on_end(self, _: event.Event) -> None:
        self.has_compiled = True


_listener = _CompilationListener()
event.register("numba:compile", _listener)


def consume_compilation_flag() -> bool:
    """Return whether a compilation has ended since the previous call."""
    has_compiled = _listener.has_compiled
    _listener.has_compiled = False
    return has_compiled
