"""A row of statistics for each environment and arm, and the tables that are built from those rows."""

import typing
import weakref
from collections.abc import Iterable

import numpy as np

from headstart.base.nested_dict import Tree, format_override
from headstart.report.collection import ArmResults, EnvResults, ReportData
from headstart.results import statistics
from headstart.results.curves import INFO_PREFIX
from headstart.results.info_metrics import SUCCESS_RATE
from headstart.results.metrics import GREEDY_PREFIX, LOWER_IS_BETTER, THRESHOLD_METRICS, Metric

type TableRows = list[list[str]]
"""The cells of a table. The first row is the header."""
type CaptionedTable = tuple[str, TableRows]

MAX_PLOTTED_ARMS = 10
METRICS = tuple(name for name in typing.get_args(Metric) if name != SUCCESS_RATE)  # those that need no info

_row_cache: weakref.WeakKeyDictionary[ArmResults, Tree] = weakref.WeakKeyDictionary()


def format_metric_name(metric: str) -> str:
    name, separator, info_key = metric.partition(INFO_PREFIX)
    return name.replace("_", " ") + separator + info_key


def _count_decimals(value: float) -> int:
    if value == 0 or abs(value) >= 1000:
        return 0
    if abs(value) >= 10:
        return 1
    return 2 if abs(value) >= 0.1 else 4


def format_number(value: float, sign: str = "") -> str:
    """Format `value` with fewer decimals the larger it is. `sign` is the format spec's sign option."""
    return "n/a" if np.isnan(value) else f"{value:{sign}z,.{_count_decimals(value)}f}"


def format_interval(low: float, high: float) -> str:
    return f"[{format_number(low)}, {format_number(high)}]"


def format_estimate(mean: float, error: float) -> str:
    """Return `mean ± error`, or only the mean if `error` is NaN."""
    return format_number(mean) + ("" if np.isnan(error) else f" ± {format_number(error)}")


def format_prior_count(arm: ArmResults) -> str:
    """Return the suffix that marks a number for which several seeds used the same prior."""
    return " (one prior)" if arm.has_loaded_prior and len(arm.seed_results) > 1 else ""


def _format_unfinished_marker(arm: ArmResults) -> str:
    return " *" if arm.unfinished_count else ""


def describe_standard_error(arms: Iterable[ArmResults]) -> str:
    """Return a phrase that names the units over which the standard errors of `arms` are computed."""
    has_multiple_seeds = {len(arm.seed_results) > 1 for arm in arms if arm.seed_results}
    if len(has_multiple_seeds) > 1:
        return "standard error over seeds, or over tasks for an arm with one seed"
    return f"standard error over {'seeds' if True in has_multiple_seeds else 'tasks'}"


def build_legend(groups: Iterable[EnvResults]) -> str:
    standard_error = describe_standard_error(arm for group in groups for arm in group.arms)
    return f"± is the {standard_error}. The 95% interval is that of the paired difference."


def compare_arms(arm: ArmResults, other: ArmResults | None, metric: str) -> dict[str, float]:
    """Return the statistics of `metric` of `arm` minus that of `other`, by column name, or else NaNs."""
    differences = arm.compute_differences(other, metric)
    linearized = arm.linearize_differences(other, metric)
    if differences is None or linearized is None:
        return dict.fromkeys(("difference", "ci_low", "ci_high", "probability_of_improvement"), np.nan)
    gains = -differences if metric in LOWER_IS_BETTER else differences
    low, high = statistics.compute_confidence_interval(linearized, arm.has_shared_tasks)
    return {
        "difference": float(differences.mean()),
        "ci_low": low,
        "ci_high": high,
        "probability_of_improvement": statistics.compute_probability_of_improvement(gains),
    }


def _describe_speedup(arm: ArmResults) -> Tree:
    speedup = arm.speedup
    return {
        "speedup": speedup.ratio if speedup else np.nan,
        "speedup_low": speedup.low if speedup else np.nan,
        "speedup_high": speedup.high if speedup else np.nan,
        "speedup_bound": speedup.bound if speedup else "",
    }


def compute_row(group: EnvResults, arm: ArmResults, metric: str) -> Tree:
    """Return the row of table.csv for `arm`, by column name. An unknown number is NaN."""
    if arm in _row_cache and _row_cache[arm]["metric"] == metric:
        return _row_cache[arm]
    values = arm.compute_values(metric)
    results = arm.seed_results.values()
    _row_cache[arm] = {
        "env": group.title,
        "arm": arm.name,
        "method": arm.method,
        "seeds": len(results),
        "tasks": sum(len(result.task_indices) for result in results),
        "unfinished": arm.unfinished_count,
        "metric": metric,
        "mean": float(values.mean()),
        "standard_error": statistics.compute_standard_error(arm.linearize_values(metric)),
        "iqm": np.nan if np.isnan(values).any() else statistics.compute_interquartile_mean(values),
        "baseline": arm.baseline.name if arm.baseline else "",
        **compare_arms(arm, arm.baseline, metric),
        **{name: float(arm.compute_values(name).mean()) for name in METRICS if name != "steps_to_threshold"},
        "never_reached": float(arm.compute_values("never_reached").sum()),
        "source_steps": arm.source_steps,
        "standard_error_over": "seeds" if len(results) > 1 else "tasks",
        "loaded_prior": arm.has_loaded_prior,
        "warnings": " ".join(group.warnings),
        "budget_unit": group.budget_unit,
        "steps_to_threshold": float(arm.compute_values("steps_to_threshold").mean()),
        **{name: float(arm.compute_values(name).mean()) for name in (SUCCESS_RATE, *group.info_metrics)},
        **_describe_speedup(arm),
        **{name: float(arm.compute_values(name).mean()) for name in group.optional_metrics},
    }
    if "greedy_steps_to_threshold" in _row_cache[arm]:
        _row_cache[arm]["greedy_never_reached"] = float(arm.compute_values("greedy_never_reached").sum())
    return _row_cache[arm]


def compute_rows(report_data: ReportData) -> list[Tree]:
    """Return the rows of table.csv."""
    return [compute_row(group, arm, report_data.metric) for group in report_data.groups for arm in group.arms]


def _format_comparison(row: Tree) -> list[str]:
    if np.isnan(row["difference"]):
        return [""] * 4
    return [
        row["baseline"],
        format_number(row["difference"], "+"),
        format_interval(row["ci_low"], row["ci_high"]),
        f"{row['probability_of_improvement']:.2f}",
    ]


def _format_label(arm: ArmResults) -> str:
    return arm.name + _format_unfinished_marker(arm)


def _mark_censoring(text: str, arm: ArmResults, metric: str) -> str:
    """Return `text`, a value of `metric`, as a lower bound if some tasks never reached the threshold."""
    censored_count = arm.count_censored_tasks(metric)
    if not censored_count or text == "n/a":
        return text
    return f"≥ {text} ({censored_count} of {arm.compute_values(metric).size} never)"


def _format_metric_estimate(arm: ArmResults, metric: str) -> str:
    error = statistics.compute_standard_error(arm.linearize_values(metric))
    mean = arm.compute_values(metric).mean()
    decimal_count = _count_decimals(mean)
    is_error_visible = mean != 0 and round(error, decimal_count) > 0  # with the decimals of the mean
    text = (
        f"{format_number(mean)} ± {error:,.{decimal_count}f}"
        if is_error_visible
        else format_estimate(mean, error)
    )
    return _mark_censoring(text, arm, metric)


def _format_iqm(arm: ArmResults, row: Tree) -> str:
    is_lower_bound = arm.count_censored_tasks(row["metric"]) > row["tasks"] // 4 and not np.isnan(row["iqm"])
    return ("≥ " if is_lower_bound else "") + format_number(row["iqm"])


def build_comparison_tables(group: EnvResults, metric: str) -> tuple[TableRows, TableRows]:
    """Return the table that compares the arms on `metric`, and the table of the other metrics' means."""
    other_metrics = [name for name in METRICS if name not in (metric, *THRESHOLD_METRICS.values())]
    paired_columns = ["against", "difference", "95% interval", "P(better)"]
    comparison = [["arm", "seeds", format_metric_name(metric), "IQM", *paired_columns]]
    means = [["arm", *map(format_metric_name, other_metrics)]]
    for arm in group.arms:
        row = compute_row(group, arm, metric)
        seed_count = f"{row['seeds']}{format_prior_count(arm)}"
        estimates = [_format_metric_estimate(arm, metric), _format_iqm(arm, row)]
        comparison.append([_format_label(arm), seed_count, *estimates, *_format_comparison(row)])
        means.append([_format_label(arm), *(format_number(row[name]) for name in other_metrics)])
    return comparison, _drop_unknown_columns(means)


def _drop_unknown_columns(rows: TableRows) -> TableRows:
    """Return `rows` without the columns after the first in which no row has a value."""
    labels, *columns = zip(*rows, strict=True)
    known_columns = [column for column in columns if set(column[1:]) - {"", "n/a"}]
    return [list(cells) for cells in zip(labels, *known_columns, strict=True)]


def build_speed_table(group: EnvResults) -> TableRows:
    """Return each arm's time to the threshold, its speed-up over its baseline, and the cost of its prior."""
    metric = THRESHOLD_METRICS[group.budget_unit]
    rows = [["arm", format_metric_name(metric), "speed-up", "source steps"]]
    for arm in group.arms:
        time = _mark_censoring(format_number(arm.compute_values(metric).mean()), arm, metric)
        speedup = "" if arm.baseline is arm else str(arm.speedup or "n/a")
        rows.append([_format_label(arm), time, speedup, format_number(arm.source_steps)])
    return _drop_unknown_columns(rows)


def _build_estimate_table(group: EnvResults, metrics: list[str], omitted_prefix: str = "") -> TableRows:
    header = ["arm", *(format_metric_name(metric.removeprefix(omitted_prefix)) for metric in metrics)]
    rows = [
        [_format_label(arm), *(_format_metric_estimate(arm, name) for name in metrics)] for arm in group.arms
    ]
    return [header, *rows] if metrics else []


def build_info_table(group: EnvResults) -> TableRows:
    """Return each arm's mean and standard error of every info metric, or no rows if there is none."""
    final_metrics = [name for name in group.optional_metrics if not name.startswith(GREEDY_PREFIX)]
    return _build_estimate_table(group, group.info_metrics + final_metrics)


def build_greedy_table(group: EnvResults) -> TableRows:
    """Return each arm's mean and standard error of every greedy metric, or no rows if there is none."""
    metrics = [name for name in group.optional_metrics if name.startswith(GREEDY_PREFIX)]
    return _build_estimate_table(group, metrics, GREEDY_PREFIX)


def build_overview_table(report_data: ReportData) -> CaptionedTable:
    """Return the table with a row for each environment and a column for each arm."""
    arms = [arm for group in report_data.groups for arm in group.arms]
    arm_names = list(dict.fromkeys(arm.name for arm in arms))
    rows = [["environment", *arm_names]]
    for group in report_data.groups:
        cells = {}
        for arm in group.arms:
            estimate = _format_metric_estimate(arm, report_data.metric)
            cells[arm.name] = estimate + format_prior_count(arm) + _format_unfinished_marker(arm)
        rows.append([group.title, *(cells.get(name, "") for name in arm_names)])
    metric_name = format_metric_name(report_data.metric)
    caption = f"{metric_name[0].upper()}{metric_name[1:]}. ± is the {describe_standard_error(arms)}."
    if any(arm.unfinished_count for arm in arms):
        caption += " * has unfinished runs."
    return caption, rows


def build_tuning_table(group: EnvResults) -> TableRows:
    """Return the settings that `tune=true` selected for each arm and seed, or no rows without tuning."""
    rows = []
    for arm in group.arms:
        for seed, result in sorted(arm.seed_results.items()):
            if tuning := result.arm_summary["tuning"]:
                overrides = " ".join(format_override(*item) for item in tuning["picked"].items())
                selection = overrides or "the starting settings"
                trial_count = len(tuning["trials"])
                rows.append(
                    [arm.name, str(seed), selection, str(trial_count), format_number(tuning["steps"])]
                )
    return [["arm", "seed", "picked", "trials", "validation steps"], *rows] if rows else []
