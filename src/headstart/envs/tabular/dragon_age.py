"""Navigation tasks on maps in the Moving AI format, as in the macro experiments of Garcia (2020)."""

import base64
import functools
import itertools
import os
import zlib
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath

import numpy as np
import pydantic
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.serialization import expand_path
from headstart.base.settings import suggest_name
from headstart.envs.base import Params, TaskRecord
from headstart.envs.tabular.grid import GridEnv
from headstart.envs.tabular.grid_layout import GridLayout
from headstart.envs.tabular.map_deduplication import MapSignature, are_near_duplicates
from headstart.envs.tabular.maps import DOWNLOAD_HINT, MAX_CELL_COUNT, is_single_map, list_maps, read_map


class DragonAge(GridEnv):
    """Grid navigation on maps from the video game Dragon Age, with a different map for each task."""

    name: str = "dragon_age"
    """The name of the task family."""
    maps: str | None = Field(None, validate_default=True)
    """The path of one .map file, or of a directory or zip archive of them. Null means $HEADSTART_MAPS."""
    map: str | None = None
    """The name of the one map in `maps` that every task uses. If null, each task is assigned its own map."""

    @pydantic.field_validator("maps")
    @classmethod
    def _resolve_maps(cls, maps: str | None) -> str | None:
        maps = maps or os.environ.get("HEADSTART_MAPS")
        return str(expand_path(maps).resolve()) if maps else None

    @property
    def _maps_path(self) -> Path:
        if self.maps is None:
            raise InputError(f"env=dragon_age needs maps. Set env.maps or HEADSTART_MAPS. {DOWNLOAD_HINT}")
        return Path(self.maps)

    @property
    def _has_one_map(self) -> bool:
        return self.map is not None or is_single_map(self._maps_path)

    def _list_map_paths(self) -> dict[str, str]:
        """Return each map's path inside `maps`, keyed by file name or, if those collide, by path."""
        paths = list_maps(self._maps_path)
        paths_by_name = {PurePosixPath(path).name: path for path in paths}
        return paths_by_name if len(paths_by_name) == len(paths) else {path: path for path in paths}

    def assign_params(
        self, task_counts: Mapping[str, int], rng: np.random.Generator, trained_on: Sequence[TaskRecord]
    ) -> dict[str, list[Params]]:
        """Assign a map to each task, so that no held-out map has a near-duplicate in another split."""
        paths = self._list_map_paths()
        if self._has_one_map:
            params = {"map": self.map or self._maps_path.name}
            return {split: [params] * task_count for split, task_count in task_counts.items()}
        signatures = {
            name: MapSignature.from_passable(read_map(self._maps_path, path)) for name, path in paths.items()
        }
        names = list(paths)
        shuffled_signatures = {
            names[index]: signatures[names[index]] for index in rng.permutation(len(names))
        }
        source_count = task_counts["source"]
        heldout_count = task_counts["heldout"]
        heldout_names, training_names = _split_maps(
            shuffled_signatures, source_count, heldout_count, trained_on
        )
        if len(heldout_names) < heldout_count:
            raise InputError(
                f"{self._maps_path} contains {len(names)} maps: too few for {source_count} source and "
                f"{heldout_count} held-out tasks, with one map for each task and near-duplicates in the same "
                "split. The source maps of a loaded prior cannot be held out either. Add maps, lower "
                "tasks.n_source or tasks.n_heldout, or set env.maps to one .map file to use for every task."
            )
        # Validation tasks use the unassigned maps first, and then source maps with new starts and goals.
        validation_stop = source_count + task_counts["validation"]
        names_by_split = {
            "heldout": heldout_names,
            "source": training_names[:source_count],
            "validation": list(
                itertools.islice(itertools.cycle(training_names), source_count, validation_stop)
            ),
        }
        return {split: [{"map": name} for name in names_by_split[split]] for split in task_counts}

    def describe_inputs(self) -> np.ndarray:
        """Return the passable cells of this task's map, as a boolean array [y, x]."""
        paths = self._list_map_paths()
        if self.map is None or self.map not in paths:
            raise InputError(f"{self._maps_path} has no {self.map}. {suggest_name(self.map or '', paths)}")
        return read_map(self._maps_path, paths[self.map])

    def describe_layout(self) -> TaskRecord:
        passable = self.describe_inputs()
        cells = base64.b64encode(zlib.compress(np.packbits(passable).tobytes())).decode()
        return {"shape": list(passable.shape), "cells": cells}

    def list_notes(self) -> list[str]:
        if self._has_one_map:
            return ["There is one map, so source and held-out tasks differ only in their starts and goals."]
        return []

    def get_grid_layout(self) -> GridLayout:
        passable = self.describe_inputs()
        return _build_grid_layout(passable.tobytes(), passable.shape)


def _split_maps(
    signatures: dict[str, MapSignature],
    source_count: int,
    heldout_count: int,
    trained_on: Sequence[TaskRecord],
) -> tuple[list[str], list[str]]:
    """Return the names of up to `heldout_count` held-out maps, and those of the maps left for training.

    Maps are held out greedily, in the order of `signatures`. A map is skipped if it is a near-duplicate of
    one in `trained_on`, or if removing it and its near-duplicates would leave fewer than `source_count` maps.
    """
    trained_signatures = [
        MapSignature.from_passable(_decode_layout(record)) for record in trained_on if "cells" in record
    ]
    trained_names = {record["params"].get("map") for record in trained_on}
    trained_signatures += [signatures[name] for name in trained_names.intersection(signatures)]

    def is_trained_on(signature: MapSignature) -> bool:
        return any(
            are_near_duplicates(signature, other) or are_near_duplicates(other, signature)
            for other in trained_signatures
        )

    def are_same_map(name: str, other_name: str) -> bool:
        first, second = sorted((name, other_name))  # `are_near_duplicates` is not exactly symmetric
        return first == second or are_near_duplicates(signatures[first], signatures[second])

    heldout_names: list[str] = []
    training_names = list(signatures)
    for name, signature in signatures.items():
        if len(heldout_names) < heldout_count and not is_trained_on(signature):
            remaining_names = [other for other in training_names if not are_same_map(name, other)]
            if len(remaining_names) >= source_count:
                heldout_names.append(name)
                training_names = remaining_names
    return heldout_names, training_names


def _decode_layout(record: TaskRecord) -> np.ndarray:
    """Return the passable cells that `describe_layout` encoded in `record`."""
    height, width = record["shape"]
    packed_bits = zlib.decompressobj().decompress(base64.b64decode(record["cells"]), MAX_CELL_COUNT // 8 + 1)
    bits = np.unpackbits(np.frombuffer(packed_bits, np.uint8))
    return bits[: height * width].reshape(height, width).astype(bool)


@functools.lru_cache(maxsize=8)
def _build_grid_layout(passable: bytes, shape: tuple[int, int]) -> GridLayout:
    return GridLayout(np.frombuffer(passable, bool).reshape(shape))
