import pytest
from report_runs import RISING_RETURNS, load_directory, render_outputs, write_synthetic_run

from headstart.report import figure_export, figures, tables
from headstart.reproduction.leaderboard import build_leaderboard
from headstart.reproduction.paper_figures import plot_single_tasks


@pytest.mark.parametrize(("value", "warning"), [(0, "No arm earned any reward"), (-200, "returned")])
def test_constant_returns_are_reported_in_every_output(value, warning, tmp_path, capsys):
    write_synthetic_run(tmp_path, 0, value, value)
    assert all(warning in text for text in render_outputs(tmp_path, capsys).values())


@pytest.mark.parametrize(
    ("format_version", "source_steps", "expected_cost"), [(1, 0, "n/a"), (2, None, "n/a"), (2, 5000, "5,000")]
)
def test_loaded_prior_counts_as_one_prior(format_version, source_steps, expected_cost, tmp_path, capsys):
    settings = {"learner": {"name": "q_learning"}, "method": {"name": "macros", "checksum": "abc"}}
    arm_fields = {"settings": settings, "source_steps": source_steps}
    for seed in range(3):
        returns = RISING_RETURNS + seed
        write_synthetic_run(tmp_path, seed, returns, arm_fields=arm_fields, format=format_version)
    assert all("one loaded prior" in text for text in render_outputs(tmp_path, capsys).values())
    (group,) = load_directory(tmp_path).groups
    comparison, _ = tables.build_comparison_tables(group, "mean_return")
    assert comparison[2][1] == "3 (one prior)"
    assert tables.build_speed_table(group)[2][-1] == expected_cost
    assert build_leaderboard(group)[1][3] == expected_cost


@pytest.mark.parametrize(
    ("fields", "label"),
    [
        ({"task_fields": [{"equals_source": True}] * 4}, "not held out: tasks same as source"),
        ({"task_fields": [{"equals_source": True}, {}, {}, {}]}, "not held out: 1 of 4 tasks same as source"),
        (
            {"format": 1, "notes": ["The tasks do not vary, so this measures reuse."]},
            "not held out: tasks same as source",
        ),
    ],
)
def test_source_tasks_are_labeled_in_every_output(fields, label, tmp_path, capsys):
    write_synthetic_run(tmp_path, 0, RISING_RETURNS + 1, **fields)
    assert all(label in text for text in render_outputs(tmp_path, capsys).values())
    (group,) = load_directory(tmp_path).groups
    assert label in figures.plot_learning_curves(group).axes[0].get_title()
    figure = plot_single_tasks(group)
    figure_export._add_labels(figure, group)
    assert label in figure.get_suptitle()
