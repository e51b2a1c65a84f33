"""Presets: the arms of a table or figure, their published results, and the claims to test."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import Field

from headstart.base.errors import InputError
from headstart.base.nested_dict import Tree, flatten
from headstart.base.settings import PositiveInt, Settings, suggest_name
from headstart.config.groups import GROUPS, ROOT, validate_user_file
from headstart.config.naming import BASELINE_NAME, CONTROL_NAME
from headstart.config.yaml_files import read_yaml
from headstart.results.metrics import Metric


class MetricSelector(Settings):
    """A reference to one metric or quantity of one arm."""

    arm: str
    """The name of the arm."""
    where: dict[str, Any] = Field(default_factory=dict)
    """The settings, by dotted key, that select among the preset's environments."""
    metric: Metric = "mean_return"
    """The metric to read, unless `quantity` is set."""
    quantity: str | None = None
    """The name of a per-seed value in `headstart.reproduction.quantities`, which replaces `metric`."""


class PublishedResult(MetricSelector):
    """A number from a paper, which the report shows beside the measured one."""

    label: str
    """The row's label in the table of published results."""
    value: float
    """The published value."""
    spread: float | None = None
    """The published standard deviation or standard error, if there is one."""


class Claim(MetricSelector):
    """A statement about the results, which the report tests."""

    text: str
    """The statement as the report prints it."""
    beats: str | None = None
    """The arm that `arm` outperforms or, for a quantity, exceeds."""
    between: tuple[float, float] | None = None
    """The interval that contains the value or, with `beats`, the difference."""

    @pydantic.model_validator(mode="after")
    def _validate_test(self) -> Self:
        if self.beats is None and self.between is None:
            raise ValueError("give beats, between or both")
        return self


class PresetAnalysis(Settings):
    """The part of a preset that its runs store, so that a report can be built from them alone."""

    title: str
    """The title of the report."""
    description: str = ""
    """The paragraph under the title."""
    published: list[PublishedResult] = Field(default_factory=list)
    """The published results to show beside the measured ones."""
    claims: list[Claim] = Field(default_factory=list)
    """The claims to test."""
    figures: list[str] = Field(default_factory=list)
    """The names of additional figures, from `headstart.reproduction.paper_figures`."""
    tables: list[str] = Field(default_factory=list)
    """The names of additional tables, from `headstart.reproduction.paper_tables`."""


def _flatten_sections(settings: Tree) -> Tree:
    """Convert `learner: {name: dqn, epsilon: 0.5}` to `learner: dqn` and `learner.epsilon: 0.5`."""
    dotted_settings: Tree = {}
    for key, value in settings.items():
        if isinstance(value, dict) and "." not in key:
            dotted_settings |= {f"{key}.{name}": item for name, item in value.items()}
        else:
            dotted_settings[key] = value
    for group in GROUPS:
        if f"{group}.name" in dotted_settings and group not in dotted_settings:
            dotted_settings[group] = dotted_settings.pop(f"{group}.name")
        if not isinstance(dotted_settings.get(group, ""), str):
            raise ValueError(f"{group} should be one name, not {dotted_settings[group]!r}")
    return dotted_settings


DottedSettings = Annotated[dict[str, Any], pydantic.AfterValidator(_flatten_sections)]


class Preset(PresetAnalysis):
    """The content of a file in experiments/: a sweep over arms, conditions and seeds, and its analysis."""

    seeds: PositiveInt | None = None
    """The number of seeds with `budget=paper`. Null means that budget's own number."""
    shared: DottedSettings = Field(default_factory=dict)
    """The settings of every arm, by dotted key. The budget and the command line both override them."""
    conditions: list[DottedSettings] = Field([{}], min_length=1)
    """The settings of each condition. Every arm runs once under each."""
    arms: list[DottedSettings] = Field(min_length=1)
    """The settings of each arm."""

    @pydantic.model_validator(mode="after")
    def _validate_arm_references(self) -> Self:
        arm_names = {
            str(variant[key])
            for variant in self.list_variants()
            for key in ("arm", "method")
            if key in variant
        }
        arm_names.add(BASELINE_NAME)  # every run evaluates it
        if any(variant.get("control") for variant in self.list_variants()):
            arm_names.add(CONTROL_NAME)
        for name in self._list_referenced_arms():
            if name not in arm_names:
                raise ValueError(f"no arm is called {name!r}. {suggest_name(name, arm_names)}")
        return self

    @pydantic.model_validator(mode="after")
    def _validate_where_keys(self) -> Self:
        preset_keys = {key for variant in self.list_variants() for key in flatten(variant)}
        allowed_keys = {key for key in preset_keys if key.startswith(("env.", "tasks.", "eval."))}
        allowed_keys |= {"env.name", "tasks.name"}
        for selector in (*self.published, *self.claims):
            for key in selector.where:
                if key not in allowed_keys:
                    raise ValueError(
                        f"where has {key!r}, but takes the env, tasks and eval keys that the preset sets. "
                        + suggest_name(key, allowed_keys)
                    )
        return self

    def _list_referenced_arms(self) -> list[str]:
        names = [selector.arm for selector in (*self.published, *self.claims)]
        return names + [claim.beats for claim in self.claims if claim.beats]

    def list_variants(self) -> list[Tree]:
        """Return the settings of each arm under each condition.

        Each has an explicit name, which the command's overrides do not change, since claims refer to it.
        """
        variants = [self.shared | condition | arm for condition in self.conditions for arm in self.arms]
        return [
            {"arm": variant["method"]} | variant if "method" in variant else variant for variant in variants
        ]

    def list_declared_names(self) -> set[str]:
        """Return the arm names that the file contains, each of which must identify one arm."""
        names = {str(settings["arm"]) for settings in (self.shared, *self.arms) if "arm" in settings}
        return names.union(self._list_referenced_arms())

    def dump_analysis(self) -> Tree:
        """Return the fields of `PresetAnalysis` as JSON data."""
        return self.model_dump(mode="json", include=set(PresetAnalysis.model_fields))


def list_preset_files(directories: Sequence[Path] = ()) -> dict[str, Path]:
    """Return the built-in presets and those in experiments/ under each of `directories`, by name."""
    return {
        path.stem: path for root in (ROOT, *directories) for path in sorted(root.glob("experiments/*.yaml"))
    }


def load_preset(name: str, directories: Sequence[Path] = ()) -> Preset:
    """Return the preset `name`, which is built in or in one of the user's config `directories`."""
    for directory in directories:
        validate_user_file(directory / "experiments" / f"{name}.yaml", list_preset_files())
    paths = list_preset_files(directories)
    if name not in paths:
        raise InputError(f"There is no preset {name!r}. {suggest_name(name, paths, 'experiments=')}")
    return Preset.parse(read_yaml(paths[name]), f"experiments/{name}")
