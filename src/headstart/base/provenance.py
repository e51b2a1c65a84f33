"""The provenance of a prior or a dataset: its source tasks, and the steps that were spent on them.

It is JSON data: `{"tasks": [task record, ...], "costs": {key: steps}}`. The keys deduplicate shared work.
"""

from typing import Any

type Provenance = dict[str, Any]


def merge_provenance(first: Provenance, second: Provenance) -> Provenance:
    """Return the union of two records. An empty record means that the origin is unknown."""
    if not (first and second):
        return first or second
    new_tasks = [task for task in second["tasks"] if task not in first["tasks"]]
    return {"tasks": first["tasks"] + new_tasks, "costs": first["costs"] | second["costs"]}


def count_source_steps(provenance: Provenance) -> int | None:
    """Return the primitive steps that were spent on the source tasks, or None if that is unknown."""
    return sum(provenance["costs"].values()) if provenance else None
