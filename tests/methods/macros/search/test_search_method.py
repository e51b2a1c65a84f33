import numpy as np
import pytest
from method_runs import FOUR_ROOMS_CONFIG, SMOKE_CONFIG, get_arm_metrics

import headstart as hs
from headstart.envs.control.animat import ACTION_DISPLACEMENTS
from headstart.priors.exploration.explorers import PolicyBiasExplorer


def test_search_halves_regret_independently_of_worker_count():
    serial_run = hs.compare(**FOUR_ROOMS_CONFIG, method="macros_search", jobs=1)
    parallel_run = hs.compare(**FOUR_ROOMS_CONFIG, method="macros_search", jobs=2)
    assert get_arm_metrics(serial_run)["regret_share"] < 0.5
    assert serial_run.prior.content_hash == parallel_run.prior.content_hash


@pytest.mark.parametrize("max_steps", [10, 100_000, 1_500_000])
def test_search_respects_step_budget(max_steps):
    run = hs.compare(
        **FOUR_ROOMS_CONFIG, method={"name": "macros_search", "steps": max_steps}, baseline=False
    )
    assert run.summary["stages"].get("search", {"steps": 0})["steps"] <= max_steps
    assert "ran out of steps" in " ".join(run.summary["remarks"])


def test_search_reruns_long_lifetimes_while_steps_remain():
    tasks = {"n_source": 6, "source": {"size": {"each": [7, 7, 7, 7, 7, 60]}}}
    config = FOUR_ROOMS_CONFIG | {"tasks": tasks, "baseline": False}
    default_run = hs.compare(**config, method="macros_search")
    max_steps = 2 * default_run.summary["stages"]["search"]["steps"]
    limited_run = hs.compare(**config, method={"name": "macros_search", "steps": max_steps})
    assert limited_run.prior.content_hash == default_run.prior.content_hash
    assert "no further" in limited_run.summary["remarks"][-1]


def test_search_supports_continuous_actions():
    method = {"name": "macros_search", "steps": 10**6, "episodes": 2, "longest": 4}
    run = hs.compare(env="cartpole_continuous", method=method, **SMOKE_CONFIG)
    assert run.summary["stages"]["search"]["lifetimes"] > 24
    assert "no further" in run.summary["remarks"][-1]


def test_search_repeats_and_prefers_extreme_actions_in_large_action_space():
    config = {"env": {"name": "animat", "max_steps": 800}, "learner": "reinforce", "source": {"episodes": 20}}
    method = {"name": "macros_search", "steps": 3_000_000, "longest": 3}
    run = hs.compare(**config, method=method, eval={"episodes": 60, "split": "validation"})
    displacements = ACTION_DISPLACEMENTS[[macro[0] for macro in run.prior.skills.macros]]
    assert np.linalg.norm(displacements, axis=1).min() > 1.8
    assert (np.ptp(displacements, axis=0) > 4).all()
    assert isinstance(run.prior.explorer, PolicyBiasExplorer)
    assert get_arm_metrics(run)["regret_share"] < 0.6
