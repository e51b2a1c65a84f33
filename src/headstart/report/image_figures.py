"""Figures of image observations."""

import numpy as np
from matplotlib.figure import Figure

from headstart.base.frame_store import decode_pixels
from headstart.priors.skills.image_options import ImageOptions
from headstart.report.collection import SeedResult
from headstart.report.figures import create_figure
from headstart.report.rerun import get_first_env, rerun_lifetime

_RERUN_STEP_COUNT = 1000
_MAX_OPTION_COUNT = 4
_COLUMN_COUNT = 6


def plot_option_frames(options: ImageOptions, result: SeedResult) -> Figure:
    """Plot frames from each option's longest execution early in the first task."""
    spaces = get_first_env(result).get_spaces()
    transitions = rerun_lifetime(result, _RERUN_STEP_COUNT)
    action_set = options.build(spaces)
    option_count = min(len(options.get_names(spaces.actions)), _MAX_OPTION_COUNT)
    is_last_step = transitions.completed | transitions.terminated | transitions.truncated
    executions = np.split(np.arange(len(transitions)), np.flatnonzero(is_last_step) + 1)
    figure = create_figure(1.25 * _COLUMN_COUNT, 0.4 + 1.55 * option_count)
    for option, row_axes in enumerate(figure.subplots(option_count, _COLUMN_COUNT, squeeze=False)):
        choice = spaces.actions.primitive_count + option
        option_executions = [
            rows for rows in executions if len(rows) and transitions.choice[rows[0]] == choice
        ]
        rows = max(option_executions, key=len, default=np.zeros(0, int))
        step_indices = np.unique(np.linspace(0, len(rows) - 1, min(len(rows), _COLUMN_COUNT)).astype(int))
        for axes in row_axes:
            axes.set(xticks=[], yticks=[], frame_on=False)
        row_axes[0].set_ylabel(f"option {option + 1}" + ("" if option_executions else "\n(never chosen)"))
        for axes, step_index in zip(row_axes, step_indices, strict=False):
            pixels = decode_pixels(transitions.next_features[rows[step_index : step_index + 1]])[0]
            image = pixels.reshape(spaces.low.shape)
            axes.imshow(image[-1] if len(image) == spaces.frame_count else image.squeeze(), cmap="gray")
            action_name = spaces.actions.names[transitions.action[rows[step_index]]]
            beta = action_set.termination_probabilities[action_set.get_row(0, pixels), option]
            axes.set_title(f"step {step_index + 1}: {action_name}\nbeta {beta:.2f}", size=7)
    figure.supxlabel(
        f"The longest execution of each option in the first {len(transitions):,} steps of a new task.", size=8
    )
    return figure
