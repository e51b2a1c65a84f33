"""Terminal output of the commands: tables, log messages and errors."""

import contextlib
import errno
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from typing import Any, override

from rich.console import Console
from rich.table import Table
from rich.text import Text

from headstart.base.errors import HeadstartError

# Markup is disabled, so that users' names and paths are printed verbatim.
_CONSOLE_OPTIONS: dict[str, Any] = {"markup": False, "highlight": False, "emoji": False, "soft_wrap": True}
_WRITE_ERROR_CODES = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EACCES, errno.EROFS, errno.ENOTDIR)

stdout = Console(**_CONSOLE_OPTIONS)
"""The console for results."""
stderr = Console(stderr=True, **_CONSOLE_OPTIONS)
"""The console for progress, log messages and errors."""


class _ConsoleHandler(logging.Handler):
    @override
    def emit(self, record: logging.LogRecord) -> None:
        stderr.print(record.getMessage())


def configure_logging() -> None:
    """Send the package's log messages, from level INFO up, to `stderr` only."""
    logger = logging.getLogger("headstart")
    logger.handlers = [_ConsoleHandler()]
    logger.propagate = False
    logger.setLevel(logging.INFO)


@contextlib.contextmanager
def handle_errors() -> Iterator[None]:
    """Configure the output, and convert an error that the user can fix to one message and an exit status."""
    configure_logging()
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        yield
    except HeadstartError as error:
        stderr.print(f"Error: {error}")
        sys.exit(2)
    except OSError as error:
        if error.errno not in _WRITE_ERROR_CODES:
            raise
        location = f" ({error.filename})" if error.filename else ""
        stderr.print(
            f"Error: {error.strerror}{location}. Finished work is kept: fix this, and run the command again."
        )
        sys.exit(1)
    except KeyboardInterrupt:
        stderr.print("Interrupted. The same command, with the same out=, resumes from here.")
        os._exit(130)  # without waiting for a thread that may be compiling


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]], text_column_count: int = 1) -> None:
    """Print a table whose first `text_column_count` columns are left-aligned, and the rest right-aligned."""
    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(
            Text(title), justify="left" if index < text_column_count else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*map(Text, row))
    console = stdout if stdout.is_terminal else Console(width=400, **_CONSOLE_OPTIONS)
    with console.capture() as capture:
        console.print(table, soft_wrap=False)
    print(*(line.rstrip() for line in capture.get().splitlines()), sep="\n", flush=True)
