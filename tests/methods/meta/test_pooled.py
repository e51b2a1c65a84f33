from types import SimpleNamespace

import pytest

import headstart as hs


def test_pooled_initialization_doubles_cartpole_return():
    method = {"name": "pooled", "use": "start", "episodes": 100}
    run = hs.compare(env="cartpole", method=method, eval={"episodes": 20}, tasks={"n_heldout": 4})
    baseline_return, pooled_return = (metrics["mean_return"] for metrics in run.metrics.values())
    assert pooled_return > 2 * baseline_return
    assert run.prior.parameters
    assert run.prior.explorer is None


def test_pooled_explorer_supports_tabular_learner():
    run = hs.compare(
        env={"name": "chain", "length": 12},
        tasks={"name": "random", "n_heldout": 2},
        method={"name": "pooled", "episodes": 20},
        eval={"episodes": 5},
    )
    assert run.prior.explorer.kind == "advice"
    assert not run.prior.parameters
    source_steps = run.summary["arms"]["pooled episodes=20"]["source_steps"]
    assert run.summary["stages"]["pooled"]["steps"] == source_steps > 80


@pytest.mark.parametrize(("learner_class", "key"), [(hs.PPO, "learning_rate"), (hs.QLearning, "step_size")])
def test_pooled_scales_learning_rate_of_neural_and_tabular_learners(learner_class, key):
    source = SimpleNamespace(learner=learner_class(**{key: 0.5}))
    learner = hs.Pooled(use="start", learning_rate_scale=0.25).build_pretraining_learner(source)
    assert getattr(learner, key) == 0.125


def test_pooled_rejects_initial_table_when_states_differ():
    with pytest.raises(hs.InputError, match="states differ"):
        hs.compare(env="chain", method={"name": "pooled", "use": "start"})
