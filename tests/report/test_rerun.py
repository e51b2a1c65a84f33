import shutil

import numpy as np
import pytest
import yaml
from report_runs import create_smoke_run, load_directory, write_directory_report

import headstart as hs
from headstart.report.rerun import get_first_env, record_video, rerun_lifetime


def test_rerun_lifetime_reproduces_first_task_of_each_set(tmp_path):
    sets = {"small": {"size": {"fixed": 9}}, "large": {"size": {"fixed": 15}}}
    run = create_smoke_run(
        tmp_path / "run", env="four_rooms", method="random_macros", tasks={"heldout": sets}, baseline=False
    )
    stored_returns = np.reshape(run.curves["return"], (2, 2, 20))[:, 0]
    large, small = (group.arms[0].first_result for group in load_directory(tmp_path).groups)
    assert (get_first_env(small).size, get_first_env(large).size) == (9, 15)
    for result, expected in zip((small, large), stored_returns, strict=True):
        episodes = rerun_lifetime(result).split_episodes()
        assert [episode.reward.sum() for episode in episodes] == expected.tolist()


def test_rerun_reproduces_vectorized_lifetime(tmp_path):
    learner = {"name": "ppo", "n_envs": 3, "n_steps": 16, "recurrent": "gru", "recurrent_size": 4}
    run = create_smoke_run(
        tmp_path / "run", env="cartpole", method="none", learner=learner, eval={"episodes": 8}
    )
    result = load_directory(tmp_path).groups[0].arms[0].first_result
    episodes = rerun_lifetime(result).split_episodes()
    assert [len(episode) for episode in episodes] == run.curves["steps"].to_pylist()[:8]
    assert record_video(result).startswith(b"GIF")


@pytest.mark.parametrize("is_loaded_by_path", [True, False])
def test_rerun_does_not_need_original_of_loaded_prior(is_loaded_by_path, tmp_path):
    original = create_smoke_run(tmp_path / "original", method="random_options")
    create_smoke_run(tmp_path / "loaded", prior=original.path if is_loaded_by_path else original.prior)
    shutil.rmtree(original.path)
    assert (write_directory_report(tmp_path) / "prior_random_options_saved.png").exists()


def test_report_skips_reruns_of_untrusted_run(tmp_path):
    claim = {"text": "A", "arm": "none", "quantity": "cells_visited", "between": [0, 1]}
    preset = {"title": "Custom", "figures": ["visits"], "claims": [claim]}
    run = create_smoke_run(tmp_path / "run", method="none", preset=preset)
    config = run.config | {"env": run.config["env"] | {"_target_": "external_module.Rooms"}}
    (run.path / "config.yaml").write_text(yaml.safe_dump(config))
    directory = write_directory_report(tmp_path, video=True)
    text = (directory / "table.md").read_text()
    assert "cells visited is not known here" in text
    assert text.count("--trust") == 1
    assert {path.stem for path in directory.glob("*.png")} == {"curves", "curves_by_step"}


def test_renamed_learner_and_option_critic_behave_as_built_in(tmp_path):
    run = create_smoke_run(tmp_path / "macros", method="macros", learner=hs.QLearning(name="renamed"))
    assert run.prior.details
    original = create_smoke_run(
        tmp_path / "original", method=hs.AdaptedOptions(name="critic", keep_values=True)
    )
    loaded = create_smoke_run(tmp_path / "loaded", prior=original.path)
    assert loaded.metrics["critic saved"] == original.metrics["critic keep_values=true"]
