import csv

import numpy as np
import pytest
from report_runs import (
    RISING_RETURNS,
    compute_csv_rows,
    compute_method_row,
    create_seed_runs,
    create_smoke_run,
    load_directory,
    render_outputs,
    sample_noise,
    write_synthetic_run,
)
from scipy import stats

import headstart as hs
from headstart.report import figures, tables


@pytest.fixture(scope="module")
def runs_directory(tmp_path_factory):
    return create_seed_runs(tmp_path_factory.mktemp("runs"))


def compute_task_means(directory, method, arm):
    """Return the mean return of `arm` on each held-out task of each seed, from the stored curves."""
    returns = [
        row["return"]
        for seed in range(3)
        for row in hs.open_run(directory / f"{method}{seed}").curves.to_pylist()
        if (row["arm"], row["split"]) == (arm, "heldout")
    ]
    return np.reshape(returns, (12, 20)).mean(axis=1)


def test_csv_matches_stored_curves(runs_directory):
    rows = compute_csv_rows(runs_directory)
    means = compute_task_means(runs_directory, "macros_lzw", "macros_lzw")
    baseline_means = compute_task_means(runs_directory, "macros_lzw", "none")
    row = rows["four_rooms", "macros_lzw"]
    assert (row["seeds"], row["tasks"], rows["four_rooms", "none"]["tasks"]) == ("3", "12", "12")
    expected = {
        "mean": means.mean(),
        "standard_error": means.reshape(3, 4).mean(axis=1).std(ddof=1) / 3**0.5,
        "iqm": np.sort(means)[3:9].mean(),
        "difference": (means - baseline_means).mean(),
        "probability_of_improvement": (means > baseline_means).mean(),
    }
    assert {name: float(row[name]) for name in expected} == pytest.approx(expected)
    assert float(row["ci_low"]) < expected["difference"] < float(row["ci_high"])


def test_csv_accepts_any_baseline_and_metric(runs_directory):
    means = compute_task_means(runs_directory, "macros_lzw", "macros_lzw")
    gains = means - compute_task_means(runs_directory, "ez_greedy", "ez_greedy")
    row = compute_csv_rows(runs_directory, baseline="ez_greedy", metric="regret")["four_rooms", "macros_lzw"]
    assert float(row["difference"]) == pytest.approx(-gains.mean())
    assert float(row["probability_of_improvement"]) == pytest.approx((gains > 0).mean())
    for metric in tables.METRICS:
        row = compute_csv_rows(runs_directory, metric=metric)["four_rooms", "ez_greedy"]
        if metric == "steps_to_threshold":  # which needs a step budget
            assert row["ci_high"] == ""
        else:
            assert np.isfinite(float(row["ci_high"]))
    with pytest.raises(hs.InputError, match="Did you mean ez_greedy"):
        compute_csv_rows(runs_directory, baseline="ez_gredy")


def test_csv_compares_constructed_prior_with_baseline(tmp_path):
    prior = hs.Prior(hs.FourRooms().get_spaces().actions, hs.MacroSet(macros=((0, 0), (1, 1))))
    metrics = create_smoke_run(tmp_path / "run", prior=prior).metrics
    row = compute_csv_rows(tmp_path)["four_rooms", "given saved"]
    gain = metrics["given saved"]["mean_return"] - metrics["none"]["mean_return"]
    assert (row["baseline"], float(row["difference"])) == ("none", pytest.approx(gain))


def test_linearize_values_preserves_ratio_of_means(runs_directory):
    (group,) = load_directory(runs_directory).groups
    assert group.find_arm("none").linearize_values("regret_share") == pytest.approx(np.ones((3, 4)))
    arm = group.find_arm("macros_lzw")
    expected = arm.compute_values("regret").mean() / arm.baseline.compute_values("regret").mean()
    assert arm.linearize_values("regret_share").mean() == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["regret_share", "transfer_ratio", "jumpstart", "regret"])
@pytest.mark.parametrize("other_name", ["ez_greedy", "none"])
def test_compute_differences_equals_difference_of_values(metric, other_name, runs_directory):
    (group,) = load_directory(runs_directory).groups
    arm = group.find_arm("macros_lzw")
    other_arm = group.find_arm(other_name)
    expected = arm.compute_values(metric) - other_arm.compute_values(metric)
    assert arm.compute_differences(other_arm, metric) == pytest.approx(expected)


def test_compute_row_caches_by_metric(tmp_path):
    write_synthetic_run(tmp_path, 0)
    (group,) = load_directory(tmp_path).groups
    means = [tables.compute_row(group, group.arms[0], metric)["mean"] for metric in ("mean_return", "regret")]
    assert means == pytest.approx([-55, 55])


def test_standard_error_is_over_seeds_in_tables_and_bands(tmp_path, capsys):
    offsets = [0, 100, 500]
    for seed, offset in enumerate(offsets):
        write_synthetic_run(tmp_path, seed, RISING_RETURNS + offset)
    expected = stats.sem(offsets)
    outputs = render_outputs(tmp_path, capsys)
    row = list(csv.DictReader(outputs.pop("table.csv").splitlines()))[1]
    assert (float(row["standard_error"]), row["standard_error_over"]) == (pytest.approx(expected), "seeds")
    assert all(f"{expected:.1f}" in text and "error over seeds" in text for text in outputs.values())
    band = figures.plot_learning_curves(load_directory(tmp_path).groups[0]).axes[0].collections[1]
    vertices = band.get_paths()[0].vertices
    assert np.ptp(vertices[vertices[:, 0] == 1, 1]) == pytest.approx(2 * expected)


@pytest.mark.parametrize(("metric", "expected"), [("regret_share", -0.99), ("transfer_ratio", 0.99)])
def test_ratio_difference_accounts_for_shared_denominator(metric, expected, tmp_path):
    for seed in range(5):
        baseline_returns = RISING_RETURNS * np.exp(sample_noise(seed)[:, :, :1])
        write_synthetic_run(tmp_path, seed, 0.01 * baseline_returns, baseline_returns)
    row = compute_method_row(tmp_path, metric)
    assert (row["ci_low"], row["ci_high"]) == pytest.approx((expected, expected))
    assert row["standard_error"] == pytest.approx(0, abs=1e-9)
