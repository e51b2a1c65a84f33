"""The figures for a prior that has a record of an advisor's meta-training."""

from collections.abc import Iterator

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from headstart.envs.control.animat import IS_NULL_ACTION, Animat
from headstart.priors.storage import read_prior
from headstart.report.collection import ArmResults, SeedResult
from headstart.report.figures import (
    MAX_TITLE_LENGTH,
    add_legend,
    create_figure,
    format_label,
    format_x_axis,
    plot_mean_with_stderr,
)
from headstart.report.rerun import evaluate_advisor_only, find_null_actions, get_first_env
from headstart.report.styles import COLORS, CurveStyle

_MAX_POINT_COUNT = 200
_REFERENCE_COLOR = "#666666"


def _create_arm_figure(arm: ArmResults, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = create_figure()
    title = format_label(arm.name, MAX_TITLE_LENGTH)
    return figure, figure.add_subplot(xlabel=x_label, ylabel=y_label, title=title)


def _plot_curve_pair(
    arm: ArmResults,
    x_label: str,
    y_label: str,
    curves: dict[str, np.ndarray],
    steps: np.ndarray | None = None,
) -> Figure:
    """Plot two `curves` [seed, point], the first in gray. `steps` is the x axis, if provided."""
    figure, axes = _create_arm_figure(arm, x_label, f"{y_label}\n(mean ± standard error over seeds)")
    styles = (CurveStyle(_REFERENCE_COLOR, (4, 2), "x", 0, 2), CurveStyle(COLORS[0], (), "o", 1, 2))
    for (name, values), style in zip(curves.items(), styles, strict=True):
        point_count = values.shape[1]
        bins = np.array_split(np.arange(point_count), min(point_count, _MAX_POINT_COUNT))
        x = np.arange(1, point_count + 1) if steps is None else steps
        bin_centers = np.array([x[indices].mean() for indices in bins])
        bin_means = np.column_stack([values[:, indices].mean(axis=1) for indices in bins])
        plot_mean_with_stderr(axes, bin_centers, bin_means, name, style)
    if steps is not None:
        format_x_axis(axes, "steps")
    add_legend(figure)
    return figure


def _get_final_returns(result: SeedResult, task_index: int) -> np.ndarray:
    """Return the mean returns of the last 10% of the bins that ran."""
    bin_count = max(result.completed_bins[task_index].sum(), 1)
    return result.returns[task_index, bin_count - max(bin_count // 10, 1) : bin_count]


def _plot_advisor_only(arm: ArmResults) -> Figure:
    figure, axes = _create_arm_figure(arm, "", "return (mean ± standard deviation)")
    advisor_returns = list(evaluate_advisor_only(arm.first_result))
    task_indices = np.arange(len(advisor_returns))
    agent_returns = [_get_final_returns(arm.first_result, index) for index in task_indices.tolist()]
    series = (
        ("the advisor alone", advisor_returns, -0.2, COLORS[0]),
        ("the task's agent, in the last 10% of its lifetime", agent_returns, 0.2, COLORS[2]),
    )
    for label, returns, offset, color in series:
        means = [task_returns.mean() for task_returns in returns]
        stds = [task_returns.std() for task_returns in returns]
        axes.bar(task_indices + offset, means, 0.38, yerr=stds, color=color, label=label)
    axes.set_xticks(task_indices, [f"task {index}" for index in task_indices])
    add_legend(figure)
    return figure


def _plot_null_actions(arm: ArmResults) -> Figure:
    figure, axes = _create_arm_figure(arm, "episode", "null actions (% of the explorer's)")
    episode_indices, is_null = find_null_actions(arm.first_result)
    bins = np.array_split(np.arange(len(is_null)), max(min(len(is_null) // 500, 20), 1))
    bin_centers = [episode_indices[indices].mean() + 1 for indices in bins]
    percentages = [100 * is_null[indices].mean() for indices in bins]
    axes.axhline(100 * IS_NULL_ACTION.mean(), color=_REFERENCE_COLOR, label="uniform exploration")
    axes.plot(bin_centers, percentages, "o-", color=COLORS[0], markersize=3, label="the advisor")
    axes.set_ylim(bottom=0)
    add_legend(figure)
    return figure


def generate_advisor_figures(arm: ArmResults) -> Iterator[tuple[str, str, Figure]]:
    """Yield (file name without a suffix, caption, figure) for each figure."""
    details_by_seed = {
        seed: read_prior(result.directory.path).details for seed, result in arm.seed_results.items()
    }
    first_details = details_by_seed[min(details_by_seed)]
    records = [
        details["training"]
        for details in details_by_seed.values()
        if details.get("chosen") == first_details.get("chosen")  # the choice of `auto` depends on the seed
    ]
    training = {key: np.array([record[key] for record in records]) for key in records[0]}
    curve_steps = records[0].get("curve_steps")

    iteration_count = training["totals"].shape[1]
    uniform_totals = training["uniform"].mean(axis=1, keepdims=True).repeat(iteration_count, axis=1)
    curves = {"uniform exploration (reference level)": uniform_totals, "the advisor": training["totals"]}
    y_label = "a lifetime's total return" if curve_steps is None else "area under a lifetime's learning curve"
    caption = f"Meta-training on source tasks, with credit over {first_details['horizon']}."
    yield "meta_training", caption, _plot_curve_pair(arm, "iteration", y_label, curves)

    curves = {"the first 10% of the iterations": training["early"], "the last 10%": training["late"]}
    caption = "The agent's learning on source tasks."
    yield "early_and_late", caption, _plot_curve_pair(arm, "episode", "return", curves, curve_steps)

    caption = "The advisor as a policy, against each task's trained agent, with the first seed."
    yield "advisor_alone", caption, _plot_advisor_only(arm)

    if isinstance(get_first_env(arm.first_result), Animat):
        caption = "Actions whose actuators cancel out, on the first task."
        yield "null_actions", caption, _plot_null_actions(arm)
