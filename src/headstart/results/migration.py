"""Reading a format 1 run as one of the current format. Only trees in memory change, never files."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from headstart.base.nested_dict import Tree
from headstart.base.renamed_keys import RENAMED_KEYS

_MIN_SIGNATURE_KEYS = 3  # renamed keys that identify a user's class as a subclass of a built-in one
_ROUTINE_NOTE = re.compile(": (The search|Chose|Credit horizon)")
# The keys that format 1 lacks and whose default is not null. With these values, a run is as it was then.
_ADDED_DEFAULTS = {
    "env.reset_options": {},
    "learner.clip_range_schedule": "constant",
    "learner.learning_rate_schedule": "constant",
    "learner.recurrent_size": 64,
    "learner.reset_recurrent_state": True,
    "learner.sequence_length": 16,
    "learner.torch_threads": 1,
}


def drop_added_defaults(settings: Tree) -> Tree:
    """Return the dotted `settings` without the default values of keys that a format 1 config cannot have."""
    return {key: value for key, value in settings.items() if (key, value) not in _ADDED_DEFAULTS.items()}


def migrate_config(config: Tree) -> Tree:
    """Return the content of a format 1 config.yaml in format 2. Arms keep the names that they had."""
    evaluation = dict(config["eval"])
    protocol = "sequential" if evaluation.pop("sequential") else "transfer"
    sections = _migrate_sections(config)
    renames = _get_dotted_renames(config)
    tuning = config["tuning"] | {
        group: _rename_keys(config["tuning"][group], _get_renames(group, config[group]))
        for group in ("learner", "method")
    }
    if tuning.get("only") is not None:
        tuning["only"] = [renames.get(key, key) for key in tuning["only"]]
    if wrappers := config["env"].get("wrappers"):
        sections["env"] = config["env"] | {"wrappers": [{"scored": None} | wrapper for wrapper in wrappers]}
    return config | sections | {"format": 2, "eval": evaluation, "protocol": protocol, "tuning": tuning}


def migrate_summary(summary: Tree) -> Tree:
    """Return the content of a format 1 summary.json in format 2."""
    arms = {}
    for name, arm in summary["arms"].items():
        renames = _get_dotted_renames(arm["settings"])
        settings = arm["settings"] | _migrate_sections(arm["settings"])
        if "tuning" in settings:
            settings["tuning"] = _rename_keys(settings["tuning"], renames)
        arms[name] = arm | {"settings": settings}
        if "checksum" in settings["method"]:  # the cost of a loaded prior was recorded as 0
            arms[name]["source_steps"] = None
        if tuning := arm["tuning"]:
            trials = [
                trial | {"settings": _rename_keys(trial["settings"], renames)} for trial in tuning["trials"]
            ]
            arms[name]["tuning"] = tuning | {
                "picked": _rename_keys(tuning["picked"], renames),
                "trials": trials,
            }
    remarks = [note for note in summary["notes"] if _ROUTINE_NOTE.search(note)]
    notes = [note for note in summary["notes"] if note not in remarks]
    is_single_task = any(note.startswith("The tasks do not vary") for note in notes)
    tasks = [task | {"equals_source": is_single_task} for task in summary["tasks"]]
    changes = {"format": 2, "arms": arms, "tasks": tasks, "notes": notes, "remarks": remarks}
    return summary | changes | {"dependencies": {}, "inputs": {}}


def _migrate_sections(tree: Tree) -> Tree:
    """Migrate `learner`, `method` and, if there is one, `source`."""
    learner_renames = _get_renames("learner", tree["learner"])
    sections = {
        "learner": _migrate_learner(tree["learner"]),
        "method": _migrate_method(tree["method"], learner_renames),
    }
    if source := tree.get("source"):
        sections["source"] = source | {"learner": _rename_keys(source["learner"], learner_renames)}
    return sections


def _migrate_learner(learner: Tree) -> Tree:
    migrated = _rename_keys(learner, _get_renames("learner", learner))
    if "share_features_extractor" in migrated:  # value_pace was one of these two, and the other had no effect
        return {"critic_learning_rate_scale": 1.0, "vf_coef": 0.5} | migrated
    return migrated


def _migrate_method(method: Tree, learner_renames: dict[str, str]) -> Tree:
    migrated = _rename_keys(method, _get_renames("method", method))
    if "learning_rate_scale" in migrated and "learner" in migrated:  # pooled, which may train PPO instead
        migrated["learner"] = _rename_keys(
            method["learner"], RENAMED_KEYS["learner"]["ppo"] | learner_renames
        )
    for key in ("candidates", "parts"):
        if key in method and method.get("_target_", "headstart.").startswith("headstart."):
            migrated[key] = [_migrate_method(member, learner_renames) for member in method[key]]
    return migrated


def _get_renames(group: str, section: Tree) -> dict[str, str]:
    """A class with another name gets the renames of the built-in class whose keys it has."""
    renames = RENAMED_KEYS[group].get(section["name"], {})
    if not renames and "_target_" in section:
        is_builtin = section["_target_"].startswith("headstart.")
        matches = [
            candidate
            for candidate in RENAMED_KEYS[group].values()
            if candidate.keys() <= section.keys() and (is_builtin or len(candidate) >= _MIN_SIGNATURE_KEYS)
        ]
        renames = max(matches, key=len, default={})
    return renames | {"value_pace": "vf_coef"} if renames and section.get("joint") else renames


def _get_dotted_renames(config: Tree) -> dict[str, str]:
    return {
        f"{group}.{old_key}": f"{group}.{new_key}"
        for group in RENAMED_KEYS
        for old_key, new_key in _get_renames(group, config[group]).items()
    }


def _rename_keys(tree: Mapping[str, Any], renames: Mapping[str, str]) -> Tree:
    renamed = {renames.get(key, key): value for key, value in tree.items()}
    for key in renamed.keys() & {"vf_coef", "learner.vf_coef"}:  # value_pace weighted half the squared error
        renamed[key] = np.divide(renamed[key], 2).tolist()
    return renamed
