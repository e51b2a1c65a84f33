"""Atomic file writes, and a file format that stores data but never code."""

import json
import os
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from headstart.base.frame_store import assign_frame_indices, is_frame_table
from headstart.base.hashing import hash_tree


def expand_path(path: str | Path) -> Path:
    """Expand a leading ~, which no shell expands in `out=~/runs` or in a Python string."""
    return Path(os.path.expanduser(path))  # noqa: PTH111 (Path.expanduser raises on a name such as ~old)


def write_atomically(path: Path, data: bytes | str) -> None:
    """Write `data` to a temporary file and rename it to `path`, so that no reader sees a partial file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        temporary_path.write_bytes(data.encode() if isinstance(data, str) else data)
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def write_json(path: Path, tree: Any, allow_nan: bool = False) -> None:
    write_atomically(path, json.dumps(tree, indent=1, ensure_ascii=False, allow_nan=allow_nan) + "\n")


def split_arrays(tree: Any) -> tuple[Any, dict[str, np.ndarray]]:
    """Return `tree` with each array replaced by `{"$array": name}`, and the arrays by name.

    A frame table is replaced by `{"$frames": name}`. That array indexes the distinct frames of `tree`.
    """
    arrays: dict[str, np.ndarray] = {}
    index_by_frame: dict[bytes, int] = {}

    def extract_array(array: np.ndarray) -> dict[str, str]:
        name = str(len(arrays))
        array = np.asarray(array, order="C")
        if is_frame_table(array):
            arrays[name] = assign_frame_indices(array, index_by_frame)
            return {"$frames": name}
        arrays[name] = array
        return {"$array": name}

    structure = json.loads(json.dumps(tree, default=extract_array))
    if index_by_frame:
        arrays["frames"] = np.frombuffer(b"".join(index_by_frame), np.uint8)
        arrays["frame_ends"] = np.cumsum([len(frame) for frame in index_by_frame])
    return structure, arrays


def join_arrays(structure_json: str, arrays: Mapping[str, np.ndarray]) -> Any:
    """Invert `split_arrays`. `structure_json` is the JSON encoding of its first result."""
    frame_arrays = np.split(arrays["frames"], arrays["frame_ends"][:-1]) if "frames" in arrays else []
    frames = np.array([frame.tobytes() for frame in frame_arrays], object)

    def insert_array(node: dict[str, Any]) -> Any:
        if "$frames" in node:
            return frames[arrays[node["$frames"]]]
        return arrays[node["$array"]] if "$array" in node else node

    return json.loads(structure_json, object_hook=insert_array)


def write_tree(path: Path, tree: Any) -> None:
    """Write nested dictionaries, lists, scalars and arrays as one safetensors file, with a checksum."""
    structure, arrays = split_arrays(tree)
    arrays["outline"] = np.frombuffer(json.dumps(structure).encode(), np.uint8)
    checksum = _hash_arrays(path, arrays)
    write_atomically(path, safetensors.numpy.save(arrays | {"checksum": checksum}))


def read_tree(path: Path) -> Any:
    """Read a file that `write_tree` wrote. Raise `ValueError` if it is corrupt."""
    try:
        arrays = safetensors.numpy.load_file(path)
    except safetensors.SafetensorError as error:
        raise ValueError(f"{path} cannot be parsed") from error
    checksum = arrays.pop("checksum", ())
    if not np.array_equal(checksum, _hash_arrays(path, arrays)):
        raise ValueError(f"{path} does not match its checksum")
    return join_arrays(arrays["outline"].tobytes().decode(), arrays)


def _hash_arrays(path: Path, arrays: dict[str, np.ndarray]) -> np.ndarray:
    return np.frombuffer(hash_tree([path.name, arrays]).encode(), np.uint8)
