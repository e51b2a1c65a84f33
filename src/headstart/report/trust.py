"""Detecting stored configs that would import code outside Headstart if they were run again."""

from collections.abc import Mapping

import headstart

UNTRUSTED_RUN_MESSAGE = (
    "A run's config references code outside Headstart, which a report does not run by default. "
    "For the figures and claims that rerun it, pass --trust to headstart-report."
)


def references_external_code(tree: object, dotted_key: str = "") -> bool:
    """Return whether `tree` names a class, a network's module, a wrapper, or an id that imports a module."""
    path = dotted_key.split(".")
    if path[-1] == "_target_" and tree in [f"headstart.{name}" for name in headstart.__all__]:
        return False
    if tree and (path[-1] in ("_target_", "module") or "wrappers" in path):
        return True
    if isinstance(tree, Mapping):
        return any(references_external_code(value, f"{dotted_key}.{key}") for key, value in tree.items())
    if isinstance(tree, list):
        return any(references_external_code(item, dotted_key) for item in tree)
    return ("id" in path or "learner" in path) and ":" in str(tree)
