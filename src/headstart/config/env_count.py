"""The removal of a suggested `learner.n_envs` from a run that needs one environment."""

from collections.abc import Mapping
from typing import Any

from headstart.base.nested_dict import Tree, merge


def adapt_env_count(suggestions: Tree, overrides: Mapping[str, Any]) -> Tree:
    """Return `suggestions` for one environment, with the same rollout size, if the run will have only one.

    That is so if the user sets `learner.n_envs=null`, and under the sequential protocol, whose priors are
    updated between episodes.
    """
    learner = suggestions.get("learner", {})
    is_sequential = (overrides.get("protocol") or suggestions.get("protocol")) == "sequential"
    env_count = learner.get("n_envs")
    if not env_count or overrides["learner"].get("n_envs", None if is_sequential else env_count) is not None:
        return suggestions
    rollout_settings = {"n_steps": learner["n_steps"] * env_count} if "n_steps" in learner else {}
    return merge(suggestions, {"learner": {"n_envs": None, **rollout_settings}})
