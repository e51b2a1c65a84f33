"""Detection of the keys that cannot affect a run, given its other settings."""

import contextlib
import functools
import logging
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree, flatten, format_override, has_prefix, subtract_tree
from headstart.config.conditions import KeyTest, parse_condition
from headstart.config.experiment import ExperimentConfig
from headstart.config.groups import ROOT
from headstart.config.selection import GroupSelection
from headstart.config.yaml_files import read_yaml
from headstart.envs.tasks import sample_example_env
from headstart.spaces import Spaces


class InactivityCause(NamedTuple):
    """The reason why a key cannot affect a run."""

    settings: tuple[str, ...]
    """The settings, as KEY=VALUE or KEY, that together make the key inactive."""
    hint: str = "Remove one or the other."
    description: str = ""
    """A phrase that replaces the list of `settings` in the message."""
    unused_because: str = ""
    """The stage or prior that the arm lacks. If set, the key is logged instead of rejected."""

    def report_key(self, key: str) -> None:
        """Raise `InputError` for `key` or, with `unused_because`, log that it is unused."""
        description = self.description or f"with {' and '.join(self.settings)}"
        if not self.unused_because:
            raise InputError(f"{key} has no effect {description}. {self.hint}")
        logging.getLogger("headstart").warning("%s is unused %s: %s.", key, description, self.unused_because)


class InactivityRule(NamedTuple):
    """An entry of conf/inactive.yaml: `keys` are inactive if all `tests` match."""

    tests: tuple[KeyTest, ...]
    keys: list[str]
    unused_because: str


@dataclass(frozen=True)
class InactiveKeys:
    """The inactive keys of one config."""

    config: ExperimentConfig
    causes: dict[str, InactivityCause]
    """The causes by dotted key. Each also covers the keys below that one."""
    spaces_cache: dict[str, Spaces]

    @functools.cached_property
    def _declared_causes(self) -> dict[str, InactivityCause]:
        """The causes from `find_inactive_settings`. They are computed lazily, since that samples a task."""
        causes: dict[str, InactivityCause] = {}
        for group in ("learner", "method"):
            if hasattr(getattr(self.config, group), "find_inactive_settings"):
                with contextlib.suppress(InputError):  # planning the run reports an invalid task or value
                    causes |= self._find_declared_causes(group)
        return causes

    def _find_declared_causes(self, group: str) -> dict[str, InactivityCause]:
        config = self.config
        env_key = repr(config.env)
        if env_key not in self.spaces_cache:
            self.spaces_cache[env_key] = sample_example_env(config.env, config.tasks).get_spaces()
        # A key is active if tuning, or another stage of the run, has a variant of the settings that uses it.
        search_space = getattr(config.tuning, group) if config.tune else {}
        variants = [{}, *({key: value} for key, values in search_space.items() for value in values)]
        if group == "learner":
            variants += [config.source.learner, getattr(config.method, "learner", {})]
        descriptions, *variant_descriptions = (
            getattr(config, group).replace(overrides).find_inactive_settings(self.spaces_cache[env_key])
            for overrides in variants
        )
        return {
            f"{prefix}{group}.{key}": InactivityCause((group, "env"), "Remove it.", description)
            for key, description in descriptions.items()
            if all(key in inactive_keys for inactive_keys in variant_descriptions)
            for prefix in ("", "tuning.", "source.")
        }

    def get_cause(self, key: str) -> InactivityCause | None:
        """Return why the dotted `key` is inactive, or None if it is active."""
        cause = next((cause for prefix, cause in self.causes.items() if has_prefix(key, prefix)), None)
        if cause is None and re.match(r"(tuning\.|source\.)?(learner|method)\.", key):
            return self._declared_causes.get(key)
        return cause

    def check_keys(self, keys: Iterable[str]) -> None:
        """Reject or log each of `keys` that is inactive."""
        report_keys((key, cause) for key in keys if (cause := self.get_cause(key)))


def report_keys(causes: Iterable[tuple[str, InactivityCause]]) -> None:
    """Raise for the first (key, cause) pair that is an error. If there is none, log each key once."""
    logged_causes: dict[str, InactivityCause] = {}
    for key, cause in causes:
        if cause.unused_because:
            logged_causes.setdefault(key, cause)
        else:
            cause.report_key(key)
    for key, cause in logged_causes.items():
        cause.report_key(key)


def list_provided_keys(
    overrides: Tree, defaults: Tree, selections: Mapping[str, GroupSelection]
) -> list[str]:
    """Return the dotted keys that the user set.

    A stored config and a dump of a settings object list every key, so listing one there is no choice.
    """
    if "format" in overrides:
        return []
    provided = flatten({key: value for key, value in overrides.items() if key not in selections})
    for group, selection in selections.items():
        values = flatten(subtract_tree(selection.values, selection.built_in_suggestions[group]), f"{group}.")
        is_dump = selection.values.keys() >= selection.cls.model_fields.keys()
        provided |= {
            key: value
            for key, value in values.items()
            if not (is_dump and format_override(key, value) == format_override(key, defaults.get(key)))
        }
    searched_keys = provided.get("tuning.only") if provided.get("tune") else None
    if isinstance(searched_keys, list | tuple):
        provided |= {f"tuning.{key}": True for key in searched_keys}
    return [key for key, value in provided.items() if value is not None and not key.endswith(".name")]


def find_causes(
    config: ExperimentConfig, selections: Mapping[str, GroupSelection]
) -> dict[str, InactivityCause]:
    """Return the causes that need no task's spaces, by dotted key. The first that covers a key applies."""
    causes = dict(_apply_rules(config, selections))
    method_setting = f"prior={config.prior}" if config.prior else f"method={config.method.name}"
    method_cause = InactivityCause((method_setting,))
    for key in config.learner.prior_settings:
        causes[f"source.learner.{key}"] = InactivityCause(
            ("source training",), "It uses no prior. Remove the key."
        )
        if config.method.is_baseline:
            causes[f"learner.{key}"] = method_cause._replace(unused_because="the learner has no prior")
    if not config.uses_source:
        source_cause = method_cause._replace(unused_because="this arm trains on no source task")
        causes = {"source": source_cause, "demos": method_cause} | causes
    elif config.demos and config.protocol == "transfer":
        causes = {"source": InactivityCause(("demos",), "The dataset replaces source training.")} | causes
    causes |= _find_keys_overridden_by_tasks(config)
    if config.tune:
        causes |= {f"tuning.{key}": cause for key, cause in causes.items()}
        candidate_values = flatten({"learner": config.tuning.learner, "method": config.tuning.method})
        for key in candidate_values.keys() - config.tuning.search_space.keys():
            causes[f"tuning.{key}"] = InactivityCause(("tuning.only",), f"Add {key} to that list.")
        if config.method.is_baseline:
            causes["tuning.refit"] = method_cause
    else:
        causes["tuning"] = InactivityCause(("tune=false",), "Add tune=true.")
        if config.eval.split != "validation":
            causes["tasks.n_validation"] = InactivityCause(
                ("tune=false", "eval.split=heldout"), "Change either."
            )
    return causes


@functools.cache
def load_rules() -> list[InactivityRule]:
    """Return the rules in conf/inactive.yaml."""
    return [
        InactivityRule(parse_condition(rule["when"]), rule["keys"], rule.get("unused_because", ""))
        for rule in read_yaml(ROOT / "conf" / "inactive.yaml")["rules"]
    ]


def _apply_rules(
    config: ExperimentConfig, selections: Mapping[str, GroupSelection]
) -> Iterator[tuple[str, InactivityCause]]:
    """Yield each key of each rule that matches `config`, with its cause."""
    sections = {
        section: dict(getattr(config, section)) for section in ("learner", "method", "source", "eval")
    }
    settings = flatten(sections) | {"protocol": config.protocol}
    tuned_keys = config.tuning.search_space if config.tune else {}
    assignments = [
        format_override(key, value)
        for key, value in settings.items()
        # No rule can rely on a key to which tuning or another stage of the run gives other values.
        if not (key in tuned_keys or f"source.{key}" in settings or f"method.{key}" in settings)
    ]
    assignments += [f"learner={name}" for name in selections["learner"].names]
    method_selection = selections.get("method")
    if method_selection and method_selection.is_built_in:  # a subclass may read any key
        assignments += [f"method={name}" for name in method_selection.names]
    for rule in load_rules():
        matches = [match for test in rule.tests if (match := test.find_match(assignments))]
        if len(matches) == len(rule.tests):
            cause_settings = tuple(match for match in matches if match != "protocol=transfer")
            cause = InactivityCause(cause_settings, unused_because=rule.unused_because)
            yield from ((key, cause) for key in rule.keys)


def _find_keys_overridden_by_tasks(config: ExperimentConfig) -> dict[str, InactivityCause]:
    """Return the causes of the keys that every task in use overrides."""
    tasks = config.tasks
    variations = {
        f"tasks.heldout.{name}": variation for name, variation in (tasks.heldout or {"": {}}).items()
    }
    if config.eval.split == "validation":
        variations = {}
    if not variations or config.uses_source or config.tune:
        variations["tasks.source"] = tasks.source
    env_settings = flatten(dict(config.env))
    causes = {}
    for key in tasks.vary:
        example = format_override(f"tasks.vary.{key}.fixed", env_settings.get(key, "VALUE"))
        causes[f"env.{key}"] = InactivityCause(
            (f"tasks.vary.{key}",), f"Each task samples its own value. Use {example}."
        )
    for key in set.intersection(*map(set, variations.values())):
        cause = InactivityCause(
            tuple(f"{section}.{key}" for section in variations), "Every task takes its value from there."
        )
        causes[f"env.{key}"] = cause
        if config.eval.split == "heldout" and key in tasks.source:
            causes[f"tasks.vary.{key}"] = cause
    return causes
