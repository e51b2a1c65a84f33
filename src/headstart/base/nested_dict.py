"""Nested dictionaries of settings, and their dotted keys."""

from collections.abc import Iterable, Mapping
from typing import Any

Tree = dict[str, Any]


def flatten(tree: Mapping[str, Any], prefix: str = "") -> Tree:
    """Return the leaves of `tree` by dotted key, with `prefix` before each key."""
    flat_tree: Tree = {}
    for key, value in tree.items():
        if isinstance(value, Mapping):
            flat_tree |= flatten(value, f"{prefix}{key}.")
        else:
            flat_tree[f"{prefix}{key}"] = value
    return flat_tree


def unflatten(flat_tree: Mapping[str, Any]) -> Tree:
    """Return the nested dictionary that the dotted keys of `flat_tree` describe."""
    tree: Tree = {}
    for dotted_key, value in flat_tree.items():
        for key in reversed(dotted_key.split(".")):
            value = {key: value}
        tree = merge(tree, value)
    return tree


def merge(*trees: Mapping[str, Any]) -> Tree:
    """Merge `trees` recursively. Later values override earlier ones, and an empty mapping clears its key."""
    merged: Tree = {}
    for tree in trees:
        for key, value in tree.items():
            if isinstance(value, Mapping):
                previous = merged.get(key)
                value = merge(previous if value and isinstance(previous, Mapping) else {}, value)
            merged[key] = value
    return merged


def subtract_tree(tree: Mapping[str, Any], base: Mapping[str, Any]) -> Tree:
    """Return the entries of `tree` that are missing from `base` or have another value there."""
    difference: Tree = {}
    for key, value in tree.items():
        if value and isinstance(value, Mapping) and isinstance(base.get(key), Mapping):
            if nested_difference := subtract_tree(value, base[key]):
                difference[key] = nested_difference
        elif key not in base or base[key] != value:
            difference[key] = value
    return difference


def has_prefix(key: str, prefix: str) -> bool:
    """Return whether the dotted `key` equals `prefix` or is nested under it."""
    return f"{key}.".startswith(f"{prefix}.")


def find_differing_keys(flat_trees: Iterable[Mapping[str, Any]]) -> list[str]:
    """Return the keys whose values are not equal in all of `flat_trees`."""
    trees = list(flat_trees)
    keys = dict.fromkeys(key for tree in trees for key in tree)
    return [key for key in keys if any(tree.get(key) != trees[0].get(key) for tree in trees)]


def format_override(key: str, value: object) -> str:
    """Return `key=value` in the syntax of a command-line override."""
    return f"{key}={_format_value(value)}"


def _format_value(value: object) -> str:
    match value:
        case None:
            return "null"
        case bool():
            return str(value).lower()
        case float():
            return repr(value).removesuffix(".0")
        case list() | tuple():
            return "[" + ",".join(map(_format_value, value)) + "]"
        case Mapping():
            return "{" + ",".join(f"{key}:{_format_value(item)}" for key, item in value.items()) + "}"
        case _:
            return str(value)
