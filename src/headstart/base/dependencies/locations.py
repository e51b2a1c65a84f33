"""Classification of modules by the location of their files, and digests of files."""

import functools
import hashlib
import os
import sysconfig
from pathlib import Path
from typing import Literal

from headstart.base.hashing import DIGEST_LENGTH, hash_bytes

type Origin = Literal["headstart", "stdlib", "installed", "user"]

MISSING = "missing"
_MAX_HASHED_BYTES = 2**30  # a larger file is identified by its size and modification time
# These are strings, because every import is classified, and pathlib would take 10% of the startup time.
_STDLIB_PREFIXES = (sysconfig.get_path("stdlib") + os.sep, sysconfig.get_path("scripts") + os.sep)
_HEADSTART_PREFIX = f"{Path(__file__).parents[2]}{os.sep}"
_INSTALLED_INFIXES = (f"{os.sep}site-packages{os.sep}", f"{os.sep}dist-packages{os.sep}")


@functools.cache
def get_origin(module: str, file: str | None) -> Origin:
    """Classify the module named `module`, whose source is `file`. A notebook's `__main__` has none."""
    if file is None:
        return "user" if module == "__main__" else "stdlib"
    if file.startswith(_HEADSTART_PREFIX):
        return "headstart"
    if any(infix in file for infix in _INSTALLED_INFIXES):
        return "installed"
    return "stdlib" if file.startswith(_STDLIB_PREFIXES) else "user"


def hash_path(path: str) -> str:
    """Return a digest of a file's content or of a directory's listing, or `MISSING`."""
    try:
        if Path(path).is_dir():
            return _hash_listing(path)
        status = Path(path).stat()
        if not Path(path).is_file():  # reading a pipe would block, or consume its data
            return MISSING
        return _hash_file(path, status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino)
    except OSError, ValueError:
        return MISSING


def _hash_listing(path: str) -> str:
    """Hash the file names. Runs create subdirectories, so those are hashed only if there is no file."""
    entries = [entry for entry in os.scandir(path) if not entry.name.startswith((".", "__pycache__"))]
    files = [entry for entry in entries if entry.is_file()]
    names = sorted(entry.name for entry in files or entries)
    return hash_bytes(os.fsencode("/".join(names)))


@functools.lru_cache(maxsize=65536)
def _hash_file(path: str, size: int, modified_time: int, *_cache_key: int) -> str:
    if size > _MAX_HASHED_BYTES:
        return f"{size} bytes at {modified_time}"
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:DIGEST_LENGTH]
