"""Greedy evaluation in a run: its settings, its file and its metrics."""

import numpy as np
import pyarrow.parquet as pq
import pytest
from gymnasium_tasks import SMOKE_SETTINGS

import headstart as hs
from headstart.results import metrics
from headstart.results.curves import Curves, read_curves
from headstart.results.evaluations import Evaluations

INFO_ENV = {"name": "gymnasium", "id": "info_envs:ScriptedInfoEnv-v0"}


def test_run_stores_evaluations_of_each_arm(tmp_path):
    evaluation = {"steps": 600, "test_interval": 250, "test_episodes": 2, "info_metrics": ["score"]}
    learner = {"name": "q_learning", "epsilon": 0.5}
    settings = {
        "method": "ez_greedy",
        "learner": learner,
        "report": {"figures": False, "metric": "info/score"},
    }
    run = hs.compare(**SMOKE_SETTINGS | settings, env=INFO_ENV, eval=evaluation, out=tmp_path)
    table = pq.read_table(tmp_path / "evaluations.parquet").to_pydict()
    assert table["global_step"][:8] == table["position"][:8] == [0, 0, 250, 250, 500, 500, 600, 600]
    assert table["info/score"] == table["return"]
    assert table["success"] == [float(value >= 3) for value in table["return"]]
    assert "evaluations.parquet" in run.summary["checksums"]
    for curves in read_curves(tmp_path / "curves.parquet", "heldout"):
        scores = run.metrics[curves.arm]
        assert curves.evaluations.positions.tolist() == [0, 250, 500, 600]
        assert scores["greedy_final_return"] == scores["greedy_final_info/score"] == 5
        assert scores["greedy_final_success_rate"] == 1
        assert scores["greedy_jumpstart"] == 0  # the arms have the same initial policy and test seeds
        assert scores["mean_return"] < 4.5


def test_sequential_protocol_evaluates_updated_arm():
    settings = SMOKE_SETTINGS | {"method": "advisor", "tasks": {"n_source": 1, "n_heldout": 2}}
    run = hs.compare(
        **settings, env="four_rooms", protocol="sequential", eval={"episodes": 4, "test_episodes": 1}
    )
    assert [scores["greedy_jumpstart"] for scores in run.metrics.values()] == [0, 0]


def test_greedy_metrics_flag_lifetimes_that_never_reach_threshold():
    returns = np.array([[0, 10, 10], [2, 2, 4]], float).reshape(2, 1, 3, 1)
    positions = np.array([0, 80, 100])
    steps = np.broadcast_to(positions[:, None], returns.shape)
    log = np.full((2, 1, 4), 25)
    successes = {"success": np.broadcast_to([0.0, 0, 0, 1], log.shape)}
    evaluations = Evaluations(positions, steps, steps, returns, steps, {})
    curves = Curves("none", "arm", "heldout", 1.0 * log, log, log, None, 100, successes, evaluations)
    values = metrics.compute_task_metrics(curves, np.zeros(2), np.array([10, 10]), 50)
    assert values["greedy_mean_return"].tolist() == [6, 2.2]
    assert values["greedy_final_return"].tolist() == [10, 4]
    assert values["greedy_steps_to_threshold"].tolist() == [80, 100]
    assert values["greedy_never_reached"].tolist() == [0, 1]
    assert values["final_success_rate"].tolist() == [0.5, 0.5]
    assert values["success_rate"].tolist() == [0.25, 0.25]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"eval": {"test_interval": 5, "test_episodes": 0}}, "test_episodes=0 disables"),
        ({"eval": {"steps": 10**6, "test_interval": 10}}, "Raise test_interval, which counts steps"),
        ({"report": {"metric": "greedy_final_return"}}, "needs greedy evaluations"),
        ({"eval": {"test_episodes": 1}, "report": {"metric": "greedy_steps_to_threshold"}}, "Set eval.steps"),
        ({"report": {"metric": "info/score"}}, "Add score to eval.info_metrics"),
        ({"report": {"metric": "score"}}, "one of mean_return"),
    ],
)
def test_run_rejects_invalid_evaluation_settings(settings, message):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(env="chain", method="none", budget="smoke", **settings)
