import numpy as np
from method_runs import GRIDWORLD_CONFIG

import headstart as hs


def test_macros_selection_modes_choose_from_same_candidates():
    priors = {
        selection: hs.compare(method={"name": "macros", "selection": selection}, **GRIDWORLD_CONFIG).prior
        for selection in ("all", "random", "top", "diverse")
    }
    candidates = set(priors["all"].skills.macros)
    assert len(candidates) == priors["all"].details["candidates"] > 100
    assert len(priors["random"].skill_names) == len(priors["top"].skill_names) == 20
    assert all(set(prior.skills.macros) <= candidates for prior in priors.values())
    top_utilities = priors["top"].details["utilities"]
    diverse_utilities = priors["diverse"].details["utilities"]
    assert top_utilities == sorted(top_utilities, reverse=True)
    assert diverse_utilities == sorted(diverse_utilities, reverse=True)
    assert np.mean(top_utilities) > np.mean(diverse_utilities)
    assert set(priors["top"].skill_names) != set(priors["random"].skill_names)


def test_macros_larger_delta_selects_fewer_macros():
    large_delta_prior = hs.compare(method=hs.Macros(delta=4), **GRIDWORLD_CONFIG).prior
    small_delta_prior = hs.compare(method=hs.Macros(delta=0.5), **GRIDWORLD_CONFIG).prior
    assert 0 < len(large_delta_prior.skill_names) < len(small_delta_prior.skill_names)


def test_macros_fitted_model_adds_source_steps():
    known_run = hs.compare(method=hs.Macros(model="known"), **GRIDWORLD_CONFIG)
    fitted_run = hs.compare(method=hs.Macros(model="fitted"), **GRIDWORLD_CONFIG)
    known_steps = known_run.summary["arms"]["macros"]["source_steps"]
    fitted_steps = fitted_run.summary["arms"]["macros model=fitted"]["source_steps"]
    assert fitted_steps - known_steps == fitted_run.summary["stages"]["model"]["steps"] >= 6 * 10_000
    assert fitted_run.prior.skill_names
