"""Default arm names, which consist of the method's name and the settings that the user changed."""

from headstart.base.nested_dict import Tree, flatten, format_override
from headstart.methods.baselines.loaded_prior import LoadedPriorMethod

BASELINE_NAME = "none"
CONTROL_NAME = "control"  # of the arm that `control=true` adds
_SOURCE_PREFIXES = ("source.", "demos")


def find_changed_settings(overrides: Tree, defaults: Tree, *sections: str) -> Tree:
    """Return the values in `sections` of `overrides` that differ from `defaults`, by dotted key."""
    settings = flatten({section: overrides.get(section) or {} for section in sections})
    return {
        key: value
        for key, value in settings.items()
        if not key.endswith(".name")
        and format_override(key, value) != format_override(key, defaults.get(key))
    }


def build_arm_names(tree: Tree, changed_settings: Tree) -> Tree:
    """Return the default `arm` and `baseline_arm` of `tree`, whose learner and method are parsed."""

    def format_name(method_name: str, ignored_prefixes: tuple[str, ...]) -> str:
        words = [
            format_override(key.removeprefix("method."), value)
            for key, value in changed_settings.items()
            if not key.startswith(ignored_prefixes)
        ]
        return " ".join([method_name, *words, *(["tuned"] if tree.get("tune") else [])])

    method = tree["method"]
    learner_prior_keys = (f"learner.{key}" for key in tree["learner"].prior_settings)
    prior_prefixes = ("method.", *_SOURCE_PREFIXES, *learner_prior_keys)
    if method.is_baseline:
        arm_name = format_name(method.name, prior_prefixes)
    else:
        label = f"{method.name} saved" if isinstance(method, LoadedPriorMethod) else method.name
        arm_name = format_name(label, () if method.uses_source else _SOURCE_PREFIXES)
    return {"arm": arm_name, "baseline_arm": format_name(BASELINE_NAME, prior_prefixes)}
