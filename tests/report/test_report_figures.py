import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.colors import to_rgb
from report_runs import RISING_RETURNS, create_smoke_run, load_directory, write_arm_runs, write_synthetic_run

import headstart as hs
from headstart.report import figure_export, figures
from headstart.reproduction.paper_figures import plot_single_tasks


def test_export_figures_takes_all_learning_curves_first(tmp_path, monkeypatch):
    monkeypatch.setattr(figure_export, "MAX_FIGURE_COUNT", 3)
    for env in ("chain", "four_rooms"):
        create_smoke_run(tmp_path / env, env=env, method="ez_greedy")
    files = {}
    figure_export.export_figures(load_directory(tmp_path), files, lambda group: {})
    assert [name for name in files if name.startswith("four")] == ["four_rooms-curves.png"]
    assert {"chain-curves.png", "chain-gains.png"} <= files.keys()


def test_curves_by_step_end_with_lifetimes(tmp_path):
    write_synthetic_run(tmp_path, 0, steps=np.array([1, 2, 3, 9]).reshape(4, 1, 1))
    (group,) = load_directory(tmp_path).groups
    baseline, solid, dotted = figures.plot_learning_curves(group, by_step=True).axes[0].lines
    assert [line.get_xdata().max() for line in (baseline, solid, dotted)] == [200, 20, 60]
    assert (solid.get_linestyle(), dotted.get_linestyle()) == ("-", ":")


def test_curves_by_episode_omit_episodes_after_stop(tmp_path):
    has_run = np.arange(20) < np.array([4, 6, 8, 12]).reshape(4, 1, 1)
    write_synthetic_run(tmp_path, 0, np.where(has_run, RISING_RETURNS, 1000), steps=10 * has_run)
    (group,) = load_directory(tmp_path).groups
    _, solid, dotted = figures.plot_learning_curves(group).axes[0].lines
    assert (solid.get_xdata().max(), dotted.get_xdata().max()) == (4, 8)
    assert dotted.get_ydata().tolist() == pytest.approx(RISING_RETURNS[0, 0, 3:8])
    assert [len(axes.lines[1].get_xdata()) for axes in plot_single_tasks(group).axes] == [4, 6, 8, 12]
    assert "stop_after" in group.warnings[0]


def count_color_pixels(figure, color):
    """Return the number of pixels that have exactly `color` inside the first axes of `figure`."""
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    left, bottom, right, top = figure.axes[0].bbox.extents.astype(int)
    pixels = np.asarray(canvas.buffer_rgba())[::-1][bottom:top, left:right, :3]
    return int((pixels == np.round(255 * np.array(to_rgb(color)))).all(axis=-1).sum())


def test_equal_curves_all_stay_visible(tmp_path):
    for index in range(9):
        write_arm_runs(tmp_path, f"arm{index} {'with a long name ' * 5}{index}", [0])
    figure = hs.build_report(tmp_path).plot_figure()
    colors = {line.get_color() for line in figure.axes[0].lines}
    assert len(colors) == 10
    assert all(count_color_pixels(figure, color) > 5 for color in colors)
    (legend,) = figure.legends
    legend_box = legend.get_window_extent()
    assert not legend_box.overlaps(figure.axes[0].get_tightbbox())
    assert figure.bbox.x0 <= legend_box.x0 and legend_box.x1 <= figure.bbox.x1
    assert [text.get_text()[-1] for text in legend.texts[1:]] == list("012345678")


def test_many_arms_get_a_panel_each(tmp_path):
    for index in range(11):
        write_arm_runs(tmp_path, f"arm{index}", [index])
    report = hs.build_report(tmp_path)
    assert "Of 12 arms" in report.plot_figure().legends[0].get_title().get_text()
    panels = report.plot_figure("curves_by_arm").axes
    assert [axes.lines[-1].get_ydata()[0] for axes in panels[1:]] == list(range(-100, -89))


def test_arm_has_one_style_in_every_environment(tmp_path):
    write_arm_runs(tmp_path, "first", [1], "A-v0")
    for env_id in ("A-v0", "B-v0"):
        write_arm_runs(tmp_path, "second", [2], env_id)
    report = hs.build_report(tmp_path)
    lines = [report.plot_figure("curves", env).axes[0].lines[-1] for env in ("A-v0", "B-v0")]
    lines.append(report.plot_figure("profiles").axes[0].lines[-1])
    assert len({(line.get_label(), line.get_color(), line.get_marker()) for line in lines}) == 1
