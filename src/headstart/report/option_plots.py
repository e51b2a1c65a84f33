"""Figures of options: their policies, termination probabilities, usage and training curves."""

import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colorizer import ColorizingArtist
from matplotlib.figure import Figure

from headstart.buffers.recorder import Transitions
from headstart.envs.base import Env
from headstart.envs.tabular.grid import GridEnv
from headstart.envs.tabular.grid_layout import DIRECTIONS
from headstart.priors.prior import Prior
from headstart.priors.skills.option_networks import MlpOptionActionSet
from headstart.priors.skills.options import TabularOptionActionSet, find_rows
from headstart.report.collection import SeedResult
from headstart.report.figures import create_figure
from headstart.report.rerun import get_first_env, rerun_lifetime, restore_run
from headstart.report.styles import COLORS

type Panel = tuple[ColorizingArtist, str]
"""A color-mapped plot, and the label of its color bar."""

_MAX_OPTION_COUNT = 6
_MAX_ARROWS_PER_ROW = 13
_MAX_POINT_COUNT = 2000
_GRID_POLICY_COLORMAP = "Greens"
_USAGE_COLORMAP = "Oranges"


@dataclass(frozen=True, eq=False)
class OptionStatistics:
    """A prior's options on one task: in every state of a discrete state space, or else in visited states."""

    env: Env
    prior: Prior
    transitions: Transitions
    features: np.ndarray
    """[state, feature]."""
    policies: np.ndarray
    """[state, option, action]. It is NaN outside the option's initiation set."""
    termination_probabilities: np.ndarray
    """[state, option]."""
    usage_fractions: np.ndarray
    """[state, option]: the option's fraction of the steps in that state, or NaN if it was not visited."""

    @classmethod
    def from_seed_result(cls, result: SeedResult) -> OptionStatistics:
        """Compute the statistics by rerunning the lifetime on the first task of `result`."""
        _, prior = restore_run(result)
        env = get_first_env(result)
        spaces = env.get_spaces()
        transitions = rerun_lifetime(result)
        if spaces.state_features is None:
            transitions = transitions[:: math.ceil(len(transitions) / _MAX_POINT_COUNT)]
            features = transitions.features
            state_indices = np.arange(len(transitions))
        else:
            features = spaces.state_features
            state_indices = transitions.state
        options = prior.skills.build(spaces)
        if isinstance(options, MlpOptionActionSet):
            options = options.to_tables(features)
        assert isinstance(options, TabularOptionActionSet)
        choice_counts = np.zeros((len(features), options.choices))
        np.add.at(choice_counts, (state_indices, transitions.choice), 1)
        visit_counts = choice_counts.sum(axis=1, keepdims=True)
        option_counts = choice_counts[:, options.primitive_count :]
        return cls(
            env=env,
            prior=prior,
            transitions=transitions,
            features=features,
            policies=np.where(options.initiation_mask[..., None], options.policies, np.nan),
            termination_probabilities=options.termination_probabilities,
            usage_fractions=option_counts / np.where(visit_counts > 0, visit_counts, np.nan),
        )

    @property
    def option_count(self) -> int:
        """The number of options to plot."""
        return min(self.termination_probabilities.shape[1], _MAX_OPTION_COUNT)

    def plot_state_values(
        self, axes: Axes, values: np.ndarray, cmap: str, vmin: float = 0, vmax: float = 1
    ) -> ColorizingArtist:
        """Plot `values` [state] on the grid, or else over the first two features."""
        axes.set(xticks=[], yticks=[])
        axes.spines[:].set_visible(True)
        if not isinstance(self.env, GridEnv):
            x, y = np.pad(self.features[:, :2], ((0, 0), (0, 1))).T[:2]
            # High usage is drawn last, so that it stays visible where it is rare.
            order = np.argsort(values) if cmap == _USAGE_COLORMAP else slice(None)
            return axes.scatter(x[order], y[order], 6, values[order], cmap=cmap, vmin=vmin, vmax=vmax)
        passable = self.env.get_grid_layout().passable
        image = np.full(passable.shape, np.nan)
        image[tuple(self.features[:, ::-1].astype(int).T)] = values
        axes.imshow(passable, cmap="gray", vmin=-0.3, vmax=1, interpolation="nearest")
        return axes.imshow(image, cmap=cmap, vmin=vmin, vmax=vmax, interpolation="nearest")

    def plot_arrows(self, axes: Axes, option: int) -> None:
        """Plot the most probable move of `option` in evenly spaced cells of a grid."""
        stride = math.ceil(int(self.features.max() + 1) / _MAX_ARROWS_PER_ROW)
        has_arrow = (self.features % stride == stride // 2).all(axis=1)
        has_arrow &= ~np.isnan(self.policies[:, option, 0])
        displacements = 0.85 * stride * DIRECTIONS[self.policies[has_arrow, option].argmax(axis=1)]
        axes.quiver(
            *self.features[has_arrow].T,
            *displacements.T,
            angles="xy",
            scale_units="xy",
            scale=1,
            pivot="middle",
            width=0.007,
            headwidth=6,
            minshaft=0.5,
        )

    def plot_policy(self, axes: Axes, option: int) -> Panel:
        policy = self.policies[:, option]
        actions = self.prior.actions
        if isinstance(self.env, GridEnv):
            image = self.plot_state_values(axes, policy.max(axis=1), _GRID_POLICY_COLORMAP, vmax=1.5)
            self.plot_arrows(axes, option)
            return image, "likeliest move,\nand its probability"
        if not actions.discrete:
            image = self.plot_state_values(axes, policy[:, 0], "coolwarm", vmin=-1)
            return image, "mean control\n(first axis)"
        greedy_actions = np.where(np.isnan(policy[:, 0]), np.nan, policy.argmax(axis=1))
        image = self.plot_state_values(axes, greedy_actions, "turbo", vmax=actions.primitive_count - 1)
        return image, "likeliest action"

    def plot_usage(self, axes: Axes, option: int) -> Panel:
        image = self.plot_state_values(axes, self.usage_fractions[:, option], _USAGE_COLORMAP)
        if isinstance(self.env, GridEnv):
            for cell, color in ((self.env.start, COLORS[0]), (self.env.goal, COLORS[2])):
                axes.plot(*cell or (), "o", color=color, markeredgecolor="white", markersize=6)
        return image, "fraction of the steps\nin a lifetime"

    def plot_termination(self, axes: Axes, option: int) -> Panel:
        image = self.plot_state_values(axes, self.termination_probabilities[:, option], "Purples")
        return image, "termination\nprobability"


def _plot_panel_grid(option_count: int, row_plotters: Sequence[Callable[[Axes, int], Panel]]) -> Figure:
    """Plot a column for each option, and a row for each function of the axes and the option's index."""
    figure = create_figure(1.6 + 1.6 * max(option_count, 2), 0.4 + 1.6 * len(row_plotters))
    axes_grid = figure.subplots(len(row_plotters), option_count, squeeze=False)
    for row_axes, plot_panel in zip(axes_grid, row_plotters, strict=True):
        for option, axes in enumerate(row_axes):
            image, label = plot_panel(axes, option)
        colorbar = figure.colorbar(image, ax=row_axes, label=label, shrink=0.85, aspect=12, pad=0.02)
        if image.cmap.name == _GRID_POLICY_COLORMAP:  # its darkest third is unused, as it would hide arrows
            colorbar.ax.set_ylim(0, 1)
    for number, axes in enumerate(axes_grid[0], 1):
        axes.set_title(f"option {number}")
    return figure


def plot_option_behavior(result: SeedResult) -> Figure:
    """Plot each option's policy, termination probability and usage on the first task."""
    statistics = OptionStatistics.from_seed_result(result)
    row_plotters = [statistics.plot_policy, statistics.plot_termination, statistics.plot_usage]
    figure = _plot_panel_grid(statistics.option_count, row_plotters)
    is_grid = isinstance(statistics.env, GridEnv)
    legend = "start in blue, goal in green" if is_grid else "by its first two features"
    figure.supxlabel(
        f"The first task, {legend}. Usage is from {len(statistics.transitions):,} steps.", size=8
    )
    return figure


def plot_training_effect(untrained_result: SeedResult, trained_result: SeedResult) -> Figure:
    """Plot untrained and trained options along the demonstrations, and the trained ones on a new task."""
    untrained = OptionStatistics.from_seed_result(untrained_result)
    trained = OptionStatistics.from_seed_result(trained_result)
    demonstrations = trained.prior.details["demonstrated"]
    state_indices = find_rows(trained.features, demonstrations["features"])
    actions = demonstrations["actions"][state_indices >= 0]
    state_indices = state_indices[state_indices >= 0]

    def plot_likelihood(statistics: OptionStatistics, name: str, axes: Axes, column: int) -> Panel:
        option = column % statistics.option_count
        probabilities = np.full(len(statistics.features), np.nan)
        probabilities[state_indices] = statistics.policies[state_indices, option, actions]
        image = statistics.plot_state_values(axes, probabilities, "cool")
        statistics.plot_arrows(axes, option)
        return image, f"{name}: probability of\nthe demonstrated move"

    def plot_last_episode(axes: Axes, option: int) -> Panel:
        episode = (trained.transitions.split_episodes() or [trained.transitions])[-1]
        path = np.vstack([episode.features, episode.next_features[-1]])
        axes.plot(*path.T, color="#222222", linewidth=0.8)
        return trained.plot_usage(axes, option)

    return _plot_panel_grid(
        trained.option_count,
        [
            functools.partial(plot_likelihood, untrained, "untrained"),
            functools.partial(plot_likelihood, trained, "trained"),
            plot_last_episode,
        ],
    )


def plot_training_curves(prior: Prior) -> Figure:
    """Plot the training epochs of each option, in the order in which the options were added."""
    y_labels = {
        "objective": "objective",
        "terminations": "expected terminations\nin a demonstration",
        "log_likelihood": "log-likelihood\nper step",
        "probability": "mean Pr(h)",
    }
    option_count = len(prior.skill_names)
    figure = create_figure(6.4, 4.6)
    for axes, name in zip(figure.subplots(2, 2, sharex=True).ravel(), y_labels, strict=True):
        for option, curve in enumerate(prior.details["curves"][name]):
            epochs = option * (len(curve) - 1) + np.arange(len(curve))
            axes.plot(epochs, curve, color=COLORS[0] if option < option_count else "#999999")
            axes.axvline(epochs[0], color="#cccccc", linewidth=0.6)
        axes.set_ylabel(y_labels[name])
    figure.supxlabel("epoch (each line adds an option; a gray one was dropped)", size=9)
    return figure
