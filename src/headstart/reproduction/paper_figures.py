"""The figures that a preset can request by name. Figure numbers are those of Garcia (2020)."""

from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from headstart.base.errors import InputError
from headstart.base.seeding import make_rng
from headstart.methods.macros.evaluation import TabularEvaluator
from headstart.priors.prior import Prior
from headstart.report.collection import ArmResults, EnvResults
from headstart.report.figures import (
    add_legend,
    create_figure,
    format_label,
    format_x_axis,
    plot_line,
    select_plotted_arms,
)
from headstart.report.option_plots import plot_training_effect
from headstart.report.rerun import get_first_env, get_first_grid, sample_random_walk
from headstart.report.styles import COLORS
from headstart.report.supplement import CaptionedBuilder, Plotters
from headstart.reproduction.quantities import (
    HALVES,
    LONG_WALK_STEP_COUNT,
    SHORT_WALK_STEP_COUNT,
    average_over_half,
    read_arm_prior,
)
from headstart.results.metrics import THRESHOLD_METRICS

_MAX_WALK_COUNT = 4


class _WalkPanel(NamedTuple):
    axes: Axes
    passable: np.ndarray
    """[y, x]: whether the cell is free of walls."""
    cells: np.ndarray
    """[step, (x, y)]: the cells that the random walk visits."""


def _create_walk_panels(group: EnvResults, step_count: int) -> tuple[Figure, list[_WalkPanel]]:
    """Return a figure with an empty panel for each distinct set of skills, and a random walk for each."""
    arms_by_skills: dict[str, ArmResults] = {}
    for arm in select_plotted_arms(group):
        prior = read_arm_prior(arm.first_result)
        arms_by_skills.setdefault(Prior(prior.actions, prior.skills).content_hash, arm)
    arms = list(arms_by_skills.values())[:_MAX_WALK_COUNT]
    figure = create_figure(max(6.4, 2.4 * len(arms)), 3.3)
    panels = []
    for axes, arm in zip(figure.subplots(1, len(arms), squeeze=False)[0], arms, strict=True):
        axes.set(title=format_label(arm.name, 30), xticks=[], yticks=[])
        passable = get_first_grid(arm.first_result).get_grid_layout().passable
        panels.append(_WalkPanel(axes, passable, sample_random_walk(arm.first_result, step_count)))
    return figure, panels


def plot_visit_frequencies(group: EnvResults) -> Figure:
    """Plot the percentage of a long random walk's steps that end in each cell."""
    figure, panels = _create_walk_panels(group, LONG_WALK_STEP_COUNT)
    frequencies = []
    for panel in panels:
        percentages = np.zeros(panel.passable.shape)
        np.add.at(percentages, (panel.cells[:, 1], panel.cells[:, 0]), 100 / len(panel.cells))
        frequencies.append(percentages)
    for panel, percentages in zip(panels, frequencies, strict=True):
        image = panel.axes.imshow(percentages, vmin=0, vmax=np.max(frequencies))
    figure.colorbar(image, ax=figure.axes, label=f"% of {LONG_WALK_STEP_COUNT:,} random steps", shrink=0.8)
    return figure


def plot_random_paths(group: EnvResults) -> Figure:
    """Plot the path of a short random walk."""
    figure, panels = _create_walk_panels(group, SHORT_WALK_STEP_COUNT)
    for axes, passable, cells in panels:
        axes.imshow(passable, cmap="gray", vmin=-0.3, vmax=1)
        axes.plot(*cells.T, color=COLORS[0], linewidth=1, alpha=0.8)
        axes.plot(*cells[-1], "o", color=COLORS[1])
        axes.set_xlabel(f"{len(np.unique(cells, axis=0))} cells in {SHORT_WALK_STEP_COUNT:,} random steps")
    return figure


def plot_end_states(group: EnvResults) -> Figure:
    """Plot the distribution of displacements after each action of a grid is repeated five times."""
    env = get_first_env(next(iter(select_plotted_arms(group))).first_result)
    model = env.get_model()
    spaces = env.get_spaces()
    if model is None or spaces.state_features is None or spaces.state_features.shape[1] < 2:
        raise InputError(
            f"The figure end_states needs a grid, which {env.name} is not. Remove it from the preset."
        )
    macros = [(action,) * 5 for action in range(4)]
    start_states = np.flatnonzero(~model.terminal)
    evaluator = TabularEvaluator(model, model.rewards, 1, start_states, spaces.state_features)
    macro_displacements = evaluator.sample_displacements(macros, 20_000, make_rng(0))
    bin_edges = np.arange(-5.5, 6)
    figure = create_figure(7.5, 2.3)
    panels = figure.subplots(1, 4, sharey=True)
    for axes, macro, displacements in zip(panels, macros, macro_displacements, strict=True):
        counts, _, _ = np.histogram2d(displacements[:, 1], displacements[:, 0], (bin_edges, bin_edges))
        image = axes.imshow(counts / len(displacements), extent=(-5.5, 5.5, 5.5, -5.5), vmin=0, vmax=0.3)
        axes.set(title=spaces.actions.format_macro(macro), xlabel="change in x")
    figure.supylabel("change in y", size=9)
    figure.colorbar(image, ax=figure.axes, label="probability", shrink=0.8)
    return figure


def plot_single_tasks(group: EnvResults) -> Figure:
    """Plot the learning curves on the first four tasks of the first seed."""
    arm_styles = select_plotted_arms(group)
    seed = min(seed for arm in arm_styles for seed in arm.seed_results)
    results = {arm: arm.seed_results[seed] for arm in arm_styles if seed in arm.seed_results}
    figure = create_figure(6.4, 5)
    for task_index, axes in enumerate(figure.subplots(2, 2, sharex=True).ravel()):
        for arm, result in results.items():
            if task_index < len(result.returns):
                completed_bins = result.completed_bins[task_index]
                positions = result.positions[completed_bins]
                returns = result.returns[task_index, completed_bins]
                plot_line(axes, positions, returns, arm.name, arm_styles[arm], linewidth=0.9)
        axes.set_title(f"task {task_index}, seed {seed}")
    figure.supylabel("return", size=9)
    for axes in figure.axes[2:]:
        format_x_axis(axes, group.budget_unit)
    add_legend(figure)
    return figure


def plot_options_on_grid(group: EnvResults) -> Figure | None:
    """Plot the first options that were fitted to demonstrations, beside untrained ones of the same kind.

    Options count as untrained if their prior cost no source steps. Return None if either arm is missing.
    """
    priors = {arm: read_arm_prior(arm.first_result) for arm in select_plotted_arms(group)}
    trained_arms = [arm for arm, prior in priors.items() if "demonstrated" in prior.details]
    if not trained_arms:
        return None
    trained_arm = trained_arms[0]
    for arm, prior in priors.items():
        is_untrained = arm.source_steps == 0 and arm not in trained_arms
        if is_untrained and prior.skills.kind == priors[trained_arm].skills.kind:
            return plot_training_effect(arm.first_result, trained_arm.first_result)
    return None


def plot_sequence_halves(group: EnvResults) -> Figure:
    """Plot the mean time to the threshold in the first and the second half of the sequence of tasks."""
    arm_styles = select_plotted_arms(group)
    metric = THRESHOLD_METRICS[group.budget_unit]
    figure = create_figure()
    axes = figure.add_subplot(ylabel=f"{group.budget_unit} (mean ± standard error over seeds)")
    bar_width = 0.75 / len(arm_styles)
    for index, (arm, style) in enumerate(arm_styles.items()):
        results = arm.seed_results.values()
        times = np.array([[average_over_half(result, metric, half) for half in HALVES] for result in results])
        errors = times.std(axis=0, ddof=1) / np.sqrt(len(times)) if len(times) > 1 else None
        x = np.arange(2) + 0.8 * ((index + 0.5) / len(arm_styles) - 0.5)
        axes.bar(
            x, times.mean(axis=0), bar_width, yerr=errors, color=style.color, label=format_label(arm.name)
        )
    axes.set_xticks([0, 1], ["first half of the tasks", "second half"])
    add_legend(figure)
    return figure


# Stored presets use these names, so they must not change.
FIGURES: Plotters = {
    "visits": CaptionedBuilder(
        plot_visit_frequencies, f"Figure 3.2: the cells that {LONG_WALK_STEP_COUNT:,} random steps visit."
    ),
    "random_paths": CaptionedBuilder(
        plot_random_paths, f"Figure 3.9: the path of {SHORT_WALK_STEP_COUNT:,} random steps."
    ),
    "end_states": CaptionedBuilder(
        plot_end_states, "Figure 3.4: the displacements after each action is repeated five times."
    ),
    "single_tasks": CaptionedBuilder(
        plot_single_tasks, "Learning curves on the first four tasks of the first seed."
    ),
    "options_on_the_map": CaptionedBuilder(
        plot_options_on_grid,
        "Figure 4.3: options along the demonstrations before and after training, and their usage on a new "
        "task, with the path of its last episode.",
    ),
    "halves": CaptionedBuilder(
        plot_sequence_halves,
        "Figure 5.12: the length of fine-tuning, early and late in the sequence of tasks.",
    ),
}
