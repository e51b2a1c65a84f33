"""Separating runs whose code, libraries, input files or evaluated tasks differ."""

from collections.abc import Sequence

from headstart.base.hashing import hash_tree
from headstart.base.nested_dict import Tree

type Version = dict[str, str]
"""By label, a digest or a version number."""

_MAX_LABEL_COUNT = 2
_MAX_VALUE_LENGTH = 12


def build_version(summary: Tree, set_name: str) -> Version:
    """Return what the run's results on the held-out set `set_name` depend on, apart from its settings."""
    task_digests = [task["content"] for task in summary["tasks"] if task["set"] == set_name]
    return {
        **summary["dependencies"],
        **{f"package:{name}": version for name, version in summary["versions"].items()},
        "headstart code": summary["code"],
        "package list": hash_tree(sorted(summary["versions"])),
        f"tasks of seed {summary['seed']}": hash_tree(task_digests),
    }


def find_conflicts(version: Version, other: Version) -> list[str]:
    """Return the labels that both have with different values. Runs are pooled only if there are none."""
    return [label for label, value in version.items() if other.get(label, value) != value]


def describe_version(version: Version, others: Sequence[Version]) -> str:
    """Return the first labels in which `version` conflicts with `others`, with its values."""
    conflicts = {label for other in others for label in find_conflicts(version, other)}
    # Task digests usually differ as a consequence of another conflict, so they come last.
    labels = sorted(conflicts, key=lambda label: (label.startswith("tasks of seed"), label))
    parts = [f"{label}={version[label][:_MAX_VALUE_LENGTH]}" for label in labels[:_MAX_LABEL_COUNT]]
    omitted_count = len(labels) - len(parts)
    return ", ".join(parts) + (f", and {omitted_count} more" if omitted_count else "")
