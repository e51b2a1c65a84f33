"""Validation and cached execution of a method, for protocols and for composite methods."""

import dataclasses
import importlib
import inspect
from typing import Annotated, Any

import pydantic

from headstart.base.dependencies.code import describe_code
from headstart.base.errors import InputError
from headstart.base.global_generators import seed_global_generators
from headstart.base.hooks import is_built_in, list_referenced_names, returns_only_none
from headstart.base.seeding import make_rng
from headstart.execution.cache import Checkpoint, compute_cache_key
from headstart.execution.checkpoint import GlobalGenerators
from headstart.execution.jobs import LifetimeResult
from headstart.execution.ledger import Cost
from headstart.jit.generators import seed_compiled_generators
from headstart.methods.base import Method
from headstart.methods.source import Source
from headstart.priors import storage
from headstart.priors.base import Component
from headstart.priors.prior import Prior
from headstart.priors.validation import check_component, check_component_class

MemberMethod = Annotated[
    pydantic.InstanceOf[Method], pydantic.PlainSerializer(lambda method: method.to_record())
]


def check_method(method: Method, source: Source) -> None:
    """Raise `InputError` if `method` is incompatible with the tasks or the learner of `source`."""
    if not is_built_in(type(method)):
        _check_definition(method)
    spaces = source.tasks[0].env.get_spaces()
    if spaces.frame_count and not method.supports_images:
        raise InputError(f"method={method.name} cannot work on images. Use options, macros_bpe or advisor.")
    if method.uses_features and source.shape_mismatch:
        raise InputError(
            f"{method.name} reads state features, whose shape is {spaces.low.shape} in source task 0 "
            f"but {source.shape_mismatch}. Vary only settings that do not change the shape."
        )
    if method.initializes_learner and not source.learner.uses_features and source.context.states_differ:
        raise InputError(
            f"{method.name} provides an initial value table, but these tasks' states differ. "
            "Use a learner with function approximation, or an exploration prior."
        )
    method.get_learner(source.learner).check_components(method.provides, method.name, spaces)
    method.check(source)


def _check_definition(method: Method) -> None:
    """Raise `InputError` if the code of a user's `method` cannot produce a prior that can be stored."""
    cls = type(method)
    if inspect.isfunction(cls.extract) and returns_only_none(cls.extract):
        raise InputError(f"{cls.__name__}.extract returns None. Return a headstart.Prior.")
    if not isinstance(method.provides, tuple | list) or not all(map(_is_component_class, method.provides)):
        raise InputError(
            f"{cls.__name__}.provides should be a tuple of component classes, as in (MacroSet,)."
        )
    for value in [*method.provides, *list_referenced_names(cls).values()]:
        if _is_component_class(value) and not value.__subclasses__():  # a base class may be incomplete
            check_component_class(value)


def _is_component_class(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, Component)


def extract(method: Method, source: Source) -> Prior:
    """Return the prior of `method`, merged into `source.base_prior`.

    The extraction's costs, notes, remarks and curves are added to `source`, also on a cache hit.
    """
    key = compute_cache_key([method.get_identity(), source.context.identity])

    def compute_entry(checkpoint: Checkpoint) -> dict[str, Any]:
        child = source.create_child()
        child.checkpoint = checkpoint
        prior = _extract_seeded(method, child)
        if not isinstance(prior, Prior):
            raise InputError(
                f"{type(method).__name__}.extract returned {prior!r:.80}. Return a headstart.Prior."
            )
        prior = dataclasses.replace(child.base_prior.merge_with(prior), method=method.name)
        for component in prior.components.values():
            check_component(component)
        for task in child.tasks:
            prior.check(task.env.get_spaces())
        child.ledger.record_cost(key, Cost("extract", child.step_counter.step_count, lifetime_count=0))
        return {
            "prior": prior.to_tree(),
            "costs": child.ledger.costs,
            "notes": child.notes,
            "remarks": child.remarks,
            "curves": [vars(result) | {"parameters": {}} for result in child.curves],
        }

    entry = source.cache.get_or_compute(key, compute_entry)
    source.ledger.record_stored_costs(entry["costs"])
    curves = [LifetimeResult.from_tree(curve) for curve in entry["curves"]]
    source.add_records(entry["notes"], entry["remarks"], curves)
    return storage.from_tree(entry["prior"])


def _extract_seeded(method: Method, source: Source) -> Prior:
    """Call `method.extract` with the global generators seeded, and restore their states afterward."""
    if "package:torch" in describe_code(type(method).__module__):
        importlib.import_module("torch")  # so that it is seeded, even if only `extract` imports it
    generators = GlobalGenerators()
    states = generators.state_dict()
    seed = int(make_rng(source.seed, "extract", "global generators").integers(2**63))
    seed_global_generators(seed)
    seed_compiled_generators(seed)
    try:
        return method.extract(source, make_rng(source.seed, "extract"))
    finally:
        generators.load_state_dict(states)
