import pytest
from method_runs import SMOKE_CONFIG

import headstart as hs
from headstart.execution import cache


@pytest.mark.parametrize(
    "overrides",
    [
        {"method": {"name": "advisor", "algorithm": "reinforce", "iterations": 4}},
        {"method": {"name": "advisor", "algorithm": "ppo", "iterations": 4}},
        {"method": {"name": "maml", "iterations": 4}},
        {"method": "maml", "source": {"steps": 400}},
        {"method": {"name": "pooled", "episodes": 4}},
    ],
    ids=["advisor_reinforce", "advisor_ppo", "maml", "maml_step_budget", "pooled"],
)
def test_iterations_resume_from_checkpoint_to_same_prior(overrides, tmp_path, monkeypatch):
    config = {"env": "cartpole", "learner": "reinforce", **SMOKE_CONFIG, **overrides}
    uninterrupted_run = hs.compare(**config, jobs=2)
    saved_iterations = []
    save_checkpoint = cache.Checkpoint.save

    def save_and_interrupt(checkpoint, state):
        if isinstance(state, list):  # a single lifetime's checkpoint is a dict
            save_checkpoint(checkpoint, state)
            saved_iterations.append(state[0]["iteration_count"])
            if len(saved_iterations) == 2:
                raise KeyboardInterrupt

    monkeypatch.setattr(cache, "CHECKPOINT_SECONDS", 0)
    monkeypatch.setattr(cache.Checkpoint, "save", save_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        hs.compare(**config, out=tmp_path, jobs=1)
    resumed_run = hs.compare(**config, out=tmp_path, jobs=1)
    iteration_count = len(resumed_run.prior.details["adaptation"]) if "source" in overrides else 4
    assert iteration_count > 2
    assert saved_iterations == list(range(1, iteration_count + 1))
    assert resumed_run.prior.content_hash == uninterrupted_run.prior.content_hash
    assert resumed_run.summary["arms"] == uninterrupted_run.summary["arms"]
