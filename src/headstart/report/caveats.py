"""The labels and warnings without which a group's numbers would be misread."""

from collections.abc import Sequence

import numpy as np

from headstart.report.collection import ArmResults, EnvResults
from headstart.report.tables import format_number
from headstart.report.versions import describe_version

_MAX_INCOMPLETE_FRACTION = 0.1


def add_version_labels(groups: Sequence[EnvResults]) -> None:
    """Label each of `groups`, which are the versions of one condition, with how it differs from the rest."""
    if len(groups) > 1:
        for number, group in enumerate(groups, 1):
            differences = describe_version(group.version, [other.version for other in groups])
            group.labels.append(f"version {number}: {differences}")


def add_source_overlap_label(group: EnvResults) -> None:
    """Label `group` if it was evaluated on tasks that equal a source task."""
    overlap_counts: dict[int, int] = {}
    task_counts = {}
    for arm in group.arms:  # each arm can have other source tasks
        for seed, result in arm.seed_results.items():
            overlap_counts[seed] = max(overlap_counts.get(seed, 0), result.source_overlap_count)
            task_counts[seed] = len(result.task_indices)
    overlap_count = sum(overlap_counts.values())
    task_count = sum(task_counts.values())
    if overlap_count:
        quantifier = "" if overlap_count == task_count else f"{overlap_count} of {task_count} "
        group.labels.append(f"not held out: {quantifier}tasks same as source")


def _describe_incomplete_episodes(arm: ArmResults) -> str | None:
    if not arm.seed_results:
        return None
    task_count = np.isnan(arm.compute_values("mean_return")).sum()
    if task_count:
        return (
            f"On {task_count} of its tasks, a lifetime of {arm.name} completed no episode, so its metrics of "
            "return are unknown. Raise eval.steps, or lower env.max_steps."
        )
    fraction = np.mean([result.incomplete_fraction for result in arm.seed_results.values()])
    if fraction > _MAX_INCOMPLETE_FRACTION:
        return (
            f"{fraction:.0%} of the steps of {arm.name} are in episodes that eval.steps truncated. They "
            "count at the previous episode's return, so raise eval.steps."
        )
    return None


def build_warnings(group: EnvResults) -> list[str]:
    """Return the warnings about constant returns, early stopping, incomplete episodes and loaded priors."""
    results = [result for arm in group.arms for result in arm.seed_results.values()]
    warnings = []
    extreme_returns = {value for result in results for value in result.return_range}
    if extreme_returns == {0}:
        warnings.append("No arm earned any reward, so these results cannot rank the arms.")
    elif len(extreme_returns) == 1:
        constant_return = format_number(min(extreme_returns))
        warnings.append(f"Every episode returned {constant_return}, so these results cannot rank the arms.")
    if not all(result.completed_bins.all() for result in results):
        unit = group.budget_unit
        warnings.append(
            "eval.stop_after ended some lifetimes early. Metrics of return count each "
            f"{unit.removesuffix('s')} that did not run at the lifetime's last return; {unit}_to_threshold "
            "does not depend on them."
        )
    warnings += filter(None, map(_describe_incomplete_episodes, group.arms))
    warnings += [
        f"A lifetime of {arm.name} has no episode with a value for {metric}, so that metric is unknown."
        for metric in group.info_metrics
        for arm in group.arms
        if arm.seed_results and np.isnan(arm.compute_values(metric)).any()
    ]
    warnings += [
        f"All seeds of {arm.name} evaluate one loaded prior, so its ± and its intervals cover tasks and "
        "learning, but not the choice of prior."
        for arm in group.arms
        if arm.has_loaded_prior and len(arm.seed_results) > 1
    ]
    return warnings
