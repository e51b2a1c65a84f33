"""The warnings about options that failed to learn."""

import pytest

import headstart as hs
from headstart.methods.options.diagnosis import detect_failures


@pytest.mark.parametrize("objective, is_underfit", [("printed", True), ("likelihood", False)])
def test_run_warns_if_the_objective_underfits(objective, is_underfit):
    run = hs.compare(
        env="four_rooms",
        method={"name": "options", "objective": objective},
        source={"solver": "exact", "demonstrations": 1},
        eval={"episodes": 1},
    )
    assert ("do not fit the demonstrations" in " ".join(run.summary["notes"])) == is_underfit


@pytest.mark.parametrize(
    "decisions, terminations, expected", [(0.95, 30, "one step"), (0.01, 0.2, "never ending")]
)
def test_detect_failures_reports_collapse(decisions, terminations, expected):
    metrics = {"log_likelihood": -0.2, "decisions": decisions, "terminations": terminations}
    (warning,) = detect_failures(metrics, -1.0, "likelihood")
    assert expected in warning


def test_detect_failures_accepts_options_of_intermediate_duration():
    metrics = {"log_likelihood": -0.2, "decisions": 0.2, "terminations": 4}
    assert detect_failures(metrics, -1.0, "likelihood") == []


def test_detect_failures_accepts_rare_terminations_if_termination_is_forced():
    metrics = {"log_likelihood": -0.2, "decisions": 0.01, "terminations": 0.2}
    assert detect_failures(metrics, -1.0, "likelihood", has_forced_termination=True) == []
