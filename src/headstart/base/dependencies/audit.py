"""An audit hook that records the files that a user's code imports and reads.

A file is attributed to the user's modules that are on the stack, so a module that reads a file once and
caches its content still depends on it. Digests are computed at the read, so they describe what is in memory.
"""

import os
import sys
import threading
from collections import defaultdict
from pathlib import Path
from types import FrameType
from typing import Any

from headstart.base.dependencies.locations import get_origin, hash_path

SIMULATOR = "<simulator>"  # the reader of the files that a library opens on behalf of an environment

source_digests: dict[str, str] = {}  # path of a user's module -> its digest when it was last executed
files_by_reader: dict[str, dict[str, str]] = defaultdict(dict)  # module -> path -> digest
preloaded_modules: set[str] = set()  # imported before the hook, so their reads were not recorded

_READ_EVENTS = frozenset({"open", "os.listdir", "os.scandir", "sqlite3.connect", "ctypes.dlopen"})
_IGNORED_DIRECTORIES = ("/proc/", "/sys/", "/dev/")
_IGNORED_READERS = ("linecache", "importlib.metadata", "zipimport", "headstart.base.dependencies")
_generated_paths: set[str] = set()  # written during a run, so they are outputs
_thread_state = threading.local()


def install_hook() -> None:
    """Start recording. Modules that are already imported get the digest of their file on disk."""
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and get_origin(name, file) == "user":
            source_digests[file] = hash_path(file)
            preloaded_modules.add(name)
    sys.addaudithook(_handle_audit_event)


def _handle_audit_event(event: str, arguments: tuple[Any, ...]) -> None:
    if (event != "exec" and event not in _READ_EVENTS) or getattr(_thread_state, "is_recording", False):
        return
    _thread_state.is_recording = True  # hashing opens files too
    try:
        caller = sys._getframe().f_back
        if event == "exec":
            _record_import(arguments[0], caller)
        elif isinstance(arguments[0], str | bytes | os.PathLike) and caller is not None:
            is_write = event == "open" and bool(arguments[2] & (os.O_WRONLY | os.O_CREAT))
            _record_access(os.fsdecode(arguments[0]), is_write, caller)
    finally:
        _thread_state.is_recording = False


def _record_import(code: Any, caller: FrameType | None) -> None:
    file = getattr(code, "co_filename", "<")
    if file.startswith("<") or code.co_name != "<module>" or get_origin("", file) != "user":
        return
    source_digests[file] = hash_path(file)
    for reader in _find_readers(caller)[0]:
        files_by_reader[reader][file] = source_digests[file]


def _record_access(name: str, is_write: bool, caller: FrameType) -> None:
    if caller.f_code.co_filename.startswith("<frozen importlib") or "__pycache__" in name:
        return
    readers, is_inside_run = _find_readers(caller)
    if not readers:
        return
    path = str(Path(name).absolute())
    if path.startswith(_IGNORED_DIRECTORIES):
        return
    if is_write and is_inside_run:
        _generated_paths.add(path)
        for files in list(files_by_reader.values()):
            files.pop(path, None)
    elif not is_write and path not in _generated_paths:
        for reader in readers:
            files_by_reader[reader][path] = hash_path(path)


def _find_readers(frame: FrameType | None) -> tuple[set[str], bool]:
    """Return the modules that depend on what `frame` reads, and whether Headstart called them."""
    readers: set[str] = set()
    is_importing = False
    while frame is not None:
        module = str(frame.f_globals.get("__name__", ""))
        origin = get_origin(module, frame.f_globals.get("__file__"))
        is_module_level = frame.f_code.co_name == "<module>"
        if module.startswith(_IGNORED_READERS) or (origin == "installed" and is_module_level and not readers):
            return set(), False
        if origin == "headstart" and not readers:
            return ({SIMULATOR} if module.startswith("headstart.envs.") else set()), True
        if origin == "headstart":
            return readers, True
        if origin == "user":
            readers.add(module)
            is_importing |= is_module_level
        frame = frame.f_back
    return (readers if is_importing else set()), False
