"""Parts, which are dataclasses that compiled code can modify, and functions that take them as arguments."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Any, cast, dataclass_transform

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils, errors, imputils, typing

from headstart.base.hashing import hash_tree
from headstart.jit.kernels import LINK_ONLY_OPTIONS, hash_definition, kernel

COMPILES_ENTRIES = True  # a script that briefly runs many combinations of parts sets this to False

# A scalar field's type comes from its annotation, so that `rate: float = 0` does not become an integer.
_TYPES_BY_ANNOTATION = {
    annotation: numba_type
    for python_type, numba_type in ((float, types.float64), (int, types.int64), (bool, types.boolean))
    for annotation in (python_type, python_type.__name__)
}
_SCALAR_TYPES = (types.Number, types.Boolean)
_COMPILABLE_CLASSES = (tuple, np.ndarray, np.random.Generator, int, float, np.number, np.bool_)
_PART_CLASSES: set[type] = set()


class _PartType(types.Type):
    """Numba's type for a part. Each part class has a subclass, on which its methods are registered."""

    member_names: frozenset[str]

    def __init__(self, fields: dict[str, types.Type]) -> None:
        self.fields = fields
        super().__init__(f"{type(self).__name__}_{hash_tree(str(fields))}")

    def get_struct_type(self, context: Any) -> ir.Type:
        return context.get_value_type(types.Tuple(list(self.fields.values())))

    def get_field_address(self, context: Any, builder: ir.IRBuilder, pointer: ir.Value, name: str) -> Any:
        struct = builder.bitcast(pointer, self.get_struct_type(context).as_pointer())
        return cgutils.gep_inbounds(builder, struct, 0, list(self.fields).index(name))


@extending.infer_getattr
class _FieldTypeTemplate(typing.templates.AttributeTemplate):
    key = _PartType

    def generic_resolve(self, part_type: _PartType, name: str) -> types.Type | None:
        return part_type.fields.get(name)


@extending.lower_getattr_generic(_PartType)
def _read_field(
    context: Any, builder: ir.IRBuilder, part_type: _PartType, pointer: ir.Value, name: str
) -> ir.Value:
    field_type = part_type.fields[name]
    value = builder.load(part_type.get_field_address(context, builder, pointer, name))
    if isinstance(field_type, (types.Array, types.NumPyRandomGeneratorType)):
        # The part owns the value for the whole call. A null meminfo disables reference counting,
        # which saves two atomic operations on every use.
        struct = cgutils.create_struct_proxy(field_type)(context, builder, value)
        struct.meminfo = cgutils.get_null_value(struct.meminfo.type)
        return struct._getvalue()
    return imputils.impl_ret_borrowed(context, builder, field_type, value)


@extending.lower_setattr_generic(_PartType)
def _write_field(context: Any, builder: ir.IRBuilder, signature: Any, args: Any, name: str) -> None:
    part_type, value_type = signature.args
    field_type = part_type.fields[name]
    if not isinstance(field_type, _SCALAR_TYPES):
        raise errors.TypingError(f"cannot rebind the non-scalar field {name!r}; change it in place")
    value = context.cast(builder, args[1], value_type, field_type)
    builder.store(value, part_type.get_field_address(context, builder, args[0], name))


@extending.unbox(_PartType)
def _unbox_part(part_type: _PartType, instance: ir.Value, unboxer: Any) -> extending.NativeValue:
    """Copy the fields of `instance` into a struct on the stack, and the scalars back after the call."""
    context = unboxer.context
    builder = unboxer.builder
    python_api = unboxer.pyapi
    struct = cgutils.alloca_once(builder, part_type.get_struct_type(context))
    pointer = builder.bitcast(struct, cgutils.voidptr_t)
    native_fields = {}
    for name, field_type in part_type.fields.items():
        value = python_api.object_getattr_string(instance, name)
        native_fields[name] = unboxer.unbox(field_type, value)
        builder.store(native_fields[name].value, part_type.get_field_address(context, builder, pointer, name))
        python_api.decref(value)

    def write_back_fields() -> None:
        for name, field_type in part_type.fields.items():
            if native_fields[name].cleanup:
                native_fields[name].cleanup()
            context.nrt.decref(builder, field_type, native_fields[name].value)
            if isinstance(field_type, _SCALAR_TYPES):
                native_value = _read_field(context, builder, part_type, pointer, name)
                value = python_api.from_native_value(field_type, native_value)
                python_api.object_setattr_string(instance, name, value)
                python_api.decref(value)

    return extending.NativeValue(pointer, cleanup=write_back_fields)


@dataclass_transform(field_specifiers=(dataclasses.field,), eq_default=False)
def part[T](cls: type[T]) -> type[T]:
    """Make `cls` a dataclass whose fields, methods and properties compiled code can use.

    For the lifetime loop to be compiled, every field must be a scalar, an array, a NumPy generator, a part,
    or a tuple of those. Compiled code can assign to scalar fields only, so modify arrays in place.
    """
    fields = dataclasses.fields(cast(Any, dataclasses.dataclass(cls, eq=False)))
    type_name = f"{cls.__name__}_{hash_definition(cls)}"
    part_type = type(type_name, (_PartType,), {"__module__": __name__, "member_names": frozenset(dir(cls))})
    globals()[type_name] = part_type  # cached code is pickled with its types, which are looked up by name
    _PART_CLASSES.add(cls)
    extending.register_model(part_type)(extending.models.OpaqueModel)

    types_by_signature: dict[object, _PartType] = {}

    @extending.typeof_impl.register(cls)
    def infer_type(instance: T, _context: Any) -> _PartType:
        signature = _get_signature(instance)
        if signature not in types_by_signature:
            field_types = {field.name: _infer_field_type(instance, field) for field in fields}
            types_by_signature[signature] = part_type(field_types)
        return types_by_signature[signature]

    for name, member in inspect.getmembers(cls):
        if not name.startswith("__"):
            _register_member(part_type, name, member)
    return cls


def _get_signature(value: Any) -> object:
    """Return all that the Numba type of `value` depends on. Inferring the type itself is much slower."""
    cls = type(value)
    if isinstance(value, np.ndarray):
        return cls, value.dtype, value.ndim, value.flags.num
    if cls in _PART_CLASSES:
        return cls, *[_get_signature(getattr(value, name)) for name in value.__dataclass_fields__]
    if isinstance(value, tuple):
        return cls, *map(_get_signature, value)
    return cls


def _infer_field_type(instance: object, field: dataclasses.Field) -> types.Type:
    return _TYPES_BY_ANNOTATION.get(field.type) or numba.typeof(getattr(instance, field.name))


def _register_member(part_type: type, name: str, member: Any) -> None:
    """Make `member` callable from compiled code, if it is a method or a property."""
    is_property = isinstance(member, property)
    function = member.fget if is_property else member
    if inspect.isfunction(function):
        overload = extending.overload_attribute if is_property else extending.overload_method
        options = LINK_ONLY_OPTIONS | {"forceinline": hasattr(function, "is_inlined")}
        overload(part_type, name, jit_options=options)(functools.wraps(function)(lambda *_, **__: function))


def inline_method[F: Callable[..., Any]](method: F) -> F:
    """Inline a part's `method` into its compiled callers. It saves nanoseconds, and slows compilation."""
    method.is_inlined = True  # type: ignore[attr-defined]
    return method


def optional_method[F: Callable[[Any, Any], None]](function: F) -> F:
    """Make `function(owner, step)` do nothing unless `owner` has a method of the same name.

    Compiled code resolves that at compile time, so a missing method costs nothing.
    """

    @functools.wraps(function)
    def call_if_defined(owner: Any, step: Any) -> None:
        if hasattr(owner, function.__name__):
            function(owner, step)

    @extending.overload(call_if_defined, jit_options=LINK_ONLY_OPTIONS, strict=False)
    def select_implementation(owner: Any, step: Any) -> Any:
        return function if function.__name__ in owner.member_names else lambda owner, step: None

    return cast(F, call_if_defined)


def force_inline[F: Callable[..., Any]](function: F) -> F:
    """Inline a function of parts into its compiled callers. It stays plain Python for other callers."""
    return cast(F, extending.register_jitable(**LINK_ONLY_OPTIONS, forceinline=True)(function))


def _list_nested_values(root: Any) -> list[Any]:
    """Return `root` and, recursively, the members of the parts and tuples in it."""
    values = [root]
    for value in values:
        if type(value) in _PART_CLASSES:
            values += [getattr(value, name) for name in value.__dataclass_fields__]
        elif isinstance(value, tuple):
            values += value
    return values


def _has_compilable_type(value: object) -> bool:
    return type(value) in _PART_CLASSES or isinstance(value, _COMPILABLE_CLASSES)


def can_compile(value: object) -> bool:
    """Return whether `value` consists only of parts, tuples, arrays, generators and scalars."""
    return all(map(_has_compilable_type, _list_nested_values(value)))


def entry_point[F: Callable[..., Any]](function: F) -> F:
    """Run `function` compiled if all its arguments are compilable. `__wrapped__` is the Python function."""
    dispatcher = kernel(function)

    @functools.wraps(function)
    def dispatch_call(*args: Any, **kwargs: Any) -> Any:
        values = _list_nested_values((*args, *kwargs.values()))
        if not (COMPILES_ENTRIES and all(map(_has_compilable_type, values))):
            return function(*args, **kwargs)
        part_ids = [id(value) for value in values if type(value) in _PART_CLASSES]
        if len(part_ids) != len(set(part_ids)):  # each owner would receive, and write back, a separate copy
            raise ValueError("a part has two owners; pass it as a method argument instead")
        return dispatcher(*args, **kwargs)

    return cast(F, dispatch_call)
