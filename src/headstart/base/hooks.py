"""Checks that a user's class implements the hooks of a base class or a protocol, before they are called."""

import annotationlib
import difflib
import dis
import inspect
from collections.abc import Iterable, Iterator
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

from headstart.base.errors import InputError

_MIN_MISSPELLING_SIMILARITY = 0.85


def is_built_in(cls: type) -> bool:
    """Return whether Headstart defines `cls`."""
    return cls.__module__.startswith("headstart.")


def check_subclass(cls: type, optional_hooks: Iterable[str] = ()) -> None:
    """Raise `InputError` if `cls` omits, misspells or cannot be called like a hook of its built-in bases."""
    hooks = _collect_members(base for base in cls.__mro__ if is_built_in(base))
    missing_names = sorted(getattr(cls, "__abstractmethods__", ()))
    _check_members(cls, dict.fromkeys(optional_hooks) | hooks, missing_names)


def check_protocol(cls: type, protocol: type, required_names: Iterable[str], *optional_hooks: str) -> None:
    """Raise `InputError` if `cls` lacks one of `required_names`, or misspells or mismatches another hook."""
    missing_names = [name for name in required_names if not hasattr(cls, name)]
    if not hasattr(cls, "__getattr__"):  # which may delegate any hook
        _check_members(cls, dict.fromkeys(optional_hooks) | _collect_members([protocol]), missing_names)


def list_referenced_names(cls: type) -> dict[str, Any]:
    """Return the names that the user's methods of `cls` use, each with its global value or else None."""
    functions = [getattr(member, "fget", member) for member in _collect_user_members(cls, "").values()]
    return {
        name: function.__globals__.get(name)
        for function in functions
        if isinstance(function, FunctionType)
        for code in iterate_code(function.__code__)
        for name in code.co_names
    }


def iterate_code(code: CodeType) -> Iterator[CodeType]:
    """Yield `code` and the code of the functions that are nested in it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from iterate_code(constant)


def returns_only_none(function: FunctionType) -> bool:
    """Return whether `function` can return, and then always returns None."""
    is_none_by_return = [
        previous.opname == "LOAD_CONST" and previous.argval is None and not instruction.is_jump_target
        for previous, instruction in pairwise(dis.get_instructions(function))
        if instruction.opname == "RETURN_VALUE"
    ]
    return bool(is_none_by_return) and all(is_none_by_return)


def _collect_members(classes: Iterable[type], private_prefix: str = "_") -> dict[str, Any]:
    """Return the members of `classes` by name. An earlier class overrides a later one."""
    return {
        name: member
        for cls in reversed(list(classes))
        for name, member in vars(cls).items()
        if not (private_prefix and name.startswith(private_prefix))
    }


def _collect_user_members(cls: type, private_prefix: str = "_") -> dict[str, Any]:
    library_prefixes = ("headstart.", "pydantic.", "builtins")
    return _collect_members(
        (base for base in cls.__mro__ if not base.__module__.startswith(library_prefixes)), private_prefix
    )


def _check_members(cls: type, hooks: dict[str, Any], missing_names: list[str]) -> None:
    members = _collect_user_members(cls)
    other_names = sorted(members.keys() - hooks.keys())
    for name in missing_names:
        matches = difflib.get_close_matches(name, other_names, n=1)
        hint = f"Rename {matches[0]} to {name}." if matches else "Define it."
        raise InputError(f"{cls.__name__} has no {_format_hook(name, hooks.get(name))}. {hint}")
    for name in other_names:
        matches = difflib.get_close_matches(name, hooks.keys() - members, 1, _MIN_MISSPELLING_SIMILARITY)
        if matches and name not in list_referenced_names(cls):
            raise InputError(
                f"{cls.__name__}.{name} is never used. If it is the hook {matches[0]}, rename it. "
                "Otherwise start its name with an underscore."
            )
    for name in sorted(members.keys() & hooks.keys()):
        if isinstance(members[name], FunctionType):
            _check_signature(cls, name, members[name], hooks[name])


def _check_signature(cls: type, name: str, function: FunctionType, hook: object) -> None:
    if isinstance(hook, property):
        raise InputError(f"{cls.__name__}.{name} is read as an attribute. Decorate it with @property.")
    if isinstance(hook, FunctionType):
        try:
            _get_signature(function).bind(*_list_required_parameters(hook))
        except TypeError:
            raise InputError(
                f"{cls.__name__}.{_format_hook(name, function)} has the wrong parameters. "
                f"Define it as {_format_hook(name, hook)}."
            ) from None


def _get_signature(function: FunctionType) -> inspect.Signature:
    return inspect.signature(function, annotation_format=annotationlib.Format.FORWARDREF)


def _list_required_parameters(function: FunctionType) -> list[str]:
    parameters = _get_signature(function).parameters.values()
    return [
        parameter.name
        for parameter in parameters
        if parameter.default is parameter.empty and parameter.kind <= parameter.POSITIONAL_OR_KEYWORD
    ]


def _format_hook(name: str, hook: object) -> str:
    return f"{name}({', '.join(_list_required_parameters(hook))})" if isinstance(hook, FunctionType) else name
