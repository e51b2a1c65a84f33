"""Loading of the data that `prior=` and `demos=` refer to."""

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree
from headstart.base.serialization import expand_path
from headstart.config.groups import import_class
from headstart.config.naming import BASELINE_NAME
from headstart.config.selection import get_default_name
from headstart.demonstrations import minari_files
from headstart.demonstrations.datasets import Dataset
from headstart.methods.base import Method
from headstart.methods.baselines.loaded_prior import LoadedPriorMethod
from headstart.priors.base import UnregisteredComponent
from headstart.priors.loading import load
from headstart.priors.prior import Prior

METHOD_IDENTITY_KEYS = frozenset({"name", "_target_", "suggests", "checksum"})
"""The keys that `method` may have together with `prior=`."""


def load_prior_method(tree: Tree) -> LoadedPriorMethod | None:
    """Load `tree["prior"]`, if it is set, and return the method that replaces `tree["method"]`.

    That method's class is imported first, which registers the components that its module defines.
    `tree` is updated in place: `method` is removed, and `prior` becomes an absolute path or is removed too.
    """
    if "prior" not in tree:
        return None
    method_settings = tree.pop("method", {})
    target = method_settings.get("_target_")
    method_class = import_class(target, Method, "method") if target else None  # type: ignore[type-abstract]
    prior = tree.pop("prior")
    if not isinstance(prior, Prior):
        path = str(prior)
        prior = load(path)
        tree["prior"] = str(expand_path(path).resolve())
    # A prior that was assembled in Python has no method, but must not be mistaken for the baseline.
    name = "given" if prior.method == BASELINE_NAME else prior.method
    has_custom_component = any(
        not type(component).__module__.startswith("headstart.") for component in prior.components.values()
    )
    # Any method's module may define a custom component, such as that of a member of `combined`.
    class_name = get_default_name(method_class) if method_class and not has_custom_component else None
    selected_name = method_settings.get("name") or class_name or name
    if selected_name != name or method_settings.keys() - METHOD_IDENTITY_KEYS:
        raise InputError(
            f"prior= contains the result of {prior.method}, and replaces the method. Leave method out."
        )
    if has_custom_component:
        tree["prior_method_class"] = method_class  # a sweep's jobs must import it again
    return LoadedPriorMethod(name=name, checksum=prior.content_hash, prior=prior)


def reject_unregistered_components(prior: Prior, path: str) -> None:
    """Raise `InputError` if `prior`, loaded from `path`, has a component whose class is not imported."""
    for role, component in prior.components.items():
        if isinstance(component, UnregisteredComponent):
            raise InputError(
                f"prior={path} has a {role} of the unknown kind {component.kind!r}. To import its class, "
                f"add method={prior.method} and the --config-dir that contains that method. "
                "From Python, import its module first."
            )


def load_dataset(tree: Tree) -> Dataset | None:
    """Load `tree["demos"]`, if it is set. In `tree`, set `dataset` to it and `demos` to its origin."""
    demos = tree.pop("demos", None)
    if demos is None:
        return None
    dataset = minari_files.read_dataset(demos) if isinstance(demos, str) else Dataset.from_episodes(demos)
    tree |= {"demos": dataset.origin, "dataset": dataset}
    return dataset
