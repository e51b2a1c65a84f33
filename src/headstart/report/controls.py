"""The gain from experience: the comparison of each arm with the best source-free control."""

import math
from collections import Counter

import numpy as np

from headstart.config.naming import CONTROL_NAME
from headstart.report.collection import ArmResults, EnvResults
from headstart.report.tables import TableRows, format_interval, format_metric_name, format_number
from headstart.results import statistics


def find_control(group: EnvResults) -> ArmResults | None:
    """Return the arm of `control=true`. Of several, return the one with the highest mean return."""
    controls = [arm for arm in group.all_arms if arm.method == CONTROL_NAME and arm.seed_results]
    return max(controls, key=lambda arm: arm.compute_values("mean_return").mean(), default=None)


def format_regret_ratio(arm: ArmResults, other: ArmResults | None) -> str:
    """Return the regret of `arm` as a fraction of that of `other`, with its 95% interval."""
    seeds = arm.find_paired_seeds(other)
    if other is None or not seeds:
        return "n/a"
    regrets, other_regrets = (each.stack_metrics(seeds)["regret"] for each in (arm, other))
    if np.isnan(regrets).any() or not other_regrets.mean() > 0:
        return "n/a"
    ratios = statistics.linearize_ratio(regrets / other_regrets.mean(), other_regrets)
    interval = statistics.compute_confidence_interval(ratios, arm.has_shared_tasks)
    return f"{format_number(ratios.mean())} {format_interval(*interval)}"


def format_break_even(arm: ArmResults, other: ArmResults | None, group: EnvResults) -> str:
    """Return the number of new tasks after which the return gained over `other` equals the source steps."""
    gains = arm.compute_differences(other, "total_reward")
    # Under a step budget, total_reward is an area, which is not comparable with a number of steps.
    if gains is None or group.budget_unit == "steps":
        return "n/a"
    if gains.mean() <= 0:
        return "never"
    if math.isnan(arm.source_steps):
        return "n/a"
    task_count = math.ceil(arm.source_steps / gains.mean())
    return f"{task_count:,} task{'s' * (task_count > 1)}" if task_count else "at once"


def _format_difference(arm: ArmResults, other: ArmResults | None, metric: str) -> str:
    differences = arm.linearize_differences(other, metric)
    if differences is None:
        return "n/a"
    interval = statistics.compute_confidence_interval(differences, arm.has_shared_tasks)
    return f"{format_number(differences.mean(), '+')} {format_interval(*interval)}"


def _list_compared_arms(group: EnvResults, control: ArmResults) -> list[ArmResults]:
    return [
        arm
        for arm in group.arms
        if arm.method != CONTROL_NAME and not arm.is_baseline and arm.find_paired_seeds(control)
    ]


def describe_selection(control: ArmResults) -> str:
    """Return the learner and the method that the control selected, with counts if seeds differ."""
    picks = (result.arm_summary["tuning"]["picked"] for result in control.seed_results.values())
    counts = Counter(f"{picked['learner.name']} with {picked['method.name']}" for picked in picks)
    if len(counts) == 1:
        return next(iter(counts))
    return ", ".join(f"{label} in {count} of {counts.total()} seeds" for label, count in counts.most_common())


def build_control_table(group: EnvResults, metric: str) -> tuple[str, TableRows]:
    """Return the caption and the table of differences from the control and the baseline, or no rows."""
    control = find_control(group)
    if control is None:
        return "", []
    rows = [
        [
            arm.name,
            _format_difference(arm, control, metric),
            _format_difference(arm, arm.baseline, metric),
            format_regret_ratio(arm, control),
            format_break_even(arm, control, group),
        ]
        for arm in _list_compared_arms(group, control)
    ]
    caption = (
        f"{group.title}: differences in {format_metric_name(metric)} from the best source-free control "
        f"({describe_selection(control)}) and from the plain learner, with 95% intervals."
    )
    header = ["arm", "minus control", "minus plain learner", "share of control's regret", "break-even"]
    return caption, [header, *rows] if rows else []
