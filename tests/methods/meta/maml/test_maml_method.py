import pytest
from method_runs import SMOKE_CONFIG

import headstart as hs


def test_maml_initialization_doubles_cartpole_return():
    method = {"name": "maml", "iterations": 25}
    run = hs.compare(env="cartpole", method=method, eval={"episodes": 20}, tasks={"n_heldout": 4})
    baseline_return, maml_return = (metrics["mean_return"] for metrics in run.metrics.values())
    assert maml_return > 2 * baseline_return
    assert run.prior.parameters
    assert run.prior.explorer is None


@pytest.mark.parametrize("tasks_at_once", [1, 3])
@pytest.mark.parametrize("steps_per_task", [1, 500])
def test_maml_stops_at_first_iteration_that_reaches_step_budget(steps_per_task, tasks_at_once):
    def run_maml(method, **overrides):
        method = {"name": "maml", "tasks_at_once": tasks_at_once, **method}
        config = {"env": "cartpole", "learner": "reinforce", "tasks": {"n_source": 3}, **SMOKE_CONFIG}
        return hs.compare(**config, method=method, jobs=1, **overrides)

    run = run_maml({}, source={"steps": steps_per_task})
    iteration_count = len(run.prior.details["adaptation"])
    assert run.summary["stages"]["maml"]["steps"] >= 3 * steps_per_task
    assert run.prior.content_hash == run_maml({"iterations": iteration_count}).prior.content_hash
    if steps_per_task == 1:
        assert iteration_count == 1
    else:
        shorter_run = run_maml({"iterations": iteration_count - 1})
        assert shorter_run.summary["stages"]["maml"]["steps"] < 3 * steps_per_task


def test_maml_rejects_iterations_with_step_budget():
    with pytest.raises(hs.InputError, match=r"method\.iterations has no effect"):
        hs.compare(env="cartpole", method={"name": "maml", "iterations": 3}, source={"steps": 100})


def test_maml_rejects_tabular_learner():
    with pytest.raises(hs.InputError, match="needs learner=ppo or reinforce"):
        hs.compare(env="chain", method="maml")
