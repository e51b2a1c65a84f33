"""The figures that every report has, learning curves and per-task gains."""

import math
import textwrap
from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, MaxNLocator

from headstart.report import tables
from headstart.report.collection import ArmResults, EnvResults
from headstart.report.styles import CurveStyle, StyledFigure, assign_styles
from headstart.results.metrics import LOWER_IS_BETTER

MAX_TITLE_LENGTH = 80

_MAX_LEGEND_LINE_LENGTH = 72
_LEGEND_LINE_HEIGHT = 0.19  # inches
_PANEL_COLUMN_COUNT = 4
_MAX_PANEL_COUNT = 48


def create_figure(width: float = 6.4, height: float = 3.8) -> Figure:
    """Return an empty figure. `width` and `height` are in inches."""
    return StyledFigure((width, height), layout="constrained")


def select_plotted_arms(group: EnvResults) -> dict[ArmResults, CurveStyle]:
    """Return the arms that figures include, with their styles.

    Beyond `MAX_PLOTTED_ARMS`, these are the first arm and those with the highest mean return.
    """
    arms = [arm for arm in group.arms if arm.seed_results]
    if len(arms) > tables.MAX_PLOTTED_ARMS:
        ranked_arms = sorted(arms[1:], key=lambda arm: -arm.compute_values("mean_return").mean())
        best_arms = ranked_arms[: tables.MAX_PLOTTED_ARMS - 1]
        arms = [arms[0], *(arm for arm in arms if arm in best_arms)]
    return assign_styles(arms, group.report_arms)


def format_label(name: str, max_length: int = 48) -> str:
    """Truncate `name` to `max_length`. A leading underscore is padded, since a legend would hide it."""
    padding = " " if name.startswith("_") else ""
    return padding + (name if len(name) <= max_length else f"{name[: max_length - 3]}...")


def format_legend_label(name: str) -> str:
    """Wrap `name`, so that arms whose names differ only at the end stay distinct."""
    lines = textwrap.fill(name, _MAX_LEGEND_LINE_LENGTH, max_lines=4, break_on_hyphens=False)
    return format_label(lines, len(lines))


def add_legend(figure: Figure, title: str | None = None) -> None:
    """Add the legend of the first axes below `figure`, which grows so that the legend covers no curve."""
    handles, labels = figure.axes[0].get_legend_handles_labels()
    max_length = max(len(line) for label in labels for line in label.split("\n"))
    column_count = min(4, max(1, 88 // (10 + max_length)))
    line_count = math.ceil(sum(label.count("\n") + 1 for label in labels) / column_count)
    figure.set_figheight(figure.get_figheight() + _LEGEND_LINE_HEIGHT * (line_count - 1))
    figure.legend(handles, labels, loc="outside lower center", ncols=column_count, title=title)


def add_arm_legend(figure: Figure, group: EnvResults) -> None:
    """Add a legend that also says if `select_plotted_arms` left out some arms of `group`."""
    arm_count = sum(bool(arm.seed_results) for arm in group.arms)
    title = (
        f"Of {arm_count} arms, the first and the {tables.MAX_PLOTTED_ARMS - 1} with the highest mean return"
    )
    add_legend(figure, title if arm_count > tables.MAX_PLOTTED_ARMS else None)


def format_title(group: EnvResults) -> str:
    """Return a figure title with the group's name, which may be truncated, and all of its labels."""
    lines = [line for label in group.labels for line in textwrap.wrap(f"({label})", MAX_TITLE_LENGTH)]
    return "\n".join([format_label(group.name, MAX_TITLE_LENGTH), *lines])


def format_x_axis(axes: Axes, unit: str, tick_count: int = 8) -> None:
    """Label an x axis whose `unit` is episodes or steps."""
    axes.set_xlabel("primitive steps" if unit == "steps" else "episode")
    axes.xaxis.set(major_locator=MaxNLocator(tick_count, integer=True, steps=[1, 2, 5, 10]))
    if unit == "steps":
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def compute_curves_by_position(arm: ArmResults) -> tuple[np.ndarray, np.ma.MaskedArray]:
    """Return positions in the budget's unit, and returns [seed, task, point], masked after a lifetime."""
    results = arm.seed_results.values()
    returns = np.array([result.returns for result in results])
    completed_bins = np.array([result.completed_bins for result in results])
    return arm.first_result.positions, np.ma.masked_where(~completed_bins, returns)


def compute_curves_by_step(arm: ArmResults) -> tuple[np.ndarray, np.ma.MaskedArray]:
    """Resample an episode budget's curves at step counts, up to the last that half the lifetimes reached."""
    results = arm.seed_results.values()
    lifetime_steps = np.array([result.lifetime_steps for result in results])
    uniform_steps = np.linspace(0, np.quantile(lifetime_steps, 0.5, method="higher"), 201)[1:]
    steps = np.union1d(uniform_steps, [lifetime_steps.min()])
    returns = [
        [np.interp(steps, *curve) for curve in zip(result.steps, result.returns, strict=True)]
        for result in results
    ]
    return steps, np.ma.masked_where(steps > lifetime_steps[..., None], returns)


def plot_line(axes: Axes, x: np.ndarray, y: np.ndarray, name: str, style: CurveStyle, **options: Any) -> None:
    """Plot a curve with a legend entry. `options` are further arguments of `Axes.plot`."""
    axes.plot(x, y, label=format_legend_label(name), **style.build_line_options(len(x)) | options)


def plot_mean_with_stderr(
    axes: Axes, x: np.ndarray, curves: np.ndarray, name: str, style: CurveStyle
) -> None:
    """Plot the mean and the standard error of the independent `curves` [curve, point]."""
    mean = curves.mean(axis=0)
    plot_line(axes, x, mean, name, style)
    if len(curves) > 1:
        error = curves.std(axis=0, ddof=1) / np.sqrt(len(curves))
        axes.fill_between(x, mean - error, mean + error, color=style.color, alpha=0.15, linewidth=0)


def _plot_arm(
    axes: Axes, x: np.ndarray, returns: np.ma.MaskedArray, arm: ArmResults, style: CurveStyle
) -> None:
    """Plot a line in `style` while all lifetimes run, and a dotted one while at least half of them do."""
    running_fraction = 1 - np.ma.getmaskarray(returns).mean(axis=(0, 1))
    full_count = int(np.sum(running_fraction == 1))
    point_count = int(np.sum(running_fraction >= 0.5))
    curves = returns.data.mean(axis=1) if len(returns) > 1 else returns.data[0]
    plot_mean_with_stderr(
        axes, x[:full_count], curves[:, :full_count], arm.name + tables.format_prior_count(arm), style
    )
    if point_count > full_count:
        dotted = slice(max(full_count - 1, 0), point_count)
        axes.plot(x[dotted], returns.mean(axis=(0, 1))[dotted], ":", color=style.color, linewidth=1.1)


def _format_y_label(metric: str, arms: Iterable[ArmResults]) -> str:
    legend = textwrap.fill(f"(mean ± {tables.describe_standard_error(arms)})", 48)
    return f"{tables.format_metric_name(metric)}\n{legend}"


def _explain_dotted_lines(axes: Axes) -> None:
    if any(line.get_linestyle() == ":" for line in axes.lines):
        axes.set_xlabel(f"{axes.get_xlabel()} (dotted: mean of the lifetimes still running)")


def plot_learning_curves(group: EnvResults, by_step: bool = False) -> Figure:
    """Plot each arm's return over the budget's unit or, with `by_step`, over primitive steps."""
    arm_styles = select_plotted_arms(group)
    figure = create_figure()
    y_label = _format_y_label("return", arm_styles)
    axes = figure.add_subplot(ylabel=y_label, title=format_title(group))
    is_resampled = by_step and group.budget_unit == "episodes"
    compute_curves = compute_curves_by_step if is_resampled else compute_curves_by_position
    for arm, style in arm_styles.items():
        _plot_arm(axes, *compute_curves(arm), arm, style)
    format_x_axis(axes, "steps" if by_step else group.budget_unit)
    _explain_dotted_lines(axes)
    add_arm_legend(figure, group)
    return figure


def plot_arm_panels(group: EnvResults) -> Figure | None:
    """Plot each arm's return in its own panel, with its baseline's. Return None if all arms fit in one."""
    arms = [arm for arm in group.arms if arm.seed_results]
    if len(arms) <= tables.MAX_PLOTTED_ARMS:
        return None
    arms = arms[:_MAX_PANEL_COUNT]
    row_count = math.ceil(len(arms) / _PANEL_COLUMN_COUNT)
    figure = create_figure(9, 0.6 + 1.7 * row_count)
    panels = figure.subplots(row_count, _PANEL_COLUMN_COUNT, sharex=True, sharey=True).ravel()
    for axes, arm in zip(panels, arms, strict=False):
        pair = [each for each in arms if each in (arm.baseline, arm)]
        for each, style in assign_styles(pair).items():
            _plot_arm(axes, *compute_curves_by_position(each), each, style)
        axes.set_title(textwrap.fill(arm.name, 30, max_lines=3), size=8)
        format_x_axis(axes, group.budget_unit, tick_count=3)
        axes.label_outer()
    for axes in panels[len(arms) :]:
        axes.set_axis_off()
    figure.suptitle(format_title(group), size=10)
    figure.supylabel(f"return (mean ± {tables.describe_standard_error(arms)})", size=9)
    return figure


def plot_info_curves(group: EnvResults, metric: str) -> Figure | None:
    """Plot the info `metric` over the budget's unit. Return None if it is unknown for every arm."""
    arm_styles = {
        arm: style
        for arm, style in select_plotted_arms(group).items()
        if not np.isnan(arm.compute_values(metric)).any()
    }
    if not arm_styles:
        return None
    figure = create_figure()
    y_label = _format_y_label(metric, arm_styles)
    axes = figure.add_subplot(ylabel=y_label, title=format_title(group))
    for arm, style in arm_styles.items():
        positions, returns = compute_curves_by_position(arm)
        values = np.ma.array([result.info[metric] for result in arm.seed_results.values()], mask=returns.mask)
        _plot_arm(axes, positions, values, arm, style)
    format_x_axis(axes, group.budget_unit)
    _explain_dotted_lines(axes)
    add_arm_legend(figure, group)
    return figure


def plot_greedy_curves(group: EnvResults, name: str) -> Figure | None:
    """Plot the greedy evaluations' curve `name`. Return None if it is unknown for every arm."""
    arm_styles = {
        arm: style
        for arm, style in select_plotted_arms(group).items()
        if all(name in result.greedy_curves for result in arm.seed_results.values())
    }
    if not arm_styles:
        return None
    figure = create_figure()
    y_label = _format_y_label(name, arm_styles)
    axes = figure.add_subplot(ylabel=y_label, title=format_title(group))
    for arm, style in arm_styles.items():
        values = np.ma.array([result.greedy_curves[name] for result in arm.seed_results.values()])
        _plot_arm(axes, arm.first_result.evaluation_positions, values, arm, style)
    format_x_axis(axes, group.budget_unit)
    add_arm_legend(figure, group)
    return figure


def plot_task_gains(group: EnvResults, metric: str) -> Figure | None:
    """Plot each arm's sorted per-task gains in `metric`. Return None if no arm has a paired baseline."""
    arm_styles = select_plotted_arms(group)
    arm_gains = {}
    for arm in arm_styles:
        differences = arm.compute_differences(arm.baseline, metric)
        if differences is not None:
            arm_gains[arm] = np.sort(-differences if metric in LOWER_IS_BETTER else differences, axis=None)
    if not arm_gains:
        return None
    figure = create_figure()
    axes = figure.add_subplot(xlabel="tasks, sorted by gain (%)", title=format_title(group))
    axes.set_ylabel(f"gain over the baseline in {tables.format_metric_name(metric)}")
    axes.axhline(0, color="#222222", linewidth=0.8)
    for arm, gains in arm_gains.items():
        percentiles = (np.arange(len(gains)) + 0.5) * 100 / len(gains)
        plot_line(axes, percentiles, gains, arm.name, arm_styles[arm])
    add_arm_legend(figure, group)
    return figure
