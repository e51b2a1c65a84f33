"""A prior's files, `prior.json` and `arrays.safetensors`, and the migration of their earlier formats.

Format 1 has the keys `skills`, `explorer` and `parameters`. Format 2 has `components`, by role.
A migration changes only the tree in memory, never the files.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors.numpy

from headstart.base.errors import InputError
from headstart.base.hashing import hash_tree
from headstart.base.nested_dict import Tree
from headstart.base.renamed_keys import RENAMED_KEYS
from headstart.base.serialization import join_arrays, split_arrays, write_atomically, write_json

FORMAT = 2
JSON_FILENAME = "prior.json"
ARRAYS_FILENAME = "arrays.safetensors"

_SCHEDULE_RENAMES = {"first_epsilon": "initial_epsilon", "least_epsilon": "min_epsilon"}
_OPTION_RENAMES = {"rise": "termination_increment"}
_NETWORK_OPTION_RENAMES = _OPTION_RENAMES | {"least_stop": "min_termination_probability"}
FORMAT_1_FIELD_RENAMES: dict[str, dict[str, str]] = {
    "advice": _SCHEDULE_RENAMES
    | {
        "sees_state": "observe_state",
        "sees_motion": "state_delta_window",
        "sees_episode": "observe_episode_index",
        "hidden": "net_arch",
        "activation": "activation_fn",
        "skills": "skill_count",
        "defers": "can_defer",
        "log_spreads": "log_std",
    },
    "image_options": _NETWORK_OPTION_RENAMES | {"frames": "frame_count", "hidden": "net_arch"},
    "network_options": _NETWORK_OPTION_RENAMES | {"count": "option_count", "sizes": "layer_sizes"},
    "persistent": {"longest": "max_repeat_count"},
    "scheduled": _SCHEDULE_RENAMES,
    "table_options": _OPTION_RENAMES | {"stops": "termination_probabilities"},
}
"""For each kind of component: a field's name in format 1 -> its current name."""

_MAX_JSON_BYTES = 64 * 2**20


def write_prior_tree(tree: Mapping[str, Any], directory: Path) -> None:
    """Write the arrays of `tree` and its other values to their two files in `directory`."""
    json_tree, arrays = split_arrays(tree)
    write_atomically(directory / ARRAYS_FILENAME, safetensors.numpy.save(arrays))
    write_json(directory / JSON_FILENAME, json_tree)


def read_prior_tree(directory: Path) -> Tree:
    """Return the tree that is stored in `directory`, in the format in which it was written."""
    json_path = directory / JSON_FILENAME
    if json_path.stat().st_size > _MAX_JSON_BYTES:
        raise InputError(f"{JSON_FILENAME} is over the limit of {_MAX_JSON_BYTES >> 20} MiB")
    text = json_path.read_text(encoding="utf-8-sig")
    return join_arrays(text, safetensors.numpy.load_file(directory / ARRAYS_FILENAME))


def migrate_prior_tree(tree: Mapping[str, Any]) -> Mapping[str, Any]:
    """Verify the checksum of a stored prior, and return its tree with the current keys and field names."""
    if tree["format"] == 1:
        return _migrate_format_1(tree)
    if tree["format"] != FORMAT:
        raise InputError(f"it has format {tree['format']}, and this version of Headstart reads 1 to {FORMAT}")
    _verify_checksum(tree["components"], tree["checksum"])
    return tree


def to_format_1_fields(component_tree: Tree) -> Tree:
    """Return `component_tree` with the field names of format 1."""
    renames = FORMAT_1_FIELD_RENAMES.get(component_tree["kind"], {})
    return _rename_keys(component_tree, {new_name: old_name for old_name, new_name in renames.items()})


def _verify_checksum(content: object, expected_checksum: str) -> None:
    if hash_tree(content) != expected_checksum:
        raise InputError("its content does not match its checksum")


def _migrate_format_1(tree: Mapping[str, Any]) -> Tree:
    # The checksum covers the field names, so it is verified before any is renamed.
    _verify_checksum({key: tree[key] for key in ("skills", "explorer", "parameters")}, tree["checksum"])
    components = {
        role: _rename_keys(tree[role], FORMAT_1_FIELD_RENAMES.get(tree[role]["kind"], {}))
        for role in ("skills", "explorer")
        if tree[role] is not None
    }
    if tree["parameters"]:
        components["parameters"] = {"kind": "parameters", "arrays": tree["parameters"]}
    details = dict(tree["details"])
    settings = details.get("learner")  # of the learner that continues to adapt option-critic's options
    if isinstance(settings, Mapping) and settings.get("name") == "option_critic":
        details["learner"] = _rename_keys(settings, RENAMED_KEYS["learner"]["option_critic"])
    return {
        "method": tree["method"],
        "actions": tree["actions"],
        "components": components,
        "details": details,
    }


def _rename_keys(tree: Mapping[str, Any], renames: Mapping[str, str]) -> Tree:
    return {renames.get(key, key): value for key, value in tree.items()}
