"""Selecting a report's figures, and rendering them to files."""

import base64
import functools
import io
import itertools
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import matplotlib
from matplotlib.figure import Figure

from headstart.base.errors import InputError
from headstart.priors.storage import read_prior
from headstart.report import advisor_figures, aggregate_figures, figures, option_plots
from headstart.report.aggregates import Aggregates
from headstart.report.collection import ArmResults, EnvResults, ReportData
from headstart.report.rerun import record_video
from headstart.report.skill_plots import plot_skills
from headstart.report.styles import PNG_DPI, STYLE
from headstart.report.supplement import CaptionedBuilder, Plotters

type FigureIterator = Iterator[tuple[str, str, Figure | None]]
"""Yields (file name without a suffix, caption, figure), and plots each figure only on demand."""

MAX_FIGURE_COUNT = 48  # bounds the time to build and to open a report over many environments


@dataclass(frozen=True)
class ReportImage:
    """An image that index.html embeds."""

    file_name: str
    caption: str
    data: bytes

    @property
    def uri(self) -> str:
        """The image as a data URI."""
        return f"data:image/{self.file_name[-3:]};base64,{base64.b64encode(self.data).decode()}"


def _make_slug(text: str) -> str:
    return re.sub(r"[^a-z0-9]+", "_", text.lower()).strip("_")[:40]


def list_group_plotters(group: EnvResults, metric: str) -> Plotters:
    """Return the plotters of the figures that need only the stored curves. The first is `curves`."""
    caption = f"Return by {'primitive step' if group.budget_unit == 'steps' else 'episode'}."
    plotters: dict[str, CaptionedBuilder[Figure | None]] = {
        "curves": CaptionedBuilder(figures.plot_learning_curves, caption)
    }
    if group.budget_unit == "episodes":
        plotters["curves_by_step"] = CaptionedBuilder(
            functools.partial(figures.plot_learning_curves, by_step=True),
            "Return by primitive step. A line ends when over half of the arm's lifetimes have ended.",
        )
    plotters["curves_by_arm"] = CaptionedBuilder(
        figures.plot_arm_panels, "Each arm, with its baseline in gray."
    )
    for name in group.info_metrics:
        plot_curves = functools.partial(figures.plot_info_curves, metric=name)
        plotters[_make_slug(name)] = CaptionedBuilder(plot_curves, f"The learning curves of {name}.")
    for name in group.greedy_curve_names:
        plot_curves = functools.partial(figures.plot_greedy_curves, name=name)
        plotters[_make_slug(name)] = CaptionedBuilder(plot_curves, f"The evaluation curves of {name}.")
    plot_gains = functools.partial(figures.plot_task_gains, metric=metric)
    return plotters | {"gains": CaptionedBuilder(plot_gains, "Each task's gain.")}


def _generate_group_figures(group: EnvResults, report_data: ReportData, plotters: Plotters) -> FigureIterator:
    for name, plotter in {**list_group_plotters(group, report_data.metric), **plotters}.items():
        with report_data.skip_on_input_error():
            yield name, plotter.caption, plotter(group)
    for arm in figures.select_plotted_arms(group):
        if arm.first_result.is_main_arm:
            with report_data.skip_on_input_error():
                for name, caption, figure in _generate_prior_figures(arm):
                    yield f"{name}_{_make_slug(arm.name)}", caption, figure


def _generate_prior_figures(arm: ArmResults) -> FigureIterator:
    """Yield the figures for which the prior of the arm's first seed has the data."""
    prior = read_prior(arm.first_result.directory.path)
    subject = f"{arm.name}, seed {min(arm.seed_results)}"
    caption = f"{subject}: the learned prior. Number of skills: {len(prior.skill_names)}."
    yield "prior", caption, plot_skills(prior, arm.first_result)
    if "training" in prior.details:
        yield from advisor_figures.generate_advisor_figures(arm)
    if "curves" in prior.details:
        caption = f"{subject}: training, as options are added."
        yield "training", caption, option_plots.plot_training_curves(prior)


@matplotlib.rc_context(STYLE)
def export_figures(
    report_data: ReportData, files: dict[str, bytes | str], get_plotters: Callable[[EnvResults], Plotters]
) -> dict[EnvResults, list[ReportImage]]:
    """Add the content of each figure to `files`, by file name. Return each group's images."""
    images: dict[EnvResults, list[ReportImage]] = {group: [] for group in report_data.groups}

    def add_image(group: EnvResults, name: str, caption: str, data_by_suffix: dict[str, bytes]) -> None:
        if len(images) > 1:
            name = f"{_make_slug(group.name)}-{name}"
        embedded_suffix = next(iter(data_by_suffix))
        stems = itertools.chain([name], (f"{name}_{number}" for number in itertools.count(2)))
        stem = next(stem for stem in stems if f"{stem}.{embedded_suffix}" not in files)
        files.update({f"{stem}.{suffix}": data for suffix, data in data_by_suffix.items()})
        file_name = f"{stem}.{embedded_suffix}"
        images[group].append(ReportImage(file_name, caption, data_by_suffix[embedded_suffix]))

    pending_figures = {
        group: _generate_group_figures(group, report_data, get_plotters(group))
        for group in report_data.groups
        if figures.select_plotted_arms(group)
    }
    # The first pass takes each group's learning curves, and the second takes its other figures.
    for max_count, group in itertools.product((1, None), pending_figures):
        if sum(map(len, images.values())) >= MAX_FIGURE_COUNT:
            break
        for name, caption, figure in itertools.islice(pending_figures[group], max_count):
            if figure:
                _add_labels(figure, group)
                add_image(group, name, caption, _render_figure(figure, report_data.config.pdf))

    if report_data.config.video:
        for group in [group for group in images if images[group]]:
            for arm in figures.select_plotted_arms(group):
                caption = f"{arm.name}: the final policy on the first task."
                with report_data.skip_on_input_error():
                    video = record_video(arm.first_result)
                    add_image(group, f"video_{_make_slug(arm.name)}", caption, {"gif": video})
    return images


@matplotlib.rc_context(STYLE)
def export_aggregate_figures(
    aggregates: Aggregates, files: dict[str, bytes | str], with_pdf: bool
) -> list[ReportImage]:
    """Add the content of each figure across environments to `files`, by file name. Return their images."""
    images = []
    for name, (plot_figure, caption) in aggregate_figures.PLOTTERS.items() if aggregates.arms else ():
        data_by_suffix = _render_figure(plot_figure(aggregates), with_pdf)
        files.update({f"{name}.{suffix}": data for suffix, data in data_by_suffix.items()})
        images.append(ReportImage(f"{name}.png", caption, data_by_suffix["png"]))
    return images


@matplotlib.rc_context(STYLE)
def plot_named_figure(name: str, groups: list[EnvResults], aggregates: Aggregates) -> Figure:
    """Return the figure whose file is called `name`. Unless it is an aggregate, `groups` must have one."""
    if name in aggregate_figures.PLOTTERS and aggregates.arms:
        plot_figure, _ = aggregate_figures.PLOTTERS[name]
        return plot_figure(aggregates)
    if name in aggregate_figures.PLOTTERS:
        reasons = aggregates.omissions or ["It needs results on at least two environments."]
        raise InputError(" ".join([f"The report has no figure {name!r}.", *reasons]))
    if len(groups) > 1:
        titles = ", ".join(repr(group.title) for group in groups)
        raise InputError(f"The report has several environments. Set env to one of {titles}.")
    (group,) = groups
    plotters = list_group_plotters(group, aggregates.metric)
    if name not in plotters:
        raise InputError(f"{group.title} has no figure {name!r}. Choose from: {', '.join(plotters)}.")
    figure = plotters[name](group) if figures.select_plotted_arms(group) else None
    if figure is None:
        raise InputError(f"The figure {name!r} does not apply to the arms on {group.title}.")
    return figure


def render_image(name: str, figure: Figure) -> ReportImage:
    """Return `figure` as an image that a page can embed."""
    return ReportImage(f"{name}.png", name, _render_figure(figure, with_pdf=False)["png"])


def _add_labels(figure: Figure, group: EnvResults) -> None:
    """Give `figure` the title of a labeled `group`, unless it has that title already."""
    title = figures.format_title(group)
    if group.labels and all(axes.get_title() != title for axes in figure.axes):
        figure.suptitle(title, size=10)


def _render_figure(figure: Figure, with_pdf: bool) -> dict[str, bytes]:
    """Return the content of the figure's files, by suffix."""
    png_buffer = io.BytesIO()
    figure.savefig(png_buffer, format="png", dpi=PNG_DPI)
    if not with_pdf:
        return {"png": png_buffer.getvalue()}
    pdf_buffer = io.BytesIO()
    figure.set_layout_engine("none")  # reuses the layout of the PNG
    figure.savefig(pdf_buffer, format="pdf", metadata={"CreationDate": None})
    return {"png": png_buffer.getvalue(), "pdf": pdf_buffer.getvalue()}
