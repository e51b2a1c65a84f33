import pytest
from method_runs import FOUR_ROOMS_CONFIG, get_arm_metrics

import headstart as hs
from headstart.execution import backends

SCRAMBLED_CONFIG = {"env": {"name": "gridworld", "size": 12}, "tasks": "scrambled", "budget": "small"}
TRAINING_TASK_INDICES = []


class TaskRecordingMethod(hs.Method):
    """Records the tasks of each extraction. The macro's length, minus 2, is the extraction's index."""

    name: str = "task_recording"

    def extract(self, source, rng):
        TRAINING_TASK_INDICES.append({task.index for task in source.tasks})
        return hs.Prior(source.actions, hs.MacroSet(macros=((0,) * (1 + len(TRAINING_TASK_INDICES)),)))


def test_auto_selects_best_candidate_and_reports_verdicts():
    method = {"name": "auto", "candidates": ["ez_greedy", "macros_search", "maml"]}
    run = hs.compare(**FOUR_ROOMS_CONFIG, method=method)
    verdicts = run.prior.details["verdicts"]
    assert run.prior.details["chosen"] == "macros_search"
    assert get_arm_metrics(run)["regret_share"] < 0.5
    assert "was skipped" in verdicts["maml"]
    assert verdicts["macros_search"] in " ".join(run.summary["remarks"])


def test_auto_accepts_sufficient_candidate_within_three_times_its_cost():
    config = FOUR_ROOMS_CONFIG | {"learner": "rmax", "baseline": False, "jobs": 1}
    auto_run, model_run = (hs.compare(**config, method=method) for method in ("auto", "model"))
    (auto_arm,), (model_arm,) = (run.summary["arms"].values() for run in (auto_run, model_run))
    assert auto_arm["prior_checksum"] == model_arm["prior_checksum"]
    assert model_arm["source_steps"] < auto_arm["source_steps"] < 3 * model_arm["source_steps"]
    assert auto_run.prior.details["verdicts"]["max_q_init"] == "was not compared in full"


def test_auto_default_candidates_depend_on_learner(command):
    assert "name: macros_search" in command("env=four_rooms", "method=auto", "--cfg", "job").stdout


def test_auto_selects_no_prior_under_negative_transfer():
    assert get_arm_metrics(hs.compare(**SCRAMBLED_CONFIG, method="macros_huffman"))["regret_share"] > 1.2
    candidates = ["macros_huffman", {"name": "pooled", "use": "start"}]
    run = hs.compare(**SCRAMBLED_CONFIG, method={"name": "auto", "candidates": candidates})
    assert run.prior.details["chosen"] == "none"
    assert get_arm_metrics(run)["regret_share"] == 1


def test_auto_validates_only_on_source_tasks_outside_training_fold(monkeypatch):
    trials = set()
    run_job = backends.run_job

    def record_trial(job, *args):
        if job.stream[1] == "trial" and job.prior.skill_names:
            trials.add((len(job.prior.skills.macros[0]) - 2, job.task.split, job.task.index))
        return run_job(job, *args)

    monkeypatch.setattr(backends, "run_job", record_trial)
    hs.compare(**FOUR_ROOMS_CONFIG, method={"name": "auto", "candidates": [TaskRecordingMethod()]}, jobs=1)
    assert len(trials) == 6
    for extraction_index, split, task_index in trials:
        assert split == "source"
        assert task_index not in TRAINING_TASK_INDICES[extraction_index]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"method": "auto", "tasks": {"n_source": 1}}, "n_source=2"),
        ({"method": {"name": "auto", "candidates": "macros"}}, "should list methods"),
        ({"method": {"name": "auto", "candidates": ["macro"]}}, "Did you mean"),
    ],
)
def test_auto_rejects_invalid_config(config, message):
    with pytest.raises(hs.InputError, match=message):
        hs.compare(env="four_rooms", **config)
