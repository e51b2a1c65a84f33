"""Converting an environment's arguments between a config's JSON data and the types that its code expects."""

import contextlib
import inspect
import itertools
import math
import types
import typing
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pydantic

from headstart.base.hashing import hash_bytes

TUPLE_KEY = "_tuple_"
_MAX_HASHED_BYTES = 2**26  # per path. Further files are identified by size and modification time
_MAX_FILE_COUNT = 10_000


class UntypedSequence(list):
    """A list from a config, where the code may expect a list or a tuple. It equals both, and is hashable."""

    def __eq__(self, other: object) -> bool:
        return list.__eq__(self, list(other) if isinstance(other, tuple) else other)

    def __ne__(self, other: object) -> bool:
        return list.__ne__(self, list(other) if isinstance(other, tuple) else other)

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(tuple(self))


def encode_tuples(value: Any) -> Any:
    """Return `value` with each tuple as {_tuple_: [...]}, which JSON and YAML preserve."""
    if isinstance(value, Mapping):
        if value.keys() == {TUPLE_KEY} and isinstance(value[TUPLE_KEY], list | tuple):
            return encode_tuples(tuple(value[TUPLE_KEY]))
        return {key: encode_tuples(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        items = [encode_tuples(item) for item in value]
        return {TUPLE_KEY: items} if isinstance(value, tuple) else items
    return value


def _validate_argument(value: Any) -> Any:
    """Return `value` with encoded tuples. Reject what would change when a job reads its config back."""
    for item in _iterate_nested(value):
        if isinstance(item, Mapping) and not all(isinstance(key, str) for key in item):
            raise ValueError("its keys should all be strings. Register the environment with other mappings")
        if isinstance(item, Mapping) and TUPLE_KEY in item and not isinstance(item[TUPLE_KEY], list | tuple):
            raise ValueError(f"{TUPLE_KEY} should be a list")
        if isinstance(item, float) and math.isnan(item):
            raise ValueError("it should not contain NaN")
    return encode_tuples(value)


Arguments = dict[str, Annotated[Any, pydantic.AfterValidator(_validate_argument)]]


def is_mapping(value: Any) -> bool:
    """Return whether `value` is a mapping other than an encoded tuple."""
    return isinstance(value, Mapping) and value.keys() != {TUPLE_KEY}


def decode_value(value: Any, template: Any = None) -> Any:
    """Return a copy of `value` whose lists have the types of the corresponding containers in `template`."""
    if is_mapping(value):
        templates = template if isinstance(template, Mapping) else {}
        fallback = next(iter(templates.values()), None)
        return {key: decode_value(item, templates.get(key, fallback)) for key, item in value.items()}
    if isinstance(value, Mapping):
        return tuple(_decode_items(value[TUPLE_KEY], template))
    if not isinstance(value, list):
        return value
    items = _decode_items(value, template)
    if isinstance(template, np.ndarray):
        return np.array(items, template.dtype if template.dtype.kind == "f" else None)
    if isinstance(template, tuple) and len(getattr(template, "_fields", ())) == len(items) > 0:
        return type(template)(*items)
    for container in (tuple, set, frozenset, list):
        if isinstance(template, container):
            return container(items)
    return UntypedSequence(items)


def _decode_items(items: list[Any], template: Any) -> list[Any]:
    """Decode each item by the same position of a tuple `template`, or else by its first element."""
    templates = list(template) if isinstance(template, tuple | list | set | frozenset) else []
    if not templates and isinstance(template, tuple | set | frozenset):
        templates = [()]
    if len(templates) != len(items) or not isinstance(template, tuple):
        templates = [templates[0] if templates else None] * len(items)
    return list(map(decode_value, items, templates, strict=True))


def decode_arguments(
    arguments: Mapping[str, Any], function: Callable[..., Any], examples: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return `arguments` with the container types that `function` expects.

    A type comes from the parameter's default, or else from `examples`, or else from its annotation.
    """
    decoded = {}
    for name, value in arguments.items():
        parameters = _find_parameters(function, name) if isinstance(value, list | Mapping) else []
        templates = [
            *(parameter.default for parameter in parameters),
            (examples or {}).get(name),
            *(_build_template(parameter.annotation) for parameter in parameters),
        ]
        containers = (tuple, list, set, frozenset, Mapping, np.ndarray)
        templates = [template for template in templates if isinstance(template, containers)]
        decoded[name] = decode_value(value, templates[0] if templates else None)
    return decoded


def _find_parameters(function: Callable[..., Any], name: str) -> list[inspect.Parameter]:
    """Return the parameter `name` of `function` and of its base classes, which **kwargs may reach."""
    parameters = []
    for definition in getattr(function, "__mro__", [function]):
        for evaluates_strings in (True, False):
            with contextlib.suppress(Exception):  # an annotation may name a type that is not imported
                parameters.append(inspect.signature(definition, eval_str=evaluates_strings).parameters[name])
                break
    return parameters


def _build_template(annotation: Any) -> Any:
    """Return an example of the container that `annotation` describes, or None."""
    origin = typing.get_origin(annotation) or annotation
    templates = [_build_template(item) for item in typing.get_args(annotation) if item is not ...]
    if origin is types.UnionType:
        containers = [template for template in templates if template is not None]
        return containers[0] if len(containers) == 1 else None
    if origin is dict:
        return {"": templates[-1] if templates else None}
    if origin is np.ndarray:
        return np.zeros(0, int)
    if origin in (set, frozenset):
        return origin()
    return origin(templates) if origin in (tuple, list) else None


def _iterate_nested(value: Any) -> Iterator[Any]:
    yield value
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _iterate_nested(item)


def hash_named_files(arguments: Any) -> list[str]:
    """Return a digest of each file that `arguments` name at any depth, or that is in such a directory."""
    names = dict.fromkeys(item for item in _iterate_nested(arguments) if isinstance(item, str | Path))
    return [file_digest for name in names if name for file_digest in _hash_path(name)]


def _hash_path(name: str | Path) -> list[str]:
    digests = []
    remaining_bytes = _MAX_HASHED_BYTES
    with contextlib.suppress(OSError, ValueError, RuntimeError):  # most strings are not paths
        root = Path(name).expanduser()
        # A directory that contains the working directory, such as "." or "/", also receives the results.
        if root.is_dir() and Path.cwd().is_relative_to(root.resolve()):
            return []
        for path in itertools.islice(_iterate_files(root), _MAX_FILE_COUNT):
            stat_result = path.stat()
            if stat_result.st_size <= remaining_bytes:
                remaining_bytes -= stat_result.st_size
                content = path.read_bytes()
            else:
                content = f"{stat_result.st_size} {stat_result.st_mtime_ns}".encode()
            digests.append(hash_bytes(bytes(path.relative_to(root)) + b"\0" + content))
    return digests


def _iterate_files(root: Path) -> Iterator[Path]:
    if root.is_file():
        yield root
    for directory, subdirectories, names in root.walk():
        subdirectories[:] = sorted(
            name for name in subdirectories if name[0] != "." and name != "__pycache__"
        )
        yield from (directory / name for name in sorted(names) if (directory / name).is_file())
