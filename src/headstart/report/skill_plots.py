"""Figures of a prior's skills."""

import math
from typing import NamedTuple

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure

from headstart.envs.tabular.grid_layout import ACTIONS, DIRECTIONS
from headstart.priors.prior import Prior
from headstart.priors.skills.control_macros import ControlMacroSet
from headstart.priors.skills.image_options import ImageOptions
from headstart.priors.skills.macros import MacroSet
from headstart.priors.skills.options import EdgeOptions, Options
from headstart.report.collection import SeedResult
from headstart.report.figures import create_figure, format_label
from headstart.report.image_figures import plot_option_frames
from headstart.report.option_plots import plot_option_behavior
from headstart.report.styles import COLORS
from headstart.spaces import Actions

_MAX_PATH_COUNT = 40
_PATH_COLUMN_COUNT = 8
_MAX_SEQUENCE_COUNT = 20
_MAX_SEQUENCE_LENGTH = 24
_MAX_SIGNAL_COUNT = 8
_SIGNAL_COLUMN_COUNT = 4


class _PlottedMacro(NamedTuple):
    name: str
    probability: float
    """The probability of exploring with it, or 0 if the prior does not specify one."""
    actions: np.ndarray
    """[step] for discrete actions, or [step, action dimension]."""


def _rank_macros(prior: Prior, skills: MacroSet | ControlMacroSet) -> list[_PlottedMacro]:
    """Return the macros by descending exploration probability, or else in the prior's order."""
    choice_probabilities = getattr(prior.explorer, "probabilities", None)
    if choice_probabilities:
        probabilities = choice_probabilities[prior.actions.primitive_count :]
    else:
        probabilities = [0] * len(skills.macros)
    macros = [
        _PlottedMacro(format_label(name, 14), probability, np.array(actions))
        for name, probability, actions in zip(prior.skill_names, probabilities, skills.macros, strict=True)
    ]
    return sorted(macros, key=lambda macro: -macro.probability)


def _plot_grid_paths(macros: list[_PlottedMacro]) -> Figure:
    """Plot grid macros as paths, all at one scale."""
    paths = [np.vstack([(0, 0), DIRECTIONS[macro.actions].cumsum(axis=0)]) for macro in macros]
    cell_size = max(np.ptp(path, axis=0).max() for path in paths) * 1.7 + 1.5
    row_count = math.ceil(len(macros) / _PATH_COLUMN_COUNT)
    figure = create_figure(height=0.5 + 0.8 * row_count)
    axes = figure.add_subplot(
        xlim=(-cell_size / 2, (_PATH_COLUMN_COUNT - 0.5) * cell_size),
        ylim=((row_count - 0.4) * cell_size, -cell_size * 0.4),
    )
    axes.set_aspect("equal")
    axes.set_axis_off()
    centered_paths = []
    for index, (path, macro) in enumerate(zip(paths, macros, strict=True)):
        row, column = divmod(index, _PATH_COLUMN_COUNT)
        center = np.array([column, row]) * cell_size
        centered_paths.append(path - (path.min(axis=0) + path.max(axis=0)) / 2 + center)
        caption = f"{macro.name} {macro.probability:.3f}" if macro.probability else macro.name
        axes.text(center[0], center[1] + cell_size * 0.33, caption, ha="center", va="top", size=6)
    axes.add_collection(LineCollection(centered_paths, color=COLORS[0], linewidth=1.4))
    start_points = np.array([path[0] for path in centered_paths])
    axes.plot(*start_points.T, "o", color=COLORS[1], markersize=3)
    return figure


def _plot_action_sequences(macros: list[_PlottedMacro], actions: Actions) -> Figure:
    """Plot discrete macros as rows of actions. Actions with long names are labeled by index."""
    has_short_names = max(map(len, actions.names)) <= 3
    action_names = actions.names if has_short_names else Actions.from_count(actions.primitive_count).names
    sequences = [macro.actions[:_MAX_SEQUENCE_LENGTH] for macro in macros]
    column_count = max(10, *map(len, sequences))
    cells = np.full((len(macros), column_count), np.nan)
    figure = create_figure(height=0.8 + 0.25 * len(macros))
    axes = figure.add_subplot(xlabel="step", xticks=range(1, column_count + 1))
    for row, sequence in enumerate(sequences):
        cells[row, : len(sequence)] = sequence
        for step, action in enumerate(sequence, 1):
            axes.text(step, row, action_names[action], ha="center", va="center", size=7)
    column_edges = np.arange(column_count + 1) + 0.5
    row_edges = np.arange(len(macros) + 1) - 0.5
    axes.pcolormesh(column_edges, row_edges, cells % 12, cmap="Set3", vmin=-0.5, vmax=11.5, edgecolor="white")
    row_labels = [
        f"{macro.probability:.3f}" if macro.probability else str(number)
        for number, macro in enumerate(macros, 1)
    ]
    axes.set_yticks(range(len(macros)), row_labels)
    axes.set(ylabel="probability" if macros[0].probability else "macro", ylim=row_edges[[-1, 0]])
    return figure


def _plot_control_signals(macros: list[_PlottedMacro], actions: Actions) -> Figure:
    """Plot continuous macros as signals over time."""
    row_count = math.ceil(len(macros) / _SIGNAL_COLUMN_COUNT)
    figure = create_figure(height=0.6 + 1.4 * row_count)
    panels = figure.subplots(row_count, _SIGNAL_COLUMN_COUNT, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, macro in zip(panels, macros, strict=False):
        axes.plot(np.arange(1, len(macro.actions) + 1), macro.actions, marker="o", markersize=3)
        title = f"macro {macro.name.partition(':')[0]}"
        if macro.probability:
            title += f", p = {macro.probability:.3f}"
        axes.set_title(title, size=8)
        axes.set_ylim(min(actions.low) * 1.1, max(actions.high) * 1.1)
        axes.locator_params("x", integer=True)
    for axes in panels[len(macros) :]:
        axes.set_axis_off()
    figure.supxlabel("step", size=9)
    figure.supylabel("action", size=9)
    return figure


def plot_skills(prior: Prior, result: SeedResult) -> Figure | None:
    """Plot the skills of `prior`. Return None if it has none, or if their kind has no figure."""
    if not prior.skill_names:
        return None
    match prior.skills:
        case ImageOptions() as options:
            return plot_option_frames(options, result)
        case Options() | EdgeOptions():
            return plot_option_behavior(result)
        case MacroSet() as skills if prior.actions == ACTIONS:
            return _plot_grid_paths(_rank_macros(prior, skills)[:_MAX_PATH_COUNT])
        case MacroSet() as skills:
            return _plot_action_sequences(_rank_macros(prior, skills)[:_MAX_SEQUENCE_COUNT], prior.actions)
        case ControlMacroSet() as control_skills:
            return _plot_control_signals(
                _rank_macros(prior, control_skills)[:_MAX_SIGNAL_COUNT], prior.actions
            )
    return None
