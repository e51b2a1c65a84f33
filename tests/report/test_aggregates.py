import csv

import numpy as np
import pytest
from report_runs import RISING_RETURNS, load_directory, write_arm_runs, write_synthetic_run

import headstart as hs
from headstart.report.aggregates import compute_aggregates
from headstart.report.layouts import format_csv
from headstart.report.load_runs import load_report_data
from headstart.report.selection import ReportSelection
from headstart.results.run_directory import find_runs


@pytest.fixture(scope="module")
def runs_directory(tmp_path_factory):
    """On A-v0, `none` rises from -100 to -10 with a mean of -55. On B-v0, all returns are 10 times those."""
    directory = tmp_path_factory.mktemp("runs")
    write_arm_runs(directory, "good", [0, 10, 10, 20], "A-v0")
    write_arm_runs(directory, "bad", [-5] * 4, "A-v0")
    write_arm_runs(directory, "good", [100, 200, 300, 400], "B-v0", 10 * RISING_RETURNS)
    write_arm_runs(directory, "bad", [0] * 4, "B-v0", 10 * RISING_RETURNS)
    return directory


def load_aggregates(directory, metric="mean_return", **selection):
    config = load_directory(directory, metric=metric).config
    report_data = load_report_data(find_runs([directory]), config, selection=ReportSelection(**selection))
    return compute_aggregates(report_data)


def get_iqms(aggregates):
    return {arm.name: float(arm.iqm.value) for arm in aggregates.arms}


def list_scales(aggregates):
    return [
        score
        for scale in aggregates.normalizations.values()
        for score in (scale.zero_score, scale.unit_score)
    ]


def test_reference_scores_give_hand_computed_iqm_and_profile(runs_directory):
    aggregates = load_aggregates(runs_directory, reference_scores={"A-v0": (-100, 0), "B-v0": (-1000, 0)})
    # The scores of `good` are 0.45, 0.55, 0.55, 0.65 on A-v0, and 0.55, 0.65, 0.75, 0.85 on B-v0.
    assert get_iqms(aggregates) == pytest.approx({"none": 0.45, "bad": 0.425, "good": 0.6})
    good = aggregates.arms[-1]
    assert good.compute_profile(np.array([0.5, 0.6, 0.8])).value == pytest.approx([7 / 8, 4 / 8, 1 / 8])
    assert 0.45 < good.iqm.low < 0.6 < good.iqm.high < 0.85


def test_default_scale_spans_initial_and_final_returns(runs_directory):
    aggregates = load_aggregates(runs_directory)
    assert list_scales(aggregates) == pytest.approx([-105, 0, -1000, 150])
    assert get_iqms(aggregates)["none"] == pytest.approx((50 / 105 + 450 / 1150) / 2)


def test_filtering_changes_no_aggregate(runs_directory):
    expected = load_aggregates(runs_directory)
    filtered = load_aggregates(runs_directory, arms=["good"])
    assert list_scales(filtered) == list_scales(expected)
    assert filtered.build_csv_rows()["aggregate.csv"] == expected.build_csv_rows()["aggregate.csv"][-1:]


def test_lowest_regret_is_normalized_to_one(runs_directory):
    aggregates = load_aggregates(runs_directory, "regret")
    assert list_scales(aggregates) == pytest.approx([60, 35, 550, 150])


@pytest.mark.parametrize(
    ("reference_scores", "message"),
    [
        ({"C-v0": (0, 1)}, "The environments are 'A-v0', 'B-v0'"),
        ({"A-v0": (1, 1)}, "must differ"),
        ({"A-v0": (0, -100)}, "worse mean_return first"),
        ({"A-v0": (0, np.inf)}, "finite"),
    ],
)
def test_invalid_reference_scores_are_rejected(reference_scores, message, runs_directory):
    with pytest.raises(hs.InputError, match=message):
        hs.build_report(runs_directory, reference_scores=reference_scores).to_latex()


def test_partial_arms_and_constant_environments_are_named(tmp_path):
    for env_id in ("A-v0", "B-v0"):
        write_arm_runs(tmp_path, "shared", [1, 2], env_id)
    write_arm_runs(tmp_path, "partial", [1, 2], "A-v0")
    write_arm_runs(tmp_path, "shared", [0, 0], "Flat-v0", 0 * RISING_RETURNS)
    aggregates = load_aggregates(tmp_path)
    assert list(get_iqms(aggregates)) == ["none", "shared"]
    assert "Flat-v0 is left out" in aggregates.omissions[0] and "partial" in aggregates.omissions[1]


def test_heldout_sets_of_one_run_form_one_stratum(tmp_path):
    for seed in range(3):
        task_fields = [{"set": name} for name in ("near", "near", "far", "far")]
        write_synthetic_run(tmp_path, seed, RISING_RETURNS + seed, task_fields=task_fields)
    assert [stratum.shape for stratum in load_aggregates(tmp_path).arms[-1].strata] == [(3, 2)]


def test_report_writes_aggregates_in_every_format(runs_directory, tmp_path):
    scores = {"A-v0": (-100, 0), "B-v0": (-1000, 0)}
    hs.build_report(runs_directory, arms=["good"], reference_scores=scores).save(tmp_path)
    (row,) = csv.DictReader((tmp_path / "aggregate.csv").read_text().splitlines())
    assert float(row["normalized_iqm"]) == pytest.approx(0.6)
    score_rows = list(csv.DictReader((tmp_path / "scores.csv").read_text().splitlines()))
    assert [float(row["normalized_score"]) for row in score_rows[:4]] == pytest.approx(
        [0.45, 0.55, 0.55, 0.65]
    )
    profile_rows = list(csv.DictReader((tmp_path / "profiles.csv").read_text().splitlines()))
    assert [float(profile_rows[50][name]) for name in ("threshold", "fraction")] == [0.5, 7 / 8]
    assert "good & 4 & 0.60 & " in (tmp_path / "table.tex").read_text()
    assert "| A-v0 | -100.0 | 0 | given |" in (tmp_path / "table.md").read_text()
    page = (tmp_path / "index.html").read_text()
    assert all(
        f"{name}.png" in page and (tmp_path / f"{name}.pdf").exists() for name in ("aggregate", "profiles")
    )


def test_csv_keeps_label_as_text(runs_directory):
    aggregates = load_aggregates(runs_directory, arms=["good"], rename={"good": "=SUM(1)"})
    assert all("'=SUM(1)" in format_csv(rows) for rows in aggregates.build_csv_rows().values())
