"""The candidates among which `control=true` selects the best source-free arm."""

from collections.abc import Callable, Mapping
from typing import Any

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree, unflatten
from headstart.config.experiment import ControlCandidate, ExperimentConfig
from headstart.config.python_values import normalize_section
from headstart.envs.tasks import sample_example_env

CONTROL_METHODS = ("none", "repeat_macros", "ez_greedy", "count_bonus", "empty_model")

_INHERITED_KEYS = ("env", "tasks", "eval", "budget", "seed")
_ENTRY_HINT = "as in 'controls=[{learner:q_learning,method:repeat_macros}]'"

type ConfigResolver = Callable[[Tree], ExperimentConfig]


def enable_tuning(config: Tree) -> Tree:
    """Return `config` with the keys that `control` and `controls` imply. A preset's are moved into it."""
    if "suggests" in config and isinstance(config["suggests"], Mapping):
        suggestions = dict(config["suggests"])
        preset_values = {key: suggestions.pop(key) for key in ("control", "controls") if key in suggestions}
        config = preset_values | config | {"suggests": suggestions}
    if config.get("control") is False and "controls" in config:
        raise InputError("controls has no effect with control=false. Remove one or the other.")
    if not (config.get("control") or "controls" in config):
        return {key: value for key, value in config.items() if key != "control"}
    if config.get("tune") is False:
        raise InputError(
            "control=true tunes every arm on validation tasks, so it needs tune=true. "
            "To keep all the settings as they are, use tuning.trials=1."
        )
    return {"control": True, **config, "tune": True}


def resolve_controls(
    config: Tree, entries: object, experiment: ExperimentConfig, resolve: ConfigResolver
) -> tuple[ControlCandidate, ...]:
    """Return `entries`, or else the default candidates, each with the settings of a run of its own.

    `config` is the user's, and `experiment` is its resolution without the candidates.
    """
    if experiment.protocol != "transfer":
        raise InputError(f"control=true needs protocol=transfer, not protocol={experiment.protocol}.")
    if entries is None:
        candidates = [
            _resolve_candidate(config, entry, experiment, resolve)
            for entry in _list_default_entries(experiment)
        ]
        spaces = sample_example_env(experiment.env, experiment.tasks).get_spaces()
        return tuple(
            candidate
            for candidate in candidates
            if all(candidate.learner.can_consume(provided, spaces) for provided in candidate.method.provides)
            and not _is_explorer_unused(candidate)
        )
    if not isinstance(entries, list | tuple) or not entries:
        raise InputError(f"controls should list learners and methods, {_ENTRY_HINT}.")
    return tuple(_resolve_candidate(config, entry, experiment, resolve) for entry in entries)


def _list_default_entries(experiment: ExperimentConfig) -> list[Tree]:
    spaces = sample_example_env(experiment.env, experiment.tasks).get_spaces()
    if not spaces.actions.discrete:
        learner_names = ["ppo", "sac"]
    else:
        learner_names = ["q_learning", "rmax"] if spaces.states else ["dqn", "ppo"]
    learners = [{}, *({"learner": name} for name in learner_names if name != experiment.learner.name)]
    entries = [learner | {"method": name} for learner in learners for name in CONTROL_METHODS]
    variant_name = experiment.method.source_free_variant
    return entries + ([{"method": variant_name}] if variant_name else [])


def _is_explorer_unused(candidate: ControlCandidate) -> bool:
    """Return whether the candidate's prior is only an explorer, which its learner would never consult."""
    roles = {provided.role for provided in candidate.method.provides}
    epsilons = [getattr(candidate.learner, "epsilon", 1), *candidate.tuning.learner.get("epsilon", ())]
    return roles == {"explorer"} and candidate.learner.is_tabular is True and not any(epsilons)


def _resolve_candidate(
    config: Tree, entry: Any, experiment: ExperimentConfig, resolve: ConfigResolver
) -> ControlCandidate:
    """Return the candidate for `entry`. Without a learner, it has the run's, with any custom search space."""
    if not isinstance(entry, Mapping) or not entry.keys() <= {"learner", "method", "tuning"}:
        raise InputError(f"Each of controls should have a learner, a method or both, {_ENTRY_HINT}.")
    candidate_config = {key: config[key] for key in _INHERITED_KEYS if key in config}
    candidate_config |= {"method": "none", "tune": True, **entry}
    has_own_learner = "learner" in entry
    if not has_own_learner:
        candidate_config["learner"] = {**config.get("learner", {}), "name": experiment.learner.name}
        candidate_config["device"] = experiment.device
    suggested_keys = _INHERITED_KEYS if has_own_learner else (*_INHERITED_KEYS, "learner")
    suggestions = config.get("suggests", {})
    candidate_config["suggests"] = {key: suggestions[key] for key in suggested_keys if key in suggestions}
    resolved = resolve({key: normalize_section(key, value) for key, value in candidate_config.items()})
    if resolved.method.uses_source:
        raise InputError(
            f"controls has method={resolved.method.name}, which trains on source tasks. Remove it."
        )
    spaces: Tree = {"learner": resolved.tuning.learner, "method": resolved.tuning.method}
    has_custom_space = any(
        {"learner", "only"} & tree.get("tuning", {}).keys() for tree in (config, suggestions)
    )
    if has_custom_space and not has_own_learner:
        spaces["learner"] = unflatten(experiment.tuning.search_space).get("learner", {})
    tuning = resolved.tuning.replace({"trials": experiment.tuning.trials, "only": None, **spaces})
    return ControlCandidate(learner=resolved.learner, method=resolved.method, tuning=tuning)
