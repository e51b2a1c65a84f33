import pytest
from report_runs import create_smoke_run, load_directory, write_directory_report

import headstart as hs
from headstart.config.presets import load_preset
from headstart.reproduction import paper_figures


@pytest.mark.parametrize("name", ["fig_3_1", "fig_3_5", "fig_3_8", "macro_paper_dragon_age"])
def test_preset_report_has_requested_figures(name, command, request):
    if "dragon_age" in name:
        request.getfixturevalue("real_maps")
    command(f"experiments={name}", "budget=smoke", "out=sweep")
    directory = command.cwd / "sweep" / "report"
    for figure_name in ("curves", *load_preset(name).figures):
        assert list(directory.glob(f"*{figure_name}*.png"))
    assert "a verdict needs at least 2 seeds" in (directory / "table.md").read_text()


def test_option_report_has_behavior_and_training_figures(command):
    overrides = ("budget=smoke", "env.size=13", "method=options,random_options")
    command("experiments=fig_4_2", *overrides, "out=sweep")
    names = {path.stem for path in (command.cwd / "sweep" / "report").glob("*.png")}
    assert {"prior_options", "prior_random_options", "training_printed", "options_on_the_map"} <= names


def test_options_figure_selects_arms_by_prior_content(tmp_path, monkeypatch):
    def list_directory_names(*results):
        return [result.directory.path.name for result in results]

    monkeypatch.setattr(paper_figures, "plot_training_effect", list_directory_names)
    create_smoke_run(tmp_path / "trained", method=hs.LearnedOptions(name="fitted", epochs=1, max_options=1))
    create_smoke_run(tmp_path / "macros", method="random_macros")
    assert paper_figures.plot_options_on_grid(load_directory(tmp_path).groups[0]) is None
    create_smoke_run(tmp_path / "untrained", method=hs.RandomOptions(name="unfitted"))
    assert paper_figures.plot_options_on_grid(load_directory(tmp_path).groups[0]) == ["untrained", "trained"]


def test_random_paths_have_one_panel_per_set_of_skills(tmp_path):
    create_smoke_run(tmp_path / "explorer", method="ez_greedy")
    for count in (2, 3):
        create_smoke_run(tmp_path / str(count), method={"name": "random_macros", "count": count})
    figure = paper_figures.plot_random_paths(load_directory(tmp_path).groups[0])
    assert [axes.get_title() for axes in figure.axes] == [
        "none",
        "random_macros count=2",
        "random_macros count=3",
    ]


def test_filter_check_table_has_matching_exact_and_sampled_values(command):
    command("experiments=table_4_1", "seed=1", "out=sweep")
    lines = (command.cwd / "sweep/report/table.md").read_text().splitlines()
    header_index = next(index for index, line in enumerate(lines) if "Pr(h), exact" in line)
    cells = lines[header_index + 2].split("|")[3:-1]
    assert len(cells) == 6
    for exact, sampled in zip(cells[::2], cells[1::2], strict=True):
        mean, error = map(float, sampled.split("±"))
        assert abs(mean - float(exact)) < 4 * error < 0.2 * mean


def test_advisor_report_has_figures_and_credit_horizon(command):
    command("experiments=fig_5_6", "budget=smoke", "method=advisor", "out=sweep")
    directory = command.cwd / "sweep" / "report"
    for name in ("meta_training", "early_and_late", "advisor_alone", "null_actions"):
        assert (directory / f"{name}_advisor.png").exists()
    assert "credited with the rest of the episode" in (directory / "table.md").read_text()


def test_preset_applies_only_to_its_own_runs(tmp_path):
    claim = {"text": "A", "arm": "none", "quantity": "cells_visited", "between": [0, 1]}
    preset = {"title": "Custom", "figures": ["end_states"], "claims": [claim]}
    create_smoke_run(tmp_path / "grid", method="none", preset=preset)
    create_smoke_run(tmp_path / "chain", env="chain", method="none")
    directory = write_directory_report(tmp_path)
    assert [path.name for path in directory.glob("*end_states.png")] == ["four_rooms-end_states.png"]
