"""The base class of every group of settings, and the constrained types of their fields."""

import difflib
from collections.abc import Iterable, Mapping
from typing import Annotated, Any, Self

import pydantic
from pydantic import Field

from headstart.base.dependencies.code import hash_code
from headstart.base.errors import InputError, UnknownSettingError
from headstart.base.renamed_keys import describe_rename

PositiveInt = Annotated[int, Field(ge=1, le=10**9)]
NonNegativeInt = Annotated[int, Field(ge=0, lt=2**63)]
EpisodeCount = Annotated[int, Field(ge=1, le=10**7)]
Probability = Annotated[float, Field(ge=0, le=1)]
PositiveFloat = Annotated[float, Field(gt=0)]
NonNegativeFloat = Annotated[float, Field(ge=0)]
Seed = NonNegativeInt


def suggest_name(name: str, known_names: Iterable[str], prefix: str = "") -> str:
    """Return a hint for the unknown `name`: its closest match in `known_names`, or else all of them."""
    known_names = sorted(known_names)
    if matches := difflib.get_close_matches(name, known_names, n=1):
        return f"Did you mean {prefix}{matches[0]}?"
    return f"Choose from: {', '.join(known_names)}." if known_names else "Leave it out."


class _UnknownKeyError(ValueError):
    """Raised inside a validator. Its arguments are the unknown key and the known keys."""

    def __str__(self) -> str:
        """Return the message that pydantic shows if a constructor, instead of `parse`, got the key."""
        return str(build_unknown_key_error("", *self.args))


class Settings(pydantic.BaseModel):
    """A typed, validated and immutable group of settings that rejects unknown keys.

    The docstring under a field is its help text.
    """

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        ser_json_inf_nan="constants",  # an environment's argument may be infinite, and must not become null
        arbitrary_types_allowed=True,
        coerce_numbers_to_str=True,
        defer_build=True,
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _reject_unknown_keys(cls, values: Any) -> Any:
        if isinstance(values, Mapping):
            for key in values.keys() - cls.model_fields.keys():
                raise _UnknownKeyError(str(key), cls.model_fields.keys() - {"name"})
        return values

    @pydantic.field_validator("*", mode="before")
    @classmethod
    def _reject_booleans_as_numbers(cls, value: Any, info: pydantic.ValidationInfo) -> Any:
        if isinstance(value, bool) and cls.model_fields[info.field_name or ""].annotation in (int, float):
            raise ValueError("it should be a number")
        return value

    @classmethod
    def parse(cls, values: Any, prefix: str = "") -> Self:
        """Validate `values`. Raise an `InputError` that names the invalid key, after `prefix`."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            raise _convert_validation_error(error.errors()[0], prefix) from None

    @classmethod
    def get_code_identity(cls) -> list[str]:
        """Return the class's name, and a digest of the module that defines it and of that one's imports."""
        return [cls.__qualname__, hash_code(cls.__module__)]

    def get_identity(self) -> list[Any]:
        """Return the code identity and the field values, which determine the behavior, for cache keys."""
        return [self.get_code_identity(), self.model_dump(mode="json")]

    def to_record(self) -> dict[str, Any]:
        """Return the values as config.yaml stores them, with `_target_` unless `name` implies the class."""
        cls = type(self)
        values = self.model_dump(mode="json")
        if not cls.__module__.startswith("headstart."):
            return values | {"_target_": f"{cls.__module__}.{cls.__qualname__}"}
        name_field = cls.model_fields.get("name")
        is_renamed = name_field and not name_field.is_required() and name_field.default != values["name"]
        return values | {"_target_": f"headstart.{cls.__qualname__}"} if is_renamed else values

    def replace(self, values: Mapping[str, Any], prefix: str = "") -> Self:
        """Return a validated copy in which `values` override the fields. `prefix` is as in `parse`."""
        return self.parse({**dict(self), **values}, prefix)


def build_unknown_key_error(prefix: str, key: str, known_keys: Iterable[str]) -> InputError:
    """Return the error for the unknown `key` in the section `prefix`, which is empty or ends in a dot."""
    known_keys = set(known_keys)
    if message := describe_rename(prefix, key, known_keys):
        return InputError(message)  # not an UnknownSettingError, whose key a sweep would drop for this job
    error = UnknownSettingError(f"There is no setting {prefix}{key}. {suggest_name(key, known_keys, prefix)}")
    error.key = prefix + key
    return error


def _convert_validation_error(details: Mapping[str, Any], prefix: str) -> InputError:
    key = ".".join(str(part) for part in (prefix, *details["loc"]) if part != "")
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return cause
    if isinstance(cause, _UnknownKeyError):
        return build_unknown_key_error(f"{key}." if key else "", *cause.args)
    if details["type"] == "missing":
        return InputError(f"{key} has no default. Give it a value.")
    reason = str(cause).rstrip(".") if cause else details["msg"].replace("Input should", "it should")
    if isinstance(details["input"], Mapping):
        return InputError(f"{key or 'The config'} is not valid: {reason}.")
    return InputError(f"{key}={details['input']!r:.80} is not valid: {reason}.")
