"""The random search over settings on validation tasks."""

import pytest

import headstart as hs
from headstart.execution import backends

TUNED_SETTINGS = {
    "env": {"name": "four_rooms", "size": 11},
    "budget": "small",
    "eval": {"episodes": 30},
    "tune": True,
}


def test_tuning_gives_each_arm_equal_trials_on_validation_tasks(monkeypatch, tmp_path):
    jobs = []
    run_job = backends.run_job

    def record_job(job, *args):
        jobs.append(job)
        return run_job(job, *args)

    monkeypatch.setattr(backends, "run_job", record_job)
    run = hs.compare(**TUNED_SETTINGS, method="macros", tuning={"trials": 6}, out=tmp_path)
    assert list(run.metrics) == ["none tuned", "macros tuned"]

    heldout = [job for job in jobs if job.task.split == "heldout"]
    assert len(heldout) == 2 * 5
    for (name, arm), job in zip(run.summary["arms"].items(), (heldout[-1], heldout[0]), strict=True):
        trials = arm["tuning"]["trials"]
        best_settings = arm["tuning"]["picked"]
        assert len({str(trial["settings"]) for trial in trials}) == 6 and trials[0]["settings"] == {}
        assert best_settings == max(trials, key=lambda trial: trial["mean_return"])["settings"]
        assert run.summary["stages"][f"tune {name}"]["lifetimes"] == 6 * 3
        learner = {
            key.removeprefix("learner."): value for key, value in best_settings.items() if "learner." in key
        }
        assert job.learner == job.learner.replace(learner)
    assert sum(job.keep_parameters for job in jobs) == 6  # all trials share one source training
    assert "The settings that tuning selected" in (tmp_path / "report" / "table.md").read_text()


def test_tuning_improves_searched_setting_and_keeps_fixed_one():
    settings = {
        "learner": {"epsilon": 1.0, "step_size": 0.7},
        "tuning": {"learner": {"epsilon": [1.0, 0.01]}},
    }
    (arm,) = hs.compare(**TUNED_SETTINGS, **settings, method="none").summary["arms"].values()
    assert arm["tuning"]["picked"]["learner.epsilon"] == 0.01
    assert not any("learner.step_size" in trial["settings"] for trial in arm["tuning"]["trials"])


@pytest.mark.parametrize("refit", [False, True])
def test_tuning_respects_only_and_refit(refit):
    method = {"name": "advisor", "iterations": 1, "episodes": 5}
    tuning = {"only": ["learner.step_size"], "refit": refit}
    run = hs.compare(**TUNED_SETTINGS, method=method, tuning=tuning, baseline=False)
    (arm,) = run.summary["arms"].values()
    assert sorted(str([*trial["settings"]]) for trial in arm["tuning"]["trials"]) == [
        *["['learner.step_size']"] * 3,
        "[]",
    ]
    assert run.summary["stages"]["advisor"]["lifetimes"] - run.summary["stages"]["advisor"]["reused"] == (
        24 if refit else 6
    )
    with pytest.raises(hs.InputError, match=r"Set tuning\.learner\.gamma="):
        hs.compare(**TUNED_SETTINGS, tuning={"only": ["learner.gamma"]})


def test_tuning_is_independent_of_heldout_tasks():
    def run_tuning(slip):
        tasks = {"heldout": {"shifted": {"slip": {"fixed": slip}}}}
        return hs.compare(**TUNED_SETTINGS, method="none", tasks=tasks).summary["arms"]["none tuned"][
            "tuning"
        ]

    assert run_tuning(0.1) == run_tuning(0.9)


def test_validation_split_uses_source_distribution():
    run = hs.compare(env="chain", budget="smoke", eval={"split": "validation"})
    assert set(run.curves["split"].to_pylist()) == {"source", "validation"}
    assert [task["params"]["length"] for task in run.tasks if task["split"] == "validation"] == [10, 10]
    with pytest.raises(hs.InputError, match="no validation task 7"):
        run.make_env("validation", 7)
