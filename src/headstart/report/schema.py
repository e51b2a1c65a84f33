"""The schema that a run's stored config and summary must satisfy for a report to read them."""

from typing import NotRequired, TypedDict

import pydantic

from headstart.base.nested_dict import Tree
from headstart.base.settings import PositiveInt
from headstart.config.presets import PresetAnalysis
from headstart.results.evaluations import EVALUATIONS_FILE
from headstart.results.run_directory import RunDirectory


class _NamedSectionSchema(TypedDict):
    name: str


class _TasksSchema(TypedDict):
    n_source: int
    n_validation: int
    vary: dict[str, Tree]
    heldout: dict[str, dict[str, Tree]]


class _EvalSchema(TypedDict):
    split: str
    window: PositiveInt | None
    stop_after: PositiveInt | None


class _ConfigSchema(TypedDict):
    env: _NamedSectionSchema
    method: _NamedSectionSchema
    tasks: _TasksSchema
    eval: _EvalSchema
    protocol: str
    arm: str
    seed: int
    budget: str
    preset: NotRequired[PresetAnalysis | None]


class _TuningSchema(TypedDict):
    picked: Tree
    steps: int
    trials: list[object]


class _ArmSchema(TypedDict):
    method: str
    source_steps: int | None
    prior_checksum: NotRequired[str | None]
    tuning: _TuningSchema | None
    settings: Tree


class _TaskSchema(TypedDict):
    set: str
    content: str
    best_return: float | None
    threshold: float | None
    equals_source: bool


class _SummarySchema(TypedDict):
    code: str
    versions: dict[str, str]
    dependencies: dict[str, str]
    seed: int
    split: str
    notes: list[str]
    remarks: list[str]
    arms: dict[str, _ArmSchema]
    tasks: list[_TaskSchema]
    checksums: dict[str, str]


_SCHEMAS: dict[str, pydantic.TypeAdapter] = {
    "config": pydantic.TypeAdapter(_ConfigSchema),
    "summary": pydantic.TypeAdapter(_SummarySchema),
}


def _validate_tree(schema_name: str, tree: Tree) -> None:
    try:
        _SCHEMAS[schema_name].validate_python(tree)
    except pydantic.ValidationError as error:
        dotted_key = ".".join(map(str, error.errors()[0]["loc"]))
        raise ValueError(f"{dotted_key} in its {schema_name} is not valid") from None


def read_valid_config(directory: RunDirectory) -> Tree:
    """Return the run's config. Raise `ValueError` if it is corrupt."""
    config = directory.read_config() or {}
    _validate_tree("config", config)
    return config


def read_valid_summary(directory: RunDirectory) -> Tree | None:
    """Return the run's summary, or None if it has no current results. Raise `ValueError` if it is corrupt."""
    # A job is still running while it writes its report, and by then its summary is current.
    if directory.get_status() not in ("finished", "running"):
        return None
    summary = directory.read_summary()
    if summary is None:
        return None
    _validate_tree("summary", summary)
    if summary["checksums"]["curves.parquet"] != directory.compute_checksum("curves.parquet"):
        raise ValueError("its curves do not match their checksum")
    checksum = summary["checksums"].get(EVALUATIONS_FILE)
    if checksum and checksum != directory.compute_checksum(EVALUATIONS_FILE):
        raise ValueError("its evaluations do not match their checksum")
    return summary
