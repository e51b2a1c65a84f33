import os

import pytest
from report_runs import (
    RISING_RETURNS,
    compute_csv_rows,
    compute_method_row,
    create_smoke_run,
    load_directory,
    write_directory_report,
    write_synthetic_run,
)

import headstart as hs
from headstart.report import figures, styles, tables


def test_runs_with_different_settings_are_not_pooled(tmp_path):
    create_smoke_run(tmp_path / "a", method="ez_greedy")
    create_smoke_run(tmp_path / "b", method="ez_greedy", seed=1, learner={"epsilon": 0.3})
    create_smoke_run(tmp_path / "c", method="ez_greedy", seed=2, eval={"episodes": 7})
    method = {"name": "ez_greedy", "exponent": 3}
    create_smoke_run(tmp_path / "d", method=method, seed=3, arm="ez_greedy", baseline=False)
    rows = compute_csv_rows(tmp_path)
    arms = {(*key, row["seeds"], row["baseline"]) for key, row in rows.items() if row["method"] != "none"}
    assert arms == {
        ("four_rooms eval.episodes=20", "ez_greedy method.exponent=2", "1", "none"),
        ("four_rooms eval.episodes=20", "ez_greedy method.exponent=3", "1", "none"),
        ("four_rooms eval.episodes=20", "ez_greedy learner.epsilon=0.3", "1", "none learner.epsilon=0.3"),
        ("four_rooms eval.episodes=7", "ez_greedy", "1", "none"),
    }
    assert rows["four_rooms eval.episodes=20", "ez_greedy method.exponent=3"]["difference"] == ""


def test_baseline_is_recognized_under_another_name(tmp_path):
    create_smoke_run(tmp_path / "baseline", method=hs.NoPrior(name="scratch"), baseline=False)
    create_smoke_run(tmp_path / "method", method="ez_greedy", baseline=False)
    (group,) = load_directory(tmp_path).groups
    baseline = group.find_arm("scratch")
    assert group.find_arm("ez_greedy").baseline is baseline
    assert figures.select_plotted_arms(group)[baseline].color not in styles.COLORS


def test_unfinished_and_corrupt_runs_are_marked_and_omitted(tmp_path):
    paths = [write_synthetic_run(tmp_path, seed) for seed in range(3)]
    (paths[0] / "summary.json").unlink()
    os.truncate(paths[1] / "curves.parquet", 300)
    text = (write_directory_report(tmp_path) / "table.md").read_text()
    row = compute_method_row(tmp_path)
    assert (row["seeds"], row["unfinished"]) == (1, 2)
    assert "method \\*" in text
    assert "is corrupt" in text
    assert "With one seed" in text


def test_failed_run_contributes_no_results(tmp_path):
    write_synthetic_run(tmp_path, 0)
    (write_synthetic_run(tmp_path, 1, RISING_RETURNS + 1000) / "error.txt").write_text("RuntimeError")
    row = compute_method_row(tmp_path)
    assert (row["seeds"], row["unfinished"], row["mean"]) == (1, 1, pytest.approx(-55))


@pytest.mark.parametrize(
    ("old_fields", "new_fields", "label"),
    [
        ({"code": "aaa"}, {"code": "bbb"}, "headstart code=bbb"),
        ({"versions": {"numpy": "2.4"}}, {"versions": {"numpy": "2.5"}}, "package:numpy=2.5"),
        ({"dependencies": {"module:sim": "a"}}, {"dependencies": {"module:sim": "b"}}, "module:sim=b"),
    ],
)
def test_versions_are_not_pooled(old_fields, new_fields, label, tmp_path):
    for seed in (0, 1):
        write_synthetic_run(tmp_path, seed, **old_fields)
    for seed in (2, 3):
        write_synthetic_run(tmp_path, seed, RISING_RETURNS + 100, **new_fields)
    groups = load_directory(tmp_path).groups
    assert [list(group.find_arm("method").seed_results) for group in groups] == [[0, 1], [2, 3]]
    assert groups[1].title == f"four_rooms (version 2: {label})"


def test_dependency_of_one_run_does_not_split_group(tmp_path):
    for seed in range(2):
        write_synthetic_run(tmp_path, seed, dependencies={f"file:level{seed}.txt": str(seed)})
    assert compute_method_row(tmp_path)["seeds"] == 2


def test_runs_with_one_seed_and_different_tasks_keep_their_baselines(tmp_path):
    write_synthetic_run(tmp_path, 0, RISING_RETURNS + 1)
    task_fields = [{"content": "other"}] * 4
    write_synthetic_run(tmp_path, 0, RISING_RETURNS + 52, RISING_RETURNS + 50, task_fields=task_fields)
    groups = load_directory(tmp_path).groups
    rows = [tables.compute_row(group, group.find_arm("method"), "mean_return") for group in groups]
    assert [row["difference"] for row in rows] == pytest.approx([1, 2])


def test_remark_of_one_run_names_its_seed(tmp_path):
    runs = [create_smoke_run(tmp_path / str(seed), method="macros_search", seed=seed) for seed in (4, 5)]
    remarks = load_directory(tmp_path).remarks
    for run in runs:
        assert f"{run.summary['remarks'][-1]} (four_rooms, seed {run.config['seed']})" in remarks


def test_only_remarks_are_truncated(tmp_path):
    warnings = [f"Warning {index}." for index in range(12)]
    write_synthetic_run(tmp_path, 0, notes=warnings, remarks=[f"Remark {index}." for index in range(12)])
    report_data = load_directory(tmp_path)
    assert report_data.warnings[-12:] == warnings
    assert report_data.remarks[7:] == ["Remark 7.", "4 more remarks are in the runs' summary.json."]
