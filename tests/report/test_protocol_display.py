"""How a report shows greedy evaluations, censored times and the speed-up."""

import numpy as np
import pytest
from report_runs import RISING_RETURNS, render_outputs, write_synthetic_run

import headstart as hs
from headstart.results.evaluations import Evaluations


def create_evaluations(returns):
    """Return evaluations after 0, 10 and 20 episodes, which succeed if their return is above -50."""
    values = np.broadcast_to(np.reshape(returns, (3, 1)), (4, 1, 3, 2)).astype(float)
    counts = np.ones(values.shape, int)
    return Evaluations(
        np.array([0, 10, 20]), counts, counts, values, counts, {"success": 1.0 * (values > -50)}
    )


@pytest.fixture
def greedy_directory(tmp_path):
    for seed in range(2):
        evaluations = {
            "none": create_evaluations([-100, -80, -60]),
            "method": create_evaluations([-70, -30, -10 * seed]),
        }
        write_synthetic_run(tmp_path, seed, evaluations=evaluations)
    return tmp_path


def test_greedy_curves_and_table_have_the_stored_values(greedy_directory):
    report = hs.build_report(greedy_directory)
    _, line = report.plot_figure("greedy_return").axes[0].lines
    assert line.get_xydata().tolist() == [[0, -70], [10, -30], [20, -5]]
    assert report.plot_figure("greedy_success_rate").axes[0].lines[1].get_ydata().tolist() == [0, 1, 1]
    # The trapezoid rule gives a mean of (-70 / 2 - 30 - 5 / 2) / 2 = -33.75.
    expected = r"method & $-$33.8 $\pm$ 1.2 & 30.0 $\pm$ 0 & $-$5.00 $\pm$ 5.00 & 1.00 $\pm$ 0 \\"
    assert expected in report.to_latex("greedy")
    assert hs.open_run(greedy_directory / "run0").evaluations.num_rows == 2 * 4 * 3 * 2


def test_arms_can_be_compared_on_a_greedy_metric(greedy_directory):
    table = hs.build_report(greedy_directory, metric="greedy_final_return").table
    assert table["difference"][1].as_py() == pytest.approx(55)
    assert "is unknown" in hs.build_report(greedy_directory, metric="info/absent").warnings[0]
    with pytest.raises(hs.InputError, match="should be one of"):
        hs.build_report(greedy_directory, metric="greedy")


def test_changed_evaluations_count_as_corrupt(greedy_directory):
    paths = [greedy_directory / name / "evaluations.parquet" for name in ("run0", "run1")]
    paths[0].write_bytes(paths[1].read_bytes())
    assert any("do not match their checksum" in text for text in hs.build_report(greedy_directory).warnings)


def test_censored_time_is_formatted_as_lower_bound(tmp_path, capsys):
    """Three tasks are at the threshold after the first 10 episodes, and one counts as all 20."""
    for seed in range(2):
        write_synthetic_run(tmp_path, seed, task_fields=[{"threshold": -100}] * 3 + [{"threshold": 0}])
    outputs = render_outputs(tmp_path, capsys)
    assert all("≥ 12.5 (2 of 8 never)" in outputs[name] for name in ("terminal", "table.md", "index.html"))
    assert r"$\geq$ 12.5 (2 of 8 never)" in outputs["table.tex"]
    report = hs.build_report(tmp_path, metric="episodes_to_threshold")
    assert "(2 of 8 never)" in report.to_latex("overview") and "count as the whole budget" in report.answer


def test_speedup_is_in_table_and_answer(tmp_path):
    """The arm's episodes take 5 steps and the baseline's 10, and their returns are almost equal."""
    for seed in range(2):
        write_synthetic_run(tmp_path, seed, RISING_RETURNS + 1e-3, steps=5)
    report = hs.build_report(tmp_path)
    assert report.table["speedup"][1].as_py() == pytest.approx(2, rel=1e-3)
    assert r"2.00$\times$" in report.to_latex("speed")
    assert "with a speed-up in steps of 2.00" in report.answer
