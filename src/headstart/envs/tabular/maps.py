"""Reading Moving AI `.map` files. `maps_path` is a directory, a zip archive or a single `.map` file."""

import contextlib
import functools
import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

import numpy as np

from headstart.base.errors import InputError

MAX_CELL_COUNT = 2048 * 2048
MAX_FILE_BYTES = 16 * 2**20
MAX_MAP_COUNT = 10_000
DOWNLOAD_HINT = "The Dragon Age maps are at https://movingai.com/benchmarks/dao/dao-map.zip."

_PASSABLE_SYMBOLS = ".GS"
_BLOCKED_SYMBOLS = "@OTW"  # W is water, which cannot be entered from land
_SYMBOLS = _PASSABLE_SYMBOLS + _BLOCKED_SYMBOLS


def is_single_map(maps_path: Path) -> bool:
    """Return whether `maps_path` is one `.map` file."""
    return maps_path.suffix.lower() == ".map" and maps_path.is_file()


@contextlib.contextmanager
def _wrap_read_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, UnicodeError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"Cannot read {path}: {error}. env.maps must be a UTF-8 .map file, or a directory or zip archive "
            "of such files."
        ) from None


def list_maps(maps_path: Path) -> list[str]:
    """Return the path of each map, relative to `maps_path`, sorted by file name."""
    if not maps_path.exists():
        raise InputError(f"env.maps: {maps_path} does not exist. {DOWNLOAD_HINT}")
    if is_single_map(maps_path):
        return [maps_path.name]
    with _wrap_read_errors(maps_path):
        if maps_path.is_dir():
            names = [path.name for path in maps_path.iterdir() if not path.is_dir()]
        else:
            with zipfile.ZipFile(maps_path) as archive:
                names = archive.namelist()
    paths = [
        path
        for path in map(PurePosixPath, names)
        if path.suffix.lower() == ".map" and not path.name.startswith(".")
    ]
    if not paths:
        raise InputError(f"env.maps: {maps_path} contains no .map files. {DOWNLOAD_HINT}")
    if len(paths) > MAX_MAP_COUNT:
        raise InputError(
            f"env.maps: {maps_path} contains {len(paths):,} maps. Use at most {MAX_MAP_COUNT:,}."
        )
    return [str(path) for path in sorted(paths, key=lambda path: (path.name, path))]


def read_map(maps_path: Path, name: str) -> np.ndarray:
    """Return the passable cells of the map `name`, as a boolean array [y, x]."""
    file_path = maps_path / name if maps_path.is_dir() else maps_path
    with _wrap_read_errors(file_path):
        status = file_path.stat()
    return _read_map_file(file_path, name, (status.st_mtime_ns, status.st_ctime_ns, status.st_size))


@functools.lru_cache(maxsize=256)
def _read_map_file(file_path: Path, name: str, _file_version: tuple[int, ...]) -> np.ndarray:
    """Read and parse one map. `_file_version` is only a cache key, so that an edited file is read again."""
    is_archive = file_path.suffix.lower() != ".map"
    display_path = file_path / name if is_archive else file_path
    with _wrap_read_errors(display_path):
        map_path = zipfile.Path(file_path, name) if is_archive else file_path
        with map_path.open("rb") as stream:
            data = stream.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise InputError(
                f"{display_path} is over the limit of {MAX_FILE_BYTES >> 20} MiB. Use a smaller map."
            )
        text = data.decode("utf-8-sig")
    try:
        return parse_map(text)
    except InputError as error:
        raise InputError(f"{display_path}: {error}. Fix the file, or remove it from env.maps.") from None


def _parse_header(lines: list[str]) -> tuple[int, int]:
    """Return the height and the width from the four header lines."""
    header = " ".join(" ".join(lines).lower().split())
    type_match = re.match(r"type (\S+)", header)
    if type_match and type_match[1] != "octile":
        raise InputError(f"maps of 'type {type_match[1]:.40}' are not supported, only 'type octile'")
    size_match = re.fullmatch(r"type octile height (\d{1,18}) width (\d{1,18}) map", header)
    if not size_match:
        raise InputError("a map must start with the lines 'type octile', 'height H', 'width W' and 'map'")
    height, width = map(int, size_match.groups())
    if height * width > MAX_CELL_COUNT:
        raise InputError(f"{width} x {height} is over the limit of {MAX_CELL_COUNT:,} cells (2048 x 2048)")
    return height, width


def parse_map(text: str) -> np.ndarray:
    """Return the passable cells of the `.map` file content `text`, as a boolean array [y, x]."""
    lines = [
        (line_number, line.strip()) for line_number, line in enumerate(text.splitlines(), 1) if line.strip()
    ]
    height, width = _parse_header([line for _, line in lines[:4]])
    rows = lines[4:]
    if len(rows) != height:
        raise InputError(f"the header says height {height}, but {len(rows)} rows follow")
    for line_number, row in rows:
        if unknown_symbol := re.search(f"[^{_SYMBOLS}]", row):
            raise InputError(
                f"line {line_number} contains {unknown_symbol[0]!r}, which is none of {_SYMBOLS}"
            )
        if len(row) != width:
            raise InputError(f"the header says width {width}, but line {line_number} has {len(row)} cells")
    symbols = np.frombuffer("".join(row for _, row in rows).encode(), np.uint8).reshape(height, width)
    passable = np.isin(symbols, list(_PASSABLE_SYMBOLS.encode()))
    if not ((passable[1:] & passable[:-1]).any() or (passable[:, 1:] & passable[:, :-1]).any()):
        raise InputError("no two passable cells are adjacent, so the map has no valid start and goal")
    return passable
