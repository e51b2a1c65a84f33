"""The sentence that opens a report: whether the arms do better than their baselines and their control."""

from collections import Counter
from dataclasses import dataclass
from typing import Literal

import numpy as np

from headstart.config.naming import CONTROL_NAME
from headstart.report.aggregates import Aggregates
from headstart.report.collection import ArmResults, EnvResults, ReportData
from headstart.report.controls import describe_selection, find_control
from headstart.report.tables import compare_arms, format_interval, format_metric_name, format_number
from headstart.results.metrics import LOWER_IS_BETTER

type Outcome = Literal["better", "worse", "equal", "inconclusive"]

_OUTCOMES: tuple[Outcome, ...] = ("better", "worse", "equal", "inconclusive")


@dataclass(frozen=True, eq=False)
class _PairedComparison:
    group: EnvResults
    arm: ArmResults
    other: ArmResults
    metric: str
    difference: float
    interval: tuple[float, float]

    @classmethod
    def from_arms(
        cls, group: EnvResults, arm: ArmResults, other: ArmResults | None, metric: str
    ) -> _PairedComparison | None:
        """Return the comparison, or None if the difference is unknown."""
        values = compare_arms(arm, other, metric)
        if other is None or np.isnan(values["difference"]):
            return None
        return cls(group, arm, other, metric, values["difference"], (values["ci_low"], values["ci_high"]))

    @property
    def seed_count(self) -> int:
        return len(self.arm.find_paired_seeds(self.other))

    @property
    def sign(self) -> int:
        """The factor that makes a better difference positive."""
        return -1 if self.metric in LOWER_IS_BETTER else 1

    @property
    def gain(self) -> float:
        return self.sign * self.difference

    @property
    def outcome(self) -> Outcome:
        """What the 95% interval shows. With one seed it omits the prior's variation, and shows nothing."""
        bounds = self.sign * np.array(self.interval)
        if self.seed_count < 2:
            return "inconclusive"
        if (bounds == 0).all():
            return "equal"
        if (bounds > 0).all():
            return "better"
        return "worse" if (bounds < 0).all() else "inconclusive"

    def compare_with_control(self) -> _PairedComparison | None:
        """Return the comparison of the same arm with the control, unless the control is `other` already."""
        control = find_control(self.group)
        return None if control is self.other else self.from_arms(self.group, self.arm, control, self.metric)

    def describe_outcome(self, complement: str) -> str:
        """Return a predicate such as `is better than COMPLEMENT (+2, 95% interval [1, 3], 5 seeds)`."""
        evidence = format_number(self.difference, "+")
        if self.seed_count < 2:
            relation = (
                f"did {'better' if self.gain > 0 else 'worse'} than" if self.gain else "did the same as"
            )
            return f"{relation} {complement} ({evidence})"
        relations = {"equal": "equal to", "inconclusive": "not shown to be better or worse than"}
        relation = relations.get(self.outcome, f"{self.outcome} than")
        evidence += f", 95% interval {format_interval(*self.interval)}, {self.seed_count} seeds"
        return f"is {relation} {complement} ({evidence})"


def build_answer(report_data: ReportData, aggregates: Aggregates) -> str:
    """Return one sentence on how the arms compare with their baselines, and with any source-free control."""
    metric_name = format_metric_name(report_data.metric)
    comparisons = [
        comparison
        for group in report_data.groups
        for arm in group.arms
        if (comparison := _PairedComparison.from_arms(group, arm, arm.baseline, report_data.metric))
    ]
    comparisons = [each for each in comparisons if each.arm.method != CONTROL_NAME] or comparisons
    if not comparisons:
        clauses = [f"No arm can be compared with a baseline on {metric_name}, so no gain is measured"]
    elif len({comparison.group for comparison in comparisons}) > 1:
        clauses = _describe_environments(comparisons, metric_name, aggregates)
    else:
        clauses = _describe_best_arm(comparisons, metric_name)
    return "; ".join(clauses + _list_limits(report_data, comparisons)) + "."


def _describe_best_arm(comparisons: list[_PairedComparison], metric_name: str) -> list[str]:
    best = max(comparisons, key=lambda comparison: (comparison.outcome == "better", comparison.gain))
    subject = _format_subject(best.arm.name, len(comparisons))
    clauses = [
        f"On {best.group.title}, {subject} {best.describe_outcome(f'{best.other.name} in {metric_name}')}"
    ]
    if best.arm.speedup and best.outcome in ("better", "worse"):
        clauses[0] += f", with a speed-up in steps of {best.arm.speedup}"
    if len(comparisons) > 1 and any(comparison.seed_count > 1 for comparison in comparisons):
        clauses.append(f"in all, {_format_outcome_counts(comparisons)}")
    if control_comparison := best.compare_with_control():
        control_name = f"the best source-free control, {describe_selection(control_comparison.other)}"
        clauses.append(f"{best.arm.name} {control_comparison.describe_outcome(control_name)}")
    return clauses


def _describe_environments(
    comparisons: list[_PairedComparison], metric_name: str, aggregates: Aggregates
) -> list[str]:
    compared_names = {comparison.arm.name for comparison in comparisons}
    iqms = {arm.name: float(arm.iqm.value) for arm in aggregates.arms}
    candidate_names = [name for name in iqms if name in compared_names]
    if not candidate_names:
        groups = {comparison.group for comparison in comparisons}
        has_versions = len({group.name for group in groups}) < len(groups)
        scope = f"{len(groups)} {'tables, some of different versions' if has_versions else 'environments'}"
        return [
            f"Across {scope}, the {len(comparisons)} comparisons with a baseline "
            f"in {metric_name} are {_format_outcome_counts(comparisons)}"
        ]
    best_name = max(candidate_names, key=iqms.__getitem__)
    own_comparisons = [comparison for comparison in comparisons if comparison.arm.name == best_name]
    baseline_names = {comparison.other.name for comparison in own_comparisons}
    baseline_name = baseline_names.pop() if len(baseline_names) == 1 else "its baseline"
    iqm_text = " against ".join(
        format_number(iqms[name]) for name in (best_name, baseline_name) if name in iqms
    )
    subject = _format_subject(best_name, len(candidate_names))
    predicate = _describe_outcomes(own_comparisons, baseline_name)
    clauses = [f"In {metric_name}, {subject} {predicate} (normalized IQM {iqm_text})"]
    if control_comparisons := list(filter(None, (each.compare_with_control() for each in own_comparisons))):
        clauses.append(f"it {_describe_outcomes(control_comparisons, 'the best source-free control')}")
    return clauses


def _format_subject(arm_name: str, arm_count: int) -> str:
    return f"{arm_name}, the best of {arm_count} arms," if arm_count > 1 else arm_name


def _describe_outcomes(comparisons: list[_PairedComparison], other_name: str) -> str:
    """Return a predicate that counts the outcomes of one arm's `comparisons`, one for each environment."""
    counts = Counter(comparison.outcome for comparison in comparisons)
    others = "".join(f", {outcome} on {counts[outcome]}" for outcome in _OUTCOMES[1:] if counts[outcome])
    return f"is better than {other_name} on {counts['better']} of {len(comparisons)} environments{others}"


def _format_outcome_counts(comparisons: list[_PairedComparison]) -> str:
    counts = Counter(comparison.outcome for comparison in comparisons)
    return ", ".join(f"{counts[outcome]} {outcome}" for outcome in _OUTCOMES if counts[outcome])


def _list_limits(report_data: ReportData, comparisons: list[_PairedComparison]) -> list[str]:
    """Return a clause for each reason to doubt the statement."""
    limits = []
    if any(comparison.seed_count < 2 for comparison in comparisons):
        limits.append("one seed is too few to conclude")
    if comparisons and "smoke" in report_data.budgets:
        limits.append("the smoke budget only shows that a setting runs")
    compared_arms = [arm for comparison in comparisons for arm in (comparison.arm, comparison.other)]
    if any(arm.count_censored_tasks(report_data.metric) for arm in compared_arms):
        limits.append("tasks that never reach the threshold count as the whole budget")
    listed_arms = [arm for group in report_data.groups for arm in group.arms]
    if any(arm.unfinished_count for arm in listed_arms + compared_arms):
        limits.append("unfinished runs are left out")
    return limits
