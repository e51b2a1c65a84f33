"""The figures across environments: each arm's normalized IQM, and its performance profile."""

import textwrap

import numpy as np
from matplotlib.figure import Figure

from headstart.report import tables
from headstart.report.aggregates import Aggregates, ArmAggregate
from headstart.report.figures import add_legend, create_figure, plot_line
from headstart.report.styles import COLORS, CurveStyle, assign_styles


def _select_styles(aggregates: Aggregates) -> dict[ArmAggregate, CurveStyle]:
    """Return the styles of the first arm and of those with the highest IQM, up to `MAX_PLOTTED_ARMS`."""
    first_arm, *other_arms = aggregates.arms
    best_arms = sorted(other_arms, key=lambda arm: -float(arm.iqm.value))[: tables.MAX_PLOTTED_ARMS - 1]
    arms = [first_arm, *(arm for arm in other_arms if arm in best_arms)]
    group = next(iter(aggregates.normalizations))
    styles = assign_styles([arm.arms[group] for arm in arms], group.report_arms)
    return dict(zip(arms, styles.values(), strict=True))


def _format_title(aggregates: Aggregates) -> str:
    titles = ", ".join(group.title for group in aggregates.normalizations)
    return titles if len(titles) <= 60 else f"{len(aggregates.normalizations)} environments"


def plot_iqms(aggregates: Aggregates) -> Figure:
    """Plot each arm's normalized IQM with its interval, one arm to a row."""
    styles = _select_styles(aggregates)
    labels = [textwrap.fill(arm.name, 32, max_lines=3) for arm in aggregates.arms]
    row_height = 0.2 + 0.14 * max(label.count("\n") + 1 for label in labels)
    figure = create_figure(height=1 + row_height * len(labels))
    x_label = f"IQM of normalized {tables.format_metric_name(aggregates.metric)}"
    axes = figure.add_subplot(xlabel=x_label, title=_format_title(aggregates))
    for index, arm in enumerate(aggregates.arms):
        style = styles[arm] if len(styles) == len(labels) else CurveStyle(COLORS[0])
        if not np.isnan(arm.iqm.low):
            axes.barh(index, arm.iqm.high - arm.iqm.low, 0.55, arm.iqm.low, color=style.color, alpha=0.35)
            axes.set_xlabel(f"{x_label}, with its 95% interval")
        axes.plot(arm.iqm.value, index, color=style.color, marker=style.marker)
    axes.use_sticky_edges = False
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.5, -0.5)
    axes.grid(axis="x", alpha=0.3)
    return figure


def plot_profiles(aggregates: Aggregates) -> Figure:
    """Plot the fraction of each arm's runs whose normalized score exceeds each threshold."""
    figure = create_figure()
    x_label = f"normalized {tables.format_metric_name(aggregates.metric)}, τ"
    y_label = "fraction of runs with a score above τ"
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, title=_format_title(aggregates))
    styles = _select_styles(aggregates)
    for arm, style in styles.items():
        profile = aggregates.profiles[arm]
        plot_line(axes, aggregates.thresholds, profile.value, arm.name, style)
        axes.fill_between(
            aggregates.thresholds, profile.low, profile.high, color=style.color, alpha=0.15, linewidth=0
        )
    title = f"Of {len(aggregates.arms)} arms, the first and the {len(styles) - 1} with the highest IQM"
    add_legend(figure, title if len(styles) < len(aggregates.arms) else None)
    return figure


PLOTTERS = {
    "aggregate": (plot_iqms, "The interquartile mean of the normalized scores."),
    "profiles": (plot_profiles, "Performance profiles, with pointwise 95% stratified-bootstrap bands."),
}
