"""The default names of environments and arms in a report."""

from headstart.base.nested_dict import Tree, format_override

_GENERIC_ENV_NAME = "gymnasium"


def get_env_name(config: Tree, set_name: str = "") -> str:
    """Return `env.name` or, if that is generic, the ids, classes or factories of the set's tasks."""
    env = config["env"]
    if env["name"] != _GENERIC_ENV_NAME or not env.get("id"):
        return str(env["name"])
    tasks = config["tasks"]
    set_variation = tasks["heldout"].get(set_name) or {}
    distribution = set_variation.get("id") or tasks["vary"].get("id") or {}
    ids = distribution.get("each") or distribution.get("choice") or [distribution.get("fixed") or env["id"]]
    return ", ".join(dict.fromkeys(map(_remove_module, ids)))


def add_algorithm_name(arm_name: str, method_name: str, settings: Tree) -> str:
    """Return a default `arm_name` with `learner.algorithm` in it, if the learner has that setting.

    For example, `none learner=sb3` becomes `none (sb3 PPO)`. A name that the user chose is not changed.
    """
    algorithm = settings.get("learner.algorithm")
    first_word, *words = arm_name.split(" ")
    if algorithm is None or first_word != method_name:
        return arm_name
    learner_name = settings["learner.name"]
    replaced_words = (f"learner={learner_name}", format_override("learner.algorithm", algorithm))
    other_words = [word for word in words if word not in replaced_words]
    return " ".join([method_name, f"({learner_name} {_remove_module(algorithm)})", *other_words])


def _remove_module(reference: object) -> str:
    return str(reference).rpartition(":")[2]
