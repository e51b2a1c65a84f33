"""Reading and writing demonstrations as a local Minari dataset. Nothing is ever downloaded."""

import functools
import json
import os
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from headstart.base.errors import InputError
from headstart.base.frame_store import decode_pixels
from headstart.base.optional import import_optional_module
from headstart.base.serialization import expand_path
from headstart.buffers.recorder import Transitions
from headstart.demonstrations.datasets import Dataset, SpacePair, drop_action_names
from headstart.envs.gymnasium.error_context import wrap_errors
from headstart.envs.gymnasium.spaces import translate_actions, translate_observations
from headstart.envs.gymnasium.validation import InvalidValueError, build_validator, format_value
from headstart.envs.task_env import build_action_space
from headstart.spaces import Spaces

_METADATA_FILE = "metadata.json"
_PROVENANCE_KEY = "headstart_provenance"


def read_dataset(name: str) -> Dataset:
    """Read the dataset in the directory `name`, or the one with that id in Minari's root directory."""
    return _read_directory(_find_data_directory(name))


def _find_data_directory(name: str) -> Path:
    path = expand_path(name)
    minari_root = expand_path(os.environ.get("MINARI_DATASETS_PATH", "~/.minari/datasets"))
    for directory in (path / "data", path, minari_root / name / "data"):
        if (directory / _METADATA_FILE).is_file():
            return directory.resolve()
    raise InputError(
        f"There is no Minari dataset at demos={name}, nor one with that id in {minari_root}. "
        f"Give the directory that contains data/{_METADATA_FILE}."
    )


def _read_directory(data_directory: Path, target_spaces: SpacePair | None = None) -> Dataset:
    """Read a dataset. Its features and action indices follow the layout of `target_spaces`, if given."""
    origin = str(data_directory.parent if data_directory.name == "data" else data_directory)
    target_observation_space, target_action_space = target_spaces or (None, None)
    with wrap_errors(f"Reading demos={origin}", "Copy or export the dataset again."):
        import minari

        metadata = json.loads((data_directory / _METADATA_FILE).read_bytes())
        if metadata.get("data_format", "hdf5") == "hdf5":
            import_optional_module("h5py", f"The HDF5 dataset demos={origin}")
        if not {"observation_space", "action_space"} <= metadata.keys():
            # Minari would obtain them by running the code that the dataset names.
            raise InputError(f"demos={origin} does not record its spaces. Write it with a newer Minari.")
        dataset = minari.MinariDataset(data_directory)
        observation_space = _align_space(dataset.observation_space, target_observation_space, is_action=False)
        action_space = _align_space(dataset.action_space, target_action_space, is_action=True)
        try:
            encode_observation = _build_observation_encoder(observation_space)
            action_encoder = _ActionEncoder(action_space)
        except InputError:
            raise InputError(
                f"demos={origin} has the spaces {observation_space!s:.200} and {action_space!s:.200}, which "
                "are not supported. Record it again with the wrappers that env.wrappers lists."
            ) from None
        episodes = [
            (
                [encode_observation(observation) for observation in _transpose_columns(episode.observations)],
                [action_encoder.encode_action(action) for action in _transpose_columns(episode.actions)],
            )
            for episode in dataset.iterate_episodes()
        ]
    return Dataset.from_episodes(
        episodes,
        origin,
        state_count=int(observation_space.n) if isinstance(observation_space, spaces.Discrete) else 0,
        actions=action_encoder.actions,
        provenance=metadata.get(_PROVENANCE_KEY, {}),
        gymnasium_spaces=(observation_space, action_space),
        read_for_spaces=functools.partial(_read_directory, data_directory),
    )


def _align_space(space: Space, target: Space | None, is_action: bool) -> Space:
    """Return a dataset's `space` with the keys of `target` in that order, and without text such as a mission.

    An observation space drops the keys that `target` lacks, and takes the bounds of its integer boxes.
    """
    if isinstance(space, spaces.Dict):
        keys = [key for key, subspace in space.items() if not isinstance(subspace, spaces.Text)]
        targets: dict[str, Space | None] = dict.fromkeys(keys)
        if isinstance(target, spaces.Dict):
            targets = dict(target.spaces)
        if missing_keys := [key for key in targets if key not in space.spaces]:
            raise InputError(
                f"The dataset in demos= has the keys {list(space.keys())}, but the environment's space also "
                f"has {missing_keys}. Use demonstrations from an environment with the same spaces."
            )
        if is_action:
            targets |= {key: None for key in keys if key not in targets}
        return spaces.Dict([(key, _align_space(space[key], targets[key], is_action)) for key in targets])
    if isinstance(space, spaces.Tuple):
        if isinstance(target, spaces.Tuple) and len(target) == len(space):
            return spaces.Tuple([_align_space(*pair, is_action) for pair in zip(space, target, strict=True)])
        return spaces.Tuple([_align_space(subspace, None, is_action) for subspace in space])
    if not is_action and isinstance(space, spaces.Box) and isinstance(target, spaces.Box):
        are_integer = space.low.dtype.kind != "f" and target.low.dtype.kind != "f"
        if are_integer and space.shape == target.shape:  # the bounds of an integer box decide its encoding
            return target
    return space


def _build_observation_encoder(space: Space) -> Callable[[Any], Any]:
    """Return a function from an observation to its index in a `Discrete` space, or else to its features."""
    encoding = translate_observations(space)
    validate_observation = build_validator(space)
    if isinstance(space, spaces.Discrete):
        start = space.start
        return lambda observation: observation - start

    def encode_observation(observation: Any) -> np.ndarray:
        try:
            encoded = encoding.encode(validate_observation(observation))
            if encoding.table is None:
                return encoded
            if encoded < 0:
                raise InvalidValueError("is not within the bounds")
        except InvalidValueError as error:
            raise ValueError(f"the observation {format_value(observation)} {error}") from None
        return encoding.table[encoded]

    return encode_observation


class _ActionEncoder:
    """The inverse of the function that `translate_actions` returns."""

    def __init__(self, space: Space) -> None:
        actions, decode_action = translate_actions(space)
        self.actions = drop_action_names(actions)
        self._space = space
        self._indices = {self._flatten_action(decode_action(i)): i for i in range(len(actions.names))}

    def _flatten_action(self, action: Any) -> tuple[float, ...]:
        return tuple(np.asarray(spaces.flatten(self._space, action)).tolist())

    def encode_action(self, action: Any) -> int | tuple[float, ...]:
        """Return a discrete action's index, which is -1 outside the space, or a continuous one's control."""
        vector = self._flatten_action(action)
        return self._indices.get(vector, -1) if self._indices else vector


def _transpose_columns(columns: Any) -> Sequence[Any]:
    """Return one value per step. Minari stores a `Dict` or a `Tuple` space as one column per subspace."""
    if isinstance(columns, dict):
        rows = zip(*map(_transpose_columns, columns.values()), strict=True)
        return [dict(zip(columns, row, strict=True)) for row in rows]
    if isinstance(columns, tuple):
        return list(zip(*map(_transpose_columns, columns), strict=True))
    return columns


def write_dataset(
    episodes: Sequence[Transitions],
    task_spaces: Sequence[Spaces],
    directory: Path,
    description: str,
    provenance: Mapping[str, Any] | None = None,
) -> None:
    """Write `episodes` to `directory`. Observations are features, since state indices depend on the task."""
    import minari
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

    import_optional_module("h5py", "Exporting demonstrations")
    if (directory / "data").exists() or directory.is_file():
        raise InputError(f"{directory} already contains data. Choose another directory.")
    low = np.min([task.low for task in task_spaces], axis=0)
    high = np.max([task.high for task in task_spaces], axis=0)
    actions = task_spaces[0].actions
    buffers = []
    for episode in episodes:
        features = decode_pixels(np.vstack([episode.features, episode.next_features[-1]]))
        buffers.append(
            EpisodeBuffer(
                observations=features.reshape(-1, *low.shape),
                actions=episode.action if actions.discrete else episode.control,
                rewards=episode.reward,
                terminations=episode.terminated,
                truncations=episode.truncated,
            )
        )
    name = re.sub(r"[^\w-]", "_", directory.resolve().name)
    directory.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=directory.resolve(), prefix=".") as staging_directory:
        storage = MinariStorage.new(
            Path(staging_directory) / "data",
            spaces.Box(low, high, dtype=low.dtype.type),
            build_action_space(actions),
            jpeg_encoding=False,
        )
        storage.update_metadata(
            {
                "dataset_id": name if re.search(r"-v\d+$", name) else f"{name}-v0",
                "minari_version": minari.__version__,
                "description": description,
                _PROVENANCE_KEY: dict(provenance or {}),
            }
        )
        storage.update_episodes(buffers)
        storage.data_path.rename(directory / "data")
